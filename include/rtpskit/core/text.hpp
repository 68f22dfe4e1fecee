#pragma once

// Converts the basic types to text, for logs and tools. These functions allocate, so firmware does not call
// them.

#include <array>
#include <cstdio>
#include <rtpskit/core/bytes.hpp>
#include <rtpskit/core/guid.hpp>
#include <rtpskit/core/locator.hpp>
#include <rtpskit/core/result.hpp>
#include <rtpskit/core/sequence_number.hpp>
#include <rtpskit/core/time.hpp>
#include <string>

namespace rtpskit {

namespace detail {

/// Formats a few numbers as `printf` does. The result is cut at 47 characters.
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

/// Returns the name at the index of an enumerator whose values count from 0.
template <class Kind, class... Names>
std::string name_of(Kind kind, Names... names) {
  return std::array<const char*, sizeof...(names)>{names...}[static_cast<std::size_t>(kind)];
}

inline std::string duration_text(Duration length) {
  return length == infinite ? "infinite" : format("%.9g s", std::chrono::duration<double>{length}.count());
}

}  // namespace detail

/// Returns a name from the network with each byte that is not printable ASCII written as `\xNN`.
inline std::string printable(std::string_view name) {
  std::string text;
  for (const char c : name) {
    const auto byte = static_cast<unsigned char>(c);
    text += byte >= ' ' && byte <= '~' && c != '\\' ? std::string(1, c)
                                                    : detail::format("\\x%02x", unsigned{byte});
  }
  return text;
}

/// Returns the same text as `message`.
inline std::string to_string(Error error) { return message(error); }
/// Returns the number in decimal.
inline std::string to_string(SequenceNumber number) { return std::to_string(number.value); }
/// Returns the prefix in hexadecimal.
inline std::string to_string(const GuidPrefix& prefix) { return detail::hex(prefix.bytes); }
/// Returns the hash in hexadecimal.
inline std::string to_string(const KeyHash& hash) { return detail::hex(hash.bytes); }

/// Returns the prefix and the entity id in hexadecimal, with a dot between them.
inline std::string to_string(const Guid& guid) {
  return to_string(guid.prefix) + detail::format(".%08lx", static_cast<unsigned long>(guid.entity));
}

/// Returns the address and port, as in `192.0.2.1:7400` or `[fe80:0:0:0:0:0:0:1%2]:7400`.
inline std::string to_string(const Locator& locator) {
  if (locator.kind == LocatorKind::invalid) return "invalid";
  const auto ip = locator.ip_v4();
  std::string host = detail::format("%d.%d.%d.%d", ip[0], ip[1], ip[2], ip[3]);
  if (locator.kind == LocatorKind::udp_v6) {
    detail::WireAddress plain = detail::wire_address(locator);
    const auto scope =
        locator.is_link_local() ? detail::load<std::uint32_t>(&plain[4], detail::ByteOrder::big) : 0;
    if (scope != 0) std::fill_n(&plain[4], 4, 0);
    host.clear();
    for (std::size_t i = 0; i < plain.size(); i += 2)
      host += detail::format(i == 0 ? "[%x" : ":%x",
                             unsigned{detail::load<std::uint16_t>(&plain[i], detail::ByteOrder::big)});
    host += scope != 0 ? '%' + std::to_string(scope) + ']' : "]";
  }
  return host + ':' + std::to_string(locator.port);
}

/// Returns the name of the implementation, or its id in hexadecimal if rtpskit does not know it.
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
