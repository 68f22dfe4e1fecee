#include <rtpskit/features/content_filter.hpp>
#include <rtpskit/features/time_filter.hpp>
#include "script.hpp"

namespace {

using FilteringWriter = CountWriter<RuntimeHistory, RuntimeReliability, ContentFilter, TimeFilter>;
using FilteringReader = CountReader<RuntimeHistory, RuntimeReliability, ContentFilter, TimeFilter>;

constexpr RuntimeHistory keep_all{HistoryKind::keep_all};
constexpr RuntimeHistory durable{HistoryKind::keep_all, 1, DurabilityKind::transient_local};

/// Records what user writers send.
struct Tapped : TwoHosts {
  Tapped() {
    network.set_tap([this](const SimulatedDatagram& datagram) {
      wire::MessageReceiver receiver{datagram.bytes};
      while (const auto* submessage = receiver.next()) {
        if (is_builtin(submessage->route.writer)) continue;
        if (const auto* data = submessage->as<wire::Data>())
          sent.push_back(static_cast<std::uint32_t>(data->change.sequence_number.value));
        if (submessage->as<wire::Gap>() != nullptr) ++gaps;
      }
    });
  }
  Tapped(const Tapped&) = delete;
  Tapped& operator=(const Tapped&) = delete;
  ~Tapped() { network.set_tap({}); }

  template <class AnyWriter>
  void write_slowly(AnyWriter& writer, const Values& values, Duration period) {
    for (const std::uint32_t value : values) {
      write_all(writer, {value}, value % 2);
      network.run_for(period);
    }
    network.run_for(1s);
  }

  Values sent;
  int gaps = 0;
};

}  // namespace

TEST_CASE_METHOD(Tapped, "what a content filter hides never uses the link, and is not lost") {
  const RuntimeReliability reliability{GENERATE(ReliabilityKind::reliable, ReliabilityKind::best_effort)};
  FilteringWriter writer{a, "t", {}, keep_all, reliability};
  FilteringReader reader{b,        "t",         {},
                         keep_all, reliability, ContentFilter{"value BETWEEN %0 AND 4 OR value = 50", {"3"}}};
  await_match(writer, reader);
  write_slowly(writer, from_to(1, 90), 1ms);
  CHECK(sent == Values{3, 4, 50});
  // One before each run that is sent, one when each is asked after, and one at the end.
  CHECK(gaps <= 5);
  CHECK(take_all(reader) == Values{3, 4, 50});
  CHECK(reader.status().lost == 0);
  CHECK(writer.size() == 0);

  REQUIRE(writer.dispose({1, 0}));
  settle();
  CHECK(reader.instance_state(instance_of(Count{1, 0})) == InstanceState::disposed);
}

TEST_CASE_METHOD(Tapped, "a reader filters for a writer that does not") {
  CountWriter<> writer{a, "t"};
  FilteringReader by_content{b, "t", {}, keep_all, ContentFilter{"NOT value > 2"}};
  using Small = KeepAll<Fixed<Capacity{.instances = 2}>>;
  CountReader<Small, Reliable, ContentFilter, TimeFilter> by_both{
      b, "t", {}, TimeFilter{450ms}, ContentFilter{"key = 1"}};
  settle();
  write_slowly(writer, from_to(1, 14), 100ms);
  CHECK(sent.size() == 28);
  CHECK(take_all(by_content) == Values{1, 2});
  CHECK(take_all(by_both) == Values{1, 5, 9, 13});
}

TEST_CASE_METHOD(Tapped, "a time filter thins each instance at the writer, and jitter thins it no further") {
  FilteringWriter writer{a, "t", {}, keep_all};
  FilteringReader reader{
      b, "t", {}, keep_all, RuntimeReliability{ReliabilityKind::best_effort}, TimeFilter{1s}};
  await_match(writer, reader);
  network.set_faults({.jitter = 20ms});
  write_slowly(writer, from_to(1, 30), 100ms);
  CHECK(sent == Values{1, 2, 11, 12, 21, 22});
  CHECK(take_all(reader) == sent);
  CHECK(reader.status().lost == 0);
}

TEST_CASE_METHOD(TwoHosts, "a reliable reader with a time filter ends with the last value") {
  std::optional<FilteringWriter> writer{std::in_place, a, "t", WriterOptions{}, keep_all};
  FilteringReader reader{b, "t", {.limits = {.max_samples = 2}}, keep_all, TimeFilter{1s}};
  await_match(*writer);
  write_all(*writer, {1, 2, 3});
  network.run_for(999ms);
  CHECK(reader.size() == 1);
  Values expected{1, 3};
  SECTION("when the separation ends") { network.run_for(2ms); }
  SECTION("before its writer unregisters it") {
    REQUIRE(writer->unregister({0, 0}));
    network.run_for(500us);
    CHECK(reader.instance_state({}) == InstanceState::no_writers);
  }
  SECTION("before its writer leaves") {
    write_all(*writer, {4});
    network.run_for(500ms);
    write_all(*writer, {5});
    writer.reset();
    settle();
    expected = {1, 4, 5};
  }
  SECTION("once there is room") {
    write_all(*writer, {4}, 1);
    network.run_for(5s);
    CHECK(take_all(reader) == Values{1, 4});
    settle();
    expected = {3};
  }
  SECTION("unless it was disposed") {
    REQUIRE(writer->dispose({0, 0}));
    network.run_for(5s);
    expected = {1};
  }
  CHECK(take_all(reader) == expected);
  network.run_for(1h);
  CHECK(reader.size() + reader.status().lost + reader.status().no_room == 0);
}

TEST_CASE_METHOD(Script, "a time filter keeps no sample that the content filter hides") {
  CountReader<KeepAll<>, Reliable, TimeFilter, ContentFilter> reader{
      node, "t", {}, TimeFilter{1s}, ContentFilter{"value < 3"}};
  match(reader);
  for (const unsigned number : {1U, 2U, 3U}) data(number);
  advance(1s);
  CHECK(take_all(reader) == Values{1, 2});
}

TEST_CASE_METHOD(Script, "a filtering reader counts loss wherever the writer cannot have withheld it") {
  const bool by_content = GENERATE(true, false);
  const Personality vendor = GENERATE(personality::rtpskit, personality::cyclone_0_10);
  FilteringReader reader{
      node, "t", {}, keep_all, TimeFilter{1s}, ContentFilter{by_content ? "value > 0" : ""}};
  match(reader, {.as = vendor});
  heartbeat(1, 0);
  heartbeat(4, 3);
  CHECK(reader.status().lost == (by_content && vendor.is_rtpskit ? 0 : 3));
}

TEST_CASE_METHOD(Tapped, "each reader has its own filter, over the history too, and under loss") {
  FilteringWriter writer{a, "t", {}, durable};
  write_slowly(writer, from_to(1, 300), 0s);
  network.set_faults({.loss = 0.2});
  FilteringReader low{b, "t", {}, durable, ContentFilter{"value <= 2 OR value = 301"}};
  FilteringReader high{b, "t", {}, durable, ContentFilter{"value >= 299 AND value < 302"}};
  await_match(low, high);
  write_slowly(writer, from_to(301, 400), 1ms);
  network.run_for(5s);
  CHECK(take_all(low) == Values{1, 2, 301});
  CHECK(take_all(high) == Values{299, 300, 301});
  CHECK(std::ranges::all_of(
      sent, [](std::uint32_t number) { return number <= 2 || (number >= 299 && number <= 301); }));
  CHECK(writer.is_acknowledged());
}

TEST_CASE_METHOD(Tapped, "a filter can be changed, and a bad one is refused with its position") {
  FilteringWriter writer{a, "t", {}, keep_all};
  FilteringReader reader{b, "t", {}, keep_all, ContentFilter{"value = 1"}};
  await_match(writer);
  auto& filter = reader.feature<ContentFilter>();
  CHECK(filter.set({"value = 2 AND colour = 1"}).error() == Error::invalid_filter);
  CHECK(filter.last_error()->position == 14);
  write_slowly(writer, {1, 2}, 1ms);
  REQUIRE(filter.set({"value = %0", {"4"}}));
  settle();
  write_slowly(writer, {3, 4}, 1ms);
  REQUIRE(filter.set({}));
  settle();
  write_slowly(writer, {5}, 1ms);
  CHECK(take_all(reader) == Values{1, 4, 5});
  CHECK(sent == Values{1, 4, 5});

  CHECK_THROWS_WITH((FilteringReader{b, "t", {}, ContentFilter{"value = "}}),
                    Catch::Matchers::StartsWith("position 8: "));
  CHECK(setup_error([&] {
          FilteringWriter{a, "t", {}, ContentFilter{"value = 1"}};
        }) == Error::setting_of_other_role);
}

TEST_CASE_METHOD(Script, "a writer leaves to the reader a filter that it cannot judge as the reader would") {
  FilteringWriter writer{node, "t"};
  const auto [expression, vendor, withheld] = GENERATE(table<const char*, Personality, bool>(
      {{"value = 9", personality::fast_dds_2, true},
       {"value = 9 or value = 8 AND key = 3", personality::rtpskit, true},
       {"value = 9 or value = 8 AND key = 3", personality::fast_dds_2, false},
       {"value MATCH 'x'", personality::rtpskit, false}}));
  EndpointData reader;
  reader.content_filter.expression = expression;
  match(writer, {.reliable = false, .as = vendor, .description = &reader});
  write_all(writer, {1});
  CHECK(advance() == (withheld ? "" : "DATA(1)"));
}
