#pragma once

#include <cstdint>
#include <rtpskit/core/guid.hpp>

namespace rtpskit {

/// Where an implementation's behaviour matters to us and cannot be learned from its messages in time. The
/// defaults assume only what RTPS requires. Each flag names who needs it and, in quotes, its test.
struct VendorQuirks {
  // Its readers.

  /// What its socket holds, with the defaults of that vendor and of Linux. An overflow costs Cyclone DDS
  /// 100 ms, before which it repeats no request. rtpskit repairs one in a round trip, so it needs no limit.
  std::uint32_t receive_buffer_bytes = 96 * 1024;
  /// It answers each HEARTBEAT at once, and the answer shows how far it has come. Others end their sets at a
  /// hole, leave out changes that they have in part, and give one answer for several HEARTBEATs. rtpskit.
  bool answers_in_full : 1 = false;
  /// The first HEARTBEAT starts a timer, 5 ms by default, and the answer tells how things are at its end.
  /// Fast DDS.
  bool answers_on_timer : 1 = false;
  /// It holds back a request that overlaps its last, so one answer stands for many HEARTBEATs. Cyclone DDS.
  bool delays_requests : 1 = false;
  /// It answers a HEARTBEAT_FRAG. Fast DDS requests fragments only of a change that a HEARTBEAT names, and
  /// then all that it lacks. rtpskit and Cyclone DDS.
  bool answers_heartbeat_frag : 1 = false;
  /// It answers even a HEARTBEAT that names no change, with the Final flag, so a writer can wait for that
  /// before it sends anything. rtpskit, Cyclone DDS and Fast DDS.
  bool answers_empty_heartbeat : 1 = false;
  /// It applies a HEARTBEAT or GAP to all readers of a participant, whichever it names, and a volatile reader
  /// starts after the changes that the first HEARTBEAT names. Cyclone DDS.
  bool shares_stream_between_readers : 1 = false;
  /// A reader that names no multicast locator still takes what is multicast to another of its participant.
  /// rtpskit.
  bool overhears_multicast : 1 = false;
  /// A volatile reader that has lost a writer by silence goes on where it was when that returns. rtpskit.
  bool remembers_lost_writers : 1 = false;
  /// It accepts the DATA without a payload that ends a coherent set, even if it wants no sets. rtpskit.
  bool accepts_set_markers : 1 = false;
  /// It takes a short key payload for the key hash, so it is sent the hash alone. Fast DDS.
  bool needs_key_hash_alone : 1 = false;
  /// Its filter expressions do not give AND precedence over OR. Fast DDS.
  bool lacks_operator_precedence : 1 = false;

  // Its writers.

  /// A volatile writer keeps the changes of a reader that it has lost by silence. rtpskit.
  bool retains_for_lost_readers : 1 = false;
  /// A durable writer sends a volatile reader nothing from before the match. Cyclone DDS and OpenSplice send
  /// whatever is requested. rtpskit, Fast DDS, Connext and OpenDDS.
  bool withholds_history : 1 = false;
  /// Its flow control times the answer to each HEARTBEAT, and no answer by itself draws another. rtpskit.
  bool needs_every_answer : 1 = false;
  /// It sends again what a reader has acknowledged only after an ACKNACK with base 0, which Cyclone DDS
  /// rejects, and a volatile reader then gets neither DATA nor GAP for it. Fast DDS.
  bool needs_base_zero_to_restart : 1 = false;
  /// It leaves all filtering to the reader, so every GAP is a loss. Cyclone DDS.
  bool never_filters : 1 = false;
  /// It withholds nothing from a reliable reader for a time-based filter. rtpskit, Cyclone DDS and Fast DDS.
  bool ignores_time_filter_of_reliable_readers : 1 = false;
  /// It withholds nothing from a reader that wants coherent sets. rtpskit.
  bool sends_coherent_sets_whole : 1 = false;
  /// A sample that comes with a disposal is real. Others may fill a disposal with a dummy. Cyclone DDS.
  bool disposes_with_real_sample : 1 = false;

  // Its discovery.

  /// It follows a known participant to new locators. Cyclone DDS and Fast DDS keep to those that they first
  /// heard, for as long as they hear it at all. rtpskit.
  bool follows_new_locators : 1 = false;
  /// It repeats an announcement with the same timestamp, so another one shows a restart. Fast DDS.
  bool keeps_announcement_timestamp : 1 = false;

  // ROS 2 on it.

  /// A request or reply begins with the client's id and a number, in place of inline QoS. Cyclone DDS.
  bool has_service_header_in_payload : 1 = false;
  /// It reads the graph message of every distribution. rtpskit.
  bool reads_every_graph_layout : 1 = false;
};

/// The table. rtpskit has no vendor id, so discovery knows it by a property of its announcement.
namespace quirks {

inline constexpr VendorQuirks none{};

inline constexpr VendorQuirks own{.receive_buffer_bytes = UINT32_MAX / 2,
                                  .answers_in_full = true,
                                  .answers_heartbeat_frag = true,
                                  .answers_empty_heartbeat = true,
                                  .overhears_multicast = true,
                                  .remembers_lost_writers = true,
                                  .accepts_set_markers = true,
                                  .retains_for_lost_readers = true,
                                  .withholds_history = true,
                                  .needs_every_answer = true,
                                  .ignores_time_filter_of_reliable_readers = true,
                                  .sends_coherent_sets_whole = true,
                                  .follows_new_locators = true,
                                  .reads_every_graph_layout = true};

inline constexpr VendorQuirks cyclone_dds{.receive_buffer_bytes = 192 * 1024,
                                          .delays_requests = true,
                                          .answers_heartbeat_frag = true,
                                          .answers_empty_heartbeat = true,
                                          .shares_stream_between_readers = true,

                                          .never_filters = true,
                                          .ignores_time_filter_of_reliable_readers = true,
                                          .disposes_with_real_sample = true,
                                          .has_service_header_in_payload = true};

inline constexpr VendorQuirks fast_dds{.answers_on_timer = true,
                                       .answers_empty_heartbeat = true,
                                       .needs_key_hash_alone = true,
                                       .lacks_operator_precedence = true,
                                       .withholds_history = true,
                                       .needs_base_zero_to_restart = true,
                                       .ignores_time_filter_of_reliable_readers = true,
                                       .keeps_announcement_timestamp = true};

inline constexpr VendorQuirks connext{.withholds_history = true};

inline constexpr VendorQuirks opendds{.withholds_history = true};

/// The row of another implementation than rtpskit.
constexpr const VendorQuirks& of(VendorId vendor, ProtocolVersion /*version*/) {
  switch (vendor) {
    case VendorId::cyclone_dds:
      return cyclone_dds;
    case VendorId::fast_dds:
      return fast_dds;
    case VendorId::rti_connext:
      return connext;
    case VendorId::opendds:
      return opendds;
    default:
      return none;
  }
}

}  // namespace quirks
}  // namespace rtpskit
