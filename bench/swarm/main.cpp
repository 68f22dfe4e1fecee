#include <deque>
#include <network_flags.hpp>
#include <rtpskit/rtpskit.hpp>
#include "beat.hpp"
#include "member.hpp"

int main(int argc, char** argv) {
  using namespace rtpskit;
  CLI::App app{
      "One member of a swarm, with a reliable writer and reader on each of four topics. It prints the time "
      "in\n"
      "seconds since 1970 when all have matched every member, and stays until it is killed.",
      "rtpskit-swarm"};
  int members = 0;
  app.add_option("N", members, "How many members there are, this one included")
      ->required()
      ->transform(tools::decimal())
      ->check(CLI::Range(1, 4096));
  const tools::NetworkFlags network{app};

  return tools::run_program(app, argc, argv, [&] {
    network.print();
    swarm::Tally tally{members};
    const auto note = [&](const MatchEvent& event) {
      tally.note(static_cast<int>(event.count), event.matched ? 1 : -1);
    };
    boost::asio::io_context io{1};
    Participant node{network.open(io)};
    std::deque<Writer<Beat, KeepLast<1>, Reliable, Udp>> writers;
    std::deque<Reader<Beat, KeepLast<1>, Reliable, Udp>> readers;
    for (const char* topic : swarm::topics) {
      writers.emplace_back(node, topic).on_match(note);
      readers.emplace_back(node, topic).on_match(note);
    }
    io.run();
    return 0;
  });
}
