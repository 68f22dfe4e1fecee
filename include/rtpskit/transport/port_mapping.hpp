#pragma once

#include <cstdint>
#include <optional>
#include <rtpskit/transport/transport.hpp>

namespace rtpskit {

/// The port formula of RTPS 2.3 §9.6.1.1. Each function is empty where the port would pass 65535.
struct PortMapping {
  std::uint16_t port_base = 7400;      ///< PB
  std::uint16_t domain_gain = 250;     ///< DG
  std::uint16_t participant_gain = 2;  ///< PG
  std::uint16_t d0 = 0;
  std::uint16_t d1 = 10;
  std::uint16_t d2 = 1;
  std::uint16_t d3 = 11;

  using Port = std::optional<std::uint16_t>;

  constexpr Port metatraffic_multicast(std::uint32_t domain) const { return port(domain, d0, 0); }
  constexpr Port user_multicast(std::uint32_t domain) const { return port(domain, d2, 0); }
  constexpr Port metatraffic_unicast(std::uint32_t domain, std::uint32_t participant) const {
    return port(domain, d1, participant);
  }
  constexpr Port user_unicast(std::uint32_t domain, std::uint32_t participant) const {
    return port(domain, d3, participant);
  }

  /// How many participant ids a host has in that domain. Past them, ports would be those of the next.
  constexpr std::uint32_t id_count(std::uint32_t domain) const {
    const Port highest = port(domain, std::max(d1, d3), 0);
    if (!highest || participant_gain == 0) return highest ? 1 : 0;
    const int room = domain_gain - std::max(d1, d3);
    return static_cast<std::uint32_t>(
        std::min(room > 0 ? room - 1 : 0xffff, 0xffff - *highest) / participant_gain + 1);
  }

  /// The domain has ids.
  constexpr detail::ProbedHost probed(const Locator& host, std::uint32_t domain,
                                      std::uint32_t swept_ids) const {
    return {host.with_port(metatraffic_unicast(domain, 0).value_or(0)), participant_gain,
            static_cast<std::uint16_t>(id_count(domain)),
            static_cast<std::uint16_t>(std::min(swept_ids, id_count(domain)))};
  }

 private:
  constexpr Port port(std::uint64_t domain, std::uint64_t offset, std::uint64_t participant) const {
    const std::uint64_t number = port_base + domain_gain * domain + offset + participant_gain * participant;
    return number >= 1 && number <= 0xffff ? Port{static_cast<std::uint16_t>(number)} : std::nullopt;
  }
};

}  // namespace rtpskit
