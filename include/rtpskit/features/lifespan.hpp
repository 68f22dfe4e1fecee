#pragma once

#include <rtpskit/endpoint/composition.hpp>

namespace rtpskit {

/// Samples expire this long after they were written. A writer sets the duration, and a reader that has the
/// feature obeys that of each writer.
struct Lifespan {
  Duration duration = infinite;

  /// Disposals and unregistrations do not expire: a reader that missed one would keep the instance for ever.
  template <class Shape>
  class InWriter final : WriterPart {
   public:
    using PerChange = Instant;

    InWriter(WriterHost host, const WriterOptions& /*options*/, const Lifespan& settings)
        : cache_{host.cache()}, expiry_{cache_}, duration_{settings.duration} {
      host.add(*this);
    }

   private:
    void describe(EndpointData& data) const override { data.qos.lifespan = duration_; }
    void on_write(CacheChange& change, const void* /*sample*/, Instant now) override {
      expiry_.emplace(change, after(now, duration_));
    }

    Instant before_machine(MessageSink& /*sink*/, Instant now) override {
      while (CacheChange* change = duration_ != infinite ? cache_.find_from(next_) : nullptr) {
        if (expiry_[*change] > now) return expiry_[*change];
        next_ = change->sequence_number + 1;
        if (change->kind == ChangeKind::alive) cache_.remove(*change);
      }
      return never;
    }

    WriterCache& cache_;
    Annex<PerChange> expiry_;
    Duration duration_;
    SequenceNumber next_;
  };

  /// A sample's age on arrival is told by the two wall clocks, as DDS prescribes; without either it is zero.
  template <class Shape>
  class InReader final : ReaderPart, CacheObserver {
    static_assert(Shape::samples > 0, "Lifespan needs a history that keeps samples: use KeepLast<1>");

   public:
    using PerMatch = Duration;
    struct PerChange : Link<> {
      Instant expiry = never;
      StoredSample* sample = nullptr;
    };

    InReader(ReaderHost host, const ReaderOptions& /*options*/, const Lifespan& settings)
        : host_{host},
          lifespans_{host.machine()},
          entries_{*host.cache()},
          has_own_duration_{settings.duration != infinite} {
      host.add(*this);
      host.cache()->add(*this);
    }

    /// Samples that expired before they could be taken.
    std::uint64_t expired() const { return expired_; }

   private:
    Error problem(std::string_view& /*subject*/) const override {
      return has_own_duration_ ? Error::setting_of_other_role : Error::none;
    }

    void on_match(Proxy& writer, const EndpointData& remote, bool /*is_new*/) override {
      lifespans_.emplace(writer, remote.qos.lifespan);
    }

    Duration time_left(const Candidate& candidate) const {
      const Duration lifespan = lifespans_[candidate.writer];
      if (lifespan == infinite || candidate.sample == nullptr) return infinite;
      const std::optional<Timestamp> written = candidate.change.source_timestamp;
      const std::optional<Timestamp> now = host_.dispatcher()->wall_time();
      return written && now && *now > *written ? lifespan - (*now - *written) : lifespan;
    }

    bool admits(const Candidate& candidate) const override { return time_left(candidate) > Duration::zero(); }
    void on_hidden(const Candidate& /*candidate*/) override { ++expired_; }

    void on_accepted(const Candidate& candidate, StoredSample* stored) override {
      if (stored == nullptr) return;
      PerChange& entry = entries_.emplace(*stored);
      entry.expiry = after(candidate.now, std::max(time_left(candidate), Duration::zero()));
      entry.sample = stored;
      if (entry.expiry == never) return;
      // From the back, where it nearly always belongs.
      PerChange* later = nullptr;
      for (PerChange* at = by_expiry_.back(); at != nullptr && at->expiry > entry.expiry;
           at = by_expiry_.previous(*at))
        later = at;
      by_expiry_.insert(later, entry);
      if (by_expiry_.front() == &entry) host_.wake();
    }

    void on_sample_removed(StoredSample& sample) override { entries_[sample].unlink(); }

    void before_access() override {
      if (!by_expiry_.empty() && host_.dispatcher() != nullptr) purge(host_.dispatcher()->now());
    }

    Instant before_machine(MessageSink& /*sink*/, Instant now) override {
      purge(now);
      return by_expiry_.empty() ? never : by_expiry_.front()->expiry;
    }

    void purge(Instant now) {
      for (; !by_expiry_.empty() && by_expiry_.front()->expiry <= now; ++expired_)
        host_.remove(*by_expiry_.front()->sample);
    }

    ReaderHost host_;
    Annex<PerMatch> lifespans_;
    Annex<PerChange> entries_;
    List<PerChange> by_expiry_;
    std::uint64_t expired_ = 0;
    bool has_own_duration_;
  };
};

}  // namespace rtpskit
