#pragma once

#include <rtpskit/core/storage.hpp>
#include <rtpskit/discovery/deferred_report.hpp>
#include <rtpskit/discovery/endpoint_table.hpp>
#include <rtpskit/discovery/fallback_announcer.hpp>
#include <rtpskit/discovery/local_endpoints.hpp>
#include <rtpskit/discovery/observer.hpp>
#include <rtpskit/dispatch/dispatcher.hpp>
#include <rtpskit/qos/text.hpp>

namespace rtpskit::detail {

/// Pairs local endpoints with each other and with the remote ones that SEDP finds, and reports mismatches.
/// Unless it `Remembers` remote endpoints, a late local one needs them announced again.
template <bool Remembers>
class Matcher {
 public:
  Matcher(Dispatcher& dispatcher, PeerTable& peers, const DiscoveryLimits& limits, Pool& memory,
          Buckets& buckets, const Locator& self, const Locator& multicast)
      : dispatcher_{dispatcher},
        peers_{peers},
        locals_{dispatcher},
        known_{peers, limits, memory, buckets},
        self_{self},
        multicast_{multicast},
        observers_{dispatcher} {}
  Matcher(const Matcher&) = delete;
  Matcher& operator=(const Matcher&) = delete;
  ~Matcher() {
    if constexpr (Remembers) known_.clear();
  }

  const DiscoveryLimits& limits() const { return known_.limits(); }
  void set_self(const Locator& self) { self_ = self; }
  const auto& known() const { return known_; }
  Observers<Remembers>& observers() { return observers_; }

  /// Matches at once, so that the very next write reaches them. Mismatches wait for `review`, since the user
  /// has had no chance to set a callback.
  void add_local(Endpoint& endpoint) {
    locals_.add(endpoint);
    match_with_known(endpoint);
    if constexpr (Remembers) observers_.tell(&DiscoveryObserver::note_endpoint, endpoint.description());
    if (std::exchange(endpoint.is_announced_, true)) return;
    endpoint.needs_review_ = true;
    dispatcher_.request_review(endpoint);
  }

  /// What a writer sent last is still on its way to the participant's own readers, so they keep it a little
  /// longer.
  void remove_local(const Endpoint& endpoint) {
    locals_.remove(endpoint);
    observers_.tell(&DiscoveryObserver::note_gone, endpoint.guid(), std::nullopt);
    if (!Remembers && (endpoint.was_refused_ || endpoint.needs_rematch_)) {
      // So that what it had no room for is acknowledged at last.
      needs_repeat_ = true;
      dispatcher_.run_discovery_at(long_ago);
    }
    if (!is_writer(endpoint.guid().entity)) return dispatcher_.unmatch_all(endpoint.guid());
    dispatcher_.router().for_each_of(endpoint.guid(), [&](Proxy& proxy) {
      proxy.is_orphaned = true;
      orphans_until_ = after(dispatcher_.now(), orphan_grace);
      dispatcher_.run_discovery_at(orphans_until_);
    });
  }

  /// Returns when to call again.
  Instant remove_orphans(Instant now) {
    if (orphans_until_ > now) return orphans_until_;
    dispatcher_.router().for_each([&](Proxy& proxy) {
      if (proxy.is_orphaned) dispatcher_.unmatch(proxy);
    });
    return orphans_until_ = never;
  }

  bool has_match_with(const RemoteParticipant& peer) const {
    Router& router = dispatcher_.router();
    if constexpr (Remembers) {
      return peer.endpoints.find_if([&](const KnownEndpoint& known) { return router.find_any(known.guid); });
    }
    bool any = false;
    router.for_each([&](const Proxy& proxy) {
      any = any || (proxy.peer == &peer && !is_builtin(proxy.entity) && !proxy.owner->is_incidental_);
    });
    return any;
  }

  /// Whether the limits let it be remembered. If not, it is asked for again when that can help.
  bool has_room_for(RemoteParticipant& participant, const EndpointData& remote) {
    const std::size_t size = EndpointTable::size_of(remote);
    const KnownEndpoint* earlier = known_.find(remote.guid);
    const std::size_t growth = size - std::min<std::size_t>(size, earlier != nullptr ? earlier->size : 0);
    if (earlier != nullptr && growth == 0) return true;
    const std::size_t added = earlier != nullptr ? 0 : 1;
    if (known_.fits(participant, added, growth, false)) return true;
    bool is_needed = false;
    locals_.for_each_on(remote.topic_name, [&](const Endpoint& local) {
      return !(is_needed = could_pair(local, remote.guid) && judge(local, remote).related);
    });
    if (is_needed && known_.fits(participant, added, growth, true)) return true;
    if (is_needed) participant.starved_of_bytes = static_cast<std::uint32_t>(growth);
    is_complete_ = false;
    return false;
  }

  /// That peer's writers, or its readers, last only if they are announced again before `remove_doubted`.
  void doubt(const Peer& peer, bool writers) {
    if constexpr (Remembers) {
      for (KnownEndpoint& known : static_cast<const RemoteParticipant&>(peer).endpoints) {
        if (is_writer(known.guid.entity) == writers) known.is_doubted = true;
      }
    } else {
      dispatcher_.router().for_each([&](Proxy& proxy) {
        if (is_of(peer, writers, proxy)) proxy.is_doubted = true;
      });
    }
  }

  void remove_doubted(const Peer& peer, bool writers) {
    if constexpr (Remembers) {
      const List<KnownEndpoint>& endpoints = static_cast<const RemoteParticipant&>(peer).endpoints;
      for (KnownEndpoint* next = endpoints.front(); next != nullptr;) {
        const KnownEndpoint& known = *std::exchange(next, endpoints.next(*next));
        if (known.is_doubted && is_writer(known.guid.entity) == writers) remove_remote(Guid{known.guid});
      }
    } else {
      dispatcher_.router().for_each([&](Proxy& proxy) {
        if (proxy.is_doubted && is_of(peer, writers, proxy)) dispatcher_.unmatch(proxy);
      });
    }
  }

  RemoteEndpoint remote_end(const RemoteParticipant& peer, const EndpointData& data,
                            const Locator& locator) const {
    RemoteEndpoint end = end_of(peer, data, locator);
    const bool inherits = data.unicast_locators.empty() && data.multicast_locators.empty();
    end.multicast = inherits ? peer.listens_to_multicast : data.multicast_locators.contains(multicast_);
    return end;
  }

  /// Where no endpoint is remembered, returns a copy of an endpoint's locator that lasts while a proxy points
  /// to it. Null if there is no room.
  const Locator* hold(const RemoteParticipant& peer, const Locator& locator) {
    if (locator == peer.user) return &peer.user;
    if (locator == peer.metatraffic) return &peer.metatraffic;
    for (const EndpointLocator& entry : peers_.endpoint_locators()) {
      if (entry.peer == &peer && entry.locator == locator) return &entry.locator;
    }
    EndpointLocator* entry = find_free_locator();
    if (entry == nullptr) return nullptr;
    *entry = {&peer, locator};
    return &entry->locator;
  }

  /// Takes a new or changed announcement, and its `remote_end`. Where no endpoint is remembered, its locator
  /// is what `hold` returned. False if a match found no room. It may run the user's code.
  bool update_remote(RemoteParticipant& participant, const EndpointData& remote, RemoteEndpoint other) {
    const KnownEndpoint* earlier = known_.find(remote.guid);
    const bool is_repeat = earlier != nullptr && earlier->is_doubted;
    if constexpr (Remembers) {
      other.locator = remember(participant, remote, *other.locator);
      if (other.locator == nullptr) {
        remove_remote(remote.guid);
        return false;
      }
    } else {
      is_complete_ = false;
    }
    observers_.tell(&DiscoveryObserver::note_endpoint, remote);
    if constexpr (Remembers) {
      if (earlier != nullptr) unmatch_other_topics(remote);
    }
    // All matches first, since the one before may have left proxies pointing at its locator.
    bool any_mismatch = false;
    bool any_refused = false;
    locals_.for_each_on(remote.topic_name, [&](Endpoint& local) {
      const Pairing outcome = pair(local, remote, other);
      any_mismatch = any_mismatch || outcome == Pairing::incompatible;
      any_refused = any_refused || outcome == Pairing::no_room;
      return true;
    });
    if (!any_mismatch || is_repeat) return !any_refused;
    locals_.for_each_on(remote.topic_name, [&](Endpoint& local) {
      // One that is still to be reviewed finds this announcement then, if it was remembered.
      if (!local.needs_review_ || !is_complete_) report_mismatch(local, remote);
      return true;
    });
    return !any_refused;
  }

  void remove_remote(const Guid& guid, bool may_return = false) {
    observers_.tell(&DiscoveryObserver::note_gone, guid, std::nullopt);
    dispatcher_.unmatch_all(guid, may_return);
    if constexpr (Remembers) known_.erase(guid);
  }

  /// Where it `Remembers`, this is linear in that participant's endpoints alone.
  void remove_all_of(RemoteParticipant& peer, bool may_return) {
    if constexpr (Remembers) {
      while (const KnownEndpoint* known = peer.endpoints.front())
        remove_remote(Guid{known->guid}, may_return);
      using enum EntityId;
      for (const EntityId builtin :
           {sedp_publications_writer, sedp_publications_reader, sedp_subscriptions_writer,
            sedp_subscriptions_reader, participant_message_writer, participant_message_reader})
        dispatcher_.unmatch_all({peer.prefix, builtin});
    } else {
      dispatcher_.router().for_each([&](Proxy& proxy) {
        if (proxy.peer == &peer) dispatcher_.unmatch(proxy, may_return);
      });
    }
  }

  template <class Visit>
  void for_each_writer_in(const Guid& group, Visit visit) const {
    if (group.prefix == dispatcher_.self().prefix) {
      for (const Endpoint& local : dispatcher_.endpoints()) {
        if (is_writer(local.guid().entity) && local.description().group == group.entity)
          visit(local.guid().entity);
      }
    } else if (const RemoteParticipant* participant = Remembers ? peers_.find(group.prefix) : nullptr) {
      for (const KnownEndpoint& known : participant->endpoints) {
        if (is_writer(known.guid.entity) && known.group == group.entity) visit(known.guid.entity);
      }
    }
  }

  /// Reports the mismatches of new local endpoints, and tries refused matches again. True if peers have to
  /// repeat their announcements for that, because some were not remembered.
  bool review() {
    while (Endpoint* local = dispatcher_.next_to_review()) {
      needs_repeat_ = needs_repeat_ || ((local->needs_rematch_ || local->needs_review_) && !is_complete_);
      if (is_hosted && std::exchange(local->needs_announcement_, false)) (void)dispatcher_.announce(*local);
      if (std::exchange(local->needs_rematch_, false)) match_with_known(*local);
      if (std::exchange(local->needs_review_, false)) report_mismatches_of(*local);
    }
    if constexpr (Remembers) {
      if (!is_complete_) find_room_for_starved();
    } else if (awaits_locator_room_ && find_free_locator() != nullptr) {
      awaits_locator_room_ = false;
      needs_repeat_ = true;
    }
    return std::exchange(needs_repeat_, false);
  }

 private:
  static constexpr Duration orphan_grace = std::chrono::milliseconds{10};

  void find_room_for_starved() {
    for (RemoteParticipant& peer : peers_.alive()) {
      if (peer.starved_of_bytes == 0 || !known_.fits(peer, 1, peer.starved_of_bytes, true)) continue;
      peer.starved_of_bytes = 0;
      needs_repeat_ = true;
    }
  }

  static bool is_of(const Peer& peer, bool writers, const Proxy& proxy) {
    return proxy.peer == &peer && !is_builtin(proxy.entity) && is_writer(proxy.entity) == writers;
  }

  static RemoteEndpoint end_of(const Peer& peer, const EndpointData& data, const Locator& locator) {
    return {&peer,
            &locator,
            data.guid.entity,
            data.qos.reliability == ReliabilityKind::reliable,
            data.qos.durability != DurabilityKind::volatile_,
            data.expects_inline_qos,
            data.qos.coherent_access};
  }

  /// An endpoint cannot change its topic, but a peer can announce a new one under an old GUID.
  void unmatch_other_topics(const EndpointData& remote) {
    const Proxy* any = dispatcher_.router().find_any(remote.guid);
    if (any != nullptr && any->owner->description().topic_name != remote.topic_name)
      dispatcher_.unmatch_all(remote.guid);
  }

  static bool could_pair(const Endpoint& local, const Guid& other) {
    return !is_builtin(local.guid().entity) && !is_builtin(other.entity) &&
           is_writer(local.guid().entity) != is_writer(other.entity);
  }

  struct Verdict {
    bool related = false;
    std::optional<QosPolicyId> conflict;
  };

  Verdict judge(const EndpointData& local, const EndpointData& other) const {
    const bool writes = is_writer(local.guid.entity);
    const EndpointData& writer = writes ? local : other;
    const EndpointData& reader = writes ? other : local;
    if (!are_related(writer, reader)) return {};
    for (const QosPolicyId policy : all_policies) {
      if (is_compatible(policy, writer, reader)) continue;
      if (policy != QosPolicyId::data_representation || !writes || !falls_back(writer, reader))
        return {true, policy};
    }
    return {true, {}};
  }

  /// Only where a `FallbackAnnouncer` tells the reader so.
  bool falls_back(const EndpointData& local, const EndpointData& reader) const {
    if constexpr (is_hosted && Remembers) {
      const RemoteParticipant* peer = peers_.find(reader.guid.prefix);
      return peer != nullptr && falls_back_for(local, reader, *peer->quirks) &&
             !FallbackAnnouncer::needs_xcdr2(known_, *peer, local);
    }
    return false;
  }

  /// Out of line, so that the description leaves the stack before the match is made.
  [[gnu::noinline]] Verdict judge(const Endpoint& local, const EndpointData& other) const {
    return judge(local.description(), other);
  }

  enum class Pairing : std::uint8_t { done, incompatible, no_room };

  /// Makes or ends the match, as the descriptions say.
  Pairing pair(Endpoint& local, const EndpointData& other, const RemoteEndpoint& end) {
    if (!could_pair(local, other.guid)) return Pairing::done;
    const Verdict verdict = judge(local, other);
    const bool should_match = verdict.related && !verdict.conflict;
    if (should_match && end.locator != nullptr)
      return dispatcher_.match(local, end, &other) ? Pairing::done : Pairing::no_room;
    if (Proxy* proxy = dispatcher_.router().find(local, other.guid)) dispatcher_.unmatch(*proxy);
    if (should_match) {
      awaits_locator_room_ = true;
      return Pairing::no_room;
    }
    return verdict.conflict ? Pairing::incompatible : Pairing::done;
  }

  /// Runs the user's code, as the last thing.
  void report_mismatch(Endpoint& local, const EndpointData& other) {
    if (!could_pair(local, other.guid)) return;
    const EndpointData own = local.description();
    const Verdict verdict = judge(own, other);
    if (!verdict.conflict) return;
    const bool writes = is_writer(own.guid.entity);
    const Mismatch mismatch{*verdict.conflict, writes ? own : other, writes ? other : own};
    ++local.status_.mismatches;
    local.log_count(LogLevel::warning, local.status_.mismatches - 1, local.status_.mismatches,
                    [&] { return "mismatch(es), the latest on " + to_string(mismatch); });
    if (dispatcher_.may_report_discovery()) return local.on_mismatch_(mismatch);
    if constexpr (is_hosted) {
      if (local.on_mismatch_) defer_mismatch(local.guid(), *verdict.conflict, other);
    }
  }

  /// The local endpoint may be gone by the next poll.
  void defer_mismatch(const Guid& guid, QosPolicyId policy, const EndpointData& remote) {
    defer_report(dispatcher_, remote, [this, guid, policy](const EndpointData& other) {
      Endpoint* local =
          dispatcher_.endpoints().find_if([&](const Endpoint& one) { return one.guid() == guid; });
      if (local == nullptr) return;
      const EndpointData own = local->description();
      const bool writes = is_writer(guid.entity);
      local->on_mismatch_({policy, writes ? own : other, writes ? other : own});
    });
  }

  static bool are_neighbours(const Endpoint& a, const Endpoint& b) {
    return could_pair(a, b.guid()) && !a.ignores_own_participant_ && !b.ignores_own_participant_;
  }

  void match_with_known(Endpoint& endpoint) {
    if constexpr (Remembers) {
      known_.for_each_on(endpoint.description().topic_name,
                         [&](const KnownEndpoint& known, const EndpointData& data) {
                           pair(endpoint, data, remote_end(*known.participant, data, known.locator_in_use()));
                           return true;
                         });
    }
    locals_.for_each_on(topic_of(endpoint), [&](Endpoint& neighbour) {
      if (!are_neighbours(endpoint, neighbour)) return true;
      pair_locally(endpoint, neighbour);
      pair_locally(neighbour, endpoint);
      return true;
    });
  }

  /// Only an index needs it.
  static std::string_view topic_of(const Endpoint& endpoint) {
    return Remembers ? endpoint.description().topic_name : std::string_view{};
  }

  void pair_locally(Endpoint& endpoint, const Endpoint& neighbour) {
    const EndpointData other = neighbour.description();
    pair(endpoint, other, end_of(dispatcher_.self(), other, self_));
  }

  void report_mismatch(Endpoint& local, const Endpoint& neighbour) {
    report_mismatch(local, neighbour.description());
  }

  void report_mismatches_of(Endpoint& endpoint) {
    const Dispatcher::Watch own{dispatcher_, &endpoint};
    if constexpr (Remembers) {
      known_.for_each_on(endpoint.description().topic_name,
                         [&](const KnownEndpoint& /*known*/, const EndpointData& data) {
                           report_mismatch(endpoint, data);
                           return own.endpoint != nullptr;
                         });
    }
    if (own.endpoint == nullptr) return;
    locals_.for_each_on(topic_of(endpoint), [&](Endpoint& neighbour) {
      // Each pair is reported once, by whichever is reviewed last.
      if (neighbour.needs_review_ || !are_neighbours(endpoint, neighbour)) return true;
      const Dispatcher::Watch other{dispatcher_, &neighbour};
      report_mismatch(endpoint, neighbour);
      if (own.endpoint != nullptr && other.endpoint != nullptr) report_mismatch(neighbour, endpoint);
      return own.endpoint != nullptr;
    });
  }

  /// Returns the locator to use, which lasts as long as the endpoint is known. Null if memory has run out.
  const Locator* remember(RemoteParticipant& participant, const EndpointData& data,
                          const Locator& own_locator) {
    const KnownEndpoint* known = known_.put(participant, data, own_locator);
    if (known != nullptr) return &known->locator_in_use();
    participant.starved_of_bytes = static_cast<std::uint32_t>(EndpointTable::size_of(data));
    is_complete_ = false;
    return nullptr;
  }

  /// Linear in the entries times the proxies.
  EndpointLocator* find_free_locator() const {
    for (EndpointLocator& entry : peers_.endpoint_locators()) {
      bool is_used = false;
      dispatcher_.router().for_each(
          [&](const Proxy& proxy) { is_used = is_used || proxy.locator == &entry.locator; });
      if (!is_used) return &entry;
    }
    return nullptr;
  }

  Dispatcher& dispatcher_;
  PeerTable& peers_;
  LocalEndpoints<Remembers> locals_;
  std::conditional_t<Remembers, EndpointTable, NoEndpointTable> known_;
  Locator self_;
  Locator multicast_;
  [[no_unique_address]] Observers<Remembers> observers_;
  Instant orphans_until_ = never;
  /// Every remote endpoint that was announced is in `known_`.
  bool is_complete_ = true;
  bool needs_repeat_ = false;
  /// A match was refused because `hold` had no room.
  bool awaits_locator_room_ = false;
};

template <class Config>
using MatcherFor = Matcher<!Config::template Storage<Capacity{}>::is_fixed>;

}  // namespace rtpskit::detail
