#pragma once

// The directory for fixed storage. It holds a fixed number of peers, and of a remote endpoint nothing but the
// proxies of its matches, so most of its work is a walk over the router. `directory.hpp` describes the calls.

#include <rtpskit/core/storage.hpp>
#include <rtpskit/discovery/directory.hpp>
#include <rtpskit/discovery/observer.hpp>
#include <rtpskit/discovery/slot_rotation.hpp>

namespace rtpskit::detail {

template <ParticipantCapacity Room>
class FixedDirectory {
 public:
  static constexpr bool remembers = false;

  explicit FixedDirectory(DiscoveryContext& context) : context_{context} {}

  static NoObservers observers() { return {}; }

  // Peers.

  template <class Evict>
  RemoteParticipant* create_peer(const GuidPrefix& prefix, Evict /*evict*/) {
    if (rotation_.must_wait(prefix)) return nullptr;
    auto* peer = peer_memory_.template create<RemoteParticipant>(0);
    if (peer == nullptr) {
      count_refused_participant(context_.counters);
      context_.dispatcher.run_discovery_at(rotation_.note_refusal());
    }
    return peer;
  }

  void destroy_peer(RemoteParticipant& peer) { peer_memory_.destroy(&peer); }
  static void store(RemoteParticipant& /*peer*/, const ParticipantData& /*data*/) {}

  template <class IsSynchronized, class Evict>
  Instant share_slots(Instant now, IsSynchronized is_synchronized, Evict evict) {
    const auto relevance_of = [&](const RemoteParticipant& peer) {
      using enum SlotRotation::Relevance;
      if (has_match_with(peer)) return matched;
      return peer.state != PeerState::unvalidated && is_synchronized(peer) ? unrelated : unknown;
    };
    return rotation_.run(context_.peers, now, relevance_of, evict);
  }

  bool has_match_with(const RemoteParticipant& peer) const {
    bool any = false;
    router().for_each([&](const Proxy& proxy) {
      any = any || (proxy.peer == &peer && !is_builtin(proxy.entity) && !proxy.owner->matches_incidentally());
    });
    return any;
  }

  // Local endpoints. They are few, so all are visited for any topic.

  static void add_local(Endpoint& /*endpoint*/) {}
  static void remove_local(const Endpoint& /*endpoint*/) {}

  template <class Topic, class Visit>
  void for_each_local_on(const Topic& /*topic*/, Visit visit) const {
    context_.dispatcher.registry().for_each(visit);
  }

  // Remote endpoints.

  template <class IsNeeded>
  static bool has_room_for(RemoteParticipant& /*peer*/, const EndpointData& /*remote*/,
                           IsNeeded /*is_needed*/) {
    return true;
  }

  StoredEndpoint store(const RemoteParticipant& peer, const EndpointData& /*remote*/,
                       const Locator& locator) {
    is_complete_ = false;
    return {share_locator(peer, locator)};
  }

  void erase(const Guid& guid, bool may_return) { context_.dispatcher.unmatch_all(guid, may_return); }

  void erase_all_of(const RemoteParticipant& peer, bool may_return) {
    router().for_each([&](Proxy& proxy) {
      if (proxy.peer == &peer) context_.dispatcher.unmatch(proxy, may_return);
    });
  }

  void mark_stale(const Peer& peer, bool writers) { sweep(peer, writers, Sweep::mark); }
  void erase_stale(const Peer& peer, bool writers) { sweep(peer, writers, Sweep::erase); }

  template <class Visit>
  static void for_each_remote_on(const Endpoint& /*local*/, Visit /*visit*/) {}
  template <class Visit>
  static void for_each_writer_in(const Guid& /*group*/, Visit /*visit*/) {}

  template <class Visit>
  void for_each_locator_of(const RemoteParticipant& peer, Visit visit) {
    for (SharedLocator& entry : locators_) {
      if (entry.peer == &peer) visit(entry.locator);
    }
  }

  bool is_complete() const { return is_complete_; }
  void note_lack_of_room() { awaits_free_locator_ = true; }

  bool has_regained_room() {
    if (!awaits_free_locator_ || find_free_locator() == nullptr) return false;
    awaits_free_locator_ = false;
    return true;
  }

 private:
  /// A locator that some endpoints of one participant have announced as their own. The entry is free while no
  /// proxy points to it.
  struct SharedLocator {
    const Peer* peer = nullptr;
    Locator locator;
  };

  enum class Sweep : std::uint8_t { mark, erase };

  Router& router() const { return context_.dispatcher.router(); }

  void sweep(const Peer& peer, bool writers, Sweep step) {
    router().for_each([&](Proxy& proxy) {
      if (proxy.peer != &peer || is_builtin(proxy.entity) || is_writer(proxy.entity) != writers) return;
      if (step == Sweep::mark) {
        proxy.is_stale = true;
      } else if (proxy.is_stale) {
        context_.dispatcher.unmatch(proxy);
      }
    });
  }

  /// Returns a copy of the locator that lasts while a proxy points to it. Null if there is no room.
  const Locator* share_locator(const RemoteParticipant& peer, const Locator& locator) {
    if (locator == peer.user) return &peer.user;
    if (locator == peer.metatraffic) return &peer.metatraffic;
    for (const SharedLocator& entry : locators_) {
      if (entry.peer == &peer && entry.locator == locator) return &entry.locator;
    }
    SharedLocator* entry = find_free_locator();
    if (entry == nullptr) return nullptr;
    *entry = {&peer, locator};
    return &entry->locator;
  }

  /// Linear in the entries times the proxies.
  SharedLocator* find_free_locator() {
    for (SharedLocator& entry : locators_) {
      bool is_used = false;
      router().for_each([&](const Proxy& proxy) { is_used = is_used || proxy.locator == &entry.locator; });
      if (!is_used) return &entry;
    }
    return nullptr;
  }

  DiscoveryContext& context_;
  bool is_complete_ = true;
  bool awaits_free_locator_ = false;
  SlotRotation rotation_;
  std::array<SharedLocator, Room.endpoint_locators> locators_{};
  PoolIn<Fixed<>, RemoteParticipant, Room.participants> peer_memory_;
};

}  // namespace rtpskit::detail
