#pragma once

#include <rtpskit/features/lifespan.hpp>
#include <rtpskit/features/liveliness.hpp>
#include <variant>
#include "payload_transcoding.hpp"
#include "session.hpp"

namespace rtpskit::spy {

/// A payload on a topic with a key. Unlike that of `KeyedRaw`, its hash does not travel with a sample, since
/// it may be unknown or in another form than a reader's. Each reader finds the key in the payload.
struct KeyedPayload : Raw<ByteView> {
  KeyHash key_hash;
};

}  // namespace rtpskit::spy

/// In the end of an instance, the payload is that of the key, or is empty.
template <>
struct rtpskit::Codec<rtpskit::spy::KeyedPayload> : Codec<Raw<ByteView>> {
  using Payload = spy::KeyedPayload;

  static KeyHash key_hash(const Payload& sample) { return sample.key_hash; }
  static Result<std::size_t> key_size(const Payload& key, Representation /*as*/) { return key.bytes.size(); }
  static void serialize_key(const Payload& key, Representation /*as*/, ByteSpan out) {
    std::ranges::copy(key.bytes, out.begin());
  }
  static Result<> deserialize_key(ByteView /*payload*/, Payload& /*sample*/) { return {}; }
};

namespace rtpskit::spy {

/// The one that a writer uses, or that suits a reader.
inline Representation representation_for(const Qos& qos) {
  return qos.representations.contains(Representation::xcdr1) ? Representation::xcdr1 : Representation::xcdr2;
}

/// A writer of payloads, all of whose announcement is chosen at run time. `pub` and `play` use it.
class RawWriter {
 public:
  /// Announces what `model` has, whose GUID only tells whether the topic has a key. In place of its type
  /// information it announces `type`, if any. It throws `SetupError`.
  RawWriter(Session& session, const EndpointData& model, const PartitionNames& partitions,
            const PayloadTranscoding& payloads, const xtypes::Type* type = nullptr)
      : writer_{has_key(model.guid.entity)
                    ? open<KeyedPayload>(session, model, partitions, payloads, type)
                    : open<Raw<ByteView>>(session, model, partitions, payloads, type)} {}
  RawWriter(const RawWriter&) = delete;
  RawWriter& operator=(const RawWriter&) = delete;
  ~RawWriter() = default;

  /// On a topic with a key, a sample without an `instance` replaces no other, since that may be of another.
  Result<SequenceNumber> write(ByteView payload, const std::optional<KeyHash>& instance) {
    if (const auto* keyless = std::get_if<0>(&writer_)) return (*keyless)->write({payload});
    may_replace_ = instance.has_value();
    return std::get<1>(writer_)->write({{payload}, instance.value_or(KeyHash{})});
  }

  Result<SequenceNumber> end_instance(ChangeKind kind, ByteView key, const KeyHash& instance) {
    const auto* keyed = std::get_if<1>(&writer_);
    if (keyed == nullptr) return Error::invalid_payload;
    may_replace_ = instance != KeyHash{};
    const KeyedPayload end{{key}, instance};
    if (kind == ChangeKind::disposed) return (*keyed)->dispose(end);
    return kind == ChangeKind::unregistered ? (*keyed)->unregister(end)
                                            : (*keyed)->dispose_and_unregister(end);
  }

  /// Makes room in a durable history, which acknowledgements do not. False unless all readers have the
  /// oldest.
  bool remove_oldest() {
    WriterCore& writer = core();
    return writer.is_delivered(writer.first()) && writer.remove_change(writer.first());
  }

  WriterCore& core() {
    return std::visit([](auto& writer) -> WriterCore& { return *writer; }, writer_);
  }

 private:
  struct History : RuntimeHistory {
    Admission admit(const Occupancy& history) const {
      return may_replace == nullptr || *may_replace ? RuntimeHistory::admit(history)
                                                    : KeepAll<>::admit(history);
    }

    /// Of the change that is being written.
    const bool* may_replace = nullptr;
  };

  /// The feature that announces those policies of the model for which a writer has nothing to do.
  struct Imitation {
    const EndpointData* model = nullptr;

    template <class Traits>
    class InWriter final : WriterPart {
     public:
      InWriter(WriterHost host, const WriterOptions& /*options*/, const Imitation& settings)
          : model_{*settings.model} {
        has_send_hooks = false;
        host.add(*this);
      }

     private:
      void describe(EndpointData& data) const override {
        Qos qos = model_.qos;
        qos.durability = data.qos.durability;
        qos.representations = data.qos.representations;
        qos.falls_back_to_xcdr1 = data.qos.falls_back_to_xcdr1;
        data.qos = qos;
        data.user_data = model_.user_data;
        data.topic_data = model_.topic_data;
        data.group_data = model_.group_data;
      }

      GraphEndpoint model_;
    };
  };

  template <class Sample>
  using WriterOf =
      Writer<Sample, History, RuntimeReliability, Udp, Lifespan, Liveliness, PayloadTranscoding, Imitation>;
  using Either =
      std::variant<std::unique_ptr<WriterOf<Raw<ByteView>>>, std::unique_ptr<WriterOf<KeyedPayload>>>;

  template <class Sample>
  Either open(Session& session, const EndpointData& model, const PartitionNames& partitions,
              const PayloadTranscoding& payloads, const xtypes::Type* type) const {
    const Qos& qos = model.qos;
    return std::make_unique<WriterOf<Sample>>(
        session.node, model.topic_name,
        WriterOptions{.type_name = model.type_name,
                      .partitions = partitions,
                      .representation = representation_for(qos),
                      .type = type},
        History{{qos.history, qos.depth, std::min(qos.durability, DurabilityKind::transient_local)},
                &may_replace_},
        RuntimeReliability{qos.reliability}, Lifespan{qos.lifespan},
        Liveliness{qos.liveliness, qos.liveliness_lease}, payloads, Imitation{&model});
  }

  bool may_replace_ = true;
  Either writer_;
};

/// Waits for the readers of those writers, since a sample that is written before a reader has matched would
/// miss it. Returns how many have.
inline std::size_t await_readers(Session& session, const std::vector<RawWriter*>& writers) {
  const Duration start = session.elapsed();
  std::size_t matched = 0;
  const auto has_all = [&] {
    std::size_t expected = 0;
    matched = 0;
    for (RawWriter* writer : writers) {
      const GraphEndpoint own{writer->core().description()};
      expected += static_cast<std::size_t>(
          std::ranges::count_if(session.whole_graph().pairs_with(own), &GraphPair::matches));
      matched += writer->core().matched();
    }
    return expected > 0 && matched >= expected;
  };
  for (Duration time = settling_time; session.run_until(start + time) && !has_all() && time < discovery_time;)
    time += std::chrono::milliseconds{50};
  return matched;
}

/// When a stream of samples is due. After a pause, such as Ctrl-Z or a slow reader, it does not catch up in a
/// burst: all that follows is later.
class Timetable {
 public:
  explicit Timetable(Session& session) : session_{session}, start_{session.elapsed()} {}

  /// Runs the session until `offset` after the start. False if that has ended.
  bool await(Duration offset) {
    constexpr Duration longest_lag = std::chrono::milliseconds{100};
    // A poll costs more than a small sample, so those that are overdue share one.
    constexpr Duration poll_period = std::chrono::milliseconds{1};
    const Duration due = start_ + delay_ + offset;
    if (const Duration now = session_.elapsed(); due <= now && now < next_poll_) return true;
    if (!session_.run_until(due)) return false;
    next_poll_ = session_.elapsed() + poll_period;
    delay_ = std::max(delay_, session_.elapsed() - longest_lag - start_ - offset);
    return true;
  }

  Duration delay() const { return delay_; }

 private:
  Session& session_;
  Duration start_;
  Duration delay_{};
  Duration next_poll_{};
};

}  // namespace rtpskit::spy
