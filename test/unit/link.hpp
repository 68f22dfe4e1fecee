#pragma once

#include <algorithm>
#include <deque>
#include <map>
#include "samples.hpp"

/// Keep-all streams from one host to another, as fast as their writers take them.
struct LinkScene : TwoHosts {
  struct Stream {
    Stream(LinkScene& scene, std::size_t size, const WriterOptions& options)
        : writer{scene.a, "bulk" + std::to_string(scene.streams.size()), options},
          reader{scene.b, "bulk" + std::to_string(scene.streams.size())},
          sample{make_blob(size - 16)} {
      reader.on_sample([this, size](const Blob&, const SampleInfo&) { delivered += size; });
    }

    BlobWriter<> writer;
    BlobReader<> reader;
    Blob sample;
    std::size_t delivered = 0;
  };

  struct Outcome {
    /// Of samples.
    double bits_per_second = 0;
    /// The share of the payload that left, which had left before.
    double sent_twice = 0;
  };

  explicit LinkScene(const Faults& faults, std::uint64_t seed = 1) : TwoHosts{seed} {
    network.set_faults(faults);
    network.set_tap([this](const SimulatedDatagram& datagram) {
      wire::MessageReceiver receiver{datagram.bytes};
      while (const wire::Submessage* submessage = receiver.next()) {
        if (const auto* data = submessage->as<wire::Data>()) note(data->change, 0);
        if (const auto* part = submessage->as<wire::DataFrag>()) note(part->change, part->range.first.value);
      }
    });
  }
  LinkScene(const LinkScene&) = delete;
  LinkScene& operator=(const LinkScene&) = delete;
  ~LinkScene() { network.set_tap({}); }

  void add_stream(std::size_t size, const WriterOptions& options = {}) {
    Stream& stream = streams.emplace_back(*this, size, options);
    await_match(stream.writer, stream.reader);
  }

  /// Calls `tick` every millisecond.
  template <class Tick>
  Outcome run(Duration duration, Tick tick) {
    sent_ = sent_twice_ = 0;
    for (Stream& stream : streams) stream.delivered = 0;
    for (const Instant end = network.now() + duration; network.now() < end; network.run_for(1ms)) {
      for (Stream& stream : streams) {
        const auto batch = a.batch();
        while (stream.writer.write(stream.sample)) {
        }
      }
      tick();
    }
    double delivered = 0;
    for (const Stream& stream : streams) delivered += static_cast<double>(stream.delivered);
    return {8 * delivered / std::chrono::duration<double>{duration}.count(), sent_twice_ / sent_};
  }
  Outcome run(Duration duration) {
    return run(duration, [] {});
  }

  std::deque<Stream> streams;

 private:
  void note(const IncomingChange& change, std::uint64_t fragment) {
    if (is_builtin(change.writer.entity)) return;
    auto& furthest = furthest_[change.writer.entity];
    const std::pair position{change.sequence_number.value, fragment};
    sent_ += static_cast<double>(change.payload.size());
    if (position <= furthest) sent_twice_ += static_cast<double>(change.payload.size());
    furthest = std::max(furthest, position);
  }

  std::map<EntityId, std::pair<std::uint64_t, std::uint64_t>> furthest_;
  double sent_ = 0;
  double sent_twice_ = 0;
};
