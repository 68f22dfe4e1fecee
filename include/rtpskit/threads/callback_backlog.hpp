#pragma once

// Keeps a threaded keep-last reader from losing samples only because its callback runs on another thread. One
// poll can bring hundreds of samples before that thread has even woken, and the callback of a plain reader
// would have had them all. So the history may exceed its depth for as long as the callbacks are fast.

#include <rtpskit/endpoint/reader_host.hpp>
#include <rtpskit/features/history_rules.hpp>
#include <rtpskit/threads/entity.hpp>

namespace rtpskit::detail {

/// Decides how long a keep-last history may exceed its depth, and trims it afterwards.
class CallbackBacklog {
 public:
  /// The time that callbacks may take while a history exceeds its depth. After that they count as slow, and
  /// get only the newest samples.
  static constexpr Duration max_excess_time = std::chrono::milliseconds{20};

  explicit CallbackBacklog(CallbackThread& callbacks) : callbacks_{callbacks} {}

  /// Returns whether a sample that the depth would replace may stay.
  bool allows_excess() {
    if (!has_callback) return false;
    callbacks_.start_timing();
    const Duration busy_time = callbacks_.busy_time();
    if (!excess_since_) excess_since_ = busy_time;
    return busy_time - *excess_since_ < max_excess_time;
  }

  /// Removes the samples beyond the depth if they may no longer stay, which is linear in the samples. Call it
  /// before each take.
  void trim(const ReaderHost& host) {
    if (!excess_since_) return;
    const List<StoredSample>& queue = host.cache()->queue();
    if (host.cache()->waiting() > 1 && allows_excess()) return;
    excess_since_.reset();
    const std::uint32_t depth = host.endpoint().description().qos.depth;
    const std::uint64_t before = replaced;
    for (StoredSample* next = queue.front(); next != nullptr;) {
      StoredSample& sample = *std::exchange(next, queue.next(*next));
      if (ReaderCache::is_notice(sample) || sample.instance->changes.count <= depth) continue;
      host.remove(sample);
      ++replaced;
    }
    host.endpoint().log_count(LogLevel::info, before, replaced, [] {
      return "samples were replaced while callbacks were busy: return sooner, or keep more";
    });
  }

  bool has_callback = false;
  std::uint64_t replaced = 0;

 private:
  CallbackThread& callbacks_;
  /// The callbacks' `busy_time` when the depth was exceeded.
  std::optional<Duration> excess_since_;
};

/// Wraps a history policy, so that it accepts samples beyond its depth while the backlog allows that.
template <class History>
struct WithBacklog : History {
  Admission admit(const Occupancy& history) const {
    const Admission admission = History::admit(history);
    const bool is_at_depth =
        admission == Admission::replace_oldest_of_instance && !history.full && keeps_last();
    return is_at_depth && backlog->allows_excess() ? Admission::accept : admission;
  }

  /// Passes on a policy's decision by the sample. The backlog applies only where the counts alone give the
  /// same decision, since `trim` could not repeat one that depends on the sample.
  template <class Sample>
    requires AdmitsBySample<History, Sample>
  Admission admit(const Occupancy& history, const Sample& sample, Duration oldest_age) const {
    const Admission admission = History::admit(history, sample, oldest_age);
    return admission == History::admit(history) ? admit(history) : admission;
  }

  bool keeps_last() const {
    Qos qos;
    this->describe(qos);
    return qos.history == HistoryKind::keep_last;
  }

  CallbackBacklog* backlog = nullptr;
};

}  // namespace rtpskit::detail
