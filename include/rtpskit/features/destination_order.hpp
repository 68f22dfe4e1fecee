#pragma once

#include <rtpskit/endpoint/composition.hpp>
#include <rtpskit/history/instance_table.hpp>

namespace rtpskit {

/// A reader drops a change that is older, by source timestamp, than one it has shown of that instance. So all
/// readers end with the same value, whatever the order of arrival.
struct DestinationOrder {
  DestinationOrderKind kind = DestinationOrderKind::by_source_timestamp;

  template <class Shape>
  class InWriter final : WriterPart {
   public:
    InWriter(WriterHost host, const WriterOptions& /*options*/, const DestinationOrder& settings)
        : kind_{settings.kind} {
      host.add(*this);
    }

   private:
    void describe(EndpointData& data) const override { data.qos.destination_order = kind_; }
    DestinationOrderKind kind_;
  };

  template <class Shape>
  class InReader final : ReaderPart, CacheObserver {
   public:
    InReader(ReaderHost host, const ReaderOptions& /*options*/, const DestinationOrder& settings)
        : kind_{settings.kind} {
      host.add(*this);
      host.cache()->add(*this);
    }

    /// Changes that came too late.
    std::uint64_t dropped() const { return dropped_; }

   private:
    struct State {
      Timestamp newest;
      Guid writer;
    };

    void describe(EndpointData& data) const override { data.qos.destination_order = kind_; }

    /// Between equal timestamps the lower GUID wins. A change without one cannot be late.
    bool admits(const Candidate& candidate) const override {
      const auto* state = newest_.find(candidate.instance);
      const std::optional<Timestamp>& written = candidate.change.source_timestamp;
      if (state == nullptr || !written) return true;
      return *written != state->newest ? *written > state->newest : candidate.change.writer <= state->writer;
    }

    void on_hidden(const Candidate& /*candidate*/) override { ++dropped_; }

    void on_accepted(const Candidate& candidate, StoredSample* /*stored*/) override {
      const IncomingChange& change = candidate.change;
      // One writer's farewell says nothing about the value.
      if (kind_ != DestinationOrderKind::by_source_timestamp || !change.source_timestamp ||
          change.kind == ChangeKind::unregistered)
        return;
      if (State* state = newest_.find_or_add(candidate.instance))
        *state = {*change.source_timestamp, change.writer};
    }

    void on_instance_dropped(const KeyHash& instance) override { newest_.erase(instance); }

    InstanceTableOf<State, Shape> newest_;
    std::uint64_t dropped_ = 0;
    DestinationOrderKind kind_;
  };
};

}  // namespace rtpskit
