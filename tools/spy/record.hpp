#pragma once

#include "key_hash.hpp"
#include "mcap/background_writer.hpp"
#include "recording.hpp"
#include "typed_tap.hpp"

namespace rtpskit::spy {

/// Copies each change into a chunk, and hands the chunks to the thread that writes the file. It acknowledges
/// samples whatever the disk does, so a slow disk costs samples of the recording, and holds no writer up.
class Recorder {
 public:
  Recorder(Session& session, mcap::File& file)
      : session_{session},
        request_{session.request},
        file_{file, fmt::format("{} {}", spy_name, RTPSKIT_VERSION)},
        tap_{session,
             {.topics = request_.topics, .is_reliable = !request_.best_effort, .reads_history = true}} {
    tap_.on_writer = [this](const std::shared_ptr<TappedWriter>& writer) {
      sources_[writer.get()].writer = writer;
    };
    tap_.on_arrival = [this](const Arrival& arrival) { store(sources_.at(arrival.writer.get()), arrival); };
  }

  void run() {
    tap_.run([this] {
      const Duration now = session_.elapsed();
      if (now >= chunk_deadline_) submit_chunk();
      if (now >= next_progress_) print_progress();
      return !file_.has_failed();
    });
    submit_chunk();
    file_.finish();
    print_totals();
  }

 private:
  static constexpr std::size_t chunk_size = std::size_t{1} << 20U;
  /// With the loop's 100 ms and the disk's flush after 500 ms, a sample is on the disk within a second.
  static constexpr Duration longest_in_chunk = std::chrono::milliseconds{250};

  struct Count {
    void operator+=(const Count& more) {
      samples += more.samples;
      bytes += more.bytes;
      lost += more.lost;
      dropped += more.dropped;
    }

    Json json() const {
      return {{"samples", samples}, {"bytes", bytes}, {"lost", lost}, {"dropped", dropped}};
    }

    std::string text() const {
      return fmt::format("{}, {}, {} lost{}", count_of(samples, "sample"),
                         size_text(static_cast<double>(bytes)), lost,
                         dropped > 0 ? fmt::format(", {} dropped by the spy", dropped) : "");
    }

    std::uint64_t samples = 0;
    std::uint64_t bytes = 0;
    /// Never arrived.
    std::uint64_t lost = 0;
    /// Arrived, and found no room.
    std::uint64_t dropped = 0;
  };

  struct Source {
    std::shared_ptr<TappedWriter> writer;
    Count count{};
    /// Zero until its first change is stored.
    std::uint16_t channel_id = 0;
    /// What that channel has.
    std::shared_ptr<const xtypes::Type> type{};
    std::unique_ptr<KeyHasher> hasher{};
  };

  // Records.

  void store(Source& source, const Arrival& arrival) {
    const IncomingChange& change = arrival.change;
    const TappedWriter& writer = *source.writer;
    const bool is_keyed = has_key(writer.endpoint.guid.entity);
    const bool is_sample =
        change.kind == ChangeKind::alive || (change.has_sample() && writer.quirks.disposes_with_real_sample);
    if (!is_sample && !is_keyed) return;
    if (!has_room(source) || !has_channel(source)) {
      ++source.count.dropped;
      return;
    }
    chunk_deadline_ = std::min(chunk_deadline_, arrival.elapsed + longest_in_chunk);
    const std::uint64_t log_time = nanoseconds_in(epoch_ + arrival.elapsed);
    const mcap::Output out{chunk_.records};
    if (is_sample) {
      if (is_keyed && change.key_hash)
        InstanceRecord{source.channel_id, log_time, ChangeKind::alive, *change.key_hash}.write(out);
      chunk_.add(mcap::Message{
          source.channel_id, static_cast<std::uint32_t>(change.sequence_number.value), log_time,
          change.source_timestamp ? nanoseconds_in(*change.source_timestamp) : log_time, change.payload});
      source.count += {.samples = 1, .bytes = change.payload.size()};
    }
    if (is_keyed && change.kind != ChangeKind::alive) {
      InstanceRecord{source.channel_id, log_time, change.kind,
                     ended_instance(source, change).value_or(KeyHash{}),
                     change.key_only ? change.payload : ByteView{}}
          .write(out);
    }
    if (chunk_.records.size() >= chunk_size) submit_chunk();
  }

  static std::uint64_t nanoseconds_in(Timestamp time) {
    return static_cast<std::uint64_t>(time.time_since_epoch().count());
  }

  /// Only here is the writer's vendor known, on which the layout of a key depends.
  static std::optional<KeyHash> ended_instance(Source& source, const IncomingChange& change) {
    if (change.key_hash || source.type == nullptr) return change.key_hash;
    if (source.hasher == nullptr) source.hasher = std::make_unique<KeyHasher>(*source.type);
    if (!change.key_only) return source.hasher->of_sample(change.payload);
    const bool is_bare =
        source.writer->quirks.has_bare_key_payloads || source.type->extensibility == Extensibility::final;
    return is_bare ? source.hasher->of_bare_key(change.payload) : std::nullopt;
  }

  bool has_room(const Source& source) const {
    if (file_.backlog() < request_.buffer_bytes) return true;
    if (source.count.dropped == 0) {
      print_note(fmt::format("The disk is too slow and the buffer is full, so samples of {} are dropped.",
                             topic_label(source.writer->endpoint.topic_name)));
    }
    return false;
  }

  /// A channel cannot change, so a type that comes late takes a second one.
  bool has_channel(Source& source) {
    const TappedWriter& writer = *source.writer;
    if (source.channel_id != 0 && source.type == writer.found.type) return true;
    if (last_channel_id_ == std::numeric_limits<std::uint16_t>::max()) {
      if (source.channel_id == 0 && source.count.dropped == 0)
        print_note(fmt::format("Writer {} is dropped, since MCAP has no more channels.",
                               to_string(writer.endpoint.guid)));
      return source.channel_id != 0;
    }
    source.type = writer.found.type;
    if (source.type == nullptr)
      print_note(session_.no_type_note(writer.endpoint) + " Its bytes are recorded without it.");
    mcap::Channel channel = channel_for(writer.endpoint, source.type.get());
    const std::optional<mcap::Schema> schema = schema_for(writer.endpoint, source.type.get());
    channel.id = source.channel_id = ++last_channel_id_;
    channel.schema_id = schema ? id_of(*schema) : 0;
    chunk_.add(channel);
    is_all_ros_ = is_all_ros_ && schema && schema->encoding != "omgidl";
    return true;
  }

  std::uint16_t id_of(mcap::Schema schema) {
    const auto [known, is_new] =
        schema_ids_.try_emplace(std::pair{schema.name, schema.data}, schema_ids_.size() + 1);
    schema.id = static_cast<std::uint16_t>(known->second);
    if (is_new) chunk_.add(schema);
    return schema.id;
  }

  void submit_chunk() {
    chunk_deadline_ = infinite;
    if (chunk_.records.empty()) return;
    const std::size_t size = chunk_.records.size();
    file_.submit(std::exchange(chunk_, {}), is_all_ros_ ? "ros2" : "");
    // The next one is likely to be as large.
    chunk_.records.reserve(size + size / 8);
  }

  // Reports.

  std::map<std::string_view, Count> counts() const {
    std::map<std::string_view, Count> by_topic;
    for (const auto& [address, source] : sources_) {
      const Tally& tally = source.writer->stream.total;
      Count& count = by_topic[source.writer->endpoint.topic_name];
      count += source.count;
      count.lost += tally.lost + tally.unseen;
    }
    return by_topic;
  }

  /// Prints the JSON if that is asked for, and otherwise returns the text.
  std::optional<std::string> report(const char* event) const {
    Count sum;
    Json topics = Json::array();
    for (const auto& [topic, count] : counts()) {
      sum += count;
      topics.emplace_back(Json{{"topic", topic}}).update(count.json());
    }
    const double seconds = seconds_in(session_.elapsed());
    if (!request_.json) {
      return fmt::format("{:.0f} s: {}; {} in {}", seconds, sum.text(),
                         size_text(static_cast<double>(file_.file_size())), printable(request_.file));
    }
    Json line{{"event", event}, {"seconds", seconds}, {"file_bytes", file_.file_size()}};
    line.update(sum.json());
    line["topics"] = std::move(topics);
    print_json(line);
    return std::nullopt;
  }

  void print_progress() {
    next_progress_ = session_.elapsed() + std::chrono::seconds{1};
    if (const auto text = report("progress")) print_status(*text);
  }

  void print_totals() const {
    const auto text = report("total");
    if (!text) return;
    print_status("");
    for (const auto& [topic, count] : counts())
      print_line(fmt::format("{}: {}", topic_label(topic), count.text()));
    print_line(*text);
  }

  Session& session_;
  const Request& request_;
  /// Log times count from here by the monotonic clock, so that a step of the wall clock does not upset
  /// `play`.
  Timestamp epoch_ = std::chrono::system_clock::now() - session_.elapsed();
  mcap::BackgroundWriter file_;
  mcap::Chunk chunk_;
  Duration chunk_deadline_ = infinite;
  Duration next_progress_ = std::chrono::seconds{1};
  std::map<const TappedWriter*, Source> sources_;
  std::map<std::pair<std::string, std::string>, std::size_t> schema_ids_;
  std::uint16_t last_channel_id_ = 0;
  bool is_all_ros_ = true;
  TypedTap tap_;
};

inline int record(Session& session) {
  const Request& request = session.request;
  // Past a limit on the file's size, the write then fails as on a full disk.
  (void)std::signal(SIGXFSZ, SIG_IGN);
  try {
    mcap::File file{request.file, O_WRONLY | O_CREAT | (request.overwrites ? O_TRUNC : O_EXCL)};
    Recorder{session, file}.run();
  } catch (const std::system_error& error) {
    if (error.code() != std::errc::file_exists) throw;
    throw std::runtime_error{request.file + " exists; name another file, or pass --force to overwrite it"};
  }
  return 0;
}

}  // namespace rtpskit::spy
