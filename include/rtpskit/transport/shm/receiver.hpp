#pragma once

// The receiving half of the shared-memory path. It accepts the connections of this user's participants, and
// delivers what is in their rings.

#include <list>
#include <rtpskit/core/log.hpp>
#include <rtpskit/transport/shm/counters.hpp>
#include <rtpskit/transport/shm/inbound.hpp>
#include <rtpskit/transport/shm/local_host.hpp>
#include <rtpskit/transport/shm/watch_set.hpp>
#include <rtpskit/transport/transport.hpp>

namespace rtpskit::detail::shm {

class Receiver {
 public:
  Receiver(const LocalHost& host, const WatchSet& watched, SharedMemoryCounters& counters)
      : host_{host}, watched_{watched}, counters_{counters} {}

  /// False if the system refuses, with the reason in `errno`.
  bool listen(const Locator& own) {
    own_ = own;
    listener_ = ControlSocket::listen(own);
    return listener_ && watched_.add(listener_);
  }

  bool has_input() const {
    return std::ranges::any_of(connections_, [](const Connection& each) { return each.inbound.has_input(); });
  }

  /// Asks every sender to wake the loop with its next datagram. Check `has_input` after it.
  void announce_sleep() {
    for (Connection& connection : connections_) connection.inbound.announce_sleep();
  }

  /// True if some ring has its first datagram. What that sender has sent by UDP is older, and must be
  /// delivered before the next call of `deliver`.
  bool start_new_rings() {
    bool any = false;
    for (Connection& connection : connections_) {
      if (!connection.is_started && connection.inbound.has_input()) any = connection.is_started = true;
    }
    return any;
  }

  /// Asks for all that the rings hold now to be delivered before `drained()` is true.
  void drain() {
    for (Connection& connection : connections_)
      connection.to_drain = connection.inbound.has_input() ? sizeof(RingMemory) : 0;
  }

  bool drained() const {
    return std::ranges::all_of(connections_, [](const Connection& each) { return each.to_drain == 0; });
  }

  /// Calls `receive(datagram)` for a bounded number from each ring, until that returns false. It must do so
  /// if it has used this receiver meanwhile. Calls `on_ended(unique_id)` after the last datagram of a sender
  /// that is gone.
  template <class Receive, class OnEnded>
  void deliver(Instant coarse_now, Receive receive, OnEnded on_ended) {
    for (auto next = connections_.begin(); next != connections_.end();) {
      Connection& connection = *next;
      if (!deliver_from(connection, receive)) return;
      if (!connection.inbound.has_input()) {
        connection.to_drain = 0;
        connection.seen_empty = coarse_now;
      }
      const bool is_finished = connection.inbound.is_finished();
      if (is_finished && connection.inbound.status() == Status::ended) on_ended(connection.sender);
      next = is_finished ? end(next) : std::next(next);
    }
  }

  /// `status_of(port)` answers a query.
  template <class StatusOf>
  void on_event(int socket, StatusOf status_of) {
    if (socket == listener_.handle()) accept();
    for (auto next = accepted_.begin(); next != accepted_.end();)
      next = read_first_message(*next, status_of) ? accepted_.erase(next) : std::next(next);
    for (Connection& connection : connections_) {
      if (connection.inbound.socket().handle() == socket) connection.inbound.read_socket();
    }
  }

  /// No further event comes for a connection that the system has not let this process accept.
  void accept_again() {
    if (has_unaccepted_) accept();
  }

  /// With `hangs_up`, senders see the end even if a forked process holds the sockets too.
  void close(bool hangs_up) {
    for (const Connection& connection : connections_) {
      if (hangs_up) connection.inbound.socket().shut_down();
    }
    connections_.clear();
    accepted_.clear();
    listener_ = {};
    has_unaccepted_ = false;
  }

 private:
  /// The most datagrams that one call delivers from one ring, so that timers and output are not starved.
  static constexpr std::size_t max_deliveries = 256;
  /// So much of a payload counts as one more datagram. A reader that took all of a keep-all writer's large
  /// samples before it acknowledged any would leave that idle.
  static constexpr std::size_t bytes_per_delivery = 2048;
  /// The most connections that one event accepts. It is the largest backlog of a listener.
  static constexpr std::size_t max_accepts = SOMAXCONN + 1;

  struct Connection {
    Inbound inbound;
    UniqueId sender;
    bool is_started = false;
    /// How many bytes of the ring may still hold datagrams that are older than some in a socket.
    std::size_t to_drain = 0;
    /// No datagram in the ring is older, whatever the sender's clock says.
    Instant seen_empty = long_ago;
  };

  template <class Receive>
  bool deliver_from(Connection& connection, Receive& receive) {
    for (std::size_t count = 0; count < max_deliveries && connection.is_started; ++count) {
      connection.inbound.return_payloads();
      Inbound::Input input;
      if (!connection.inbound.read(input)) break;
      connection.to_drain -=
          std::min<std::size_t>(connection.to_drain, RingMemory::record_size(input.record.size, false));
      count += input.record.reference.size / bytes_per_delivery;
      ++counters_.received;
      if (!receive(IncomingDatagram{.source = connection.inbound.source(),
                                    .bytes = input.record.datagram(),
                                    .arrived = std::max(input.record.sent, connection.seen_empty),
                                    .buffer = input.buffer.get()}))
        return false;
    }
    return true;
  }

  void accept() {
    for (std::size_t count = 0; count < max_accepts; ++count) {
      ControlSocket socket = listener_.accept();
      if (!socket) return note_accept_error(errno);
      if (socket.is_of_own_user() && accepted_.size() < max_connections() && watched_.add(socket))
        accepted_.push_back(std::move(socket));
    }
  }

  void note_accept_error(int error) {
    const bool is_refusal = error != EAGAIN;
    if (std::exchange(has_unaccepted_, is_refusal) || !is_refusal) return;
    log_count(LogLevel::warning, ++counters_.udp_fallbacks, [] {
      return std::string{"participant(s) of this host must send UDP for now, since "} +
             cause_of(Status::no_resources);
    });
  }

  /// False if it has yet to come. Otherwise the socket is taken over or hung up.
  template <class StatusOf>
  bool read_first_message(ControlSocket& socket, StatusOf& status_of) {
    const ControlSocket::Received received = socket.receive();
    if (!received.message) {
      if (received.has_ended) watched_.hang_up(socket);
      return received.has_ended;
    }
    const Message& first = *received.message;
    const Locator source = make_locator(own_.kind, static_cast<std::uint16_t>(first.value), first.address);
    if (first.version != layout_version) {
      answer_and_hang_up(socket, Status::other_layout);
    } else if (first.kind == Message::Kind::query) {
      answer_and_hang_up(socket, status_of(source.port));
    } else if (first.kind != Message::Kind::hello || !host_.source_towards(source)) {
      answer_and_hang_up(socket, Status::malformed);
    } else if (connections_.size() >= max_connections() || !watched_.add_waker(received.files[1])) {
      answer_and_hang_up(socket, Status::no_resources);
    } else {
      Inbound& inbound =
          connections_
              .emplace_back(
                  Connection{{std::move(socket), source, received.files[0], host_.forks()}, first.unique_id})
              .inbound;
      if (inbound.status() == Status::connected)
        inbound.socket().send(
            {.kind = Message::Kind::answer, .status = Status::connected, .address = wire_address(own_)});
      // A hang-up that is behind the hello brings no further event.
      inbound.read_socket();
    }
    return true;
  }

  void answer_and_hang_up(const ControlSocket& socket, Status status) const {
    socket.send({.kind = Message::Kind::answer, .status = status});
    watched_.hang_up(socket);
  }

  std::list<Connection>::iterator end(std::list<Connection>::iterator connection) {
    const Inbound& inbound = connection->inbound;
    if (inbound.status() != Status::ended) {
      log_count(LogLevel::warning, ++counters_.udp_fallbacks, [&] {
        return "participant(s) of this host must send UDP in place of shared memory, the latest from port " +
               std::to_string(inbound.source().port) + ", since " + cause_of(inbound.status());
      });
    }
    answer_and_hang_up(inbound.socket(), inbound.status());
    return connections_.erase(connection);
  }

  const LocalHost& host_;
  const WatchSet& watched_;
  SharedMemoryCounters& counters_;
  Locator own_;
  ControlSocket listener_;
  bool has_unaccepted_ = false;
  /// The sockets whose first message has yet to come.
  std::list<ControlSocket> accepted_;
  std::list<Connection> connections_;
};

}  // namespace rtpskit::detail::shm
