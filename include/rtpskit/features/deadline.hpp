#pragma once

// The DEADLINE QoS (DDS 1.4 §2.2.3.7). All instances of an endpoint have the same period, so a list in order
// of renewal is also in order of expiry, and one timer for its head covers them all.

#include <rtpskit/endpoint/composition.hpp>
#include <rtpskit/history/instance_table.hpp>

namespace rtpskit {

/// A period in which an instance had no sample.
struct DeadlineMissed {
  /// The instance that missed its deadline.
  KeyHash instance;
  /// The deadlines that all instances have missed since the endpoint was made.
  std::uint64_t total = 0;
};

namespace detail {

/// Watches each instance from its first sample until it ends. Renewing one takes constant time.
template <class Traits, class Part>
class DeadlineWatch : protected Part {
 public:
  /// Sets `function(const DeadlineMissed&)`, which is called once for each period in which an instance had no
  /// sample.
  template <class Function>
  void on_missed(Function function) {
    on_missed_.template assign<!Traits::Storage::is_fixed>(std::move(function));
  }

  /// Returns how many deadlines have been missed, whether or not a callback was set.
  std::uint64_t missed() const { return missed_; }

 protected:
  struct State : Link<> {
    Instant due;
  };
  using Table = InstanceTableOf<State, Traits>;

  DeadlineWatch(const EndpointHost& host, Duration period) : host_{host}, period_{period} {}
  ~DeadlineWatch() = default;

  bool is_active() const { return period_ != infinite; }

  void renew(const KeyHash& instance, Instant now) {
    auto* entry = is_active() ? table_.find_or_add(instance) : nullptr;
    if (entry == nullptr) return;
    if (by_due_.empty()) host_.wake();
    schedule(*entry, now);
  }

  Table table_;

 private:
  void describe(EndpointData& data) const final { data.qos.deadline = period_; }

  /// Moves an instance to the end of the list, since no other can be due later.
  void schedule(State& state, Instant now) {
    state.due = after(now, period_);
    by_due_.push_back(state);
  }

  Instant after_machine(MessageSink& /*sink*/, Instant now) final {
    if (by_due_.empty()) return never;
    if (by_due_.front()->due > now) return by_due_.front()->due;
    now_ = now;
    host_.note_events();
    return never;
  }

  bool report_one() final {
    if (by_due_.empty() || by_due_.front()->due > now_) return false;
    auto& late = static_cast<typename Table::Entry&>(*by_due_.front());
    schedule(late, host_.dispatcher()->recent_time());
    host_.wake();
    on_missed_({late.instance, ++missed_});
    return true;
  }

  EndpointHost host_;
  Duration period_;
  List<State> by_due_;
  /// When a deadline was last seen to have passed.
  Instant now_ = long_ago;
  std::uint64_t missed_ = 0;
  Callback<const DeadlineMissed&> on_missed_;
};

}  // namespace detail

/// A writer promises, and a reader expects, a sample of each instance in every period.
struct Deadline {
  /// The longest time between two samples of an instance. A writer's must not exceed its reader's.
  Duration period = infinite;

  /// What a writer's `feature<Deadline>()` returns.
  template <class Traits>
  class InWriter final : public detail::DeadlineWatch<Traits, detail::WriterPart> {
    RTPSKIT_REQUIRE(features, Traits);

   public:
    /// @cond INTERNAL
    InWriter(detail::WriterHost host, const WriterOptions& /*options*/, const Deadline& settings)
        : InWriter::DeadlineWatch{host, settings.period} {
      host.add(*this);
    }
    /// @endcond

   private:
    /// The history may have forgotten an instance that is still watched.
    Error check_write(ChangeKind kind, const KeyHash& instance, const void* /*sample*/) override {
      return kind != ChangeKind::alive || this->table_.has_room_for(instance) ? Error::none
                                                                              : Error::too_many_instances;
    }

    void on_write(detail::CacheChange& change, const void* /*sample*/, Instant now) override {
      if (change.kind == ChangeKind::alive && !change.is_marker()) this->renew(change.key(), now);
      if (change.kind != ChangeKind::alive) this->table_.erase(change.key());
    }
  };

  /// What a reader's `feature<Deadline>()` returns.
  template <class Traits>
  class InReader final : public detail::DeadlineWatch<Traits, detail::ReaderPart>, detail::InstanceObserver {
    RTPSKIT_REQUIRE(features, Traits);

   public:
    /// @cond INTERNAL
    InReader(detail::ReaderHost host, const ReaderOptions& /*options*/, const Deadline& settings)
        : InReader::DeadlineWatch{host, settings.period} {
      host.add(*this);
      host.cache()->add(*this);
    }
    /// @endcond

   private:
    void on_accepted(const detail::Candidate& candidate, detail::StoredSample* /*stored*/) override {
      if (candidate.sample != nullptr) this->renew(candidate.instance, candidate.now);
    }

    void on_instance_ended(const KeyHash& instance) override { this->table_.erase(instance); }
    void on_instance_dropped(const KeyHash& instance) override { this->table_.erase(instance); }
  };
};

}  // namespace rtpskit
