#pragma once

// A change is one write, disposal or unregistration of a writer (RTPS 2.3 §8.2.3). This file has its kinds,
// and its form at a reader.

#include <optional>
#include <rtpskit/core/bytes.hpp>
#include <rtpskit/core/guid.hpp>
#include <rtpskit/core/optional_members.hpp>
#include <rtpskit/core/payload_buffer.hpp>
#include <rtpskit/core/sequence_number.hpp>
#include <rtpskit/core/time.hpp>

namespace rtpskit {

/// What a change says of its instance, with the bit values of StatusInfo_t (RTPS 2.3 §9.6.3.9).
enum class ChangeKind : std::uint8_t {
  /// It has this new value.
  alive = 0,
  /// It no longer exists.
  disposed = 1,
  /// The writer will write no more of it.
  unregistered = 2,
  /// It is both disposed and unregistered.
  disposed_and_unregistered = 3
};

namespace detail {

/// A source timestamp, which is always empty in a program without them.
using OptionalTimestamp = OptionalIf<has_timestamps, Timestamp>;

constexpr bool disposes(ChangeKind kind) { return (static_cast<unsigned>(kind) & 1U) != 0; }
constexpr bool unregisters(ChangeKind kind) { return (static_cast<unsigned>(kind) & 2U) != 0; }

/// A change's place in its publisher's order and coherent sets (RTPS 2.3 §8.7.5, §8.7.6). Zero is "none".
struct GroupInfo {
  SequenceNumber group_sequence_number;
  /// The writer's own number for its first change in the set.
  SequenceNumber coherent_set;
  /// The group's number for the first change in the set.
  SequenceNumber group_coherent_set;
  /// Of the group's writers; only the end of a set carries it.
  std::uint32_t writer_set = 0;
};

/// A change as it arrives. It borrows its payload.
struct IncomingChange {
  Guid writer;
  SequenceNumber sequence_number;
  [[no_unique_address]] OptionalTimestamp source_timestamp;
  std::optional<KeyHash> key_hash;
  ChangeKind kind = ChangeKind::alive;
  /// The payload holds the key fields alone.
  bool key_only = false;
  /// It carries an inline QoS that must be understood, and is not.
  bool not_understood = false;
  /// Its payload was left out, being more than the reader takes.
  bool too_large = false;
  ByteView payload;
  /// Set if the payload came by reference.
  [[no_unique_address]] BufferPointer buffer{};
  [[no_unique_address]] OnlyWith<Capability::groups, GroupInfo> group;
  /// What a reader's feature has read from the inline QoS in `on_submessage`. The inline QoS itself is not
  /// kept while the change waits for earlier ones.
  [[no_unique_address]] mutable IfEnabled<Capability::features, std::uint64_t> note{};

  bool has_sample() const { return !key_only && !payload.empty(); }
  /// It says nothing of any instance. Such a change ends a coherent set.
  bool is_marker() const { return kind == ChangeKind::alive && !has_sample(); }
};

}  // namespace detail
}  // namespace rtpskit
