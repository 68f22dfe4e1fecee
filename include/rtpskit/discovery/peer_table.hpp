#pragma once

#include <rtpskit/core/hash_index.hpp>
#include <rtpskit/core/pool.hpp>
#include <rtpskit/discovery/limits.hpp>
#include <rtpskit/discovery/participant_data.hpp>
#include <rtpskit/reliability/machine.hpp>

namespace rtpskit {

enum class LossReason : std::uint8_t {
  lease_expired,
  said_farewell,
  /// It shares no topic with us, and a full table needed its slot.
  displaced,
  /// Its announcements still come, but for longer than a lease it has not answered what was sent to it alone.
  stopped_answering,
  /// It has started anew, under the same GUID or at the same locator, and is discovered again.
  restarted,
};

namespace detail {

/// A remote endpoint, remembered for local ones that come later. Its announcement follows it in memory.
struct KnownEndpoint : Hashed, Link<> {
  struct RemoteParticipant* participant = nullptr;
  Guid guid;
  /// Its own, where that is not its participant's.
  Locator locator;
  EntityId group = EntityId::unknown;
  std::uint32_t topic_hash = 0;
  std::uint32_t size = 0;
  bool is_doubted = false;

  const Guid& key() const { return guid; }
  ByteView announcement() const { return {trailing_bytes(*this), size}; }
  const Locator& locator_in_use() const;
};

/// The payload follows it in memory.
struct StoredAnnouncement {
  std::size_t size = 0;
  ByteView payload() const { return {trailing_bytes(*this), size}; }
};

struct RemoteParticipant : Hashed, Link<>, Peer {
  /// The locators in use. Both are invalid while none is in range.
  Locator metatraffic;
  Locator user;
  /// Where its messages come from: its latest answer that counted, or its announcement until it answers.
  Locator source;
  Duration lease{};
  Instant last_heard;
  /// When it last sent anything from the host at `source`, and last showed that it hears us.
  Instant last_at_locator;
  Instant last_proof;
  /// For the `Watchdog`, as is `unanswered`.
  Instant next_question = long_ago;
  /// Of the announcement in force.
  SequenceNumber revision;
  Timestamp revised;
  /// All that it announced, where there is memory for that.
  StoredAnnouncement* announcement = nullptr;
  List<KnownEndpoint> endpoints;
  std::uint32_t endpoint_count = 0;
  /// What an endpoint of it on a topic of ours needed, that was refused for lack of room.
  std::uint32_t starved_of_bytes = 0;
  /// How many bytes it may be sent until it answers.
  std::uint32_t credit = 0;
  ProtocolVersion version;
  VendorId vendor = VendorId::unknown;
  std::uint16_t builtin_endpoints = 0;

  /// How long it has had its slot in a crowded table.
  std::uint8_t ticks = 0;
  std::uint8_t unanswered = 0;
  /// Counts its greetings, while it may be sending to an address that we no longer have.
  std::uint8_t doubts = 0;
  /// Something other than an announcement has come from it, which tells on which host it is. Only then
  /// does it have proxies.
  bool has_answered = false;
  /// Known only on the heap.
  bool hears_us = false;
  /// It has rebooted, and is without proxies until it is connected anew.
  bool has_restarted = false;
  /// It has announced another address, and moves there once it answers from there.
  bool is_moving = false;
  /// Its endpoints, unless they name locators, listen where we can multicast user data.
  bool listens_to_multicast = false;
  /// One of its default locators is in range. If not, `user` is its metatraffic locator.
  bool has_default_locator = false;
  bool has_best_effort_liveliness = false;
  /// It has announced itself to us alone since we last did, so it may not hear our multicast.
  bool asks_unicast = false;
  LossReason loss_reason = LossReason::lease_expired;

  const GuidPrefix& key() const { return prefix; }
  bool is_reachable() const { return metatraffic.kind != LocatorKind::invalid; }
  Instant expiry() const { return after(last_heard, lease); }

  /// Whether it may be at another address by now. Announcements come more often than this on each that works.
  bool may_have_moved(Instant now) const { return is_moving || last_at_locator < now - lease / 4; }

  /// Without the whole announcement, the locators are those in use.
  ParticipantData data() const {
    ParticipantData known;
    if (announcement == nullptr || !Codec<ParticipantData>::deserialize(announcement->payload(), known)) {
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

inline const Locator& KnownEndpoint::locator_in_use() const {
  return locator.kind != LocatorKind::invalid ? locator : participant->user;
}

/// With fixed storage, a locator that some endpoints of one participant have announced as their own. The
/// entry is free while no proxy points to it.
struct EndpointLocator {
  const Peer* peer = nullptr;
  Locator locator;
};

struct Farewell {
  GuidPrefix prefix;
  Instant remembered_until = long_ago;
};

/// The remote participants: those that are alive, and those that have left but are still to be reported.
class PeerTable {
 public:
  struct Memory {
    Pool& participants;
    Buckets& buckets;
    /// For what is nice to remember. It may have no room at all.
    Pool& details;
    /// The last few that said farewell.
    Slots<Farewell>& farewells;
    std::span<EndpointLocator> endpoint_locators{};
  };

  explicit PeerTable(const Memory& memory)
      : pool_{memory.participants},
        details_{memory.details},
        index_{memory.buckets},
        farewells_{memory.farewells},
        endpoint_locators_{memory.endpoint_locators} {}
  PeerTable(const PeerTable&) = delete;
  PeerTable& operator=(const PeerTable&) = delete;
  ~PeerTable() {
    while (RemoteParticipant* participant = alive_.front()) depart(*participant, LossReason::lease_expired);
    while (RemoteParticipant* participant = departed_.front()) free(*participant);
  }

  const List<RemoteParticipant>& alive() const { return alive_; }
  const List<RemoteParticipant>& departed() const { return departed_; }
  std::span<EndpointLocator> endpoint_locators() const { return endpoint_locators_; }
  std::size_t size() const { return index_.size(); }
  RemoteParticipant* find(const GuidPrefix& prefix) { return index_.find(prefix); }

  /// Null when there is no room.
  RemoteParticipant* add(const GuidPrefix& prefix) {
    auto* participant = pool_.create<RemoteParticipant>(0);
    if (participant == nullptr) return nullptr;
    participant->prefix = prefix;

    alive_.push_back(*participant);
    index_.insert(*participant);
    index_.rebalance();
    return participant;
  }

  /// Only if the table's share of `max_bytes` has room.
  void remember(RemoteParticipant& participant, const ParticipantData& data, std::size_t max_bytes) {
    forget_announcement(participant);
    const std::size_t size = *Codec<ParticipantData>::size(data, {});
    if (remembered_bytes + size > share_of(max_bytes, false)) return;
    participant.announcement = details_.create<StoredAnnouncement>(size, StoredAnnouncement{size});
    if (participant.announcement == nullptr) return;
    Codec<ParticipantData>::serialize(data, {}, {trailing_bytes(*participant.announcement), size});
    remembered_bytes += size;
  }

  /// Looks at a few, each in its turn, for one that has not answered, or else one for which `is_idle` holds.
  template <class Predicate>
  RemoteParticipant* find_dispensable(Predicate is_idle) {
    RemoteParticipant* idle = nullptr;
    for (std::size_t looks = std::min(size(), max_looks); looks > 0; --looks) {
      RemoteParticipant& participant = *alive_.front();
      if (!participant.has_answered) return &participant;
      if (idle == nullptr && is_idle(participant)) idle = &participant;
      alive_.push_back(participant);
    }
    return idle;
  }

  void depart(RemoteParticipant& participant, LossReason reason) {
    participant.loss_reason = reason;
    index_.erase(participant);
    departed_.push_back(participant);
  }

  void free(RemoteParticipant& participant) {
    forget_announcement(participant);
    pool_.destroy(&participant);
  }

  /// An announcement that a farewell overtook must not bring its sender back. A later one is of a new life.
  void note_farewell(const GuidPrefix& prefix, Instant now) {
    if (said_farewell(prefix, now)) return;
    farewells_[next_farewell_] = {prefix, now + std::chrono::seconds{2}};
    next_farewell_ = (next_farewell_ + 1) % farewells_.size();
  }

  bool said_farewell(const GuidPrefix& prefix, Instant now) const {
    for (std::size_t i = 0; i < farewells_.size(); ++i) {
      if (farewells_[i].prefix == prefix && now < farewells_[i].remembered_until) return true;
    }
    return false;
  }

  /// Of participants and of their endpoints.
  std::size_t remembered_bytes = 0;

 private:
  static constexpr std::size_t max_looks = 64;

  void forget_announcement(RemoteParticipant& participant) {
    if (participant.announcement != nullptr) remembered_bytes -= participant.announcement->size;
    details_.destroy(std::exchange(participant.announcement, nullptr));
  }

  Pool& pool_;
  Pool& details_;
  HashIndex<RemoteParticipant> index_;
  List<RemoteParticipant> alive_;
  List<RemoteParticipant> departed_;
  Slots<Farewell>& farewells_;
  std::span<EndpointLocator> endpoint_locators_;
  std::size_t next_farewell_ = 0;
};

}  // namespace detail
}  // namespace rtpskit
