#pragma once

#include <cstdint>
#include <string>

namespace simulator {

struct Totals {
  std::uint64_t participants = 0;
  std::uint64_t endpoints = 0;
  std::uint64_t deliveries = 0;
  std::uint64_t datagrams = 0;
};

/// Runs one seed, and adds to `totals`. Returns the first rule that was broken, or nothing.
std::string simulate(std::uint64_t seed, bool traces, const std::string& capture_path, Totals& totals);

}  // namespace simulator
