#include <rtpskit/ros2/threads.hpp>
#include "../../examples/ros2/interfaces.hpp"
#include "threaded_support.hpp"

struct Word {
  std::string_view text;
};
BOOST_DESCRIBE_STRUCT(Word, (), (text))

template <>
struct rtpskit::Topic<Word> {
  static constexpr auto type_name = "test::srv::dds_::Word_";
};

namespace {

using Text = std_msgs::msg::String;

/// Its request has a view, and its response has none.
struct Shout {
  using Request = Word;
  using Response = Text;
};

struct TwoRosNodes {
  ros2::ThreadedContext first{Range::localhost, ros2::Distro::jazzy, ports()};
  ros2::ThreadedContext second{Range::localhost, ros2::Distro::jazzy, ports()};
  ros2::ThreadedNode robot{first, "robot", "/fleet"};
  ros2::ThreadedNode station{second, "station"};
};

Text shout(const Word& word) { return {std::string{word.text} + '!'}; }

}  // namespace

TEST_CASE_METHOD(TwoRosNodes, "a threaded subscription takes or is called with what is published") {
  Record<std::string> heard;
  ros2::ThreadedPublisher<Text> publisher{robot, "chatter"};
  ros2::ThreadedSubscription<Text> subscription{station, "/fleet/chatter"};
  CHECK(robot.full_name() == "/fleet/robot");
  CHECK_THROWS_AS((ros2::ThreadedPublisher<Text>{robot, "no name"}), SetupError);
  REQUIRE(publisher.wait_matched(patience));
  REQUIRE(publisher.publish({"first"}));
  const auto received = subscription.take(patience);
  REQUIRE(received);
  CHECK(received->sample.data == "first");

  subscription.on_message([&](const Text& text) { heard.add(text.data); });
  std::vector<std::string> said;
  while (said.size() < 100) REQUIRE(publisher.publish({said.emplace_back(std::to_string(said.size()))}));
  CHECK(heard.await(said.size()) == said);
}

TEST_CASE_METHOD(TwoRosNodes, "threads call a threaded service at once, and each gets its own response") {
  ros2::ThreadedClient<Shout> client{station, "/shout"};
  CHECK(!client.is_available());
  CHECK(client.call({"nobody"}, 10ms).error() == Error::timed_out);
  ros2::ThreadedService<Shout> service{robot, "/shout"};
  service.on_request(shout);
  REQUIRE(client.wait_for_service(patience));
  std::atomic<int> right = 0;
  on_threads(4, [&](std::uint32_t index) {
    for (const std::uint32_t value : from_to(1, 50)) {
      const std::string word = std::to_string(index * 100 + value);
      const Result<Text> response = client.call({word}, patience);
      right += response && response->data == word + '!' ? 1 : 0;
    }
  });
  CHECK(right == 200);
}

TEST_CASE_METHOD(TwoRosNodes, "requests wait for a stuck handler, and a callback may call a service") {
  Gate gate;
  Record<std::string> responses;
  ros2::ThreadedService<Shout> service{robot, "/shout"};
  ros2::ThreadedClient<Shout> client{station, "/shout"};
  service.on_request([&](const Word& word) { return gate.pass(), shout(word); });
  std::vector<std::string> expected;
  for (const std::uint32_t value : from_to(1, 50)) {
    expected.push_back(std::to_string(value) + "!!");
    CHECK(client.call({std::to_string(value)}, patience, [&](const Result<Text>& once) {
      const Result<Text> twice = once ? client.call({once->data}, patience) : once;
      responses.add(twice ? twice->data : message(twice.error()));
    }));
  }
  CHECK(gate.was_reached());
  gate.open();
  CHECK(responses.await(expected.size()) == expected);
}

TEST_CASE_METHOD(TwoRosNodes, "any thread may reply later, and a call that waits gets closed") {
  const bool closes_context = GENERATE(false, true);
  Record<ros2::RequestId> open;
  ros2::ThreadedService<Shout> service{robot, "/shout"};
  ros2::ThreadedClient<Shout> client{station, "/shout"};
  service.on_request([&](const Word&, const ros2::RequestId& id) { open.add(id); });
  auto answered = blocked_in([&] { return client.call({"a"}, patience); });
  CHECK(service.reply(open.await(1).at(0), {"late"}));
  const Result<Text> response = answered.get();
  REQUIRE(response);
  CHECK(response->data == "late");

  auto unanswered = blocked_in([&] { return client.call({"b"}, infinite).error(); });
  closes_context ? second.close() : client.close();
  CHECK(unanswered.get() == Error::closed);
  CHECK(client.call({"c"}, patience).error() == Error::closed);
}
