#pragma once

#include <rtpskit/core/waiter.hpp>
#include <rtpskit/endpoint/named_endpoint.hpp>

namespace rtpskit {

struct WriterStatus : MatchStatus {
  /// Reliable readers whose match ended before they had acknowledged everything.
  std::uint32_t left_behind = 0;
};

/// All of a writer that depends on neither its sample type nor its policies.
class WriterCore : public NamedEndpoint {
 public:
  WriterStatus status() const { return {status_, left_behind_}; }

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
    if (dispatcher_ != nullptr) dispatcher_->has_output(*this);
    return true;
  }

 protected:
  WriterCore(WriterCache& cache, WriterMachine& machine, std::size_t max_sample_bytes)
      : cache_{cache}, machine_{machine}, max_sample_bytes_{max_sample_bytes} {}
  ~WriterCore() = default;

  std::string_view open(Dispatcher& dispatcher, Slots<std::uint8_t>& names, const Identity& identity,
                        const WriterOptions& options, Error problem) {
    const WriterTiming& timing = options.timing;
    const bool is_timely =
        timing.heartbeat_period > Duration::zero() &&
        std::min(timing.nack_response_delay, timing.nack_suppression_duration) >= Duration::zero();
    if (!is_timely) problem = Error::invalid_timing;
    if (options.representation == Representation::xml) problem = Error::unsupported_encoding;
    // Readers may not have heard that an earlier writer with this id has gone, and would take its numbers for
    // copies.
    has_chosen_id_ = identity.id != EntityId::unknown && !is_builtin(identity.id);
    if (has_chosen_id_) cache_.start_after(dispatcher.retired_numbers());
    const std::string_view subject =
        NamedEndpoint::open(dispatcher, names, identity, options.limits, problem);
    machine_.identify(guid().entity);
    return subject;
  }

  /// Adds a change, whose payload the caller fills before it calls `commit`. A refusal changes nothing.
  Result<CacheChange*> reserve(ChangeKind kind, const KeyHash& key, Result<std::size_t> size) {
    if (dispatcher_ == nullptr) return error_;
    if (!size) return size.error();
    if (*size > std::min(max_sample_bytes_, machine_.max_payload_size(dispatcher_->sink(), kind))) {
      return Error::sample_too_large;
    }
    Error refusal = Error::none;
    if (any_part<WriterPart>(
            [&](WriterPart& part) { return (refusal = part.check_write(kind, key)) != Error::none; }))
      return refusal;
    return add(kind, key, *size);
  }

  SequenceNumber commit(CacheChange& change, const void* sample = nullptr,
                        const std::optional<Timestamp>& timestamp = {}) {
    const SequenceNumber number = change.sequence_number;
    const Instant now = finish(change, sample, timestamp);
    dispatcher_->wrote(*this, change.size, now);
    return number;
  }

  bool is_delivered(SequenceNumber number) const { return number <= machine_.delivered_through(); }

  /// Does not wait for the heartbeat period.
  void ask_for_acknowledgement() {
    machine_.ask_now();
    if (dispatcher_ != nullptr) dispatcher_->has_output(*this);
  }

  /// Empty where waiting could still help.
  std::optional<Result<SequenceNumber>> unless_worth_waiting(Result<SequenceNumber> written) const {
    const bool lacks_room =
        written.error() == Error::history_full || written.error() == Error::too_many_instances;
    if (lacks_room && !is_delivered(last())) return std::nullopt;
    return written;
  }

  WaitList waiting_for_room_;

 private:
  friend class WriterHost;

  Result<CacheChange*> add(ChangeKind kind, const KeyHash& key, std::size_t size) {
    if (offered_ < cache_.last()) {
      // A burst must not replace its own samples before they have had their chance.
      const CacheChange* displaced = cache_.displaced_by(key, size);
      if (displaced != nullptr && displaced->sequence_number > offered_) dispatcher_->collect(unlimited);
    }
    Result<CacheChange*> change = cache_.add(key, size);
    if (!change) {
      // Sending is all that best-effort readers need before room is freed.
      if (offered_ < cache_.last()) dispatcher_->flush(unlimited);
      // Acknowledgements may have come since its last turn.
      cache_.release_through(machine_.delivered_through());
      change = cache_.add(key, size);
    }
    if (!change) return change.error();
    (*change)->kind = kind;
    if (unregisters(kind)) cache_.note_unregistration((*change)->sequence_number);
    return *change;
  }

  /// Returns the time.
  Instant finish(CacheChange& change, const void* sample, const std::optional<Timestamp>& chosen) {
    const Instant now = dispatcher_->now();
    // Nobody needs discovery's, which would be a tenth of it.
    const std::optional<Timestamp> timestamp =
        chosen || is_builtin(guid().entity) ? chosen : dispatcher_->wall_time_at(now);
    change.has_timestamp = timestamp.has_value();
    change.source_timestamp = timestamp.value_or(Timestamp{});
    for_each_part<WriterPart>([&](WriterPart& part) { part.on_write(change, sample, now); });
    return now;
  }

  Machine& machine() final { return machine_; }

  void receive(Proxy* from, const wire::Submessage& submessage, Instant now) final {
    machine_.on_control(*from, submessage, now);
    if (from->established && !from->reported) dispatcher_->note_established(*this);
    dispatcher_->has_output(*this);
  }

  Instant produce(MessageSink& sink, Instant now) final {
    const Instant deadline = take_turns(sink, now);
    if (deadline != more_to_send) offered_ = cache_.last();
    // The search is linear in the readers.
    if (cache_.awaits_release()) cache_.release_through(machine_.delivered_through());
    if (!waiting_for_room_.empty()) dispatcher_->has_news(*this);
    return deadline;
  }

  bool report_one() final {
    waiting_for_room_.retry_all();
    return any_part([](FeaturePart& part) { return part.report_one(); });
  }

  void forget(Proxy& proxy) final {
    NamedEndpoint::forget(proxy);
    if (proxy.established && machine_.acknowledged_by(proxy) < cache_.last()) ++left_behind_;
  }

  void wind_up() final {
    if (has_chosen_id_) dispatcher_->retire_numbers(cache_.last());
    machine_.stop_pacing();
    waiting_for_room_.cancel_all();
  }

  WriterCache& cache_;
  WriterMachine& machine_;
  std::size_t max_sample_bytes_;
  /// The machine has had its chance to send everything up to here.
  SequenceNumber offered_;
  std::uint32_t left_behind_ = 0;
  bool has_chosen_id_ = false;
};

class WriterHost : public Host {
 public:
  explicit WriterHost(WriterCore& writer) : Host{writer} {}

  WriterMachine& machine() const { return core().machine_; }
  WriterCache& cache() const { return core().cache_; }
  void add(WriterPart& part) const { attach(part); }

  /// Retried after each of the writer's turns, and cancelled just before its last.
  WaitList& waiting_for_room() const { return core().waiting_for_room_; }

  /// Writes a payload that is already serialized. Features get no sample with it.
  Result<SequenceNumber> write(ChangeKind kind, const KeyHash& key, ByteView payload,
                               std::optional<Timestamp> timestamp) const {
    const auto change = core().reserve(kind, key, payload.size());
    if (!change) return change.error();
    copy_bytes(payload, (*change)->payload().data());
    return core().commit(**change, nullptr, timestamp);
  }

  /// Adds a change without a payload, which leaves with the next flush.
  Result<> write_marker() const {
    if (dispatcher() == nullptr) return Error::closed;
    const auto change = cache().add_marker();
    if (!change) return change.error();
    core().finish(**change, nullptr, {});
    wake();
    return {};
  }

 private:
  WriterCore& core() const { return static_cast<WriterCore&>(endpoint()); }
};

}  // namespace rtpskit
