// Seeded properties: whatever a codec writes, it reads back.

#include "../fuzz/cdr.hpp"
#include "../fuzz/discovery.hpp"
#include "../fuzz/messages.hpp"
#include "catch.hpp"

using namespace rtpskit;
using namespace rtpskit::detail;

TEST_CASE("any message is received as it was built, and one that is cut short yields only its beginning") {
  for (std::uint64_t seed = 1; seed <= 3000; ++seed) {
    CAPTURE(seed);
    fuzz::Random random{seed};
    const fuzz::RandomMessage message{random};
    for (const std::size_t size : {message.bytes.size(), random.below(message.bytes.size())}) {
      const fuzz::Bytes datagram = fuzz::copy_of(ByteView{message.bytes}.first(size));
      wire::MessageReceiver receiver{datagram};
      std::size_t count = 0;
      while (const wire::Submessage* submessage = receiver.next()) {
        REQUIRE(fuzz::are_same(*submessage, message.submessages.at(count)));
        REQUIRE((receiver.state().source_prefix == message.source));
        REQUIRE((receiver.state().destination_prefix == message.destinations[count]));
        ++count;
      }
      const bool is_whole =
          count == message.submessages.size() && receiver.error() == wire::MessageError::none;
      REQUIRE(is_whole == (size == message.bytes.size()));
    }
  }
}

TEST_CASE("any parameter list is read as it was written, with its values padded") {
  using Parameters = std::vector<std::pair<wire::ParameterId, fuzz::Bytes>>;
  for (std::uint64_t seed = 1; seed <= 1000; ++seed) {
    CAPTURE(seed);
    fuzz::Random random{seed};
    fuzz::Bytes buffer(1024, 0xa5);
    wire::ParameterListWriter list{buffer};
    list.encapsulate();
    Parameters written(random.below(10));
    for (auto& [id, value] : written) {
      id = static_cast<wire::ParameterId>(random.between(2, 0xffff));
      value = random.bytes(random.below(40));
      list.add(id).bytes(value);
      value.resize(align_up(value.size(), 4));
    }
    const ByteView payload = list.finish().written();
    Parameters read;
    const auto collect = [&](ByteView bytes) {
      wire::ParameterListReader in{bytes};
      while (in.next()) read.emplace_back(in.id(), fuzz::copy_of(in.value().rest()));
      return in.error() == Error::none;
    };
    REQUIRE(collect(payload));
    REQUIRE((read == written));
    REQUIRE_FALSE(collect(payload.first(random.below(payload.size()))));
  }
}

TEST_CASE("any discovery data is read as it was announced") {
  for (std::uint64_t seed = 1; seed <= 1000; ++seed) {
    CAPTURE(seed);
    fuzz::Random random{seed};
    const fuzz::RandomAnnouncements made{random};
    REQUIRE(fuzz::announcement_survives(made.participant));
    REQUIRE(fuzz::announcement_survives(made.endpoint));
    REQUIRE(fuzz::announcement_survives(made.message));
  }
}

TEMPLATE_LIST_TEST_CASE("any sample is read as it was written, in each representation and byte order", "",
                        fuzz::SampleTypes) {
  TestType reused{};
  for (std::uint64_t seed = 1; seed <= 200; ++seed) {
    CAPTURE(seed);
    fuzz::Random random{seed};
    const auto sample = fuzz::random_sample<TestType>(random);
    for (const fuzz::Bytes& payload : fuzz::payloads_of(sample)) {
      fuzz::randomize(random, reused);
      REQUIRE(Codec<TestType>::deserialize(payload, reused));
      REQUIRE((reused == sample));
    }
    if constexpr (Keyed<TestType>) REQUIRE(fuzz::key_survives(sample));
  }
}
