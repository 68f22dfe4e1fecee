// Keys and representations, in the forms that other implementations use. The bytes were captured from
// Cyclone DDS 0.10.2 and 11.0.1, and from Fast DDS 2.9.1 and 3.6.2, on a little-endian host.

#include <deque>
#include <rtpskit/features/multicast.hpp>
#include <rtpskit/graph/watcher.hpp>
#include "key_samples.hpp"
#include "scripted_participant.hpp"

namespace {

using namespace keyed;
using personality::cyclone_0_10, personality::cyclone_11, personality::fast_dds_2, personality::fast_dds_3;

constexpr bool sends_captured_order = native_order == ByteOrder::little;

Bytes from_hex(std::string digits) {
  std::erase(digits, ' ');
  Bytes bytes;
  for (std::size_t at = 0; at < digits.size(); at += 2)
    bytes.push_back(static_cast<std::uint8_t>(std::stoul(digits.substr(at, 2), nullptr, 16)));
  return bytes;
}

/// How a default writer of that implementation names the key of `make(8, 2)` when it disposes that.
struct Disposal {
  Personality as;
  /// The key hash for one that `needs_key_hash`, and else the key payload.
  const char* digits;
};

std::vector<Disposal> disposals_of(const Padded& /*type*/) {
  return {{cyclone_0_10, "00090000 08000000 02000000 00000000"},
          {cyclone_11, "00090000 0c000000 08000000 02000000 00000000"},
          {fast_dds_2, "00000008 00000000 00000000 00000002"},
          {fast_dds_3, "00000008 00000000 00000002 00000000"}};
}

std::vector<Disposal> disposals_of(const Borderline& /*type*/) {
  return {{cyclone_0_10, "00010000 08000000 00000000 02000000 00000000 07000000"},
          {cyclone_11, "00010000 08000000 00000000 02000000 00000000 07000000"},
          {fast_dds_2, "721bb9910844ee779f340ae6780546b3"},
          {fast_dds_3, "56256735f799512e09519c2608749ec9"}};
}

std::vector<Disposal> disposals_of(const Swapped& /*type*/) {
  // Some versions of rtpskit are known only by having no vendor id.
  return {{cyclone_0_10, "00010000 02000000 08000000"},
          {cyclone_11, "00010000 08000000 02000000"},
          {personality::unregistered, "00010000 02000000 08000000"},
          {fast_dds_2, "00000008 00000002 00000000 00000000"},
          {fast_dds_3, "00000002 00000008 00000000 00000000"}};
}

std::vector<Disposal> disposals_of(const LongSwapped& /*type*/) {
  return {{cyclone_0_10, "00090000 02000000 00000000 08000000 00000000 07000000"},
          {cyclone_11, "00090000 14000000 08000000 00000000 02000000 00000000 07000000"},
          {fast_dds_2, "c03758e78de6bb51c6627b0604bafa45"},
          {fast_dds_3, "1791278343097d104d7f726c38b8044e"}};
}

std::vector<Disposal> disposals_of(const Listed& /*type*/) {
  return {
      {cyclone_0_10, "000b0000 02000000 00000000 09000000 65696768 74792d38 00000800"},
      {cyclone_11,
       "000b0003 25000000 05000010 08000000 02000030 02000000 00000000 03000050 09000000 65696768 74792d38"
       "00000000"},
      {fast_dds_3, "c57a351a5fa9626fe0b84fb26350e13e"}};
}

std::vector<Disposal> disposals_of(const Nested& /*type*/) {
  return {
      {cyclone_0_10, "000b0000 02000000 08000000 01000000 00000000 00000900 00000000 04000000"},
      {cyclone_11,
       "000b0000 4c000000 01000040 14000000 10000000 02000020 08000000 01000020 02000000 02000040 0c000000"
       "08000000 01000000 00000000 03000040 03000000 00000900 04000040 08000000 00000000 04000000"},
      {fast_dds_3, "1d47f6b61030e501321d5beabfca2da9"}};
}

/// The representation that its default endpoints announce for that type.
template <class Sample>
Representation default_of(const Personality& as) {
  return as.vendor == VendorId::fast_dds ? Representation::xcdr1 : default_representation<Sample>;
}

Parameters endpoint_of(ScriptedParticipant& other, EntityKind kind, Representation representation) {
  Parameters described = other.endpoint(kind, "keys", "test::Keyed");
  described.remove(wire::ParameterId::reliability).add_words(wire::ParameterId::reliability, {1, 0, 0});
  if (representation == Representation::xcdr1) return described;
  return described.add(wire::ParameterId::data_representation, [](wire::FieldWriter& out) {
    out.u32(1);
    out.u16(static_cast<std::uint16_t>(Representation::xcdr2));
  });
}

/// A writer of a scripted participant.
template <class Sample>
struct PlayedWriter {
  PlayedWriter(Meeting& meeting, const Personality& as)
      : scene{meeting},
        id{scene.other.announce(
            endpoint_of(scene.other, EntityKind::writer_with_key, default_of<Sample>(as)))} {}

  /// Without a key hash, as most implementations send a sample.
  void write(const Sample& sample) {
    Bytes payload(*Codec<Sample>::size(sample, Representation::xcdr2));
    Codec<Sample>::serialize(sample, Representation::xcdr2, payload);
    send({{++last}, {}, {}, payload});
  }

  void dispose(const Disposal& disposal) {
    const Bytes name = from_hex(disposal.digits);
    std::array<std::uint8_t, 64> buffer{};
    wire::ParameterListWriter list{buffer};
    if (disposal.as.needs_key_hash) list.add(wire::ParameterId::key_hash).bytes(name);
    list.add(wire::ParameterId::status_info).bytes(std::array<std::uint8_t, 4>{0, 0, 0, 1});
    send({{++last}, {}, list.finish().written(), disposal.as.needs_key_hash ? ByteView{} : name, true});
  }

  void send(const wire::OutgoingData& data) {
    scene.other.send(scene.other.their_user, {EntityId::unknown, id}, data);
    scene.network.run_for(1ms);
  }

  Meeting& scene;
  EntityId id;
  std::uint64_t last = 0;
};

/// Returns the instances that the reader reports as ended, after it has checked their keys.
template <class Sample, class History>
std::vector<KeyHash> ended_by(const Disposal& disposal, std::uint32_t malformed = 0) {
  Meeting scene{disposal.as};
  Reader<Sample, History, BestEffort, Simulated> reader{scene.node, "keys"};
  std::vector<KeyHash> ended;
  std::size_t samples = 0;
  reader.on_sample([&](const Sample& /*sample*/, const SampleInfo& /*info*/) { ++samples; });
  reader.on_instance_end([&](const Sample& key, const SampleInfo& info) {
    CHECK(instance_of(key) == info.instance);
    ended.push_back(info.instance);
  });
  PlayedWriter<Sample> writer{scene, disposal.as};
  for (const Sample& sample : {Sample::make(8, 2), Sample::make(2, 8), Sample::make(8, 8)})
    writer.write(sample);
  writer.dispose(disposal);
  CHECK(samples == 3);
  CHECK(reader.status().malformed == malformed);
  return ended;
}

using SmallRoom = Fixed<Capacity{.instances = 4, .sample_bytes = 64, .matches = 1}>;

/// What names the instance for that implementation, in a DATA that it is sent.
Bytes name_in(const IncomingChange& change, const Bytes& payload, const Personality& as) {
  if (!as.needs_key_hash) return payload;
  CHECK(payload.empty());
  const KeyHash hash = change.key_hash.value_or(KeyHash{});
  return {hash.bytes.begin(), hash.bytes.end()};
}

void check_name(const Bytes& name, const Disposal& expected) {
  if (sends_captured_order || expected.as.needs_key_hash) CHECK(name == from_hex(expected.digits));
  CHECK(name.size() == from_hex(expected.digits).size());
}

/// The DATA that that writer has sent to that participant.
std::vector<ScriptedParticipant::Sent> data_to(const Locator& locator, const ScriptedParticipant& recorder,
                                               EntityId writer) {
  std::vector<ScriptedParticipant::Sent> found = recorder.sent;
  std::erase_if(found, [&](const ScriptedParticipant::Sent& one) {
    return one.to != locator || one.submessage.route.writer != writer ||
           one.submessage.as<wire::Data>() == nullptr;
  });
  return found;
}

template <class Sample, class History>
void check_disposals_by() {
  for (const Disposal& disposal : disposals_of(Sample{})) {
    CAPTURE(disposal.as);
    Meeting scene{disposal.as};
    const Representation as = default_of<Sample>(disposal.as);
    Writer<Sample, History, Reliable, Simulated> writer{scene.node, "keys", {.representation = as}};
    scene.other.announce(endpoint_of(scene.other, EntityKind::reader_with_key, as));
    REQUIRE(writer.dispose(Sample::make(2, 8)));
    REQUIRE(writer.dispose(Sample::make(8, 2)));
    scene.network.run_for(10ms);
    const auto sent = data_to(scene.other.user, scene.other, writer.guid().entity);
    REQUIRE(sent.size() == 2);
    check_name(name_in(sent[1].submessage.template as<wire::Data>()->change, sent[1].payload, disposal.as),
               disposal);
  }
}

/// Participants of several implementations, each with a best-effort reader. The last one records for all.
struct Crowd {
  ScriptedParticipant& add(const Personality& as, Representation accepted, bool listens_to_group = false) {
    ScriptedParticipant& other = others.emplace_back(network, as);
    const auto number = static_cast<std::uint8_t>(others.size());
    other.prefix = {{1, 2, 3, 4, number}};
    other.source = other.metatraffic = Locator::udp_v4({10, 9, 9, number}, 7410);
    other.user = other.metatraffic.with_port(7411);
    other.listens_at = {other.metatraffic, other.user};
    using enum wire::ParameterId;
    other.announcement.remove(participant_guid)
        .remove(metatraffic_unicast_locator)
        .remove(default_unicast_locator);
    other.announcement
        .add(participant_guid,
             [&](wire::FieldWriter& out) {
               out.guid({other.prefix, EntityId::participant});
             })
        .add_locator(metatraffic_unicast_locator, other.metatraffic)
        .add_locator(default_unicast_locator, other.user);
    if (listens_to_group) other.announcement.add_locator(default_multicast_locator, node.user_multicast());
    other.announce();
    other.announce(endpoint_of(other, EntityKind::reader_with_key, accepted));
    network.run_for(1s);
    return other;
  }

  SimulatedNetwork network;
  std::deque<ScriptedParticipant> others;
  Node node{Simulated{network}};
};

/// The one by which peers match that writer: the first that it lists.
Representation announced_to(const ScriptedParticipant& other, EntityId writer) {
  auto list = other.discovered.at(writer).find(wire::ParameterId::data_representation);
  return list && list->u32() > 0 ? static_cast<Representation>(list->u16()) : Representation::xcdr1;
}

using PaddedWriter = Writer<Padded, KeepLast<1>, Reliable, Simulated>;

}  // namespace

TEMPLATE_TEST_CASE("the end of an instance names the same key as its samples, from every implementation", "",
                   Padded, Borderline, Swapped, LongSwapped, Listed, Nested) {
  for (const Disposal& disposal : disposals_of(TestType{})) {
    CAPTURE(disposal.as);
    CHECK(ended_by<TestType, KeepLast<1>>(disposal) == std::vector{instance_of(TestType::make(8, 2))});
  }
}

TEST_CASE("a reader without a history, or with fixed storage, takes every form of key") {
  for (const Disposal& disposal : disposals_of(Padded{})) {
    CAPTURE(disposal.as);
    CHECK(ended_by<Padded, KeepNone<>>(disposal) == std::vector{instance_of(Padded::make(8, 2))});
  }
  for (const Disposal& disposal : disposals_of(LongSwapped{})) {
    CAPTURE(disposal.as);
    CHECK(ended_by<LongSwapped, KeepLast<1, Volatile, SmallRoom>>(disposal) ==
          std::vector{instance_of(LongSwapped::make(8, 2))});
  }
  for (const Disposal& disposal : disposals_of(Borderline{})) {
    CAPTURE(disposal.as);
    CHECK(ended_by<Borderline, KeepNone<>>(disposal) == std::vector{instance_of(Borderline::make(8, 2))});
  }
}

TEST_CASE("a digest that a reader cannot place ends no instance") {
  const Disposal unseen{fast_dds_2, "0123456789abcdef0123456789abcdef"};
  CHECK(ended_by<Borderline, KeepNone<>>(unseen).empty());
  CHECK(ended_by<LongSwapped, KeepLast<1>>(unseen).empty());
  // With neither a history nor a heap, it cannot tell whether it has missed an end, so it counts one.
  CHECK(ended_by<LongSwapped, KeepNone<Volatile, SmallRoom>>(disposals_of(LongSwapped{})[2], 1).empty());
}

TEST_CASE("a table of digests forgets the oldest keys, and no others") {
  detail::DigestTable table;
  const auto digest = [](std::uint32_t number) { return instance_of(Count{number, 0}); };
  for (std::uint32_t number = 0; number < 24; ++number)
    table.note(digest(number), [](ByteSpan /*out*/) { return std::size_t{1} << 20U; });
  for (std::uint32_t number = 0; number < 24; ++number)
    CHECK(table.find(digest(number)).empty() == (number < 8));
}

TEMPLATE_TEST_CASE("each implementation is sent the end of an instance as it would write it", "", Padded,
                   Borderline, Swapped, LongSwapped, Listed, Nested) {
  check_disposals_by<TestType, KeepLast<1>>();
}

TEST_CASE("a writer with fixed storage sends every form of key") {
  check_disposals_by<Listed, KeepLast<1, Volatile, SmallRoom>>();
}

TEST_CASE("Fast DDS is sent the hash with each sample whose key it would hash with stale padding") {
  Meeting scene{fast_dds_3};
  Writer<Listed, KeepLast<1>, Reliable, Simulated> writer{
      scene.node, "keys", {.representation = Representation::xcdr1}};
  scene.other.announce(endpoint_of(scene.other, EntityKind::reader_with_key, Representation::xcdr1));
  REQUIRE(writer.write(Listed::make(8, 2)));
  scene.network.run_for(10ms);
  const auto sent = data_to(scene.other.user, scene.other, writer.guid().entity);
  REQUIRE(sent.size() == 1);
  check_name(name_in(sent[0].submessage.as<wire::Data>()->change, {}, fast_dds_3), disposals_of(Listed{})[2]);
}

TEMPLATE_TEST_CASE("a stateless writer names each reader at a shared locator in the end of an instance", "",
                   StatelessBestEffort, StatelessReliable) {
  Crowd crowd;
  Writer<Swapped, KeepLast<1>, TestType, Simulated, Multicast> writer{crowd.node, "keys"};
  const std::vector<Disposal> expected = disposals_of(Swapped{});
  for (const Disposal& disposal : expected) crowd.add(disposal.as, Representation::xcdr1, true);
  std::vector<std::pair<IncomingChange, Bytes>> heard(expected.size());
  std::size_t samples = 0;
  crowd.network.set_tap([&](const SimulatedDatagram& datagram) {
    if (datagram.destination != crowd.node.user_multicast()) return;
    for (std::size_t i = 0; i < expected.size(); ++i) {
      wire::MessageReceiver receiver{datagram.bytes};
      while (const wire::Submessage* submessage = receiver.next()) {
        const auto* data = submessage->as<wire::Data>();
        const GuidPrefix& destination = receiver.state().destination_prefix;
        if (data == nullptr || (destination != GuidPrefix{} && destination != crowd.others[i].prefix))
          continue;
        if (data->change.has_sample()) {
          samples += i == 0 ? 1 : 0;
        } else {
          CHECK(heard[i].first.kind == ChangeKind::alive);
          heard[i] = {data->change, {data->change.payload.begin(), data->change.payload.end()}};
        }
      }
    }
  });
  REQUIRE(writer.write(Swapped::make(8, 2)));
  crowd.network.run_for(10ms);
  REQUIRE(writer.dispose(Swapped::make(8, 2)));
  crowd.network.run_for(10ms);
  CHECK(samples == 1);
  for (std::size_t i = 0; i < expected.size(); ++i) {
    CAPTURE(expected[i].as);
    check_name(name_in(heard[i].first, heard[i].second, expected[i].as), expected[i]);
  }
}

TEST_CASE("a default writer reaches the default reader of every implementation at once") {
  const bool listens_to_group = GENERATE(false, true);
  Crowd crowd;
  Writer<Padded, KeepLast<1>, Reliable, Simulated, Multicast> writer{crowd.node, "keys"};
  const std::array peers{cyclone_0_10, fast_dds_2, cyclone_11, fast_dds_3};
  for (const Personality& as : peers) {
    CAPTURE(as);
    CHECK(announced_to(crowd.add(as, default_of<Padded>(as), listens_to_group), writer.guid().entity) ==
          default_of<Padded>(as));
  }
  CHECK(writer.matched() == peers.size());
  CHECK(writer.status().mismatches == 0);

  REQUIRE(writer.write({8, 2, 802}));
  crowd.network.run_for(10ms);
  for (std::size_t i = 0; i < peers.size(); ++i) {
    CAPTURE(peers[i]);
    const auto sent = data_to(crowd.others[i].user, crowd.others.back(), writer.guid().entity);
    REQUIRE(sent.size() == 1);
    const Bytes expected = from_hex(peers[i].vendor == VendorId::fast_dds
                                        ? "00010000 08000000 00000000 02000000 00000000 22030000"
                                        : "00090000 10000000 08000000 02000000 00000000 22030000");
    CHECK(sent[0].payload[1] / 2 == expected[1] / 2);
    if (sends_captured_order) CHECK(sent[0].payload == expected);
  }
  CHECK(data_to(crowd.node.user_multicast(), crowd.others.back(), writer.guid().entity).empty());
}

TEST_CASE("a default writer stays a writer of XCDR2 for a Fast DDS reader that asks for that") {
  Meeting scene{fast_dds_3};
  PaddedWriter writer{scene.node, "keys"};
  scene.network.run_for(1s);
  CHECK(announced_to(scene.other, writer.guid().entity) == Representation::xcdr1);
  scene.other.announce(endpoint_of(scene.other, EntityKind::reader_with_key, Representation::xcdr2));
  scene.network.run_for(1s);
  CHECK(announced_to(scene.other, writer.guid().entity) == Representation::xcdr2);
  REQUIRE(writer.write({8, 2, 802}));
  scene.network.run_for(10ms);
  const auto sent = data_to(scene.other.user, scene.other, writer.guid().entity);
  REQUIRE(sent.size() == 1);
  CHECK(sent[0].payload[1] / 2 * 2 ==
        cdr::detail::encapsulation_id(Representation::xcdr2, Extensibility::appendable));
}

TEST_CASE("a writer keeps to a representation that its user has chosen, and the graph knows which match") {
  Meeting scene{fast_dds_3};
  GraphWatcher watcher{scene.node};
  const PaddedWriter by_default{scene.node, "keys"};
  const PaddedWriter chosen{scene.node, "keys", {.representation = Representation::xcdr2}};
  scene.other.announce(endpoint_of(scene.other, EntityKind::reader_with_key, Representation::xcdr1));
  scene.network.run_for(1s);
  CHECK(announced_to(scene.other, chosen.guid().entity) == Representation::xcdr2);
  CHECK(chosen.matched() == 0);
  CHECK(chosen.status().mismatches == 1);
  const std::vector<GraphPair> pairs = watcher.graph().pairs_on("keys");
  REQUIRE(pairs.size() == 2);
  for (const GraphPair& pair : pairs) CHECK(pair.matches() == (pair.writer.guid == by_default.guid()));
}

TEST_CASE("a reader is told to skip a sample that has no room in the representation that it needs") {
  Meeting scene{fast_dds_3};
  using Room = Fixed<Capacity{.sample_bytes = 56, .matches = 1}>;
  Writer<Striped, KeepLast<1, Volatile, Room>, Reliable, Simulated> writer{scene.node, "keys"};
  scene.other.announce(endpoint_of(scene.other, EntityKind::reader_no_key, Representation::xcdr1));
  REQUIRE(writer.write({}));
  scene.network.run_for(10ms);
  CHECK(data_to(scene.other.user, scene.other, writer.guid().entity).empty());
  CHECK(std::ranges::count_if(scene.other.sent, [&](const ScriptedParticipant::Sent& one) {
          return one.submessage.route.writer == writer.guid().entity &&
                 one.submessage.as<wire::Gap>() != nullptr;
        }) == 1);
}

TEST_CASE("a default reader of Fast DDS is a mismatch for as long as its neighbour needs XCDR2") {
  Meeting scene{fast_dds_3};
  GraphWatcher watcher{scene.node};
  PaddedWriter writer{scene.node, "keys"};
  const auto matching_pairs = [&] {
    const std::vector<GraphPair> pairs = watcher.graph().pairs_on("keys");
    return std::ranges::count_if(pairs, &GraphPair::matches);
  };
  scene.other.announce(endpoint_of(scene.other, EntityKind::reader_with_key, Representation::xcdr1));
  Parameters neighbour = endpoint_of(scene.other, EntityKind::reader_with_key, Representation::xcdr2);
  scene.other.announce(neighbour);
  scene.network.run_for(1s);
  CHECK(announced_to(scene.other, writer.guid().entity) == Representation::xcdr2);
  CHECK(writer.matched() == 1);
  CHECK(writer.status().mismatches == 1);
  CHECK(matching_pairs() == 1);

  scene.other.announce(neighbour.add(wire::ParameterId::partition, [](wire::FieldWriter& out) {
    out.u32(1);
    out.string("elsewhere");
  }));
  scene.network.run_for(1s);
  CHECK(announced_to(scene.other, writer.guid().entity) == Representation::xcdr1);
  CHECK(writer.matched() == 1);
  CHECK(matching_pairs() == 1);
}
