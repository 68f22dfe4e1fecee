#pragma once

// Reads CDR from untrusted bytes, in XCDR1 or XCDR2 and in either byte order. Every length is checked against
// the bytes that remain.

#include <cstring>
#include <rtpskit/cdr/encoding.hpp>
#include <string_view>
#include <utility>

namespace rtpskit::cdr {

/// Reads fields from untrusted bytes. The first error is kept and later reads find nothing, so it is enough
/// to check `finish` at the end.
class Reader {
 public:
  /// Reads a payload, whose header gives the representation and byte order.
  explicit Reader(ByteView payload, Extensibility extensibility = Extensibility::final,
                  std::uint16_t max_depth = default_max_depth, CdrDialect dialect = {})
      : dialect_{dialect}, nesting_{max_depth} {
    if (payload.size() < header_size) {
      error_ = Error::truncated_payload;
      return;
    }
    // The padding that the header counts ends at a multiple of 4, and only the part of it that is present is
    // dropped. Fast CDR 2.3 counts padding for a fragmented sample too, but sends none.
    const std::size_t counted = payload[3] & 3U;
    const std::size_t padding = std::min(counted, (payload.size() + counted) % 4);
    const unsigned id = payload[1] & ~1U;
    as_ = id <= 2 ? Representation::xcdr1 : Representation::xcdr2;
    swap_ = ((payload[1] & 1U) != 0) != (native_order == ByteOrder::little);
    if (payload[0] != 0 || id != detail::encapsulation_id(as_, extensibility)) {
      error_ = Error::unsupported_encoding;
    } else if (payload.size() - header_size < padding) {
      error_ = Error::truncated_payload;
    } else {
      data_ = payload.data() + header_size;
      size_ = end_ = payload.size() - header_size - padding;
    }
  }

  /// Reads fields that have no encapsulation header.
  Reader(ByteView fields, Representation as, ByteOrder order)
      : data_{fields.data()},
        end_{fields.size()},
        size_{fields.size()},
        as_{as},
        swap_{order != native_order} {}

  /// Overwrites `values`, which may be fields of any supported type.
  template <class... Values>
  void read(Values&... values) {
    (Field<Values>::read(*this, values), ...);
  }

  /// In XCDR2, reads a DHEADER, confines `body` to that length, and skips what it leaves. In XCDR1 it only
  /// runs `body`.
  template <class Body>
  void delimited(const Body& body) {
    const std::size_t outer_end = open();
    body();
    close(outer_end);
  }

  /// Confines `body` to the next `size` bytes, and skips what it leaves.
  template <class Body>
  void confined(std::uint64_t size, const Body& body) {
    if (size > remaining()) return fail(Error::truncated_payload);
    const std::size_t beyond = remaining() - static_cast<std::size_t>(size);
    end_ -= beyond;
    body();
    if (!ok()) return;
    offset_ = end_;
    end_ += beyond;
  }

  /// @cond INTERNAL
  /// The present position, from where alignment counts.
  std::size_t aligned_offset() const { return offset_; }

  /// Makes alignment count from the present position, which must be a multiple of 4.
  void restart_alignment() {
    if (offset_ % 8 == 0) return;
    data_ += 4;
    offset_ -= 4;
    end_ -= 4;
  }

  /// Runs `body`, which reads member headers and their values. For Cyclone DDS it then restores the previous
  /// origin of alignment.
  template <class Body>
  void parameters(const Body& body) {
    const std::uint8_t* const origin = data_;
    body();
    if (dialect_ != CdrDialect::cyclone || !ok()) return;
    const auto moved = static_cast<std::size_t>(std::exchange(data_, origin) - origin);
    offset_ += moved;
    end_ += moved;
  }

  /// Runs `body` one level deeper, which counts towards `max_depth`.
  template <class Body>
  void nested(const Body& body) {
    nesting_.descend(*this, body);
  }
  /// @endcond

  /// Reads an aligned number. It returns zero after an error.
  template <std::unsigned_integral Unsigned>
  Unsigned number() {
    Unsigned value = 0;
    const std::size_t start = align_up(offset_, detail::alignment_of(sizeof value, as_));
    if (start + sizeof value > end_) [[unlikely]] {
      fail(Error::truncated_payload);
      return 0;
    }
    std::memcpy(&value, data_ + start, sizeof value);
    offset_ = start + sizeof value;
    return swap_ ? boost::endian::endian_reverse(value) : value;
  }

  /// Reads `count` numbers of `Size` bytes each. In native byte order that is one copy.
  template <std::size_t Size>
  void numbers(void* first, std::size_t count) {
    const ByteView from = bytes(count * Size, detail::alignment_of(Size, as_));
    if (from.empty()) return;
    if (Size == 1 || !swap_) {
      std::memcpy(first, from.data(), count * Size);
      return;
    }
    for (std::size_t at = 0; at < from.size(); at += Size) {
      store(static_cast<std::uint8_t*>(first) + at, load<detail::Bits<Size>>(&from[at], ByteOrder::big),
            ByteOrder::little);
    }
  }

  /// Returns the next `size` bytes, which borrow from the payload. The view is empty after an error.
  ByteView bytes(std::size_t size, std::size_t alignment = 1) {
    if (size == 0) return {};
    const std::size_t start = align_up(offset_, alignment);
    if (start > end_ || size > end_ - start) [[unlikely]] {
      fail(Error::truncated_payload);
      return {};
    }
    offset_ = start + size;
    return {data_ + start, size};
  }

  /// Reads a string, which borrows from the payload and lacks its NUL. A length of zero is read as the empty
  /// string.
  std::string_view string() {
    const ByteView text = bytes(number<std::uint32_t>());
    if (text.empty()) return "";
    if (text.back() != 0) {
      fail(Error::invalid_payload);
      return "";
    }
    return {reinterpret_cast<const char*>(text.data()), text.size() - 1};
  }

  /// Reads a sequence's length. It fails and returns zero if that many elements of at least `min_size` bytes
  /// cannot be there.
  std::size_t length(std::size_t min_size) {
    const std::size_t count = number<std::uint32_t>();
    if (count <= remaining() / min_size) return count;
    fail(Error::truncated_payload);
    return 0;
  }

  /// Call this before allocating. It fails and returns false if the sample would exceed its memory allowance.
  bool may_allocate(std::size_t count, std::size_t element_size) {
    memory_.spend(count, element_size);
    if (!memory_.suffices_for(size_)) fail(Error::sample_too_large);
    return ok();
  }

  /// @cond INTERNAL
  detail::MemoryBudget& memory() { return memory_; }

  /// Returns whether a reused string or vector may keep `bytes` of spare capacity. Within sequences the total
  /// is limited, or samples that each fill another element would pile up memory.
  bool may_keep(std::size_t bytes) {
    if (nesting_.is_outermost()) return true;
    if (bytes > memory_allowance - kept_) return false;
    kept_ += static_cast<std::uint32_t>(bytes);
    return true;
  }
  /// @endcond

  /// Records an error, unless there is one already, and ends the input.
  void fail(Error error) {
    if (error_ == Error::none) error_ = error;
    offset_ = end_ = 0;
  }

  /// Returns whether there has been no error.
  bool ok() const { return error_ == Error::none; }
  /// Returns the first error, if any.
  Result<> finish() const { return error_; }
  /// Returns whether the payload is XCDR1 or XCDR2.
  Representation representation() const { return as_; }
  /// Returns the dialect in which the payload is read.
  CdrDialect dialect() const { return dialect_; }
  /// Returns the byte order of the payload.
  ByteOrder order() const {
    return swap_ == (native_order == ByteOrder::big) ? ByteOrder::little : ByteOrder::big;
  }
  /// Returns the bytes that are left in the innermost delimited part, or else in the payload.
  std::size_t remaining() const { return end_ - offset_; }

 private:
  std::size_t open() {
    const std::size_t outer_end = end_;
    if (as_ == Representation::xcdr2) {
      const std::size_t size = length(1);
      end_ = offset_ + size;
    }
    return outer_end;
  }

  void close(std::size_t outer_end) {
    if (as_ != Representation::xcdr2 || !ok()) return;
    offset_ = end_;
    end_ = outer_end;
  }

  const std::uint8_t* data_ = nullptr;
  std::size_t offset_ = 0;
  std::size_t end_ = 0;
  std::size_t size_ = 0;
  detail::MemoryBudget memory_;
  std::uint32_t kept_ = 0;
  Representation as_ = Representation::xcdr1;
  bool swap_ = false;
  Error error_ = Error::none;
  CdrDialect dialect_{};
  detail::Nesting nesting_;
};

}  // namespace rtpskit::cdr
