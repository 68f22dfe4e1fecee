#pragma once

// On a host, a writer that ends lingers until its readers have everything, as a socket does with SO_LINGER.
//
// The caller waits for that, unless it is a handler of the loop or the readers need its thread. Then the loop
// finishes the job, if what has ended is on the heap and so can outlive its handle.

#include <memory>
#include <rtpskit/delivery/blocking_calls.hpp>
#include <rtpskit/dispatch/registry.hpp>
#include <vector>

namespace rtpskit::detail {

/// `Owner` is the dispatcher, which holds this as a member.
template <class Owner>
class Linger {
 public:
  Linger(Owner& dispatcher, WorkQueue& work) : dispatcher_{dispatcher}, work_{work} {}

  /// Waits for the readers of a writer that has ended, as far as they run on other threads.
  void block_for(Endpoint& writer) {
    const Instant start = work_.read_clock();
    const auto is_done = [&] { return !lingers(writer, Readers::on_other_threads); };
    if (!may_block() || is_done()) return;
    if (!dispatcher_.block_until(is_done, after(start, writer.linger_left()))) give_up_on_readers_of(writer);
    spend(writer, work_.now - start);
  }

  /// Lets a writer on the heap linger past its handle. False if it has no need to, and the caller destroys
  /// it.
  bool adopt(Endpoint& writer, void (*destroy)(Endpoint&)) {
    // The peers of a static participant are the user's objects, and may end with the handle.
    if (transport().is_inherited() || dispatcher_.discovery() == nullptr) return false;
    dispatcher_.begin_close(writer);
    block_for(writer);
    if (!lingers(writer, Readers::all)) return false;
    writer.match_listener().template assign<true>(nullptr);
    writer.mismatch_listener().template assign<true>(nullptr);
    dispatcher_.registry().end_watches_of(writer);
    adopted_.push_back({&writer, destroy});
    start_countdown();
    return true;
  }

  /// Destroys the adopted writers for which `is_over(writer)` holds.
  template <class Predicate>
  void end_adopted(Predicate is_over) {
    std::erase_if(adopted_, [&](const Adopted& adopted) {
      if (!is_over(*adopted.writer)) return false;
      adopted.writer->linger_left() = {};
      adopted.destroy(*adopted.writer);
      return true;
    });
  }

  /// Lingers for all writers of a participant that is closing. True if the loop has to go on with that.
  bool delays_closing() {
    dispatcher_.flush(unlimited);
    if (!any_lingers(Readers::all) && !(may_block() && dispatcher_.has_unsent())) return false;
    if (!std::exchange(has_withdrawn_readers_, true)) {
      withdraw_readers();
      work_.cancel_waiters();
      start_countdown();
    }
    const bool has_loop = transport().has_loop();
    if (dispatcher_.can_block() && !(has_loop && dispatcher_.is_in_handler())) block_for_all();
    return has_loop && any_lingers(Readers::all);
  }

  /// Charges the time since the last poll to the writers that linger. Returns when to call again.
  Instant count_down() {
    if (counted_ == never) return never;
    const Duration spent = std::clamp(work_.now - std::exchange(counted_, work_.now), Duration::zero(), step);
    if (work_.is_closing()) {
      for (Endpoint& endpoint : endpoints()) spend(endpoint, spent);
      return work_.now + step;
    }
    end_adopted([&](Endpoint& writer) {
      spend(writer, spent);
      return !lingers(writer, Readers::all);
    });
    if (adopted_.empty()) counted_ = never;
    return after(counted_, step);
  }

  /// Keeps a participant whose handle has ended alive, until the pointer is taken back.
  void keep_alive(std::shared_ptr<void> participant) { participant_ = std::move(participant); }
  std::shared_ptr<void> take_participant() { return std::move(participant_); }

 private:
  /// The loop counts a linger down in steps of at most this, so time in which it did not run is not counted.
  static constexpr Duration step = std::chrono::milliseconds{50};
  /// After a linger has run out, the writers that end within this time give up on the same participants at
  /// once, if their samples have had as long as their own linger. They would otherwise each wait anew for one
  /// dead reader.
  static constexpr Duration give_up_time = std::chrono::milliseconds{500};

  enum class Readers : std::uint8_t { all, on_other_threads };

  struct Adopted {
    Endpoint* writer;
    void (*destroy)(Endpoint&);
  };

  HostTransport& transport() const { return work_.transport().host(); }
  const List<Endpoint, Registered>& endpoints() const { return dispatcher_.endpoints(); }

  static void spend(Endpoint& writer, Duration time) {
    writer.linger_left() -= std::min(writer.linger_left(), time);
  }

  bool may_block() const {
    return dispatcher_.can_block() && !dispatcher_.is_in_handler() && !transport().is_inherited();
  }

  bool lingers_for(Endpoint& writer, const Proxy& reader, Readers which) const {
    if (!writer.machine().awaits(reader) ||
        (which != Readers::all && !dispatcher_.runs_elsewhere(*reader.peer)))
      return false;
    const bool has_had_its_time = work_.now < given_up_until_ && writer.linger_left() <= given_up_after_ &&
                                  dispatcher_.last_write() < given_up_until_ - give_up_time;
    return !has_had_its_time || std::ranges::count(given_up_, reader.peer->prefix) == 0;
  }

  bool lingers(Endpoint& writer, Readers which) const {
    const auto is_awaited = [&](const Proxy& reader) { return lingers_for(writer, reader, which); };
    if (writer.linger_left() == Duration::zero()) return false;
    return writer.machine().proxies().find_if(is_awaited) != nullptr ||
           (writer.awaits_readers() &&
            (which == Readers::all || dispatcher_.blocking_calls().may_wait_for_discovery()));
  }

  bool any_lingers(Readers which) const {
    return endpoints().find_if([&](Endpoint& endpoint) { return lingers(endpoint, which); }) != nullptr;
  }

  void give_up_on_readers_of(Endpoint& writer) {
    given_up_.clear();
    for (const Proxy& reader : writer.machine().proxies()) {
      if (lingers_for(writer, reader, Readers::on_other_threads)) given_up_.push_back(reader.peer->prefix);
    }
    given_up_until_ = work_.now + give_up_time;
    given_up_after_ = writer.linger_left();
  }

  void start_countdown() {
    counted_ = std::min(counted_, dispatcher_.now());
    dispatcher_.flush(unlimited);
    work_.retry_by(work_.now);
  }

  /// A peer that is closing too would otherwise linger for these readers.
  void withdraw_readers() {
    for (Endpoint* next = endpoints().front(); next != nullptr;) {
      Endpoint& endpoint = *std::exchange(next, endpoints().next(*next));
      if (is_reader(endpoint.guid().entity) && !is_builtin(endpoint.guid().entity))
        dispatcher_.withdraw(endpoint);
    }
  }

  void block_for_all() {
    Duration longest{};
    for (Endpoint& endpoint : endpoints()) longest = std::max(longest, endpoint.linger_left());
    // A participant's own thread counts the same time down.
    counted_ = dispatcher_.now();
    dispatcher_.block_until(
        [&] {
          const Duration spent = std::max(work_.now - std::exchange(counted_, work_.now), Duration::zero());
          for (Endpoint& endpoint : endpoints()) spend(endpoint, spent);
          return !any_lingers(Readers::on_other_threads) && !dispatcher_.has_unsent();
        },
        after(counted_, longest));
  }

  Owner& dispatcher_;
  WorkQueue& work_;
  std::vector<Adopted> adopted_;
  std::shared_ptr<void> participant_;
  /// Time up to this has been charged. It is `never` while no writer lingers on the loop.
  Instant counted_ = never;
  /// The participants on which the last linger that ran out gave up, and how long that linger was.
  std::vector<GuidPrefix> given_up_;
  Instant given_up_until_ = long_ago;
  Duration given_up_after_{};
  /// The participant is closing, and only its writers are left.
  bool has_withdrawn_readers_ = false;
};

}  // namespace rtpskit::detail
