#pragma once

#include <array>
#include <cstdio>
#include <iosfwd>
#include <rtpskit/discovery/peer_table.hpp>
#include <rtpskit/history/reader_cache.hpp>
#include <rtpskit/qos/matching.hpp>
#include <string>

/// Text for people. It allocates, so firmware leaves it unused.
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
    const auto scope = locator.is_link_local() ? load<std::uint32_t>(&plain.address[4], ByteOrder::big) : 0;
    if (scope != 0) std::fill_n(&plain.address[4], 4, 0);
    host.clear();
    for (std::size_t i = 0; i < 16; i += 2)
      host += detail::format(i == 0 ? "[%x" : ":%x",
                             unsigned{load<std::uint16_t>(&plain.address[i], ByteOrder::big)});
    host += scope != 0 ? '%' + std::to_string(scope) + ']' : "]";
  }
  return host + ':' + std::to_string(locator.port);
}

inline std::string to_string(VendorId vendor) {
  switch (vendor) {
    case VendorId::rti_connext:
      return "RTI Connext";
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

inline std::string to_string(LossReason reason) {
  return detail::name_of(reason, "lease expired", "said farewell", "displaced", "stopped answering",
                         "restarted");
}
inline std::string to_string(InstanceState state) {
  return detail::name_of(state, "alive", "disposed", "no writers");
}

inline std::string to_string(Policy policy) {
  return detail::name_of(policy, "type name", "topic kind", "reliability", "durability", "deadline",
                         "latency budget", "liveliness", "ownership", "destination order", "presentation",
                         "data representation");
}

/// An endpoint's value of one policy.
inline std::string to_string(Policy policy, const EndpointData& endpoint) {
  using detail::name_of;
  const Qos& qos = endpoint.qos;
  switch (policy) {
    case Policy::type_name:
      return printable(endpoint.type_name);
    case Policy::topic_kind:
      return has_key(endpoint.guid.entity) ? "with key" : "no key";
    case Policy::reliability:
      return name_of(qos.reliability, "", "best-effort", "reliable");
    case Policy::durability:
      return name_of(qos.durability, "volatile", "transient-local", "transient", "persistent");
    case Policy::deadline:
      return detail::duration_text(qos.deadline);
    case Policy::latency_budget:
      return detail::duration_text(qos.latency_budget);
    case Policy::liveliness:
      return name_of(qos.liveliness, "automatic", "manual by participant", "manual by topic") +
             " with lease " + detail::duration_text(qos.liveliness_lease);
    case Policy::ownership:
      return name_of(qos.ownership, "shared", "exclusive");
    case Policy::destination_order:
      return name_of(qos.destination_order, "by reception timestamp", "by source timestamp");
    case Policy::presentation:
      return name_of(qos.access_scope, "instance", "topic", "group") +
             (qos.coherent_access ? " coherent" : "") + (qos.ordered_access ? " ordered" : "");
    case Policy::data_representation:
      break;
  }
  std::string text;
  for (const Representation id : {Representation::xcdr1, Representation::xml, Representation::xcdr2}) {
    if (qos.representations.contains(id))
      text += (text.empty() ? "" : " or ") + name_of(id, "XCDR1", "XML", "XCDR2");
  }
  return text.empty() ? "an unknown one" : text;
}

/// Names every policy in which the two disagree, with both values.
inline std::string to_string(const Mismatch& mismatch) {
  std::string text = "topic " + printable(mismatch.writer.topic_name);
  const char* separator = ": ";
  for (const Policy policy : all_policies) {
    if (is_compatible(policy, mismatch.writer, mismatch.reader)) continue;
    text += std::exchange(separator, "; ") + to_string(policy) + " is " + to_string(policy, mismatch.writer) +
            " at the writer but " + to_string(policy, mismatch.reader) + " at the reader";
  }
  return text;
}

template <class Traits, class Value>
  requires(!std::is_arithmetic_v<Value>) && requires(const Value& value) { rtpskit::to_string(value); }
std::basic_ostream<char, Traits>& operator<<(std::basic_ostream<char, Traits>& out, const Value& value) {
  return out << rtpskit::to_string(value);
}

}  // namespace rtpskit
