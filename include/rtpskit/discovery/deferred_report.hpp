#pragma once

// On a host, discovery goes on inside calls of the user's, such as `wait_matched`, where no callback may run.
// What it has to report then is copied, and waits at the callback gate for the next poll.

#include <rtpskit/cdr/codec.hpp>
#include <rtpskit/delivery/callback_gate.hpp>
#include <vector>

namespace rtpskit::detail {

/// Has the next poll call `report` with a copy of an announcement, which only borrows its names.
template <class Data, class Report>
void defer_report(HostCallbackGate& gate, const Data& data, Report report) {
  std::vector<std::uint8_t> bytes(*Codec<Data>::size(data, {}));
  Codec<Data>::serialize(data, {}, bytes);
  gate.postpone([bytes = std::move(bytes), report] {
    Data copy;
    if (Codec<Data>::deserialize(bytes, copy)) report(copy);
  });
}

/// Tells one of the participant's callbacks: at once if that is allowed, and otherwise in the next poll.
template <class Listener, class Data>
void report_discovery(CallbackGate& gate, Listener& callback, const Data& data) {
  if (gate.may_report_discovery()) return callback(data);
  if constexpr (is_hosted) {
    if (callback) defer_report(gate.host(), data, [&callback](const Data& copy) { callback(copy); });
  }
}

}  // namespace rtpskit::detail
