#pragma once

// Decides which readers of an XCDR2 writer are sent XCDR1, since their implementation takes only that unless
// it is told otherwise. The `AnnouncementTranscoder` tells their participants so.

#include <rtpskit/endpoint/writer_core.hpp>

namespace rtpskit::detail {

class Xcdr1Fallback {
 public:
  explicit Xcdr1Fallback(bool is_allowed) : is_allowed_{is_allowed} {}

  bool is_allowed() const { return is_allowed_; }

  Representation representation_for(const Addressee& to, Representation stored) const {
    const bool needs_xcdr1 = is_allowed_ && to.lacks_xcdr2 && to.peer.quirks->readers_default_to_xcdr1;
    return needs_xcdr1 ? Representation::xcdr1 : stored;
  }

  /// The reader's participant may hold an announcement of this writer that names the other representation.
  void on_new_match(WriterHost writer, const Proxy& reader, const EndpointData& remote) {
    if (!is_allowed_ || !reader.peer->quirks->readers_default_to_xcdr1) return;
    has_met_xcdr2_reader_ =
        has_met_xcdr2_reader_ || !remote.qos.representations.contains(Representation::xcdr1);
    if (has_met_xcdr2_reader_) writer.dispatcher()->announce_later(writer.endpoint());
  }

  /// The other readers of its participant may be sent XCDR1 again.
  void on_unmatch(WriterHost writer, const Proxy& reader) const {
    if (has_met_xcdr2_reader_ && reader.has_xcdr2 && reader.peer->quirks->readers_default_to_xcdr1)
      writer.dispatcher()->announce_later(writer.endpoint());
  }

 private:
  bool is_allowed_;
  bool has_met_xcdr2_reader_ = false;
};

}  // namespace rtpskit::detail
