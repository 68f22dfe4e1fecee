#include <cmath>
#include <network_flags.hpp>
#include "round_trip.hpp"
#include "stream.hpp"

namespace {

template <class Reliability>
void run(const std::string& mode, perf::Session& session) {
  if (mode == "pub") perf::publish<Reliability>(session);
  if (mode == "sub") perf::subscribe<Reliability>(session);
  if (mode == "ping") perf::ping<Reliability>(session);
  if (mode == "pong") perf::pong<Reliability>(session);
}

/// CLI::Range lets a NaN through.
CLI::Validator number_between(double least, double most) {
  const auto check = [](const std::string& text) {
    return std::isnan(std::strtod(text.c_str(), nullptr)) ? "not a number" : "";
  };
  return CLI::Range(least, most) & CLI::Validator{check, ""};
}

}  // namespace

int main(int argc, char** argv) {
  CLI::App app{
      "Measures throughput (pub and sub, either of which may be ddsperf) or round trips (ping and pong).\n"
      "The last line of standard output is the result, in JSON.",
      "rtpskit-perf"};
  std::string mode;
  perf::Settings settings;
  app.add_option("mode", mode, "What this end does")
      ->required()
      ->check(CLI::IsMember({"pub", "sub", "ping", "pong"}));
  app.add_option("--size", settings.size, "Bytes in a sample, as ddsperf counts them")
      ->capture_default_str()
      ->transform(rtpskit::tools::decimal())
      ->check(CLI::Range(KeyedSeq::fixed_size, rtpskit::default_max_sample_bytes - 4));
  app.add_option("--seconds", settings.seconds, "How long to run, from the first match")
      ->capture_default_str()
      ->check(number_between(0.001, 1e6));
  app.add_option("--rate", settings.rate, "Samples a second; else as fast as possible")
      ->check(number_between(0.001, 1e9));
  app.add_flag("--best-effort", settings.best_effort, "Repair no losses");
  const rtpskit::tools::NetworkFlags network{app};

  return rtpskit::tools::run_program(app, argc, argv, [&] {
    network.print();
    for (const int signal : {SIGINT, SIGTERM})
      (void)std::signal(signal, [](int /*signal*/) { perf::interrupted = 1; });
    rtpskit::Udp transport{network.range(), network.options()};
    for (const std::string& warning : transport.warnings()) fmt::print(stderr, "warning: {}\n", warning);
    perf::Session session{std::move(transport), settings};
    (settings.best_effort ? run<rtpskit::BestEffort> : run<rtpskit::Reliable>)(mode, session);
    return 0;
  });
}
