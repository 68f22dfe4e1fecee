#pragma once

#include <array>
#include <cstdio>
#include <rtpskit/core/bytes.hpp>
#include <rtpskit/core/guid.hpp>
#include <rtpskit/core/locator.hpp>
#include <rtpskit/core/result.hpp>
#include <rtpskit/core/sequence_number.hpp>
#include <rtpskit/core/time.hpp>
#include <string>

// The basic types as text for people. It allocates, so firmware leaves it unused.

namespace rtpskit {

namespace detail {

template <class... Values>
std::string format(const char* pattern, Values... values) {
  std::array<char, 48> text{};
  (void)std::snprintf(text.data(), text.size(), pattern, values...);
  return text.data();
}

inline std::string hex(ByteView bytes) {
  std::string text;
  for (const std::uint8_t byte : bytes) text += format("%02x", unsigned{byte});
  return text;
}

template <class Kind, class... Names>
std::string name_of(Kind kind, Names... names) {
  return std::array<const char*, sizeof...(names)>{names...}[static_cast<std::size_t>(kind)];
}

inline std::string duration_text(Duration length) {
  return length == infinite ? "infinite" : format("%.9g s", std::chrono::duration<double>{length}.count());
}

}  // namespace detail

/// A name from the network, with every byte that is not printable ASCII written as `\xNN`.
inline std::string printable(std::string_view name) {
  std::string text;
  for (const char c : name) {
    const auto byte = static_cast<unsigned char>(c);
    text += byte >= ' ' && byte <= '~' && c != '\\' ? std::string(1, c)
                                                    : detail::format("\\x%02x", unsigned{byte});
  }
  return text;
}

inline std::string to_string(Error error) { return message(error); }
inline std::string to_string(SequenceNumber number) { return std::to_string(number.value); }
inline std::string to_string(const GuidPrefix& prefix) { return detail::hex(prefix.bytes); }
inline std::string to_string(const KeyHash& hash) { return detail::hex(hash.bytes); }

inline std::string to_string(const Guid& guid) {
  return to_string(guid.prefix) + detail::format(".%08lx", static_cast<unsigned long>(guid.entity));
}

inline std::string to_string(const Locator& locator) {
  if (locator.kind == LocatorKind::invalid) return "invalid";
  const auto ip = locator.ip_v4();
  std::string host = detail::format("%d.%d.%d.%d", ip[0], ip[1], ip[2], ip[3]);
  if (locator.kind == LocatorKind::udp_v6) {
    Locator plain = locator;
    const auto scope =
        locator.is_link_local() ? detail::load<std::uint32_t>(&plain.address[4], detail::ByteOrder::big) : 0;
    if (scope != 0) std::fill_n(&plain.address[4], 4, 0);
    host.clear();
    for (std::size_t i = 0; i < 16; i += 2)
      host +=
          detail::format(i == 0 ? "[%x" : ":%x",
                         unsigned{detail::load<std::uint16_t>(&plain.address[i], detail::ByteOrder::big)});
    host += scope != 0 ? '%' + std::to_string(scope) + ']' : "]";
  }
  return host + ':' + std::to_string(locator.port);
}

inline std::string to_string(VendorId vendor) {
  switch (vendor) {
    case VendorId::rti_connext:
      return "RTI Connext";
    case VendorId::opensplice:
      return "OpenSplice";
    case VendorId::embedded_rtps:
      return "embeddedRTPS";
    case VendorId::opendds:
      return "OpenDDS";
    case VendorId::fast_dds:
      return "Fast DDS";
    case VendorId::cyclone_dds:
      return "Cyclone DDS";
    default:
      return detail::format("vendor %04x", static_cast<unsigned>(vendor));
  }
}

}  // namespace rtpskit
