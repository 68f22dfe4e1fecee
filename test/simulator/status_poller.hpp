#pragma once

#include <rtpskit/participant.hpp>
#include <set>
#include "subjects.hpp"

namespace simulator {

/// Stands in for the status callbacks, in a program that leaves them out. It finds what has changed in the
/// peers and matches of one participant, and tells the listener. No change is missed if it looks after each
/// datagram and each poll, and before each sample is shown.
class StatusPoller {
 public:
  StatusPoller(Listener& listener, std::uint32_t id) : listener_{listener}, id_{id} {}

  void add(std::uint32_t id, rtpskit::detail::Endpoint& endpoint) { endpoints_.push_back({id, &endpoint}); }

  template <class Participant>
  void look_at(const Participant& participant) {
    std::set<GuidPrefix> peers;
    participant.for_each_participant([&](const auto& peer) { peers.insert(peer.guid.prefix); });
    for (const GuidPrefix& peer : peers) {
      if (!peers_.contains(peer)) listener_.on_discovered(id_, peer);
    }
    look_at_matches();
    // Such a participant hears no farewell from its own kind, which cannot close either.
    const std::uint32_t displaced = participant.discovery_counters().displaced_participants;
    const Departure reason = displaced != displaced_ ? Departure::displaced : Departure::lease_expired;
    for (const GuidPrefix& peer : peers_) {
      if (!peers.contains(peer)) listener_.on_lost(id_, peer, reason);
    }
    displaced_ = displaced;
    peers_ = std::move(peers);
  }

  void look_at_matches() {
    for (Watched& watched : endpoints_) {
      const std::set<Guid> matches = matches_of(*watched.endpoint);
      if (matches.size() != watched.endpoint->matched()) throw std::logic_error{"matches are miscounted"};
      std::size_t count = watched.matches.size();
      for (const Guid& remote : watched.matches) {
        if (!matches.contains(remote)) listener_.on_match(watched.id, remote, false, --count);
      }
      for (const Guid& remote : matches) {
        if (!watched.matches.contains(remote)) listener_.on_match(watched.id, remote, true, ++count);
      }
      watched.matches = matches;
    }
  }

 private:
  struct Watched {
    std::uint32_t id;
    rtpskit::detail::Endpoint* endpoint;
    std::set<Guid> matches{};
  };

  /// A match that has ended still counts until its last samples are shown.
  static std::set<Guid> matches_of(rtpskit::detail::Endpoint& endpoint) {
    std::set<Guid> matches;
    const auto add_reported = [&](const auto& proxies) {
      for (const rtpskit::detail::Proxy& proxy : proxies) {
        if (proxy.reported) matches.insert(proxy.guid());
      }
    };
    add_reported(endpoint.machine().proxies());
    add_reported(endpoint.ended_matches());
    return matches;
  }

  Listener& listener_;
  std::uint32_t id_;
  std::vector<Watched> endpoints_;
  std::set<GuidPrefix> peers_;
  std::uint32_t displaced_ = 0;
};

}  // namespace simulator
