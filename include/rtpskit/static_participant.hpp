#pragma once

// `StaticParticipant`: a participant without discovery, whose matches the program makes from what it knows of
// its peers beforehand.

#include <rtpskit/core/storage.hpp>
#include <rtpskit/dispatch/participant_core.hpp>

namespace rtpskit {

/// A participant that is known beforehand. It must outlive the endpoints that are matched with it.
struct StaticPeer : detail::Peer {
  /// `implementation` is a row of `quirks`.
  constexpr StaticPeer(const GuidPrefix& name, const Locator& address,
                       const detail::VendorQuirks& implementation = quirks::own)
      : detail::Peer{name, &implementation}, locator{address} {}

  /// Its user port.
  Locator locator;
};

/// A peer's writer or reader.
struct StaticEndpoint {
  /// The id that its participant has given it.
  EntityId id = EntityId::unknown;
  /// The reliability that it offers or requests.
  ReliabilityKind reliability = ReliabilityKind::best_effort;
  /// The durability that it offers or requests.
  DurabilityKind durability = DurabilityKind::volatile_;
};

/// What identifies a `StaticParticipant`.
struct StaticOptions {
  /// The name by which peers know this participant.
  GuidPrefix prefix;
  /// Higher after each restart. Its writers number their samples from this times 2^32, so that even another
  /// vendor's readers do not take the new samples for copies of the last life's.
  std::uint16_t boot_count = 0;
};

namespace detail {

struct SmallestTables {
  BucketsIn<Fixed<>, 0> buckets;
  std::array<Schedule::Level, Schedule::fewest_levels> levels;
};

}  // namespace detail

/// A participant with no discovery: it announces nothing, and its endpoints talk to those that you match them
/// with. Give each endpoint an `entity_id`. It allocates nothing, and routing is linear in its matches.
template <TransportPolicy Transport>
class StaticParticipant final : private detail::SmallestTables, public detail::ParticipantCore<Transport> {
 public:
  /// The type of its options.
  using Options = StaticOptions;

  /// Takes the transport over.
  StaticParticipant(Transport transport, const StaticOptions& options)
      : detail::ParticipantCore<Transport>{std::move(transport), buckets, levels, options.prefix} {
    this->dispatcher().note_used_numbers({std::uint64_t{options.boot_count} << 32U});
  }

  /// Matches a local endpoint with one of a peer. Nothing checks that the two have one topic and type.
  Result<> match(detail::Endpoint& local, const StaticPeer& peer, const StaticEndpoint& remote) {
    if (local.error() != Error::none) return local.error();
    const bool writes = is_reader(remote.id);
    const EntityId own_id = local.guid().entity;
    if (local.guid().prefix != this->dispatcher().self().prefix ||
        !(writes ? is_writer(own_id) : is_reader(own_id) && is_writer(remote.id))) {
      return Error::invalid_entity_id;
    }
    if (!is_compatible(local, remote)) return Error::incompatible_qos;
    // Features keep something for every match, so they are told even of one that nothing describes.
    const EndpointData undescribed;
    const bool made = this->dispatcher().match(
        local,
        {&peer, &peer.locator, remote.id, remote.reliability == ReliabilityKind::reliable,
         remote.durability != DurabilityKind::volatile_},
        detail::has_events ? &undescribed : nullptr, true);
    return made ? Error::none : Error::too_many_matches;
  }

  /// Refuses a reader where nothing would notice that its writer has restarted, and numbers its samples anew.
  template <class AnyReader>
    requires(!detail::enabled<Capability::static_readers>) &&
            requires(AnyReader& reader) { reader.status().lost; }
  Result<> match(AnyReader& /*local*/, const StaticPeer& /*peer*/, const StaticEndpoint& /*remote*/) {
    static_assert(detail::enabled<Capability::static_readers, AnyReader>,
                  "this program cannot match a reader by hand: add `static_readers` to RTPSKIT_CAPABILITIES");
    return {};
  }

  /// Ends a match. Nothing else does, since nothing tells that a peer has gone.
  void unmatch(detail::Endpoint& local, const StaticPeer& peer, EntityId remote) {
    if (detail::Proxy* proxy = this->dispatcher().router().find(local, {peer.prefix, remote}))
      this->dispatcher().unmatch(*proxy);
  }

 private:
  [[gnu::always_inline]] static bool is_compatible(const detail::Endpoint& local,
                                                   const StaticEndpoint& remote) {
    const bool writes = is_reader(remote.id);
    // Every writer meets the weakest request, so a program that has no other needs no description.
    if (writes && remote.reliability == ReliabilityKind::best_effort &&
        remote.durability == DurabilityKind::volatile_)
      return true;
    const Qos own = local.description().qos;
    return writes ? own.reliability >= remote.reliability && own.durability >= remote.durability
                  : remote.reliability >= own.reliability && remote.durability >= own.durability;
  }
};

}  // namespace rtpskit
