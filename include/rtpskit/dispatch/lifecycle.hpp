#pragma once

#include <memory>
#include <rtpskit/dispatch/dispatcher.hpp>
#include <vector>

namespace rtpskit::detail {

/// How a participant's endpoints join and end, and how it ends itself.
///
/// On a host, a writer that ends lingers until its readers have everything. The caller waits for that, unless
/// it is a handler of the loop or the readers need its thread. Then the loop finishes the job, if what has
/// ended is on the heap and so can outlive its handle.
class Lifecycle : public Dispatcher {
 public:
  /// With an unknown `id` it picks one.
  Result<> add(Endpoint& endpoint, EntityId id, EntityKind kind) final {
    if (closing_) return Error::closed;
    if (id != EntityId::unknown && kind_of(id) != kind) return Error::invalid_entity_id;
    if constexpr (is_hosted) end_adopted([id](const Endpoint& writer) { return writer.guid_.entity == id; });
    if (id != EntityId::unknown && !claim_entity_id(id)) return Error::entity_id_in_use;
    if (id == EntityId::unknown) id = new_entity_id(kind);
    endpoint.guid_ = {self_.prefix, id};
    endpoint.dispatcher_ = this;
    endpoints_.push_back(endpoint);

    const Result<> added = announce(endpoint);
    if (!added) detach(endpoint);
    return added;
  }

  /// The first step of an endpoint's end: its calls, and those that wait in it, get `Error::closed`.
  void wind_up(Endpoint& endpoint) {
    if (is_builtin(endpoint.guid_.entity) || endpoint.error_ == Error::closed) return;
    endpoint.wind_up();
    endpoint.error_ = Error::closed;
    has_output(endpoint);
  }

  /// What it has written leaves first, and then the news of its end.
  void remove(Endpoint& endpoint) final {
    wind_up(endpoint);
    if constexpr (is_hosted) block_for(endpoint);
    if (endpoint.dispatcher_ != nullptr) withdraw(endpoint);
  }

  /// Lets a writer on the heap linger past its handle. False if it has no need to, and the caller destroys
  /// it.
  bool adopt(Endpoint& writer, void (*destroy)(Endpoint&)) final {
    if constexpr (is_hosted) {
      // The peers of a static participant are the user's objects, and may end with the handle.
      if (is_inherited() || discovery_ == nullptr) return false;
      wind_up(writer);
      block_for(writer);
      if (!lingers(writer, Readers::all)) return false;
      writer.on_match_.assign<true>(nullptr);
      writer.on_mismatch_.assign<true>(nullptr);
      end_watches_of(writer);
      linger_->adopted.push_back({&writer, destroy});
      start_lingering();
      return true;
    }
    return false;
  }

  Instant poll() final {
    if (closed_) return never;
    if (polling_) return now_;
    const bool more_input = poll_once();
    Instant deadline = never;
    if constexpr (is_hosted) deadline = count_down_lingers();
    if (closing_) close();
    if (!closed_) wake_at(requested_poll_ = more_input ? long_ago : std::min(deadline, next_deadline()));
    deadline = closed_ ? never : std::max(requested_poll_, now_);
    if constexpr (is_hosted) end_poll();
    return deadline;
  }

  /// Delivers what was written, says farewell and lets go of the transport. In a callback it takes effect
  /// when the poll ends.
  void close() {
    closing_ = true;
    if (polling_ || closed_) return;
    for (Endpoint& endpoint : endpoints_) wind_up(endpoint);
    if constexpr (is_hosted) {
      if (!is_inherited() && linger_to_close()) return;
    }
    if (!closed_) finish_closing();
  }

  /// For the destructor of a participant that cannot outlive its handle.
  void close_now() {
    if (is_hosted && polling_)
      fail("a callback has destroyed its participant, which needs HeapConfig: call close() there instead");
    close();
    if (!closed_) finish_closing();
  }

  /// For the handle of a participant on the heap, which `owner` keeps alive until it has closed.
  void close_later(std::shared_ptr<void> owner) {
    close();
    if (!closed_) linger_->owner = std::move(owner);
  }

 protected:
  using Dispatcher::Dispatcher;
  ~Lifecycle() = default;

  virtual void detach_transport() = 0;

 private:
  /// The loop counts a linger down in steps of at most this, so time in which it did not run is not counted.
  static constexpr Duration linger_step = std::chrono::milliseconds{50};
  /// After a linger has run out, the writers that end within this time give up on the same participants at
  /// once, if their samples have had as long as their own linger. They would otherwise each wait anew for one
  /// dead reader.
  static constexpr Duration give_up_time = std::chrono::milliseconds{500};

  struct Adopted {
    Endpoint* writer;
    void (*destroy)(Endpoint&);
  };

  struct LingerState {
    std::vector<Adopted> adopted;
    std::shared_ptr<void> owner;
    Instant counted = never;
    std::vector<GuidPrefix> given_up;
    Instant given_up_until = long_ago;
    Duration given_up_after{};
    /// The participant is closing, and only its writers are left.
    bool has_withdrawn_readers = false;
  };

#if RTPSKIT_HOSTED
  void on_loop_end() final {
    const std::shared_ptr<void> last_owner = std::move(linger_->owner);
    if (closing_ && !polling_) close_now();
  }
#endif

  bool is_inherited() const {
    if constexpr (is_hosted) return host_transport().is_inherited();
    return false;
  }

  void send_rest(Endpoint& endpoint) {
    if (is_builtin(endpoint.guid_.entity)) return;
    endpoint.machine().stop_pacing();
    has_output(endpoint);
    if (!is_inherited()) return;
    // What is unacknowledged is the other process's to deliver, and no loss here.
    for (Proxy& proxy : endpoint.machine().proxies()) proxy.established = false;
  }

  void flush_all() {
    if (!is_inherited()) flush(unlimited);
  }

  void withdraw(Endpoint& endpoint) {
    send_rest(endpoint);
    flush_all();
    if (discovery_ != nullptr && !is_builtin(endpoint.guid_.entity)) discovery_->remove(endpoint);
    detach(endpoint);
    flush_all();
  }

  void finish_closing() {
    outbox_.drop_refused();
    for (Endpoint& endpoint : endpoints_) send_rest(endpoint);
    flush_all();
    if (discovery_ != nullptr && !is_inherited()) discovery_->say_farewell();
    flush_all();
    closed_ = true;
    end_batches();
    while (Endpoint* endpoint = endpoints_.front()) detach(*endpoint);
    if constexpr (is_hosted) end_adopted([](const Endpoint& /*writer*/) { return true; });
    cancel_waiters();
    detach_transport();
  }

  /// After the endpoints have closed, so that a waiter may hand one over to other threads.
  void cancel_waiters() {
    waiters_.cancel_all();
    new_waiters_.cancel_all();
  }

  // Lingering. All of it is for hosts alone.

  enum class Readers : std::uint8_t { all, on_other_threads };

  bool lingers_for(Endpoint& writer, const Proxy& reader, Readers which) const {
    if (!writer.machine().awaits(reader) || (which != Readers::all && !runs_elsewhere(*reader.peer)))
      return false;
    const bool has_had_its_time = now_ < linger_->given_up_until &&
                                  *writer.linger_ <= linger_->given_up_after &&
                                  last_write() < linger_->given_up_until - give_up_time;
    return !has_had_its_time || std::ranges::count(linger_->given_up, reader.peer->prefix) == 0;
  }

  bool lingers(Endpoint& writer, Readers which) const {
    const auto is_awaited = [&](const Proxy& reader) { return lingers_for(writer, reader, which); };
    if (*writer.linger_ == Duration::zero()) return false;
    return writer.machine().proxies().find_if(is_awaited) != nullptr ||
           (writer.awaits_readers() && (which == Readers::all || may_wait_for_strangers()));
  }

  bool any_lingers(Readers which) const {
    return endpoints_.find_if([&](Endpoint& endpoint) { return lingers(endpoint, which); }) != nullptr;
  }

  bool may_block() const { return can_block() && !is_in_handler() && !is_inherited(); }

  void block_for(Endpoint& writer) {
    const Instant start = now_ = now();
    if (!may_block() || !lingers(writer, Readers::on_other_threads)) return;
    const auto is_done = [&] { return !lingers(writer, Readers::on_other_threads); };
    if (!block_until(is_done, after(start, *writer.linger_))) give_up_on_readers_of(writer);
    spend(writer, now_ - start);
  }

  void give_up_on_readers_of(Endpoint& writer) {
    linger_->given_up.clear();
    for (const Proxy& reader : writer.machine().proxies()) {
      if (lingers_for(writer, reader, Readers::on_other_threads))
        linger_->given_up.push_back(reader.peer->prefix);
    }
    linger_->given_up_until = now_ + give_up_time;
    linger_->given_up_after = *writer.linger_;
  }

  static void spend(Endpoint& writer, Duration time) { *writer.linger_ -= std::min(*writer.linger_, time); }

  void start_lingering() {
    linger_->counted = std::min(linger_->counted, now());
    flush(unlimited);
    retry_by(now_);
  }

  /// True if the loop has to go on with it.
  bool linger_to_close() {
    flush(unlimited);
    if (!any_lingers(Readers::all) && !(may_block() && has_unsent())) return false;
    if (!std::exchange(linger_->has_withdrawn_readers, true)) {
      // A peer that is closing too would otherwise linger for these readers.
      for (Endpoint* next = endpoints_.front(); next != nullptr;) {
        Endpoint& endpoint = *std::exchange(next, endpoints_.next(*next));
        if (is_reader(endpoint.guid_.entity) && !is_builtin(endpoint.guid_.entity)) withdraw(endpoint);
      }
      cancel_waiters();
      start_lingering();
    }
    const bool has_loop = host_transport().has_loop();
    if (can_block() && !(has_loop && is_in_handler())) block_for_all();
    return has_loop && any_lingers(Readers::all);
  }

  void block_for_all() {
    Duration longest{};
    for (Endpoint& endpoint : endpoints_) longest = std::max(longest, *endpoint.linger_);
    // A participant's own thread counts the same time down.
    Instant& counted = linger_->counted = now();
    block_until(
        [&] {
          const Duration spent = std::max(now_ - std::exchange(counted, now_), Duration::zero());
          for (Endpoint& endpoint : endpoints_) spend(endpoint, spent);
          return !any_lingers(Readers::on_other_threads) && !has_unsent();
        },
        after(counted, longest));
  }

  /// Returns when to call again.
  Instant count_down_lingers() {
    if (linger_->counted == never) return never;
    const Duration spent =
        std::clamp(now_ - std::exchange(linger_->counted, now_), Duration::zero(), linger_step);
    if (closing_) {
      for (Endpoint& endpoint : endpoints_) spend(endpoint, spent);
      return now_ + linger_step;
    }
    end_adopted([&](Endpoint& writer) {
      spend(writer, spent);
      return !lingers(writer, Readers::all);
    });
    if (linger_->adopted.empty()) linger_->counted = never;
    return after(linger_->counted, linger_step);
  }

  template <class Predicate>
  void end_adopted(Predicate is_over) {
    std::erase_if(linger_->adopted, [&](const Adopted& adopted) {
      if (!is_over(*adopted.writer)) return false;
      *adopted.writer->linger_ = {};
      adopted.destroy(*adopted.writer);
      return true;
    });
  }

  /// It may destroy this object, and may throw what a callback has thrown.
  void end_poll() {
    if (gate_->exceptions.empty() && !closed_) return;
    const std::exception_ptr thrown = gate_->take_exception();
    if (!closed_) wake_at(requested_poll_ = long_ago);
    const std::shared_ptr<void> last_owner = closed_ ? std::move(linger_->owner) : nullptr;
    if (thrown != nullptr) std::rethrow_exception(thrown);
  }

  [[no_unique_address]] HostOnly<LingerState> linger_;
};

}  // namespace rtpskit::detail
