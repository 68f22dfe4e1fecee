#include <boost/algorithm/hex.hpp>
#include <random>
#include "script.hpp"

namespace {

using Bytes = std::vector<std::uint8_t>;

Bytes unhex(std::string text) {
  std::erase(text, ' ');
  Bytes bytes;
  boost::algorithm::unhex(text, std::back_inserter(bytes));
  return bytes;
}

const std::string header = "52545053 0201 0110 0102030405060708090a0b0c ";
const std::string route = " 00000107 00000202 ";
/// Shows whether the message went on.
const std::string marker = " 07011c00" + route + "00000000 09000000 00000000 09000000 01000000";

std::string parse(const std::string& submessages) {
  const Bytes bytes = unhex(header + submessages);
  wire::MessageReceiver receiver{bytes};
  std::string seen;
  while (const wire::Submessage* submessage = receiver.next()) {
    CHECK(submessage->route == wire::Route{EntityId{0x107}, EntityId{0x202}});
    seen += notation(*submessage) + " ";
  }
  return seen + (receiver.error() == wire::MessageError::none ? "end" : "fault");
}

}  // namespace

TEST_CASE("each submessage reads the same in both byte orders, and is built as it is read") {
  struct Known {
    std::string big;
    std::string little;
    std::string meaning;
  };
  const Known known = GENERATE(
      Known{"0702001c" + route + "00000001 00000002 00000001 00000005 00000003",
            "07031c00" + route + "01000000 02000000 01000000 05000000 03000000",
            "HB(4294967298..4294967301)"},
      Known{"06000020" + route + "00000000 00000005 00000022 a0000000 40000000 00000001",
            "06012000" + route + "00000000 05000000 22000000 000000a0 00000040 01000000", "ACK(5: 5 7 38)?"},
      Known{"08000020" + route + "00000000 00000008 00000000 0000000b 00000006 0c000000",
            "08012000" + route + "00000000 08000000 00000000 0b000000 06000000 0000000c", "GAP(8<11: 15 16)"},
      Known{"12000020" + route + "00000000 00000004 00000002 00000002 40000000 00000001",
            "12012000" + route + "00000000 04000000 02000000 02000000 00000040 01000000", "NACKFRAG(4: 3)"},
      Known{"15040018 0000 0010" + route + "00000000 00000007 00010000",
            "15051800 0000 1000" + route + "00000000 07000000 00010000", "DATA(7)"},
      Known{"16000024 0000 001c" + route + "00000000 00000007 00000002 0001 0004 00000006 aabb0000",
            "16012400 0000 1c00" + route + "00000000 07000000 02000000 0100 0400 06000000 aabb0000",
            "FRAG(7.2)"});
  CHECK(parse(known.big) == known.meaning + " end");
  CHECK(parse(known.little + known.big) == known.meaning + " " + known.meaning + " end");

  const Bytes message = unhex(header + known.big);
  wire::MessageReceiver receiver{message};
  const wire::Submessage& read = *receiver.next();
  Bytes buffer(100, 0xee);
  wire::MessageBuilder builder{buffer, receiver.state().source_prefix};
  std::visit(
      [&]<class Body>(const Body& body) {
        if constexpr (std::is_same_v<Body, wire::Data>) {
          builder.add(read.route, {body.change.sequence_number, {}, {}, body.change.payload});
        } else if constexpr (std::is_same_v<Body, wire::DataFrag>) {
          builder.add(read.route, {body.change.sequence_number, {}, {}, body.change.payload}, body.range);
        } else {
          builder.add(read.route, body);
        }
      },
      read.body);
  CHECK(Bytes{builder.bytes().begin(), builder.bytes().end()} ==
        unhex("52545053 0203 0000 0102030405060708090a0b0c" +
              (native_order == ByteOrder::little ? known.little : known.big)));
}

TEST_CASE("what is unknown is skipped") {
  const std::string unknown = GENERATE(as<std::string>{}, "7f010400 ffffffff", "80000004 ffffffff",
                                       "01010000", "01010400 00000000", "09030000", "00010400 00000000");
  CHECK(parse(unknown + marker) == "HB(9..9)? end");
}

TEST_CASE("unknown flags and trailing bytes are ignored, and length 0 runs to the end") {
  CHECK(parse("07f12000" + route + "00000000 01000000 00000000 00000000 01000000 deadbeef" + marker) ==
        "HB(1..0)? HB(9..9)? end");
  CHECK(parse("15050000 0000 1000" + route + "00000000 07000000" + marker) == "DATA(7) end");
  CHECK(parse("06011c00" + route + "00000000 01000000 01000000 ffffffff 01000000") == "ACK(1: 1)? end");
}

TEST_CASE("a submessage that overruns, or an invalid one that others depend on, ends the message") {
  const std::string invalid = GENERATE(as<std::string>{}, "0701ff00", "09010400 00000000",
                                       "0e010800 00000000 00000000", "0c010800 00000000 02010110");
  CAPTURE(invalid);
  CHECK(parse(marker + invalid + marker) == "HB(9..9)? fault");
}

TEST_CASE("any other invalid submessage is skipped and reported, and the rest of its message stands") {
  const std::string invalid = GENERATE(
      as<std::string>{},
      "07010800" + route,                                                    // too short
      "07011c00" + route + "00000000 05000000 00000000 03000000 01000000",   // last < first - 1
      "07011c00" + route + "00000000 01000000 ffffffff 00000000 01000000",   // negative
      "06011c00" + route + "00000000 00000000 01000000 00000080 01000000",   // base 0 with bits
      "06011800" + route + "00000000 01000000 01010000 01000000",            // 257 bits
      "06011c00" + route + "ffffff7f ffffffff 02000000 000000c0 01000000",   // past the largest
      "08011c00" + route + "00000000 00000000 00000000 02000000 00000000",   // start 0
      "08011c00" + route + "00000000 01000000 00000000 00000000 00000000",   // base 0
      "15051400 0000 1000" + route + "00000000 00000000",                    // number 0
      "150d1800 0000 1000" + route + "00000000 01000000 00010000",           // data and key
      "15051400 0000 0c00" + route + "00000000 01000000",                    // offset too small
      "15051400 0000 4000" + route + "00000000 01000000",                    // offset too large
      "15031c00 0000 1000" + route + "00000000 01000000 71000400 00000001",  // no sentinel
      "15031c00 0000 1000" + route + "00000000 01000000 71000000 01000000",  // empty status
      "16012400 0000 1c00" + route + "00000000 01000000 00000000 0100 0400 08000000 00000000",  // fragment 0
      "16012400 0000 1c00" + route +
          "00000000 01000000 03000000 0100 0400 08000000 00000000",  // past the end
      "16012400 0000 1c00" + route +
          "00000000 01000000 01000000 0200 0400 08000000 00000000",  // too few bytes
      "16012400 0000 1c00" + route + "00000000 01000000 01000000 0100 0000 08000000 00000000",  // size 0
      "16012400 0000 1c00" + route + "00000000 01000000 ffffffff ffff 0100 ffffffff 00000000",  // overflow
      "12011c00" + route + "00000000 01000000 00000000 00000000 01000000",                      // base 0
      "13011800" + route + "00000000 01000000 00000000 01000000",                               // last 0
      "0f010400 ffffffff");
  CAPTURE(invalid);
  CHECK(parse(marker + invalid + marker) == "HB(9..9)? HB(9..9)? fault");
}

TEST_CASE("an INFO_REPLY that counts more locators than it has leaves none") {
  const Bytes bytes =
      unhex(header + "0f011c00 ffffffff 01000000 50000000 0000000000000000000000000a000002" + marker);
  wire::MessageReceiver receiver{bytes};
  REQUIRE(receiver.next() != nullptr);
  CHECK(receiver.state().reply.unicast() == Locator{});
}

TEST_CASE("a submessage with a flaw is read if its meaning is certain") {
  const std::string sample = "00010000 2a000000";
  const std::string numbers = "00000000 01000000 00000000 03000000 01000000";
  const auto [flaw, bytes, meaning] = GENERATE_COPY(table<std::string, std::string, std::string>(
      {{"from 0", "07011c00" + route + "00000000 00000000 00000000 00000000 01000000", "HB(1..0)?"},
       {"no group information", "07091c00" + route + numbers, "HB(1..3)?"},
       {"group numbers from 0", "07093400" + route + numbers + std::string(48, '0'), "HB(1..3)?"},
       {"no group numbers", "08031c00" + route + "00000000 01000000 00000000 03000000 00000000", "GAP(1<3)"},
       {"short key hash",
        "15072800 0000 1000" + route + "00000000 01000000 70000400 00000001 01000000" + sample, "DATA(1)"},
       {"length without padding",
        "15072800 0000 1000" + route + "00000000 01000000 ff0f0100 07000000 01000000" + sample, "DATA(1)"},
       {"the list end of XTypes", "15072000 0000 1000" + route + "00000000 01000000 027f0000" + sample,
        "DATA(1)"}}));
  CAPTURE(flaw);
  const Bytes message = unhex("52545053 0205 0110 0102030405060708090a0b0c" + bytes);
  wire::MessageReceiver receiver{message};
  const wire::Submessage* read = receiver.next();
  REQUIRE(read != nullptr);
  CHECK(notation(*read) == meaning);
  CHECK(receiver.error() == wire::MessageError::none);
  if (const auto* beat = read->as<wire::Heartbeat>()) CHECK_FALSE(beat->group);
  if (const auto* data = read->as<wire::Data>()) {
    CHECK_FALSE(data->change.key_hash);
    CHECK(std::ranges::equal(data->change.payload, unhex(sample)));
  }
}

TEST_CASE("only RTPS 2.x is read") {
  const auto error = [](const std::string& text) { return wire::MessageReceiver{unhex(text)}.error(); };
  CHECK(error("52545053 0209 0000 000000000000000000000000") == wire::MessageError::none);
  CHECK(error("52545053 0300 0000 000000000000000000000000") == wire::MessageError::unsupported_version);
  CHECK(error("52545058 0203 0000 000000000000000000000000") == wire::MessageError::not_rtps);
  CHECK(error("52545053 0203 0000 0000000000000000000000") == wire::MessageError::not_rtps);
}

TEST_CASE("INFO submessages set the state until it is overridden") {
  const Bytes bytes = unhex(header + "09000008 00000002 80000000  0e010c00 aa0000000000000000000000" +
                            "0d031000 0100000a e81c0000 0100ffef e91c0000" + marker + marker +
                            "0c011400 00000000 0205 010f bb0000000000000000000000" + marker +
                            "0f013400 02000000 10000000 01000000 00000000000000000000000000000000"
                            "01000000 50000000 0000000000000000000000000a000002"
                            "09010800 01000000 00000000 09030000" +
                            marker);
  wire::MessageReceiver receiver{bytes};
  const wire::ReceiverState& state = receiver.state();
  CHECK(state.source_vendor == VendorId::cyclone_dds);
  for (int i = 0; i < 2; ++i) {
    REQUIRE(receiver.next() != nullptr);
    CHECK(state.timestamp == Timestamp{2500ms});
    CHECK(state.reply.unicast() == Locator::udp_v4({10, 0, 0, 1}, 7400));
    CHECK(state.reply.multicast() == Locator::udp_v4({239, 255, 0, 1}, 7401));
  }
  REQUIRE(receiver.next() != nullptr);
  CHECK(state.source_prefix == GuidPrefix{{0xbb}});
  CHECK(state.source_version == ProtocolVersion{2, 5});
  CHECK(state.source_vendor == VendorId::fast_dds);
  CHECK(state.destination_prefix == GuidPrefix{{0xaa}});
  CHECK_FALSE(state.timestamp);
  CHECK(state.reply.unicast() == Locator{});
  REQUIRE(receiver.next() != nullptr);
  CHECK(state.reply.unicast() == Locator::udp_v4({10, 0, 0, 2}, 80));
  CHECK_FALSE(state.timestamp);
}

TEST_CASE("DATA obeys its offset, and its inline QoS has the submessage's byte order") {
  const Bytes bytes = unhex(
      header + "150a0044 0000 0014" + route + "00000000 00000007 deadbeef" +
      "00700010 0102030405060708090a0b0c0d0e0f10 00000000 00710004 00000003 00010000 00010000 2a000000");
  wire::MessageReceiver receiver{bytes};
  const IncomingChange& change = receiver.next()->as<wire::Data>()->change;
  CHECK(change.kind == ChangeKind::disposed_and_unregistered);
  CHECK(change.key_hash->bytes[15] == 0x10);
  CHECK(change.key_only);
  CHECK(Bytes{change.payload.begin(), change.payload.end()} == unhex("00010000 2a000000"));
}

TEST_CASE("long division agrees with the compiler's") {
  std::mt19937_64 random{1};
  for (unsigned i = 0; i < 4096; ++i) {
    const std::uint64_t dividend = i == 0 ? ~std::uint64_t{0} : random() >> (i % 64);
    const std::uint32_t divisor = static_cast<std::uint32_t>(random()) >> (i / 64 % 32) | 1U;
    REQUIRE(long_division(dividend, divisor) == dividend / divisor);
  }
}

TEST_CASE("the locator to use is chosen among any number that are announced") {
  std::vector<Locator> announced;
  for (std::uint8_t host = 1; host <= 40; ++host)
    announced.push_back(Locator::udp_v4({10, 0, 0, host}, 7410));
  SimulatedNetwork network;
  Simulated transport{network};
  const LocatorView view{announced};
  CHECK(view.select(transport, announced[33]) == announced[33]);
  CHECK(view.select(transport, Locator::udp_v4({10, 1, 1, 1}, 1)) == announced[0]);
  CHECK_FALSE(LocatorView{}.select(transport, announced[0]));
}

TEST_CASE("durations keep every nanosecond") {
  const auto read = [](const std::string& text) {
    return wire::FieldReader{unhex(text), ByteOrder::big}.duration();
  };
  CHECK(read("00000000 1999999a") == 100ms);
  CHECK(read("00000000 19999999") == 100ms);
  CHECK(read("7fffffff 00000000") == infinite);

  std::mt19937_64 random{1};  // NOLINT(cert-msc51-cpp)
  std::vector<Duration> durations{0ns, 1ns, 999'999'999ns, 1s, infinite};
  for (int i = 0; i < 2000; ++i) durations.emplace_back(random() % 2'000'000'000'000'000'000U);
  for (const Duration duration : durations) {
    std::array<std::uint8_t, 8> bytes{};
    wire::FieldWriter{bytes}.duration(duration);
    REQUIRE(wire::FieldReader{bytes, native_order}.duration() == duration);
  }
}

TEST_CASE("discovery data is read in either byte order, with the defaults of its role") {
  const std::string names = "0005 0008 00000002 74000000 0007 0008 00000002 54000000";
  const auto read = [&](const std::string& kind, const std::string& more, EndpointData& data) {
    static Bytes payload;
    payload =
        unhex("00020000" + more + "005a 0010 0102030405060708090a0b0c 000001" + kind + names + "00010000");
    return Codec<EndpointData>::deserialize(payload, data).error();
  };
  EndpointData data;
  REQUIRE(read("02", "8007 0004 ffffffff  c001 0000  0fff 0004 00000000  0073 0008 00000002 0002 0000",
               data) == Error::none);
  CHECK(data.topic_name == "t");
  CHECK(data.qos.reliability == ReliabilityKind::reliable);
  CHECK(data.qos.representations == Representation::xcdr2);
  REQUIRE(read("07", "", data) == Error::none);
  CHECK(data.qos == Qos{});

  for (const char* invalid :
       {"4fff 0000", "001d 0004 00000004", "001a 0004 00000000", "0023 0004 00000000", "0029 0004 ffffffff",
        "002b 0008 ffffffff 00000000", "0052 0004 00000000", "0005 0008 00000005 74740000"}) {
    CAPTURE(invalid);
    CHECK(read("02", invalid, data) == Error::invalid_payload);
  }
}

TEST_CASE("an endpoint's announcement with a flaw is read if all that matching needs is certain") {
  const std::string guid = "0102030405060708090a0b0c 00000102";
  const std::string topic = "0005 0008 00000002 74000000";
  const std::string whole = "005a 0010" + guid + topic;
  const auto [flaw, parameters] = GENERATE_COPY(table<std::string, std::string>(
      {{"length without padding", "005a 0010" + guid + "0005 0006 00000002 7400 0000"},
       {"no terminator", "005a 0010" + guid + "0005 0008 00000001 74ffffff"},
       {"padding counted in a name", "005a 0010" + guid + "0005 0008 00000004 74000000"},
       {"GUID only as a key hash", "0070 0010" + guid + topic},
       {"user data", whole + "002c 0004 00000009"},
       {"topic data", whole + "002e 0000"},
       {"group data", whole + "002d 0004 ffffffff"},
       {"locators", whole + "002f 0008 00000001 00001cf3 0030 0000"},
       {"history kind", whole + "0040 0008 00000007 00000005"},
       {"time-based filter", whole + "0004 0008 ffffffff 00000000"},
       {"the list end of XTypes", whole + "0007 0008 00000002 54000000 3f02 0000 001d 0004 00000009"}}));
  CAPTURE(flaw);
  const Bytes payload = unhex("00020000" + parameters + "0007 0008 00000002 54000000 00010000");
  EndpointData data;
  REQUIRE(Codec<EndpointData>::deserialize(payload, data));
  CHECK(data.guid == wire::FieldReader{unhex(guid), ByteOrder::big}.guid());
  CHECK(data.topic_name == "t");
  CHECK(data.qos == Qos{.reliability = ReliabilityKind::reliable});
  CHECK(data.user_data.size() + data.topic_data.size() + data.group_data.size() == 0);
  CHECK(data.unicast_locators.size() + data.multicast_locators.size() == 0);
}

TEST_CASE(
    "a participant's announcement is read despite an unreadable description, but not with an unreadable "
    "domain") {
  Bytes payload;
  ParticipantData data;
  const auto read = [&](const std::string& first) {
    payload = unhex("00020000" + first + "0050 0010 0102030405060708090a0b0c 000001c1" +
                    "0032 0018 00000001 00001cf2 0000000000000000000000000a000001 00010000");
    return Codec<ParticipantData>::deserialize(payload, data).error();
  };
  for (const char* flawed : {"0062 0004 00000009", "002c 0004 00000009", "0015 0000", "0016 0000",
                             "0077 0000", "0032 0004 00000001"}) {
    CAPTURE(flawed);
    CHECK(read(flawed) == Error::none);
    CHECK(data.metatraffic_unicast.list() == LocatorList{Locator::udp_v4({10, 0, 0, 1}, 7410)});
  }
  for (const char* invalid : {"000f 0000", "4014 0004 00000009", "0002 0004 00000001", "0058 0000"}) {
    CAPTURE(invalid);
    CHECK(read(invalid) == Error::invalid_payload);
  }
}

TEST_CASE("a key payload needs a readable GUID, and nothing else") {
  EndpointData key;
  CHECK(Codec<EndpointData>::deserialize_key(unhex("00020000 005a 0010 0102030405060708090a0b0c 00000102"),
                                             key));
  CHECK(key.guid.entity == EntityId{0x102});
  CHECK_FALSE(Codec<EndpointData>::deserialize_key(unhex("00020000 00010000"), key));
}

TEST_CASE("an endpoint's group is read from either of its parameters") {
  const std::string by_guid = "0052 0010 0102030405060708090a0b0c 00000508";
  const std::string by_id = "0053 0004 00000508";
  for (const std::string& group :
       {by_guid, by_id, by_id + "0052 0010" + std::string(32, '0'), by_guid + "0053 0000"}) {
    CAPTURE(group);
    const Bytes payload = unhex("00020000 005a 0010 0102030405060708090a0b0c 00000102" + group +
                                "0005 0008 00000002 74000000 0007 0008 00000002 54000000 00010000");
    EndpointData data;
    REQUIRE(Codec<EndpointData>::deserialize(payload, data));
    CHECK(data.group == EntityId{0x508});
  }
}

TEST_CASE("every QoS survives its announcement, and a cut announcement is refused") {
  const Locator address = Locator::udp_v4({10, 0, 0, 1}, 7411);
  EndpointData sent{{{{1}}, EntityId{0x107}}, "topic", "type", {}, {}, LocatorView{{&address, 1}}};
  sent.qos = {1s,
              2s,
              3s,
              5,
              HistoryKind::keep_all,
              ReliabilityKind::reliable,
              DurabilityKind::persistent,
              LivelinessKind::manual_by_topic,
              OwnershipKind::exclusive,
              DestinationOrderKind::by_source_timestamp,
              AccessScope::group,
              true,
              true};
  sent.qos.representations.insert(Representation::xcdr2);
  const Bytes payload = serialized(sent);
  EndpointData read;
  REQUIRE(Codec<EndpointData>::deserialize(payload, read));
  CHECK(read.qos == sent.qos);
  CHECK(read.unicast_locators.list() == LocatorList{address});
  for (std::size_t size = 0; size < payload.size(); ++size) {
    const Bytes cut{payload.begin(), payload.begin() + static_cast<std::ptrdiff_t>(size)};
    REQUIRE_FALSE(Codec<EndpointData>::deserialize(cut, read));
  }
}

TEST_CASE("each policy matches by its own rule, and reports both values") {
  struct Case {
    QosPolicyId policy;
    void (*strengthen)(EndpointData&);
    /// Whether a writer may offer more than is requested.
    bool ordered;
    std::string weak;
    std::string strong;
  };
  const Case tried = GENERATE(
      Case{QosPolicyId::type_name, [](EndpointData& e) { e.type_name = "B"; }, false, "A", "B"},
      Case{QosPolicyId::topic_kind, [](EndpointData& e) { e.guid.entity = EntityId{0x102}; }, false, "no key",
           "with key"},
      Case{QosPolicyId::reliability, [](EndpointData& e) { e.qos.reliability = ReliabilityKind::reliable; },
           true, "best-effort", "reliable"},
      Case{QosPolicyId::durability, [](EndpointData& e) { e.qos.durability = DurabilityKind::transient; },
           true, "volatile", "transient"},
      Case{QosPolicyId::deadline, [](EndpointData& e) { e.qos.deadline = 250ms; }, true, "infinite",
           "0.25 s"},
      Case{QosPolicyId::latency_budget, [](EndpointData& e) { e.qos.latency_budget = 0s; }, true, "1 s",
           "0 s"},
      Case{QosPolicyId::liveliness,
           [](EndpointData& e) { e.qos.liveliness = LivelinessKind::manual_by_topic; }, true,
           "automatic with lease infinite", "manual by topic with lease infinite"},
      Case{QosPolicyId::liveliness, [](EndpointData& e) { e.qos.liveliness_lease = 2s; }, true,
           "automatic with lease infinite", "automatic with lease 2 s"},
      Case{QosPolicyId::ownership, [](EndpointData& e) { e.qos.ownership = OwnershipKind::exclusive; }, false,
           "shared", "exclusive"},
      Case{QosPolicyId::destination_order,
           [](EndpointData& e) { e.qos.destination_order = DestinationOrderKind::by_source_timestamp; }, true,
           "by reception timestamp", "by source timestamp"},
      Case{QosPolicyId::presentation, [](EndpointData& e) { e.qos.access_scope = AccessScope::topic; }, true,
           "instance", "topic"},
      Case{QosPolicyId::presentation, [](EndpointData& e) { e.qos.coherent_access = true; }, true, "instance",
           "instance coherent"},
      Case{QosPolicyId::presentation, [](EndpointData& e) { e.qos.ordered_access = true; }, true, "instance",
           "instance ordered"},
      Case{QosPolicyId::data_representation,
           [](EndpointData& e) { e.qos.representations = Representation::xcdr2; }, false, "XCDR1", "XCDR2"});
  EndpointData weak{{{}, EntityId{0x103}}, "t", "A", {}, {}, {}};
  weak.qos.latency_budget = 1s;
  EndpointData strong = weak;
  tried.strengthen(strong);

  CHECK(is_compatible(tried.policy, strong, strong));
  CHECK(is_compatible(tried.policy, strong, weak) == tried.ordered);
  CHECK(to_string(Mismatch{tried.policy, weak, strong}) == "topic t: " + to_string(tried.policy) + " is " +
                                                               tried.weak + " at the writer but " +
                                                               tried.strong + " at the reader");
}

TEST_CASE("partition names match as fnmatch does, but two patterns never") {
  const auto [a, b, expected] = GENERATE(table<std::string, std::string, bool>(
      {{"", "", true},
       {"a", "", false},
       {"*", "", true},
       {"a*", "a", true},
       {"a?c", "abc", true},
       {"a?c", "ac", false},
       {"*b*d", "abcbd", true},
       {"*b*d", "abcbe", false},
       {"a*", "a*", false},
       {"a*", "*", false},
       {"r[0-5]", "r3", true},
       {"r[0-5]", "r7", false},
       {"r[!0-5]*", "r7x", true},
       {"r[", "r[", true},
       {"[]]", "]", true},
       {"*a*a*a*a*a*a*a*a*a*a*a*a*a*a*a*a*b", std::string(255, 'a'), false}}));
  CAPTURE(a, b);
  CHECK(partition_names_match(a, b) == expected);
  CHECK(partition_names_match(b, a) == expected);
}

namespace {

/// A transport whose messages exceed 64 KiB. It carries only what its participant sends to itself.
struct Jumbo : Simulated {
  static constexpr std::size_t max_datagram_size = 100'000;
  static constexpr std::size_t max_batch = 2;
  using Simulated::Simulated;

  static std::size_t datagram_size() { return max_datagram_size; }

  std::size_t send(std::span<const OutgoingDatagram> batch) {
    for (const OutgoingDatagram& datagram : batch) {
      if (datagram.destination == locators().self)
        queue.emplace_back(datagram.bytes.begin(), datagram.bytes.end());
    }
    return batch.size();
  }

  bool receive() {
    for (const Bytes& message : std::exchange(queue, {})) client->receive({locators().self, message});
    return !queue.empty();
  }

  void attach(TransportClient& attached) { Simulated::attach(*(client = &attached)); }

  std::vector<Bytes> queue;
  TransportClient* client = nullptr;
};

}  // namespace

TEST_CASE("no submessage outgrows its 16-bit length, though the transport's messages may") {
  SimulatedNetwork network;
  Participant node{Jumbo{network}};
  Writer<Blob, KeepAll<>, Reliable, Jumbo> writer{node, "t"};
  Reader<Blob, KeepAll<>, Reliable, Jumbo> reader{node, "t"};
  const auto run = [&] {
    for (int round = 0; round < 50; ++round, network.run_for(10ms)) node.poll();
  };
  run();
  for (const std::size_t size : {65'400U, 65'500U, 70'000U, 250'000U}) {
    REQUIRE(writer.write(make_blob(size)));
    run();
    const auto received = reader.take();
    REQUIRE(received);
    CHECK((received->sample == make_blob(size)));
  }
}

TEST_CASE_METHOD(TwoHosts, "raw samples that come without a key hash do not replace each other") {
  CountWriter<> typed{a, "t"};
  Writer<KeyedRaw<>, KeepAll<>, Reliable, Simulated> hashing{a, "t", {.type_name = "test::Count"}};
  Reader<KeyedRaw<>, RuntimeHistory, Reliable, Simulated> bridge{
      b, "t", {.type_name = "test::Count", .limits = {.max_samples = 100}}};
  settle();
  for (const std::uint32_t value : {1U, 2U})
    REQUIRE(hashing.write({{serialized(Count{7, value})}, {{0, 0, 0, 7}}}));
  settle();
  CHECK(bridge.size() == 1);
  REQUIRE(bridge.take());

  // Only a full history lets the oldest go.
  for (const std::uint32_t key : from_to(1, 101)) write_all(typed, {0}, key);
  settle();
  REQUIRE(bridge.size() == 100);
  CHECK(bridge.take()->sample.bytes == serialized(Count{2, 0}));
}
