#pragma once

// The LIFESPAN QoS (DDS 1.4 §2.2.3.16). A writer's changes expire in the order of their sequence numbers, so
// a cursor finds the next to remove. The reader's side is in `sample_expiry.hpp`.

#include <rtpskit/endpoint/composition.hpp>

namespace rtpskit {

/// Samples expire some time after they were written. A writer sets the duration, and a reader obeys that of
/// each writer. Only a reader with fixed storage must list the feature for that.
struct Lifespan {
  /// How long a sample stays valid. A reader must leave it infinite.
  Duration duration = infinite;

  /// @cond INTERNAL
  /// Disposals and unregistrations do not expire: a reader that missed one would keep the instance for ever.
  template <class Traits>
  class InWriter final : detail::WriterPart {
    RTPSKIT_REQUIRE(features, Traits);

   public:
    using PerChange = Instant;

    InWriter(detail::WriterHost host, const WriterOptions& /*options*/, const Lifespan& settings)
        : cache_{host.cache()}, expiry_{cache_}, duration_{settings.duration} {
      host.add(*this);
    }

   private:
    void describe(EndpointData& data) const override { data.qos.lifespan = duration_; }
    void on_write(detail::CacheChange& change, const void* /*sample*/, Instant now) override {
      expiry_.emplace(change, detail::after(now, duration_));
    }

    Instant before_machine(detail::MessageSink& /*sink*/, Instant now) override {
      while (detail::CacheChange* change = duration_ != infinite ? cache_.find_from(next_) : nullptr) {
        if (expiry_[*change] > now) return expiry_[*change];
        next_ = change->sequence_number + 1;
        if (change->kind == ChangeKind::alive && !change->is_marker()) cache_.remove(*change);
      }
      return never;
    }

    detail::WriterCache& cache_;
    detail::Annex<PerChange> expiry_;
    Duration duration_;
    SequenceNumber next_;
  };
  /// @endcond

  /// What a reader's `feature<Lifespan>()` returns.
  template <class Traits>
  class InReader final : public detail::SampleExpiry {
    RTPSKIT_REQUIRE(features, Traits);

   public:
    /// @cond INTERNAL
    InReader(detail::ReaderHost host, const ReaderOptions& /*options*/, const Lifespan& settings)
        : SampleExpiry{host}, has_own_duration_{settings.duration != infinite} {}
    /// @endcond

   private:
    Error problem(std::string_view& /*subject*/) const override {
      return has_own_duration_ ? Error::setting_of_other_role : Error::none;
    }

    bool has_own_duration_;
  };
};

}  // namespace rtpskit
