#pragma once

#include <deque>
#include <rtpskit/wire/message_builder.hpp>
#include <rtpskit/wire/message_receiver.hpp>
#include <tuple>
#include "support.hpp"

namespace fuzz {

// What of each submessage must survive the wire.

inline auto fields_of(const IncomingChange& change) {
  Bytes padded = copy_of(change.payload);
  padded.resize(align_up(padded.size(), 4));
  // The last instant that the wire can name is rounded up to one that it cannot.
  const Timestamp last{std::chrono::seconds{std::int64_t{1} << 32U}};
  const auto& [number, set, group_set, writers] = *change.group;
  return std::tuple{change.sequence_number,
                    change.source_timestamp == last ? Timestamp{} : change.source_timestamp,
                    change.key_hash,
                    padded,
                    change.kind,
                    change.key_only && !padded.empty(),
                    change.not_understood,
                    number,
                    set,
                    group_set,
                    writers};
}
inline auto fields_of(const wire::Data& data) { return fields_of(data.change); }
inline auto fields_of(const wire::DataFrag& data) {
  const auto& [first, count, fragment_size, sample_size] = data.range;
  return std::tuple{
      fields_of(data.change), data.change.payload.size(), first, count, fragment_size, sample_size};
}
inline auto fields_of(const wire::Heartbeat& beat) {
  const auto [current, first, last, writers] = beat.group.value_or(wire::HeartbeatGroup{});
  return std::tuple{beat.first, beat.last, beat.count, beat.final, beat.liveliness, beat.group.has_value(),
                    current,    first,     last,       writers};
}
inline auto fields_of(const wire::HeartbeatFrag& beat) {
  return std::tuple{beat.sequence_number, beat.last, beat.count};
}
inline auto fields_of(const wire::Gap& gap) {
  const auto [start, end] = gap.group.value_or(wire::GapGroup{});
  return std::tuple{gap.start, gap.list, gap.group.has_value(), start, end};
}
inline auto fields_of(const wire::AckNack& ack) { return std::tuple{ack.missing, ack.count, ack.final}; }
inline auto fields_of(const wire::NackFrag& nack) {
  return std::tuple{nack.sequence_number, nack.missing, nack.count};
}

inline bool are_same(const wire::Submessage& a, const wire::Submessage& b) {
  const auto equals_b = [&]<class Body>(const Body& body) {
    return b.as<Body>() != nullptr && fields_of(body) == fields_of(*b.as<Body>());
  };
  return a.route == b.route && std::visit(equals_b, a.body);
}

inline ByteView write_inline_qos(const IncomingChange& change, ByteSpan buffer) {
  using Id = wire::ParameterId;
  wire::ParameterListWriter list{buffer};
  if (change.key_hash) list.add(Id::key_hash).bytes(change.key_hash->bytes);
  if (change.kind != ChangeKind::alive)
    list.add(Id::status_info).digest(static_cast<std::uint32_t>(change.kind));
  for (const auto& [id, number] : {std::pair{Id::coherent_set, change.group->coherent_set},
                                   {Id::group_coherent_set, change.group->group_coherent_set},
                                   {Id::group_sequence_number, change.group->group_sequence_number}}) {
    if (number.value != 0) list.add(id).sequence_number(number);
  }
  if (change.group->writer_set != 0) list.add(Id::writer_group_info).digest(change.group->writer_set);
  if (change.not_understood) list.add(Id{0x7fff});
  return list.empty() ? ByteView{} : list.finish().written();
}

/// The inverse of `MessageReceiver::next`.
inline void add_to(wire::MessageBuilder& message, const wire::Submessage& submessage) {
  std::array<std::uint8_t, 128> qos{};
  const auto outgoing = [&](const IncomingChange& change) {
    return wire::OutgoingData{change.sequence_number, change.source_timestamp, write_inline_qos(change, qos),
                              change.payload, change.key_only};
  };
  const auto add = [&]<class Body>(const Body& body) {
    if constexpr (std::same_as<Body, wire::Data>) {
      message.add(submessage.route, outgoing(body.change));
    } else if constexpr (std::same_as<Body, wire::DataFrag>) {
      message.add(submessage.route, outgoing(body.change), body.range);
    } else {
      message.add(submessage.route, body);
    }
  };
  std::visit(add, submessage.body);
}

/// A valid message, with the values that it was built from.
class RandomMessage {
 public:
  explicit RandomMessage(Random& random) : source{random.prefix()}, random_{random} {
    bytes.resize(4096);
    wire::MessageBuilder message{bytes, source};
    for (std::size_t left = 1 + random.below(6); left > 0; --left) {
      if (random.below(3) == 0) message.address_to(random.flip() ? random.prefix() : GuidPrefix{});
      destinations.push_back(message.destination());
      const wire::Route route{EntityId{random.number<std::uint32_t>()},
                              EntityId{random.number<std::uint32_t>()}};
      add_to(message, submessages.emplace_back(wire::Submessage{route, body()}));
    }
    bytes.resize(message.bytes().size());
  }

  GuidPrefix source;
  std::vector<wire::Submessage> submessages;
  std::vector<GuidPrefix> destinations;
  Bytes bytes;

 private:
  template <class Number = SequenceNumber>
  Number number(std::uint64_t least = 1) {
    return {random_.between(least, Number::largest().value)};
  }

  std::uint32_t word() { return random_.number<std::uint32_t>(); }

  template <class Number>
  NumberSet<Number> set() {
    NumberSet<Number> result{number<Number>()};
    for (std::size_t left = random_.below(9); left > 0; --left)
      result.insert(result.base() + random_.number<std::uint8_t>());
    return result;
  }

  IncomingChange change(std::size_t size) {
    IncomingChange result;
    result.sequence_number = number();
    result.payload = payloads_.emplace_back(random_.bytes(size));
    result.key_only = random_.flip();
    if (random_.flip())
      result.source_timestamp =
          Timestamp{Duration{random_.between(0, (std::uint64_t{1'000'000'000} << 32U) - 1)}};
    if (random_.flip()) return result;
    if (random_.flip()) random_.fill(result.key_hash.emplace().bytes);
    if (random_.flip()) *result.group = {number(0), number(0), number(0), word()};
    result.kind = random_.up_to(ChangeKind::disposed_and_unregistered);
    result.not_understood = random_.below(8) == 0;
    return result;
  }

  wire::DataFrag fragments() {
    wire::FragmentRange range;
    range.fragment_size = static_cast<std::uint16_t>(random_.between(1, 64));
    range.sample_size = static_cast<std::uint32_t>(random_.between(1, 0xffffffff));
    range.first = {random_.between(1, range.total())};
    range.count = static_cast<std::uint16_t>(
        random_.between(1, std::min<std::uint64_t>(3, range.total() - range.first.value + 1)));
    const std::uint64_t whole = std::uint64_t{range.count} * range.fragment_size;
    return {change(static_cast<std::size_t>(std::min(whole, range.sample_size - range.offset()))), range};
  }

  wire::Heartbeat heartbeat() {
    const SequenceNumber first = number();
    wire::Heartbeat result{first, number(first.value - 1), word(), random_.flip(), random_.flip()};
    const SequenceNumber group_first = number();
    if (random_.flip()) result.group = {number(0), group_first, number(group_first.value - 1), word()};
    return result;
  }

  decltype(wire::Submessage::body) body() {
    switch (random_.below(8)) {
      case 0:
        return wire::Data{change(random_.below(40))};
      case 1:
        return fragments();
      case 2:
        return heartbeat();
      case 3:
        return wire::HeartbeatFrag{number(), number<FragmentNumber>(), word()};
      case 4:
        return wire::Gap{number(), set<SequenceNumber>()};
      case 5:
        return wire::Gap{number(), set<SequenceNumber>(), wire::GapGroup{number(0), number(0)}};
      case 6:
        return wire::AckNack{set<SequenceNumber>(), word(), random_.flip()};
      default:
        return wire::NackFrag{number(), set<FragmentNumber>(), word()};
    }
  }

  Random& random_;
  std::deque<Bytes> payloads_;
};

/// The input is a datagram. What the receiver lets through is valid, and can be sent again unchanged.
struct Messages {
  static void run(ByteView input) {
    Bytes buffer(input.size() + 256);
    wire::MessageReceiver receiver{input};
    while (const wire::Submessage* submessage = receiver.next()) {
      require(std::visit([&](const auto& body) { return is_valid(body, input); }, submessage->body),
              "a submessage breaks the rules of RTPS 2.3 §8.3.7");
      // These are read only on demand.
      (void)receiver.state().reply.unicast();
      (void)receiver.state().reply.multicast();
      wire::MessageBuilder message{buffer, receiver.state().source_prefix};
      add_to(message, *submessage);
      wire::MessageReceiver again{message.bytes()};
      const wire::Submessage* copy = again.next();
      require(copy != nullptr && are_same(*submessage, *copy), "a submessage changes when it is sent again");
    }
  }

  static Corpus corpus() {
    Corpus corpus;
    Random random{1};
    for (int i = 0; i < 64; ++i) corpus.push_back(RandomMessage{random}.bytes);
    // The builder has no use for these.
    using Id = wire::SubmessageId;
    for (const Id id : {Id::pad, Id::info_src, Id::info_reply, Id::info_reply_ip4}) {
      std::array<std::uint8_t, 36> info{};
      wire::FieldWriter out{info};
      out.u8(static_cast<std::uint8_t>(id));
      out.u8(wire::flag::multicast | (native_order == ByteOrder::little ? wire::flag::little_endian : 0));
      out.u16(info.size() - 4);
      out.u32(1);
      out.locator(random.locator());
      Bytes& message = corpus.emplace_back(RandomMessage{random}.bytes);
      message.insert(message.begin() + wire::header_size, info.begin(), info.end());
    }
    return corpus;
  }

 private:
  template <class Number>
  static bool is_position(Number number) {
    return number.value >= 1 && number <= Number::largest();
  }

  template <class Number>
  static bool is_set(const NumberSet<Number>& set) {
    for (Number member = set.first(); member < set.end(); member = set.after(member)) {
      if (!is_position(member) || !set.contains(member)) return false;
    }
    return is_position(set.base()) && set.num_bits() <= 256;
  }

  static bool is_valid(const wire::Data& data, ByteView input) {
    return is_position(data.change.sequence_number) && lies_within(data.change.payload, input);
  }
  static bool is_valid(const wire::DataFrag& data, ByteView input) {
    const wire::FragmentRange& range = data.range;
    const std::uint64_t size = data.change.payload.size();
    return is_valid(wire::Data{data.change}, input) && is_position(range.first) && range.count > 0 &&
           size > (range.count - 1U) * std::uint64_t{range.fragment_size} &&
           range.offset() + size <= range.sample_size;
  }
  static bool is_valid(const wire::Heartbeat& beat, ByteView /*input*/) {
    return is_position(beat.first) && beat.last + 1 >= beat.first && beat.last <= SequenceNumber::largest();
  }
  static bool is_valid(const wire::HeartbeatFrag& beat, ByteView /*input*/) {
    return is_position(beat.sequence_number) && is_position(beat.last);
  }
  static bool is_valid(const wire::Gap& gap, ByteView /*input*/) {
    return is_position(gap.start) && is_set(gap.list);
  }
  static bool is_valid(const wire::AckNack& ack, ByteView /*input*/) {
    return is_set(ack.missing) || ack.missing.end().value == 0;
  }
  static bool is_valid(const wire::NackFrag& nack, ByteView /*input*/) {
    return is_position(nack.sequence_number) && is_set(nack.missing);
  }
};

}  // namespace fuzz
