#pragma once

// The TIME_BASED_FILTER QoS (DDS 1.4 §2.2.3.12). A reader records when it last delivered each instance, and
// hides the samples that follow too soon. A reliable reader keeps the newest hidden sample, and delivers it
// when the separation ends. A writer applies the same rule for best-effort readers, to save bandwidth.

#include <rtpskit/features/writer_filter.hpp>
#include <rtpskit/history/instance_table.hpp>

namespace rtpskit {

namespace detail {

/// Whether two samples are far enough apart. Writer and reader both compare source timestamps, so the reader
/// accepts whatever the writer has let through, however the network delays it. A clock that was set back must
/// not silence the instance.
constexpr bool are_apart(Timestamp earlier, Timestamp later, Duration separation) {
  return later < earlier || later - earlier >= separation;
}

/// One reader's time filter, as a writer evaluates it. `WriterFilter` describes the members.
template <class Traits>
class SeparationPredicate {
 public:
  /// A reliable reader must get the last sample of each instance. Which sample is the last is known only
  /// later, and a sample cannot be sent after its GAP, so the writer does not filter for such a reader.
  bool configure(const EndpointData& reader, const VendorQuirks& /*quirks*/) {
    separation_ = reader.qos.minimum_separation;
    return separation_ > Duration::zero() && reader.qos.reliability != ReliabilityKind::reliable;
  }

  /// Without a wall clock, or without room for the instance, it leaves the filtering to the reader.
  bool passes(const CacheChange& change, const void* /*sample*/) {
    const KeyHash& instance = change.key();
    if (change.kind != ChangeKind::alive) passed_.erase(instance);
    if (change.kind != ChangeKind::alive || !change.has_timestamp) return true;
    State* last = passed_.find(instance);
    if (last != nullptr && !are_apart(last->time, change.source_timestamp, separation_)) return false;
    if (last == nullptr && passed_.size() < max_instances) last = passed_.find_or_add(instance);
    if (last != nullptr) last->time = change.source_timestamp;
    return true;
  }

 private:
  struct State {
    Timestamp time;
  };

  /// Keys that are never unregistered must not take memory without end.
  static constexpr std::size_t max_instances = std::size_t{1} << 17U;

  InstanceTableOf<State, Traits> passed_;
  Duration separation_{0};
};

}  // namespace detail

/// A reader gets at most one sample of each instance in every `minimum_separation`. A reliable reader gets
/// the newest of the others when the separation ends, as DDS prescribes. A best-effort reader is not even
/// sent them by a stateful writer that has the feature.
struct TimeFilter {
  /// The shortest time between two samples of an instance. It must not exceed the reader's deadline, and a
  /// writer must leave it zero.
  Duration minimum_separation{0};

  /// @cond INTERNAL
  template <class Traits>
  class InWriter final : public detail::WriterFilter<detail::SeparationPredicate<Traits>> {
    RTPSKIT_REQUIRE(filters, Traits);

   public:
    InWriter(detail::WriterHost host, const WriterOptions& /*options*/, const TimeFilter& settings)
        : InWriter::WriterFilter{host, settings.minimum_separation != Duration::zero()} {}
  };

  template <class Traits>
  class InReader;
  /// @endcond
};

/// @cond INTERNAL
template <class Traits>
class TimeFilter::InReader final : detail::ReaderPart, detail::InstanceObserver, detail::ChangeSource {
  RTPSKIT_REQUIRE(filters, Traits);

  struct OfWriter;

  /// An instance's last delivered sample. The entry is in `separating_`, in `due_`, or in neither.
  struct State : detail::Link<>, detail::Link<OfWriter> {
    Guid writer;
    std::optional<Timestamp> written;
    Instant shown_at;
    /// The newest sample that was hidden since, and its writer.
    detail::HeldChange* pending = nullptr;
    detail::Proxy* pending_from = nullptr;
  };
  using Table = detail::InstanceTableOf<State, Traits>;

 public:
  struct PerMatch : detail::Link<> {
    const detail::Proxy* proxy = nullptr;
    detail::List<State, OfWriter> pending;
  };

  InReader(detail::ReaderHost host, const ReaderOptions& options, const TimeFilter& settings)
      : host_{host},
        writers_{host.machine()},
        separation_{settings.minimum_separation},
        max_pending_bytes_{options.max_reorder_bytes} {
    host.add(*this);
    host.cache()->add(*this);
  }
  InReader(const InReader&) = delete;
  InReader& operator=(const InReader&) = delete;
  ~InReader() { pool_.destroy(replayed_); }

 private:
  void describe(EndpointData& data) const override { data.qos.minimum_separation = separation_; }

  void on_match(detail::Proxy& writer, const EndpointData& /*remote*/, bool is_new) override {
    if (!is_new) return;
    PerMatch& added = writers_.emplace(writer);
    added.proxy = &writer;
    matched_.push_back(added);
    // What is missing from a writer that withholds nothing is lost.
    const bool sends_all = writer.peer->quirks->ignores_time_filter_of_reliable_readers;
    if (separation_ > Duration::zero() && !sends_all) host_.machine().expect_gaps();
  }

  void on_release(detail::Proxy& writer) override {
    while (State* state = writers_[writer].pending.front()) pool_.destroy(take_pending(*state));
    std::destroy_at(&writers_[writer]);
  }

  bool is_replayed(const detail::Candidate& candidate) const {
    return replayed_ != nullptr && &candidate.change == &replayed_->change;
  }

  /// The clocks of two writers need not agree, so their samples are compared by time of arrival.
  bool admits(const detail::Candidate& candidate) const override {
    const detail::IncomingChange& change = candidate.change;
    const State* last = change.kind == ChangeKind::alive ? shown_.find(candidate.instance) : nullptr;
    if (last == nullptr || is_replayed(candidate)) return true;
    // There is no room to keep this sample, and it may be the last, so it is delivered early.
    if (last->pending == nullptr && pending_bytes_ > max_pending_bytes_) return true;
    if (last->writer != change.writer || !last->written || !change.source_timestamp)
      return candidate.now - last->shown_at >= separation_;
    return detail::are_apart(*last->written, *change.source_timestamp, separation_);
  }

  void on_hidden(const detail::Candidate& candidate, bool by_this_part) override {
    if (!by_this_part || !host_.machine().is_reliable() || !host_.others_admit(*this, candidate)) return;
    State& state = *shown_.find(candidate.instance);
    pool_.destroy(take_pending(state));
    detail::HeldChange* copy = detail::HeldChange::copy_of(pool_, candidate.change);
    if (copy == nullptr) return;
    set_pending(state, candidate.writer, *copy);
  }

  void on_accepted(const detail::Candidate& candidate, detail::StoredSample* /*stored*/) override {
    if (candidate.change.kind != ChangeKind::alive || separation_ == Duration::zero()) return;
    State* last = shown_.find_or_add(candidate.instance);
    if (last == nullptr) return;
    pool_.destroy(take_pending(*last));
    last->writer = candidate.change.writer;
    // A sample that has waited was written long before it is shown, so the next separation goes by arrival.
    last->written = is_replayed(candidate) ? std::nullopt : candidate.change.source_timestamp;
    last->shown_at = candidate.now;
    if (!host_.machine().is_reliable()) return;
    if (separating_.empty()) host_.wake();
    separating_.push_back(*last);
  }

  /// A writer's pending sample is delivered before its unregistration. A disposal supersedes the sample.
  bool delays_end(const detail::Candidate& candidate) override {
    State* state = shown_.find(candidate.instance);
    if (state == nullptr || state->pending_from != &candidate.writer ||
        detail::disposes(candidate.change.kind))
      return false;
    due_.push_back(*state);
    return has_delayed_end_ = true;
  }

  void on_instance_ended(const KeyHash& instance) override {
    auto* state = shown_.find(instance);
    if (state == nullptr) return;
    pool_.destroy(take_pending(*state));
    shown_.erase(*state);
  }

  void on_instance_dropped(const KeyHash& instance) override { on_instance_ended(instance); }

  void set_pending(State& state, detail::Proxy& from, detail::HeldChange& held) {
    state.pending = &held;
    state.pending_from = &from;
    pending_bytes_ += sizeof(detail::HeldChange) + held.change.payload.size();
    writers_[from].pending.push_back(state);
    due_.push_back_once(state);
  }

  /// Removes and returns an instance's pending sample, or null.
  detail::HeldChange* take_pending(State& state) {
    if (state.pending != nullptr)
      pending_bytes_ -= sizeof(detail::HeldChange) + state.pending->change.payload.size();
    detail::List<State, OfWriter>::remove(state);
    state.pending_from = nullptr;
    return std::exchange(state.pending, nullptr);
  }

  Instant after_machine(detail::MessageSink& /*sink*/, Instant now) override {
    while (State* state = separating_.front()) {
      if (const Instant end = detail::after(state->shown_at, separation_); end > now) return end;
      detail::List<State>::remove(*state);
      if (state->pending == nullptr) continue;
      due_.push_back(*state);
      host_.note_events();
    }
    return never;
  }

  /// The samples of a writer that has left cannot wait, since its proxy is about to go.
  State* next_to_show() {
    const auto is_leaving = [](const PerMatch& writer) {
      return writer.proxy->departed && !writer.pending.empty();
    };
    if (const PerMatch* leaving = host_.machine().has_departed() ? matched_.find_if(is_leaving) : nullptr)
      return leaving->pending.front();
    while (!due_.empty() && due_.front()->pending == nullptr) due_.pop_front();
    return lacks_room_ ? nullptr : due_.front();
  }

  bool report_one() override {
    // A callback may have been reading the last replayed sample until now.
    pool_.destroy(std::exchange(replayed_, nullptr));
    State* state = next_to_show();
    if (state == nullptr) {
      if (!due_.empty() || !std::exchange(has_delayed_end_, false)) return false;
      host_.resume();
      return true;
    }
    detail::Proxy& from = *state->pending_from;
    replayed_instance_ = static_cast<typename Table::Entry&>(*state).instance;
    replayed_ = take_pending(*state);
    host_.replay(from, replayed_->change, *this, from.departed);
    return true;
  }

  bool postpone(detail::Proxy& from, const detail::IncomingChange& /*change*/) override {
    State* state = from.departed ? nullptr : shown_.find(replayed_instance_);
    if (state == nullptr) return false;
    set_pending(*state, from, *std::exchange(replayed_, nullptr));
    return lacks_room_ = true;
  }

  void on_room() override {
    if (std::exchange(lacks_room_, false)) host_.note_events();
  }

  detail::ReaderHost host_;
  detail::Annex<PerMatch> writers_;
  detail::List<PerMatch> matched_;
  detail::PoolIn<typename Traits::Storage, detail::HeldChange, Traits::instances + 1, Traits::sample_bytes>
      pool_;
  Table shown_;
  /// The instances whose separation is running, in the order in which it ends.
  detail::List<State> separating_;
  /// The instances whose pending sample is delivered as soon as the history has room.
  detail::List<State> due_;
  detail::HeldChange* replayed_ = nullptr;
  KeyHash replayed_instance_;
  Duration separation_;
  std::size_t pending_bytes_ = 0;
  std::size_t max_pending_bytes_;
  bool lacks_room_ = false;
  bool has_delayed_end_ = false;
};
/// @endcond

}  // namespace rtpskit
