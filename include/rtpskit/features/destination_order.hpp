#pragma once

// The DESTINATION_ORDER QoS (DDS 1.4 §2.2.3.17). A reader remembers the newest source timestamp of each
// instance, and drops older changes. A writer keeps its timestamps from going back.

#include <rtpskit/endpoint/composition.hpp>
#include <rtpskit/history/instance_table.hpp>

namespace rtpskit {

/// A reader drops a change whose source timestamp is older than that of one it has accepted for that
/// instance. So all readers end with the same value, whatever the order of arrival.
struct DestinationOrder {
  /// The order that a writer offers or a reader requests.
  DestinationOrderKind kind = DestinationOrderKind::by_source_timestamp;

  /// @cond INTERNAL
  template <class Traits>
  class InWriter final : detail::WriterPart {
    RTPSKIT_REQUIRE(features, Traits);

   public:
    InWriter(detail::WriterHost host, const WriterOptions& /*options*/, const DestinationOrder& settings)
        : host_{host}, kind_{settings.kind} {
      host.add(*this);
    }

   private:
    /// A timestamp further from the wall clock than this is one that the user chose.
    static constexpr Duration clock_reading_tolerance = std::chrono::seconds{1};

    void describe(EndpointData& data) const override { data.qos.destination_order = kind_; }

    /// After the wall clock is set back, readers would drop every sample until it has caught up. So the
    /// timestamps go on from where they were, at half speed, until it has.
    void on_write(detail::CacheChange& change, const void* /*sample*/, Instant now) override {
      const std::optional<Timestamp> wall =
          kind_ == DestinationOrderKind::by_source_timestamp ? host_.dispatcher()->wall_time() : std::nullopt;
      if (!wall) return;
      const bool was_behind = std::exchange(is_behind_, *wall < clock_);
      clock_ = is_behind_ ? clock_ + (now - read_at_) / 2 : *wall;
      read_at_ = now;
      const bool is_from_clock = Timestamp{change.source_timestamp} <= *wall &&
                                 Timestamp{change.source_timestamp} > *wall - clock_reading_tolerance;
      if ((is_behind_ || was_behind) && is_from_clock) change.source_timestamp = clock_;
    }

    detail::EndpointHost host_;
    /// The wall clock as it would be if it never went back, and when that was last worked out.
    Timestamp clock_ = Timestamp::min();
    Instant read_at_;
    bool is_behind_ = false;
    DestinationOrderKind kind_;
  };
  /// @endcond

  /// What a reader's `feature<DestinationOrder>()` returns.
  template <class Traits>
  class InReader final : detail::ReaderPart, detail::InstanceObserver {
    RTPSKIT_REQUIRE(features, Traits);

   public:
    /// @cond INTERNAL
    InReader(detail::ReaderHost host, const ReaderOptions& /*options*/, const DestinationOrder& settings)
        : reader_{host.endpoint()}, kind_{settings.kind} {
      host.add(*this);
      host.cache()->add(*this);
    }
    /// @endcond

    /// Returns how many changes were dropped as too old.
    std::uint64_t dropped() const { return dropped_; }

   private:
    struct State {
      Timestamp newest;
      Guid writer;
    };

    void describe(EndpointData& data) const override { data.qos.destination_order = kind_; }

    /// Between equal timestamps the lower GUID wins. A change without a timestamp is always accepted.
    bool admits(const detail::Candidate& candidate) const override {
      const auto* state = newest_.find(candidate.instance);
      const std::optional<Timestamp>& written = candidate.change.source_timestamp;
      if (state == nullptr || !written) return true;
      return *written != state->newest ? *written > state->newest : candidate.change.writer <= state->writer;
    }

    void on_hidden(const detail::Candidate& /*candidate*/, bool by_this_part) override {
      if (!by_this_part) return;
      ++dropped_;
      reader_.log_count(dropped_ == 1 ? LogLevel::warning : LogLevel::info, dropped_ - 1, dropped_, [] {
        return "sample(s) dropped as older than one already shown: if that is not meant, synchronize the "
               "writers' clocks";
      });
    }

    void on_accepted(const detail::Candidate& candidate, detail::StoredSample* /*stored*/) override {
      const detail::IncomingChange& change = candidate.change;
      // An unregistration says nothing about the instance's value.
      if (kind_ != DestinationOrderKind::by_source_timestamp || !change.source_timestamp ||
          change.kind == ChangeKind::unregistered)
        return;
      if (State* state = newest_.find_or_add(candidate.instance))
        *state = {*change.source_timestamp, change.writer};
    }

    void on_instance_dropped(const KeyHash& instance) override { newest_.erase(instance); }

    const detail::Endpoint& reader_;
    detail::InstanceTableOf<State, Traits> newest_;
    std::uint64_t dropped_ = 0;
    DestinationOrderKind kind_;
  };
};

}  // namespace rtpskit
