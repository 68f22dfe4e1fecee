#pragma once

#include "cast.hpp"

namespace simulator {

/// An empty HEARTBEAT or a GAP may be all that tells of an endpoint's end, and not every personality heeds
/// those.
inline bool may_miss_end(const Actor& survivor, const Actor& gone) {
  const Personality& as = survivor.member->plan.as;
  return gone.member->is_alive &&
         (as.ignores_empty_heartbeat || as.vendor == rtpskit::VendorId::embedded_rtps);
}

/// Who must be served, among those that are alive. Nothing is promised to those that a fixed table has no
/// room for, and nothing says which those are.
class Service {
 public:
  explicit Service(const Cast& cast) {
    for (const Member* member : cast.residents) members_ += member != nullptr ? 1 : 0;
    std::vector<Ends> ended;
    for (const Actor& writer : cast.actors) {
      for (const Actor& reader : cast.actors) {
        if (!writer.member->is_alive || !reader.member->is_alive || !should_match(writer, reader)) continue;
        if (writer.is_alive && reader.is_alive) {
          pairs_.emplace_back(&writer, &reader);
          count(writer, reader);
          count(reader, writer);
        } else if (writer.is_alive != reader.is_alive && writer.member != reader.member) {
          ended.push_back(writer.is_alive ? Ends{&writer, &reader} : Ends{&reader, &writer});
        }
      }
    }
    // A stale match takes room too, and so may cause others.
    for (std::size_t before = SIZE_MAX; std::exchange(before, stale_.size()) != stale_.size();) {
      for (const auto& [alive, gone] : ended) {
        if (may_shut_out(*gone->member, *alive->member) && stale_.emplace(alive, gone).second)
          count(*alive, *gone);
      }
    }
    // So does the match with an endpoint whose end was missed.
    for (const auto& [alive, gone] : ended) {
      const Side& side =
          alive->plan.writes ? pair_of(*alive, *gone).at_writer : pair_of(*gone, *alive).at_reader;
      if (side.is_matched && may_miss_end(*alive, *gone) && !stale_.contains({alive, gone}))
        matches_.insert(alive);
    }
  }

  /// Its peers take turns.
  bool is_crowded(const Member& member) const { return member.plan.is_fixed && members_ > fixed_peers + 1; }

  bool is_served(const Actor& writer, const Actor& reader) const {
    if (is_full(writer) || is_full(reader)) return false;
    return writer.member == reader.member ||
           (!may_shut_out(*writer.member, *reader.member) && !may_shut_out(*reader.member, *writer.member));
  }

  bool serves_all(const Actor& writer) const {
    return std::ranges::none_of(stale_, [&](const Ends& ends) { return ends.first == &writer; }) &&
           std::ranges::all_of(pairs_, [&](const Ends& ends) {
             return ends.first != &writer || is_served(writer, *ends.second);
           });
  }

  /// A fixed participant does not acknowledge the announcement of an endpoint that it has no room to match.
  bool may_withhold(const Member& member, const Member& peer, bool of_writers) const {
    return member.plan.is_fixed && std::ranges::any_of(pairs_, [&](const Ends& ends) {
             const auto [own, other] = of_writers ? Ends{ends.second, ends.first} : ends;
             return own->member == &member && other->member == &peer && is_full(*own);
           });
  }

  /// One of them is gone, and its participant may have no room to tell the other.
  bool may_be_stale(const Actor& writer, const Actor& reader) const {
    return stale_.contains({&writer, &reader}) || stale_.contains({&reader, &writer});
  }

 private:
  using Ends = std::pair<const Actor*, const Actor*>;

  void count(const Actor& actor, const Actor& remote) {
    matches_.insert(&actor);
    if (actor.member != remote.member) partners_[actor.member].insert(remote.member);
  }

  bool is_full(const Actor& actor) const { return matches_.count(&actor) > actor.plan.room().matches; }

  /// Other partners may fill its table, or the turns of the two may never meet.
  bool may_shut_out(const Member& member, const Member& peer) const {
    if (!is_crowded(member)) return false;
    const auto found = partners_.find(&member);
    return is_crowded(peer) ||
           (found != partners_.end() && found->second.size() - found->second.count(&peer) >= fixed_peers);
  }

  std::size_t members_ = 0;
  /// The writer comes first.
  std::vector<Ends> pairs_;
  /// The one that is alive comes first.
  std::set<Ends> stale_;
  std::multiset<const Actor*> matches_;
  std::map<const Member*, std::set<const Member*>> partners_;
};

}  // namespace simulator
