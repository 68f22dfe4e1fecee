#pragma once

// Keeps a SEDP reader's picture of each peer true, by mark and sweep.
//
// A peer that has forgotten us does not wait for us to learn of an endpoint's end, so a disposal can be lost
// for good. After any loss, all of that peer's endpoints are therefore marked as stale and requested again.
// Those that have not come by the time the reader has caught up are gone.

#include <rtpskit/discovery/directory.hpp>
#include <rtpskit/reliability/stateful_reader.hpp>

namespace rtpskit::detail {

/// Call it after each submessage of the SEDP writer `peer`, which announces writers or else readers. True if
/// the machine has something to request.
template <EndpointDirectory Directory>
bool resynchronize(StatefulReader& machine, WriterProxy& peer, Directory& directory, bool of_writers) {
  if (peer.has_losses) {
    peer.has_losses = false;
    directory.mark_stale(*peer.peer, of_writers);
    peer.is_stale = true;
    machine.rewind(peer);
    return true;
  }
  if (peer.is_stale && peer.has_caught_up()) {
    directory.erase_stale(*peer.peer, of_writers);
    peer.is_stale = false;
  }
  return false;
}

}  // namespace rtpskit::detail
