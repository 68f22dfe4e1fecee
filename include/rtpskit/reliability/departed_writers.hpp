#pragma once

// The proxies of writers whose match has ended, the oldest first, until they are freed. They may still hold
// changes for the reader. On a host one can be retained past its release: until the history has room for its
// changes, or while the reader waits for its writer to come back and fill its gaps.

#include <rtpskit/reliability/writer_proxy.hpp>

namespace rtpskit::detail {

class DepartedWriters : public List<WriterProxy, Departed> {
 public:
  /// Whether it has nothing more to give, and no gap that is worth waiting for.
  static bool is_finished(const WriterProxy& writer) {
    return !writer.holds_undelivered() &&
           !(writer.is_awaited() && writer.counts_losses && writer.next <= writer.last_available);
  }

  /// The newest proxy of that writer, which has taken over from any other.
  WriterProxy* find(const Guid& guid) const {
    WriterProxy* writer = back();
    while (writer != nullptr && writer->guid() != guid) writer = previous(*writer);
    return writer;
  }

  /// These two return null if there is none.
  WriterProxy* oldest_retained() const {
    return is_hosted ? find_if([](const WriterProxy& writer) { return bool{writer.is_retained}; }) : nullptr;
  }
  WriterProxy* oldest_finished() const {
    return is_hosted
               ? find_if([](const WriterProxy& writer) { return writer.is_retained && is_finished(writer); })
               : nullptr;
  }

  bool is_full() const { return retained_ == max_retained; }

  /// Discovery frees the peer and the locator, so the proxy stops pointing to them.
  void retain([[maybe_unused]] WriterProxy& writer, [[maybe_unused]] Instant wait_until) {
    if constexpr (is_hosted) {
      retained_ = retained_ + 1;
      writer.is_retained = true;
      writer.peer = &(*writer.own_peer = *writer.peer);
      writer.locator = nullptr;
      writer.retry_at = writer.is_awaited() ? wait_until : long_ago;
    }
  }

  void stop_retaining(WriterProxy& writer) {
    RTPSKIT_ASSERT(writer.is_retained && retained_ > 0);
    writer.is_retained = false;
    retained_ = retained_ - 1;
  }

  /// Stops waiting for the writers whose time is up, and returns when the next one's is.
  Instant expire(Instant now) const {
    Instant deadline = never;
    for (WriterProxy& writer : *this) {
      if (writer.retry_at <= now) writer.retry_at = long_ago;
      if (writer.is_awaited()) deadline = std::min(deadline, writer.retry_at);
    }
    return deadline;
  }

 private:
  /// Retained proxies are searched linearly, so their number is bounded.
  static constexpr std::uint32_t max_retained = 1024;

  [[no_unique_address]] IfEnabled<Capability::hosted, std::uint32_t> retained_{};
};

}  // namespace rtpskit::detail
