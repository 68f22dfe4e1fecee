// Writes five versions of interop::Numbered for a minute, each on its own topic, and reads a sixth.
// It uses the subnet, so the interop tests run it in a network namespace.

#include <iostream>
#include <rtpskit/cdr/maps.hpp>
#include <rtpskit/rtpskit.hpp>
#include <rtpskit/transport/udp.hpp>

using namespace rtpskit;
using namespace std::chrono_literals;

struct Same {
  std::uint32_t id = 7;
  std::uint32_t counter = 0;
  std::vector<std::uint8_t> payload;
};
BOOST_DESCRIBE_STRUCT(Same, (), (id, counter, payload))

/// It has another hash, so a peer must fetch it to find that it is assignable.
struct Bounded {
  std::uint32_t id = 7;
  std::uint32_t counter = 0;
  BoundedSequence<std::uint8_t, 8> payload;
};
BOOST_DESCRIBE_STRUCT(Bounded, (), (id, counter, payload))

/// It is written in XCDR2, and in XCDR1 for the readers of Fast DDS.
struct Appendable {
  std::uint32_t id = 7;
  std::uint32_t counter = 0;
  std::vector<std::uint8_t> payload;
};
BOOST_DESCRIBE_STRUCT(Appendable, (), (id, counter, payload))

template <>
struct rtpskit::Topic<Appendable> {
  static constexpr auto type_name = "interop::Numbered";
  static constexpr auto extensibility = Extensibility::appendable;
  using key = Key<&Appendable::id>;
};

/// A reader of the others would take its speed for the counter.
struct Changed {
  std::uint32_t id = 7;
  float speed = 0.5F;
  std::uint32_t counter = 0;
  std::vector<std::uint8_t> payload;
};
BOOST_DESCRIBE_STRUCT(Changed, (), (id, speed, counter, payload))

/// Cyclone DDS 0.10 has no maps, and must come to no harm by fetching one.
struct Mapped {
  std::uint32_t id = 7;
  std::uint32_t counter = 0;
  std::map<std::uint8_t, std::uint8_t> payload;
};
BOOST_DESCRIBE_STRUCT(Mapped, (), (id, counter, payload))

/// Only the names show this change, and a peer is asked to ignore those.
struct Swapped {
  std::uint32_t counter = 0;
  std::uint32_t id = 7;
  std::vector<std::uint8_t> payload;
};
BOOST_DESCRIBE_STRUCT(Swapped, (), (counter, id, payload))

template <class Version>
  requires boost::mp11::mp_contains<std::tuple<Same, Bounded, Changed, Mapped, Swapped>, Version>::value
struct rtpskit::Topic<Version> {
  static constexpr auto type_name = "interop::Numbered";
  using key = Key<&Version::id>;
};

template <class Version>
auto writer_of(Participant<Udp>& node, std::string_view topic) {
  return Writer<Version, KeepLast<1>, Reliable, Udp>{node, topic};
}

int main() {
  boost::asio::io_context io;
  Participant node{Udp{io, Range::subnet}};
  auto same = writer_of<Same>(node, "same");
  auto bounded = writer_of<Bounded>(node, "bounded");
  auto appendable = writer_of<Appendable>(node, "appendable");
  auto changed = writer_of<Changed>(node, "changed");
  const auto mapped = writer_of<Mapped>(node, "mapped");
  Reader<Swapped, KeepNone<>, Reliable, Udp> swapped{node, "swapped"};
  swapped.on_sample(
      [](const Swapped& /*sample*/, const SampleInfo& /*info*/) { std::cout << "misread" << std::endl; });
  swapped.on_mismatch([](const Mismatch& mismatch) { std::cout << to_string(mismatch) << std::endl; });
  for (std::uint32_t counter = 1; counter <= 1200; ++counter) {
    if (!same.write({.counter = counter, .payload{}}) || !bounded.write({.counter = counter, .payload{}}) ||
        !appendable.write({.counter = counter, .payload{}}) ||
        !changed.write({.counter = counter, .payload{}}))
      return 1;
    io.run_for(50ms);
  }
}
