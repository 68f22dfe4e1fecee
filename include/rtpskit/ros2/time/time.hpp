#pragma once

// ROS time: the system's time of day, or a simulation's while the node has `use_sim_time`.

#include <rtpskit/ros2/namespace.hpp>
#include <rtpskit/ros2/node_base.hpp>
#include <rtpskit/ros2/node_part.hpp>

namespace rtpskit::ros2 {

/// A time with the fields of `builtin_interfaces/msg/Time`. It converts to your own struct for that message.
struct Time {
  /// Whole seconds since 1970, or since the simulation began.
  std::int32_t sec = 0;
  /// The nanoseconds after that.
  std::uint32_t nanosec = 0;

  /// Splits a timestamp into the two fields.
  static constexpr Time of(Timestamp time) {
    const auto seconds = std::chrono::floor<std::chrono::seconds>(time.time_since_epoch());
    return {static_cast<std::int32_t>(seconds.count()),
            static_cast<std::uint32_t>((time.time_since_epoch() - seconds).count())};
  }

  /// Converts to any message with the fields `sec` and `nanosec`.
  template <class Message>
    requires requires(Message message) { message.sec = message.nanosec = 0; }
  constexpr operator Message() const {
    Message message{};
    message.sec = sec;
    message.nanosec = nanosec;
    return message;
  }

  /// Orders times.
  friend constexpr auto operator<=>(const Time&, const Time&) = default;
};
/// @cond INTERNAL
BOOST_DESCRIBE_STRUCT(Time, (), (sec, nanosec))
/// @endcond

/// Returns the timestamp for a `Time`, or for any message with its fields.
template <class Message>
constexpr Timestamp timestamp_of(const Message& time) {
  return Timestamp{std::chrono::seconds{time.sec} + Duration{time.nanosec}};
}

namespace detail {

/// The part of a `SimTime` that clocks and timers read.
class TimeSource : public NodePart {
 public:
  static constexpr PartKind part_kind = PartKind::sim_time;

  /// Empty while the node uses the system's time.
  std::optional<Timestamp> simulated;

 protected:
  explicit TimeSource(LocalNode& owner) : NodePart{owner, part_kind} {}
  ~TimeSource() = default;
};

inline std::optional<Timestamp> simulated_time(const LocalNode* node) {
  const TimeSource* source = find_part<TimeSource>(node);
  return source != nullptr ? source->simulated : std::nullopt;
}

}  // namespace detail

/// Tells a node's ROS time. That is the system's, or with `use_sim_time` the last on `/clock`, which is zero
/// until one has come.
class Clock final : detail::NodePart {
 public:
  /// Makes a clock that follows `owner` for as long as that exists.
  template <class Transport>
  explicit Clock(NodeBase<Transport>& owner) : NodePart{owner.entry(), detail::PartKind::other} {}

  /// Returns the ROS time.
  Timestamp now() const {
    const std::optional<Timestamp> simulated = detail::simulated_time(node);
    return simulated ? *simulated : system_time();
  }

  /// Returns the ROS time in the form for a message's header.
  Time stamp() const { return Time::of(now()); }

  /// Returns whether the time comes from `/clock`.
  bool is_simulated() const { return detail::simulated_time(node).has_value(); }
};

}  // namespace rtpskit::ros2
