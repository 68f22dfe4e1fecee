#pragma once

// What a parameter allows, and the answer to an attempt to set it.

#include <rtpskit/ros2/namespace.hpp>
#include <rtpskit/ros2/node_part.hpp>
#include <rtpskit/ros2/parameters/value.hpp>

namespace rtpskit::ros2 {

/// The numbers from `from` to `to`, both included. `Number` is `std::int64_t` or `double`.
template <class Number>
struct ParameterRange {
  /// The lowest value.
  Number from{};
  /// The highest value.
  Number to{};
  /// Unless it is zero, only `to` and multiples of it above `from` are allowed.
  Number step{};

  /// Returns whether the range allows that value. A decimal such as 0.1 has no exact binary form, so the ends
  /// and the steps count as precisely as `Given` can hold them. No range allows NaN.
  template <class Given>
  bool contains(Given value) const {
    if constexpr (std::integral<Number>) {
      if (value < from || value > to) return false;
      const std::uint64_t above = static_cast<std::uint64_t>(value) - static_cast<std::uint64_t>(from);
      return step == 0 || value == to || above % static_cast<std::uint64_t>(step) == 0;
    } else {
      const auto last = static_cast<Given>(to);
      if (!(value >= static_cast<Given>(from) && value <= last)) return false;
      if (step == 0 || value == last) return true;
      const double nearest = from + std::round((value - from) / step) * step;
      const double tolerance = 4 * std::numeric_limits<Given>::epsilon();
      return std::abs(value - nearest) <= tolerance * std::max(std::abs(nearest), std::abs(from));
    }
  }
};

namespace detail {

/// Takes the place of the range of a parameter that holds no numbers.
struct NoRange {};

/// A range that can be written as `{from, to}` or `{from, to, step}`, or be left out.
template <class Number>
struct OptionalRange : std::optional<ParameterRange<Number>> {
  constexpr OptionalRange() = default;
  constexpr OptionalRange(Number from, Number to, Number step = 0)
      : std::optional<ParameterRange<Number>>{ParameterRange<Number>{from, to, step}} {}
};

template <class T, class Scalar = typename ScalarOf<T>::type>
using RangeFor = std::conditional_t<std::floating_point<Scalar>, OptionalRange<double>,
                                    std::conditional_t<std::integral<Scalar> && !std::same_as<Scalar, bool>,
                                                       OptionalRange<std::int64_t>, NoRange>>;

/// Returns what follows the refusal of a value outside that range, on a host.
template <class Number>
std::string range_text(const ParameterRange<Number>& range) {
  const auto text = [](Number number) {
    return std::integral<Number> ? std::to_string(number) : format("%.15g", static_cast<double>(number));
  };
  return ", " + text(range.from) + " to " + text(range.to) +
         (range.step != 0 ? " in steps of " + text(range.step) : "");
}

template <class Number>
void write_range(Output& out, const OptionalRange<Number>& range) {
  out.length(range ? 1 : 0);
  if (range) out.write(range->from, range->to, range->step);
}

}  // namespace detail

/// What ROS's tools show of a `Parameter<T>`, and what they may set it to.
template <class T>
struct ParameterDescriptor {
  /// What the parameter means.
  Text description{};
  /// In words, what its validator asks beyond the range.
  Text additional_constraints{};
  /// Only the command line and parameter files can set it.
  bool read_only = false;
  /// `{from, to}` or `{from, to, step}`, for a number or for each number of an array.
  detail::RangeFor<T> range{};
};

/// Whether a parameter has taken a value, as `rcl_interfaces/msg/SetParametersResult`.
struct [[nodiscard]] SetResult {
  /// False if the value was refused.
  bool successful = true;
  /// Why it was refused.
  Text reason{};

  /// Returns `successful`.
  explicit operator bool() const { return successful; }
};

}  // namespace rtpskit::ros2
