#pragma once

// The output streams of CDR. A sample is written twice with the same calls: to a `Sizer`, which checks and
// measures it, and then to a `Writer`, which needs no checks. The key hashers take the same calls too.

#include <array>
#include <cstring>
#include <rtpskit/cdr/encoding.hpp>
#include <rtpskit/cdr/md5.hpp>
#include <rtpskit/core/capabilities.hpp>
#include <rtpskit/core/guid.hpp>

namespace rtpskit::cdr {

namespace detail {

/// The layout rules that `Sizer`, `Writer` and `KeyHasher` share. `Stream` decides what becomes of the bytes.
template <class Stream, ByteOrder Order = native_order>
class Output {
 public:
  /// Appends `values`, which may be fields of any supported type.
  template <class... Values>
  void write(const Values&... values) {
    (Field<Values>::write(self(), values), ...);
  }

  /// Runs `body`. In XCDR2, what it writes is preceded by its length, a DHEADER.
  template <class Body>
  void delimited(const Body& body) {
    if (as_ == Representation::xcdr2) number(std::uint32_t{0});
    const std::size_t start = offset_;
    body();
    if (as_ == Representation::xcdr2) self().patch(start - 4, static_cast<std::uint32_t>(offset_ - start));
  }

  /// @cond INTERNAL
  /// The present position, from where alignment counts.
  std::size_t aligned_offset() const { return offset_; }

  /// Runs `body`, which writes the value of an XCDR1 parameter. The word before the value is
  /// `word_for(length)`.
  ///
  /// Alignment counts from the start of the value, and continues to after its end, except for Cyclone DDS.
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
  /// @endcond

  /// Appends an aligned number.
  template <std::unsigned_integral Unsigned>
  void number(Unsigned value) {
    align(alignment_of(sizeof value, as_));
    if constexpr (Order != native_order) value = boost::endian::endian_reverse(value);
    append(&value, sizeof value);
  }

  /// Appends `count` numbers of `Size` bytes each. In native byte order that is one copy.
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

  /// Pads with zeros to a multiple of `alignment`.
  RTPSKIT_INLINE void align(std::size_t alignment) {
    const std::size_t start = offset_;
    offset_ = align_up(start, alignment);
    if (offset_ != start) self().pad(start, offset_ - start);
  }

  /// Reports a value that cannot be sent. Only a `Sizer` checks a sample, so here it does nothing.
  void fail(Error /*error*/) {}

  /// Runs `body` one level deeper. Only a `Sizer` limits the depth.
  template <class Body>
  void nested(const Body& body) {
    body();
  }

  /// Returns whether the stream writes XCDR1 or XCDR2.
  Representation representation() const { return as_; }
  /// Returns the dialect that the stream writes.
  CdrDialect dialect() const { return dialect_; }
  /// Returns the number of bytes so far, after the header.
  std::size_t offset() const { return shifted_ ? offset_ + 4 : offset_; }
  /// The byte order that the stream writes.
  static constexpr ByteOrder order = Order;

 protected:
  /// @cond INTERNAL
  explicit Output(Representation as, CdrDialect dialect = {}) : as_{as}, dialect_{dialect} {}

  /// Moves the origin of alignment. Only its value modulo 8 matters, so it is at 0 or at 4.
  void shift_origin(bool shifted) {
    if (shifted == shifted_) return;
    shifted_ = shifted;
    offset_ = shifted ? offset_ - 4 : offset_ + 4;
    self().move_origin(shifted ? 4 : -4);
  }
  /// @endcond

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

}  // namespace detail

/// Checks fields and measures their payload.
class Sizer : public detail::Output<Sizer> {
 public:
  /// Starts an empty payload. `max_depth` limits the nesting of sequences.
  explicit Sizer(Representation as, std::uint16_t max_depth = default_max_depth, CdrDialect dialect = {})
      : Output{as, dialect}, nesting_{max_depth} {
    if (as != Representation::xcdr1 && as != Representation::xcdr2) fail(Error::unsupported_encoding);
  }

  /// Records an error, unless there is one already.
  void fail(Error error) {
    if (error_ == Error::none) error_ = error;
  }

  /// Runs `body` one level deeper, or fails at `max_depth`.
  template <class Body>
  void nested(const Body& body) {
    nesting_.descend(*this, body);
  }

  /// @cond INTERNAL
  detail::MemoryBudget& memory() { return memory_; }
  /// @endcond

  /// Returns the size of the payload, including the header and final padding, or the first error.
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
  detail::Nesting nesting_;
  detail::MemoryBudget memory_;
};

/// Writes a payload in native byte order. It checks nothing: `payload` must have the length that a `Sizer`
/// gave for the same fields.
class Writer : public detail::Output<Writer> {
 public:
  /// Writes the encapsulation header.
  Writer(ByteSpan payload, Representation as, Extensibility extensibility = Extensibility::final,
         CdrDialect dialect = {})
      : Output{as, dialect}, payload_{payload.data()} {
    const auto id = static_cast<std::uint8_t>(detail::encapsulation_id(as, extensibility) |
                                              (native_order == ByteOrder::little ? 1 : 0));
    const std::array<std::uint8_t, header_size> header{0, id, 0, 0};
    std::memcpy(payload_, header.data(), header_size);
  }

  /// Pads the payload to a multiple of 4, and notes the amount in the header.
  void finish() {
    shift_origin(false);
    const std::size_t end = offset();
    align(4);
    if (offset() != end) payload_[3] = static_cast<std::uint8_t>(offset() - end);
  }

 private:
  friend Output;
  void put(std::size_t at, const void* bytes, std::size_t size) {
    std::uint8_t* const to = payload_ + header_size + at;
    // The fields of a loan are in their place already.
    if (!is_hosted || to != bytes) std::memcpy(to, bytes, size);
  }

  /// Writes at most 7 zeros. A call to `memset` for so few would cost more than the field that follows.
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

/// Hashes key fields that can never exceed 16 bytes. The hash is the fields themselves, in big-endian XCDR1.
class ShortKeyHasher : public detail::Output<ShortKeyHasher, ByteOrder::big> {
 public:
  /// Starts an empty key.
  ShortKeyHasher() : Output{Representation::xcdr1} {}

  /// Returns the hash.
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
    // Shifting keeps the hash in registers. Reading a word that was stored in pieces would stall the
    // processor.
    std::uint64_t piece = 0;
    std::memcpy(&piece, bytes, size);
    words_[at / 8] |= native_order == ByteOrder::little ? piece << (at % 8 * 8) : piece >> (at % 8 * 8);
  }
  void pad(std::size_t /*at*/, std::size_t /*size*/) {}
  void patch(std::size_t /*at*/, std::uint32_t /*length*/) {}

  std::array<std::uint64_t, 2> words_{};
};

/// Hashes key fields that could exceed 16 bytes. The hash is the MD5 of their big-endian XCDR1.
class LongKeyHasher : public detail::Output<LongKeyHasher, ByteOrder::big> {
 public:
  /// Starts an empty key.
  LongKeyHasher() : Output{Representation::xcdr1} {}
  /// Returns the hash. Call it once, last.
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

  detail::Md5 md5_;
};

/// The stream that computes a key hash. The maximum size of the key decides its kind, and not the actual size
/// (RTPS 2.3 §9.6.3.8).
template <std::size_t MaxKeyBytes>
using KeyHasher = std::conditional_t<MaxKeyBytes <= sizeof(KeyHash), ShortKeyHasher, LongKeyHasher>;

}  // namespace rtpskit::cdr
