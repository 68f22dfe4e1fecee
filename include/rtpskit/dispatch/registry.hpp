#pragma once

#include <rtpskit/dispatch/router.hpp>
#include <rtpskit/dispatch/work_queue.hpp>

namespace rtpskit::detail {

/// A participant's endpoints and their matches, and the reports of both to the user.
class Registry : public WorkQueue {
 public:
  /// Follows an endpoint across the user's callbacks. If that is destroyed, a `cursor` moves to the next one
  /// and any other becomes null.
  struct Watch : Link<> {
    Watch(Registry& owner, Endpoint* watched, bool is_cursor = false) : endpoint{watched}, cursor{is_cursor} {
      owner.watches_.push_back(*this);
    }
    /// Follows nothing.
    Watch() = default;
    Watch(Watch&& other) noexcept : endpoint{other.endpoint}, cursor{other.cursor} {
      if (other.linked()) List<Watch>::insert_before(other, *this);
    }

    Endpoint* endpoint = nullptr;
    bool cursor = false;
  };

  const Peer& self() const { return self_; }
  const List<Endpoint, Registered>& endpoints() const { return endpoints_; }
  Router& router() { return router_; }
  /// Null where the participant has none.
  Discovery* discovery() const { return discovery_; }

  void set_discovery(Discovery& discovery) {
    discovery_ = &discovery;
    run_discovery_at(long_ago);
  }

  EntityId new_entity_id(EntityKind kind) {
    EntityId id = EntityId::unknown;
    while (id == EntityId::unknown || (key_of(id) <= highest_key_ && is_in_use(id)))
      id = make_entity_id(++last_entity_key_, kind);
    highest_key_ = std::max(highest_key_, key_of(id));
    return id;
  }

  /// The highest number that a writer with a chosen id had when it left.
  SequenceNumber retired_numbers() const { return retired_numbers_; }
  void retire_numbers(SequenceNumber last) { retired_numbers_ = std::max(retired_numbers_, last); }

  /// Also when its description has changed.
  Result<> announce(Endpoint& endpoint) {
    return discovery_ != nullptr && !is_builtin(endpoint.guid_.entity) ? discovery_->add(endpoint)
                                                                       : Result<>{};
  }

  /// If they are matched already, it only takes the new locator and description. False if there is no room.
  /// Only a built-in endpoint does without the `description`.
  bool match(Endpoint& endpoint, const RemoteEndpoint& remote, const EndpointData* description,
             bool is_static = false) {
    Proxy* proxy = router_.find(endpoint, remote.guid());
    const bool is_new = proxy == nullptr;
    if (is_new) proxy = endpoint.machine().match(remote);
    if (proxy == nullptr) {
      const std::uint32_t refused = ++endpoint.status_.refused_matches;
      endpoint.log_count(LogLevel::warning, refused - 1, refused,
                         [] { return "match(es) refused for lack of room: raise Capacity::matches"; });
      endpoint.was_refused_ = true;
      return false;
    }
    proxy->locator = remote.locator;
    proxy->is_doubted = proxy->is_orphaned = false;
    if (is_new) {
      proxy->owner = &endpoint;
      proxy->is_static = is_static;
      router_.add(*proxy);
      note_established(endpoint);
      note_discovery_progress();
    }
    if (description != nullptr) endpoint.learn(*proxy, *description, is_new);
    has_output(endpoint);
    return true;
  }

  /// Nothing more is sent for it. Its peer must last until it is released, which a `report` does.
  void unmatch(Proxy& proxy, bool may_return = false) {
    proxy.may_return = may_return;
    proxy.owner->unlearn(proxy);
    if constexpr (is_hosted) {
      ++host_->departed;
      // It may be among the postponed, and the end of a match may need no callback.
      if (!may_call_back()) with_news_.push_back(*proxy.owner);
    }
    router_.remove(proxy);
    proxy.owner->machine().unmatch(proxy);
    proxy.departed = true;
    proxy.owner->departed_.push_back(proxy);
    has_news(*proxy.owner);
    has_output(*proxy.owner);
  }

  void unmatch_all(const Guid& remote, bool may_return = false) {
    while (Proxy* proxy = router_.find_any(remote)) unmatch(*proxy, may_return);
  }

  /// Discovery is to look at that endpoint's mismatches or refused matches.
  void request_review(Endpoint& endpoint) {
    to_review_.push_back_once(endpoint);
    run_discovery_at(long_ago);
  }
  /// As `announce`, from where the matcher may be at work, and reports the mismatches that result. Only on a
  /// host.
  void announce_later(Endpoint& endpoint) {
    endpoint.needs_announcement_ = endpoint.needs_review_ = true;
    request_review(endpoint);
  }
  Endpoint* next_to_review() { return to_review_.pop_front(); }

  void confirm_matches(Endpoint& endpoint, Instant time) {
    endpoint.machine().confirm_matches(time);
    has_output(endpoint);
  }

  void note_established(Endpoint& endpoint) {
    // Discovery needs no report, and each would search the proxies of all peers.
    if (is_builtin(endpoint.guid_.entity)) return;
    endpoint.has_new_match_ = true;
    has_news(endpoint);
  }

  /// Runs the user's callbacks for all that has happened, as far as they may run. Only from within a poll.
  void report() {
    if (gate_state() == GateState::nested) return;
    while (Endpoint* endpoint = with_news_.front()) {
      if (is_hosted && !(is_builtin(endpoint->guid_.entity) ? may_discover() : may_call_back())) {
        postpone(*endpoint);
      } else {
        call_guarded([&] { report_one_of(*endpoint); });
      }
    }
  }

  /// Discovery has something to tell the user, and must run again in the next poll. Only on a host.
  void postpone_discovery_reports() {
    host_->owes_discovery_reports = true;
    note_postponed();
  }

  /// Whether a proxy may still point to a peer that has left.
  bool has_departed_proxies() const {
    if constexpr (is_hosted) return host_->departed > 0;
    return false;
  }

 protected:
  Registry(const Peer& self, Outbox& outbox, Buckets& buckets, std::span<Schedule::Level> levels)
      : WorkQueue{outbox, levels}, self_{self}, router_{buckets} {}
  ~Registry() = default;

  /// False if an endpoint has that id.
  bool claim_entity_id(EntityId id) {
    if ((is_builtin(id) || key_of(id) <= highest_key_) && is_in_use(id)) return false;
    if (!is_builtin(id)) highest_key_ = std::max(highest_key_, key_of(id));
    return true;
  }

  /// The endpoints that had to wait come first.
  void resume_reports() {
    while (Endpoint* endpoint = host_->postponed.back()) with_news_.insert(with_news_.front(), *endpoint);
    if (std::exchange(host_->owes_discovery_reports, false)) discovery_deadline_ = long_ago;
  }

  void end_watches_of(const Endpoint& endpoint) {
    for (Watch& watch : watches_) {
      if (watch.endpoint == &endpoint) watch.endpoint = watch.cursor ? endpoints_.next(endpoint) : nullptr;
    }
  }

  void detach(Endpoint& endpoint) {
    endpoint.error_ = Error::closed;
    while (Proxy* proxy = endpoint.machine().proxies().front()) unmatch(*proxy);
    while (Proxy* proxy = endpoint.departed_.front()) release(endpoint, *proxy);
    end_watches_of(endpoint);

    decltype(endpoints_)::remove(endpoint);
    Schedule::remove(endpoint);
    decltype(with_news_)::remove(endpoint);
    decltype(to_review_)::remove(endpoint);
    endpoint.dispatcher_ = nullptr;
    endpoint.status_.matched = 0;
  }

  const Peer& self_;
  Discovery* discovery_ = nullptr;
  Router router_;
  List<Endpoint, Registered> endpoints_;

 private:
  struct HostState {
    List<Endpoint, HasNews> postponed;
    /// Proxies whose match has ended, and that are not released.
    std::size_t departed = 0;
    bool owes_discovery_reports = false;
  };

  static std::uint32_t key_of(EntityId id) { return static_cast<std::uint32_t>(id) >> 8U; }

  /// Linear in the endpoints, so `highest_key_` spares the search wherever it can.
  bool is_in_use(EntityId id) const {
    return endpoints_.find_if([&](const Endpoint& endpoint) { return endpoint.guid_.entity == id; }) !=
           nullptr;
  }

  void report_one_of(Endpoint& endpoint) {
    if constexpr (is_hosted) endpoint.has_postponed_news_ = false;
    if (report_new_match(endpoint) || endpoint.report_one() || report_ended_match(endpoint)) {
      check_time_slice();
    } else {
      decltype(with_news_)::remove(endpoint);
    }
  }

  void postpone(Endpoint& endpoint) {
    if constexpr (is_hosted) {
      // A program that never polls must not collect the proxies of all its past partners. A reader first
      // shows what it has of them.
      const bool writes = is_writer(endpoint.guid_.entity);
      const auto needs_no_event = [&] {
        return !endpoint.on_match_ || !endpoint.departed_.front()->reported;
      };
      if (!closing_ && (writes || endpoint.reports_without_callbacks())) {
        while ((!writes && endpoint.report_one()) ||
               (!endpoint.departed_.empty() && needs_no_event() && report_ended_match(endpoint))) {
        }
      }
      host_->postponed.push_back(endpoint);
      endpoint.has_postponed_news_ = endpoint.has_postponed_news_ || gate_state() == GateState::shut;
      note_postponed();
    }
  }

  static bool report_new_match(Endpoint& endpoint) {
    if (!endpoint.has_new_match_) return false;
    bool any_waits = false;
    for (Proxy& proxy : endpoint.machine().proxies()) {
      if (proxy.reported || !proxy.established) continue;
      // A match that was made again is reported after the end of the one before it.
      const auto is_former = [&](const Proxy& ended) { return ended.guid() == proxy.guid(); };
      if (is_hosted && endpoint.departed_.find_if(is_former) != nullptr) {
        any_waits = true;
        continue;
      }
      proxy.reported = true;
      endpoint.on_match_({proxy.guid(), true, ++endpoint.status_.matched});
      return true;
    }
    endpoint.has_new_match_ = any_waits;
    return false;
  }

  bool report_ended_match(Endpoint& endpoint) {
    Proxy* proxy = endpoint.departed_.front();
    if (proxy == nullptr) return false;
    const Guid remote = proxy->guid();
    const bool was_reported = proxy->reported;
    release(endpoint, *proxy);
    if (std::exchange(endpoint.was_refused_, false)) {
      endpoint.needs_rematch_ = true;
      request_review(endpoint);
    }
    if (was_reported) endpoint.on_match_({remote, false, --endpoint.status_.matched});
    return true;
  }

  void release(Endpoint& endpoint, Proxy& proxy) {
    if constexpr (is_hosted) --host_->departed;
    endpoint.forget(proxy);
    proxy.unlink();
    endpoint.machine().release(proxy);
  }

  List<Watch> watches_;
  List<Endpoint, ToReview> to_review_;
  std::uint32_t last_entity_key_ = 0;
  /// Of all ids that were ever in use, but for the built-in ones.
  std::uint32_t highest_key_ = 0;
  SequenceNumber retired_numbers_;
  [[no_unique_address]] HostOnly<HostState> host_;
};

}  // namespace rtpskit::detail
