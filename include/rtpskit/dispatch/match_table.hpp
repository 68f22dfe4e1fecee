#pragma once

// Makes and ends the matches of a participant's endpoints, and reports the endpoints' events to the user.
//
// A match is a proxy in its endpoint's machine, which the router indexes. It ends in two steps, since a
// callback may end it while the machine is still using the proxy: `unmatch` stops its traffic, and `report`
// frees the proxy once the user has seen its last samples.

#include <rtpskit/delivery/callback_gate.hpp>
#include <rtpskit/dispatch/router.hpp>
#include <rtpskit/dispatch/work_queue.hpp>

namespace rtpskit::detail {

class MatchTable {
 public:
  MatchTable(WorkQueue& work, Buckets& buckets) : work_{work}, gate_{work}, router_{buckets} {}

  Router& router() { return router_; }
  CallbackGate& gate() { return gate_; }
  const CallbackGate& gate() const { return gate_; }

  enum class Outcome : std::uint8_t { no_room, added, updated };

  /// If the two are matched already, it only takes the new locator and description. Only a built-in endpoint
  /// does without the `description`.
  Outcome match(Endpoint& endpoint, const RemoteEndpoint& remote, const EndpointData* description,
                bool is_static) {
    Proxy* proxy = router_.find(endpoint, remote.guid());
    const bool is_new = proxy == nullptr;
    if (is_new) proxy = endpoint.machine().match(remote);
    if (proxy == nullptr) {
      endpoint.count_refused_match();
      return Outcome::no_room;
    }
    proxy->locator = remote.locator;
    if (enabled<Capability::discovery>) proxy->is_stale = proxy->is_orphaned = false;
    if (is_new) {
      proxy->owner = &endpoint;
      if (enabled<Capability::static_readers>) proxy->is_static = is_static;
      router_.add(*proxy);
      note_established(*proxy);
    }
    if ((has_features || enabled<Capability::keys>)&&description != nullptr)
      endpoint.note_match(*proxy, *description, is_new);
    work_.add_output(endpoint);
    return is_new ? Outcome::added : Outcome::updated;
  }

  /// Nothing more is sent for that match. Its peer must last until the proxy is freed, which `report` does.
  void unmatch(Proxy& proxy, bool may_return) {
    Endpoint& endpoint = *proxy.owner;
    proxy.may_return = may_return;
    endpoint.note_unmatch(proxy);
    if constexpr (is_hosted) {
      ++*unreleased_;
      // The endpoint may be among the postponed, and the end of a match may need no callback.
      if (!gate_.may_call_back()) work_.with_events.push_back(endpoint);
    }
    router_.remove(proxy);
    endpoint.machine().unmatch(proxy);
    proxy.departed = true;
    endpoint.ended_matches().push_back(proxy);
    work_.add_event(endpoint);
    work_.add_output(endpoint);
    if (!has_events) report_ended_match(endpoint);
  }

  /// Ends all matches of an endpoint that leaves, without a report.
  void remove(Endpoint& endpoint) {
    while (Proxy* proxy = endpoint.machine().proxies().front()) unmatch(*proxy, false);
    while (Proxy* proxy = endpoint.ended_matches().front()) release(endpoint, *proxy);
    Schedule::remove(endpoint);
    List<Endpoint, HasEvents>::remove(endpoint);
    List<Endpoint, HasDiscoveryTasks>::remove(endpoint);
  }

  /// That proxy may have become `established`.
  void note_established(Proxy& proxy) {
    Endpoint& endpoint = *proxy.owner;
    // Discovery needs no report, and each would search the proxies of all peers.
    if (enabled<Capability::discovery> && is_builtin(endpoint.guid().entity)) return;
    if constexpr (enabled<Capability::status_callbacks>) {
      endpoint.note_new_match();
      work_.add_event(endpoint);
    } else if (proxy.established && !proxy.reported) {
      // With no callback to wait for, the match counts at once.
      endpoint.report_match(proxy);
    }
  }

  /// Has discovery look at that endpoint's `discovery_tasks` in the next poll.
  void queue_for_discovery(Endpoint& endpoint) {
    with_discovery_tasks_->push_back_once(endpoint);
    work_.run_discovery_at(long_ago);
  }
  Endpoint* next_for_discovery() { return with_discovery_tasks_->pop_front(); }

  /// Runs the user's callbacks for all that has happened, as far as they may run. Only from within a poll.
  [[gnu::always_inline]] void report() {
    // This follows every submessage, and mostly finds nothing.
    if (!enabled<Capability::fast_paths> || !work_.with_events.empty()) report_events();
  }

  /// Whether a proxy may still point to a peer that has left.
  bool has_departed_proxies() const { return is_hosted && *unreleased_ > 0; }

 private:
  void report_events() {
    if (!has_events || gate_.state() == GateState::nested) return;
    while (Endpoint* endpoint = work_.with_events.front()) {
      if (is_builtin(endpoint->guid().entity) ? gate_.may_discover() : gate_.may_call_back()) {
        gate_.guard([&] { report_one_of(*endpoint); });
      } else if constexpr (is_hosted) {
        postpone(*endpoint);
      }
    }
  }

  void report_one_of(Endpoint& endpoint) {
    endpoint.clear_events_postponed();
    if ((enabled<Capability::status_callbacks> && endpoint.report_new_match()) || endpoint.report_one() ||
        report_ended_match(endpoint)) {
      gate_.check_time_slice();
    } else {
      List<Endpoint, HasEvents>::remove(endpoint);
    }
  }

  /// A program that never polls must not collect the proxies of all its past partners, so this first ends the
  /// matches that need no callback. A reader shows what it has of those writers before that.
  void postpone(Endpoint& endpoint) {
    const bool writes = is_writer(endpoint.guid().entity);
    const auto ends_quietly = [&] {
      const Proxy* ended = endpoint.ended_matches().front();
      return ended != nullptr && (!endpoint.match_listener() || !ended->reported);
    };
    if (!work_.is_closing() && (writes || endpoint.reports_without_callbacks())) {
      while ((!writes && endpoint.report_one()) || (ends_quietly() && report_ended_match(endpoint))) {
      }
    }
    gate_.host().postpone(endpoint);
  }

  bool report_ended_match(Endpoint& endpoint) {
    Proxy* proxy = endpoint.ended_matches().front();
    if (proxy == nullptr) return false;
    const Guid remote = proxy->guid();
    const bool was_reported = proxy->reported;
    release(endpoint, *proxy);
    DiscoveryTasks& tasks = endpoint.discovery_tasks();
    if (enabled<Capability::discovery> && std::exchange(tasks.was_refused, false)) {
      tasks.needs_rematch = true;
      queue_for_discovery(endpoint);
    }
    if (was_reported) endpoint.report_end_of_match(remote);
    return true;
  }

  void release(Endpoint& endpoint, Proxy& proxy) {
    if constexpr (is_hosted) --*unreleased_;
    endpoint.forget(proxy);
    proxy.unlink();
    endpoint.machine().release(proxy);
  }

  WorkQueue& work_;
  [[no_unique_address]] CallbackGate gate_;
  Router router_;
  [[no_unique_address]] OnlyWith<Capability::discovery, List<Endpoint, HasDiscoveryTasks>>
      with_discovery_tasks_;
  /// Counts the proxies whose match has ended, and that are not freed.
  [[no_unique_address]] HostOnly<std::size_t> unreleased_;
};

}  // namespace rtpskit::detail
