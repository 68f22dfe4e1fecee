#pragma once

#include <algorithm>
#include <array>
#include <ostream>
#include <rtpskit/core/guid.hpp>
#include <string_view>

/// How an implementation behaves on the wire, as its source, a run of it or its users' reports show. The
/// library's table of quirks is tested against these, so they never consult that table.
struct Personality {
  std::string_view name;
  rtpskit::VendorId vendor = rtpskit::VendorId::unknown;
  rtpskit::ProtocolVersion version{2, 3};
  /// It announces the property by which rtpskit knows its own kind.
  bool is_rtpskit = false;
  /// The major version in its parameter 0x8000, or 0 if it sends none.
  std::uint8_t product_version = 0;

  /// It drops an SPDP DATA that does not name the SPDP reader.
  bool needs_spdp_reader_id = false;
  /// It refuses a participant whose announcement has a parameter that it does not know.
  bool refuses_unknown_parameters = false;
  /// It ignores an endpoint that is announced without a unicast locator.
  bool needs_endpoint_locator = false;
  /// Its default locator is a dummy, and each endpoint announces the real one.
  bool has_dummy_default_locator = false;
  /// The fraction of its durations counts nanoseconds.
  bool has_nanosecond_fractions = false;

  /// None of its ACKNACKs has the Final flag, and none that requests nothing has a bit.
  bool never_sets_final = false;
  /// It does not answer a HEARTBEAT that names no change, and sends no ACKNACK unasked.
  bool ignores_empty_heartbeat = false;
  bool ignores_heartbeat_frag = false;
  /// It knows the instance of a disposal by the key hash alone.
  bool needs_key_hash = false;

  bool accepts_participant_parameter(std::uint16_t id) const {
    // These are all that embeddedRTPS knows.
    constexpr std::array<std::uint16_t, 14> known{0x00, 0x02, 0x15, 0x16, 0x2c, 0x31, 0x32,
                                                  0x33, 0x43, 0x48, 0x50, 0x58, 0x59, 0x62};
    return !refuses_unknown_parameters || std::ranges::find(known, id) != known.end();
  }

  friend std::ostream& operator<<(std::ostream& out, const Personality& one) { return out << one.name; }
};

namespace personality {

using Id = rtpskit::VendorId;

inline constexpr Personality rtpskit{.name = "rtpskit", .is_rtpskit = true};
inline constexpr Personality cyclone_0_10{"Cyclone DDS 0.10", Id::cyclone_dds, {2, 1}};
inline constexpr Personality cyclone_11{"Cyclone DDS 11", Id::cyclone_dds, {2, 5}};
inline constexpr Personality fast_dds_2{
    .name = "Fast DDS 2", .vendor = Id::fast_dds, .ignores_heartbeat_frag = true, .needs_key_hash = true};
inline constexpr Personality fast_dds_3{.name = "Fast DDS 3",
                                        .vendor = Id::fast_dds,
                                        .product_version = 3,
                                        .ignores_heartbeat_frag = true,
                                        .needs_key_hash = true};
inline constexpr Personality connext{"Connext", Id::rti_connext, {2, 5}};
inline constexpr Personality opensplice{"OpenSplice", Id::opensplice, {2, 1}};
inline constexpr Personality opendds{.name = "OpenDDS",
                                     .vendor = Id::opendds,
                                     .version = {2, 4},
                                     .has_dummy_default_locator = true,
                                     .has_nanosecond_fractions = true};
inline constexpr Personality embedded_rtps{.name = "embeddedRTPS",
                                           .vendor = Id::embedded_rtps,
                                           .version = {2, 2},
                                           .needs_spdp_reader_id = true,
                                           .refuses_unknown_parameters = true,
                                           .needs_endpoint_locator = true,
                                           .never_sets_final = true,
                                           .ignores_heartbeat_frag = true};
/// A small client in another language, which like rtpskit has no vendor id.
inline constexpr Personality unregistered{
    .name = "unregistered", .ignores_empty_heartbeat = true, .ignores_heartbeat_frag = true};

inline constexpr std::array all{rtpskit, cyclone_0_10, cyclone_11, fast_dds_2,    fast_dds_3,
                                connext, opensplice,   opendds,    embedded_rtps, unregistered};

}  // namespace personality
