#include <sys/wait.h>
#include <rtpskit/features/deadline.hpp>
#include <rtpskit/policies.hpp>
#include "allocations.hpp"
#include "threaded_support.hpp"

namespace {

/// A writer of two samples, whose reader has room for one and acknowledges no more.
struct Congested : TwoNodes {
  explicit Congested(Duration max_blocking_time) {
    WriterOptions options{.limits = {.max_samples = 2}};
    options.max_blocking_time = max_blocking_time;
    writer.emplace(robot, "t", options, keep_all);
    REQUIRE(writer->wait_matched(patience));
    REQUIRE(writer->write({0, 1}));
    REQUIRE(writer->wait_acknowledged(patience));
    REQUIRE(writer->write({0, 2}));
    REQUIRE(writer->write({0, 3}));
  }

  ParcelReader reader{station, "t", {.limits = {.max_samples = 1}}, keep_all};
  std::optional<ParcelWriter> writer;
};

}  // namespace

TEST_CASE_METHOD(TwoNodes,
                 "threads make, use and destroy threaded endpoints, and each sample is taken once") {
  constexpr std::uint32_t threads = 3;
  constexpr std::uint32_t each = 500;
  ParcelReader reader{station, "t", {}, keep_all};
  std::array<Values, threads> taken;
  std::atomic<int> faults = 0;
  on_threads(2 * threads, [&](std::uint32_t index) {
    if (index >= threads) {
      ParcelWriter writer{robot, "t", {}, keep_all};
      faults += writer.wait_matched(patience) ? 0 : 1;
      for (const std::uint32_t value : from_to((index - threads) * each + 1, (index - threads + 1) * each))
        faults += writer.write({index, value, std::to_string(value), {1, 2, 3}}) ? 0 : 1;
      faults += writer.wait_acknowledged(patience) ? 0 : 1;
      return;
    }
    while (taken[index].size() < each) {
      const auto received = reader.take(patience);
      if (!received) return;
      faults += received->sample.label == std::to_string(received->sample.value) ? 0 : 1;
      taken[index].push_back(received->sample.value);
    }
  });
  CHECK(faults == 0);
  Values values;
  for (const Values& part : taken) values.insert(values.end(), part.begin(), part.end());
  std::ranges::sort(values);
  CHECK(values == from_to(1, threads * each));
}

TEST_CASE_METHOD(TwoNodes, "a threaded endpoint's waits time out, and a bad one throws") {
  ParcelWriter writer{robot, "unread"};
  ParcelReader reader{station, "unwritten"};
  const Instant start = Udp::now();
  CHECK(reader.take(20ms).error() == Error::timed_out);
  CHECK(Udp::now() - start >= 20ms);
  CHECK(reader.take(-1s).error() == Error::timed_out);
  CHECK(!reader.take());
  CHECK(reader.wait_matched(1ms).error() == Error::timed_out);
  CHECK(writer.wait_matched(1ms).error() == Error::timed_out);
  CHECK_THROWS_AS((ParcelWriter{robot, ""}), SetupError);
  boost::asio::io_context io;
  CHECK_THROWS_AS((ThreadedParticipant{Udp{io, Range::localhost, ports()}}), std::invalid_argument);
  robot.close();
  CHECK_THROWS_AS((ParcelReader{robot, "late"}), SetupError);
}

TEST_CASE_METHOD(TwoNodes, "a burst through keep-last arrives whole, though its writer ends at once") {
  const bool ends_participant = GENERATE(false, true);
  ParcelReader reader{station, "t", {}, keep_all};
  ParcelWriter writer{robot, "t", {}, keep_newest};
  REQUIRE(writer.wait_matched(patience));
  for (const std::uint32_t value : from_to(1, 500)) REQUIRE(writer.write(of_size(value, 4096)));
  ends_participant ? robot.close() : writer.close();
  CHECK(take_values(reader, 500) == from_to(1, 500));
}

TEST_CASE_METHOD(TwoNodes, "writes in a batch share datagrams, and do not wait for its end") {
  ParcelReader reader{station, "t", {}, keep_all};
  ParcelWriter writer{robot, "t", {}, keep_all};
  REQUIRE(writer.wait_matched(patience));
  const auto sent = [&] {
    return robot.locked([](auto& plain) { return plain.transport().counters().sent; });
  };
  const std::uint64_t before = sent();
  const ThreadedBatch batch = robot.batch();
  // The lock keeps the I/O thread from sending them one by one.
  REQUIRE(writer.locked([](auto& plain) {
    for (const std::uint32_t value : from_to(1, 499)) CHECK(plain.write({0, value}));
  }));
  REQUIRE(writer.write({0, 500}));
  CHECK(take_values(reader, 500) == from_to(1, 500));
  CHECK(sent() - before < 250);
}

TEST_CASE_METHOD(TwoNodes,
                 "a long history that is full refills as it is taken, and a dense batch leaves whole") {
  constexpr std::uint32_t room = 3000;
  ParcelReader reader{station, "t", {.limits = {.max_samples = room}}, keep_all};
  ParcelWriter writer{robot, "t", {}, keep_all};
  REQUIRE(writer.wait_matched(patience));
  const ThreadedBatch batch = robot.batch();
  for (const std::uint32_t value : from_to(1, 3 * room)) REQUIRE(writer.write({value / room, value}));
  const auto is_full = [&] {
    bool full = false;
    return reader.locked([&](auto& plain) { full = plain.size() == room; }) && full;
  };
  REQUIRE(eventually(is_full));
  // One take makes room for the sample that a selective take then waits for.
  CHECK(take_values(reader, 1) == Values{1});
  const Select of_second_key{.instance = instance_of(Parcel{1})};
  for (const std::uint32_t value : {room, room + 1}) {
    const auto received = reader.take(patience, of_second_key);
    REQUIRE(received);
    CHECK(received->sample.value == value);
  }
  CHECK(take_values(reader, room - 2) == from_to(2, room - 1));
  CHECK(take_values(reader, 2 * room - 1) == from_to(room + 2, 3 * room));
}

TEST_CASE("a write to a full history waits for room, and other threads go on meanwhile") {
  Congested full{infinite};
  auto written = blocked_in([&] { return full.writer->write({0, 4}); });
  ParcelWriter other{full.robot, "other", {}, keep_all};
  ParcelReader of_other{full.station, "other", {}, keep_all};
  REQUIRE(other.wait_matched(patience));
  REQUIRE(other.write({0, 7}));
  CHECK(take_values(of_other, 1) == Values{7});
  CHECK(written.wait_for(0s) == std::future_status::timeout);
  CHECK(take_values(full.reader, 4) == from_to(1, 4));
  CHECK(written.get());
}

TEST_CASE("a write to a full history gives up after max_blocking_time") {
  Congested full{30ms};
  const Instant start = Udp::now();
  CHECK(full.writer->write({0, 4}).error() == Error::history_full);
  CHECK(Udp::now() - start >= 30ms);
  CHECK(full.writer->wait_acknowledged(1ms).error() == Error::timed_out);
  CHECK(take_values(full.reader, 3) == from_to(1, 3));
}

TEST_CASE("calls that wait get closed when their participant closes or their endpoint is destroyed") {
  const bool closes_participant = GENERATE(false, true);
  Congested full{infinite};
  std::optional<ParcelReader> idle{std::in_place, full.robot, "unwritten"};
  ParcelWriter& writer = *full.writer;
  ParcelReader& reader = *idle;
  std::array waits{blocked_in([&] {
                     return writer.write({0, 4}).error();
                   }),
                   blocked_in([&] { return writer.wait_acknowledged(infinite).error(); }),
                   blocked_in([&] { return reader.wait_matched(infinite).error(); }),
                   blocked_in([&] { return reader.take(infinite).error(); })};
  if (closes_participant) {
    full.robot.close();
    CHECK(writer.error() == Error::closed);
    CHECK(writer.write({}).error() == Error::closed);
  } else {
    full.writer.reset();
    idle.reset();
  }
  for (std::future<Error>& wait : waits) CHECK(wait.get() == Error::closed);
}

TEST_CASE("a threaded reader outlives its participant, and keeps what had arrived") {
  std::optional<ThreadedParticipant> node{std::in_place, Range::localhost, ports()};
  ParcelReader reader{*node, "t", {}, keep_all};
  ParcelWriter writer{*node, "t", {}, keep_all};
  REQUIRE(writer.wait_matched(patience));
  REQUIRE(writer.write({0, 1}));
  REQUIRE(writer.write({0, 2}));
  REQUIRE(writer.wait_acknowledged(patience));
  node.reset();
  CHECK(take_values(reader, 1) == Values{1});
  reader.close();
  CHECK(reader.take(patience).error() == Error::closed);
  CHECK(reader.matched() == 0);
}

TEST_CASE("a stuck callback stops neither announcements nor acknowledgements") {
  ParticipantOptions brief;
  brief.lease = 1s;
  brief.announcement_period = 100ms;
  ThreadedParticipant robot{Range::localhost, ports()};
  ThreadedParticipant station{Range::localhost, ports(), brief};
  Gate gate;
  Record<std::uint32_t> shown;
  std::atomic<int> losses = 0;
  robot.on_participant_lost([&](const ParticipantInfo&, LossReason reason) {
    losses += reason != LossReason::said_farewell ? 1 : 0;
  });
  ParcelWriter writer{robot, "t", {}, keep_all};
  ParcelReader reader{station, "t", {.limits = {.max_samples = 9}}, keep_all};
  reader.on_sample([&](const Parcel& parcel) {
    gate.pass();
    shown.add(parcel.value);
  });
  CHECK(writer.wait_matched(patience));
  for (const std::uint32_t value : from_to(1, 10)) CHECK(writer.write({0, value}));
  CHECK(writer.wait_acknowledged(patience));
  // The history is full, so the reader holds this one back.
  CHECK(writer.write({0, 11}));
  CHECK(writer.wait_acknowledged(1500ms).error() == Error::timed_out);
  CHECK(losses == 0);
  gate.open();
  CHECK(shown.await(11) == from_to(1, 11));
  robot.on_participant_lost(nullptr);
}

TEST_CASE_METHOD(TwoNodes, "under keep-last a quick callback gets a whole burst, and a slow one the newest") {
  Gate gate;
  Record<std::uint32_t> shown;
  ParcelWriter writer{robot, "t", {}, keep_all};
  ParcelReader reader{station, "t", {}, keep_newest};
  reader.on_sample([&](const Parcel& parcel) {
    if (parcel.value == 101) gate.pass();
    shown.add(parcel.value);
  });
  REQUIRE(writer.wait_matched(patience));
  const auto write_at_once = [&](const Values& values) {
    // While the station is locked, it all waits in the socket.
    std::promise<void> written;
    Gate locked;
    locked.open();
    std::thread holder{[&] { station.locked([&](auto&) { locked.pass(), written.get_future().wait(); }); }};
    CHECK(locked.was_reached());
    for (const std::uint32_t value : values) CHECK(writer.write({0, value}));
    written.set_value();
    holder.join();
    CHECK(writer.wait_acknowledged(patience));
  };
  write_at_once(from_to(1, 100));
  CHECK(shown.await(100) == from_to(1, 100));

  write_at_once(from_to(101, 150));
  CHECK(gate.was_reached());
  std::this_thread::sleep_for(2 * detail::CallbackBacklog::max_excess_time);
  gate.open();
  const Values values = shown.await(102);
  CHECK(Values(values.begin() + 100, values.end()) == Values{101, 150});
  CHECK(reader.status().replaced == 48);
}

TEST_CASE_METHOD(TwoNodes, "a callback may write, take, and destroy its endpoint or its participant") {
  const bool ends_participant = GENERATE(false, true);
  std::optional<ThreadedParticipant> node{std::in_place, Range::localhost, ports()};
  std::optional<ParcelReader> reader{std::in_place, *node, "in", ReaderOptions{}, keep_all};
  ParcelWriter input{robot, "in", {}, keep_all};
  ParcelReader output{station, "out", {}, keep_all};
  // Only the callback owns this writer, so it ends with that.
  auto forward = std::make_unique<ParcelWriter>(*node, "out", WriterOptions{}, keep_all);
  REQUIRE(forward->wait_matched(patience));
  REQUIRE(input.wait_matched(patience));
  std::atomic<bool> has_returned = false;
  reader->on_sample([&, forward = std::move(forward)](const Parcel& first) {
    const auto second = reader->take(patience);
    (void)forward->write({0, first.value + (second ? second->sample.value : 0)});
    reader.reset();
    if (ends_participant) node.reset();
    has_returned = true;
  });
  for (const std::uint32_t value : Values{3, 4, 5}) REQUIRE(input.write({0, value}));
  CHECK(take_values(output, 1) == Values{7});
  CHECK(eventually([&] { return has_returned && input.matched() == 0 && output.matched() == 0; }));
  CHECK(!output.take());
}

TEST_CASE_METHOD(TwoNodes, "whatever ends a callback's use waits for the call that is running") {
  const int ending = GENERATE(0, 1, 2);
  Gate gate;
  std::atomic<int> calls = 0;
  ParcelWriter writer{robot, "t", {}, keep_all};
  std::optional<ParcelReader> reader{std::in_place, station, "t", ReaderOptions{}, keep_all};
  reader->on_sample([&](const Parcel&) { gate.pass(), ++calls; });
  REQUIRE(writer.wait_matched(patience));
  REQUIRE((writer.write({}) && writer.write({}) && writer.wait_acknowledged(patience)));
  REQUIRE(gate.was_reached());
  auto ended = blocked_in([&] {
    if (ending == 0) reader.reset();
    if (ending == 1) reader->on_sample(nullptr);
    if (ending == 2) station.close();
    return calls.load();
  });
  gate.open();
  CHECK(ended.get() == 1);
  if (reader) CHECK(reader->take());
}

TEST_CASE_METHOD(TwoNodes, "an exception from a callback is counted and logged, and costs no other sample") {
  Record<std::string> errors;
  set_log_handler([&](LogLevel level, std::string_view line) {
    if (level == LogLevel::error) errors.add(std::string{line});
  });
  Record<std::uint32_t> shown;
  ParcelWriter writer{robot, "t", {}, keep_all};
  ParcelReader reader{station, "t", {}, keep_all};
  reader.on_sample([&](const Parcel& parcel) {
    if (parcel.value == 2) throw std::runtime_error{"no such robot"};
    shown.add(parcel.value);
  });
  CHECK(writer.wait_matched(patience));
  for (const std::uint32_t value : from_to(1, 3)) CHECK(writer.write({0, value}));
  CHECK(shown.await(2) == Values{1, 3});
  set_log_handler(nullptr);
  CHECK(station.callback_exceptions() == 1);
  CHECK(errors.items() == std::vector<std::string>{R"(reader of "t": a callback threw "no such robot")"});
}

TEST_CASE_METHOD(TwoNodes, "events reach callbacks that are set late, and notices keep their place") {
  const bool has_sample_callback = GENERATE(false, true);
  Record<MatchEvent> matches;
  Record<MismatchEvent> mismatches;
  Record<GuidPrefix> discovered;
  Record<bool> validity;
  ParcelWriter writer{robot, "t", {}, keep_all};
  ParcelReader reader{station, "t", {}, keep_all};
  ParcelReader durable{station, "t", {}, RuntimeHistory{.durability = DurabilityKind::transient_local}};
  REQUIRE(writer.wait_matched(patience));
  REQUIRE(eventually([&] { return writer.status().mismatches == 1; }));
  writer.on_match([&](const MatchEvent& event) { matches.add(event); });
  writer.on_mismatch([&](const MismatchEvent& event) { mismatches.add(event); });
  robot.on_participant_discovered([&](const ParticipantInfo& info) { discovered.add(info.guid.prefix); });
  CHECK(matches.await(1).at(0).remote == reader.guid());
  CHECK(mismatches.await(1).at(0).remote == durable.guid());
  CHECK(mismatches.items().at(0).policy == QosPolicyId::durability);
  CHECK(discovered.await(1) == std::vector{station.guid().prefix});
  robot.on_participant_discovered(nullptr);

  const auto note = [&](const Parcel&, const SampleInfo& info) { validity.add(info.valid_data); };
  if (has_sample_callback) reader.on_sample(note);
  reader.on_instance_end(note);
  REQUIRE((writer.write({1}) && writer.dispose({1})));
  const std::vector expected = has_sample_callback ? std::vector{true, false} : std::vector{false};
  CHECK(validity.await(expected.size()) == expected);
  reader.close();
  CHECK(!matches.await(2).at(1).matched);
}

TEST_CASE_METHOD(TwoNodes,
                 "views stay valid in a buffer and in a callback, and features call back unlocked") {
  Record<std::string> texts;
  std::atomic<bool> has_missed = false;
  ThreadedWriter<Note, KeepAll<>, Reliable, Deadline> writer{robot, "t", {}, Deadline{10ms}};
  ThreadedReader<Note> reader{station, "t"};
  const auto missed = writer.deferred([&](const auto&) { has_missed = writer.error() == Error::none; });
  REQUIRE(writer.locked([&](auto& plain) { plain.template feature<Deadline>().on_missed(missed); }));
  REQUIRE(writer.wait_matched(patience));
  REQUIRE((writer.write({"a", "first"}) && writer.write({"a", "second"})));
  ThreadedReader<Note>::Buffer buffer;
  const auto first = reader.take(buffer, patience);
  reader.on_sample([&](const Note& note) {
    reader.close();
    texts.add(std::string{note.text});
  });
  CHECK(texts.await(1) == std::vector<std::string>{"second"});
  REQUIRE(first);
  CHECK(first->sample.text == "first");
  CHECK(eventually([&] { return has_missed.load(); }));
}

TEST_CASE("a forked child may destroy its copy of a threaded participant, which ends nothing") {
  ThreadedParticipant station{Range::localhost, ports()};
  ParcelReader reader{station, "t", {}, keep_all};
  std::optional<ThreadedParticipant> robot{std::in_place, Range::localhost, ports()};
  std::optional<ParcelWriter> writer{std::in_place, *robot, "t", WriterOptions{}, keep_all};
  REQUIRE(writer->wait_matched(patience));
  const pid_t child = ::fork();
  if (child == 0) {
    ::alarm(60);
    writer.reset();
    robot.reset();
    ::_exit(0);
  }
  int status = -1;
  REQUIRE(::waitpid(child, &status, 0) == child);
  CHECK(status == 0);
  REQUIRE(writer->write({0, 1}));
  CHECK(take_values(reader, 1) == Values{1});
}

TEST_CASE_METHOD(TwoNodes, "real-time calls return, and allocate nothing, while the participant is locked") {
  using Room = KeepAll<Fixed<Capacity{.instances = 1, .samples = 4, .sample_bytes = 64}>>;
  Record<MatchEvent> matches;
  RealTimeWriter<Note, Room, Reliable> writer{robot, "t"};
  RealTimeReader<Note, Room, Reliable> reader{robot, "t"};
  reader.on_match([&](const MatchEvent& event) { matches.add(event); });
  REQUIRE(writer.wait_matched(patience));
  REQUIRE(writer.write({"a", "first"}));
  REQUIRE(eventually([&] { return writer.is_acknowledged(); }));
  CHECK(matches.await(1).at(0).remote == writer.guid());

  decltype(reader)::Buffer buffer;
  const auto use_both = [&] {
    const std::size_t before = test::heap_calls();
    const auto first = reader.take(buffer);
    return first && first->sample.text == "first" && writer.write({"a", "second"}) && writer.matched() == 1 &&
           writer.error() == Error::none && test::heap_calls() == before;
  };
  std::future<bool> used;
  CHECK(robot.locked([&](auto&) {
    used = std::async(std::launch::async, use_both);
    return used.wait_for(patience) == std::future_status::ready;
  }));
  CHECK(used.get());
  REQUIRE(eventually([&] { return writer.is_acknowledged(); }));
  robot.close();
  CHECK(writer.write({"a", "late"}).error() == Error::closed);
  const auto second = reader.take(buffer);
  REQUIRE(second);
  CHECK(second->sample.text == "second");
}

TEST_CASE("threads close endpoints and their participant under each other's calls") {
  const std::uint32_t closing_round = GENERATE(range(1U, 9U));
  ThreadedParticipant node{Range::localhost, ports()};
  ParcelWriter shared{node, "t", {.limits = {.max_samples = 8}}, keep_all};
  std::atomic<int> faults = 0;
  const auto expect = [&](Error error, Error other) {
    faults += error == Error::none || error == Error::closed || error == other ? 0 : 1;
  };
  on_threads(4, [&](std::uint32_t index) {
    for (std::uint32_t round = 0; shared.error() == Error::none; ++round) try {
        ParcelWriter writer{node, "t", {}, keep_newest};
        ParcelReader reader{node, "t", {}, keep_all};
        reader.on_sample([&](const Parcel& parcel) {
          if (parcel.value == 1) expect(writer.write({index, 2}).error(), Error::none);
          if (parcel.value == 2) round % 2 == 0 ? writer.close() : reader.close();
        });
        expect(writer.wait_matched(patience).error(), Error::none);
        const std::unique_ptr<ThreadedBatch> batch{index == 0 ? new auto{node.batch()} : nullptr};
        expect(writer.write(of_size(1, 100'000)).error(), Error::none);
        expect(shared.write(of_size(1, 100'000)).error(), Error::history_full);
        expect(reader.take(1ms).error(), Error::timed_out);
        if (round >= closing_round) node.close();
      } catch (const SetupError& refusal) {
        expect(refusal.error(), Error::none);
      }
  });
  CHECK(faults == 0);
  CHECK(node.callback_exceptions() == 0);
}

TEST_CASE_METHOD(TwoNodes, "a threaded reader applies a history policy that decides by the sample") {
  struct KeepSinceTen : KeepAll<> {
    using KeepAll::admit;
    static policies::Admission admit(const policies::Occupancy& history, const Parcel& sample,
                                     Duration /*oldest_age*/) {
      return sample.value == 10 && history.samples > 0 ? policies::Admission::replace_oldest : admit(history);
    }
  };
  ThreadedReader<Parcel, KeepSinceTen> reader{station, "t"};
  ParcelWriter writer{robot, "t", {}, keep_all};
  REQUIRE(writer.wait_matched(patience));
  for (const std::uint32_t value : from_to(8, 11)) REQUIRE(writer.write({0, value}));
  REQUIRE(writer.wait_acknowledged(patience));
  CHECK(take_values(reader, 2) == Values{10, 11});
}
