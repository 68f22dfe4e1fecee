#pragma once

// Reads an untrusted MCAP file from its start, and so needs no index. A file may have been cut anywhere. A
// damaged record is skipped. Where its length is damaged too, the index tells where the next chunk
// begins, or in a file without one a search does.

#include <zstd.h>
#include <algorithm>
#include <functional>
#include <set>
#include "file.hpp"

namespace rtpskit::mcap {

class Reader {
 public:
  /// Is given each record, those within chunks too. False ends the reading, and `Malformed` counts as damage.
  using Visit = std::function<bool(Opcode, Input content)>;
  using Channels = std::map<std::uint16_t, Channel>;

  /// It throws unless the file begins as MCAP does.
  explicit Reader(const std::string& path) : file_{path, O_RDONLY}, size_{file_.size()} {
    if (size_ < magic.size() || !std::ranges::equal(load(0, magic.size()), magic))
      throw std::runtime_error{path + " is not an MCAP file: its first bytes are not the magic"};
    is_finished_ = size_ >= 2 * magic.size() + footer_size &&
                   std::ranges::equal(load(size_ - magic.size(), magic.size()), magic);
    if (is_finished_) read_summary();
  }

  /// False for a file that was cut, or whose writer was killed.
  bool is_finished() const { return is_finished_; }
  /// Where the last whole record ends that has been read.
  std::uint64_t position() const { return position_; }

  /// From the summary, or else from a pass over the whole file, which `goes_on` may end.
  Channels channels(const std::function<bool()>& goes_on) {
    const Visit collect = [&](Opcode opcode, Input content) {
      note_channel(opcode, content);
      return goes_on();
    };
    if (channels_.empty()) read(collect, [](const std::string& /*damage*/) {});
    return channels_;
  }

  /// Reads the data section. `on_damage` is given a sentence that names the place.
  void read(const Visit& visit, const std::function<void(const std::string&)>& on_damage) {
    const auto report = [&](std::string_view cause) {
      on_damage(fmt::format("{} is damaged in the record at byte {}: {}", file_.path(), position_, cause));
    };
    for (position_ = magic.size(); size_ - position_ >= record_prefix_size;) {
      Input prefix{load(position_, record_prefix_size)};
      const Opcode opcode{prefix.number<std::uint8_t>()};
      const auto length = prefix.number<std::uint64_t>();
      const auto next_chunk = chunk_starts_.upper_bound(position_);
      const bool is_last = next_chunk == chunk_starts_.end();
      const bool is_end = opcode == Opcode::data_end || opcode == Opcode::footer;
      const std::uint64_t room = (is_last ? size_ : *next_chunk) - position_;
      if (opcode == Opcode::invalid || room < record_prefix_size || length > room - record_prefix_size ||
          (is_end && (!is_last || (!is_finished_ && search_chunk(position_)))) ||
          (opcode != Opcode::chunk &&
           (chunk_starts_.contains(position_) || chunk_at(position_) == Shape::whole))) {
        if (!skip_to_next_chunk(report)) return;
        continue;
      }
      try {
        if (is_end || !read_record(opcode, length, visit)) return;
      } catch (const Malformed& problem) {
        report(problem.what());
      }
      position_ += record_prefix_size + length;
    }
  }

 private:
  /// Of a record, and of a chunk when it is decompressed. It leaves room for a chunk with a sample of 64 MiB,
  /// and for the summary of some terabytes.
  static constexpr std::uint64_t max_size = std::uint64_t{256} << 20U;
  static constexpr std::size_t start_and_end_time = 16;
  /// A chunk's `compression`, and where it is in the record.
  static constexpr std::array<std::uint8_t, 8> zstd_field{4, 0, 0, 0, 'z', 's', 't', 'd'};
  static constexpr std::size_t zstd_offset = record_prefix_size + start_and_end_time + 12;

  static std::span<std::uint8_t> room_in(Bytes& buffer, std::uint64_t size) {
    if (size > max_size) throw Malformed{fmt::format("it is larger than {} MiB", max_size >> 20U)};
    buffer.resize(std::max(buffer.size(), static_cast<std::size_t>(size)));
    return std::span{buffer}.first(static_cast<std::size_t>(size));
  }

  /// Valid until the next call.
  ByteView load(std::uint64_t offset, std::uint64_t size) {
    const std::span<std::uint8_t> bytes = room_in(loaded_, size);
    file_.read(offset, bytes);
    return bytes;
  }

  static void check(ByteView bytes, std::uint32_t crc) {
    if (crc != 0 && crc != crc_of(bytes)) throw Malformed{"its checksum is wrong"};
  }

  enum class Shape : std::uint8_t { other, damaged, whole };

  /// Whether the fields after the opcode are those of a chunk with zstd, and whether its two lengths agree.
  Shape chunk_at(std::uint64_t offset) {
    constexpr std::size_t size = zstd_offset + zstd_field.size() + sizeof(std::uint64_t);
    if (size_ - offset < size) return Shape::other;
    Input start{load(offset + 1, size - 1)};
    const auto length = start.number<std::uint64_t>();
    start.bytes(zstd_offset - record_prefix_size);
    if (!std::ranges::equal(start.bytes(zstd_field.size()), zstd_field)) return Shape::other;
    return length == start.number<std::uint64_t>() + size - record_prefix_size ? Shape::whole
                                                                               : Shape::damaged;
  }

  /// The first chunk that begins at or after `offset`.
  std::optional<std::uint64_t> search_chunk(std::uint64_t offset) {
    constexpr std::uint64_t block_size = std::uint64_t{64} << 10U;
    while (size_ - offset >= zstd_offset + zstd_field.size()) {
      const ByteView block = load(offset + zstd_offset, std::min(block_size, size_ - offset - zstd_offset));
      const auto found = std::ranges::search(block, zstd_field);
      offset += found.empty() ? block.size() - zstd_field.size() + 1
                              : static_cast<std::size_t>(found.begin() - block.begin());
      if (!found.empty() && chunk_at(offset++) == Shape::whole) return offset - 1;
    }
    return std::nullopt;
  }

  /// For a record whose opcode or length cannot be right. False if no chunk follows.
  bool skip_to_next_chunk(const auto& report) {
    const Shape shape = chunk_at(position_);
    // A file without a footer ends within a record, or after a power failure in zeros.
    if (!is_finished_ && shape == Shape::whole && Opcode{load(position_, 1)[0]} == Opcode::chunk)
      return false;
    const auto indexed = chunk_starts_.upper_bound(position_);
    const auto next = indexed != chunk_starts_.end() ? *indexed
                      : chunk_starts_.empty()        ? search_chunk(position_ + 1)
                                                     : std::nullopt;
    if (is_finished_ || next || shape != Shape::other) report("its opcode or its length is wrong");
    position_ = next.value_or(position_);
    return next.has_value();
  }

  void note_channel(Opcode opcode, Input content) {
    if (opcode != Opcode::channel) return;
    const Channel channel = Channel::read(content);
    if (!channels_.emplace(channel.id, channel).second) return;
    channel_bytes_ += content.rest().size();
    if (channel_bytes_ > max_size)
      throw std::runtime_error{
          fmt::format("{} has more than {} MiB of channels", file_.path(), max_size >> 20U)};
  }

  /// A damaged summary counts as none, since the data section has all that it has.
  void read_summary() try {
    visit_all(Input{load_summary()}, [this](Opcode opcode, Input content) {
      note_channel(opcode, content);
      if (opcode != Opcode::chunk_index) return true;
      content.bytes(start_and_end_time);
      chunk_starts_.insert(std::min(content.number<std::uint64_t>(), size_));
      return true;
    });
  } catch (const Malformed&) {
    channels_.clear();
    channel_bytes_ = 0;
    chunk_starts_.clear();
  }

  ByteView load_summary() {
    const std::uint64_t footer_start = size_ - magic.size() - footer_size;
    Input footer{load(footer_start + record_prefix_size, footer_size - record_prefix_size)};
    const auto start = footer.number<std::uint64_t>();
    footer.number<std::uint64_t>();
    const auto crc = footer.number<std::uint32_t>();
    if (start == 0 || start > footer_start) return {};
    const ByteView checked = load(start, footer_start + footer_size - sizeof crc - start);
    check(checked, crc);
    return checked.first(static_cast<std::size_t>(footer_start - start));
  }

  bool read_record(Opcode opcode, std::uint64_t length, const Visit& visit) {
    has_chunks_ = has_chunks_ || opcode == Opcode::chunk;
    // Only a chunk has a checksum, and one wrong bit makes a message of a message index.
    if (opcode == Opcode::message && has_chunks_) throw Malformed{"a message stands between the chunks"};
    const Input content{load(position_ + record_prefix_size, length)};
    // A record whose length has grown would hide the chunks after it.
    if (opcode == Opcode::header || opcode == Opcode::message_index) check_fields(opcode, content);
    return opcode == Opcode::chunk ? visit_all(Input{unpack(content)}, visit) : visit(opcode, content);
  }

  static void check_fields(Opcode opcode, Input content) {
    opcode == Opcode::header ? void(content.string()) : void(content.number<std::uint16_t>());
    content.bytes(content.number<std::uint32_t>());
    if (!content.rest().empty()) throw Malformed{"it is longer than its fields"};
  }

  static bool visit_all(Input records, const Visit& visit) {
    while (!records.rest().empty()) {
      const Opcode opcode{records.number<std::uint8_t>()};
      if (!visit(opcode, Input{records.bytes(records.number<std::uint64_t>())})) return false;
    }
    return true;
  }

  ByteView unpack(Input chunk) {
    chunk.bytes(start_and_end_time);
    const auto size = chunk.number<std::uint64_t>();
    const auto crc = chunk.number<std::uint32_t>();
    const std::string compression = chunk.string();
    ByteView records = chunk.bytes(chunk.number<std::uint64_t>());
    if (!chunk.rest().empty()) throw Malformed{"it is longer than its fields"};
    if (compression == "zstd") {
      const std::span<std::uint8_t> room = room_in(unpacked_, size);
      const std::size_t got = ZSTD_decompress(room.data(), room.size(), records.data(), records.size());
      if (ZSTD_isError(got) != 0) throw Malformed{fmt::format("zstd says: {}", ZSTD_getErrorName(got))};
      records = room.first(got);
    } else if (!compression.empty()) {
      throw Malformed{"its compression is not zstd"};
    }
    check(records, crc);
    return records;
  }

  File file_;
  std::uint64_t size_;
  bool is_finished_ = false;
  bool has_chunks_ = false;
  std::uint64_t position_ = 0;
  Channels channels_;
  std::uint64_t channel_bytes_ = 0;
  std::set<std::uint64_t> chunk_starts_;
  Bytes loaded_;
  Bytes unpacked_;
};

}  // namespace rtpskit::mcap
