#pragma once

#include <optional>
#include <rtpskit/core/storage.hpp>
#include <rtpskit/discovery/limits.hpp>
#include <rtpskit/reliability/reader_machine.hpp>
#include <rtpskit/reliability/writer_machine.hpp>
#include <string_view>

namespace rtpskit {

/// What a participant with fixed storage has room for. A surplus is refused and counted.
struct ParticipantCapacity {
  /// Remote ones.
  std::size_t participants = 4;
  /// Its own. One that was destroyed counts until all peers have acknowledged that.
  std::size_t writers = 1;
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
  static constexpr ParticipantCapacity capacity{.liveliness = true};
  template <Capacity>
  using Storage = Heap;
};

/// Discovery inside the participant itself. It remembers no endpoint that it has not matched, so it asks
/// peers to announce theirs again when a local endpoint is made late.
template <ParticipantCapacity Room = ParticipantCapacity{}>
struct FixedConfig {
  static constexpr ParticipantCapacity capacity = Room;
  template <Capacity Of>
  using Storage = Fixed<Of>;
};

struct ParticipantOptions {
  /// Shown to peers and their tools; up to 63 bytes.
  std::string_view name{};
  /// For peers' applications; the whole announcement must fit one datagram.
  ByteView user_data{};
  /// How long peers wait for a sign of life before they forget this participant.
  Duration lease = std::chrono::seconds{10};
  /// Empty makes it a fifth of the lease, or a tenth of one below 2 s, but no more than 30 s.
  std::optional<Duration> announcement_period{};
  /// Of the endpoints that announce and discover endpoints.
  WriterTiming sedp_writer_timing{};
  ReaderTiming sedp_reader_timing{};
  DiscoveryLimits limits{};
};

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

}  // namespace rtpskit
