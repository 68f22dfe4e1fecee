#pragma once

// Finds the paths that silently drop large datagrams, as tunnels do whose ICMP errors are lost. It follows
// Datagram Packetization Layer Path MTU Discovery (RFC 8899), with two sizes: the transport's, and
// `small_datagram_size`.
//
// While a peer is sent large datagrams, its path is probed now and then. A probe is a HEARTBEAT of a built-in
// writer of which the peer has acknowledged everything, so that no ACKNACK comes unasked. Plain probes
// alternate with ones that are padded to the full size. Only if the plain ones are answered and the padded
// ones never is the path taken for a black hole, which neither random loss nor an outage looks like.

#include <rtpskit/discovery/directory.hpp>
#include <rtpskit/dispatch/datagram_sizes.hpp>
#include <rtpskit/reliability/writer_machine.hpp>

namespace rtpskit::detail {

class PathMtuDiscovery final : DatagramSizes {
 public:
  explicit PathMtuDiscovery(DiscoveryContext& context) : context_{context} {}
  PathMtuDiscovery(const PathMtuDiscovery&) = delete;
  PathMtuDiscovery& operator=(const PathMtuDiscovery&) = delete;

  void start() { context_.dispatcher.set_datagram_sizes(*this); }

  /// That built-in reader has sent an ACKNACK.
  void on_acknack(const Guid& reader) {
    RemoteParticipant* peer = is_probing_ ? context_.peers.find(reader.prefix) : nullptr;
    if (peer == nullptr || peer->mtu_probe->reader != reader.entity) return;
    peer->mtu_probe->is_answered = true;
    context_.dispatcher.run_discovery_at(long_ago);
  }

  /// Returns when to call again. Linear in the peers, while any is probed or has a small MTU.
  Instant run(Instant now) {
    if (!is_probing_ && !has_small_paths_) return never;
    Instant deadline = never;
    has_small_paths_ = false;
    for (RemoteParticipant& peer : context_.peers.alive()) {
      MtuProbe& probe = *peer.mtu_probe;
      if (probe.step != Step::idle && (probe.is_answered || probe.due <= now)) advance(peer, now);
      if (probe.step != Step::idle) deadline = std::min(deadline, probe.due);
      if (peer.mtu == PathMtu::small) has_small_paths_ = true;
    }
    is_probing_ = deadline != never;
    context_.dispatcher.set_has_small_paths(has_small_paths_);
    return deadline;
  }

 private:
  using Step = MtuProbe::Step;

  /// One burst of large datagrams, such as that of discovery, draws no probe. Retransmissions outlast this.
  static constexpr Duration first_delay = std::chrono::milliseconds{250};
  /// So long after one search may the next begin. A path with a small MTU seldom changes.
  static constexpr Duration period = std::chrono::seconds{5};
  static constexpr Duration period_if_small = std::chrono::seconds{30};
  /// How long a plain probe may go unanswered, and how many may before the search is given up.
  static constexpr Duration plain_timeout = std::chrono::seconds{1};
  static constexpr std::uint8_t max_lost_plain = 4;
  /// A padded probe is lost after twice the time that the plain one took, and this.
  static constexpr Duration padded_margin = std::chrono::milliseconds{50};
  /// At 10% loss each way, so many padded probes in a row are lost once in 600,000 searches.
  static constexpr std::uint8_t max_lost_padded = 8;
  static constexpr std::uint8_t max_lost_padded_if_small = 3;
  /// An ACKNACK may have been drawn by another HEARTBEAT, so it takes two to make datagrams larger.
  static constexpr std::uint8_t answers_to_grow = 2;

  /// Gives each submessage a datagram of the largest size.
  class PaddingSink final : public MessageSink {
   public:
    explicit PaddingSink(MessageSink& sink) : MessageSink{sink}, sink_{sink} {}

    wire::MessageBuilder* open(const Locator& locator, const GuidPrefix& prefix, std::size_t size) override {
      wire::MessageBuilder* message = sink_.open(locator, prefix, capacity());
      if (message != nullptr) message->add_padding(capacity() - size);
      return message;
    }

   private:
    MessageSink& sink_;
  };

  bool is_small(const GuidPrefix& prefix) override {
    const RemoteParticipant* peer = context_.peers.find(prefix);
    return peer != nullptr && peer->mtu == PathMtu::small;
  }

  void on_large_datagram(const GuidPrefix& prefix) override {
    RemoteParticipant* peer = context_.peers.find(prefix);
    // A peer that reads only part of a datagram would not see a padded probe on any path.
    if (peer == nullptr || peer->mtu_probe->step != Step::idle || peer->quirks->reads_one_buffer) return;
    MtuProbe& probe = *peer->mtu_probe;
    const Instant now = context_.dispatcher.recent_time();
    if (probe.due == never) probe.due = now + first_delay;
    if (now < probe.due) return;
    probe = {.due = now, .step = Step::starting};
    is_probing_ = true;
    context_.dispatcher.run_discovery_at(long_ago);
  }

  /// The last probe has been answered, or has timed out.
  void advance(RemoteParticipant& peer, Instant now) {
    MtuProbe& probe = *peer.mtu_probe;
    const bool is_answered = std::exchange(probe.is_answered, false);
    if (probe.step == Step::plain && is_answered) {
      // A peer that polls seldom may have read each plain probe at once by chance, so the last padded one
      // gets more time.
      const Duration least = probe.lost_padded + 1 == max_lost_padded ? plain_timeout : Duration{};
      return send(peer, Step::padded, std::max(2 * (now - probe.sent) + padded_margin, least), now);
    }

    if (probe.step == Step::plain && ++probe.lost_plain == max_lost_plain) return finish(peer, peer.mtu, now);
    if (probe.step == Step::padded && is_answered) {
      if (peer.mtu == PathMtu::large || ++probe.answered_padded == answers_to_grow)
        return finish(peer, PathMtu::large, now);
    } else if (probe.step == Step::padded) {
      const std::uint8_t most = peer.mtu == PathMtu::small ? max_lost_padded_if_small : max_lost_padded;
      if (++probe.lost_padded == most) return finish(peer, PathMtu::small, now);
    }
    send(peer, Step::plain, plain_timeout, now);
  }

  void send(RemoteParticipant& peer, Step step, Duration timeout, Instant now) {
    Proxy* reader = find_quiet_reader(peer);
    if (reader == nullptr) return finish(peer, peer.mtu, now);
    auto& writer = static_cast<WriterMachine&>(reader->owner->machine());
    MessageSink& plain = context_.dispatcher.open_sink();
    PaddingSink padded{plain};
    // A probe that our own socket refuses says nothing of the path.
    if (!writer.sender().send_heartbeat(step == Step::padded ? padded : plain, Addressee::of(*reader),
                                        writer.heartbeat_for(*reader)))
      return finish(peer, peer.mtu, now);
    MtuProbe& probe = *peer.mtu_probe;
    probe.step = step;
    probe.reader = reader->entity;
    probe.sent = now;
    probe.due = now + timeout;
  }

  /// Null if no built-in reader of that peer has acknowledged everything. The last is taken, since SEDP comes
  /// first and has other traffic.
  Proxy* find_quiet_reader(const RemoteParticipant& peer) const {
    Proxy* quiet = nullptr;
    for (const BuiltinProtocol& protocol : context_.protocols) {
      Endpoint& endpoint = protocol.local_writer();
      Proxy* reader = context_.dispatcher.router().find(endpoint, {peer.prefix, protocol.topic().reader});
      if (reader != nullptr && reader->reliable && reader->established && !protocol.starts_on_demand() &&
          !endpoint.machine().awaits(*reader))
        quiet = reader;
    }
    return quiet;
  }

  void finish(RemoteParticipant& peer, PathMtu mtu, Instant now) {
    *peer.mtu_probe = {.due = now + (mtu == PathMtu::small ? period_if_small : period)};
    if (std::exchange(peer.mtu, mtu) == mtu || mtu != PathMtu::small) return;
    log_count(LogLevel::warning, ++black_holes_, [&] {
      return "path(s) found to drop large datagrams, the latest to " + to_string(peer.user) +
             ", which is now sent IP packets of at most 1280 bytes: set UdpOptions::mtu, or --mtu, to skip "
             "the search";
    });
  }

  DiscoveryContext& context_;
  std::uint32_t black_holes_ = 0;
  bool is_probing_ = false;
  bool has_small_paths_ = false;
};

}  // namespace rtpskit::detail
