// What steady work must not cost: allocations, a second serialization, or a wake-up for nothing.

#include <deque>
#include <rtpskit/wire/message_receiver.hpp>
#include <set>
#include "malloc_calls.hpp"
#include "samples.hpp"
#include "udp_support.hpp"

/// Of a fixed size, so that taking it needs no heap, and in several fragments.
struct Frame {
  std::array<std::uint8_t, 10'000> pixels{};
};
BOOST_DESCRIBE_STRUCT(Frame, (), (pixels))

template <>
struct rtpskit::Topic<Frame> {
  static constexpr auto type_name = "test::Frame";
};

/// A `Blob` whose codec counts its calls.
struct Watched {
  Blob blob;
  static inline int serializations = 0;
};

template <>
struct rtpskit::Topic<Watched> {
  static constexpr auto type_name = "test::Watched";
};

template <>
struct rtpskit::Codec<Watched> {
  static Result<std::size_t> size(const Watched& sample, Representation as) {
    return Codec<Blob>::size(sample.blob, as);
  }
  static void serialize(const Watched& sample, Representation as, ByteSpan out) {
    ++Watched::serializations;
    Codec<Blob>::serialize(sample.blob, as, out);
  }
  static Result<> deserialize(ByteView payload, Watched& target) {
    return Codec<Blob>::deserialize(payload, target.blob);
  }
};

namespace {

using test::malloc_calls;

enum class Access : std::uint8_t { callback, take, loan };

/// Two participants on loopback, with Asio's loop or without.
class Loopback {
 public:
  explicit Loopback(bool on_asio) : on_asio_{on_asio} {}

  /// It uses no assertion, since those allocate.
  template <class Done>
  void run_until(Done done) {
    for (const Instant limit = Udp::now() + 30s; !done();) {
      if (Udp::now() > limit) throw std::runtime_error{"the exchange is stuck"};
      if (on_asio_) {
        io_.run_one_for(1ms);
      } else {
        sender.poll();
        receiver.poll();
      }
    }
  }

 private:
  Udp open() {
    const UdpOptions options{.ports = test::private_ports()};
    return on_asio_ ? Udp{io_, Range::localhost, options} : Udp{Range::localhost, options};
  }

  bool on_asio_;
  boost::asio::io_context io_;

 public:
  Participant<Udp> sender{open()};
  Participant<Udp> receiver{open()};
};

/// Sends `burst` again and again, and counts the allocations of both ends once they have warmed up. A burst
/// fits the smallest receive buffer, and is acknowledged before the next, so no round needs more than the
/// first.
template <class History = KeepAll<>, class Reliability = Reliable, class Sample>
std::size_t steady_allocations(const std::vector<Sample>& burst, Access access, bool on_asio) {
  constexpr std::size_t warm_up = 5;
  constexpr std::size_t rounds = 25;
  Loopback net{on_asio};
  Writer<Sample, History, Reliability, Udp> writer{net.sender, "t", {.timing = {.heartbeat_period = 5ms}}};
  Reader<Sample, History, Reliability, Udp> reader{net.receiver, "t"};
  std::size_t received = 0;
  if (access == Access::callback) reader.on_sample([&](const Sample&, const SampleInfo&) { ++received; });
  // Until then the history grows, since it keeps samples for readers that are not yet found.
  const Instant started = Udp::now() + 500ms;
  net.run_until([&] { return writer.matched() > 0 && reader.matched() > 0 && Udp::now() > started; });

  std::size_t before = 0;
  for (std::size_t round = 0; round < rounds; ++round) {
    if (round == warm_up) before = malloc_calls();
    for (const Sample& sample : burst) {
      if (!writer.write(sample)) throw std::runtime_error{"a write failed"};
    }
    net.run_until(
        [&] { return received + reader.size() == (round + 1) * burst.size() && writer.is_acknowledged(); });
    while (access == Access::loan ? reader.loan().has_value() : reader.take().has_value()) ++received;
  }
  const std::size_t allocations = malloc_calls() - before;
  CHECK(received == rounds * burst.size());
  return allocations;
}

std::vector<Count> counts_with_their_own_keys(std::uint32_t size) {
  std::vector<Count> counts;
  for (const std::uint32_t key : from_to(1, size)) counts.push_back({key, 0});
  return counts;
}

/// Notes when it is polled.
struct Sleeper : Simulated {
  using Simulated::Simulated;

  bool receive() {
    polls.push_back(now());
    return Simulated::receive();
  }

  std::vector<Instant> polls;
};

bool is_announcement(ByteView datagram) {
  wire::MessageReceiver message{datagram};
  const wire::Submessage* first = message.next();
  return first != nullptr && first->route.writer == EntityId::spdp_writer && message.next() == nullptr;
}

}  // namespace

TEST_CASE("allocations are counted") {
  const std::size_t before = malloc_calls();
  const Blob blob = make_blob(100);
  const std::size_t after = malloc_calls();
  CHECK(after == before + 1);
}

TEST_CASE("a steady stream on UDP allocates nothing") {
  const bool on_asio = GENERATE(true, false);
  const Access access = GENERATE(Access::callback, Access::take, Access::loan);
  CAPTURE(on_asio, access);
  CHECK(steady_allocations(std::vector<Count>(200), access, on_asio) == 0);
  CHECK(steady_allocations<KeepLast<1>, BestEffort>(counts_with_their_own_keys(50), access, on_asio) == 0);
  CHECK(steady_allocations(std::vector<Frame>(4), access, on_asio) == 0);
}

TEST_CASE("a callback allocates nothing for samples that hold a vector") {
  const std::size_t size = GENERATE(100U, 20'000U);
  CHECK(steady_allocations(std::vector<Blob>(3, make_blob(size)), Access::callback, true) == 0);
}

TEST_CASE("a stream of mixed sizes allocates nothing") {
  const std::vector burst{make_blob(100), make_blob(20'000), make_blob(900), make_blob(5000), make_blob(10)};
  CHECK(steady_allocations(burst, Access::callback, true) == 0);
}

TEST_CASE("a pool that is full of one size makes room for another, and hands out no block twice") {
  HeapPool pool;
  const auto allocations_for = [&](std::size_t count, std::initializer_list<std::size_t> sizes) {
    std::vector<std::span<std::size_t>> blocks(count);
    const std::size_t before = malloc_calls();
    for (std::size_t index = 0; index < count; ++index) {
      const std::size_t size = sizes.begin()[index % sizes.size()];
      blocks[index] = {static_cast<std::size_t*>(pool.allocate(size)), size / sizeof(std::size_t)};
      std::ranges::fill(blocks[index], index);
    }
    const std::size_t allocations = malloc_calls() - before;
    for (std::size_t index = 0; index < count; ++index) {
      REQUIRE(std::cmp_equal(std::ranges::count(blocks[index], index), blocks[index].size()));
      pool.release(blocks[index].data());
    }
    return allocations;
  };
  CHECK(allocations_for(20, {1 << 20}) == 20);
  // It keeps 8 MiB.
  CHECK(allocations_for(20, {1 << 20}) == 12);
  CHECK(allocations_for(100, {0, 600, 1000, 5000}) == 100);
  allocations_for(100, {0, 600, 1000, 5000});
  CHECK(allocations_for(100, {5000, 1000, 600, 0}) == 0);
}

TEST_CASE("a sample for ten readers is serialized once, repairs included") {
  SimulatedNetwork network{1};
  Node sender{Simulated{network}};
  Writer<Watched, KeepAll<>, Reliable, Simulated> writer{sender, "t"};
  std::deque<Node> nodes;
  std::deque<Reader<Watched, KeepAll<>, Reliable, Simulated>> readers;
  for (int count = 0; count < 10; ++count) readers.emplace_back(nodes.emplace_back(Simulated{network}), "t");
  REQUIRE(network.run_until([&] { return writer.matched() == 10; }, 60s));

  network.set_faults({.loss = 0.2});
  Watched::serializations = 0;
  const Watched sample{make_blob(GENERATE(100U, 20'000U))};
  for (int count = 0; count < 20; ++count) REQUIRE(writer.write(sample));
  REQUIRE(network.run_until([&] { return writer.is_acknowledged(); }, 60s));
  for (const auto& reader : readers) CHECK(reader.size() == 20);
  CHECK(Watched::serializations == 20);
}

TEST_CASE("an idle participant wakes only for announcements and audits") {
  SimulatedNetwork network{1};
  Participant idle{Sleeper{network}};
  Writer<Count, KeepAll<>, Reliable, Sleeper> writer{idle, "out"};
  Reader<Count, KeepAll<>, Reliable, Sleeper> reader{idle, "in"};
  // Its announcements fall between the other's.
  network.run_for(700ms);
  Node peer{Simulated{network}};
  CountReader<> peer_reader{peer, "out"};
  CountWriter<> peer_writer{peer, "in"};
  REQUIRE(network.run_until([&] { return writer.matched() > 0 && peer_writer.matched() > 0; }, 60s));
  write_all(writer, from_to(1, 100));
  write_all(peer_writer, from_to(1, 100));
  network.run_for(10s);
  REQUIRE(reader.size() + peer_reader.size() == 200);

  const Ipv4Address host = idle.transport().host();
  std::set<Instant> reasons;
  std::size_t of_audits = 0;
  network.set_tap([&](const auto& datagram) {
    if (!is_announcement(datagram.bytes)) ++of_audits;
    if (datagram.source.ip_v4() == host) reasons.insert(network.now());
  });
  network.set_arrival_tap([&](Ipv4Address at, const auto& /*datagram*/) {
    if (at == host) reasons.insert(network.now());
  });
  idle.transport().polls.clear();
  network.run_for(60s);
  network.set_tap(nullptr);
  network.set_arrival_tap(nullptr);

  // In each period of 2 s it sends one, and hears its own and the peer's.
  CHECK(reasons.size() >= 30);
  // Each audits the other at most four times. An answer leaves one needless wake-up, for the next question.
  CHECK(of_audits <= 2 * 2 * 4);
  CHECK(reasons.size() <= 3 * 30 + 2 * 4);
  CHECK(idle.transport().polls.size() <= reasons.size() + 4);
}
