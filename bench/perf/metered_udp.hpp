#pragma once

#include <rtpskit/transport/udp.hpp>
#include <rtpskit/wire/message_receiver.hpp>

namespace perf {

using namespace rtpskit;
using namespace rtpskit::detail;

/// Can tell from the datagrams themselves how much of one writer's payload was sent more than once.
class MeteredUdp : public Udp {
 public:
  using Udp::Udp;

  /// `ddsperf` takes an odd timestamp as a request for an answer, and a stamp can come from either clock.
  static Instant now() { return even(Udp::now()); }
  static std::optional<Timestamp> wall_time() { return even(*Udp::wall_time()); }

  void watch(EntityId writer) { watched_ = writer; }

  /// Of all payload bytes sent.
  double repeated_share() const {
    return sent_ == 0 ? 0 : static_cast<double>(repeated_) / static_cast<double>(sent_);
  }

  std::size_t send(std::span<const OutgoingDatagram> batch) {
    const std::size_t taken = Udp::send(batch);
    if (watched_) {
      for (const OutgoingDatagram& datagram : batch.first(taken)) meter(datagram);
    }
    return taken;
  }

 private:
  template <class Time>
  static Time even(Time time) {
    return time - time.time_since_epoch() % 2;
  }

  void meter(const OutgoingDatagram& datagram) {
    wire::MessageReceiver message{datagram.bytes, datagram.buffer};
    while (const wire::Submessage* submessage = message.next()) {
      if (submessage->route.writer != watched_) continue;
      if (const auto* data = submessage->as<wire::Data>()) count(data->change, 0);
      if (const auto* part = submessage->as<wire::DataFrag>()) count(part->change, part->range.offset());
    }
  }

  /// First transmissions are in order, so whatever does not pass the furthest one is a repeat.
  void count(const IncomingChange& change, std::uint64_t offset) {
    const std::pair end{change.sequence_number, offset + change.payload.size()};
    sent_ += change.payload.size();
    if (end <= furthest_) repeated_ += change.payload.size();
    furthest_ = std::max(furthest_, end);
  }

  std::optional<EntityId> watched_;
  std::pair<SequenceNumber, std::uint64_t> furthest_;
  std::uint64_t sent_ = 0;
  std::uint64_t repeated_ = 0;
};

// The participant finds the optional calls by concept, so one that was hidden would silently change what is
// measured.
static_assert(TransportPolicy<MeteredUdp> && TransportUserMulticast<MeteredUdp> &&
              TransportProbing<MeteredUdp> && TransportWaiting<MeteredUdp> && TransportHandlers<MeteredUdp>);

}  // namespace perf
