#pragma once

// Chooses where to send among the locators that a peer announces. The transport decides what is in range.
// This file adds the rule that unicast goes only to the host from which the peer has responded.

#include <rtpskit/discovery/endpoint_data.hpp>
#include <rtpskit/discovery/limits.hpp>
#include <rtpskit/discovery/peer_table.hpp>
#include <rtpskit/transport/transport.hpp>

namespace rtpskit::detail {

template <class Transport, bool IsFixed>
class LocatorSelector {
 public:
  LocatorSelector(Transport& transport, const PeerLimits& limits) : transport_{transport}, limits_{limits} {}

  /// A unicast locator if one is in range, and otherwise a multicast one. `source` sent the announcement.
  std::optional<Locator> select(const LocatorView& unicast, const LocatorView& multicast,
                                const Locator& source) const {
    if (const std::optional<Locator> chosen = select_unicast(unicast, source)) return chosen;
    if constexpr (TransportGroups<Transport>) {
      LocatorView groups = multicast;
      for (Locator group; groups.pop(group);) {
        if (transport_.may_multicast(group)) return group;
      }
    }
    return std::nullopt;
  }

  /// Where to send for an endpoint of a validated peer. Empty if it has no locator in range.
  std::optional<Locator> select(const RemoteParticipant& peer, const EndpointData& endpoint) const {
    if (inherits_locators(endpoint))
      return peer.has_default_locator ? std::optional{peer.user} : std::nullopt;
    std::optional<Locator> own = select(endpoint.unicast_locators, endpoint.multicast_locators, peer.source);
    if (own) *own = pinned(*own, peer.source);
    return own;
  }

  /// The locator by which the transport reaches that port of the host that sends from `source`. Its address
  /// may differ, as where loopback is the only way to this host.
  RTPSKIT_SHARED std::optional<Locator> route_to(const Locator& source, std::uint16_t port) const {
    const Locator host = source.with_port(port);
    return transport_.select({&host, 1}, host);
  }

  /// Where to send for a locator in range, of a peer that responds from `source`: to that port of that host,
  /// so that a forger can ask for unicast traffic only for itself.
  Locator pinned(const Locator& announced, const Locator& source) const {
    if (limits_.believes_locators() || announced.is_multicast() || is_forwarded(announced, source))
      return announced;
    return route_to(source, announced.port).value_or(source.with_port(announced.port));
  }

 private:
  std::optional<Locator> select_unicast(const LocatorView& announced, const Locator& source) const {
    const std::optional<Locator> chosen = announced.select(transport_, source);
    if constexpr (is_hosted) {
      if (chosen) return chosen;
      // Where every locator is believed, any host may name a port that this one forwards to it.
      LocatorView rest = announced;
      for (Locator one; limits_.believes_locators() && rest.pop(one);) {
        if (is_own_address(one) && route_to(one, one.port)) return one;
      }
    }
    if constexpr (!IsFixed) {
      // A list may lack the address that works: if it was cut at eight, or if only a link-local one is
      // shared.
      Locator first;
      if (!chosen && (source.is_link_local() || announced.size() >= LocatorList::max_size()) &&
          LocatorView{announced}.pop(first))
        return route_to(source, first.port);
    }
    return chosen;
  }

  /// Whether it is a port of our own host that the transport accepts from `source`, as from a container whose
  /// ports this host publishes.
  bool is_forwarded(const Locator& announced, const Locator& source) const {
    return is_hosted && announced.address != source.address && is_own_address(announced) &&
           transport_.select({&announced, 1}, source) == announced;
  }

  bool is_own_address(const Locator& locator) const {
    const std::span<const Locator> own = transport_.locators().metatraffic_unicast;
    return !own.empty() && is_among(locator.with_port(own.front().port), own);
  }

  Transport& transport_;
  const PeerLimits& limits_;
};

}  // namespace rtpskit::detail
