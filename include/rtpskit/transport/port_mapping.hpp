#pragma once

#include <cstdint>
#include <optional>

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

 private:
  constexpr Port port(std::uint64_t domain, std::uint64_t offset, std::uint64_t participant) const {
    const std::uint64_t number = port_base + domain_gain * domain + offset + participant_gain * participant;
    return number >= 1 && number <= 0xffff ? Port{static_cast<std::uint16_t>(number)} : std::nullopt;
  }
};

}  // namespace rtpskit
