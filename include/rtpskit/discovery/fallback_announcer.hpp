#pragma once

// Peers match by the first representation that a writer lists. So a writer that `falls_back_for` the readers
// of a participant is announced there as a writer of XCDR1, unless one of them does not accept that.

#include <rtpskit/discovery/heap_directory.hpp>
#include <rtpskit/reliability/transcoder.hpp>
#include <vector>

namespace rtpskit::detail {

/// It takes all of a peer's readers to decide, and only a host has writers that fall back.
template <class Directory>
inline constexpr bool announces_fallbacks = (is_hosted && Directory::remembers);

class FallbackAnnouncer final : public Transcoder {
 public:
  explicit FallbackAnnouncer(const HeapDirectory& directory) : directory_{directory} {}

  ByteView payload_for(const CacheChange& change, const Addressee& to) override {
    EndpointData writer;
    if (!to.peer.quirks->readers_default_to_xcdr1 || change.kind != ChangeKind::alive ||
        !Codec<EndpointData>::deserialize(change.payload(), writer) || !writer.qos.falls_back_to_xcdr1 ||
        needs_xcdr2(directory_, to.peer, writer))
      return change.payload();
    writer.qos.representations = Representation::xcdr1;
    writer.qos.falls_back_to_xcdr1 = false;
    payload_.resize(*Codec<EndpointData>::size(writer, {}));
    Codec<EndpointData>::serialize(writer, {}, payload_);
    return payload_;
  }

  static bool needs_xcdr2(const HeapDirectory& directory, const Peer& peer, const EndpointData& writer) {
    bool any = false;
    directory.for_each_remote_on(
        writer.topic_name, [&](const Peer& owner, const EndpointData& other, const Locator& /*locator*/) {
          any = &owner == &peer && prevents_fallback(writer, other);
          return !any;
        });
    return any;
  }

 private:
  const HeapDirectory& directory_;
  std::vector<std::uint8_t> payload_;
};

}  // namespace rtpskit::detail
