#pragma once

// Unicast discovery: chooses the ports of a host at which to seek participants that are not known yet. A new
// participant takes the lowest free id, so those are tried in every round, and the others in rotation.

#include <bitset>
#include <rtpskit/discovery/peer_table.hpp>
#include <rtpskit/transport/transport.hpp>

namespace rtpskit::detail {

class Prober {
 public:
  /// The round of a departure, which goes to all ports that any round may have reached.
  static constexpr std::uint32_t last_round = UINT32_MAX;

  /// `own` are this participant's metatraffic locators. Linear in the peers and the ports.
  template <class Visit>
  static void for_each_port(const ProbedHost& host, std::uint32_t round, const PeerTable& peers,
                            std::span<const Locator> own, Visit visit) {
    const Ids held = held_ids(host, peers, own);
    // Multicast finds most of them sooner, and so saves their probes.
    const bool is_sweep = round == last_round || round == (host.has_multicast ? 1 : 0);
    // One port in so many is tried in each later round.
    const std::uint32_t stride = host.has_multicast ? 64 : 8;
    // Where some have started, more may follow. Those on this host seek us by themselves.
    std::size_t eager =
        host.has_multicast ? 0 : 2 + (host.is_own ? 0 : std::min<std::size_t>(held.count(), 6));
    for (std::size_t id = 0; id < std::min<std::size_t>(host.ids, held.size()); ++id) {
      if (held[id]) continue;
      const bool is_due = id < host.swept_ids && (is_sweep || (round > 1 && id % stride == round % stride));
      if (is_due || eager > 0) visit(host.first.with_port(static_cast<std::uint16_t>(host.port_of(id))));
      if (eager > 0) --eager;
    }
  }

 private:
  /// No port mapping has room for more participants on one host.
  using Ids = std::bitset<1024>;

  static Ids held_ids(const ProbedHost& host, const PeerTable& peers, std::span<const Locator> own) {
    Ids held;
    const auto hold = [&](std::uint16_t port) {
      if (const auto id = host.id_at(port); id && *id < held.size()) held[*id] = true;
    };
    if (host.is_own) hold(own.front().port);
    for (const RemoteParticipant& peer : peers.alive()) {
      const Locator& at = peer.metatraffic;
      if (peer.is_validated() && (at.address == host.first.address ||
                                  (host.is_own && is_among(at.with_port(own.front().port), own))))
        hold(at.port);
    }
    return held;
  }
};

}  // namespace rtpskit::detail
