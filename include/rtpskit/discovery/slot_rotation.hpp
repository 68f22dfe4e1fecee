#pragma once

// Shares a fixed peer table among more participants than it holds.
//
// For a minute after any participant is refused, the table counts as crowded. Then a peer that shares no
// topic with us is evicted as soon as that is known, and is not admitted again until the round is over. So
// each participant is examined in time, and those with a match stay.

#include <rtpskit/discovery/peer_table.hpp>

namespace rtpskit::detail {

class SlotRotation {
 public:
  /// What a peer is to us. It is `unrelated` once SEDP has told each side all, and nothing has matched.
  enum class Relevance : std::uint8_t { unknown, unrelated, matched };

  /// Whether that participant has been evicted in this round.
  bool must_wait(const GuidPrefix& prefix) const {
    const std::uint16_t tag = tag_of(prefix);
    bool found = false;
    for (std::size_t i = 0; i < evicted_count_; ++i) found = found || evicted_[i] == tag;
    return found;
  }

  /// Returns when to `run`.
  Instant note_refusal() {
    crowded_ticks_ = longest_round;
    return next_tick_;
  }

  /// Calls `relevance_of(peer)` and `evict(peer)`. Returns when to call again.
  template <class RelevanceOf, class Evict>
  Instant run(const PeerTable& peers, Instant now, RelevanceOf relevance_of, Evict evict) {
    const bool is_tick = crowded_ticks_ > 0 && next_tick_ <= now;
    if (is_tick) tick(peers, now);
    // After the last tick nothing would end the wait of a peer that is evicted.
    if (crowded_ticks_ == 0) return never;
    peers.for_each_alive([&](RemoteParticipant& peer) {
      if (peer.slot_ticks < shortest_stay || may_stay(peer, relevance_of(peer))) return;
      if (evicted_count_ < evicted_.size()) evicted_[evicted_count_++] = tag_of(peer.prefix);
      evict(peer);
    });
    return next_tick_;
  }

 private:
  /// Time is counted in ticks, so that each count takes one byte. A minute must fit that.
  static constexpr Duration tick_period = std::chrono::milliseconds{250};
  /// A participant that has just started needs a moment to make its endpoints.
  static constexpr std::uint8_t shortest_stay = 2;
  /// A peer that does not complete SEDP must go too.
  static constexpr std::uint8_t longest_stay = 12;
  /// Evicted peers may have new endpoints, so a round ends once nobody has been refused for `quiet` ticks, or
  /// after `longest_round`, which outlasts the 30 s between the announcements of other implementations.
  static constexpr std::uint8_t quiet = 40;
  static constexpr std::uint8_t longest_round = 240;

  /// A collision only makes a participant wait for the next round.
  static std::uint16_t tag_of(const GuidPrefix& prefix) {
    return static_cast<std::uint16_t>(hash_of(prefix));
  }

  static bool may_stay(RemoteParticipant& peer, Relevance relevance) {
    // When its last match ends it needs time to hear of that, or it would wait for our endpoint for ever.
    if (relevance == Relevance::matched) peer.slot_ticks = shortest_stay;
    return relevance != Relevance::unrelated && peer.slot_ticks < longest_stay;
  }

  void tick(const PeerTable& peers, Instant now) {
    next_tick_ = after(now, tick_period);
    for (RemoteParticipant& peer : peers.alive()) {
      if (peer.slot_ticks < longest_stay) ++peer.slot_ticks;
    }
    const bool is_quiet = --crowded_ticks_ <= longest_round - quiet;
    if (++round_ticks_ >= (is_quiet ? quiet : longest_round) || crowded_ticks_ == 0)
      round_ticks_ = evicted_count_ = 0;
  }

  std::uint8_t evicted_count_ = 0;
  std::uint8_t round_ticks_ = 0;
  /// For how much longer the table counts as crowded.
  std::uint8_t crowded_ticks_ = 0;
  Instant next_tick_ = long_ago;
  /// Those beyond this many may come back at once, which slows a round but does not stop it.
  std::array<std::uint16_t, 48> evicted_{};
};

}  // namespace rtpskit::detail
