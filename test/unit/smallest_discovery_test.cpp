// Discovery in a program with the fewest capabilities that a whole peer can have.

#include <deque>
#include <rtpskit/core/forever.hpp>
#include <rtpskit/rtpskit.hpp>
#include <rtpskit/transport/simulated.hpp>
#include "catch.hpp"

using namespace rtpskit;
using namespace std::chrono_literals;

static_assert(detail::capabilities == Capability::peer);

struct Tick {
  std::uint32_t number = 0;
};
BOOST_DESCRIBE_STRUCT(Tick, (), (number))

namespace {

using Node = Participant<Simulated, FixedConfig<ParticipantCapacity{.participants = 2, .writers = 2}>>;
using History = KeepAll<Fixed<Capacity{.matches = 2}>>;
template <class Reliability>
using TickWriter = Writer<Tick, History, Reliability, Simulated>;
using TickReader = Reader<Tick, History, Reliable, Simulated>;

/// Nothing can be destroyed in this program. So what it makes stays reachable, for a leak checker's sake.
template <class Object, class... Arguments>
Object& make(Arguments&&... arguments) {
  static auto* const all = new std::deque<Forever<Object>>;
  return *all->emplace_back(std::forward<Arguments>(arguments)...);
}

struct Smallest {
  Node& node() { return make<Node>(Simulated{network}); }

  template <class Reliability = Reliable>
  static TickWriter<Reliability>& writer(Node& owner, std::string_view topic) {
    return make<TickWriter<Reliability>>(owner, topic, WriterOptions{.type_name = "Tick"});
  }

  static TickReader& reader(Node& owner, std::string_view topic) {
    return make<TickReader>(owner, topic, ReaderOptions{.type_name = "Tick"});
  }

  SimulatedNetwork& network = make<SimulatedNetwork>();
};

bool shares_default_partition(std::initializer_list<std::string_view> names) {
  std::array<std::uint8_t, 100> bytes{};
  detail::wire::FieldWriter out{bytes};
  StringList::write(out, names);
  detail::wire::FieldReader in{bytes, detail::native_order};
  const StringList remote{in, detail::max_name_size};
  const bool shares = detail::share_a_partition({}, remote);
  CHECK(detail::share_a_partition(remote, {}) == shares);
  return shares;
}

}  // namespace

TEST_CASE_METHOD(Smallest, "the smallest peers find each other among 30 others, and deliver under loss") {
  for (int others = 0; others < 30; ++others) writer(node(), "other");
  network.run_for(1s);
  network.set_faults({.loss = 0.1});
  Node& sending = node();
  auto& out = writer(sending, "ticks");
  auto& in = reader(node(), "ticks");
  REQUIRE(network.run_until([&] { return out.matched() == 1 && in.matched() == 1; }, 600s));
  CHECK(sending.discovery_counters().refused_participants > 0);
  for (std::uint32_t number = 0; number < 50; ++number) {
    REQUIRE(network.run_until([&] { return out.size() < 8; }, 10s));
    REQUIRE(out.write({number}));
    REQUIRE(network.run_until([&] { return in.size() > 0; }, 10s));
    CHECK(in.take()->sample.number == number);
  }
}

TEST_CASE_METHOD(Smallest, "the smallest peer matches a late endpoint, and loses a silent peer") {
  Node& early = node();
  auto& out = writer(node(), "ticks");
  network.run_for(2s);
  const auto& in = reader(early, "ticks");
  REQUIRE(network.run_until([&] { return out.matched() == 1 && in.matched() == 1; }, 5s));
  network.set_faults({.loss = 1});
  CHECK(network.run_until([&] { return out.matched() == 0 && in.matched() == 0; }, 15s));
  network.set_faults({});
  CHECK(network.run_until([&] { return out.matched() == 1 && in.matched() == 1; }, 15s));
}

TEST_CASE_METHOD(Smallest, "without status callbacks a mismatch is still counted") {
  const auto& out = writer<BestEffort>(node(), "ticks");
  const auto& in = reader(node(), "ticks");
  network.run_for(2s);
  CHECK(out.status().mismatches == 1);
  CHECK(in.status().mismatches == 1);
  CHECK(in.matched() == 0);
}

TEST_CASE_METHOD(Smallest, "without local matches the second endpoint of a local pair is refused") {
  Node& both = node();
  CHECK(writer(both, "ticks").error() == Error::none);
  CHECK_THROWS_WITH(reader(both, "ticks"), Catch::Matchers::StartsWith("ticks: "));
  CHECK(reader(both, "other").error() == Error::none);
  CHECK(writer<BestEffort>(both, "other").error() == Error::none);
}

TEST_CASE_METHOD(Smallest, "without closing a participant whose options are refused still throws") {
  CHECK_THROWS_AS(make<Node>(Simulated{network}, ParticipantOptions{.lease = 0s}), SetupError);
  network.run_for(1s);
  CHECK(network.totals().datagrams == 0);
}

TEST_CASE("without partitions an endpoint matches the lists that include the default one") {
  CHECK(shares_default_partition({}));
  CHECK(shares_default_partition({""}));
  CHECK(shares_default_partition({"*"}));
  CHECK(shares_default_partition({"a", "**"}));
  CHECK_FALSE(shares_default_partition({"a"}));
  CHECK_FALSE(shares_default_partition({"?", "a*", "[*]"}));
}
