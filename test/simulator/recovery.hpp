#pragma once

#include "heap_meter.hpp"
#include "service.hpp"
#include "world.hpp"

namespace simulator {

/// The second part of a run: on a healed network, everything must come to rest.
class Recovery {
 public:
  explicit Recovery(World& world) : world_{world}, report_{world.report}, service_{world.cast} {
    for (Member* member : world.cast.residents) {
      if (member != nullptr) members_.push_back(member);
    }
    for (Actor& actor : world.cast.actors) {
      if (actor.is_alive) (actor.plan.writes ? writers_ : readers_).push_back(&actor);
    }
    for (const Member& member : world.cast.members)
      longest_lease_ = std::max(longest_lease_, member.plan.lease);
  }

  void run() {
    if (members_.empty()) return;
    world_.monitor.observer = [this](const Exchange& exchange) { observe(exchange); };
    // Nobody who is alive may be forgotten once a lease has passed in peace.
    settle(longest_lease_ + 500ms);
    probe();
    world_.monitor.observer = nullptr;
    if (!report_.has_failed()) check_memory(*world_.random.among(members_));
  }

 private:
  /// For how long nothing may get better. A full table gives each peer a turn in a minute.
  static constexpr Duration patience = 20s;
  static constexpr Duration crowded_patience = 200s;

  static constexpr std::uint32_t publications_writer = 0x000003c2;
  static constexpr std::uint32_t subscriptions_writer = 0x000004c2;

  // What an object that has served and is idle again may hold on the heap, in blocks: itself, its callbacks
  // and its tables. A participant also has the one proxy of its SPDP reader, and two blocks for each of the
  // two type objects that it serves, and for their type information.
  static constexpr std::int64_t participant_blocks = 24;
  static constexpr std::int64_t endpoint_blocks = 8;

  void observe(const Exchange& exchange) {
    const auto& [message, sender, addressee, writer, reader] = exchange;
    if (message.writer == spdp_writer && addressee == nullptr) {
      ++announcements_[sender.id];
    } else if (!is_probe(exchange) && !is_excused(exchange) && !is_audit(exchange)) {
      stray_ = message;
    }
  }

  /// One that may not ask for a HEARTBEAT after it has forgotten us is sent one now and then.
  bool is_probe(const Exchange& exchange) {
    const auto& [message, sender, addressee, writer, reader] = exchange;
    if (addressee == nullptr ||
        (message.writer != publications_writer && message.writer != subscriptions_writer))
      return false;
    const auto [asking, asked] =
        message.is_from_reader() ? std::pair{addressee, &sender} : std::pair{&sender, addressee};
    if (asked->plan.as.is_rtpskit) return false;
    Instant& probed = probes_[{asking->id, asked->id, message.writer}];
    if (message.id == Id::heartbeat && now() >= probed + 4s) probed = now();
    // The answer of one that never sets Final draws another HEARTBEAT.
    return now() <= probed + (message.is_from_reader() || asked->plan.as.never_sets_final ? 1s : 0s);
  }

  /// Once in eight announcement periods, give or take, each may ask one other for an answer.
  bool is_audit(const Exchange& exchange) {
    const auto& [message, sender, addressee, writer, reader] = exchange;
    if (addressee == nullptr || !addressee->is_alive ||
        (message.writer != publications_writer && message.writer != subscriptions_writer))
      return false;
    if (message.is_from_reader()) {
      const Audit& audit = audits_[addressee->id];
      return audit.asked == &sender && now() < audit.time + 1s;
    }
    Audit& audit = audits_[sender.id];
    if (message.id != Id::heartbeat || sender.plan.is_fixed) return false;
    if (audit.time <= now() - 4 * sender.plan.announcement_period) audit = {addressee, now()};
    // The answer of one that never sets Final draws another HEARTBEAT.
    return audit.asked == addressee &&
           now() <= audit.time + (addressee->plan.as.never_sets_final ? 500ms : 0ms);
  }

  bool is_excused(const Exchange& exchange) const {
    const auto& [message, sender, addressee, writer, reader] = exchange;
    // One without endpoints has only empty HEARTBEATs to ask with, so it greets such a peer again and again.
    if (addressee != nullptr && addressee->plan.as.ignores_empty_heartbeat && sender.actors.empty())
      return true;
    if (addressee != nullptr &&
        (message.writer == publications_writer || message.writer == subscriptions_writer)) {
      const auto [detector, announcer] =
          message.is_from_reader() ? std::pair{&sender, addressee} : std::pair{addressee, &sender};
      if (service_.may_withhold(*detector, *announcer, message.writer == publications_writer)) return true;
    }
    if (writer == nullptr) {
      // One that has no multicast is answered when it announces itself.
      return addressee != nullptr && (service_.is_crowded(sender) || service_.is_crowded(*addressee) ||
                                      (message.writer == spdp_writer && addressee->is_alive &&
                                       !(addressee->plan.multicast && sender.plan.multicast)));
    }
    if (reader != nullptr && service_.may_be_stale(*writer, *reader)) return true;
    if (reader != nullptr && reader->is_alive != writer->is_alive &&
        (reader->is_alive ? may_miss_end(*reader, *writer) : may_miss_end(*writer, *reader)))
      return true;
    if (!writer->is_alive || (reader != nullptr && !reader->is_alive)) return false;
    if (writer->plan.is_stateless_reliable() && message.id == Id::heartbeat) return true;
    return reader != nullptr ? !service_.is_served(*writer, *reader) : !service_.serves_all(*writer);
  }

  /// Runs until nothing is amiss and only announcements are sent, and that has lasted for `calm`.
  void settle(Duration calm) {
    Instant progressed = now();
    Instant calm_since = now();
    for (Duration step = 10ms; !report_.has_failed() && now() < calm_since + calm;) {
      const std::uint64_t deliveries = world_.ledger.deliveries();
      world_.run_for(step);
      const bool took = take_all();
      step = took ? 1ms + world_.plan.delay : std::min<Duration>(2 * step, 400ms);
      if (world_.ledger.deliveries() != deliveries) progressed = now();
      std::string problem = took ? "slow readers get samples without end" : find_problem();
      if (problem.empty() && stray_) problem = "the traffic does not end: " + describe(world_.cast, *stray_);
      stray_.reset();
      if (problem.empty()) continue;
      calm_since = now();
      announcements_.clear();
      report_.require(now() < progressed + longest_lease_ + (was_crowded() ? crowded_patience : patience),
                      "long after the network healed, {}", problem);
    }
    for (const Member* member : members_) {
      // It announces itself to a group, or on each host to a peer and three more ports. The first few come
      // faster.
      const auto rounds =
          static_cast<std::size_t>((now() - calm_since) / member->plan.announcement_period) + 5;
      const std::size_t sent = std::exchange(announcements_[member->id], 0);
      report_.require(
          sent <= rounds * (member->plan.multicast ? world_.plan.hosts + 1 : 4 * world_.plan.hosts),
          "{} announces itself too often", member->name);
    }
  }

  /// A peer that returns before its loss is reported takes a second place, so even few can fill a table.
  bool was_crowded() const {
    return (world_.plan.fixed_share > 0 && world_.cast.members.size() > fixed_peers + 1) ||
           std::ranges::any_of(members_, &Member::has_displaced);
  }

  bool take_all() {
    bool any = false;
    for (const Actor* reader : readers_) {
      while (reader->plan.is_slow && reader->reader->take()) any = true;
    }
    return any;
  }

  std::string find_problem() const {
    for (const Member* member : members_) {
      for (const Member& peer : world_.cast.members) {
        const bool knows = member->known.contains(peer.id);
        if (knows && !peer.is_alive) return fmt::format("{} still knows {}", member->name, peer.name);
        // One that announces itself to the group reaches a host without multicast only during its turn.
        const bool is_audible = member->plan.multicast || !peer.plan.multicast || !service_.is_crowded(peer);
        if (!knows && peer.is_alive && &peer != member && !service_.is_crowded(*member) && is_audible &&
            !awaits_return(*member, peer))
          return fmt::format("{} does not know {}", member->name, peer.name);
      }
    }
    if (std::string problem = find_stale_match(); !problem.empty()) return problem;
    for (const Actor* reader : readers_) {
      if (std::string problem = find_problem_of(*reader); !problem.empty()) return problem;
    }
    for (const Actor* writer : writers_) {
      if (writer->plan.is_stateless_reliable() || !service_.serves_all(*writer) || has_missed_end(*writer))
        continue;
      if (writer->plan.hears_acknowledgements() && !writer->writer->is_acknowledged())
        return fmt::format("{} is not acknowledged", writer->name);
      if (!writer->plan.durable && writer->writer->size() > 0 && !world_.ledger.may_retain(*writer))
        return fmt::format("{} is volatile, but keeps samples", writer->name);
    }
    return {};
  }

  /// A crowded peer does not answer those that wait for a place in its table. One of them that gives up on it
  /// for that must find it again by its next announcement.
  bool awaits_return(const Member& member, const Member& peer) const {
    const auto lost = member.found_unanswering.find(peer.id);
    return service_.is_crowded(peer) && lost != member.found_unanswering.end() &&
           now() <= lost->second + peer.plan.announcement_period + world_.plan.delay;
  }

  bool has_missed_end(const Actor& writer) const {
    return std::ranges::any_of(world_.cast.actors, [&](const Actor& reader) {
      return !reader.is_alive && pair_of(writer, reader).at_writer.is_matched && may_miss_end(writer, reader);
    });
  }

  std::string find_stale_match() const {
    for (const Actor& reader : world_.cast.actors) {
      for (const auto& [id, pair] : reader.pairs) {
        const Actor& writer = world_.cast.actors[id];
        if (reader.is_alive == writer.is_alive || service_.may_be_stale(writer, reader)) continue;
        if (reader.is_alive ? may_miss_end(reader, writer) : may_miss_end(writer, reader)) continue;
        if ((reader.is_alive ? pair.at_reader : pair.at_writer).is_matched)
          return fmt::format("one of {} and {} is gone, but the other matches it", writer.name, reader.name);
      }
    }
    return {};
  }

  std::string find_problem_of(const Actor& reader) const {
    const Losses losses = reader.reader->losses();
    std::uint64_t excuses = losses.replaced + (reader.plan.may_reject_instances() ? losses.no_room : 0);
    for (const Actor* writer : writers_) {
      if (!should_match(*writer, reader) || !service_.is_served(*writer, reader)) continue;
      const Pair& pair = pair_of(*writer, reader);
      if (!pair.at_writer.is_matched) return fmt::format("{} does not match {}", writer->name, reader.name);
      if (!pair.at_reader.is_matched) return fmt::format("{} does not match {}", reader.name, writer->name);
      const bool was_rejected = reader.plan.may_reject_instances() && losses.no_room > 0;
      if (probed_.contains(writer) && !pair.has_shown(writer->last()) && !was_rejected &&
          writer->last() >= pair.given_up_below)
        return fmt::format("{} lacks the probe of {}", reader.name, writer->name);
      if (!reader.plan.is_reliable()) continue;
      const std::vector<std::uint64_t> owed = Ledger::owed(*writer, reader);
      if (owed.size() > excuses)
        return fmt::format("{} lacks {} of {}", reader.name, owed.back(), writer->name);
      excuses -= owed.size();
    }
    return {};
  }

  /// One more sample of each writer must reach all its readers, the best-effort ones too.
  void probe() {
    if (report_.has_failed()) return;
    report_.trace("each writer writes a probe");
    for (const Actor* reader : readers_) reader->reader->use_callbacks();
    for (Actor* writer : writers_) {
      if (world_.write(*writer, Act::write, 0, 0)) probed_.insert(writer);
    }
    settle(1ms);
  }

  void check_memory(Member& survivor) {
    report_.trace("all but {} leave", survivor.name);
    for (Member* member : std::exchange(members_, {&survivor})) {
      if (member != &survivor) world_.stop(member->host, world_.random.percent(50));
    }
    for (auto* actors : {&writers_, &readers_})
      std::erase_if(*actors, [](const Actor* actor) { return !actor->is_alive; });
    probed_.clear();
    service_ = Service{world_.cast};
    world_.monitor.observer = [this](const Exchange& exchange) { observe(exchange); };
    settle(1s);
    world_.monitor.observer = nullptr;
    if (!has<Capability::heap> || report_.has_failed()) return;

    // Nothing that is sent from here on stays on the heap.
    world_.network.kill(address_of(survivor.host));
    for (const Actor* reader : readers_) world_.ledger.audit_reader(*reader);
    // The participant goes first, so that its endpoints' ends add nothing to it.
    // It keeps an announcement and an instance for each endpoint that it has had, an entry of the topic index
    // for each that it has, and a proxy for each match.
    std::size_t records = 2 * survivor.actors_made + survivor.actors.size();
    for (const Actor* actor : survivor.actors) records += actor->matches;
    for (const Actor* reader : readers_)
      records += reader->pairs.size() * (1 + 2 * key_count) + most_held_for_lost_writers(*reader);
    // Its end unmatches its own readers, which frees what its writers held for one that never answered.
    for (const Actor* writer : writers_) records += writer->writer->size();
    // Each SEDP writer has a buffer in each of its two transcoders, once it has served another
    // implementation.
    if (std::ranges::any_of(world_.cast.members, [](const Member& one) { return !one.plan.as.is_rtpskit; }))
      records += 4;
    const HeapUse held = freed_by(survivor.participant);
    for (const Actor* writer : writers_) records -= writer->writer->size();
    check_blocks(survivor.name, held, participant_blocks, records);
    for (Actor* writer : writers_) {
      const std::size_t samples = writer->writer->size();
      check_blocks(writer->name, freed_by(writer->writer), endpoint_blocks, samples + key_count);
    }
    for (Actor* reader : readers_)
      check_blocks(reader->name, freed_by(reader->reader), endpoint_blocks, reader->pairs.size() + key_count);
  }

  /// A keep-all reader holds what came behind a gap, until its writer returns.
  std::size_t most_held_for_lost_writers(const Actor& reader) const {
    std::size_t samples = 0;
    for (const auto& [id, pair] : reader.pairs) {
      if (!reader.plan.depth && reader.plan.is_reliable() && !pair.at_reader.is_matched)
        samples += world_.cast.actors[id].last() - pair.last_shown;
    }
    return samples;
  }

  void check_blocks(const std::string& name, HeapUse held, std::int64_t idle, std::size_t records) {
    report_.trace("{} held {} blocks, with {} records", name, held.blocks, records);
    report_.require(held.blocks <= idle + static_cast<std::int64_t>(records),
                    "{} is alone, but holds {} blocks with {} bytes", name, held.blocks, held.bytes);
  }

  Instant now() const { return world_.network.now(); }

  World& world_;
  Report& report_;
  Service service_;
  std::vector<Member*> members_;
  std::vector<Actor*> writers_;
  std::vector<Actor*> readers_;
  Duration longest_lease_{};
  std::set<const Actor*> probed_;
  std::optional<Submessage> stray_;
  struct Audit {
    const Member* asked = nullptr;
    Instant time = rtpskit::detail::long_ago;
  };
  /// The last of each member.
  std::map<std::uint32_t, Audit> audits_;
  /// When each member last probed each other, from each SEDP writer.
  std::map<std::array<std::uint32_t, 3>, Instant> probes_;
  /// By the member's id, since the calm began.
  std::map<std::uint32_t, std::size_t> announcements_;
};

}  // namespace simulator
