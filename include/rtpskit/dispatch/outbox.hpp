#pragma once

// A participant's output. It packs what all endpoints send to one locator into few datagrams, and hands the
// transport many at once. If the transport refuses some, `open` fails until they have left, so the machines
// stop where they are and nothing is lost.

#include <rtpskit/dispatch/datagram_sizes.hpp>
#include <rtpskit/dispatch/transport_calls.hpp>
#include <rtpskit/reliability/machine.hpp>
#include <vector>

namespace rtpskit::detail {

class Outbox final : public MessageSink {
  static constexpr bool has_batches = enabled<Capability::heap>;

 public:
  /// Without the heap or fragments an endpoint has too little to send to keep another waiting.
  static constexpr bool has_budget = enabled_any<Capability::heap | Capability::fragmentation>;

  /// How many datagrams it fills at a time. Without the heap it is one, which makes the indexes constants.
  static constexpr std::size_t datagrams_for(std::size_t max_batch) { return has_batches ? max_batch : 1; }

  /// One builder, one entry of `batch` and one equal share of `bytes` for each datagram.
  struct Memory {
    std::span<wire::MessageBuilder> builders;
    std::span<OutgoingDatagram> batch;
    ByteSpan bytes;
  };

  [[gnu::always_inline]] Outbox(TransportCalls& transport, const Memory& memory, std::size_t datagram_size,
                                const GuidPrefix& source)
      : MessageSink{datagram_size},
        transport_{transport},
        memory_{memory},
        datagram_size_{usable_size(datagram_size)},
        source_{source} {}
  Outbox(const Outbox&) = delete;
  Outbox& operator=(const Outbox&) = delete;

  RTPSKIT_HOT wire::MessageBuilder* open(const Locator& locator, const GuidPrefix& prefix,
                                         std::size_t size) override {
    if (has_budget && budget_ == 0) return nullptr;
    wire::MessageBuilder* message = newest_to(locator);
    if (is_hosted && message != nullptr && has_limits_) limit(*message, prefix);
    if (message == nullptr ||
        message->room() < size + (message->destination() == prefix ? 0 : wire::info_dst_size) ||
        is_in_run(*message)) {
      message = start(locator);
      if (message == nullptr) return nullptr;
    }
    budget_ = budget_ - std::min<std::size_t>(budget_, size);
    message->address_to(prefix);
    return message;
  }

  ByReference send_by_reference(const Locator& locator, const GuidPrefix& prefix,
                                const LargeData& large) RTPSKIT_HOST_OVERRIDE {
    PayloadSharing* const sharing = transport_.payload_sharing();
    wire::OutgoingData rest = large.data;
    rest.payload = {};
    if (sharing == nullptr || !sharing->is_connected(locator) || wire::size_of(rest) > capacity())
      return ByReference::unavailable;
    // A datagram carries one reference, so one that has its own is closed.
    if (wire::MessageBuilder* newest = newest_to(locator);
        newest != nullptr && entry_of(*newest).buffer != nullptr)
      newest->limit_to(0);
    wire::MessageBuilder* const message = open(locator, prefix, wire::size_of(rest));
    if (message == nullptr) return ByReference::refused;
    BufferRef buffer = sharing->share(locator, large.data.payload, large.buffer);
    if (buffer == nullptr) return ByReference::unavailable;
    message->add_by_reference(large.route, rest);
    entry_of(*message).buffer = buffer.get();
    buffers_->push_back(std::move(buffer));
    budget_ = budget_ - std::min<std::size_t>(budget_, PayloadBuffer::cost_of(large.data.payload.size()));
    return ByReference::sent;
  }

  /// `open` refuses once about this many bytes have been written.
  void set_budget(std::size_t budget) { budget_ = budget; }
  std::size_t budget_left() const { return budget_; }

  /// Sets the DSCP of the datagrams that hold the submessages written from now on.
  void set_dscp(std::uint8_t dscp) {
    if (dscp != dscp_) has_limits_ = true;
    dscp_ = dscp;
  }

  /// Borrows what knows the paths that drop large datagrams. It has no use where none are sent.
  void set_sizes(DatagramSizes& sizes) {
    if (datagram_size_ > small_datagram_size) sizes_ = &sizes;
  }
  /// While this is false, no path `is_small`.
  void set_has_small_paths(bool any) {
    has_small_paths_ = any;
    if (any) has_limits_ = true;
  }

  /// False if the transport refused some, which then wait for the next call.
  bool send() {
    for (std::size_t i = sent_; i < used(); ++i) {
      memory_.batch[i].bytes = memory_.builders[i].bytes();
      if (is_hosted && memory_.batch[i].bytes.size() > DatagramSizes::large_datagram) note_large(i);
    }
    std::size_t sent = sent_;
    while (sent < used()) {
      sent += transport_.send(memory_.batch.subspan(sent, used() - sent));
      if (!drops_refused_) break;
      ++sent;
    }
    blocked_ = sent < used();
    sent_ = blocked_ ? sent : 0;
    if (!blocked_) used_ = {};
    if (has_limits_ && !blocked_) has_limits_ = has_small_paths_;
    if (has_payload_buffers && !blocked_) buffers_->clear();
    return !blocked_;
  }

  /// For the last sends, after which nothing is tried again: what is refused must not hold back the rest.
  void drop_refused() { drops_refused_ = true; }

  bool is_blocked() const { return blocked_; }
  bool has_unsent() const { return sent_ < used(); }
  std::size_t total_size() const { return memory_.bytes.size(); }

 private:
  /// Only the newest datagram to a locator may grow, or submessages would overtake each other.
  wire::MessageBuilder* newest_to(const Locator& locator) const {
    for (std::size_t i = used(); i > sent_; --i) {
      if (memory_.batch[i - 1].destination == locator) return &memory_.builders[i - 1];
    }
    return nullptr;
  }

  OutgoingDatagram& entry_of(const wire::MessageBuilder& message) const {
    return memory_.batch[static_cast<std::size_t>(&message - memory_.builders.data())];
  }

  /// Keeps that message from growing beyond what its path carries, or at all if it has another DSCP.
  [[gnu::noinline]] void limit(wire::MessageBuilder& message, const GuidPrefix& prefix) const {
    if (entry_of(message).dscp != dscp_) message.limit_to(0);
    if (has_small_paths_ && sizes_->is_small(prefix)) message.limit_to(small_datagram_size);
  }

  /// A run of large datagrams to one locator is reported once.
  void note_large(std::size_t index) const {
    const bool continues_run = index > sent_ &&
                               memory_.batch[index - 1].bytes.size() > DatagramSizes::large_datagram &&
                               memory_.batch[index - 1].destination == memory_.batch[index].destination;
    if (sizes_ != nullptr && !continues_run) sizes_->on_large_datagram(memory_.builders[index].destination());
  }

  /// A transport can send a run of equal datagrams, and a shorter one behind it, as one. So a HEARTBEAT had
  /// better be that shorter one than make the last of the run longer.
  bool is_in_run(const wire::MessageBuilder& message) const {
    // Shorter runs gain too little from being sent as one.
    constexpr std::ptrdiff_t run = 8;
    const auto equals = [&](std::ptrdiff_t back) {
      return (&message - back)->bytes().size() == message.bytes().size();
    };
    return enabled<Capability::fast_paths> && &message - memory_.builders.data() >= run && equals(1) &&
           equals(run);
  }

  [[gnu::noinline]] wire::MessageBuilder* start(const Locator& locator) {
    const std::size_t datagrams = datagrams_for(memory_.batch.size());
    if (used() == datagrams && (blocked_ || !send())) return nullptr;
    const std::size_t index = has_batches ? used() : 0;
    used_ = static_cast<decltype(used_)>(index + 1);
    memory_.batch[index].destination = locator;
    memory_.batch[index].buffer = nullptr;
    memory_.batch[index].dscp = dscp_;
    memory_.builders[index] = {memory_.bytes.subspan(index * (total_size() / datagrams), datagram_size_),
                               source_};
    return &memory_.builders[index];
  }

  std::size_t used() const { return static_cast<std::size_t>(used_); }

  TransportCalls& transport_;
  Memory memory_;
  std::size_t datagram_size_;
  const GuidPrefix& source_;
  /// The datagrams from `sent_` up to `used_` have yet to leave.
  std::conditional_t<has_batches, std::size_t, bool> used_{};
  [[no_unique_address]] IfEnabled<Capability::heap, std::size_t> sent_{};
  [[no_unique_address]] IfAnyEnabled<Capability::heap | Capability::fragmentation, std::size_t> budget_{};
  /// Keeps the buffers of the datagrams that have yet to leave.
  [[no_unique_address]] OnlyWith<Capability::shared_memory, std::vector<BufferRef>> buffers_;
  [[no_unique_address]] IfEnabled<Capability::hosted, DatagramSizes*> sizes_{};
  [[no_unique_address]] IfEnabled<Capability::hosted, std::uint8_t> dscp_{};
  [[no_unique_address]] IfEnabled<Capability::hosted, bool> has_small_paths_{};
  /// Some path is small, or the datagrams that have yet to leave may differ in their DSCP.
  [[no_unique_address]] IfEnabled<Capability::hosted, bool> has_limits_{};
  bool blocked_ = false;
  [[no_unique_address]] IfEnabled<Capability::closing, bool> drops_refused_ = false;
};

}  // namespace rtpskit::detail
