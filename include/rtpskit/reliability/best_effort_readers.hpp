#pragma once

#include <algorithm>
#include <rtpskit/reliability/bookmarks.hpp>
#include <rtpskit/reliability/reader_machine.hpp>
#include <rtpskit/reliability/restart_detector.hpp>

namespace rtpskit::detail {

/// Delivers whatever arrives, copies and latecomers included (RTPS 2.3 §8.4.11.1).
class StatelessReader final : public ReaderMachine {
 public:
  static constexpr std::size_t block_size = sizeof(Proxy);
  static constexpr bool reorders = false;

  explicit StatelessReader(const ReaderContext& context) : ReaderMachine{context} {}

  Proxy* match(const RemoteEndpoint& remote) override { return add_proxy<Proxy>(remote); }
  void release(Proxy& proxy) override { pool().destroy(&proxy); }
  bool accept(Proxy* /*from*/, const IncomingChange& /*change*/, Instant /*now*/) override { return true; }
};

/// A stateless reader with a small table of the writers heard lately, which drops their copies and
/// latecomers. A writer that was silent for `max_age`, or that `Writers` others have displaced, starts anew.
template <std::size_t Writers>
class AgeingReader final : public ReaderMachine {
 public:
  static_assert(Writers >= 1, "the table needs room for at least one writer");

  static constexpr std::size_t block_size = sizeof(Proxy);
  static constexpr bool reorders = false;
  static constexpr Duration max_age = std::chrono::seconds{10};

  explicit AgeingReader(const ReaderContext& context) : ReaderMachine{context} {}

  Proxy* match(const RemoteEndpoint& remote) override { return add_proxy<Proxy>(remote); }
  void release(Proxy& proxy) override { pool().destroy(&proxy); }

  bool accept(Proxy* /*from*/, const IncomingChange& change, Instant now) override {
    auto entry = std::ranges::find(table_, change.writer, &Entry::writer);
    const bool is_known = entry != table_.end() && now < after(entry->heard, max_age);
    if (is_known && change.sequence_number <= entry->highest) return false;
    if (entry == table_.end()) entry = std::ranges::min_element(table_, {}, &Entry::heard);
    *entry = {change.writer, change.sequence_number, now};
    return true;
  }

 private:
  struct Entry {
    Guid writer;
    SequenceNumber highest;
    Instant heard = long_ago;
  };

  std::array<Entry, Writers> table_;
};

/// Sends nothing, and never goes backwards (RTPS 2.3 §8.4.12.1).
class BestEffortReader final : public ReaderMachine {
  struct WriterProxy : Proxy {
    using Proxy::Proxy;
    SequenceNumber highest;
    RestartDetector restarts;
    /// Of the latest new change of a writer that was matched by hand.
    Instant heard = long_ago;
    Timestamp written = Timestamp::max();
  };

  /// Copies and latecomers follow their neighbours far sooner.
  static constexpr Duration restart_silence = std::chrono::milliseconds{250};

 public:
  static constexpr std::size_t block_size = sizeof(WriterProxy);
  static constexpr bool reorders = false;

  explicit BestEffortReader(const ReaderContext& context) : ReaderMachine{context} {}

  Proxy* match(const RemoteEndpoint& remote) override {
    auto* writer = add_proxy<WriterProxy>(remote);
    if (writer != nullptr || !is_hosted) return writer;
    return bookmarks_.drop_oldest() ? add_proxy<WriterProxy>(remote) : nullptr;
  }

  void release(Proxy& proxy) override {
    auto& writer = static_cast<WriterProxy&>(proxy);
    const Guid guid = writer.guid();
    const SequenceNumber next = writer.highest + 1;
    const bool may_return = writer.may_return;
    pool().destroy(&writer);
    if constexpr (is_hosted) {
      if (!may_return) (void)bookmarks_.take(guid);
      if (may_return && next.value > 1) bookmarks_.keep(guid, {next, next});
    }
  }

  bool accept(Proxy* from, const IncomingChange& change, Instant now) override {
    // A reliable or durable writer sends old changes to other readers, which this one may overhear.
    if (!from->reliable && !from->durable)
      look_for_restart(*from, static_cast<std::uint32_t>(change.sequence_number.value),
                       !wants(from, change.sequence_number), now);
    return wants(from, change.sequence_number);
  }

  bool wants(const Proxy* from, SequenceNumber number) const override {
    return number > static_cast<const WriterProxy*>(from)->highest;
  }

  void settle(Proxy* from, SequenceNumber number) override {
    SequenceNumber& highest = static_cast<WriterProxy*>(from)->highest;
    if (highest.value != 0) {
      count_lost(number - highest - 1);
    } else if constexpr (is_hosted) {
      // Only a bookmark tells where the stream began. It hides nothing, as the writer may have started anew.
      const SequenceNumber first_owed = bookmarks_.take(from->guid()).first_owed;
      if (first_owed.value != 0 && number > first_owed) count_lost(number - first_owed);
    }
    highest = number;
  }

  void on_control(Proxy& from, const wire::Submessage& submessage, Instant now) override {
    if (const auto* heartbeat = submessage.as<wire::Heartbeat>(); heartbeat != nullptr && from.reliable) {
      look_for_restart(from, heartbeat->count, !wants(&from, heartbeat->last + 1), now);
    }
    const auto* gap = submessage.as<wire::Gap>();
    if (gap == nullptr || gap->start >= gap->list.base() || !wants(&from, gap->list.base() - 1)) return;
    if (wants(&from, gap->start)) settle(&from, gap->start);
    static_cast<WriterProxy&>(from).highest = gap->list.base() - 1;
  }

  /// An old number is of a new life if its timestamp is newer, or if no new number has come for a while.
  void detect_restart(Proxy& from, const wire::Submessage& submessage, Instant now) override {
    const auto* data = submessage.as<wire::Data>();
    const auto* fragment = submessage.as<wire::DataFrag>();
    if (data == nullptr && fragment == nullptr) return;
    const IncomingChange& change = data != nullptr ? data->change : fragment->change;
    auto& writer = static_cast<WriterProxy&>(from);
    if (change.sequence_number <= writer.highest) {
      const bool is_newer = change.source_timestamp && *change.source_timestamp > writer.written;
      if (!is_newer && now < after(writer.heard, restart_silence)) return;
      forget_fragments(writer);
      writer.highest = {};
    }
    writer.heard = now;
    writer.written = change.source_timestamp.value_or(Timestamp::max());
  }

  void abandon(Proxy* from, SequenceNumber number) override {
    if (!wants(from, number)) return;
    settle(from, number);
    count_lost(1);
  }

 private:
  void look_for_restart(Proxy& from, std::uint32_t counter, bool is_behind, Instant now) {
    auto& writer = static_cast<WriterProxy&>(from);
    if (!writer.restarts.shows_restart(counter, is_behind, RestartDetector::for_streams, now) || !is_behind)
      return;
    forget_fragments(writer);
    writer.highest = {};
    writer.restarts = {};
  }

  Bookmarks bookmarks_{pool()};
};

}  // namespace rtpskit::detail
