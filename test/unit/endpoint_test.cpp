#include "samples.hpp"

TEST_CASE("reliable samples arrive complete and in order on a bad network") {
  const std::uint64_t seed = GENERATE(range(1U, 9U));
  CAPTURE(seed);
  TwoHosts hosts{seed};
  hosts.network.set_faults(
      {.loss = 0.25, .delay = 2ms, .jitter = 3ms, .duplication = 0.1, .reordering = 0.1});
  const auto stream = [&](auto& writer, auto& reader, std::uint32_t count) {
    hosts.await_match(writer);
    Values received;
    std::uint32_t written = 0;
    CHECK(hosts.network.run_until(
        [&] {
          while (written < count && writer.write({written % 2, written + 1})) ++written;
          for (const std::uint32_t value : take_all(reader)) received.push_back(value);
          return received.size() >= count && writer.is_acknowledged();
        },
        600s));
    CHECK(received == from_to(1, count));
    CHECK(reader.status().lost == 0);
  };

  CountWriter<> writer{hosts.a, "heap"};
  CountReader<> reader{hosts.b, "heap"};
  stream(writer, reader, 3000);

  using Small = KeepAll<Fixed<Capacity{.instances = 2, .samples = 4}>>;
  CountWriter<Small> small_writer{hosts.a, "fixed"};
  CountReader<Small> small_reader{hosts.b, "fixed"};
  stream(small_writer, small_reader, 200);
}

TEST_CASE("large samples arrive whole on a bad network") {
  const std::uint64_t seed = GENERATE(range(1U, 5U));
  CAPTURE(seed);
  TwoHosts hosts{seed};
  hosts.network.set_faults({.loss = 0.2, .jitter = 1ms, .duplication = 0.1});
  const auto stream = [&](auto& writer, auto& reader, const std::vector<std::size_t>& sizes) {
    std::size_t received = 0;
    reader.on_sample(
        [&](const Blob& blob, const SampleInfo&) { CHECK(blob == make_blob(sizes.at(received++))); });
    hosts.await_match(writer);
    for (const std::size_t size : sizes) REQUIRE(writer.write(make_blob(size)));
    CHECK(hosts.network.run_until([&] { return writer.is_acknowledged(); }, 120s));
    CHECK(received == sizes.size());
    reader.on_sample(nullptr);
  };

  BlobWriter<> writer{hosts.a, "heap"};
  BlobReader<> reader{hosts.b, "heap"};
  stream(writer, reader, {1380, 1381, 1385, 0, 500'000, 2756, 2757, 70'000, 3});

  using Small = KeepAll<Fixed<Capacity{.instances = 1, .samples = 4, .sample_bytes = 8300, .reordered = 0}>>;
  BlobWriter<Small, Reliable, Fragmentation> small_writer{hosts.a, "fixed"};
  BlobReader<Small, Reliable, Fragmentation> small_reader{hosts.b, "fixed"};
  stream(small_writer, small_reader, {8192, 8192, 10, 8192});
}

TEST_CASE_METHOD(TwoHosts, "best-effort samples keep their order, and losses are counted") {
  CountWriter<KeepLast<1>, BestEffort> writer{a, "t"};
  CountReader<KeepAll<>, BestEffort> reader{b, "t"};
  await_match(writer, reader);
  network.set_faults({.loss = 0.2, .jitter = 3ms, .duplication = 0.2});
  for (const std::uint32_t value : from_to(1, 500)) {
    write_all(writer, {value});
    network.run_for(1ms);
  }
  settle();
  const Values received = take_all(reader);
  REQUIRE(received.size() > 200);
  CHECK(std::ranges::adjacent_find(received, std::greater_equal{}) == received.end());
  CHECK(received.size() + reader.status().lost == received.back() - received.front() + 1);
  CHECK(reader.status().lost > 50);
}

TEST_CASE_METHOD(TwoHosts, "a late reader gets the history only if it is transient-local") {
  CountWriter<KeepLast<2, TransientLocal>> writer{a, "t"};
  write_all(writer, {10, 11, 12}, 1);
  write_all(writer, {20}, 2);
  write_all(writer, {13}, 1);
  settle();
  CountReader<KeepAll<TransientLocal>> durable{b, "t"};
  CountReader<KeepAll<TransientLocal>, BestEffort> hopeful{b, "t"};
  CountReader<> fleeting{b, "t"};
  settle();
  write_all(writer, {21}, 2);
  settle();
  CHECK(take_all(durable) == Values{12, 20, 13, 21});
  CHECK(take_all(hopeful) == Values{12, 20, 13, 21});
  CHECK(take_all(fleeting) == Values{21});
  CHECK(durable.status().lost + fleeting.status().lost == 0);
}

TEST_CASE_METHOD(TwoHosts, "a keep-last reader keeps the newest of each instance, and read leaves them") {
  CountWriter<> writer{a, "t"};
  CountReader<KeepLast<2>> reader{b, "t"};
  await_match(writer);
  write_all(writer, {10, 11, 12}, 1);
  write_all(writer, {20}, 2);
  settle();

  for (const bool was_read : {false, true}) {
    Values seen;
    CHECK(reader.read([&](const Count& sample, const SampleInfo& info) {
      seen.push_back(sample.value);
      CHECK(info.was_read == was_read);
    }) == 3);
    CHECK(seen == Values{11, 12, 20});
  }
  CHECK(reader.status().replaced == 1);
  CHECK(reader.read([&](const Count&, const SampleInfo&) { CHECK(take_all(reader).size() == 3); }) == 1);
}

TEST_CASE_METHOD(TwoHosts, "a callback gets every sample, whatever the depth, after those that waited") {
  CountWriter<> writer{a, "t"};
  CountReader<KeepLast<1>> reader{b, "t"};
  await_match(writer);
  write_all(writer, {1});
  settle();
  Values seen;
  reader.on_sample([&](const Count& sample, const SampleInfo&) { seen.push_back(sample.value); });
  network.set_faults({.loss = 0.3});
  write_all(writer, from_to(2, 500));
  network.run_for(5s);
  CHECK(seen == from_to(1, 500));
}

TEST_CASE_METHOD(TwoHosts, "a sample's info names its sender, number and time") {
  CountWriter<> writer{a, "t"};
  CountReader<> reader{b, "t"};
  await_match(writer);
  const Timestamp now = *a.transport().wall_time();
  REQUIRE(writer.write({3, 0}));
  REQUIRE(writer.write({3, 0}, Timestamp{1'234'567'890'123'456'789ns}));
  settle();
  const SampleInfo info = reader.take()->info;
  CHECK(info.writer == writer.guid());
  CHECK(info.writer.prefix == a.guid().prefix);
  CHECK(info.sequence_number == SequenceNumber{1});
  CHECK(info.source_timestamp == now);
  CHECK(info.instance == KeyHash{{0, 0, 0, 3}});
  CHECK(reader.take()->info.source_timestamp == Timestamp{1'234'567'890'123'456'789ns});
}

TEST_CASE_METHOD(TwoHosts,
                 "instances end by disposal, by their last unregistration, or with their last writer") {
  BlobWriter<> first{a, "t"};
  std::optional<BlobWriter<>> second{std::in_place, a, "t"};
  BlobReader<> reader{b, "t"};
  std::vector<std::string> ends;
  reader.on_instance_end([&](const Blob& key, const SampleInfo& info) {
    ends.push_back(key.name + " " + to_string(info.instance_state));
  });
  await_match(first, *second);
  for (const char* name : {"x", "y", "z"}) {
    REQUIRE(first.write({name, {}}));
    REQUIRE(second->write({name, {}}));
  }
  settle();
  REQUIRE(first.dispose({"x", {}}));
  REQUIRE(first.unregister({"y", {}}));
  REQUIRE(first.unregister({"z", {}}));
  settle();
  CHECK(ends == std::vector<std::string>{"x disposed"});
  REQUIRE(second->unregister({"y", {}}));
  second.reset();
  settle();
  CHECK(ends == std::vector<std::string>{"x disposed", "y no writers", "z no writers"});
  CHECK(reader.size() == 6);
}

TEST_CASE_METHOD(TwoHosts, "a notice displaces no sample, and is shown only when selected") {
  CountWriter<> writer{a, "t"};
  CountReader<KeepLast<1, Fixed<Capacity{.instances = 1}>>> reader{b, "t"};
  await_match(writer);
  write_all(writer, {5}, 9);
  REQUIRE(writer.dispose({9, 77}));
  settle();
  const auto sample = reader.take();
  CHECK(sample->sample.value == 5);
  CHECK(sample->info.instance_state == InstanceState::disposed);
  SECTION("passed over") { CHECK_FALSE(reader.take()); }
  SECTION("selected") {
    const auto notice = reader.take({.notices = true});
    CHECK_FALSE(notice->info.valid_data);
    CHECK(notice->sample.key == 9);
    CHECK(notice->sample.value == 0);
  }
  write_all(writer, {6}, 9);
  settle();
  CHECK(reader.take({.notices = true})->info.instance_state == InstanceState::alive);
}

TEST_CASE_METHOD(TwoHosts,
                 "fixed storage refuses a surplus, and unregistering frees an instance at both ends") {
  CountWriter<KeepLast<1, TransientLocal, Fixed<Capacity{.instances = 2}>>> writer{a, "t"};
  CountReader<KeepLast<1, Fixed<Capacity{.instances = 1}>>> reader{b, "t"};
  await_match(writer);
  write_all(writer, {1}, 1);
  write_all(writer, {2}, 2);
  CHECK(writer.write({3, 3}).error() == Error::too_many_instances);
  settle();
  CHECK(take_all(reader) == Values{1});
  CHECK(reader.status().no_room == 1);

  REQUIRE(writer.unregister({1, 0}));
  network.run_for(200ms);
  CHECK(take_all(reader).empty());
  write_all(writer, {3}, 3);
  settle();
  CHECK(take_all(reader) == Values{3});
}

TEST_CASE_METHOD(TwoHosts, "a match that fixed storage refused is made when another ends") {
  CountWriter<KeepLast<1, Fixed<Capacity{.instances = 1, .matches = 1}>>> writer{a, "t"};
  std::optional<CountReader<>> first{std::in_place, b, "t"};
  CountReader<> second{b, "t"};
  settle();
  CHECK(writer.matched() == 1);
  CHECK(writer.status().refused_matches == 1);
  first.reset();
  settle();
  write_all(writer, {1});
  settle();
  CHECK(take_all(second) == Values{1});
}

TEST_CASE_METHOD(TwoHosts, "a write that cannot be made says why, and takes no number") {
  BlobWriter<KeepAll<TransientLocal, Fixed<Capacity{.instances = 1, .samples = 1, .sample_bytes = 1400}>>>
      fixed{a, "t"};
  CHECK(fixed.write(make_blob(2000)).error() == Error::sample_too_large);
  CHECK(*fixed.write(make_blob(1000)) == SequenceNumber{1});
  CHECK(fixed.write(make_blob(1)).error() == Error::history_full);

  BlobWriter<> limited{a, "t", {.max_sample_bytes = 100}};
  CHECK(limited.write(make_blob(100)).error() == Error::sample_too_large);
}

TEST_CASE_METHOD(TwoHosts, "awaited writes wait for room, in order") {
  CountWriter<> writer{a, "t", {.limits = {.max_samples = 2}}};
  CountReader<> reader{b, "t"};
  await_match(writer);
  network.partition(a.transport().host(), b.transport().host());
  std::vector<std::uint64_t> numbers;
  for (const std::uint32_t value : from_to(1, 5)) {
    writer.async_write({0, value},
                       [&](Result<SequenceNumber> written) { numbers.push_back(written->value); });
  }
  bool acknowledged = false;
  writer.async_wait_acknowledged([&](Result<> result) { acknowledged = result && reader.size() == 5; });
  network.run_for(1s);
  CHECK(numbers.size() == 2);
  network.heal();
  network.run_for(1s);
  CHECK(numbers == std::vector<std::uint64_t>{1, 2, 3, 4, 5});
  CHECK(acknowledged);
  CHECK(take_all(reader) == from_to(1, 5));
}

TEST_CASE_METHOD(TwoHosts,
                 "an awaited write fails where no room can come, and a waiting take when its reader closes") {
  CountWriter<KeepAll<TransientLocal>> writer{a, "t", {.limits = {.max_samples = 1}}};
  write_all(writer, {1});
  std::vector<Error> errors;
  writer.async_write({}, [&](Result<SequenceNumber> written) { errors.push_back(written.error()); });
  settle();
  {
    CountReader<> reader{b, "other"};
    reader.async_take([&](const Result<Received<Count>>& taken) { errors.push_back(taken.error()); });
  }
  settle();
  CHECK(errors == std::vector{Error::history_full, Error::cancelled});
}

TEST_CASE_METHOD(TwoHosts, "endpoints of one participant match at once, and deliver outside write") {
  CountWriter<> writer{a, "t"};
  CountReader<> near{a, "t"};
  CountReader<> aloof{a, "t", {.ignore_own_participant = true}};
  Values seen;
  near.on_sample([&](const Count& sample, const SampleInfo&) { seen.push_back(sample.value); });
  write_all(writer, {1, 2});
  a.flush();
  CHECK(seen.empty());

  CountWriter<> far{b, "t"};
  settle();
  write_all(far, {3});
  settle();
  CHECK(seen == Values{1, 2, 3});
  CHECK(take_all(aloof) == Values{3});
  CHECK(writer.matched() == 1);
}

TEST_CASE_METHOD(TwoHosts, "a callback may write, and make and destroy endpoints, its own included") {
  BlobWriter<> writer{a, "t"};
  std::array<std::unique_ptr<BlobReader<>>, 3> readers;
  std::unique_ptr<CountWriter<KeepAll<TransientLocal>>> made;
  CountReader<KeepAll<TransientLocal>> witness{a, "made"};
  int calls = 0;
  for (auto& reader : readers) {
    reader = std::make_unique<BlobReader<>>(b, "t");
    reader->on_sample([&, owned = std::string(100, 'x')](const Blob& blob, const SampleInfo&) {
      for (auto& doomed : readers) doomed.reset();
      made = std::make_unique<CountWriter<KeepAll<TransientLocal>>>(b, "made");
      write_all(*made, {static_cast<std::uint32_t>(blob.bytes.size() + owned.size())});
      ++calls;
    });
  }
  settle();
  const std::size_t size = GENERATE(20U, 5000U);
  for (int i = 0; i < 3; ++i) REQUIRE(writer.write(make_blob(size)));
  settle();
  CHECK(calls == 1);
  CHECK(take_all(witness) == Values{static_cast<std::uint32_t>(size + 100)});
  CHECK(writer.matched() == 0);
}

TEST_CASE_METHOD(TwoHosts, "match and mismatch callbacks may destroy endpoints") {
  std::array<std::unique_ptr<CountWriter<KeepAll<>, BestEffort>>, 3> writers;
  int calls = 0;
  const auto destroy_all = [&](const auto&) {
    for (auto& doomed : writers) doomed.reset();
    ++calls;
  };
  Node& home = GENERATE(true, false) ? a : b;
  const bool early = GENERATE(true, false);
  std::optional<CountReader<>> picky;
  std::optional<CountReader<KeepAll<>, BestEffort>> easy;
  const bool mismatch = GENERATE(true, false);
  const auto make_reader = [&] {
    if (mismatch) picky.emplace(home, "t");
    if (!mismatch) easy.emplace(home, "t");
    settle();
  };
  if (early) make_reader();
  for (auto& writer : writers) {
    writer = std::make_unique<CountWriter<KeepAll<>, BestEffort>>(a, "t");
    writer->on_match(destroy_all);
    writer->on_mismatch(destroy_all);
  }
  settle();
  if (!early) make_reader();
  CHECK(calls == 1);
}

TEST_CASE_METHOD(TwoHosts, "after a callback has thrown, the stream goes on") {
  CountWriter<> writer{a, "t"};
  CountReader<> reader{b, "t"};
  Values seen;
  reader.on_sample([&](const Count& sample, const SampleInfo&) {
    seen.push_back(sample.value);
    if (sample.value == 3) throw std::runtime_error{"from the callback"};
  });
  await_match(writer);
  write_all(writer, from_to(1, 6));
  CHECK_THROWS_WITH(settle(), "from the callback");
  network.run_for(1s);
  CHECK(seen == from_to(1, 6));
}

TEST_CASE_METHOD(TwoHosts, "endpoints outlive a closed or destroyed participant") {
  std::optional<Node> brief{std::in_place, Simulated{network}};
  CountWriter<> writer{*brief, "t"};
  CountReader<> reader{*brief, "t"};
  CountReader<> far{b, "t"};
  settle();
  write_all(writer, {1});
  settle();
  write_all(writer, {2, 3});
  brief.reset();
  CHECK(writer.write({}).error() == Error::closed);
  CHECK(take_all(reader) == Values{1});
  settle();
  CHECK(take_all(far) == Values{1, 2, 3});
}

TEST_CASE_METHOD(TwoHosts, "readers take either representation, and raw payloads cross both ways") {
  CountWriter<> modern{a, "t", {.representation = Representation::xcdr2}};
  Writer<KeyedRaw<>, KeepAll<>, Reliable, Simulated> raw_writer{a, "t", {.type_name = "test::Count"}};
  CountReader<> typed{b, "t"};
  Reader<KeyedRaw<>, KeepAll<>, Reliable, Simulated> raw_reader{b, "t", {.type_name = "test::Count"}};
  settle();
  write_all(modern, {1});
  settle();
  REQUIRE(raw_writer.write({{serialized(Count{4, 2})}, {{0, 0, 0, 4}}}));
  CHECK(raw_writer.write({}).error() == Error::truncated_payload);
  settle();
  CHECK(take_all(typed) == Values{1, 2});
  CHECK((raw_reader.take()->sample.bytes[1] & 0xfeU) == 6);
  const auto raw = raw_reader.take();
  CHECK(raw->sample.bytes == serialized(Count{4, 2}));
  CHECK(raw->sample.key_hash == KeyHash{{0, 0, 0, 4}});
}

TEST_CASE_METHOD(TwoHosts, "an endpoint that cannot work is refused with the cause") {
  const auto writer_error = [&](std::string_view topic, const WriterOptions& options) {
    return setup_error([&] { CountWriter<KeepLast<1, Fixed<Capacity{.instances = 1}>>>{a, topic, options}; });
  };
  CHECK(writer_error("t", {}) == Error::none);
  CHECK(writer_error("", {}) == Error::invalid_name);
  CHECK(writer_error({"a\0b", 3}, {}) == Error::invalid_name);
  CHECK(writer_error(std::string(256, 't'), {}) == Error::invalid_name);
  CHECK(writer_error(std::string(60, 't'), {}) == Error::names_too_long);
  CHECK(writer_error("t", {.limits = {.max_samples = 0}}) == Error::invalid_limits);
  CHECK(writer_error("t", {.timing = {.heartbeat_period = 0s}}) == Error::invalid_timing);
  CHECK(setup_error([&] {
          CountReader<>{a, "t", {.timing = {.heartbeat_response_delay = -1s}}};
        }) == Error::invalid_timing);
  const CountWriter<> first{a, "t"};
  CHECK(writer_error("t", {.entity_id = first.guid().entity}) == Error::entity_id_in_use);
  CHECK(writer_error("t", {.entity_id = make_entity_id(9, EntityKind::reader_with_key)}) ==
        Error::invalid_entity_id);
}

namespace {

/// The writer withholds odd numbers and tags the rest; the reader hides every third.
struct Choosy {
  unsigned modulus = 1;

  template <class Traits>
  struct InWriter final : WriterPart, WriterHooks {
    InWriter(WriterHost host, const WriterOptions&, const Choosy&) {
      host.add(*this);
      host.machine().sender().add(*this);
    }
    bool is_relevant(const Proxy&, const CacheChange& change) override {
      return change.sequence_number.value % 2 == 0;
    }
    void add_inline_qos(const CacheChange&, wire::ParameterListWriter& list) override {
      list.add(wire::ParameterId{0x8123}).string("tagged");
    }
    void describe(EndpointData& data) const override { data.qos.deadline = 1s; }
  };

  template <class Traits>
  struct InReader final : ReaderPart {
    InReader(ReaderHost host, const ReaderOptions&, const Choosy& settings) : modulus{settings.modulus} {
      host.add(*this);
    }
    bool admits(const Candidate& candidate) const override {
      return candidate.change.sequence_number.value % modulus != 0;
    }
    unsigned modulus;
  };
};

}  // namespace

TEST_CASE_METHOD(TwoHosts, "a feature of the user's own attaches to the hooks") {
  int tags = 0;
  network.set_tap([&](const SimulatedDatagram& datagram) {
    tags += std::ranges::search(datagram.bytes, std::string_view{"tagged"}).empty() ? 0 : 1;
  });
  CountWriter<KeepAll<>, Reliable, Choosy> writer{a, "t"};
  CountReader<KeepAll<>, Reliable, Choosy> reader{b, "t", {}, Choosy{3}};
  await_match(writer);
  write_all(writer, from_to(1, 13));
  network.run_for(1s);
  CHECK(take_all(reader) == Values{2, 4, 8, 10});
  CHECK(writer.is_acknowledged());
  CHECK(writer.description().qos.deadline == 1s);
  CHECK(tags > 0);
  network.set_tap({});
}
