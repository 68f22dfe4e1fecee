#include <charconv>
#include "program.hpp"

using example_interfaces::srv::AddTwoInts;
using rtpskit::Result;

namespace {

/// CLI11 would take the nearest 64-bit number for one that is too large.
std::string check_int64(const std::string& text) {
  const char* const end = text.data() + text.size();
  std::int64_t number = 0;
  const auto [stop, failure] = std::from_chars(text.data() + (text.starts_with('+') ? 1 : 0), end, number);
  if (failure == std::errc{} && stop == end) return {};
  return fmt::format("{} is not a whole number from {} to {}", text, INT64_MIN, INT64_MAX);
}

}  // namespace

int main(int argc, char** argv) {
  Program program{"Has add_two_ints add two numbers.", "rtpskit-add-client", "add_two_ints_client"};
  AddTwoInts::Request request{};
  int seconds = 10;
  program.app.add_option("A", request.a)
      ->required()
      ->transform(rtpskit::tools::decimal())
      ->check(check_int64);
  program.app.add_option("B", request.b)
      ->required()
      ->transform(rtpskit::tools::decimal())
      ->check(check_int64);
  program.app.add_option("--timeout", seconds, "Seconds to wait for a server and its reply")
      ->capture_default_str()
      ->transform(rtpskit::tools::decimal())
      ->check(CLI::Range(1, 1'000'000));
  return program.run(argc, argv, [&](ros2::Node<>& node) {
    Result<AddTwoInts::Response> outcome = rtpskit::Error::cancelled;
    const std::chrono::seconds timeout{seconds};
    ros2::Client<AddTwoInts> client{node, "add_two_ints"};
    const Result<> started = client.call(request, timeout, [&](const Result<AddTwoInts::Response>& response) {
      outcome = response;
      program.io.stop();
    });
    if (!started) throw std::runtime_error{message(started.error())};
    program.io.run();
    if (!outcome) throw std::runtime_error{fmt::format("no reply: {}", message(outcome.error()))};
    fmt::print("Result of add_two_ints: {}\n", outcome->sum);
    return 0;
  });
}
