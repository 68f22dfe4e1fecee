#pragma once

#include <rtpskit/core/change.hpp>
#include <rtpskit/core/list.hpp>
#include <rtpskit/history/cache.hpp>

namespace rtpskit {

enum class InstanceState : std::uint8_t { alive, disposed, no_writers };

struct SampleInfo {
  Guid writer;
  /// The writer's number for it; 0 where the news is that the writer has gone.
  SequenceNumber sequence_number;
  std::optional<Timestamp> source_timestamp;
  KeyHash instance;
  /// As it is now, which may be later than the sample.
  InstanceState instance_state = InstanceState::alive;
  /// False for a notice that the instance was disposed or has no writers; only the key fields are set then.
  bool valid_data = true;
  /// An earlier `read` has shown it.
  bool was_read = false;
};

struct ReaderInstance;

/// A sample, whose payload follows it in memory, or its instance's notice.
struct StoredSample : Link<> {
  Guid writer;
  SequenceNumber sequence_number;
  Timestamp source_timestamp;
  ReaderInstance* instance = nullptr;
  StoredSample* next_of_instance = nullptr;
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
struct ReaderInstance {
  KeyHash hash;
  ReaderInstance* next_in_bucket = nullptr;
  InstanceQueue<StoredSample> changes;
  Registration* writers = nullptr;
  /// Part of the instance, so that the news of its end needs no room and displaces no sample.
  StoredSample notice;
  std::uint32_t key_size = 0;
  InstanceState state = InstanceState::alive;

  const KeyHash& key() const { return hash; }
  ByteView key_payload() const { return {trailing_bytes(*this), key_size}; }
  ByteSpan key_payload() { return {trailing_bytes(*this), key_size}; }
};

/// A reader's history, in the order of arrival, and the life cycle of its instances.
class ReaderCache : public Cache<ReaderCache, StoredSample, ReaderInstance> {
 public:
  ReaderCache(const Memory& memory, Pool& registrations, Admit admit, const HistoryLimits& limits)
      : Cache{memory, admit, limits}, registrations_{registrations} {}
  ReaderCache(const ReaderCache&) = delete;
  ReaderCache& operator=(const ReaderCache&) = delete;
  ~ReaderCache() {
    instances().for_each([&](ReaderInstance& instance) {
      while (instance.changes.count > 0) remove_oldest_of(instance);
      while (instance.writers != nullptr) unregister(instance, instance.writers->writer);
      destroy_instance(instance);
    });
  }

  /// Samples, and the notices among them.
  const List<StoredSample>& queue() const { return queue_; }
  /// Notices that go to a callback, and so do not wait behind samples.
  const List<StoredSample>& urgent_notices() const { return urgent_notices_; }
  void set_notices_urgent(bool urgent) { notices_urgent_ = urgent; }

  /// How many samples the history policy has replaced before they were taken.
  std::uint64_t replaced() const { return replaced_; }

  ReaderInstance* find(const KeyHash& key) { return instances().find(key); }

  /// The caller fills in its key, then calls `add_sample` or `end_instance`.
  Result<ReaderInstance*> create(const KeyHash& key, std::size_t key_size) {
    const auto instance = create_instance(key, key_size);
    if (instance) {
      (*instance)->key_size = static_cast<std::uint32_t>(key_size);
      (*instance)->notice.instance = *instance;
    }
    return instance;
  }

  /// Makes the instance alive, and queues the sample if `keep` is set. An error may end the instance's life.
  Result<> add_sample(ReaderInstance& instance, const void* writer, const IncomingChange& change, bool keep) {
    const bool was_registered = *place_of(instance, writer) != nullptr;
    Result<> added = was_registered ? Result<>{} : register_writer(instance, writer);
    if (added && keep) added = store(instance, change);
    if (added) {
      instance.state = InstanceState::alive;
    } else {
      if (!was_registered) unregister(instance, writer);
      drop_if_unused(instance);
    }
    return added;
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

  static SampleInfo info_of(const StoredSample& sample) {
    SampleInfo info{sample.writer,         sample.sequence_number, {},
                    sample.instance->hash, sample.instance->state, !is_notice(sample),
                    sample.was_read};
    if (sample.has_timestamp) info.source_timestamp = sample.source_timestamp;
    return info;
  }

  /// Shows the queue to `visit`, which may `remove` from it.
  template <class Visit>
  void read(Visit visit) {
    for (next_to_read_ = queue_.front(); next_to_read_ != nullptr;) {
      visit(*std::exchange(next_to_read_, queue_.next(*next_to_read_)));
    }
  }

  /// `sample` is a notice, or the oldest of its instance.
  void remove(StoredSample& sample) {
    ReaderInstance& instance = *sample.instance;
    if (&sample == next_to_read_) next_to_read_ = queue_.next(sample);
    if (is_notice(sample)) {
      sample.unlink();
    } else {
      destroy_oldest_change(instance);
    }
    drop_if_unused(instance);
  }

  void drop_if_unused(ReaderInstance& instance) {
    if (instance.changes.count == 0 && instance.writers == nullptr && !instance.notice.linked()) {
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
    std::ranges::copy(change.payload, trailing_bytes(**sample));
    queue_.push_back(**sample);
    return {};
  }

  void announce(ReaderInstance& instance, InstanceState state, const IncomingChange& cause) {
    if (std::exchange(instance.state, state) == state) return;
    label(instance.notice, cause);
    (notices_urgent_ ? urgent_notices_ : queue_).push_back(instance.notice);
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

  ReaderInstance& instance_of_oldest() const {
    const StoredSample& oldest = *std::ranges::find_if_not(queue_, is_notice);
    return *oldest.instance;
  }

  void remove_oldest_of(ReaderInstance& instance) {
    ++replaced_;
    destroy_oldest_change(instance);
  }

  Pool& registrations_;
  List<StoredSample> queue_;
  List<StoredSample> urgent_notices_;
  StoredSample* next_to_read_ = nullptr;
  std::uint64_t replaced_ = 0;
  bool notices_urgent_ = false;
};

}  // namespace rtpskit
