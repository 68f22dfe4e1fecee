#pragma once

// The best-effort StatefulReader of RTPS 2.3 §8.4.12.1. It keeps the highest number of each writer, delivers
// only higher ones, and counts those in between as lost. It sends nothing. A writer that restarts under its
// GUID counts from 1 again, so the reader watches for that, or it would never deliver again.

#include <rtpskit/reliability/bookmarks.hpp>
#include <rtpskit/reliability/reader_machine.hpp>
#include <rtpskit/reliability/restart_detector.hpp>

namespace rtpskit::detail {

/// The best-effort StatefulReader of RTPS 2.3 §8.4.12.1.
class BestEffortReader final : public ReaderMachine {
  /// When the latest new change of a statically matched writer arrived, and when it was written.
  struct LatestChange {
    Instant heard = long_ago;
    Timestamp written = Timestamp::max();
  };

  struct MatchedWriter : Proxy {
    using Proxy::Proxy;
    SequenceNumber highest;
    OnlyIf<detects_restarts, RestartDetector> restart_detector;
    [[no_unique_address]] OnlyWith<Capability::static_readers, LatestChange> latest;
  };

 public:
  static constexpr std::size_t block_size = sizeof(MatchedWriter);
  static constexpr bool reorders = false;

  explicit BestEffortReader(const ReaderContext& context) : ReaderMachine{context} {}

  /// T1.
  Proxy* match(const RemoteEndpoint& remote) override {
    auto* writer = add_proxy<MatchedWriter>(remote);
    if constexpr (is_hosted) {
      if (writer == nullptr && bookmarks_->drop_oldest()) return add_proxy<MatchedWriter>(remote);
    }
    return writer;
  }

  /// T3.
  void release(Proxy& proxy) override {
    auto& writer = proxy_cast<MatchedWriter>(proxy);
    const Guid guid = writer.guid();
    const SequenceNumber next = writer.highest + 1;
    const bool may_return = writer.may_return;
    pool().destroy(&writer);
    if constexpr (is_hosted) {
      if (!may_return) (void)bookmarks_->take(guid);
      if (may_return && next.value > 1) bookmarks_->keep(guid, {next, next});
    }
  }

  /// T2.
  bool accept(Proxy& from, const IncomingChange& change, Instant now) override {
    auto& writer = proxy_cast<MatchedWriter>(from);
    const bool is_new = change.sequence_number > writer.highest;
    // A reliable or durable writer sends old changes to other readers, which this one may overhear.
    if (writer.reliable || writer.durable) return is_new;
    return check_for_restart(writer, static_cast<std::uint32_t>(change.sequence_number.value), !is_new,
                             now) ||
           is_new;
  }

  bool wants(const Proxy& from, SequenceNumber number) const override {
    return number > proxy_cast<MatchedWriter>(from).highest;
  }

  void settle(Proxy& from, SequenceNumber number) override {
    SequenceNumber& highest = proxy_cast<MatchedWriter>(from).highest;
    if (highest.value != 0) {
      count_lost(number - highest - 1);
    } else if constexpr (is_hosted) {
      // Only a bookmark tells where the stream began. It hides no change, as the writer may have restarted.
      const SequenceNumber first = bookmarks_->take(from.guid()).losses_count_from;
      if (first.value != 0 && number > first) count_lost(number - first);
    }
    highest = number;
  }

  void abandon(Proxy& from, SequenceNumber number) override {
    if (!enabled<Capability::fragmentation> || !wants(from, number)) return;
    settle(from, number);
    count_lost(1);
  }

  /// T4 for a GAP, whose changes are no loss. A HEARTBEAT can only show a restart.
  void on_control(Proxy& from, const wire::Submessage& submessage, Instant now) override {
    auto& writer = proxy_cast<MatchedWriter>(from);
    if (const auto* heartbeat = submessage.as<wire::Heartbeat>(); heartbeat != nullptr && writer.reliable)
      check_for_restart(writer, heartbeat->count, heartbeat->last < writer.highest, now);
    const auto* gap = submessage.as<wire::Gap>();
    if (gap == nullptr || gap->start >= gap->list.base() || !wants(writer, gap->list.base() - 1)) return;
    if (wants(writer, gap->start)) settle(writer, gap->start);
    writer.highest = gap->list.base() - 1;
  }

  /// An old number comes from a writer that has restarted if its timestamp is newer, or if no new number has
  /// come for a while.
  void detect_restart(Proxy& from, const wire::Submessage& submessage, Instant now) override {
    if constexpr (enabled<Capability::static_readers>) {
      const auto* data = submessage.as<wire::Data>();
      const auto* fragment = submessage.as<wire::DataFrag>();
      if (data == nullptr && fragment == nullptr) return;
      const IncomingChange& change = data != nullptr ? data->change : fragment->change;
      auto& writer = proxy_cast<MatchedWriter>(from);
      if (change.sequence_number <= writer.highest) {
        const bool is_newer = change.source_timestamp && *change.source_timestamp > writer.latest->written;
        if (!is_newer && now < after(writer.latest->heard, restart_silence)) return;
        start_anew(writer);
      }
      *writer.latest = {now, change.source_timestamp.value_or(Timestamp::max())};
    }
  }

 private:
  /// Duplicates and late changes follow their neighbours far sooner than this.
  static constexpr Duration restart_silence = std::chrono::milliseconds{250};

  /// True if the writer has restarted.
  bool check_for_restart(MatchedWriter& writer, std::uint32_t counter, bool is_behind, Instant now) {
    if (!detects_restarts ||
        !writer.restart_detector->shows_restart(counter, is_behind, RestartDetector::for_streams, now) ||
        !is_behind)
      return false;
    start_anew(writer);
    *writer.restart_detector = {};
    return true;
  }

  void start_anew(MatchedWriter& writer) const {
    forget_fragments(writer);
    writer.highest = {};
  }

  [[no_unique_address]] HostOnly<Bookmarks> bookmarks_{pool()};
};

}  // namespace rtpskit::detail
