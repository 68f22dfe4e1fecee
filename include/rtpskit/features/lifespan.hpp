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
        if (change->kind == ChangeKind::alive && !change->is_marker()) cache_.remove(*change);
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
    struct PerChange : Link<> {
      Instant expiry = never;
      StoredSample* sample = nullptr;
    };
    struct PerMatch {
      Duration lifespan = infinite;
      /// It has no sample, and stands behind that writer's last one, near which the next belongs.
      PerChange place;
    };

    InReader(ReaderHost host, const ReaderOptions& /*options*/, const Lifespan& settings)
        : host_{host},
          writers_{host.machine()},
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

    void on_match(Proxy& writer, const EndpointData& remote, bool is_new) override {
      (is_new ? writers_.emplace(writer) : writers_[writer]).lifespan = remote.qos.lifespan;
    }

    void on_release(Proxy& writer) override { writers_[writer].place.unlink(); }

    PerChange* next_to_expire() const {
      return by_expiry_.find_if([](const PerChange& entry) { return entry.sample != nullptr; });
    }

    Duration time_left(const Candidate& candidate) const {
      const Duration lifespan = writers_[candidate.writer].lifespan;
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
      PerChange& place = writers_[candidate.writer].place;
      PerChange* later = place.linked() ? &place : nullptr;
      const auto before = [&] { return later != nullptr ? by_expiry_.previous(*later) : by_expiry_.back(); };
      while (later != nullptr && later->expiry <= entry.expiry) later = by_expiry_.next(*later);
      while (before() != nullptr && before()->expiry > entry.expiry) later = before();
      by_expiry_.insert(later, entry);
      place.unlink();
      place.expiry = entry.expiry;
      by_expiry_.insert(by_expiry_.next(entry), place);
      if (next_to_expire() == &entry) host_.wake();
    }

    void on_sample_removed(StoredSample& sample) override { entries_[sample].unlink(); }

    void before_access() override {
      if (next_to_expire() != nullptr && host_.dispatcher() != nullptr) purge(host_.dispatcher()->now());
    }

    Instant before_machine(MessageSink& /*sink*/, Instant now) override {
      purge(now);
      return next_to_expire() != nullptr ? next_to_expire()->expiry : never;
    }

    void purge(Instant now) {
      for (PerChange* next; (next = next_to_expire()) != nullptr && next->expiry <= now; ++expired_)
        host_.remove(*next->sample);
    }

    ReaderHost host_;
    Annex<PerMatch> writers_;
    Annex<PerChange> entries_;
    List<PerChange> by_expiry_;
    std::uint64_t expired_ = 0;
    bool has_own_duration_;
  };
};

}  // namespace rtpskit
