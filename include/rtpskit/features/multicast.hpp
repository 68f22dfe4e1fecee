#pragma once

#include <rtpskit/endpoint/composition.hpp>

namespace rtpskit {

/// New samples go once, by multicast, to all readers that listen to it; repairs go by unicast. Where the
/// transport has no multicast, it changes nothing.
struct Multicast {
  /// The readers that are furthest ahead share what is sent, at the pace of the fastest. The others, and a
  /// reader that is alone, are left to the machine.
  template <class Traits>
  class InWriter final : detail::WriterPart {
   public:
    template <class AnyHost>
    InWriter(AnyHost host, const WriterOptions& /*options*/, Multicast /*settings*/)
        : machine_{host.machine()}, group_{host.participant.user_multicast()} {
      if (group_.kind == LocatorKind::invalid) return;
      host.add(*this);
      machine_.set_multicast(group_);
    }

   private:
    struct Audience {
      std::size_t readers = 0;
      bool has_room = false;
      bool reliable = false;
      bool awaits_answer = false;
      bool expects_inline_qos = false;
    };

    /// A reliable reader gets by unicast what multicast does not bring. A best-effort one would get nothing,
    /// so it shares only while its own multicast is heard here.
    detail::SendCursor* shared_cursor(detail::Proxy& reader) const {
      const bool shares = reader.multicast && (reader.reliable || reader.peer->heard_by_multicast);
      return shares ? machine_.shared_cursor(reader) : nullptr;
    }

    /// Null unless that reader is waiting for just this change, and wants it.
    detail::SendCursor* cursor_at(detail::Proxy& reader, const detail::CacheChange& change) const {
      detail::SendCursor* cursor = shared_cursor(reader);
      const bool is_there =
          cursor != nullptr && cursor->next == change.sequence_number && cursor->withheld_from.value == 0;
      return is_there && machine_.is_relevant(reader, change) ? cursor : nullptr;
    }

    Audience audience_of(const detail::CacheChange& change, Instant now) const {
      Audience audience;
      for (detail::Proxy& reader : machine_.proxies()) {
        audience.expects_inline_qos =
            audience.expects_inline_qos || (reader.multicast && reader.expects_inline_qos);
        if (cursor_at(reader, change) == nullptr) continue;
        ++audience.readers;
        audience.has_room = audience.has_room || machine_.has_room(reader, now);
        audience.reliable = audience.reliable || reader.reliable;
        audience.awaits_answer = audience.awaits_answer || machine_.awaits_answer(reader);
      }
      return audience;
    }

    Instant before_machine(detail::MessageSink& sink, Instant now) override {
      for (detail::Proxy& reader : machine_.proxies()) {
        if (const detail::SendCursor* cursor = shared_cursor(reader)) head_.skip_to(cursor->next);
      }
      // The end of an instance is sent differently to each vendor, and so are the samples of some types.
      for (detail::CacheChange* change; machine_.may_multicast_samples() &&
                                        (change = machine_.cache().find(head_.next)) != nullptr &&
                                        change->kind == ChangeKind::alive;) {
        const Audience audience = audience_of(*change, now);
        if (audience.readers < 2) break;
        if (!audience.has_room) {
          hold_back(*change, now);
          heartbeat_due_ = false;
          break;
        }
        if (!machine_.send_change(sink,
                                  {group_, anyone_, EntityId::unknown, false, audience.expects_inline_qos},
                                  *change, head_.fragments)) {
          return detail::more_to_send;
        }
        change->sent_at = now;
        heartbeat_due_ = (heartbeat_due_ || audience.reliable) && !audience.awaits_answer;
        advance_past(*change, now);
      }
      if (heartbeat_due_ &&
          !machine_.send_heartbeat(sink, {group_, anyone_}, {first(), head_.next - 1, 0, true}))
        return detail::more_to_send;
      heartbeat_due_ = false;
      return never;
    }

    SequenceNumber first() const {
      SequenceNumber lowest = head_.next;
      for (const detail::Proxy& reader : machine_.proxies())
        lowest = std::min(lowest, machine_.first_for(reader));
      return lowest;
    }

    void hold_back(const detail::CacheChange& change, Instant now) {
      for (detail::Proxy& reader : machine_.proxies()) {
        if (cursor_at(reader, change) != nullptr) machine_.note_shared(reader, nullptr, now);
      }
    }

    void advance_past(const detail::CacheChange& change, Instant now) {
      head_.skip_to(change.sequence_number + 1);
      for (detail::Proxy& reader : machine_.proxies()) {
        if (detail::SendCursor* cursor = cursor_at(reader, change)) {
          machine_.note_shared(reader, &change, now);
          cursor->skip_to(head_.next);
        }
      }
    }

    detail::WriterMachine& machine_;
    Locator group_;
    detail::Peer anyone_;
    detail::SendCursor head_;
    bool heartbeat_due_ = false;
  };

  template <class Traits>
  class InReader final : detail::ReaderPart {
   public:
    template <class Transport>
    InReader(detail::HostOn<detail::ReaderHost, Transport> host, const ReaderOptions& /*options*/,
             Multicast /*settings*/)
        : host_{host},
          group_{host.participant.user_multicast()},
          transport_{&host.participant.transport()},
          locators_{[](void* of) { return static_cast<Transport*>(of)->locators(); }} {
      if (group_.kind == LocatorKind::invalid) return;
      if constexpr (detail::TransportUserMulticast<Transport>)
        host.participant.transport().join_user_multicast();
      host.add(*this);
    }

   private:
    /// An endpoint that names any locator inherits none, so it names unicast ones too: those of
    /// discovery, since Debian's Fast DDS 2.9 aborts on sending to one that it has not used before.
    void describe(EndpointData& data) const override {
      // The transport may have ended with its participant.
      if (host_.dispatcher() == nullptr) return;
      data.multicast_locators = LocatorView{{&group_, 1}};
      data.unicast_locators = LocatorView{locators_(transport_).metatraffic_unicast};
    }

    detail::EndpointHost host_;
    Locator group_;
    /// Asked each time, since its addresses may change.
    void* transport_;
    detail::TransportLocators (*locators_)(void* transport);
  };
};

}  // namespace rtpskit
