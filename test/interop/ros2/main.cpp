// Usage: PROGRAM humble|jazzy. It takes one command a line, and prints one event a line.

#include <poll.h>
#include <unistd.h>
#include <sstream>
#include <utility>
#include "node.hpp"

namespace {

stand_in::Bytes bytes_of(const std::string& hex) {
  stand_in::Bytes bytes;
  for (std::size_t at = 0; at < hex.size(); at += 2)
    bytes.push_back(static_cast<std::uint8_t>(std::stoul(hex.substr(at, 2), nullptr, 16)));
  return bytes;
}

void obey(stand_in::Node& node, const std::string& line) {
  std::istringstream in{line};
  const auto next = [&in] {
    std::string word;
    in >> word;
    return word;
  };
  const std::string command = next();
  const std::string first = next();
  const std::string second = next();
  const auto open = [&](bool is_writer) {
    node.endpoints().open({is_writer, first, second, next(), next(), next()});
  };
  const auto write = [&] {
    const stand_in::Bytes related = bytes_of(next());
    node.endpoints().write(first, bytes_of(second), related, std::stoull('0' + next()));
  };
  const std::vector<std::pair<std::string, std::function<void()>>> commands{
      {"talk", [&] { node.talk(first); }},
      {"listen", [&] { node.listen(); }},
      {"drive", [&] { node.drive(std::stod(first), std::stod(second)); }},
      {"serve", [&] { node.serve(first != "unpaired"); }},
      {"open-answers", [&] { node.open_answers(); }},
      {"open-requests", [&] { node.open_requests(); }},
      {"open-replies", [&] { node.open_replies(); }},
      {"call", [&] { node.call(std::stoll(first), std::stoll(second)); }},
      {"echo", [&] { node.echo(std::stoul(first)); }},
      {"describe", [&] { node.describe(); }},
      {"announce", [&] { node.announce(first); }},
      {"writer", [&] { open(true); }},
      {"reader", [&] { open(false); }},
      {"write", write},
  };
  for (const auto& [name, run] : commands) {
    if (name == command) return run();
  }
  throw std::invalid_argument{"no such command: " + command};
}

void run(stand_in::Node& node) {
  std::string line;
  bool was_available = false;
  bool could_request = false;
  for (pollfd input{STDIN_FILENO, POLLIN, 0};;) {
    node.step();
    node.endpoints().step();
    if (node.can_request() && !std::exchange(could_request, true)) fmt::print("can request\n");
    if (const bool is_available = node.is_available();
        std::exchange(was_available, is_available) != is_available)
      fmt::print("{}\n", is_available ? "available" : "unavailable");
    for (char c = 0; ::poll(&input, 1, 10) > 0 && c != '\n';) {
      if (::read(STDIN_FILENO, &c, 1) != 1) return;
      if (c != '\n') line += c;
      if (c == '\n' && line == "quit") return;
      if (c == '\n') obey(node, std::exchange(line, {}));
    }
  }
}

}  // namespace

int main(int argc, char** argv) try {
  (void)std::setvbuf(stdout, nullptr, _IOLBF, 0);
  run(*stand_in::make_node(argc > 1 && std::string{argv[1]} == "humble"));
} catch (const std::exception& error) {
  (void)std::fprintf(stderr, "%s\n", error.what());
  return 1;
}
