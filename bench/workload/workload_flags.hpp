#pragma once

#include <cmath>
#include <network_flags.hpp>
#include "workload.hpp"

namespace perf {

/// CLI::Range lets a NaN through.
inline CLI::Validator number_between(double least, double most) {
  const auto check = [](const std::string& text) {
    return std::isnan(std::strtod(text.c_str(), nullptr)) ? "not a number" : "";
  };
  return CLI::Range(least, most) & CLI::Validator{check, ""};
}

inline void add_flags(CLI::App& app, Workload& workload, std::size_t max_size) {
  app.add_option("mode", workload.mode, "What this end does")
      ->required()
      ->check(CLI::IsMember({"pub", "sub", "ping", "pong"}));
  app.add_option("--size", workload.size, "Bytes in a sample, as ddsperf counts them")
      ->capture_default_str()
      ->transform(rtpskit::tools::decimal())
      ->check(CLI::Range(fixed_sample_size, max_size));
  app.add_option("--seconds", workload.seconds, "How long to run, from the first match and the warm-up")
      ->capture_default_str()
      ->check(number_between(0.001, 1e6));
  app.add_option("--warm-up", workload.warm_up, "Seconds to run before anything is measured")
      ->check(number_between(0, 1e6));
  app.add_flag("--unbatched", workload.unbatched, "pub: send each sample as it is written, in no batch");
  app.add_flag("--loan", workload.loan, "Fill and read samples in place, with no copy within one host");
  app.add_flag("--fill", workload.fill, "pub and sub: write every byte, and with --check read it");
  app.add_flag("--check", workload.check, "sub: count samples whose size or content is not what pub writes");
  app.add_flag("--control", workload.control,
               "pub and sub, on one machine: time a 100 Hz topic beside the stream");
  app.add_flag("--cue", workload.cue, "Print \"matched\", and start on SIGUSR1");
}

}  // namespace perf
