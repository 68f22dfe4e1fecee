#pragma once

// Runs the optional members of a history policy, by which it decides by age or by the sample:
// `max_age(sample)`, and `admit(occupancy, sample, oldest_age)`. A cache holds bytes and reads no clock, so
// this part keeps each sample's times behind it, and stands between the cache and the policy. Other policies
// do not get the part.

#include <rtpskit/endpoint/reader_host.hpp>
#include <rtpskit/endpoint/writer_core.hpp>

namespace rtpskit::detail {

template <class History, class Sample>
concept LimitsAge = requires(const History policy, const Sample& sample) {
  { policy.max_age(sample) } -> std::convertible_to<Duration>;
};

template <class History, class Sample>
concept AdmitsBySample = requires(const History policy, const Occupancy& occupancy, const Sample& sample) {
  { policy.admit(occupancy, sample, Duration{}) } -> std::same_as<Admission>;
};

template <class History, class Sample>
concept HasHistoryRules = LimitsAge<History, Sample> || AdmitsBySample<History, Sample>;

/// False for a policy with an optional member that could never be called, and so would do nothing.
template <class History, class Sample>
concept HasCallableRules = (LimitsAge<History, Sample> || !requires { &History::max_age; }) &&
                           (AdmitsBySample<History, Sample> ||
                            !(
                                requires(History policy, const Occupancy& occupancy, Sample& sample) {
                                  policy.admit(occupancy, sample, Duration{});
                                } || requires(History policy, const Occupancy& occupancy,
                                              Sample& sample) { policy.admit(occupancy, sample); }));

/// Asks the policy about each sample, and keeps track of when each expires.
template <class Traits, class AnyCache>
class HistoryRuleRunner {
  RTPSKIT_REQUIRE(features, Traits);
  using History = typename Traits::HistorySettings;
  using Sample = typename Traits::Sample;

 public:
  struct PerChange {
    Instant added;
    Instant expiry = never;
  };

  /// The admission rule that the cache calls in place of the policy's.
  Admission admit(const Occupancy& occupancy) const {
    if constexpr (AdmitsBySample<History, Sample>) {
      const auto* oldest = cache_.oldest();
      if (incoming_ != nullptr)
        return policy_.admit(occupancy, *incoming_,
                             oldest != nullptr ? now_ - times_[*oldest].added : Duration::zero());
    }
    return policy_.admit(occupancy);
  }

 protected:
  HistoryRuleRunner(const History& policy, AnyCache& cache) : policy_{policy}, cache_{cache}, times_{cache} {
    cache.set_admission_rule(AdmissionRule{*this});
  }

  /// `sample` is about to be offered to the cache. It is null for the end of an instance.
  void set_incoming(const void* sample, Instant now) const {
    incoming_ = static_cast<const Sample*>(sample);
    now_ = now;
  }

  template <class Change>
  void note_added(const Change& change, [[maybe_unused]] const void* sample, Instant now) {
    PerChange& times = times_.emplace(change, now);
    if constexpr (LimitsAge<History, Sample>) {
      if (sample == nullptr) return;
      times.expiry = after(now, std::max<Duration>(policy_.max_age(*static_cast<const Sample*>(sample)), {}));
      is_in_order_ = earliest_ == never ? times.expiry != never : is_in_order_ && times.expiry >= latest_;
      latest_ = times.expiry;
      earliest_ = std::min(earliest_, times.expiry);
    }
  }

  /// Removes the samples that have expired, and returns when the next one does. `next(change)` returns the
  /// following change, and `next(nullptr)` the first. While samples expire in their order of arrival, the
  /// search ends at the first that has not.
  template <class Next, class Remove>
  Instant expire(Instant now, Next next, Remove remove) {
    if (now < earliest_) return earliest_;
    earliest_ = never;
    for (auto* following = next(nullptr); following != nullptr;) {
      auto& change = *std::exchange(following, next(following));
      const Instant expiry = times_[change].expiry;
      if (expiry <= now) {
        remove(change);
      } else {
        earliest_ = std::min(earliest_, expiry);
        if (is_in_order_ && expiry != never) break;
      }
    }
    return earliest_;
  }

 private:
  const History& policy_;
  AnyCache& cache_;
  Annex<PerChange> times_;
  mutable const Sample* incoming_ = nullptr;
  mutable Instant now_;
  /// The first expiry among the samples, and that of the newest.
  Instant earliest_ = never;
  Instant latest_;
  bool is_in_order_ = true;
};

/// The feature that an endpoint gets if its history policy has those members.
struct HistoryRules {
  template <class Traits>
  class InWriter final : public HistoryRuleRunner<Traits, WriterCache>, WriterPart {
   public:
    template <class Host>
    InWriter(Host host, const WriterOptions& /*options*/, HistoryRules /*settings*/)
        : InWriter::HistoryRuleRunner{host.history, host.cache()}, host_{host} {
      host.add(*this);
    }

   private:
    Error check_write(ChangeKind /*kind*/, const KeyHash& /*instance*/, const void* sample) override {
      const Instant now = host_.dispatcher()->now();
      remove_expired(now);
      this->set_incoming(sample, now);
      return Error::none;
    }

    void on_write(CacheChange& change, const void* sample, Instant now) override {
      this->note_added(change, sample, now);
    }

    Instant before_machine(MessageSink& /*sink*/, Instant now) override { return remove_expired(now); }

    Instant remove_expired(Instant now) {
      WriterCache& cache = host_.cache();
      return this->expire(
          now,
          [&](const CacheChange* after) {
            return cache.find_from(after != nullptr ? after->sequence_number + 1 : cache.first());
          },
          [&](CacheChange& change) { cache.remove(change); });
    }

    WriterHost host_;
  };

  template <class Traits>
  class InReader final : public HistoryRuleRunner<Traits, ReaderCache>, ReaderPart {
    static_assert(Traits::samples > 0,
                  "a history that keeps no samples has none to decide on: raise fixed_samples");

   public:
    template <class Host>
    InReader(Host host, const ReaderOptions& /*options*/, HistoryRules /*settings*/)
        : InReader::HistoryRuleRunner{host.history, *host.cache()}, host_{host} {
      host.add(*this);
    }

   private:
    bool admits(const Candidate& candidate) const override {
      this->set_incoming(candidate.sample, candidate.now);
      // It is asked here, since a sample that goes straight to a callback never reaches the cache.
      return candidate.sample == nullptr ||
             !host_.cache()->would_discard(candidate.instance, candidate.change.payload.size());
    }

    void on_accepted(const Candidate& candidate, StoredSample* stored) override {
      if (stored == nullptr) return;
      this->note_added(*stored, candidate.sample, candidate.now);
      host_.wake();
    }

    void before_access() override {
      if (host_.dispatcher() != nullptr) remove_expired(host_.dispatcher()->now());
    }

    Instant before_machine(MessageSink& /*sink*/, Instant now) override { return remove_expired(now); }

    Instant remove_expired(Instant now) {
      return this->expire(
          now, [&](const StoredSample* after) { return host_.cache()->sample_after(after); },
          [&](StoredSample& sample) {
            host_.count_expired();
            host_.remove(sample);
          });
    }

    ReaderHost host_;
  };
};

}  // namespace rtpskit::detail
