#pragma once

// The directory is where discovery keeps what it learns of peers and their endpoints. There are two.
//
// `HeapDirectory` remembers every announcement, so a local endpoint that is made late is matched at once.
// `FixedDirectory` keeps only the proxies of matches, and has peers repeat their announcements for such an
// endpoint. The rest of discovery is written against the interface below.

#include <concepts>
#include <rtpskit/discovery/builtin_protocol.hpp>
#include <rtpskit/discovery/config.hpp>
#include <rtpskit/discovery/endpoint_data.hpp>
#include <rtpskit/discovery/type_checker.hpp>

namespace rtpskit::detail {

/// The user's callbacks for discovery.
struct DiscoveryCallbacks {
  [[no_unique_address]] StatusCallback<const ParticipantData&> participant_discovered;
  [[no_unique_address]] StatusCallback<const ParticipantData&> participant_unreachable;
  [[no_unique_address]] StatusCallback<const RemoteParticipant&> participant_lost;
  [[no_unique_address]] StatusCallback<const EndpointData&> endpoint_discovered;
  [[no_unique_address]] StatusCallback<const EndpointData&> endpoint_unreachable;
};

/// What all parts of one participant's discovery share.
struct DiscoveryContext {
  Dispatcher& dispatcher;
  PeerTable peers;
  [[no_unique_address]] OnlyWith<Capability::heap, DiscoveryLimits> heap_limits;
  PeerLimits limits;
  DiscoveryCounters counters{};
  BuiltinProtocols protocols{};
  DiscoveryCallbacks callbacks{};
  /// Null in a participant that matches by type name alone.
  [[no_unique_address]] IfEnabled<Capability::hosted, TypeChecker*> types = nullptr;
};

/// What a directory has made of an endpoint's announcement.
struct StoredEndpoint {
  /// The copy of its locator, which lasts as long as its matches. Null if there was no room.
  const Locator* locator = nullptr;
  /// The directory had asked for this announcement again, and its mismatches have been reported before.
  bool is_repeat = false;
};

/// The two directories also have the same function templates:
///
/// - `create_peer(prefix, evict)` returns null if there is no room. It may call `evict(peer)` to make some.
/// - `share_slots(now, is_synchronized, evict)` may evict peers too, and returns when to call again.
/// - `has_room_for(peer, endpoint, is_needed)` asks `is_needed()` only when room is short.
/// - `for_each_local_on(topic, visit)` and `for_each_remote_on(local, visit)` go on while `visit` returns
///   true. They may show endpoints of other topics too, and `visit` may run the user's code.
/// - `for_each_locator_of(peer, visit)` shows the locators that the peer's endpoints have of their own.
/// - `for_each_writer_in(group, visit)` shows the remote writers that are known to be in a publisher.
template <class D>
concept EndpointDirectory = requires(D& directory, RemoteParticipant& peer, Endpoint& local, const Guid& guid,
                                     const EndpointData& endpoint, const Locator& locator, bool flag) {
  { D::remembers } -> std::convertible_to<bool>;
  directory.observers();

  directory.store(peer, ParticipantData{});
  directory.destroy_peer(peer);
  { directory.has_match_with(peer) } -> std::same_as<bool>;

  directory.add_local(local);
  directory.remove_local(local);

  // Erasing a remote endpoint ends its matches. The flag says that it may return.
  { directory.store(peer, endpoint, locator) } -> std::same_as<StoredEndpoint>;
  directory.erase(guid, flag);
  directory.erase_all_of(peer, flag);
  // A peer's writers, or else its readers, are erased unless they are stored again between these two calls.
  directory.mark_stale(peer, flag);
  directory.erase_stale(peer, flag);

  // Whether every remote endpoint that was announced is remembered.
  { directory.is_complete() } -> std::same_as<bool>;
  // A match has been refused for want of a stored locator.
  directory.note_lack_of_room();
  // Whether something that was refused would fit now, so that peers should repeat their announcements.
  { directory.has_regained_room() } -> std::same_as<bool>;
};

}  // namespace rtpskit::detail
