#pragma once

#include <rtpskit/dispatch/liveliness.hpp>
#include <rtpskit/dispatch/registry.hpp>
#include <rtpskit/wire/message_receiver.hpp>

namespace rtpskit {

struct TrafficCounters {
  std::uint32_t datagrams_received = 0;
  /// Not RTPS, or of another major version.
  std::uint32_t foreign_datagrams = 0;
  /// Cut short at a submessage that was truncated or invalid.
  std::uint32_t malformed_datagrams = 0;
};

/// The middle of a participant. It routes submessages to proxies, pulls what endpoints have to send, keeps
/// their deadlines, and runs the user's callbacks where that is safe.
class Dispatcher : public Registry {
 public:
  /// Writes that follow each other this closely share datagrams.
  static constexpr Duration burst_gap = std::chrono::microseconds{10};

  /// The datagram that is being handled.
  struct Arrival {
    const IncomingDatagram& datagram;
    const wire::ReceiverState& state;
    /// Its size, until an announcement in it has been credited with that.
    mutable std::size_t uncredited = datagram.bytes.size();
  };

  const TrafficCounters& counters() const { return counters_; }
  const Arrival& arrival() const { return *arrival_; }
  const MessageSink& sink() const { return outbox_; }
  /// The time when the present poll, flush or write began.
  Instant recent_time() const { return now_; }

  /// Null where the participant has none.
  LivelinessProtocol* liveliness() const { return liveliness_; }

  void set_liveliness(LivelinessProtocol& protocol) { liveliness_ = &protocol; }

  /// With an unknown `id` it picks one.
  Result<> add(Endpoint& endpoint, EntityId id, EntityKind kind) {
    if (closed_) return Error::closed;
    if (id != EntityId::unknown && kind_of(id) != kind) return Error::invalid_entity_id;
    if (id != EntityId::unknown && is_in_use(id)) return Error::entity_id_in_use;
    if (id == EntityId::unknown) id = new_entity_id(kind);
    endpoint.guid_ = {self_.prefix, id};
    endpoint.dispatcher_ = this;
    endpoints_.push_back(endpoint);
    router_.add(endpoint);
    const Result<> added = announce(endpoint);
    if (!added) detach(endpoint);
    return added;
  }

  /// What it has written leaves first, and then the news of its end.
  void remove(Endpoint& endpoint) {
    wind_up(endpoint);
    flush(unlimited);
    if (matchmaker_ != nullptr && !is_builtin(endpoint.guid_.entity)) matchmaker_->remove(endpoint);
    detach(endpoint);
    flush(unlimited);
  }

  // Sending.

  /// Sends a write at once, unless it is part of a burst whose batch is not full. Discovery's own writes
  /// always wait for the loop, since they come in numbers.
  void wrote(Endpoint& writer, std::size_t bytes, Instant time) {
    if (is_builtin(writer.guid_.entity)) return has_output(writer);
    now_ = time;
    schedule_.wake(writer);
    if (liveliness_ != nullptr) liveliness_->assert_participant(now_);
    unsent_bytes_ += wire::stamped_data_size + bytes;
    if (is_in_burst(now_) && unsent_bytes_ < std::min(turn_bytes, outbox_.total_size())) {
      last_write_ = now_;
      return request_poll();
    }
    flush(poll_bytes);
    last_write_ = now();
  }

  /// For a write at `time`. Within a batch of a burst the wall clock is read once, since that costs as much
  /// as the rest of a small write.
  std::optional<Timestamp> wall_time_at(Instant time) {
    // On virtual time a test may step the wall clock between two writes of one instant.
    const bool in_burst = !builds_for_size && time != last_write_ && is_in_burst(time);
    if (in_burst && wall_offset_) return Timestamp{time.time_since_epoch() + *wall_offset_};
    const std::optional<Timestamp> wall = wall_time();
    // In this order, no stamp is ahead of the wall clock.
    if (in_burst && wall) wall_offset_ = wall->time_since_epoch() - now().time_since_epoch();
    return wall;
  }

  /// Packs what endpoints have, each in its turn, up to about `budget` bytes. Only a full batch is sent.
  void collect(std::size_t budget) {
    now_ = now();
    if (outbox_.is_blocked()) outbox_.send();
    while (budget > 0 && !outbox_.is_blocked() && schedule_.has_ready()) {
      auto& endpoint = static_cast<Endpoint&>(schedule_.take_next());
      outbox_.start_turn(turn_bytes);
      schedule_.put_back(endpoint, endpoint.produce(outbox_, now_), now_);
      budget -= std::min(budget, turn_bytes - outbox_.budget_left());
    }
  }

  void flush(std::size_t budget) {
    collect(budget);
    unsent_bytes_ = 0;
    wall_offset_.reset();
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

  // The loop.

  Instant poll() final {
    if (closed_) return never;
    if (polling_) return now_;
    bool more_input = false;
    {
      Polling polling{*this};
      now_ = now();
      report();
      // Input comes before timers: after a pause, it is what shows that peers are alive.
      // The rest of a poll can be linear in the proxies, so enough input must share that cost.
      std::size_t further_batches = router_.size() / proxies_per_batch;
      do more_input = receive_waiting();
      while (more_input && further_batches-- > 0);
      router_.rebalance();
      if (matchmaker_deadline_ <= now_ && !closing_) run_matchmaker();
      if (schedule_.earliest() <= now_) schedule_.wake_due(now_);
      flush(poll_bytes);
      report();
      retry_waiters();
      last_write_ = long_ago;
      polling.finished = true;
    }
    if (closing_) close();
    if (closed_) return never;
    requested_poll_ = more_input ? long_ago : next_deadline();
    wake_at(requested_poll_);
    return std::max(requested_poll_, now_);
  }

  RTPSKIT_HOT void receive(const IncomingDatagram& datagram) final {
    ++counters_.datagrams_received;
    wire::MessageReceiver receiver{datagram.bytes};
    if (receiver.error() != wire::MessageError::none) {
      ++counters_.foreign_datagrams;
      return;
    }
    const wire::ReceiverState& state = receiver.state();
    const Arrival arrival{datagram, state};
    arrival_ = &arrival;
    // An INFO_SRC brings another sender.
    std::optional<GuidPrefix> heard;
    while (const wire::Submessage* submessage = receiver.next()) {
      if (closing_ || (state.destination_prefix != self_.prefix && state.destination_prefix != GuidPrefix{}))
        continue;
      if (matchmaker_ != nullptr && submessage->sender() != EntityId::spdp_writer &&
          heard != state.source_prefix) {
        heard = state.source_prefix;
        matchmaker_->heard(!datagram.multicast);
      }
      const auto* acknack = submessage->as<wire::AckNack>();
      if (matchmaker_ != nullptr && acknack != nullptr && !acknack->is_preemptive())
        matchmaker_->heard_acknack();
      router_.route(*submessage, state.source_prefix, now_);
      report();
    }
    if (receiver.error() != wire::MessageError::none) ++counters_.malformed_datagrams;
    if (matchmaker_ != nullptr && !heard) matchmaker_->heard(false);
  }

  void on_new_locators() final {
    if (matchmaker_ != nullptr) matchmaker_->on_new_locators();
  }

  /// Sends what was written, says farewell and lets go of the transport. In a callback it takes effect when
  /// the poll ends.
  void close() {
    closing_ = true;
    if (polling_ || closed_) return;
    outbox_.drop_refused();
    for (Endpoint& endpoint : endpoints_) wind_up(endpoint);
    flush(unlimited);
    if (matchmaker_ != nullptr) matchmaker_->say_farewell();
    flush(unlimited);
    closed_ = true;
    while (Endpoint* endpoint = endpoints_.front()) detach(*endpoint);
    // After the endpoints, so that a waiter may hand one over to other threads.
    waiters_.cancel_all();
    new_waiters_.cancel_all();
    detach_transport();
  }

  virtual Instant now() = 0;
  virtual std::optional<Timestamp> wall_time() = 0;

 protected:
  Dispatcher(const Peer& self, Outbox& outbox, Buckets& buckets, std::span<Schedule::Level> levels)
      : Registry{self, outbox, buckets, levels} {}
  ~Dispatcher() = default;

  virtual bool receive_waiting() = 0;
  virtual void detach_transport() = 0;

 private:
  /// One endpoint's turn, which about fills one segmented send, and all that one poll sends.
  static constexpr std::size_t turn_bytes = 60'000;
  static constexpr std::size_t poll_bytes = 16 * turn_bytes;
  static constexpr std::size_t proxies_per_batch = 256;

  /// If a callback throws, the next poll must come at once and find everything in order.
  struct Polling {
    explicit Polling(Dispatcher& polled) : dispatcher{polled} { dispatcher.polling_ = true; }
    Polling(const Polling&) = delete;
    Polling& operator=(const Polling&) = delete;
    ~Polling() {
      dispatcher.polling_ = false;
      if (finished) return;
      dispatcher.matchmaker_deadline_ = dispatcher.requested_poll_ = long_ago;
      dispatcher.wake_at(long_ago);
    }
    Dispatcher& dispatcher;
    bool finished = false;
  };

  bool is_in_burst(Instant time) const { return time <= last_write_ + burst_gap; }

  void run_matchmaker() {
    matchmaker_deadline_ = never;
    if (matchmaker_ != nullptr) run_matchmaker_at(matchmaker_->run(now_));
  }

  void wind_up(Endpoint& endpoint) {
    if (is_builtin(endpoint.guid_.entity)) return;
    endpoint.wind_up();
    has_output(endpoint);
  }

  LivelinessProtocol* liveliness_ = nullptr;
  const Arrival* arrival_ = nullptr;
  Instant now_;
  Instant last_write_ = long_ago;
  std::optional<Duration> wall_offset_;
  std::size_t unsent_bytes_ = 0;
  TrafficCounters counters_;
  bool closing_ = false;
};

}  // namespace rtpskit
