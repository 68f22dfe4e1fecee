// What the headers from idl/features.idl and from ROS's test interfaces hold, seen from C++.

#include <rtpskit/filter/reflection.hpp>
#include "../cdr_peers/samples.hpp"
#include "features.hpp"

using namespace samples;
using namespace std::string_view_literals;
using rtpskit::Topic;
namespace msg = test_interface_files::msg;
namespace srv = test_interface_files::srv;

namespace {

template <class T>
std::vector<std::string_view> names_for_filters() {
  std::vector<std::string_view> names;
  for (const auto& field : rtpskit::detail::filter::type_of<T>().fields) names.emplace_back(field.name);
  return names;
}

}  // namespace

TEST_CASE("constants have their values, and text stays text") {
  STATIC_REQUIRE(features::LARGEST == UINT64_MAX);
  STATIC_REQUIRE(features::LEAST == INT64_MIN);
  STATIC_REQUIRE(features::TENTH == 0.1F);
  STATIC_REQUIRE(features::QUOTE == '\'');
  STATIC_REQUIRE(features::START == fleet::Mode::manual);
  CHECK(features::TRICKY ==
        "\"; */ \\ ?\?/ \n\033"
        "1 \xc3\xa9 wstring @default >>"sv);
  CHECK((features::GREETING == u"\u30cf\u30ed\u30fc\u00e9"sv));
}

TEST_CASE("constant expressions are exact, and enumerators may state their values") {
  STATIC_REQUIRE(features::ESTOP == 0x80000000);
  STATIC_REQUIRE(features::TOP == 0x10000000001);
  STATIC_REQUIRE(features::NO_SLOT == -1);
  STATIC_REQUIRE(features::ALL == 0xffff);
  STATIC_REQUIRE(features::MODES == 3);
  STATIC_REQUIRE(features::BELL == '\a');
  STATIC_REQUIRE(static_cast<int>(features::Door::ajar) == 3);
  STATIC_REQUIRE(static_cast<int>(features::Door::open) == 8);
}

TEST_CASE("an interface is a scope for its types") {
  STATIC_REQUIRE(Topic<features::Dispatcher::Job>::type_name == "features::Dispatcher::Job"sv);
}

TEST_CASE("bitfields have their positions, and a mutable union's cases their ids") {
  features::Panel panel{.lamps = {.level = 5, .trim = -1, .is_on = true}};
  panel.order.set<"reason">("a");
  CHECK((sample_from<features::Panel>(
             hex("00060002 03e50000 3fff8000 00000000 00000000 00000000 00000012 a0000000 "
                 "00000008 50000007 00000002 61000000")) == panel));
  panel.gain = 0.5L;
  CHECK_FALSE(rtpskit::Codec<features::Panel>::size(panel, xcdr2));
}

TEST_CASE("a type may hold itself through a map") {
  features::Outline outline;
  outline.parts["a"].loads[features::Door::open] = {1, 2};
  CHECK((sample_from<features::Outline>(payload_of(outline, xcdr2)) == outline));
  CHECK(outline.parts.max_size() == 2);
}

TEST_CASE("a sample starts with its defaults, and can be sent as it is") {
  using features::Level;
  const features::Defaults sample;
  CHECK(sample.large == -5'000'000'000);
  CHECK(sample.number == 5);
  CHECK(sample.speed == 2.0);
  CHECK(sample.flag);
  CHECK(sample.text.view() == "a\tb");
  CHECK((sample.wide == u"\u00e9"));
  CHECK(sample.drive == fleet::Mode::autonomous);
  CHECK(sample.both == (features::Sides::port | features::Sides::starboard));
  CHECK(sample.pair == std::array<std::int16_t, 2>{1, 2});
  CHECK(sample.height == Level::beyond);
  CHECK(sample.heights[1][1] == Level::beyond);
  CHECK(*sample.choice.get<"height">() == Level::beyond);
  CHECK_FALSE(sample.maybe);
  CHECK(sample.nested.max_size() == 4);
  CHECK(names_for_filters<features::Defaults>().size() == 14);
  CHECK(static_cast<int>(Level::below) == -1);
  CHECK((sample_from<features::Defaults>(payload_of(sample, xcdr2)) == sample));
}

TEST_CASE("a name that C++ reserves gains an underscore, which peers and filters do not see") {
  using features::namespace_::Heir;
  const Heir sample{{1, 2, 3, features::namespace_::Access::private_, 4}, 5};
  CHECK(sample.operator_ == 5);
  CHECK(Topic<Heir>::type_name == "features::namespace::Heir"sv);
  CHECK(hash_of(sample) == hex("00000001 00000000 00000000 00000000"));
  CHECK(sample_from<Heir>(hex("00000000 00000001 00000002 00000003 00000001 00000004 00000005")) == sample);
  CHECK(names_for_filters<Heir>() ==
        std::vector{"new"sv, "new_"sv, "errno"sv, "Access"sv, "default"sv, "operator"sv});
}

TEST_CASE("a struct may have a hundred fields, and an enum as many enumerators") {
  const features::Hundred sample{.name = "abc", .a0 = 1, .j9 = 0x07070707};
  const Bytes payload = payload_of(sample, xcdr1);
  CHECK(payload.size() == 4 + 8 + 400);
  CHECK(payload.back() == 7);
  CHECK(sample_from<features::Hundred>(payload) == sample);
  CHECK(names_for_filters<features::Hundred>().at(100) == "j9");

  features::Recent recent;
  CHECK(sample_from<features::Recent>(hex("00060000 00000063")).one == features::Many::t9);
  CHECK_FALSE(Codec<features::Recent>::deserialize(hex("00060000 00000064"), recent));
  CHECK(rtpskit::detail::default_representation<features::Recent> == xcdr2);
}

TEST_CASE("types may be used before they are defined, and hold each other through a sequence") {
  features::Trunk trunk;
  trunk.limbs.emplace_back().set<"stem">().top.tint = features::Shade::dark;
  CHECK(
      (sample_from<features::Trunk>(hex("00000000 00000001 01000000 00000000 00000001 00000000")) == trunk));
}

TEST_CASE("a key may come from a pragma or a comment") {
  CHECK(hash_of(features::Listed{1, 2}) == hex("00000002 00000000 00000000 00000000"));
  CHECK(hash_of(features::Commented{1, 2}) == hex("00000002 00000000 00000000 00000000"));
}

TEST_CASE("a value outside its range is neither written nor read") {
  using Sample = features::LimitedHeir;
  const auto is_written = [](auto change) {
    Sample sample;
    change(sample);
    return bool{rtpskit::Codec<Sample>::size(sample, xcdr2)};
  };
  CHECK(Sample{}.gain == 0.5);
  CHECK(is_written([](Sample& sample) { sample.trim = -5, sample.count = 1; }));
  CHECK_FALSE(is_written([](Sample& sample) { sample.trim = -6; }));
  CHECK_FALSE(is_written([](Sample& sample) { sample.gain = 0.4; }));
  CHECK_FALSE(is_written([](Sample& sample) { sample.depths[1] = -1; }));
  CHECK_FALSE(is_written([](Sample& sample) { sample.count = 0; }));
  CHECK_FALSE(is_written([](Sample& sample) { sample.level.set<"percent">(101); }));
  CHECK(is_written([](Sample& sample) { sample.level.set<"raw">(101); }));

  features::Gauge gauge;
  CHECK(rtpskit::Codec<features::Gauge>::deserialize(hex("00010003 01000000 64000000"), gauge));
  CHECK_FALSE(rtpskit::Codec<features::Gauge>::deserialize(hex("00010003 01000000 65000000"), gauge));
}

TEST_CASE("ROS messages have their constants, defaults and bounds") {
  STATIC_REQUIRE(msg::Constants::INT64_CONST == -40'000'000);
  STATIC_REQUIRE(msg::Strings::STRING_CONST == "Hello world!");
  CHECK(msg::Defaults{}.float32_value == 1.125F);
  CHECK(msg::Strings{}.string_value_default3 == "Hello\"world!");
  CHECK(msg::Strings{}.bounded_string_value.max_size() == 22);
  CHECK((msg::WStrings{}.wstring_value_default2 == u"Hell\u00f6 w\u00f6rld!"));
  CHECK(msg::Arrays{}.int64_values_default[2] == INT64_MIN);
  CHECK(msg::BoundedSequences{}.string_values_default.at(1) == "max value");
  CHECK(msg::UnboundedSequences{}.bool_values_default == std::vector{false, true, false});
}

TEST_CASE("a ROS service names its two messages") {
  STATIC_REQUIRE(Topic<srv::Arrays::Request>::type_name ==
                 "test_interface_files::srv::dds_::Arrays_Request_"sv);
  STATIC_REQUIRE(Topic<srv::Empty::Response>::type_name ==
                 "test_interface_files::srv::dds_::Empty_Response_"sv);
  STATIC_REQUIRE(std::string_view{Topic<srv::Empty::Response>::type_hash}.starts_with("RIHS01_"));
}

TEST_CASE("a ROS action names its three messages, and the types that carry them") {
  using test_interface_files::action::Fibonacci;
  CHECK(Fibonacci::Goal{.order = 3}.order == 3);
  STATIC_REQUIRE(Topic<Fibonacci::Result>::type_name ==
                 "test_interface_files::action::dds_::Fibonacci_Result_"sv);
  STATIC_REQUIRE(Topic<Fibonacci>::SendGoal::Request::type_name ==
                 "test_interface_files::action::dds_::Fibonacci_SendGoal_Request_"sv);
  STATIC_REQUIRE(Topic<Fibonacci>::FeedbackMessage::ros_fields[1].nested_type ==
                 &Topic<Fibonacci::Feedback>::ros_description);
}
