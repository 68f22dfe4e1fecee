#pragma once

// What a feature may do with its reader.

#include <rtpskit/endpoint/reader_core.hpp>

namespace rtpskit::detail {

/// When a history can take several samples at once.
enum class Fit : std::uint8_t { now, later, not_at_all };

class ReaderHost : public EndpointHost {
 public:
  explicit ReaderHost(ReaderCore& reader) : EndpointHost{reader} {}

  ReaderCore& reader() const { return static_cast<ReaderCore&>(endpoint()); }
  ReaderMachine& machine() const { return reader().machine_; }
  /// Null for a reader that keeps nothing.
  ReaderCache* cache() const { return reader().cache_; }

  void add(ReaderPart& part) const {
    attach(part);
    reader().has_active_parts_ = true;
    reader().needs_instances_ = true;
  }

  /// Such a part is sure to be told only of matches, until it calls `activate_parts`. So samples do not pay
  /// for it.
  void add_dormant(ReaderPart& part) const { attach(part); }
  void activate_parts() const { reader().has_active_parts_ = true; }

  void count_expired() const { ++reader().expired_; }

  /// Whether every part but that one would let the change through.
  bool others_admit(const ReaderPart& asking, const Candidate& candidate) const {
    return !reader().any_hook(
        [&](const ReaderPart& part) { return &part != &asking && !part.admits(candidate); });
  }

  void before_access() const { reader().before_access(); }
  void remove(StoredSample& stored) const { reader().remove(stored); }

  /// Removes a writer whose liveliness has lapsed from the writers of all instances.
  void lapse(Proxy& writer) const {
    writer.is_lapsed = true;

    if (cache() != nullptr) cache()->forget(&writer, writer.guid());
    note_events();
  }

  /// Offers a change that was staged. It may run the user's code, and so must come last.
  void replay(Proxy& writer, const IncomingChange& change, ChangeSource& source, bool past_limits) const {
    note_events();
    if (cache() != nullptr) cache()->allow_overdraft(past_limits);
    reader().source_ = &source;
    reader().offer(writer, change);
  }

  /// What a part has delayed may be offered again.
  void resume() const { reader().resume(); }

  /// Staging has room again.
  void resume_machine() const { reader().resume_machine(); }

  Fit fit_of(std::size_t samples, std::size_t bytes) const {
    if (cache() == nullptr || !reader().keeps_all_ || reader().has_sample_callback_ || samples == 0)
      return Fit::now;
    if (cache()->has_room_for(samples, bytes) || (samples == 1 && cache()->size() == 0)) return Fit::now;
    return cache()->size() > 0 ? Fit::later : Fit::not_at_all;
  }
};

}  // namespace rtpskit::detail
