#include <map>
#include <workload_flags.hpp>
#include "rival.hpp"

int main(int argc, char** argv) {
  using enum perf::Tuning;
  CLI::App app{"Does the work of rtpskit-perf in another way, for bench/run.", argv[0]};
  perf::RivalSettings settings;
  perf::add_flags(app, settings, std::size_t{64} << 20U);
  app.add_option("--address", settings.address, "Of the interface to use")->required()->check(CLI::ValidIPV4);
  app.add_option("--peer", settings.peer, "Bare UDP: the other end")->check(CLI::ValidIPV4);
  app.add_flag("--spin", settings.spin, "Poll without pause, where that is possible");
  app.add_option("--memory", settings.memory, "The bare ring: an empty file that both ends map");
  const std::map<std::string, perf::Tuning> tunings{
      {"clean", clean}, {"lossy", lossy}, {"slow", slow}, {"host", host}};
  std::string tuning;
  app.add_option("--tuned-for", tuning, "The kind of link")->check(CLI::IsMember(tunings));

  return rtpskit::tools::run_program(app, argc, argv, [&] {
    if (!tuning.empty()) settings.tuning = tunings.at(tuning);
    perf::handle_signals();
    perf::run_rival(settings);
    return 0;
  });
}
