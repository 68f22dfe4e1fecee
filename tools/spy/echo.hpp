#pragma once

#include "tap.hpp"

namespace rtpskit::spy {

inline void print_change(const IncomingChange& change, bool as_json) {
  constexpr std::array kinds{"sample", "disposed", "unregistered", "disposed_and_unregistered"};
  const char* kind = kinds.at(static_cast<std::size_t>(change.kind));
  const auto now = std::chrono::system_clock::now();
  if (as_json) {
    const auto& stamp = change.source_timestamp;
    return print_json({{"event", kind},
                       {"time", seconds_in(now.time_since_epoch())},
                       {"writer", to_string(change.writer)},
                       {"sequence_number", change.sequence_number.value},
                       {"source_timestamp", stamp ? Json(seconds_in(stamp->time_since_epoch())) : Json{}},
                       {"key_hash", change.key_hash ? Json(to_string(*change.key_hash)) : Json{}},
                       {"size", change.payload.size()},
                       {"payload", hex(change.payload)}});
  }
  const std::string what =
      change.kind == ChangeKind::alive ? fmt::format("{} B", change.payload.size()) : kind;
  const bool shows_hash = change.payload.empty() && change.key_hash;
  print_line(fmt::format("{} {} #{} {}: {}", clock_text(now), to_string(change.writer),
                         change.sequence_number.value, what,
                         shows_hash ? "key hash " + to_string(*change.key_hash) : hex(change.payload)));
}

inline int echo(Session& session) {
  std::uint64_t left = session.request.count.value_or(std::numeric_limits<std::uint64_t>::max());
  Tap tap{session};
  bool owes_hint = !session.request.reliable;
  tap.on_writer = [&](const GraphEndpoint& writer, bool /*is_present*/) {
    if (writer.qos.durability != DurabilityKind::volatile_ && std::exchange(owes_hint, false))
      print_note(
          "A writer keeps earlier samples; --reliable fetches them, but writers may then wait for the spy.");
  };
  tap.on_change = [&](const IncomingChange& change) {
    if (change.is_marker() || left == 0 || is_stopping != 0) return;
    print_change(change, session.request.json);
    if (change.kind == ChangeKind::alive) --left;
  };
  tap.run([&] { return left > 0; });
  return 0;
}

}  // namespace rtpskit::spy
