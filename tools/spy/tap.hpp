#pragma once

#include "advice.hpp"
#include "partitions.hpp"
#include "ros_service.hpp"

namespace rtpskit::spy {

/// Reads every writer of the requested topic, with a reader for each kind of writer: type, key, ownership and
/// so on. Unless the request says otherwise they are best-effort, so that no writer ever waits for them.
class Tap {
 public:
  explicit Tap(Session& session) : session_{session} {
    session.on_endpoint = [this](const EndpointEvent& event) { follow(event); };
    session.on_participant = [this](const ParticipantEvent& /*event*/) { follow_service(); };
  }

  /// `goes_on` is as for `Session::run`.
  void run(const std::function<bool()>& goes_on) {
    Adviser adviser{session_};
    adviser.awaits_writer = [this] { return !has_seen_writer_; };
    adviser.run(goes_on);
    std::uint64_t too_large = 0;
    for (const auto& reader : readers_) too_large += reader->status().too_large;
    if (too_large > 0) {
      print_note(fmt::format("{} passed the limit of {} MiB.", count_of(too_large, "sample"),
                             default_max_sample_bytes >> 20U));
    }
  }

  std::function<void(const GraphEndpoint& writer, bool is_present)> on_writer;
  /// Each once, in its writer's order. It may be a sample, the end of an instance, or a marker.
  std::function<void(const IncomingChange&)> on_change;
  /// A fragment has come, though its whole change may never.
  std::function<void(const Guid& writer, const wire::DataFrag&)> on_fragment = [](const auto&...) {};

 private:
  /// A feature that takes changes before they are decoded or kept. It requests an ownership without enforcing
  /// it, so that writers that do not own an instance are shown too.
  struct Eavesdropping {
    Tap* tap = nullptr;
    OwnershipKind ownership = OwnershipKind::shared;
    std::string user_data;

    template <class Traits>
    class InReader final : ReaderPart {
     public:
      InReader(ReaderHost host, const ReaderOptions& /*options*/, const Eavesdropping& settings)
          : host_{host}, tap_{*settings.tap}, ownership_{settings.ownership}, user_data_{settings.user_data} {
        host.add(*this);
      }

     private:
      void describe(EndpointData& data) const override {
        data.qos.ownership = ownership_;
        data.user_data = bytes_of(user_data_);
      }

      void on_submessage(Proxy& writer, const wire::Submessage& submessage, Instant /*now*/) override {
        if (const auto* fragment = submessage.as<wire::DataFrag>())
          tap_.on_fragment(writer.guid(), *fragment);
      }

      Staging stage(Proxy& /*writer*/, const IncomingChange& change) override {
        tap_.receive(host_.reader(), change);
        return Staging::taken;
      }

      ReaderHost host_;
      Tap& tap_;
      OwnershipKind ownership_;
      std::string user_data_;
    };
  };

  struct Source {
    SequenceNumber highest;
    /// Set where a lesser reader that matches too would run ahead of the repairs and the history.
    const ReaderCore* only_through = nullptr;
  };

  /// A writer may match several of the readers.
  void receive(const ReaderCore& reader, const IncomingChange& change) {
    auto& [highest, only_through] = sources_[change.writer];
    if (change.sequence_number <= highest || (only_through != nullptr && only_through != &reader)) return;
    highest = change.sequence_number;
    on_change(change);
  }

  void follow(const EndpointEvent& event) {
    const GraphEndpoint& writer = event.endpoint;
    if (!writer.is_writer()) return;
    const bool is_wanted = is_meant(session_.request.topic, writer.topic_name);
    if (const auto service = service_topic_of(writer.topic_name)) {
      if (is_wanted && !service_) service_.emplace(service->name, session_.whole_graph());
      follow_service();
    }
    if (!is_wanted) return;
    has_seen_writer_ = true;
    if (event.change != GraphChange::changed) on_writer(writer, event.change == GraphChange::discovered);
    if (event.change == GraphChange::lost) {
      sources_.erase(writer.guid);
    } else if (reads_requests_ || !carries_requests(writer.topic_name)) {
      listen_to(writer);
    }
  }

  /// Withdraws the readers that would disturb the requested service, and makes them again once they would
  /// not.
  void follow_service() {
    if (!service_) return;
    const std::string& requests = service_->request_topic();
    const std::string obstacle =
        is_meant(session_.request.topic, requests) ? service_->request_obstacle() : "";
    const bool has_changed = std::exchange(reads_requests_, obstacle.empty()) != obstacle.empty();
    std::erase_if(readers_, [&, is_gone = service_->is_gone()](const auto& reader) {
      const std::string_view topic = reader->description().topic_name;
      return is_gone ? service_topic_of(topic).has_value() : !reads_requests_ && topic == requests;
    });
    if (!has_changed) return;
    if (!reads_requests_) return print_note(obstacle);
    for (const GraphEndpoint& writer : service_->request_writers()) listen_to(writer);
  }

  void listen_to(const GraphEndpoint& writer) {
    const auto known =
        std::ranges::find_if(readers_, [&](const auto& reader) { return fits(*reader, writer); });
    const ReaderCore* reader = known != readers_.end() ? known->get() : add_reader_for(writer);
    if (qos_for(writer).reliability == ReliabilityKind::reliable) sources_[writer.guid].only_through = reader;
  }

  Qos qos_for(const GraphEndpoint& writer) const {
    Qos qos{.ownership = writer.qos.ownership};
    // A service's replies and requests never wait for the spy, even if the user would allow it.
    if (session_.request.reliable && !service_topic_of(writer.topic_name)) {
      qos.reliability = writer.qos.reliability;
      qos.durability = std::min(writer.qos.durability, DurabilityKind::transient_local);
    }
    return qos;
  }

  bool fits(const ReaderCore& reader, const GraphEndpoint& writer) const {
    const GraphPair pair{writer, GraphEndpoint{reader.description()}};
    const Qos wanted = qos_for(writer);
    return pair.matches() && pair.reader.topic_name == writer.topic_name &&
           pair.reader.qos.reliability == wanted.reliability &&
           pair.reader.qos.durability == wanted.durability;
  }

  /// Null if none can fit.
  const ReaderCore* add_reader_for(const GraphEndpoint& writer) {
    // Idle readers are kept within reason: a writer that restarts is then heard from its first sample.
    if (readers_.size() >= 32)
      std::erase_if(readers_, [](const auto& reader) { return reader->matched() == 0; });
    std::string obstacle;
    try {
      auto reader =
          has_key(writer.guid.entity) ? make_reader<KeyedRaw<>>(writer) : make_reader<Raw<>>(writer);
      if (fits(*reader, writer)) return readers_.emplace_back(std::move(reader)).get();
      obstacle = "no reader fits " + qos_text(writer);
    } catch (const SetupError& error) {
      obstacle = to_string(error.error());
    }
    print_note(fmt::format("Writer {} cannot be read: {}", to_string(writer.guid), obstacle));
    return nullptr;
  }

  template <class Sample>
  std::shared_ptr<ReaderCore> make_reader(const GraphEndpoint& writer) {
    const auto partitions = partitions_for(writer);
    const Qos qos = qos_for(writer);
    return std::make_shared<Reader<Sample, RuntimeHistory, RuntimeReliability, Udp, Eavesdropping>>(
        session_.node, writer.topic_name,
        ReaderOptions{.type_name = writer.type_name,
                      .partitions = {partitions[0], partitions[1]},
                      .latency_budget = infinite},
        RuntimeHistory{.durability = qos.durability}, RuntimeReliability{qos.reliability},
        Eavesdropping{this, qos.ownership, user_data_for(writer.topic_name)});
  }

  Session& session_;
  bool has_seen_writer_ = false;
  /// Set once a writer of the requested topic has shown it to be a ROS service's.
  std::optional<RosService> service_;
  bool reads_requests_ = true;
  std::map<Guid, Source> sources_;
  std::vector<std::shared_ptr<ReaderCore>> readers_;
};

}  // namespace rtpskit::spy
