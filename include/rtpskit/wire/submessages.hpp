#pragma once

#include <rtpskit/core/change.hpp>
#include <rtpskit/core/guid.hpp>
#include <rtpskit/core/sequence_number.hpp>
#include <rtpskit/wire/fields.hpp>
#include <variant>

// The submessages of RTPS 2.3 §8.3.7.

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

/// A submessage's length has 16 bits, however large a message the transport takes.
inline constexpr std::size_t max_submessage_size = 0xfffc;

// Traits, with the submessage header and without the parts that vary.
inline constexpr std::size_t header_size = 20;
inline constexpr std::size_t info_dst_size = 16;
inline constexpr std::size_t info_ts_size = 12;
inline constexpr std::size_t data_size = 24;
inline constexpr std::size_t data_frag_size = 36;
inline constexpr std::size_t stamped_data_size = info_ts_size + data_size;

/// The two ends of an entity submessage. An unknown reader means all that are matched with the writer.
struct Route {
  EntityId reader = EntityId::unknown;
  EntityId writer = EntityId::unknown;
  friend bool operator==(const Route&, const Route&) = default;
};

struct Data {
  IncomingChange change;
};

/// Which part of a serialized sample a DATA_FRAG holds.
struct FragmentRange {
  FragmentNumber first{1};
  std::uint16_t count = 1;
  std::uint16_t fragment_size = 0;
  std::uint32_t sample_size = 0;

  std::uint64_t offset() const { return (first.value - 1) * fragment_size; }
  std::uint32_t total() const { return sample_size == 0 ? 0 : (sample_size - 1) / fragment_size + 1; }
};

struct DataFrag {
  IncomingChange change;  ///< Its payload is just these fragments, without padding.
  FragmentRange range;
};

/// Where the writer's publisher stands, in group sequence numbers.
struct HeartbeatGroup {
  /// The writer has nothing up to this that the HEARTBEAT does not name.
  SequenceNumber current;
  SequenceNumber first{1};
  SequenceNumber last;
  /// A digest of the publisher's writers; 0 if the sender left it out.
  std::uint32_t writer_set = 0;
};

struct Heartbeat {
  SequenceNumber first{1};
  SequenceNumber last;
  std::uint32_t count = 0;
  bool final = false;
  bool liveliness = false;
  std::optional<HeartbeatGroup> group{};
};

struct HeartbeatFrag {
  SequenceNumber sequence_number;
  FragmentNumber last;
  std::uint32_t count = 0;
};

/// The writer has nothing for the reader from `start` to `end` of its publisher's numbers.
struct GapGroup {
  SequenceNumber start;
  SequenceNumber end;
};

/// Retires `start` up to just below the base of `list`, and the members of `list`.
struct Gap {
  SequenceNumber start;
  SequenceNumberSet list;
  std::optional<GapGroup> group{};
};

/// Acknowledges everything below the base of `missing`, and requests its members.
struct AckNack {
  SequenceNumberSet missing;
  std::uint32_t count = 0;
  bool final = false;

  /// It comes from a reader that has had no HEARTBEAT yet, and asks for one.
  bool is_preemptive() const {
    return !final && missing.num_bits() == 0 && missing.base() <= SequenceNumber{1};
  }
};

struct NackFrag {
  SequenceNumber sequence_number;
  FragmentNumberSet missing;
  std::uint32_t count = 0;
};

struct Submessage {
  Route route;
  std::variant<Data, DataFrag, Heartbeat, HeartbeatFrag, Gap, AckNack, NackFrag> body;
  /// Of a DATA or DATA_FRAG: its parameter list and all that follows, or nothing if it has none.
  FieldReader inline_qos{};

  template <class Body>
  const Body* as() const {
    return std::get_if<Body>(&body);
  }

  bool is_from_reader() const { return as<AckNack>() != nullptr || as<NackFrag>() != nullptr; }
  EntityId sender() const { return is_from_reader() ? route.reader : route.writer; }
  EntityId addressee() const { return is_from_reader() ? route.writer : route.reader; }
};

}  // namespace rtpskit::detail::wire
