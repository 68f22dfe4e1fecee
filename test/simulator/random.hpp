#pragma once

#include <cstdint>
#include <initializer_list>
#include <iterator>
#include <random>
#include <rtpskit/core/time.hpp>

namespace simulator {

using rtpskit::Duration;
using rtpskit::Instant;
using namespace std::chrono_literals;

/// The same draws on every platform, which the standard's distributions do not promise. Compilers evaluate
/// arguments and operands in different orders, so no call or sum may hold two draws.
class Random {
 public:
  explicit Random(std::uint64_t seed) : engine_{seed} {}

  std::uint32_t below(std::size_t end) { return static_cast<std::uint32_t>(engine_() % end); }
  std::uint32_t between(std::uint32_t least, std::uint32_t most) { return least + below(most - least + 1); }
  bool percent(std::uint32_t chance) { return below(100) < chance; }
  Duration up_to(Duration most) { return most * below(1001) / 1000; }

  template <class Value>
  Value one_of(std::initializer_list<Value> values) {
    return std::data(values)[below(values.size())];
  }

  template <class Range>
  auto& among(Range& range) {
    return range[below(range.size())];
  }

 private:
  std::mt19937_64 engine_;
};

}  // namespace simulator
