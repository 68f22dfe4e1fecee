#pragma once

// Sends new samples once, by multicast, to all readers that listen to it. Retransmissions go by unicast.
//
// Before a stateful machine sends, this part multicasts each change that at least two readers are waiting
// for, and moves their cursors past it. So the readers that are furthest ahead share a stream, at the pace of
// the fastest, and the machine serves the others by unicast as usual.

#include <rtpskit/endpoint/composition.hpp>
#include <rtpskit/reliability/best_effort_writer.hpp>

namespace rtpskit {
namespace detail {

/// A stateless machine sends once to each locator anyway, and so needs only to be told the group.
template <class Protocol>
class MulticastWriter {
  RTPSKIT_REQUIRE(multicast, Protocol);

 public:
  template <class Host, class Settings>
  MulticastWriter(Host host, const WriterOptions& /*options*/, Settings /*settings*/)
      : group_{host.participant.user_multicast()} {
    if (group_.kind != LocatorKind::invalid) host.protocol.set_multicast(group_);
  }

 private:
  Locator group_;
};

template <class Protocol>
  requires IsStatefulWriter<Protocol> || std::same_as<Protocol, BestEffortWriter>
class MulticastWriter<Protocol> final : WriterPart {
  RTPSKIT_REQUIRE(multicast, Protocol);
  using MatchedReader = typename Protocol::MatchedReader;
  static constexpr bool has_controllers = std::same_as<Protocol, BasicStatefulWriter<CongestionController>>;

 public:
  template <class Host, class Settings>
  MulticastWriter(Host host, const WriterOptions& /*options*/, Settings /*settings*/)
      : writer_{host.protocol}, group_{host.participant.user_multicast()} {
    if (group_.kind == LocatorKind::invalid) return;
    host.add(*this);
    writer_.set_multicast(group_);
  }

 private:
  /// The readers that are waiting for one change.
  struct Receivers {
    std::size_t count = 0;
    bool any_has_room = false;
    bool any_is_reliable = false;
    /// A multicast HEARTBEAT would draw an ACKNACK that could be taken for the one that is awaited.
    bool any_awaits_acknack = false;
    bool expects_inline_qos = false;
  };

  /// A reliable reader gets by unicast what multicast does not bring. A best-effort one would get nothing, so
  /// it takes part only while its own participant's multicast is heard here.
  bool takes_part(const MatchedReader& reader) const {
    if constexpr (IsStatefulWriter<Protocol>) {
      if (!reader.is_listening() || writer_.is_pulled_by(reader)) return false;
    }
    if (reader.has_small_fragments) return false;
    return reader.multicast && (reader.reliable || reader.peer->heard_by_multicast);
  }

  bool waits_for(const MatchedReader& reader, const CacheChange& change) const {
    return takes_part(reader) && reader.unsent.next == change.sequence_number &&
           reader.unsent.irrelevant_from == 0 && writer_.sender().is_relevant(reader, change);
  }

  Receivers receivers_of(const CacheChange& change, [[maybe_unused]] Instant now) const {
    Receivers receivers;
    for (const MatchedReader& reader : writer_.matched_readers()) {
      if (reader.multicast && reader.expects_inline_qos) receivers.expects_inline_qos = true;
      if (!waits_for(reader, change)) continue;
      ++receivers.count;
      if (reader.reliable) receivers.any_is_reliable = true;
      if constexpr (has_controllers) {
        if (reader.reliable && writer_.is_congestion_controlled()) {
          if (reader.window.in_flight().awaits_acknack()) receivers.any_awaits_acknack = true;
          if (!reader.window.has_room_for_multicast(writer_.state_of(reader), now)) continue;
        }
      }
      receivers.any_has_room = true;
    }
    return receivers;
  }

  /// Null unless the next change is the same for every reader. The end of an instance is sent differently to
  /// each implementation, and so are the samples of some types.
  CacheChange* next_change() const {
    const Transcoder* transcoder = writer_.sender().transcoder();
    CacheChange* change =
        transcoder == nullptr || !transcoder->alters_for_group ? writer_.cache().find(head_.next) : nullptr;
    return change != nullptr && change->kind == ChangeKind::alive ? change : nullptr;
  }

  Instant before_machine(MessageSink& sink, Instant now) override {
    for (const MatchedReader& reader : writer_.matched_readers()) {
      if (takes_part(reader)) head_.skip_to(reader.unsent.next);
    }
    while (CacheChange* change = next_change()) {
      const Receivers receivers = receivers_of(*change, now);
      if (receivers.count < 2) break;
      if (!receivers.any_has_room) {
        hold_back(*change);
        break;
      }
      const Addressee group{group_, anyone, EntityId::unknown, false, receivers.expects_inline_qos};
      if (!writer_.sender().send_change(sink, group, *change, head_.fragments)) return more_to_send;
      change->note_sent(now);
      heartbeat_due_ = (heartbeat_due_ || receivers.any_is_reliable) && !receivers.any_awaits_acknack;
      advance_past(*change, now);
    }
    if (heartbeat_due_ && !writer_.sender().send_heartbeat(sink, {group_, anyone},
                                                           {first_available(), head_.next - 1, 0, true}))
      return more_to_send;
    heartbeat_due_ = false;
    return never;
  }

  SequenceNumber first_available() const {
    SequenceNumber lowest = head_.next;
    for (const Proxy& reader : writer_.proxies()) lowest = std::min(lowest, writer_.first_for(reader));
    return lowest;
  }

  /// Keeps the machine from sending that change by unicast while every window is full.
  void hold_back([[maybe_unused]] const CacheChange& change) {
    heartbeat_due_ = false;
    if constexpr (has_controllers) {
      for (MatchedReader& reader : writer_.matched_readers()) {
        if (waits_for(reader, change)) reader.awaits_multicast = true;
      }
    }
  }

  void advance_past(const CacheChange& change, [[maybe_unused]] Instant now) {
    head_.skip_to(change.sequence_number + 1);
    for (MatchedReader& reader : writer_.matched_readers()) {
      if (!waits_for(reader, change)) continue;
      if constexpr (IsStatefulWriter<Protocol>) reader.has_unannounced_changes = true;
      if constexpr (has_controllers) {
        reader.awaits_multicast = false;
        writer_.set_last_multicast(change.sequence_number);
        if (reader.reliable)
          reader.window.on_multicast(wire::stamped_data_size + change.size, writer_.state_of(reader), now);
      }
      reader.unsent.skip_to(head_.next);
    }
  }

  /// The addressee of a multicast, which has no vendor's quirks.
  static constexpr Peer anyone{};

  Protocol& writer_;
  Locator group_;
  /// The cursor of the shared stream.
  SendCursor head_;
  bool heartbeat_due_ = false;
};

/// Joins the group, and announces it.
template <class Traits>
class MulticastReader final : ReaderPart {
  RTPSKIT_REQUIRE(multicast, Traits);

 public:
  template <class Transport, class Settings, class... Policies>
  MulticastReader(HostOn<ReaderHost, Transport, Policies...> host, const ReaderOptions& /*options*/,
                  Settings /*settings*/)
      : host_{host},
        group_{host.participant.user_multicast()},
        transport_{&host.participant.transport()},
        locators_{[](void* of) { return static_cast<Transport*>(of)->locators(); }} {
    if (group_.kind == LocatorKind::invalid) return;
    if constexpr (TransportUserMulticast<Transport>) host.participant.transport().join_user_multicast();
    host.add(*this);
  }

 private:
  /// An endpoint that announces any locator inherits none from its participant, so this one announces unicast
  /// locators too. It uses the metatraffic ones, since Debian's Fast DDS 2.9 aborts on sending to a locator
  /// that it has not used before.
  void describe(EndpointData& data) const override {
    // The transport may have ended with its participant.
    if (host_.dispatcher() == nullptr) return;
    data.multicast_locators = LocatorView{{&group_, 1}};
    data.unicast_locators = LocatorView{locators_(transport_).metatraffic_unicast};
  }

  EndpointHost host_;
  Locator group_;
  /// The transport is asked each time, since its addresses may change.
  void* transport_;
  TransportLocators (*locators_)(void* transport);
};

}  // namespace detail

/// New samples go once, by multicast, to all readers that listen to it, and retransmissions go by unicast.
/// Where the transport has no multicast, it changes nothing.
struct Multicast {
  /// @cond INTERNAL
  template <class Traits>
  using InWriter = detail::MulticastWriter<typename Traits::Protocol>;
  template <class Traits>
  using InReader = detail::MulticastReader<Traits>;
  /// @endcond
};

}  // namespace rtpskit
