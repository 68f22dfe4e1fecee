#pragma once

#include <algorithm>
#include <deque>
#include <map>
#include <set>
#include <span>
#include <string>
#include "random.hpp"
#include "subjects.hpp"

/// The simulator's own record of who exists, what was written, and what the callbacks have said. Nothing is
/// ever removed from it.
namespace simulator {

struct Actor;

/// A poll reads the clock anew only when its callbacks have taken this long.
inline constexpr Duration time_slice = 10ms;

/// One life of a participant.
struct Member {
  std::uint32_t id = 0;
  std::uint32_t host = 0;
  ParticipantPlan plan;
  std::string name;
  GuidPrefix prefix;
  std::unique_ptr<AnyParticipant> participant;
  /// Those that are alive.
  std::vector<Actor*> actors;
  std::size_t actors_made = 0;
  Instant started_at;
  bool is_alive = true;
  bool is_paused = false;
  /// Its program works, but does not run its loop.
  bool is_busy = false;
  /// Its program is inside a call that runs no callback.
  bool is_in_call = false;
  bool said_farewell = false;
  /// Until then it may have been unable to run or to send.
  Instant hindered_until = rtpskit::detail::long_ago;
  /// When a call or a slow callback last ended, which may have kept discovery from reporting at once.
  Instant reports_held_until = rtpskit::detail::long_ago;
  /// Until then its socket is or was full.
  Instant refused_until = rtpskit::detail::long_ago;
  /// The members that it has reported, and not lost.
  std::set<std::uint32_t> known;
  /// When it last read a datagram, and how many it read at that instant.
  Instant last_read;
  std::size_t read_at_once = 0;
  /// When a datagram last came from each member.
  std::map<std::uint32_t, Instant> last_heard;
  /// How often each has been silent for as long as its lease, and when that last ended.
  std::map<std::uint32_t, std::uint32_t> silences;
  std::map<std::uint32_t, Instant> silence_ended;
  /// When it has last taken the lease of each for expired.
  std::map<std::uint32_t, Instant> lease_expired;
  /// When it has last given up on each for not answering.
  std::map<std::uint32_t, Instant> found_unanswering;
  /// How often it has lost a participant that had not said farewell.
  std::uint32_t losses = 0;
  /// Its table has been full, so its peers take turns for a while.
  bool has_displaced = false;
  /// When each last acknowledged all that it had been sent.
  std::map<std::uint32_t, Instant> last_answer;

  /// Whether its callbacks may be yet to hear of something that has happened by `now`.
  bool may_owe_reports(Instant now) const { return is_in_call || (!is_paused && hindered_until >= now); }
};

struct Change {
  Act act = Act::write;
  std::uint32_t key = 0;
  std::uint32_t filling = 0;
  /// When the write was called.
  std::optional<Timestamp> timestamp;
  Instant time;
  /// When it returned.
  Instant returned = rtpskit::never;
  /// At least its first fragment has been sent. A reader may reject it as too large then.
  bool has_begun = false;
  /// One bit for each host to which its last byte has been sent.
  std::uint32_t sent_to = 0;

  bool has_left_for(const Member& member) const { return (sent_to >> member.host & 1U) != 0; }
};

/// One end's view of a pair.
struct Side {
  bool is_matched = false;
  Instant since;
  /// The writer's last number when the match was reported.
  std::uint64_t matched_after = 0;
  std::uint32_t endings = 0;
};

/// A writer and a reader that have had to do with each other.
struct Pair {
  Side at_writer;
  Side at_reader;
  std::vector<bool> shown;
  std::uint64_t shown_count = 0;
  std::uint64_t last_shown = 0;
  /// The highest number that was sent to the reader by name, and that the writer has heard acknowledged.
  std::uint64_t highest_sent = 0;
  std::uint64_t highest_acknowledged = 0;
  /// The reader has stopped waiting for what is missing below this, since it had lost the writer.
  std::uint64_t given_up_below = 0;
  /// The highest number that has reached the reader, and is too large for it.
  std::uint64_t highest_rejected = 0;
  /// How many of `at_reader.endings` have been taken to explain a step back.
  std::uint32_t restarts = 0;
  /// When an answer of the reader last reached the writer.
  Instant answered = rtpskit::detail::long_ago;
  /// Since the reader's match.
  bool has_heard_heartbeat = false;
  /// Later numbers were written when the stream was flowing, so their loss must be reported.
  std::optional<std::uint64_t> flowing_after;

  bool has_shown(std::uint64_t number) const { return number < shown.size() && shown[number]; }
};

/// A writer or a reader.
struct Actor {
  std::uint32_t id = 0;
  Member* member = nullptr;
  EndpointPlan plan;
  std::string name;
  Guid guid;
  Instant made_at;
  bool is_alive = true;
  std::size_t matches = 0;

  std::unique_ptr<AnyWriter> writer;
  /// Number 1 comes first.
  std::vector<Change> changes;
  /// Its last number when a wait for acknowledgement last gave a verdict.
  std::uint64_t judged_through = 0;

  std::unique_ptr<AnyReader> reader;
  /// By the writer's id.
  std::map<std::uint32_t, Pair> pairs;
  /// Samples that it was not shown, and that its status must account for.
  std::uint64_t skipped = 0;

  std::uint64_t last() const { return changes.size(); }
  const Change& change(std::uint64_t number) const { return changes.at(number - 1); }
};

struct Cast {
  std::deque<Member> members;
  std::deque<Actor> actors;
  std::map<GuidPrefix, Member*> by_prefix;
  /// By the member's id and the entity id.
  std::map<std::pair<std::uint32_t, rtpskit::EntityId>, Actor*> by_entity;
  /// By host. Null while nobody lives there.
  std::vector<Member*> residents;

  Member* find(const GuidPrefix& prefix) const {
    const auto found = by_prefix.find(prefix);
    return found != by_prefix.end() ? found->second : nullptr;
  }

  Actor* find(const Member* member, rtpskit::EntityId entity) const {
    const auto found = member != nullptr ? by_entity.find({member->id, entity}) : by_entity.end();
    return found != by_entity.end() ? found->second : nullptr;
  }

  Actor* find(const Guid& guid) const { return find(find(guid.prefix), guid.entity); }
};

inline bool are_related(const Actor& writer, const Actor& reader) {
  return writer.plan.writes && !reader.plan.writes && writer.plan.topic == reader.plan.topic &&
         (writer.plan.partitions & reader.plan.partitions) != 0 &&
         (writer.member != reader.member || !reader.plan.ignores_own_participant);
}

inline bool should_match(const Actor& writer, const Actor& reader) {
  return are_related(writer, reader) && (writer.plan.is_reliable() || !reader.plan.is_reliable()) &&
         (writer.plan.durable || !reader.plan.durable);
}

/// A blank one if they never met.
inline const Pair& pair_of(const Actor& writer, const Actor& reader) {
  static const Pair strangers;
  const auto found = reader.pairs.find(writer.id);
  return found != reader.pairs.end() ? found->second : strangers;
}

/// Whether the two take each other for rtpskit.
inline bool are_alike(const Actor& writer, const Actor& reader) {
  return writer.member == reader.member ||
         (writer.member->plan.as.is_rtpskit && reader.member->plan.as.is_rtpskit);
}

/// Whether the writer may have reported the match without an answer, and have given up waiting for one.
inline bool may_be_abandoned(const Actor& writer, const Actor& reader, Instant now) {
  const Pair& pair = pair_of(writer, reader);
  return !are_alike(writer, reader) && pair.answered < pair.at_writer.since &&
         now > std::max(writer.made_at, reader.made_at) + 50 * writer.plan.period;
}

inline constexpr std::size_t noise_starts = 65'521;

/// Made once, so that it is in no run's memory.
inline const std::vector<std::uint8_t> noise = [] {
  std::vector<std::uint8_t> bytes(noise_starts + longest_filling_ever);
  Random random{0};
  for (std::uint8_t& byte : bytes) byte = static_cast<std::uint8_t>(random.below(256));
  return bytes;
}();

/// What that sample is filled with. No two neighbours, and no two of its fragments, are alike.
inline std::span<const std::uint8_t> filling_of(const Actor& writer, std::uint64_t number) {
  return std::span{noise}.subspan((writer.id * 7919 + number * 251) % noise_starts,
                                  writer.change(number).filling);
}

}  // namespace simulator
