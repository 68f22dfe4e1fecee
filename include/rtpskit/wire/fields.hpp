#pragma once

#include <algorithm>
#include <cstring>
#include <optional>
#include <rtpskit/core/bytes.hpp>
#include <rtpskit/core/guid.hpp>
#include <rtpskit/core/locator.hpp>
#include <rtpskit/core/sequence_number.hpp>
#include <rtpskit/core/time.hpp>
#include <string_view>

// The submessage elements of RTPS 2.3 §9.4.2, which parameter values use too.

namespace rtpskit::detail::wire {

inline constexpr std::size_t locator_size = 24;
inline constexpr std::uint32_t nanoseconds_per_second = 1'000'000'000;
inline constexpr std::uint32_t infinite_seconds = 0x7fffffff;

/// What the second word of a duration counts: 2^-32 s as RTPS says, or nanoseconds as in the API of DDS.
enum class FractionUnit : std::uint8_t { binary, nanoseconds };

/// Reads fields from untrusted bytes. After the first that is short or invalid, all read as zero and `ok()`
/// is false, so a caller checks once.
class FieldReader {
 public:
  FieldReader() = default;
  FieldReader(ByteView bytes, ByteOrder order) : rest_{bytes}, order_{order} {}

  bool ok() const { return ok_; }
  ByteView rest() const { return rest_; }
  ByteOrder order() const { return order_; }

  void require(bool valid) {
    if (valid) return;
    ok_ = false;
    rest_ = {};
  }

  ByteView bytes(std::size_t size) {
    require(size <= rest_.size());
    if (!ok_) return {};
    const ByteView taken = rest_.first(size);
    rest_ = rest_.subspan(size);
    return taken;
  }

  /// Leaves `to` as it is if too few are left.
  void copy_to(ByteSpan to) { copy_bytes(bytes(to.size()), to.data()); }

  std::uint8_t u8() { return number<std::uint8_t>(order_); }
  std::uint16_t u16() { return number<std::uint16_t>(order_); }
  std::uint32_t u32() { return number<std::uint32_t>(order_); }

  // Identifiers are byte arrays, which byte order leaves alone.
  EntityId entity_id() { return EntityId{number<std::uint32_t>(ByteOrder::big)}; }
  VendorId vendor_id() { return VendorId{number<std::uint16_t>(ByteOrder::big)}; }
  ProtocolVersion version() { return {u8(), u8()}; }
  Guid guid() {
    Guid read;
    copy_to(read.prefix.bytes);
    read.entity = entity_id();
    return read;
  }

  /// A negative one is invalid. Zero is left for the caller to judge.
  SequenceNumber sequence_number() {
    const std::uint64_t high = u32();
    const SequenceNumber read{high << 32U | u32()};
    require(read <= SequenceNumber::largest());
    return ok_ ? read : SequenceNumber{};
  }

  /// Zero for SEQUENCENUMBER_UNKNOWN, or any other that is negative.
  SequenceNumber sequence_number_or_zero() {
    FieldReader field{bytes(8), order_};
    return field.sequence_number();
  }

  /// Four bytes that byte order leaves alone.
  std::uint32_t digest() { return number<std::uint32_t>(ByteOrder::big); }

  void set(SequenceNumberSet& read) {
    bitmap(sequence_number().value, SequenceNumber::largest().value, read.bits());
  }
  void set(FragmentNumberSet& read) { bitmap(u32(), FragmentNumber::largest().value, read.bits()); }

  /// Empty for TIME_INVALID.
  std::optional<Timestamp> timestamp() {
    const std::uint32_t seconds = u32();
    const std::uint32_t fraction = u32();
    if ((seconds & fraction) == 0xffffffffU) return std::nullopt;
    return Timestamp{from_wire(seconds, fraction)};
  }

  Duration duration(FractionUnit unit = FractionUnit::binary) {
    const std::uint32_t seconds = u32();
    const std::uint32_t fraction = u32();
    require(seconds <= infinite_seconds);
    if (seconds == infinite_seconds) return infinite;
    return unit == FractionUnit::binary ? from_wire(seconds, fraction)
                                        : std::chrono::seconds{seconds} + Duration{fraction};
  }

  /// Of kind `invalid` unless it is UDP with a real port: other kinds are legal, and skipped. So is one that
  /// is cut short, which leaves this reader valid.
  Locator locator() {
    if (rest_.size() < locator_size) return {};
    const std::uint32_t kind = u32();
    const std::uint32_t port = u32();
    const ByteView address = bytes(16);
    Locator read;
    if (kind < 1 || kind > 2 || port == 0 || port > 0xffff) return read;
    read.kind = static_cast<LocatorKind>(kind);
    read.port = static_cast<std::uint16_t>(port);
    const std::size_t unused = read.kind == LocatorKind::udp_v4 ? 12 : 0;
    copy_bytes(address.subspan(unused), &read.address[unused]);
    return read;
  }

  ByteView octets() { return bytes(u32()); }

  /// Also skips the padding that follows, where there is any. As in Fast DDS, the text ends at its first
  /// terminator, and needs none.
  std::string_view string() {
    const ByteView chars = bytes(u32());
    (void)bytes(std::min(align_up(chars.size(), 4) - chars.size(), rest_.size()));
    const std::string_view text{reinterpret_cast<const char*>(chars.data()), chars.size()};
    return {text.data(), position_of('\0', text)};
  }

 private:
  template <class Number>
  Number number(ByteOrder order) {
    const ByteView taken = bytes(sizeof(Number));
    return ok_ ? load<Number>(taken.data(), order) : Number{};
  }

  /// `read` is empty. Bits past its end are cleared, since senders may leave anything there.
  void bitmap(std::uint64_t base, std::uint64_t largest, Bitmap& read) {
    const std::uint32_t num_bits = u32();
    require(num_bits <= Bitmap::width && base + num_bits <= largest + 1);
    if (!ok_) return;
    read.base = base;
    read.num_bits = num_bits;
    for (std::uint32_t i = 0; i < read.word_count(); ++i) read.words[i] = u32();
    if (num_bits % 32 != 0) read.words[num_bits / 32] &= ~(0xffffffffU >> (num_bits % 32));
  }

  /// To the nearest nanosecond, which recovers it whichever way the sender rounded.
  static Duration from_wire(std::uint64_t seconds, std::uint64_t fraction) {
    const std::uint64_t nanoseconds = (fraction * nanoseconds_per_second + 0x80000000U) >> 32U;
    return Duration{static_cast<std::int64_t>(seconds * nanoseconds_per_second + nanoseconds)};
  }

  ByteView rest_;
  ByteOrder order_ = native_order;
  bool ok_ = true;
};

/// Writes fields in native byte order. What does not fit is only counted, so writing to an empty buffer
/// measures.
class FieldWriter {
 public:
  FieldWriter() = default;
  explicit FieldWriter(ByteSpan buffer) : buffer_{buffer} {}

  std::size_t size() const { return size_; }
  bool fits() const { return size_ <= buffer_.size(); }
  ByteSpan written() const { return buffer_.first(fits() ? size_ : 0); }

  void bytes(ByteView from) {
    if (std::uint8_t* to = claim(from.size())) copy_bytes(from, to);
  }

  void pad() {
    while (size_ % 4 != 0) u8(0);
  }

  void u8(std::uint8_t value) { number(value, native_order); }
  void u16(std::uint16_t value) { number(value, native_order); }
  void u32(std::uint32_t value) { number(value, native_order); }

  /// Fills in a length that was not known when its place was written.
  void u16_at(std::size_t offset, std::uint16_t value) {
    if (offset + 2 <= buffer_.size()) store(&buffer_[offset], value, native_order);
  }

  void entity_id(EntityId id) { number(static_cast<std::uint32_t>(id), ByteOrder::big); }
  void digest(std::uint32_t value) { number(value, ByteOrder::big); }
  void vendor_id(VendorId id) { number(static_cast<std::uint16_t>(id), ByteOrder::big); }
  void version(ProtocolVersion version) {
    u8(version.major);
    u8(version.minor);
  }
  void guid(const Guid& guid) {
    bytes(guid.prefix.bytes);
    entity_id(guid.entity);
  }

  void sequence_number(SequenceNumber position) {
    u32(static_cast<std::uint32_t>(position.value >> 32U));
    u32(static_cast<std::uint32_t>(position.value));
  }

  void set(const SequenceNumberSet& set) {
    sequence_number(set.base());
    bitmap(set.bits());
  }

  void set(const FragmentNumberSet& set) {
    u32(static_cast<std::uint32_t>(set.base().value));
    bitmap(set.bits());
  }

  void timestamp(Timestamp time) { to_wire(time.time_since_epoch()); }

  void duration(Duration length) {
    if (length < std::chrono::seconds{infinite_seconds}) return to_wire(length);
    u32(infinite_seconds);
    u32(0xffffffffU);
  }

  void locator(const Locator& locator) {
    u32(static_cast<std::uint32_t>(locator.kind));
    u32(locator.port);
    bytes(locator.address);
  }

  void octets(ByteView sequence) {
    u32(static_cast<std::uint32_t>(sequence.size()));
    bytes(sequence);
  }

  void string(std::string_view text) {
    u32(static_cast<std::uint32_t>(text.size() + 1));
    bytes(bytes_of(text));
    u8(0);
    pad();
  }

 private:
  std::uint8_t* claim(std::size_t size) {
    size_ += size;
    return fits() ? buffer_.data() + (size_ - size) : nullptr;
  }

  template <class Number>
  void number(Number value, ByteOrder order) {
    if (std::uint8_t* to = claim(sizeof(Number))) store(to, value, order);
  }

  void bitmap(const Bitmap& set) {
    u32(set.num_bits);
    for (std::uint32_t i = 0; i < set.word_count(); ++i) u32(set.words[i]);
  }

  /// Rounds the fraction up, so that a peer that truncates it gets the same nanosecond.
  void to_wire(Duration length) {
    const auto count = static_cast<std::uint64_t>(std::max(length, Duration::zero()).count());
    const std::uint64_t seconds = quotient(count, nanoseconds_per_second);
    const std::uint64_t nanoseconds = count - seconds * nanoseconds_per_second;
    u32(static_cast<std::uint32_t>(seconds));
    u32(static_cast<std::uint32_t>(
        quotient((nanoseconds << 32U) + nanoseconds_per_second - 1, nanoseconds_per_second)));
  }

  ByteSpan buffer_;
  std::size_t size_ = 0;
};

}  // namespace rtpskit::detail::wire
