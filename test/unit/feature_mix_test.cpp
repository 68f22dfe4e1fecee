// Features that could defeat each other when one endpoint has several.
#include <rtpskit/features.hpp>
#include "samples.hpp"

namespace {

struct Mixed : TwoHosts {
  using MixedWriter = CountWriter<RuntimeHistory, Reliable, Ownership, TimeFilter, ContentFilter, Liveliness>;
  using MixedReader = CountReader<RuntimeHistory, Reliable, Ownership, TimeFilter, ContentFilter, Liveliness>;

  static constexpr RuntimeHistory all{HistoryKind::keep_all};
  static constexpr RuntimeHistory last_durable{HistoryKind::keep_last, 1, DurabilityKind::transient_local};
  static constexpr Ownership unowned{.kind = OwnershipKind::shared};

  void write_and_wait(MixedWriter& writer, std::uint32_t value, Duration wait) {
    write_all(writer, {value});
    network.run_for(wait);
  }

  Node c{Simulated{network}};
};

}  // namespace

TEST_CASE_METHOD(Mixed, "a time filter does not let a weak writer hide the owner") {
  MixedWriter weak{a, "t", {}, all, Ownership{1}};
  MixedWriter strong{c, "t", {}, all, Ownership{9}};
  MixedReader reader{b, "t", {}, all, TimeFilter{100ms}};
  await_match(weak, strong);
  for (const std::uint32_t value : from_to(1, 10)) {
    write_and_wait(strong, value, 10ms);
    for (int i = 0; i < 10; ++i) write_and_wait(weak, 0, 10ms);
  }
  CHECK(take_all(reader) == from_to(1, 10));
}

TEST_CASE_METHOD(Mixed, "an owner whose samples a content filter hides is still the owner") {
  MixedWriter weak{a, "t", {}, all, Ownership{1}};
  MixedWriter strong{c, "t", {}, all, Ownership{9}};
  MixedReader reader{b, "t", {}, all, ContentFilter{"value < 10"}};
  await_match(weak, strong);
  write_and_wait(strong, 50, 10ms);
  write_and_wait(weak, 5, 10ms);
  write_and_wait(strong, 1, 10ms);
  CHECK(take_all(reader) == Values{1});
}

TEST_CASE_METHOD(Mixed, "a sample that replaces a lost one passes the time filter in its place") {
  MixedWriter writer{a, "t", {}, last_durable, unowned};
  MixedReader reader{b, "t", {}, last_durable, unowned, TimeFilter{1s}};
  network.run_for(1s);
  network.partition(a.transport().host(), b.transport().host());
  write_and_wait(writer, 1, 1ms);
  network.heal();
  write_and_wait(writer, 2, 5s);
  CHECK(take_all(reader) == Values{2});
}

TEST_CASE_METHOD(Mixed, "a time filter holds between writers whose clocks differ") {
  network.step_wall_clock(a.transport().host(), 2s);
  MixedWriter ahead{a, "t", {}, all, unowned};
  MixedWriter behind{c, "t", {}, all, unowned};
  CountWriter<> plain{a, "t"};
  MixedReader reader{b, "t", {}, all, unowned, TimeFilter{1s}};
  await_match(ahead, behind, plain);
  for (int i = 0; i < 50; ++i) {
    write_all(plain, {0});
    write_and_wait(ahead, 1, 50ms);
    write_and_wait(behind, 2, 50ms);
  }
  CHECK(reader.size() == 5);
}

TEST_CASE_METHOD(Mixed, "writes that a filter hides still show that their writer is alive") {
  const Liveliness manual{LivelinessKind::manual_by_topic, 1s};
  MixedWriter writer{a, "t", {}, RuntimeHistory{}, unowned, manual};
  MixedReader reader{b, "t", {}, all, unowned, manual, ContentFilter{"value = 99"}};
  int lapses = 0;
  reader.feature<Liveliness>().on_changed(
      [&](const LivelinessChanged& change) { lapses += change.alive ? 0 : 1; });
  await_match(writer);
  for (int i = 0; i < 10; ++i) {
    write_and_wait(writer, 1, 200ms);
    write_and_wait(writer, 1, 900ms);
  }
  CHECK(lapses == 0);
  CHECK(reader.status().lost == 0);
}

TEST_CASE_METHOD(Mixed, "an owner that lapses while its sample waits for room does not come back with it") {
  const Liveliness manual{LivelinessKind::manual_by_topic, 200ms};
  MixedWriter strong{a, "t", {}, all, Ownership{9}, manual};
  MixedWriter weak{c, "t", {}, all, Ownership{1}, manual};
  MixedReader reader{b, "t", {.limits = {.max_samples = 2}}, all, manual};
  await_match(strong, weak);
  write_all(strong, {1, 2, 3});
  network.run_for(1s);
  CHECK(take_all(reader) == Values{1, 2});
  settle();
  CHECK(take_all(reader) == Values{3});
  write_and_wait(weak, 4, 50ms);
  CHECK(take_all(reader) == Values{4});
}

TEST_CASE_METHOD(TwoHosts, "a disposal takes the timestamp that it is given") {
  CountWriter<RuntimeHistory, Reliable, DestinationOrder> writer{
      a, "t", {}, RuntimeHistory{HistoryKind::keep_all}};
  CountReader<RuntimeHistory, Reliable, DestinationOrder> reader{
      b, "t", {}, RuntimeHistory{HistoryKind::keep_all}};
  await_match(writer);
  REQUIRE(writer.write({0, 1}, Timestamp{10s}));
  REQUIRE(writer.dispose({0, 0}, Timestamp{11s}));
  REQUIRE(writer.write({0, 2}, Timestamp{12s}));
  settle();
  CHECK(take_all(reader) == Values{1, 2});
}

TEST_CASE_METHOD(TwoHosts, "a volatile stateless writer gives a later reader nothing old") {
  CountWriter<KeepLast<8>, StatelessReliable> writer{a, "t"};
  CountReader<> first{b, "t"};
  settle();
  write_all(writer, {1, 2, 3});
  settle();
  CountReader<> late{b, "t"};
  settle();
  write_all(writer, {4});
  network.run_for(1s);
  CHECK(take_all(first) == from_to(1, 4));
  CHECK(take_all(late) == Values{4});
}

TEST_CASE_METHOD(TwoHosts, "best-effort readers get unicast where multicast is blocked") {
  const bool is_blocked = GENERATE(true, false);
  int multicast_samples = 0;
  network.set_filter([&](const SimulatedDatagram& datagram) {
    if (!datagram.destination.is_multicast()) return true;
    wire::MessageReceiver receiver{datagram.bytes};
    const wire::Submessage* first = receiver.next();
    multicast_samples += is_builtin(first->route.writer) ? 0 : 1;
    // The writer's announcements get through, so that the two meet.
    return !is_blocked ||
           (is_builtin(first->route.writer) && receiver.state().source_prefix == a.guid().prefix);
  });
  CountWriter<KeepAll<>, Reliable, Multicast> writer{a, "t"};
  CountReader<KeepAll<>, BestEffort, Multicast> first{b, "t"};
  CountReader<KeepAll<>, BestEffort, Multicast> second{b, "t"};
  network.run_for(1s);
  write_all(writer, {1, 2});
  settle();
  network.set_filter({});
  CHECK(take_all(first) == Values{1, 2});
  CHECK(take_all(second) == Values{1, 2});
  CHECK((multicast_samples == 0) == is_blocked);
}
