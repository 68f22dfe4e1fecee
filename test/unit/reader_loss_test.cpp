#include <rtpskit/features/ownership.hpp>
#include "script.hpp"

namespace {

using Lines = std::vector<std::string>;

/// Collects the log, as in `warning: text`.
struct Logged : Script {
  Logged() {
    set_log_level(LogLevel::info);
    set_log_handler([this](LogLevel level, std::string_view line) {
      lines.push_back(to_string(level) + ": " + std::string{line});
    });
  }
  Logged(const Logged&) = delete;
  Logged& operator=(const Logged&) = delete;
  ~Logged() {
    set_log_handler(nullptr);
    set_log_level(LogLevel::warning);
  }

  std::ptrdiff_t lines_with(std::string_view start, std::string_view text) const {
    return std::ranges::count_if(lines, [&](const std::string& line) {
      return line.starts_with(start) && line.find(text) != std::string::npos;
    });
  }

  /// Ends the match as an expired lease does.
  void lose_by_silence() {
    node.dispatcher().unmatch_all(remote(), true);
    advance();
  }

  void receive_all(const Values& numbers) {
    for (const std::uint32_t number : numbers) data(number);
  }

  /// Values, with 0 for a notice. It lets the loop run after each.
  template <class AnyReader>
  Values take_with_notices(AnyReader& reader) {
    Values values;
    for (; const auto received = reader.take({.notices = true}); advance())
      values.push_back(received->sample.value);
    return values;
  }

  Lines lines;
};

struct Picture {
  std::array<std::uint8_t, 9'000'000> pixels;
};
BOOST_DESCRIBE_STRUCT(Picture, (), (pixels))

}  // namespace

TEST_CASE_METHOD(Logged, "what waits behind a gap is shown before the news that its writer has left") {
  CountReader<> reader{node, "t"};
  Lines events;
  reader.on_sample(
      [&](const Count& sample, const SampleInfo&) { events.push_back(std::to_string(sample.value)); });
  reader.on_instance_end([&](const Count&, const SampleInfo&) { events.emplace_back("end"); });
  match(reader);
  reader.on_match([&](const MatchEvent&) { events.emplace_back("left"); });
  heartbeat(1, 0);
  receive_all({1, 3, 6});
  heartbeat(1, 7);
  unmatch();
  CHECK(events == Lines{"1", "3", "6", "left", "end"});
  CHECK(reader.status().lost == 4);
  CHECK(lines_with("warning", "their writer left") == 1);
}

TEST_CASE_METHOD(Logged, "what waits for room outlives its writer, and the end of its instance comes last") {
  const auto check = [&](auto& reader) {
    match(reader);
    heartbeat(1, 0);
    receive_all({1, 2, 3, 5});
    unmatch();
    CHECK(reader.matched() == 0);
    advance(1h);
    CHECK(reader.size() == 2);
    CHECK(take_with_notices(reader) == Values{1, 2, 3, 5, 0});
    CHECK(reader.status().lost == 1);
  };
  CountReader<> on_heap{node, "t", {.limits = {.max_samples = 2}}};
  CountReader<KeepAll<Fixed<Capacity{.instances = 1, .samples = 2, .reordered = 2}>>> fixed{node, "t"};
  check(on_heap);
  check(fixed);
}

TEST_CASE_METHOD(Logged, "a departed writer gives its room to a new one, and what it held is counted") {
  CountReader<KeepAll<Fixed<Capacity{.instances = 1, .samples = 2, .matches = 1}>>> reader{node, "t"};
  match(reader);
  receive_all({1, 2, 3});
  unmatch();
  match(reader, {.key = 2});
  CHECK(reader.matched() == 1);
  CHECK(reader.status().lost == 1);
}

TEST_CASE_METHOD(Logged, "a keep-all reader waits a while for a silent writer to fill its gaps") {
  std::optional<CountReader<>> reader{std::in_place, node, "t"};
  match(*reader);
  heartbeat(1, 0);
  receive_all({1, 3, 4});
  heartbeat(1, 5);
  lose_by_silence();
  advance(5min - 1s);
  CHECK(take_with_notices(*reader) == Values{1, 0});
  SECTION("it comes back in time") {
    match(*reader);
    CHECK(heartbeat(1, 6) == "ACK(2: 2 5 6)?");
    receive_all(from_to(1, 6));
    advance(1h);
    CHECK(take_all(*reader) == from_to(2, 6));
    CHECK(reader->status().lost == 0);
  }
  SECTION("it comes back too late, and without what it had") {
    advance(1s);
    CHECK(take_with_notices(*reader) == Values{3, 4, 0});
    CHECK(reader->status().lost == 2);
    match(*reader);
    heartbeat(7, 7);
    receive_all({2, 3, 4, 7});
    CHECK(take_all(*reader) == Values{7});
    CHECK(reader->status().lost == 3);
  }
  SECTION("the reader ends first") {
    reader.reset();
    CHECK(lines.empty());
  }
}

TEST_CASE_METHOD(Logged, "a keep-last reader does not wait for a silent writer") {
  CountReader<KeepLast<1>> reader{node, "t"};
  match(reader);
  receive_all({1, 3});
  lose_by_silence();
  CHECK(take_all(reader) == Values{3});
  CHECK(reader.status().lost == 1);
}

TEST_CASE_METHOD(Logged, "a writer that is awaited does not remain the owner") {
  CountReader<KeepAll<>, Reliable, Ownership> reader{node, "t"};
  EndpointData strong;
  strong.qos.ownership_strength = 9;
  match(reader, {.description = &strong});
  receive_all({1, 3});
  lose_by_silence();
  match(reader, {.key = 2});
  heartbeat(7, 6);
  data(7);
  CHECK(take_all(reader) == Values{1, 7});
}

TEST_CASE_METHOD(Logged, "what went during an outage is lost, and what came before a new match is not") {
  const bool by_silence = GENERATE(true, false);
  const Values before = GENERATE(Values{}, Values{1, 2});
  CountReader<> reader{node, "t"};
  match(reader);
  heartbeat(1, 0);
  receive_all(before);
  by_silence ? lose_by_silence() : (void)unmatch();
  match(reader);
  heartbeat(10, 9);
  data(10);
  CHECK(take_all(reader).back() == 10);
  CHECK(reader.status().lost == (by_silence ? 9 - before.size() : 0));
}

TEST_CASE_METHOD(Logged, "a writer that is matched again before its end is reported repeats nothing") {
  CountReader<> reader{node, "t"};
  match(reader);
  for (const std::uint32_t newest : {2U, 4U, 6U}) {
    receive_all(from_to(1, newest));
    node.dispatcher().unmatch_all(remote());
    match(reader);
  }
  CHECK(take_all(reader) == from_to(1, 6));
}

TEST_CASE_METHOD(Logged, "a best-effort reader counts an outage, and warns of loss only once") {
  CountReader<KeepAll<>, BestEffort> reader{node, "t"};
  match(reader);
  receive_all({5, 7});
  lose_by_silence();
  match(reader);
  data(500);
  CHECK(reader.status().lost == 493);
  CHECK(lines_with("warning", "use Reliable") == 1);
  CHECK(lines_with("info", "493 sample(s) lost") == 1);
  lose_by_silence();
  match(reader);
  data(1);
  CHECK(take_all(reader) == Values{5, 7, 500, 1});
}

TEST_CASE_METHOD(Logged, "a rejected sample is logged with its cause, and a replaced one is only noted") {
  CountReader<KeepLast<1>> reader{node, "t", {.limits = {.max_instances = 1}, .max_sample_bytes = 100}};
  match(reader);
  for (const unsigned number : {1U, 2U})
    receive(wire::OutgoingData{{number}, {}, {}, std::array<std::uint8_t, 8>{0, 1, 0, 0}});
  receive(wire::OutgoingData{{3}, {}, {}, std::array<std::uint8_t, 12>{0, 3, 0, 0}});
  receive(wire::OutgoingData{{4}, {}, {}, serialized(make_blob(200))});
  receive_all({5, 6});
  data(7, 1);
  CHECK(lines_with("warning", std::string{"\"test::Count\": "} + message(Error::truncated_payload)) == 1);
  CHECK(lines_with("warning", message(Error::unsupported_encoding)) == 1);
  CHECK(lines_with("warning", "larger than 100 bytes") == 1);
  CHECK(lines_with("warning", "max_instances") == 1);
  CHECK(lines_with("info", "replaced") == 1);
  CHECK(lines.size() == 5);
}

TEST_CASE_METHOD(Script, "new keys make a reader forget idle instances, and lose no sample") {
  const bool disposes = GENERATE(true, false);
  const std::size_t bound =
      disposes ? ReaderCache::forgets_disposed_beyond : ReaderCache::forgets_alive_beyond;
  const KeepAll<> policy;
  using Sizes = EndpointTraits<Count, KeepAll<>>;
  detail::ReaderHistory<Sizes, 0> history{AdmissionRule{policy}, Sizes::reader_limits({}, true)};
  ReaderCache& cache = history.cache;
  IncomingChange change;
  const auto pass = [&](std::uint32_t key, bool ends) {
    const KeyHash hash = instance_of(Count{key, 0});
    ReaderInstance* instance = cache.find(hash);
    if (instance == nullptr) instance = *cache.create(hash, 0);
    change.kind = ChangeKind::alive;
    change.key_hash = instance_of(Count{~key, 0});
    const bool added = bool{cache.add_sample(*instance, this, change, true)};
    change.kind = ChangeKind::disposed;
    if (ends) cache.end_instance(*instance, this, change);
    while (StoredSample* stored = cache.queue().front()) cache.remove(*stored);
    return added;
  };
  bool all_added = true;
  for (std::uint32_t key = 1; key < bound + 3000; ++key) {
    all_added = pass(key, disposes) && all_added;
    if (key % 1000 == 1) pass(0, false);
  }
  CHECK(all_added);
  CHECK(cache.instance_count() == bound);
  CHECK(cache.find_by_sent_hash(instance_of(Count{~1U, 0})) == nullptr);
  const ReaderInstance* busy = cache.find(instance_of(Count{0, 0}));
  REQUIRE(busy != nullptr);
  CHECK(cache.find_by_sent_hash(instance_of(Count{~0U, 0})) == busy);
  cache.forget(this, {});
  while (StoredSample* stored = cache.queue().front()) cache.remove(*stored);
  CHECK(cache.instance_count() == 0);
}

TEST_CASE("every history with keys has a default bound") {
  const HistoryLimits limits = EndpointTraits<Count, KeepLast<1>>::limits({}, false, 0);
  CHECK(limits.max_instances == default_max_instances);
  CHECK(limits.max_bytes == 1U << 30U);
}

TEST_CASE_METHOD(Logged, "a reader obeys a lifespan unasked, and corrects a clock that is behind") {
  CountReader<> reader{node, "t"};
  match(reader, {.key = 2});
  data(1);
  EndpointData brief;
  brief.qos.lifespan = 200ms;
  match(reader, {.description = &brief});
  std::uint32_t number = 0;
  const auto send = [&](Duration apparent_age) {
    ++number;
    receive(wire::OutgoingData{
        {number}, *node.transport().wall_time() - apparent_age, {}, serialized(Count{0, 10 + number})});
  };
  SECTION("samples expire, but for those of a writer without a lifespan") {
    send(0s);
    advance(150ms);
    send(0s);
    send(140ms);
    advance(100ms);
    send(250ms);
    CHECK(take_all(reader) == Values{1, 12});
    CHECK(reader.status().expired == 3);
    CHECK(lines_with("warning", "lifespan") == 1);
  }
  SECTION("a sample cannot have expired before the match") {
    send(1h);
    advance(150ms);
    send(1h);
    advance(100ms);
    CHECK(take_all(reader) == Values{1, 12});
    CHECK(lines_with("warning", "3600000 ms behind") == 1);
  }
  SECTION("nor can all of them arrive expired") {
    advance(1min);
    for (const Duration wait : {500ms, 500ms, 0ms}) {
      send(2s);
      advance(wait);
    }
    CHECK(take_all(reader) == Values{1, 13});
    CHECK(reader.status().expired == 2);
  }
}

TEST_CASE_METHOD(Script, "a loan from the heap outlives its reader") {
  std::optional<BlobReader<>> reader{std::in_place, node, "t"};
  match(*reader);
  const auto payload = serialized(make_blob(500));
  for (const unsigned number : {1U, 2U, 3U}) receive(wire::OutgoingData{{number}, {}, {}, payload});
  std::vector<Loan<Blob>> loans;
  while (auto loan = reader->loan()) loans.push_back(*std::move(loan));
  loans.erase(loans.begin());
  reader.reset();
  const std::vector<std::uint8_t> reuses_freed_memory(600, 0xee);
  REQUIRE(loans.size() == 2);
  for (const Loan<Blob>& loan : loans) CHECK(std::ranges::equal(loan.payload.bytes(), payload));
}

TEST_CASE_METHOD(Script, "a sample that is larger than the stack is taken, read and called back") {
  Reader<Picture, KeepAll<>, Reliable, Simulated> reader{node, "t", {.type_name = "Picture"}};
  match(reader);
  std::vector<std::uint8_t> payload(4 + sizeof(Picture));
  payload[1] = 1;
  const auto send = [&](std::uint8_t number) {
    payload.back() = number;
    for (std::uint32_t index = 0; std::size_t{index} * 60'000 < payload.size(); ++index)
      fragment(number, payload, index + 1, 60'000);
  };
  for (const std::uint8_t number : std::array<std::uint8_t, 3>{1, 2, 3}) send(number);
  Values seen;
  const auto note = [&](const Picture& picture, const SampleInfo&) { seen.push_back(picture.pixels.back()); };
  auto taken = reader.take();
  REQUIRE(taken);
  const auto copy = taken;
  taken = reader.take();
  note(copy->sample, copy->info);
  note(taken->sample, taken->info);
  reader.read(note);
  reader.on_sample(note);
  send(4);
  CHECK(seen == Values{1, 2, 3, 3, 4});
}

TEST_CASE_METHOD(TwoHosts,
                 "callbacks that are shown an instance without room for it are told of its end too") {
  CountWriter<> writer{a, "t"};
  CountReader<KeepAll<Fixed<Capacity{.instances = 1, .samples = 2, .reordered = 1}>>> reader{b, "t"};
  Values shown;
  Values ended;
  reader.on_sample([&](const Count& sample, const SampleInfo&) { shown.push_back(sample.key); });
  reader.on_instance_end([&](const Count& key, const SampleInfo&) { ended.push_back(key.key); });
  await_match(writer, reader);
  for (const std::uint32_t key : from_to(1, 3)) write_all(writer, {0}, key);
  REQUIRE(writer.dispose({2, 0}));
  REQUIRE(writer.unregister({3, 0}));
  settle();
  CHECK(shown == from_to(1, 3));
  CHECK(ended == Values{2, 3});
  CHECK(reader.status().no_room == 0);
}
