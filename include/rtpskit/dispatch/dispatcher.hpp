#pragma once

#include <rtpskit/core/hash_index.hpp>
#include <rtpskit/dispatch/endpoint.hpp>
#include <rtpskit/dispatch/outbox.hpp>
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
class Dispatcher : public TransportClient {
 public:
  /// Writes that follow each other this closely share datagrams.
  static constexpr Duration burst_gap = std::chrono::microseconds{10};

  /// Follows an endpoint across the user's callbacks. If that is destroyed, a `cursor` moves to the next one
  /// and any other becomes null.
  struct Watch : Link<> {
    Watch(Dispatcher& dispatcher, Endpoint* watched, bool is_cursor = false)
        : endpoint{watched}, cursor{is_cursor} {
      dispatcher.watches_.push_back(*this);
    }
    Endpoint* endpoint;
    bool cursor;
  };

  /// The datagram that is being handled.
  struct Arrival {
    const IncomingDatagram& datagram;
    const wire::ReceiverState& state;
  };

  Dispatcher(const Dispatcher&) = delete;
  Dispatcher& operator=(const Dispatcher&) = delete;

  const Peer& self() const { return self_; }
  const TrafficCounters& counters() const { return counters_; }
  const List<Endpoint, Registered>& endpoints() const { return endpoints_; }
  const Arrival& arrival() const { return *arrival_; }
  const MessageSink& sink() const { return outbox_; }
  bool is_closed() const { return closed_; }
  /// The time when the present poll, flush or write began.
  Instant recent_time() const { return now_; }

  void set_matchmaker(Matchmaker& matchmaker) {
    matchmaker_ = &matchmaker;
    run_matchmaker_at(long_ago);
  }

  void run_matchmaker_at(Instant deadline) {
    matchmaker_deadline_ = std::min(matchmaker_deadline_, deadline);
    request_poll();
  }

  // Endpoints.

  /// With an unknown `id` it picks one.
  Result<> add(Endpoint& endpoint, EntityId id, EntityKind kind) {
    if (closed_) return Error::closed;
    if (id != EntityId::unknown && kind_of(id) != kind) return Error::invalid_entity_id;
    if (id != EntityId::unknown && is_in_use(id)) return Error::entity_id_in_use;
    while (id == EntityId::unknown || is_in_use(id)) id = make_entity_id(++last_entity_key_, kind);
    endpoint.guid_ = {self_.prefix, id};
    endpoint.dispatcher_ = this;
    endpoints_.push_back(endpoint);
    if (endpoint.listened_writer_ != EntityId::unknown) listener_ = &endpoint;
    const Result<> added =
        matchmaker_ != nullptr && !is_builtin(id) ? matchmaker_->add(endpoint) : Result<>{};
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

  /// Does nothing if they are matched already, but for taking the new locator.
  void match(Endpoint& endpoint, const RemoteEndpoint& remote) {
    if (Proxy* known = find_proxy(endpoint, remote.guid())) {
      known->locator = remote.locator;
      return;
    }
    Proxy* proxy = endpoint.machine().match(remote);
    if (proxy == nullptr) {
      ++endpoint.status_.refused_matches;
      endpoint.was_refused_ = true;
      return;
    }
    proxy->owner = &endpoint;
    proxies_.insert(*proxy);
    note_established(endpoint);
    has_output(endpoint);
  }

  /// Nothing more is sent for it. Its peer must last until the next `report`.
  void unmatch(Proxy& proxy) {
    unroute(proxy);
    proxy.owner->departed_.push_back(proxy);
    has_news(*proxy.owner);
    has_output(*proxy.owner);
  }

  void unmatch_all(const Guid& remote) {
    while (Proxy* proxy = proxies_.find(remote)) unmatch(*proxy);
  }

  Proxy* find_proxy(const Endpoint& endpoint, const Guid& remote) {
    Proxy* proxy = proxies_.find(remote);
    while (proxy != nullptr && proxy->owner != &endpoint)
      proxy = proxies_.find_from(proxy->next_in_bucket, remote);
    return proxy;
  }

  /// `visit` may unmatch the proxy that it is given.
  template <class Visit>
  void for_each_proxy(Visit visit) {
    proxies_.for_each(visit);
  }

  // Work for later.

  void has_output(Endpoint& endpoint) {
    if (!with_output_.is_listed(endpoint)) with_output_.push_back(endpoint);
    request_poll();
  }

  void has_news(Endpoint& endpoint) {
    if (!with_news_.is_listed(endpoint)) with_news_.push_back(endpoint);
    request_poll();
  }

  void note_established(Endpoint& endpoint) {
    endpoint.has_new_match_ = true;
    has_news(endpoint);
  }

  /// Runs the user's callbacks for all that has happened. Only from within `poll`.
  void report() {
    while (Endpoint* endpoint = with_news_.front()) {
      if (!report_new_match(*endpoint) && !endpoint->report_one() && !report_ended_match(*endpoint)) {
        with_news_.remove(*endpoint);
      }
    }
  }

  // Sending.

  /// Sends a write at once, unless it is part of a burst whose batch is not full. Discovery's own writes
  /// always wait for the loop, since they come in numbers.
  void wrote(Endpoint& writer, std::size_t bytes) {
    if (is_builtin(writer.guid_.entity)) return has_output(writer);
    now_ = now();
    if (!with_output_.is_listed(writer)) with_output_.push_back(writer);
    unsent_bytes_ += wire::info_ts_size + wire::data_size + bytes;
    if (now_ <= after(last_write_, burst_gap) && unsent_bytes_ < std::min(turn_bytes, outbox_.total_size())) {
      last_write_ = now_;
      return request_poll();
    }
    flush(poll_bytes);
    last_write_ = now();
  }

  /// Packs what endpoints have, each in its turn, up to about `budget` bytes. Only a full batch is sent.
  void collect(std::size_t budget) {
    now_ = now();
    if (outbox_.is_blocked()) outbox_.send();
    while (budget > 0 && !outbox_.is_blocked() && !with_output_.empty()) {
      Endpoint& endpoint = *with_output_.pop_front();
      outbox_.start_turn(turn_bytes);
      endpoint.deadline_ = endpoint.produce(outbox_, now_);
      if (endpoint.deadline_ == more_to_send) {
        with_output_.push_back(endpoint);
      } else {
        earliest_deadline_ = std::min(earliest_deadline_, endpoint.deadline_);
      }
      budget -= std::min(budget, turn_bytes - outbox_.budget_left());
    }
  }

  void flush(std::size_t budget) {
    collect(budget);
    unsent_bytes_ = 0;
    if (!outbox_.is_blocked()) outbox_.send();
    request_poll();
  }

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
      more_input = receive_waiting();
      proxies_.rebalance();
      if (matchmaker_deadline_ <= now_ && !closing_) run_matchmaker();
      if (earliest_deadline_ <= now_) queue_due_endpoints();
      flush(poll_bytes);
      report();
      last_write_ = long_ago;
      polling.finished = true;
    }
    if (closing_) close();
    if (closed_) return never;
    requested_poll_ = more_input ? long_ago : next_deadline();
    wake_at(requested_poll_);
    return std::max(requested_poll_, now_);
  }

  void receive(const IncomingDatagram& datagram) final {
    ++counters_.datagrams_received;
    wire::MessageReceiver receiver{datagram.bytes};
    if (receiver.error() != wire::MessageError::none) {
      ++counters_.foreign_datagrams;
      return;
    }
    const wire::ReceiverState& state = receiver.state();
    const Arrival arrival{datagram, state};
    arrival_ = &arrival;
    while (const wire::Submessage* submessage = receiver.next()) {
      if (closing_ || (state.destination_prefix != self_.prefix && state.destination_prefix != GuidPrefix{}))
        continue;
      route(*submessage, {state.source_prefix, submessage->sender()});
      report();
    }
    if (receiver.error() != wire::MessageError::none) ++counters_.malformed_datagrams;
    if (matchmaker_ != nullptr)
      matchmaker_->heard_from(state.source_prefix, state.destination_prefix == self_.prefix, now_);
  }

  /// Sends what was written, says farewell and lets go of the transport. In a callback it takes effect when
  /// the poll ends.
  void close() {
    closing_ = true;
    if (polling_ || closed_) return;
    for (Endpoint& endpoint : endpoints_) wind_up(endpoint);
    flush(unlimited);
    if (matchmaker_ != nullptr) matchmaker_->say_farewell();
    flush(unlimited);
    closed_ = true;
    while (Endpoint* endpoint = endpoints_.front()) detach(*endpoint);
    detach_transport();
  }

  virtual Instant now() = 0;
  virtual std::optional<Timestamp> wall_time() = 0;

 protected:
  Dispatcher(const Peer& self, Outbox& outbox, Slots<Proxy*>& buckets)
      : self_{self}, outbox_{outbox}, proxies_{buckets} {}
  ~Dispatcher() = default;

  virtual bool receive_waiting() = 0;
  virtual void wake_at(Instant deadline) = 0;
  virtual void detach_transport() = 0;

 private:
  /// One endpoint's turn, which about fills one segmented send, and all that one poll sends.
  static constexpr std::size_t turn_bytes = 60'000;
  static constexpr std::size_t poll_bytes = 16 * turn_bytes;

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

  bool is_in_use(EntityId id) const {
    return std::ranges::any_of(endpoints_,
                               [&](const Endpoint& endpoint) { return endpoint.guid_.entity == id; });
  }

  Instant next_deadline() const {
    const bool can_send = !outbox_.is_blocked() && (!with_output_.empty() || outbox_.has_unsent());
    return can_send || !with_news_.empty() ? long_ago : std::min(earliest_deadline_, matchmaker_deadline_);
  }

  void request_poll() {
    if (polling_ || closed_ || requested_poll_ == long_ago || next_deadline() >= requested_poll_) return;
    requested_poll_ = next_deadline();
    wake_at(requested_poll_);
  }

  void run_matchmaker() {
    matchmaker_deadline_ = never;
    if (matchmaker_ != nullptr) run_matchmaker_at(matchmaker_->run(now_));
  }

  /// Linear in the endpoints, but only when one is due.
  void queue_due_endpoints() {
    earliest_deadline_ = never;
    for (Endpoint& endpoint : endpoints_) {
      if (endpoint.deadline_ <= now_) {
        has_output(endpoint);
      } else {
        earliest_deadline_ = std::min(earliest_deadline_, endpoint.deadline_);
      }
    }
  }

  void route(const wire::Submessage& submessage, const Guid& sender) {
    if (submessage.is_from_reader() != is_reader(sender.entity)) return;
    const auto is_for = [&](const Endpoint& endpoint) {
      return submessage.addressee() == endpoint.guid_.entity ||
             (submessage.addressee() == EntityId::unknown && !submessage.is_from_reader());
    };
    if (listener_ != nullptr && sender.entity == listener_->listened_writer_) {
      if (is_for(*listener_)) listener_->receive(nullptr, submessage, now_);
      return;
    }
    // A callback may unmatch the next proxy, so `unroute` keeps this cursor valid.
    next_route_ = proxies_.find(sender);
    while (Proxy* proxy = next_route_) {
      next_route_ = proxies_.find_from(proxy->next_in_bucket, sender);
      if (is_for(*proxy->owner)) proxy->owner->receive(proxy, submessage, now_);
    }
  }

  void unroute(Proxy& proxy) {
    if (next_route_ == &proxy) next_route_ = proxies_.find_from(proxy.next_in_bucket, proxy.guid());
    proxies_.erase(proxy);
  }

  static bool report_new_match(Endpoint& endpoint) {
    if (!endpoint.has_new_match_) return false;
    for (Proxy& proxy : endpoint.machine().proxies()) {
      if (proxy.reported || !proxy.established) continue;
      proxy.reported = true;
      endpoint.on_match_({proxy.guid(), true, ++endpoint.status_.matched});
      return true;
    }
    endpoint.has_new_match_ = false;
    return false;
  }

  bool report_ended_match(Endpoint& endpoint) {
    Proxy* proxy = endpoint.departed_.front();
    if (proxy == nullptr) return false;
    const Guid remote = proxy->guid();
    const bool was_reported = proxy->reported;
    release(endpoint, *proxy);
    if (std::exchange(endpoint.was_refused_, false)) {
      endpoint.needs_rematch_ = true;
      run_matchmaker_at(long_ago);
    }
    if (was_reported) endpoint.on_match_({remote, false, --endpoint.status_.matched});
    return true;
  }

  static void release(Endpoint& endpoint, Proxy& proxy) {
    endpoint.forget(proxy);
    proxy.unlink();
    endpoint.machine().release(proxy);
  }

  void wind_up(Endpoint& endpoint) {
    if (is_builtin(endpoint.guid_.entity)) return;
    endpoint.wind_up();
    has_output(endpoint);
  }

  void detach(Endpoint& endpoint) {
    while (Proxy* proxy = endpoint.machine().proxies().front()) unmatch(*proxy);
    while (Proxy* proxy = endpoint.departed_.front()) release(endpoint, *proxy);
    for (Watch& watch : watches_) {
      if (watch.endpoint == &endpoint) watch.endpoint = watch.cursor ? endpoints_.next(endpoint) : nullptr;
    }
    if (listener_ == &endpoint) listener_ = nullptr;
    endpoints_.remove(endpoint);
    with_output_.remove(endpoint);
    with_news_.remove(endpoint);
    endpoint.dispatcher_ = nullptr;
    endpoint.error_ = Error::closed;
    endpoint.status_.matched = 0;
  }

  const Peer& self_;
  Outbox& outbox_;
  Matchmaker* matchmaker_ = nullptr;
  /// The proxies of all endpoints, by the GUID of their other end.
  HashIndex<Proxy> proxies_;
  Proxy* next_route_ = nullptr;
  Endpoint* listener_ = nullptr;
  const Arrival* arrival_ = nullptr;

  List<Endpoint, Registered> endpoints_;
  List<Endpoint, HasOutput> with_output_;
  List<Endpoint, HasNews> with_news_;
  List<Watch> watches_;

  Instant now_;
  Instant last_write_ = long_ago;
  /// No endpoint is due before this.
  Instant earliest_deadline_ = never;
  Instant matchmaker_deadline_ = never;
  Instant requested_poll_ = never;
  std::size_t unsent_bytes_ = 0;
  TrafficCounters counters_;
  std::uint32_t last_entity_key_ = 0;
  bool polling_ = false;
  bool closing_ = false;
  bool closed_ = false;
};

}  // namespace rtpskit
