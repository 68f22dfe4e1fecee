#pragma once

// Makes sure that the changes which congestion control or pacing delays are still sent, whatever the program
// does after its write.
//
// A write outside the loop blocks until they have been sent. Where it cannot block, a keep-last history would
// replace them unsent, so replaced changes stay in a queue. Neither applies to a reader whose link does not
// keep up: that reader counts as congested, and gets only the newest changes.

#include <rtpskit/endpoint/writer_core.hpp>

namespace rtpskit::detail {

/// Blocks a write, or queues what it replaces, for the readers that keep up.
class SendQueuePart : WriterPart, WriterCache::QueuePolicy, PendingWrite {
 public:
  /// Exponential backoff. After a write has timed out, writes do not block for a while, so that a slow link
  /// costs a program little time: at most 5% with the default blocking time.
  struct Backoff {
    bool allows(Instant now) const { return now >= until; }
    void fail(Instant now) {
      pause = std::clamp<Duration>(2 * pause, std::chrono::seconds{2}, std::chrono::seconds{64});
      until = now + pause;
    }

    Instant until = long_ago;
    Duration pause{};
  };

  struct PerMatch {
    /// The newest change when the reader began to need queued ones, or 0, and how long that has taken.
    SequenceNumber goal;
    Duration waited{};
    /// When the reader last had changes that could not be sent.
    Instant held_back = long_ago;
    Backoff backoff;
  };

  SendQueuePart(WriterHost host, bool can_queue)
      : host_{host},
        machine_{host.machine()},
        cache_{host.cache()},
        readers_{machine_},
        can_queue_{can_queue} {
    host.add(*this);
    cache_.set_queue_policy(this);
  }
  SendQueuePart(const SendQueuePart&) = delete;
  SendQueuePart& operator=(const SendQueuePart&) = delete;
  ~SendQueuePart() { cache_.set_queue_policy(nullptr); }

 private:
  /// A reader that needs longer than this for what is queued is congested. It is DDS's default blocking time.
  static constexpr Duration max_delay = std::chrono::milliseconds{100};
  /// That delay is counted in steps of at most this, so time in which the loop did not run is not counted.
  static constexpr Duration delay_step = std::chrono::milliseconds{10};
  /// The queue has room for one sample of the default largest size.
  static constexpr std::size_t max_queued_bytes = std::size_t{64} << 20U;
  /// A burst of this size may overflow a reader's socket, so its changes stay queued until they are
  /// acknowledged. Sockets charge about a kilobyte for each datagram.
  static constexpr std::size_t large_burst = 32 * 1024;
  static constexpr std::size_t datagram_cost = 1024;
  /// Writes that are closer than this form a burst, since a receiver takes about as long to wake.
  static constexpr Duration burst_gap = std::chrono::microseconds{200};

  void on_match(Proxy& reader, const EndpointData& /*remote*/, bool is_new) override {
    if (is_new) readers_.emplace(reader);
  }

  Error check_write(ChangeKind /*kind*/, const KeyHash& /*instance*/, const void* /*sample*/) override {
    if (host_.max_blocking_time() == Duration::zero() || host_.is_incidental()) return Error::none;
    const Proxy* first = machine_.proxies().front();
    host_.dispatcher()->await_discovery(first != nullptr && first->established, host_.max_blocking_time());
    return host_.endpoint().error();
  }

  void on_write(CacheChange& change, const void* /*sample*/, Instant now) override {
    if (now > last_write_ + burst_gap) burst_bytes_ = 0;
    last_write_ = now;
    burst_bytes_ = std::min<std::size_t>(burst_bytes_ + datagram_cost + change.size, large_burst);
    host_.dispatcher()->add(static_cast<PendingWrite&>(*this));
  }

  void on_close() override { PendingWrite::unlink(); }

  bool is_unsent(const Proxy& reader, const CacheChange& change) const {
    // In pull mode, a change that is announced has yet to be requested.
    const bool awaits_request = !change.was_sent && change.sequence_number > machine_.acknowledged_by(reader);
    return (awaits_request || change.sequence_number >= machine_.first_unsent(reader)) &&
           machine_.sender().is_relevant(reader, change);
  }

  bool has_unsent(const Proxy& reader) const { return machine_.first_unsent(reader) <= cache_.last(); }

  // The queue.

  bool has_room() const override {
    return can_queue_ && !any_congested_ && cache_.queued_bytes() < max_queued_bytes;
  }

  bool queues(const CacheChange& replaced) override {
    if (!can_queue_ || cache_.queued_bytes() >= max_queued_bytes) return false;
    const auto needs_it = [&](const Proxy& reader) {
      if (reader.is_congested) return false;
      return is_unsent(reader, replaced) ||
             (burst_bytes_ == large_burst && replaced.sequence_number > machine_.acknowledged_by(reader));
    };
    if (machine_.proxies().find_if(needs_it) == nullptr) return false;
    has_send_hooks = true;
    return true;
  }

  void on_dropped(const CacheChange& replaced) override {
    if (!cache_.is_durable()) host_.delivery().note_replaced(replaced.sequence_number);
    const auto lacks_it = [&](const Proxy& reader) {
      return is_unsent(reader, replaced) && (reader.established || machine_.awaits(reader)) &&
             machine_.replaced_from(reader, replaced.sequence_number) != &replaced;
    };
    if (replaced.was_skipped || machine_.proxies().find_if(lacks_it) != nullptr)
      host_.count_replaced_unsent();
  }

  Instant before_machine(MessageSink& /*sink*/, Instant now) override {
    if (cache_.oldest_queued() == nullptr && !any_congested_) {
      has_send_hooks = false;
      return counted_ = never;
    }
    const Duration step =
        std::clamp(now - std::min(now, std::exchange(counted_, now)), Duration::zero(), delay_step);
    SequenceNumber needed_after = cache_.last();
    any_congested_ = false;
    for (Proxy& reader : machine_.proxies()) {
      update_congestion(reader, step, now);
      any_congested_ = any_congested_ || reader.is_congested;
      if (!reader.is_congested) needed_after = std::min(needed_after, machine_.delivered_to(reader));
    }
    while (cache_.oldest_queued() != nullptr && cache_.oldest_queued()->sequence_number <= needed_after)
      cache_.drop_oldest_queued();
    return cache_.oldest_queued() != nullptr ? now + delay_step : never;
  }

  Instant after_machine(MessageSink& /*sink*/, Instant now) override {
    if (!any_congested_) return never;
    for (Proxy& reader : machine_.proxies()) {
      if (has_unsent(reader)) readers_[reader].held_back = now;
    }
    return never;
  }

  void update_congestion(Proxy& reader, Duration step, Instant now) {
    PerMatch& state = readers_[reader];
    const SequenceNumber delivered = machine_.delivered_to(reader);
    state.waited += step;
    if (reader.is_congested) {
      reader.is_congested = delivered < cache_.last() && now < after(state.held_back, max_delay);
    } else if (cache_.oldest_queued() == nullptr || delivered >= state.goal) {
      state.goal = cache_.last();
      state.waited = {};
    } else if (state.waited > max_delay) {
      reader.is_congested = true;
      state.held_back = now;
      state.goal = {};
    }
  }

  // Waiting.

  bool is_worth_waiting_for(const Proxy& reader, Instant now) const {
    const Dispatcher& dispatcher = *host_.dispatcher();
    // A best-effort reader need not run for its pacing to end, but gains nothing from that unless it does.
    return has_unsent(reader) && reader.established && !reader.is_congested &&
           readers_[reader].backoff.allows(now) && dispatcher.runs_elsewhere(*reader.peer);
  }

  bool must_wait(Instant now) const {
    if (host_.endpoint().error() != Error::none) return false;
    const auto is_awaited = [&](const Proxy& reader) { return is_worth_waiting_for(reader, now); };
    return machine_.proxies().find_if(is_awaited) != nullptr ||
           (link_backoff_.allows(now) && host_.dispatcher()->has_unsent());
  }

  void complete_write() override {
    Dispatcher& dispatcher = *host_.dispatcher();
    const Instant start = dispatcher.recent_time();
    if (host_.max_blocking_time() == Duration::zero() || !must_wait(start) || !dispatcher.should_block())
      return;
    // A thread that ends a batch waits here for the writers of other threads, which may destroy them.
    const Dispatcher::Watch writer{dispatcher, &host_.endpoint()};
    const auto is_done = [&] { return writer.endpoint == nullptr || !must_wait(start); };
    const bool has_left = dispatcher.block_until(is_done, after(start, host_.max_blocking_time()));
    if (writer.endpoint == nullptr) return;
    const Instant end = last_write_ = dispatcher.recent_time();
    for (const Proxy& reader : machine_.proxies()) {
      Backoff& backoff = readers_[reader].backoff;
      if (is_worth_waiting_for(reader, start)) {
        backoff.fail(end);
      } else if (backoff.allows(start)) {
        backoff = {};
      }
    }
    if (!has_left && dispatcher.has_unsent()) link_backoff_.fail(end);
  }

  WriterHost host_;
  WriterMachine& machine_;
  WriterCache& cache_;
  Annex<PerMatch> readers_;
  /// The backoff for this host's full socket, which does not show whose datagrams fill it.
  Backoff link_backoff_;
  Instant last_write_ = long_ago;
  Instant counted_ = never;
  std::size_t burst_bytes_ = 0;
  bool can_queue_;
  bool any_congested_ = false;
};

/// The feature that every writer has on a host. With fixed storage it only blocks, since there is no room for
/// a queue.
struct SendQueue {
  template <class Traits>
  struct InWriter final : SendQueuePart {
    InWriter(WriterHost host, const WriterOptions& /*options*/, SendQueue /*settings*/)
        : SendQueuePart{host, !Traits::Storage::is_fixed} {}
  };
};

}  // namespace rtpskit::detail
