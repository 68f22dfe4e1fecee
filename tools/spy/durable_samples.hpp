#pragma once

#include <list>
#include "typed_tap.hpp"

namespace rtpskit::spy {

/// A copy of the histories of durable writers: what each would give a reader that joined now.
class DurableSamples {
 public:
  struct Sample {
    /// Its payload is the one below.
    Arrival arrival;
    std::vector<std::uint8_t> payload;
    /// Empty if it is unknown. The sample then replaces no other, since that may be of another instance.
    std::optional<KeyHash> instance;
  };

  explicit DurableSamples(std::size_t max_bytes) : max_bytes_{max_bytes} {}

  static bool is_durable(const TappedWriter& writer) {
    return writer.endpoint.qos.durability != DurabilityKind::volatile_;
  }

  /// A sample replaces the oldest of its instance beyond the writer's depth, and the end of an instance
  /// removes its samples. Past the limit, it is linear in the writers.
  void add(const Arrival& arrival, const std::optional<KeyHash>& instance) {
    History& history = histories_[arrival.writer];
    const Qos& qos = arrival.writer->endpoint.qos;
    if (arrival.change.kind != ChangeKind::alive) {
      while (instance && history.instances.contains(instance)) remove_oldest(history, instance);
    } else {
      const ByteView payload = arrival.change.payload;
      Sample& copy =
          history.samples.emplace_back(Sample{arrival, {payload.begin(), payload.end()}, instance});
      copy.arrival.change.payload = copy.payload;
      history.bytes += size_of(copy);
      bytes_ += size_of(copy);
      auto& of_instance = history.instances[instance];
      of_instance.push_back(std::prev(history.samples.end()));
      if (instance && qos.history == HistoryKind::keep_last &&
          std::cmp_greater(of_instance.size(), qos.depth))
        remove_oldest(history, instance);
    }
    while (bytes_ > max_bytes_) make_room();
  }

  /// In the order of their arrival, and valid until the next `add`. `now` is as `Session::elapsed`.
  std::vector<const Sample*> in_force(Duration now) const {
    std::vector<const Sample*> found;
    for (const auto& [writer, history] : histories_) {
      if (is_withdrawn(*writer)) continue;
      for (const Sample& sample : history.samples) {
        if (now - sample.arrival.elapsed < writer->endpoint.qos.lifespan) found.push_back(&sample);
      }
    }
    std::ranges::stable_sort(found, {}, [](const Sample* sample) { return sample->arrival.elapsed; });
    return found;
  }

 private:
  struct History {
    std::list<Sample> samples;
    /// The samples of each, oldest first.
    std::map<std::optional<KeyHash>, std::list<std::list<Sample>::iterator>> instances;
    std::size_t bytes = 0;
    bool has_overflowed = false;
  };

  /// With the nodes of the two lists and the map.
  static std::size_t size_of(const Sample& sample) { return 2 * sizeof(Sample) + sample.payload.size(); }

  /// Transient-local samples go with their writer. They are not erased at once, since it may be found again.
  static bool is_withdrawn(const TappedWriter& writer) {
    return writer.left && writer.endpoint.qos.durability == DurabilityKind::transient_local;
  }

  void remove_oldest(History& history, const std::optional<KeyHash>& instance) {
    const auto of_instance = history.instances.find(instance);
    const auto oldest = of_instance->second.front();
    history.bytes -= size_of(*oldest);
    bytes_ -= size_of(*oldest);
    history.samples.erase(oldest);
    of_instance->second.pop_front();
    if (of_instance->second.empty()) history.instances.erase(of_instance);
  }

  /// The largest history yields, so that a stream that keeps all does not displace a sample that was sent
  /// once.
  void make_room() {
    const auto yielding = std::ranges::max_element(histories_, {}, [](const auto& each) {
      return std::pair{is_withdrawn(*each.first), each.second.bytes};
    });
    auto& [writer, history] = *yielding;
    if (is_withdrawn(*writer)) {
      bytes_ -= history.bytes;
      histories_.erase(yielding);
      return;
    }
    if (!std::exchange(history.has_overflowed, true)) {
      print_note(fmt::format(
          "The durable samples pass {}, a quarter of --buffer, so new files lack the oldest of topic {}.",
          size_text(static_cast<double>(max_bytes_)), topic_label(writer->endpoint.topic_name)));
    }
    remove_oldest(history, history.samples.front().instance);
  }

  std::size_t max_bytes_;
  std::size_t bytes_ = 0;
  std::map<std::shared_ptr<TappedWriter>, History> histories_;
};

}  // namespace rtpskit::spy
