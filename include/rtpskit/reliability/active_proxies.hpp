#pragma once

// The proxies that may have something to send. A machine visits only these, so that a submessage from one of
// a thousand peers does not cost a visit to each. A proxy whose deadline is far off leaves the list, and all
// come back when the first such deadline comes. Without `Capability::fast_paths`, all are visited every time.

#include <rtpskit/reliability/machine.hpp>

namespace rtpskit::detail {

/// `send(proxy)` returns that proxy's deadline. This returns the earliest, or `more_to_send` at once.
template <class Send>
Instant visit_all(const List<Proxy>& all, Send send) {
  Instant earliest = never;
  for (Proxy& proxy : all) {
    earliest = std::min(earliest, send(proxy));
    if (earliest == more_to_send) break;
  }
  return earliest;
}

class ActiveProxies {
 public:
  /// Comes after anything that may give that proxy work, or bring its deadline forward.
  void add(Proxy& proxy) {
    if (!is_enabled || proxy.is_active) return;
    proxy.is_active = true;
    proxy.next_active = first_;
    first_ = &proxy;
  }

  void add_all() { idle_until_ = long_ago; }

  /// Linear in the active proxies.
  void remove(const Proxy& proxy) {
    NextProxy* place = &first_;
    while (*place != nullptr && *place != &proxy) place = &(*place)->next_active;
    if (*place != nullptr) *place = proxy.next_active;
  }

  /// As `visit_all`.
  template <class Send>
  Instant visit(const List<Proxy>& all, [[maybe_unused]] Instant now, Send send) {
    if constexpr (!is_enabled) {
      return visit_all(all, send);
    } else {
      if (Instant{idle_until_} <= now) {
        idle_until_ = never;
        for (Proxy* proxy = all.back(); proxy != nullptr; proxy = all.previous(*proxy)) add(*proxy);
      }
      Instant earliest = never;
      for (NextProxy* place = &first_; *place != nullptr;) {
        Proxy* proxy = *place;
        const Instant deadline = send(*proxy);
        if (deadline == more_to_send) return deadline;
        if (deadline < now + min_idle_time) {
          earliest = std::min(earliest, deadline);
          place = &proxy->next_active;
        } else {
          idle_until_ = std::min<Instant>(idle_until_, deadline);
          proxy->is_active = false;
          *place = proxy->next_active;
        }
      }
      return std::min<Instant>(earliest, idle_until_);
    }
  }

 private:
  using NextProxy = decltype(Proxy::next_active);
  static constexpr bool is_enabled = enabled<Capability::fast_paths>;
  /// A proxy with a nearer deadline stays active, so all proxies are visited at most once in this time.
  static constexpr Duration min_idle_time = std::chrono::milliseconds{2};

  [[no_unique_address]] NextProxy first_{};
  /// The earliest deadline among the proxies that are not active.
  [[no_unique_address]] IfEnabled<Capability::fast_paths, Instant> idle_until_{never};
};

}  // namespace rtpskit::detail
