#include <workload_flags.hpp>
#include "round_trip.hpp"
#include "stream.hpp"

namespace {

template <class Reliability, class Sample>
void run(perf::Session& session) {
  const std::string& mode = session.settings.mode;
  if (mode == "pub") perf::publish<Reliability>(session);
  if (mode == "sub") perf::subscribe<Reliability, Sample>(session);
  if (mode == "ping") perf::ping<Reliability, Sample>(session);
  if (mode == "pong") perf::pong<Reliability, Sample>(session);
}

template <class Reliability>
void run(perf::Session& session) {
  session.settings.loan ? run<Reliability, KeyedSeqView>(session) : run<Reliability, KeyedSeq>(session);
}

}  // namespace

int main(int argc, char** argv) {
  CLI::App app{
      "Measures throughput (pub and sub, either of which may be ddsperf) or round trips (ping and pong).\n"
      "The last line of standard output is the result, in JSON.",
      "rtpskit-perf"};
  perf::Settings settings;
  perf::add_flags(app, settings, rtpskit::default_max_sample_bytes - 4);
  app.add_option("--rate", settings.rate, "Samples a second; else as fast as possible")
      ->check(perf::number_between(0.001, 1e9));
  app.add_flag("--best-effort", settings.best_effort, "Repair no losses");
  app.add_flag("--spin", settings.spin, "Poll without pause, instead of waiting in the kernel");
  app.add_flag("--count-repeats", settings.count_repeats,
               "pub, with one subscriber: read what is sent, to report the share that was sent before");
  const rtpskit::tools::NetworkFlags network{app};

  return rtpskit::tools::run_program(app, argc, argv, [&] {
    network.print();
    perf::handle_signals();
    perf::Session session{network.open<perf::MeteredUdp>(), settings};
    settings.best_effort ? run<rtpskit::BestEffort>(session) : run<rtpskit::Reliable>(session);
    return 0;
  });
}
