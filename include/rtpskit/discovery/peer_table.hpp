#pragma once

// The remote participants that discovery knows, by their GUID prefix. The directory owns their memory, and
// `PeerLifecycle` adds and removes them.

#include <rtpskit/congestion/path.hpp>
#include <rtpskit/core/assert.hpp>
#include <rtpskit/core/hash_index.hpp>
#include <rtpskit/core/optional_members.hpp>
#include <rtpskit/discovery/participant_data.hpp>
#include <rtpskit/discovery/peer_state.hpp>
#include <rtpskit/reliability/machine.hpp>

namespace rtpskit {

/// Why a remote participant is no longer known.
enum class LossReason : std::uint8_t {
  /// Nothing has come from it for as long as its lease.
  lease_expired,
  /// It has disposed of its announcement, as a participant does when it closes.
  said_farewell,
  /// It shares no topic with us, and a full table needed its slot.
  displaced,
  /// Its announcements still come, but for longer than a lease it has not answered what was sent to it alone.
  stopped_answering,
  /// It has started anew, under the same GUID or at the same locator, and is discovered again.
  restarted,
};

namespace detail {

/// Whether peers are found by hash. Otherwise they are searched.
inline constexpr bool has_peer_index = has_buckets;
struct NotHashed {};

/// Where the search for the MTU of the path to one peer stands. `PathMtuDiscovery` runs it.
struct MtuProbe {
  /// `plain` and `padded` name the probe whose answer is awaited.
  enum class Step : std::uint8_t { idle, starting, plain, padded };

  /// When the probe times out. While `idle`, a large datagram from then on starts a search.
  Instant due = never;
  Instant sent = long_ago;
  /// The peer's reader that is to answer.
  EntityId reader = EntityId::unknown;
  Step step = Step::idle;
  bool is_answered = false;
  std::uint8_t lost_plain = 0;
  std::uint8_t lost_padded = 0;
  std::uint8_t answered_padded = 0;
};

/// The ParticipantProxy of RTPS 2.3 §8.5.3.2, with what SPDP has observed of that participant.
struct RemoteParticipant : std::conditional_t<has_peer_index, Hashed, NotHashed>, Link<>, Peer {
  PeerState state = PeerState::unreachable;
  LossReason loss_reason = LossReason::lease_expired;
  /// It has announced another address, and is followed there once it responds from there.
  [[no_unique_address]] IfEnabled<Capability::address_changes, bool> is_moving{};
  /// One of its default locators is in range. If not, `user` is its metatraffic locator.
  bool has_default_locator = false;
  /// It has announced itself to us alone since we last did, so it may not hear our multicast.
  bool wants_unicast = false;
  /// How long it has had its slot in a crowded table, for the `SlotRotation`.
  std::uint8_t slot_ticks = 0;
  /// Counts the probes of the `Watchdog`'s reachability check, and is 0 outside one.
  [[no_unique_address]] IfEnabled<Capability::heap, std::uint8_t> unanswered_probes{};
  /// Counts the `Announcer`'s attempts to draw it away from an address that we no longer have, from 1.
  [[no_unique_address]] IfEnabled<Capability::address_changes, std::uint8_t> redirections{};
  /// Its endpoints, unless they name locators, listen where we can multicast user data.
  [[no_unique_address]] IfEnabled<Capability::multicast, bool> listens_to_multicast{};
  [[no_unique_address]] IfEnabled<Capability::liveliness, bool> has_best_effort_liveliness{};
  ProtocolVersion version;
  VendorId vendor = VendorId::unknown;
  std::uint32_t builtin_endpoints = 0;
  /// How many bytes it may be sent while it is `unvalidated`.
  std::uint32_t amplification_budget = 0;

  /// The locators in use. Both are invalid while none is in range.
  Locator metatraffic;
  Locator user;
  /// The source of the response that validated its address, or until then that of its announcement.
  Locator source;

  /// When it last showed that it hears us. With fixed storage, when it was last sent unasked HEARTBEATs.
  [[no_unique_address]] IfAnyEnabled<Capability::heap | Capability::other_vendors, Instant> last_confirmed{};
  Duration lease{};
  Instant last_heard;
  /// When it last sent anything from the host at `source`.
  [[no_unique_address]] IfEnabled<Capability::address_changes, Instant> last_at_source{};
  /// The `Watchdog` sends it no probe before this.
  Instant next_probe = long_ago;
  /// The sequence number and source timestamp of the announcement in force.
  SequenceNumber announcement_number;
  [[no_unique_address]] IfAnyEnabled<restart_capabilities, Timestamp> announcement_time{};

  /// The whole announcement, where the directory remembers that.
  [[no_unique_address]] IfEnabled<Capability::heap, ByteView> announcement{};
  /// The congestion state of the path to this participant, to which `Peer::path` points.
  [[no_unique_address]] HostOnly<Path> path_state;
  [[no_unique_address]] HostOnly<MtuProbe> mtu_probe;

  const GuidPrefix& key() const { return prefix; }
  /// Whether it has ever announced a locator in range, and so whether the user has been told of it.
  bool is_reachable() const { return metatraffic.kind != LocatorKind::invalid; }
  /// Whether more than an announcement has come from it, which tells on which host it is.
  bool is_validated() const { return state > PeerState::unvalidated; }
  Instant expiry() const { return after(last_heard, lease); }

  /// Whether it may be at another address by now. Announcements come more often than this on each that works.
  bool may_have_moved(Instant now) const { return is_moving || Instant{last_at_source} < now - lease / 4; }

  /// Without the whole announcement, the locators are those in use.
  ParticipantData data() const {
    ParticipantData known;
    const ByteView whole = announcement;
    if (whole.empty() || !Codec<ParticipantData>::deserialize(whole, known)) {
      known.guid = {prefix, EntityId::participant};
      known.version = version;
      known.vendor = vendor;
      known.is_rtpskit = quirks == &quirks::own;
      known.lease = lease;
      known.builtin_endpoints = builtin_endpoints;
      known.metatraffic_unicast = LocatorView{{&metatraffic, 1}};
      known.default_unicast = LocatorView{{&user, 1}};
    }
    return known;
  }
};

/// The peers that are alive, and those that have left but are still to be reported.
class PeerTable {
 public:
  explicit PeerTable(Buckets& buckets) : index_{buckets} {}

  const List<RemoteParticipant>& alive() const { return alive_; }
  const List<RemoteParticipant>& departed() const { return departed_; }
  /// How many are alive.
  std::size_t size() const { return size_; }

  template <bool IsIndexed = has_peer_index>
  RemoteParticipant* find(const GuidPrefix& prefix) {
    if constexpr (IsIndexed) {
      return index<IsIndexed>().find(prefix);
    } else {
      return alive_.find_if([&](const RemoteParticipant& peer) { return peer.prefix == prefix; });
    }
  }

  template <bool IsIndexed = has_peer_index>
  void add(RemoteParticipant& peer) {
    alive_.push_back(peer);
    ++size_;
    if constexpr (IsIndexed) {
      index<IsIndexed>().insert(peer);
      index<IsIndexed>().rebalance();
    }
  }

  template <bool IsIndexed = has_peer_index>
  void move_to_departed(RemoteParticipant& peer) {
    departed_.push_back(peer);
    --size_;
    if constexpr (IsIndexed) index<IsIndexed>().erase(peer);
  }

  /// Puts a peer last among those that are alive.
  void move_to_back(RemoteParticipant& peer) { alive_.push_back(peer); }

  /// `visit` may make the peer that it is given depart.
  template <class Visit>
  void for_each_alive(Visit visit) const {
    for (auto next = alive_.begin(); next != alive_.end();) visit(*next++);
  }

 private:
  template <bool IsIndexed>
  HashIndex<RemoteParticipant>& index() {
    return *index_;
  }

  List<RemoteParticipant> alive_;
  List<RemoteParticipant> departed_;
  std::size_t size_ = 0;
  [[no_unique_address]] OnlyWith<Capability::fast_paths, HashIndex<RemoteParticipant>> index_;
};

/// The last `Count` participants that have announced their departure. An announcement that this overtook must
/// not bring its sender back.
template <std::size_t Count>
class RecentDepartures {
 public:
  void add(const GuidPrefix& prefix, Instant now) {
    if (contains(prefix, now)) return;
    entries_[next_] = {prefix, now + longest_reordering};
    next_ = (next_ + 1) % Count;
  }

  bool contains(const GuidPrefix& prefix, Instant now) const {
    bool found = false;
    for (const Entry& entry : entries_) found = found || (entry.prefix == prefix && now < entry.until);
    return found;
  }

 private:
  /// No datagram is overtaken by more than this, so a later announcement is that of a restart.
  static constexpr Duration longest_reordering = std::chrono::seconds{2};

  /// An unused entry has the unknown prefix, and has run out at the clock's epoch.
  struct Entry {
    GuidPrefix prefix;
    Instant until;
  };

  std::array<Entry, Count> entries_{};
  std::size_t next_ = 0;
};

}  // namespace detail
}  // namespace rtpskit
