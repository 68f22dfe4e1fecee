#pragma once

// The directory on the heap. It remembers the announcements of all peers and their endpoints, up to the
// `DiscoveryLimits`, and indexes endpoints by topic. `directory.hpp` describes the calls.

#include <rtpskit/core/storage.hpp>
#include <rtpskit/discovery/directory.hpp>
#include <rtpskit/discovery/observer.hpp>
#include <rtpskit/discovery/topic_index.hpp>

namespace rtpskit::detail {

struct KnownParticipant;

/// A remote endpoint, remembered for local ones that come later. Its announcement follows it in memory.
struct KnownEndpoint : Hashed, Link<> {
  KnownParticipant* participant = nullptr;
  Guid guid;
  /// Its own locator, where that is not its participant's.
  Locator locator;
  EntityId group = EntityId::unknown;
  std::uint32_t topic_hash = 0;
  std::uint32_t size = 0;
  bool is_stale = false;
  /// Some local endpoint has refused it for its type alone.
  bool is_refused = false;

  const Guid& key() const { return guid; }
  ByteView announcement() const { return {trailing_bytes(*this), size}; }
};

/// A participant's announcement follows this in memory.
struct KnownAnnouncement {
  std::size_t size = 0;
};

/// What the heap directory adds to each of its peers.
struct KnownParticipant : RemoteParticipant {
  /// Only for a peer of a `HeapDirectory`.
  static KnownParticipant& of(const Peer& peer) {
    RTPSKIT_ASSERT(&peer != &any_peer);
    return static_cast<KnownParticipant&>(const_cast<Peer&>(peer));
  }

  const Locator& locator_of(const KnownEndpoint& endpoint) const {
    return endpoint.locator.kind != LocatorKind::invalid ? endpoint.locator : user;
  }

  KnownAnnouncement* stored = nullptr;
  List<KnownEndpoint> endpoints;
  std::uint32_t endpoint_count = 0;
  /// The room that one of its endpoints on a topic of ours needed, and was refused.
  std::uint32_t refused_bytes = 0;
};

class HeapDirectory {
 public:
  static constexpr bool remembers = true;

  explicit HeapDirectory(DiscoveryContext& context)
      : context_{context}, by_guid_{buckets_}, observers_{context.dispatcher} {}
  HeapDirectory(const HeapDirectory&) = delete;
  HeapDirectory& operator=(const HeapDirectory&) = delete;
  ~HeapDirectory() {
    by_guid_.for_each([this](KnownEndpoint& known) { forget(known); });
    while (RemoteParticipant* peer = context_.peers.alive().front()) context_.peers.move_to_departed(*peer);
    while (RemoteParticipant* peer = context_.peers.departed().front()) destroy_peer(*peer);
  }

  Observers& observers() { return observers_; }

  // Peers.

  template <class Evict>
  RemoteParticipant* create_peer(const GuidPrefix& /*prefix*/, Evict evict) {
    const bool is_full = context_.peers.size() >= context_.heap_limits->participants;
    RemoteParticipant* victim = is_full ? find_victim() : nullptr;
    if (victim != nullptr) evict(*victim);
    auto* peer = !is_full || victim != nullptr ? peer_memory_.create<KnownParticipant>(0) : nullptr;
    if (peer == nullptr) count_refused_participant(context_.counters);
    return peer;
  }

  void destroy_peer(RemoteParticipant& peer) {
    forget_announcement(KnownParticipant::of(peer));
    peer_memory_.destroy(&KnownParticipant::of(peer));
  }

  /// Remembers the announcement only if the limit leaves room.
  void store(RemoteParticipant& peer, const ParticipantData& data) {
    KnownParticipant& known = KnownParticipant::of(peer);
    forget_announcement(known);
    const std::size_t size = *Codec<ParticipantData>::size(data, {});
    if (remembered_bytes_ + size > share_of(context_.heap_limits->remembered_bytes, false)) return;
    known.stored = announcement_memory_.create<KnownAnnouncement>(size, KnownAnnouncement{size});
    if (known.stored == nullptr) return;
    const ByteSpan payload{trailing_bytes(*known.stored), size};
    Codec<ParticipantData>::serialize(data, {}, payload);
    known.announcement = ByteView{payload};
    remembered_bytes_ += size;
  }

  /// Peers are evicted only when a new one needs the room.
  template <class IsSynchronized, class Evict>
  static Instant share_slots(Instant /*now*/, IsSynchronized /*is_synchronized*/, Evict /*evict*/) {
    return never;
  }

  bool has_match_with(const RemoteParticipant& peer) const {
    return KnownParticipant::of(peer).endpoints.find_if([&](const KnownEndpoint& known) {
      return context_.dispatcher.router().find_any(known.guid) != nullptr;
    }) != nullptr;
  }

  // Local endpoints.

  void add_local(Endpoint& endpoint) { locals_.insert(topic_of(endpoint), endpoint.guid(), endpoint); }
  void remove_local(const Endpoint& endpoint) { locals_.erase(topic_of(endpoint), endpoint.guid()); }

  /// `topic` is a name, or a local endpoint that has it.
  template <class Topic, class Visit>
  void for_each_local_on(const Topic& topic, Visit visit) const {
    locals_.for_each_on(topic_of(topic), visit);
  }

  // Remote endpoints.

  /// Whether the limits let it be remembered. If not, it is asked for again when that can help.
  template <class IsNeeded>
  bool has_room_for(RemoteParticipant& peer, const EndpointData& remote, IsNeeded is_needed) {
    KnownParticipant& participant = KnownParticipant::of(peer);
    const std::size_t size = size_of(remote);
    const KnownEndpoint* earlier = by_guid_.find(remote.guid);
    const std::size_t growth = size - std::min<std::size_t>(size, earlier != nullptr ? earlier->size : 0);
    const std::size_t added = earlier != nullptr ? 0 : 1;
    if (added + growth == 0 || fits(participant, added, growth, false)) return true;
    if (is_needed()) {
      if (fits(participant, added, growth, true)) return true;
      participant.refused_bytes = static_cast<std::uint32_t>(growth);
    }
    return is_complete_ = false;
  }

  StoredEndpoint store(RemoteParticipant& peer, const EndpointData& remote, const Locator& locator) {
    KnownParticipant& participant = KnownParticipant::of(peer);
    KnownEndpoint* earlier = by_guid_.find(remote.guid);
    const bool is_update = earlier != nullptr;
    const bool is_repeat = is_update && earlier->is_stale;
    if (is_update) forget(*earlier);
    const KnownEndpoint* known = remember(participant, remote, locator);
    if (known == nullptr) {
      participant.refused_bytes = static_cast<std::uint32_t>(size_of(remote));
      is_complete_ = false;
      erase(remote.guid, false);
      return {nullptr, true};
    }
    observers_.tell(&DiscoveryObserver::note_endpoint, remote);
    if (is_update) unmatch_other_topics(remote);
    return {&participant.locator_of(*known), is_repeat};
  }

  void erase(const Guid& guid, bool may_return) {
    observers_.tell(&DiscoveryObserver::note_gone, guid, std::nullopt);
    context_.dispatcher.unmatch_all(guid, may_return);
    if (KnownEndpoint* known = by_guid_.find(guid)) forget(*known);
  }

  /// Linear in that peer's endpoints alone.
  void erase_all_of(const RemoteParticipant& peer, bool may_return) {
    while (const KnownEndpoint* known = KnownParticipant::of(peer).endpoints.front())
      erase(Guid{known->guid}, may_return);
    context_.protocols.disconnect(context_.dispatcher, peer);
    if constexpr (is_hosted) {
      if (context_.types != nullptr) context_.types->forget(peer.prefix);
    }
  }

  static void mark_stale(const Peer& peer, bool writers) {
    for (KnownEndpoint& known : KnownParticipant::of(peer).endpoints) {
      if (is_writer(known.guid.entity) == writers) known.is_stale = true;
    }
  }

  void erase_stale(const Peer& peer, bool writers) {
    const List<KnownEndpoint>& endpoints = KnownParticipant::of(peer).endpoints;
    for (auto next = endpoints.begin(); next != endpoints.end();) {
      const KnownEndpoint& known = *next++;
      if (known.is_stale && is_writer(known.guid.entity) == writers) erase(Guid{known.guid}, false);
    }
  }

  /// Calls `visit(peer, data, locator)`.
  template <class Topic, class Visit>
  void for_each_remote_on(const Topic& topic, Visit visit) const {
    by_topic_.for_each_on(topic_of(topic), [&](const KnownEndpoint& known) {
      EndpointData data;
      return !Codec<EndpointData>::deserialize(known.announcement(), data) ||
             visit(*known.participant, data, known.participant->locator_of(known));
    });
  }

  /// Null unless it is known.
  KnownEndpoint* find_remote(const Guid& guid) { return by_guid_.find(guid); }

  /// Calls `visit(peer, data, locator)` if that endpoint is known.
  template <class Visit>
  void with_remote(const Guid& guid, Visit visit) {
    const KnownEndpoint* known = by_guid_.find(guid);
    EndpointData data;
    if (known != nullptr && Codec<EndpointData>::deserialize(known->announcement(), data))
      visit(*known->participant, data, known->participant->locator_of(*known));
  }

  template <class Visit>
  void for_each_writer_in(const Guid& group, Visit visit) const {
    const RemoteParticipant* peer = context_.peers.find(group.prefix);
    if (peer == nullptr) return;
    for (const KnownEndpoint& known : KnownParticipant::of(*peer).endpoints) {
      if (is_writer(known.guid.entity) && known.group == group.entity) visit(known.guid.entity);
    }
  }

  template <class Visit>
  static void for_each_locator_of(const RemoteParticipant& peer, Visit visit) {
    for (KnownEndpoint& known : KnownParticipant::of(peer).endpoints) {
      if (known.locator.kind != LocatorKind::invalid) visit(known.locator);
    }
  }

  bool is_complete() const { return is_complete_; }
  /// `store` has noted what it lacked.
  static void note_lack_of_room() {}

  bool has_regained_room() {
    if (is_complete_) return false;
    bool any = false;
    for (RemoteParticipant& peer : context_.peers.alive()) {
      KnownParticipant& known = KnownParticipant::of(peer);
      if (known.refused_bytes == 0 || !fits(known, 1, known.refused_bytes, true)) continue;
      known.refused_bytes = 0;
      any = true;
    }
    return any;
  }

 private:
  /// A validated peer keeps its slot this long after its last message, to make its endpoints known.
  static constexpr Duration idle_after = std::chrono::seconds{1};
  /// A match keeps the slot for the default lease (RTPS 2.3 §9.6.2.2), whatever lease the peer has claimed.
  static constexpr Duration dead_after = std::chrono::seconds{100};
  /// So many peers are looked at for one eviction, which bounds the work that a forged announcement causes.
  static constexpr std::size_t max_candidates = 64;

  /// The last quarter of a limit is kept for endpoints on topics of our own.
  static constexpr std::size_t share_of(std::size_t limit, bool is_needed) {
    return is_needed ? limit : limit - limit / 4;
  }

  static std::size_t size_of(const EndpointData& data) { return *Codec<EndpointData>::size(data, {}); }
  static std::uint32_t topic_of(std::string_view name) { return hash_of_topic(name); }
  static std::uint32_t topic_of(const Endpoint& local) { return topic_of(local.description().topic_name); }

  /// Looks at a few peers, round robin, for one that is not validated, or else for one that is idle.
  RemoteParticipant* find_victim() {
    RemoteParticipant* idle = nullptr;
    for (std::size_t left = std::min(context_.peers.size(), max_candidates); left > 0; --left) {
      RemoteParticipant& peer = *context_.peers.alive().front();
      if (!peer.is_validated()) return &peer;
      const Duration silence = context_.dispatcher.recent_time() - peer.last_heard;
      if (idle == nullptr && (silence >= dead_after || (silence >= idle_after && !has_match_with(peer))))
        idle = &peer;
      context_.peers.move_to_back(peer);
    }
    return idle;
  }

  /// Whether the limits leave room for so much more.
  bool fits(const KnownParticipant& peer, std::size_t endpoints, std::size_t bytes, bool is_needed) const {
    const DiscoveryLimits& limits = *context_.heap_limits;
    return by_guid_.size() + endpoints <= share_of(limits.endpoints, is_needed) &&
           peer.endpoint_count + endpoints <= share_of(limits.endpoints_per_participant, is_needed) &&
           remembered_bytes_ + bytes <= share_of(limits.remembered_bytes, is_needed);
  }

  /// Null if memory has run out.
  const KnownEndpoint* remember(KnownParticipant& peer, const EndpointData& data, const Locator& locator) {
    const std::size_t size = size_of(data);
    auto* known = endpoint_memory_.create<KnownEndpoint>(size);
    if (known == nullptr) return nullptr;
    Codec<EndpointData>::serialize(data, {}, {trailing_bytes(*known), size});
    known->participant = &peer;
    known->guid = data.guid;
    known->group = data.group;
    if (locator != peer.user) known->locator = locator;
    known->topic_hash = topic_of(data.topic_name);
    known->size = static_cast<std::uint32_t>(size);
    peer.endpoints.push_back(*known);
    ++peer.endpoint_count;
    remembered_bytes_ += size;
    by_topic_.insert(known->topic_hash, known->guid, *known);
    by_guid_.insert(*known);
    by_guid_.rebalance();
    return known;
  }

  void forget(KnownEndpoint& endpoint) {
    --endpoint.participant->endpoint_count;
    remembered_bytes_ -= endpoint.size;
    by_guid_.erase(endpoint);
    by_topic_.erase(endpoint.topic_hash, endpoint.guid);
    endpoint_memory_.destroy(&endpoint);
  }

  void forget_announcement(KnownParticipant& peer) {
    if (peer.stored == nullptr) return;
    remembered_bytes_ -= peer.stored->size;
    peer.announcement = ByteView{};
    announcement_memory_.destroy(std::exchange(peer.stored, nullptr));
  }

  /// An endpoint cannot change its topic, but a peer can announce a new one under an old GUID.
  void unmatch_other_topics(const EndpointData& remote) {
    const Proxy* any = context_.dispatcher.router().find_any(remote.guid);
    if (any != nullptr && any->owner->description().topic_name != remote.topic_name)
      context_.dispatcher.unmatch_all(remote.guid);
  }

  DiscoveryContext& context_;
  PoolIn<Heap, KnownParticipant, 0> peer_memory_;
  PoolIn<Heap, KnownAnnouncement, 0> announcement_memory_;
  PoolIn<Heap, KnownEndpoint, 0> endpoint_memory_;
  BucketsIn<Heap, 0> buckets_;
  HashIndex<KnownEndpoint> by_guid_;
  TopicIndex<KnownEndpoint> by_topic_;
  TopicIndex<Endpoint> locals_;
  Observers observers_;
  /// The size of all announcements that are remembered, of participants and of endpoints.
  std::size_t remembered_bytes_ = 0;
  bool is_complete_ = true;
};

}  // namespace rtpskit::detail
