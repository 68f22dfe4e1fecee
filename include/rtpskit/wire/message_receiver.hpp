#pragma once

#include <rtpskit/core/hot.hpp>
#include <rtpskit/wire/fields.hpp>
#include <rtpskit/wire/parameter_list.hpp>
#include <rtpskit/wire/reply_locators.hpp>
#include <rtpskit/wire/submessages.hpp>

namespace rtpskit::detail::wire {

enum class MessageError : std::uint8_t {
  none,
  not_rtps,
  unsupported_version,
  truncated_submessage,
  invalid_submessage,
};

/// What the header and the INFO submessages so far have said (RTPS 2.3 §8.3.4).
struct ReceiverState {
  ProtocolVersion source_version;
  VendorId source_vendor = VendorId::unknown;
  GuidPrefix source_prefix;
  GuidPrefix destination_prefix;  ///< All zero means anyone.
  ReplyLocators reply;
  std::optional<Timestamp> timestamp;
};

/// Walks one datagram, in time linear in its size. Submessages borrow the datagram, and are valid by the
/// rules of §8.3.7. Unknown ones are skipped. So are invalid ones, unless later ones depend on them: §8.3.4.1
/// would end the message at any, but each has its own length, and skipping one is no worse than losing it.
class MessageReceiver {
 public:
  RTPSKIT_HOT explicit MessageReceiver(ByteView datagram) {
    FieldReader header{datagram, ByteOrder::big};
    const bool is_rtps = header.u32() == load<std::uint32_t>(protocol_id.data(), ByteOrder::big);
    read_source(header);
    if (!is_rtps || !header.ok()) {
      error_ = MessageError::not_rtps;
    } else if (state_.source_version.major != protocol_version.major) {
      error_ = MessageError::unsupported_version;
    }
    if (error_ == MessageError::none) rest_ = header.rest();
  }

  /// The next entity submessage, valid until the next call, or null at the end.
  RTPSKIT_HOT const Submessage* next() {
    while (!rest_.empty()) {
      FieldReader body = split_submessage();
      if (!body.ok()) break;
      const bool is_entity = read_submessage(body);
      if (!body.ok()) {
        error_ = MessageError::invalid_submessage;
        if (id_ == SubmessageId::info_ts || id_ == SubmessageId::info_dst || id_ == SubmessageId::info_src)
          rest_ = {};
      } else if (is_entity) {
        return &submessage_;
      }
    }
    return nullptr;
  }

  const ReceiverState& state() const { return state_; }
  /// The latest fault in what has been read so far.
  MessageError error() const { return error_; }

 private:
  bool has(std::uint8_t flag) const { return (flags_ & flag) != 0; }

  /// Before version 2.3 the group flags meant nothing.
  bool knows_groups() const { return state_.source_version.minor >= 3; }

  FieldReader split_submessage() {
    FieldReader all{rest_, rest_.size() > 1 && (rest_[1] & flag::little_endian) != 0 ? ByteOrder::little
                                                                                     : ByteOrder::big};
    id_ = SubmessageId{all.u8()};
    flags_ = all.u8();
    std::size_t length = all.u16();
    if (length == 0 && id_ != SubmessageId::pad && id_ != SubmessageId::info_ts) length = all.rest().size();
    const ByteView body = all.bytes(length);
    rest_ = all.rest();
    if (all.ok()) return {body, all.order()};
    error_ = MessageError::truncated_submessage;
    return all;
  }

  /// False unless it is an entity submessage.
  bool read_submessage(FieldReader& in) {
    using enum SubmessageId;
    auto& body = submessage_.body;
    // clang-format off
    switch (id_) {
      case data: read(in, body.emplace<Data>()); return true;
      case data_frag: read(in, body.emplace<DataFrag>()); return true;
      case heartbeat: read(in, body.emplace<Heartbeat>()); return true;
      case heartbeat_frag: read(in, body.emplace<HeartbeatFrag>()); return true;
      case gap: read(in, body.emplace<Gap>()); return true;
      case acknack: read(in, body.emplace<AckNack>()); return true;
      case nack_frag: read(in, body.emplace<NackFrag>()); return true;
      case info_ts: state_.timestamp = has(flag::invalidate) ? std::nullopt : in.timestamp(); return false;
      case info_dst: in.copy_to(state_.destination_prefix.bytes); return false;
      case info_src: (void)in.u32(); read_source(in); return false;
      case info_reply:
      case info_reply_ip4: state_.reply = {in, id_ == info_reply_ip4, has(flag::multicast)}; return false;
      default: return false;
    }
    // clang-format on
  }

  void read_source(FieldReader& in) {
    state_.source_version = in.version();
    state_.source_vendor = in.vendor_id();
    in.copy_to(state_.source_prefix.bytes);
    state_.reply = {};
    state_.timestamp.reset();
  }

  void read_route(FieldReader& in) { submessage_.route = {in.entity_id(), in.entity_id()}; }

  static void read_positive(FieldReader& in, SequenceNumber& number) {
    number = in.sequence_number();
    in.require(number.value >= 1);
  }

  /// Nearly all entity submessages begin so.
  void read_route_and(FieldReader& in, SequenceNumber& number) {
    read_route(in);
    read_positive(in, number);
  }

  /// Reads what DATA and DATA_FRAG begin with, and returns their fields from the sequence number on.
  FieldReader read_change_header(FieldReader& in, IncomingChange& change) {
    (void)in.u16();  // extraFlags
    FieldReader fields{in.bytes(in.u16()), in.order()};
    read_route_and(fields, change.sequence_number);
    change.writer.prefix = state_.source_prefix;
    change.writer.entity = submessage_.route.writer;
    change.source_timestamp = state_.timestamp;
    submessage_.inline_qos = has(flag::inline_qos) ? in : FieldReader{};
    if (has(flag::inline_qos)) read_inline_qos(in, change);
    return fields;
  }

  static void read_inline_qos(FieldReader& in, IncomingChange& change) {
    using enum ParameterId;
    GroupInfo& group = change.group;
    ParameterListReader list{in};
    while (list.next()) {
      FieldReader& value = list.value();
      const ParameterId id = list.id();
      if (id == key_hash) {
        // Where there is a payload, that names the instance anyway.
        if (value.rest().size() >= sizeof(KeyHash)) value.copy_to(change.key_hash.emplace().bytes);
      } else if (id == status_info) {
        change.kind = static_cast<ChangeKind>(value.digest() & 3U);
      } else if (id == coherent_set || id == group_coherent_set || id == group_sequence_number) {
        (id == coherent_set         ? group.coherent_set
         : id == group_coherent_set ? group.group_coherent_set
                                    : group.group_sequence_number) = value.sequence_number_or_zero();
      } else if (id == writer_group_info) {
        group.writer_set = value.digest();
      } else if (must_understand(id)) {
        change.not_understood = true;
      }
    }
    in = list.rest();
  }

  void read(FieldReader& in, Data& data) {
    in.require(read_change_header(in, data.change).ok() && !(has(flag::data) && has(flag::key)));
    data.change.key_only = has(flag::key);
    if ((has(flag::data) || has(flag::key)) && !ends_entity_by_hash(data.change))
      data.change.payload = in.rest();
  }

  /// In discovery the key hash is the GUID, so the end of an entity needs no payload. That of embeddedRTPS is
  /// unreadable, and flagged as a sample.
  static bool ends_entity_by_hash(const IncomingChange& change) {
    return change.kind != ChangeKind::alive && is_builtin(change.writer.entity) && change.key_hash &&
           FieldReader{change.key_hash->bytes, ByteOrder::big}.guid().prefix == change.writer.prefix;
  }

  void read(FieldReader& in, DataFrag& data) {
    FieldReader fields = read_change_header(in, data.change);
    const FragmentRange& range = data.range = {{fields.u32()}, fields.u16(), fields.u16(), fields.u32()};
    in.require(fields.ok() && range.first.value >= 1 && range.count >= 1 && range.fragment_size >= 1 &&
               range.sample_size >= 1 && range.first.value - 1 + range.count <= range.total());
    data.change.key_only = has(flag::fragment_key);
    // Where the range is valid, both fit 32 bits.
    data.change.payload = in.bytes(std::min(std::uint32_t{range.count} * range.fragment_size,
                                            range.sample_size - static_cast<std::uint32_t>(range.offset())));
  }

  void read(FieldReader& in, Heartbeat& heartbeat) {
    read_route(in);
    // No change has the number 0, so a range from there holds the same changes as one from 1.
    heartbeat.first = std::max(in.sequence_number(), SequenceNumber{1});
    read_last(in, heartbeat.first, heartbeat.last);
    heartbeat.count = in.u32();
    heartbeat.final = has(flag::final);
    heartbeat.liveliness = has(flag::liveliness);
    if (has(flag::heartbeat_group) && knows_groups()) read_group(in, heartbeat);
  }

  /// It reads a copy, since the HEARTBEAT stands without its group information.
  static void read_group(FieldReader in, Heartbeat& heartbeat) {
    HeartbeatGroup& group = heartbeat.group.emplace();
    group.current = in.sequence_number();
    read_positive(in, group.first);
    read_last(in, group.first, group.last);
    // Some senders leave the digests out.
    if (in.rest().size() >= 4) group.writer_set = in.digest();
    if (!in.ok()) heartbeat.group.reset();
  }

  /// An empty writer announces lastSN one below firstSN (§8.3.7.5.3).
  static void read_last(FieldReader& in, const SequenceNumber& first, SequenceNumber& last) {
    last = in.sequence_number();
    in.require(last + 1 >= first);
  }

  void read(FieldReader& in, HeartbeatFrag& heartbeat) {
    read_route_and(in, heartbeat.sequence_number);
    heartbeat.last = {in.u32()};
    heartbeat.count = in.u32();
    in.require(heartbeat.last.value >= 1);
  }

  void read(FieldReader& in, Gap& gap) {
    read_route_and(in, gap.start);
    in.set(gap.list);
    in.require(gap.list.base().value >= 1);
    if (has(flag::gap_group) && knows_groups() && in.rest().size() >= 16)
      gap.group = {in.sequence_number_or_zero(), in.sequence_number_or_zero()};
  }

  void read(FieldReader& in, AckNack& acknack) {
    read_route(in);
    // That writer has only one reader, but embeddedRTPS names the wrong one in its pre-emptive ACKNACK.
    if (submessage_.route.writer == EntityId::sedp_subscriptions_writer)
      submessage_.route.reader = EntityId::sedp_subscriptions_reader;
    in.set(acknack.missing);
    acknack.count = in.u32();
    acknack.final = has(flag::final);
    // Fast DDS and RTI Connext give a pre-emptive ACKNACK base 0, which the specification forbids.
    in.require(acknack.missing.base().value >= 1 || acknack.missing.num_bits() == 0);
  }

  void read(FieldReader& in, NackFrag& nack) {
    read_route_and(in, nack.sequence_number);
    in.set(nack.missing);
    nack.count = in.u32();
    in.require(nack.missing.base().value >= 1);
  }

  ByteView rest_;
  ReceiverState state_;
  Submessage submessage_;
  SubmessageId id_ = SubmessageId::pad;
  std::uint8_t flags_ = 0;
  MessageError error_ = MessageError::none;
};

}  // namespace rtpskit::detail::wire
