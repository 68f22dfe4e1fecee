#pragma once

// What a participant announces, and the codec of that: SPDPdiscoveredParticipantData (RTPS 2.3 §8.5.3.2 and
// §9.6.2.2).

#include <rtpskit/core/vendor_quirks.hpp>
#include <rtpskit/discovery/guid_keyed_codec.hpp>
#include <rtpskit/transport/port_mapping.hpp>

namespace rtpskit {

namespace detail::builtin_endpoint {

/// The bits of BuiltinEndpointSet_t (RTPS 2.3 §9.3.2).

inline constexpr std::uint32_t participant_announcer = 1U << 0U;
inline constexpr std::uint32_t participant_detector = 1U << 1U;
inline constexpr std::uint32_t publications_announcer = 1U << 2U;
inline constexpr std::uint32_t publications_detector = 1U << 3U;
inline constexpr std::uint32_t subscriptions_announcer = 1U << 4U;
inline constexpr std::uint32_t subscriptions_detector = 1U << 5U;
inline constexpr std::uint32_t participant_message_writer = 1U << 10U;
inline constexpr std::uint32_t participant_message_reader = 1U << 11U;

}  // namespace detail::builtin_endpoint

/// The part of an announcement that `ParticipantData` and `ParticipantInfo` hold alike.
struct ParticipantTraits {
  /// The participant's prefix, with `EntityId::participant`.
  Guid guid;
  /// The version of RTPS that it speaks.
  ProtocolVersion version;
  /// Its implementation, if that has a vendor id.
  VendorId vendor = VendorId::unknown;
  /// Other implementations have no vendor id either, so rtpskit names itself in a property.
  bool is_rtpskit = false;
  /// The major version of Fast DDS or Connext, if it announces one. It means nothing for another vendor.
  std::uint8_t product_version = 0;
  /// OpenDDS announces this if its endpoints' durations have the fractions of RTPS. It means nothing for
  /// another vendor.
  bool declares_rtps_durations = false;
  /// Empty where it leaves that to the port on which it was heard.
  std::optional<std::uint32_t> domain;
  /// How long it may be silent before others forget it. The default is that of RTPS 2.3 §9.6.2.2.
  Duration lease = std::chrono::seconds{100};
  /// Its BuiltinEndpointSet_t (RTPS 2.3 §9.3.2).
  std::uint32_t builtin_endpoints = 0;
  /// It belongs to a tagged part of its domain, and wants nothing of participants outside that.
  bool has_domain_tag = false;
  /// Its reader of the Writer Liveliness Protocol sends no acknowledgements.
  bool has_best_effort_liveliness = false;
  /// Borrowed, and valid only during the call that shows it.
  ByteView user_data;
};

namespace detail {

/// The row of a participant that is taken to be of that `vendor`.
inline const VendorQuirks& quirks_of(const ParticipantTraits& participant, VendorId vendor) {
  if (participant.is_rtpskit) return quirks::own;
  return quirks::of(vendor, participant.version, participant.product_version,
                    participant.declares_rtps_durations);
}

inline const VendorQuirks& quirks_of(const ParticipantTraits& participant) {
  return quirks_of(participant, participant.vendor);
}

/// What a participant announces (RTPS 2.3 §8.5.3.2), borrowed from the announcement.
struct ParticipantData : ParticipantTraits {
  /// The participant's name, unchecked: `printable` makes it safe for a terminal.
  std::string_view name;
  /// Where its built-in endpoints listen by unicast.
  LocatorView metatraffic_unicast;
  /// Where its built-in endpoints listen by multicast.
  LocatorView metatraffic_multicast;
  /// Where its other endpoints listen by unicast, unless they announce their own locators.
  LocatorView default_unicast;
  /// Where its other endpoints listen by multicast, unless they announce their own locators.
  LocatorView default_multicast;
};

}  // namespace detail

/// What a participant announces. It owns all but its `user_data`, so copies may be kept.
struct ParticipantInfo : ParticipantTraits {
  /// The longest `name`, in bytes.
  static constexpr std::size_t max_name_size = 63;

  /// Describes no participant.
  ParticipantInfo() = default;
  /// Copies an announcement.
  explicit ParticipantInfo(const detail::ParticipantData& data)
      : ParticipantTraits{data},
        metatraffic_unicast{data.metatraffic_unicast.list()},
        metatraffic_multicast{data.metatraffic_multicast.list()},
        default_unicast{data.default_unicast.list()},
        default_multicast{data.default_multicast.list()} {
    (void)name.assign({data.name.data(), std::min(data.name.size(), max_name_size)});
  }

  /// As it came from the network; `printable` makes it safe for a terminal. A longer one is cut.
  BoundedString<max_name_size> name;
  /// Where its built-in endpoints listen by unicast.
  LocatorList metatraffic_unicast;
  /// The groups that its built-in endpoints have joined.
  LocatorList metatraffic_multicast;
  /// Where its other endpoints listen by unicast, unless they name locators.
  LocatorList default_unicast;
  /// The groups that those endpoints have joined.
  LocatorList default_multicast;
};

namespace detail {

struct ParticipantParameters {
  using Id = wire::ParameterId;
  static constexpr Id guid_id = Id::participant_guid;
  /// The property by which rtpskit names itself. Its value is empty.
  static constexpr std::string_view own_property = "rtpskit";
  /// What the user's capacity is not charged for: that property, and the domain id where it is never left
  /// out.
  static constexpr std::size_t uncharged_size = enabled<Capability::other_vendors> ? 28 : 36;

  static void write(const ParticipantData& data, wire::ParameterListWriter& list) {
    list.add(Id::protocol_version).version(data.version);
    list.add(Id::vendor_id).vendor_id(data.vendor);
    if (data.domain && data.domain != implied_domain(data)) list.add(Id::domain_id).u32(*data.domain);
    list.add(Id::participant_lease_duration).duration(data.lease);
    list.add(Id::builtin_endpoint_set).u32(data.builtin_endpoints);
    if (data.is_rtpskit) write_own_property(list.add(Id::property_list));
    if (!data.name.empty()) list.add(Id::entity_name).string(data.name);
    if (!data.user_data.empty()) list.add(Id::user_data).octets(data.user_data);
    data.metatraffic_unicast.write(list, Id::metatraffic_unicast_locator);
    data.metatraffic_multicast.write(list, Id::metatraffic_multicast_locator);
    data.default_unicast.write(list, Id::default_unicast_locator);
    data.default_multicast.write(list, Id::default_multicast_locator);
  }

  /// The lease has the fraction of RTPS with every implementation.
  static void read(KeyedParameters& parameters, ParticipantData& data, wire::FractionUnit /*unit*/) {
    wire::ParameterListReader& list = parameters.list;
    data.metatraffic_unicast = {list.rest(), Id::metatraffic_unicast_locator};
    data.metatraffic_multicast = {list.rest(), Id::metatraffic_multicast_locator};
    data.default_unicast = {list.rest(), Id::default_unicast_locator};
    data.default_multicast = {list.rest(), Id::default_multicast_locator};
    while (parameters.next()) {
      if (!read(list.id(), list.value(), data)) list.skip();
      read_optional(list.id(), list.value(), data);
    }
    if (!data.domain) data.domain = implied_domain(data);
  }

  static bool is_complete(const ParticipantData& data) { return data.guid.entity == EntityId::participant; }

 private:
  /// Whether anything needs more than matching does. An announcement of our own is read to be rewritten.
  static constexpr bool reads_all = shows_announcements || enabled<Capability::liveliness> ||
                                    enabled<Capability::other_vendors> ||
                                    enabled<Capability::address_changes>;

  /// The versions of one implementation differ only in how they send keys.
  static constexpr bool reads_versions = reads_all || enabled<Capability::keys> || has_features;

  /// embeddedRTPS refuses a participant that announces a domain id. So rtpskit leaves the id out where the
  /// default port mapping gives it, and works it out again for its own kind. Others may map ports otherwise.
  static std::optional<std::uint32_t> implied_domain(const ParticipantData& data) {
    constexpr PortMapping ports;
    Locator first;
    if (!enabled<Capability::other_vendors> || !data.is_rtpskit ||
        !LocatorView{data.metatraffic_unicast}.pop(first) || first.port < ports.port_base)
      return std::nullopt;
    return (std::uint32_t{first.port} - ports.port_base) / ports.domain_gain;
  }

  static void write_own_property(wire::FieldWriter& value) {
    value.u32(1);
    value.string(own_property);
    value.string({});
  }

  static bool read(Id id, wire::FieldReader& value, ParticipantData& data) {
    // clang-format off
    switch (id) {
      case Id::domain_id: data.domain = value.u32(); break;
      case Id::domain_tag: data.has_domain_tag = !value.string().empty(); break;
      case Id::participant_lease_duration: data.lease = value.duration(); break;
      case Id::builtin_endpoint_set: data.builtin_endpoints = value.u32(); break;
      default: return false;
    }
    // clang-format on
    return true;
  }

  /// A participant can be met without these, so they are read from a copy, and are empty if unreadable.
  static void read_optional(Id id, wire::FieldReader value, ParticipantData& data) {
    // clang-format off
    switch (id) {
      case Id::protocol_version: if (reads_versions) data.version = value.version(); break;
      case Id::vendor_id: data.vendor = value.vendor_id(); break;
      case Id::builtin_endpoint_qos: data.has_best_effort_liveliness = reads_all && (value.u32() & 1U) != 0; break;
      case Id::property_list: data.is_rtpskit = value.u32() > 0 && same_text(value.string(), own_property); break;
      case Id::product_version: if (reads_versions) data.product_version = value.u8(); break;
      case Id::opendds_participant_flags: data.declares_rtps_durations = reads_all && (value.u32() & 8U) != 0; break;
      case Id::user_data: if (reads_all) data.user_data = value.octets(); break;
      case Id::entity_name: if (reads_all) data.name = value.string(); break;
      default: break;
    }
    // clang-format on
  }
};

}  // namespace detail

/// @cond INTERNAL
/// Reads and writes a participant's announcement, as SPDP sends it.
template <>
struct Codec<detail::ParticipantData>
    : detail::GuidKeyedCodec<detail::ParticipantData, detail::ParticipantParameters> {};
/// @endcond

}  // namespace rtpskit
