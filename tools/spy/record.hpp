#pragma once

#include "durable_samples.hpp"
#include "key_hash.hpp"
#include "mcap/background_writer.hpp"
#include "recording.hpp"
#include "typed_tap.hpp"

namespace rtpskit::spy {

/// Copies each change into a chunk, and hands the chunks to the thread that writes the file. It acknowledges
/// samples whatever the disk does, so a slow disk costs samples of the recording, and holds no writer up.
class Recorder {
 public:
  Recorder(Session& session, const mcap::FileSeries& files)
      : session_{session},
        request_{session.request},
        files_{files},
        disk_{files, fmt::format("{} {}", spy_name, RTPSKIT_VERSION)},
        tap_{session,
             {.topics = request_.topics, .is_reliable = !request_.best_effort, .reads_history = true}} {
    tap_.on_writer = [this](const std::shared_ptr<TappedWriter>& writer) {
      sources_[writer.get()].writer = writer;
    };
    tap_.on_arrival = [this](const Arrival& arrival) { receive(arrival); };
  }

  void run() {
    tap_.run([this] {
      const Duration now = session_.elapsed();
      if (now >= chunk_deadline_) submit_chunk();
      if (now >= next_progress_) {
        forget_ended_writers();
        print_progress();
      }
      return !disk_.has_failed();
    });
    submit_chunk();
    try {
      disk_.finish();
    } catch (const std::exception&) {
      print_totals();
      print_note(fmt::format("Of these, the last {} are not in the file.",
                             size_text(static_cast<double>(disk_.backlog()))));
      throw;
    }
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
    std::unique_ptr<KeyHasher> hasher{};
    bool is_noted_as_untyped = false;
  };

  struct Channel {
    /// Zero for none.
    std::uint16_t id = 0;
    std::shared_ptr<const xtypes::Type> type{};
  };

  /// What each file has anew, so that it is whole by itself.
  struct FileState {
    std::map<const Source*, Channel> channels;
    std::map<std::pair<std::string, std::string>, std::size_t> schema_ids;
    std::uint16_t last_channel_id = 0;
    bool is_all_ros = true;
    /// When its first change arrived.
    std::optional<Duration> start;
    /// Of its records before compression: all of them, and those that repeat durable samples.
    std::uint64_t bytes = 0;
    std::uint64_t repeated_bytes = 0;
  };

  // Files.

  void receive(const Arrival& arrival) {
    Source& source = sources_.at(arrival.writer.get());
    const bool is_keyed = has_key(source.writer->endpoint.guid.entity);
    if (!is_sample(arrival) && !is_keyed) return;
    const bool is_accepted = has_room(source);
    if (is_accepted && is_split_due(arrival.elapsed)) split(arrival.elapsed);
    if (!is_accepted || !store(source, arrival, arrival.elapsed)) {
      ++source.count.dropped;
    } else if (is_sample(arrival)) {
      source.count += {.samples = 1, .bytes = arrival.change.payload.size()};
    }
    // One that was dropped is in force all the same, and the next file has it.
    if (request_.splits() && DurableSamples::is_durable(*source.writer))
      durable_.add(arrival, is_keyed ? instance_of(source, arrival.change) : KeyHash{});
  }

  bool is_split_due(Duration now) const {
    if (!file_.start) return false;
    if (request_.split_period && now - *file_.start >= *request_.split_period) return true;
    // Durable samples that fill a file by themselves would otherwise be repeated for every new sample.
    return request_.split_bytes &&
           disk_.latest_file_size() + chunk_.records.size() >= *request_.split_bytes &&
           file_.bytes >= 2 * file_.repeated_bytes;
  }

  void split(Duration now) {
    submit_chunk();
    disk_.split();
    file_ = {};
    ++file_count_;
    // With their own log times, a file would seem to begin when the recording did.
    for (const DurableSamples::Sample* sample : durable_.in_force(now))
      store(sources_.at(sample->arrival.writer.get()), sample->arrival, now);
    file_.repeated_bytes = file_.bytes;
  }

  // Records.

  static bool is_sample(const Arrival& arrival) {
    return arrival.change.kind == ChangeKind::alive ||
           (arrival.change.has_sample() && arrival.writer->quirks.disposes_with_real_sample);
  }

  /// `logged` is as `Session::elapsed`. False if the file has no channel left for that writer.
  bool store(Source& source, const Arrival& arrival, Duration logged) {
    const std::size_t size_before = chunk_.records.size();
    const std::uint16_t channel_id = channel_of(source);
    if (channel_id == 0) return false;
    if (!file_.start) file_.start = logged;
    chunk_deadline_ = std::min(chunk_deadline_, logged + longest_in_chunk);
    const IncomingChange& change = arrival.change;
    const bool is_keyed = has_key(source.writer->endpoint.guid.entity);
    const std::uint64_t log_time = nanoseconds_in(epoch_ + logged);
    const mcap::Output out{chunk_.records};
    if (is_sample(arrival)) {
      if (is_keyed && change.key_hash)
        InstanceRecord{channel_id, log_time, ChangeKind::alive, *change.key_hash}.write(out);
      chunk_.add(mcap::Message{channel_id, static_cast<std::uint32_t>(change.sequence_number.value), log_time,
                               nanoseconds_in(change.source_timestamp.value_or(epoch_ + arrival.elapsed)),
                               change.payload});
    }
    if (is_keyed && change.kind != ChangeKind::alive) {
      InstanceRecord{channel_id, log_time, change.kind, instance_of(source, change).value_or(KeyHash{}),
                     change.key_only ? change.payload : ByteView{}}
          .write(out);
    }
    file_.bytes += chunk_.records.size() - size_before;
    if (chunk_.records.size() >= chunk_size) submit_chunk();
    return true;
  }

  static std::uint64_t nanoseconds_in(Timestamp time) {
    return static_cast<std::uint64_t>(time.time_since_epoch().count());
  }

  /// Only here is the writer's vendor known, on which the layout of a key depends.
  static std::optional<KeyHash> instance_of(Source& source, const IncomingChange& change) {
    const xtypes::Type* type = source.writer->found.type.get();
    if (change.key_hash || type == nullptr) return change.key_hash;
    if (source.hasher == nullptr)
      source.hasher = std::make_unique<KeyHasher>(*type, source.writer->quirks.cdr_dialect);
    if (!change.key_only) return source.hasher->of_sample(change.payload);
    const bool is_bare =
        source.writer->quirks.has_bare_key_payloads || type->extensibility == Extensibility::final;
    return is_bare ? source.hasher->of_bare_key(change.payload) : std::nullopt;
  }

  bool has_room(const Source& source) const {
    if (disk_.backlog() < request_.buffer_bytes) return true;
    if (source.count.dropped == 0) {
      print_note(fmt::format("The disk is too slow and the buffer is full, so samples of {} are dropped.",
                             topic_label(source.writer->endpoint.topic_name)));
    }
    return false;
  }

  /// A channel cannot change, so a type that comes late takes a second one. Zero if there is none.
  std::uint16_t channel_of(Source& source) {
    const TappedWriter& writer = *source.writer;
    Channel& current = file_.channels[&source];
    if (current.id != 0 && current.type == writer.found.type) return current.id;
    if (file_.last_channel_id == std::numeric_limits<std::uint16_t>::max()) {
      if (current.id == 0 && source.count.dropped == 0)
        print_note(fmt::format("Writer {} is dropped, since MCAP has no more channels.",
                               to_string(writer.endpoint.guid)));
      return current.id;
    }
    current = {++file_.last_channel_id, writer.found.type};
    if (current.type == nullptr && !std::exchange(source.is_noted_as_untyped, true))
      print_note(session_.no_type_note(writer.endpoint) + " Its bytes are recorded without it.");
    mcap::Channel channel = channel_for(writer.endpoint, current.type.get(), writer.quirks.cdr_dialect);
    const std::optional<mcap::Schema> schema = schema_for(writer.endpoint, current.type.get());
    channel.id = current.id;
    channel.schema_id = schema ? id_of(*schema) : 0;
    chunk_.add(channel);
    file_.is_all_ros = file_.is_all_ros && schema && schema->encoding != "omgidl";
    return current.id;
  }

  std::uint16_t id_of(mcap::Schema schema) {
    const auto [known, is_new] =
        file_.schema_ids.try_emplace(std::pair{schema.name, schema.data}, file_.schema_ids.size() + 1);
    schema.id = static_cast<std::uint16_t>(known->second);
    if (is_new) chunk_.add(schema);
    return schema.id;
  }

  void submit_chunk() {
    chunk_deadline_ = infinite;
    if (chunk_.records.empty()) return;
    const std::size_t size = chunk_.records.size();
    disk_.submit(std::exchange(chunk_, {}), file_.is_all_ros ? "ros2" : "");
    // The next one is likely to be as large.
    chunk_.records.reserve(size + size / 8);
  }

  // Reports.

  std::map<std::string_view, Count> counts() const {
    std::map<std::string_view, Count> by_topic{of_ended_writers_.begin(), of_ended_writers_.end()};
    for (const auto& [address, source] : sources_)
      by_topic[source.writer->endpoint.topic_name] += count_for(source);
    return by_topic;
  }

  static Count count_for(const Source& source) {
    const Tally& tally = source.writer->stream.total;
    Count count = source.count;
    count.lost += tally.lost + tally.unseen;
    return count;
  }

  /// A ring may run for months beside programs that restart.
  void forget_ended_writers() {
    std::erase_if(sources_, [this](const auto& each) {
      const Source& source = each.second;
      if (source.writer.use_count() > 1) return false;
      of_ended_writers_[std::string{source.writer->endpoint.topic_name}] += count_for(source);
      file_.channels.erase(&source);
      return true;
    });
  }

  std::string files_text() const {
    const std::string latest = printable(files_.path_of(file_count_));
    return file_count_ == 1 ? latest : fmt::format("{} files, up to {}", file_count_, latest);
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
                         size_text(static_cast<double>(disk_.written())), files_text());
    }
    Json line{
        {"event", event}, {"seconds", seconds}, {"files", file_count_}, {"file_bytes", disk_.written()}};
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
  /// For their names.
  const mcap::FileSeries& files_;
  mcap::BackgroundWriter disk_;
  FileState file_;
  std::uint64_t file_count_ = 1;
  mcap::Chunk chunk_;
  Duration chunk_deadline_ = infinite;
  Duration next_progress_ = std::chrono::seconds{1};
  std::map<const TappedWriter*, Source> sources_;
  /// By topic.
  std::map<std::string, Count> of_ended_writers_;
  DurableSamples durable_{request_.buffer_bytes / 4};
  TypedTap tap_;
};

inline int record(Session& session) {
  const Request& request = session.request;
  // Past a limit on the file's size, the write then fails as on a full disk.
  (void)std::signal(SIGXFSZ, SIG_IGN);
  const mcap::FileSeries files{{request.file, request.overwrites, request.splits(), request.kept_files}};
  if (const auto existing = request.overwrites ? std::nullopt : files.find_existing())
    throw std::runtime_error{*existing + " exists; name another file, or pass --force to overwrite it"};
  Recorder{session, files}.run();
  return 0;
}

}  // namespace rtpskit::spy
