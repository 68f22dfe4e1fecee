#pragma once

// Exclusive OWNERSHIP (DDS 1.4 §2.2.3.9, §2.2.3.10). A writer only announces its strength. Each reader
// records the owner of each instance, and hides the changes of weaker writers.

#include <rtpskit/endpoint/composition.hpp>
#include <rtpskit/history/instance_table.hpp>

namespace rtpskit {

/// A reader gets each instance only from its strongest writer. The owner loses an instance when it
/// unregisters it, is unmatched, loses its liveliness or misses the reader's deadline. The next writer to
/// write then takes over.
struct Ownership {
  /// A writer's strength. Between equal strengths the lower GUID wins, so all readers agree.
  std::int32_t strength = 0;
  /// The kind, which must be the same in a writer and its readers.
  OwnershipKind kind = OwnershipKind::exclusive;

  /// @cond INTERNAL
  template <class Traits>
  class InWriter final : detail::WriterPart {
    RTPSKIT_REQUIRE(features, Traits);

   public:
    InWriter(detail::WriterHost host, const WriterOptions& /*options*/, const Ownership& settings)
        : strength_{settings.strength}, kind_{settings.kind} {
      host.add(*this);
    }

   private:
    void describe(EndpointData& data) const override {
      data.qos.ownership = kind_;
      data.qos.ownership_strength = strength_;
    }

    std::int32_t strength_;
    OwnershipKind kind_;
  };

  template <class Traits>
  class InReader final : detail::ReaderPart, detail::InstanceObserver {
    RTPSKIT_REQUIRE(features, Traits);

    struct State : detail::Link<> {
      const detail::Proxy* owner = nullptr;
      Instant heard;
    };
    using Table = detail::InstanceTableOf<State, Traits>;

   public:
    struct PerMatch {
      std::int32_t strength = 0;
      detail::List<State> owned;
    };

    InReader(detail::ReaderHost host, const ReaderOptions& /*options*/, const Ownership& settings)
        : host_{host}, writers_{host.machine()}, kind_{settings.kind} {
      host.add(*this);
      host.cache()->add(*this);
    }

   private:
    void describe(EndpointData& data) const override { data.qos.ownership = kind_; }
    void on_open() override { deadline_ = host_.endpoint().description().qos.deadline; }
    void on_match(detail::Proxy& writer, const EndpointData& remote, bool is_new) override {
      (is_new ? writers_.emplace(writer) : writers_[writer]).strength = remote.qos.ownership_strength;
    }

    bool admits(const detail::Candidate& candidate) const override {
      const auto* state = owners_.find(candidate.instance);
      if (state == nullptr || state->owner == &candidate.writer || state->owner->is_lapsed ||
          detail::after(state->heard, deadline_) <= candidate.now)
        return true;
      if (candidate.writer.is_lapsed || candidate.writer.departed) return false;
      const std::int32_t challenger = writers_[candidate.writer].strength;
      const std::int32_t holder = writers_[*state->owner].strength;
      return challenger != holder ? challenger > holder : candidate.writer.guid() < state->owner->guid();
    }

    void on_accepted(const detail::Candidate& candidate, detail::StoredSample* /*stored*/) override {
      if (kind_ == OwnershipKind::shared) return;
      if (!owners_.has_room_for(candidate.instance)) {
        // Make room by forgetting the instances that are not in the history, since filters hid all their
        // samples.
        owners_.for_each([&](auto& state) {
          if (host_.cache()->find(state.instance) == nullptr) owners_.erase(state);
        });
      }
      note(candidate);
    }

    /// The owner is the owner even while a filter hides what it writes.
    void on_hidden(const detail::Candidate& candidate, bool /*by_this_part*/) override {
      if (kind_ == OwnershipKind::exclusive && admits(candidate)) note(candidate);
    }

    void note(const detail::Candidate& candidate) {
      if (!detail::unregisters(candidate.change.kind) && !candidate.writer.is_lapsed &&
          !candidate.writer.departed) {
        State* state = owners_.find_or_add(candidate.instance);
        if (state == nullptr) return;
        if (std::exchange(state->owner, &candidate.writer) != &candidate.writer)
          writers_[candidate.writer].owned.push_back(*state);
        state->heard = candidate.now;
      } else if (auto* state = owners_.find(candidate.instance);
                 state != nullptr && state->owner == &candidate.writer) {
        owners_.erase(*state);
      }
    }

    void disown(detail::Proxy& writer) {
      while (State* state = writers_[writer].owned.front())
        owners_.erase(static_cast<typename Table::Entry&>(*state));
    }

    void on_unmatch(detail::Proxy& writer) override { disown(writer); }
    void on_release(detail::Proxy& writer) override { disown(writer); }
    void on_instance_dropped(const KeyHash& instance) override { owners_.erase(instance); }

    detail::ReaderHost host_;
    detail::Annex<PerMatch> writers_;
    Table owners_;
    Duration deadline_ = infinite;
    OwnershipKind kind_;
  };
  /// @endcond
};

}  // namespace rtpskit
