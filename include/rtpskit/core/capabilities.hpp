#pragma once

// The one compile-time configuration of a program: which capabilities of rtpskit exist in it.
//
// The logic tests a capability with `enabled<...>`, a constant, so the compiler drops both the code of one
// that is left out and the tests that would have led there. All endpoints of a program share the
// configuration, so the protocol is still compiled once.

#include <cstdint>

/// 1 under an operating system, which has a heap, threads and a standard error. It guards only the use of
/// standard headers that firmware lacks; logic tests `Capability::hosted`.
#if defined(__unix__) || defined(__APPLE__) || defined(_WIN32)
#define RTPSKIT_HOSTED 1
#else
#define RTPSKIT_HOSTED 0
#endif

/// Declare a function that only `Capability::hosted` calls, so that it takes no place in firmware's virtual
/// tables.
#if RTPSKIT_HOSTED
#define RTPSKIT_HOST_VIRTUAL virtual
#define RTPSKIT_HOST_OVERRIDE override
#else
#define RTPSKIT_HOST_VIRTUAL
#define RTPSKIT_HOST_OVERRIDE
#endif

/// The program's capabilities, as in `-DRTPSKIT_CAPABILITIES='peer|keys'`.
#ifndef RTPSKIT_CAPABILITIES
#define RTPSKIT_CAPABILITIES defaults
#endif

/// Stops the compilation of a template that needs a capability which the program leaves out. The further
/// arguments are template parameters, so that only a real use of the template is refused.
#define RTPSKIT_REQUIRE(capability, ...)                                                    \
  static_assert(::rtpskit::detail::enabled<::rtpskit::Capability::capability, __VA_ARGS__>, \
                "this program leaves that out: add `" #capability "` to RTPSKIT_CAPABILITIES")

namespace rtpskit {

/// A part of rtpskit that a program can leave out. Values combine with `|`.
enum class Capability : std::uint32_t {
  /// Enough for a `StaticParticipant` with best-effort writers.
  none = 0,
  /// All input: readers, and writers that hear ACKNACKs.
  receiving = 1U << 0U,
  /// `Participant`, with SPDP and SEDP.
  discovery = 1U << 1U,
  /// Sample types with a key, and their instances.
  keys = 1U << 2U,
  /// `Fragmentation`.
  fragmentation = 1U << 3U,
  /// The response delays and suppression durations of `WriterTiming` and `ReaderTiming`.
  response_delays = 1U << 4U,
  /// `Multicast` of user data. Discovery multicasts without it.
  multicast = 1U << 5U,
  /// `ReliablePull` and `StatelessReliablePull`.
  pull_mode = 1U << 6U,
  /// The features that have no capability of their own, such as `Deadline` and `InlineQos`, and
  /// `status_from`.
  features = 1U << 7U,
  /// `ContentFilter` and `TimeFilter`.
  filters = 1U << 8U,
  /// `Publisher` and `Subscriber`.
  groups = 1U << 9U,
  /// Partitions other than the default one.
  partitions = 1U << 10U,
  /// Samples that are re-encoded for a reader of another implementation.
  transcoding = 1U << 11U,
  /// `on_match`, `on_mismatch` and the callbacks of a participant.
  status_callbacks = 1U << 12U,
  /// The `async_` calls.
  async_calls = 1U << 13U,
  /// Matches between the endpoints of one participant.
  local_matches = 1U << 14U,
  /// Readers that follow a statically matched writer through its restart.
  static_readers = 1U << 15U,
  /// `close`, and the destruction of participants and endpoints.
  closing = 1U << 16U,
  /// A participant's own address may change, as with DHCP, and a peer is followed at once to a new one.
  address_changes = 1U << 17U,
  /// IPv6 locators.
  ipv6 = 1U << 18U,
  /// The quirks of implementations other than Cyclone DDS and Fast DDS.
  other_vendors = 1U << 19U,
  /// Peers that restart under their old GUID. By default, Cyclone DDS, Fast DDS and rtpskit take a new one.
  fixed_guids = 1U << 20U,
  /// Source timestamps, sent and received. Features bring them too, and so does `fixed_guids`.
  timestamps = 1U << 21U,
  /// The Writer Liveliness Protocol, for the `Liveliness` feature.
  liveliness = 1U << 22U,
  /// `Heap` storage and `HeapConfig`.
  heap = 1U << 23U,
  /// Code that only saves time, such as indexes in place of searches.
  fast_paths = 1U << 24U,
  /// What needs an operating system: calls that wait, lingering, retention and the log.
  hosted = 1U << 25U,
  /// Firmware that announces `Topic::type_ids`, and refuses an endpoint with other ids. No set includes it.
  type_ids = 1U << 26U,
  /// Shared memory between the participants of one host. It needs `hosted`, and `Udp` has it on Linux.
  shared_memory = 1U << 27U,

  /// The smallest whole peer: discovery, and reliable or best-effort endpoints with fixed storage.
  peer = receiving | discovery,
  /// Everything that firmware can have.
  firmware = fast_paths - 1,
  /// Everything under an operating system, and otherwise `firmware`.
  defaults = RTPSKIT_HOSTED != 0 ? firmware | fast_paths | hosted | shared_memory : firmware,
};

/// Both sets of capabilities.
constexpr Capability operator|(Capability these, Capability those) {
  return Capability{static_cast<std::uint32_t>(these) | static_cast<std::uint32_t>(those)};
}

/// The first set of capabilities without the second.
constexpr Capability operator-(Capability these, Capability those) {
  return Capability{static_cast<std::uint32_t>(these) & ~static_cast<std::uint32_t>(those)};
}

namespace detail {

inline constexpr Capability capabilities = [] {
  using enum Capability;
  return RTPSKIT_CAPABILITIES;
}();

/// Whether the program has all of `Wanted`. `Dependent` delays a `static_assert` until its template is used.
template <Capability Wanted, class... Dependent>
inline constexpr bool enabled = Wanted - capabilities == Capability::none;

/// Whether it has any of `Wanted`.
template <Capability Wanted>
inline constexpr bool enabled_any = Wanted - capabilities != Wanted;

inline constexpr bool is_hosted = enabled<Capability::hosted>;

/// The capabilities that bring features, which may hook into an endpoint and keep data behind its proxies.
inline constexpr Capability feature_capabilities = Capability::features | Capability::filters |
                                                   Capability::groups | Capability::multicast |
                                                   Capability::transcoding;
inline constexpr bool has_features = enabled_any<feature_capabilities>;

/// The capabilities with which a remote writer may start its numbers anew under the same GUID.
inline constexpr Capability restart_capabilities =
    Capability::fixed_guids | Capability::other_vendors | Capability::static_readers;
inline constexpr bool detects_restarts = enabled_any<restart_capabilities>;

/// The capabilities that bring source timestamps: features order samples by them, and they show a restart.
inline constexpr Capability timestamp_capabilities =
    Capability::timestamps | feature_capabilities | restart_capabilities;
inline constexpr bool has_timestamps = enabled_any<timestamp_capabilities>;

static_assert(!is_hosted || RTPSKIT_HOSTED != 0,
              "`hosted` needs an operating system: remove it from RTPSKIT_CAPABILITIES");
static_assert(
    !is_hosted || enabled<Capability::firmware>,
    "`hosted` needs every other capability: leave RTPSKIT_CAPABILITIES undefined, or remove `hosted`");
static_assert(is_hosted || !enabled<Capability::shared_memory>,
              "`shared_memory` needs `hosted`: remove it from RTPSKIT_CAPABILITIES");
static_assert(!enabled<Capability::discovery> || enabled<Capability::receiving>,
              "`discovery` needs input: add `receiving` to RTPSKIT_CAPABILITIES");

#ifdef __ELF__
/// Makes the linker refuse objects that were built with different capabilities, whose classes differ in
/// layout. Each defines one symbol, in an empty section group that is named after its capabilities. The
/// linker keeps one group of each name, so the symbol is defined twice just if two names occur.
[[gnu::used]] static void record_capabilities() {
  asm(".ifndef .Lrtpskit_capabilities_%c0\n"
      ".set .Lrtpskit_capabilities_%c0, 1\n"
      ".pushsection .rtpskit.capabilities,\"G\",%%progbits,rtpskit_capabilities_%c0,comdat\n"
      ".globl all_objects_must_have_the_same_RTPSKIT_CAPABILITIES\n"
      "all_objects_must_have_the_same_RTPSKIT_CAPABILITIES:\n"
      ".popsection\n"
      ".endif" ::"i"(static_cast<std::int32_t>(capabilities)));
}
#endif

}  // namespace detail
}  // namespace rtpskit
