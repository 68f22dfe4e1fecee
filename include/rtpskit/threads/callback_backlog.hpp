#pragma once

#include <rtpskit/endpoint/reader_host.hpp>
#include <rtpskit/threads/entity.hpp>

namespace rtpskit::detail {

/// Lets a keep-last history pass its depth until a quick callback has caught up. One poll can bring hundreds
/// of samples before the callback thread has even woken, and a plain reader's callback would have had them
/// all.
class CallbackBacklog {
 public:
  /// The time that callbacks may take while a history is past its depth. After that they count as slow, and
  /// get only the newest samples.
  static constexpr Duration patience = std::chrono::milliseconds{20};

  explicit CallbackBacklog(const CallbackThread& callbacks) : callbacks_{callbacks} {}

  /// Whether a sample that the depth would replace may stay.
  bool allows_excess() {
    if (!has_callback) return false;
    const Duration busy_time = callbacks_.busy_time();
    if (!excess_since_) excess_since_ = busy_time;
    return busy_time - *excess_since_ < patience;
  }

  /// Before each take. It replaces the excess once that may no longer stay, which is linear in the samples.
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
  const CallbackThread& callbacks_;
  /// The callbacks' `busy_time` when the depth was passed.
  std::optional<Duration> excess_since_;
};

/// A history policy that has such a backlog.
template <class History>
struct WithBacklog : History {
  Admission admit(const Occupancy& history) const {
    const Admission admission = History::admit(history);
    const bool is_at_depth =
        admission == Admission::replace_oldest_of_instance && !history.full && keeps_last();
    return is_at_depth && backlog->allows_excess() ? Admission::accept : admission;
  }

  bool keeps_last() const {
    Qos qos;
    this->describe(qos);
    return qos.history == HistoryKind::keep_last;
  }

  CallbackBacklog* backlog = nullptr;
};

}  // namespace rtpskit::detail
