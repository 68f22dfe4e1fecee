#pragma once

#include <rtpskit/features/writer_filter.hpp>
#include <rtpskit/history/instance_table.hpp>

namespace rtpskit {

namespace detail {

/// Both ends go by source timestamps, so that the reader lets through whatever the writer has, however the
/// network delays it. A clock that was set back must not silence the instance.
constexpr bool are_apart(Timestamp earlier, Timestamp later, Duration separation) {
  return later < earlier || later - earlier >= separation;
}

template <class Shape>
class TimeJudge {
 public:
  bool configure(const EndpointData& reader, VendorId /*vendor*/) {
    separation_ = reader.qos.minimum_separation;
    return separation_ > Duration::zero();
  }

  /// Without a wall clock it leaves the filtering to the reader.
  bool passes(const CacheChange& change, const void* /*sample*/, WriterMachine& machine,
              const Proxy& reader) {
    const KeyHash& instance = change.instance->hash;
    if (change.kind != ChangeKind::alive) passed_.erase(instance);
    State* last =
        change.kind == ChangeKind::alive && change.has_timestamp ? passed_.find_or_add(instance) : nullptr;
    if (last == nullptr) return true;
    if (last->first.value == 0 || are_apart(last->time, change.source_timestamp, separation_)) {
      *last = {change.source_timestamp, change.sequence_number, change.sequence_number};
    } else if (machine.acknowledged_by(reader) < last->first &&
               machine.cache().find(last->newest) == nullptr) {
      // The one that passed was replaced, and may never have arrived. This one stands in for it.
      last->newest = change.sequence_number;
    } else {
      return false;
    }
    // The sooner that is known, the fewer stand in.
    machine.ask_now();
    return true;
  }

 private:
  struct State {
    Timestamp time;
    /// The one that passed at that time, and the last that stood in for it.
    SequenceNumber first;
    SequenceNumber newest;
  };

  InstanceTableOf<State, Shape> passed_;
  Duration separation_{0};
};

}  // namespace detail

/// A reader is shown at most one sample of each instance in every `minimum_separation`. A stateful writer
/// that has the feature does not even send it the others.
struct TimeFilter {
  Duration minimum_separation{0};

  template <class Shape>
  class InWriter final : public detail::WriterFilter<detail::TimeJudge<Shape>> {
   public:
    InWriter(WriterHost host, const WriterOptions& /*options*/, const TimeFilter& settings)
        : InWriter::WriterFilter{host, settings.minimum_separation != Duration::zero()} {}
  };

  template <class Shape>
  class InReader final : ReaderPart, CacheObserver {
   public:
    InReader(ReaderHost host, const ReaderOptions& /*options*/, const TimeFilter& settings)
        : separation_{settings.minimum_separation} {
      if (separation_ > Duration::zero()) host.machine().expect_gaps();
      host.add(*this);
      host.cache()->add(*this);
    }

   private:
    /// The last sample that was shown.
    struct State {
      Guid writer;
      std::optional<Timestamp> written;
      Instant arrived;
    };

    void describe(EndpointData& data) const override { data.qos.minimum_separation = separation_; }

    /// The clocks of two writers need not agree, so between those it goes by arrival.
    bool admits(const Candidate& candidate) const override {
      const IncomingChange& change = candidate.change;
      const State* last = change.kind == ChangeKind::alive ? shown_.find(candidate.instance) : nullptr;
      if (last == nullptr) return true;
      if (last->writer != change.writer || !last->written || !change.source_timestamp)
        return candidate.now - last->arrived >= separation_;
      return detail::are_apart(*last->written, *change.source_timestamp, separation_);
    }

    void on_accepted(const Candidate& candidate, StoredSample* /*stored*/) override {
      if (candidate.change.kind != ChangeKind::alive || separation_ == Duration::zero()) return;
      if (State* last = shown_.find_or_add(candidate.instance))
        *last = {candidate.change.writer, candidate.change.source_timestamp, candidate.now};
    }

    void on_instance_ended(const KeyHash& instance) override { shown_.erase(instance); }

    InstanceTableOf<State, Shape> shown_;
    Duration separation_;
  };
};

}  // namespace rtpskit
