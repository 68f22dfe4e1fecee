#include "script.hpp"

namespace {

/// Matches a reliable reader that has answered its first HEARTBEAT.
void shake_hands(Script& script, Endpoint& writer, const Script::Other& other = {}) {
  script.match(writer, other);
  script.ack(script.last.as<wire::Heartbeat>()->first.value);
}

}  // namespace

TEST_CASE_METHOD(Script, "a lost DATA is repaired, and then the writer falls silent") {
  auto& writer = add_writer();
  CHECK(match(writer) == "HB(1..0)?");
  CHECK(ack(1).empty());
  write_all(writer, {1});
  CHECK(advance() == "DATA(1) HB(1..1)");
  CHECK(advance(99ms).empty());
  CHECK(advance(1ms) == "HB(1..1)?");
  CHECK(ack(1, {1}) == "DATA(1) HB(1..1)?");
  CHECK_FALSE(writer.is_acknowledged());
  CHECK(ack(2).empty());
  CHECK(writer.is_acknowledged());
  CHECK(writer.size() == 0);
  CHECK(advance(1h).empty());
}

TEST_CASE_METHOD(Script, "scenario 3: a GAP is repeated whenever its numbers are requested") {
  auto& writer = add_writer<KeepAll<TransientLocal>>();
  write_all(writer, {1, 2, 3});
  CHECK(match(writer) == "HB(4..3)?");
  for (int i = 0; i < 3; ++i) CHECK(ack(1, {1, 2, 3}) == "GAP(1<4) HB(4..3)?");
}

TEST_CASE_METHOD(Script, "scenario 4: a newcomer gets one GAP for what a dead reader pins") {
  auto& writer = add_writer();
  shake_hands(*this, writer);
  write_all(writer, from_to(1, 600));
  advance();
  REQUIRE(writer.size() == 600);
  CHECK(match(writer, {.key = 2}) == "HB(601..600)?");
  CHECK(widest_ack(1, {1, 2, 200}) == "GAP(1<601) HB(601..600)?");
}

TEST_CASE_METHOD(Script,
                 "a newcomer in a participant of Cyclone DDS is not told to skip what its neighbour lacks") {
  auto& writer = add_writer();
  shake_hands(*this, writer, {.as = personality::cyclone_0_10});
  write_all(writer, {1, 2, 3});
  advance();
  CHECK(match(writer, {.as = personality::cyclone_0_10, .key = 2}) == "HB(1..3)?");
}

TEST_CASE_METHOD(Script,
                 "scenario 6: a reliable match is reported once the reader has answered a HEARTBEAT") {
  auto& writer = add_writer();
  CHECK(match(writer, {.as = personality::cyclone_0_10}) == "HB(1..0)?");
  write_all(writer, {1});
  // Cyclone DDS would skip whatever its first HEARTBEAT names.
  CHECK(receive(wire::AckNack{set_of(1), 0, false}) == "HB(1..0)?");
  CHECK(advance(100ms) == "HB(1..0)?");
  CHECK(writer.matched() == 0);
  CHECK(ack(1) == "DATA(1) HB(1..1)");
  CHECK(writer.matched() == 1);
}

TEST_CASE_METHOD(Script, "a best-effort reader of a reliable writer is matched at once and pins nothing") {
  auto& writer = add_writer();
  CHECK(match(writer, {.reliable = false}).empty());
  CHECK(writer.matched() == 1);
  write_all(writer, {1});
  CHECK(advance(1s) == "DATA(1)");
  CHECK(writer.size() == 0);
}

TEST_CASE_METHOD(Script, "a reader that never answers stops holding up a keep-all writer") {
  auto& writer = add_writer({.limits = {.max_samples = 2}});
  match(writer);
  write_all(writer, {1, 2});
  advance(9s);
  CHECK(writer.write({}).error() == Error::history_full);
  advance(2s);
  write_all(writer, {3, 4, 5});
  advance();
  CHECK(advance(ReaderProxy::inactive_periods * 100ms) == "HB(6..5)?");
  ack(6);
  CHECK(writer.matched() == 1);
}

TEST_CASE_METHOD(Script,
                 "a reader that has answered holds up a keep-all writer for as long as it is matched") {
  auto& writer = add_writer({.limits = {.max_samples = 2}});
  shake_hands(*this, writer);
  write_all(writer, {1, 2});
  advance(60s);
  CHECK(writer.write({}).error() == Error::history_full);
  unmatch();
  CHECK(*writer.write({}) == SequenceNumber{3});
}

TEST_CASE_METHOD(Script, "an acknowledged sample is served again while the writer has it") {
  auto& writer = add_writer<KeepAll<TransientLocal>>();
  shake_hands(*this, writer, {.durable = true});
  write_all(writer, {1, 2});
  advance();
  ack(3);
  CHECK(ack(1, {1}) == "DATA(1) HB(1..2)?");
}

TEST_CASE_METHOD(Script,
                 "scenarios 8, 9 and 17: a reader that forgot the writer is served until it has everything") {
  auto& writer = add_writer<KeepAll<TransientLocal>>();
  shake_hands(*this, writer, {.durable = true});
  write_all(writer, {1, 2});
  advance();
  count = 500;
  ack(3);
  REQUIRE(advance(30s).empty());

  const std::uint64_t base = GENERATE(0U, 1U);
  count = 0;
  CHECK(receive(wire::AckNack{set_of(base), 0, false}) == "HB(1..2)?");
  // Its answer is lost.
  CHECK(advance(100ms) == "HB(1..2)?");
  CHECK(ack(1, {1, 2}) == "DATA(1) DATA(2) HB(1..2)?");
  // So are DATA 2 and that HEARTBEAT, and nothing new is written.
  CHECK(advance(100ms) == "HB(1..2)?");
  CHECK(ack(2, {2}) == "DATA(2) HB(1..2)?");
  ack(3);
  CHECK(advance(30s).empty());
}

TEST_CASE_METHOD(Script, "copied and overtaken ACKNACKs are dropped, but a count that restarts is believed") {
  auto& writer = add_writer();
  count = 100;
  shake_hands(*this, writer);
  write_all(writer, {1});
  advance();
  const auto nack = [&](std::uint32_t number) { return receive(wire::AckNack{set_of(1, {1}), number}); };
  CHECK(nack(101).empty());
  CHECK(nack(1).empty());
  CHECK(nack(2).empty());
  CHECK(nack(3) == "DATA(1) HB(1..1)?");
}

TEST_CASE_METHOD(Script, "an acknowledgement of what was never written is not believed") {
  auto& writer = add_writer();
  shake_hands(*this, writer);
  write_all(writer, {1});
  advance();
  ack(50);
  ack(SequenceNumber::largest().value);
  CHECK(writer.size() == 1);
}

TEST_CASE_METHOD(Script, "HEARTBEAT counts rise across matches") {
  auto& writer = add_writer();
  match(writer);
  const std::uint32_t first = last.as<wire::Heartbeat>()->count;
  unmatch();
  match(writer);
  CHECK(first == 1);
  CHECK(last.as<wire::Heartbeat>()->count == 2);
}

TEST_CASE_METHOD(Script, "the heartbeat period can be set") {
  auto& writer = add_writer({.timing = {.heartbeat_period = 7ms}});
  match(writer);
  CHECK(advance(7ms - 1ns).empty());
  CHECK(advance(1ns) == "HB(1..0)?");
  CHECK(advance(14ms) == "HB(1..0)? HB(1..0)?");
}

TEST_CASE_METHOD(Script, "each write of a burst leaves before it returns") {
  auto& writer = add_writer<KeepAll<>, BestEffort>();
  match(writer, {.reliable = false});
  for (const std::uint32_t value : from_to(1, 100)) {
    write_all(writer, {value});
    REQUIRE(datagrams == value);
  }
}

TEST_CASE_METHOD(Script, "the writes of a batch share a datagram") {
  auto& writer = add_writer<KeepAll<>, BestEffort>();
  match(writer, {.reliable = false});
  std::optional<WriteBatch> batch{std::in_place, node.dispatcher()};
  {
    const auto inner = node.batch();
    write_all(writer, {1, 2, 3, 4});
  }
  CHECK(datagrams == 0);
  SECTION("when the outermost ends") { batch.reset(); }
  SECTION("on flush") { node.flush(); }
  SECTION("when control returns to the loop") { network.run_for(0s); }
  CHECK(datagrams == 1);
  CHECK(advance() == "DATA(1) DATA(2) DATA(3) DATA(4)");
}

TEST_CASE_METHOD(Script, "a small history asks for acknowledgement before it is full") {
  auto& writer = add_writer<KeepAll<Fixed<Capacity{.instances = 1, .samples = 4}>>>();
  shake_hands(*this, writer);
  write_all(writer, {1});
  CHECK(advance(1ms) == "DATA(1) HB(1..1)");
  write_all(writer, {2});
  CHECK(advance() == "DATA(2) HB(1..2)?");
}

TEST_CASE_METHOD(Script, "a stateless writer sends once to a locator that two readers share") {
  auto& writer = add_writer<KeepAll<>, StatelessBestEffort>();
  match(writer, {.reliable = false});
  match(writer, {.reliable = false, .key = 2});
  write_all(writer, {1});
  CHECK(advance() == "DATA(1)");
  unmatch();
  write_all(writer, {2});
  CHECK(advance() == "DATA(2)");
  // The first goes too, and a third stands in for it.
  match(writer, {.reliable = false, .key = 3});
  match(writer, {.reliable = false});
  unmatch();
  write_all(writer, {3});
  CHECK(advance() == "DATA(3)");
}

TEST_CASE_METHOD(Script, "requests beyond the width of a set are served once the reader repeats them") {
  auto& writer = add_writer();
  shake_hands(*this, writer);
  write_all(writer, from_to(1, 100));
  advance();
  const std::string served = widest_ack(1, {1, 32, 33, 100});
  CHECK(served == (SequenceNumberSet::width == 32 ? "DATA(1) DATA(32) HB(1..100)?"
                                                  : "DATA(1) DATA(32) DATA(33) DATA(100) HB(1..100)?"));
  CHECK(widest_ack(33, {33}) == "DATA(33) HB(1..100)?");
  CHECK(widest_ack(100, {100}) == "DATA(100) HB(33..100)?");
  ack(101);
  CHECK(writer.is_acknowledged());
}

// The cases above also run in the smallest configuration. Those below need more capabilities.
#ifndef SMALLEST_CONFIGURATION

TEST_CASE_METHOD(Script, "scenario 1: one GAP retires 8-10, 15 and 16") {
  CountWriter<KeepLast<1, TransientLocal>> writer{node, "t"};
  // Each of these numbers is replaced by a later change of its instance.
  const Values replaced{8, 9, 10, 15, 16};
  for (const std::uint32_t number : from_to(1, 16)) write_all(writer, {0}, number);
  for (const std::uint32_t key : replaced) write_all(writer, {0}, key);
  CHECK(match(writer, {.durable = true}) == "HB(1..21)?");

  const std::string pushed = ack(7);
  CHECK(pushed ==
        "DATA(7) GAP(8<11: 15 16) DATA(11) DATA(12) DATA(13) DATA(14) DATA(17) DATA(18) DATA(19) DATA(20) "
        "DATA(21) HB(1..21)");
  CHECK(ack(8, {8, 9, 10, 15, 16}) == "GAP(8<11: 15 16) HB(1..21)?");
}

TEST_CASE_METHOD(Script, "the NACK response delay can be set, and merges requests") {
  CountWriter<> writer{node, "t", {.timing = {.nack_response_delay = 20ms}}};
  shake_hands(*this, writer);
  write_all(writer, {1, 2, 3});
  advance();
  CHECK(ack(1, {1, 3}).empty());
  CHECK(advance(10ms).empty());
  // It now has 1, and says nothing of 3.
  CHECK(ack(2, {2}).empty());
  CHECK(advance(10ms - 1ns).empty());
  CHECK(advance(1ns) == "DATA(2) DATA(3) HB(2..3)?");
}

TEST_CASE_METHOD(Script, "the NACK suppression duration can be set") {
  CountWriter<> writer{node, "t", {.timing = {.nack_suppression_duration = 30ms}}};
  shake_hands(*this, writer);
  write_all(writer, {1});
  advance(30ms - 1ns);
  CHECK(ack(1, {1}).empty());
  advance(1ns);
  CHECK(ack(1, {1}) == "DATA(1) HB(1..1)?");
  CHECK(ack(1, {1}).empty());
}

TEST_CASE_METHOD(Script, "in a handler only the rest of a long burst waits for the handler to return") {
  CountWriter<KeepAll<>, BestEffort> writer{node, "t"};
  match(writer, {.reliable = false});
  writer.async_write({0, 0}, [&](Result<SequenceNumber> /*written*/) {
    datagrams = 0;
    write_all(writer, from_to(1, 31));
    CHECK(datagrams == 31);
    write_all(writer, from_to(32, 50));
    CHECK(datagrams == 31);
  });
  CHECK(advance().ends_with("DATA(50) DATA(51)"));
  CHECK(datagrams == 32);
}

TEST_CASE_METHOD(Script, "a long batch leaves as datagrams fill") {
  CountWriter<KeepAll<>, BestEffort> writer{node, "t"};
  match(writer, {.reliable = false});
  const auto batch = node.batch();
  write_all(writer, from_to(1, 1500));
  CHECK(writer.size() < 1000);
}

TEST_CASE_METHOD(Script, "a batch does not replace its own samples before they are sent") {
  const auto check = [&](auto&& writer) {
    match(writer, {.reliable = false});
    datagrams = 0;
    {
      const auto batch = node.batch();
      write_all(writer, {1, 2, 3, 4});
    }
    CHECK(advance() == "DATA(1) DATA(2) DATA(3) DATA(4)");
    CHECK(datagrams == 1);
    CHECK(writer.status().replaced == 0);
  };
  check(CountWriter<KeepLast<1>, BestEffort>{node, "t"});
  check(CountWriter<KeepLast<1, Fixed<Capacity{.instances = 1}>>, BestEffort>{node, "t"});
}

TEST_CASE_METHOD(Script, "a large best-effort sample is spread over time, and a stream is not capped") {
  BlobWriter<KeepAll<>, BestEffort> writer{node, "t"};
  match(writer, {.reliable = false});
  REQUIRE(writer.write(make_blob(1'000'000)));
  CHECK(datagrams < 50);
  advance(4ms);
  CHECK(datagrams > 300);
  CHECK(datagrams < 450);
  advance(5ms);
  CHECK(writer.is_acknowledged());

  // A gigabyte a second, which is eight times the first rate.
  for (int millisecond = 0; millisecond < 150; ++millisecond, advance(1ms)) {
    if (millisecond >= 70) CHECK(writer.size() == 0);
    REQUIRE(writer.write(make_blob(1'000'000)));
  }
}

TEST_CASE_METHOD(Script, "what the transport refuses leaves later, once and in order") {
  CountWriter<KeepAll<>, BestEffort> writer{node, "t"};
  match(writer, {.reliable = false});
  network.refuse_sends(node.transport().host(), 10ms);
  write_all(writer, from_to(1, 2000));
  CHECK(advance(9ms).empty());
  std::string expected;
  for (const std::uint32_t number : from_to(1, 2000))
    expected += (number > 1 ? " DATA(" : "DATA(") + std::to_string(number) + ")";
  CHECK(advance(3ms) == expected);
}

TEST_CASE_METHOD(Script, "a reader that does not acknowledge gets a bounded number of bytes") {
  std::optional<CountWriter<>> writer{std::in_place, node, "t"};
  shake_hands(*this, *writer);
  write_all(*writer, from_to(1, 10000));
  const std::string sent = advance();
  CHECK(sent.find("DATA(1000)") != std::string::npos);
  CHECK(sent.find("DATA(2000)") == std::string::npos);

  SECTION("until it does") { CHECK(ack(1001).find("DATA(2000)") != std::string::npos); }
  SECTION("until the writer closes") {
    writer.reset();
    CHECK(advance().find("DATA(10000)") != std::string::npos);
  }
}

TEST_CASE_METHOD(Script,
                 "a stateless writer gives its history to a newcomer, and goes on where its turn ended") {
  CountWriter<KeepAll<TransientLocal>, StatelessBestEffort> writer{node, "t"};
  write_all(writer, {1, 2});
  CHECK(match(writer, {.reliable = false}).empty());
  CHECK(match(writer, {.reliable = false, .durable = true, .key = 2}) == "DATA(1) DATA(2)");
  network.refuse_sends(node.transport().host(), 10ms);
  write_all(writer, from_to(3, 3000));
  std::string expected = "DATA(3)";
  for (const std::uint32_t number : from_to(4, 3000)) expected += " DATA(" + std::to_string(number) + ")";
  CHECK(advance(10ms) == expected);
}

TEST_CASE_METHOD(Script, "a disposal carries the key for every vendor but Fast DDS, and always the hash") {
  const Personality vendor = GENERATE(personality::cyclone_0_10, personality::fast_dds_2);
  CountWriter<KeepAll<>, BestEffort> writer{node, "t"};
  match(writer, {.reliable = false, .as = vendor});
  REQUIRE(writer.dispose({7, 0}));
  const IncomingChange& change = last.as<wire::Data>()->change;
  CHECK(change.kind == ChangeKind::disposed);
  CHECK(change.key_hash == KeyHash{{0, 0, 0, 7}});
  CHECK(change.payload.empty() == (vendor.needs_key_hash));
}

TEST_CASE_METHOD(Script, "scenario 13: NACK_FRAGs are merged, and a half-sent sample is not announced") {
  BlobWriter<> writer{node, "t", {.timing = {.nack_response_delay = 5ms}}};
  shake_hands(*this, writer);
  network.refuse_sends(node.transport().host(), 150ms);
  REQUIRE(writer.write(make_blob(100'000)));
  std::string sent = advance(150ms);
  sent += receive(wire::NackFrag{{1}, set_of<FragmentNumber>(37, {37}), 1});
  CHECK(sent.find("FRAG(1.73) HB(1..1)") != std::string::npos);
  CHECK(sent.find("HB(1..1)") > sent.find("FRAG(1.73)"));

  receive(wire::NackFrag{{1}, set_of<FragmentNumber>(2, {2, 5}), 1});
  receive(wire::NackFrag{{1}, set_of<FragmentNumber>(5, {5, 9, 200}), 2});
  CHECK(advance(5ms) == "FRAG(1.2) FRAG(1.5) FRAG(1.9) HB(1..1)?");
}

TEST_CASE_METHOD(Script, "repairs go in the order of their numbers, whole or in fragments") {
  BlobWriter<> writer{node, "t", {.timing = {.nack_response_delay = 5ms}}};
  shake_hands(*this, writer);
  for (const std::size_t size : {2000U, 10U, 2000U}) REQUIRE(writer.write(make_blob(size)));
  advance();
  receive(wire::AckNack{set_of<SequenceNumber>(1, {2}), 5});
  receive(wire::NackFrag{{3}, set_of<FragmentNumber>(2, {2}), 1});
  receive(wire::NackFrag{{1}, set_of<FragmentNumber>(2, {2}), 2});
  CHECK(advance(5ms) == "FRAG(1.2) DATA(2) FRAG(3.2) HB(1..3)?");
}

TEST_CASE_METHOD(Script, "a change without a payload has no fragment to request") {
  CountWriter<KeepAll<>, Reliable> writer{node, "t"};
  shake_hands(*this, writer, {.as = personality::fast_dds_2});
  REQUIRE(writer.dispose({7, 0}));
  advance();
  CHECK(receive(wire::NackFrag{{1}, set_of<FragmentNumber>(1, {1, 2}), 1}) == "HB(1..1)?");
}

TEST_CASE_METHOD(Script, "fragments of a sample that is gone are answered with a GAP") {
  BlobWriter<KeepLast<1>> writer{node, "t"};
  shake_hands(*this, writer);
  REQUIRE(writer.write(make_blob(2000)));
  REQUIRE(writer.write(make_blob(10)));
  advance();
  // It is kept for a reader that has begun it, until that falls silent.
  CHECK(receive(wire::NackFrag{{1}, set_of<FragmentNumber>(2, {2}), 1}) == "FRAG(1.2) HB(1..2)?");
  advance(2s);
  CHECK(receive(wire::NackFrag{{1}, set_of<FragmentNumber>(2, {2}), 2}) == "GAP(1<2) HB(2..2)?");
}

TEST_CASE("scenario 16: a writer's numbers cross 2^32") {
  struct Sink final : MessageSink {
    Sink() : MessageSink{1472} {}
    wire::MessageBuilder* open(const Locator&, const GuidPrefix&, std::size_t) override { return &message; }
    std::array<std::uint8_t, 1472> buffer{};
    wire::MessageBuilder message{buffer, {}};
  } sink;
  HeapPool pool;
  HeapSlots<Hashed*> buckets;
  HeapSlots<WriterCache::Entry> index;
  const KeepAll<> policy;
  WriterCache cache{{pool, pool, buckets}, index, AdmissionRule{policy}, {}, false};
  cache.start_after({0xfffffffe});
  StatefulWriter machine{{cache, pool, WriterTiming{}}};
  const Peer peer;
  const Locator locator;
  Proxy& reader = *machine.match({&peer, &locator, EntityId::unknown, true});

  machine.on_control(reader, {{}, wire::AckNack{set_of(0xffffffff), 1, true}}, {});
  for (int i = 0; i < 3; ++i) REQUIRE(cache.add({}, 0));
  machine.produce(sink, {});
  machine.on_control(reader, {{}, wire::AckNack{set_of(0x100000000, {0x100000000}), 2}}, {});
  machine.produce(sink, {});

  std::string sent;
  wire::MessageReceiver receiver{sink.message.bytes()};
  while (const auto* submessage = receiver.next()) sent += notation(*submessage) + " ";
  CHECK(sent ==
        "DATA(4294967295) DATA(4294967296) DATA(4294967297) HB(4294967295..4294967297)? "
        "DATA(4294967296) HB(4294967295..4294967297)? ");
  CHECK(machine.delivered_through() == SequenceNumber{0xffffffff});
  machine.release(reader);
}

TEST_CASE_METHOD(Script, "a stateless writer goes on where it was when one reader at a locator leaves") {
  BlobWriter<KeepAll<>, StatelessBestEffort> writer{node, "t"};
  for (const std::uint32_t key : {1U, 2U, 1U}) match(writer, {.reliable = false, .key = key});
  network.refuse_sends(node.transport().host(), 1ms);
  REQUIRE(writer.write(make_blob(100'000)));
  unmatch();
  const std::string sent = advance(2ms);
  CHECK(sent.rfind("FRAG(1.1)") == 0);
  CHECK(sent.find("FRAG(1.70)") != std::string::npos);
}

#endif
