#pragma once

#include <rtpskit/core/waiter.hpp>
#include <rtpskit/endpoint/named_endpoint.hpp>
#include <rtpskit/history/reader_cache.hpp>

namespace rtpskit {

struct ReaderStatus : MatchStatus {
  /// Written since the match and never received: dropped by the network, or replaced at the writer first.
  std::uint64_t lost = 0;
  /// Received, but replaced in this history before they were taken.
  std::uint64_t replaced = 0;
  /// Rejected because the payload is not of this type, or needs an inline QoS that is unknown here.
  std::uint32_t malformed = 0;
  /// Rejected because they pass `max_sample_bytes`, or need fragmentation that is not composed.
  std::uint32_t too_large = 0;
  /// Rejected because the history had no room and they could not wait.
  std::uint32_t no_room = 0;
};

/// What `take`, `read` and `async_take` show.
enum class Select : std::uint8_t {
  samples,
  /// Also notices that an instance was disposed or has no writers. They lack `valid_data`.
  samples_and_notices,
};

/// All of a reader that depends on neither its sample type nor its policies.
class ReaderCore : public NamedEndpoint {
 public:
  ReaderStatus status() const {
    return {status_,    machine_.lost(), cache_ != nullptr ? cache_->replaced() : 0,
            malformed_, too_large_,      no_room_};
  }

  /// How many samples wait to be taken.
  std::size_t size() const { return cache_ != nullptr ? cache_->size() : 0; }

 protected:
  /// The key of a decoded change.
  struct DecodedKey {
    KeyHash hash;
    /// Where the hash cannot give the key back: the sample that holds it, if any, and how to serialize it.
    /// With an empty buffer `serialize` only measures.
    const void* sample = nullptr;
    std::size_t (*serialize)(const void* sample, ByteSpan out) = nullptr;
  };

  /// `cache` is null for a reader that keeps nothing.
  ReaderCore(ReaderCache* cache, ReaderMachine& machine, std::size_t max_sample_bytes, bool keeps_all)
      : cache_{cache}, machine_{machine}, max_sample_bytes_{max_sample_bytes}, keeps_all_{keeps_all} {}
  ~ReaderCore() = default;

  void open(Dispatcher& dispatcher, Slots<std::uint8_t>& names, const Identity& identity,
            const ReaderOptions& options) {
    const ReaderTiming& timing = options.timing;
    const bool is_timely = timing.request_retry_period > Duration::zero() &&
                           timing.request_retry_period <= std::chrono::hours{24} &&
                           std::min({timing.heartbeat_response_delay, timing.heartbeat_suppression_duration,
                                     options.latency_budget}) >= Duration::zero();
    ignores_own_participant_ = options.ignore_own_participant;
    if (identity.id == EntityId::spdp_reader) listened_writer_ = EntityId::spdp_writer;
    NamedEndpoint::open(dispatcher, names, identity,
                        is_timely ? check(identity, options.limits) : Error::invalid_timing);
    machine_.identify(guid().entity);
  }

  /// Decodes a change whose turn has come, calls `admit` or `reject_malformed`, and perhaps a callback.
  virtual void deliver(Proxy* from, const IncomingChange& change) = 0;

  /// Removes it from the cache, and gives it to its callback.
  virtual void deliver(StoredSample& stored) = 0;

  static bool has_sample(const IncomingChange& change) { return !change.key_only && !change.payload.empty(); }

  /// Records a decoded change. Returns its info if the caller is to give it to a callback right away.
  std::optional<SampleInfo> admit(Proxy* from, const IncomingChange& change, const DecodedKey& key) {
    SampleInfo info{change.writer, change.sequence_number, change.source_timestamp, key.hash};
    if (cache_ == nullptr) {
      if (!has_sample_callback_ && !has_notice_callback_) return refuse(from, change, true);
      machine_.settle(from, change.sequence_number);
      info.valid_data = change.kind == ChangeKind::alive;
      if (!info.valid_data)
        info.instance_state = disposes(change.kind) ? InstanceState::disposed : InstanceState::no_writers;
      return info;
    }
    // Other vendors may fill a disposal with a dummy; Cyclone DDS sends data with one only if it is real.
    const bool is_sample = change.kind == ChangeKind::alive ||
                           (has_sample(change) && from->peer->vendor == VendorId::cyclone_dds);
    const bool direct = is_sample && has_sample_callback_ && cache_->queue().empty();
    if (const Result<> recorded = record(from, change, key, is_sample, direct); !recorded) {
      // Taking frees instances only where it is sure to come; elsewhere waiting would block the other ones.
      return refuse(from, change,
                    cache_->size() > 0 && (keeps_all_ || recorded.error() == Error::history_full));
    }
    machine_.settle(from, change.sequence_number);
    return direct ? std::optional{info} : std::nullopt;
  }

  void reject_malformed(Proxy* from, const IncomingChange& change) {
    ++malformed_;
    machine_.settle(from, change.sequence_number);
  }

  /// The next to take. Notices before it are dropped unless they are selected.
  StoredSample* next_to_take(Select select) {
    while (StoredSample* stored = cache_->queue().front()) {
      if (select == Select::samples_and_notices || !ReaderCache::is_notice(*stored)) return stored;
      remove(*stored);
    }
    return nullptr;
  }

  void remove(StoredSample& stored) {
    cache_->remove(stored);
    resume();
  }

  void set_callbacks(bool for_samples, bool for_notices) {
    has_sample_callback_ = for_samples;
    has_notice_callback_ = for_notices;
    if (cache_ != nullptr) cache_->set_notices_urgent(for_samples || for_notices);
    resume();
    if (dispatcher_ != nullptr) dispatcher_->has_news(*this);
  }

  ReaderCache* cache_;
  WaitList waiting_for_samples_;

 private:
  Machine& machine() final { return machine_; }

  void receive(Proxy* from, const wire::Submessage& submessage, Instant now) final {
    // Whatever this is, it may be what the changes that are held were waiting for.
    drain_all_ = drain_all_ || (draining_ != nullptr && draining_ != from);
    draining_ = from;
    dispatcher_->has_news(*this);
    if (const auto* data = submessage.as<wire::Data>()) {
      on_change(from, data->change, now);
    } else if (const auto* fragment = submessage.as<wire::DataFrag>()) {
      on_fragment(from, *fragment, now);
    } else if (from != nullptr) {
      machine_.on_control(*from, submessage, now);
      dispatcher_->has_output(*this);
    }
  }

  void on_change(Proxy* from, const IncomingChange& change, Instant now) {
    if (machine_.accept(from, change, now)) screen(from, change);
  }

  void on_fragment(Proxy* from, const wire::DataFrag& fragment, Instant now) {
    PartialReceiver* parts = machine_.partial_receiver();
    if (parts == nullptr || fragment.range.sample_size > max_sample_bytes_) {
      // It takes its turn like any change, but without a payload to hold.
      IncomingChange refused = fragment.change;
      refused.payload = {};
      refused.too_large = true;
      // A stateless reader would count every fragment.
      if (fragment.range.first.value == 1 || machine_.repairs(from)) on_change(from, refused, now);
    } else if (const IncomingChange* whole = parts->add(machine_, from, fragment, now)) {
      on_change(from, *whole, now);
    }
  }

  void screen(Proxy* from, const IncomingChange& change) {
    if (change.not_understood) return reject_malformed(from, change);
    if (change.too_large || change.payload.size() > max_sample_bytes_) {
      ++too_large_;
    } else if ((change.kind != ChangeKind::alive || has_sample(change)) && machine_.admits(change)) {
      return deliver(from, change);
    }
    machine_.settle(from, change.sequence_number);
  }

  Result<> record(Proxy* from, const IncomingChange& change, const DecodedKey& key, bool is_sample,
                  bool direct) {
    ReaderInstance* instance = cache_->find(key.hash);
    if (instance == nullptr) {
      // The end of an instance that was never seen is news only if it is a disposal whose key can be shown.
      if (!is_sample && (!disposes(change.kind) || (key.serialize != nullptr && key.sample == nullptr)))
        return {};
      const auto created =
          cache_->create(key.hash, key.serialize != nullptr ? key.serialize(key.sample, {}) : 0);
      if (!created) return created.error();
      instance = *created;
      if (key.serialize != nullptr) key.serialize(key.sample, instance->key_payload());
    }
    if (is_sample) {
      if (const Result<> added = cache_->add_sample(*instance, from, change, !direct); !added) return added;
    }
    if (change.kind != ChangeKind::alive) cache_->end_instance(*instance, from, change);
    return {};
  }

  std::nullopt_t refuse(Proxy* from, const IncomingChange& change, bool could_wait) {
    if (!could_wait || !machine_.postpone(from, change)) {
      ++no_room_;
      machine_.settle(from, change.sequence_number);
    }
    return std::nullopt;
  }

  void resume() {
    if (dispatcher_ == nullptr || !machine_.resume()) return;
    drain_all_ = true;
    dispatcher_->has_news(*this);
    dispatcher_->has_output(*this);
  }

  Instant produce(MessageSink& sink, Instant now) final { return machine_.produce(sink, now); }

  bool report_one() final {
    if (PartialReceiver* parts = machine_.partial_receiver()) parts->tidy();
    if (cache_ != nullptr) {
      StoredSample* stored = has_sample_callback_ ? cache_->queue().front() : nullptr;
      if (stored == nullptr) stored = cache_->urgent_notices().front();
      if (stored != nullptr) {
        deliver(*stored);
        return true;
      }
      if (!cache_->queue().empty()) waiting_for_samples_.retry_all();
    }
    return deliver_one_held();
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
    if (change == nullptr) {
      draining_ = nullptr;
      drain_all_ = false;
      return false;
    }
    screen(draining_, *change);
    return true;
  }

  void forget(Proxy& proxy) final {
    if (draining_ == &proxy) draining_ = nullptr;
    if (cache_ != nullptr) cache_->forget(&proxy, proxy.guid());
    if (PartialReceiver* parts = machine_.partial_receiver())
      parts->forget(proxy, SequenceNumber::largest() + 1);
    resume();
  }

  void wind_up() final { waiting_for_samples_.cancel_all(); }

  ReaderMachine& machine_;
  std::size_t max_sample_bytes_;
  /// The proxy whose held changes may be ready, and whether any other may have some too.
  Proxy* draining_ = nullptr;
  bool drain_all_ = false;
  bool keeps_all_;
  bool has_sample_callback_ = false;
  bool has_notice_callback_ = false;
  std::uint32_t malformed_ = 0;
  std::uint32_t too_large_ = 0;
  std::uint32_t no_room_ = 0;
};

}  // namespace rtpskit
