#pragma once

// Runs the protocol inside calls of the user's, so that a program on a host needs no perfect loop.
//
// A write, a wait or a destructor polls with the callback gate closed: it reads input, runs timers and sends,
// and leaves all callbacks to the next real poll. This file also notes when the loop last ran, which tells a
// late loop from an absent one, and a stall of ours from a peer's silence.

#include <rtpskit/dispatch/match_table.hpp>

namespace rtpskit::detail {

/// A writer that may have to wait for the link before its `write` returns.
class PendingWrite : public Link<PendingWrite> {
 public:
  virtual void complete_write() = 0;

 protected:
  ~PendingWrite() = default;
};

/// `Owner` is the dispatcher, which holds this as a member.
template <class Owner>
class BlockingCalls {
 public:
  BlockingCalls(Owner& dispatcher, WorkQueue& work, MatchTable& matches)
      : dispatcher_{dispatcher}, work_{work}, matches_{matches} {}

  /// Between these two, no call reads input or waits. They nest.
  void forbid() { ++forbidden_; }
  void allow() { --forbidden_; }
  bool can_block() const { return forbidden_ == 0 && transport().can_wait(); }

  /// Whether a write that is held back should wait. In a handler it leaves that to the loop, until the loop
  /// has been kept from running for too long.
  bool should_block() {
    if (!can_block()) return false;
    held_since_ = std::min(held_since_, work_.now);
    return !dispatcher_.is_in_handler() || work_.now - held_since_ > long_handler;
  }

  /// Whether that participant can respond while this thread waits.
  bool runs_elsewhere(const Peer& peer) const {
    return &peer != &dispatcher_.self() ? !transport().shares_thread_with(peer.prefix)
                                        : transport().has_own_thread();
  }

  /// Whether participants that are yet to be discovered could respond while this thread waits.
  bool may_wait_for_discovery() const { return dispatcher_.discovery() != nullptr && runs_elsewhere(Peer{}); }

  /// Does all that a poll does but for callbacks, until `done()` or `limit`. Returns `done()`. A transport
  /// may let other threads use the participant while it waits, so `done` must expect any endpoint to have
  /// closed.
  template <class Done>
  bool block_until(Done done, Instant limit) {
    for (;;) {
      if (work_.is_closed()) return done();
      const bool more_input = poll_without_callbacks();
      if (done()) return true;
      if (work_.now >= limit) return false;
      if (more_input || work_.can_send()) continue;
      // From a callback discovery cannot run, and only keeps the participant alive.
      const Instant discovery = work_.is_polling ? work_.now + long_handler : work_.discovery_deadline;
      transport().wait_for_input(std::min({limit, work_.schedule.earliest(), discovery}));
    }
  }

  // Writes and takes.

  /// Its `complete_write` is called when the write, or the batch around it, has sent what it could.
  void add(PendingWrite& write) { pending_.push_back_once(write); }

  /// Ends a write or a batch. That does the work of an overdue poll, so that a program can do without a loop.
  void complete_writes() {
    while (PendingWrite* write = pending_.pop_front()) write->complete_write();
    if (!work_.is_closed() && is_poll_late() && can_block()) poll_without_callbacks();
  }

  /// The loop has taken the pending writes over, so no later write of another writer is to wait for them.
  void leave_writes_to_loop() {
    while (pending_.pop_front() != nullptr) {
    }
  }

  /// Does the work of an overdue poll for a reader that finds nothing to take.
  void read_if_unattended() {
    if (work_.is_polling) return;
    work_.read_clock();
    if (is_poll_late() && can_block() && !dispatcher_.is_in_handler()) poll_without_callbacks();
  }

  /// Lets discovery finish its exchanges before a write: before the participant's first if that has no
  /// reader, and before any in a program that runs no loop. Each write would otherwise bring discovery one
  /// step further, and its sample would miss the reader.
  void await_discovery(bool has_reader, Duration limit) {
    const bool is_first = !std::exchange(has_written_, true) && !has_reader;
    if (!is_first && transport().coarse_now() < unattended_from_) return;
    if (!can_block() || dispatcher_.is_in_handler() || !may_wait_for_discovery()) return;
    const Instant start = work_.read_clock();
    if (is_discovery_unattended_) note_discovery_progress();
    const auto quiet_time = [this] { return after(discovery_progress_, discovery_silence); };
    const auto is_quiet = [&] { return work_.now >= quiet_time() || work_.is_closing(); };
    const Instant end = after(start, limit);
    while (!block_until(is_quiet, std::min(end, quiet_time())) && work_.now < end) {
    }
    is_discovery_unattended_ = false;
    // A program that makes and writes many writers spends at most a tenth of its time here.
    unattended_from_ = std::max(unattended_from_, work_.now + late_poll + 9 * (work_.now - start));
  }

  // What the loop has done.

  void note_poll() {
    held_since_ = never;
    unattended_from_ = work_.now + absent_loop;
    is_discovery_unattended_ = false;
  }

  void note_timers_run() { timers_run_ = work_.now; }

  void note_discovery_run() {
    if (started_ == never) note_discovery_progress();
    started_ = std::min(started_, work_.now);
  }

  /// Discovery has begun an exchange, whose next step may come within a round trip.
  void note_discovery_progress() {
    discovery_progress_ = work_.now;
    is_discovery_unattended_ = true;
  }

  /// When the participant first announced itself; `never` until then.
  Instant started() const { return started_; }

  /// Peers may forget this participant at that time, unless it announces itself again.
  void set_lease_end(Instant end) { lease_end_ = end; }

  void check_own_lease() {
    if (work_.now < lease_end_) return;
    lease_end_ = never;
    dispatcher_.discovery()->on_own_lease_expired(work_.now);
  }

  /// After a stall, and behind slow callbacks, signs of life wait behind other input, and discovery must not
  /// judge a peer before it has read them. Returns whether more input may wait still.
  template <class Receive>
  bool catch_up(Receive receive_more) {
    const bool has_stalled =
        work_.discovery_deadline <= work_.now && timers_run_ < work_.now - HostCallbackGate::time_slice;
    if (!has_stalled && matches_.gate().state() != GateState::out_of_time) return true;
    for (std::size_t left = catch_up_batches; left > 0; --left) {
      if (!receive_more()) return false;
    }
    return true;
  }

 private:
  /// Enough to empty a socket's buffer, and a bound for a flood.
  static constexpr std::size_t catch_up_batches = 256;
  /// A handler that goes on writing for this long is a program that does not return to its loop.
  static constexpr Duration long_handler = std::chrono::milliseconds{20};
  /// When a poll is overdue by this much, a write does its work.
  static constexpr Duration late_poll = std::chrono::milliseconds{1};
  /// A program that has not polled for this long is taken to run no loop.
  static constexpr Duration absent_loop = std::chrono::seconds{3};
  /// Discovery's exchanges are over after this long without progress. Cyclone DDS pauses 10 ms within them.
  static constexpr Duration discovery_silence = std::chrono::milliseconds{25};

  /// Shuts the gate, and forbids blocking, for one `poll_without_callbacks`.
  struct WithoutCallbacks {
    explicit WithoutCallbacks(BlockingCalls& owner)
        : calls{owner},
          was_polling{std::exchange(owner.work_.is_polling, true)},
          state{owner.gate().exchange_state(was_polling ? GateState::nested : GateState::closed)} {
      calls.forbid();
    }
    WithoutCallbacks(const WithoutCallbacks&) = delete;
    WithoutCallbacks& operator=(const WithoutCallbacks&) = delete;
    ~WithoutCallbacks() {
      calls.allow();
      calls.work_.is_polling = was_polling;
      calls.gate().exchange_state(state);
      calls.work_.request_poll();
    }
    BlockingCalls& calls;
    bool was_polling;
    GateState state;
  };

  HostTransport& transport() const { return work_.transport().host(); }
  HostCallbackGate& gate() const { return matches_.gate().host(); }

  bool is_poll_late() {
    // A participant's first poll is not late until time has passed.
    if (timers_run_ == long_ago) timers_run_ = work_.now;
    if (work_.is_polling) return work_.now - timers_run_ > long_handler && work_.now > gate().slice_end();
    return std::max(work_.requested_poll(), timers_run_) < work_.now - late_poll;
  }

  /// True if more input may wait.
  [[gnu::noinline]] bool poll_without_callbacks() {
    const WithoutCallbacks scope{*this};
    work_.read_clock();
    const auto receive_now = [this] { return transport().receive_now(); };
    const bool more_input = receive_now() && catch_up(receive_now);
    dispatcher_.run_timers();
    matches_.report();
    return more_input;
  }

  Owner& dispatcher_;
  WorkQueue& work_;
  MatchTable& matches_;
  List<PendingWrite, PendingWrite> pending_;
  Instant lease_end_ = never;
  Instant started_ = never;
  Instant timers_run_ = long_ago;
  /// When a write was first held back since the last poll.
  Instant held_since_ = never;
  /// From when a write has to see to discovery.
  Instant unattended_from_ = long_ago;
  Instant discovery_progress_ = long_ago;
  std::uint32_t forbidden_ = 0;
  /// No loop has run since discovery's last progress, so its exchange may stand where it was.
  bool is_discovery_unattended_ = false;
  bool has_written_ = false;
};

}  // namespace rtpskit::detail
