#pragma once

#include <rtpskit/dispatch/batching.hpp>
#include <rtpskit/dispatch/demultiplexer.hpp>
#include <rtpskit/dispatch/liveliness.hpp>

namespace rtpskit {

namespace detail {

/// A writer that may have to wait for the link before its `write` returns.
class PendingWrite : public Link<PendingWrite> {
 public:
  virtual void complete_write() = 0;

 protected:
  ~PendingWrite() = default;
};

}  // namespace detail

/// While one exists, its participant's writes may wait to share datagrams. They leave whenever a batch of
/// datagrams is full, when the participant polls or flushes, and when the last `WriteBatch` ends.
class [[nodiscard]] WriteBatch : detail::Link<WriteBatch> {
 public:
  explicit WriteBatch(detail::Dispatcher& dispatcher);
  WriteBatch(const WriteBatch&) = delete;
  WriteBatch& operator=(const WriteBatch&) = delete;
  ~WriteBatch();

 private:
  friend detail::List<WriteBatch, WriteBatch>;
  detail::Dispatcher& dispatcher_;
};

namespace detail {

/// The middle of a participant. It reads input, pulls what endpoints have to send, keeps their deadlines, and
/// runs the user's callbacks where that is safe.
class Dispatcher : public Registry {
 public:
  using Arrival = Demultiplexer::Arrival;

  const TrafficCounters& counters() const { return input_.counters(); }
  const Arrival& arrival() const { return input_.arrival(); }
  /// Whether samples of that participant wait for callbacks, so that its writers must stay matched.
  bool holds_samples_of([[maybe_unused]] const Peer& peer) const {
    if constexpr (is_hosted) return input_.holds_samples_of(peer.prefix);
    return false;
  }
  const MessageSink& sink() const { return outbox_; }

  /// Null where the participant has none.
  LivelinessProtocol* liveliness() const { return liveliness_; }

  void set_liveliness(LivelinessProtocol& protocol) { liveliness_ = &protocol; }

  // `Lifecycle` has these, and tells how they work.
  virtual Result<> add(Endpoint& endpoint, EntityId id, EntityKind kind) = 0;
  virtual void remove(Endpoint& endpoint) = 0;
  virtual bool adopt(Endpoint& writer, void (*destroy)(Endpoint&)) = 0;

  // Sending.

  /// Sends a write at once, unless it may wait for a batch to fill. Discovery's own writes always wait for
  /// the loop, since they come in numbers.
  void wrote(Endpoint& writer, std::size_t bytes, Instant time) {
    if (is_builtin(writer.guid_.entity)) return has_output(writer);
    now_ = time;
    schedule_.wake(writer);
    if (liveliness_ != nullptr) liveliness_->assert_participant(now_);
    batching_.unsent_bytes += wire::stamped_data_size + bytes;
    const bool may_wait = !batches_.empty() || (batching_.extends_long_burst(now_) && is_in_handler());
    if (may_wait && batching_.unsent_bytes < std::min(turn_bytes, outbox_.total_size())) {
      batching_.last_write = now_;
      return request_poll();
    }
    send_written();
    batching_.last_write = now();
  }

  /// For a write at `time`. Within a batch the wall clock is read once, since that costs as much as the rest
  /// of a small write.
  std::optional<Timestamp> wall_time_at(Instant time) {
    std::optional<Duration>& offset = batching_.wall_offset;
    // On virtual time a test may step the wall clock between two writes of one instant.
    const bool in_batch = enabled<Capability::fast_paths> && batching_.unsent_bytes > 0 &&
                          time != batching_.last_write && batching_.is_in_burst(time);
    if (in_batch && offset) return Timestamp{time.time_since_epoch() + *offset};
    const std::optional<Timestamp> wall = wall_time();
    // In this order, no stamp is ahead of the wall clock.
    if (in_batch && wall) offset = wall->time_since_epoch() - now().time_since_epoch();
    return wall;
  }

  /// Packs what endpoints have, each in its turn, up to about `budget` bytes. Only a full batch is sent.
  void collect(std::size_t budget) {
    now_ = now();
    check_own_lease();
    if (outbox_.is_blocked()) outbox_.send();
    const NonBlocking in_machine{*this};
    while (budget > 0 && !outbox_.is_blocked() && schedule_.has_ready()) {
      auto& endpoint = static_cast<Endpoint&>(schedule_.take_next());
      outbox_.start_turn(turn_bytes);
      schedule_.put_back(endpoint, endpoint.produce(outbox_, now_), now_);
      budget -= std::min(budget, turn_bytes - outbox_.budget_left());
    }
  }

  void flush(std::size_t budget) {
    collect(budget);
    batching_.unsent_bytes = 0;
    batching_.wall_offset.reset();
    if (!outbox_.is_blocked()) outbox_.send();
    request_poll();
  }

  /// As a write does: as much as one poll would, and the rest from the loop.
  void flush_soon() { flush(poll_bytes); }

  /// For sending out of turn. It leaves with the next flush.
  MessageSink& open_sink() {
    outbox_.start_turn(unlimited);
    return outbox_;
  }

  // Working inside a call of the user's. All of it is for hosts alone.

  /// While one exists, no call reads input or waits.
  class NonBlocking {
   public:
    explicit NonBlocking(Dispatcher& dispatcher) : dispatcher_{dispatcher} {
      if constexpr (is_hosted) ++dispatcher_.host_->non_blocking;
    }
    NonBlocking(const NonBlocking&) = delete;
    NonBlocking& operator=(const NonBlocking&) = delete;
    ~NonBlocking() {
      if constexpr (is_hosted) --dispatcher_.host_->non_blocking;
    }

   private:
    Dispatcher& dispatcher_;
  };

  bool is_polling() const { return polling_; }
  /// Whether a poll can follow as soon as the caller returns.
  bool is_in_handler() const {
    if constexpr (is_hosted) return polling_ || host_transport().is_in_handler();
    return polling_;
  }

  bool can_block() const { return host_->non_blocking == 0 && host_transport().can_wait(); }

  /// Whether a write that is held back should wait. In a handler it leaves that to the loop, until the loop
  /// has been kept from running for too long.
  bool should_block() {
    if (!can_block()) return false;
    host_->held_since = std::min(host_->held_since, now_);
    return !is_in_handler() || now_ - host_->held_since > long_handler;
  }

  /// Whether that participant can answer while this thread waits.
  bool runs_elsewhere(const Peer& peer) const {
    return &peer != &self_ ? !host_transport().shares_thread_with(peer.prefix)
                           : host_transport().has_own_thread();
  }

  bool has_unsent() const { return host_transport().has_backlog(); }

  /// Its `complete_write` is called when the write, or the batch around it, has sent what it could.
  void add(PendingWrite& write) { host_->pending.push_back_once(write); }

  /// Does the work of a poll that is overdue, but for callbacks, so that a program can do without a loop.
  void poll_if_late() {
    if (!closed_ && is_poll_late() && can_block()) poll_without_callbacks();
  }

  /// The same for a reader that finds nothing to take.
  void read_if_unattended() {
    if (polling_) return;
    now_ = now();
    if (is_poll_late() && can_block() && !is_in_handler()) poll_without_callbacks();
  }

  /// Does all that a poll does but for callbacks, until `done()` or `limit`. Returns `done()`. A transport
  /// may let other threads use the participant while it waits, so `done` must expect any endpoint to have
  /// closed.
  template <class Done>
  bool block_until(Done done, Instant limit) {
    for (;;) {
      if (closed_) return done();
      const bool more_input = poll_without_callbacks();
      if (done()) return true;
      if (now_ >= limit) return false;
      if (more_input || can_send()) continue;
      // From a callback discovery cannot run, and only keeps the participant alive.
      const Instant discovery = polling_ ? now_ + long_handler : discovery_deadline_;
      host_transport().wait_for_input(std::min({limit, schedule_.earliest(), discovery}));
    }
  }

  /// Whether participants that are yet to be found could answer while this thread waits.
  bool may_wait_for_strangers() const { return discovery_ != nullptr && runs_elsewhere(Peer{}); }

  /// Lets discovery finish its exchanges before a write: before the participant's first if that has no
  /// reader, and before any in a program that runs no loop. Each write would otherwise bring discovery one
  /// step further, and its sample would miss the reader.
  void await_discovery(bool has_reader, Duration limit) {
    if (polling_ || batching_.unsent_bytes > 0) return;
    const bool is_first = !std::exchange(host_->has_written, true) && !has_reader;
    if (!is_first && host_transport().coarse_now() < host_->unattended_from) return;
    if (!can_block() || is_in_handler() || !may_wait_for_strangers()) return;
    const Instant start = now_ = now();
    if (discovery_progress_->is_unattended) note_discovery_progress();
    const auto quiet_time = [this] { return after(discovery_progress_->time, discovery_silence); };
    const Instant end = after(start, limit);
    while (!block_until([&] { return now_ >= quiet_time() || closing_; }, std::min(end, quiet_time())) &&
           now_ < end) {
    }
    discovery_progress_->is_unattended = false;
    // A program that makes and writes many writers spends at most a tenth of its time here.
    host_->unattended_from = std::max(host_->unattended_from, now_ + late_poll + 9 * (now_ - start));
  }

  /// Peers may forget this participant at that time, unless it announces itself again.
  void set_lease_end(Instant end) { host_->lease_end = end; }
  /// When it first announced itself; `never` until then.
  Instant started() const { return host_->started; }

  virtual std::optional<Timestamp> wall_time() = 0;

 protected:
  Dispatcher(const Peer& self, Outbox& outbox, Buckets& buckets, std::span<Schedule::Level> levels)
      : Registry{self, outbox, buckets, levels} {}
  ~Dispatcher() = default;

  virtual bool receive_waiting() = 0;

  /// When the last write since the last poll returned.
  Instant last_write() const { return batching_.last_write; }

  /// So that a `WriteBatch` may outlive its participant.
  void end_batches() {
    while (batches_.pop_front() != nullptr) {
    }
  }

  /// Handles a bounded amount of input, and runs callbacks and timers. True if more input may wait.
  bool poll_once() {
    Polling polling{*this};
    now_ = now();
    if constexpr (is_hosted) {
      host_->held_since = never;
      host_->unattended_from = now_ + absent_loop;
      discovery_progress_->is_unattended = false;
      if (std::exchange(*has_postponed_, false)) resume_reports();
    }
    start_time_slice();
    if constexpr (is_hosted) run_discovery_reports();
    report();
    if constexpr (is_hosted) {
      // Input has a time slice of its own, so that one slow reader does not starve the others.
      start_time_slice();
      input_.deliver_backlog();
    }
    // Input comes before timers: after a pause, it is what shows that peers are alive.
    // The rest of a poll can be linear in the proxies, so enough input must share that cost.
    std::size_t further_batches = router_.size() / proxies_per_batch;
    bool more_input = false;
    do more_input = receive_waiting();
    while (more_input && further_batches-- > 0);
    if constexpr (is_hosted) more_input = more_input && catch_up([this] { return receive_waiting(); });
    run_timers();
    report();
    retry_waiters();
    if constexpr (is_hosted) {
      // The loop has taken these writes over, so no later write of another writer is to wait for them.
      while (batches_.empty() && !host_->pending.empty()) host_->pending.pop_front();
    }
    batching_.last_write = long_ago;
    polling.finished = true;
    return more_input;
  }

 private:
  friend WriteBatch;

  /// One endpoint's turn, which about fills one segmented send, and all that one poll sends.
  static constexpr std::size_t turn_bytes = 60'000;
  static constexpr std::size_t poll_bytes = 16 * turn_bytes;
  static constexpr std::size_t proxies_per_batch = 256;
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

  /// If a callback throws, the next poll must come at once and find everything in order.
  struct Polling {
    explicit Polling(Dispatcher& polled) : dispatcher{polled} { dispatcher.polling_ = true; }
    Polling(const Polling&) = delete;
    Polling& operator=(const Polling&) = delete;
    ~Polling() {
      dispatcher.polling_ = false;
      if (finished) return;
      dispatcher.discovery_deadline_ = dispatcher.requested_poll_ = long_ago;
      dispatcher.wake_at(long_ago);
    }
    Dispatcher& dispatcher;
    bool finished = false;
  };

  /// Shuts the gate for one `poll_without_callbacks`.
  struct WithoutCallbacks {
    explicit WithoutCallbacks(Dispatcher& polled)
        : dispatcher{polled},
          was_polling{std::exchange(polled.polling_, true)},
          state{std::exchange(polled.gate_->state, was_polling ? GateState::nested : GateState::shut)} {}
    WithoutCallbacks(const WithoutCallbacks&) = delete;
    WithoutCallbacks& operator=(const WithoutCallbacks&) = delete;
    ~WithoutCallbacks() {
      dispatcher.polling_ = was_polling;
      dispatcher.gate_->state = state;
      dispatcher.request_poll();
    }
    Dispatcher& dispatcher;
    bool was_polling;
    GateState state;
  };

  struct HostState {
    List<PendingWrite, PendingWrite> pending;
    Instant lease_end = never;
    Instant started = never;
    /// When timers last ran.
    Instant served = long_ago;
    /// When a write was first held back since the last poll.
    Instant held_since = never;
    /// From when a write has to see to discovery.
    Instant unattended_from = long_ago;
    std::uint32_t non_blocking = 0;
    bool has_written = false;
  };

  RTPSKIT_HOT void receive(const IncomingDatagram& datagram) final { input_.receive(datagram); }

  void on_new_locators() final {
    if (discovery_ != nullptr) discovery_->on_new_locators();
  }

  void send_written() {
    flush(poll_bytes);
    if constexpr (is_hosted) {
      while (PendingWrite* write = host_->pending.pop_front()) write->complete_write();
      poll_if_late();
    }
  }

  bool is_poll_late() {
    // A participant's first poll is not late until time has passed.
    if (host_->served == long_ago) host_->served = now_;
    if (polling_) return now_ - host_->served > long_handler && now_ > gate_->slice_end;
    return std::max(requested_poll_, host_->served) < now_ - late_poll;
  }

  [[gnu::noinline]] bool poll_without_callbacks() {
    const WithoutCallbacks scope{*this};
    const NonBlocking once{*this};
    now_ = now();
    const auto receive_now = [this] { return host_transport().receive_now(); };
    const bool more_input = receive_now() && catch_up(receive_now);
    run_timers();
    report();
    return more_input;
  }

  /// After a stall, and behind slow callbacks, signs of life wait behind other input, and discovery must not
  /// judge a peer before it has read them. Returns whether more input may wait still.
  template <class Receive>
  bool catch_up(Receive receive_more) {
    const bool has_stalled = discovery_deadline_ <= now_ && host_->served < now_ - CallbackGate::time_slice;
    if (!has_stalled && gate_state() != GateState::out_of_time) return true;
    for (std::size_t left = catch_up_batches; left > 0; --left) {
      if (!receive_more()) return false;
    }
    return true;
  }

  void run_timers() {
    const bool is_nested = gate_state() == GateState::nested;
    if (!is_nested) router_.rebalance();
    check_own_lease();
    if (discovery_ != nullptr && is_nested) {
      discovery_->keep_alive(now_);
    } else if (discovery_deadline_ <= now_) {
      discovery_deadline_ = never;
      if (discovery_ != nullptr && (is_hosted || !closing_)) run_discovery();
    }
    if (schedule_.earliest() <= now_) schedule_.wake_due(now_);
    flush(poll_bytes);
    if constexpr (is_hosted) host_->served = now_;
  }

  void run_discovery() {
    if constexpr (is_hosted) {
      if (host_->started == never) note_discovery_progress();
      host_->started = std::min(host_->started, now_);
    }
    run_discovery_at(discovery_->run(now_));
  }

  void check_own_lease() {
    if constexpr (is_hosted) {
      if (now_ < host_->lease_end) return;
      host_->lease_end = never;
      discovery_->on_own_lease_expired(now_);
    }
  }

  LivelinessProtocol* liveliness_ = nullptr;
  Demultiplexer input_{*this};
  Batching batching_;
  List<WriteBatch, WriteBatch> batches_;
  [[no_unique_address]] HostOnly<HostState> host_;
};

}  // namespace detail

inline WriteBatch::WriteBatch(detail::Dispatcher& dispatcher) : dispatcher_{dispatcher} {
  if (!dispatcher.is_closed()) dispatcher.batches_.push_back(*this);
}

inline WriteBatch::~WriteBatch() {
  if (!linked()) return;
  unlink();
  if (dispatcher_.batches_.empty()) dispatcher_.send_written();
}

}  // namespace rtpskit
