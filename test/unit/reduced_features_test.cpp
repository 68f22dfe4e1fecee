// Each feature in a program that has little more than the capability that it needs, and no keys. The build
// compiles this file with several sets of capabilities, and each runs the features that it has.

#include <deque>
#include <rtpskit/core/forever.hpp>
#include <rtpskit/features.hpp>
#include <rtpskit/rtpskit.hpp>
#include <rtpskit/transport/simulated.hpp>
#include "catch.hpp"

using namespace rtpskit;
using namespace std::chrono_literals;

struct Tick {
  std::uint32_t number = 0;
};
BOOST_DESCRIBE_STRUCT(Tick, (), (number))

/// The ids of `struct Tick { uint32 number; }`, and of the same with `float`.
template <>
struct rtpskit::Topic<Tick> {
  static constexpr auto type_ids = "f124343d410d6689836f49f948d5ddf2a8058032380e9b2d781d231f6cc1";
};
struct RealTick {
  float number = 0;
};
BOOST_DESCRIBE_STRUCT(RealTick, (), (number))
template <>
struct rtpskit::Topic<RealTick> {
  static constexpr auto type_ids = "f1235766d6bdb81b3a92a046d9b1ddf23e5ac6a4fc1675fb97e2d166efd6";
};

namespace {

template <Capability Wanted, class... Dependent>
constexpr bool has = detail::enabled<Wanted, Dependent...>;
static_assert(!has<Capability::keys>);

using Node =
    Participant<Simulated, FixedConfig<ParticipantCapacity{.liveliness = has<Capability::liveliness>}>>;
using History = KeepLast<2, Fixed<Capacity{}>>;
template <class... Features>
using TickWriter = Writer<Tick, History, Reliable, Simulated, Features...>;
template <class... Features>
using TickReader = Reader<Tick, History, Reliable, Simulated, Features...>;

/// Nothing can be destroyed in this program. So what it makes stays reachable, for a leak checker's sake.
template <class Object, class... Arguments>
Object& make(Arguments&&... arguments) {
  static auto* const all = new std::deque<Forever<Object>>;
  return *all->emplace_back(std::forward<Arguments>(arguments)...);
}

struct Pair {
  template <class AnyWriter, class... Settings>
  AnyWriter& writer(Settings&&... settings) {
    return make<AnyWriter>(sending, "ticks", WriterOptions{.type_name = "Tick"}, settings...);
  }

  template <class AnyReader, class... Settings>
  AnyReader& reader(Settings&&... settings) {
    return make<AnyReader>(receiving, "ticks", ReaderOptions{.type_name = "Tick"}, settings...);
  }

  /// Writes four samples 10 ms apart and then one more, which makes both histories replace some. Returns what
  /// is taken after each step.
  std::vector<std::uint32_t> exchange(auto& out, auto& in) {
    REQUIRE(network.run_until([&] { return out.matched() == 1 && in.matched() == 1; }, 5s));
    std::vector<std::uint32_t> taken;
    const auto take_all = [&] {
      while (const auto received = in.take()) taken.push_back(received->sample.number);
    };
    for (std::uint32_t number = 1; number <= 5; ++number) {
      REQUIRE(out.write({number}));
      network.run_for(10ms);
      if (number >= 4) take_all();
    }
    network.run_for(1s);
    take_all();
    return taken;
  }

  SimulatedNetwork& network = make<SimulatedNetwork>();
  Node& sending = make<Node>(Simulated{network});
  Node& receiving = make<Node>(Simulated{network});
};

const std::vector<std::uint32_t> newest{3, 4, 5};

/// Checks a feature at both ends, if the program has that capability.
template <Capability Needed, class... Features>
void check_with(const Features&... settings) {
  if constexpr (has<Needed>) {
    Pair pair;
    CHECK(pair.exchange(pair.writer<TickWriter<Features...>>(settings...),
                        pair.reader<TickReader<Features...>>(settings...)) == newest);
  }
}

template <class Dependent = void>
void check_filters() {
  if constexpr (has<Capability::filters, Dependent>) {
    using Filter = std::conditional_t<std::is_void_v<Dependent>, TimeFilter, Dependent>;
    Pair pair;
    CHECK(pair.exchange(pair.writer<TickWriter<Filter>>(), pair.reader<TickReader<Filter>>(Filter{500ms})) ==
          std::vector<std::uint32_t>{1, 5});
  }
}

template <class Out = Publisher, class In = Subscriber>
void check_groups() {
  if constexpr (has<Capability::groups, Out>) {
    Pair pair;
    const Presentation coherent{.access_scope = AccessScope::topic, .coherent_access = true};
    Out& publisher = make<Out>(pair.sending, coherent);
    auto& out = pair.writer<TickWriter<Out>>(publisher);
    auto& in = pair.reader<TickReader<In>>(make<In>(pair.receiving, coherent));
    CHECK(pair.exchange(out, in) == newest);
    REQUIRE(publisher.begin_coherent());
    REQUIRE(out.write({6}));
    pair.network.run_for(1s);
    CHECK(in.size() == 0);
    REQUIRE(publisher.end_coherent());
    pair.network.run_for(1s);
    CHECK(in.size() == 1);
  }
}

}  // namespace

TEST_CASE("endpoints without a feature work beside unused capabilities") { check_with<Capability::peer>(); }

TEST_CASE("each feature works with few capabilities besides its own") {
  check_with<Capability::features>(Deadline{10s}, Lifespan{}, Ownership{}, DestinationOrder{}, Metadata{});
  check_with<Capability::features | Capability::liveliness>(Liveliness{.lease = 10s});
  check_with<Capability::fragmentation | Capability::multicast>(Fragmentation{}, Multicast{});
  check_filters();
  check_groups();
}

TEST_CASE_METHOD(Pair, "firmware refuses other type ids if it has the capability") {
  const auto& out = writer<TickWriter<>>();
  const auto& in = reader<Reader<RealTick, History, Reliable, Simulated>>();
  network.run_for(1s);
  CHECK(in.matched() == (has<Capability::type_ids> ? 0 : 1));
  CHECK(in.status().mismatches == 1 - in.matched());
  CHECK(out.status().mismatches == 1 - in.matched());
}
