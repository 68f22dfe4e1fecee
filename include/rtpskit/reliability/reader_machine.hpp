#pragma once

#include <rtpskit/core/capabilities.hpp>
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
  /// How long a keep-all reader waits for a writer that was lost by silence to come back and retransmit what
  /// is missing. After that the gaps count as lost, and the samples behind them are shown. The default is a
  /// writer's `reader_retention`.
  Duration writer_return_timeout = std::chrono::minutes{5};
};

namespace detail {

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
  /// False if its fragments are too small for its size.
  virtual bool can_assemble(const wire::FragmentRange& range) const = 0;
  /// The whole change once this completes it, valid until `tidy`.
  virtual const IncomingChange* add(ReaderMachine& machine, Proxy* from, const wire::DataFrag& data,
                                    Instant now) = 0;
  /// Frees the completed change.
  virtual void tidy() = 0;

  /// Those of the `missing` changes of which no fragment is here.
  virtual SequenceNumberSet untouched(const Proxy& writer, const SequenceNumberSet& missing) const = 0;
  virtual bool has_part_of(const Proxy& writer, SequenceNumber number) const = 0;
  /// Requests what the others lack. The next HEARTBEAT asks for whatever does not fit.
  virtual void request_rest(MessageSink& sink, EntityId reader, const Proxy& writer,
                            const SequenceNumberSet& missing) = 0;
  /// The writer has sent the fragments up to there. Those that are missing make up `request_announced`.
  virtual void on_heartbeat(const Proxy& writer, const wire::HeartbeatFrag& heartbeat) = 0;
  virtual void request_announced(MessageSink& sink, EntityId reader, const Proxy& writer) = 0;
  /// Drops what it has from that writer below `number`.
  virtual void forget(const Proxy& writer, SequenceNumber below) = 0;

 protected:
  ~PartialReceiver() = default;
};

/// Bytes that changes may take while they wait for others, or for their own fragments.
struct Allowance {
  std::size_t total = 0;
  std::size_t per_writer = 0;
};

struct ReaderContext {
  Pool& proxies;
  /// For changes that wait for an earlier one.
  Pool& held;
  Allowance held_bytes;
  const ReaderTiming& timing;
  bool durable = false;
  bool reliable = false;
};

/// Whoever offers a reader a change learns here what became of it.
class ChangeSource {
 public:
  /// That change is done with: delivered, or rejected for good.
  virtual void settle(Proxy* /*from*/, SequenceNumber /*number*/) {}

  /// The reader has no room for it yet. True if it will be offered again.
  virtual bool postpone(Proxy* /*from*/, const IncomingChange& /*change*/) { return false; }

 protected:
  ~ChangeSource() = default;
};

}  // namespace detail

/// RTPS 2.3 §8.4.10.5.
enum class ChangeFromWriterStatus : std::uint8_t { unknown, missing, received, lost };

namespace detail {

enum class LossCause : std::uint8_t { best_effort, gone_at_writer, writer_left, incomplete_set };

/// The reader, as its machine sees it on a host. Neither function may run the user's callbacks.
class ReaderMachineListener {
 public:
  virtual void on_lost(LossCause cause, std::uint64_t changes) = 0;

  /// A proxy that `retain` kept is about to be freed.
  virtual void on_dismissed(Proxy& writer) = 0;

 protected:
  ~ReaderMachineListener() = default;
};

/// Decides which changes a reader is shown, and when. The reader offers each DATA to `accept`, and reports
/// what became of those it was told to deliver. A proxy is null for a writer that needs no match.
class ReaderMachine : public Machine, public ChangeSource {
 public:
  /// True if it is to be delivered now. Otherwise it is stale, or kept for later.
  virtual bool accept(Proxy* from, const IncomingChange& change, Instant now) = 0;

  /// Sees each submessage of a writer that was matched by hand first, and starts anew with one that has.
  virtual void detect_restart(Proxy& /*from*/, const wire::Submessage& /*submessage*/, Instant /*now*/) {}

  /// The reader may have room again. True if anything was postponed.
  virtual bool resume() { return false; }

  /// A kept change whose turn has come, valid until the machine is next called with its proxy.
  virtual const IncomingChange* next_ready(Proxy& /*from*/) { return nullptr; }

  /// False unless the machine has proxies whose match has ended.
  bool has_departed() const { return has_departed_; }

  /// A proxy whose match has ended, and for which `next_ready` has a change.
  virtual Proxy* next_departed() { return nullptr; }

  /// Why a proxy that is about to be released is still needed: it holds changes that the reader has no room
  /// for, or its writer may come back and fill its gaps.
  enum class Remainder : std::uint8_t { none, lacks_room, awaited };

  /// Unless this returns `none`, the proxy outlives its `release`, with a copy of its peer and without a
  /// locator, until the listener is told that it is dismissed.
  virtual Remainder retain(Proxy& /*departed*/, Instant /*now*/) { return Remainder::none; }

  /// Frees a retained proxy that has nothing more to give. False if there is none.
  virtual bool dismiss_one() { return false; }

  /// Whether that change would still be accepted.
  virtual bool wants(const Proxy* /*from*/, SequenceNumber /*number*/) const { return true; }

  /// The reader is closing, so its writers should hear what it has.
  virtual void acknowledge_now() {}

  /// That change is stored for a callback that is behind. Until `note_shown`, the writer's last change is not
  /// acknowledged: its stream goes on, but its wait for acknowledgement lasts as long as the callbacks.
  virtual void note_unshown(Proxy& /*from*/, SequenceNumber /*number*/) {}
  /// For that writer's changes up to `number`, or with null for those of all writers.
  virtual void note_shown(const Guid* /*writer*/, SequenceNumber /*number*/) {}

  /// Whether nothing up to that number is still to come.
  virtual bool has_settled(const Proxy& /*from*/, SequenceNumber /*number*/) const { return true; }

  /// Whether what is missing from that writer will be requested.
  virtual bool repairs(const Proxy* /*from*/) const { return false; }

  /// That change cannot be completed and will not be requested.
  virtual void abandon(Proxy* /*from*/, SequenceNumber /*number*/) { count_lost(1); }

  /// Changes written since the match that never arrived.
  std::uint64_t lost() const { return lost_; }

  void identify(EntityId id) { id_ = id; }

  void set_listener(ReaderMachineListener& listener) { listener_ = &listener; }

  /// Whether `writer_return_timeout` applies. It delays samples, which only completeness is worth.
  void set_awaits_lost_writers(bool awaits) { awaits_lost_writers_ = awaits; }

  void add(PartialReceiver& receiver) { reassembler_ = &receiver; }
  PartialReceiver* reassembler() const { return reassembler_; }

  /// The writers may withhold changes, so what they retire is not lost.
  void expect_gaps() { expects_gaps_ = true; }
  bool expects_gaps(const Proxy& from) const { return expects_gaps_ && !from.peer->quirks->never_filters; }

  /// For a writer that numbers its changes anew.
  void forget_fragments(const Proxy& writer) const {
    if (reassembler_ != nullptr) reassembler_->forget(writer, SequenceNumber::largest());
  }

  /// A jump of billions is a writer that restarted with higher numbers.
  void count_lost(std::uint64_t changes, LossCause cause = LossCause::best_effort) {
    if (changes == 0 || changes >= 0x80000000U) return;
    lost_ += changes;
    if (is_hosted && listener_ != nullptr) listener_->on_lost(cause, changes);
  }

  /// A change is rejected at its first fragment, so it is settled before its writer's HEARTBEATs name it.
  void note_rejected_fragment() { has_rejected_fragments_ = true; }

 protected:
  explicit ReaderMachine(const ReaderContext& context) : Machine{context.proxies} {}
  ~ReaderMachine() = default;

  EntityId id() const { return id_; }
  ReaderMachineListener* listener() const { return listener_; }
  bool has_rejected_fragments() const { return has_rejected_fragments_; }
  bool awaits_lost_writers() const { return awaits_lost_writers_; }
  void set_has_departed(bool any) { has_departed_ = any; }

 private:
  std::uint64_t lost_ = 0;

  PartialReceiver* reassembler_ = nullptr;
  ReaderMachineListener* listener_ = nullptr;
  EntityId id_ = EntityId::unknown;
  bool expects_gaps_ = false;
  bool has_rejected_fragments_ = false;
  bool awaits_lost_writers_ = false;
  bool has_departed_ = false;
};

}  // namespace detail
}  // namespace rtpskit
