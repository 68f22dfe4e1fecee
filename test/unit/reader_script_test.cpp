#include "script.hpp"

TEST_CASE_METHOD(Script, "a reliable reader shows samples in order and requests what is missing") {
  auto& reader = add_reader();
  CHECK(match(reader) == "ACK(1)?");
  CHECK(heartbeat(1, 0) == "ACK(1)");
  for (const unsigned number : {1U, 3U, 5U, 3U, 1U}) CHECK(data(number).empty());
  CHECK(take_all(reader) == Values{1});
  CHECK(heartbeat(1, 6, true) == "ACK(2: 2 4 6)?");
  data(4);
  data(2);
  data(6);
  CHECK(take_all(reader) == from_to(2, 6));
  CHECK(heartbeat(1, 6, true).empty());
  CHECK(heartbeat(1, 6) == "ACK(7)");
  CHECK(advance(1h).empty());
  CHECK(reader.status().lost == 0);
}

TEST_CASE_METHOD(Script, "scenario 2: DATA 2, then a GAP for 1, delivers 2 at once") {
  auto& reader = add_reader();
  match(reader);
  data(2);
  CHECK(reader.size() == 0);
  gap(1, 2);
  CHECK(take_all(reader) == Values{2});
  CHECK(reader.status().lost == 0);
}

TEST_CASE_METHOD(Script, "a GAP ahead of the stream is remembered") {
  auto& reader = add_reader();
  match(reader);
  heartbeat(1, 0);
  gap(2, 4, {5});
  CHECK(heartbeat(1, 6) == "ACK(1: 1 4 6)?");
  for (const unsigned number : {6U, 4U, 1U}) data(number);
  CHECK(take_all(reader) == Values{1, 4, 6});
  CHECK(reader.status().lost == 3);
}

TEST_CASE_METHOD(Script, "a HEARTBEAT that moves on delivers what is held, and counts the rest as lost") {
  auto& reader = add_reader();
  match(reader);
  heartbeat(11, 10);
  data(13);
  CHECK(heartbeat(20, 20) == "ACK(20: 20)?");
  CHECK(take_all(reader) == Values{13});
  CHECK(reader.status().lost == 8);
}

TEST_CASE_METHOD(Script, "scenario 5: a later DATA overtakes the first HEARTBEAT") {
  auto& reader = add_reader();
  SECTION("from a writer that names the start") {
    match(reader);
    data(7);
    CHECK(heartbeat(5, 4) == "ACK(5: 5 6)?");
  }
  SECTION("from a transient-local writer of Cyclone DDS, which names its whole history") {
    match(reader, {.durable = true, .as = personality::cyclone_0_10});
    data(7);
    CHECK(heartbeat(1, 4) == "ACK(5: 5 6)?");
  }
  data(5);
  data(6);
  CHECK(take_all(reader) == Values{5, 6, 7});
}

TEST_CASE_METHOD(Script, "scenario 8: requests are repeated until they bring something") {
  auto& reader = add_reader<KeepAll<TransientLocal>>({.timing = {.request_retry_period = 40ms}});
  CHECK(match(reader, {.durable = true}) == "ACK(1)?");
  CHECK(advance(40ms - 1ns).empty());
  CHECK(advance(1ns) == "ACK(1)?");
  CHECK(heartbeat(1, 2) == "ACK(1: 1 2)?");
  CHECK(advance(40ms) == "ACK(1: 1 2)?");
  advance(7 * 40ms);
  CHECK(advance(15 * 40ms).empty());
  CHECK(advance(40ms) == "ACK(1: 1 2)?");
  data(1);
  data(2);
  CHECK(advance(1h).empty());
}

TEST_CASE_METHOD(Script, "Fast DDS is asked with base 0 for what it holds acknowledged") {
  auto& reader = add_reader<KeepAll<TransientLocal>>();
  CHECK(match(reader, {.durable = true, .as = personality::fast_dds_2}) == "ACK(0)?");
  CHECK(heartbeat(1, 1) == "ACK(1: 1)?");
  CHECK(advance(250ms) == "ACK(0)? ACK(1: 1)?");
}

TEST_CASE_METHOD(Script, "a volatile reader gives up on old samples that Fast DDS will not speak of") {
  auto& reader = add_reader();
  match(reader, {.durable = true, .as = personality::fast_dds_2});
  heartbeat(1, 5);
  data(6);
  advance(1s);
  heartbeat(1, 6);
  CHECK(reader.size() == 0);
  advance(1s);
  CHECK(heartbeat(1, 6) == "ACK(7)");
  CHECK(take_all(reader) == Values{6});
}

TEST_CASE_METHOD(Script, "a volatile reader does not give up on samples that Fast DDS has begun to serve") {
  auto& reader = add_reader();
  match(reader, {.as = personality::fast_dds_2});
  heartbeat(1, 3);
  data(1);
  advance(3s);
  CHECK(heartbeat(1, 3) == "ACK(2: 2 3)?");
}

TEST_CASE_METHOD(Script,
                 "a volatile reader gives up only on what lies before a sample that Fast DDS has served") {
  auto& reader = add_reader();
  match(reader, {.as = personality::fast_dds_2});
  heartbeat(1, 5);
  data(3);
  advance(3s);
  CHECK(heartbeat(1, 5) == "ACK(4: 4 5)?");
  data(4);
  data(5);
  CHECK(take_all(reader) == Values{3, 4, 5});
}

TEST_CASE_METHOD(Script, "scenario 16: a reader's numbers cross 2^32, and reach the largest") {
  auto& reader = add_reader();
  match(reader);
  heartbeat(0xffffffff, 0xfffffffe);
  data(0x100000001);
  CHECK(heartbeat(0xffffffff, 0x100000001) == "ACK(4294967295: 4294967295 4294967296)?");
  data(0xffffffff);
  data(0x100000000);
  CHECK(take_all(reader) == Values{0xffffffff, 0, 1});

  const std::uint64_t largest = SequenceNumber::largest().value;
  SequenceNumberSet past_the_largest{{largest - 3}};
  past_the_largest.bits().set(SequenceNumberSet::width - 1);
  receive(wire::Gap{{0x100000002}, past_the_largest});
  CHECK(node.traffic().malformed_datagrams == 1);
  data(0x100000002);
  CHECK(take_all(reader) == Values{2});

  CHECK(heartbeat(largest, largest) == "ACK(9223372036854775807: 9223372036854775807)?");
  data(largest);
  CHECK(take_all(reader) == Values{0xffffffff});
  CHECK(heartbeat(largest, largest).find("MALFORMED") == std::string::npos);
}

TEST_CASE_METHOD(Script, "a copied HEARTBEAT and a liveliness-only one get no answer") {
  auto& reader = add_reader();
  match(reader);
  CHECK(receive(wire::Heartbeat{{1}, {0}, 5}) == "ACK(1)");
  CHECK(receive(wire::Heartbeat{{1}, {0}, 5}).empty());
  CHECK(receive(wire::Heartbeat{{1}, {1}, 6, true, true}).empty());
}

TEST_CASE_METHOD(Script,
                 "a full keep-all reader acknowledges only what it has room for, and resumes by itself") {
  auto& reader = add_reader<KeepAll<Fixed<Capacity{.instances = 1, .samples = 2, .reordered = 1}>>>();
  match(reader);
  heartbeat(1, 0);
  for (const std::uint32_t number : from_to(1, 5)) data(number);
  CHECK(heartbeat(1, 5) == "ACK(3)");
  CHECK(advance(10s).empty());
  for (const std::uint32_t number : from_to(1, 2)) CHECK(reader.take().value().sample.value == number);
  CHECK(advance() == "ACK(4: 4 5)?");
  data(4);
  CHECK(take_all(reader) == Values{3, 4});
  CHECK(reader.status().no_room == 0);
}

TEST_CASE_METHOD(Script, "samples that wait for an earlier one leave room for it") {
  auto& reader = add_reader<KeepAll<Fixed<Capacity{.instances = 1, .samples = 8, .reordered = 2}>>>();
  match(reader);
  for (const std::uint32_t number : from_to(2, 6)) data(number);
  CHECK(heartbeat(1, 6) == "ACK(1: 1 4 5 6)?");
  data(1);
  CHECK(take_all(reader) == Values{1, 2, 3});
}

TEST_CASE_METHOD(Script, "a payload that is not of the type is counted, and the stream goes on") {
  auto& reader = add_reader();
  match(reader);
  receive(wire::OutgoingData{{1}, {}, {}, std::array<std::uint8_t, 8>{0, 1, 0, 0}});
  data(2);
  CHECK(take_all(reader) == Values{2});
  CHECK(reader.status().malformed == 1);
}

TEST_CASE_METHOD(Script, "an inline QoS that must be understood drops its sample, and any other is skipped") {
  auto& reader = add_reader();
  match(reader);
  std::uint32_t number = 0;
  for (const unsigned id : {0x4fffU, 0x0fffU, 0xcfffU}) {
    std::array<std::uint8_t, 16> buffer{};
    wire::ParameterListWriter list{buffer};
    list.add(static_cast<wire::ParameterId>(id)).u32(0);
    ++number;
    receive(wire::OutgoingData{{number}, {}, list.finish().written(), serialized(Count{0, number})});
  }
  CHECK(take_all(reader) == Values{2, 3});
  CHECK(reader.status().malformed == 1);
}

TEST_CASE_METHOD(Script, "a best-effort reader sends nothing and never goes backwards") {
  auto& reader = add_reader<KeepAll<>, BestEffort>();
  CHECK(match(reader).empty());
  for (const unsigned number : {4U, 7U, 5U, 7U, 8U}) data(number);
  CHECK(heartbeat(1, 20).empty());
  CHECK(take_all(reader) == Values{4, 7, 8});
  CHECK(reader.status().lost == 2);
}

TEST_CASE_METHOD(Script, "a stateless reader shows whatever arrives") {
  auto& reader = add_reader<KeepAll<>, StatelessBestEffort>();
  match(reader);
  for (const unsigned number : {4U, 3U, 3U}) CHECK(data(number).empty());
  CHECK(take_all(reader) == Values{4, 3, 3});
}

TEST_CASE_METHOD(Script, "a loss that is wider than a set is requested one set after another") {
  constexpr std::uint32_t width = SequenceNumberSet::width;
  auto& reader = add_reader();
  match(reader);
  heartbeat(1, 0);
  data(width + 3);
  CHECK(heartbeat(1, width + 3).ends_with(" " + std::to_string(width) + ")?"));
  for (const std::uint32_t number : from_to(1, width)) data(number);
  heartbeat(1, width + 3);
  CHECK(members(last.as<wire::AckNack>()->missing) == members(set_of(width + 1, {width + 1, width + 2})));
  data(width + 2);
  data(width + 1);
  CHECK(take_all(reader) == from_to(1, width + 3));
  CHECK(reader.status().lost == 0);
}

TEST_CASE_METHOD(Script,
                 "what a GAP names beyond the width of a set is requested, and never skipped in error") {
  auto& reader = add_reader();
  match(reader);
  heartbeat(1, 0);
  widest_gap(1, 2, {3, 40});
  for (const std::uint32_t number : from_to(2, 41)) {
    if (number != 3 && number != 40) data(number);
  }
  CHECK(heartbeat(1, 41) == (SequenceNumberSet::width == 32 ? "ACK(40: 40)?" : "ACK(42)"));
  gap(40, 41);
  CHECK(take_all(reader).size() == 38);
  CHECK(reader.status().lost == 3);
}

// The cases above also run in the smallest configuration. Those below need more capabilities.
#ifndef SMALLEST_CONFIGURATION

TEST_CASE_METHOD(Script, "the heartbeat response delay can be set, and merges answers") {
  CountReader<> reader{node, "t", {.timing = {.heartbeat_response_delay = 20ms}}};
  match(reader);
  CHECK(heartbeat(1, 1).empty());
  advance(10ms);
  CHECK(heartbeat(1, 2).empty());
  CHECK(advance(10ms - 1ns).empty());
  CHECK(advance(1ns) == "ACK(1: 1 2)?");
}

TEST_CASE_METHOD(Script, "the heartbeat suppression duration can be set") {
  CountReader<> reader{node, "t", {.timing = {.heartbeat_suppression_duration = 20ms}}};
  match(reader);
  CHECK(heartbeat(1, 0) == "ACK(1)");
  advance(20ms - 1ns);
  CHECK(heartbeat(1, 0).empty());
  advance(1ns);
  CHECK(heartbeat(1, 0) == "ACK(1)");
}

TEST_CASE_METHOD(Script, "scenario 14: the rest of a large sample is requested by NACK_FRAG") {
  BlobReader<> reader{node, "t"};
  match(reader);
  const auto payload = serialized(make_blob(3500));
  CHECK(heartbeat(1, 2) == "ACK(1: 1 2)?");
  fragment(1, payload, 1);
  CHECK(heartbeat(1, 2) == "ACK(1: 2)? NACKFRAG(1: 2 3 4)");
  for (const unsigned index : {4U, 2U, 2U}) fragment(1, payload, index);
  CHECK(reader.size() == 0);
  fragment(1, payload, 3);
  CHECK(reader.take()->sample == make_blob(3500));
}

TEST_CASE_METHOD(
    Script,
    "scenario 15: when every best-effort sample loses a fragment, losses are counted and buffers reused") {
  BlobReader<KeepAll<Fixed<Capacity{.instances = 1, .sample_bytes = 4000}>>, BestEffort, Fragmentation> small{
      node, "t"};
  BlobReader<KeepAll<>, BestEffort> large{node, "t"};
  const auto payload = serialized(make_blob(2500));
  const auto check = [&](auto& reader) {
    match(reader);
    for (const std::uint32_t number : from_to(1, 1000)) {
      fragment(number, payload, 1);
      fragment(number, payload, 3);
    }
    CHECK(reader.status().lost >= 996);
    for (const std::uint32_t index : from_to(1, 3)) fragment(1001, payload, index);
    CHECK(reader.take()->sample == make_blob(2500));
    CHECK(reader.status().lost == 1000);
  };
  check(small);
  check(large);
}

TEST_CASE_METHOD(Script, "a sample that is too large is counted once, and the stream goes on") {
  const auto payload = serialized(make_blob(2500));
  const auto check = [&](auto& reader) {
    match(reader);
    for (const unsigned index : {2U, 1U, 3U}) fragment(2, payload, index);
    receive(wire::OutgoingData{{1}, {}, {}, payload});
    receive(wire::OutgoingData{{3}, {}, {}, serialized(make_blob(3))});
    CHECK(reader.take()->sample == make_blob(3));
    CHECK(reader.status().too_large == 2);
  };
  BlobReader<> limited{node, "t", {.max_sample_bytes = 2000}};
  BlobReader<KeepAll<Fixed<Capacity{.instances = 1, .sample_bytes = 100}>>> unfragmented{node, "t"};
  check(limited);
  check(unfragmented);
}

TEST_CASE_METHOD(Script, "fragments that disagree about their sample do not corrupt it") {
  BlobReader<> reader{node, "t"};
  match(reader);
  const auto payload = serialized(make_blob(1500));
  fragment(1, payload, 1);
  fragment(1, serialized(make_blob(60000, 1)), 50);
  fragment(1, payload, 2, 900);
  fragment(1, payload, 2);
  CHECK(reader.take()->sample == make_blob(1500));
}

TEST_CASE_METHOD(Script,
                 "a disposal by key, by hash or with whole data names the instance that was written") {
  BlobReader<> reader{node, "t"};
  match(reader);
  const Blob blob = make_blob(4);
  receive(wire::OutgoingData{{1}, {}, {}, serialized(blob)});
  const KeyHash written = reader.take()->info.instance;

  std::vector<std::uint8_t> key(*Codec<Blob>::key_size(blob, Representation::xcdr2));
  Codec<Blob>::serialize_key(blob, Representation::xcdr2, key);
  std::array<std::uint8_t, 64> buffer{};
  wire::ParameterListWriter list{buffer};
  list.add(wire::ParameterId::status_info).bytes(std::array<std::uint8_t, 4>{0, 0, 0, 1});
  SECTION("key") { receive(wire::OutgoingData{{2}, {}, list.finish().written(), key, true}); }
  SECTION("data") { receive(wire::OutgoingData{{2}, {}, list.finish().written(), serialized(blob)}); }
  SECTION("hash") {
    list.add(wire::ParameterId::key_hash).bytes(written.bytes);
    receive(wire::OutgoingData{{2}, {}, list.finish().written(), {}});
  }

  const auto notice = reader.take({.notices = true});
  REQUIRE(notice);
  CHECK_FALSE(notice->info.valid_data);
  CHECK(notice->info.instance == written);
  CHECK(notice->info.instance_state == InstanceState::disposed);
  CHECK(notice->sample == Blob{"blob", {}});
}

#endif
