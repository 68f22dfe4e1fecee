#include <rtpskit/features/multicast.hpp>
#include <rtpskit/graph.hpp>
#include "../../bench/swarm/ring.hpp"
#include "samples.hpp"

namespace {

/// The losses that a participant reports.
struct Obituaries {
  explicit Obituaries(Node& node) {
    node.on_participant_lost(
        [this](const ParticipantInfo&, LossReason reason) { reasons.push_back(reason); });
  }
  std::vector<LossReason> reasons;
};

/// A reliable stream from `a` to `b`, and one back.
struct Talkers : TwoHosts {
  Talkers() { await_match(a_writer, b_reader, b_writer, a_reader); }

  void expect_talk_within(Duration time) {
    ++value;
    write_all(a_writer, {value});
    write_all(b_writer, {value});
    network.run_for(time);
    CHECK(take_all(b_reader) == Values{value});
    CHECK(take_all(a_reader) == Values{value});
  }

  CountWriter<> a_writer{a, "there"};
  CountReader<> b_reader{b, "there"};
  CountWriter<> b_writer{b, "back"};
  CountReader<> a_reader{a, "back"};
  Obituaries at_a{a};
  Obituaries at_b{b};
  std::uint32_t value = 0;
};

}  // namespace

TEST_CASE("what a swarm's member sends under loss grows no faster than its peers") {
  const auto sent_for_each_peer = [](std::size_t size) {
    swarm::Ring ring{size, 0.05};
    REQUIRE(ring.network.run_until([&] { return ring.has_converged(); }, 20s));
    ring.network.run_for(3s);
    CHECK(ring.lost() == 0);
    const auto pairs = static_cast<double>(size * (size - 1));
    return std::pair{static_cast<double>(ring.network.totals().datagrams) / pairs,
                     static_cast<double>(ring.network.totals().bytes) / pairs};
  };
  const auto few = sent_for_each_peer(15);
  const auto many = sent_for_each_peer(45);
  CHECK(many.first <= few.first);
  CHECK(many.second <= few.second);
  CHECK(many.first < 6);
}

TEST_CASE(
    "with a 200 ms lease under 10% loss, no live member is lost in ten minutes, and a dead one in 250 ms") {
  SimulatedNetwork network;
  network.set_faults({.loss = 0.1, .delay = 1ms, .jitter = 2ms});
  std::deque<Node> nodes;
  std::deque<Obituaries> lost;
  for (int count = 0; count < 4; ++count)
    lost.emplace_back(nodes.emplace_back(Simulated{network}, ParticipantOptions{.lease = 200ms}));
  network.run_for(10min);
  for (const Obituaries& each : lost) CHECK(each.reasons.empty());

  network.kill(nodes.back().transport().host());
  network.run_for(250ms);
  for (std::size_t index = 0; index + 1 < lost.size(); ++index)
    CHECK(lost[index].reasons == std::vector{LossReason::lease_expired});
}

TEST_CASE_METHOD(Talkers, "peers that lose multicast keep each other by unicast") {
  network.set_faults({.loss = 0.1, .multicast_loss = 1});
  network.run_for(5min);
  CHECK(at_a.reasons.empty());
  CHECK(at_b.reasons.empty());
  expect_talk_within(2s);
}

TEST_CASE_METHOD(Talkers, "a match ends when only announcements get through, and returns when all does") {
  const bool both_ways = GENERATE(false, true);
  const bool multicast_too = !both_ways && GENERATE(false, true);
  network.set_filter([&](const SimulatedDatagram& datagram) {
    const bool is_hit = both_ways || datagram.source.ip_v4() == a.transport().host();
    return !is_hit || (datagram.destination.is_multicast() && !multicast_too);
  });
  network.run_for(10s);
  CHECK(at_a.reasons.empty());
  network.run_for(25s);
  CHECK(at_a.reasons == std::vector{LossReason::stopped_answering});
  CHECK(a_reader.matched() + a_writer.matched() + b_reader.matched() + b_writer.matched() == 0);
  CHECK(graph_of(a).participants().at(b.guid().prefix).contact == Contact::unanswering);

  network.set_filter({});
  await_match(a_writer, b_reader, b_writer, a_reader);
  expect_talk_within(1s);
}

TEST_CASE_METHOD(Talkers, "scenario 21: peers adopt the new address of a running participant") {
  const CountReader<> neighbour{a, "there"};
  const GraphWatcher watcher{b};
  network.set_faults({.loss = GENERATE(0.0, 0.2)});
  network.run_for(5s);
  const Ipv4Address moved{10, 9, 9, 9};
  network.move(a.transport().host(), moved);
  if (GENERATE(false, true)) network.move(b.transport().host(), {10, 8, 8, 8});
  expect_talk_within(5s);
  CHECK(neighbour.size() == 1);
  CHECK(watcher.graph().participants().at(a.guid().prefix).locator.ip_v4() == moved);
  CHECK(watcher.graph().participants().at(a.guid().prefix).default_unicast.list()[0].ip_v4() == moved);
  network.run_for(60s);
  CHECK(at_a.reasons.empty());
  CHECK(at_b.reasons.empty());
}

TEMPLATE_TEST_CASE("every kind of writer follows a reader that moves", "", StatelessReliable,
                   StatelessBestEffort, BestEffort) {
  TwoHosts hosts;
  CountWriter<KeepLast<4>, TestType> writer{hosts.a, "t"};
  CountReader<KeepAll<>, TestType> reader{hosts.b, "t"};
  hosts.await_match(writer, reader);
  hosts.network.move(hosts.b.transport().host(), {10, 9, 9, 9});
  hosts.network.run_for(1s);
  write_all(writer, {1});
  hosts.settle();
  CHECK(take_all(reader) == Values{1});
}

TEST_CASE_METHOD(TwoHosts, "an endpoint that names locators of its own announces the new ones") {
  const CountReader<KeepAll<>, Reliable, Multicast> reader{b, "t"};
  settle();
  const Ipv4Address moved{10, 9, 9, 9};
  network.move(b.transport().host(), moved);
  network.run_for(1s);
  CHECK(graph_of(a).endpoints().at(reader.guid()).unicast_locators.list()[0].ip_v4() == moved);
}

TEST_CASE("without multicast it is enough for one side to know the other, whichever starts first") {
  SimulatedNetwork network;
  const Ipv4Address base{10, 1, 1, 1};
  std::deque<Node> on_base;
  const auto start_base = [&] {
    for (int count = 0; count < 12; ++count)
      on_base.emplace_back(Simulated{network, {.address = base, .multicast = false}});
  };
  if (GENERATE(false, true)) start_base();
  network.run_for(1min);
  Node robot{Simulated{network, {.multicast = false, .peers = {base}}}};
  network.run_for(1min);
  if (on_base.empty()) start_base();
  const CountWriter<> writer{robot, "t"};
  const CountReader<> reader{on_base.back(), "t"};
  network.run_for(7s);
  CHECK(writer.matched() == 1);
  CHECK(graph_of(robot).participants().size() == 13);
}

TEST_CASE("a host that is probed gets few announcements at ports where nobody listens") {
  SimulatedNetwork network;
  const Node robot{Simulated{network, {.multicast = false, .peers = {{10, 1, 1, 1}}, .probed_ids = 32}}};
  network.run_for(10s);
  std::map<std::uint16_t, int> probes;
  network.set_tap([&](const SimulatedDatagram& datagram) { ++probes[datagram.destination.port]; });
  network.reset_totals();
  network.run_for(16s);
  network.set_tap({});
  CHECK(probes.size() == 32);
  CHECK(probes[7410] == 8);
  CHECK(network.totals().datagrams <= std::uint64_t{8} * 6);
}

TEST_CASE("a participant with many endpoints sends a newcomer no more than a window of them unanswered") {
  SimulatedNetwork network;
  Node rich{Simulated{network}};
  std::deque<CountWriter<>> writers;
  for (int count = 0; count < 300; ++count) writers.emplace_back(rich, "t" + std::to_string(count));
  network.set_faults({.delay = 10ms});
  Node newcomer{Simulated{network}};
  std::map<Instant, int> arrivals;
  newcomer.on_endpoint_discovered([&](const EndpointData&) { ++arrivals[network.now()]; });
  network.run_for(200ms);
  CHECK(graph_of(newcomer).endpoints().size() == 300);
  for (const auto& [time, count] : arrivals) CHECK(count <= 64);
}
