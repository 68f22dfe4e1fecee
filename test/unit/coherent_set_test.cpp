// Coherent sets against full histories, lost datagrams and writers that leave.
#include <rtpskit/features.hpp>
#include "samples.hpp"

namespace {

struct Sets : TwoHosts {
  using SetWriter = CountWriter<RuntimeHistory, Reliable, Publisher>;
  using SetReader = CountReader<RuntimeHistory, Reliable, Subscriber>;
  using Small = KeepAll<Fixed<Capacity{.instances = 2, .samples = 4}>>;

  static constexpr RuntimeHistory all{HistoryKind::keep_all};
  static constexpr RuntimeHistory all_durable{HistoryKind::keep_all, 1, DurabilityKind::transient_local};
  static constexpr RuntimeHistory last_durable{HistoryKind::keep_last, 1, DurabilityKind::transient_local};

  explicit Sets(const Presentation& presentation = {AccessScope::topic, true})
      : publisher{a, presentation}, subscriber{b, presentation} {}

  /// Each value is its own instance if `keyed`.
  template <class AnyWriter>
  void write_set(AnyWriter& writer, const Values& values, bool keyed = false) {
    REQUIRE(publisher.begin_coherent());
    for (const std::uint32_t value : values) write_all(writer, {value}, keyed ? value : 0);
    REQUIRE(publisher.end_coherent());
  }

  template <class AnyReader>
  Values take_slowly(AnyReader& reader, int rounds) {
    Values values;
    for (int i = 0; i < rounds; ++i) {
      network.run_for(200ms);
      for (const std::uint32_t value : take_all(reader)) values.push_back(value);
    }
    return values;
  }

  template <class Act>
  void unheard(Act act) {
    network.partition(a.transport().host(), b.transport().host());
    act();
    network.run_for(1ms);
    network.heal();
  }

  Publisher publisher;
  Subscriber subscriber;
};

struct GroupSets : Sets {
  GroupSets() : Sets{{AccessScope::group, true, true}} {}
};

}  // namespace

TEST_CASE_METHOD(Sets, "a slow reader with little room loses no set that fits") {
  SetWriter writer{a, "t", {}, publisher, all};
  CountReader<Small, Reliable, Subscriber> reader{b, "t", {}, subscriber};
  await_match(writer);
  for (std::uint32_t first = 1; first < 18; first += 3) write_set(writer, from_to(first, first + 2));
  CHECK(take_slowly(reader, 10) == from_to(1, 18));
  CHECK(reader.status().lost == 0);
}

TEST_CASE_METHOD(Sets, "a set that is larger than the history is dropped whole") {
  SetWriter writer{a, "t", {}, publisher, all};
  SetReader reader{b, "t", {.limits = {.max_samples = 4}}, subscriber, all};
  await_match(writer);
  write_set(writer, from_to(1, 6));
  write_set(writer, {7});
  CHECK(take_slowly(reader, 3) == Values{7});
  CHECK(reader.status().lost == 6);
}

TEST_CASE_METHOD(Sets, "a keep-last writer keeps the end of each set that it still holds") {
  SetWriter writer{a, "t", {}, publisher, last_durable};
  for (const std::uint32_t first : {1U, 3U, 5U}) write_set(writer, {first, first + 1}, true);
  SetReader late{b, "t", {}, subscriber, all_durable};
  CHECK(take_slowly(late, 5) == from_to(1, 6));
}

TEST_CASE_METHOD(Sets, "the ends of sets do not use up a durable writer's room") {
  SetWriter writer{a, "t", {.limits = {.max_samples = 20}}, publisher, all_durable};
  for (const std::uint32_t key : from_to(1, 40)) {
    REQUIRE(publisher.begin_coherent());
    write_all(writer, {key}, key);
    REQUIRE(writer.unregister({key, 0}));
    REQUIRE(publisher.end_coherent());
    settle();
  }
}

TEST_CASE_METHOD(Sets, "a set with replaced samples is dropped, though a filter makes holes usual") {
  SetWriter writer{a, "t", {}, publisher, RuntimeHistory{}};
  CountReader<RuntimeHistory, Reliable, Subscriber, ContentFilter> reader{
      b, "t", {}, subscriber, all, ContentFilter{"value > 0"}};
  await_match(writer);
  unheard([&] {
    write_set(writer, {1, 2, 3}, true);
    write_all(writer, {10}, 1);
  });
  CHECK(take_slowly(reader, 5) == Values{10});
}

TEST_CASE_METHOD(Sets, "at topic scope a full reader does not hold up another") {
  SetWriter writer{a, "t", {}, publisher, all};
  SetWriter other{a, "u", {}, publisher, all};
  SetReader full{b, "t", {.limits = {.max_samples = 2}}, subscriber, all};
  SetReader reader{b, "u", {}, subscriber, all};
  await_match(writer, other);
  for (const std::uint32_t value : from_to(1, 3)) write_set(writer, {value});
  write_set(other, {7});
  CHECK(take_slowly(reader, 2) == Values{7});
}

TEST_CASE_METHOD(GroupSets, "what a subscriber has acknowledged outlives its writer") {
  std::optional<SetWriter> writer;
  writer.emplace(a, "t", WriterOptions{}, publisher, all);
  SetReader reader{b, "t", {.limits = {.max_samples = 4}}, subscriber, all};
  network.run_for(2s);
  write_all(*writer, from_to(1, 20));
  REQUIRE(network.run_until([&] { return writer->is_acknowledged(); }, 1s));
  writer.reset();
  CHECK(take_slowly(reader, 5) == from_to(1, 20));
}

TEST_CASE_METHOD(GroupSets, "a set is dropped if a writer leaves before its share has come") {
  SetWriter writer{a, "t", {}, publisher, all};
  std::optional<SetWriter> leaving;
  leaving.emplace(a, "u", WriterOptions{.linger = 0s}, publisher, all);
  SetReader reader{b, "t", {}, subscriber, all};
  const SetReader other{b, "u", {}, subscriber, all};
  network.run_for(2s);
  unheard([&] {
    REQUIRE(publisher.begin_coherent());
    write_all(writer, {1});
    write_all(*leaving, {2});
    REQUIRE(publisher.end_coherent());
  });
  leaving.reset();
  network.run_for(3s);
  write_set(writer, {3});
  CHECK(take_slowly(reader, 5) == Values{3});
}

TEST_CASE_METHOD(GroupSets, "an idle keep-all writer with a lagging reader holds up the end of a set") {
  SetWriter busy{a, "t", {}, publisher, all};
  CountWriter<Small, Reliable, Publisher> idle{a, "u", {}, publisher};
  SetReader reader{b, "t", {}, subscriber, all};
  const SetReader other{b, "u", {}, subscriber, all};
  network.run_for(2s);
  std::uint32_t sets = 0;
  do {
    REQUIRE(publisher.begin_coherent());
    write_all(busy, {++sets});
  } while (sets < 100 && publisher.end_coherent());
  REQUIRE(sets < 100);
  CHECK(busy.write({}).error() == Error::coherent_set_unfinished);
  network.run_for(1s);
  REQUIRE(publisher.end_coherent());
  CHECK(take_slowly(reader, 2) == from_to(1, sets));
}
