#pragma once

#include <array>
#include <compare>
#include <cstdint>
#include <rtpskit/core/hot.hpp>

namespace rtpskit {

struct ProtocolVersion {
  std::uint8_t major = 0;
  std::uint8_t minor = 0;
  friend constexpr auto operator<=>(ProtocolVersion, ProtocolVersion) = default;
};

namespace detail {

inline constexpr ProtocolVersion protocol_version{2, 3};

}  // namespace detail

enum class VendorId : std::uint16_t {
  /// What rtpskit announces: borrowing a registered id would switch on that vendor's private behaviour.
  unknown = 0x0000,
  rti_connext = 0x0101,
  opensplice = 0x0102,
  opendds = 0x0103,
  fast_dds = 0x010f,
  cyclone_dds = 0x0110,
  /// Not registered. It is the default of embeddedRTPS, and of mROS 2 on it.
  embedded_rtps = 0x0d25,
};

/// Names a participant. All zero means "unknown", or as a destination "anyone". Like the other arrays of
/// bytes here it is aligned, so that it is copied in words.
struct alignas(4) GuidPrefix {
  std::array<std::uint8_t, 12> bytes{};
  friend constexpr auto operator<=>(const GuidPrefix&, const GuidPrefix&) = default;
  friend constexpr bool operator==(const GuidPrefix& one, const GuidPrefix& other) {
    return detail::same_bytes(one.bytes, other.bytes);
  }
};

/// Names an entity within its participant: three key bytes, then the kind (RTPS 2.3 §9.3.1.2).
enum class EntityId : std::uint32_t {
  unknown = 0,
  participant = 0x000001c1,
  spdp_writer = 0x000100c2,
  spdp_reader = 0x000100c7,
  sedp_publications_writer = 0x000003c2,
  sedp_publications_reader = 0x000003c7,
  sedp_subscriptions_writer = 0x000004c2,
  sedp_subscriptions_reader = 0x000004c7,
  participant_message_writer = 0x000200c2,
  participant_message_reader = 0x000200c7,
};

enum class EntityKind : std::uint8_t {
  writer_with_key = 0x02,
  writer_no_key = 0x03,
  reader_no_key = 0x04,
  reader_with_key = 0x07,
  writer_group = 0x08,
  reader_group = 0x09,
};

constexpr EntityId make_entity_id(std::uint32_t key, EntityKind kind) {
  return EntityId{key << 8U | static_cast<std::uint32_t>(kind)};
}

namespace detail {

/// The kind without its built-in and vendor bits.
constexpr EntityKind kind_of(EntityId id) {
  return static_cast<EntityKind>(static_cast<std::uint32_t>(id) & 0x3fU);
}

constexpr bool is_builtin(EntityId id) { return (static_cast<std::uint32_t>(id) & 0xc0U) == 0xc0U; }

}  // namespace detail

constexpr bool is_writer(EntityId id) {
  return detail::kind_of(id) == EntityKind::writer_with_key ||
         detail::kind_of(id) == EntityKind::writer_no_key;
}

constexpr bool is_reader(EntityId id) {
  return detail::kind_of(id) == EntityKind::reader_with_key ||
         detail::kind_of(id) == EntityKind::reader_no_key;
}

namespace detail {

constexpr bool has_key(EntityId id) {
  return kind_of(id) == EntityKind::writer_with_key || kind_of(id) == EntityKind::reader_with_key;
}

}  // namespace detail

struct Guid {
  GuidPrefix prefix;
  EntityId entity = EntityId::unknown;
  friend constexpr auto operator<=>(const Guid&, const Guid&) = default;
};

/// Names an instance of a topic (RTPS 2.3 §9.6.3.8). All zero for a topic without a key.
struct alignas(4) KeyHash {
  std::array<std::uint8_t, 16> bytes{};
  friend constexpr auto operator<=>(const KeyHash&, const KeyHash&) = default;
  friend constexpr bool operator==(const KeyHash& one, const KeyHash& other) {
    return detail::same_bytes(one.bytes, other.bytes);
  }
};

}  // namespace rtpskit
