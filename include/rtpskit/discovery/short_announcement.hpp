#pragma once

// A participant's announcement, cut down for a peer with `needs_short_announcement`. It has no user data,
// and of each kind of locator only the one that is nearest to that peer.

#include <algorithm>
#include <rtpskit/discovery/participant_data.hpp>

namespace rtpskit::detail {

class ShortAnnouncement {
 public:
  /// The size of the buffer into which embeddedRTPS copies an announcement.
  static constexpr std::size_t max_size = 400;

  ShortAnnouncement(ParticipantData data, const Locator& peer) {
    data.user_data = {};
    std::array<Locator, 4> kept;
    Locator* next = kept.data();
    for (LocatorView* list : {&data.metatraffic_unicast, &data.metatraffic_multicast, &data.default_unicast,
                              &data.default_multicast}) {
      if (!list->pop(*next)) continue;
      list->for_each([&](const Locator& other) {
        if (distance(other, peer) < distance(*next, peer)) *next = other;
      });
      *list = LocatorView{{next++, 1}};
    }
    // With the longest name and a domain id, that makes 288 bytes.
    size_ = *Codec<ParticipantData>::size(data, Representation::xcdr1);
    Codec<ParticipantData>::serialize(data, Representation::xcdr1, bytes_);
  }

  ByteView payload() const { return ByteView{bytes_}.first(size_); }

 private:
  /// The longer the prefix that two addresses share, the lower it is.
  static decltype(Locator::address) distance(const Locator& one, const Locator& other) {
    auto differing = one.address;
    for (std::size_t i = 0; i < differing.size(); ++i) differing[i] ^= other.address[i];
    return differing;
  }

  std::array<std::uint8_t, max_size> bytes_{};
  std::size_t size_ = 0;
};

}  // namespace rtpskit::detail
