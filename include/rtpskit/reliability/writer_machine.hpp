#pragma once

// What a writer asks of its machine, and what all writer machines share: the HistoryCache, a `ChangeSender`,
// and the best-effort way of sending each change once.

#include <rtpskit/congestion/token_bucket.hpp>
#include <rtpskit/reliability/change_sender.hpp>
#include <rtpskit/reliability/machine.hpp>
#include <rtpskit/reliability/small_datagrams.hpp>
#include <rtpskit/reliability/timing.hpp>

namespace rtpskit {

/// Where one change stands with one reader (RTPS 2.3 §8.4.7.6).
enum class ChangeForReaderStatus : std::uint8_t {
  unsent,          ///< It has never been sent to that reader.
  underway,        ///< It was sent within the `nack_suppression_duration`.
  unacknowledged,  ///< It was sent, and the reader has yet to answer.
  requested,       ///< The reader has asked for it again.
  acknowledged,    ///< The reader has it, or is best-effort and was sent it.
};

namespace detail {

/// What a writer's machine is made from. The writer owns the cache and the pool.
struct WriterContext {
  WriterCache& cache;
  Pool& proxies;
  WriterTiming timing;
  /// The key cannot be found in the payload.
  bool always_send_key_hash = false;
  /// False if new changes are only announced, for readers to request (RTPS 2.3 §8.4.7.1).
  bool push_mode = true;
};

/// How far a writer has come in sending its changes, in order, to one reader or locator. The specification
/// keeps a list of unsent changes; they are always the end of the history, so one number does.
struct SendCursor {
  /// The specification's next_unsent_change.
  SequenceNumber next{1};
  /// Where the run of irrelevant changes that ends at `next` began, or 0. Its GAP waits for the next
  /// submessage.
  [[no_unique_address]] IfAnyEnabled<feature_capabilities, std::uint64_t> irrelevant_from{};
  /// The fragments of `next` that have been sent.
  [[no_unique_address]] FragmentCount fragments{};
  /// How many readers have had their own copy of `next`, at a locator where they cannot share one.
  [[no_unique_address]] IfAnyEnabled<Capability::keys | Capability::transcoding, std::uint16_t> copies{};

  RTPSKIT_SHARED void skip_to(SequenceNumber number) {
    if (number <= next) return;
    next = number;
    fragments = 0;
    copies = std::uint16_t{0};
  }

  void skip_irrelevant() {
    if (irrelevant_from == 0) irrelevant_from = next.value;
    skip_to(next + 1);
  }
};

/// Changes that the history has replaced while their fragments were being sent, and that readers may
/// complete.
class ReplacedChanges : public WriterCache::Keeper {
 public:
  /// The lowest from `number` on, or null.
  virtual CacheChange* lowest_from(const Proxy& reader, SequenceNumber number) const = 0;
  /// Frees those that no reader will complete.
  virtual void free_finished() = 0;

 protected:
  ~ReplacedChanges() = default;
};

class WriterMachine : public Machine {
 public:
  /// A machine that hears no acknowledgements sets this, so that even a volatile history keeps what was sent.
  static constexpr bool retains_history = false;

  /// No matched reader needs the changes up to this one any more. It is the specification's is_acked_by_all.
  virtual SequenceNumber delivered_through() const = 0;
  /// No acknowledgement up to this number is awaited from that reader.
  virtual SequenceNumber acknowledged_by(const Proxy& /*reader*/) const { return cache_.last(); }
  /// The lowest change that has not been sent to that reader whole, as far as the machine knows.
  RTPSKIT_HOST_VIRTUAL SequenceNumber first_unsent(const Proxy& /*reader*/) const {
    return cache_.last() + 1;
  }
  /// A HEARTBEAT with the first and last numbers that the reader may be told of.
  virtual wire::Heartbeat heartbeat_for(Proxy& /*reader*/) { return {cache_.first(), cache_.last()}; }
  /// Sends the periodic HEARTBEATs now, since the user waits for acknowledgement.
  virtual void request_acknowledgement() {}

  /// That reader has everything up to this, or will not be sent it again.
  SequenceNumber delivered_to(const Proxy& reader) const {
    return std::min(acknowledged_by(reader), first_unsent(reader) - 1);
  }
  bool awaits(const Proxy& reader) const RTPSKIT_HOST_OVERRIDE {
    return is_hosted && delivered_to(reader) < cache_.last();
  }

  void stop_pacing() override { is_closing_ = true; }
  bool is_closing() const { return is_closing_; }

  /// Whether a token bucket held a best-effort reader's changes back in the last `produce`. The writer
  /// suspends pacing where its history could not keep those changes.
  enum class Pacing : std::uint8_t { idle, holds_back, suspended };
  Pacing pacing() const { return pacing_; }
  void set_pacing(Pacing pacing) { pacing_ = pacing; }

  /// Whether a timer has changed a match since this was last asked. Its proxy `has_changed`.
  bool take_changed_matches() {
    const bool any = has_changed_matches_;
    has_changed_matches_ = false;
    return any;
  }

  WriterCache& cache() const { return cache_; }
  ChangeSender& sender() { return sender_; }
  const ChangeSender& sender() const { return sender_; }

  /// Borrows the locator.
  void set_multicast(const Locator& group) {
    multicast_ = &group;
    sender_.share_fragments();
  }

  void set_replaced_changes(ReplacedChanges* replaced) {
    replaced_ = replaced;
    cache_.set_keeper(replaced);
  }
  /// The lowest change from `number` on that has been replaced, but that the reader may still complete.
  CacheChange* replaced_from(const Proxy& reader, SequenceNumber number) const {
    return replaced_ != nullptr && !is_closing() ? replaced_->lowest_from(reader, number) : nullptr;
  }
  /// Null unless that reader can still get that change.
  CacheChange* find_for(const Proxy& reader, SequenceNumber number) const {
    if (CacheChange* held = cache_.find(number)) return held;
    CacheChange* replaced = replaced_from(reader, number);
    return replaced != nullptr && replaced->sequence_number == number ? replaced : nullptr;
  }
  /// The lowest number that the reader can still get.
  SequenceNumber first_for(const Proxy& reader) const {
    const CacheChange* replaced = replaced_from(reader, {1});
    return replaced != nullptr ? std::min(replaced->sequence_number, cache_.first()) : cache_.first();
  }

 protected:
  explicit WriterMachine(const WriterContext& context)
      : Machine{context.proxies}, cache_{context.cache}, sender_{context.always_send_key_hash} {}
  ~WriterMachine() = default;

  void set_established(Proxy& reader, bool is_established) {
    if (static_cast<bool>(reader.established) == is_established) return;
    reader.established = is_established;
    reader.has_changed = true;
    has_changed_matches_ = true;
  }

  void free_replaced_changes() const {
    if (replaced_ != nullptr) replaced_->free_finished();
  }

  bool has_multicast() const { return multicast_ != nullptr; }
  /// Where a stateless machine sends for that reader.
  const Locator& locator_of(const RemoteEndpoint& reader) const {
    const Locator* group = multicast_;
    return group != nullptr && reader.multicast ? *group : *reader.locator;
  }

  /// The first change of a new reader's stream.
  SequenceNumber start_for(const RemoteEndpoint& reader) const {
    return reader.durable ? cache_.first() : cache_.last() + 1;
  }

  /// Sends the GAP for the irrelevant changes just before the cursor, if there are any.
  bool send_pending_gap(MessageSink& sink, const Addressee& to, SendCursor& cursor) const {
    if (cursor.irrelevant_from == 0) return true;
    if (!sender_.send_gap(sink, to, wire::Gap{{cursor.irrelevant_from}, SequenceNumberSet{cursor.next}}))
      return false;
    cursor.irrelevant_from = 0;
    return true;
  }

  /// Whether to leave out a change that is only queued for other readers: the history has replaced it, and
  /// this reader cannot keep up.
  static bool skips(const Proxy& reader, CacheChange& change, const SendCursor& cursor) {
    if (!is_hosted || !change.is_replaced || !reader.is_congested || cursor.fragments > 0) return false;
    change.was_skipped = true;
    return true;
  }

  /// Sends each change from the cursor on once (RTPS 2.3 §8.4.9.1.4), or the GAP for an irrelevant one. True
  /// when done.
  bool send_unsent(MessageSink& sink, const Proxy& reader, SendCursor& cursor) const {
    const Addressee to = Addressee::of(reader);
    while (CacheChange* change = cache_.find_from(cursor.next)) {
      // A change that was replaced before it could be sent is lost, so the GAP must end before it.
      if (change->sequence_number > cursor.next && !send_pending_gap(sink, to, cursor)) return false;
      cursor.skip_to(change->sequence_number);
      if (!sender_.is_relevant(reader, *change)) {
        cursor.skip_irrelevant();
        continue;
      }
      if (!send_pending_gap(sink, to, cursor)) return false;
      if (!skips(reader, *change, cursor) && !sender_.send_change(sink, to, *change, cursor.fragments))
        return false;
      cursor.skip_to(cursor.next + 1);
    }
    cursor.skip_to(cache_.last() + 1);
    return true;
  }

  /// As `send_unsent`, but on a host at a rate that the reader's socket can take. Returns when to call again.
  Instant send_paced(MessageSink& sink, const Proxy& reader, SendCursor& cursor,
                     [[maybe_unused]] HostOnly<TokenBucket>& bucket, [[maybe_unused]] Instant now) {
    if constexpr (is_hosted) {
      if (cursor.next > cache_.last()) return never;
      // Nothing tells the machine when the peer knows us again, so it looks again soon.
      if (reader.peer->may_have_forgotten_us && !is_closing()) return now + std::chrono::milliseconds{1};
      if (!is_closing() && pacing() != Pacing::suspended)
        return send_metered(sink, reader, cursor, *bucket, now);
    }
    return send_unsent(sink, reader, cursor) ? never : more_to_send;
  }

  /// As `send_paced`, for a reader that `may_need_small_fragments`. Their size changes between two changes.
  [[gnu::noinline]] Instant send_paced_by_mtu(MessageSink& sink, Proxy& reader, SendCursor& cursor,
                                              HostOnly<TokenBucket>& bucket, Instant now) {
    if (cursor.fragments == 0) reader.has_small_fragments = needs_small_fragments(sink, reader);
    SmallDatagramSink small{sink};
    return send_paced(reader.has_small_fragments ? small : sink, reader, cursor, bucket, now);
  }

  /// Whether to cut that reader's changes smaller than `sink` would. A reader may also hear the fragments
  /// that are multicast, which are not.
  bool needs_small_fragments(MessageSink& sink, const Proxy& reader) const {
    if (sender_.fragmenter() == nullptr || sink.capacity() <= SmallDatagramSink{sink}.capacity() ||
        (has_multicast() && !reader.peer->quirks->accepts_smaller_fragments))
      return false;
    return reader.peer->mtu == PathMtu::small || (reader.peer->mtu == PathMtu::unverified && reader.reliable);
  }

  /// Sends one change to all readers at a locator. If they need it in different forms, each is sent a copy
  /// that names it, and that the other participants there ignore.
  bool send_to_all_at(MessageSink& sink, const Addressee& to, const CacheChange& change,
                      SendCursor& cursor) const {
    if (!needs_copies(to, change)) return sender_.send_change(sink, to, change, cursor.fragments);
    std::uint32_t index = 0;
    for (const Proxy& reader : proxies()) {
      if (locator_of(reader) != to.locator || index++ < cursor.copies) continue;
      if (!sender_.send_change(sink, Addressee::at(to.locator, reader), change, cursor.fragments))
        return false;
      cursor.fragments = 0;
      cursor.copies = static_cast<std::uint16_t>(cursor.copies + 1);
    }
    return true;
  }

 private:
  Instant send_metered(MessageSink& sink, const Proxy& reader, SendCursor& cursor, TokenBucket& bucket,
                       Instant now) {
    if (const std::size_t allowance = bucket.allowance(now); allowance > 0) {
      MeteredSink meter{sink, allowance};
      const bool is_done = send_unsent(meter, reader, cursor);
      bucket.on_sent(meter.used, now);
      if (is_done) return never;
      pacing_ = Pacing::holds_back;
      if (!meter.is_exhausted) return more_to_send;
    }
    pacing_ = Pacing::holds_back;
    return bucket.half_full_at(now);
  }

  /// The end of an instance is sent differently to each implementation. A reader that is not matched yet may
  /// hear it too, and could take it for that of another instance if the type has several forms of key.
  bool needs_copies(const Addressee& to, const CacheChange& change) const {
    const Transcoder* transcoder = sender_.transcoder();
    const bool is_end = enabled<Capability::keys> && change.kind != ChangeKind::alive;
    if (!is_end && (transcoder == nullptr || !transcoder->alters_for_any)) return false;
    return proxies().find_if([&](const Proxy& reader) {
      return locator_of(reader) == to.locator &&
             (transcoder != nullptr ? is_end || transcoder->alters_samples_for(reader)
                                    : reader.peer->quirks->needs_key_hash_alone);
    }) != nullptr;
  }

  WriterCache& cache_;
  ChangeSender sender_;
  [[no_unique_address]] IfEnabled<Capability::multicast, const Locator*> multicast_{};
  [[no_unique_address]] IfEnabled<Capability::fragmentation, ReplacedChanges*> replaced_{};
  [[no_unique_address]] IfEnabled<Capability::closing, bool> is_closing_{};
  [[no_unique_address]] IfEnabled<Capability::other_vendors, bool> has_changed_matches_{};
  [[no_unique_address]] IfEnabled<Capability::hosted, Pacing> pacing_{};
};

}  // namespace detail
}  // namespace rtpskit
