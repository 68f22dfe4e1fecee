// Paths that silently drop large datagrams.

#include <deque>
#include <map>
#include <random>
#include <set>
#include "../simulator/personality_transport.hpp"
#include "script.hpp"

namespace {

/// What an IP packet of 1,280 bytes holds over IPv6.
constexpr std::size_t tunnel_bytes = 1232;

void drop_large_datagrams(SimulatedNetwork& network) {
  network.set_filter([](const SimulatedDatagram& datagram) { return datagram.bytes.size() <= tunnel_bytes; });
}

/// The sizes into which user samples are cut, as the network sees them.
struct FragmentSizes {
  explicit FragmentSizes(SimulatedNetwork& watched) : network{watched} {
    network.set_tap([this](const SimulatedDatagram& datagram) {
      wire::MessageReceiver receiver{datagram.bytes};
      while (const wire::Submessage* submessage = receiver.next()) {
        const auto* part = submessage->as<wire::DataFrag>();
        if (part == nullptr) continue;
        of_sample[part->change.sequence_number.value].insert(part->range.fragment_size);
        is_large[datagram.destination.address] = part->range.fragment_size > tunnel_bytes;
        has_shrunk = has_shrunk || part->range.fragment_size < tunnel_bytes;
      }
    });
  }
  FragmentSizes(const FragmentSizes&) = delete;
  FragmentSizes& operator=(const FragmentSizes&) = delete;
  ~FragmentSizes() { network.set_tap({}); }

  /// Whether the latest fragment to that participant was.
  template <class AnyNode>
  bool is_large_to(AnyNode& node) const {
    return is_large.at(node.transport().locators().self.address);
  }

  SimulatedNetwork& network;
  std::map<std::uint64_t, std::set<std::uint16_t>> of_sample;
  std::map<decltype(Locator::address), bool> is_large;
  bool has_shrunk = false;
};

/// Writes a sample of that size every 20 ms, each with other bytes.
template <class AnyWriter>
void write_for(SimulatedNetwork& network, AnyWriter& writer, Duration duration, std::size_t size = 5000) {
  for (const Instant end = network.now() + duration; network.now() < end; network.run_for(20ms))
    REQUIRE(writer.write(make_blob(size, static_cast<unsigned>(writer.last().value))));
}

/// Whether the reader holds every sample of `write_for`, intact and in order.
template <class AnyReader>
bool has_all(AnyReader& reader, SequenceNumber last, std::size_t size = 5000) {
  unsigned count = 0;
  while (const auto received = reader.take()) {
    if (received->sample != make_blob(size, count++)) return false;
  }
  return count == last.value;
}

}  // namespace

TEST_CASE_METHOD(TwoHosts, "many topics match over a path that drops large datagrams") {
  drop_large_datagrams(network);
  network.set_faults({.loss = GENERATE(0.0, 0.05), .delay = GENERATE(as<Duration>{}, 100us, 100ms)});
  std::deque<CountWriter<KeepLast<1>>> writers;
  std::deque<CountReader<KeepLast<1>>> readers;
  for (int i = 0; i < 60; ++i) {
    writers.emplace_back(a, "t" + std::to_string(i));
    readers.emplace_back(b, "t" + std::to_string(i));
  }
  const auto is_matched = [](const auto& endpoint) { return endpoint.matched() == 1; };
  REQUIRE(network.run_until([&] { return std::ranges::all_of(writers, is_matched); }, 30s));
  {
    const auto batch = a.batch();
    for (auto& writer : writers) write_all(writer, {1});
  }
  CHECK(network.run_until(
      [&] { return std::ranges::all_of(writers, [](auto& each) { return each.is_acknowledged(); }); }, 15s));
}

TEST_CASE_METHOD(TwoHosts, "no sample is lost when a path begins to drop large datagrams") {
  const std::size_t size = GENERATE(1300U, 5000U, 100'000U);
  const Duration clean = GENERATE(as<Duration>{}, 0s, 1s);
  network.set_faults({.delay = 5ms});
  BlobWriter<> writer{a, "t", {.limits = {.max_bytes = 1U << 30U}}};
  BlobReader<> reader{b, "t", {.limits = {.max_bytes = 1U << 30U}}};
  await_match(writer, reader);
  write_for(network, writer, clean, size);
  REQUIRE(writer.write(make_blob(size, static_cast<unsigned>(writer.last().value))));
  drop_large_datagrams(network);
  write_for(network, writer, 400ms, size);
  // The last search may just have ended, and the next is 5 s later.
  REQUIRE(network.run_until([&] { return writer.is_acknowledged(); }, clean == 0s ? 3s : 8s));
  CHECK(has_all(reader, writer.last(), size));
}

TEST_CASE_METHOD(TwoHosts, "a best-effort stream finds a path that drops large datagrams") {
  drop_large_datagrams(network);
  BlobWriter<KeepLast<1>, BestEffort> writer{a, "t"};
  BlobReader<KeepAll<>, BestEffort> reader{b, "t"};
  await_match(writer, reader);
  write_for(network, writer, 2500ms);
  const std::size_t before = reader.size();
  write_for(network, writer, 1s);
  CHECK(reader.size() - before == 50);
}

TEST_CASE_METHOD(TwoHosts, "a peer that polls seldom is not taken for a path that drops large datagrams") {
  network.set_faults({.delay = 200us});
  BlobWriter<KeepLast<1>> writer{a, "t"};
  BlobReader<KeepLast<1>> reader{b, "t"};
  await_match(writer, reader);
  const FragmentSizes sizes{network};
  const Duration period = 500ms;
  std::mt19937 random{1};  // NOLINT(cert-msc32-c,cert-msc51-cpp): a failure must be repeatable.
  for (const Instant end = network.now() + 1h; network.now() < end && !sizes.has_shrunk;
       network.run_for(10us)) {
    const Duration before_write{random() % static_cast<std::uint64_t>(period.count())};
    network.pause(b.transport().host());
    network.run_for(before_write);
    REQUIRE(writer.write(make_blob(3000)));
    network.run_for(period - before_write);
    network.resume(b.transport().host());
  }
  CHECK_FALSE(sizes.has_shrunk);
}

TEST_CASE("neither loss nor an outage makes datagrams smaller") {
  TwoHosts scene{GENERATE(1U, 2U, 3U)};
  BlobWriter<KeepLast<1>> writer{scene.a, "t"};
  BlobReader<KeepLast<1>> reader{scene.b, "t"};
  scene.await_match(writer, reader);
  const FragmentSizes sizes{scene.network};
  scene.network.set_faults({.loss = 0.1});
  write_for(scene.network, writer, 12s);
  scene.network.partition(scene.a.transport().host(), scene.b.transport().host());
  write_for(scene.network, writer, 7s);
  scene.network.heal();
  write_for(scene.network, writer, 2s);
  CHECK_FALSE(sizes.has_shrunk);
}

TEST_CASE_METHOD(TwoHosts,
                 "datagrams grow again when the path carries them, though the stream never pauses") {
  network.set_faults({.delay = 30ms});
  drop_large_datagrams(network);
  BlobWriter<> writer{a, "t"};
  BlobReader<> reader{b, "t"};
  await_match(writer, reader);
  const FragmentSizes sizes{network};
  write_for(network, writer, 5s, 2000);
  CHECK_FALSE(sizes.is_large_to(b));
  network.set_filter({});
  write_for(network, writer, 31s, 2000);
  CHECK(sizes.is_large_to(b));
  network.run_for(1s);
  CHECK(has_all(reader, writer.last(), 2000));
}

TEST_CASE_METHOD(TwoHosts, "only the peer behind a small MTU is sent small datagrams") {
  Node c{Simulated{network}};
  const auto behind_tunnel = c.transport().locators().self.address;
  network.set_filter([&](const SimulatedDatagram& datagram) {
    return datagram.destination.address != behind_tunnel || datagram.bytes.size() <= tunnel_bytes;
  });
  BlobWriter<> writer{a, "t"};
  BlobReader<> near{b, "t"};
  BlobReader<> far{c, "t"};
  REQUIRE(network.run_until([&] { return writer.matched() == 2; }, 10s));
  const FragmentSizes sizes{network};
  write_for(network, writer, 3s);
  CHECK(sizes.is_large_to(b));
  CHECK_FALSE(sizes.is_large_to(c));
  CHECK(has_all(near, writer.last()));
  CHECK(has_all(far, writer.last()));
  network.set_filter({});
}

TEST_CASE("a reader that cannot change the size of a sample's fragments is never sent two sizes") {
  using Foreign = simulator::PersonalityTransport;
  const Personality as = GENERATE(personality::fast_dds_2, personality::cyclone_0_10, personality::connext);
  const bool drops = GENERATE(false, true);
  CAPTURE(as, drops);
  SimulatedNetwork network;
  network.set_faults({.delay = 15ms});
  if (drops) drop_large_datagrams(network);
  Node ours{Simulated{network}};
  Participant theirs{Foreign{network, {}, as, {}}};
  BlobWriter<> writer{ours, "t"};
  Reader<Blob, KeepAll<>, Reliable, Foreign> reader{theirs, "t"};
  REQUIRE(network.run_until([&] { return writer.matched() == 1; }, 10s));
  const FragmentSizes sizes{network};
  write_for(network, writer, 3s);
  network.run_for(1s);
  CHECK(sizes.is_large_to(theirs) == !drops);
  CHECK(std::ranges::all_of(sizes.of_sample, [](const auto& sample) { return sample.second.size() == 1; }));
  CHECK(has_all(reader, writer.last()));
}

TEST_CASE_METHOD(Script, "a request for a fragment of a sample that fits one datagram brings the sample") {
  BlobWriter<> writer{node, "t"};
  match(writer);
  ack(1);
  REQUIRE(writer.write(make_blob(1300)));
  advance(1ms);
  CHECK(receive(wire::NackFrag{{1}, set_of<FragmentNumber>(1, {1}), ++count}).starts_with("DATA(1)"));
}

TEST_CASE_METHOD(Script, "a reader starts a sample anew when it comes in smaller fragments") {
  BlobReader<> reader{node, "t"};
  match(reader);
  heartbeat(1, 0);
  const std::vector<std::uint8_t> payload = serialized(make_blob(2000));
  fragment(1, payload, 2, 1400);
  fragment(1, payload, 1, 1100);
  // A late one of the first size changes nothing.
  fragment(1, payload, 1, 1400);
  CHECK(reader.size() == 0);
  fragment(1, payload, 2, 1100);
  REQUIRE(reader.size() == 1);
  CHECK(reader.take()->sample == make_blob(2000));

  // The writer may begin with any fragment that was requested, once those of the first size have ceased.
  fragment(2, payload, 1, 1400);
  advance(300ms);
  fragment(2, payload, 2, 1100);
  fragment(2, payload, 1, 1100);
  CHECK(reader.size() == 1);
}

TEST_CASE_METHOD(Script, "fragments keep their size while a reader lacks some from before its match") {
  BlobWriter<KeepAll<TransientLocal>> writer{node, "t"};
  REQUIRE(writer.write(make_blob(5000)));
  set_path_mtu(PathMtu::unverified);
  match(writer, {.durable = true, .as = personality::cyclone_0_10});
  ack(2);
  // This volatile reader shares the durable one's stream, and so may request the history.
  match(writer, {.as = personality::cyclone_0_10, .key = 2});
  REQUIRE((ack(1, {1}) + advance(50ms)).find("FRAG(1.5)") != std::string::npos);

  set_path_mtu(PathMtu::large);
  advance(1s);
  ack(1);
  CHECK(receive(wire::NackFrag{{1}, set_of<FragmentNumber>(5, {5}), ++count}).starts_with("FRAG(1.5)"));

  ack(2);
  REQUIRE(writer.write(make_blob(5000)));
  const std::string sent = advance(50ms);
  CHECK(sent.find("FRAG(2.4)") != std::string::npos);
  CHECK(sent.find("FRAG(2.5)") == std::string::npos);
}

TEST_CASE("a reader that ignores HEARTBEAT_FRAG is sent each fragment once on a link without loss") {
  using Foreign = simulator::PersonalityTransport;
  SimulatedNetwork network;
  network.set_faults({.delay = 1ms, .bits_per_second = 1e9});
  Node ours{Simulated{network}};
  Participant theirs{Foreign{network, {}, personality::opendds, {}}};
  BlobWriter<> writer{ours, "t"};
  Reader<Blob, KeepAll<>, Reliable, Foreign> reader{theirs, "t"};
  REQUIRE(network.run_until([&] { return writer.matched() == 1; }, 10s));
  std::multiset<std::uint64_t> sent;
  network.set_tap([&](const SimulatedDatagram& datagram) {
    wire::MessageReceiver receiver{datagram.bytes};
    while (const wire::Submessage* submessage = receiver.next()) {
      if (const auto* part = submessage->as<wire::DataFrag>()) sent.insert(part->range.first.value);
    }
  });
  REQUIRE(writer.write(make_blob(200'000)));
  CHECK(network.run_until([&] { return writer.is_acknowledged(); }, 1s));
  network.set_tap({});
  CHECK(sent.size() == std::set(sent.begin(), sent.end()).size());
  CHECK(has_all(reader, writer.last(), 200'000));
}
