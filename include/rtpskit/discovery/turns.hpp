#pragma once

#include <rtpskit/discovery/peer_table.hpp>

namespace rtpskit::detail {

/// Shares a fixed peer table among more participants than it holds. For a minute after any is refused, one
/// that shares no topic with us is displaced as soon as that is known, and is not let in again for a while.
class Turns {
 public:
  /// Whether it has just had its turn.
  bool must_wait(const GuidPrefix& prefix) const {
    return std::find(served_.begin(), served_.begin() + served_count_, tag_of(prefix)) !=
           served_.begin() + served_count_;
  }

  /// Returns when to `run`.
  Instant note_refusal() {
    crowded_ticks_ = longest_round;
    return next_tick_;
  }

  enum class Standing : std::uint8_t { unknown, stranger, partner };

  /// `standing(peer)` says what a peer is to us, and `displace(peer)` removes it. Returns when to call again.
  template <class Judge, class Displace>
  Instant run(const PeerTable& peers, Instant now, Judge standing, Displace displace) {
    if (crowded_ticks_ > 0 && next_tick_ <= now) tick(peers, now);
    // After the last tick nothing would end the wait of one that is displaced.
    if (crowded_ticks_ == 0) return never;
    for (RemoteParticipant* next = peers.alive().front(); next != nullptr;) {
      RemoteParticipant& peer = *std::exchange(next, peers.alive().next(*next));
      if (peer.ticks < shortest_stay) continue;
      const Standing found = standing(peer);
      // When its last match ends it needs time to hear of that, or it would wait for our endpoint for ever.
      if (found == Standing::partner) peer.ticks = shortest_stay;
      if (found == Standing::partner || (found == Standing::unknown && peer.ticks < longest_stay)) continue;
      if (served_count_ < served_.size()) served_[served_count_++] = tag_of(peer.prefix);
      displace(peer);
    }
    return next_tick_;
  }

 private:
  static constexpr Duration tick_period = std::chrono::milliseconds{250};
  /// In ticks. One that has just started needs a moment to make its endpoints, and one that does not answer
  /// must go too.
  static constexpr std::uint8_t shortest_stay = 2;
  static constexpr std::uint8_t longest_stay = 12;
  /// All may have another turn, since they may have new endpoints, once nobody has been refused for `quiet`.
  static constexpr std::uint8_t quiet = 40;
  static constexpr std::uint8_t longest_round = 240;

  static std::uint16_t tag_of(const GuidPrefix& prefix) {
    return static_cast<std::uint16_t>(hash_of(prefix));
  }

  void tick(const PeerTable& peers, Instant now) {
    next_tick_ = after(now, tick_period);
    for (RemoteParticipant& peer : peers.alive())
      peer.ticks = std::min(static_cast<std::uint8_t>(peer.ticks + 1), longest_stay);
    const bool is_quiet = --crowded_ticks_ <= longest_round - quiet;
    if (++round_ticks_ >= (is_quiet ? quiet : longest_round) || crowded_ticks_ == 0)
      round_ticks_ = served_count_ = 0;
  }

  Instant next_tick_ = long_ago;

  std::array<std::uint16_t, 48> served_{};
  std::uint8_t served_count_ = 0;
  std::uint8_t round_ticks_ = 0;
  /// For how much longer the table counts as crowded.
  std::uint8_t crowded_ticks_ = 0;
};

}  // namespace rtpskit::detail
