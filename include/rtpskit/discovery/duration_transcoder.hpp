#pragma once

// Gives a peer with `counts_nanoseconds` the durations in our endpoints' announcements in its own unit.
// Otherwise it would take an offered deadline of 0.5 s for 2.1 s, and not match where we do.

#include <rtpskit/core/storage.hpp>
#include <rtpskit/qos/qos_parameters.hpp>
#include <rtpskit/reliability/transcoder.hpp>

namespace rtpskit::detail {

template <class Storage, std::size_t MaxSize>
class DurationTranscoder final : public Transcoder {
 public:
  /// A writer has one transcoder, so this one converts what that other one makes.
  void set_source(Transcoder& source) { source_ = &source; }

  ByteView payload_for(const CacheChange& change, const Addressee& to) override {
    const ByteView stored = source_ != nullptr ? source_->payload_for(change, to) : change.payload();
    if (!to.peer.quirks->counts_nanoseconds || !buffer_.grow_to(stored.size())) return stored;
    const ByteSpan copy = buffer_.span().first(stored.size());
    copy_bytes(stored, copy.data());
    wire::convert_fractions_to_nanoseconds(copy);
    return copy;
  }

 private:
  Transcoder* source_ = nullptr;
  SlotsIn<Storage, std::uint8_t, MaxSize> buffer_;
};

}  // namespace rtpskit::detail
