#pragma once

// The differences between implementations that rtpskit allows for. `VendorQuirks` has a flag for each
// behaviour, and the namespace `quirks` a row for each implementation and version. Discovery points each peer
// to its row, so no other code compares vendor ids.

#include <concepts>
#include <cstdint>
#include <rtpskit/core/cdr_dialect.hpp>
#include <rtpskit/core/guid.hpp>
#include <rtpskit/core/key_hash_form.hpp>
#include <rtpskit/core/optional_members.hpp>

namespace rtpskit {

namespace detail {

/// A flag that neither rtpskit, Cyclone DDS nor Fast DDS sets. It is always false without `other_vendors`.
using OtherVendorFlag = IfEnabled<Capability::other_vendors, bool>;

/// What a peer does with the type information of XTypes.
enum class TypeExchange : std::uint8_t {
  /// It is sent none, since it may refuse types that agree. Fast DDS 3 requires equal hashes, and Cyclone DDS
  /// 11 tells `octet` from `uint8`, which C++ does not.
  none,
  /// It matches types whose bytes agree.
  layouts,
  /// It applies all the rules of assignability.
  strict,
};

/// The behaviour of a peer's implementation, where that matters and cannot be learned from its messages in
/// time. The defaults assume only what RTPS requires. Each flag names the implementations that set it, and
/// its test.
struct VendorQuirks {
  // How its readers answer.

  /// The bytes that the peer's socket holds, with the defaults of its vendor and of Linux. An overflow costs
  /// Cyclone DDS 100 ms, during which it repeats no NACK. rtpskit recovers in one round trip, so it needs no
  /// limit. For all.
  /// Test: "a slow reader of Cyclone DDS is never sent more than its socket holds".
  std::uint32_t receive_buffer_bytes = 96 * 1024;
  /// The reader answers each HEARTBEAT at once, with an ACKNACK that shows all that it has received. Other
  /// readers end their sets at the first missing change, leave out changes of which they have some fragments,
  /// and send one ACKNACK for several HEARTBEATs. For rtpskit.
  /// Test: "two answers at one instant count twice only from a reader that answers each HEARTBEAT".
  bool answers_in_full : 1 = false;
  /// The first HEARTBEAT starts the reader's response timer, 5 ms by default, and the ACKNACK gives the state
  /// when that expires. For Fast DDS.
  /// Test: "an answer that a timer sends is timed from the first HEARTBEAT".
  bool answers_on_timer : 1 = false;
  /// The reader delays a NACK that overlaps its previous one, so one ACKNACK answers many HEARTBEATs.
  /// For Cyclone DDS.
  /// Test: "an answer that was held back stands for every HEARTBEAT that is a round trip old".
  bool delays_requests : 1 = false;
  /// The reader answers a HEARTBEAT_FRAG. Fast DDS requests fragments only of a change that a HEARTBEAT
  /// names. For rtpskit, Cyclone DDS. Test: "a half-sent sample is named in a HEARTBEAT, unless
  /// HEARTBEAT_FRAG gets an answer".
  bool answers_heartbeat_frag : 1 = false;
  /// The reader answers even a HEARTBEAT that names no change, with the Final flag, so a writer can wait for
  /// that before it sends anything. For rtpskit, Cyclone DDS, Fast DDS. Test: "a reader that is known to
  /// answer an empty HEARTBEAT is named nothing until it has".
  bool answers_empty_heartbeat : 1 = false;
  /// A reader that has forgotten a writer asks it for a HEARTBEAT. For rtpskit, Cyclone DDS, Fast DDS.
  /// Test: "a peer that has forgotten us and asks for nothing learns our endpoints again".
  bool sends_preemptive_acknack : 1 = false;

  // What its readers accept.

  /// The peer applies a HEARTBEAT or GAP to all readers of a participant, whichever it names, and a volatile
  /// reader starts after the changes that the first HEARTBEAT names. For Cyclone DDS. Test: "a newcomer in a
  /// participant of Cyclone DDS is not told to skip what its neighbour lacks".
  bool shares_stream_between_readers : 1 = false;
  /// A reader that names no multicast locator still takes what is multicast to another of its participant.
  /// For rtpskit.
  /// Test: "a reader that has overheard a neighbour's multicast is not shown it again after an outage".
  bool overhears_multicast : 1 = false;
  /// A volatile reader that has lost a writer by its lease resumes where it was when the writer returns. For
  /// rtpskit. Test: "after an outage, only rtpskit's reader is told of changes that it may lack".
  bool remembers_lost_writers : 1 = false;
  /// A reader accepts the DATA without a payload that ends a coherent set, even if it wants no sets. For
  /// rtpskit. Test: "a publisher of topic scope ends a set with a marker, which plain readers pass over".
  bool accepts_set_markers : 1 = false;
  /// A reader starts a sample anew when smaller fragments of it come. Fast DDS places every fragment by the
  /// size of the first. For rtpskit.
  /// Test: "a reader that cannot change the size of a sample's fragments is never sent two sizes".
  bool accepts_smaller_fragments : 1 = false;
  /// The peer's filter expressions do not give AND precedence over OR. For Fast DDS.
  /// Test: "a writer leaves to the reader a filter that it cannot judge as the reader would".
  bool lacks_operator_precedence : 1 = false;
  /// Readers accept only XCDR1 unless told otherwise, whatever the type. For Fast DDS.
  /// Test: "a default writer reaches the default reader of every implementation at once".
  bool readers_default_to_xcdr1 : 1 = false;
  /// Reliable readers wait for every sequence number, whatever a GAP or HEARTBEAT says. For the
  /// embeddedRTPS of mROS 2.
  /// Test: "mROS 2 discovers the endpoints that follow one that is gone".
  OtherVendorFlag ignores_gaps [[no_unique_address]] = false;
  /// The peer reads only as much of a datagram as the first of lwIP's buffers holds. For embeddedRTPS.
  /// Test: "a burst reaches embeddedRTPS in datagrams that fit one of its buffers".
  OtherVendorFlag reads_one_buffer [[no_unique_address]] = false;
  /// The peer accepts submessages for any participant, such as the one that it was before a reboot.
  /// For embeddedRTPS.
  /// Test: "a board with mROS 2 that reboots under a new GUID is sent each sample once".
  OtherVendorFlag ignores_info_dst [[no_unique_address]] = false;

  // Its writers.

  /// A volatile writer keeps the changes of a reader that it has lost by its lease. For rtpskit.
  /// Test: "a keep-all reader waits a while for a silent writer to fill its gaps".
  bool retains_for_lost_readers : 1 = false;
  /// A durable writer sends a volatile reader nothing from before the match. Cyclone DDS and OpenSplice send
  /// whatever is requested. For rtpskit, Fast DDS, Connext, OpenDDS.
  /// Test: "a volatile reader requests all that a writer which withholds its history names".
  bool withholds_history : 1 = false;
  /// A writer's first HEARTBEAT may come seconds after the first change, so a reader cannot wait for that to
  /// learn where to start. For the embeddedRTPS of mROS 2. Test: "a writer that pushes samples but is slow to
  /// send a HEARTBEAT is not waited for".
  OtherVendorFlag is_slow_to_heartbeat [[no_unique_address]] = false;
  /// The writer takes an RTT sample from the ACKNACK to each HEARTBEAT, and an ACKNACK alone never makes it
  /// send another HEARTBEAT. For rtpskit.
  /// Test: "every HEARTBEAT of rtpskit is answered, since its flow control times them".
  bool needs_every_answer : 1 = false;
  /// A writer retransmits what a reader has acknowledged only after an ACKNACK with base 0, which Cyclone DDS
  /// rejects. A volatile reader may then get neither DATA nor GAP for it. For Fast DDS, embeddedRTPS.
  /// Test: "Fast DDS is asked with base 0 for what it holds acknowledged".
  bool needs_base_zero_to_restart : 1 = false;
  /// A writer leaves all filtering to the reader, so every GAP is a loss. For Cyclone DDS.
  /// Test: "a filtering reader counts loss wherever the writer cannot have withheld it".
  bool never_filters : 1 = false;
  /// A writer withholds nothing from a reliable reader for a time-based filter. For rtpskit, Cyclone DDS,
  /// Fast DDS. Test: "a filtering reader counts loss wherever the writer cannot have withheld it".
  bool ignores_time_filter_of_reliable_readers : 1 = false;
  /// A writer withholds nothing from a reader that wants coherent sets. For rtpskit.
  /// Test: "a set with replaced samples is dropped, though a filter makes holes usual".
  bool sends_coherent_sets_whole : 1 = false;
  /// A sample that comes with a disposal is real. Others may fill a disposal with a dummy. For Cyclone DDS.
  /// Test: "the data that comes with a disposal is a sample only from Cyclone DDS".
  bool disposes_with_real_sample : 1 = false;

  // Its discovery.

  /// The peer follows a known participant to new locators. Cyclone DDS and Fast DDS keep to those that they
  /// first heard, for as long as they hear it at all. For rtpskit. Test: "after an address change, only a
  /// peer that keeps to old locators is told farewell".
  bool follows_new_locators : 1 = false;
  /// The peer repeats an announcement with the same timestamp, so another one shows a restart. For Fast DDS.
  /// Test: "another timestamp on the same announcement shows a restart only for Fast DDS".
  bool keeps_announcement_timestamp : 1 = false;
  /// The peer's GUID is a constant, so when it discovers us for a second time it has most likely rebooted.
  /// For embeddedRTPS. Test: "a board with embeddedRTPS that reboots under its GUID is matched anew at once".
  OtherVendorFlag has_fixed_guid [[no_unique_address]] = false;
  /// In the QoS of endpoints, its own and ours, the peer takes the fraction of a duration for nanoseconds.
  /// For OpenDDS, unless it declares otherwise. Test: "durations mean the same at both ends, with OpenDDS
  /// too".
  OtherVendorFlag counts_nanoseconds [[no_unique_address]] = false;
  /// The peer drops an SPDP announcement of more than 400 bytes. For embeddedRTPS.
  /// Test: "embeddedRTPS is sent a short announcement where the whole would not fit its buffer".
  OtherVendorFlag needs_short_announcement [[no_unique_address]] = false;

  /// For rtpskit, Cyclone DDS 0.10. Test: "only a peer that can use it is sent type information".
  IfEnabled<Capability::hosted, TypeExchange> type_exchange [[no_unique_address]] = TypeExchange::none;

  // ROS 2 on it.

  /// A request or reply begins with the client's id and a number, in place of inline QoS. For Cyclone DDS.
  /// Test: "test_two_clients_get_their_own_sums_from_a_foreign_server".
  bool has_service_header_in_payload : 1 = false;
  /// A client finds a service available by the `serviceid` in the user data of its matches. Others may
  /// compare the numbers of request readers and reply writers, as rmw_fastrtps does. For Cyclone DDS.
  /// Test: "test_a_service_stays_available_while_the_spy_echoes_it".
  bool pairs_service_endpoints_by_id : 1 = false;
  /// The peer reads the graph message of every distribution. For rtpskit.
  /// Test: "only rtpskit is sent the graph message of a later distribution than its own".
  bool reads_every_graph_layout : 1 = false;

  // Its keys and payloads.

  /// The peer mistakes a short key payload for the key hash, so it is sent the hash alone. For Fast DDS.
  /// Test: "each implementation is sent the end of an instance as it would write it".
  bool needs_key_hash_alone : 1 = false;
  /// The peer's key payloads have no DHEADERs or member headers, and their fields are in the order of their
  /// ids. For Cyclone DDS 0.10, and rtpskit, which need not name itself and so shares this with all that have
  /// no vendor id. Test: "each implementation is sent the end of an instance as it would write it".
  bool has_bare_key_payloads : 1 = false;
  /// How the peer hashes a key. Fast DDS 2 and 3 each have a form of their own, and rtpskit ignores the
  /// representation. For rtpskit, Fast DDS.
  /// Test: "the end of an instance names the same key as its samples, from every implementation".
  KeyHashForm key_hash_form = KeyHashForm::as_samples;
  /// The form in which the peer writes samples, and in which it must be sent them. For Cyclone DDS 11, Fast
  /// DDS. Test: "a reader decodes each sample in the dialect of its writer".
  CdrDialect cdr_dialect = CdrDialect::standard;
};

/// Stands in for a row that the program has left out, so that using the row does not compile.
struct OmittedQuirks {
  constexpr OmittedQuirks(const VendorQuirks& /*row*/) {}

  template <std::same_as<VendorQuirks> Row>
  operator const Row&() const {
    static_assert(enabled<Capability::other_vendors, Row>,
                  "this implementation's quirks are left out: add `other_vendors` to RTPSKIT_CAPABILITIES");
    __builtin_unreachable();
  }
};

using OtherVendorQuirks = std::conditional_t<enabled<Capability::other_vendors>, VendorQuirks, OmittedQuirks>;

}  // namespace detail

/// The table of quirks, with a row for each implementation. A `StaticPeer` takes one of them.
namespace quirks {

/// An implementation of which nothing is known.
inline constexpr detail::VendorQuirks none{};

/// rtpskit itself. It has no vendor id, so discovery knows it by a property of its announcement.
inline constexpr detail::VendorQuirks own{
    .receive_buffer_bytes = UINT32_MAX / 2,
    .answers_in_full = true,
    .answers_heartbeat_frag = true,
    .answers_empty_heartbeat = true,
    .sends_preemptive_acknack = true,
    .overhears_multicast = true,
    .remembers_lost_writers = true,
    .accepts_set_markers = true,
    .accepts_smaller_fragments = true,
    .retains_for_lost_readers = true,
    .withholds_history = true,
    .needs_every_answer = true,
    .ignores_time_filter_of_reliable_readers = true,
    .sends_coherent_sets_whole = true,
    .follows_new_locators = true,
    .type_exchange = detail::TypeExchange::layouts,
    .reads_every_graph_layout = true,
    .has_bare_key_payloads = true,
    .key_hash_form = detail::KeyHashForm::xcdr1,
};

/// Cyclone DDS, from the versions that announce RTPS 2.5.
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

/// Fast DDS 3.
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

/// Cyclone DDS 0.10.
inline constexpr detail::VendorQuirks cyclone_dds_0_10 = [] {
  detail::VendorQuirks row = cyclone_dds;
  row.type_exchange = detail::TypeExchange::strict;
  row.has_bare_key_payloads = true;
  // It has no member headers in XCDR1, and the ROS distributions on it have the earlier wide strings.
  row.cdr_dialect = CdrDialect::standard;
  return row;
}();

/// Fast DDS 2.
inline constexpr detail::VendorQuirks fast_dds_2 = [] {
  detail::VendorQuirks row = fast_dds;
  row.key_hash_form = detail::KeyHashForm::fast_dds_2;
  return row;
}();

/// RTI Connext.
inline constexpr detail::OtherVendorQuirks connext = detail::VendorQuirks{.withholds_history = true};

/// OpenDDS, with its default encoding of durations.
inline constexpr detail::OtherVendorQuirks opendds =
    detail::VendorQuirks{.withholds_history = true, .counts_nanoseconds = true};

/// OpenDDS, where it declares that it encodes durations as RTPS does.
inline constexpr detail::OtherVendorQuirks opendds_with_rtps_durations =
    detail::VendorQuirks{.withholds_history = true};

/// embeddedRTPS, and mROS 2, which is built on it.
inline constexpr detail::OtherVendorQuirks embedded_rtps = detail::VendorQuirks{
    .ignores_gaps = true,
    .reads_one_buffer = true,
    .ignores_info_dst = true,
    .is_slow_to_heartbeat = true,
    .needs_base_zero_to_restart = true,
    .has_fixed_guid = true,
    .needs_short_announcement = true,
};

/// An implementation without a vendor id, which may be rtpskit.
inline constexpr detail::VendorQuirks unregistered{.has_bare_key_payloads = true,
                                                   .key_hash_form = detail::KeyHashForm::xcdr1};

/// Returns the row of an implementation other than rtpskit. Fast DDS 2 and 3 announce the same protocol
/// version, and only 3 announces the major version of its product.
constexpr const detail::VendorQuirks& of(VendorId vendor, ProtocolVersion version,
                                         std::uint8_t product_version = 0,
                                         [[maybe_unused]] bool declares_rtps_durations = false) {
  if (vendor == VendorId::cyclone_dds) return version.minor < 5 ? cyclone_dds_0_10 : cyclone_dds;
  if (vendor == VendorId::fast_dds) return product_version < 3 ? fast_dds_2 : fast_dds;
  if (vendor == VendorId::unknown) return unregistered;
  if constexpr (detail::enabled<Capability::other_vendors>) {
    if (vendor == VendorId::rti_connext) return connext;
    if (vendor == VendorId::opendds) return declares_rtps_durations ? opendds_with_rtps_durations : opendds;
    if (vendor == VendorId::embedded_rtps) return embedded_rtps;
  }
  return none;
}

}  // namespace quirks
}  // namespace rtpskit
