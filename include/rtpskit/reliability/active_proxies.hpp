#pragma once

#include <rtpskit/reliability/machine.hpp>

namespace rtpskit::detail {

/// Gives turns only to the proxies that may have work, so that a submessage from one of a thousand peers does
/// not cost a visit to each. One whose deadline is far rests until it is woken. All are woken when the first
/// such deadline comes, which is at most once in `shortest_rest`. A build for size always visits all.
class ActiveProxies {
 public:
  /// After anything that may give it work, or bring its deadline forward.
  void wake(Proxy& proxy) {
    if constexpr (!enabled<Capability::fast_paths>) return wake_all();
    if (proxy.is_awake) return;
    proxy.is_awake = true;
    proxy.next_awake = std::exchange(awake_, &proxy);
  }

  void wake_all() { rest_ends_ = long_ago; }

  /// Linear in those that are awake.
  void remove(Proxy& proxy) {
    Proxy** place = &awake_;
    while (*place != nullptr && *place != &proxy) place = &(*place)->next_awake;
    if (*place != nullptr) *place = proxy.next_awake;
  }

  /// `turn(proxy)` returns that proxy's deadline. This returns the earliest, or `more_to_send` at once.
  template <class Turn>
  Instant take_turns(const List<Proxy>& all, Instant now, Turn turn) {
    if constexpr (!enabled<Capability::fast_paths>) return visit_all(all, turn);
    if (rest_ends_ <= now) {
      rest_ends_ = never;
      for (Proxy* proxy = all.back(); proxy != nullptr; proxy = all.previous(*proxy)) wake(*proxy);
    }
    Instant earliest = never;
    for (Proxy** place = &awake_; *place != nullptr;) {
      Proxy& proxy = **place;
      const Instant deadline = turn(proxy);
      if (deadline == more_to_send) return deadline;
      if (deadline < now + shortest_rest) {
        earliest = std::min(earliest, deadline);
        place = &proxy.next_awake;
      } else {
        rest_ends_ = std::min(rest_ends_, deadline);
        proxy.is_awake = false;
        *place = proxy.next_awake;
      }
    }
    return std::min(earliest, rest_ends_);
  }

  template <class Turn>
  static Instant visit_all(const List<Proxy>& all, Turn turn) {
    Instant earliest = never;
    for (Proxy& proxy : all) {
      earliest = std::min(earliest, turn(proxy));
      if (earliest == more_to_send) break;
    }
    return earliest;
  }

 private:
  static constexpr Duration shortest_rest = std::chrono::milliseconds{2};

  Proxy* awake_ = nullptr;
  Instant rest_ends_ = never;
};

}  // namespace rtpskit::detail
