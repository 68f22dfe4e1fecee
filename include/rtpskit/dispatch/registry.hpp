#pragma once

#include <rtpskit/dispatch/agenda.hpp>
#include <rtpskit/dispatch/router.hpp>

namespace rtpskit {

/// A participant's endpoints and their matches, and the reports of both to the user.
class Registry : public Agenda {
 public:
  /// Follows an endpoint across the user's callbacks. If that is destroyed, a `cursor` moves to the next one
  /// and any other becomes null.
  struct Watch : Link<> {
    Watch(Registry& owner, Endpoint* watched, bool is_cursor = false)
        : watches{owner.watches_}, endpoint{watched}, cursor{is_cursor} {
      watches.push_back(*this);
    }
    Watch(Watch&& other) noexcept : watches{other.watches}, endpoint{other.endpoint}, cursor{other.cursor} {
      if (other.linked()) watches.push_back(*this);
    }

    List<Watch>& watches;
    Endpoint* endpoint;
    bool cursor;
  };

  const Peer& self() const { return self_; }
  const List<Endpoint, Registered>& endpoints() const { return endpoints_; }
  Router& router() { return router_; }
  /// Null where the participant has none.
  Matchmaker* matchmaker() const { return matchmaker_; }

  void set_matchmaker(Matchmaker& matchmaker) {
    matchmaker_ = &matchmaker;
    run_matchmaker_at(long_ago);
  }

  EntityId new_entity_id(EntityKind kind) {
    EntityId id = EntityId::unknown;
    while (id == EntityId::unknown || is_in_use(id)) id = make_entity_id(++last_entity_key_, kind);
    return id;
  }

  /// The highest number that a writer with a chosen id had when it left.
  SequenceNumber retired_numbers() const { return retired_numbers_; }
  void retire_numbers(SequenceNumber last) { retired_numbers_ = std::max(retired_numbers_, last); }

  /// Also when its description has changed.
  Result<> announce(Endpoint& endpoint) {
    return matchmaker_ != nullptr && !is_builtin(endpoint.guid_.entity) ? matchmaker_->add(endpoint)
                                                                        : Result<>{};
  }

  /// If they are matched already, it only takes the new locator and description. False if there is no room.
  /// Only a built-in endpoint does without the `description`.
  bool match(Endpoint& endpoint, const RemoteEndpoint& remote, const EndpointData* description) {
    Proxy* proxy = router_.find(endpoint, remote.guid());
    const bool is_new = proxy == nullptr;
    if (is_new) proxy = endpoint.machine().match(remote);
    if (proxy == nullptr) {
      ++endpoint.status_.refused_matches;
      endpoint.was_refused_ = true;
      return false;
    }
    proxy->locator = remote.locator;
    proxy->is_doubted = proxy->is_orphaned = false;
    if (is_new) {
      proxy->owner = &endpoint;
      router_.add(*proxy);
      note_established(endpoint);
    }
    if (description != nullptr) endpoint.learn(*proxy, *description, is_new);
    has_output(endpoint);
    return true;
  }

  /// Nothing more is sent for it. Its peer must last until the next `report`.
  void unmatch(Proxy& proxy) {
    router_.remove(proxy);
    proxy.owner->machine().unmatch(proxy);
    proxy.departed = true;
    proxy.owner->departed_.push_back(proxy);
    has_news(*proxy.owner);
    has_output(*proxy.owner);
  }

  void unmatch_all(const Guid& remote) {
    while (Proxy* proxy = router_.find_any(remote)) unmatch(*proxy);
  }

  void note_established(Endpoint& endpoint) {
    // Discovery needs no report, and each would search the proxies of all peers.
    if (is_builtin(endpoint.guid_.entity)) return;
    endpoint.has_new_match_ = true;
    has_news(endpoint);
  }

  /// Runs the user's callbacks for all that has happened. Only from within `poll`.
  void report() {
    while (Endpoint* endpoint = with_news_.front()) {
      if (!report_new_match(*endpoint) && !endpoint->report_one() && !report_ended_match(*endpoint)) {
        decltype(with_news_)::remove(*endpoint);
      }
    }
  }

 protected:
  Registry(const Peer& self, Outbox& outbox, Buckets& buckets, std::span<Schedule::Level> levels)
      : Agenda{outbox, levels}, self_{self}, router_{buckets} {}
  ~Registry() = default;

  bool is_in_use(EntityId id) const {
    return endpoints_.find_if([&](const Endpoint& endpoint) { return endpoint.guid_.entity == id; }) !=
           nullptr;
  }

  void detach(Endpoint& endpoint) {
    endpoint.error_ = Error::closed;
    while (Proxy* proxy = endpoint.machine().proxies().front()) unmatch(*proxy);
    while (Proxy* proxy = endpoint.departed_.front()) release(endpoint, *proxy);
    for (Watch& watch : watches_) {
      if (watch.endpoint == &endpoint) watch.endpoint = watch.cursor ? endpoints_.next(endpoint) : nullptr;
    }
    router_.remove(endpoint);
    decltype(endpoints_)::remove(endpoint);
    Schedule::remove(endpoint);
    decltype(with_news_)::remove(endpoint);
    endpoint.dispatcher_ = nullptr;
    endpoint.status_.matched = 0;
  }

  const Peer& self_;
  Matchmaker* matchmaker_ = nullptr;
  Router router_;
  List<Endpoint, Registered> endpoints_;

 private:
  static bool report_new_match(Endpoint& endpoint) {
    if (!endpoint.has_new_match_) return false;
    for (Proxy& proxy : endpoint.machine().proxies()) {
      if (proxy.reported || !proxy.established) continue;
      proxy.reported = true;
      endpoint.on_match_({proxy.guid(), true, ++endpoint.status_.matched});
      return true;
    }
    endpoint.has_new_match_ = false;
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
      run_matchmaker_at(long_ago);
    }
    if (was_reported) endpoint.on_match_({remote, false, --endpoint.status_.matched});
    return true;
  }

  static void release(Endpoint& endpoint, Proxy& proxy) {
    endpoint.forget(proxy);
    proxy.unlink();
    endpoint.machine().release(proxy);
  }

  List<Watch> watches_;
  std::uint32_t last_entity_key_ = 0;
  SequenceNumber retired_numbers_;
};

}  // namespace rtpskit
