#pragma once

// What the user sets and reads of discovery: its storage, its options and its counters.

#include <optional>
#include <rtpskit/core/log.hpp>
#include <rtpskit/core/storage.hpp>
#include <rtpskit/discovery/limits.hpp>
#include <rtpskit/reliability/reader_machine.hpp>
#include <rtpskit/reliability/writer_machine.hpp>
#include <string_view>

namespace rtpskit {

/// What a participant with fixed storage has room for. A surplus is refused and counted.
struct ParticipantCapacity {
  /// Remote participants.
  std::size_t participants = 4;
  /// Its own writers. One that was destroyed counts until all peers have acknowledged that.
  std::size_t writers = 1;
  /// Its own readers, counted in the same way.
  std::size_t readers = 1;
  /// The longest announcement of its own, whether of itself or of an endpoint.
  std::size_t announcement_bytes = 256;
  /// Whether it has the Writer Liveliness Protocol, which the `Liveliness` feature needs.
  bool liveliness = false;
  /// Locators of matched remote endpoints that are not their participant's. The endpoints of one participant
  /// that announce the same one share it.
  std::size_t endpoint_locators = participants;
};

/// Discovery on the heap, which remembers all that peers announce. The default.
struct HeapConfig {
  /// Only `liveliness` has a meaning on the heap.
  static constexpr ParticipantCapacity capacity{.liveliness = detail::enabled<Capability::liveliness>};
  /// Whether the participant announces, fetches and compares types, as it can under an operating system.
  /// Derive a configuration that has it false, to match by type name alone.
  static constexpr bool type_lookup = detail::is_hosted;
  /// The storage of the built-in endpoints.
  template <Capacity>
  using Storage = Heap;
};

/// Discovery inside the participant itself. It remembers no endpoint that it has not matched, so it asks
/// peers to announce theirs again when a local endpoint is made late.
template <ParticipantCapacity Room = ParticipantCapacity{}>
struct FixedConfig {
  /// What there is room for.
  static constexpr ParticipantCapacity capacity = Room;
  /// The storage of the built-in endpoints.
  template <Capacity Of>
  using Storage = Fixed<Of>;
};

/// What a `Participant` announces, and how its discovery is timed and limited.
struct ParticipantOptions {
  /// Shown to peers and their tools; up to 63 bytes.
  std::string_view name{};
  /// For peers' applications; the whole announcement must fit one datagram.
  ByteView user_data{};
  /// How long peers wait for a sign of life before they forget this participant.
  Duration lease = std::chrono::seconds{10};
  /// Empty makes it a fifth of the lease, or a tenth of one below 2 s, but no more than 30 s.
  std::optional<Duration> announcement_period{};
  /// The timing of the built-in writers of SEDP and of the Writer Liveliness Protocol.
  WriterTiming sedp_writer_timing{};
  /// The timing of their readers.
  ReaderTiming sedp_reader_timing{};
  /// What other participants can make discovery hold and send.
  DiscoveryLimits limits{};
};

/// What discovery has refused or could not use.
struct DiscoveryCounters {
  /// Announcements of participants for which there was no room.
  std::uint32_t refused_participants = 0;
  /// Participants without a match that gave their room to another.
  std::uint32_t displaced_participants = 0;
  /// Announcements of endpoints for which the limits, or `endpoint_locators`, left no room.
  std::uint32_t refused_endpoints = 0;
  /// Participants none of whose locators is in range.
  std::uint32_t unreachable_participants = 0;
  /// How many, just now, are heard but have not answered: they may not hear us.
  std::uint32_t unanswering_participants = 0;
  /// Announcements for another domain or domain tag.
  std::uint32_t foreign_announcements = 0;
  /// Announcements that were malformed or past a limit, or spoke for another participant than their sender.
  std::uint32_t rejected_announcements = 0;
  /// Announcements of endpoints none of whose locators is in range.
  std::uint32_t unreachable_endpoints = 0;
};

namespace detail {

template <class Config>
concept HasTypeLookup = is_hosted && Config::type_lookup;

inline void count_refused_participant(DiscoveryCounters& counters) {
  log_count(LogLevel::warning, ++counters.refused_participants, [] {
    return "announcement(s) of participants refused for lack of room: raise the limit or capacity of "
           "participants";
  });
}

}  // namespace detail
}  // namespace rtpskit
