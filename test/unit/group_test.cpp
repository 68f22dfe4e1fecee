#include <rtpskit/features/publisher.hpp>
#include <rtpskit/features/subscriber.hpp>
#include "script.hpp"

namespace {

using GroupWriter = CountWriter<RuntimeHistory, Reliable, Publisher>;
using GroupReader = CountReader<RuntimeHistory, Reliable, Subscriber>;

constexpr RuntimeHistory keep_all{HistoryKind::keep_all};
constexpr RuntimeHistory durable{HistoryKind::keep_all, 1, DurabilityKind::transient_local};
constexpr Presentation everything{AccessScope::group, true, true};

/// Three writers, of which two have readers.
struct Groups : TwoHosts {
  explicit Groups(const Presentation& requested = everything, std::uint64_t seed = 1,
                  const RuntimeHistory& history = keep_all)
      : TwoHosts{seed},
        subscriber{b, requested},
        writers{GroupWriter{a, "0", {}, publisher, history}, GroupWriter{a, "1", {}, publisher, history},
                GroupWriter{a, "2", {}, publisher, history}} {}

  void subscribe(const RuntimeHistory& history = keep_all, const ReaderOptions& options = {}) {
    for (std::size_t i = 0; i < readers.size(); ++i)
      readers[i].emplace(b, std::to_string(i), options, subscriber, history);
  }

  void connect() {
    subscribe();
    await_match(writers[0], writers[1]);
  }

  /// Each value goes to the topic of its remainder.
  void write(const Values& values) {
    for (const std::uint32_t value : values) write_all(writers[value % 3], {value}, value);
  }

  void write_set(const Values& values) {
    REQUIRE(publisher.begin_coherent());
    write(values);
    REQUIRE(publisher.end_coherent());
  }

  Values take_in_order() {
    Values values;
    while (const ReaderCore* next = subscriber.next_reader())
      values.push_back(readers[next == &*readers[0] ? 0 : 1]->take()->sample.value);
    return values;
  }

  static Values subscribed(Values values) {
    std::erase_if(values, [](std::uint32_t value) { return value % 3 == 2; });
    return values;
  }

  Publisher publisher{a, everything};
  Subscriber subscriber;
  std::array<GroupWriter, 3> writers;
  std::array<std::optional<GroupReader>, 2> readers;
};

}  // namespace

TEST_CASE("ordered access shows a publisher's changes in their order, across topics and under loss") {
  Groups groups{{AccessScope::group, false, true}, GENERATE(range(1U, 7U))};
  groups.connect();
  Values seen;
  const bool by_callback = GENERATE(true, false);
  for (auto& reader : groups.readers) {
    if (by_callback)
      reader->on_sample([&](const Count& sample, const SampleInfo&) { seen.push_back(sample.value); });
  }
  groups.network.set_faults({.loss = 0.25, .jitter = 2ms});
  for (const std::uint32_t value : from_to(1, 200)) {
    groups.write({value});
    groups.network.run_for(1ms);
    for (const std::uint32_t taken : groups.take_in_order()) seen.push_back(taken);
  }
  groups.network.run_for(5s);
  for (const std::uint32_t taken : groups.take_in_order()) seen.push_back(taken);
  CHECK(seen == Groups::subscribed(from_to(1, 200)));
  CHECK(groups.publisher.last() == SequenceNumber{200});
}

TEST_CASE("a late subscriber gets the history in order, though it discovers the writers one by one") {
  Groups groups{everything, GENERATE(range(1U, 9U)), durable};
  groups.write(from_to(1, 10));
  groups.write_set(from_to(11, 20));
  groups.write(from_to(21, 30));
  groups.network.set_faults({.loss = 0.2, .jitter = 5ms});
  groups.subscribe(durable);
  groups.network.run_for(20s);
  CHECK(groups.take_in_order() == Groups::subscribed(from_to(1, 30)));
}

TEST_CASE("a coherent set of the group shows whole or not at all, at every moment") {
  Groups groups{everything, GENERATE(range(1U, 7U))};
  groups.connect();
  groups.network.set_faults({.loss = 0.25, .jitter = 2ms});
  Values seen;
  const auto look = [&] {
    for (const std::uint32_t value : groups.take_in_order()) seen.push_back(value);
    REQUIRE(seen.size() % 4 == 0);
    return false;
  };
  for (std::uint32_t first = 0; first < 120; first += 6) {
    REQUIRE(groups.publisher.begin_coherent());
    for (const std::uint32_t value : from_to(first, first + 5)) {
      groups.write({value});
      groups.network.run_until(look, 3ms);
    }
    CHECK(seen.size() <= first / 6 * 4);
    REQUIRE(groups.publisher.end_coherent());
  }
  groups.network.run_until(look, 5s);
  CHECK(seen == Groups::subscribed(from_to(0, 119)));
}

TEST_CASE("at instance and topic scope each writer's share of a set is shown by itself") {
  Groups groups{{GENERATE(AccessScope::instance, AccessScope::topic), true, false}};
  groups.connect();
  REQUIRE(groups.publisher.begin_coherent());
  REQUIRE(groups.publisher.begin_coherent());
  groups.write({0, 1, 3});
  REQUIRE(groups.publisher.end_coherent());
  groups.settle();
  CHECK(groups.take_in_order().empty());
  // Topic 1 loses a part of its share.
  groups.network.partition(groups.a.transport().host(), groups.b.transport().host());
  groups.write({4, 7});
  groups.settle();
  REQUIRE(groups.writers[1].remove_change({2}));
  groups.network.heal();
  REQUIRE(groups.publisher.end_coherent());
  groups.write({10});
  groups.network.run_for(1s);
  CHECK(take_all(*groups.readers[0]) == Values{0, 3});
  CHECK(take_all(*groups.readers[1]) == Values{10});
  CHECK(groups.readers[1]->status().lost == 3);
}

TEST_CASE_METHOD(TwoHosts,
                 "a publisher of topic scope ends a set with a marker, which plain readers pass over") {
  Publisher publisher{a, {AccessScope::topic, true}};
  Subscriber subscriber{b, {AccessScope::topic, true}};
  using Small = KeepAll<Fixed<Capacity{.instances = 2, .samples = 4}>>;
  CountWriter<Small, Reliable, Publisher> writer{a, "t", {}, publisher};
  CountReader<Small, Reliable, Subscriber> coherent{b, "t", {}, subscriber};
  CountReader<> plain{b, "t"};
  settle();
  CHECK(publisher.end_coherent().error() == Error::not_coherent);
  REQUIRE(publisher.begin_coherent());
  write_all(writer, {1, 2, 3, 4});
  settle();
  CHECK(coherent.size() == 0);
  REQUIRE(publisher.end_coherent());
  settle();
  CHECK(coherent.size() == 4);

  // The next set waits until there is room for all of it.
  REQUIRE(publisher.begin_coherent());
  write_all(writer, {5, 6});
  REQUIRE(publisher.end_coherent());
  for (const std::size_t left : {3U, 4U}) {
    settle();
    coherent.take();
    settle();
    CHECK(coherent.size() == left);
  }
  CHECK(take_all(coherent) == from_to(3, 6));
  CHECK(take_all(plain) == from_to(1, 6));
  CHECK(plain.status().lost + coherent.status().lost == 0);
}

TEST_CASE_METHOD(Groups, "a set of the group that is not whole is dropped from every topic") {
  SECTION("because the readers came in the middle of it") {
    settle();
    REQUIRE(publisher.begin_coherent());
    write({0});
    connect();
    write({1, 3});
    REQUIRE(publisher.end_coherent());
  }
  SECTION("because one reader came after it") {
    readers[0].emplace(b, "0", ReaderOptions{}, subscriber, keep_all);
    await_match(writers[0]);
    settle();
    network.partition_one_way(b.transport().host(), a.transport().host());
    readers[1].emplace(b, "1", ReaderOptions{}, subscriber, keep_all);
    write_set({0, 1, 3});
    network.heal();
    await_match(writers[1]);
  }
  SECTION("because it is larger than a reader holds") {
    subscribe(keep_all, {.max_reorder_bytes = 1000});
    await_match(writers[0], writers[1]);
    write_set(from_to(100, 200));
  }
  write_set({6, 7});
  network.run_for(2s);
  CHECK(take_in_order() == Values{6, 7});
  CHECK(readers[0]->status().lost > 0);
}

TEST_CASE_METHOD(Groups, "when the publisher dies, an open set is lost and ordered changes are not") {
  connect();
  write({0, 1});
  REQUIRE(publisher.begin_coherent());
  write({3, 4});
  settle();
  network.kill(a.transport().host());
  network.run_for(11s);
  CHECK(take_in_order() == Values{0, 1});
  CHECK(readers[0]->status().lost + readers[1]->status().lost == 2);
}

TEST_CASE_METHOD(Groups, "a callback may destroy a reader in the middle of a set") {
  connect();
  Values seen;
  const std::size_t doomed = GENERATE(0U, 1U);
  for (auto& reader : readers) {
    reader->on_sample([&](const Count& sample, const SampleInfo&) {
      seen.push_back(sample.value);
      readers[doomed].reset();
    });
  }
  write_set({0, 1, 3, 4});
  write({6, 7});
  network.run_for(1s);
  CHECK(seen == (doomed == 0 ? Values{0, 1, 4, 7} : Values{0, 3, 6}));
}

TEMPLATE_TEST_CASE("8.4.2.2.5: a writer in a group sends group information though all is acknowledged", "",
                   Reliable, StatelessReliable) {
  Script script;
  Publisher publisher{script.node};
  CountWriter<KeepLast<1>, TestType, Publisher> writer{script.node, "t", {}, publisher};
  CountWriter<KeepLast<1>, TestType, Publisher> other{script.node, "u", {}, publisher};
  script.match(writer);
  script.ack(1);
  write_all(other, {0});
  write_all(writer, {0}, 1);
  write_all(writer, {0}, 2);
  write_all(other, {0});
  write_all(writer, {0}, 2);
  script.advance(1ms);
  const auto group = [&] {
    const wire::HeartbeatGroup& info = *script.last.as<wire::Heartbeat>()->group;
    return std::array{info.current.value, info.first.value, info.last.value};
  };
  CHECK(group() == std::array<std::uint64_t, 3>{5, 2, 5});
  CHECK(script.ack(1, {2}).starts_with("GAP(2<3)[3..4]"));

  // Its own DATA carried the newest number.
  script.ack(4);
  if (std::is_same_v<TestType, Reliable>) CHECK(script.advance(1s).empty());
  write_all(other, {0});
  script.advance(1s);
  CHECK(script.advance(100ms).starts_with("HB("));
  CHECK(group()[0] == 6);
}

TEST_CASE_METHOD(TwoHosts, "a group belongs to one participant, and its digest names its writers") {
  Publisher publisher{a};
  CHECK(setup_error([&] { GroupWriter{b, "t", {}, publisher}; }) == Error::foreign_group);
  CHECK(publisher.begin_coherent().error() == Error::not_coherent);
  // The MD5 of 00000002 00000202 00000103 begins so.
  CHECK(digest_of_writers([](auto visit) {
          visit(EntityId{0x103});
          visit(EntityId{0x202});
        }) == 0x2cb299cd);
}

TEST_CASE_METHOD(TwoHosts, "members keep their order after their groups have ended") {
  auto publisher = std::make_unique<Publisher>(a, everything);
  auto subscriber = std::make_unique<Subscriber>(b, everything);
  std::array<std::unique_ptr<GroupWriter>, 3> writers;
  std::array<std::unique_ptr<GroupReader>, 3> readers;
  Values seen;
  for (std::size_t i = 0; i < writers.size(); ++i) {
    writers[i] = std::make_unique<GroupWriter>(a, std::to_string(i), WriterOptions{}, *publisher, keep_all);
    readers[i] = std::make_unique<GroupReader>(b, std::to_string(i), ReaderOptions{}, *subscriber, keep_all);
    readers[i]->on_sample([&](const Count& sample, const SampleInfo&) { seen.push_back(sample.value); });
  }
  network.run_for(2s);
  write_all(*writers[0], {1});
  const bool abandons_set = GENERATE(false, true);
  if (abandons_set) REQUIRE(publisher->begin_coherent());
  write_all(*writers[1], {2});
  publisher.reset();
  subscriber.reset();
  network.run_for(1s);
  writers[0].reset();
  readers[0].reset();
  network.run_for(2s);
  network.set_faults({.loss = 0.2});
  if (abandons_set) CHECK(writers[2]->write({0, 3}).error() == Error::coherent_set_unfinished);
  for (const std::uint32_t value : from_to(3, abandons_set ? 0 : 40))
    write_all(*writers[1 + value % 2], {value});
  network.run_for(5s);
  CHECK(seen == from_to(1, abandons_set ? 1 : 40));
}
