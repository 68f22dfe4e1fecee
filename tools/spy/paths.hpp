#pragma once

// Finds out whether a writer reaches a reader through shared memory. Discovery does not tell, so the spy asks
// the writer's participant, which only a program of the same host and user can.

#include <poll.h>
#include <rtpskit/graph.hpp>
#include <rtpskit/transport/udp.hpp>

namespace rtpskit::spy {

struct PairPath {
  /// "shared memory", "UDP" or "unknown".
  std::string name;
  /// Empty for shared memory.
  std::string cause;
};

class PathFinder {
 public:
  /// `kind` is the spy's own version of IP.
  PathFinder(const Graph& graph, LocatorKind kind) : graph_{graph}, kind_{kind} {}

  const PairPath& path_of(const GraphPair& pair) {
    const std::pair ends{pair.writer.guid.prefix, pair.reader.guid.prefix};
    const auto [known, is_new] = known_.try_emplace(ends);
    if (is_new)
      known->second = find(graph_.participants().at(ends.first), graph_.participants().at(ends.second));
    return known->second;
  }

 private:
  using Status = detail::shm::Status;
  using ControlSocket = detail::shm::ControlSocket;
  using Addresses = std::vector<detail::udp::Ip>;

  /// A participant answers in its next poll.
  static constexpr int patience_ms = 1000;

  PairPath find(const GraphParticipant& writer, const GraphParticipant& reader) const {
    if (!writer.is_rtpskit || !reader.is_rtpskit) return {"UDP", "only rtpskit shares memory with rtpskit"};
    const std::optional<Locator> from = local_locator(writer);
    const std::optional<Locator> to = local_locator(reader);
    if (from && to) return ask(*from, *to);
    if (from || to || addresses_of(writer) != addresses_of(reader))
      return {"UDP", "they are on different hosts"};
    return {"unknown", "only a spy on their host can ask"};
  }

  static Addresses addresses_of(const GraphParticipant& participant) {
    Addresses addresses;
    for (const Locator& locator : participant.default_unicast.list())
      addresses.push_back(detail::udp::Ip::of(locator));
    return addresses;
  }

  /// Another host may have one of our addresses too, on a bridge for containers, so all must be ours.
  std::optional<Locator> local_locator(const GraphParticipant& participant) const {
    const auto is_own = [&](detail::udp::Ip address) {
      return std::ranges::any_of(interfaces_,
                                 [&](const auto& own) { return own.address.on(0) == address.on(0); });
    };
    if (participant.default_unicast.list().empty() || !std::ranges::all_of(addresses_of(participant), is_own))
      return std::nullopt;
    return participant.default_unicast.list()[0];
  }

  static PairPath ask(const Locator& writer, const Locator& reader) {
    const ControlSocket socket = ControlSocket::connect(writer);
    if (!socket) return {"UDP", "the writer has no shared memory, or has turned it off"};
    if (!socket.is_of_own_user()) {
      const ControlSocket other = ControlSocket::connect(reader);
      if (other && other.peer_user() == socket.peer_user())
        return {"unknown", "only a spy of their user can ask"};
      return {"UDP", cause_of(other ? Status::other_user : Status::no_listener)};
    }
    socket.send({.kind = detail::shm::Message::Kind::query, .value = reader.port});
    pollfd readable{socket.handle(), POLLIN, 0};
    ::poll(&readable, 1, patience_ms);
    const auto answer = socket.receive().message;
    if (!answer)
      return {"unknown", "the writer's participant has not answered, so its loop may not be running"};
    if (answer->version != detail::shm::layout_version) return {"unknown", "the spy is of another version"};
    return answer->status == Status::connected ? PairPath{"shared memory", {}}
                                               : PairPath{"UDP", cause_of(answer->status)};
  }

  const Graph& graph_;
  LocatorKind kind_;
  std::vector<detail::udp::Interface> interfaces_ = detail::udp::list_interfaces(kind_);
  std::map<std::pair<GuidPrefix, GuidPrefix>, PairPath> known_;
};

}  // namespace rtpskit::spy
