#pragma once

// The way of a sample through a writer, from `write` to the machine.
//
// `reserve` makes room in the HistoryCache, the typed shell serializes into it, and `commit` tells the
// dispatcher, which asks the machine to send. Where the history is full, the writer first sends what it can
// and releases what is acknowledged, and on a host waits for up to `max_blocking_time`.

#include <rtpskit/core/waiter.hpp>
#include <rtpskit/endpoint/delivery_record.hpp>
#include <rtpskit/endpoint/named_endpoint.hpp>

namespace rtpskit {

/// A writer's matches, and what has missed its readers, counted since it was made.
struct WriterStatus : MatchStatus {
  /// Reliable readers whose match ended before they had acknowledged everything.
  std::uint32_t left_behind = 0;
  /// Samples that keep-last replaced before they had left for every reader. Firmware does not count them.
  std::uint64_t replaced = 0;
};

namespace detail {

/// All of a writer that depends on neither its sample type nor its policies.
class WriterCore : public NamedEndpoint {
 public:
  WriterStatus status() const {
    if constexpr (is_hosted) return {match_status(), left_behind_, host_->replaced};
    return {status_, left_behind_};
  }

  /// How many changes the history holds.
  std::size_t size() const { return cache_.size(); }

  /// The lowest number that it holds, or `last() + 1`; and the highest that was written, which may be gone.
  SequenceNumber first() const { return cache_.first(); }
  SequenceNumber last() const { return cache_.last(); }

  /// Null unless the history holds it. It is valid until the next call on this writer, or the next poll.
  const CacheChange* get_change(SequenceNumber number) const { return cache_.find(number); }

  /// Readers that lack it are told to skip it. False unless the history held it.
  bool remove_change(SequenceNumber number) {
    CacheChange* change = cache_.find(number);
    if (change == nullptr) return false;
    cache_.remove(*change);
    if (dispatcher_ != nullptr) dispatcher_->note_output(*this);
    return true;
  }

  // The rest is for `Writer`.

  /// Adds a change, whose payload the caller fills before it calls `commit`. A refusal changes nothing.
  /// With `loaned`, the change refers to that buffer, which holds the payload already.
  Result<CacheChange*> reserve(ChangeKind kind, const KeyHash& key, Result<std::size_t> size,
                               const void* sample = nullptr, BufferPointer loaned = {}) {
    if (error_ != Error::none) return error_;
    if (!size) return size.error();
    if (*size > std::min(max_sample_bytes_, machine_.sender().max_payload_size(dispatcher_->sink(), kind))) {
      return Error::sample_too_large;
    }
    Error refusal = Error::none;
    if (any_part<WriterPart>(
            [&](WriterPart& part) { return (refusal = part.check_write(kind, key, sample)) != Error::none; }))
      return refusal;
    if (has_payload_buffers && loaned == nullptr && *size > dispatcher_->sink().capacity())
      return add(kind, key, *size, buffer_for_readers(*size).get());
    return add(kind, key, *size, loaned);
  }

  /// Why a loan of that size could not be published, if that is sure already.
  Error check_loan(Result<std::size_t> size) const {
    if (error_ != Error::none || !size) return error_ != Error::none ? error_ : size.error();
    return *size > max_sample_bytes_ ? Error::sample_too_large : Error::none;
  }

  SequenceNumber commit(CacheChange& change, const void* sample = nullptr,
                        const OptionalTimestamp& timestamp = {}) {
    const SequenceNumber number = change.sequence_number;
    const Instant now = finish(change, sample, timestamp);
    dispatcher_->wrote(*this, change.size, now);
    return number;
  }

  /// One attempt of an `async_write`, which never blocks. Empty where waiting could still help.
  template <class Write>
  std::optional<Result<SequenceNumber>> attempt(Write write) {
    if (error_ != Error::none) return error_;
    const Dispatcher::NonBlocking scope{*dispatcher_};
    const Result<SequenceNumber> written = write();
    if (lacks_room(written.error()) && !is_delivered(last())) return std::nullopt;
    return written;
  }

  bool is_delivered(SequenceNumber number) const { return number <= machine_.delivered_through(); }

  /// Asks readers without waiting for the heartbeat period. Returns what to pass to `acknowledgement`.
  std::uint64_t ask_for_acknowledgement() {
    machine_.request_acknowledgement();
    if (dispatcher_ != nullptr) dispatcher_->note_output(*this);
    return left_behind_;
  }

  /// The outcome of a wait for acknowledgement, or empty while that goes on.
  std::optional<Result<>> acknowledgement([[maybe_unused]] std::uint64_t start) {
    if (!is_delivered(last())) return std::nullopt;
    if constexpr (is_hosted) {
      if (expects_reader()) return std::nullopt;
      return host_->delivery.verdict();
    }
    return left_behind_ == start ? Error::none : Error::reader_left;
  }

  Result<> wait_acknowledged(Duration timeout) {
    const std::uint64_t start = ask_for_acknowledgement();
    std::optional<Result<>> outcome;
    const Result<> waited = block_until(timeout, [&] {
      waiting_for_room_.retry_all();
      if (waiting_for_room_.empty()) outcome = acknowledgement(start);
      return outcome.has_value();
    });
    return outcome.value_or(waited);
  }

  /// False unless its participant takes it over, to call `destroy` when it has lingered.
  bool hand_over(void (*destroy)(Endpoint&)) {
    return dispatcher_ != nullptr && dispatcher_->adopt(*this, destroy);
  }

  /// Null once it has left its participant.
  Dispatcher* dispatcher() const { return dispatcher_; }
  WaitList& waiting_for_room() { return waiting_for_room_; }
  Callback<const MatchEvent&>& match_callback() { return on_match_; }
  Callback<const Mismatch&>& mismatch_callback() { return on_mismatch_; }

 protected:
  WriterCore(WriterCache& cache, WriterMachine& machine, std::size_t max_sample_bytes)
      : NamedEndpoint{machine}, cache_{cache}, machine_{machine}, max_sample_bytes_{max_sample_bytes} {}
  ~WriterCore() = default;

  /// Returns what is wrong with those options. Inlined, it costs nothing where they are constants.
  [[gnu::always_inline]] static constexpr Error check(const Qos& qos, const WriterOptions& options) {
    constexpr Duration zero{};

    if (options.representation == Representation::xml) return Error::unsupported_encoding;
    if (!is_valid(options.timing) ||
        (is_hosted &&
         (options.max_blocking_time < zero || options.linger < zero || options.reader_retention < zero)))
      return Error::invalid_timing;
    return NamedEndpoint::check(qos, options.limits, true);
  }

  RTPSKIT_INLINE std::string_view open(Dispatcher& dispatcher, Slots<std::uint8_t>* names,
                                       const Identity& identity,
                                       [[maybe_unused]] const WriterOptions& options, Error problem) {
    if constexpr (is_hosted) {
      host_->max_blocking_time = options.max_blocking_time;
      if (!is_builtin(identity.id)) *linger_ = options.linger;
    }

    // Readers may not have heard that an earlier writer with this id has gone, and would take its numbers for
    // copies.
    const bool has_chosen_id = identity.id != EntityId::unknown && !is_builtin(identity.id);
    has_chosen_id_ = has_chosen_id;
    if (names != nullptr && has_chosen_id) cache_.start_after(dispatcher.highest_used_number());
    const std::string_view subject = NamedEndpoint::open(dispatcher, names, identity, problem);
    machine_.sender().set_id(guid().entity);
    return subject;
  }

 private:
  friend class WriterHost;

  struct HostState {
    DeliveryRecord delivery;
    Duration max_blocking_time{};
    /// The changes after this are kept for absent readers, until their room is needed.
    SequenceNumber retained_after = SequenceNumber::largest();
    std::uint64_t replaced = 0;
    std::uint32_t logged_readers = 0;
    /// Discovery may yet find readers for what was written without any.
    bool may_find_readers = false;
    /// The changes after this are owed to a reader whose match waits for a type.
    SequenceNumber postponed_after = SequenceNumber::largest();
  };

  /// Whether some change is for a reader that is not yet matched.
  bool expects_reader() const {
    if constexpr (is_hosted)
      return (host_->may_find_readers && host_->delivery.has_unread()) || host_->postponed_after < last();
    return false;
  }

  static bool lacks_room(Error error) {
    return error == Error::history_full || error == Error::too_many_instances;
  }

  /// A buffer to serialize into, if some reader can be sent a reference to it.
  BufferRef buffer_for_readers(std::size_t size) const {
    PayloadSharing* const sharing = dispatcher_->payload_sharing();
    const auto is_connected = [&](const Proxy& reader) { return sharing->is_connected(*reader.locator); };
    if (sharing == nullptr || machine_.proxies().find_if(is_connected) == nullptr) return nullptr;
    return sharing->allocate(size, 0);
  }

  Result<CacheChange*> add(ChangeKind kind, const KeyHash& key, std::size_t size, BufferPointer buffer) {
    if (offered_ < cache_.last() && !can_queue()) {
      // Keep-last must not replace a sample of the same burst before the machine has been offered it.
      const CacheChange* displaced = cache_.displaced_by(key, size);
      if (displaced != nullptr && displaced->sequence_number > offered_) collect_unpaced();
    }
    Result<CacheChange*> change = cache_.add(key, size, buffer);
    if (!change) change = add_to_full_history(key, size, buffer);
    if (change) cache_.set_kind(**change, kind);
    return change;
  }

  bool can_queue() const {
    if constexpr (is_hosted) return cache_.can_queue();
    return false;
  }

  /// Pacing only lowers the risk of a loss, so it gives way where it would cause one.
  void collect_unpaced() {
    if constexpr (is_hosted) {
      machine_.set_pacing(WriterMachine::Pacing::suspended);
      dispatcher_->note_output(*this);
    }
    dispatcher_->collect(unlimited);
    if constexpr (is_hosted) machine_.set_pacing(WriterMachine::Pacing::idle);
  }

  [[gnu::noinline]] Result<CacheChange*> add_to_full_history(const KeyHash& key, std::size_t size,
                                                             BufferPointer buffer) {
    Result<CacheChange*> change = release_and_add(key, size, buffer);
    if (!change && offered_ < cache_.last()) {
      // Sending is all that best-effort readers need before room is freed.
      collect_unpaced();
      dispatcher_->flush(unlimited);
      change = release_and_add(key, size, buffer);
    }
    if constexpr (is_hosted) {
      if (lacks_room(change.error()) && may_wait_for_room()) {
        machine_.request_acknowledgement();
        dispatcher_->note_output(*this);
        const auto is_settled = [&] {
          change = error_ != Error::none ? error_ : release_and_add(key, size, buffer);
          return !lacks_room(change.error()) || !may_wait_for_room();
        };
        dispatcher_->block_until(is_settled, after(dispatcher_->now(), host_->max_blocking_time));
      }
    }
    return change;
  }

  /// Acknowledgements may have come since the last `produce`. What is only retained goes one by one, the
  /// oldest first.
  Result<CacheChange*> release_and_add(const KeyHash& key, std::size_t size, BufferPointer buffer) {
    release_delivered();
    Result<CacheChange*> change = cache_.add(key, size, buffer);
    if constexpr (is_hosted) {
      while (!change && !cache_.is_durable() && first() <= std::min(last(), machine_.delivered_through())) {
        cache_.release_through(first());
        change = cache_.add(key, size, buffer);
      }
    }
    return change;
  }

  /// Acknowledgements make room in a durable history only where they let it forget an instance.
  bool may_wait_for_room() {
    const auto can_answer = [this](const Proxy& reader) {
      return machine_.awaits(reader) && dispatcher_->runs_elsewhere(*reader.peer);
    };
    return host_->max_blocking_time > Duration::zero() && !is_builtin(guid().entity) &&
           cache_.awaits_release() && machine_.proxies().find_if(can_answer) != nullptr &&
           dispatcher_->should_block();
  }

  /// Frees the changes that all readers have. Linear in the readers.
  void release_delivered() {
    if (!cache_.awaits_release()) return;
    SequenceNumber through = machine_.delivered_through();
    if constexpr (is_hosted) through = std::min(through, host_->retained_after);
    cache_.release_through(through);
  }

  /// Stamps a change and tells the features of it. Returns the time of the write.
  Instant finish(CacheChange& change, const void* sample, const OptionalTimestamp& chosen) {
    const Instant now = dispatcher_->now();
    // SPDP needs no timestamp. SEDP does: Fast DDS orders the announcements of several writers by it, and
    // without one it may file a retransmitted announcement where it is never processed.
    const OptionalTimestamp timestamp = !has_timestamps || chosen || guid().entity == EntityId::spdp_writer
                                            ? chosen
                                            : OptionalTimestamp{dispatcher_->wall_time_at(now)};
    change.has_timestamp = timestamp.has_value();
    change.source_timestamp = timestamp.value_or(Timestamp{});
    if constexpr (is_hosted) {
      // A reliable reader that has not answered may never have matched this writer.
      const Proxy* reader = machine_.proxies().find_if([](const Proxy& each) { return each.established; });
      host_->delivery.note_write(change.sequence_number, reader != nullptr);
    }
    for_each_part<WriterPart>([&](WriterPart& part) { part.on_write(change, sample, now); });
    return now;
  }

  void receive(Proxy& reader, const wire::Submessage& submessage, Instant now) final {
    if constexpr (!enabled<Capability::receiving>) return;
    const bool was_established = reader.established;
    machine_.on_control(reader, submessage, now);
    if (is_hosted && !was_established) note_reader(reader);
    if (reader.established && !reader.reported) dispatcher_->note_established(reader);
    dispatcher_->note_output(*this);
  }

  Instant produce(MessageSink& sink, Instant now) final {
    using enum WriterMachine::Pacing;
    if (is_hosted && machine_.pacing() == holds_back) machine_.set_pacing(idle);
    const Instant deadline = produce_with_features(sink, now);
    if (machine_.take_changed_matches()) review_matches();
    if (deadline != more_to_send && (!is_hosted || machine_.pacing() != holds_back)) offered_ = cache_.last();
    release_delivered();
    if (enabled<Capability::async_calls> && !waiting_for_room_.empty()) dispatcher_->note_events(*this);
    return deadline;
  }

  bool awaits_readers() const RTPSKIT_HOST_OVERRIDE { return expects_reader() && !is_incidental_; }

  bool report_one() final {
    if (error_ != Error::none) return false;
    if constexpr (enabled<Capability::async_calls>) waiting_for_room_.retry_all();
    return any_part([](FeaturePart& part) { return part.report_one(); });
  }

  void note_match(Proxy& reader, const EndpointData& remote, bool is_new) final {
    NamedEndpoint::note_match(reader, remote, is_new);
    if (is_new) note_reader(reader);
  }

  void note_postponed([[maybe_unused]] const RemoteEndpoint& reader) RTPSKIT_HOST_OVERRIDE {
    if constexpr (is_hosted) for_each_part<WriterPart>([&](WriterPart& part) { part.on_postponed(reader); });
  }

  void note_refused([[maybe_unused]] const Guid& reader) RTPSKIT_HOST_OVERRIDE {
    if constexpr (is_hosted) for_each_part<WriterPart>([&](WriterPart& part) { part.on_refused(reader); });
  }

  void note_reader([[maybe_unused]] const Proxy& reader) {
    if constexpr (is_hosted) {
      if (reader.established)
        host_->delivery.note_reader(std::max(machine_.delivered_to(reader) + 1, first()));
    }
  }

  void note_unmatch(Proxy& reader) final {
    NamedEndpoint::note_unmatch(reader);
    if constexpr (is_hosted) {
      if (machine_.delivered_to(reader) < cache_.last()) host_->delivery.note_failure(Error::reader_left);
    }
    if (!enabled<Capability::receiving> || !reader.established ||
        machine_.acknowledged_by(reader) >= cache_.last())
      return;
    ++left_behind_;
    if constexpr (is_hosted) log_left_behind(reader);
  }

  void review_matches() {
    for (Proxy& reader : machine_.proxies()) {
      if (!reader.has_changed) continue;
      reader.has_changed = false;
      reader.established ? note_reader(reader) : abandon(reader);
      dispatcher_->note_established(reader);
    }
  }

  /// For a reader that was matched without an answer, and has still not given one.
  void abandon([[maybe_unused]] const Proxy& reader) {
    ++left_behind_;
    if constexpr (is_hosted) {
      host_->delivery.note_failure(Error::reader_left);
      ++host_->logged_readers;
      log_count(LogLevel::warning, host_->logged_readers - 1, host_->logged_readers, [&] {
        return "reader(s) left behind: " + to_string(reader.guid()) +
               " has never answered, so its participant may have refused the match";
      });
    }
  }

  void log_left_behind(const Proxy& reader) {
    const bool has_given_up = machine_.is_closing();
    // A reader that ends in the middle of a stream has lost nothing that it wanted.
    if ((!has_given_up && !reader.may_return) || is_incidental_) return;
    ++host_->logged_readers;
    log_count(LogLevel::warning, host_->logged_readers - 1, host_->logged_readers, [&] {
      return "reader(s) left behind: " + to_string(reader.guid()) + " had not acknowledged " +
             std::to_string(cache_.last() - machine_.acknowledged_by(reader)) + " sample(s) when " +
             (has_given_up
                  ? "the writer's linger ended"
                  : "it fell silent; it can have them on its return only if the history is keep-all");
    });
  }

  void begin_close() final {
    if constexpr (!enabled<Capability::closing>) return;
    waiting_for_room_.cancel_all();
    if (has_chosen_id_) dispatcher_->note_used_numbers(cache_.last());
    if constexpr (is_hosted) {
      machine_.request_acknowledgement();
      for_each_part([](FeaturePart& part) { part.on_close(); });
    }
  }

  WaitList waiting_for_room_;
  WriterCache& cache_;
  WriterMachine& machine_;
  std::size_t max_sample_bytes_;
  /// The machine has been asked to send every change up to this one.
  SequenceNumber offered_;
  std::uint32_t left_behind_ = 0;
  [[no_unique_address]] IfEnabled<Capability::closing, bool> has_chosen_id_{};
  [[no_unique_address]] HostOnly<HostState> host_;
};

class WriterHost : public EndpointHost {
 public:
  explicit WriterHost(WriterCore& writer) : EndpointHost{writer} {}

  WriterMachine& machine() const { return core().machine_; }
  WriterCache& cache() const { return core().cache_; }
  void add(WriterPart& part) const { attach(part); }
  void remove(WriterPart& part) const { detach(part); }

  /// The calls that wait here are retried after each `produce`, and cancelled when the writer closes.
  WaitList& waiting_for_room() const { return core().waiting_for_room_; }

  // These five are for hosts alone.
  DeliveryRecord& delivery() const { return core().host_->delivery; }
  Duration max_blocking_time() const { return core().host_->max_blocking_time; }

  void retain_after(SequenceNumber number, bool may_find_readers) const {
    core().host_->retained_after = number;
    core().host_->may_find_readers = may_find_readers;
  }

  void owe_postponed_after(SequenceNumber number) const { core().host_->postponed_after = number; }

  void count_replaced_unsent(std::uint64_t samples = 1,
                             const char* cause = "a reader or its link is slower than the writer") const {
    std::uint64_t& count = core().host_->replaced;
    count += samples;
    delivery().note_failure(Error::samples_replaced);
    core().log_count(LogLevel::warning, count - samples, count, [cause] {
      return std::string{"sample(s) replaced before they were sent, because "} + cause;
    });
  }

  /// Writes a payload that is already serialized. Features get no sample with it. It never waits.
  Result<SequenceNumber> write(ChangeKind kind, const KeyHash& key, ByteView payload,
                               std::optional<Timestamp> timestamp) const {
    if (endpoint().error() != Error::none) return endpoint().error();
    const Dispatcher::NonBlocking scope{*dispatcher()};
    const auto change = core().reserve(kind, key, payload.size());
    if (!change) return change.error();
    copy_bytes(payload, (*change)->payload().data());
    return core().commit(**change, nullptr, timestamp);
  }

  /// Adds a change without a payload, which leaves with the next flush.
  Result<> write_marker() const {
    if (endpoint().error() != Error::none) return Error::closed;
    const auto change = cache().add_marker();
    if (!change) return change.error();
    core().finish(**change, nullptr, {});
    wake();
    return {};
  }

 private:
  WriterCore& core() const { return static_cast<WriterCore&>(endpoint()); }
};

}  // namespace detail
}  // namespace rtpskit
