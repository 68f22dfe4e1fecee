#include <map>
#include <workload_flags.hpp>
#include "settings.hpp"

int main(int argc, char** argv) {
  using enum ordinary::Pause;
  CLI::App app{
      "One end of a program that was not written for speed, for bench/run. It uses the whole subnet.",
      argv[0]};
  ordinary::Settings settings;
  const CLI::Validator seconds = perf::number_between(0, 600);
  app.add_option("mode", settings.mode, "What this end does")
      ->required()
      ->check(CLI::IsMember({"pub", "sub"}));
  app.add_option("--address", settings.address, "Of the interface that a peer uses")
      ->required()
      ->check(CLI::ValidIPV4);
  app.add_flag("--threaded", settings.threaded, "rtpskit's pub: use a ThreadedParticipant");
  app.add_option("--topics", settings.topics, "How many")->check(CLI::Range(1, 100));
  app.add_option("--size", settings.size, "Bytes in a sample")
      ->check(CLI::Range(ordinary::least_size, std::size_t{16} << 20U));
  app.add_option("--depth", settings.depth, "Of a keep-last history; 0 keeps all")
      ->check(CLI::Range(0, 10'000));
  app.add_flag("--best-effort", settings.best_effort, "Repair no losses");
  app.add_flag("--skips-match", settings.skips_match, "Write without waiting for a reader");
  app.add_option("--computing", settings.computing, "Seconds away from the loop before the first write")
      ->check(seconds);
  app.add_option("--rounds", settings.rounds, "Of writes, each followed by a pause")
      ->check(CLI::Range(1, 10'000));
  app.add_option("--burst", settings.burst, "Samples of each topic in a round")->check(CLI::Range(1, 10'000));
  const std::map<std::string, ordinary::Pause> pauses{{"sleep", sleep}, {"poll", poll}, {"run", run}};
  std::string pause = "sleep";
  app.add_option("--pause", pause, "Sleep, poll and then sleep, or run the loop")
      ->check(CLI::IsMember(pauses));
  app.add_option("--period", settings.period, "Seconds in a pause")->check(seconds);
  app.add_option("--last-wait", settings.last_wait, "Seconds to wait for acknowledgement at the end")
      ->check(seconds);
  app.add_option("--callback", settings.callback, "Seconds that the reader takes for a sample")
      ->check(seconds);

  return rtpskit::tools::run_program(app, argc, argv, [&] {
    settings.pause = pauses.at(pause);
    perf::handle_signals();
    ordinary::run(settings);
    return 0;
  });
}
