#pragma once

// Reads and writes the submessage elements of RTPS 2.3 §9.4.2, which the values of parameters use too.
// `FieldReader` checks every length against the bytes that are left, and `FieldWriter` against the room.

#include <algorithm>
#include <cstring>
#include <optional>
#include <rtpskit/core/bytes.hpp>
#include <rtpskit/core/guid.hpp>
#include <rtpskit/core/locator.hpp>
#include <rtpskit/core/sequence_number.hpp>
#include <rtpskit/core/time.hpp>
#include <string_view>
#include <utility>

namespace rtpskit::detail::wire {

/// A Locator_t has 4 bytes of kind, 4 of port and 16 of address.
inline constexpr std::size_t locator_size = 24;
inline constexpr std::uint32_t nanoseconds_per_second = 1'000'000'000;
/// A Duration_t with this many seconds is DURATION_INFINITE.
inline constexpr std::uint32_t infinite_seconds = 0x7fffffff;

/// What the second word of a duration counts: 2^-32 s as RTPS says, or nanoseconds as in the API of DDS.
enum class FractionUnit : std::uint8_t { binary, nanoseconds };

/// Reads fields from untrusted bytes. After the first field that is truncated or invalid, all fields read as
/// zero and `ok()` is false, so the caller need only check once, at the end.
class FieldReader {
 public:
  FieldReader() = default;
  FieldReader(ByteView bytes, ByteOrder order) : next_{bytes.data()}, left_{bytes.size()}, order_{order} {}

  bool ok() const { return !has_failed_; }
  ByteView rest() const { return {next_, left_}; }
  ByteOrder order() const { return order_; }
  void set_order(ByteOrder order) { order_ = order; }

  /// Marks the input as invalid unless `valid`.
  void require(bool valid) {
    if (valid) return;
    has_failed_ = true;
    left_ = 0;
  }

  [[gnu::always_inline]] ByteView bytes(std::size_t size) {
    const std::uint8_t* const first = take(size);
    return {first, first != nullptr ? size : 0};
  }

  /// Consumes `size` bytes, and returns a reader of them. It is invalid if this one is.
  FieldReader split(std::size_t size) {
    FieldReader part{bytes(size), order_};
    part.has_failed_ = has_failed_;
    return part;
  }

  void skip(std::size_t size) { (void)take(size); }

  /// Fills `to`, or leaves it unchanged if too few bytes are left.
  void copy_to(ByteSpan to) {
    if (const std::uint8_t* const from = take(to.size())) copy_bytes({from, to.size()}, to.data());
  }

  std::uint8_t u8() { return number<std::uint8_t>(order_); }
  std::uint16_t u16() { return number<std::uint16_t>(order_); }
  std::uint32_t u32() { return number<std::uint32_t>(order_); }

  // Identifiers are arrays of bytes, so the byte order does not apply to them.
  EntityId entity_id() { return EntityId{number<std::uint32_t>(ByteOrder::big)}; }
  VendorId vendor_id() { return VendorId{number<std::uint16_t>(ByteOrder::big)}; }
  ProtocolVersion version() {
    const auto both = number<std::uint16_t>(ByteOrder::big);
    return {static_cast<std::uint8_t>(both >> 8U), static_cast<std::uint8_t>(both)};
  }
  Guid guid() {
    Guid read;
    copy_to(read.prefix.bytes);
    read.entity = entity_id();
    return read;
  }

  /// A negative sequence number is invalid. Whether zero is valid is for the caller to decide.
  SequenceNumber sequence_number() {
    const std::uint32_t high = u32();
    const std::uint32_t low = u32();
    require(high <= SequenceNumber::largest().value >> 32U);
    return {ok() ? std::uint64_t{high} << 32U | low : 0};
  }

  /// Returns zero for SEQUENCENUMBER_UNKNOWN, or any other negative number.
  SequenceNumber sequence_number_or_zero() { return split(8).sequence_number(); }

  /// Reads four bytes to which the byte order does not apply, such as a GroupDigest_t.
  std::uint32_t digest() { return number<std::uint32_t>(ByteOrder::big); }

  void set(SequenceNumberSet& read) {
    bitmap(sequence_number().value, SequenceNumber::largest().value, read.bits());
  }
  void set(FragmentNumberSet& read) { bitmap(u32(), FragmentNumber::largest().value, read.bits()); }

  /// Returns nothing for TIME_INVALID.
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
    if (enabled<Capability::other_vendors> && unit == FractionUnit::nanoseconds)
      return std::chrono::seconds{seconds} + Duration{fraction};
    return from_wire(seconds, fraction);
  }

  /// Returns a locator of kind `invalid` unless the field is UDP with a usable port. Other kinds are legal,
  /// and so do not make this reader invalid. Nor does a locator that is truncated.
  Locator locator() {
    constexpr auto last_kind = enabled<Capability::ipv6> ? LocatorKind::udp_v6 : LocatorKind::udp_v4;
    Locator read;
    if (left_ < locator_size) return read;
    const std::uint32_t kind = u32();
    const std::uint32_t port = u32();
    const std::uint8_t* const end = next_ + sizeof(WireAddress);
    skip(sizeof(WireAddress));
    if (kind < 1 || kind > static_cast<std::uint32_t>(last_kind) || port == 0 || port > 0xffff) return read;
    read.kind = static_cast<LocatorKind>(kind);
    read.port = static_cast<std::uint16_t>(port);
    const std::size_t unused = read.kind == LocatorKind::udp_v4 ? Locator::ip_v4_offset : 0;
    std::memcpy(&read.address[unused], end - read.address.size() + unused, read.address.size() - unused);
    return read;
  }

  ByteView octets() { return bytes(u32()); }

  /// Reads a CDR string, and skips any padding after it. As in Fast DDS, the text ends at its first
  /// terminator, and need not have one.
  std::string_view string() {
    const ByteView chars = octets();
    const std::size_t padding = align_up(chars.size(), 4) - chars.size();
    skip(padding < left_ ? padding : left_);
    const std::string_view text{reinterpret_cast<const char*>(chars.data()), chars.size()};
    return {text.data(), position_of('\0', text)};
  }

 private:
  /// Consumes `size` bytes and returns the first, or returns null if too few are left.
  const std::uint8_t* take(std::size_t size) {
    if (size > left_) {
      require(false);
      return nullptr;
    }
    left_ -= size;
    return std::exchange(next_, next_ + size);
  }

  template <class Number>
  Number number(ByteOrder order) {
    const std::uint8_t* const from = take(sizeof(Number));
    return from != nullptr ? load<Number>(from, order) : Number{};
  }

  /// Reads a bitmap into `read`, which must be empty. Bits past `num_bits` are cleared, since senders may
  /// leave anything there.
  void bitmap(std::uint64_t base, std::uint64_t largest, Bitmap& read) {
    const std::uint32_t num_bits = u32();
    require(num_bits <= max_set_width && base + num_bits <= largest + 1);
    if (!ok()) return;
    read.base = base;
    read.num_bits = std::min(num_bits, Bitmap::width);
    for (std::uint32_t i = 0; i * 32 < num_bits; ++i) {
      const std::uint32_t word = u32();
      const std::uint32_t used = num_bits - i * 32;
      if (i < read.words.size()) read.words[i] = used < 32 ? word & ~(0xffffffffU >> used) : word;
    }
  }

  /// Converts a Time_t to the nearest nanosecond, which recovers the sender's value whichever way it rounded.
  static Duration from_wire(std::uint32_t seconds, std::uint32_t fraction) {
    const std::uint64_t nanoseconds = (std::uint64_t{fraction} * nanoseconds_per_second + 0x80000000U) >> 32U;
    return Duration{static_cast<std::int64_t>(std::uint64_t{seconds} * nanoseconds_per_second + nanoseconds)};
  }

  const std::uint8_t* next_ = nullptr;
  std::size_t left_ = 0;
  ByteOrder order_ = native_order;
  bool has_failed_ = false;
};

/// Writes fields in native byte order. A field that does not fit is counted but not written, so writing to an
/// empty buffer measures the size.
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
    if (length.count() < std::int64_t{infinite_seconds} * nanoseconds_per_second) return to_wire(length);
    u32(infinite_seconds);
    u32(0xffffffffU);
  }

  void locator(const Locator& locator) {
    u32(static_cast<std::uint32_t>(locator.kind));
    u32(locator.port);
    bytes(wire_address(locator));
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

  /// Writes a Time_t. The fraction is rounded up, so that a peer which truncates it gets the same nanosecond.
  void to_wire(Duration length) {
    const auto count = static_cast<std::uint64_t>(length.count() < 0 ? 0 : length.count());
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
