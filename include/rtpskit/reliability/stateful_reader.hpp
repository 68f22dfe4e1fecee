#pragma once

#include <algorithm>
#include <rtpskit/reliability/active_proxies.hpp>
#include <rtpskit/reliability/writer_proxy.hpp>

namespace rtpskit::detail {

/// Shows each writer's changes in order, and requests those that are missing (RTPS 2.3 §8.4.12.2). A change
/// in order takes constant time and is not copied. One out of order is copied, in time linear in those held.
class StatefulReader final : public ReaderMachine {
 public:
  static constexpr std::size_t block_size = sizeof(WriterProxy);
  static constexpr bool reorders = true;

  explicit StatefulReader(const ReaderContext& context)
      : ReaderMachine{context},
        held_pool_{context.held},
        room_{context.held_bytes},
        timing_{context.timing},
        durable_{context.durable} {}

  Proxy* match(const RemoteEndpoint& remote) override {
    Bookmark start = bookmarks_.take(remote.guid());
    WriterProxy* former = is_hosted ? find_departed(remote.guid()) : nullptr;
    if (former != nullptr && !durable_) start = former->bookmark();
    auto* writer = add_proxy<WriterProxy>(remote);
    while (writer == nullptr && make_room(former)) writer = add_proxy<WriterProxy>(remote);
    if (writer == nullptr) return nullptr;
    if (former != nullptr) take_over(*former, writer);
    writer->next = writer->joined = start.next;
    writer->excused = start.first_owed;
    writer->counts_losses = writer->is_resumed = start.first_owed.value != 0;
    writer->retry_mark = writer->mark();
    if (remote.speaks_first) writer->retry_at = never;
    active_.wake(*writer);
    ++writers_;
    return writer;
  }

  void unmatch(Proxy& proxy) override {
    active_.remove(proxy);
    --writers_;
    // What discovery holds of a departed peer would only announce its endpoints again.
    if (is_builtin(id()) || is_closing_) return;
    auto& writer = static_cast<WriterProxy&>(proxy);
    const bool may_repair = writer.durable || writer.peer->quirks->retains_for_lost_readers;
    writer.retry_at = is_hosted && awaits_lost_writers() && may_repair ? never : long_ago;
    departed_.push_back(writer);
    set_has_departed(true);
  }

  Proxy* next_departed() override {
    return departed_.find_if([&](WriterProxy& writer) {
      // Nothing will fill the gaps, so the changes behind them have their turn.
      if (!writer.is_awaited() && writer.holds_unsettled())
        writer.available = std::max(writer.available, writer.held.back()->change.sequence_number);
      return next_ready(writer) != nullptr;
    });
  }

  Remainder retain(Proxy& proxy, Instant now) override {
    auto& writer = static_cast<WriterProxy&>(proxy);
    if (!is_hosted || is_closing_ || is_builtin(id()) || is_finished(writer)) return Remainder::none;
    if (retained_ == max_retained) dismiss_first([](const WriterProxy&) { return true; });
    ++retained_;
    writer.is_retained = true;
    writer.peer = &(writer.own_peer.front() = *writer.peer);
    writer.locator = nullptr;
    writer.retry_at = writer.is_awaited() ? after(now, timing_.writer_return_timeout) : long_ago;
    return writer.is_awaited() && !writer.postponed ? Remainder::awaited : Remainder::lacks_room;
  }

  bool dismiss_one() override {
    return dismiss_first([](const WriterProxy& writer) { return is_finished(writer); });
  }

  void release(Proxy& proxy) override {
    auto& writer = static_cast<WriterProxy&>(proxy);
    if (is_hosted && writer.is_retained) return;
    Bookmark bookmark = writer.bookmark();
    // The writer sent these but took them with it. They must not be counted again if it comes back.
    skip_to(writer, writer.last + 1);
    if (bookmark.first_owed.value != 0) bookmark.first_owed = std::max(bookmark.first_owed, writer.next);
    free_held(writer);
    const Guid guid = writer.guid();
    pool().destroy(&writer);
    set_has_departed(!departed_.empty());
    // A durable reader wants the history again, since its instances have lost that writer.
    if (!durable_ && (bookmark.next.value > 1 || bookmark.first_owed.value != 0))
      bookmarks_.keep(guid, bookmark);
  }

  bool accept(Proxy* from, const IncomingChange& change, Instant /*now*/) override {
    auto& writer = static_cast<WriterProxy&>(*from);
    const SequenceNumber number = change.sequence_number;
    writer.last = std::max(writer.last, number);
    active_.wake(writer);
    if (!knows_start(writer) && writer.peer->quirks->is_slow_to_heartbeat) {
      // Its first HEARTBEAT may be seconds away, so the first change that it pushes is the start.
      writer.available = std::max(writer.available, number);
      writer.has_own_start = true;
    }
    if (number == writer.next && !writer.postponed && knows_start(writer)) return true;
    if (wants(from, number)) hold(writer, change);
    return false;
  }

  bool wants(const Proxy* from, SequenceNumber number) const override {
    const auto& writer = static_cast<const WriterProxy&>(*from);
    if (number < writer.next || writer.retired.contains(number)) return false;
    const HeldChange* held = writer.held_from(number).value_or(nullptr);
    return held == nullptr || held->change.sequence_number != number;
  }

  bool repairs(const Proxy* /*from*/) const override { return true; }

  bool has_settled(const Proxy& from, SequenceNumber number) const override {
    return number < static_cast<const WriterProxy&>(from).next;
  }

  void settle(Proxy* from, SequenceNumber number) override {
    auto& writer = static_cast<WriterProxy&>(*from);
    // One that is rejected out of turn comes again, when its turn comes.
    if (number != writer.next) return;
    ++writer.next;
    writer.was_served = true;
    // What follows a volatile reader's first change is newer than the match.
    if (!durable_) writer.counts_losses = true;
  }

  bool postpone(Proxy* from, const IncomingChange& change) override {
    auto& writer = static_cast<WriterProxy&>(*from);
    if (wants(from, change.sequence_number)) hold(writer, change);
    writer.postponed = any_postponed_ = true;
    return true;
  }

  bool resume() override {
    if (!std::exchange(any_postponed_, false)) return false;
    active_.wake_all();
    for (Proxy& proxy : proxies()) {
      auto& writer = static_cast<WriterProxy&>(proxy);
      // The writer's last HEARTBEAT gets the answer that there was no room for.
      if (std::exchange(writer.postponed, false) && writer.has_heartbeat) writer.answer_at = long_ago;
    }
    for (WriterProxy& writer : departed_) writer.postponed = false;
    return true;
  }

  const IncomingChange* next_ready(Proxy& from) override {
    auto& writer = static_cast<WriterProxy&>(from);
    while (knows_start(writer)) {
      HeldChange* held = writer.held.front();
      const SequenceNumber first_held =
          held != nullptr ? held->change.sequence_number : SequenceNumber::largest() + 1;
      if (held != nullptr && first_held < writer.next) {
        free(writer, *held);
      } else if (held != nullptr && first_held == writer.next) {
        return writer.postponed ? nullptr : &held->change;
      } else if (writer.next < writer.available) {
        skip_to(writer, std::min(writer.available, first_held));
      } else if (writer.retired.contains(writer.next)) {
        if (expects_gaps(writer)) writer.excused = std::max(writer.excused, writer.next + 1);
        skip_to(writer, writer.next + 1);
      } else {
        break;
      }
    }
    return nullptr;
  }

  void on_control(Proxy& from, const wire::Submessage& submessage, Instant now) override {
    auto& writer = static_cast<WriterProxy&>(from);
    active_.wake(writer);
    if (const auto* heartbeat = submessage.as<wire::Heartbeat>()) on_heartbeat(writer, *heartbeat, now);
    if (const auto* gap = submessage.as<wire::Gap>()) on_gap(writer, *gap);
    const auto* fragments = submessage.as<wire::HeartbeatFrag>();
    if (fragments != nullptr && reassembler() != nullptr) reassembler()->on_heartbeat(writer, *fragments);
  }

  Instant produce(MessageSink& sink, Instant now) override {
    const Instant deadline = active_.take_turns(
        proxies(), now, [&](Proxy& proxy) { return take_turn(sink, static_cast<WriterProxy&>(proxy), now); });
    return is_hosted && has_departed() ? std::min(deadline, give_up_on_writers(now)) : deadline;
  }

  /// Whether anything from that writer was lost since this was last asked.
  static bool take_losses(Proxy& from) {
    return std::exchange(static_cast<WriterProxy&>(from).has_losses, false);
  }

  /// While this is set, what that writer sends is delivered but not acknowledged. A `rewind` clears it.
  static EntityId& withheld_for(Proxy& from) { return static_cast<WriterProxy&>(from).withheld_for; }

  /// Whether it has all that the writer is known to have.
  static bool has_caught_up(const Proxy& from) {
    const auto& writer = static_cast<const WriterProxy&>(from);
    return writer.has_heartbeat && writer.next > writer.last;
  }

  /// Starts anew with that writer, and so asks for its whole history again.
  void rewind(Proxy& from) {
    auto& writer = static_cast<WriterProxy&>(from);
    free_held(writer);
    forget_fragments(writer);
    static_cast<Progress&>(writer) = {};
    active_.wake(writer);
  }

  /// A writer that has restarted names no change until it is answered. An overtaken first HEARTBEAT does the
  /// same, so the count must pass its filter.
  void detect_restart(Proxy& from, const wire::Submessage& submessage, Instant /*now*/) override {
    auto& writer = static_cast<WriterProxy&>(from);
    const auto* heartbeat = submessage.as<wire::Heartbeat>();
    if (heartbeat != nullptr && heartbeat->last.value == 0 && writer.next.value > 1 &&
        CountFilter{writer.heartbeats}.accept(heartbeat->count))
      rewind(writer);
  }

  /// Like `rewind`, but what it has yet to see still counts if it is lost.
  void replay(Proxy& from) {
    auto& writer = static_cast<WriterProxy&>(from);
    const SequenceNumber unseen = std::max(writer.next, writer.excused);
    const bool counts_losses = writer.counts_losses;
    rewind(writer);
    writer.excused = unseen;
    writer.counts_losses = counts_losses;
  }

  void acknowledge_now() override {
    is_closing_ = true;
    while (dismiss_first([](const WriterProxy&) { return true; })) {
    }
    active_.wake_all();
    for (Proxy& proxy : proxies()) {
      auto& writer = static_cast<WriterProxy&>(proxy);
      if (writer.has_heartbeat && writer.next > writer.acknowledged + 1) writer.answer_at = long_ago;
    }
  }

  void note_unshown([[maybe_unused]] Proxy& from, [[maybe_unused]] SequenceNumber number) override {
    if constexpr (is_hosted) *static_cast<WriterProxy&>(from).unshown = number;
  }

  void note_shown([[maybe_unused]] const Guid* of, [[maybe_unused]] SequenceNumber number) override {
    if constexpr (is_hosted) {
      for (Proxy& proxy : proxies()) {
        auto& writer = static_cast<WriterProxy&>(proxy);
        if (writer.unshown->value == 0 ||
            (of != nullptr && (*of != writer.guid() || number < *writer.unshown)))
          continue;
        *writer.unshown = {};
        if (writer.has_heartbeat) writer.answer_at = long_ago;
        active_.wake(writer);
      }
    }
  }

  /// It remembers the latest run of lost changes only, so once there were two, older changes are `unknown`.
  ChangeFromWriterStatus status_of(const Proxy& from, SequenceNumber number) const {
    using enum ChangeFromWriterStatus;
    const auto& writer = static_cast<const WriterProxy&>(from);
    if (number.value == 0 || (number < writer.skipped_from && writer.skipped_earlier)) return unknown;
    if (number < writer.next)
      return number >= writer.skipped_from && number < writer.skipped_end ? lost : received;
    if (writer.retired.contains(number)) return lost;
    if (!wants(&from, number)) return received;
    if (number < writer.available) return lost;
    return number <= writer.last ? missing : unknown;
  }

 private:
  static constexpr std::uint8_t quick_retries = 8;
  static constexpr std::uint8_t max_repeated_heartbeats = 6;
  static constexpr Duration longest_echo = std::chrono::milliseconds{500};
  /// Retained proxies are searched linearly.
  static constexpr std::uint32_t max_retained = 1024;

  /// The newest, which has taken over from any other.
  WriterProxy* find_departed(const Guid& guid) const {
    WriterProxy* writer = departed_.back();
    while (writer != nullptr && writer->guid() != guid) writer = departed_.previous(*writer);
    return writer;
  }

  static bool is_finished(const WriterProxy& departed) {
    return !departed.holds_unsettled() &&
           !(departed.is_awaited() && departed.counts_losses && departed.next <= departed.last);
  }

  /// Stops waiting for the writers whose time is up, and returns when the next one's is.
  Instant give_up_on_writers(Instant now) {
    Instant deadline = never;
    for (WriterProxy& writer : departed_) {
      if (writer.retry_at <= now) writer.retry_at = long_ago;
      if (writer.is_awaited()) deadline = std::min(deadline, writer.retry_at);
    }
    return deadline;
  }

  void dismiss(WriterProxy& writer) {
    listener()->on_dismissed(writer);
    writer.is_retained = false;
    --retained_;
    release(writer);
  }

  template <class Predicate>
  bool dismiss_first(Predicate is_chosen) {
    if constexpr (!is_hosted) return false;
    WriterProxy* writer =
        departed_.find_if([&](const WriterProxy& one) { return one.is_retained && is_chosen(one); });
    if (writer != nullptr) dismiss(*writer);
    return writer != nullptr;
  }

  /// A live writer goes before a departed one. Its own `former` proxy goes first, as it can send that again.
  bool make_room(WriterProxy*& former) {
    if (former == nullptr || !former->is_retained)
      return bookmarks_.drop_oldest() || dismiss_first([](const WriterProxy&) { return true; });
    take_over(*std::exchange(former, nullptr), nullptr);
    return true;
  }

  /// The writer is back. What its `former` proxy holds goes to the new one, if there is one, and the former
  /// neither counts a loss nor leaves a bookmark. A durable reader is sent everything again.
  void take_over(WriterProxy& former, WriterProxy* writer) {
    if (writer != nullptr && !durable_) {
      while (HeldChange* held = former.held.front()) writer->held.push_back(*held);
      writer->held_bytes = std::exchange(former.held_bytes, 0);
      if (!writer->held.empty()) writer->last = writer->held.back()->change.sequence_number;
    }
    free_held(former);
    static_cast<Progress&>(former) = {};
    if (former.is_retained) dismiss(former);
  }

  /// A volatile reader has to pick its own start where the writer would send it the whole history.
  bool picks_own_start(const WriterProxy& writer) const {
    return !durable_ && writer.durable && !writer.is_resumed && !writer.has_own_start &&
           !writer.peer->quirks->withholds_history;
  }

  bool knows_start(const WriterProxy& writer) const {
    return writer.has_heartbeat || !picks_own_start(writer) || writer.departed;
  }

  static bool is_waiting(const WriterProxy& writer) {
    return !writer.has_heartbeat || (writer.next <= writer.last && !writer.postponed);
  }

  Duration retry_period(const WriterProxy& writer) const {
    const Duration period = timing_.request_retry_period;
    if (writer.retries >= quick_retries) return 16 * period;
    return writer.has_heartbeat ? period : spread(period, writers_);
  }

  static void stop_retrying(WriterProxy& writer) {
    writer.retry_at = never;
    writer.retry_mark = writer.mark();
    writer.retries = 0;
  }

  Instant take_turn(MessageSink& sink, WriterProxy& writer, Instant now) {
    if (writer.mark() != writer.retry_mark || !is_waiting(writer)) stop_retrying(writer);
    if (writer.retry_at <= now && !retry(sink, writer)) return more_to_send;
    if (writer.answer_at <= now && !answer(sink, writer)) return more_to_send;
    if (reassembler() != nullptr) reassembler()->request_announced(sink, id(), writer);
    if (writer.retry_at == never && is_waiting(writer)) writer.retry_at = after(now, retry_period(writer));
    return std::min(writer.answer_at, writer.retry_at);
  }

  void look_for_restart(WriterProxy& writer, const wire::Heartbeat& heartbeat, Instant now) {
    const bool is_behind = heartbeat.last + 1 < writer.next;
    const Duration confirmation =
        is_builtin(id()) ? RestartDetector::for_discovery : RestartDetector::for_streams;
    if (!writer.heartbeat_counts.shows_restart(heartbeat.count, is_behind, confirmation, now)) return;
    writer.has_restarted = true;
    // Some writers count for each reader apart, so only lower sequence numbers make this sure.
    if (is_behind) rewind(writer);
  }

  void on_heartbeat(WriterProxy& writer, const wire::Heartbeat& heartbeat, Instant now) {
    look_for_restart(writer, heartbeat, now);
    if (!writer.heartbeats.accept(heartbeat.count)) return;
    const bool is_repeat = writer.has_heartbeat && heartbeat.last <= writer.last && !has_progressed(writer);
    const bool is_first = !std::exchange(writer.has_heartbeat, true);
    if (is_first) {
      // A writer that is behind its bookmark has started anew under its old name.
      const std::uint64_t half_sent = has_rejected_fragments() && heartbeat.last.value != 0 ? 1 : 0;
      if (writer.next == writer.joined && heartbeat.last + 1 + half_sent < writer.next) {
        free_held(writer);
        writer.next = {1};
        writer.last = writer.excused = {};
        writer.counts_losses = writer.is_resumed = false;
      }
      writer.joined = heartbeat.last;
      if (!std::exchange(writer.counts_losses, true))
        writer.excused = std::max(writer.excused, heartbeat.last + 1);
      if (picks_own_start(writer)) writer.available = heartbeat.last + 1;
      stop_retrying(writer);
    }
    if (!durable_ && !writer.was_served && writer.retries == quick_retries &&
        writer.peer->quirks->needs_base_zero_to_restart) {
      // What a volatile reader acknowledged before it forgot the writer gets neither DATA nor GAP there.
      writer.available = std::max(writer.available, writer.joined + 1);
    }
    writer.available = std::max(writer.available, heartbeat.first);
    // What went during an outage was not withheld by a filter.
    if (expects_gaps(writer) && !(is_first && writer.is_resumed))
      writer.excused = std::max(writer.excused, heartbeat.first);
    writer.last = std::max(writer.last, heartbeat.last);

    const bool shows_missing = std::max(writer.next, writer.available) <= heartbeat.last && !writer.postponed;
    if (now < writer.deaf_until || (heartbeat.final && (heartbeat.liveliness || !shows_missing))) return;
    if (may_be_echo(writer, is_repeat, now)) return;
    writer.deaf_until = after(now, timing_.heartbeat_suppression_duration);
    writer.answer_at = std::min(writer.answer_at, after(now, timing_.heartbeat_response_delay));
  }

  /// Some writers answer each ACKNACK with a HEARTBEAT. Ignoring every other repeat ends that exchange.
  static bool may_be_echo(WriterProxy& writer, bool is_repeat, Instant now) {
    writer.repeated_heartbeats = is_repeat ? writer.repeated_heartbeats + 1 : 0;
    if (writer.repeated_heartbeats <= max_repeated_heartbeats) return false;
    const bool is_ignored =
        !writer.peer->quirks->needs_every_answer && now - longest_echo < writer.deaf_until;
    writer.repeated_heartbeats = max_repeated_heartbeats - (is_ignored ? 1 : 0);
    return is_ignored;
  }

  /// Whether a change has been settled since the last answer, or the next is arriving in fragments.
  bool has_progressed(const WriterProxy& writer) const {
    return writer.next != writer.acknowledged + 1 ||
           (reassembler() != nullptr && reassembler()->has_part_of(writer, writer.next));
  }

  void on_gap(WriterProxy& writer, const wire::Gap& gap) const {
    if (gap.start <= std::max(writer.next, writer.available)) {
      writer.available = std::max(writer.available, gap.list.base());
      if (expects_gaps(writer)) writer.excused = std::max(writer.excused, gap.list.base());
    }
    SequenceNumberSet retired{std::max(writer.next, writer.available)};
    retired.merge(writer.retired, retired.base());
    retired.merge(gap.list, retired.base());
    for (SequenceNumber number = std::max(gap.start, retired.base());
         number < gap.list.base() && retired.insert(number);) {
      ++number;
    }
    writer.retired = retired;
  }

  void skip_to(WriterProxy& writer, SequenceNumber number) {
    if (number <= writer.next) return;
    const SequenceNumber first_owed = std::max(writer.next, writer.excused);
    if (writer.counts_losses && number > first_owed) {
      count_lost(number - first_owed, writer.departed ? LossCause::writer_left : LossCause::gone_at_writer);
      writer.has_losses = true;
    }
    if (writer.next != writer.skipped_end) {
      writer.skipped_earlier = writer.skipped_end.value != 0;
      writer.skipped_from = writer.next;
    }
    writer.next = writer.skipped_end = number;
    writer.postponed = false;
  }

  /// Without room it is dropped, and requested again since it was not acknowledged.
  void hold(WriterProxy& writer, const IncomingChange& change) {
    const std::size_t cost = sizeof(HeldChange) + change.payload.size();
    const std::optional<HeldChange*> place = writer.held_from(change.sequence_number);
    if (!place || cost > std::min(room_.total, room_.per_writer - writer.held_bytes)) return;
    HeldChange* held = HeldChange::create(held_pool_, change, change.payload.size());
    if (held == nullptr) return;
    copy_bytes(change.payload, trailing_bytes(*held));
    room_.total -= cost;
    writer.held_bytes += cost;
    writer.held.insert(*place, *held);
  }

  void free(WriterProxy& writer, HeldChange& held) {
    const std::size_t cost = sizeof(HeldChange) + held.change.payload.size();
    room_.total += cost;
    writer.held_bytes -= cost;
    held_pool_.destroy(&held);
  }

  void free_held(WriterProxy& writer) {
    while (HeldChange* held = writer.held.front()) free(writer, *held);
  }

  /// A writer that believes everything acknowledged sends no HEARTBEAT, so a reader that forgot it must
  /// insist.
  bool retry(MessageSink& sink, WriterProxy& writer) {
    const bool needs_base_zero = writer.peer->quirks->needs_base_zero_to_restart;
    if (!writer.has_heartbeat && writer.next > writer.joined) {
      // Its changes come, and base 1 would make some writers send them all again.
      if (!send(sink, writer, SequenceNumberSet{writer.next}, false)) return false;
    } else if (!writer.has_heartbeat || (needs_base_zero && writer.next <= writer.joined)) {
      if (!send(sink, writer, SequenceNumberSet{{needs_base_zero ? 0U : 1U}}, false)) return false;
    }
    if (writer.has_heartbeat) writer.answer_at = long_ago;
    writer.retry_at = never;
    if (writer.retries < quick_retries) ++writer.retries;
    return true;
  }

  static SequenceNumber first_unacknowledged(const WriterProxy& writer) {
    if (writer.withheld_for != EntityId::unknown) return writer.acknowledged + 1;
    if constexpr (is_hosted) {
      if (writer.unshown->value != 0 && writer.next > writer.last)
        return std::max(writer.next - 1, writer.acknowledged + 1);
    }
    return writer.next;
  }

  bool answer(MessageSink& sink, WriterProxy& writer) {
    // Requests must stay within reach of the base, so withholding has its limit.
    if (writer.next > writer.acknowledged + SequenceNumberSet::width - 32)
      writer.withheld_for = EntityId::unknown;
    const SequenceNumberSet missing = writer.missing(first_unacknowledged(writer));
    PartialReceiver* parts = reassembler();
    if (parts != nullptr) parts->forget(writer, writer.next);
    if (!send(sink, writer, parts != nullptr ? parts->untouched(writer, missing) : missing, true))
      return false;
    writer.answer_at = never;
    writer.acknowledged = missing.base() - 1;
    if (parts != nullptr) parts->request_rest(sink, id(), writer, missing);
    return true;
  }

  /// Fast DDS drops a count that is not higher for ever, so it must outlast the proxy.
  bool send(MessageSink& sink, const WriterProxy& writer, const SequenceNumberSet& missing, bool answers) {
    return sink.send(*writer.locator, writer.peer->prefix, {id(), writer.entity},
                     wire::AckNack{missing, ++count_, answers && missing.empty()});
  }

  Bookmarks bookmarks_{pool()};
  /// Proxies whose match has ended, oldest first, until they are freed.
  List<WriterProxy, Departed> departed_;
  ActiveProxies active_;
  Pool& held_pool_;
  Allowance room_;
  ReaderTiming timing_;
  std::uint32_t count_ = 0;
  std::uint32_t writers_ = 0;
  std::uint32_t retained_ = 0;
  bool durable_;
  bool is_closing_ = false;
  bool any_postponed_ = false;
};

}  // namespace rtpskit::detail
