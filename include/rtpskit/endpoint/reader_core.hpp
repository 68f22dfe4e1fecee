#pragma once

// The way of a change through a reader, from its submessage to the user.
//
//   receive ──> machine.accept ──> check_and_offer ──> Reader::deliver ──> admit ──> callback, or cache
//               in order?         size, staging       deserializes       filters
//
// The machine is told the outcome. `settle` lets it acknowledge the change. `postpone` means that the
// history is full, so the machine offers the change again after a `take`. Changes that the machine has held
// back are delivered one at a time from `report_one`, since each callback may destroy the reader.

#include <rtpskit/core/waiter.hpp>
#include <rtpskit/endpoint/decoding.hpp>
#include <rtpskit/endpoint/named_endpoint.hpp>
#include <rtpskit/endpoint/reader_log.hpp>

namespace rtpskit {

class LoanedPayload;

/// A reader's matches, and the samples that it has not delivered, counted since it was made.
struct ReaderStatus : MatchStatus {
  /// Written since the match and never shown: dropped by the network, replaced at the writer first, or part
  /// of a coherent set that was not whole.
  std::uint64_t lost = 0;
  /// Received, but replaced in this history before they were taken.
  std::uint64_t replaced = 0;
  /// Rejected because the payload is not of this type, or needs an inline QoS that is unknown here.
  std::uint32_t malformed = 0;
  /// Rejected because they pass `max_sample_bytes`, come in too many fragments, or need fragmentation that is
  /// not composed.
  std::uint32_t too_large = 0;
  /// Rejected because the history had no room and they could not wait.
  std::uint32_t no_room = 0;
  /// Received, but past their writer's lifespan before they were shown.
  std::uint32_t expired = 0;
};

namespace detail {

/// All of a reader that depends on neither its sample type nor its policies.
class ReaderCore : public NamedEndpoint {
 public:
  /// Returns the reader's counters.
  ReaderStatus status() const {
    return {match_status(), machine_.lost(), cache_ != nullptr ? cache_->replaced() : 0,
            malformed_,     too_large_,      no_room_,
            expired_};
  }

  /// @cond INTERNAL
  /// For a reader that ends before its callback has had all that it has acknowledged.
  void log_unshown() const {
    log_count(LogLevel::warning, 0, size(),
              [] { return "sample(s) had not reached the callback when the reader ended"; });
  }
  /// @endcond

  /// How many samples wait to be taken.
  std::size_t size() const { return cache_ != nullptr ? cache_->waiting() : 0; }

  /// Empty for an instance that it does not know, or has forgotten since it ended.
  std::optional<InstanceState> instance_state(const KeyHash& key) const {
    const ReaderInstance* instance = cache_ != nullptr ? cache_->find(key) : nullptr;
    return instance != nullptr ? std::optional{instance->state} : std::nullopt;
  }

 protected:
  /// `cache` is null for a reader that keeps nothing.
  ReaderCore(ReaderCache* cache, ReaderMachine& machine, std::size_t max_sample_bytes, bool keeps_all)
      : NamedEndpoint{machine},
        cache_{cache},
        machine_{machine},
        max_sample_bytes_{max_sample_bytes},
        keeps_all_{keeps_all} {
    if constexpr (is_hosted) {
      machine.set_awaits_lost_writers(keeps_all);
      can_store_ = cache != nullptr;
    }
  }
  ~ReaderCore() {
    if (enabled<Capability::closing> && shown_ != nullptr) cache_->take_back(*shown_);
  }

  /// Returns what is wrong with those options. Inlined, it costs nothing where they are constants.
  [[gnu::always_inline]] static constexpr Error check(const Qos& qos, const ReaderOptions& options) {
    if (!is_valid(options.timing) || options.latency_budget < Duration::zero()) return Error::invalid_timing;
    return NamedEndpoint::check(qos, options.limits, false);
  }

  RTPSKIT_INLINE std::string_view open(Dispatcher& dispatcher, Slots<std::uint8_t>* names,
                                       const Identity& identity, bool ignores_own_participant,
                                       Error problem) {
    ignores_own_participant_ = ignores_own_participant;
    const std::string_view subject = NamedEndpoint::open(dispatcher, names, identity, problem);
    machine_.set_id(guid().entity);
    return subject;
  }

  /// Decodes a change that is next in order, calls `admit` or `reject_malformed`, and perhaps a callback.
  virtual void deliver(Proxy& from, const IncomingChange& change) = 0;

  /// Removes a stored sample from the cache, and gives it to its callback.
  virtual void deliver(StoredSample& stored) = 0;

  /// Records a decoded change. True if the caller is to give it, with `info`, to a callback right away.
  bool admit(Proxy& from, const IncomingChange& change, Decoded& decoded, SampleInfo& info) {
    if (has_instances() && change.payload.empty()) {
      if (const ReaderInstance* known =
              cache_->find_by_sent_hash(decoded.foreign_hash.value_or(decoded.hash)))
        decoded.hash = known->hash;
    }
    const bool is_sample = change.kind == ChangeKind::alive || (cache_ != nullptr && change.has_sample() &&
                                                                from.peer->quirks->disposes_with_real_sample);
    if (has_active_parts_ && is_held_back(candidate(from, change, decoded, is_sample))) return false;
    info.writer = change.writer;
    info.sequence_number = change.sequence_number;
    if (change.source_timestamp) info.source_timestamp = *change.source_timestamp;
    info.instance = decoded.hash;
    info.valid_data = is_sample;
    if (cache_ == nullptr) return pass_through(from, change, decoded, info);

    const bool is_next = cache_->queue().empty() && dispatcher_->may_call_back();
    if (!is_sample && is_next && is_untracked(decoded)) return pass_through(from, change, decoded, info);
    const bool direct = is_sample && has_sample_callback_ && is_next;
    if (const Result<> recorded = record(from, change, decoded, direct, info); !recorded) {
      if (!has_instances() || !direct || needs_instances_)
        return refuse_unrecorded(from, change, is_sample, recorded.error());
      // A callback needs no room in the cache. The instance is then untracked, so its end is shown only if a
      // writer sends it.
      note_untracked();
      return pass_through(from, change, decoded, info);
    }
    if (is_hosted && !direct && is_sample && has_sample_callback_ && keeps_all_ && !is_in_blocking_call()) {
      machine_.note_unshown(from, change.sequence_number);
      has_unshown_ = true;
    }
    source().settle(from, change.sequence_number);
    return direct;
  }

  /// `error` is the decoder's, if it came that far.
  void reject_malformed(Proxy& from, const IncomingChange& change, Error error = Error::none) {
    log_.malformed(*this, ++malformed_, error);
    skip(from, change);
  }

  void skip(Proxy& from, const IncomingChange& change) { source().settle(from, change.sequence_number); }

  void before_access() const {
    for_each_hook([](ReaderPart& part) { part.before_access(); });
  }

  /// A program that only takes and sleeps runs no loop that would fill the history.
  void refill() {
    if constexpr (is_hosted) {
      if (dispatcher_ != nullptr && cache_->waiting() == 0) dispatcher_->read_if_unattended();
    }
  }

  StoredSample* next_to_take(const Select& select) {
    refill();
    before_access();
    const std::size_t instances = cache_->instance_count();
    const bool had_any = !cache_->queue().empty();
    StoredSample* stored = cache_->find_oldest(select);
    // A change may be waiting for the notices that were just dropped, even if they have freed no instance.
    if (has_instances() && (cache_->instance_count() < instances || (had_any && cache_->queue().empty())))
      resume();
    return stored;
  }

  void remove(StoredSample& stored) {
    cache_->remove(stored);
    resume();
  }

  /// Removes a sample whose payload a callback is about to see.
  void keep_until_next_report(StoredSample& stored) {
    cache_->lend(stored);
    shown_ = &stored;
  }

  void set_callbacks(bool for_samples, bool for_notices) {
    has_sample_callback_ = for_samples;
    has_notice_callback_ = for_notices;
    if (cache_ != nullptr) cache_->set_notices_urgent(for_samples || for_notices);
    if (is_hosted && cache_ != nullptr && for_notices) cache_->remember_instances();
    update_storing(false);
    resume();
    if (dispatcher_ != nullptr) dispatcher_->note_events(*this);
  }

  ReaderCache* cache_;
  WaitList waiting_for_samples_;

 private:
  friend class ReaderHost;
  friend class rtpskit::LoanedPayload;
  using Log = std::conditional_t<is_hosted, ReaderLog, NoReaderLog>;

  /// Logs what the machine loses, and hears when it frees a proxy that it had retained.
  struct Listener final : ReaderMachineListener {
    Listener(ReaderCore& core, ReaderMachine& machine) : reader{core} { machine.set_listener(*this); }

    void on_lost(LossCause cause, std::uint64_t changes) override {
      // A reader that is closing has no use for what is still on its way.
      if (!reader.is_closing_) reader.log_.lost(reader, cause, changes, reader.keeps_all_);
    }
    void on_retained_freed(Proxy& writer) override { reader.drop_references_to(writer); }

    ReaderCore& reader;
  };

  template <class Visit>
  void for_each_hook(Visit visit) const {
    if (has_active_parts_) for_each_part<ReaderPart>(visit);
  }

  template <class Predicate>
  bool any_hook(Predicate holds) const {
    return has_active_parts_ && any_part<ReaderPart>(holds);
  }

  ChangeSource& source() const { return has_features ? *static_cast<ChangeSource*>(source_) : machine_; }

  bool has_instances() const { return ReaderCache::has_instances && cache_ != nullptr; }

  void receive(Proxy& from, const wire::Submessage& submessage, Instant now) final {
    if (!is_hosted || !can_store_ || dispatcher_->may_call_back())
      return handle_submessage(from, submessage, now);
    if constexpr (is_hosted) {
      // Two programs that wait for each other's acknowledgements run no callbacks meanwhile.
      if (is_in_blocking_call() && !is_closing_) note_shown(nullptr);
      handle_submessage(from, submessage, now);
      // No report follows, and what is held behind a retransmission must still be acknowledged.
      while (deliver_one_held()) {
      }
    }
  }

  bool is_in_blocking_call() const { return dispatcher_->gate_state() >= Dispatcher::GateState::closed; }

  /// Lets the machine acknowledge that sample, or with null all.
  void note_shown(const StoredSample* sample) {
    if (!is_hosted || !has_unshown_) return;
    has_unshown_ = sample != nullptr;
    machine_.note_shown(has_unshown_ ? &sample->writer : nullptr,
                        has_unshown_ ? sample->sequence_number : SequenceNumber{});
    dispatcher_->note_output(*this);
  }

  void handle_submessage(Proxy& from, const wire::Submessage& submessage, Instant now) {
    if (enabled<Capability::static_readers> && from.is_static) machine_.detect_restart(from, submessage, now);
    // Any submessage may release changes that the machine holds back.
    drain_all_ = drain_all_ || (draining_ != nullptr && draining_ != &from);
    draining_ = &from;
    dispatcher_->note_events(*this);
    for_each_hook([&](ReaderPart& part) { part.on_submessage(from, submessage, now); });
    if (const auto* data = submessage.as<wire::Data>()) {
      on_data(from, data->change, now);
    } else if (const auto* fragment = submessage.as<wire::DataFrag>()) {
      on_fragment(from, *fragment, now);
    } else {
      machine_.on_control(from, submessage, now);
      dispatcher_->note_output(*this);
    }
  }

  void on_data(Proxy& from, const IncomingChange& change, Instant now) {
    if (detects_restarts && change.too_large) machine_.note_rejected_fragment();
    if (machine_.accept(from, change, now)) check_and_offer(from, change);
  }

  void on_fragment(Proxy& from, const wire::DataFrag& fragment, Instant now) {
    Defragmenter* parts = machine_.defragmenter();
    if (parts == nullptr || fragment.range.sample_size > max_sample_bytes_ ||
        !parts->can_assemble(fragment.range)) {
      // The refusal is delivered in order like any change, but has no payload to hold.
      IncomingChange refused = fragment.change;
      refused.payload = {};
      refused.too_large = true;

      // A stateless reader would count every fragment.
      if (fragment.range.first.value == 1 || machine_.is_reliable()) on_data(from, refused, now);
    } else if (const IncomingChange* whole = parts->add(machine_, from, fragment, now)) {
      on_data(from, *whole, now);
    }
  }

  /// Rejects a change that is unreadable or too large, and offers any other to the features and the history.
  void check_and_offer(Proxy& from, const IncomingChange& change) {
    source_ = &machine_;
    if (has_features && cache_ != nullptr) cache_->allow_overdraft(false);
    if (change.not_understood) return reject_malformed(from, change);
    if (change.too_large || change.payload.size() > max_sample_bytes_) {
      Log::too_large(*this, ++too_large_, max_sample_bytes_, machine_.defragmenter() != nullptr);
      return machine_.settle(from, change.sequence_number);
    }
    using enum ReaderPart::Staging;
    auto staging = passed;
    any_hook([&](ReaderPart& part) { return (staging = part.stage(from, change)) != passed; });
    if (staging == passed) return offer(from, change);
    if (staging == taken) return machine_.settle(from, change.sequence_number);
    refuse(from, change, true);
  }

  void offer(Proxy& from, const IncomingChange& change) {
    if (!change.is_marker()) return deliver(from, change);
    source().settle(from, change.sequence_number);
  }

  Candidate candidate(Proxy& from, const IncomingChange& change, const Decoded& decoded,
                      bool is_sample) const {
    return {from, change, decoded.hash, is_sample ? decoded.sample : nullptr, dispatcher_->recent_time()};
  }

  static IncomingChange unregistration(IncomingChange change) {
    change.kind = ChangeKind::unregistered;
    return change;
  }

  bool is_held_back(const Candidate& candidate) {
    const auto delays = [&](ReaderPart& part) { return part.delays_end(candidate); };
    return (candidate.change.kind != ChangeKind::alive && any_hook(delays) &&
            source().postpone(candidate.writer, candidate.change)) ||
           is_hidden(candidate);
  }

  /// A hidden change still says whether its writer is among those of the instance.
  bool is_hidden(const Candidate& candidate) {
    const ReaderPart* hiding = nullptr;
    if (!any_hook([&](const ReaderPart& part) { return !(hiding = &part)->admits(candidate); })) return false;
    for_each_hook([&](ReaderPart& part) { part.on_hidden(candidate, &part == hiding); });
    if (ReaderInstance* instance = cache_ != nullptr ? cache_->find(candidate.instance) : nullptr) {
      if (unregisters(candidate.change.kind)) {
        cache_->end_instance(*instance, &candidate.writer, unregistration(candidate.change));
      } else if (!candidate.writer.is_lapsed) {
        cache_->note_writer(*instance, &candidate.writer);
      }
    }
    source().settle(candidate.writer, candidate.change.sequence_number);
    return true;
  }

  void tell_accepted(Proxy& from, const IncomingChange& change, const Decoded& decoded, bool is_sample,
                     StoredSample* stored) const {
    for_each_hook(
        [&](ReaderPart& part) { part.on_accepted(candidate(from, change, decoded, is_sample), stored); });
  }

  bool refuse_unrecorded(Proxy& from, const IncomingChange& change, bool is_sample, Error error) {
    if (error == Error::sample_discarded) {
      skip(from, change);
      return false;
    }
    if (is_hosted && is_sample && has_sample_callback_ && !dispatcher_->may_call_back()) {
      awaits_callback_ = true;
      return refuse(from, change, true, error);
    }
    // A change may wait only for room that a `take` is sure to free. Otherwise it would block the changes of
    // all other instances. An ended instance takes room until its notice has been taken.
    const bool awaits_take = cache_->size() > 0 || !cache_->queue().empty();
    return refuse(from, change, awaits_take && (keeps_all_ || error == Error::history_full), error);
  }

  void note_untracked() {
    if (has_notice_callback_ && !std::exchange(has_untracked_instances_, true)) Log::untracked(*this);
  }

  /// Whether a callback may have been shown that instance when there was no room to keep track of it.
  bool is_untracked(const Decoded& decoded) const {
    return has_instances() && has_untracked_instances_ && decoded.is_key_known &&
           cache_->find(decoded.hash) == nullptr;
  }

  bool pass_through(Proxy& from, const IncomingChange& change, const Decoded& decoded, SampleInfo& info) {
    if (!has_sample_callback_ && !has_notice_callback_) return refuse(from, change, true);
    tell_accepted(from, change, decoded, info.valid_data, nullptr);
    source().settle(from, change.sequence_number);
    if (!info.valid_data)
      info.instance_state = disposes(change.kind) ? InstanceState::disposed : InstanceState::no_writers;
    return true;
  }

  /// Takes the place of `record` where the cache has no instances.
  Result<> enqueue(Proxy& from, const IncomingChange& change, const Decoded& decoded, bool direct) {
    const Result<StoredSample*> stored =
        direct ? Result<StoredSample*>{nullptr} : cache_->store(nullptr, change);
    if (!stored) return stored.error();
    if (!direct) (*stored)->dialect = decoded.dialect;
    tell_accepted(from, change, decoded, true, *stored);
    return {};
  }

  Result<ReaderInstance*> create_instance(const Decoded& decoded) {
    const bool stores_key = decoded.serialize_key != nullptr;
    const std::uint32_t forgotten = cache_->forgotten();
    const auto created =
        cache_->create(decoded.hash, stores_key ? decoded.serialize_key(decoded.sample, {}) : 0);
    Log::forgotten(*this, forgotten, cache_->forgotten());
    if (!created) return created;
    if (stores_key) decoded.serialize_key(decoded.sample, (*created)->key_payload());
    if (decoded.guess_foreign_hash != nullptr)
      cache_->set_foreign_hash(**created, decoded.guess_foreign_hash(decoded.sample));
    return created;
  }

  /// Applies a change to its instance, and stores its sample unless that goes `direct` to a callback.
  Result<> record(Proxy& from, const IncomingChange& change, const Decoded& decoded, bool direct,
                  SampleInfo& info) {
    const bool is_sample = info.valid_data;
    if constexpr (!ReaderCache::has_instances)
      return is_sample ? enqueue(from, change, decoded, direct) : Result<>{};
    ReaderInstance* instance = cache_->find(decoded.hash);
    if (instance == nullptr) {
      // The end of an instance that was never seen is shown only if it is a disposal whose key can be shown.
      if (!is_sample && (!disposes(change.kind) || !decoded.is_key_known)) return {};
      const Result<ReaderInstance*> created = create_instance(decoded);
      if (!created) return created.error();
      instance = *created;
    }
    if (is_sample) {
      cache_->waive_depth(!decoded.is_instance_known);
      if (const Result<> added = cache_->add_sample(*instance, &from, change, !direct, decoded.foreign_hash);
          !added)
        return added;
      if (!direct) instance->changes.newest->dialect = decoded.dialect;
      log_.replaced(*this, cache_->replaced());
    }
    if (direct) ReaderCache::show(*instance, instance->generations, info);
    tell_accepted(from, change, decoded, is_sample,
                  is_sample && !direct ? instance->changes.newest : nullptr);
    if (change.kind != ChangeKind::alive) {
      cache_->end_instance(*instance, &from, change);
    } else if (from.is_lapsed) {
      // The sample waited for room while its writer's liveliness lapsed, so it must not register that writer
      // again.
      cache_->end_instance(*instance, &from, unregistration(change));
    }
    return {};
  }

  /// Postpones a change for which there is no room, or else counts it as rejected. Returns false, for
  /// `admit`.
  bool refuse(Proxy& from, const IncomingChange& change, bool could_wait, Error cause = Error::history_full) {
    if (!could_wait || !source().postpone(from, change)) {
      Log::no_room(*this, ++no_room_, cause);
      source().settle(from, change.sequence_number);
    }
    return false;
  }

  void resume() {
    if (dispatcher_ == nullptr) return;
    for_each_hook([](ReaderPart& part) { part.on_room(); });
    resume_machine();
  }

  void resume_machine() {
    if (dispatcher_ == nullptr || !machine_.resume()) return;
    drain_all_ = true;
    dispatcher_->note_events(*this);
    dispatcher_->note_output(*this);
  }

  Instant produce(MessageSink& sink, Instant now) final {
    const Instant deadline =
        has_active_parts_ ? produce_with_features(sink, now) : machine_.produce(sink, now);
    // The wait for a departed writer may have ended.
    if (is_hosted && machine_.has_departed()) dispatcher_->note_events(*this);
    return deadline;
  }

  /// A callback is shown every sample, which a history can promise only if it makes its writers wait. An
  /// overloaded one gets what the history keeps instead, since with keep-last it should see the newest.
  void update_storing(bool is_overloaded) {
    if constexpr (is_hosted) {
      can_store_ = cache_ != nullptr &&
                   (!has_sample_callback_ || is_overloaded || (keeps_all_ && machine_.is_reliable()));
      is_overloaded_ = is_overloaded;
    }
  }

  bool note_overload() RTPSKIT_HOST_OVERRIDE {
    update_storing(true);
    return can_store_;
  }

  bool reports_without_callbacks() const RTPSKIT_HOST_OVERRIDE {
    return is_hosted && can_store_ && !has_sample_callback_ && !has_notice_callback_ && !has_active_parts_;
  }

  bool report_one() final {
    if (Defragmenter* parts = machine_.defragmenter()) parts->free_completed();
    if (is_hosted && std::exchange(awaits_callback_, false)) resume_machine();
    if (cache_ != nullptr) {
      if (shown_ != nullptr) {
        cache_->take_back(*std::exchange(shown_, nullptr));
        resume();
      }
      if (has_sample_callback_ && !cache_->queue().empty()) before_access();
      StoredSample* stored = has_sample_callback_ ? cache_->queue().front() : nullptr;
      if (stored == nullptr) stored = cache_->urgent_notice();
      note_shown(stored);
      if (stored != nullptr) {
        deliver(*stored);
        return true;
      }
      if (is_hosted && is_overloaded_) update_storing(false);
      if (enabled<Capability::async_calls> && !cache_->queue().empty()) waiting_for_samples_.retry_each();
    }
    return deliver_one_held() || any_hook([](ReaderPart& part) { return part.report_one(); }) ||
           (is_hosted && machine_.has_departed() && machine_.free_one_retained());
  }

  bool deliver_one_held() {
    const IncomingChange* change = draining_ != nullptr ? machine_.next_ready(*draining_) : nullptr;
    if (change == nullptr && drain_all_) {
      for (Proxy& writer : machine_.proxies()) {
        draining_ = &writer;
        change = machine_.next_ready(writer);
        if (change != nullptr) break;
      }
    }
    if (change == nullptr && machine_.has_departed()) {
      draining_ = machine_.next_departed();
      if (draining_ != nullptr) change = machine_.next_ready(*draining_);
    }
    if (change == nullptr) {
      draining_ = nullptr;
      drain_all_ = false;
      return false;
    }
    check_and_offer(*draining_, *change);
    return true;
  }

  void forget(Proxy& proxy) final {
    using enum ReaderMachine::Retention;
    if (Defragmenter* parts = machine_.defragmenter()) parts->forget(proxy, SequenceNumber::largest() + 1);
    const auto retention = is_hosted ? machine_.retain(proxy, dispatcher_->recent_time()) : none;
    if (retention == none) return drop_references_to(proxy);
    // A writer's instances normally end after its last sample. Their notices must not wait for a writer that
    // may be dead.
    if (retention == awaits_writer && cache_ != nullptr) cache_->forget(&proxy, proxy.guid());
    dispatcher_->note_output(*this);
  }

  void drop_references_to(Proxy& proxy) {
    NamedEndpoint::forget(proxy);
    if (draining_ == &proxy) draining_ = nullptr;
    if (cache_ != nullptr) cache_->forget(&proxy, proxy.guid());
    resume();
    if constexpr (is_hosted) dispatcher_->note_events(*this);
  }

  void begin_close() final {
    if constexpr (!enabled<Capability::closing>) return;
    is_closing_ = true;
    if (is_hosted && has_sample_callback_ && keeps_all_) log_unshown();
    machine_.acknowledge_now();
    waiting_for_samples_.cancel_all();
  }

  ReaderMachine& machine_;
  /// Who is told the outcome of the change that is being delivered: the machine, or a feature that staged it.
  [[no_unique_address]] IfAnyEnabled<feature_capabilities, ChangeSource*> source_ = &machine_;
  StoredSample* shown_ = nullptr;
  std::size_t max_sample_bytes_;
  /// The proxy whose held changes may be ready, and whether any other may have some too.
  Proxy* draining_ = nullptr;
  bool drain_all_ = false;
  [[no_unique_address]] IfEnabled<Capability::keys, bool> has_untracked_instances_{};
  bool keeps_all_;
  /// A feature wants to hear of each change, and one may count on the cache knowing its instance.
  [[no_unique_address]] IfAnyEnabled<feature_capabilities, bool> has_active_parts_{};
  [[no_unique_address]] IfEnabled<Capability::hosted, bool> is_overloaded_{};
  [[no_unique_address]] IfAnyEnabled<feature_capabilities, bool> needs_instances_{};
  bool is_closing_ = false;
  /// A sample that the history has no room for is postponed until its callback may run.
  bool awaits_callback_ = false;
  bool has_unshown_ = false;
  bool has_sample_callback_ = false;
  bool has_notice_callback_ = false;
  std::uint32_t malformed_ = 0;
  std::uint32_t too_large_ = 0;
  std::uint32_t no_room_ = 0;
  std::uint32_t expired_ = 0;
  [[no_unique_address]] Log log_;

  [[no_unique_address]] HostOnly<Listener> listener_{*this, machine_};
};

}  // namespace detail

/// The base of every `Reader`, whatever its type and policies, as `Subscriber::next_reader` returns it.
using ReaderCore = detail::ReaderCore;

}  // namespace rtpskit
