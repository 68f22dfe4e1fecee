#pragma once

// The reader's side of the LIFESPAN QoS (DDS 1.4 §2.2.3.16). Each sample's expiry follows from its source
// timestamp and its writer's lifespan. The samples are kept in a list in order of expiry, and removed by a
// timer or just before the user looks at the history.

#include <rtpskit/endpoint/reader_host.hpp>

namespace rtpskit {

struct Lifespan;

namespace detail {

/// Estimates how far a writer's wall clock is behind the reader's, from the apparent ages of its samples on
/// arrival. A writer sends no sample that has expired, so the clocks are taken to agree until one of two
/// things shows otherwise: a sample seems to have expired before the match, or for `max_expired_run` every
/// sample does.
class ClockOffset {
 public:
  /// A burst that was delayed is over within this time, and a wrong clock is not.
  static constexpr Duration max_expired_run = std::chrono::seconds{1};

  explicit ClockOffset(Instant matched) : matched_{matched} {}

  Duration value() const { return offset_; }

  /// Takes one sample into account. Returns true if the estimate has risen.
  bool observe(Duration apparent_age, Duration lifespan, Instant now) {
    // No sample arrives before it is written.
    offset_ = apparent_age < lifespan ? Duration::zero() : std::min(offset_, apparent_age);
    if (apparent_age - offset_ < lifespan) {
      expired_since_ = never;
      return false;
    }
    min_age_ = expired_since_ == never ? apparent_age : std::min(min_age_, apparent_age);
    expired_since_ = std::min(expired_since_, now);
    if (apparent_age - offset_ - lifespan <= now - matched_ && now - expired_since_ < max_expired_run)
      return false;
    offset_ = min_age_;
    expired_since_ = never;
    return true;
  }

 private:
  Instant matched_;
  Duration offset_{0};
  /// The start of the present run of samples that arrived expired, and the least apparent age in it.
  Instant expired_since_ = never;
  Duration min_age_{0};
};

/// Removes a reader's samples when their writer's lifespan ends. A sample's age on arrival is the difference
/// of the two wall clocks, as DDS prescribes, or zero if either is missing. Until a writer with a lifespan is
/// matched, the part is inactive and samples have no annex.
class SampleExpiry : protected ReaderPart {
 public:
  using PerChange = Expiry;
  struct PerMatch {
    explicit PerMatch(Instant matched) : clock{matched} {}

    Duration lifespan = infinite;
    ClockOffset clock;
    /// A list entry without a sample, just after this writer's last one. The search for the next sample's
    /// position starts there, and so is short.
    PerChange cursor;
  };

  /// Returns how many samples expired before they could be taken.
  std::uint64_t expired() const { return host_.reader().status().expired; }

 protected:
  explicit SampleExpiry(ReaderHost host) : host_{host}, writers_{host.machine()} { host.add_dormant(*this); }
  ~SampleExpiry() = default;

 private:
  void on_match(Proxy& writer, const EndpointData& remote, bool is_new) final {
    if (is_new) writers_.emplace(writer, host_.dispatcher()->now());
    writers_[writer].lifespan = remote.qos.lifespan;
    if (remote.qos.lifespan == infinite) return;
    host_.activate_parts();
    if (entries_ || host_.cache() == nullptr) return;
    entries_.emplace(*host_.cache());
    host_.cache()->set_expiry_offset(entries_->offset());
  }

  void on_release(Proxy& writer) final { writers_[writer].cursor.unlink(); }

  std::optional<Duration> apparent_age(const IncomingChange& change) const {
    const std::optional<Timestamp> now = host_.dispatcher()->wall_time();
    if (!change.source_timestamp || !now) return std::nullopt;
    return *now > *change.source_timestamp ? *now - *change.source_timestamp : Duration::zero();
  }

  void on_submessage(Proxy& proxy, const wire::Submessage& submessage, Instant now) final {
    PerMatch& writer = writers_[proxy];
    if (writer.lifespan == infinite) return;
    const auto* data = submessage.as<wire::Data>();
    const auto* fragment = submessage.as<wire::DataFrag>();
    const IncomingChange* change = data != nullptr       ? &data->change
                                   : fragment != nullptr ? &fragment->change
                                                         : nullptr;
    if (change == nullptr || change->kind != ChangeKind::alive) return;
    const std::optional<Duration> age = apparent_age(*change);
    if (!age || !writer.clock.observe(*age, writer.lifespan, now)) return;
    ++clock_corrections_;
    host_.endpoint().log_count(LogLevel::warning, clock_corrections_ - 1, clock_corrections_, [&] {
      return "time(s), a writer's samples arrived older than their lifespan, by a clock that seems " +
             std::to_string(writer.clock.value() / std::chrono::milliseconds{1}) +
             " ms behind; their ages are corrected by that: synchronize the clocks";
    });
  }

  Duration time_left(const Candidate& candidate) const {
    const PerMatch& writer = writers_[candidate.writer];
    if (writer.lifespan == infinite || candidate.sample == nullptr) return infinite;
    const Duration age = apparent_age(candidate.change).value_or(Duration::zero()) - writer.clock.value();
    return writer.lifespan - std::max(age, Duration::zero());
  }

  bool admits(const Candidate& candidate) const final { return time_left(candidate) > Duration::zero(); }

  void on_hidden(const Candidate& /*candidate*/, bool by_this_part) final {
    if (!by_this_part) return;
    host_.count_expired();
    ++expired_on_arrival_;
    host_.endpoint().log_count(
        expired_on_arrival_ == 1 ? LogLevel::warning : LogLevel::info, expired_on_arrival_ - 1,
        expired_on_arrival_, [] {
          return "sample(s) had outlived their writer's lifespan before they could be delivered: "
                 "poll and take more often, or synchronize the clocks";
        });
  }

  void on_accepted(const Candidate& candidate, StoredSample* stored) final {
    if (stored == nullptr || !entries_) return;
    const Instant expiry = after(candidate.now, std::max(time_left(candidate), Duration::zero()));
    if (expiry == never) return;
    PerChange& entry = entries_->emplace(*stored);
    entry.time = expiry;
    entry.sample = stored;
    stored->expires = true;
    PerChange& cursor = writers_[candidate.writer].cursor;
    PerChange* later = cursor.linked() ? &cursor : nullptr;
    const auto before = [&] { return later != nullptr ? by_expiry_.previous(*later) : by_expiry_.back(); };
    while (later != nullptr && later->time <= entry.time) later = by_expiry_.next(*later);
    while (before() != nullptr && before()->time > entry.time) later = before();
    by_expiry_.insert(later, entry);
    cursor.unlink();
    cursor.time = entry.time;
    by_expiry_.insert(by_expiry_.next(entry), cursor);
    if (next_to_expire() == &entry) host_.wake();
  }

  PerChange* next_to_expire() const {
    return by_expiry_.find_if([](const PerChange& entry) { return entry.sample != nullptr; });
  }

  void before_access() final {
    if (next_to_expire() != nullptr && host_.dispatcher() != nullptr) purge(host_.dispatcher()->now());
  }

  Instant before_machine(MessageSink& /*sink*/, Instant now) final {
    purge(now);
    return next_to_expire() != nullptr ? next_to_expire()->time : never;
  }

  void purge(Instant now) {
    const std::uint64_t before = expired();
    for (PerChange* next; (next = next_to_expire()) != nullptr && next->time <= now; host_.count_expired())
      host_.remove(*next->sample);
    host_.endpoint().log_count(LogLevel::info, before, expired(),
                               [] { return "sample(s) expired before they were taken"; });
  }

  ReaderHost host_;
  Annex<PerMatch> writers_;
  std::optional<Annex<PerChange>> entries_;
  List<PerChange> by_expiry_;
  std::uint32_t expired_on_arrival_ = 0;
  std::uint32_t clock_corrections_ = 0;
};

/// The feature that a reader on the heap gets if it does not list `Lifespan`.
struct ImplicitLifespan {
  struct Part final : SampleExpiry {
    Part(ReaderHost host, const ReaderOptions& /*options*/, ImplicitLifespan /*settings*/)
        : SampleExpiry{host} {}
  };

  template <class Traits>
  using InReader = Part;
};

}  // namespace detail
}  // namespace rtpskit
