#pragma once

// The identifiers of RTPS 2.3 §8.2.4 and §9.3: GUIDs and their parts, vendor ids, protocol versions and key
// hashes.

#include <algorithm>
#include <array>
#include <compare>
#include <cstdint>
#include <rtpskit/core/hot.hpp>

namespace rtpskit {

/// A version of the RTPS protocol.
struct ProtocolVersion {
  std::uint8_t major = 0;  ///< Messages of another major version are not understood.
  std::uint8_t minor = 0;  ///< Later minor versions stay compatible with earlier ones.
  /// Orders versions from older to newer.
  friend constexpr auto operator<=>(ProtocolVersion, ProtocolVersion) = default;
};

/// The implementations that rtpskit knows by their vendor id. Any other value may occur too.
enum class VendorId : std::uint16_t {
  /// VENDORID_UNKNOWN. rtpskit announces it, since with a borrowed id peers would expect that vendor's
  /// extensions.
  unknown = 0x0000,
  rti_connext = 0x0101,  ///< RTI Connext DDS.
  opensplice = 0x0102,   ///< ADLINK OpenSplice.
  opendds = 0x0103,      ///< OpenDDS.
  fast_dds = 0x010f,     ///< eProsima Fast DDS.
  cyclone_dds = 0x0110,  ///< Eclipse Cyclone DDS.
  /// The default of embeddedRTPS, and of mROS 2, which is built on it. The OMG has not assigned this id.
  embedded_rtps = 0x0d25,
};

/// Identifies a participant. All zeros means "unknown", or "any participant" in a destination. It is aligned,
/// as `KeyHash` is, so that it is copied in words.
struct alignas(4) GuidPrefix {
  std::array<std::uint8_t, 12> bytes{};  ///< The prefix as it is on the wire.
  /// Orders prefixes by their bytes.
  friend constexpr auto operator<=>(const GuidPrefix&, const GuidPrefix&) = default;
  /// Compares all bytes.
  RTPSKIT_HOT_INLINE friend constexpr bool operator==(const GuidPrefix& one, const GuidPrefix& other) {
    return detail::same_bytes(one.bytes, other.bytes);
  }
};

/// Identifies an entity within its participant: three key bytes, then the kind (RTPS 2.3 §9.3.1.2).
enum class EntityId : std::uint32_t {
  unknown = 0,                              ///< No entity, or as a destination every matched reader.
  participant = 0x000001c1,                 ///< The participant itself.
  spdp_writer = 0x000100c2,                 ///< Announces the participant.
  spdp_reader = 0x000100c7,                 ///< Receives the announcements of participants.
  sedp_publications_writer = 0x000003c2,    ///< Announces writers.
  sedp_publications_reader = 0x000003c7,    ///< Receives the announcements of writers.
  sedp_subscriptions_writer = 0x000004c2,   ///< Announces readers.
  sedp_subscriptions_reader = 0x000004c7,   ///< Receives the announcements of readers.
  participant_message_writer = 0x000200c2,  ///< Asserts liveliness.
  participant_message_reader = 0x000200c7,  ///< Receives assertions of liveliness.
};

/// The last byte of the id of a user-defined entity (RTPS 2.3 §9.3.1.2).
enum class EntityKind : std::uint8_t {
  writer_with_key = 0x02,  ///< A writer of a topic with a key.
  writer_no_key = 0x03,    ///< A writer of a topic without a key.
  reader_no_key = 0x04,    ///< A reader of a topic without a key.
  reader_with_key = 0x07,  ///< A reader of a topic with a key.
  writer_group = 0x08,     ///< A publisher.
  reader_group = 0x09,     ///< A subscriber.
};

/// Returns the entity id with the low 24 bits of `key`, and that kind.
constexpr EntityId make_entity_id(std::uint32_t key, EntityKind kind) {
  return EntityId{key << 8U | static_cast<std::uint32_t>(kind)};
}

namespace detail {

/// The version that rtpskit announces.
inline constexpr ProtocolVersion protocol_version{2, 3};

/// Returns the entity's kind, without the two bits that mark it as built-in or vendor-specific.
constexpr EntityKind kind_of(EntityId id) {
  return static_cast<EntityKind>(static_cast<std::uint32_t>(id) & 0x3fU);
}

constexpr bool is_builtin(EntityId id) { return (static_cast<std::uint32_t>(id) & 0xc0U) == 0xc0U; }

RTPSKIT_SHARED constexpr bool has_key(EntityId id) {
  return kind_of(id) == EntityKind::writer_with_key || kind_of(id) == EntityKind::reader_with_key;
}

}  // namespace detail

/// Returns whether the entity is a writer, built-in or not.
constexpr bool is_writer(EntityId id) {
  return detail::kind_of(id) == EntityKind::writer_with_key ||
         detail::kind_of(id) == EntityKind::writer_no_key;
}

/// Returns whether the entity is a reader, built-in or not.
constexpr bool is_reader(EntityId id) {
  return detail::kind_of(id) == EntityKind::reader_with_key ||
         detail::kind_of(id) == EntityKind::reader_no_key;
}

/// Identifies a participant, endpoint or group in the whole domain.
struct Guid {
  GuidPrefix prefix;                    ///< The participant.
  EntityId entity = EntityId::unknown;  ///< The entity within that participant.
  /// Orders GUIDs by prefix, and then by entity.
  friend constexpr auto operator<=>(const Guid&, const Guid&) = default;
};

/// Identifies an instance of a topic (RTPS 2.3 §9.6.3.8). It is all zeros for a topic without a key.
struct alignas(4) KeyHash {
  std::array<std::uint8_t, 16> bytes{};  ///< The hash as it is on the wire.
  /// Orders hashes by their bytes.
  friend constexpr auto operator<=>(const KeyHash&, const KeyHash&) = default;
  /// Compares all bytes.
  RTPSKIT_HOT_INLINE friend constexpr bool operator==(const KeyHash& one, const KeyHash& other) {
    return detail::same_bytes(one.bytes, other.bytes);
  }
};

namespace detail {

/// The part of a participant's GUID prefix that its transport chooses, which follows the vendor id.
using UniqueId = std::array<std::uint8_t, 10>;

inline bool has_unique_id(const GuidPrefix& prefix, const UniqueId& id) {
  return std::equal(id.rbegin(), id.rend(), prefix.bytes.rbegin());
}

}  // namespace detail
}  // namespace rtpskit
