#include <rtpskit/features/loss_events.hpp>
#include "script.hpp"

struct Frame {
  std::string_view label;
  std::span<const std::uint8_t> pixels;
};
BOOST_DESCRIBE_STRUCT(Frame, (), (label, pixels))

TEST_CASE_METHOD(Script, "changes can be added, looked at and removed") {
  CountWriter<KeepAll<TransientLocal>> writer{node, "t"};
  write_all(writer, {10, 20, 30});
  const CacheChange* second = writer.get_change({2});
  REQUIRE(second != nullptr);
  CHECK(std::ranges::equal(second->payload(), serialized(Count{0, 20})));
  CHECK(writer.remove_change({2}));
  CHECK_FALSE(writer.remove_change({2}));
  CHECK(writer.remove_change({1}));
  CHECK(writer.get_change({2}) == nullptr);
  CHECK(writer.first() == SequenceNumber{3});
  write_all(writer, {40});
  CHECK(writer.remove_change({4}));
  write_all(writer, {50});
  match(writer, {.durable = true});
  CHECK(ack(3) == "DATA(3) GAP(4<5) DATA(5) HB(3..5)");
}

TEST_CASE_METHOD(Script, "a change's status for a reader goes through all five") {
  using enum ChangeForReaderStatus;
  CountWriter<> writer{
      node, "t", {.timing = {.nack_response_delay = 5ms, .nack_suppression_duration = 10ms}}};
  match(writer);
  write_all(writer, {1, 2});
  const auto status = [&](std::uint64_t number) { return writer.status_for(remote(), {number}); };
  CHECK(status(1) == unsent);
  ack(1);
  CHECK(status(1) == underway);
  advance(10ms);
  CHECK(status(1) == unacknowledged);
  ack(2, {2});
  CHECK(status(1) == acknowledged);
  CHECK(status(2) == requested);
  CHECK(status(3) == unsent);
  CHECK(writer.is_acknowledged(SequenceNumber{1}));
  CHECK_FALSE(writer.is_acknowledged(SequenceNumber{2}));
  advance(5ms);
  CHECK(status(2) == underway);
  CHECK_FALSE(writer.status_for({}, {1}));
}

TEST_CASE_METHOD(Script, "a change's status from a writer goes through all four") {
  using enum ChangeFromWriterStatus;
  CountReader<> reader{node, "t"};
  match(reader);
  const auto statuses = [&] {
    std::vector<ChangeFromWriterStatus> all;
    for (const std::uint32_t number : from_to(1, 6)) all.push_back(*reader.status_from(remote(), {number}));
    return all;
  };
  data(1);
  data(4);
  heartbeat(1, 5);
  CHECK(statuses() == std::vector{received, missing, missing, received, missing, unknown});
  heartbeat(4, 5);
  CHECK(statuses() == std::vector{received, lost, lost, received, missing, unknown});
  gap(5, 6);
  CHECK(statuses() == std::vector{unknown, unknown, unknown, unknown, lost, unknown});
}

TEST_CASE_METHOD(TwoHosts,
                 "waiting for acknowledgement ends at once, at its timeout, or when the reader leaves") {
  std::optional<CountWriter<>> writer{std::in_place, a, "t"};
  const CountReader<> reader{b, "t"};
  await_match(*writer);
  const auto wait = [&](Duration timeout, auto meanwhile) {
    write_all(*writer, {1});
    std::optional<Error> outcome;
    const Instant start = network.now();
    writer->async_wait_acknowledged(timeout, [&](Result<> result) { outcome = result.error(); });
    meanwhile();
    REQUIRE(network.run_until([&] { return outcome.has_value(); }, 1min));
    return std::pair{*outcome, network.now() - start};
  };
  const auto nothing = [] {};
  CHECK(wait(1s, nothing) == std::pair{Error::none, Duration{200us}});
  network.kill(b.transport().host());
  CHECK(wait(70ms, nothing) == std::pair{Error::timed_out, Duration{70ms}});
  SECTION("the reader leaves") {
    CHECK(wait(infinite, nothing).first == Error::reader_left);
    CHECK(writer->status().left_behind == 1);
  }
  SECTION("the writer does") {
    CHECK(wait(infinite, [&] { writer.reset(); }).first == Error::closed);
  }
}

TEST_CASE_METHOD(TwoHosts, "a reader that leaves acknowledges what it has") {
  CountWriter<> writer{a, "t"};
  std::optional<CountReader<>> reader{std::in_place, b, "t"};
  reader->on_sample([&](const Count&, const SampleInfo&) { reader.reset(); });
  await_match(writer);
  write_all(writer, {1});
  settle();
  CHECK(writer.matched() + writer.status().left_behind == 0);
}

TEST_CASE_METHOD(TwoHosts, "several readers can be waited on at once, by several waits") {
  CountWriter<> writer{a, "second"};
  CountReader<> first{b, "first"};
  CountReader<KeepLast<1>, BestEffort> second{b, "second"};
  await_match(writer);
  std::vector<std::string> outcomes;
  const auto note = [&](Result<std::size_t> ready) {
    outcomes.push_back(ready ? std::to_string(*ready) : to_string(ready.error()));
  };
  b.async_wait_any(2s, note, first);
  b.async_wait_any(infinite, note, first, second);
  b.async_wait_any(10ms, note, second);
  network.run_for(10ms);
  CHECK(outcomes.size() == 1);
  write_all(writer, {1});
  network.run_for(1ms);
  b.async_wait_any(1s, note, second, first);
  network.run_for(2s);
  CHECK(outcomes == std::vector<std::string>{"the time ran out", "1", "0", "the time ran out"});
}

TEST_CASE_METHOD(TwoHosts, "a loan points into the history, and holds its room until it is returned") {
  Writer<Frame, KeepAll<>, Reliable, Simulated> writer{a, "t", {.type_name = "Frame"}};
  Reader<Frame, KeepLast<1, Fixed<Capacity{.sample_bytes = 100}>>, Reliable, Simulated> reader{
      b, "t", {.type_name = "Frame"}};
  await_match(writer);
  const std::array<std::uint8_t, 3> pixels{1, 2, 3};
  REQUIRE(writer.write({"first", pixels}));
  settle();
  auto loan = reader.loan();
  REQUIRE(loan);
  const auto* inside = reinterpret_cast<const std::uint8_t*>(&reader);
  CHECK(std::less{}(inside, loan->sample.pixels.data()));
  CHECK(std::less{}(loan->sample.pixels.data(), inside + sizeof reader));

  REQUIRE(writer.write({"later", pixels}));
  settle();
  CHECK(reader.size() == 0);
  CHECK(loan->sample.label == "first");
  CHECK(std::ranges::equal(loan->payload.bytes(), serialized(Frame{"first", pixels})));
  loan.reset();
  settle();
  std::string label;
  reader.on_sample([&](const Frame& frame, const SampleInfo&) { label = frame.label; });
  settle();
  CHECK(label == "later");
}

TEST_CASE_METHOD(TwoHosts, "samples can be selected by instance and state, and tell their generation") {
  CountWriter<> writer{a, "t"};
  CountReader<> reader{b, "t"};
  await_match(writer);
  const KeyHash one = instance_of(Count{1, 0});
  write_all(writer, {10}, 1);
  write_all(writer, {20}, 2);
  REQUIRE(writer.dispose({1, 0}));
  write_all(writer, {11}, 1);
  REQUIRE(writer.unregister({2, 0}));
  settle();
  CHECK(reader.instance_state(one) == InstanceState::alive);
  CHECK_FALSE(reader.instance_state(instance_of(Count{9, 0})));

  const auto next = [&](const Select& select) {
    const auto received = reader.take(select);
    if (!received) return std::string{"none"};
    const SampleInfo& info = received->info;
    return (info.valid_data ? std::to_string(received->sample.value) : to_string(info.instance_state)) +
           " g" + std::to_string(info.disposed_generations) + (info.is_new_instance ? " new" : "");
  };
  CHECK(reader.read([](const Count&, const SampleInfo&) {}, {.instance_state = InstanceState::no_writers}) ==
        1);
  CHECK(next({.unread = true, .instance = instance_of(Count{2, 0})}) == "none");
  for (const char* expected : {"10 g0 new", "disposed g0", "11 g1", "none"})
    CHECK(next({.notices = true, .instance = one}) == expected);
  CHECK(next({}) == "20 g0");
}

TEST_CASE_METHOD(TwoHosts, "resource limits refuse at the writer, and are reported at a best-effort reader") {
  CountWriter<KeepAll<TransientLocal>> writer{
      a, "t", {.limits = {.max_samples = 5, .max_instances = 3, .max_samples_per_instance = 2}}};
  CountReader<KeepAll<>, BestEffort, LossEvents> reader{
      b, "t", {.limits = {.max_instances = 2, .max_samples_per_instance = 1}}};
  std::uint32_t rejected = 0;
  reader.feature<LossEvents>().on_rejected([&](const ReaderStatus& status) { rejected = status.no_room; });
  await_match(writer, reader);
  write_all(writer, {1, 2}, 1);
  CHECK(writer.write({1, 0}).error() == Error::history_full);
  write_all(writer, {3, 4}, 2);
  write_all(writer, {5}, 3);
  CHECK(writer.write({4, 0}).error() == Error::too_many_instances);
  CHECK(writer.write({3, 0}).error() == Error::history_full);
  settle();
  CHECK(take_all(reader) == Values{1, 3});
  CHECK(rejected == 3);
  CHECK(setup_error([&] {
          CountReader<KeepLast<3>>{b, "t", {.limits = {.max_samples_per_instance = 2}}};
        }) == Error::invalid_limits);
}

TEST_CASE_METHOD(Script, "a loss is an event for those who want one") {
  CountReader<KeepAll<>, BestEffort, LossEvents> reader{node, "t"};
  std::vector<std::uint64_t> totals;
  reader.feature<LossEvents>().on_lost([&](const ReaderStatus& status) { totals.push_back(status.lost); });
  match(reader);
  for (const unsigned number : {1U, 4U, 5U, 7U}) data(number);
  CHECK(totals == std::vector<std::uint64_t>{2, 3});
}

TEST_CASE_METHOD(TwoHosts, "run-time policies behave as the compiled ones") {
  using AnyWriter = CountWriter<RuntimeHistory, RuntimeReliability>;
  using AnyReader = CountReader<RuntimeHistory, RuntimeReliability>;
  const RuntimeHistory durable{.depth = 2, .durability = DurabilityKind::transient_local};
  AnyWriter writer{a, "t", {}, durable};
  write_all(writer, {1, 2, 3});
  AnyReader all{b, "t", {}, RuntimeHistory{HistoryKind::keep_all, 1, DurabilityKind::transient_local}};
  AnyReader newest{b, "t", {}, RuntimeReliability{ReliabilityKind::best_effort}};
  AnyReader demanding{b, "t", {}, RuntimeHistory{.durability = DurabilityKind::persistent}};
  const CountReader<KeepAll<Transient>> also_demanding{b, "t"};
  settle();
  write_all(writer, {4, 5});
  settle();
  CHECK(take_all(all) == Values{2, 3, 4, 5});
  CHECK(take_all(newest) == Values{5});
  CHECK(all.status_from(writer.guid(), {5}) == ChangeFromWriterStatus::received);
  CHECK(demanding.status().mismatches + also_demanding.status().mismatches == 2);

  CHECK(setup_error([&] {
          AnyWriter{a, "t", {}, RuntimeHistory{.durability = DurabilityKind::transient}};
        }) == Error::unsupported_durability);
  CHECK(setup_error([&] { AnyReader{a, "t", {}, RuntimeHistory{.depth = 0}}; }) == Error::invalid_limits);
  CHECK(setup_error([&] {
          CountWriter<RuntimeHistory, StatelessReliable>{a, "t", {}, RuntimeHistory{HistoryKind::keep_all}};
        }) == Error::stateless_keep_all);
}

TEST_CASE_METHOD(TwoHosts, "a reader with room for one key takes them in turn, or all through a callback") {
  CountWriter<> writer{a, "t"};
  CountReader<KeepAll<Fixed<Capacity{.instances = 1}>>> reader{b, "t"};
  await_match(writer);
  Values seen;
  const bool by_callback = GENERATE(true, false);
  if (by_callback)
    reader.on_sample([&](const Count& sample, const SampleInfo&) { seen.push_back(sample.value); });
  for (const std::uint32_t key : from_to(1, 5)) {
    write_all(writer, {key}, key);
    if (!by_callback) REQUIRE(writer.dispose({key, 0}));
  }
  for (int round = 0; round < 10; ++round) {
    settle();
    for (const std::uint32_t value : take_all(reader)) seen.push_back(value);
  }
  CHECK(seen == from_to(1, 5));
}
