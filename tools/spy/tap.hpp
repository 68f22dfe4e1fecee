#pragma once

#include "advice.hpp"
#include "partitions.hpp"
#include "ros_service.hpp"
#include "stream.hpp"

namespace rtpskit::spy {

struct TapOptions {
  /// As the user gave them. None stands for all, but those that ROS uses for its graph.
  std::vector<std::string> topics{};
  /// Only for a single topic.
  bool reads_services = false;
  /// Reliable writers are read reliably, and may then have to wait for the spy.
  bool is_reliable = false;
  /// What a durable writer has kept is read too.
  bool reads_history = false;
};

/// A writer that the spy reads.
struct TappedWriter {
  GraphEndpoint endpoint;
  VendorQuirks quirks;
  Stream stream;
  /// As `Session::elapsed`.
  Duration joined;
  std::optional<Duration> left{};
  /// `TypedTap` keeps these two.
  xtypes::FoundType found{xtypes::Lookup::pending};
  Duration next_lookup{};
};

/// Reads every writer of some topics, with a reader for each kind of writer: type, key, ownership and so on.
///
/// Unless the options say otherwise the readers are best-effort, so that no writer waits for them. Only a
/// reliable reader is sure to get a durable writer's history, so for that one is made, and withdrawn once it
/// has caught up.
class Tap {
 public:
  Tap(Session& session, TapOptions options)
      : session_{session}, options_{std::move(options)}, without_writer_{options_.topics} {
    session.on_endpoint = [this](const EndpointEvent& event) { follow(event); };
    session.on_participant = [this](const ParticipantEvent& /*event*/) { follow_service(); };
  }

  /// `goes_on` is as for `Session::run`.
  void run(const std::function<bool()>& goes_on) {
    Adviser adviser{session_};
    adviser.topics_without_writer = [this] { return without_writer_; };
    adviser.run([&] {
      review_sources();
      return goes_on();
    });
    for (auto& [guid, source] : sources_) {
      if (source.writer->left) source.writer->stream.note_end();
    }
    std::uint64_t too_large = 0;
    for (const auto& reader : readers_) too_large += reader->status().too_large;
    if (too_large > 0) {
      print_note(fmt::format("{} passed the limit of {} MiB.", count_of(too_large, "sample"),
                             default_max_sample_bytes >> 20U));
    }
  }

  /// Once for each writer, before its changes. It must not make or destroy an endpoint.
  std::function<void(const std::shared_ptr<TappedWriter>&)> on_writer = [](const auto&...) {};
  /// Each once, in its writer's order. It may be a sample, the end of an instance, or a marker.
  std::function<void(const std::shared_ptr<TappedWriter>&, const IncomingChange&)> on_change =
      [](const auto&...) {};

 private:
  /// A history that has not advanced for this long is taken to be whole. Its last changes may have expired,
  /// and a best-effort writer does not say where it ends.
  static constexpr Duration history_patience = std::chrono::seconds{3};
  /// The reader of a history stays this much longer, since it may be about to deliver a sample that the
  /// best-effort reader has passed over.
  static constexpr Duration handover_time = std::chrono::milliseconds{500};
  static constexpr Duration review_period = std::chrono::milliseconds{100};

  /// A feature that takes changes before they are decoded or kept. It requests an ownership without enforcing
  /// it, so that writers that do not own an instance are shown too.
  struct Eavesdropping {
    Tap* tap = nullptr;
    Qos qos;
    std::string user_data;

    template <class Traits>
    class InReader final : ReaderPart {
     public:
      InReader(ReaderHost host, const ReaderOptions& /*options*/, const Eavesdropping& settings)
          : tap_{*settings.tap}, qos_{settings.qos}, user_data_{settings.user_data} {
        host.add(*this);
      }

     private:
      void describe(EndpointData& data) const override {
        data.qos.ownership = qos_.ownership;
        data.user_data = bytes_of(user_data_);
      }

      /// A writer's first changes may come before the graph's event for it.
      void on_match(Proxy& writer, const EndpointData& remote, bool /*is_new*/) override {
        tap_.source_for(remote, *writer.peer->quirks);
      }

      void on_submessage(Proxy& writer, const wire::Submessage& submessage, Instant /*now*/) override {
        Source* source = tap_.source_heard_through(qos_, writer.guid());
        if (source == nullptr) return;
        Stream& stream = source->writer->stream;
        if (const auto* fragment = submessage.as<wire::DataFrag>()) {
          stream.note_fragment(*fragment);
          source->has_advanced = true;
        }
        if (const auto* heartbeat = submessage.as<wire::Heartbeat>()) stream.note_heartbeat(*heartbeat);
      }

      Staging stage(Proxy& /*writer*/, const IncomingChange& change) override {
        if (Source* source = tap_.source_heard_through(qos_, change.writer)) tap_.receive(*source, change);
        return Staging::taken;
      }

      Tap& tap_;
      Qos qos_;
      std::string user_data_;
    };
  };

  struct Source {
    std::shared_ptr<TappedWriter> writer;
    /// A reader that requests less is ignored, since it would run ahead of the repairs and the history.
    Qos least{};
    SequenceNumber highest{};
    std::shared_ptr<ReaderCore> history_reader{};
    /// When that is withdrawn, unless the history advances.
    Duration history_deadline{};
    bool has_advanced = false;
  };

  // Changes.

  Source& source_for(const EndpointData& writer, const VendorQuirks& quirks) {
    if (const auto known = sources_.find(writer.guid); known != sources_.end()) {
      TappedWriter& tapped = *known->second.writer;
      if (!tapped.left) return known->second;
      // This may be a hook of that very reader, in which it must not be destroyed.
      retired_readers_.push_back(std::move(known->second.history_reader));
      if (tapped.endpoint == GraphEndpoint{writer}) {
        tapped.left.reset();
        tapped.stream.note_return();
        return known->second = {known->second.writer, qos_for(writer, options_.reads_history)};
      }
    }
    const Qos least = qos_for(writer, options_.reads_history);
    const auto tapped = std::make_shared<TappedWriter>(
        TappedWriter{GraphEndpoint{writer}, quirks, Stream{writer.qos, least}, session_.elapsed()});
    on_writer(tapped);
    return sources_[writer.guid] = {tapped, least};
  }

  Source* source_heard_through(const Qos& reader, const Guid& writer) {
    const auto found = sources_.find(writer);
    if (found == sources_.end()) return nullptr;
    const Qos& least = found->second.least;
    return reader.reliability >= least.reliability && reader.durability >= least.durability ? &found->second
                                                                                            : nullptr;
  }

  /// A writer may match several of the readers.
  void receive(Source& source, const IncomingChange& change) const {
    if (change.sequence_number <= source.highest) return;
    source.highest = change.sequence_number;
    source.has_advanced = true;
    source.writer->stream.note_arrived(change);
    on_change(source.writer, change);
  }

  void review_sources() {
    const Duration now = session_.elapsed();
    if (now < next_review_) return;
    next_review_ = now + review_period;
    retired_readers_.clear();
    for (auto at = sources_.begin(); at != sources_.end();) {
      TappedWriter& writer = *at->second.writer;
      if (at->second.history_reader != nullptr) review_history(at->second, now);
      // Until then a reliable reader may still deliver changes of a writer that has left.
      const bool is_gone = writer.left && now > *writer.left + ReaderTiming{}.writer_return_timeout;
      if (is_gone) writer.stream.note_end();
      at = is_gone ? sources_.erase(at) : std::next(at);
    }
  }

  void review_history(Source& source, Duration now) const {
    if (source.least.durability == DurabilityKind::volatile_) {
      if (now >= source.history_deadline) source.history_reader.reset();
      return;
    }
    const bool is_reliable = source.least.reliability == ReliabilityKind::reliable;
    if (std::exchange(source.has_advanced, false) && is_reliable)
      source.history_deadline = now + history_patience;
    if (!source.writer->stream.has_history() && now < source.history_deadline) return;
    source.least = qos_for(source.writer->endpoint, false);
    source.history_deadline = now + handover_time;
  }

  // Discovery.

  bool is_wanted(std::string_view topic) const {
    const auto means_it = [topic](const std::string& asked) { return is_meant(asked, topic); };
    return options_.topics.empty() ? topic != ros2::detail::graph_topic
                                   : std::ranges::any_of(options_.topics, means_it);
  }

  void follow(const EndpointEvent& event) {
    const GraphEndpoint& writer = event.endpoint;
    if (!writer.is_writer()) return;
    const auto service = service_topic_of(writer.topic_name);
    if (service && options_.reads_services) {
      if (is_wanted(writer.topic_name) && !service_) service_.emplace(service->name, session_.whole_graph());
      follow_service();
    }
    if (!is_wanted(writer.topic_name)) return;
    const bool is_first = std::erase_if(without_writer_, [&](const std::string& asked) {
                            return is_meant(asked, writer.topic_name);
                          }) > 0;
    if (service && !options_.reads_services) {
      if (is_first) {
        print_note(fmt::format(
            "{0} is a service, and is left out. With ROS's service introspection on, {0}/_service_event has "
            "its calls.",
            service->name));
      }
    } else if (event.change == GraphChange::lost) {
      if (const auto known = sources_.find(writer.guid); known != sources_.end())
        known->second.writer->left = session_.elapsed();
    } else if (reads_requests_ || !carries_requests(writer.topic_name)) {
      listen_to(writer);
    }
  }

  /// Withdraws the readers that would disturb the requested service, and makes them again once they would
  /// not.
  void follow_service() {
    if (!service_) return;
    const std::string& requests = service_->request_topic();
    const std::string obstacle = is_wanted(requests) ? service_->request_obstacle() : "";
    const bool has_changed = std::exchange(reads_requests_, obstacle.empty()) != obstacle.empty();
    std::erase_if(readers_, [&, is_gone = service_->is_gone()](const auto& reader) {
      const std::string_view topic = reader->description().topic_name;
      return is_gone ? service_topic_of(topic).has_value() : !reads_requests_ && topic == requests;
    });
    if (!has_changed) return;
    if (!reads_requests_) return print_note(obstacle);
    for (const GraphEndpoint& writer : service_->request_writers()) listen_to(writer);
  }

  // Readers.

  void listen_to(const GraphEndpoint& writer) {
    Source& source = source_for(writer, quirks_of(session_.participants().at(writer.guid.prefix)));
    const Qos lasting = qos_for(writer, options_.reads_history && options_.is_reliable);
    const auto fits_it = [&](const auto& reader) { return fits(*reader, writer, lasting); };
    if (std::ranges::none_of(readers_, fits_it)) {
      withdraw_idle_readers();
      auto reader = make_reader_for(writer, lasting);
      if (reader == nullptr) return;
      readers_.push_back(std::move(reader));
    }
    if (source.least.durability == lasting.durability || source.history_reader != nullptr) return;
    const auto shared = std::ranges::find_if(sources_, [&](const auto& other) {
      return other.second.history_reader && fits(*other.second.history_reader, writer, source.least);
    });
    source.history_reader =
        shared != sources_.end() ? shared->second.history_reader : make_reader_for(writer, source.least);
    source.history_deadline = session_.elapsed() + history_patience;
  }

  /// Idle readers are kept within reason: a writer that restarts is then heard from its first sample.
  void withdraw_idle_readers() {
    constexpr std::ptrdiff_t most = 32;
    const auto is_idle = [](const auto& reader) { return reader->matched() == 0; };
    if (std::ranges::count_if(readers_, is_idle) < most) return;
    // A reader may be so new that it has yet to match the writer for which it was made.
    std::erase_if(readers_, [&](const auto& reader) {
      return is_idle(reader) &&
             std::ranges::none_of(session_.whole_graph().pairs_with(GraphEndpoint{reader->description()}),
                                  &GraphPair::matches);
    });
  }

  Qos qos_for(const EndpointData& writer, bool with_history) const {
    Qos qos{.ownership = writer.qos.ownership};
    // A service's replies and requests never wait for the spy, even if the user would allow it.
    if (service_topic_of(writer.topic_name)) return qos;
    if (with_history) qos.durability = std::min(writer.qos.durability, DurabilityKind::transient_local);
    if (options_.is_reliable || qos.durability != DurabilityKind::volatile_)
      qos.reliability = writer.qos.reliability;
    return qos;
  }

  static bool fits(const ReaderCore& reader, const GraphEndpoint& writer, const Qos& wanted) {
    const EndpointData own = reader.description();
    return own.topic_name == writer.topic_name && own.qos.reliability == wanted.reliability &&
           own.qos.durability == wanted.durability && GraphPair{writer, GraphEndpoint{own}}.matches();
  }

  /// Null if none can fit.
  std::shared_ptr<ReaderCore> make_reader_for(const GraphEndpoint& writer, const Qos& qos) {
    std::string obstacle;
    try {
      auto reader = has_key(writer.guid.entity) ? make_reader<KeyedRaw<>>(writer, qos)
                                                : make_reader<Raw<>>(writer, qos);
      if (fits(*reader, writer, qos)) return reader;
      obstacle = "no reader fits " + qos_text(writer);
    } catch (const SetupError& error) {
      obstacle = to_string(error.error());
    }
    print_note(fmt::format("Writer {} cannot be read: {}", to_string(writer.guid), obstacle));
    return nullptr;
  }

  template <class Sample>
  std::shared_ptr<ReaderCore> make_reader(const GraphEndpoint& writer, const Qos& qos) {
    const auto partitions = partitions_for(writer);
    return std::make_shared<Reader<Sample, RuntimeHistory, RuntimeReliability, Udp, Eavesdropping>>(
        session_.node, writer.topic_name,
        ReaderOptions{.type_name = writer.type_name,
                      .partitions = {partitions[0], partitions[1]},
                      .latency_budget = infinite},
        RuntimeHistory{.durability = qos.durability}, RuntimeReliability{qos.reliability},
        Eavesdropping{this, qos, user_data_for(writer.topic_name)});
  }

  Session& session_;
  TapOptions options_;
  std::vector<std::string> without_writer_;
  /// Set once a writer of the requested topic has shown it to be a ROS service's.
  std::optional<RosService> service_;
  bool reads_requests_ = true;
  Duration next_review_{};
  std::map<Guid, Source> sources_;
  std::vector<std::shared_ptr<ReaderCore>> readers_;
  std::vector<std::shared_ptr<ReaderCore>> retired_readers_;
};

}  // namespace rtpskit::spy
