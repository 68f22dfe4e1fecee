#include <random>
#include <rtpskit/features/deadline.hpp>
#include <rtpskit/features/lifespan.hpp>
#include "allocations.hpp"
#include "support.hpp"

namespace {

using Row = std::tuple<std::uint64_t, std::string, std::string, InstanceState>;

constexpr History durable(HistoryKind kind, std::uint32_t depth = 1) {
  return {kind, depth, DurabilityKind::transient_local};
}

/// Empties the reader, notices included.
std::vector<Row> rows_of(NoteReader& reader) {
  std::vector<Row> rows;
  NoteReader::Buffer buffer;
  while (const auto received = reader.take(buffer, {.notices = true})) {
    rows.emplace_back(received->info.sequence_number.value, received->sample.name.c_str(),
                      received->sample.text, received->info.instance_state);
  }
  return rows;
}

}  // namespace

TEST_CASE_METHOD(OneThread, "a write gives what a plain writer would, and leaves the same history") {
  const History history = GENERATE(History{keep_all}, durable(HistoryKind::keep_all),
                                   durable(HistoryKind::keep_last), durable(HistoryKind::keep_last, 3));
  const std::size_t max_bytes = GENERATE(std::size_t{unlimited}, std::size_t{500});
  // Only the loop frees room, so with a lazy one the two agree only where nothing is freed.
  const bool is_lazy = GENERATE(false, true) && history.durability != DurabilityKind::volatile_;
  const std::uint32_t seed = GENERATE(range(0U, 10U));
  CAPTURE(history.kind, history.depth, max_bytes, is_lazy, seed);
  const WriterOptions options{.limits = {.max_bytes = max_bytes}};
  Writer<Note, History, Reliable, Udp> plain{node, "plain", options, history};
  NoteWriter safe{node, "safe", options, history};

  std::mt19937 random{seed};
  for (int step = 0; step < 100; ++step) {
    const std::string text(random() % 280, 'x');
    const std::array<BoundedString<24>, 5> names{"a", "b", "c", "d", "e"};
    const Note note{names[random() % names.size()], text};
    const auto call = [&, choice = random() % (is_lazy ? 8 : 10)](auto& writer) {
      if (choice < 7) return writer.write(note);
      if (choice == 7) return writer.dispose(note);
      return choice == 8 ? writer.unregister(note) : writer.dispose_and_unregister(note);
    };
    const Result<SequenceNumber> expected = call(plain);
    const Result<SequenceNumber> got = call(safe);
    REQUIRE(got.error() == expected.error());
    if (got) REQUIRE(*got == *expected);
    if (!is_lazy || random() % 8 == 0) run_until([&] { return safe.is_acknowledged(); });
  }

  run_until([&] { return safe.is_acknowledged(); });
  NoteReader of_plain{node, "plain", {}, durable(HistoryKind::keep_all)};
  NoteReader of_safe{node, "safe", {}, durable(HistoryKind::keep_all)};
  if (history.durability == DurabilityKind::volatile_) return;
  run_until([&] { return plain.matched() == 1 && safe.matched() == 1; });
  run_until([&] { return plain.is_acknowledged() && safe.is_acknowledged(); });
  CHECK(rows_of(of_safe) == rows_of(of_plain));
}

TEST_CASE_METHOD(OneThread, "each refusal comes back to the caller, and takes no number") {
  NoteWriter writer{node, "t", {.limits = {.max_samples = 5}}, keep_all};
  CHECK(writer.write({"a", std::string(256, 'x')}).error() == Error::sample_too_large);
  for (const Note& note : {Note{"a", ""}, Note{"b", ""}, Note{"c", ""}, Note{"d", ""}})
    CHECK(writer.write(note));
  CHECK(writer.write({"e", ""}).error() == Error::too_many_instances);
  CHECK(*writer.write({"a", ""}) == SequenceNumber{5});
  CHECK(writer.write({"a", ""}).error() == Error::history_full);
  run_until([&] { return writer.is_acknowledged(); });
  CHECK(*writer.write({"e", ""}) == SequenceNumber{6});
  node.close();
  CHECK(writer.error() == Error::closed);
  CHECK(writer.write({"a", ""}).error() == Error::closed);

  Node other{Udp{io, Range::localhost, ports()}};
  ThreadSafeWriter<Note, KeepLast<1, Fixed<Capacity{.instances = 1, .sample_bytes = 256}>>, BestEffort, Udp>
      small{other, "t", {.max_sample_bytes = 20}};
  CHECK(small.write({"a", "more than twenty bytes"}).error() == Error::sample_too_large);
}

TEST_CASE_METHOD(OneThread,
                 "keep-last keeps the newest of each instance at both ends, and counts the others") {
  CountWriter writer{node, "t", {}, keep_newest};
  CountReader reader{node, "t", {}, keep_newest};
  run_until([&] { return writer.matched() == 1; });
  const Timestamp stamp{1000s};
  REQUIRE(writer.write({1, 7}, stamp));
  for (const std::uint32_t value : from_to(1, 100)) REQUIRE(writer.write({2, value}));
  run_until([&] { return writer.is_acknowledged(); });
  CHECK(reader.status().lost == 99);
  CHECK(writer.status().replaced == 99);
  std::optional<Result<>> waited;
  writer.async_wait_acknowledged([&](Result<> outcome) { waited = outcome; });
  run_until([&] { return waited.has_value(); });
  CHECK(waited->error() == Error::samples_replaced);
  for (const std::uint32_t value : from_to(101, 150)) {
    REQUIRE(writer.write({2, value}));
    run_until([&] { return reader.status().replaced == value - 100; });
  }
  const auto newest = reader.take({.instance = instance_of(Count{2})});
  REQUIRE(newest);
  CHECK(newest->sample.value == 150);
  CHECK(newest->info.sequence_number == SequenceNumber{151});
  CHECK(newest->info.writer == writer.guid());
  CHECK(reader.take()->info.source_timestamp == stamp);
  CHECK(!reader.take());
}

TEST_CASE_METHOD(OneThread,
                 "the ends of instances are shown in order, displace nothing, and free their room") {
  NoteWriter writer{node, "t", {.timing = {.heartbeat_period = 1ms}}, keep_all};
  NoteReader reader{node, "t", {}, keep_newest};
  run_until([&] { return writer.matched() == 1; });
  std::uint64_t number = 0;
  for (const Note& note :
       {Note{"a", "1"}, Note{"b", "2"}, Note{"c", "3"}, Note{"d", "4"}, Note{"e", "5"}, Note{"f", "6"}}) {
    const bool disposes = number % 4 == 0;
    REQUIRE(writer.write(note));
    REQUIRE((disposes ? writer.dispose(note) : writer.unregister(note)));
    run_until([&] { return writer.is_acknowledged(); });
    const InstanceState state = disposes ? InstanceState::disposed : InstanceState::no_writers;
    CHECK(rows_of(reader) == std::vector<Row>{{number + 1, note.name.c_str(), std::string{note.text}, state},
                                              {number + 2, note.name.c_str(), "", state}});
    number += 2;
  }
  REQUIRE(writer.write({"e", "again"}));
  run_until([&] { return writer.is_acknowledged(); });
  NoteReader::Buffer buffer;
  const auto revived = reader.take(buffer);
  REQUIRE(revived);
  CHECK(revived->info.is_new_instance);
  CHECK(revived->info.disposed_generations == 1);
}

TEST_CASE_METHOD(OneThread, "a full reader holds the writer back, and keeps all that it has after closing") {
  CountWriter writer{node, "t", {}, keep_all};
  CountReader reader{node, "t", {}, keep_all};
  run_until([&] { return writer.matched() == 1; });
  std::uint32_t written = 0;
  for (int round = 0; round < 2; ++round) {
    for (int count = 0; count < 16; ++count) REQUIRE(writer.write({0, ++written}));
    std::optional<Error> outcome;
    writer.async_wait_acknowledged([&](Result<> result) { outcome = result.error(); });
    run_until([&] { return outcome == Error::none; });
  }
  for (int count = 0; count < 16; ++count) REQUIRE(writer.write({0, ++written}));
  settle();
  CHECK(writer.write({0, 0}).error() == Error::history_full);
  CHECK(!writer.is_acknowledged());
  node.close();
  CHECK(reader.error() == Error::closed);
  CHECK(take_all(reader) == from_to(1, 32));
}

using DeepRoom = Fixed<Capacity{.instances = 1, .samples = 300, .sample_bytes = 256}>;

TEMPLATE_TEST_CASE("many writes of mixed sizes that wait for the loop arrive whole and in order", "",
                   KeepAll<DeepRoom>, (KeepLast<300, DeepRoom>)) {
  OneThread loop;
  const auto writer = std::make_unique<ThreadSafeWriter<Note, TestType, Reliable, Udp>>(loop.node, "t");
  Reader<Note, History, Reliable, Udp> reader{loop.node, "t", {}, keep_all};
  std::vector<std::string> received;
  reader.on_sample([&](const Note& note, const SampleInfo& /*info*/) { received.emplace_back(note.text); });
  loop.run_until([&] { return writer->matched() == 1; });
  // The loop's runs end at their number of changes among the short texts, and at their bytes among the long.
  std::vector<std::string> written;
  for (std::size_t index = 0; index < 300; ++index) {
    written.push_back(std::to_string(index) + std::string(index < 150 ? index % 7 : 230 - index % 7, 'x'));
    REQUIRE(writer->write({"a", written.back()}));
  }
  loop.run_until([&] { return writer->is_acknowledged(); });
  CHECK(received == written);
}

TEST_CASE("only a long and dense stream is spared its wake-ups, and the loop then has a deadline") {
  WakeCoalescing coalescing{400};
  WakeCoalescing off{0};
  Instant now{1s};
  SequenceNumber last;
  const auto collect = [&](std::uint64_t count, Duration gap) {
    last = last + count;
    now += gap;
    for (WakeCoalescing* each : {&coalescing, &off}) each->note_collection(count, last, now);
    CHECK((off.wakes(last + 1) && off.deadline() == never));
    return !coalescing.wakes(last + 1);
  };
  for (int cycle = 0; cycle < 300; ++cycle) REQUIRE(!collect(3, 50us));
  CHECK(!collect(300, 10ms));
  CHECK(!collect(200, 100us));
  CHECK(collect(200, 100us));
  CHECK(coalescing.deadline() == now + 100us);
  CHECK(!coalescing.wakes(last + 99));
  CHECK(coalescing.wakes(last + 100));
  CHECK(!collect(0, 100us));
  CHECK(coalescing.deadline() == never);
}

TEST_CASE_METHOD(OneThread, "features see what threads write") {
  using Bytes = Raw<BoundedSequence<std::uint8_t, 8>>;
  const Bytes sample{{0, 1, 0, 0}};
  ThreadSafeWriter<Bytes, KeepAll<TransientLocal, Fixed<Capacity{.samples = 1}>>, Reliable, Udp, Deadline,
                   Lifespan>
      writer{node, "t", {.type_name = "bytes"}, Deadline{1ms}, Lifespan{1ms}};
  bool missed = false;
  writer.feature<Deadline>().on_missed([&](const DeadlineMissed&) { missed = true; });
  REQUIRE(writer.write(sample));
  CHECK(writer.write(sample).error() == Error::history_full);
  run_until([&] { return missed; });
  run_until([&] { return bool{writer.write(sample)}; });
}

TEST_CASE_METHOD(OneThread, "what was accepted is sent when the writer or its participant ends") {
  const bool writer_ends_first = GENERATE(true, false);
  CountReader reader{node, "t", {}, keep_all};
  std::optional<Node> sender{std::in_place, Udp{io, Range::localhost, ports()}};
  std::optional<CountWriter> writer{std::in_place, *sender, "t", WriterOptions{}, keep_all};
  run_until([&] { return writer->matched() == 1; });
  for (const std::uint32_t value : from_to(1, 16)) REQUIRE(writer->write({0, value}));
  if (writer_ends_first) {
    writer.reset();
    CHECK(sender->transport().native_handles().size() == 4);
  } else {
    sender.reset();
    CHECK(writer->write({}).error() == Error::closed);
  }
  run_until([&] { return reader.matched() == 0; });
  CHECK(take_all(reader) == from_to(1, 16));
}

TEST_CASE("endpoints share one handle, and may outlast the io_context or end in a callback") {
  std::optional<boost::asio::io_context> io{std::in_place};
  Node node{Udp{*io, Range::localhost, ports()}};
  std::optional<CountWriter> first{std::in_place, node, "t"};
  std::optional<CountReader> second{std::in_place, node, "t"};
  CHECK(node.transport().native_handles().size() == 5);
  first->on_match([&](const MatchEvent&) { first.reset(), second.reset(); });
  while (first) REQUIRE(io->run_one_for(60s) == 1);
  CHECK(node.transport().native_handles().size() == 4);

  CountWriter writer{node, "t"};
  io.reset();
  REQUIRE(writer.write({}));
  CHECK(eventually([&] { return node.poll(), writer.is_acknowledged(); }));
}

TEST_CASE("a write wakes a loop that has no other reason to") {
  Background loop{GENERATE(LoopKind::asio, LoopKind::strand, LoopKind::own)};
  StaticParticipant node{loop.transport(), {.prefix = {{0, 0, 1}}}};
  CountWriter one{node, "t"};
  CountWriter other{node, "t"};
  loop.start(node);
  std::atomic<int> rounds = 0;
  on_threads(4, [&](std::uint32_t index) {
    CountWriter& writer = index % 2 == 0 ? one : other;
    for (int round = 0; round < 250; ++round, ++rounds) {
      const auto written = writer.write({index, 0});
      if (!written || !eventually([&] { return writer.is_acknowledged(*written); })) return;
    }
  });
  loop.close();
  CHECK(rounds == 1000);
}

TEST_CASE("calls return while the loop is stuck in a callback") {
  Background loop{GENERATE(LoopKind::asio, LoopKind::own)};
  Node node{loop.transport()};
  CountWriter writer{node, "t", {}, keep_all};
  CountReader reader{node, "t", {}, keep_all};
  Reader<Count, History, Reliable, Udp> obstacle{node, "t"};
  std::atomic<int> stage = 0;
  obstacle.on_sample([&](const Count& count, const SampleInfo&) {
    if (count.value != 2) return;
    stage = 1;
    if (!eventually([&] { return stage == 2; })) stage = -1;
  });
  loop.start(node);
  CHECK(eventually([&] { return writer.matched() == 2; }));
  CHECK(writer.write({0, 1}));
  CHECK(eventually([&] { return writer.is_acknowledged(); }));
  CHECK(writer.write({0, 2}));
  CHECK(eventually([&] { return stage == 1; }));

  Values values = take_all(reader);
  CHECK(!values.empty());
  std::uint32_t written = 2;
  while (writer.write({0, written + 1})) ++written;
  CHECK(written == 17);
  CHECK(writer.write({}).error() == Error::history_full);
  CHECK(stage.exchange(2) == 1);

  CHECK(eventually([&] {
    for (const std::uint32_t value : take_all(reader)) values.push_back(value);
    return values.size() >= written;
  }));
  loop.close();
  CHECK(values == from_to(1, written));
}

TEST_CASE("several threads write and take: nothing is lost, doubled, reordered or allocated") {
  constexpr std::uint32_t producers = 3;
  constexpr std::uint32_t consumers = 3;
  constexpr std::uint32_t each = 1000;
  const LoopKind kind = GENERATE(LoopKind::asio, LoopKind::strand, LoopKind::own);
  Background sending{kind};
  Background receiving{kind};
  Node sender{sending.transport()};
  Node receiver{receiving.transport()};
  CountWriter writer{sender, "t", {}, keep_all};
  CountReader reader{receiver, "t", {}, keep_all};
  sending.start(sender);
  receiving.start(receiver);
  CHECK(eventually([&] { return writer.matched() == 1; }));

  // By sequence number: what the producers were told, and what the consumers saw.
  using Pairs = std::vector<std::pair<std::uint32_t, std::uint32_t>>;
  Pairs written(producers * each + 1);
  Pairs taken(written.size());
  std::atomic<std::size_t> heap_calls = 0;
  std::atomic<std::uint32_t> takes = 0;
  std::atomic<bool> is_ordered = true;
  on_threads(producers + consumers, [&](std::uint32_t index) {
    const std::size_t before = test::heap_calls();
    std::uint64_t last = 0;
    const auto note = [&](Pairs& into, SequenceNumber number, const Count& count) {
      if (std::exchange(last, number.value) >= number.value) is_ordered = false;
      into.at(number.value) = {count.key, count.value};
    };
    std::uint32_t value = 1;
    eventually([&] {
      for (; index < producers && value <= each; ++value) {
        const auto number = writer.write({index, value});
        if (!number) return false;
        note(written, *number, {index, value});
      }
      if (index < producers) return true;
      for (; const auto received = reader.take(); ++takes)
        note(taken, received->info.sequence_number, received->sample);
      return takes >= producers * each;
    });
    heap_calls += test::heap_calls() - before;
  });
  sending.close();
  receiving.close();
  CHECK(takes == producers * each);
  CHECK(taken == written);
  CHECK(is_ordered);
  CHECK(heap_calls == 0);

  const std::size_t before = test::heap_calls();
  const Values proof = from_to(1, 1);
  CHECK(test::heap_calls() > before);
}

TEST_CASE("when the participant closes under writing threads, each write is either refused or delivered") {
  const LoopKind kind = GENERATE(LoopKind::asio, LoopKind::own);
  const std::uint32_t close_after = GENERATE(1U, 20U, 200U);
  Background sending{kind};
  Background receiving{kind};
  Node sender{sending.transport()};
  Node receiver{receiving.transport()};
  CountWriter writer{sender, "t", {}, keep_all};
  Reader<Count, History, Reliable, Udp> reader{receiver, "t"};
  std::atomic<std::uint32_t> received = 0;
  reader.on_sample([&](const Count&, const SampleInfo&) { ++received; });
  sending.start(sender);
  receiving.start(receiver);
  CHECK(eventually([&] { return writer.matched() == 1; }));

  std::atomic<std::uint32_t> accepted = 0;
  on_threads(3, [&](std::uint32_t index) {
    if (index == 0) return eventually([&] { return accepted >= close_after; }), sending.close();
    for (Error error = Error::none; error != Error::closed; std::this_thread::yield()) {
      error = writer.write({index, 0}).error();
      if (error == Error::none) ++accepted;
    }
  });
  CHECK(eventually([&] { return received >= accepted; }));
  receiving.close();
  CHECK(received == accepted);
}

TEST_CASE("when the participant ends under taking threads, each sample that arrived is taken once") {
  const bool in_callback = GENERATE(true, false);
  const std::uint32_t end_after = GENERATE(1U, 20U, 200U);
  boost::asio::io_context io;
  std::optional<Node> node{std::in_place, Udp{io, Range::localhost, ports()}};
  Writer<Count, History, Reliable, Udp> writer{*node, "t", {}, keep_all};
  Reader<Count, History, Reliable, Udp> witness{*node, "t"};
  CountReader reader{*node, "t", {}, keep_all};
  std::uint32_t seen = 0;
  witness.on_sample([&](const Count&, const SampleInfo&) {
    if (++seen == end_after && in_callback) node->close();
  });
  REQUIRE(eventually([&] { return io.poll(), writer.matched() == 2; }));

  std::array<Values, 3> taken;
  std::uint32_t written = 0;
  std::uint64_t acknowledged = 0;
  on_threads(4, [&](std::uint32_t index) {
    if (index == taken.size()) {
      eventually([&] {
        while (writer.write({0, written + 1})) ++written;
        io.poll();
        if (writer.error() == Error::none && writer.is_acknowledged()) acknowledged = written;
        return seen >= end_after;
      });
      return node.reset();
    }
    for (bool is_last = false; !is_last; std::this_thread::yield()) {
      is_last = reader.error() == Error::closed;
      for (const std::uint32_t value : take_all(reader)) taken[index].push_back(value);
    }
  });
  Values all;
  for (const Values& values : taken) all.insert(all.end(), values.begin(), values.end());
  std::ranges::sort(all);
  CHECK(seen >= end_after);
  CHECK(all.size() >= acknowledged);
  CHECK(all == from_to(1, static_cast<std::uint32_t>(all.size())));
}

// CI runs this to show that its ThreadSanitizer can fail.
TEST_CASE_METHOD(OneThread, "a plain writer races", "[.race]") {
  Writer<Count, History, Reliable, Udp> writer{node, "t"};
  on_threads(2, [&](std::uint32_t index) { (void)writer.write({index, 0}); });
}
