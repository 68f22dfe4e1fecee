#pragma once

#include <rtpskit/discovery/endpoint_table.hpp>
#include <rtpskit/reliability/transcoder.hpp>
#include <vector>

namespace rtpskit::detail {

/// Peers match by the first representation that a writer lists. So a writer that `falls_back_for` the readers
/// of a participant is announced there as a writer of XCDR1, unless one of them does not accept that.
class FallbackAnnouncer final : public Transcoder {
 public:
  explicit FallbackAnnouncer(const EndpointTable& known) : known_{known} {}

  ByteView payload_for(const CacheChange& change, const Addressee& to) override {
    EndpointData writer;
    if (!to.peer.quirks->readers_default_to_xcdr1 || change.kind != ChangeKind::alive ||
        !Codec<EndpointData>::deserialize(change.payload(), writer) || !writer.qos.falls_back_to_xcdr1 ||
        needs_xcdr2(known_, to.peer, writer))
      return change.payload();
    writer.qos.representations = Representation::xcdr1;
    writer.qos.falls_back_to_xcdr1 = false;
    payload_.resize(EndpointTable::size_of(writer));
    Codec<EndpointData>::serialize(writer, {}, payload_);
    return payload_;
  }

  static bool needs_xcdr2(const EndpointTable& table, const Peer& peer, const EndpointData& writer) {
    bool any = false;
    table.for_each_on(writer.topic_name, [&](const KnownEndpoint& known, const EndpointData& other) {
      any = known.participant == &peer && prevents_fallback(writer, other);
      return !any;
    });
    return any;
  }

 private:
  const EndpointTable& known_;
  std::vector<std::uint8_t> payload_;
};

}  // namespace rtpskit::detail
