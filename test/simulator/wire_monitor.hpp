#pragma once

#include <functional>
#include "describe.hpp"
#include "report.hpp"

namespace simulator {

inline constexpr std::uint32_t spdp_writer = 0x000100c2;

/// A submessage, and who it passes between. An endpoint is null if it is built in, or if none is named.
struct Exchange {
  const Submessage& message;
  const Member& sender;
  const Member* addressee;
  const Actor* writer;
  const Actor* reader;
};

/// Holds every datagram to the rules of RTPS 2.3 §8.4.2. Those of built-in endpoints need only be valid.
class WireMonitor {
 public:
  WireMonitor(Cast& cast, Report& report) : cast_{cast}, report_{report} {}

  /// Sees each submessage as it is sent.
  std::function<void(const Exchange&)> observer;

  void on_sent(const rtpskit::SimulatedDatagram& datagram) {
    now_ = datagram.time;
    for_each_exchange(datagram, [&](const Exchange& exchange) {
      if (report_.traces()) report_.trace("    sent     {}", describe(cast_, exchange.message));
      if (observer) observer(exchange);
      report_.require(exchange.message.id != Id::acknack || exchange.message.set.base > 0 ||
                          needs_base_zero(*exchange.addressee),
                      "8.4.2.1.1: {} sent an ACKNACK with base 0", exchange.sender.name);
      if (exchange.writer == nullptr) return;
      if (!exchange.message.is_from_reader()) return writer_sends(exchange, datagram.destination);
      report_.require(exchange.reader != nullptr, "a request to {} names no reader", exchange.writer->name);
      if (exchange.reader != nullptr) reader_sends(exchange.message, *exchange.writer, *exchange.reader);
    });
  }

  void on_arrival(Member& member, const rtpskit::SimulatedDatagram& datagram) {
    now_ = datagram.time;
    member.read_at_once = std::exchange(member.last_read, now_) == now_ ? member.read_at_once + 1 : 1;
    for_each_exchange(datagram, [&](const Exchange& exchange) {
      const auto& [message, sender, addressee, writer, reader] = exchange;
      if (addressee == &member || addressee == nullptr)
        check_lateness(member, sender, now_ - datagram.waited);
      Instant& last_heard = member.last_heard.try_emplace(sender.id, now_).first->second;
      if (std::exchange(last_heard, now_) + sender.plan.lease <= now_ + time_slice) {
        member.silence_ended[sender.id] = now_;
        ++member.silences[sender.id];
      }
      if (addressee == &member && message.id == Id::acknack && message.flag)
        member.last_answer[sender.id] = now_;
      if (report_.traces()) report_.trace("    at {:5} {}", member.name, describe(cast_, message));
      if (writer == nullptr || (addressee != nullptr && addressee != &member)) return;
      if (reader != nullptr && message.is_from_reader()) return writer_hears(message, *writer, *reader);
      if (reader == nullptr) {
        std::uint64_t& highest = overheard_[{writer->id, member.id}];
        highest = std::max(highest, highest_settled_by(message));
      }
      for (const Actor* local : member.actors) {
        if ((reader == nullptr || reader == local) && local->plan.is_reliable() &&
            should_match(*writer, *local))
          reader_hears(message, *writer, *local);
      }
    });
  }

  /// The rules hold from the match on, even if nothing is ever sent.
  void on_match(const Actor& one, const Actor& other) {
    const Actor& writer = one.plan.writes ? one : other;
    const Actor& reader = one.plan.writes ? other : one;
    if (reader.plan.is_reliable()) talk_of(writer, reader);
  }

  /// Finds what should have been sent by now.
  void audit(Instant now) {
    now_ = now;
    for (auto& [ends, talk] : talks_) {
      const Actor& writer = cast_.actors[ends.first];
      const Actor& reader = cast_.actors[ends.second];
      audit_answer(writer, reader, talk);
      audit_heartbeats(writer, reader, talk);
    }
  }

 private:
  /// For a socket that has just been full.
  static constexpr Duration slack = 100ms;
  /// A request can be stale, or suppressed. One that is repeated this often and this far apart is neither.
  static constexpr std::uint32_t most_repeats = 8;
  static constexpr Duration repeat_distance = 200ms;

  /// How old the input may be that the UDP loop leaves unread when it runs a timer.
  static constexpr Duration full_read_period = 10ms;

  /// A writer and a reliable reader.
  struct Talk {
    // What has reached the reader.
    std::uint64_t highest_heard = 0;
    std::uint32_t heartbeat_count = 0;
    Instant heard_heartbeat = rtpskit::detail::long_ago;
    std::optional<Instant> asked;
    bool has_ignored_one = false;
    // What the reader has sent.
    std::uint64_t acknowledged = 0;
    std::uint32_t acknack_count = 0;
    std::uint32_t restarts = 0;
    // What has reached the writer.
    std::uint64_t highest_requested = 0;
    std::uint64_t request = 0;
    std::uint32_t repeats = 0;
    Instant requested_at;
    // What the writer has sent.
    Instant sent_heartbeat = rtpskit::detail::long_ago;
    /// The last number in a HEARTBEAT that named no change.
    std::uint64_t empty_through = 0;
  };

  /// The DATA of one writer for one reader, or for one locator.
  struct Stream {
    std::uint64_t highest = 0;
    std::uint32_t restarts = 0;
  };

  template <class Visit>
  void for_each_exchange(const rtpskit::SimulatedDatagram& datagram, Visit visit) {
    WireParser parser{datagram.bytes};
    while (const Submessage* message = parser.next()) {
      const Member* sender = cast_.find(GuidPrefix{message->source});
      report_.require(sender != nullptr, "a datagram names a sender that never was");
      if (sender == nullptr) return;
      const Member* addressee = cast_.find(GuidPrefix{message->destination});
      const bool back = message->is_from_reader();
      visit(Exchange{*message, *sender, addressee,
                     cast_.find(back ? addressee : sender, rtpskit::EntityId{message->writer}),
                     cast_.find(back ? sender : addressee, rtpskit::EntityId{message->reader})});
    }
    report_.require(parser.problem().empty(), "8.4.2.1.1: a datagram is invalid: {}", parser.problem());
  }

  static bool needs_base_zero(const Member& member) {
    const rtpskit::VendorId vendor = member.plan.as.vendor;
    return vendor == rtpskit::VendorId::fast_dds || vendor == rtpskit::VendorId::embedded_rtps;
  }

  /// Nobody is lost while a sign of life waits in the socket.
  void check_lateness(const Member& member, const Member& sender, Instant arrived) {
    const auto expired = member.lease_expired.find(sender.id);
    if (expired == member.lease_expired.end()) return;
    report_.require(
        arrived + full_read_period >= expired->second || arrived + sender.plan.lease <= expired->second,
        "{} lost {} while a datagram from it was waiting to be read", member.name, sender.name);
  }

  Pair& record_of(const Actor& writer, const Actor& reader) {
    return cast_.actors[reader.id].pairs[writer.id];
  }

  Talk& talk_of(const Actor& writer, const Actor& reader) {
    const auto [found, is_new] = talks_.try_emplace({writer.id, reader.id});
    // A reader that a callback has made gets the rest of that datagram.
    if (is_new) {
      found->second.highest_heard = overheard_[{writer.id, reader.member->id}];
      found->second.heard_heartbeat = reader.made_at;
    }
    return found->second;
  }

  /// How often a match may have ended at `actor`. It hears late, or never, of an end that comes while its
  /// program does not poll, or while it lingers.
  std::uint32_t endings_of(const Side& side, const Actor& actor, const Actor& remote) const {
    Member& member = *actor.member;
    if (actor.is_alive && !member.is_in_call && member.hindered_until < actor.made_at) return side.endings;
    const bool may_have_displaced = member.plan.is_fixed && (!actor.is_alive || member.may_owe_reports(now_));
    return side.endings + member.silences[remote.member->id] + (may_have_displaced ? 1 : 0);
  }

  /// The highest number that it delivers or retires.
  static std::uint64_t highest_settled_by(const Submessage& message) {
    if (message.id == Id::gap) return message.set.base + message.set.bits - 1;
    return message.id == Id::heartbeat ? message.number - 1 : message.number;
  }

  void writer_sends(const Exchange& exchange, const rtpskit::Locator& to) {
    const Submessage& message = exchange.message;
    const Actor& writer = *exchange.writer;
    const std::uint64_t named = message.id == Id::heartbeat ? message.other : message.number;
    report_.require(std::max(named + 1, message.set.base) <= writer.last() + 1,
                    "{} spoke of a number that it has not written", writer.name);
    if (message.is_data()) check_order(exchange, to);
    if (message.is_data() && message.number <= writer.last()) {
      Change& change = cast_.actors[writer.id].changes[message.number - 1];
      change.has_begun = true;
      if (message.ends_change) change.sent_to |= to.is_multicast() ? ~0U : 1U << (to.ip_v4()[3] - 1U);
    }
    if (const Actor* reader = exchange.reader) {
      if (message.is_data() && reader->plan.is_reliable()) {
        std::uint64_t& highest = record_of(writer, *reader).highest_sent;
        highest = std::max(highest, message.number);
      }
      report_.require(
          !message.is_data() || message.flag || message.other > 1 || !reader->plan.expects_inline_qos,
          "8.4.2.2.2: {} sent {} no inline QoS", writer.name, reader->name);
      if (reader->plan.is_reliable()) note_offer(message, talk_of(writer, *reader));
      return;
    }
    for (auto talk = talks_.lower_bound({writer.id, 0});
         talk != talks_.end() && talk->first.first == writer.id; ++talk) {
      if (to.is_multicast() || to.ip_v4() == address_of(cast_.actors[talk->first.second].member->host))
        note_offer(message, talk->second);
    }
  }

  void note_offer(const Submessage& message, Talk& talk) const {
    if (message.id == Id::heartbeat) talk.sent_heartbeat = now_;
    if (message.id == Id::heartbeat && message.other < message.number) talk.empty_through = message.other;
    const std::uint64_t wanted = talk.request;
    const bool retires = message.id == Id::gap && ((message.number <= wanted && wanted < message.set.base) ||
                                                   message.set.contains(wanted));
    if (retires || (message.is_data() && message.number == wanted) ||
        (message.id == Id::heartbeat && message.number > wanted)) {
      talk.request = 0;
    }
  }

  /// A number goes out after a higher one only on request, or to a reader that is matched anew.
  void check_order(const Exchange& exchange, const rtpskit::Locator& to) {
    const Actor& writer = *exchange.writer;
    const Actor* reader = exchange.reader;
    const std::uint64_t number = exchange.message.number;
    // Each newcomer at a locator is sent the history.
    // An instance's end may go to each reader there by name.
    const bool is_for_locator =
        reader == nullptr || (number <= writer.last() && writer.change(number).act != Act::write);
    if (is_for_locator && writer.plan.durable && !writer.plan.hears_acknowledgements()) return;
    Stream& stream = streams_[{writer.id, reader != nullptr ? reader->id : UINT32_MAX, to.ip_v4(), to.port}];
    if (number < stream.highest && reader != nullptr) {
      if (reader->plan.is_reliable() && number <= talk_of(writer, *reader).highest_requested) return;
      if (stream.restarts++ < endings_of(pair_of(writer, *reader).at_writer, writer, *reader))
        stream.highest = 0;
    }
    if (number < stream.highest && reader == nullptr) {
      // The last reader at that locator has left in mid-stream, and another has come.
      std::uint32_t endings = 0;
      for (const Actor& other : cast_.actors)
        endings += endings_of(pair_of(writer, other).at_writer, writer, other);
      if (stream.restarts++ < endings) stream.highest = 0;
    }
    report_.require(number >= stream.highest, "8.4.2.2.1: {} sent {} after {}, unasked", writer.name, number,
                    stream.highest);
    stream.highest = number;
  }

  void reader_sends(const Submessage& message, const Actor& writer, const Actor& reader) {
    report_.require(reader.plan.is_reliable(), "8.4.2.3: {} is best-effort, but sent a request", reader.name);
    if (message.id != Id::acknack) return;
    Talk& talk = talk_of(writer, reader);
    report_.require(message.count > std::exchange(talk.acknack_count, message.count),
                    "the count of an ACKNACK of {} did not rise", reader.name);
    report_.require(message.set.base <= talk.highest_heard + 1,
                    "{} acknowledged {} of {}, which it never heard of", reader.name, message.set.base - 1,
                    writer.name);
    talk.asked.reset();
    talk.has_ignored_one = false;
    if (message.set.base == 0) return;
    if (talk.restarts < endings_of(pair_of(writer, reader).at_reader, reader, writer) &&
        message.set.base <= talk.acknowledged) {
      ++talk.restarts;
      talk.acknowledged = 0;
    }
    const std::uint64_t request = message.set.lowest();
    report_.require(request == 0 || request > talk.acknowledged,
                    "8.4.2.3.3: {} requested {} of {}, which it had acknowledged", reader.name, request,
                    writer.name);
    talk.acknowledged = std::max(talk.acknowledged, message.set.base - 1);
  }

  void reader_hears(const Submessage& message, const Actor& writer, const Actor& reader) {
    Talk& talk = talk_of(writer, reader);
    talk.highest_heard = std::max(talk.highest_heard, highest_settled_by(message));
    if (message.is_data() && message.number <= writer.last() &&
        !reader.plan.fits(writer.change(message.number).filling)) {
      Pair& pair = record_of(writer, reader);
      pair.highest_rejected = std::max(pair.highest_rejected, message.number);
    }
    const bool is_ignored = writer.member != reader.member &&
                            reader.member->plan.as.ignores_empty_heartbeat && message.other < message.number;
    if (message.id != Id::heartbeat || is_ignored) return;
    const bool is_foreign = !writer.member->plan.as.is_rtpskit && writer.member != reader.member;
    // A volatile reader may skip what could be the history of another implementation's writer.
    const bool may_name_history = writer.plan.durable || needs_base_zero(*writer.member);
    if (is_foreign && may_name_history && !reader.plan.durable) {
      talk.highest_heard = std::max(talk.highest_heard, message.other);
      Pair& pair = record_of(writer, reader);
      if (!pair.has_heard_heartbeat) pair.given_up_below = std::max(pair.given_up_below, message.other + 1);
    }
    if (pair_of(writer, reader).at_reader.is_matched) record_of(writer, reader).has_heard_heartbeat = true;
    // A HEARTBEAT that is read while no callback can run reaches its reader later.
    const bool is_suppressed =
        now_ - reader.plan.suppression <
        std::max(std::exchange(talk.heard_heartbeat, now_), reader.member->hindered_until);
    if (message.count <= talk.heartbeat_count) return;
    talk.heartbeat_count = message.count;
    // A slow reader may have no room.
    const bool shows_loss = message.other > talk.highest_heard && !reader.plan.is_slow;
    if (!talk.asked && !is_suppressed && (!message.flag || shows_loss) &&
        pair_of(writer, reader).at_reader.is_matched) {
      // Of another implementation's HEARTBEATs it may ignore one, which could be the echo of its answer.
      if (!is_foreign || std::exchange(talk.has_ignored_one, true)) talk.asked = now_;
    }
  }

  void writer_hears(const Submessage& message, const Actor& writer, const Actor& reader) {
    Talk& talk = talk_of(writer, reader);
    const bool is_whole = message.id == Id::acknack;
    const std::uint64_t request = is_whole ? message.set.lowest() : message.number;
    if (is_whole && message.set.base > 0) {
      Pair& pair = record_of(writer, reader);
      pair.highest_acknowledged = std::max(pair.highest_acknowledged, message.set.base - 1);
      if (may_be_abandoned(writer, reader, now_)) pair.at_writer.matched_after = writer.last();
      if (message.flag || message.set.bits > 0 || message.set.base > 1) pair.answered = now_;
    }
    if (request == 0) return;
    talk.highest_requested =
        std::max(talk.highest_requested, is_whole ? message.set.base + message.set.bits - 1 : request);
    const Side& side = pair_of(writer, reader).at_writer;
    if (request != talk.request || !is_obliged(writer, side, talk.requested_at)) {
      talk.request = request;
      talk.repeats = 0;
      talk.requested_at = now_;
    }
    if (now_ < talk.requested_at + repeat_distance) return;
    talk.requested_at = now_;
    report_.require(++talk.repeats < most_repeats, "8.4.2.2.4: {} ignores that {} requests {}", writer.name,
                    reader.name, request);
  }

  /// Whether that end has been matched, running and able to send ever since.
  static bool is_obliged(const Actor& actor, const Side& side, Instant since) {
    return actor.is_alive && side.is_matched && side.since <= since && actor.member->hindered_until <= since;
  }

  void audit_answer(const Actor& writer, const Actor& reader, Talk& talk) {
    const Side& side = pair_of(writer, reader).at_reader;
    if (talk.asked && (!is_obliged(reader, side, *talk.asked) || side.since == *talk.asked))
      talk.asked.reset();
    report_.require(!talk.asked || now_ <= *talk.asked + reader.plan.response_delay + slack,
                    "8.4.2.3.1, 8.4.2.3.2: {} did not answer a HEARTBEAT of {}", reader.name, writer.name);
  }

  void audit_heartbeats(const Actor& writer, const Actor& reader, const Talk& talk) {
    const Side& side = pair_of(writer, reader).at_writer;
    // A volatile reader is owed nothing from before the match.
    const std::uint64_t settled =
        std::max(pair_of(writer, reader).highest_acknowledged, reader.plan.durable ? 0 : side.matched_after);
    const bool is_offered_nothing = !are_alike(writer, reader) && talk.empty_through == writer.last();
    if (settled >= writer.last() || is_offered_nothing || may_be_abandoned(writer, reader, now_)) return;
    const Instant since = now_ - writer.plan.period - slack;
    report_.require(talk.sent_heartbeat >= since || writer.change(settled + 1).time > since ||
                        !is_obliged(writer, side, since),
                    "8.4.2.2.3: {} sends no HEARTBEAT, though {} is behind", writer.name, reader.name);
  }

  Cast& cast_;
  Report& report_;
  Instant now_;
  /// By the ids of the writer and the reader.
  std::map<std::pair<std::uint32_t, std::uint32_t>, Talk> talks_;
  /// What has come for no reader in particular, by the ids of the writer and the member.
  std::map<std::pair<std::uint32_t, std::uint32_t>, std::uint64_t> overheard_;
  std::map<std::tuple<std::uint32_t, std::uint32_t, Ipv4Address, std::uint32_t>, Stream> streams_;
};

}  // namespace simulator
