#pragma once

// The life of a remote participant, as this one sees it.
//
//         first SPDP announcement
//                   │
//                   v
//              unreachable       It has announced no locator in range. It is sent nothing.
//                   │ locator_selected
//                   v
//              unvalidated       Its address may be forged, so it is sent only SPDP and probes, and no
//                   │            more than its amplification budget (as in RFC 9000 §8).
//                   │ address_validated
//                   v
//        ┌────> connected ──────────────┐      The built-in endpoints are matched, and SEDP runs.
//        │          │                   │ acknowledged
//        │          │ restarted         v
//        │          │<───────────── confirmed  It has shown that our unicast reaches it. Only the heap
//        │          v                          directory tells this state from `connected`.
//        └───── restarting       It has rebooted under its GUID. Its old proxies are being freed.
//   address_validated
//
//   Every state leads by `left` to `departed`, which lasts until the user has been told.
//
// `PeerLifecycle` makes all transitions, and does what each entails.

#include <cstdint>

namespace rtpskit::detail {

enum class PeerState : std::uint8_t { departed, unreachable, unvalidated, restarting, connected, confirmed };

/// Whether the diagram has that arrow.
constexpr bool is_transition(PeerState from, PeerState to) {
  using enum PeerState;
  // clang-format off
  switch (to) {
    case unvalidated: return from == unreachable;
    case connected: return from == unvalidated || from == restarting;
    case confirmed: return from == connected;
    case restarting: return from == connected || from == confirmed;
    case departed: return from != departed;
    case unreachable: break;
  }
  // clang-format on
  return false;
}

}  // namespace rtpskit::detail
