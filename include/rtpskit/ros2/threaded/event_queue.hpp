#pragma once

// Bounds what waits for a slow function of the user's, where a peer decides how much arrives.

#include <deque>
#include <rtpskit/ros2/namespace.hpp>
#include <rtpskit/threads/entity.hpp>

namespace rtpskit::ros2::detail {

/// Keeps the latest events, and logs how many it has dropped. It needs the lock.
template <class Event>
class EventQueue {
 public:
  /// Returns false if the event has displaced the oldest.
  bool push(const Entity& owner, Event event) {
    events_.push_back(std::move(event));
    if (events_.size() <= depth) return true;
    events_.pop_front();
    ++dropped_;
    if (is_worth_logging(dropped_ - 1, dropped_)) {
      log(LogLevel::warning, [&] {
        return owner.log_prefix() + std::to_string(dropped_) +
               " events were dropped, since their function is too slow";
      });
    }
    return false;
  }

  bool empty() const { return events_.empty(); }

  /// The queue must not be empty.
  Event pop() {
    Event oldest = std::move(events_.front());
    events_.pop_front();
    return oldest;
  }

 private:
  /// A function that keeps up gets all of a burst, and a stuck one costs little memory.
  static constexpr std::size_t depth = 256;

  std::deque<Event> events_;
  std::uint32_t dropped_ = 0;
};

}  // namespace rtpskit::ros2::detail
