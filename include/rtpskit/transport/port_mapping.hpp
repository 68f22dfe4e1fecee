#pragma once

// The well-known ports of RTPS, computed from the domain id and the participant id.

#include <cstdint>
#include <optional>
#include <rtpskit/transport/transport.hpp>

namespace rtpskit {

/// The port formula of RTPS 2.3 §9.6.1.1, with its default parameters. Each function returns nothing where
/// the port would exceed 65535.
struct PortMapping {
  std::uint16_t port_base = 7400;      ///< PB, the first port of domain 0.
  std::uint16_t domain_gain = 250;     ///< DG, the distance between domains.
  std::uint16_t participant_gain = 2;  ///< PG, the distance between participants.
  std::uint16_t d0 = 0;                ///< The offset of the multicast port for discovery.
  std::uint16_t d1 = 10;               ///< The offset of the unicast port for discovery.
  std::uint16_t d2 = 1;                ///< The offset of the multicast port for user data.
  std::uint16_t d3 = 11;               ///< The offset of the unicast port for user data.

  /// A port, or nothing if the formula gives none.
  using Port = std::optional<std::uint16_t>;

  /// Returns the domain's multicast port for discovery.
  constexpr Port metatraffic_multicast(std::uint32_t domain) const { return port(domain, d0, 0); }
  /// Returns the domain's multicast port for user data.
  constexpr Port user_multicast(std::uint32_t domain) const { return port(domain, d2, 0); }
  /// Returns a participant's unicast port for discovery.
  constexpr Port metatraffic_unicast(std::uint32_t domain, std::uint32_t participant) const {
    return port(domain, d1, participant);
  }
  /// Returns a participant's unicast port for user data.
  constexpr Port user_unicast(std::uint32_t domain, std::uint32_t participant) const {
    return port(domain, d3, participant);
  }

  /// Returns how many participant ids a host has in that domain. Higher ids would use the next domain's
  /// ports.
  constexpr std::uint32_t id_count(std::uint32_t domain) const {
    const Port highest = port(domain, std::max(d1, d3), 0);
    if (!highest || participant_gain == 0) return highest ? 1 : 0;
    const int room = domain_gain - std::max(d1, d3);
    return static_cast<std::uint32_t>(
        std::min(room > 0 ? room - 1 : 0xffff, 0xffff - *highest) / participant_gain + 1);
  }

  /// @cond INTERNAL
  /// Returns the ports at which to look for participants on `host`. `id_count(domain)` must not be zero.
  constexpr detail::ProbedHost probed(const Locator& host, std::uint32_t domain,
                                      std::uint32_t swept_ids) const {
    return {host.with_port(metatraffic_unicast(domain, 0).value_or(0)), participant_gain,
            static_cast<std::uint16_t>(id_count(domain)),
            static_cast<std::uint16_t>(std::min(swept_ids, id_count(domain)))};
  }
  /// @endcond

 private:
  constexpr Port port(std::uint64_t domain, std::uint64_t offset, std::uint64_t participant) const {
    const std::uint64_t number = port_base + domain_gain * domain + offset + participant_gain * participant;
    return number >= 1 && number <= 0xffff ? Port{static_cast<std::uint16_t>(number)} : std::nullopt;
  }
};

}  // namespace rtpskit
