#pragma once

#include <rtpskit/endpoint/reader_core.hpp>

namespace rtpskit {

class ReaderHost : public Host {
 public:
  explicit ReaderHost(ReaderCore& reader) : Host{reader} {}

  ReaderCore& reader() const { return static_cast<ReaderCore&>(endpoint()); }
  ReaderMachine& machine() const { return reader().machine_; }
  /// Null for a reader that keeps nothing.
  ReaderCache* cache() const { return reader().cache_; }
  void add(ReaderPart& part) const { attach(part); }

  void before_access() const { reader().before_access(); }
  void remove(StoredSample& stored) const { reader().remove(stored); }

  /// Its instances no longer count it among their writers.
  void lapse(Proxy& writer) const {
    reader().for_each_part<ReaderPart>([&](ReaderPart& part) { part.on_writer_lapsed(writer); });
    if (cache() != nullptr) cache()->forget(&writer, writer.guid());
    has_news();
  }

  /// Offers a change that was staged. It may run the user's code, and so must come last.
  void replay(Proxy& writer, const IncomingChange& change, ChangeSource& source) const {
    has_news();
    reader().source_ = &source;
    reader().offer(&writer, change);
  }

  /// Staging has room again.
  void resume_machine() const { reader().resume_machine(); }

  /// Whether it could show that many samples at once, or at least will never be better able to.
  bool has_room_for(std::size_t samples, std::size_t bytes) const {
    return cache() == nullptr || !reader().keeps_all_ || cache()->size() == 0 ||
           cache()->has_room_for(samples, bytes);
  }
};

}  // namespace rtpskit
