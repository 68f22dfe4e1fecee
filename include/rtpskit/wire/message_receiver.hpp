#pragma once

#include <rtpskit/wire/fields.hpp>
#include <rtpskit/wire/parameter_list.hpp>
#include <rtpskit/wire/submessages.hpp>

namespace rtpskit::wire {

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
  Locator unicast_reply;          ///< The first usable one of each list, if any.
  Locator multicast_reply;
  std::optional<Timestamp> timestamp;
};

/// Walks one datagram, in time linear in its size. Submessages borrow the datagram, and are valid by the
/// rules of §8.3.7. Unknown ones are skipped; an invalid one ends the message (§8.3.4.1).
class MessageReceiver {
 public:
  explicit MessageReceiver(ByteView datagram) {
    FieldReader header{datagram, ByteOrder::big};
    const bool is_rtps = header.array<4>() == protocol_id;
    read_source(header);
    if (!is_rtps || !header.ok()) {
      error_ = MessageError::not_rtps;
    } else if (state_.source_version.major != protocol_version.major) {
      error_ = MessageError::unsupported_version;
    }
    rest_ = header.rest();
  }

  /// The next entity submessage, valid until the next call, or null at the end.
  const Submessage* next() {
    while (error_ == MessageError::none && !rest_.empty()) {
      FieldReader body = split_submessage();
      if (error_ != MessageError::none) break;
      const bool is_entity = read_entity_submessage(body);
      if (!is_entity) interpret(body);
      if (!body.ok()) {
        error_ = MessageError::invalid_submessage;
      } else if (is_entity) {
        return &submessage_;
      }
    }
    return nullptr;
  }

  const ReceiverState& state() const { return state_; }
  MessageError error() const { return error_; }

 private:
  bool has(std::uint8_t flag) const { return (flags_ & flag) != 0; }

  /// Before version 2.3 the group flags meant nothing.
  bool knows_groups() const { return state_.source_version.minor >= 3; }

  FieldReader split_submessage() {
    flags_ = rest_.size() > 1 ? rest_[1] : 0;
    FieldReader all{rest_, has(flag::little_endian) ? ByteOrder::little : ByteOrder::big};
    id_ = SubmessageId{all.array<2>()[0]};
    std::size_t length = all.u16();
    if (length == 0 && id_ != SubmessageId::pad && id_ != SubmessageId::info_ts) length = all.rest().size();
    const ByteView body = all.bytes(length);
    if (!all.ok()) error_ = MessageError::truncated_submessage;
    rest_ = all.rest();
    return {body, all.order()};
  }

  bool read_entity_submessage(FieldReader& in) {
    switch (id_) {
      case SubmessageId::data:
        read(in, submessage_.body.emplace<Data>());
        return true;
      case SubmessageId::data_frag:
        read(in, submessage_.body.emplace<DataFrag>());
        return true;
      case SubmessageId::heartbeat:
        read(in, submessage_.body.emplace<Heartbeat>());
        return true;
      case SubmessageId::heartbeat_frag:
        read(in, submessage_.body.emplace<HeartbeatFrag>());
        return true;
      case SubmessageId::gap:
        read(in, submessage_.body.emplace<Gap>());
        return true;
      case SubmessageId::acknack:
        read(in, submessage_.body.emplace<AckNack>());
        return true;
      case SubmessageId::nack_frag:
        read(in, submessage_.body.emplace<NackFrag>());
        return true;
      default:
        return false;
    }
  }

  void interpret(FieldReader& in) {
    switch (id_) {
      case SubmessageId::info_ts:
        state_.timestamp = has(flag::invalidate) ? std::nullopt : in.timestamp();
        break;
      case SubmessageId::info_dst:
        state_.destination_prefix = in.guid_prefix();
        break;
      case SubmessageId::info_src:
        (void)in.u32();
        read_source(in);
        break;
      case SubmessageId::info_reply:
        state_.unicast_reply = read_locator_list(in);
        state_.multicast_reply = has(flag::multicast) ? read_locator_list(in) : Locator{};
        break;
      case SubmessageId::info_reply_ip4:
        state_.unicast_reply = read_ip4_locator(in);
        state_.multicast_reply = has(flag::multicast) ? read_ip4_locator(in) : Locator{};
        break;
      default:
        break;
    }
  }

  void read_source(FieldReader& in) {
    state_ = {in.version(), in.vendor_id(), in.guid_prefix(), state_.destination_prefix, {}, {}, {}};
  }

  static Locator read_locator_list(FieldReader& in) {
    Locator first;
    for (std::uint32_t left = in.u32(); left > 0 && in.ok(); --left) {
      const Locator locator = in.locator();
      if (first.kind == LocatorKind::invalid) first = locator;
    }
    return first;
  }

  static Locator read_ip4_locator(FieldReader& in) {
    std::array<std::uint8_t, 4> address{};
    store(address.data(), in.u32(), ByteOrder::big);
    const std::uint32_t port = in.u32();
    return port > 0 && port <= 0xffff ? Locator::udp_v4(address, static_cast<std::uint16_t>(port))
                                      : Locator{};
  }

  void read_route(FieldReader& in) { submessage_.route = {in.entity_id(), in.entity_id()}; }

  static SequenceNumber read_positive(FieldReader& in) {
    const SequenceNumber number = in.sequence_number();
    in.require(number.value >= 1);
    return number;
  }

  /// Reads what DATA and DATA_FRAG begin with, and returns their fields from the sequence number on.
  FieldReader read_change_header(FieldReader& in, IncomingChange& change) {
    (void)in.u16();  // extraFlags
    FieldReader fields{in.bytes(in.u16()), in.order()};
    read_route(fields);
    change.writer = {state_.source_prefix, submessage_.route.writer};
    change.sequence_number = read_positive(fields);
    change.source_timestamp = state_.timestamp;
    if (has(flag::inline_qos)) read_inline_qos(in, change);
    return fields;
  }

  static void read_inline_qos(FieldReader& in, IncomingChange& change) {
    read_parameters(in, [&](ParameterId id, FieldReader& value) {
      if (id == ParameterId::key_hash) {
        change.key_hash = KeyHash{value.array<16>()};
      } else if (id == ParameterId::status_info) {
        change.kind = static_cast<ChangeKind>(value.array<4>()[3] & 3U);
      } else if (id == ParameterId::coherent_set) {
        change.group.coherent_set = value.sequence_number_or_zero();
      } else if (id == ParameterId::group_coherent_set) {
        change.group.group_coherent_set = value.sequence_number_or_zero();
      } else if (id == ParameterId::group_sequence_number) {
        change.group.group_sequence_number = value.sequence_number_or_zero();
      } else if (id == ParameterId::writer_group_info) {
        change.group.writer_set = value.digest();
      } else if (must_understand(id)) {
        change.not_understood = true;
      }
    });
  }

  void read(FieldReader& in, Data& data) {
    in.require(read_change_header(in, data.change).ok() && !(has(flag::data) && has(flag::key)));
    data.change.key_only = has(flag::key);
    if (has(flag::data) || has(flag::key)) data.change.payload = in.rest();
  }

  void read(FieldReader& in, DataFrag& data) {
    FieldReader fields = read_change_header(in, data.change);
    const FragmentRange range{{fields.u32()}, fields.u16(), fields.u16(), fields.u32()};
    in.require(fields.ok() && range.first.value >= 1 && range.count >= 1 && range.fragment_size >= 1 &&
               range.sample_size >= 1 && range.first.value - 1 + range.count <= range.total());
    if (!in.ok()) return;
    const std::uint64_t whole = std::uint64_t{range.count} * range.fragment_size;
    data.range = range;
    data.change.key_only = has(flag::fragment_key);
    data.change.payload =
        in.bytes(static_cast<std::size_t>(std::min(whole, range.sample_size - range.offset())));
  }

  void read(FieldReader& in, Heartbeat& heartbeat) {
    read_route(in);
    heartbeat = {read_positive(in), in.sequence_number(), in.u32(), has(flag::final), has(flag::liveliness)};
    // An empty writer announces lastSN one below firstSN (§8.3.7.5.3).
    in.require(heartbeat.last + 1 >= heartbeat.first);
    if (!has(flag::heartbeat_group) || !knows_groups()) return;
    HeartbeatGroup& group = heartbeat.group.emplace(
        HeartbeatGroup{in.sequence_number(), read_positive(in), in.sequence_number()});
    in.require(group.last + 1 >= group.first);
    // Some senders leave the digests out.
    if (in.rest().size() >= 4) group.writer_set = in.digest();
  }

  void read(FieldReader& in, HeartbeatFrag& heartbeat) {
    read_route(in);
    heartbeat = {read_positive(in), {in.u32()}, in.u32()};
    in.require(heartbeat.last.value >= 1);
  }

  void read(FieldReader& in, Gap& gap) {
    read_route(in);
    gap = {read_positive(in), in.bitmap(read_positive(in))};
    if (has(flag::gap_group) && knows_groups())
      gap.group = {in.sequence_number_or_zero(), in.sequence_number_or_zero()};
  }

  void read(FieldReader& in, AckNack& acknack) {
    read_route(in);
    acknack = {in.bitmap(in.sequence_number()), in.u32(), has(flag::final)};
    // Fast DDS and RTI Connext give a pre-emptive ACKNACK base 0, which the specification forbids.
    in.require(acknack.missing.base().value >= 1 || acknack.missing.num_bits() == 0);
  }

  void read(FieldReader& in, NackFrag& nack) {
    read_route(in);
    nack = {read_positive(in), in.bitmap(FragmentNumber{in.u32()}), in.u32()};
    in.require(nack.missing.base().value >= 1);
  }

  ByteView rest_;
  ReceiverState state_;
  Submessage submessage_;
  SubmessageId id_ = SubmessageId::pad;
  std::uint8_t flags_ = 0;
  MessageError error_ = MessageError::none;
};

}  // namespace rtpskit::wire
