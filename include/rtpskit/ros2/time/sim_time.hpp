#pragma once

// Gives a node the parameter `use_sim_time`, and follows `/clock` while that is true.

#include <rtpskit/ros2/namespace.hpp>
#include <rtpskit/ros2/parameters/parameter.hpp>
#include <rtpskit/ros2/standard_types.hpp>
#include <rtpskit/ros2/time/timer.hpp>
#include <rtpskit/ros2/untyped_topics.hpp>

namespace rtpskit::ros2 {

/// Lets a simulation set the time of a node's clocks and timers. A node with default parts has one already.
///
/// With fixed storage it is one reader. Of the `Capacity`, `matches` counts the publishers of `/clock`.
template <detail::StoragePolicy Storage = Heap, class Transport = Udp>
class SimTime final : detail::TimeSource {
 public:
  /// Declares `use_sim_time`. It is `is_used`, unless the command line or a peer sets it.
  explicit SimTime(NodeBase<Transport>& owner, bool is_used = false)
      : TimeSource{owner.entry()},
        owner_{owner},
        use_sim_time_{owner, "use_sim_time", is_used},
        clock_{Storage::is_fixed ? subscribe() : std::nullopt} {
    use_sim_time_.on_change([this](bool /*is_on*/) { follow_parameter(); });
    follow_parameter();
  }
  SimTime(const SimTime&) = delete;
  SimTime& operator=(const SimTime&) = delete;
  /// Returns the node to the system's time.
  ~SimTime() { set_time(std::nullopt); }

  /// Returns why it could not be set up, with a transport that does not throw.
  Error error() const {
    return detail::first_error(use_sim_time_.error(), clock_ ? clock_->error() : Error::none);
  }

 private:
  /// Only the latest time matters, so no history is kept, and the reader is best-effort as in ROS.
  using Subscription = detail::UntypedSubscription<
      Profile<KeepNone<detail::StandardStorage<Storage, max_payload_size<Time>>>, BestEffort>, Transport>;
  static constexpr std::string_view topic = "/clock";
  static constexpr const detail::Interface& type = detail::interface_from<detail::standard::Clock>;

  struct OnClock {
    SimTime* self;

    void operator()(cdr::Reader& in, const SampleInfo& /*info*/) const {
      Time time;
      in.read(time);
      if (in.ok() && self->simulated) self->set_time(timestamp_of(time));
    }
  };

  std::optional<Subscription> subscribe() {
    return std::optional<Subscription>{std::in_place, owner_, topic, type, OnClock{this}};
  }

  void follow_parameter() {
    if (*use_sim_time_ == simulated.has_value() || registry() == nullptr) return;
    // Firmware may have no code to destroy an endpoint, so fixed storage is always subscribed.
    if constexpr (!Storage::is_fixed) {
      clock_.reset();
      if (*use_sim_time_) clock_.emplace(owner_, topic, type, OnClock{this});
    }
    set_time(*use_sim_time_ ? std::optional{Timestamp{}} : std::nullopt);
  }

  void set_time(std::optional<Timestamp> time) {
    const bool has_jumped = time.has_value() != simulated.has_value() || time < simulated;
    simulated = time;
    detail::for_each_part<detail::TimeListener>(
        node, [&](detail::TimeListener& timer) { timer.on_time_change(has_jumped); });
  }

  NodeBase<Transport>& owner_;
  Parameter<bool> use_sim_time_;
  std::optional<Subscription> clock_;
};

}  // namespace rtpskit::ros2
