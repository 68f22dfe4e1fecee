#pragma once

#include <rtpskit/core/change.hpp>
#include <rtpskit/reliability/machine.hpp>

namespace rtpskit {

/// RTPS 2.3 §8.4.10.1. Only reliable readers use them.
struct ReaderTiming {
  /// How long a HEARTBEAT waits for its answer, so that several share one.
  Duration heartbeat_response_delay{0};
  /// How long after one HEARTBEAT further ones go unanswered.
  Duration heartbeat_suppression_duration{0};
  /// How soon a request that brought nothing is repeated unasked. After eight times it slows sixteenfold.
  Duration request_retry_period = std::chrono::milliseconds{250};
};

/// A copy of a change that has to outlast its datagram. The payload follows it in memory.
struct HeldChange : Link<> {
  IncomingChange change;

  /// Room for `size` bytes of payload and `spare` after them, labelled like `original`. Null if there is
  /// none.
  template <class Node = HeldChange>
  static Node* create(Pool& pool, const IncomingChange& original, std::size_t size, std::size_t spare = 0) {
    auto* node = pool.create<Node>(size + spare);
    if (node == nullptr) return nullptr;
    node->change = original;
    node->change.payload = {trailing_bytes(*node), size};
    return node;
  }
};

class ReaderMachine;

/// The hook for changes that arrive in fragments.
class PartialReceiver {
 public:
  /// The whole change once this completes it, valid until `tidy`.
  virtual const IncomingChange* add(ReaderMachine& machine, Proxy* from, const wire::DataFrag& data,
                                    Instant now) = 0;
  /// Frees the completed change.
  virtual void tidy() = 0;

  /// Whether some fragments of that change are here.
  virtual bool has_part_of(const Proxy& writer, SequenceNumber number) const = 0;
  /// The next of them that are missing, from `from` on. Empty when there are none.
  virtual FragmentNumberSet missing(const Proxy& writer, SequenceNumber number,
                                    FragmentNumber from) const = 0;
  /// Drops what it has from that writer below `number`.
  virtual void forget(const Proxy& writer, SequenceNumber below) = 0;

 protected:
  ~PartialReceiver() = default;
};

/// Where an optional feature joins a reader.
class ReaderHooks {
 public:
  /// False hides a change, whose turn has come, from the user. It still counts as received.
  virtual bool admits(const IncomingChange& change) = 0;

  ReaderHooks* next = nullptr;

 protected:
  ~ReaderHooks() = default;
};

struct ReaderContext {
  Pool& proxies;
  /// For changes that wait for an earlier one.
  Pool& held;
  std::size_t max_held_bytes;
  const ReaderTiming& timing;
  bool durable = false;
};

/// Decides which changes a reader is shown, and when. The reader offers each DATA to `accept`, and reports
/// what became of those it was told to deliver. A proxy is null for a writer that needs no match.
class ReaderMachine : public Machine {
 public:
  /// True if it is to be delivered now. Otherwise it is stale, or kept for later.
  virtual bool accept(Proxy* from, const IncomingChange& change, Instant now) = 0;

  /// That change is done with: delivered, or rejected for good.
  virtual void settle(Proxy* /*from*/, SequenceNumber /*number*/) {}

  /// The reader has no room for it yet. True if it will be offered again after `resume`.
  virtual bool postpone(Proxy* /*from*/, const IncomingChange& /*change*/) { return false; }

  /// The reader may have room again. True if anything was postponed.
  virtual bool resume() { return false; }

  /// A kept change whose turn has come, valid until the machine is next called with its proxy.
  virtual const IncomingChange* next_ready(Proxy& /*from*/) { return nullptr; }

  /// Whether that change would still be accepted.
  virtual bool wants(const Proxy* /*from*/, SequenceNumber /*number*/) const { return true; }

  /// Whether what is missing from that writer will be requested.
  virtual bool repairs(const Proxy* /*from*/) const { return false; }

  /// That change cannot be completed and will not be requested.
  virtual void abandon(Proxy* /*from*/, SequenceNumber /*number*/) { ++lost_; }

  /// Changes written since the match that never arrived.
  std::uint64_t lost() const { return lost_; }

  void identify(EntityId id) { id_ = id; }
  void add(ReaderHooks& hooks) { hooks.next = std::exchange(hooks_, &hooks); }
  void add(PartialReceiver& receiver) { partial_receiver_ = &receiver; }
  PartialReceiver* partial_receiver() const { return partial_receiver_; }

  bool admits(const IncomingChange& change) const {
    for (ReaderHooks* hooks = hooks_; hooks != nullptr; hooks = hooks->next) {
      if (!hooks->admits(change)) return false;
    }
    return true;
  }

 protected:
  explicit ReaderMachine(const ReaderContext& context) : Machine{context.proxies} {}
  ~ReaderMachine() = default;

  EntityId id() const { return id_; }
  void count_lost(std::uint64_t changes) { lost_ += changes; }

 private:
  std::uint64_t lost_ = 0;
  ReaderHooks* hooks_ = nullptr;
  PartialReceiver* partial_receiver_ = nullptr;
  EntityId id_ = EntityId::unknown;
};

}  // namespace rtpskit
