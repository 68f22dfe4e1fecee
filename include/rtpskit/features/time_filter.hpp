#pragma once

#include <rtpskit/features/instance_table.hpp>
#include <rtpskit/features/writer_filter.hpp>

namespace rtpskit {

namespace detail {

/// When each instance last had a sample let through. Both ends go by source timestamps, so that the reader
/// lets through whatever the writer has, however the network delays it.
template <class Shape>
class Separation {
 public:
  Duration minimum{0};

  /// A clock that was set back must not silence the instance.
  bool allows(const KeyHash& instance, Timestamp time) const {
    const auto* state = last_.find(instance);
    return state == nullptr || time < state->time || time - state->time >= minimum;
  }

  void note(const KeyHash& instance, Timestamp time) {
    if (State* state = minimum > Duration::zero() ? last_.find_or_add(instance) : nullptr) state->time = time;
  }

  void forget(const KeyHash& instance) { last_.erase(instance); }

 private:
  struct State {
    Timestamp time;
  };
  InstanceTableOf<State, Shape> last_;
};

template <class Shape>
struct TimeJudge : Separation<Shape> {
  bool configure(const EndpointData& reader, VendorId /*vendor*/) {
    this->minimum = reader.qos.minimum_separation;
    return this->minimum > Duration::zero();
  }

  /// Without a wall clock it leaves the filtering to the reader.
  bool passes(const CacheChange& change, const void* /*sample*/) {
    const KeyHash& instance = change.instance->hash;
    if (change.kind != ChangeKind::alive) this->forget(instance);
    if (change.kind != ChangeKind::alive || !change.has_timestamp) return true;
    if (!this->allows(instance, change.source_timestamp)) return false;
    this->note(instance, change.source_timestamp);
    return true;
  }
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
    InReader(ReaderHost host, const ReaderOptions& /*options*/, const TimeFilter& settings) {
      separation_.minimum = settings.minimum_separation;
      if (separation_.minimum > Duration::zero()) host.machine().expect_gaps();
      host.add(*this);
      host.cache()->add(*this);
    }

   private:
    static Timestamp time_of(const Candidate& candidate) {
      return candidate.change.source_timestamp.value_or(Timestamp{candidate.now.time_since_epoch()});
    }

    void describe(EndpointData& data) const override { data.qos.minimum_separation = separation_.minimum; }

    bool admits(const Candidate& candidate) const override {
      return candidate.change.kind != ChangeKind::alive ||
             separation_.allows(candidate.instance, time_of(candidate));
    }

    void on_accepted(const Candidate& candidate, StoredSample* /*stored*/) override {
      if (candidate.change.kind == ChangeKind::alive)
        separation_.note(candidate.instance, time_of(candidate));
    }

    void on_instance_ended(const KeyHash& instance) override { separation_.forget(instance); }

    detail::Separation<Shape> separation_;
  };
};

}  // namespace rtpskit
