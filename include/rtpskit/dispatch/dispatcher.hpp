#pragma once

// The middle of a participant: its poll, its send path, and how its endpoints join and leave.
//
//   Demultiplexer ──> MatchTable, Router ──> endpoints ──> WorkQueue, Schedule ──> Outbox
//   parses input      finds the matches      in the        who has output, and     packs datagrams
//                     of its sender          Registry      when
//
// The dispatcher holds these parts, and is all that an endpoint sees of them. On a host it also holds those
// of `delivery/`, which serve programs that sleep, block and exit. The protocol can be read without them.

#include <rtpskit/delivery/blocking_calls.hpp>
#include <rtpskit/delivery/linger.hpp>
#include <rtpskit/dispatch/batching.hpp>
#include <rtpskit/dispatch/demultiplexer.hpp>
#include <rtpskit/dispatch/liveliness.hpp>
#include <rtpskit/dispatch/registry.hpp>

namespace rtpskit {

namespace detail {

class Dispatcher final : public TransportClient {
 public:
  using GateState = detail::GateState;
  /// Whether `work_.now` will do as the time. Reading the clock is a large part of a small write.
  using HasReadClock = IfEnabled<Capability::fast_paths, bool>;

  /// The storage that a participant sizes for its dispatcher.
  struct Memory {
    Outbox::Memory outbox;
    Buckets& buckets;
    std::span<Schedule::Level> levels;
  };

  struct Watch : Registry::Watch {
    Watch() = default;
    Watch(Dispatcher& dispatcher, Endpoint* watched) : Registry::Watch{dispatcher.registry_, watched} {}
  };

  /// While one exists, no call reads input or waits.
  class NonBlocking {
   public:
    explicit NonBlocking(Dispatcher& dispatcher) : dispatcher_{dispatcher} {
      if constexpr (is_hosted) dispatcher_.blocking_->forbid();
    }
    NonBlocking(const NonBlocking&) = delete;
    NonBlocking& operator=(const NonBlocking&) = delete;
    ~NonBlocking() {
      if constexpr (is_hosted) dispatcher_.blocking_->allow();
    }

   private:
    Dispatcher& dispatcher_;
  };

  [[gnu::always_inline]] Dispatcher(TransportCalls& transport, const GuidPrefix& prefix, const Memory& memory,
                                    std::size_t datagram_size)
      : self_{prefix},
        work_{transport, outbox_, memory.levels},
        matches_{work_, memory.buckets},
        outbox_{transport, memory.outbox, datagram_size, self_.prefix},
        input_{work_, matches_},
        blocking_{*this, work_, matches_},
        linger_{*this, work_} {}

  const Peer& self() const { return self_; }
  Registry& registry() { return registry_; }
  MatchTable& matches() { return matches_; }
  Router& router() { return matches_.router(); }
  CallbackGate& gate() { return matches_.gate(); }
  const MessageSink& sink() const { return outbox_; }
  const Arrival& arrival() const { return input_->arrival(); }
  PayloadSharing* payload_sharing() const { return work_.transport().payload_sharing(); }

  const TrafficCounters& counters() const {
    static constexpr TrafficCounters nothing_received;
    return enabled<Capability::receiving> ? input_->counters() : nothing_received;
  }

  /// These two are null where the participant has none.
  Discovery* discovery() const { return enabled<Capability::discovery> ? input_->discovery() : nullptr; }
  LivelinessProtocol* liveliness() const { return liveliness_; }
  void set_liveliness(LivelinessProtocol& protocol) { liveliness_ = &protocol; }

  void set_datagram_sizes(DatagramSizes& sizes) { outbox_.set_sizes(sizes); }
  void set_has_small_paths(bool any) { outbox_.set_has_small_paths(any); }

  void set_discovery(Discovery& discovery) {
    input_->set_discovery(discovery);
    run_discovery_at(long_ago);
  }

  // Time, and work for the next poll.

  Instant now() { return work_.transport().now(); }
  /// The time when the present poll, flush or write began.
  Instant recent_time() const { return work_.now; }
  std::optional<Timestamp> wall_time() { return work_.transport().wall_time(); }

  void note_output(Endpoint& endpoint) { work_.add_output(endpoint); }
  void note_events(Endpoint& endpoint) { work_.add_event(endpoint); }
  void run_discovery_at(Instant deadline) { work_.run_discovery_at(deadline); }
  WaitList& waiters() { return work_.waiters(); }
  void retry_by(Instant deadline) { work_.retry_by(deadline); }

  bool is_polling() const { return work_.is_polling; }
  bool is_closed() const { return work_.is_closed(); }
  GateState gate_state() const { return matches_.gate().state(); }
  bool may_call_back() const { return matches_.gate().may_call_back(); }

  /// Whether a poll can follow as soon as the caller returns.
  bool is_in_handler() const { return work_.is_polling || (is_hosted && host().is_in_handler()); }

  // Endpoints.

  const List<Endpoint, Registered>& endpoints() const { return registry_.endpoints(); }
  EntityId new_entity_id(EntityKind kind) { return registry_.new_entity_id(kind); }
  SequenceNumber highest_used_number() const { return registry_.highest_used_number(); }
  void note_used_numbers(SequenceNumber last) { registry_.note_used_numbers(last); }

  /// Gives an endpoint its GUID, and announces it. With an unknown `id` it picks one.
  RTPSKIT_INLINE Result<> add(Endpoint& endpoint, EntityId id, EntityKind kind) {
    if (work_.is_closing()) return Error::closed;
    if (id != EntityId::unknown && kind_of(id) != kind) return Error::invalid_entity_id;
    if constexpr (is_hosted)
      linger_->end_adopted([id](const Endpoint& writer) { return writer.guid().entity == id; });
    if (id != EntityId::unknown && !registry_.claim(id)) return Error::entity_id_in_use;
    endpoint.join(*this, {self_.prefix, id != EntityId::unknown ? id : new_entity_id(kind)});
    registry_.add(endpoint);

    const Result<> added = announce(endpoint);
    // Discovery refuses an endpoint before it makes any match.
    if (!added) unregister(endpoint);
    return added;
  }

  /// Call it again when the endpoint's description has changed.
  Result<> announce(Endpoint& endpoint) const {
    return discovery() != nullptr && !is_builtin(endpoint.guid().entity) ? discovery()->add(endpoint)
                                                                         : Result<>{};
  }

  /// As `announce`, from where the matcher may be at work, and reports the mismatches that result. Only on a
  /// host.
  void announce_later(Endpoint& endpoint) {
    endpoint.discovery_tasks().needs_announcement = endpoint.discovery_tasks().needs_mismatch_check = true;
    matches_.queue_for_discovery(endpoint);
  }

  /// The first step of an endpoint's end: its calls, and those that wait in it, get `Error::closed`.
  void begin_close(Endpoint& endpoint) {
    if (is_builtin(endpoint.guid().entity) || endpoint.error() == Error::closed) return;
    endpoint.begin_close();
    endpoint.refuse_further_calls();
    note_output(endpoint);
  }

  /// The last step: what the endpoint has written leaves first, and then the disposal of its announcement.
  void withdraw(Endpoint& endpoint) {
    send_rest(endpoint);
    flush_all();
    if (discovery() != nullptr && !is_builtin(endpoint.guid().entity)) discovery()->remove(endpoint);
    detach(endpoint);
    flush_all();
  }

  /// Both steps. On a host, a writer lingers between them.
  void remove(Endpoint& endpoint) {
    begin_close(endpoint);
    if constexpr (is_hosted) linger_->block_for(endpoint);
    if (endpoint.has_joined()) withdraw(endpoint);
  }

  // Matches. `MatchTable` describes these.

  /// False if there is no room.
  bool match(Endpoint& endpoint, const RemoteEndpoint& remote, const EndpointData* description,
             bool is_static = false) {
    const MatchTable::Outcome outcome = matches_.match(endpoint, remote, description, is_static);
    if (outcome == MatchTable::Outcome::added) note_discovery_progress();
    if (payload_sharing() != nullptr && outcome != MatchTable::Outcome::no_room && !is_builtin(remote.entity))
      payload_sharing()->connect(*remote.locator);
    return outcome != MatchTable::Outcome::no_room;
  }

  void unmatch(Proxy& proxy, bool may_return = false) { matches_.unmatch(proxy, may_return); }

  void unmatch_all(const Guid& remote, bool may_return = false) {
    while (Proxy* proxy = router().find_any(remote)) unmatch(*proxy, may_return);
  }

  void note_established(Proxy& proxy) { matches_.note_established(proxy); }
  bool has_departed_proxies() const { return matches_.has_departed_proxies(); }

  // Sending.

  /// Sends a write at once, unless it may wait for a batch to fill. The writes of built-in endpoints always
  /// wait for the loop, since they come in numbers.
  void wrote(Endpoint& writer, std::size_t bytes, Instant time) {
    if (enabled<Capability::discovery> && is_builtin(writer.guid().entity)) return note_output(writer);
    work_.now = time;
    work_.schedule.wake(writer);
    if (liveliness() != nullptr) liveliness_->assert_participant(time);
    batching_.unsent_bytes += wire::stamped_data_size + bytes;
    const bool may_wait = !batches_.empty() || (batching_.extends_long_burst(time) && is_in_handler());
    if (may_wait && batching_.unsent_bytes < std::min(quantum_bytes, outbox_.total_size())) {
      batching_.note_return(time);
      return work_.request_poll();
    }
    send_written(/*has_read_clock=*/true);
    // Only in a handler does it matter how soon the next write follows.
    if (Batching::detects_bursts) batching_.note_return(is_in_handler() ? now() : work_.now);
  }

  /// The source timestamp for a write at `time`.
  std::optional<Timestamp> wall_time_at(Instant time) {
    return batching_.wall_time_at(time, work_.transport());
  }

  /// Packs what endpoints have, round robin, up to about `budget` bytes. Only a full outbox is sent.
  void collect(std::size_t budget, HasReadClock has_read_clock = false) {
    const Instant time = has_read_clock ? work_.now : work_.read_clock();
    if constexpr (is_hosted) blocking_->check_own_lease();
    if (outbox_.is_blocked()) outbox_.send();
    const NonBlocking in_machine{*this};
    while ((!Outbox::has_budget || budget > 0) && !outbox_.is_blocked() && work_.schedule.has_ready()) {
      auto& endpoint = static_cast<Endpoint&>(work_.schedule.take_next());
      outbox_.set_budget(quantum_bytes);
      outbox_.set_dscp(endpoint.dscp());
      work_.schedule.put_back(endpoint, endpoint.produce(outbox_, time), time);
      budget -= std::min(budget, quantum_bytes - outbox_.budget_left());
    }
  }

  void flush(std::size_t budget, HasReadClock has_read_clock = false) {
    collect(budget, has_read_clock);
    batching_.note_flush();
    if (!outbox_.is_blocked()) outbox_.send();
    work_.request_poll();
  }

  /// As a write does: as much as one poll would, and the rest from the loop.
  void flush_soon() { flush(poll_bytes); }

  /// For sending outside the schedule. What is written leaves with the next flush.
  MessageSink& open_sink() {
    outbox_.set_budget(unlimited);
    outbox_.set_dscp(0);
    return outbox_;
  }

  /// A batch is open while its link is listed here. Closing the participant unlinks them all.
  void open_batch(Link<>& batch) {
    if (!is_closed()) batches_.push_back(batch);
  }

  void close_batch(Link<>& batch) {
    batch.unlink();
    if (batches_.empty()) send_written();
  }

  // Polling.

  Instant poll() override {
    if (is_closed()) return never;
    if (work_.is_polling) return work_.now;
    const bool more_input = poll_once();
    const Instant linger_deadline = is_hosted ? linger_->count_down() : never;
    if (const ResumeClosing resume = resume_closing_) resume(*this);
    Instant deadline = never;
    if (!is_closed()) {
      deadline = more_input ? long_ago : work_.next_deadline();
      if (is_hosted) deadline = std::min(deadline, linger_deadline);
      work_.poll_at(deadline);
      if (deadline < work_.now) deadline = work_.now;
    }
    if constexpr (is_hosted) end_poll();
    return deadline;
  }

  /// Runs discovery and the endpoints whose deadlines have come, and sends.
  void run_timers() {
    const bool is_nested = gate_state() == GateState::nested;
    if (!is_nested) router().rebalance();
    if constexpr (is_hosted) blocking_->check_own_lease();
    if (discovery() != nullptr && is_nested) {
      discovery()->keep_alive(work_.now);
    } else if (enabled<Capability::discovery> && work_.discovery_deadline <= work_.now) {
      work_.discovery_deadline = never;
      if (discovery() != nullptr && (is_hosted || !work_.is_closing())) run_discovery();
    }
    if (work_.schedule.earliest() <= work_.now) work_.schedule.wake_due(work_.now);
    // With nothing to send, the time does not matter.
    flush(poll_bytes, /*has_read_clock=*/!work_.schedule.has_ready());
    if constexpr (is_hosted) blocking_->note_timers_run();
  }

  // Closing.

  /// Delivers what was written, announces the departure and lets go of the transport. In a callback it takes
  /// effect when the poll ends.
  void close() {
    if (is_closed()) return;
    work_.phase = WorkQueue::Phase::closing;
    resume_closing_ = +[](Dispatcher& dispatcher) { dispatcher.close(); };
    if (work_.is_polling) return;
    for (Endpoint& endpoint : endpoints()) begin_close(endpoint);
    if (is_hosted && !is_inherited() && linger_->delays_closing()) return;
    if (!is_closed()) finish_closing();
  }

  /// For the destructor of a participant that cannot outlive its handle.
  void close_now() {
    if (is_hosted && work_.is_polling)
      fail("a callback has destroyed its participant, which needs HeapConfig: call close() there instead");
    close();
    if (!is_closed()) finish_closing();
  }

  /// For a participant that could not be set up. It has sent nothing, and has no endpoints of the user's.
  void close_unused() {
    work_.phase = WorkQueue::Phase::closed;
    work_.transport().detach();
  }

  // For hosts alone. `delivery/` describes these.

  BlockingCalls<Dispatcher>& blocking_calls() { return *blocking_; }
  bool can_block() const { return blocking_->can_block(); }
  bool should_block() { return blocking_->should_block(); }
  bool runs_elsewhere(const Peer& peer) const { return blocking_->runs_elsewhere(peer); }
  bool has_unsent() const { return host().has_backlog(); }
  void add(PendingWrite& write) { blocking_->add(write); }
  void read_if_unattended() { blocking_->read_if_unattended(); }
  Instant started() const { return blocking_->started(); }
  /// When the last write since the last poll returned.
  Instant last_write() const { return batching_.last_write(); }

  template <class Done>
  bool block_until(Done done, Instant limit) {
    return blocking_->block_until(done, limit);
  }

  void await_discovery(bool has_reader, Duration limit) {
    if (!work_.is_polling && batching_.unsent_bytes == 0) blocking_->await_discovery(has_reader, limit);
  }

  void note_discovery_progress() {
    if constexpr (is_hosted) blocking_->note_discovery_progress();
  }

  /// Whether samples of that participant wait for callbacks, so that its writers must stay matched.
  bool holds_samples_of(const Peer& peer) const {
    return is_hosted && input_->backlog().holds_user_data_of(peer.prefix);
  }

  bool adopt(Endpoint& writer, void (*destroy)(Endpoint&)) {
    return is_hosted && linger_->adopt(writer, destroy);
  }

  /// For the handle of a participant on the heap, which `owner` keeps alive until it has closed.
  void close_later(std::shared_ptr<void> owner) {
    close();
    if (!is_closed()) linger_->keep_alive(std::move(owner));
  }

 private:
  using ResumeClosing = void (*)(Dispatcher&);

  /// What one endpoint may send before the next is served. It about fills one segmented send of UDP.
  static constexpr std::size_t quantum_bytes = 60'000;
  /// What one poll sends at most, so that input and timers are not kept waiting.
  static constexpr std::size_t poll_bytes = 16 * quantum_bytes;
  /// The rest of a poll can be linear in the proxies. So it reads one more batch of input for each so many.
  static constexpr std::size_t proxies_per_batch = 256;

  /// If a callback throws, the next poll must come at once and find everything in order.
  struct Polling {
    explicit Polling(WorkQueue& polled) : work{polled} { work.is_polling = true; }
    Polling(const Polling&) = delete;
    Polling& operator=(const Polling&) = delete;
    ~Polling() {
      work.is_polling = false;
      if (!finished) work.poll_at(work.discovery_deadline = long_ago);
    }
    WorkQueue& work;
    bool finished = false;
  };

  RTPSKIT_HOT void receive([[maybe_unused]] const IncomingDatagram& datagram) override {
    if constexpr (enabled<Capability::receiving>) input_->receive(datagram, self_.prefix);
  }

  void on_new_locators() override {
    if (enabled<Capability::address_changes> && discovery() != nullptr) discovery()->on_new_locators();
  }

  void on_peer_ended(const UniqueId& unique_id) RTPSKIT_HOST_OVERRIDE {
    if (is_hosted && discovery() != nullptr) discovery()->on_peer_ended(unique_id);
  }

  void on_loop_end() RTPSKIT_HOST_OVERRIDE {
    if constexpr (is_hosted) {
      const std::shared_ptr<void> last_owner = linger_->take_participant();
      if (work_.is_closing() && !work_.is_polling) close_now();
    }
  }

  HostTransport& host() const { return work_.transport().host(); }
  /// Whether this is the child of a `fork`, which must send nothing in its parent's name.
  bool is_inherited() const { return is_hosted && host().is_inherited(); }

  /// Handles a bounded amount of input, and runs callbacks and timers. True if more input may wait.
  bool poll_once() {
    Polling polling{work_};
    work_.read_clock();
    if constexpr (is_hosted) {
      blocking_->note_poll();
      gate().host().open();
    }
    matches_.report();
    // Input comes before timers: after a pause, it is what shows that peers are alive.
    const bool more_input = read_input();
    run_timers();
    matches_.report();
    work_.retry_waiters();
    if (is_hosted && batches_.empty()) blocking_->leave_writes_to_loop();
    batching_.note_return(long_ago);
    polling.finished = true;
    return more_input;
  }

  bool read_input() {
    if constexpr (is_hosted) {
      // Input has a time slice of its own, so that one slow reader does not starve the others.
      gate().host().start_time_slice();
      input_->deliver_backlog();
    }
    const auto read_batch = [this] { return work_.transport().receive(); };
    std::size_t further_batches = enabled<Capability::fast_paths> ? router().size() / proxies_per_batch : 0;
    bool more_input = false;
    do more_input = read_batch();
    while (more_input && further_batches-- > 0);
    return more_input && (!is_hosted || blocking_->catch_up(read_batch));
  }

  void run_discovery() {
    if constexpr (is_hosted) blocking_->note_discovery_run();
    run_discovery_at(discovery()->run(work_.now));
  }

  /// It may destroy this object, and may throw what a callback has thrown.
  void end_poll() {
    const std::exception_ptr thrown = gate().host().take_exception();
    if (thrown == nullptr && !is_closed()) return;
    if (!is_closed()) work_.poll_at(long_ago);
    const std::shared_ptr<void> last_owner = is_closed() ? linger_->take_participant() : nullptr;
    if (thrown != nullptr) std::rethrow_exception(thrown);
  }

  void send_written(HasReadClock has_read_clock = false) {
    flush(poll_bytes, has_read_clock);
    if constexpr (is_hosted) blocking_->complete_writes();
  }

  void flush_all() {
    if (!is_inherited()) flush(unlimited);
  }

  void send_rest(Endpoint& endpoint) {
    if (is_builtin(endpoint.guid().entity)) return;
    endpoint.machine().stop_pacing();
    note_output(endpoint);
    if (!is_inherited()) return;
    // What is unacknowledged is the other process's to deliver, and no loss here.
    for (Proxy& proxy : endpoint.machine().proxies()) proxy.established = false;
  }

  void detach(Endpoint& endpoint) {
    endpoint.refuse_further_calls();
    matches_.remove(endpoint);
    registry_.end_watches_of(endpoint);
    unregister(endpoint);
  }

  static void unregister(Endpoint& endpoint) {
    Registry::remove(endpoint);
    endpoint.leave();
  }

  void finish_closing() {
    outbox_.drop_refused();
    for (Endpoint& endpoint : endpoints()) send_rest(endpoint);
    flush_all();
    if (discovery() != nullptr && !is_inherited()) discovery()->announce_departure();
    flush_all();
    work_.phase = WorkQueue::Phase::closed;
    while (batches_.pop_front() != nullptr) {
    }
    while (Endpoint* endpoint = endpoints().front()) detach(*endpoint);
    if constexpr (is_hosted) linger_->end_adopted([](const Endpoint& /*writer*/) { return true; });
    // Waiters come after the endpoints, so that one may hand an endpoint over to other threads.
    work_.cancel_waiters();
    work_.transport().detach();
  }

  Peer self_;
  WorkQueue work_;
  MatchTable matches_;
  Outbox outbox_;
  Registry registry_;
  Batching batching_;
  List<Link<>> batches_;
  [[no_unique_address]] OnlyWith<Capability::receiving, Demultiplexer> input_;
  [[no_unique_address]] IfEnabled<Capability::liveliness, LivelinessProtocol*> liveliness_ = nullptr;
  /// Only `close` sets this, so a program that never closes does not link that code.
  [[no_unique_address]] IfEnabled<Capability::closing, ResumeClosing> resume_closing_ = nullptr;
  [[no_unique_address]] HostOnly<BlockingCalls<Dispatcher>> blocking_;
  [[no_unique_address]] HostOnly<Linger<Dispatcher>> linger_;
};

}  // namespace detail

/// While one exists, its participant's writes may wait to share datagrams. They leave whenever a batch of
/// datagrams is full, when the participant polls or flushes, and when the last `WriteBatch` ends. It may
/// outlive its participant.
class [[nodiscard]] WriteBatch {
 public:
  /// Use the participant's `batch()`.
  explicit WriteBatch(detail::Dispatcher& dispatcher) : dispatcher_{dispatcher} {
    dispatcher.open_batch(link_);
  }
  /// A batch cannot be copied or moved.
  WriteBatch(const WriteBatch&) = delete;
  /// A batch cannot be assigned.
  WriteBatch& operator=(const WriteBatch&) = delete;
  /// Sends what has been written, unless another batch is open.
  ~WriteBatch() {
    if (link_.linked()) dispatcher_.close_batch(link_);
  }

 private:
  detail::Dispatcher& dispatcher_;
  detail::Link<> link_;
};

}  // namespace rtpskit
