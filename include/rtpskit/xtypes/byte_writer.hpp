#pragma once

// A CDR stream for data whose size is not known beforehand. It is little-endian on every machine, since the
// hash of a type object is defined on that form.

#include <rtpskit/cdr/collections.hpp>
#include <rtpskit/xtypes/type.hpp>

namespace rtpskit::xtypes::detail {

class ByteWriter : public cdr::detail::Output<ByteWriter, ByteOrder::little> {
 public:
  explicit ByteWriter(Representation as = Representation::xcdr2, CdrDialect dialect = {})
      : Output{as, dialect} {}

  void octets(ByteView bytes) { numbers<1>(bytes.data(), bytes.size()); }

  /// A sequence of anything but primitives. `write_one` is called with each item.
  void sequence(const auto& items, const auto& write_one) {
    delimited([&] {
      write(static_cast<std::uint32_t>(items.size()));
      for (const auto& item : items) write_one(item);
    });
  }

  /// A member of a mutable struct in XCDR2, with a length of its own.
  void member(std::uint32_t id, const auto& body) {
    constexpr std::uint32_t has_length = std::uint32_t{4} << 28U;
    write(id | has_length);
    delimited(body);
  }

  Bytes take() { return std::move(bytes_); }

  /// Returns the bytes behind an encapsulation header, and padded as that says.
  Bytes take_payload(Extensibility extensibility) {
    const auto id =
        static_cast<std::uint8_t>(cdr::detail::encapsulation_id(representation(), extensibility) | 1U);
    const auto padding = static_cast<std::uint8_t>(align_up(bytes_.size(), 4) - bytes_.size());
    Bytes payload(cdr::header_size + bytes_.size() + padding);
    payload[1] = id;
    payload[3] = padding;
    std::ranges::copy(bytes_, payload.begin() + cdr::header_size);
    return payload;
  }

 private:
  friend Output;

  std::uint8_t* room(std::size_t at, std::size_t size) {
    bytes_.resize(std::max(bytes_.size(), origin_ + at + size));
    return bytes_.data() + origin_ + at;
  }

  void put(std::size_t at, const void* bytes, std::size_t size) { std::memcpy(room(at, size), bytes, size); }
  void pad(std::size_t at, std::size_t size) { room(at, size); }
  void patch(std::size_t at, std::uint32_t length) { store(room(at, 4), length, ByteOrder::little); }
  void move_origin(int by) { origin_ = by > 0 ? 4 : 0; }

  Bytes bytes_;
  std::size_t origin_ = 0;
};

}  // namespace rtpskit::xtypes::detail
