#pragma once

#include <deque>
#include <random>
#include <stdexcept>
#include <string>
#include "pipe.hpp"

struct CostSample {
  std::uint32_t key = 0;
  std::uint32_t number = 0;
  std::vector<std::uint8_t> baggage;
};
BOOST_DESCRIBE_STRUCT(CostSample, (), (key, number, baggage))

template <>
struct rtpskit::Topic<CostSample> {
  static constexpr auto type_name = "cost::Sample";
  using key = Key<&CostSample::key>;
};

namespace cost {

using namespace std::chrono_literals;

struct Scenario {
  std::uint32_t topics = 1;
  /// These take turns, and the others are silent.
  std::uint32_t busy_topics = topics;
  std::uint32_t instances = 1;
  /// These take turns, and the others keep their first samples.
  std::uint32_t busy_instances = instances;
  /// Instead of in turn.
  bool at_random = false;
  /// Both ends keep this many samples of each instance, and nothing is taken. With 0 they keep all, and the
  /// reader has a callback.
  std::uint32_t depth = 0;
  std::size_t size = 32;
  /// Samples written between two turns of the loops. Several are written in a batch.
  std::uint32_t burst = 8;
  /// If set, each topic is written once in this time, and the loops turn at each deadline between.
  Duration period{};
};

/// Reliable topics from one participant to another, matched and with their histories full.
class Exchange {
 public:
  explicit Exchange(const Scenario& scenario) : scenario_{scenario} {
    const RuntimeHistory history =
        scenario.depth == 0
            ? RuntimeHistory{HistoryKind::keep_all}
            : RuntimeHistory{HistoryKind::keep_last, scenario.depth, DurabilityKind::transient_local};
    for (std::uint32_t index = 0; index < scenario.topics; ++index) {
      const std::string name = "topic" + std::to_string(index);
      auto& writer = writers_.emplace_back(sender_, name, WriterOptions{}, history);
      auto& reader = readers_.emplace_back(receiver_, name, ReaderOptions{}, history);
      if (scenario.depth == 0)
        reader.on_sample([this](const CostSample& /*sample*/, const SampleInfo& /*info*/) { ++heard_; });
      turn_until([&] { return writer.matched() > 0 && reader.matched() > 0; });
    }
    // A participant that has just started keeps every sample for readers that it has yet to find.
    const Instant started = pipes_.now + 1s;
    turn_until([&] { return pipes_.now >= started; });
    sample_.baggage.resize(scenario.size - 12);
    run(2 * kept() + 2 * scenario.busy_topics);
    // A history grows until its first acknowledgements.
    const Instant warm = pipes_.now + 2 * WriterTiming{}.heartbeat_period;
    while (scenario.busy_topics > 1 && pipes_.now < warm) send_burst();
  }

  /// Writes at least that many, and returns how many, once they have arrived.
  std::uint32_t run(std::uint32_t samples) {
    const std::uint32_t before = sample_.number;
    while (sample_.number - before < samples) send_burst();
    if (readers_[0].size() != kept() || heard_ != (kept() == 0 ? sample_.number : 0))
      throw std::runtime_error{"the readers lack samples"};
    return sample_.number - before;
  }

  /// Call this last. A writer cannot linger on this transport, and would log what is unacknowledged as lost.
  void await_acknowledgements() {
    for (const auto& writer : writers_) turn_until([&] { return writer.is_acknowledged(); });
  }

 private:
  std::uint32_t kept() const { return scenario_.instances * scenario_.depth; }

  std::uint32_t next_key() {
    if (sample_.number < kept()) return sample_.number % scenario_.instances;
    return (scenario_.at_random ? static_cast<std::uint32_t>(random_()) : sample_.number) %
           scenario_.busy_instances;
  }

  void write_next() {
    auto& writer = writers_[sample_.number % scenario_.busy_topics];
    sample_.key = next_key();
    turn_until([&] { return bool{writer.write(sample_)}; });
    ++sample_.number;
  }

  void send_burst() {
    const Instant next_burst = pipes_.now + scenario_.period * scenario_.burst / scenario_.busy_topics;
    if (scenario_.burst == 1) {
      write_next();
    } else {
      const auto batch = sender_.batch();
      for (std::uint32_t count = 0; count < scenario_.burst; ++count) write_next();
    }
    const std::size_t topic = (sample_.number - 1) % scenario_.busy_topics;
    turn();
    turn_until([&] {
      if (scenario_.depth == 0) return heard_ == sample_.number;
      return readers_[topic].status_from(writers_[topic].guid(), writers_[topic].last()) ==
             ChangeFromWriterStatus::received;
    });
    while (pipes_.now < next_burst) {
      const Instant deadline = turn();
      if (pipes_.is_empty()) pipes_.now = std::max(pipes_.now, std::min(deadline, next_burst));
    }
  }

  Instant turn() {
    const Instant deadline = sender_.poll();
    pipes_.now += 20us;
    return std::min(deadline, receiver_.poll());
  }

  template <class Done>
  void turn_until(Done done) {
    const Instant limit = pipes_.now + 60s;
    for (Instant deadline = long_ago; !done(); deadline = turn()) {
      if (pipes_.is_empty()) pipes_.now = std::clamp(deadline, pipes_.now, pipes_.now + 1ms);
      if (pipes_.now > limit) throw std::runtime_error{"the exchange is stuck"};
    }
  }

  Scenario scenario_;
  Pipes pipes_;
  Participant<Pipe> sender_{Pipe{pipes_, 0}};
  Participant<Pipe> receiver_{Pipe{pipes_, 1}};
  std::deque<Writer<CostSample, RuntimeHistory, Reliable, Pipe>> writers_;
  std::deque<Reader<CostSample, RuntimeHistory, Reliable, Pipe>> readers_;
  CostSample sample_;
  std::minstd_rand random_;
  std::uint32_t heard_ = 0;
};

}  // namespace cost
