#pragma once

#include <rtpskit/history/writer_cache.hpp>
#include <rtpskit/reliability/machine.hpp>
#include <rtpskit/wire/parameter_list.hpp>

namespace rtpskit::detail {

/// Where one submessage goes. The prefix and the reader are unknown where several readers may hear it.
struct Addressee {
  const Locator& locator;
  const Peer& peer;
  EntityId reader = EntityId::unknown;
  bool reliable = false;
  bool expects_inline_qos = false;
  bool lacks_xcdr2 = false;

  /// What is left for RTPS in embeddedRTPS's pbuf of 1,024 bytes, with a margin for link headers.
  static constexpr std::size_t one_buffer_bytes = 960;

  static Addressee of(const Proxy& remote) { return at(*remote.locator, remote); }

  static Addressee at(const Locator& where, const Proxy& remote) {
    return {
        where, *remote.peer, remote.entity, remote.reliable, remote.expects_inline_qos, !remote.has_xcdr2};
  }

  template <class Submessage>
  bool send(MessageSink& sink, EntityId writer, const Submessage& submessage) const {
    wire::MessageBuilder* message = sink.open(locator, peer.prefix, wire::size_of(submessage));
    if (message == nullptr) return false;
    message->add({reader, writer}, submessage);
    if (peer.quirks->reads_one_buffer) message->limit_to(one_buffer_bytes);
    return true;
  }
};

/// What all hooks together may add to the inline QoS of a DATA, with the key hash and the status.
inline constexpr std::size_t max_inline_qos_size = 128;

/// Where an optional feature joins a writer's machine. Each hook does nothing by default.
class WriterHooks {
 public:
  /// False withholds the change from that reader, which is told to skip it. The answer must not vary.
  virtual bool is_relevant(const Proxy& /*reader*/, const CacheChange& /*change*/) { return true; }

  virtual void add_inline_qos(const CacheChange& /*change*/, wire::ParameterListWriter& /*list*/) {}

  /// For the group information.
  virtual void annotate(wire::Heartbeat& /*heartbeat*/) {}
  virtual void annotate(wire::Gap& /*gap*/) {}

  WriterHooks* next_hooks = nullptr;

 protected:
  ~WriterHooks() = default;
};

class WriterMachine;

/// The hook for changes that do not fit one datagram.
class PartialSender {
 public:
  /// Sends fragments from `next` on, and moves it. True when the last has gone.
  virtual bool send(const WriterMachine& machine, MessageSink& sink, const Addressee& to,
                    const CacheChange& change, std::uint32_t& next) = 0;

  /// Sends a HEARTBEAT_FRAG.
  virtual bool announce(const WriterMachine& machine, MessageSink& sink, const Addressee& to,
                        SequenceNumber change, FragmentNumber last) = 0;

  /// Remembers a request for fragments, but for those that were sent again after `landed`. False if none is
  /// left.
  virtual bool request(const Proxy& reader, const wire::NackFrag& nack, Instant landed) = 0;
  /// The lowest change of which that reader has requested fragments, or 0.
  virtual SequenceNumber requested_by(const Proxy& reader) = 0;
  /// Serves that request, or drops it if `change` is null. True when it is finished.
  virtual bool serve(const WriterMachine& machine, MessageSink& sink, const Proxy& reader,
                     const CacheChange* change, Instant now) = 0;
  virtual void forget(const Proxy& reader) = 0;

 protected:
  ~PartialSender() = default;
};

}  // namespace rtpskit::detail
