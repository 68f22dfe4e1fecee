#include <rtpskit/graph.hpp>
#include "samples.hpp"

namespace {

/// The events of one watcher, as text.
struct GraphLog {
  explicit GraphLog(Node& node) : watcher{node} {
    watcher.on_participant([this](const ParticipantEvent& event) {
      note(event.change, std::string{event.participant.name}, event.reason);
    });
    watcher.on_endpoint([this](const EndpointEvent& event) {
      note(event.change, event.endpoint.is_writer() ? "writer" : "reader", event.reason);
    });
    watcher.on_pair([this](const PairEvent& event) {
      note(event.change, event.pair.matches() ? "match" : "mismatch", {});
    });
  }

  void note(GraphChange change, const std::string& what, std::optional<LossReason> reason) {
    lines.push_back("+~-"[static_cast<std::size_t>(change)] + what +
                    (reason ? ": " + to_string(*reason) : ""));
  }

  std::vector<std::string> take() { return std::exchange(lines, {}); }

  GraphWatcher watcher;
  std::vector<std::string> lines;
};

using GraphLines = std::vector<std::string>;

}  // namespace

TEST_CASE("a snapshot has local and remote endpoints and their pairs, and outlives the participants") {
  Graph graph;
  Guid far_writer;
  {
    SimulatedNetwork network;
    const std::array<std::uint8_t, 2> data{7, 8};
    Node here{Simulated{network}, {.name = "here"}};
    Node there{Simulated{network}, {.name = "there", .user_data = data}};
    const CountWriter<KeepLast<1>, BestEffort> writer{there, "counts"};
    const CountReader<KeepLast<1>, Reliable> demanding{there, "counts"};
    const CountReader<KeepLast<1>, BestEffort> modest{here, "counts"};
    const CountReader<KeepLast<1>, BestEffort> apart{here, "counts", {.partitions = {"other"}}};
    network.run_for(50ms);
    graph = graph_of(here);
    far_writer = writer.guid();
    CHECK(graph.participants().at(here.guid().prefix).contact == Contact::self);
  }
  const GraphParticipant& there = graph.participants().at(far_writer.prefix);
  CHECK(there.name == "there");
  CHECK(there.contact == Contact::answering);
  CHECK(there.metatraffic_unicast.contains(there.locator));
  CHECK(std::ranges::equal(there.user_data, std::array{7, 8}));
  CHECK(graph.endpoints().size() == 4);
  CHECK(graph.endpoints_of(far_writer.prefix).size() == 2);
  CHECK(graph.endpoints().at(far_writer).type_name == "test::Count");

  std::multiset<std::string> verdicts;
  for (const GraphPair& pair : graph.pairs_on("counts")) {
    verdicts.insert(pair.matches()          ? "match"
                    : pair.shares_partition ? to_string(pair.conflicts.at(0))
                                            : "partition");
  }
  CHECK(verdicts == std::multiset<std::string>{"match", "partition", "reliability"});
  CHECK(graph.pairs_on("other").empty());

  graph.put(graph.endpoints().at(far_writer));
  CHECK(graph.pairs_on("counts").size() == 3);
}

TEST_CASE("a watcher tells first what was known, and then each change in order with its reason") {
  SimulatedNetwork network;
  Node here{Simulated{network}, {.name = "here"}};
  const CountReader<> reader{here, "counts"};
  GraphLog log{here};
  network.run_for(1ms);
  CHECK(log.take() == GraphLines{"+here", "+reader"});

  std::optional<Node> there{std::in_place, Simulated{network}, ParticipantOptions{.name = "there"}};
  const CountWriter<> writer{*there, "counts"};
  network.run_for(1s);
  CHECK(log.take() == GraphLines{"+there", "~there", "+writer", "+match"});

  {
    const CountWriter<KeepLast<1>, BestEffort> weak{*there, "counts"};
    network.run_for(1s);
    CHECK(log.take() == GraphLines{"+writer", "+mismatch"});
  }
  network.run_for(20s);
  CHECK(log.take() == GraphLines{"-mismatch", "-writer"});

  std::string reason = "said farewell";
  if (GENERATE(false, true)) {
    network.kill(there->transport().host());
    reason = "lease expired";
  }
  there.reset();
  network.run_for(11s);
  CHECK(log.take() == GraphLines{"-match", "-writer: " + reason, "-there: " + reason});
  CHECK(log.watcher.graph().endpoints().size() == 1);
  CHECK(log.watcher.graph().participants().size() == 1);
}

TEST_CASE("a participant that does not hear us is in the graph as unanswering") {
  TwoHosts hosts;
  hosts.network.partition_one_way(hosts.a.transport().host(), hosts.b.transport().host());
  hosts.settle();
  CHECK(graph_of(hosts.a).participants().at(hosts.b.guid().prefix).contact == Contact::unanswering);
}

TEST_CASE("a watcher's callback may destroy the watcher, and make endpoints") {
  TwoHosts hosts;
  std::optional<CountReader<>> reader;
  std::optional<GraphWatcher> watcher{std::in_place, hosts.a};
  GraphLog other{hosts.a};
  watcher->on_endpoint([&](const EndpointEvent& event) {
    watcher.reset();
    reader.emplace(hosts.a, event.endpoint.topic_name);
  });
  const CountWriter<> writer{hosts.b, "found"};
  hosts.await_match(writer);
  CHECK(other.lines.back() == "+match");
}

TEST_CASE("a watcher's graph equals a snapshot after churn under loss") {
  SimulatedNetwork network{GENERATE(1U, 2U, 3U)};
  network.set_faults({.loss = 0.2, .jitter = 5ms});
  Node here{Simulated{network}};
  const GraphWatcher watcher{here};
  std::array<std::optional<Node>, 3> others;
  std::array<std::optional<CountWriter<>>, 7> writers;
  for (std::size_t step = 0; step < 60; ++step) {
    auto& node = others[step % others.size()];
    if (!node || step % 11 == 0) node.emplace(Simulated{network});
    writers[step % writers.size()].emplace(*node, "t" + std::to_string(step % 4));
    network.run_for(70ms);
    CHECK(watcher.graph().endpoints() == graph_of(here).endpoints());
    CHECK(watcher.graph().participants() == graph_of(here).participants());
  }
  CHECK(watcher.graph().endpoints().size() >= 3);
}
