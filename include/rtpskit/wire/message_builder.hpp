#pragma once

// Builds an RTPS message (RTPS 2.3 §9.4) in a buffer that the caller owns. `size_of` tells how much room a
// submessage needs, and `MessageBuilder::add` appends it.

#include <rtpskit/core/assert.hpp>
#include <rtpskit/core/hot.hpp>
#include <rtpskit/wire/fields.hpp>
#include <rtpskit/wire/submessages.hpp>

namespace rtpskit::detail::wire {

/// The contents of a DATA or DATA_FRAG that is to be sent.
struct OutgoingData {
  SequenceNumber sequence_number;
  [[no_unique_address]] OptionalTimestamp source_timestamp;
  ByteView inline_qos;  ///< A finished parameter list, or nothing.
  ByteView payload;
  bool key_only = false;
  /// Further parameters, which go before `inline_qos`. If there are any, `inline_qos` must not be empty.
  [[no_unique_address]] IfAnyEnabled<feature_capabilities, ByteView> more_inline_qos{};

  std::size_t inline_qos_size() const { return ByteView{more_inline_qos}.size() + inline_qos.size(); }
};

/// Each `size_of` returns the most room that `MessageBuilder::add` needs. The numbers are the sizes of the
/// fixed fields in §9.4.5, with the submessage header.
inline std::size_t size_of(const OutgoingData& data) {
  return stamped_data_size + data.inline_qos_size() + align_up(data.payload.size(), 4);
}
inline std::size_t size_of(const Heartbeat& heartbeat) { return heartbeat.group ? 64 : 32; }
inline std::size_t size_of(const HeartbeatFrag& /*heartbeat*/) { return 28; }
inline std::size_t size_of(const Gap& gap) {
  return (gap.group ? 48 : 32) + 4 * std::size_t{gap.list.word_count()};
}
inline std::size_t size_of(const AckNack& acknack) {
  return 28 + 4 * std::size_t{acknack.missing.word_count()};
}
inline std::size_t size_of(const NackFrag& nack) { return 32 + 4 * std::size_t{nack.missing.word_count()}; }

/// Builds one message in native byte order. It adds INFO_DST and INFO_TS only where the receiver's state has
/// to change. The caller checks `room()` before each call.
class MessageBuilder {
 public:
  MessageBuilder() = default;

  MessageBuilder(ByteSpan buffer, const GuidPrefix& source) : buffer_{buffer} {
    FieldWriter out{claim(header_size)};
    out.bytes(header_start);
    out.bytes(source.bytes);
  }

  ByteView bytes() const { return buffer_.first(size_); }
  std::size_t room() const { return buffer_.size() - size_; }
  const GuidPrefix& destination() const { return destination_; }

  /// Limits the message to `size` bytes, or to its present size if that is more.
  void limit_to(std::size_t size) { buffer_ = buffer_.first(std::clamp(size, size_, buffer_.size())); }

  void address_to(const GuidPrefix& destination) {
    if (destination == destination_) return;
    destination_ = destination;
    begin(SubmessageId::info_dst, 0, info_dst_size).bytes(destination.bytes);
  }

  RTPSKIT_HOT void add(Route route, const OutgoingData& data) {
    stamp(data.source_timestamp);
    const std::uint8_t content = data.key_only ? flag::key : flag::data;
    FieldWriter out =
        begin_data(SubmessageId::data, data.payload.empty() ? 0 : content, data_size, route, data);
    end_data(out, data);
  }

  /// Adds a DATA whose payload travels beside the message, by reference. `data.payload` must be empty.
  void add_by_reference(Route route, const OutgoingData& data) {
    stamp(data.source_timestamp);
    FieldWriter out =
        begin_data(SubmessageId::data, data.key_only ? flag::key : flag::data, data_size, route, data);
    end_data(out, data);
  }

  /// Adds a DATA_FRAG. `data.payload` holds only the fragments that `range` names.
  RTPSKIT_HOT void add(Route route, const OutgoingData& data, const FragmentRange& range) {
    stamp(data.source_timestamp);
    FieldWriter out = begin_data(SubmessageId::data_frag, data.key_only ? flag::fragment_key : 0,
                                 data_frag_size, route, data);
    out.u32(static_cast<std::uint32_t>(range.first.value));
    out.u16(range.count);
    out.u16(range.fragment_size);
    out.u32(range.sample_size);
    end_data(out, data);
  }

  /// Adds `size` bytes, a multiple of four, that change nothing: INFO_DSTs that repeat the destination, and
  /// INFO_TSs without a time. Wireshark takes a PAD with any content for malformed.
  void add_padding(std::size_t size) {
    for (; size >= info_dst_size; size -= info_dst_size) {
      begin(SubmessageId::info_dst, 0, info_dst_size);
      std::ranges::copy(destination_.bytes, buffer_.subspan(size_ - destination_.bytes.size()).begin());
    }
    for (; size > 0; size -= 4) {
      begin(SubmessageId::info_ts, flag::invalidate, 4);
      timestamp_.reset();
    }
  }

  void add(Route route, const Heartbeat& heartbeat) {
    const unsigned flags = (heartbeat.final ? flag::final : 0U) |
                           (heartbeat.liveliness ? flag::liveliness : 0U) |
                           (heartbeat.group ? flag::heartbeat_group : 0U);
    FieldWriter out = begin(SubmessageId::heartbeat, flags, size_of(heartbeat), route);
    out.sequence_number(heartbeat.first);
    out.sequence_number(heartbeat.last);
    out.u32(heartbeat.count);
    if (!heartbeat.group) return;
    out.sequence_number(heartbeat.group->current);
    out.sequence_number(heartbeat.group->first);
    out.sequence_number(heartbeat.group->last);
    out.digest(heartbeat.group->writer_set);
    out.digest(0);  // secureWriterSet
  }

  void add(Route route, const HeartbeatFrag& heartbeat) {
    FieldWriter out = begin(SubmessageId::heartbeat_frag, 0, size_of(heartbeat), route);
    out.sequence_number(heartbeat.sequence_number);
    out.u32(static_cast<std::uint32_t>(heartbeat.last.value));
    out.u32(heartbeat.count);
  }

  void add(Route route, const Gap& gap) {
    FieldWriter out = begin(SubmessageId::gap, gap.group ? flag::gap_group : 0, size_of(gap), route);
    out.sequence_number(gap.start);
    out.set(gap.list);
    if (!gap.group) return;
    out.sequence_number(gap.group->start);
    out.sequence_number(gap.group->end);
  }

  void add(Route route, const AckNack& acknack) {
    FieldWriter out = begin(SubmessageId::acknack, acknack.final ? flag::final : 0, size_of(acknack), route);
    out.set(acknack.missing);
    out.u32(acknack.count);
  }

  void add(Route route, const NackFrag& nack) {
    FieldWriter out = begin(SubmessageId::nack_frag, 0, size_of(nack), route);
    out.sequence_number(nack.sequence_number);
    out.set(nack.missing);
    out.u32(nack.count);
  }

 private:
  /// The protocol's name and version, and VENDORID_UNKNOWN.
  static constexpr std::array<std::uint8_t, 8> header_start{protocol_id[0],
                                                            protocol_id[1],
                                                            protocol_id[2],
                                                            protocol_id[3],
                                                            protocol_version.major,
                                                            protocol_version.minor,
                                                            0,
                                                            0};

  ByteSpan claim(std::size_t size) {
    RTPSKIT_ASSERT(size <= room());
    size_ += size;
    return buffer_.subspan(size_ - size, size);
  }

  FieldWriter begin(SubmessageId id, unsigned flags, std::size_t size) {
    FieldWriter out{claim(size)};
    out.u8(static_cast<std::uint8_t>(id));
    out.u8(static_cast<std::uint8_t>(flags | (native_order == ByteOrder::little ? flag::little_endian : 0U)));
    out.u16(static_cast<std::uint16_t>(size - 4));
    return out;
  }

  FieldWriter begin(SubmessageId id, unsigned flags, std::size_t size, Route route) {
    FieldWriter out = begin(id, flags, size);
    out.entity_id(route.reader);
    out.entity_id(route.writer);
    return out;
  }

  FieldWriter begin_data(SubmessageId id, unsigned flags, std::size_t fixed_size, Route route,
                         const OutgoingData& data) {
    FieldWriter out = begin(id, flags | (data.inline_qos.empty() ? 0U : flag::inline_qos),
                            fixed_size + data.inline_qos_size() + align_up(data.payload.size(), 4));
    out.u16(0);                                           // extraFlags
    out.u16(static_cast<std::uint16_t>(fixed_size - 8));  // octetsToInlineQos
    out.entity_id(route.reader);
    out.entity_id(route.writer);
    out.sequence_number(data.sequence_number);
    return out;
  }

  static void end_data(FieldWriter& out, const OutgoingData& data) {
    if (has_features) out.bytes(data.more_inline_qos);
    out.bytes(data.inline_qos);
    out.bytes(data.payload);
    out.pad();
  }

  /// Adds an INFO_TS, unless the previous one in this message already gave that timestamp.
  void stamp(const OptionalTimestamp& timestamp) {
    if (timestamp == timestamp_) return;
    // The optional has just been put together, so to copy it whole would stall the processor.
    if (enabled<Capability::fast_paths> && timestamp) {
      timestamp_ = *timestamp;
    } else {
      timestamp_ = timestamp;
    }
    FieldWriter out =
        begin(SubmessageId::info_ts, timestamp ? 0U : flag::invalidate, timestamp ? info_ts_size : 4);
    if (timestamp) out.timestamp(*timestamp);
  }

  ByteSpan buffer_;
  std::size_t size_ = 0;
  GuidPrefix destination_;
  [[no_unique_address]] OptionalTimestamp timestamp_;
};

}  // namespace rtpskit::detail::wire
