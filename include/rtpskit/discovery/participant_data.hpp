#pragma once

#include <rtpskit/discovery/guid_keyed_codec.hpp>

namespace rtpskit {

/// The bits of BuiltinEndpointSet_t (RTPS 2.3 §9.3.2).
namespace builtin_endpoint {
inline constexpr std::uint32_t participant_announcer = 1U << 0U;
inline constexpr std::uint32_t participant_detector = 1U << 1U;
inline constexpr std::uint32_t publications_announcer = 1U << 2U;
inline constexpr std::uint32_t publications_detector = 1U << 3U;
inline constexpr std::uint32_t subscriptions_announcer = 1U << 4U;
inline constexpr std::uint32_t subscriptions_detector = 1U << 5U;
inline constexpr std::uint32_t participant_message_writer = 1U << 10U;
inline constexpr std::uint32_t participant_message_reader = 1U << 11U;
}  // namespace builtin_endpoint

/// What a participant announces (RTPS 2.3 §8.5.3.2). It owns all but its `user_data`, so copies may be kept.
struct ParticipantInfo {
  Guid guid;
  ProtocolVersion version;
  VendorId vendor = VendorId::unknown;
  /// Empty where it leaves that to the port on which it was heard.
  std::optional<std::uint32_t> domain;
  Duration lease = std::chrono::seconds{100};
  std::uint32_t builtin_endpoints = 0;
  /// It belongs to a tagged part of its domain, and wants nothing of participants outside that.
  bool has_domain_tag = false;
  /// Its reader of the Writer Liveliness Protocol sends no acknowledgements.
  bool has_best_effort_liveliness = false;
  /// Borrowed, and valid only during the call that shows it.
  ByteView user_data;
  /// As it came from the network; `printable` makes it safe for a terminal. A longer one is cut.
  BoundedString<63> name;
  LocatorList metatraffic_unicast;
  LocatorList metatraffic_multicast;
  LocatorList default_unicast;
  LocatorList default_multicast;
};

namespace detail {

struct ParticipantParameters {
  using Id = wire::ParameterId;
  static constexpr Id guid_id = Id::participant_guid;

  static void write(const ParticipantInfo& info, wire::ParameterListWriter& list) {
    list.add(Id::protocol_version).version(info.version);
    list.add(Id::vendor_id).vendor_id(info.vendor);
    if (info.domain) list.add(Id::domain_id).u32(*info.domain);
    list.add(Id::participant_lease_duration).duration(info.lease);
    list.add(Id::builtin_endpoint_set).u32(info.builtin_endpoints);
    if (!info.name.empty()) list.add(Id::entity_name).string(info.name);
    if (!info.user_data.empty()) list.add(Id::user_data).octets(info.user_data);
    write_locators(list, Id::metatraffic_unicast_locator, info.metatraffic_unicast);
    write_locators(list, Id::metatraffic_multicast_locator, info.metatraffic_multicast);
    write_locators(list, Id::default_unicast_locator, info.default_unicast);
    write_locators(list, Id::default_multicast_locator, info.default_multicast);
  }

  static Result<> read(ByteView payload, ParticipantInfo& info) {
    info = {};
    const Result<> list = wire::read_parameter_payload(
        payload, [&](Id id, wire::FieldReader& value) { return read(id, value, info); });
    return list && info.guid.entity != EntityId::participant ? Error::invalid_payload : list;
  }

 private:
  static bool read(Id id, wire::FieldReader& value, ParticipantInfo& info) {
    // clang-format off
    switch (id) {
      case Id::participant_guid: info.guid = value.guid(); break;
      case Id::protocol_version: info.version = value.version(); break;
      case Id::vendor_id: info.vendor = value.vendor_id(); break;
      case Id::domain_id: info.domain = value.u32(); break;
      case Id::domain_tag: info.has_domain_tag = !value.string().empty(); break;
      case Id::participant_lease_duration: info.lease = value.duration(); break;
      case Id::builtin_endpoint_set: info.builtin_endpoints = value.u32(); break;
      case Id::builtin_endpoint_qos: info.has_best_effort_liveliness = (value.u32() & 1U) != 0; break;
      case Id::user_data: info.user_data = value.octets(); break;
      case Id::entity_name: read_display_name(value.string(), info); break;
      case Id::metatraffic_unicast_locator: read_locator(value, info.metatraffic_unicast); break;
      case Id::metatraffic_multicast_locator: read_locator(value, info.metatraffic_multicast); break;
      case Id::default_unicast_locator: read_locator(value, info.default_unicast); break;
      case Id::default_multicast_locator: read_locator(value, info.default_multicast); break;
      default: return false;
    }
    // clang-format on
    return true;
  }

  static void read_display_name(std::string_view name, ParticipantInfo& info) {
    (void)info.name.assign({name.data(), std::min(name.size(), decltype(info.name)::max_size())});
  }
};

}  // namespace detail

template <>
struct Codec<ParticipantInfo> : detail::GuidKeyedCodec<ParticipantInfo, detail::ParticipantParameters> {};

}  // namespace rtpskit
