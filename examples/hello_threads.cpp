#include <iostream>
#include <rtpskit/threads.hpp>
using namespace rtpskit;
using namespace std::chrono_literals;

struct Greeting { std::string text; };
BOOST_DESCRIBE_STRUCT(Greeting, (), (text))
template <> struct rtpskit::Topic<Greeting> { static constexpr auto type_name = "swarm::Greeting"; };

int main() {
  ThreadedParticipant robot{Range::localhost};  // These two could as well be two programs.
  ThreadedParticipant station{Range::localhost};
  ThreadedWriter<Greeting> writer{robot, "greetings"};  // Reliable and keep-all, unless you say otherwise.
  ThreadedReader<Greeting> reader{station, "greetings"};
  std::jthread speaker{[&] {
    if (!writer.wait_matched(10s) || !writer.write({"hello from another thread"})) std::cerr << "not sent\n";
  }};
  const auto received = reader.take(10s);
  std::cout << (received ? received->sample.text : message(received.error())) << '\n';
  return received ? 0 : 1;
}
