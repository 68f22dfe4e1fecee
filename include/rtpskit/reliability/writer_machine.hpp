#pragma once

#include <rtpskit/reliability/best_effort_pacer.hpp>
#include <rtpskit/reliability/transcoder.hpp>

namespace rtpskit {

/// RTPS 2.3 §8.4.7.1. Only reliable writers use them.
struct WriterTiming {
  /// How often a reader that has not acknowledged everything is asked.
  Duration heartbeat_period = std::chrono::milliseconds{100};
  /// How long requests are gathered before they are answered.
  Duration nack_response_delay{0};
  /// How long after sending a change requests for it are ignored.
  Duration nack_suppression_duration{0};
};

namespace detail {

struct WriterContext {
  WriterCache& cache;
  Pool& proxies;
  const WriterTiming& timing;
  /// The key cannot be found in the payload.
  bool always_send_key_hash = false;
};

}  // namespace detail

/// RTPS 2.3 §8.4.7.6.
enum class ChangeForReaderStatus : std::uint8_t { unsent, underway, unacknowledged, requested, acknowledged };

namespace detail {

/// How far a writer has come in sending its changes, in order, to one place.
struct SendCursor {
  SequenceNumber next{1};
  /// Where the run of withheld changes that ends at `next` began, or 0. Its GAP waits for something to ride
  /// on.
  SequenceNumber withheld_from{};
  /// Fragments of `next` that have gone.
  std::uint32_t fragments = 0;
  /// How many readers have had their own copy of `next`, at a locator where they cannot share one.
  std::uint32_t copies = 0;

  void skip_to(SequenceNumber number) {
    if (number <= next) return;
    next = number;
    fragments = copies = 0;
  }

  void withhold() {
    if (withheld_from.value == 0) withheld_from = next;
    skip_to(next + 1);
  }
};

/// What all writer machines share: turning changes into submessages.
class WriterMachine : public Machine {
 public:
  /// A machine that hears no acknowledgements sets this, so that even a volatile history is kept for repairs.
  static constexpr bool retains_history = false;

  /// No matched reader needs the changes up to this one any more.
  virtual SequenceNumber delivered_through() const = 0;

  void stop_pacing() override { is_closing_ = true; }
  bool is_closing() const { return is_closing_; }

  /// Of the streams to best-effort readers, as of the last turn. The writer suspends it for one turn where
  /// its history could not keep what is held back.
  enum class Pacing : std::uint8_t { idle, holds_back, suspended };
  Pacing pacing() const { return pacing_; }
  void set_pacing(Pacing pacing) { pacing_ = pacing; }

  /// Whether time alone has changed a match since this was last asked. Its proxy `has_changed`.
  bool take_changed_matches() { return std::exchange(has_changed_matches_, false); }

  /// Starts a round of HEARTBEATs at its next turn.
  virtual void ask_now() {}
  /// Nothing up to this is awaited from that reader.
  virtual SequenceNumber acknowledged_by(const Proxy& /*reader*/) const { return cache_.last(); }

  /// The lowest change that has not left for that reader whole, as far as the machine knows.
  virtual SequenceNumber first_unsent(const Proxy& /*reader*/) const { return cache_.last() + 1; }

  /// That reader has everything up to this, or will not be sent it again.
  SequenceNumber delivered_to(const Proxy& reader) const {
    return std::min(acknowledged_by(reader), first_unsent(reader) - 1);
  }

  bool awaits(const Proxy& reader) const override {
    return is_hosted && delivered_to(reader) < cache_.last();
  }

  // For features.

  /// Starts a new reader's stream at `unsent`, and lets it request what follows `acknowledged`.
  virtual void resume(Proxy& /*reader*/, SequenceNumber /*acknowledged*/, SequenceNumber /*unsent*/) {}

  /// That reader's cursor, if new changes may reach it by multicast.
  virtual SendCursor* shared_cursor(Proxy& /*reader*/) { return nullptr; }
  virtual bool has_room(const Proxy& /*reader*/, Instant /*now*/) const { return true; }
  /// Whether a HEARTBEAT to all would draw an answer that could be taken for another.
  virtual bool awaits_answer(const Proxy& /*reader*/) const { return false; }
  /// A change has reached it that way. Null says that the next will, once a reader has room.
  virtual void note_shared(Proxy& /*reader*/, const CacheChange* /*change*/, Instant /*now*/) {}

  /// The lowest change from `number` on that was replaced, but that reader may still complete.
  virtual CacheChange* kept_from(const Proxy& /*reader*/, SequenceNumber /*number*/) const { return nullptr; }

  /// The lowest number that the reader can still get.
  SequenceNumber first_for(const Proxy& reader) const {
    const CacheChange* kept = kept_from(reader, {1});
    return kept != nullptr ? std::min(kept->sequence_number, cache_.first()) : cache_.first();
  }

  /// The first and last numbers that a HEARTBEAT to that reader names.
  virtual wire::Heartbeat range_for(Proxy& /*reader*/) { return {cache_.first(), cache_.last()}; }

  void identify(EntityId id) { id_ = id; }
  void add(WriterHooks& hooks) { hooks.next_hooks = std::exchange(hooks_, &hooks); }
  void add(PartialSender& sender) { partial_sender_ = &sender; }
  void add(Transcoder& transcoder) { transcoder_ = &transcoder; }
  /// Both are borrowed.
  void set_multicast(const Locator& group) {
    multicast_ = &group;
    share_fragments();
  }
  void set_qos_parameters(ByteView parameters) { qos_parameters_ = parameters; }

  WriterCache& cache() const { return cache_; }
  /// False while a reader at the multicast locator would misread the samples that the others are sent.
  bool may_multicast_samples() const { return transcoder_ == nullptr || !transcoder_->alters_for_group; }
  /// Whether a reader may put a sample together from fragments that were cut for different addressees.
  bool shares_fragments() const { return shares_fragments_; }

  /// The longest payload that it can send in datagrams of that capacity.
  std::size_t max_payload_size(const MessageSink& sink, ChangeKind kind) const {
    if (partial_sender_ != nullptr) return FragmentNumber::largest().value - 3;
    const bool has_inline_qos = hooks_ != nullptr || always_send_key_hash_ || kind != ChangeKind::alive;
    return sink.capacity() - wire::stamped_data_size - (has_inline_qos ? max_inline_qos_size : 0);
  }

  bool is_relevant(const Proxy& reader, const CacheChange& change) const {
    for (WriterHooks* hooks = hooks_; hooks != nullptr; hooks = hooks->next_hooks) {
      if (!hooks->is_relevant(reader, change)) return false;
    }
    return true;
  }

  /// True when all of it has gone. Otherwise `fragments` says where to go on.
  bool send_change(MessageSink& sink, const Addressee& to, const CacheChange& change,
                   std::uint32_t& fragments) const {
    InlineQosBuffer buffer;
    wire::OutgoingData data = outgoing(change, to, buffer);
    if (wire::size_of(data) > sink.capacity()) {
      if (partial_sender_ != nullptr) return partial_sender_->send(*this, sink, to, change, fragments);
      // The sample matters more than the inline QoS that this reader would like with it.
      data = outgoing(change, to, buffer, /*is_tight=*/true);
    }
    if (transcoder_ != nullptr && (wire::size_of(data) > sink.capacity() || lacks_payload(change, to, data)))
      return skip_change(sink, to, change.sequence_number);
    return to.send(sink, id_, data);
  }

  /// Gives it its count. Fast DDS drops one that is not higher for ever, so counts outlast proxies.
  bool send_heartbeat(MessageSink& sink, const Addressee& to, wire::Heartbeat heartbeat) {
    heartbeat.count = heartbeat_count_ + 1;
    if (!send_annotated(sink, to, heartbeat)) return false;
    ++heartbeat_count_;
    return true;
  }

 protected:
  friend class FragmentSender;
  using InlineQosBuffer = std::array<std::uint8_t, max_inline_qos_size>;

  explicit WriterMachine(const WriterContext& context)
      : Machine{context.proxies},
        cache_{context.cache},
        always_send_key_hash_{context.always_send_key_hash} {}
  ~WriterMachine() = default;

  EntityId id() const { return id_; }
  PartialSender* partial_sender() const { return partial_sender_; }
  void set_established(Proxy& reader, bool is_established) {
    if (static_cast<bool>(reader.established) == is_established) return;
    reader.established = is_established;
    reader.has_changed = has_changed_matches_ = true;
  }
  void share_fragments() { shares_fragments_ = true; }

  bool has_multicast() const { return multicast_ != nullptr; }
  bool multicasts_to(const RemoteEndpoint& reader) const { return reader.multicast && has_multicast(); }

  /// Where a machine that keeps its state by locator sends for that reader.
  const Locator& locator_of(const RemoteEndpoint& reader) const {
    return multicasts_to(reader) ? *multicast_ : *reader.locator;
  }

  /// Where a new reader's stream starts.
  SequenceNumber start_for(const RemoteEndpoint& reader) const {
    return reader.durable ? cache_.first() : cache_.last() + 1;
  }

  template <class Submessage>
  bool send_annotated(MessageSink& sink, const Addressee& to, Submessage submessage) const {
    for (WriterHooks* hooks = hooks_; hooks != nullptr; hooks = hooks->next_hooks)
      hooks->annotate(submessage);
    if constexpr (is_hosted && std::same_as<Submessage, wire::Gap>) {
      if (to.peer.quirks->ignores_gaps && is_builtin(id_)) send_empty_announcements(sink, to, submessage);
    }
    return to.send(sink, id_, submessage);
  }

  /// Fills the start of a GAP's range with parameter lists that name no entity, which such a reader counts
  /// and drops. It requests the rest again. User data has no payload that every reader would drop.
  void send_empty_announcements(MessageSink& sink, const Addressee& to, const wire::Gap& gap) const {
    static constexpr std::array<std::uint8_t, 8> empty_list{0, 3, 0, 0, 1, 0, 0, 0};
    constexpr std::uint64_t most = 24;
    for (SequenceNumber number = gap.start; number < std::min(gap.list.base(), gap.start + most); ++number)
      to.send(sink, id_, wire::OutgoingData{number, {}, {}, empty_list});
  }

  /// For a change that cannot be encoded for that reader. Out of line, to keep its GAP off a board's stack.
  [[gnu::noinline]] bool skip_change(MessageSink& sink, const Addressee& to, SequenceNumber number) const {
    if (!send_annotated(sink, to, wire::Gap{number, SequenceNumberSet{number + 1}})) return false;
    transcoder_->note_skipped();
    return true;
  }

  /// Sends the GAP for the changes that were withheld last, if there are any.
  bool retire_withheld(MessageSink& sink, const Addressee& to, SendCursor& cursor) const {
    if (cursor.withheld_from.value == 0) return true;
    if (!send_annotated(sink, to, wire::Gap{cursor.withheld_from, SequenceNumberSet{cursor.next}}))
      return false;
    cursor.withheld_from = {};
    return true;
  }

  /// With `is_tight`, it leaves out the inline QoS that the reader can do without.
  wire::OutgoingData outgoing(const CacheChange& change, const Addressee& to, InlineQosBuffer& buffer,
                              bool is_tight = false) const {
    wire::OutgoingData data{
        change.sequence_number, {}, {}, change.payload(), change.kind != ChangeKind::alive};
    if (change.has_timestamp) data.source_timestamp = change.source_timestamp;
    if (transcoder_ != nullptr) data.payload = transcoder_->payload_for(change, to);
    const bool has_qos = to.expects_inline_qos && !is_tight;
    const bool wants_hash = data.key_only || always_send_key_hash_ || has_qos ||
                            (transcoder_ != nullptr && !is_tight && transcoder_->needs_key_hash(to));
    if (!wants_hash && hooks_ == nullptr) return data;

    wire::ParameterListWriter list{buffer};
    if (wants_hash && has_key(id_) && !change.is_marker()) {
      const KeyHash hash =
          transcoder_ != nullptr ? transcoder_->key_hash_for(change, to) : change.instance->hash;
      list.add(wire::ParameterId::key_hash).bytes(hash.bytes);
    }
    if (data.key_only) {
      list.add(wire::ParameterId::status_info)
          .bytes(std::array<std::uint8_t, 4>{0, 0, 0, static_cast<std::uint8_t>(change.kind)});
      if (to.peer.quirks->needs_key_hash_alone) data.payload = {};
    }
    for (WriterHooks* hooks = hooks_; hooks != nullptr; hooks = hooks->next_hooks)
      hooks->add_inline_qos(change, list);
    if (has_qos) data.more_inline_qos = qos_parameters_;
    if (!list.empty() || !data.more_inline_qos.empty()) data.inline_qos = list.finish().written();
    return data;
  }

  /// As `send_change`, to all readers at a locator. If they need it in different forms, each is sent a copy
  /// that names it, and that the other participants there ignore.
  bool send_to_all_at(MessageSink& sink, const Addressee& to, const CacheChange& change,
                      SendCursor& cursor) const {
    if (!needs_copies(to, change)) return send_change(sink, to, change, cursor.fragments);
    std::uint32_t index = 0;
    for (const Proxy& reader : proxies()) {
      if (locator_of(reader) != to.locator || index++ < cursor.copies) continue;
      if (!send_change(sink, Addressee::at(to.locator, reader), change, cursor.fragments)) return false;
      cursor.fragments = 0;
      ++cursor.copies;
    }
    return true;
  }

  /// Whether the change is only queued for others: the history has replaced it, and that reader cannot keep
  /// up.
  static bool skips(const Proxy& reader, CacheChange& change, const SendCursor& cursor) {
    if (!is_hosted || !change.is_replaced || !reader.is_congested || cursor.fragments > 0) return false;
    change.was_skipped = true;
    return true;
  }

  /// As `send_best_effort`, at a rate that the reader's socket can take. Returns when to call again.
  Instant send_paced(MessageSink& sink, const Proxy& reader, SendCursor& cursor,
                     [[maybe_unused]] HostOnly<BestEffortPacer>& pacer, [[maybe_unused]] Instant now) {
    const auto send = [&](MessageSink& to) {
      return send_best_effort(to, Addressee::of(reader), &reader, cursor);
    };
    if constexpr (is_hosted) {
      if (cursor.next > cache_.last()) return never;
      // Nothing tells the machine when the peer is confirmed, so it looks again soon.
      if (reader.peer->may_have_forgotten_us && !is_closing_) return now + std::chrono::milliseconds{1};
      if (!is_closing_ && pacing_ != Pacing::suspended) {
        const Instant deadline = pacer->run(sink, now, send);
        if (deadline != never) pacing_ = Pacing::holds_back;
        return deadline;
      }
    }
    return send(sink) ? never : more_to_send;
  }

  /// Sends everything from the cursor on, once. `reader` is null where nothing is withheld. True when done.
  bool send_best_effort(MessageSink& sink, const Addressee& to, const Proxy* reader,
                        SendCursor& cursor) const {
    while (CacheChange* change = cache_.find_from(cursor.next)) {
      // What was replaced before it could be sent is lost, so the GAP must end before it.
      if (change->sequence_number > cursor.next && !retire_withheld(sink, to, cursor)) return false;
      cursor.skip_to(change->sequence_number);
      if (reader != nullptr && !is_relevant(*reader, *change)) {
        cursor.withhold();
        continue;
      }
      if (!retire_withheld(sink, to, cursor)) return false;
      const bool is_skipped = reader != nullptr && skips(*reader, *change, cursor);
      if (!is_skipped && !(reader != nullptr ? send_change(sink, to, *change, cursor.fragments)
                                             : send_to_all_at(sink, to, *change, cursor)))
        return false;
      cursor.skip_to(cursor.next + 1);
    }
    cursor.skip_to(cache_.last() + 1);
    return true;
  }

 private:
  static bool lacks_payload(const CacheChange& change, const Addressee& to, const wire::OutgoingData& data) {
    return data.payload.empty() && !change.is_marker() &&
           !(data.key_only && to.peer.quirks->needs_key_hash_alone);
  }

  /// The end of an instance is sent differently to each implementation. A reader that is not matched yet may
  /// hear it too, and could take it for that of another instance if the type has several forms of key.
  bool needs_copies(const Addressee& to, const CacheChange& change) const {
    const bool is_end = change.kind != ChangeKind::alive;
    if (!is_end && (transcoder_ == nullptr || !transcoder_->alters_for_any)) return false;
    return proxies().find_if([&](const Proxy& reader) {
      return locator_of(reader) == to.locator &&
             (transcoder_ != nullptr ? is_end || transcoder_->alters_samples_for(reader)
                                     : reader.peer->quirks->needs_key_hash_alone);
    }) != nullptr;
  }

  WriterCache& cache_;
  Transcoder* transcoder_ = nullptr;
  WriterHooks* hooks_ = nullptr;
  PartialSender* partial_sender_ = nullptr;
  const Locator* multicast_ = nullptr;
  /// For readers that expect inline QoS, without a sentinel.
  ByteView qos_parameters_;
  EntityId id_ = EntityId::unknown;
  std::uint32_t heartbeat_count_ = 0;
  bool always_send_key_hash_;
  bool shares_fragments_ = false;
  bool is_closing_ = false;
  bool has_changed_matches_ = false;
  Pacing pacing_ = Pacing::idle;
};

}  // namespace detail
}  // namespace rtpskit
