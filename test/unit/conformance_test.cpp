// The rules of RTPS 2.3 §8.4.2, for each machine that has the state to keep them. docs/conformance.md lists
// them.

#include <boost/mp11/algorithm.hpp>
#include <deque>
#include <rtpskit/features/deadline.hpp>
#include <rtpskit/features/multicast.hpp>
#include <set>
#include "script.hpp"

namespace {

using History = KeepLast<600>;

template <class Policy>
constexpr bool is_reliable = detail::fixed_qos<Policy>().reliability == ReliabilityKind::reliable;

/// Matches a reader that answers a first HEARTBEAT, and a best-effort one for best-effort writers.
template <class Policy>
void connect(Script& script, Endpoint& writer, Script::Other other = {}) {
  other.reliable = is_reliable<Policy>;
  script.match(writer, other);
  if (other.reliable) script.ack(1);
}

std::string without_heartbeats(std::string sent) {
  for (std::size_t at = 0; (at = sent.find("HB(")) != std::string::npos;)
    sent.erase(at, sent.find_first_of(' ', at) + 1 - at);
  return sent;
}

bool contains(const std::string& sent, const std::string& part) {
  return sent.find(part) != std::string::npos;
}

}  // namespace

TEMPLATE_TEST_CASE("8.4.2.2.1: a writer sends samples in the order written", "", Reliable, ReliablePull,
                   StatelessReliable, StatelessReliablePull, BestEffort, StatelessBestEffort) {
  Script script;
  CountWriter<History, TestType> writer{script.node, "t"};
  connect<TestType>(script, writer);
  const auto batch = script.node.batch();
  for (const std::uint32_t key : {3U, 1U, 2U, 1U}) write_all(writer, {0}, key);
  std::string sent = script.advance();
  const bool pulls =
      std::is_same_v<TestType, ReliablePull> || std::is_same_v<TestType, StatelessReliablePull>;
  if (pulls) {
    CHECK(sent == "HB(1..4)");
    sent = script.ack(1, {1, 2, 3, 4});
  }
  CHECK(without_heartbeats(sent + " ") == "DATA(1) DATA(2) DATA(3) DATA(4) ");
}

TEMPLATE_TEST_CASE("8.4.2.2.2: a writer adds inline QoS for a reader that asks for it", "", Reliable,
                   StatelessReliable, BestEffort, StatelessBestEffort) {
  const bool asks = GENERATE(true, false);
  const std::size_t size = GENERATE(10U, 1390U);
  Script script;
  BlobWriter<History, TestType, Deadline> writer{script.node, "poses", {.partitions = {"lab"}}, Deadline{1h}};
  connect<TestType>(script, writer, {.expects_inline_qos = asks});
  REQUIRE(writer.write(make_blob(size)));
  script.advance();

  std::string topic;
  std::string partition;
  bool has_hash = false;
  Qos qos;
  for (wire::ParameterListReader list{wire::FieldReader{script.last_inline_qos, native_order}};
       list.next();) {
    const wire::ParameterId id = list.id();
    wire::FieldReader& value = list.value();
    if (id == wire::ParameterId::topic_name) topic = value.string();
    if (id == wire::ParameterId::partition)
      StringList{value, unlimited}.for_each([&](auto name) { partition = name; });
    has_hash = has_hash || id == wire::ParameterId::key_hash;
    wire::read_qos(id, value, qos, true, wire::FractionUnit::binary);
  }
  CHECK(has_hash == asks);
  CHECK(topic + partition == (asks ? "poseslab" : ""));
  CHECK(qos.deadline == (asks ? Duration{1h} : infinite));
}

TEMPLATE_TEST_CASE(
    "8.4.2.2.3: a stateful writer heartbeats until each reader has acknowledged everything or is gone", "",
    Reliable, ReliablePull) {
  Script script;
  CountWriter<History, TestType> writer{script.node, "t"};
  connect<TestType>(script, writer, {.key = 1});
  connect<TestType>(script, writer, {.key = 2});
  write_all(writer, {1});
  script.advance();
  CHECK(script.advance(200ms) == "HB(1..1)? HB(1..1)? HB(1..1)? HB(1..1)?");
  script.ack(2);
  script.advance(1h);
  CHECK(script.advance(100ms) == "HB(1..1)?");
  script.match(writer, {.key = 1});
  script.unmatch();
  CHECK(script.advance(1h).empty());
}

TEMPLATE_TEST_CASE("8.4.2.2.3: a stateless reliable writer heartbeats while it has any reader", "",
                   StatelessReliable, StatelessReliablePull) {
  Script script;
  CountWriter<History, TestType> writer{script.node, "t"};
  CHECK(script.match(writer) == "HB(1..0)");
  write_all(writer, {1});
  script.advance();
  script.ack(2);
  script.advance(1min);
  CHECK(script.advance(200ms) == "HB(1..1) HB(1..1)");
  script.unmatch();
  CHECK(script.advance(1h).empty());
}

TEMPLATE_TEST_CASE("8.4.2.2.4: a negative acknowledgement gets DATA, GAP or HEARTBEAT", "", Reliable,
                   ReliablePull, StatelessReliable, StatelessReliablePull) {
  Script script;
  CountWriter<KeepLast<1>, TestType> writer{script.node, "t", {.timing = {.nack_response_delay = 5ms}}};
  connect<TestType>(script, writer);
  for (const std::uint32_t key : {1U, 2U, 2U}) write_all(writer, {0}, key);
  // In pull mode, the replaced change stays queued for 100 ms.
  script.advance(150ms);
  // They may be delayed and merged.
  CHECK(script.ack(1, {1}).empty());
  CHECK(script.ack(1, {1, 2, 3}).empty());
  CHECK(script.advance(5ms).starts_with("DATA(1) GAP(2<3) DATA(3)"));
  CHECK(contains(script.receive(wire::AckNack{set_of(1), ++script.count}), "HB(1..3)"));
}

TEST_CASE_METHOD(Script,
                 "8.4.2.3.1 and 8.4.2.3.2: a reader answers a HEARTBEAT that is not final or shows a loss") {
  CountReader<> reader{node, "t", {.limits = {.max_samples = 1}}};
  match(reader);
  CHECK(heartbeat(1, 0) == "ACK(1)");
  CHECK(heartbeat(1, 0, true).empty());
  CHECK(heartbeat(1, 3, true) == "ACK(1: 1 2 3)?");
  CHECK(receive(wire::Heartbeat{{1}, {3}, ++count, true, true}).empty());
  // Without room it need not ask.
  data(1);
  data(2);
  CHECK(heartbeat(1, 3, true).empty());
  CHECK(heartbeat(1, 3) == "ACK(2)");
}

TEST_CASE_METHOD(Script, "8.4.2.3.3: a reader never requests what it has acknowledged") {
  CountReader<> reader{node, "t"};
  match(reader);
  data(1);
  data(2);
  CHECK(heartbeat(1, 2) == "ACK(3)");
  CHECK(take_all(reader) == Values{1, 2});
  CHECK(heartbeat(1, 1) == "ACK(3)");
  CHECK(heartbeat(1, 3) == "ACK(3: 3)?");
  gap(1, 2);
  CHECK(heartbeat(1, 3) == "ACK(3: 3)?");
}

TEST_CASE_METHOD(Script, "8.4.2.3.4: in steady state a reader sends ACKNACK only in answer to a HEARTBEAT") {
  CountReader<> reader{node, "t"};
  match(reader);
  heartbeat(1, 0);
  for (const std::uint32_t number : from_to(1, 300)) {
    REQUIRE((data(number) + advance(1s)).empty());
    reader.take();
  }
  CHECK(heartbeat(1, 300) == "ACK(301)");
}

TEMPLATE_TEST_CASE("8.4.2.3: a best-effort reader sends nothing and never goes backwards", "", BestEffort,
                   HybridBestEffort<>) {
  Script script;
  CountReader<KeepAll<>, TestType> reader{script.node, "t"};
  std::string sent = script.match(reader);
  for (const unsigned number : {2U, 1U, 2U, 5U, 4U, 6U}) sent += script.data(number) + script.heartbeat(1, 9);
  CHECK((sent + script.advance(1h)).empty());
  CHECK(take_all(reader) == Values{2, 5, 6});
}

TEST_CASE_METHOD(Script, "the hybrid reader forgets a writer that is silent or displaced") {
  CountReader<KeepAll<>, HybridBestEffort<2>> reader{node, "t"};
  const auto from = [&](std::uint32_t writer, std::uint64_t number) {
    match(reader, {.key = writer});
    data(number);
    advance(1ms);
    return take_all(reader).size();
  };
  CHECK(from(1, 5) + from(2, 5) == 2);
  CHECK(from(1, 5) + from(2, 4) == 0);
  CHECK(from(3, 5) == 1);
  CHECK(from(2, 5) == 0);
  CHECK(from(1, 5) == 1);
  advance(10s);
  CHECK(from(1, 5) == 1);
}

TEST_CASE("every legal pair of machines interoperates, with and without loss") {
  using Writers = boost::mp11::mp_list<Reliable, ReliablePull, StatelessReliable, StatelessReliablePull,
                                       BestEffort, StatelessBestEffort>;
  const double loss = GENERATE(0.0, 0.15);
  const bool multicast = GENERATE(false, true);
  boost::mp11::mp_for_each<Writers>([&]<class Policy>(Policy) {
    CAPTURE(typeid(Policy).name(), loss, multicast);
    SimulatedNetwork network;
    const SimulatedOptions host{.multicast = multicast, .peers = {{10, 0, 0, 1}}};
    Node a{Simulated{network, host}};
    Node b{Simulated{network, host}};
    Node c{Simulated{network, host}};
    BlobWriter<History, Policy, Multicast> writer{a, "t"};
    BlobReader<KeepAll<>, Reliable, Multicast> reliable{b, "t"};
    BlobReader<KeepAll<>, Reliable, Multicast> also_reliable{c, "t"};
    BlobReader<KeepAll<>, BestEffort, Multicast> best_effort{b, "t"};
    BlobReader<KeepAll<>, StatelessBestEffort> stateless{c, "t"};
    BlobReader<KeepAll<>, HybridBestEffort<>, Multicast> hybrid{c, "t"};
    network.run_for(1s);
    CHECK(writer.matched() == (is_reliable<Policy> ? 5 : 3));

    network.set_faults({.loss = loss});
    for (const std::uint32_t number : from_to(1, 200)) {
      REQUIRE(writer.write(make_blob(number % 10 == 0 ? 3000 : 4, number)));
      network.run_for(1ms);
    }
    network.run_for(10s);

    const auto count_distinct = [](auto& reader, bool is_ordered) {
      std::set<std::uint64_t> seen;
      while (const auto received = reader.take()) {
        const std::uint64_t number = received->info.sequence_number.value;
        REQUIRE(received->sample == make_blob(number % 10 == 0 ? 3000 : 4, static_cast<unsigned>(number)));
        if (is_ordered && !seen.empty()) REQUIRE(number > *seen.rbegin());
        seen.insert(number);
      }
      return seen.size();
    };
    CHECK(count_distinct(reliable, true) == (is_reliable<Policy> ? 200 : 0));
    CHECK(count_distinct(also_reliable, true) == (is_reliable<Policy> ? 200 : 0));
    for (const std::size_t count : {count_distinct(best_effort, true), count_distinct(stateless, false),
                                    count_distinct(hybrid, true)}) {
      CHECK(count >= (loss == 0 ? 200 : 140));
    }
  });
}

TEMPLATE_TEST_CASE("one multicast datagram serves many readers, and repairs go by unicast", "", Reliable,
                   StatelessReliable) {
  SimulatedNetwork network;
  std::deque<Node> nodes;
  std::deque<CountReader<KeepAll<>, Reliable, Multicast>> readers;
  CountWriter<History, TestType, Multicast> writer{nodes.emplace_back(Simulated{network}), "t"};
  for (int i = 0; i < 5; ++i) readers.emplace_back(nodes.emplace_back(Simulated{network}), "t");
  network.run_for(1s);

  std::vector<Locator> data_went_to;
  network.set_tap([&](const SimulatedDatagram& datagram) {
    wire::MessageReceiver receiver{datagram.bytes};
    while (const auto* submessage = receiver.next()) {
      if (submessage->as<wire::Data>() != nullptr && submessage->route.writer == writer.guid().entity)
        data_went_to.push_back(datagram.destination);
    }
  });
  network.partition_one_way(nodes[0].transport().host(), nodes[3].transport().host());
  write_all(writer, {1});
  network.heal();
  network.run_for(1s);
  network.set_tap({});
  CHECK(data_went_to == std::vector{Locator::udp_v4({239, 255, 0, 1}, 7401),
                                    nodes[3].transport().locators().metatraffic_unicast[0]});
  for (auto& reader : readers) CHECK(take_all(reader) == Values{1});
}

TEST_CASE_METHOD(
    Script, "a stateless reliable writer forgets an unregistered instance once readers have had their time") {
  CountWriter<KeepLast<2>, StatelessReliable> writer{node, "t"};
  match(writer);
  write_all(writer, {1}, 1);
  write_all(writer, {2}, 2);
  REQUIRE(writer.unregister({1, 0}));
  advance(4s);
  CHECK(writer.size() == 3);
  advance(7s);
  CHECK(writer.size() == 1);
}

TEST_CASE_METHOD(Script, "HEARTBEAT_FRAG is sent within a long sample, and its answer served") {
  BlobWriter<> writer{node, "t"};
  connect<Reliable>(*this, writer);
  REQUIRE(writer.write(make_blob(400'000)));
  CHECK(contains(advance(), "FRAG(1.12) HBFRAG(1.13) HB(1..0)? FRAG(1.13)"));
  CHECK(contains(receive(wire::NackFrag{{1}, set_of<FragmentNumber>(2, {2, 13}), 1}), "FRAG(1.2) HBFRAG"));
}

TEST_CASE_METHOD(Script, "HEARTBEAT_FRAG draws a request for what is missing so far, once") {
  BlobReader<> reader{node, "t"};
  match(reader);
  const auto payload = serialized(make_blob(9000));
  for (const unsigned index : {1U, 3U, 6U}) fragment(1, payload, index);
  CHECK(receive(wire::HeartbeatFrag{{1}, {4}, 1}) == "NACKFRAG(1: 2 4)");
  CHECK(receive(wire::HeartbeatFrag{{1}, {4}, 2}).empty());
  CHECK(receive(wire::HeartbeatFrag{{1}, {99}, 3}) == "NACKFRAG(1: 5 7 8 9 10)");
}

TEMPLATE_TEST_CASE("scenario 23: a viewer on a dead link slows neither the writer nor its other readers", "",
                   Reliable, BestEffort) {
  TwoHosts hosts;
  Node far{Simulated{hosts.network}, {.lease = 1h}};
  BlobWriter<KeepLast<1>, TestType> camera{hosts.a, "camera"};
  BlobReader<KeepLast<1>, TestType> viewer{far, "camera"};
  BlobReader<KeepLast<1>, TestType> healthy{hosts.b, "camera"};
  hosts.settle();
  REQUIRE(camera.matched() == 2);
  std::size_t frames = 0;
  healthy.on_sample([&](const Blob&, const SampleInfo&) { ++frames; });
  hosts.network.partition(hosts.a.transport().host(), far.transport().host());
  for (const std::uint32_t frame : from_to(1, 60)) {
    REQUIRE(camera.write(make_blob(100'000)));
    hosts.network.run_for(33ms);
    REQUIRE(frames == frame);
  }

  hosts.network.heal();
  REQUIRE(camera.write(make_blob(100'000, 7)));
  hosts.network.run_for(150ms);
  CHECK(viewer.take()->sample == make_blob(100'000, 7));
}
