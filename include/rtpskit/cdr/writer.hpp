#pragma once

#include <array>
#include <cstring>
#include <rtpskit/cdr/encoding.hpp>
#include <rtpskit/cdr/md5.hpp>
#include <rtpskit/core/capabilities.hpp>
#include <rtpskit/core/guid.hpp>

namespace rtpskit::cdr {

/// The layout rules that `Sizer`, `Writer` and `KeyHasher` share. `Stream` says what becomes of the bytes.
template <class Stream, ByteOrder Order = native_order>
class Output {
 public:
  /// Appends fields of any supported kind.
  template <class... Values>
  void write(const Values&... values) {
    (Field<Values>::write(self(), values), ...);
  }

  /// What `body` writes gets its length before it (a DHEADER) in XCDR2, and nothing in XCDR1.
  template <class Body>
  void delimited(const Body& body) {
    if (as_ == Representation::xcdr2) number(std::uint32_t{0});
    const std::size_t start = offset_;
    body();
    if (as_ == Representation::xcdr2) self().patch(start - 4, static_cast<std::uint32_t>(offset_ - start));
  }

  /// What `body` writes is an XCDR1 parameter's value. The word before it is `word_for(its length)`.
  ///
  /// Alignment counts from the value's start, and goes on doing so after its end, except for Cyclone DDS.
  template <class Body, class Word>
  void parameter(const Word& word_for, const Body& body) {
    const bool was_shifted = shifted_;
    number(std::uint32_t{0});
    const std::size_t start = offset();
    if (offset_ % 8 != 0) shift_origin(!shifted_);
    body();
    const bool shifted = dialect_ == CdrDialect::cyclone ? was_shifted : shifted_;
    shift_origin(false);
    self().patch(start - 4, word_for(static_cast<std::uint32_t>(offset_ - start)));
    shift_origin(shifted);
  }

  template <std::unsigned_integral Unsigned>
  void number(Unsigned value) {
    align(alignment_of(sizeof value, as_));
    if constexpr (Order != native_order) value = boost::endian::endian_reverse(value);
    append(&value, sizeof value);
  }

  /// A run of numbers of `Size` bytes each: one copy in native order.
  template <std::size_t Size>
  void numbers(const void* first, std::size_t count) {
    if (count == 0) return;
    if constexpr (Order == native_order || Size == 1) {
      align(alignment_of(Size, as_));
      append(first, count * Size);
    } else {
      for (std::size_t i = 0; i < count; ++i) {
        number(load<Bits<Size>>(static_cast<const std::uint8_t*>(first) + i * Size, native_order));
      }
    }
  }

  void align(std::size_t alignment) {
    const std::size_t start = offset_;
    offset_ = align_up(start, alignment);
    if (offset_ != start) self().pad(start, offset_ - start);
  }

  // Only `Sizer` checks a sample; it hides these two.
  void fail(Error /*error*/) {}
  template <class Body>
  void nested(const Body& body) {
    body();
  }

  Representation representation() const { return as_; }
  CdrDialect dialect() const { return dialect_; }
  /// Bytes so far, after the header.
  std::size_t offset() const { return shifted_ ? offset_ + 4 : offset_; }
  static constexpr ByteOrder order = Order;

 protected:
  explicit Output(Representation as, CdrDialect dialect = {}) : as_{as}, dialect_{dialect} {}

  /// Only the origin modulo 8 matters, so it is at 0 or at 4.
  void shift_origin(bool shifted) {
    if (shifted == shifted_) return;
    shifted_ = shifted;
    offset_ = shifted ? offset_ - 4 : offset_ + 4;
    self().move_origin(shifted ? 4 : -4);
  }

 private:
  Stream& self() { return static_cast<Stream&>(*this); }

  void append(const void* bytes, std::size_t size) {
    const std::size_t start = offset_;
    offset_ += size;
    self().put(start, bytes, size);
  }

  std::size_t offset_ = 0;
  Representation as_;
  CdrDialect dialect_;
  bool shifted_ = false;
};

/// Checks fields and measures their payload.
class Sizer : public Output<Sizer> {
 public:
  explicit Sizer(Representation as, std::uint16_t max_depth = default_max_depth, CdrDialect dialect = {})
      : Output{as, dialect}, nesting_{max_depth} {
    if (as != Representation::xcdr1 && as != Representation::xcdr2) fail(Error::unsupported_encoding);
  }

  void fail(Error error) {
    if (error_ == Error::none) error_ = error;
  }

  template <class Body>
  void nested(const Body& body) {
    nesting_.descend(*this, body);
  }

  MemoryBudget& memory() { return memory_; }

  /// The payload's length, header and final padding included.
  Result<std::size_t> finish() const {
    if (error_ != Error::none) return error_;
    if (is_hosted && !memory_.suffices_for(offset())) return Error::sample_too_large;
    // Every length on the wire has 32 bits.
    if (offset() > std::numeric_limits<std::uint32_t>::max() - 2 * header_size)
      return Error::sample_too_large;
    return payload_size(offset());
  }

 private:
  friend Output;
  void put(std::size_t /*at*/, const void* /*bytes*/, std::size_t /*size*/) {}
  void pad(std::size_t /*at*/, std::size_t /*size*/) {}
  void patch(std::size_t /*at*/, std::uint32_t /*length*/) {}
  void move_origin(int /*by*/) {}

  Error error_ = Error::none;
  Nesting nesting_;
  MemoryBudget memory_;
};

/// Writes a payload in native byte order. It checks nothing: `payload` must have the length that a `Sizer`
/// gave for the same fields.
class Writer : public Output<Writer> {
 public:
  Writer(ByteSpan payload, Representation as, Extensibility extensibility = Extensibility::final,
         CdrDialect dialect = {})
      : Output{as, dialect}, payload_{payload.data()} {
    const auto id = static_cast<std::uint8_t>(encapsulation_id(as, extensibility) |
                                              (native_order == ByteOrder::little ? 1 : 0));
    const std::array<std::uint8_t, header_size> header{0, id, 0, 0};
    std::memcpy(payload_, header.data(), header_size);
  }

  /// Pads the payload to a multiple of 4 and notes by how much in the header.
  void finish() {
    shift_origin(false);
    const std::size_t end = offset();
    align(4);
    if (offset() != end) payload_[3] = static_cast<std::uint8_t>(offset() - end);
  }

 private:
  friend Output;
  void put(std::size_t at, const void* bytes, std::size_t size) {
    std::memcpy(payload_ + header_size + at, bytes, size);
  }

  /// At most 7 bytes, for which a call to `memset` would cost more than the field that follows.
  void pad(std::size_t at, std::size_t size) {
    std::uint8_t* const to = payload_ + header_size + at;
    to[0] = to[size / 2] = to[size - 1] = 0;
    if (size >= 4) {
      std::memset(to, 0, 4);
      std::memset(to + size - 4, 0, 4);
    }
  }

  void patch(std::size_t at, std::uint32_t length) { put(at, &length, sizeof length); }
  void move_origin(int by) { payload_ += by; }

  std::uint8_t* payload_;
};

/// Gives the hash of key fields that can never exceed 16 bytes: themselves, in big-endian XCDR1.
class ShortKeyHasher : public Output<ShortKeyHasher, ByteOrder::big> {
 public:
  ShortKeyHasher() : Output{Representation::xcdr1} {}

  KeyHash finish() const {
    KeyHash hash;
    store(hash.bytes.data(), words_[0], native_order);
    store(hash.bytes.data() + 8, words_[1], native_order);
    return hash;
  }

 private:
  friend Output;
  void put(std::size_t at, const void* bytes, std::size_t size) {
    if (size > sizeof words_ || at > sizeof words_ - size) return;
    if (at % 8 + size > 8) {
      std::memcpy(reinterpret_cast<std::uint8_t*>(words_.data()) + at, bytes, size);
      return;
    }
    // This way the hash stays in registers: reading a word that was stored in pieces stalls the processor.
    std::uint64_t piece = 0;
    std::memcpy(&piece, bytes, size);
    words_[at / 8] |= native_order == ByteOrder::little ? piece << (at % 8 * 8) : piece >> (at % 8 * 8);
  }
  void pad(std::size_t /*at*/, std::size_t /*size*/) {}
  void patch(std::size_t /*at*/, std::uint32_t /*length*/) {}

  std::array<std::uint64_t, 2> words_{};
};

/// Gives the hash of key fields that could exceed 16 bytes: the MD5 of their big-endian XCDR1.
class LongKeyHasher : public Output<LongKeyHasher, ByteOrder::big> {
 public:
  LongKeyHasher() : Output{Representation::xcdr1} {}
  KeyHash finish() { return {md5_.finish()}; }

 private:
  friend Output;
  void put(std::size_t /*at*/, const void* bytes, std::size_t size) {
    md5_.update({static_cast<const std::uint8_t*>(bytes), size});
  }
  void pad(std::size_t at, std::size_t size) {
    const std::uint64_t zeros = 0;
    put(at, &zeros, size);
  }
  void patch(std::size_t /*at*/, std::uint32_t /*length*/) {}

  Md5 md5_;
};

/// The maximum size of the key decides, not the actual one (RTPS 2.3 §9.6.3.8).
template <std::size_t MaxKeyBytes>
using KeyHasher = std::conditional_t<MaxKeyBytes <= sizeof(KeyHash), ShortKeyHasher, LongKeyHasher>;

}  // namespace rtpskit::cdr
