#pragma once

// The HistoryCache of a reader (RTPS 2.3 §8.2.2), with the instance states of DDS 1.4 §2.2.2.5.1.
//
// Samples wait in one queue, in the order of their arrival. With `Capability::keys`, each is also in the
// queue of its instance, which knows the writers that have registered it. When an instance is disposed or
// loses its last writer, its notice joins the queue as a sample without data.

#include <rtpskit/core/capabilities.hpp>
#include <rtpskit/history/reader_instance.hpp>

namespace rtpskit::detail {

/// For features that keep something of their own for an instance.
class InstanceObserver {
 public:
  /// It was disposed, or has no writers left.
  virtual void on_instance_ended(const KeyHash& /*instance*/) {}
  virtual void on_instance_dropped(const KeyHash& /*instance*/) {}

  InstanceObserver* next_observer = nullptr;

 protected:
  ~InstanceObserver() = default;
};

/// A reader's history, in the order of arrival, and the life cycle of its instances.
class ReaderCache : public Cache<ReaderCache, StoredSample, ReaderInstance, enabled<Capability::keys>> {
 public:
  /// Without instances it is a plain queue of samples, and has no notices.
  static constexpr bool has_instances = enabled<Capability::keys>;

  /// Beyond so many instances, a new key makes the cache forget an idle one that is disposed, or one that is
  /// alive. So keys that are never unregistered take bounded memory.
  static constexpr std::size_t forgets_disposed_beyond = std::size_t{1} << 14U;
  static constexpr std::size_t forgets_alive_beyond = std::size_t{1} << 17U;

  /// `index` is null in fixed storage.
  ReaderCache(const Memory& memory, std::conditional_t<has_instances, Pool&, NoPool> registrations,
              InstanceIndex* index, AdmissionRule admit, const HistoryLimits& limits)
      : Cache{memory, admit, limits}, lists_{registrations}, index_{index} {}
  ReaderCache(const ReaderCache&) = delete;
  ReaderCache& operator=(const ReaderCache&) = delete;
  ~ReaderCache() {
    if constexpr (enabled<Capability::closing>) {
      observers_ = nullptr;
      while (StoredSample* sample = oldest()) {
        // The list of expiries has gone already, with its feature.
        sample->expires = false;
        replace(*sample);
      }
    }
    if constexpr (enabled<Capability::closing> && has_instances) {
      instances().for_each([&](ReaderInstance& instance) {
        while (instance.writers != nullptr) unregister(instance, instance.writers->writer);
        destroy_instance(instance);
      });
    }
  }

  void add(InstanceObserver& observer) {
    observer.next_observer = observers_;
    observers_ = &observer;
    remember_instances();
  }

  /// Where in its annex a sample that `expires` has its `Expiry`.
  void set_expiry_offset(std::size_t offset) { expiry_offset_ = offset; }

  /// Something depends on instances that are alive, so none is forgotten below `max_instances`.
  void remember_instances() { remembers_instances_ = true; }

  /// How many instances it has forgotten while they were alive.
  std::uint32_t forgotten() const { return forgotten_; }

  /// How many samples wait to be taken. Those on loan take room, but no longer wait.
  std::size_t waiting() const { return size() - on_loan_; }

  /// Samples, and the notices among them.
  const List<StoredSample>& queue() const { return queue_; }
  /// The next sample in the queue that is no notice, or with null the first.
  StoredSample* sample_after(const StoredSample* sample) const {
    StoredSample* next = sample != nullptr ? queue_.next(*sample) : queue_.front();
    while (next != nullptr && is_notice(*next)) next = queue_.next(*next);
    return next;
  }
  StoredSample* oldest() const { return sample_after(nullptr); }

  /// The oldest of the notices that go to a callback, and so do not wait behind samples.
  StoredSample* urgent_notice() const { return has_instances ? lists_->urgent_notices.front() : nullptr; }
  void set_notices_urgent(bool urgent) { notices_urgent_ = urgent; }

  /// How many samples the history policy has replaced before they were taken.
  std::uint64_t replaced() const { return replaced_; }

  /// Queues a sample. `instance` is null just if the cache has no instances.
  Result<StoredSample*> store(ReaderInstance* instance, const IncomingChange& change) {
    const BufferPointer buffer = if_keepable(change.buffer);
    const auto sample = create_change(instance, change.payload.size(), buffer);
    if (!sample) return sample;
    label(**sample, change);
    if (buffer == nullptr) copy_bytes(change.payload, trailing_bytes(**sample));
    queue_.push_back(**sample);
    return sample;
  }

  ReaderInstance* find(const KeyHash& key) { return has_instances ? instances().find(key) : nullptr; }

  /// Whether the history policy would discard a sample of that instance and size.
  bool would_discard(const KeyHash& key, std::size_t payload_size) {
    const ReaderInstance* instance = find(key);
    const std::size_t of_instance = !has_instances        ? size()
                                    : instance != nullptr ? instance->changes.count
                                                          : 0;
    return ask_policy(of_instance, payload_size) == Admission::discard;
  }

  /// For a change that has only a hash.
  ReaderInstance* find_by_sent_hash(const KeyHash& sent) {
    ReaderInstance* found = nullptr;
    if (is_indexed()) {
      found = index_->find_by_foreign_hash(sent);
    } else if (has_foreign_hashes_) {
      instances().for_each([&](ReaderInstance& instance) {
        if (instance.foreign_hash == sent) found = &instance;
      });
    }
    return found != nullptr ? found : find(sent);
  }

  /// The caller fills in its key, then calls `add_sample` or `end_instance`.
  Result<ReaderInstance*> create(const KeyHash& key, std::size_t key_size) {
    make_room_for_instance();
    const auto instance = create_instance(key, key_size);
    if (instance) {
      (*instance)->key_size = static_cast<std::uint32_t>(key_size);
      (*instance)->notice.instance = *instance;
      (*instance)->foreign_hash = key;
    }
    return instance;
  }

  /// Makes the instance alive, and queues the sample if `keep` is set. An error may end the instance's life.
  /// `find_by_sent_hash` then knows it by `foreign_hash` too, which by default is the change's key hash.
  Result<> add_sample(ReaderInstance& instance, const void* writer, const IncomingChange& change, bool keep) {
    return add_sample(instance, writer, change, keep, change.key_hash);
  }

  Result<> add_sample(ReaderInstance& instance, const void* writer, const IncomingChange& change, bool keep,
                      const std::optional<KeyHash>& foreign_hash) {
    const bool was_registered = *place_of(instance, writer) != nullptr;
    Result<> added = was_registered ? Result<>{} : register_writer(instance, writer);
    if (added && keep) added = store(&instance, change).error();
    if (added) {
      revive(instance);
      if (foreign_hash && *foreign_hash != instance.hash) set_foreign_hash(instance, *foreign_hash);
      if (keep) instance.changes.newest->generations = instance.generations;
      if (!keep) note_idle(instance);
    } else {
      if (!was_registered) unregister(instance, writer);
      drop_if_unused(instance);
    }
    return added;
  }

  /// An instance has one such hash, the latest.
  void set_foreign_hash(ReaderInstance& instance, const KeyHash& hash) {
    if (instance.foreign_hash == hash) return;
    if (is_indexed()) index_->remove_foreign_hash(instance);
    instance.foreign_hash = hash;
    if (is_indexed()) index_->add_foreign_hash(instance);
    has_foreign_hashes_ = true;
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

  /// Unregisters everything of a writer that has gone. On the heap it is linear in that writer's instances
  /// alone.
  void forget(const void* writer, const Guid& guid) {
    if constexpr (!has_instances) return;
    IncomingChange unregistration;
    unregistration.writer = guid;
    unregistration.kind = ChangeKind::unregistered;
    const auto end = [&](ReaderInstance& instance) {
      if (*place_of(instance, writer) != nullptr) end_instance(instance, writer, unregistration);
    };
    is_indexed() ? index_->remove_writer(writer, end) : instances().for_each(end);
  }

  static bool is_notice(const StoredSample& sample) {
    return has_instances && &sample == &sample.instance->notice;
  }

  static bool is_selected(const StoredSample& sample, const Select& select) {
    return (select.notices || !is_notice(sample)) && has_selected_state(sample, select);
  }

  /// Whether it is selected, if notices are.
  static bool has_selected_state(const StoredSample& sample, const Select& select) {
    if (select.unread && sample.was_read) return false;
    if constexpr (!has_instances) return true;
    const ReaderInstance& instance = *sample.instance;
    return select.instance.value_or(instance.hash) == instance.hash &&
           select.instance_state.value_or(instance.state) == instance.state;
  }

  /// The user is about to see something of that instance.
  static void show(ReaderInstance& instance, Generations generations, SampleInfo& info) {
    info.is_new_instance = std::exchange(instance.is_new, false);
    info.disposed_generations = generations.disposed;
    info.no_writers_generations = generations.no_writers;
  }
  static SampleInfo show(StoredSample& sample) {
    SampleInfo info{sample.writer, sample.sequence_number, {}, {}};
    info.was_read = std::exchange(sample.was_read, true);
    if (has_timestamps && sample.has_timestamp) info.source_timestamp = Timestamp{sample.source_timestamp};
    if constexpr (has_instances) {
      ReaderInstance& instance = *sample.instance;
      info.instance = instance.hash;
      info.valid_data = !is_notice(sample);
      info.instance_state = info.valid_data ? instance.state : instance.noticed;
      show(instance, sample.generations, info);
    }
    return info;
  }

  /// The oldest that is selected. Notices that only `notices` keeps from being it are dropped. Linear in
  /// those passed over, which for one instance are its own.
  StoredSample* find_oldest(const Select& select) {
    const bool wants_notices = select.notices;

    if (has_instances && select.instance)
      return find_oldest_of(find(*select.instance), select, wants_notices);
    for (StoredSample* next = queue_.front(); next != nullptr;) {
      StoredSample& sample = *std::exchange(next, queue_.next(*next));
      if (!has_selected_state(sample, select)) continue;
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
    ReaderInstance* instance = sample.instance;
    dequeue(sample);
    if (!is_notice(sample)) destroy_change(sample);
    if (has_instances) drop_if_unused(*instance);
  }

  /// Like `remove`, but the payload of this sample stays until `take_back`.
  void lend(StoredSample& sample) {
    dequeue(sample);
    ++on_loan_;
    if (has_instances) drop_if_unused(*std::exchange(sample.instance, nullptr));
  }

  void take_back(StoredSample& sample) {
    --on_loan_;
    destroy_change(sample);
  }

  void drop_if_unused(ReaderInstance& instance) {
    if (!instance.is_idle()) return;
    if (instance.writers != nullptr) return note_idle(instance);
    tell(&InstanceObserver::on_instance_dropped, instance.hash);
    if (is_indexed() && has_foreign_hashes_) index_->remove_foreign_hash(instance);
    destroy_instance(instance);
  }

 private:
  friend Cache;
  using IndexedRegistration = InstanceIndex::IndexedRegistration;
  using IdleList = List<ReaderInstance, Idle>;

  struct InstanceLists {
    explicit InstanceLists(Pool& pool) : registrations{pool} {}
    Pool& registrations;
    /// Every idle instance is in one of these two. Some that are no longer idle are too, until they come to
    /// the front.
    IdleList idle_disposed;
    IdleList idle_alive;
    List<StoredSample> urgent_notices;
  };

  bool is_indexed() const { return index_ != nullptr; }

  static void label(StoredSample& sample, const IncomingChange& change) {
    sample.writer = change.writer;
    sample.sequence_number = change.sequence_number;
    sample.has_timestamp = change.source_timestamp.has_value();
    sample.source_timestamp = change.source_timestamp.value_or(Timestamp{});
    sample.was_read = false;
  }

  void announce(ReaderInstance& instance, InstanceState state, const IncomingChange& cause) {
    if (std::exchange(instance.state, state) == state) return;
    IdleList::remove(instance);
    label(instance.notice, cause);
    instance.notice.generations = instance.generations;
    instance.noticed = state;
    (notices_urgent_ ? lists_->urgent_notices : queue_).push_back(instance.notice);
    tell(&InstanceObserver::on_instance_ended, instance.hash);
  }

  static Registration** place_of(ReaderInstance& instance, const void* writer) {
    Registration** place = &instance.writers;
    while (*place != nullptr && (*place)->writer != writer) place = &(*place)->next;
    return place;
  }

  Result<> register_writer(ReaderInstance& instance, const void* writer) {
    Registration* added =
        is_indexed() ? create_indexed(instance, writer) : lists_->registrations.create<Registration>(0);
    if (added == nullptr) return Error::out_of_memory;
    *added = {writer, instance.writers};
    instance.writers = added;
    return {};
  }

  Registration* create_indexed(ReaderInstance& instance, const void* writer) {
    auto* added = lists_->registrations.create<IndexedRegistration>(0);
    if (added == nullptr) return nullptr;
    added->writer = writer;
    added->instance = &instance;
    if (index_->add(*added)) return added;
    lists_->registrations.destroy(added);
    return nullptr;
  }

  void unregister(ReaderInstance& instance, const void* writer) {
    Registration** place = place_of(instance, writer);
    if (*place == nullptr) return;
    Registration* removed = std::exchange(*place, (*place)->next);
    is_indexed() ? lists_->registrations.destroy(static_cast<IndexedRegistration*>(removed))
                 : lists_->registrations.destroy(removed);
  }

  /// An instance that is listed keeps its place, so that a sample touches no other instance.
  void note_idle(ReaderInstance& instance) {
    instance.is_recent = instance.linked();
    (instance.state == InstanceState::disposed ? lists_->idle_disposed : lists_->idle_alive)
        .push_back_once(instance);
  }

  /// A limit that the user chose refuses new keys, as DDS says. The default one must not, since no sample may
  /// be lost to keys that are only written once.
  void make_room_for_instance() {
    const std::size_t count = instance_count();
    const std::size_t most = limits().max_instances;
    if (count >= std::min(most, forgets_disposed_beyond) && forget_one(lists_->idle_disposed)) return;
    if (is_hosted && most == default_max_instances &&
        count >= (remembers_instances_ ? most : forgets_alive_beyond) && forget_one(lists_->idle_alive)) {
      forgotten_ = forgotten_ + 1;
    }
  }

  /// The second-chance algorithm, which approximates least recently used in amortized constant time.
  bool forget_one(IdleList& list) {
    while (ReaderInstance* instance = list.pop_front()) {
      if (!instance->is_idle()) continue;
      if (std::exchange(instance->is_recent, false)) {
        list.push_back(*instance);
        continue;
      }
      while (instance->writers != nullptr) unregister(*instance, instance->writers->writer);
      drop_if_unused(*instance);
      return true;
    }
    return false;
  }

  static void revive(ReaderInstance& instance) {
    if (instance.state == InstanceState::alive) return;
    ++(instance.state == InstanceState::disposed ? instance.generations.disposed
                                                 : instance.generations.no_writers);
    IdleList::remove(instance);
    instance.state = InstanceState::alive;
    instance.is_new = true;
  }

  StoredSample* find_oldest_of(ReaderInstance* instance, const Select& select, bool wants_notices) {
    if (instance == nullptr) return nullptr;
    StoredSample* sample = instance->changes.oldest;
    while (sample != nullptr && !has_selected_state(*sample, select)) sample = sample->next_of_instance;
    StoredSample& notice = instance->notice;
    if (!notice.linked() || notices_urgent_ || !has_selected_state(notice, select)) return sample;
    // The notice comes before the samples of later generations.
    const auto age = [](Generations of) { return of.disposed + of.no_writers; };
    if (sample != nullptr && age(sample->generations) <= age(notice.generations)) return sample;
    if (wants_notices) return &notice;
    remove(notice);
    return sample;
  }

  void dequeue(StoredSample& sample) {
    if (&sample == next_to_read_) next_to_read_ = queue_.next(sample);
    sample.unlink();
    if (is_notice(sample)) return;
    changes_of(sample.instance).remove(sample);
    if (has_features && sample.expires)
      std::launder(reinterpret_cast<Expiry*>(annex_of(sample) + expiry_offset_))->unlink();
  }

  /// Drops a sample for the history policy, and leaves its instance in place.
  void replace(StoredSample& sample) {
    ++replaced_;
    dequeue(sample);
    destroy_change(sample);
  }

  void tell(void (InstanceObserver::*event)(const KeyHash&), const KeyHash& instance) {
    for (InstanceObserver* observer = observers_; observer != nullptr; observer = observer->next_observer)
      (observer->*event)(instance);
  }

  [[no_unique_address]] IfAnyEnabled<feature_capabilities, InstanceObserver*> observers_{};
  [[no_unique_address]] IfAnyEnabled<feature_capabilities, std::size_t> expiry_offset_{};
  std::size_t on_loan_ = 0;
  [[no_unique_address]] OnlyWith<Capability::keys, InstanceLists> lists_;
  [[no_unique_address]] IfEnabled<Capability::hosted, InstanceIndex*> index_;
  List<StoredSample> queue_;

  StoredSample* next_to_read_ = nullptr;
  std::uint64_t replaced_ = 0;
  [[no_unique_address]] IfEnabled<Capability::hosted, std::uint32_t> forgotten_{};
  [[no_unique_address]] IfEnabled<Capability::keys, bool> remembers_instances_{};
  [[no_unique_address]] IfEnabled<Capability::keys, bool> notices_urgent_{};
  [[no_unique_address]] IfEnabled<Capability::keys, bool> has_foreign_hashes_{};
};

}  // namespace rtpskit::detail
