#pragma once

// The records of MCAP (mcap.dev/spec), and their fields. A record is an opcode, a length of 64 bits and its
// content. Numbers are little-endian, and a string, array or map has its size in bytes before it.

#include <zlib.h>
#include <array>
#include <boost/endian/conversion.hpp>
#include <concepts>
#include <cstdint>
#include <map>
#include <span>
#include <stdexcept>
#include <string>
#include <utility>
#include <vector>

namespace rtpskit::mcap {

using Bytes = std::vector<std::uint8_t>;
using ByteView = std::span<const std::uint8_t>;

/// A file begins and ends with it.
inline constexpr std::array<std::uint8_t, 8> magic{0x89, 'M', 'C', 'A', 'P', '0', '\r', '\n'};
/// The opcode and the length.
inline constexpr std::size_t record_prefix_size = 9;
inline constexpr std::size_t footer_size = record_prefix_size + 20;

enum class Opcode : std::uint8_t {
  invalid = 0x00,
  header = 0x01,
  footer = 0x02,
  schema = 0x03,
  channel = 0x04,
  message = 0x05,
  chunk = 0x06,
  message_index = 0x07,
  chunk_index = 0x08,
  statistics = 0x0b,
  summary_offset = 0x0e,
  data_end = 0x0f,
  /// From here on, opcodes are an application's own, and other readers skip them.
  first_private = 0x80,
};

inline std::uint32_t crc_of(ByteView bytes) {
  return static_cast<std::uint32_t>(::crc32_z(0, bytes.data(), bytes.size()));
}

/// What is wrong with a record. Its reader adds the place.
struct Malformed : std::runtime_error {
  using runtime_error::runtime_error;
};

/// Appends fields to a buffer.
class Output {
 public:
  explicit Output(Bytes& bytes) : bytes_{bytes} {}

  template <class... Fields>
  void write(const Fields&... fields) {
    (write_one(fields), ...);
  }

  /// Precedes what `body` writes with its size.
  template <std::unsigned_integral Size, class Body>
  void sized(const Body& body) {
    write(Size{});
    const std::size_t start = bytes_.size();
    body();
    boost::endian::endian_store<Size, sizeof(Size), boost::endian::order::little>(
        bytes_.data() + start - sizeof(Size), static_cast<Size>(bytes_.size() - start));
  }

  template <class... Fields>
  void record(Opcode opcode, const Fields&... fields) {
    write(static_cast<std::uint8_t>(opcode));
    sized<std::uint64_t>([&] { write(fields...); });
  }

 private:
  template <std::unsigned_integral Number>
  void write_one(Number number) {
    const Number little = boost::endian::native_to_little(number);
    write_one(ByteView{reinterpret_cast<const std::uint8_t*>(&little), sizeof little});
  }

  /// Without a size.
  void write_one(ByteView bytes) { bytes_.insert(bytes_.end(), bytes.begin(), bytes.end()); }

  void write_one(const std::string& text) {
    sized<std::uint32_t>([&] { bytes_.insert(bytes_.end(), text.begin(), text.end()); });
  }

  /// A map, or an array of tuples.
  template <class Pairs>
    requires requires(const Pairs& pairs) { pairs.begin()->second; }
  void write_one(const Pairs& pairs) {
    sized<std::uint32_t>([&] {
      for (const auto& [first, second] : pairs) write(first, second);
    });
  }

  Bytes& bytes_;
};

/// Takes fields from untrusted bytes. It throws `Malformed` rather than read past their end.
class Input {
 public:
  explicit Input(ByteView bytes = {}) : rest_{bytes} {}

  ByteView rest() const { return rest_; }

  ByteView bytes(std::uint64_t size) {
    if (size > rest_.size()) throw Malformed{"a field is longer than its record"};
    const ByteView taken = rest_.first(static_cast<std::size_t>(size));
    rest_ = rest_.subspan(taken.size());
    return taken;
  }

  template <std::unsigned_integral Number>
  Number number() {
    return boost::endian::endian_load<Number, sizeof(Number), boost::endian::order::little>(
        bytes(sizeof(Number)).data());
  }

  std::string string() {
    const ByteView text = bytes(number<std::uint32_t>());
    return {text.begin(), text.end()};
  }

 private:
  ByteView rest_;
};

struct Schema {
  void write(Output out) const { out.record(Opcode::schema, id, name, encoding, data); }

  std::uint16_t id = 0;
  std::string name;
  /// Empty where only the name is known.
  std::string encoding;
  std::string data;
};

struct Channel {
  void write(Output out) const {
    out.record(Opcode::channel, id, schema_id, topic, message_encoding, metadata);
  }

  static Channel read(Input in) {
    Channel channel{in.number<std::uint16_t>(), in.number<std::uint16_t>(), in.string(), in.string()};
    for (Input pairs{in.bytes(in.number<std::uint32_t>())}; !pairs.rest().empty();) {
      const std::string key = pairs.string();
      channel.metadata[key] = pairs.string();
    }
    return channel;
  }

  std::uint16_t id = 0;
  /// Zero for none.
  std::uint16_t schema_id = 0;
  std::string topic;
  std::string message_encoding;
  std::map<std::string, std::string> metadata{};
};

/// It borrows its data. Times are nanoseconds.
struct Message {
  void write(Output out) const {
    out.record(Opcode::message, channel_id, sequence, log_time, publish_time, data);
  }

  static Message read(Input in) {
    return {in.number<std::uint16_t>(), in.number<std::uint32_t>(), in.number<std::uint64_t>(),
            in.number<std::uint64_t>(), in.rest()};
  }

  std::uint16_t channel_id = 0;
  std::uint32_t sequence = 0;
  std::uint64_t log_time = 0;
  std::uint64_t publish_time = 0;
  ByteView data;
};

}  // namespace rtpskit::mcap
