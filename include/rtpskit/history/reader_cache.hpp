#pragma once

#include <rtpskit/core/change.hpp>
#include <rtpskit/core/list.hpp>
#include <rtpskit/history/cache.hpp>
#include <rtpskit/history/sample_info.hpp>

namespace rtpskit {

struct Generations {
  std::uint32_t disposed = 0;
  std::uint32_t no_writers = 0;
};

struct ReaderInstance;

/// A sample, whose payload follows it in memory, or its instance's notice.
struct StoredSample : Link<> {
  Guid writer;
  SequenceNumber sequence_number;
  Timestamp source_timestamp;
  ReaderInstance* instance = nullptr;
  StoredSample* next_of_instance = nullptr;
  StoredSample* previous_of_instance = nullptr;
  Generations generations;
  std::uint32_t size = 0;
  bool has_timestamp = false;
  bool was_read = false;

  ByteView payload() const { return {trailing_bytes(*this), size}; }
};

/// Says that a matched writer has written an instance and not unregistered it.
struct Registration {
  const void* writer = nullptr;
  Registration* next = nullptr;
};

/// It lasts as long as it has writers or something queued. Its serialized key follows it in memory, where the
/// hash does not give the key back.
struct ReaderInstance : Hashed {
  KeyHash hash;
  InstanceQueue<StoredSample> changes;
  Registration* writers = nullptr;
  Generations generations;
  std::uint32_t key_size = 0;
  InstanceState state = InstanceState::alive;
  /// What the notice says, which a later sample may have outdated.
  InstanceState noticed = InstanceState::alive;
  bool is_new = true;
  // A sample touches nothing below, which spares it cache misses among many instances.
  /// The hash that came with its last sample, which a vendor may work out differently.
  KeyHash foreign_hash;
  /// Part of the instance, so that the news of its end needs no room and displaces no sample.
  StoredSample notice;

  const KeyHash& key() const { return hash; }
  ByteView key_payload() const { return {trailing_bytes(*this), key_size}; }
  ByteSpan key_payload() { return {trailing_bytes(*this), key_size}; }
};

/// For features that keep something of their own for an instance or a sample.
class CacheObserver {
 public:
  /// It was disposed, or has no writers left.
  virtual void on_instance_ended(const KeyHash& /*instance*/) {}
  virtual void on_instance_dropped(const KeyHash& /*instance*/) {}
  virtual void on_sample_removed(StoredSample& /*sample*/) {}

  CacheObserver* next_observer = nullptr;

 protected:
  ~CacheObserver() = default;
};

/// A reader's history, in the order of arrival, and the life cycle of its instances.
class ReaderCache : public Cache<ReaderCache, StoredSample, ReaderInstance> {
 public:
  ReaderCache(const Memory& memory, Pool& registrations, AdmissionRule admit, const HistoryLimits& limits)
      : Cache{memory, admit, limits}, registrations_{registrations} {}
  ReaderCache(const ReaderCache&) = delete;
  ReaderCache& operator=(const ReaderCache&) = delete;
  ~ReaderCache() {
    observers_ = nullptr;
    instances().for_each([&](ReaderInstance& instance) {
      while (instance.changes.count > 0) replace(*instance.changes.oldest);
      while (instance.writers != nullptr) unregister(instance, instance.writers->writer);
      destroy_instance(instance);
    });
  }

  void add(CacheObserver& observer) { observer.next_observer = std::exchange(observers_, &observer); }

  /// Those on loan take room, but no longer wait.
  std::size_t waiting() const { return size() - on_loan_; }

  /// Samples, and the notices among them.
  const List<StoredSample>& queue() const { return queue_; }
  /// Of the samples.
  StoredSample* oldest() const {
    return queue_.find_if([](const StoredSample& sample) { return !is_notice(sample); });
  }

  /// Notices that go to a callback, and so do not wait behind samples.
  const List<StoredSample>& urgent_notices() const { return urgent_notices_; }
  void set_notices_urgent(bool urgent) { notices_urgent_ = urgent; }

  /// How many samples the history policy has replaced before they were taken.
  std::uint64_t replaced() const { return replaced_; }

  ReaderInstance* find(const KeyHash& key) { return instances().find(key); }

  /// For a change that has only a hash. Linear in the instances, once any has had a foreign hash.
  ReaderInstance* find_by_sent_hash(const KeyHash& sent) {
    ReaderInstance* found = nullptr;
    if (has_foreign_hashes_) {
      instances().for_each([&](ReaderInstance& instance) {
        if (instance.foreign_hash == sent) found = &instance;
      });
    }
    return found != nullptr ? found : find(sent);
  }

  /// The caller fills in its key, then calls `add_sample` or `end_instance`.
  Result<ReaderInstance*> create(const KeyHash& key, std::size_t key_size) {
    auto instance = create_instance(key, key_size);
    if (instance.error() == Error::too_many_instances && drop_one_disposed())
      instance = create_instance(key, key_size);
    if (instance) {
      (*instance)->key_size = static_cast<std::uint32_t>(key_size);
      (*instance)->notice.instance = *instance;
      (*instance)->foreign_hash = key;
    }
    return instance;
  }

  /// Makes the instance alive, and queues the sample if `keep` is set. An error may end the instance's life.
  Result<> add_sample(ReaderInstance& instance, const void* writer, const IncomingChange& change, bool keep) {
    const bool was_registered = *place_of(instance, writer) != nullptr;
    Result<> added = was_registered ? Result<>{} : register_writer(instance, writer);
    if (added && keep) added = store(instance, change);
    if (added) {
      revive(instance);
      if (change.key_hash && *change.key_hash != instance.hash) {
        instance.foreign_hash = *change.key_hash;
        has_foreign_hashes_ = true;
      }
      if (keep) instance.changes.newest->generations = instance.generations;
    } else {
      if (!was_registered) unregister(instance, writer);
      drop_if_unused(instance);
    }
    return added;
  }

  /// For a writer whose sample a feature hid: it still keeps the instance from having no writers.
  void note_writer(ReaderInstance& instance, const void* writer) {
    if (*place_of(instance, writer) == nullptr) (void)register_writer(instance, writer);
  }

  /// Applies a disposal or unregistration, and queues a notice if the state changes. It may end the
  /// instance's life.
  void end_instance(ReaderInstance& instance, const void* writer, const IncomingChange& change) {
    if (unregisters(change.kind)) unregister(instance, writer);
    if (disposes(change.kind)) {
      announce(instance, InstanceState::disposed, change);
    } else if (instance.writers == nullptr && instance.state == InstanceState::alive) {
      announce(instance, InstanceState::no_writers, change);
    }
    drop_if_unused(instance);
  }

  /// Unregisters everything of a writer that has gone. Linear in the instances.
  void forget(const void* writer, const Guid& guid) {
    IncomingChange farewell;
    farewell.writer = guid;
    farewell.kind = ChangeKind::unregistered;
    instances().for_each([&](ReaderInstance& instance) {
      if (*place_of(instance, writer) != nullptr) end_instance(instance, writer, farewell);
    });
  }

  static bool is_notice(const StoredSample& sample) { return &sample == &sample.instance->notice; }

  static bool is_selected(const StoredSample& sample, const Select& select) {
    const ReaderInstance& instance = *sample.instance;
    return (select.notices || !is_notice(sample)) && !(select.unread && sample.was_read) &&
           select.instance.value_or(instance.hash) == instance.hash &&
           select.instance_state.value_or(instance.state) == instance.state;
  }

  /// The user is about to see something of that instance.
  static void show(ReaderInstance& instance, Generations generations, SampleInfo& info) {
    info.is_new_instance = std::exchange(instance.is_new, false);
    info.disposed_generations = generations.disposed;
    info.no_writers_generations = generations.no_writers;
  }
  static SampleInfo show(StoredSample& sample) {
    ReaderInstance& instance = *sample.instance;
    SampleInfo info{sample.writer,
                    sample.sequence_number,
                    {},
                    instance.hash,
                    is_notice(sample) ? instance.noticed : instance.state,
                    !is_notice(sample),
                    std::exchange(sample.was_read, true)};
    show(instance, sample.generations, info);
    if (sample.has_timestamp) info.source_timestamp = sample.source_timestamp;
    return info;
  }

  /// The oldest that is selected. Notices that only `notices` keeps from being it are dropped. Linear in
  /// those passed over, which for one instance are its own.
  StoredSample* find_oldest(Select select) {
    const bool wants_notices = std::exchange(select.notices, true);
    if (select.instance) return find_oldest_of(find(*select.instance), select, wants_notices);
    for (StoredSample* next = queue_.front(); next != nullptr;) {
      StoredSample& sample = *std::exchange(next, queue_.next(*next));
      if (!is_selected(sample, select)) continue;
      if (wants_notices || !is_notice(sample)) return &sample;
      remove(sample);
    }
    return nullptr;
  }

  /// Shows the queue to `visit`, which may `remove` from it.
  template <class Visit>
  void read(Visit visit) {
    for (next_to_read_ = queue_.front(); next_to_read_ != nullptr;) {
      visit(*std::exchange(next_to_read_, queue_.next(*next_to_read_)));
    }
  }

  void remove(StoredSample& sample) {
    ReaderInstance& instance = *sample.instance;
    dequeue(sample);
    if (!is_notice(sample)) destroy_change(sample);
    drop_if_unused(instance);
  }

  /// Like `remove`, but the payload of this sample stays until `take_back`.
  void lend(StoredSample& sample) {
    dequeue(sample);
    ++on_loan_;
    drop_if_unused(*std::exchange(sample.instance, nullptr));
  }

  void take_back(StoredSample& sample) {
    --on_loan_;
    destroy_change(sample);
  }

  void drop_if_unused(ReaderInstance& instance) {
    if (instance.changes.count == 0 && instance.writers == nullptr && !instance.notice.linked()) {
      tell(&CacheObserver::on_instance_dropped, instance.hash);
      destroy_instance(instance);
    }
  }

 private:
  friend Cache;

  static void label(StoredSample& sample, const IncomingChange& change) {
    sample.writer = change.writer;
    sample.sequence_number = change.sequence_number;
    sample.has_timestamp = change.source_timestamp.has_value();
    sample.source_timestamp = change.source_timestamp.value_or(Timestamp{});
    sample.was_read = false;
  }

  Result<> store(ReaderInstance& instance, const IncomingChange& change) {
    const auto sample = create_change(instance, change.payload.size());
    if (!sample) return sample.error();
    label(**sample, change);
    copy_bytes(change.payload, trailing_bytes(**sample));
    queue_.push_back(**sample);
    return {};
  }

  void announce(ReaderInstance& instance, InstanceState state, const IncomingChange& cause) {
    if (std::exchange(instance.state, state) == state) return;
    label(instance.notice, cause);
    instance.notice.generations = instance.generations;
    instance.noticed = state;
    (notices_urgent_ ? urgent_notices_ : queue_).push_back(instance.notice);
    tell(&CacheObserver::on_instance_ended, instance.hash);
  }

  static Registration** place_of(ReaderInstance& instance, const void* writer) {
    Registration** place = &instance.writers;
    while (*place != nullptr && (*place)->writer != writer) place = &(*place)->next;
    return place;
  }

  Result<> register_writer(ReaderInstance& instance, const void* writer) {
    auto* added = registrations_.create<Registration>(0, Registration{writer, instance.writers});
    if (added == nullptr) return Error::out_of_memory;
    instance.writers = added;
    return {};
  }

  void unregister(ReaderInstance& instance, const void* writer) {
    Registration** place = place_of(instance, writer);
    if (*place != nullptr) registrations_.destroy(std::exchange(*place, (*place)->next));
  }

  /// Only its writers' registrations keep it, and the next sample would make it anew. Linear in the
  /// instances.
  bool drop_one_disposed() {
    ReaderInstance* idle = nullptr;
    instances().for_each([&](ReaderInstance& instance) {
      if (instance.state == InstanceState::disposed && instance.changes.count == 0 &&
          !instance.notice.linked())
        idle = &instance;
    });
    if (idle == nullptr) return false;
    while (idle->writers != nullptr) unregister(*idle, idle->writers->writer);
    drop_if_unused(*idle);
    return true;
  }

  static void revive(ReaderInstance& instance) {
    if (instance.state == InstanceState::alive) return;
    ++(instance.state == InstanceState::disposed ? instance.generations.disposed
                                                 : instance.generations.no_writers);
    instance.state = InstanceState::alive;
    instance.is_new = true;
  }

  StoredSample* find_oldest_of(ReaderInstance* instance, const Select& select, bool wants_notices) {
    if (instance == nullptr) return nullptr;
    StoredSample* sample = instance->changes.oldest;
    while (sample != nullptr && !is_selected(*sample, select)) sample = sample->next_of_instance;
    StoredSample& notice = instance->notice;
    if (!notice.linked() || notices_urgent_ || !is_selected(notice, select)) return sample;
    // The notice comes before the samples of later generations.
    const auto age = [](const StoredSample& of) {
      return of.generations.disposed + of.generations.no_writers;
    };
    if (sample != nullptr && age(*sample) <= age(notice)) return sample;
    if (wants_notices) return &notice;
    remove(notice);
    return sample;
  }

  void dequeue(StoredSample& sample) {
    if (&sample == next_to_read_) next_to_read_ = queue_.next(sample);
    sample.unlink();
    if (is_notice(sample)) return;
    sample.instance->changes.remove(sample);
    tell(&CacheObserver::on_sample_removed, sample);
  }

  /// Leaves its instance in place.
  void replace(StoredSample& sample) {
    ++replaced_;
    dequeue(sample);
    destroy_change(sample);
  }

  template <class Event, class Subject>
  void tell(Event event, Subject& subject) {
    for (CacheObserver* observer = observers_; observer != nullptr; observer = observer->next_observer)
      (observer->*event)(subject);
  }

  CacheObserver* observers_ = nullptr;
  std::size_t on_loan_ = 0;
  Pool& registrations_;
  List<StoredSample> queue_;
  List<StoredSample> urgent_notices_;
  StoredSample* next_to_read_ = nullptr;
  std::uint64_t replaced_ = 0;
  bool notices_urgent_ = false;
  bool has_foreign_hashes_ = false;
};

}  // namespace rtpskit
