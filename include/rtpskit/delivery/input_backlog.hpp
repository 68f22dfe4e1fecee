#pragma once

// Submessages that were read while no callback could run, in the order of arrival. A participant must go on
// reading at such times, because acknowledgements and signs of life share their sockets with samples.
//
// A datagram is copied once, with a list of its submessages that wait, and is parsed again to deliver them.

#include <list>
#include <map>
#include <rtpskit/core/assert.hpp>
#include <rtpskit/dispatch/match_table.hpp>
#include <rtpskit/wire/message_receiver.hpp>
#include <vector>

namespace rtpskit::detail {

class InputBacklog {
  struct Deferred {
    /// The submessage's position among those of its datagram.
    std::size_t index = 0;
    Guid writer;
  };

  struct Datagram {
    Locator source;
    bool multicast = false;
    std::vector<std::uint8_t> bytes;
    OptionalBufferRef buffer;
    std::vector<Deferred> submessages;
    /// How many of the submessages have been delivered.
    std::size_t delivered = 0;

    std::size_t cost() const {
      const PayloadBuffer* payload = buffer.get();
      return overhead + bytes.size() +
             (payload != nullptr ? PayloadBuffer::cost_of(payload->bytes.size()) : 0);
    }
  };

 public:
  /// Where the demultiplexer is in a datagram.
  struct Position {
    const IncomingDatagram& datagram;
    std::size_t index = 0;
    /// The datagram's copy is made once, or refused once. It is null if the backlog was full.
    std::optional<Datagram*> copy{};
  };

  /// `overflows` counts the datagrams that find the backlog full.
  InputBacklog(WorkQueue& work, MatchTable& matches, std::uint32_t& overflows)
      : work_{work}, matches_{matches}, overflows_{overflows} {}

  bool holds_user_data_of(const GuidPrefix& participant) const {
    auto at = counts_.lower_bound({participant, EntityId::unknown});
    while (at != counts_.end() && at->first.prefix == participant && is_builtin(at->first.entity)) ++at;
    return at != counts_.end() && at->first.prefix == participant;
  }

  /// Takes a writer's submessage that has to wait. False if it can be routed now.
  bool defer(const wire::Submessage& submessage, const GuidPrefix& source, Position& position) {
    return (!matches_.gate().may_call_back() || !datagrams_.empty()) &&
           defer_if_needed(submessage, {source, submessage.sender()}, position);
  }

  /// Calls `route(datagram, state, submessage)` for what waits, as long as callbacks may run.
  template <class Route>
  void deliver(Route route) {
    if (datagrams_.empty()) return;
    const Instant start = work_.now;
    while (!datagrams_.empty() && deliver(datagrams_.front(), route)) {
      bytes_ -= datagrams_.front().cost();
      datagrams_.pop_front();
    }
    callback_time_ = datagrams_.empty() ? Duration::zero() : callback_time_ + (work_.now - start);
    if (!datagrams_.empty()) work_.has_postponed_callbacks = true;
  }

 private:
  /// As much as the largest congestion window, and charged for each datagram as a socket buffer is.
  static constexpr std::size_t max_bytes = std::size_t{4} << 20U;
  static constexpr std::size_t overhead = 512;
  /// Callbacks that have not cleared the backlog in this time are slower than the input, and not only behind
  /// a burst.
  static constexpr Duration overload_time = std::chrono::milliseconds{500};

  [[gnu::noinline]] bool defer_if_needed(const wire::Submessage& submessage, const Guid& writer,
                                         Position& position) {
    if (!must_wait(submessage, writer)) return false;
    if (!position.copy) position.copy = add(position.datagram);
    if (Datagram* copy = *position.copy) {
      copy->submessages.push_back({position.index, writer});
      ++counts_[writer];
    }
    work_.has_postponed_callbacks = true;
    return true;
  }

  Datagram* add(const IncomingDatagram& datagram) {
    if (bytes_ >= max_bytes) {
      log_count(LogLevel::warning, ++overflows_, [] {
        return "datagram(s) dropped, because callbacks are slower than the input or the loop does not run";
      });
      return nullptr;
    }
    Datagram& copy = datagrams_.emplace_back(Datagram{datagram.source,
                                                      datagram.multicast,
                                                      {datagram.bytes.begin(), datagram.bytes.end()},
                                                      datagram.buffer,
                                                      {}});
    bytes_ += copy.cost();
    return &copy;
  }

  bool must_wait(const wire::Submessage& submessage, const Guid& writer) {
    const CallbackGate& gate = matches_.gate();
    if (gate.state() == GateState::nested) return true;
    if (work_.is_closing()) return false;
    if (counts_.contains(writer)) return true;
    if (is_builtin(writer.entity))
      return !gate.may_discover() || (ends_writers(submessage) && holds_user_data_of(writer.prefix));
    if (gate.may_call_back()) return false;
    bool needs_callback = false;
    matches_.router().for_each_of(writer, [&](const Proxy& proxy) {
      needs_callback = needs_callback || !proxy.owner->stores_without_callbacks();
    });
    return needs_callback;
  }

  /// The disposal of a participant or of a writer must not overtake that writer's last samples.
  static bool ends_writers(const wire::Submessage& submessage) {
    const auto* data = submessage.as<wire::Data>();
    return data != nullptr && data->change.kind != ChangeKind::alive &&
           submessage.sender() != EntityId::sedp_subscriptions_writer;
  }

  /// Under overload, readers that can store a sample take it without its callback.
  bool can_deliver_from(const Guid& writer) {
    if (matches_.gate().may_call_back()) return true;
    if (callback_time_ < overload_time || !matches_.gate().may_report_discovery()) return false;
    bool all_store = true;
    matches_.router().for_each_of(writer, [&](Proxy& proxy) {
      all_store = (is_builtin(writer.entity) || proxy.owner->note_overload()) && all_store;
    });
    return all_store;
  }

  /// False if some of the datagram has to wait longer.
  template <class Route>
  bool deliver(Datagram& copy, Route& route) {
    const IncomingDatagram datagram{copy.source, copy.bytes, copy.multicast};
    wire::MessageReceiver receiver{datagram.bytes, copy.buffer.get()};
    for (std::size_t index = 0; copy.delivered < copy.submessages.size(); ++index) {
      const Deferred next = copy.submessages[copy.delivered];
      if (!can_deliver_from(next.writer)) return false;
      const wire::Submessage* submessage = receiver.next();
      RTPSKIT_ASSERT(submessage != nullptr);
      if (index != next.index) continue;
      ++copy.delivered;
      if (const auto count = counts_.find(next.writer); --count->second == 0) counts_.erase(count);
      route(datagram, receiver.state(), *submessage);
    }
    return true;
  }

  WorkQueue& work_;
  MatchTable& matches_;
  std::uint32_t& overflows_;
  /// A list, since a callback may add datagrams while the first is being delivered.
  std::list<Datagram> datagrams_;
  /// How many submessages of each writer wait.
  std::map<Guid, std::size_t> counts_;
  std::size_t bytes_ = 0;
  /// How long callbacks have worked on the backlog since it was last empty.
  Duration callback_time_{};
};

}  // namespace rtpskit::detail
