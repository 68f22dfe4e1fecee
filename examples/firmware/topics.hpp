#pragma once

#include <rtpskit/rtpskit.hpp>

// Each takes 64 bytes.

struct Reading {
  std::uint32_t number;
  std::uint32_t period_ms;
  std::array<std::int32_t, 14> millivolts;
};
BOOST_DESCRIBE_STRUCT(Reading, (), (number, period_ms, millivolts))

struct Command {
  /// Zero turns the board off.
  std::uint32_t period_ms;
  std::array<std::int32_t, 15> offsets;
};
BOOST_DESCRIBE_STRUCT(Command, (), (period_ms, offsets))

template <>
struct rtpskit::Topic<Reading> {
  static constexpr auto type_name = "board::Reading";
};

template <>
struct rtpskit::Topic<Command> {
  static constexpr auto type_name = "board::Command";
};
