#pragma once

// The list of a participant's built-in protocols, other than SPDP: the two topics of SEDP, the Writer
// Liveliness Protocol, and whatever its configuration adds.
//
// A protocol is a built-in writer and reader on one topic. All that discovery does for it follows from its
// place in the list: its bits are announced in the BuiltinEndpointSet, its endpoints are matched with those
// that a peer announces (RTPS 2.3 §8.5.5.1) and unmatched when that leaves (§8.5.5.2), and its timers run.

#include <rtpskit/discovery/peer_table.hpp>
#include <rtpskit/dispatch/dispatcher.hpp>

namespace rtpskit::detail {

/// The well-known entity ids of a built-in topic, and their bits in a BuiltinEndpointSet_t.
struct BuiltinTopic {
  EntityId writer;
  EntityId reader;
  std::uint32_t writer_bit;
  std::uint32_t reader_bit;
};

class BuiltinProtocol : public Link<> {
 public:
  /// Does what is due, and returns when to call again. It must not run the user's code.
  virtual Instant run(Instant /*now*/) { return never; }

  /// Whether that peer's reader sends acknowledgements.
  virtual bool has_reliable_reader(const RemoteParticipant& /*peer*/) const { return true; }

  const BuiltinTopic& topic() const { return *topic_; }
  Endpoint& local_writer() const { return *local_writer_; }
  Endpoint& local_reader() const { return *local_reader_; }

  /// A protocol that is seldom used costs a swarm no handshakes and no proxies. It matches its endpoints
  /// itself, once either side has something to send.
  bool starts_on_demand() const { return is_on_demand_; }

 protected:
  BuiltinProtocol() = default;
  ~BuiltinProtocol() = default;

  void start_on_demand() { is_on_demand_ = true; }

  /// Call it in the constructor, before the participant first announces itself. Both endpoints are reliable.
  void join(List<BuiltinProtocol>& protocols, const BuiltinTopic& topic, Endpoint& writer, Endpoint& reader) {
    topic_ = &topic;
    local_writer_ = &writer;
    local_reader_ = &reader;
    protocols.push_back(*this);
  }

 private:
  const BuiltinTopic* topic_ = nullptr;
  Endpoint* local_writer_ = nullptr;
  Endpoint* local_reader_ = nullptr;
  [[no_unique_address]] IfEnabled<Capability::hosted, bool> is_on_demand_ = false;
};

class BuiltinProtocols : public List<BuiltinProtocol> {
 public:
  /// What the participant announces, with the bits of SPDP itself.
  std::uint32_t endpoint_set() const {
    std::uint32_t bits = builtin_endpoint::participant_announcer | builtin_endpoint::participant_detector;
    for (const BuiltinProtocol& protocol : *this)
      bits |= protocol.topic().writer_bit | protocol.topic().reader_bit;
    return bits;
  }

  /// Matches each built-in endpoint with its counterpart, if the peer has announced that.
  void connect(Dispatcher& dispatcher, const RemoteParticipant& peer) const {
    for (const BuiltinProtocol& protocol : *this) {
      if (protocol.starts_on_demand()) continue;
      const BuiltinTopic& topic = protocol.topic();
      RemoteEndpoint remote{&peer, &peer.metatraffic, topic.reader, protocol.has_reliable_reader(peer), true};
      if ((peer.builtin_endpoints & topic.reader_bit) != 0)
        dispatcher.match(protocol.local_writer(), remote, nullptr);
      remote.entity = topic.writer;
      remote.reliable = true;
      if ((peer.builtin_endpoints & topic.writer_bit) != 0)
        dispatcher.match(protocol.local_reader(), remote, nullptr);
    }
  }

  void disconnect(Dispatcher& dispatcher, const RemoteParticipant& peer) const {
    for (const BuiltinProtocol& protocol : *this) {
      dispatcher.unmatch_all({peer.prefix, protocol.topic().writer});
      dispatcher.unmatch_all({peer.prefix, protocol.topic().reader});
    }
  }

  /// Returns when to call again.
  Instant run(Instant now) const {
    Instant deadline = never;
    for (BuiltinProtocol& protocol : *this) deadline = std::min(deadline, protocol.run(now));
    return deadline;
  }
};

}  // namespace rtpskit::detail
