#pragma once

// Writes a chunked and indexed MCAP file. Each chunk is followed by its message indexes, so a file that is
// cut anywhere is whole up to its last chunk. The summary, with the index of the chunks, comes at the end.

#include <zstd.h>
#include <algorithm>
#include <memory>
#include "file.hpp"

namespace rtpskit::mcap {

/// The log times of some messages. Both are zero while there are none.
struct TimeRange {
  void add(const TimeRange& more) {
    if (more.end == 0) return;
    start = end == 0 ? more.start : std::min(start, more.start);
    end = std::max(end, more.end);
  }

  std::uint64_t start = 0;
  std::uint64_t end = 0;
};

/// Records that are gathered in memory, to be compressed together.
struct Chunk {
  void add(const Schema& schema) { schemas.emplace_back(schema).write(Output{records}); }
  void add(const Channel& channel) { channels.emplace_back(channel).write(Output{records}); }

  void add(const Message& message) {
    indexes[message.channel_id].emplace_back(message.log_time, records.size());
    times.add({message.log_time, message.log_time});
    message.write(Output{records});
  }

  Bytes records;
  TimeRange times;
  /// For each channel, the log time and the offset of each message.
  std::map<std::uint16_t, std::vector<std::pair<std::uint64_t, std::uint64_t>>> indexes;
  /// The summary repeats these.
  std::vector<Schema> schemas;
  std::vector<Channel> channels;
};

class Writer {
 public:
  /// Writes the header, with no profile. The file outlives this.
  Writer(File& file, std::string library) : file_{file}, library_{std::move(library)} {
    library_.append(longest_profile, ' ');
    file_.append(magic);
    file_.append(header());
  }

  /// Rewrites the header, since only the channels show whether a file keeps to a profile.
  void set_profile(const std::string& profile) {
    if (profile.size() > longest_profile) throw std::logic_error{"the header has no room for that profile"};
    if (std::exchange(profile_, profile) != profile) file_.overwrite(magic.size(), header());
  }

  /// `level` is that of zstd.
  void write(const Chunk& chunk, int level) {
    const ByteView compressed = compress(chunk.records, level);
    const std::uint64_t start = file_.appended();
    const std::uint64_t compressed_size = compressed.size();
    const std::uint64_t size = chunk.records.size();
    Bytes fields;
    Output{fields}.write(chunk.times.start, chunk.times.end, size, crc_of(chunk.records), zstd_,
                         compressed_size);
    Bytes head;
    Output{head}.write(static_cast<std::uint8_t>(Opcode::chunk),
                       std::uint64_t{fields.size() + compressed_size}, ByteView{fields});
    file_.append(head);
    file_.append(compressed);

    const std::uint64_t end = file_.appended();
    Bytes indexes;
    std::map<std::uint16_t, std::uint64_t> index_offsets;
    for (const auto& [channel_id, entries] : chunk.indexes) {
      index_offsets[channel_id] = end + indexes.size();
      Output{indexes}.record(Opcode::message_index, channel_id, entries);
      message_counts_[channel_id] += entries.size();
    }
    file_.append(indexes);

    for (const Schema& schema : chunk.schemas) schema.write(schemas_.add());
    for (const Channel& channel : chunk.channels) channel.write(channels_.add());
    chunk_indexes_.add().record(Opcode::chunk_index, chunk.times.start, chunk.times.end, start, end - start,
                                index_offsets, std::uint64_t{indexes.size()}, zstd_, compressed_size, size);
    times_.add(chunk.times);
  }

  /// Writes the summary and the footer.
  void finish() {
    // The chunks have checksums, so the data section as a whole needs none.
    Bytes data_end;
    Output{data_end}.record(Opcode::data_end, std::uint32_t{0});
    file_.append(data_end);

    const std::uint64_t start = file_.appended();
    Bytes summary;
    Bytes offsets;
    Output out{summary};
    Group statistics = count();
    for (const Group* group : {&schemas_, &channels_, &statistics, &chunk_indexes_}) {
      if (group->records.empty()) continue;
      Output{offsets}.record(Opcode::summary_offset, group->records.front(),
                             std::uint64_t{start + summary.size()}, std::uint64_t{group->records.size()});
      out.write(ByteView{group->records});
    }
    const std::uint64_t offsets_start = start + summary.size();
    out.write(ByteView{offsets}, static_cast<std::uint8_t>(Opcode::footer),
              std::uint64_t{footer_size - record_prefix_size}, start, offsets_start);
    out.write(crc_of(summary), ByteView{magic});
    file_.append(summary);
  }

 private:
  /// That of ROS 2 is the longest that the MCAP registry has.
  static constexpr std::size_t longest_profile = 4;

  /// The summary's records of one opcode.
  struct Group {
    Output add() {
      ++count;
      return Output{records};
    }

    Bytes records;
    std::uint32_t count = 0;
  };

  /// Its size is constant, since the profile takes the place of spaces after the library's name.
  Bytes header() const {
    Bytes bytes;
    Output{bytes}.record(Opcode::header, profile_, library_.substr(0, library_.size() - profile_.size()));
    return bytes;
  }

  ByteView compress(ByteView records, int level) {
    compressed_.resize(std::max(compressed_.size(), ZSTD_compressBound(records.size())));
    const std::size_t size = ZSTD_compressCCtx(context_.get(), compressed_.data(), compressed_.size(),
                                               records.data(), records.size(), level);
    if (ZSTD_isError(size) != 0) throw std::runtime_error{ZSTD_getErrorName(size)};
    return ByteView{compressed_}.first(size);
  }

  Group count() const {
    constexpr std::uint32_t attachments = 0;
    constexpr std::uint32_t metadata = 0;
    std::uint64_t messages = 0;
    for (const auto& [channel_id, of_channel] : message_counts_) messages += of_channel;
    Group statistics;
    statistics.add().record(Opcode::statistics, messages, static_cast<std::uint16_t>(schemas_.count),
                            channels_.count, attachments, metadata, chunk_indexes_.count, times_.start,
                            times_.end, message_counts_);
    return statistics;
  }

  const std::string zstd_ = "zstd";
  File& file_;
  std::string library_;
  std::string profile_;
  std::unique_ptr<ZSTD_CCtx, decltype(&ZSTD_freeCCtx)> context_{ZSTD_createCCtx(), ZSTD_freeCCtx};
  Bytes compressed_;
  Group schemas_;
  Group channels_;
  Group chunk_indexes_;
  std::map<std::uint16_t, std::uint64_t> message_counts_;
  TimeRange times_;
};

}  // namespace rtpskit::mcap
