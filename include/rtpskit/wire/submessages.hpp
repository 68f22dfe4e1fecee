#pragma once

// The submessages of RTPS 2.3 §8.3.7 as plain values, with their ids, flags and sizes. `MessageReceiver`
// produces them, and `MessageBuilder` serializes them.

#include <rtpskit/core/change.hpp>
#include <rtpskit/core/guid.hpp>
#include <rtpskit/core/optional_members.hpp>
#include <rtpskit/core/sequence_number.hpp>
#include <rtpskit/wire/fields.hpp>
#include <variant>

namespace rtpskit::detail::wire {

enum class SubmessageId : std::uint8_t {
  pad = 0x01,
  acknack = 0x06,
  heartbeat = 0x07,
  gap = 0x08,
  info_ts = 0x09,
  info_src = 0x0c,
  info_reply_ip4 = 0x0d,
  info_dst = 0x0e,
  info_reply = 0x0f,
  nack_frag = 0x12,
  heartbeat_frag = 0x13,
  data = 0x15,
  data_frag = 0x16,
};

/// The bits of the flags octet. All but the first depend on the kind of submessage (§9.4.5).
namespace flag {

inline constexpr std::uint8_t little_endian = 0x01;
inline constexpr std::uint8_t final = 0x02;
inline constexpr std::uint8_t liveliness = 0x04;
inline constexpr std::uint8_t heartbeat_group = 0x08;
inline constexpr std::uint8_t gap_group = 0x02;
inline constexpr std::uint8_t invalidate = 0x02;
inline constexpr std::uint8_t multicast = 0x02;
inline constexpr std::uint8_t inline_qos = 0x02;
inline constexpr std::uint8_t data = 0x04;
inline constexpr std::uint8_t key = 0x08;
inline constexpr std::uint8_t fragment_key = 0x04;

}  // namespace flag

inline constexpr std::array<std::uint8_t, 4> protocol_id{'R', 'T', 'P', 'S'};

// These sizes include the submessage header, and leave out inline QoS and payload.
inline constexpr std::size_t header_size = 20;
inline constexpr std::size_t info_dst_size = 16;
inline constexpr std::size_t info_ts_size = 12;
inline constexpr std::size_t data_size = 24;
inline constexpr std::size_t data_frag_size = 36;
inline constexpr std::size_t stamped_data_size = info_ts_size + data_size;

/// The readerId and writerId of an entity submessage. An unknown reader means all readers that match the
/// writer.
struct Route {
  EntityId reader = EntityId::unknown;
  EntityId writer = EntityId::unknown;
  friend bool operator==(const Route&, const Route&) = default;
};

template <class T>
using OptionalGroupInfo = OptionalIf<enabled<Capability::groups>, T>;

struct Data {
  IncomingChange change;
};

/// Which part of a serialized sample a DATA_FRAG holds.
struct FragmentRange {
  FragmentNumber first{1};
  std::uint16_t count = 1;
  std::uint16_t fragment_size = 0;
  std::uint32_t sample_size = 0;

  /// Returns the position of the first fragment in the sample.
  std::uint64_t offset() const { return (first.value - 1) * fragment_size; }
  /// Returns the number of fragments in the whole sample.
  std::uint32_t total() const { return sample_size == 0 ? 0 : (sample_size - 1) / fragment_size + 1; }
};

struct DataFrag {
  IncomingChange change;  ///< Its payload holds only these fragments, without padding.
  FragmentRange range;
};

/// The group information of a HEARTBEAT: the state of the writer's publisher, in group sequence numbers.
struct HeartbeatGroup {
  /// currentGSN. Up to this number, the writer has no change that the HEARTBEAT does not announce.
  SequenceNumber current;
  SequenceNumber first{1};
  SequenceNumber last;
  /// A digest of the publisher's writers, or 0 if the sender left it out.
  std::uint32_t writer_set = 0;
};

struct Heartbeat {
  SequenceNumber first{1};
  SequenceNumber last;
  std::uint32_t count = 0;
  bool final = false;
  bool liveliness = false;
  [[no_unique_address]] OptionalGroupInfo<HeartbeatGroup> group{};
};

struct HeartbeatFrag {
  SequenceNumber sequence_number;
  FragmentNumber last;
  std::uint32_t count = 0;
};

/// The group information of a GAP: the writer has nothing for the reader from group sequence number `start`
/// to `end`.
struct GapGroup {
  SequenceNumber start;
  SequenceNumber end;
};

/// Declares as irrelevant the changes from `start` to just below the base of `list`, and the members of
/// `list`.
struct Gap {
  SequenceNumber start;
  SequenceNumberSet list;
  [[no_unique_address]] OptionalGroupInfo<GapGroup> group{};
};

/// Acknowledges everything below the base of `missing`, and requests its members.
struct AckNack {
  SequenceNumberSet missing;
  std::uint32_t count = 0;
  bool final = false;

  /// Returns whether the reader has had no HEARTBEAT yet, and asks for one.
  bool is_preemptive() const {
    return !final && missing.num_bits() == 0 && missing.base() <= SequenceNumber{1};
  }
};

struct NackFrag {
  SequenceNumber sequence_number;
  FragmentNumberSet missing;
  std::uint32_t count = 0;
};

/// Whether the program reads this kind of submessage. A DATA_FRAG is read even without `fragmentation`, so
/// that the reader can count its sample as too large.
template <class Body>
inline constexpr bool is_supported = enabled<Capability::fragmentation> ||
                                     !(std::is_same_v<Body, DataFrag> ||
                                       std::is_same_v<Body, HeartbeatFrag> || std::is_same_v<Body, NackFrag>);

/// A valid entity submessage.
struct Submessage {
  Route route;
  std::variant<Data, DataFrag, Heartbeat, HeartbeatFrag, Gap, AckNack, NackFrag> body;
  /// For a DATA or DATA_FRAG with inline QoS, this reads from the start of that parameter list. Otherwise it
  /// is empty.
  FieldReader inline_qos{};

  /// Returns the body if it is of that kind, or null.
  template <class Body>
  [[gnu::always_inline]] const Body* as() const {
    return is_supported<Body> ? std::get_if<Body>(&body) : nullptr;
  }

  bool is_from_reader() const { return as<AckNack>() != nullptr || as<NackFrag>() != nullptr; }
  EntityId sender() const { return is_from_reader() ? route.reader : route.writer; }
  EntityId addressee() const { return is_from_reader() ? route.writer : route.reader; }
};

}  // namespace rtpskit::detail::wire
