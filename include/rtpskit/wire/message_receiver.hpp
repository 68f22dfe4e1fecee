#pragma once

// The Message Receiver of RTPS 2.3 §8.3.4. It splits a datagram into submessages, keeps the state that the
// INFO submessages set, and validates each entity submessage once, so that later code can trust it.

#include <memory>
#include <rtpskit/core/hot.hpp>
#include <rtpskit/wire/fields.hpp>
#include <rtpskit/wire/parameter_list.hpp>
#include <rtpskit/wire/reply_locators.hpp>
#include <rtpskit/wire/submessages.hpp>

namespace rtpskit::detail::wire {

/// Why a message, or a part of it, was not accepted.
enum class MessageError : std::uint8_t {
  none,
  not_rtps,
  unsupported_version,
  truncated_submessage,
  invalid_submessage,
};

/// What the header and the INFO submessages so far have said about those that follow (RTPS 2.3 §8.3.4).
struct ReceiverState {
  ProtocolVersion source_version;
  VendorId source_vendor = VendorId::unknown;
  GuidPrefix source_prefix;
  GuidPrefix destination_prefix;  ///< All zeros means any participant.
  /// The protocol never uses it, so without `hosted` INFO_REPLY is skipped like an unknown submessage.
  [[no_unique_address]] IfEnabled<Capability::hosted, ReplyLocators> reply;
  [[no_unique_address]] OptionalTimestamp timestamp;
};

/// Reads one datagram, in time linear in its size. The submessages that it returns borrow the datagram, and
/// are valid by the rules of §8.3.7.
///
/// Unknown submessages are skipped. So are invalid ones, unless later submessages depend on them. §8.3.4.1
/// would drop the rest of the message, but each submessage has its own length, and skipping one is no worse
/// than losing it.
class MessageReceiver {
 public:
  /// `buffer` holds the payload of a DATA whose flags announce one that the datagram lacks.
  RTPSKIT_HOT explicit MessageReceiver(ByteView datagram, BufferPointer buffer = {}) : buffer_{buffer} {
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

  /// Returns the next entity submessage, which is valid until the next call, or null at the end.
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
  /// Returns the latest error in what has been read so far.
  MessageError error() const { return error_; }

 private:
  bool has(std::uint8_t flag) const { return (flags_ & flag) != 0; }

  /// Returns whether to read group information. Before RTPS 2.3, the flags that announce it meant nothing.
  bool knows_groups() const { return enabled<Capability::groups> && state_.source_version.minor >= 3; }

  /// Takes the next submessage off the datagram, and returns a reader of its body.
  FieldReader split_submessage() {
    FieldReader all{rest_, rest_.size() > 1 && (rest_[1] & flag::little_endian) != 0 ? ByteOrder::little
                                                                                     : ByteOrder::big};
    id_ = SubmessageId{all.u8()};
    flags_ = all.u8();
    std::size_t length = all.u16();
    // A length of zero means "to the end of the message", except where the body can be empty (§9.4.5.1.3).
    if (length == 0 && id_ != SubmessageId::pad && id_ != SubmessageId::info_ts) length = all.rest().size();
    FieldReader body = all.split(length);
    rest_ = all.rest();
    if (!body.ok()) error_ = MessageError::truncated_submessage;
    return body;
  }

  /// Reads the body of a submessage. Returns true for an entity submessage, which is then in `submessage_`.
  bool read_submessage(FieldReader& in) {
    using enum SubmessageId;
    // clang-format off
    switch (id_) {
      case data: return read_as<Data>(in);
      case data_frag: return is_supported<DataFrag> ? read_as<DataFrag>(in) : read_as_too_large(in);
      case heartbeat: return read_as<Heartbeat>(in);
      case heartbeat_frag: return read_as<HeartbeatFrag>(in);
      case gap: return read_as<Gap>(in);
      case acknack: return read_as<AckNack>(in);
      case nack_frag: return read_as<NackFrag>(in);
      case info_ts: read_timestamp(in); return false;
      case info_dst: in.copy_to(state_.destination_prefix.bytes); return false;
      case info_src: in.skip(4); read_source(in); return false;
      case info_reply:
      case info_reply_ip4: read_reply(in); return false;
      default: return false;
    }
    // clang-format on
  }

  template <class Body>
  bool read_as(FieldReader& in) {
    if constexpr (is_supported<Body>) read(in, begin<Body>());
    return is_supported<Body>;
  }

  /// Without `Capability::fragmentation`, a change's first fragment stands for a DATA that is too large. So
  /// the change is refused in its place in the stream, and later ones do not wait for it.
  bool read_as_too_large(FieldReader& in) {
    IncomingChange& change = begin<Data>().change;
    FieldReader fields = read_change_header(in, change);
    change.too_large = true;
    const bool is_first = fields.u32() == 1;
    in.require(fields.ok());
    return is_first;
  }

  /// As the variant's `emplace`, which would build the body elsewhere first and copy it.
  template <class Body>
  Body& begin() {
    if constexpr (enabled<Capability::fast_paths>) {
      // The variant would first clear the body with a string instruction, which takes a fifth of a DATA's
      // time.
      if (Body* last = std::get_if<Body>(&submessage_.body)) return *new (last) Body;
    }
    return *std::get_if<Body>(std::construct_at(&submessage_.body, std::in_place_type<Body>));
  }

  void read_timestamp(FieldReader& in) {
    if constexpr (has_timestamps) state_.timestamp = has(flag::invalidate) ? std::nullopt : in.timestamp();
  }

  void read_reply(FieldReader& in) {
    if constexpr (is_hosted)
      state_.reply = ReplyLocators{in, id_ == SubmessageId::info_reply_ip4, has(flag::multicast)};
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

  /// Reads the two entity ids and a positive sequence number, with which most entity submessages begin.
  void read_route_and(FieldReader& in, SequenceNumber& number) {
    read_route(in);
    read_positive(in, number);
  }

  /// Reads what DATA and DATA_FRAG have in common. Returns a reader of the fixed fields after the sequence
  /// number.
  FieldReader read_change_header(FieldReader& in, IncomingChange& change) {
    in.skip(2);  // extraFlags
    FieldReader fields = in.split(in.u16());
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
    ParameterListReader list{in};
    while (list.next()) {
      FieldReader& value = list.value();
      const ParameterId id = list.id();
      if (id == key_hash) {
        // A truncated key hash is ignored, since a payload identifies the instance anyway.
        if (value.rest().size() >= sizeof(KeyHash)) value.copy_to(change.key_hash.emplace().bytes);
      } else if (id == status_info) {
        change.kind = static_cast<ChangeKind>(value.digest() & 3U);
      } else if (must_understand(id)) {
        change.not_understood = true;
      } else if constexpr (enabled<Capability::groups>) {
        read_group_parameter(id, value, *change.group);
      }
    }
    in = list.rest();
  }

  static void read_group_parameter(ParameterId id, FieldReader& value, GroupInfo& group) {
    using enum ParameterId;
    if (id == coherent_set) group.coherent_set = value.sequence_number_or_zero();
    if (id == group_coherent_set) group.group_coherent_set = value.sequence_number_or_zero();
    if (id == group_sequence_number) group.group_sequence_number = value.sequence_number_or_zero();
    if (id == writer_group_info) group.writer_set = value.digest();
  }

  void read(FieldReader& in, Data& data) {
    in.require(read_change_header(in, data.change).ok() && !(has(flag::data) && has(flag::key)));
    data.change.key_only = has(flag::key);
    if (!(has(flag::data) || has(flag::key)) || ends_entity_by_hash(data.change)) return;
    data.change.payload = in.rest();
    if (buffer_ == nullptr || !data.change.payload.empty()) return;
    data.change.payload = buffer_->bytes;
    data.change.buffer = buffer_;
  }

  /// Returns whether a discovery change disposes or unregisters an entity that its key hash identifies. In
  /// discovery the key hash is the GUID, so the payload is not needed. It is ignored, because embeddedRTPS
  /// sends an unreadable one and flags it as a sample.
  static bool ends_entity_by_hash(const IncomingChange& change) {
    return change.kind != ChangeKind::alive && is_builtin(change.writer.entity) && change.key_hash &&
           same_bytes(change.key_hash->bytes.data(), change.writer.prefix.bytes.data(), sizeof(GuidPrefix));
  }

  void read(FieldReader& in, DataFrag& data) {
    FieldReader fields = read_change_header(in, data.change);
    const FragmentRange& range = data.range = {{fields.u32()}, fields.u16(), fields.u16(), fields.u32()};

    // All fragments must lie within the sample. A first number of 0 wraps around, and so fails too.
    const auto before = static_cast<std::uint32_t>(range.first.value - 1);
    const std::uint32_t total = range.fragment_size >= 1 ? range.total() : 0;
    in.require(fields.ok() && before < total && range.count >= 1 && range.count <= total - before);
    data.change.key_only = has(flag::fragment_key);
    // If the range is valid, both sizes fit in 32 bits.
    data.change.payload = in.bytes(std::min(std::uint32_t{range.count} * range.fragment_size,
                                            range.sample_size - before * range.fragment_size));
  }

  void read(FieldReader& in, Heartbeat& heartbeat) {
    read_route(in);
    // No change has the number 0, so a range from there holds the same changes as one from 1.
    heartbeat.first = in.sequence_number();
    if (heartbeat.first.value == 0) ++heartbeat.first;
    read_last(in, heartbeat.first, heartbeat.last);
    heartbeat.count = in.u32();
    heartbeat.final = has(flag::final);
    heartbeat.liveliness = has(flag::liveliness);
    if (has(flag::heartbeat_group) && knows_groups()) read_group(in, heartbeat);
  }

  /// Reads the group information from a copy of the reader, since a HEARTBEAT is still valid if that is not.
  static void read_group(FieldReader in, Heartbeat& heartbeat) {
    HeartbeatGroup& group = heartbeat.group.emplace();
    group.current = in.sequence_number();
    read_positive(in, group.first);
    read_last(in, group.first, group.last);
    // Some senders leave out the digests.
    if (in.rest().size() >= 4) group.writer_set = in.digest();
    if (!in.ok()) heartbeat.group.reset();
  }

  /// Reads lastSN. A writer with no changes announces one below firstSN, so that is valid (§8.3.7.5.3).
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
    // SEDP's subscriptions writer has only one reader, but embeddedRTPS names another in its pre-emptive
    // ACKNACK.
    if (enabled<Capability::other_vendors> && submessage_.route.writer == EntityId::sedp_subscriptions_writer)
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

  // The small members come first, where Thumb's short instructions reach them.
  SubmessageId id_ = SubmessageId::pad;
  std::uint8_t flags_ = 0;
  MessageError error_ = MessageError::none;
  ByteView rest_;
  ReceiverState state_;
  Submessage submessage_;
  [[no_unique_address]] BufferPointer buffer_;
};

}  // namespace rtpskit::detail::wire
