#pragma once

// How a writer cuts its changes for a path that may drop large datagrams. Discovery finds such paths
// (`discovery/path_mtu.hpp`), and the outbox packs no more than they carry.

#include <rtpskit/reliability/message_sink.hpp>

namespace rtpskit::detail {

/// Lends the room of another sink, but has a smaller capacity, so that changes are cut into smaller
/// fragments.
class SmallDatagramSink final : public MessageSink {
 public:
  explicit SmallDatagramSink(MessageSink& sink) : MessageSink{small_datagram_size}, sink_{sink} {}

  wire::MessageBuilder* open(const Locator& locator, const GuidPrefix& prefix, std::size_t size) override {
    return sink_.open(locator, prefix, size);
  }

  ByReference send_by_reference(const Locator& locator, const GuidPrefix& prefix,
                                const LargeData& large) RTPSKIT_HOST_OVERRIDE {
    return sink_.send_by_reference(locator, prefix, large);
  }

 private:
  MessageSink& sink_;
};

/// False for nearly every reader, which then costs nothing more.
inline bool may_need_small_fragments(const Proxy& reader) {
  return is_hosted && (reader.peer->mtu != PathMtu::large || reader.has_small_fragments ||
                       reader.awaits_new_fragment_size);
}

}  // namespace rtpskit::detail
