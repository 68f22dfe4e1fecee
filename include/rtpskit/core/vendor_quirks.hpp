#pragma once

#include <cstdint>
#include <rtpskit/core/cdr_dialect.hpp>
#include <rtpskit/core/guid.hpp>
#include <rtpskit/core/key_hash_form.hpp>

namespace rtpskit {

namespace detail {

/// Where an implementation's behaviour matters to us and cannot be learned from its messages in time. The
/// defaults assume only what RTPS requires. "It" is that implementation.
struct VendorQuirks {
  // How its readers answer.

  /// What its socket holds, with the defaults of that vendor and of Linux. An overflow costs Cyclone DDS 100
  /// ms, before which it repeats no request. rtpskit repairs one in a round trip, so it needs no limit. For
  /// all.
  /// Test: "a slow reader of Cyclone DDS is never sent more than its socket holds".
  std::uint32_t receive_buffer_bytes = 96 * 1024;
  /// It answers each HEARTBEAT at once, and the answer shows how far it has come. Others end their sets at a
  /// hole, leave out changes that they have in part, and give one answer for several HEARTBEATs. For rtpskit.
  /// Test: "two answers at one instant count twice only from a reader that answers each HEARTBEAT".
  bool answers_in_full : 1 = false;
  /// The first HEARTBEAT starts a timer, 5 ms by default, and the answer tells how things are at its end. For
  /// Fast DDS.
  /// Test: "an answer that a timer sends is timed from the first HEARTBEAT".
  bool answers_on_timer : 1 = false;
  /// It holds back a request that overlaps its last, so one answer stands for many HEARTBEATs. For Cyclone
  /// DDS.
  /// Test: "an answer that was held back stands for every HEARTBEAT that is a round trip old".
  bool delays_requests : 1 = false;
  /// It answers a HEARTBEAT_FRAG. Fast DDS requests fragments only of a change that a HEARTBEAT names. For
  /// rtpskit, Cyclone DDS.
  /// Test: "a half-sent sample is named in a HEARTBEAT, unless HEARTBEAT_FRAG gets an answer".
  bool answers_heartbeat_frag : 1 = false;
  /// It answers even a HEARTBEAT that names no change, with the Final flag, so a writer can wait for that
  /// before it sends anything. For rtpskit, Cyclone DDS, Fast DDS.
  /// Test: "a reader that is known to answer an empty HEARTBEAT is named nothing until it has".
  bool answers_empty_heartbeat : 1 = false;
  /// A reader that has forgotten a writer asks it for a HEARTBEAT. For rtpskit, Cyclone DDS, Fast DDS.
  /// Test: "a peer that has forgotten us and asks for nothing learns our endpoints again".
  bool sends_preemptive_acknack : 1 = false;

  // What its readers accept.

  /// It applies a HEARTBEAT or GAP to all readers of a participant, whichever it names, and a volatile reader
  /// starts after the changes that the first HEARTBEAT names. For Cyclone DDS.
  /// Test: "a newcomer in a participant of Cyclone DDS is not told to skip what its neighbour lacks".
  bool shares_stream_between_readers : 1 = false;
  /// A reader that names no multicast locator still takes what is multicast to another of its participant.
  /// For rtpskit.
  /// Test: "a reader that has overheard a neighbour's multicast is not shown it again after an outage".
  bool overhears_multicast : 1 = false;
  /// A volatile reader that has lost a writer by silence goes on where it was when that returns. For rtpskit.
  /// Test: "after an outage, only rtpskit's reader is told of changes that it may lack".
  bool remembers_lost_writers : 1 = false;
  /// It accepts the DATA without a payload that ends a coherent set, even if it wants no sets. For rtpskit.
  /// Test: "a publisher of topic scope ends a set with a marker, which plain readers pass over".
  bool accepts_set_markers : 1 = false;
  /// Its filter expressions do not give AND precedence over OR. For Fast DDS.
  /// Test: "a writer leaves to the reader a filter that it cannot judge as the reader would".
  bool lacks_operator_precedence : 1 = false;
  /// Its readers accept only XCDR1 unless told otherwise, whatever the type. For Fast DDS.
  /// Test: "a default writer reaches the default reader of every implementation at once".
  bool readers_default_to_xcdr1 : 1 = false;
  /// Its reliable readers wait for every sequence number, whatever a GAP or HEARTBEAT says. For the
  /// embeddedRTPS of mROS 2.
  /// Test: "mROS 2 discovers the endpoints that follow one that is gone".
  bool ignores_gaps : 1 = false;
  /// It reads only as much of a datagram as the first of lwIP's buffers holds. For embeddedRTPS.
  /// Test: "a burst reaches embeddedRTPS in datagrams that fit one of its buffers".
  bool reads_one_buffer : 1 = false;
  /// It takes what is addressed to any participant, such as its own earlier life at the same locator. For
  /// embeddedRTPS.
  /// Test: "a board with mROS 2 that reboots under a new GUID is sent each sample once".
  bool ignores_info_dst : 1 = false;

  // Its writers.

  /// A volatile writer keeps the changes of a reader that it has lost by silence. For rtpskit.
  /// Test: "a keep-all reader waits a while for a silent writer to fill its gaps".
  bool retains_for_lost_readers : 1 = false;
  /// A durable writer sends a volatile reader nothing from before the match. Cyclone DDS and OpenSplice send
  /// whatever is requested. For rtpskit, Fast DDS, Connext, OpenDDS.
  /// Test: "a volatile reader requests all that a writer which withholds its history names".
  bool withholds_history : 1 = false;
  /// Its first HEARTBEAT may come seconds after the first change, so a reader cannot wait for that to learn
  /// where to start. For the embeddedRTPS of mROS 2.
  /// Test: "a writer that pushes samples but is slow to send a HEARTBEAT is not waited for".
  bool is_slow_to_heartbeat : 1 = false;
  /// Its flow control times the answer to each HEARTBEAT, and no answer by itself draws another. For rtpskit.
  /// Test: "every HEARTBEAT of rtpskit is answered, since its flow control times them".
  bool needs_every_answer : 1 = false;
  /// It sends again what a reader has acknowledged only after an ACKNACK with base 0, which Cyclone DDS
  /// rejects. A volatile reader may then get neither DATA nor GAP for it. For Fast DDS, embeddedRTPS.
  /// Test: "Fast DDS is asked with base 0 for what it holds acknowledged".
  bool needs_base_zero_to_restart : 1 = false;
  /// It leaves all filtering to the reader, so every GAP is a loss. For Cyclone DDS.
  /// Test: "a filtering reader counts loss wherever the writer cannot have withheld it".
  bool never_filters : 1 = false;
  /// It withholds nothing from a reliable reader for a time-based filter. For rtpskit, Cyclone DDS, Fast DDS.
  /// Test: "a filtering reader counts loss wherever the writer cannot have withheld it".
  bool ignores_time_filter_of_reliable_readers : 1 = false;
  /// It withholds nothing from a reader that wants coherent sets. For rtpskit.
  /// Test: "a set with replaced samples is dropped, though a filter makes holes usual".
  bool sends_coherent_sets_whole : 1 = false;
  /// A sample that comes with a disposal is real. Others may fill a disposal with a dummy. For Cyclone DDS.
  /// Test: "the data that comes with a disposal is a sample only from Cyclone DDS".
  bool disposes_with_real_sample : 1 = false;

  // Its discovery.

  /// It follows a known participant to new locators. Cyclone DDS and Fast DDS keep to those that they first
  /// heard, for as long as they hear it at all. For rtpskit.
  /// Test: "after an address change, only a peer that keeps to old locators is told farewell".
  bool follows_new_locators : 1 = false;
  /// It repeats an announcement with the same timestamp, so another one shows a restart. For Fast DDS.
  /// Test: "another timestamp on the same announcement shows a restart only for Fast DDS".
  bool keeps_announcement_timestamp : 1 = false;
  /// Its GUID is a constant, so when it finds us for a second time it has most likely rebooted. For
  /// embeddedRTPS.
  /// Test: "a board with embeddedRTPS that reboots under its GUID is matched anew at once".
  bool has_fixed_guid : 1 = false;
  /// In the QoS of endpoints, its own and ours, it takes the fraction of a duration for nanoseconds. For
  /// OpenDDS, unless it declares otherwise.
  /// Test: "durations mean the same at both ends, with OpenDDS too".
  bool counts_nanoseconds : 1 = false;
  /// It drops a participant's announcement of more than 400 bytes. For embeddedRTPS.
  /// Test: "embeddedRTPS is sent a short announcement where the whole would not fit its buffer".
  bool needs_short_announcement : 1 = false;

  // ROS 2 on it.

  /// A request or reply begins with the client's id and a number, in place of inline QoS. For Cyclone DDS.
  /// Test: "test_two_clients_get_their_own_sums_from_a_foreign_server".
  bool has_service_header_in_payload : 1 = false;
  /// A client finds a service available by the `serviceid` in the user data of its matches. Others may
  /// compare the numbers of request readers and reply writers, as rmw_fastrtps does. For Cyclone DDS.
  /// Test: "test_a_service_stays_available_while_the_spy_echoes_it".
  bool pairs_service_endpoints_by_id : 1 = false;
  /// It reads the graph message of every distribution. For rtpskit.
  /// Test: "only rtpskit is sent the graph message of a later distribution than its own".
  bool reads_every_graph_layout : 1 = false;

  // Its keys and payloads.

  /// It takes a short key payload for the key hash, so it is sent the hash alone. For Fast DDS.
  /// Test: "each implementation is sent the end of an instance as it would write it".
  bool needs_key_hash_alone : 1 = false;
  /// Its key payloads have no DHEADERs or member headers, and their fields are in the order of their ids. For
  /// Cyclone DDS 0.10, and rtpskit, which need not name itself and so shares this with all that have no
  /// vendor id.
  /// Test: "each implementation is sent the end of an instance as it would write it".
  bool has_bare_key_payloads : 1 = false;
  /// How it hashes a key. Fast DDS 2 and 3 each have a form of their own, and rtpskit ignores the
  /// representation. For rtpskit, Fast DDS.
  /// Test: "the end of an instance names the same key as its samples, from every implementation".
  KeyHashForm key_hash_form = KeyHashForm::as_samples;
  /// The form in which it writes samples, and in which it must be sent them. For Cyclone DDS, Fast DDS.
  /// Test: "a reader decodes each sample in the dialect of its writer".
  CdrDialect cdr_dialect = CdrDialect::standard;
};

}  // namespace detail

namespace quirks {

/// The table. rtpskit has no vendor id, so discovery knows it by a property of its announcement.

inline constexpr detail::VendorQuirks none{};

inline constexpr detail::VendorQuirks own{
    .receive_buffer_bytes = UINT32_MAX / 2,
    .answers_in_full = true,
    .answers_heartbeat_frag = true,
    .answers_empty_heartbeat = true,
    .sends_preemptive_acknack = true,
    .overhears_multicast = true,
    .remembers_lost_writers = true,
    .accepts_set_markers = true,
    .retains_for_lost_readers = true,
    .withholds_history = true,
    .needs_every_answer = true,
    .ignores_time_filter_of_reliable_readers = true,
    .sends_coherent_sets_whole = true,
    .follows_new_locators = true,
    .reads_every_graph_layout = true,
    .has_bare_key_payloads = true,
    .key_hash_form = detail::KeyHashForm::xcdr1,
};

inline constexpr detail::VendorQuirks cyclone_dds{
    .receive_buffer_bytes = 192 * 1024,
    .delays_requests = true,
    .answers_heartbeat_frag = true,
    .answers_empty_heartbeat = true,
    .sends_preemptive_acknack = true,
    .shares_stream_between_readers = true,
    .never_filters = true,
    .ignores_time_filter_of_reliable_readers = true,
    .disposes_with_real_sample = true,
    .has_service_header_in_payload = true,
    .pairs_service_endpoints_by_id = true,
    .cdr_dialect = CdrDialect::cyclone,
};

inline constexpr detail::VendorQuirks fast_dds{
    .answers_on_timer = true,
    .answers_empty_heartbeat = true,
    .sends_preemptive_acknack = true,
    .lacks_operator_precedence = true,
    .readers_default_to_xcdr1 = true,
    .withholds_history = true,
    .needs_base_zero_to_restart = true,
    .ignores_time_filter_of_reliable_readers = true,
    .keeps_announcement_timestamp = true,
    .needs_key_hash_alone = true,
    .key_hash_form = detail::KeyHashForm::fast_dds_3,
    .cdr_dialect = CdrDialect::fast_cdr,
};

inline constexpr detail::VendorQuirks cyclone_dds_0_10 = [] {
  detail::VendorQuirks row = cyclone_dds;
  row.has_bare_key_payloads = true;
  return row;
}();

inline constexpr detail::VendorQuirks fast_dds_2 = [] {
  detail::VendorQuirks row = fast_dds;
  row.key_hash_form = detail::KeyHashForm::fast_dds_2;
  return row;
}();

inline constexpr detail::VendorQuirks connext{.withholds_history = true};

inline constexpr detail::VendorQuirks opendds{.withholds_history = true, .counts_nanoseconds = true};

inline constexpr detail::VendorQuirks opendds_with_rtps_durations = [] {
  detail::VendorQuirks row = opendds;
  row.counts_nanoseconds = false;
  return row;
}();

inline constexpr detail::VendorQuirks embedded_rtps{
    .ignores_gaps = true,
    .reads_one_buffer = true,
    .ignores_info_dst = true,
    .is_slow_to_heartbeat = true,
    .needs_base_zero_to_restart = true,
    .has_fixed_guid = true,
    .needs_short_announcement = true,
};

inline constexpr detail::VendorQuirks unregistered{.has_bare_key_payloads = true,
                                                   .key_hash_form = detail::KeyHashForm::xcdr1};

/// The row of another implementation than rtpskit. Fast DDS 2 and 3 announce the same protocol version, and
/// only 3 announces the major version of its product.
constexpr const detail::VendorQuirks& of(VendorId vendor, ProtocolVersion version,
                                         std::uint8_t product_version = 0,
                                         bool declares_rtps_durations = false) {
  switch (vendor) {
    case VendorId::cyclone_dds:
      return version.minor < 5 ? cyclone_dds_0_10 : cyclone_dds;
    case VendorId::fast_dds:
      return product_version < 3 ? fast_dds_2 : fast_dds;
    case VendorId::unknown:
      return unregistered;
    case VendorId::rti_connext:
      return connext;
    case VendorId::opendds:
      return declares_rtps_durations ? opendds_with_rtps_durations : opendds;
    case VendorId::embedded_rtps:
      return embedded_rtps;
    default:
      return none;
  }
}

}  // namespace quirks
}  // namespace rtpskit
