#pragma once

#include "advice.hpp"
#include "key_hash.hpp"
#include "mcap/reader.hpp"
#include "raw_writer.hpp"
#include "recording.hpp"

namespace rtpskit::spy {

/// Publishes a recording again, with a writer for each that was recorded. All are made at the start, so that
/// their readers have matched by the first sample.
class Player {
 public:
  explicit Player(Session& session) : session_{session} {}

  int run() {
    std::vector<OutletsById> channels;
    channels.reserve(session_.request.files_to_play.size());
    for (const std::string& path : session_.request.files_to_play) channels.push_back(open_channels_of(path));
    if (outlets_.empty() && has_failed_) return 1;
    std::vector<RawWriter*> writers;
    writers.reserve(outlets_.size());
    for (auto& [announcement, outlet] : outlets_) writers.push_back(&*outlet.writer);
    if (!writers.empty() && await_readers(session_, writers) == 0)
      print_note(fmt::format("No reader matches yet. `{} why TOPIC` tells why.", spy_name));

    for (std::size_t index = 0; index < channels.size() && !has_stopped_; ++index) {
      by_channel_ = std::move(channels[index]);
      play_file(session_.request.files_to_play[index]);
    }
    await_acknowledgements();
    print_totals();
    return has_failed_ ? 1 : 0;
  }

 private:
  /// The writer that stands for a recorded one.
  struct Outlet {
    explicit Outlet(RecordedWriter model) : recorded{std::move(model)} {}

    RecordedWriter recorded;
    std::optional<RawWriter> writer;
    std::optional<KeyHasher> hasher;
    std::uint64_t samples = 0;
    std::uint64_t refused = 0;
    /// The `sequence` of the latest message that was played, and of the last one in earlier files.
    std::uint32_t latest = 0;
    std::uint32_t in_earlier_files = 0;
  };
  using OutletsById = std::map<std::uint16_t, Outlet*>;

  void complain(const std::string& text) {
    print_note(text);
    has_failed_ = true;
  }

  OutletsById open_channels_of(const std::string& path) {
    const mcap::Reader::Channels channels = mcap::Reader{path}.channels([] { return is_stopping == 0; });
    OutletsById by_id;
    // A writer's later channel has its type, if either does.
    std::for_each(channels.rbegin(), channels.rend(), [&](const auto& each) { open(each.second, by_id); });
    return by_id;
  }

  void open(const mcap::Channel& channel, OutletsById& by_id) {
    const auto refuse = [&](std::string_view cause) {
      complain(fmt::format("Channel {} of topic {} is left out: {}.", channel.id, asked_label(channel.topic),
                           cause));
      std::erase_if(outlets_, [](const auto& each) { return !each.second.writer; });
    };
    try {
      const RecordedWriter recorded{channel};
      Outlet& outlet = outlets_.try_emplace(channel.metadata.at(announcement_key), recorded).first->second;
      if (!outlet.writer) open_writer(outlet);
      by_id[channel.id] = &outlet;
    } catch (const mcap::Malformed& problem) {
      refuse(problem.what());
    } catch (const SetupError& error) {
      refuse(to_string(error.error()));
    }
  }

  void open_writer(Outlet& outlet) {
    const RecordedWriter& recorded = outlet.recorded;
    const EndpointData& model = recorded.endpoint;
    PartitionNames partitions;
    if (model.partitions.any_of([&](std::string_view name) { return !partitions.push_back(name); }))
      throw mcap::Malformed{fmt::format("it has more than {} partitions", PartitionNames::max_size())};
    outlet.writer.emplace(
        session_, model, partitions,
        PayloadTranscoding{recorded.type.get(), recorded.dialect, model.qos.falls_back_to_xcdr1},
        recorded.is_type_as_announced ? recorded.type.get() : nullptr);
    if (recorded.type != nullptr && has_key(model.guid.entity))
      outlet.hasher.emplace(*recorded.type, recorded.dialect);
    if (model.qos.durability > DurabilityKind::transient_local) {
      print_note(fmt::format("Topic {} was {}, and is played as transient-local.",
                             topic_label(model.topic_name), to_string(QosPolicyId::durability, model)));
    }
  }

  void play_file(const std::string& path) {
    for (auto& [announcement, outlet] : outlets_) outlet.in_earlier_files = outlet.latest;
    file_start_.reset();
    mcap::Reader file{path};
    // Samples that are due together share datagrams. The wait for a later one sends them.
    const auto batch = session_.node.batch();
    file.read([this](mcap::Opcode opcode, mcap::Input content) { return play(opcode, content); },
              [this](const std::string& damage) { complain(printable(damage) + '.'); });
    if (file.is_finished() || has_stopped_) return;
    print_note(
        fmt::format("{} was cut short. It has been played up to byte {}, where its last whole record ends.",
                    printable(path), file.position()));
  }

  /// Each file of a split recording begins with the durable samples of those before it, all at one log time.
  bool is_repeated(const Outlet& outlet, const mcap::Message& message) const {
    return message.log_time == file_start_ && outlet.in_earlier_files != 0 &&
           message.sequence <= outlet.in_earlier_files &&
           outlet.recorded.endpoint.qos.durability != DurabilityKind::volatile_;
  }

  /// False once the session has ended.
  bool play(mcap::Opcode opcode, mcap::Input content) {
    const std::optional<KeyHash> instance = std::exchange(next_instance_, std::nullopt);
    if (opcode == mcap::Opcode::message) {
      const mcap::Message message = mcap::Message::read(content);
      if (!file_start_) file_start_ = message.log_time;
      publish(message.channel_id, message.log_time, [&](Outlet& outlet) {
        if (is_repeated(outlet, message)) return Error::none;
        outlet.latest = message.sequence;
        const auto written = outlet.writer->write(
            message.data, instance || !outlet.hasher ? instance : outlet.hasher->of_sample(message.data));
        if (written) ++outlet.samples;
        return written.error();
      });
    } else if (opcode == InstanceRecord::opcode) {
      const InstanceRecord record = InstanceRecord::read(content);
      if (record.kind == ChangeKind::alive) {
        next_instance_ = record.key_hash;
      } else {
        publish(record.channel_id, record.log_time, [&](Outlet& outlet) {
          return outlet.writer->end_instance(record.kind, record.key, record.key_hash).error();
        });
      }
    }
    return !has_stopped_;
  }

  void publish(std::uint16_t channel_id, std::uint64_t log_time, const std::function<Error(Outlet&)>& write) {
    const auto found = by_channel_.find(channel_id);
    if (found == by_channel_.end()) {
      ++without_channel_;
      return;
    }
    Outlet& outlet = *found->second;
    has_stopped_ = !await(log_time);
    while (!has_stopped_) {
      const Error error = write(outlet);
      if (error == Error::none) return;
      if (error != Error::history_full && error != Error::too_many_instances) {
        if (outlet.refused++ == 0)
          complain(
              fmt::format("A change of topic {} cannot be written: {}.", topic_of(outlet), to_string(error)));
        return;
      }
      // A reliable reader is behind, and is waited for, as the recorded writer would have.
      if (!outlet.writer->remove_oldest())
        has_stopped_ = !session_.run_until(session_.elapsed() + std::chrono::milliseconds{1});
    }
  }

  bool await(std::uint64_t log_time) {
    if (!timetable_) {
      timetable_.emplace(session_);
      first_log_time_ = log_time;
    }
    // A sample that waited for its type stands behind later ones. It is due with them, and is no delay.
    latest_log_time_ = std::max(latest_log_time_, log_time);
    // A time from a file may be anything, and the sum must not overflow.
    constexpr std::uint64_t longest = std::uint64_t{1} << 60U;
    const Duration offset{std::min(latest_log_time_ - first_log_time_, longest)};
    if (offset >= next_progress_ && !session_.request.json) {
      print_status(fmt::format("{:.0f} s: {}", seconds_in(next_progress_), count_of(samples(), "sample")));
      next_progress_ = std::chrono::floor<std::chrono::seconds>(offset) + std::chrono::seconds{1};
    }
    return timetable_->await(offset);
  }

  void await_acknowledgements() {
    const Duration end = session_.elapsed() + discovery_time;
    for (auto& [announcement, outlet] : outlets_) {
      const Error error = outlet.writer->core().wait_acknowledged(end - session_.elapsed()).error();
      // Readers may come and go during a replay.
      if (error == Error::timed_out || error == Error::samples_replaced)
        complain(fmt::format("Not all samples of topic {} were delivered: {}.", topic_of(outlet),
                             to_string(error)));
    }
  }

  static std::string topic_of(const Outlet& outlet) {
    return topic_label(outlet.recorded.endpoint.topic_name);
  }

  std::uint64_t samples() const {
    std::uint64_t sum = 0;
    for (const auto& [announcement, outlet] : outlets_) sum += outlet.samples;
    return sum;
  }

  void print_totals() {
    if (without_channel_ > 0)
      complain(fmt::format("Left out {} whose channel is missing or unusable.",
                           count_of(without_channel_, "change")));
    const Duration delay = timetable_ ? timetable_->delay() : Duration{};
    if (delay > Duration::zero())
      print_note(fmt::format("The replay fell behind by {:.2f} s.", seconds_in(delay)));
    if (session_.request.json)
      return print_json({{"samples", samples()}, {"writers", outlets_.size()}, {"delay", seconds_in(delay)}});
    print_status("");
    print_line(
        fmt::format("Played {} of {}.", count_of(samples(), "sample"), count_of(outlets_.size(), "writer")));
  }

  Session& session_;
  /// By the recorded announcement, since a board that is flashed anew may give a GUID to another writer.
  std::map<std::string, Outlet> outlets_;
  /// These two are of the file that is being played.
  OutletsById by_channel_;
  std::optional<std::uint64_t> file_start_;
  std::optional<KeyHash> next_instance_;
  std::optional<Timetable> timetable_;
  std::uint64_t first_log_time_ = 0;
  std::uint64_t latest_log_time_ = 0;
  Duration next_progress_ = std::chrono::seconds{1};
  std::uint64_t without_channel_ = 0;
  bool has_stopped_ = false;
  bool has_failed_ = false;
};

inline int play(Session& session) { return Player{session}.run(); }

}  // namespace rtpskit::spy
