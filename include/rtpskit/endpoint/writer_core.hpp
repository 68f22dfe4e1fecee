#pragma once

#include <rtpskit/core/waiter.hpp>
#include <rtpskit/endpoint/named_endpoint.hpp>

namespace rtpskit {

/// All of a writer that depends on neither its sample type nor its policies.
class WriterCore : public NamedEndpoint {
 public:
  const MatchStatus& status() const { return status_; }

  /// Whether every matched reader has every change: reliable ones have acknowledged it, and it was sent to
  /// the others. Linear in the readers.
  bool is_acknowledged() const { return machine_.delivered_through() == cache_.last(); }

  /// How many changes the history holds.
  std::size_t size() const { return cache_.size(); }

 protected:
  WriterCore(WriterCache& cache, WriterMachine& machine, std::size_t max_sample_bytes)
      : cache_{cache}, machine_{machine}, max_sample_bytes_{max_sample_bytes} {}
  ~WriterCore() = default;

  void open(Dispatcher& dispatcher, Slots<std::uint8_t>& names, const Identity& identity,
            const WriterOptions& options) {
    const WriterTiming& timing = options.timing;
    const bool is_timely =
        timing.heartbeat_period > Duration::zero() &&
        std::min(timing.nack_response_delay, timing.nack_suppression_duration) >= Duration::zero();
    Error problem = is_timely ? check(identity, options.limits) : Error::invalid_timing;
    if (options.representation == Representation::xml) problem = Error::unsupported_encoding;
    NamedEndpoint::open(dispatcher, names, identity, problem);
    machine_.identify(guid().entity);
  }

  /// Adds a change, whose payload the caller fills before it calls `commit`. A refusal changes nothing.
  Result<CacheChange*> reserve(ChangeKind kind, const KeyHash& key, Result<std::size_t> size) {
    if (dispatcher_ == nullptr) return error_;
    if (!size) return size.error();
    if (*size > std::min(max_sample_bytes_, machine_.max_payload_size(dispatcher_->sink(), kind))) {
      return Error::sample_too_large;
    }
    if (offered_ < cache_.last()) {
      // A burst must not replace its own samples before they have had their chance.
      const CacheChange* displaced = cache_.displaced_by(key, *size);
      if (displaced != nullptr && displaced->sequence_number > offered_) dispatcher_->collect(unlimited);
    }
    Result<CacheChange*> change = cache_.add(key, *size);
    if (!change && offered_ < cache_.last()) {
      // Sending is all that best-effort readers need before room is freed.
      dispatcher_->flush(unlimited);
      change = cache_.add(key, *size);
    }
    if (change) (*change)->kind = kind;
    return change;
  }

  SequenceNumber commit(CacheChange& change, std::optional<Timestamp> timestamp = {}) {
    if (!timestamp) timestamp = dispatcher_->wall_time();
    change.has_timestamp = timestamp.has_value();
    change.source_timestamp = timestamp.value_or(Timestamp{});
    const SequenceNumber number = change.sequence_number;
    dispatcher_->wrote(*this, change.size);
    return number;
  }

  /// Empty where waiting could still help.
  std::optional<Result<SequenceNumber>> unless_worth_waiting(Result<SequenceNumber> written) const {
    const bool lacks_room =
        written.error() == Error::history_full || written.error() == Error::too_many_instances;
    if (lacks_room && !is_acknowledged()) return std::nullopt;
    return written;
  }

  std::optional<Result<>> once_acknowledged() const {
    if (dispatcher_ == nullptr) return error_;
    return is_acknowledged() ? std::optional{Result<>{}} : std::nullopt;
  }

  WaitList waiting_for_room_;
  WaitList waiting_for_readers_;

 private:
  Machine& machine() final { return machine_; }

  void receive(Proxy* from, const wire::Submessage& submessage, Instant now) final {
    machine_.on_control(*from, submessage, now);
    if (from->established && !from->reported) dispatcher_->note_established(*this);
    dispatcher_->has_output(*this);
  }

  Instant produce(MessageSink& sink, Instant now) final {
    const Instant deadline = machine_.produce(sink, now);
    if (deadline != more_to_send) offered_ = cache_.last();
    cache_.release_through(machine_.delivered_through());
    if (!waiting_for_room_.empty() || !waiting_for_readers_.empty()) dispatcher_->has_news(*this);
    return deadline;
  }

  bool report_one() final {
    waiting_for_room_.retry_all();
    if (waiting_for_room_.empty()) waiting_for_readers_.retry_all();
    return false;
  }

  void wind_up() final {
    machine_.stop_pacing();
    waiting_for_room_.cancel_all();
    waiting_for_readers_.cancel_all();
  }

  WriterCache& cache_;
  WriterMachine& machine_;
  std::size_t max_sample_bytes_;
  /// The machine has had its chance to send everything up to here.
  SequenceNumber offered_;
};

}  // namespace rtpskit
