#include <network_flags.hpp>
#include "../swarm/member.hpp"

int main(int argc, char** argv) {
  CLI::App app{"Does the work of rtpskit-swarm in another way, for bench/run.", argv[0]};
  int members = 0;
  app.add_option("N", members, "How many members there are")->required()->check(CLI::PositiveNumber);

  return rtpskit::tools::run_program(app, argc, argv, [&] {
    swarm::Tally tally{members};
    swarm::run_rival(tally);
    return 0;
  });
}
