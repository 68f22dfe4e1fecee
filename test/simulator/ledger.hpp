#pragma once

#include <rtpskit/transport/simulated.hpp>
#include "cast.hpp"
#include "log_record.hpp"
#include "report.hpp"

namespace simulator {

/// Holds what the callbacks say against what was done, as far as each policy promises.
class Ledger {
 public:
  Ledger(Cast& cast, Report& report, const rtpskit::SimulatedNetwork& network)
      : cast_{cast}, report_{report}, network_{network} {}

  /// Samples that a reader was shown for the first time.
  std::uint64_t deliveries() const { return deliveries_; }

  void on_discovered(Member& member, const GuidPrefix& prefix) {
    const Member* peer = cast_.find(prefix);
    report_.require(peer != nullptr && peer != &member, "{} found a participant that never was", member.name);
    if (peer == nullptr) return;
    report_.trace("{} finds {}", member.name, peer->name);
    report_.require(member.known.insert(peer->id).second, "{} found {} twice", member.name, peer->name);
  }

  void on_lost(Member& member, const GuidPrefix& prefix, Departure reason) {
    const Member* peer = cast_.find(prefix);
    const bool was_known = peer != nullptr && member.known.erase(peer->id) == 1;
    report_.require(was_known, "{} lost a participant that it had not found", member.name);
    if (!was_known) return;
    report_.trace("{} loses {}", member.name, peer->name);
    bool is_true = reason == Departure::said_farewell ? peer->said_farewell : member.plan.is_fixed;
    if (reason != Departure::said_farewell) ++member.losses;
    if (reason == Departure::displaced) member.has_displaced = true;
    const bool is_prompt =
        member.reports_held_until + time_slice < member.last_heard[peer->id] + peer->plan.lease &&
        member.last_heard[peer->id] + peer->plan.lease <= network_.now() + time_slice;
    // Firmware runs its timers after one batch of input, whatever else waits.
    const bool has_read_all = has<Capability::hosted> || member.last_read != network_.now() ||
                              member.read_at_once < rtpskit::Simulated::max_batch;
    if (reason == Departure::lease_expired && is_prompt && has_read_all)
      member.lease_expired[peer->id] = network_.now();
    if (reason == Departure::lease_expired) is_true = has_lease_expired(member, *peer);
    if (reason == Departure::stopped_answering) is_true = has_stopped_answering(member, *peer);
    if (reason == Departure::stopped_answering) member.found_unanswering[peer->id] = network_.now();
    if (reason == Departure::restarted) is_true = !peer->is_alive;
    report_.require(is_true, "{} lost {} for a reason that is not true", member.name, peer->name);
  }

  void on_match(Actor& actor, const Guid& guid, bool matched, std::size_t count) {
    Actor* remote = cast_.find(guid);
    report_.require(remote != nullptr, "{} matched an endpoint that never was", actor.name);
    if (remote == nullptr) return;
    report_.trace("{} {} {}", actor.name, matched ? "matches" : "unmatches", remote->name);
    const Actor& writer = actor.plan.writes ? actor : *remote;
    Actor& reader = actor.plan.writes ? *remote : actor;
    Pair& pair = reader.pairs[writer.id];
    Side& side = actor.plan.writes ? pair.at_writer : pair.at_reader;
    report_.require(should_match(writer, reader), "{} must not match {}", actor.name, remote->name);
    report_.require(side.is_matched != matched, "{} said twice that it {} {}", actor.name,
                    matched ? "matches" : "no longer matches", remote->name);
    actor.matches = matched ? actor.matches + 1 : actor.matches - 1;
    report_.require(count == actor.matches, "{} counts {} matches of {}", actor.name, count, actor.matches);
    side = {matched, network_.now(), writer.last(), side.endings + (matched ? 0 : 1)};
    if (actor.plan.writes) return;
    // A reader also gives up a gap for a sample behind it that is too large, and that it therefore never
    // shows.
    if (!matched && !reader.plan.durable && may_give_up_on(writer, reader, pair))
      pair.given_up_below = std::max(pair.given_up_below, pair.highest_rejected);
    pair.flowing_after.reset();
    pair.has_heard_heartbeat = false;
  }

  void on_mismatch(const Actor& actor, const Guid& writer_guid, const Guid& reader_guid) {
    const Actor* writer = cast_.find(writer_guid);
    const Actor* reader = cast_.find(reader_guid);
    report_.require(writer != nullptr && reader != nullptr && are_related(*writer, *reader) &&
                        !should_match(*writer, *reader),
                    "{} reported a mismatch that is none", actor.name);
  }

  void on_delivery(Actor& reader, const Delivery& delivery) {
    const Actor* writer = cast_.find(delivery.writer);
    const std::uint64_t number = delivery.number;
    const bool is_known = writer != nullptr && should_match(*writer, reader) && number <= writer->last() &&
                          (number > 0 || !delivery.is_sample);
    report_.require(is_known, "{} showed {}, which none of its writers wrote", reader.name, number);
    if (!is_known || number == 0) return;
    report_.trace("{} shows {} of {}", reader.name, number, writer->name);
    report_.require(is_unaltered(*writer, delivery), "{} showed {} of {} altered", reader.name, number,
                    writer->name);
    Pair& pair = reader.pairs[writer->id];
    if (number > pair.last_shown + 1 && may_give_up_on(*writer, reader, pair)) pair.given_up_below = number;
    if (!delivery.is_sample) return;
    report_.require(
        reader.plan.durable || writer->plan.addresses_locators() || shares_stream(reader) ||
            writer->change(number).returned >= reader.made_at || may_date_from_start(*writer, reader),
        "{} is volatile, but showed {} of {}, which is older than itself", reader.name, number, writer->name);

    if (number <= pair.last_shown) {
      report_.require(may_step_back(*writer, reader, pair), "{} showed {} of {} after {}", reader.name,
                      number, writer->name, pair.last_shown);
    } else {
      check_gap(*writer, reader, pair, number);
    }
    note_shown(pair, number);
    // Only a HEARTBEAT tells a reader that asks for the history where that ends, and its holes are no losses.
    const bool knows_start = pair.has_heard_heartbeat || !reader.plan.durable || !reader.plan.is_reliable();
    if (!pair.flowing_after && knows_start && pair.at_reader.is_matched &&
        number > pair.at_reader.matched_after)
      pair.flowing_after = writer->last();
  }

  /// What a writer calls acknowledged must have been shown. It holds whenever no callback runs.
  void audit_writer(const Actor& writer) {
    log_.require(writer, writer.writer->replaced(), "replaced");
    if (!writer.writer->is_acknowledged() || writer.member->may_owe_reports(network_.now())) return;
    for (const Actor& reader : cast_.actors) {
      if (!reader.is_alive || reader.plan.is_slow || !is_lossless(writer, reader)) continue;
      const Pair& pair = pair_of(writer, reader);
      // A keep-all reader acknowledges what it has stored for its callback.
      if (!pair.at_writer.is_matched || reader.member->may_owe_reports(network_.now()) ||
          may_be_abandoned(writer, reader, network_.now()))
        continue;
      for (std::uint64_t number = std::max(pair.at_writer.matched_after + 1, pair.given_up_below);
           number <= writer.last(); ++number) {
        report_.require(pair.has_shown(number) || !is_showable(writer, reader, number),
                        "{} takes {} for acknowledged, but {} lacks it", writer.name, number, reader.name);
      }
    }
  }

  /// A wait for acknowledgement has given its verdict on all that was written since the last one.
  void on_verdict(Actor& writer, bool is_success) {
    const std::uint64_t first = std::exchange(writer.judged_through, writer.last()) + 1;
    if (!is_success) return;
    const bool has_best_effort_reader = std::ranges::any_of(cast_.actors, [&](const Actor& reader) {
      return !reader.plan.is_reliable() && should_match(writer, reader);
    });
    for (std::uint64_t number = first; number <= writer.last(); ++number) {
      // A durable writer owes a reader that comes later only what its history keeps.
      // For a best-effort reader it is enough that a sample waits for the socket.
      const Change& change = writer.change(number);
      report_.require(change.has_begun || writer.plan.durable ||
                          (has_best_effort_reader && writer.member->refused_until >= change.time),
                      "a wait of {} succeeded, though {} was sent to nobody", writer.name, number);
    }
    for (const Actor& reader : cast_.actors) {
      const Pair& pair = pair_of(writer, reader);
      const bool is_for_neighbour =
          shares_stream(reader) && pair.highest_sent > 0 &&
          (pair.highest_sent <= pair.at_writer.matched_after || !pair.at_writer.is_matched);
      report_.require(
          pair.highest_sent < first || is_for_neighbour || pair.highest_acknowledged >= pair.highest_sent,
          "a wait of {} succeeded, though {} has not acknowledged {}", writer.name, reader.name,
          pair.highest_sent);
    }
  }

  /// Its status must account for every gap, and claim no more than is missing.
  void audit_reader(const Actor& reader) {
    const auto [lost, replaced, malformed, too_large, no_room] = reader.reader->losses();
    log_.require(reader, lost, "lost");
    log_.require(reader, replaced, "replaced");
    log_.require(reader, too_large, "larger");
    log_.require(reader, no_room, "lack of room");
    report_.require(malformed == 0, "{} took a sample for malformed", reader.name);
    report_.require(reader.plan.depth || replaced == 0, "{} keeps all, but replaced a sample", reader.name);
    // Even a callback is not shown the disposal of an instance that there is no room for.
    report_.require(no_room == 0 || !reader.plan.is_reliable() || !reader.plan.has_room_for_all_keys(),
                    "{} rejected a sample that could wait", reader.name);
    const std::uint64_t reported = lost + replaced + too_large + no_room;
    report_.require(reader.skipped <= reported, "{} skipped {} samples, but reports {}", reader.name,
                    reader.skipped, reported);
    std::uint64_t unshown = 0;
    for (const auto& [writer, pair] : reader.pairs) {
      // After an ending the same number can be missed again, or come after all.
      const std::uint64_t last = cast_.actors[writer].last();
      unshown += pair.at_reader.endings == 0 ? last - pair.shown_count : last * (pair.at_reader.endings + 1);
    }
    // While callbacks are postponed, it can have lost samples of a writer whose match it has yet to report.
    for (const Actor& writer : cast_.actors) {
      if (writer.plan.writes && writer.plan.topic == reader.plan.topic && !reader.pairs.contains(writer.id))
        unshown += writer.last();
    }
    report_.require(lost <= unshown || !keeps_order(reader), "{} reports {} lost, but lacks only {}",
                    reader.name, lost, unshown);
  }

  /// Of the samples that the writer must still hold for this reliable reader, those that were never shown.
  static std::vector<std::uint64_t> owed(const Actor& writer, const Actor& reader) {
    const Pair& pair = pair_of(writer, reader);
    std::vector<std::uint64_t> numbers;
    std::array<std::uint32_t, key_count> later{};
    std::array<bool, key_count> unregistered{};
    for (std::uint64_t number = writer.last(); number > 0; --number) {
      const Change& change = writer.change(number);
      const bool is_kept = later.at(change.key)++ < writer.plan.depth.value_or(UINT32_MAX);
      bool& is_given_up = unregistered.at(change.key);
      is_given_up = is_given_up || change.act == Act::unregister;
      const bool is_due = number > pair.at_writer.matched_after
                              ? !is_given_up || writer.plan.hears_acknowledgements()
                              : !is_given_up && reader.plan.durable;
      if (is_kept && is_due && number >= pair.given_up_below && is_showable(writer, reader, number) &&
          !pair.has_shown(number))
        numbers.push_back(number);
    }
    return numbers;
  }

  /// Whether it may still hold samples for a reader that it has lost.
  bool may_retain(const Actor& writer) const {
    return !writer.plan.depth && std::ranges::any_of(cast_.actors, [&](const Actor& reader) {
      const Side& side = pair_of(writer, reader).at_writer;
      if (!reader.plan.is_reliable() || side.is_matched) return false;
      // A match that begins and ends between two polls is never reported.
      const Instant unpolled_until = writer.member->hindered_until;
      const bool may_be_unreported = reader.pairs.contains(writer.id) && unpolled_until > writer.made_at;
      const Instant kept_from = network_.now() - writer.plan.reader_retention;
      return (side.endings > 0 && side.since > kept_from) ||
             (may_be_unreported && unpolled_until > kept_from);
    });
  }

  static bool is_showable(const Actor& writer, const Actor& reader, std::uint64_t number) {
    const Change& change = writer.change(number);
    return change.act == Act::write && reader.plan.fits(change.filling);
  }

 private:
  static constexpr Duration hybrid_memory = 10s;
  static constexpr Duration startup = 500ms;

  /// A reliable reader that is found in the first half second of the writer's participant gets what was
  /// written until then. That time begins with the first poll.
  static bool may_date_from_start(const Actor& writer, const Actor& reader) {
    const Member& member = *writer.member;
    return reader.plan.is_reliable() &&
           reader.made_at - startup <= std::max(member.started_at, member.hindered_until);
  }

  /// Cyclone DDS keeps one stream for all its readers, so each is sent what any of them needs.
  static bool shares_stream(const Actor& reader) {
    return reader.member->plan.as.vendor == rtpskit::VendorId::cyclone_dds;
  }

  static bool keeps_order(const Actor& reader) {
    return reader.plan.kind().protocol <= Protocol::best_effort;
  }

  static bool is_lossless(const Actor& writer, const Actor& reader) {
    return writer.plan.hears_acknowledgements() && !writer.plan.depth && reader.plan.is_reliable() &&
           !reader.plan.may_reject_instances() &&
           !(reader.plan.depth && (reader.plan.is_slow || was_overloaded(reader)));
  }

  /// A keep-last reader whose callback has fallen far behind is shown the newest, and counts the rest.
  static bool was_overloaded(const Actor& reader) {
    return reader.reader != nullptr && reader.member->hindered_until > reader.made_at &&
           reader.reader->losses().replaced > 0;
  }

  static bool is_unaltered(const Actor& writer, const Delivery& delivery) {
    const Change& change = writer.change(delivery.number);
    const Sample& sample = delivery.sample;
    if (sample.key != change.key || delivery.is_sample != (change.act == Act::write)) return false;
    if (!delivery.is_sample) return true;
    // The wire counts in fractions of 2^-32 s.
    const bool is_on_time =
        change.timestamp && delivery.timestamp
            ? *delivery.timestamp + 1ns >= *change.timestamp &&
                  *delivery.timestamp - *change.timestamp - 1ns <= change.returned - change.time
            : change.timestamp == delivery.timestamp;
    return is_on_time && sample.author == writer.id && sample.number == delivery.number &&
           std::ranges::equal(sample.filling, filling_of(writer, delivery.number));
  }

  bool may_step_back(const Actor& writer, const Actor& reader, Pair& pair) const {
    const Protocol protocol = reader.plan.kind().protocol;
    if (protocol == Protocol::stateless_best_effort) return true;
    if (protocol == Protocol::hybrid) {
      return reader.pairs.size() > hybrid_table ||
             network_.now() >= writer.change(pair.last_shown).time + hybrid_memory;
    }
    // Only a reader that has forgotten the writer starts anew. A reliable, volatile one even then goes on
    // where it was, unless other writers needed the room in which it keeps that.
    const bool remembers = are_alike(writer, reader) && reader.plan.is_reliable() && !reader.plan.durable &&
                           reader.pairs.size() <= reader.plan.room().matches;
    return !remembers && pair.restarts++ < pair.at_reader.endings;
  }

  /// A reader that has lost a writer waits for its return only on a host, if it keeps all, has room for that,
  /// and knows it for rtpskit. It shows what the writer has left before it reports the end of the match.
  bool may_give_up_on(const Actor& writer, const Actor& reader, const Pair& pair) const {
    if (has<Capability::hosted> && !reader.plan.depth && reader.pairs.size() <= reader.plan.room().matches &&
        are_alike(writer, reader))
      return false;
    Member& member = *reader.member;
    return pair.at_reader.endings > 0 || member.plan.is_fixed || has_lease_expired(member, *writer.member) ||
           has_stopped_answering(member, *writer.member);
  }

  bool has_lease_expired(Member& member, const Member& peer) const {
    // A program that does not poll learns of a loss later, and may have heard from the peer since.
    return network_.now() + time_slice >= member.last_heard[peer.id] + peer.plan.lease ||
           member.silence_ended[peer.id] >=
               (member.may_owe_reports(network_.now()) ? member.started_at : network_.now());
  }

  bool has_stopped_answering(Member& member, const Member& peer) const {
    return network_.now() + time_slice >=
           member.last_answer[peer.id] + std::max(member.plan.lease, peer.plan.lease);
  }

  void check_gap(const Actor& writer, Actor& reader, const Pair& pair, std::uint64_t shown) {
    // A reader shows what a departed writer has left behind a gap.
    const bool is_promised = is_lossless(writer, reader) && writer.is_alive &&
                             !writer.member->may_owe_reports(network_.now()) && pair.at_writer.is_matched &&
                             shown > pair.given_up_below;
    for (std::uint64_t number = pair.last_shown + 1; number < shown; ++number) {
      if (pair.has_shown(number) || writer.change(number).act != Act::write) continue;
      report_.require(!is_promised || number <= pair.at_writer.matched_after ||
                          (number < pair.given_up_below && !are_alike(writer, reader)) ||
                          !is_showable(writer, reader, number),
                      "{} showed {} of {} without {}, though both are reliable and keep all", reader.name,
                      shown, writer.name, number);
      if (keeps_order(reader) && pair.flowing_after && number > *pair.flowing_after) {
        report_.trace("{} has skipped {} of {}", reader.name, number, writer.name);
        ++reader.skipped;
      }
    }
  }

  void note_shown(Pair& pair, std::uint64_t number) {
    const bool is_new = !pair.has_shown(number);
    if (pair.shown.size() <= number) pair.shown.resize(number + 1);
    pair.shown[number] = true;
    pair.last_shown = number;
    pair.shown_count += is_new ? 1 : 0;
    deliveries_ += is_new ? 1 : 0;
  }

  Cast& cast_;
  Report& report_;
  const rtpskit::SimulatedNetwork& network_;
  LogRecord log_{report_};
  std::uint64_t deliveries_ = 0;
};

}  // namespace simulator
