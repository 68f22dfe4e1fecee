#pragma once

#include <rtpskit/endpoint/composition.hpp>
#include <rtpskit/features/instance_table.hpp>

namespace rtpskit {

/// A reader shows each instance from its strongest writer alone. The owner loses it by unregistering it,
/// leaving, losing its liveliness or missing the reader's deadline, and then the next writer to write takes
/// over.
struct Ownership {
  /// Of a writer. Between equals the lower GUID wins, so all readers agree.
  std::int32_t strength = 0;
  OwnershipKind kind = OwnershipKind::exclusive;

  template <class Shape>
  class InWriter final : WriterPart {
   public:
    InWriter(WriterHost host, const WriterOptions& /*options*/, const Ownership& settings)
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

  template <class Shape>
  class InReader final : ReaderPart, CacheObserver {
   public:
    using PerMatch = std::int32_t;

    InReader(ReaderHost host, const ReaderOptions& /*options*/, const Ownership& settings)
        : host_{host}, strengths_{host.machine()}, kind_{settings.kind} {
      host.add(*this);
      host.cache()->add(*this);
    }

   private:
    struct State {
      const Proxy* owner = nullptr;
      Instant heard;
    };

    void describe(EndpointData& data) const override { data.qos.ownership = kind_; }
    void on_open() override { deadline_ = host_.endpoint().description().qos.deadline; }
    void on_match(Proxy& writer, const EndpointData& remote, bool /*is_new*/) override {
      strengths_.emplace(writer, remote.qos.ownership_strength);
    }

    bool admits(const Candidate& candidate) const override {
      const auto* state = owners_.find(candidate.instance);
      if (state == nullptr || state->owner == &candidate.writer ||
          after(state->heard, deadline_) <= candidate.now)
        return true;
      if (candidate.writer.is_lapsed) return false;
      const std::int32_t challenger = strengths_[candidate.writer];
      const std::int32_t holder = strengths_[*state->owner];
      return challenger != holder ? challenger > holder : candidate.writer.guid() < state->owner->guid();
    }

    void on_accepted(const Candidate& candidate, StoredSample* /*stored*/) override {
      if (kind_ == OwnershipKind::shared) return;
      if (!owners_.has_room_for(candidate.instance)) {
        // Those that only hidden samples have named give way.
        owners_.for_each([&](auto& state) {
          if (host_.cache()->find(state.instance) == nullptr) owners_.erase(state);
        });
      }
      note(candidate);
    }

    /// The owner is the owner even while a filter hides what it writes.
    void on_not_shown(const Candidate& candidate) override {
      if (kind_ == OwnershipKind::exclusive && admits(candidate)) note(candidate);
    }

    void note(const Candidate& candidate) {
      if (!unregisters(candidate.change.kind) && !candidate.writer.is_lapsed) {
        if (State* state = owners_.find_or_add(candidate.instance))
          *state = {&candidate.writer, candidate.now};
      } else if (auto* state = owners_.find(candidate.instance);
                 state != nullptr && state->owner == &candidate.writer) {
        owners_.erase(*state);
      }
    }

    void on_writer_lapsed(Proxy& writer) override {
      owners_.for_each([&](auto& state) {
        if (state.owner == &writer) owners_.erase(state);
      });
    }

    void on_release(Proxy& writer) override { on_writer_lapsed(writer); }
    void on_instance_dropped(const KeyHash& instance) override { owners_.erase(instance); }

    ReaderHost host_;
    Annex<PerMatch> strengths_;
    InstanceTableOf<State, Shape> owners_;
    Duration deadline_ = infinite;
    OwnershipKind kind_;
  };
};

}  // namespace rtpskit
