// Our clients.
//
//   ros-caller add|echo              calls a service again and again.
//   ros-caller console ACTION NODE   takes one command a line for that Fibonacci action and that node's
//                                    parameters, and prints one event a line.

#include <boost/asio/co_spawn.hpp>
#include <boost/asio/posix/stream_descriptor.hpp>
#include <boost/asio/read_until.hpp>
#include <boost/asio/use_awaitable.hpp>
#include <iostream>
#include <rtpskit/ros2.hpp>
#include <rtpskit/transport/udp.hpp>
#include "../../../examples/ros2/interfaces.hpp"

using namespace rtpskit;
using namespace std::chrono_literals;
using boost::asio::awaitable;
using boost::asio::use_awaitable;
using example_interfaces::action::Fibonacci;
using example_interfaces::srv::AddTwoInts;
using std_msgs::msg::String;

namespace {

constexpr std::int64_t calls = 30'000;

struct Echo {
  using Request = String;
  using Response = String;
};

template <class Type>
Result<typename Type::Response> call(boost::asio::io_context& io, ros2::Client<Type>& client,
                                     const typename Type::Request& request, Duration timeout) {
  Result<typename Type::Response> outcome = Error::none;
  const Result<> started = client.call(request, timeout, [&](const auto& response) { outcome = response; });
  if (!started) return started.error();
  while (!outcome && outcome.error() == Error::none) io.run_one();
  io.run_for(20ms);
  return outcome;
}

void add(boost::asio::io_context& io, ros2::Node<>& node) {
  ros2::Client<AddTwoInts> client{node, "add_two_ints"};
  for (std::int64_t number = 1; number <= calls; ++number) {
    const auto response = call(io, client, {number, 1000}, 40s);
    if (!response) return;
    std::cout << "sum " << number << ' ' << response->sum << std::endl;
  }
}

void echo(boost::asio::io_context& io, ros2::Node<>& node) {
  ros2::Service<Echo> service{node, "our_echo"};
  service.on_request([](const String& text) { return text; });
  ros2::Client<Echo> client{node, "their_echo"};
  const String text{std::string(20'000, 'y')};
  for (std::int64_t number = 1; number <= calls; ++number) {
    const auto response = call(io, client, text, 2s);
    if (response && response->data == text.data) std::cout << "echoed" << std::endl;
  }
}

template <class Value>
void put(const Value& value) {
  if constexpr (std::same_as<Value, ros2::ParameterValue>) {
    put(value.index());
    std::visit([](const auto& held) { put(held); }, value);
  } else if constexpr (ros2::detail::IsArray<Value>) {
    for (const auto& element : value) put(element);
  } else if constexpr (std::is_arithmetic_v<Value>) {
    std::cout << ' ' << +value;
  } else if constexpr (!std::same_as<Value, std::monostate>) {
    std::cout << ' ' << value;
  }
}

template <class... Values>
void say(std::string_view event, const Values&... values) {
  std::cout << event;
  (put(values), ...);
  std::cout << std::endl;
}

class Console {
 public:
  Console(ros2::Node<>& node, std::string_view action, std::string_view remote)
      : action_{node, action}, parameters_{node, remote} {
    action_.on_accepted([](const ros2::GoalId& /*id*/) { say("accepted"); });
    action_.on_feedback(
        [](const ros2::GoalId& /*id*/, const auto& feedback) { say("feedback", feedback.sequence); });
  }

  /// Returns at the end of the input. Commands run side by side, so that a goal can be cancelled.
  void run(boost::asio::io_context& io) {
    boost::asio::posix::stream_descriptor input{io, STDIN_FILENO};
    boost::asio::co_spawn(io, read_commands(input), [&](const std::exception_ptr&) { io.stop(); });
    io.run();
  }

 private:
  static constexpr Duration timeout = 40s;

  awaitable<void> read_commands(boost::asio::posix::stream_descriptor& input) {
    for (std::string text;;) {
      const std::size_t size = co_await boost::asio::async_read_until(
          input, boost::asio::dynamic_buffer(text), '\n', use_awaitable);
      std::istringstream line{text.substr(0, size)};
      text.erase(0, size);
      std::string command;
      std::string first;
      std::string second;
      line >> command >> first >> second;
      boost::asio::co_spawn(input.get_executor(), obey(command, first, second),
                            [](const std::exception_ptr& thrown) {
                              if (thrown) std::rethrow_exception(thrown);
                            });
    }
  }

  awaitable<void> obey(const std::string& command, const std::string& first, const std::string& second) {
    if (command == "goal") return send_goal({std::stoi(first)});
    if (command == "cancel") return cancel();
    if (command == "list") return list();
    if (command == "describe") return describe(first);
    if (command == "get") return get(first);
    if (command == "set") return set(first, std::int64_t{std::stoll(second)});
    if (command == "copy") return copy(first, second);
    say("no such command:", command);
    throw std::invalid_argument{command};
  }

  /// Prints the error, if there is one.
  template <class Value>
  static bool has_value(const Result<Value>& outcome) {
    if (!outcome) say("failed", message(outcome.error()));
    return bool{outcome};
  }

  awaitable<void> send_goal(Fibonacci::Goal goal) {
    const auto end = co_await action_.async_send_goal(goal, timeout, use_awaitable);
    if (has_value(end)) say("result", to_string(end->status), end->result.sequence);
  }

  awaitable<void> cancel() {
    (void)has_value(action_.cancel_all());
    co_return;
  }

  awaitable<void> list() {
    const auto names = co_await parameters_.async_list(timeout, use_awaitable);
    if (has_value(names)) say("names", *names);
  }

  awaitable<void> describe(std::string name) {
    const auto found = co_await parameters_.async_describe(name, timeout, use_awaitable);
    if (!has_value(found)) co_return;
    const auto range = found->integer_range.value_or(ros2::ParameterRange<std::int64_t>{});
    say("descriptor", static_cast<int>(found->type), found->read_only, range.from, range.to, range.step,
        found->description);
  }

  awaitable<void> get(std::string name) {
    const auto value = co_await parameters_.async_get(name, timeout, use_awaitable);
    if (has_value(value)) say("value", *value);
  }

  awaitable<void> set(std::string name, ros2::ParameterValue value) {
    const auto result = co_await parameters_.async_set(name, value, timeout, use_awaitable);
    if (has_value(result)) result->successful ? say("set") : say("refused", result->reason);
  }

  /// Sends a value of any type back to its node.
  awaitable<void> copy(std::string from, std::string to) {
    const auto value = co_await parameters_.async_get(from, timeout, use_awaitable);
    if (has_value(value)) co_await set(to, *value);
  }

  ros2::ActionClient<Fibonacci> action_;
  ros2::ParameterClient<> parameters_;
};

}  // namespace

int main(int argc, char** argv) {
  boost::asio::io_context io;
  ros2::Context context{Udp{io, Range::subnet}, ros2::Distro::jazzy};
  ros2::Node node{context, "caller"};
  const std::string_view mode = argc > 1 ? argv[1] : "add";
  if (mode == "console" && argc == 4) {
    Console{node, argv[2], argv[3]}.run(io);
  } else {
    (mode == "echo" ? echo : add)(io, node);
  }
}
