#pragma once

// Gives a peer of another implementation the announcement of a local endpoint in the form that it needs.
//
// Peers match by the first representation that a writer lists. So a writer that `falls_back_for` the readers
// of a participant is announced there as a writer of XCDR1, unless one of them does not accept that. And the
// `TypeChecker` decides what a peer is told of an endpoint's type.

#include <rtpskit/discovery/heap_directory.hpp>
#include <rtpskit/reliability/transcoder.hpp>
#include <vector>

namespace rtpskit::detail {

/// It takes all of a peer's readers to decide, and only a host has writers that fall back, or types to tell.
template <class Directory>
inline constexpr bool transcodes_announcements = (is_hosted && Directory::remembers);

class AnnouncementTranscoder final : public Transcoder {
 public:
  AnnouncementTranscoder(const DiscoveryContext& context, const HeapDirectory& directory)
      : context_{context}, directory_{directory} {}

  ByteView payload_for(const CacheChange& change, const Addressee& to) override {
    const bool may_fall_back = to.peer.quirks->readers_default_to_xcdr1;
    const bool adapts_type = context_.types != nullptr && context_.types->adapts_for(to.peer);
    EndpointData local;
    if (!(may_fall_back || adapts_type) || change.kind != ChangeKind::alive ||
        !Codec<EndpointData>::deserialize(change.payload(), local))
      return change.payload();
    const bool falls_back =
        may_fall_back && local.qos.falls_back_to_xcdr1 && !needs_xcdr2(directory_, to.peer, local);
    if (!falls_back && ByteView{local.type_information}.empty()) return change.payload();
    if (falls_back) {
      local.qos.representations = Representation::xcdr1;
      local.qos.falls_back_to_xcdr1 = false;
    }
    if (adapts_type) context_.types->adapt(local, to.peer);
    payload_.resize(*Codec<EndpointData>::size(local, {}));
    Codec<EndpointData>::serialize(local, {}, payload_);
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
  const DiscoveryContext& context_;
  const HeapDirectory& directory_;
  std::vector<std::uint8_t> payload_;
};

}  // namespace rtpskit::detail
