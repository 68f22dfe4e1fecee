#pragma once

// What a reader asks of its machine. The machine decides which changes the reader is shown, and when. The
// reader offers it each DATA with `accept`, delivers those that it is told to, and reports the outcome with
// `settle` or `postpone`. After any submessage it asks `next_ready` for changes that the machine has held
// back.

#include <rtpskit/core/change.hpp>
#include <rtpskit/reliability/machine.hpp>
#include <rtpskit/reliability/timing.hpp>

namespace rtpskit {

/// Where one change of a writer stands at a reliable reader (RTPS 2.3 §8.4.10.5).
enum class ChangeFromWriterStatus : std::uint8_t {
  unknown,   ///< The writer has not announced it, or the reader no longer remembers.
  missing,   ///< It was announced and has not arrived.
  received,  ///< It has arrived.
  lost,      ///< The writer will not send it.
};

namespace detail {

/// A copy of a change that has to outlast its datagram. The payload follows it in memory, or is in a buffer.
struct HeldChange : Link<> {
  IncomingChange change;
  [[no_unique_address]] OptionalBufferRef buffer{};

  /// Makes a copy of a whole change. Null without room.
  template <class Node = HeldChange>
  RTPSKIT_INLINE static Node* copy_of(Pool& pool, const IncomingChange& original) {
    const BufferPointer kept = if_keepable(original.buffer);
    auto* node = create<Node>(pool, original, kept != nullptr ? 0 : original.payload.size());
    if (node == nullptr) return nullptr;
    if (kept != nullptr) {
      node->change = original;
      node->buffer = kept;
    } else {
      copy_bytes(original.payload, trailing_bytes(*node));
    }
    return node;
  }

  /// Makes one like `original`, with room for `size` bytes of payload and `spare` after them. Null without
  /// room.
  template <class Node = HeldChange>
  static Node* create(Pool& pool, const IncomingChange& original, std::size_t size, std::size_t spare = 0) {
    auto* node = pool.create<Node>(size + spare);
    if (node == nullptr) return nullptr;
    node->change = original;
    node->change.payload = {trailing_bytes(*node), size};
    node->change.buffer = nullptr;
    return node;
  }
};

class ReaderMachine;

/// Puts changes together from their fragments. `fragments/` has the one implementation; behind this
/// interface, only a program that composes `Fragmentation` links it.
class Defragmenter {
 public:
  /// False if the fragments are too small for a sample of that size.
  virtual bool can_assemble(const wire::FragmentRange& range) const = 0;
  /// Returns the whole change if this fragment completes it. That is valid until `free_completed`.
  virtual const IncomingChange* add(ReaderMachine& machine, Proxy& from, const wire::DataFrag& data,
                                    Instant now) = 0;
  virtual void free_completed() = 0;

  virtual bool has_part_of(const Proxy& writer, SequenceNumber number) const = 0;
  /// Those of the `missing` changes of which no fragment has arrived. An ACKNACK requests them.
  virtual SequenceNumberSet without_partial(const Proxy& writer, const SequenceNumberSet& missing) const = 0;
  /// Sends NACK_FRAGs for what the others lack. The next HEARTBEAT draws requests for whatever does not fit.
  virtual void request_rest(MessageSink& sink, EntityId reader, const Proxy& writer,
                            const SequenceNumberSet& missing) = 0;
  /// Notes which fragments the writer has sent. `request_announced` sends NACK_FRAGs for those that are
  /// missing.
  virtual void on_heartbeat_frag(const Proxy& writer, const wire::HeartbeatFrag& heartbeat) = 0;
  virtual void request_announced(MessageSink& sink, EntityId reader, const Proxy& writer) = 0;
  /// Drops what it has from that writer below that number.
  virtual void forget(const Proxy& writer, SequenceNumber below) = 0;

 protected:
  ~Defragmenter() = default;
};

/// The bytes that changes may take while they wait for earlier ones, or for their own fragments.
struct Allowance {
  std::size_t total = 0;
  std::size_t per_writer = 0;
};

/// What a reader's machine is made from. The reader owns the pools.
struct ReaderContext {
  Pool& proxies;
  /// For changes that wait for an earlier one.
  Pool& held;
  Allowance held_bytes;
  ReaderTiming timing;
  bool durable = false;
  bool reliable = false;
};

/// Whoever offers a reader a change learns here what became of it.
class ChangeSource {
 public:
  /// That change has been delivered, or rejected for good.
  virtual void settle(Proxy& /*from*/, SequenceNumber /*number*/) {}
  /// The reader has no room for that change yet. True if it will be offered again.
  virtual bool postpone(Proxy& /*from*/, const IncomingChange& /*change*/) { return false; }

 protected:
  ~ChangeSource() = default;
};

enum class LossCause : std::uint8_t { best_effort, gone_at_writer, writer_left, incomplete_set };

/// The reader, as its machine sees it on a host. Neither function may run the user's callbacks.
class ReaderMachineListener {
 public:
  virtual void on_lost(LossCause cause, std::uint64_t changes) = 0;
  /// A proxy that `retain` kept is about to be freed.
  virtual void on_retained_freed(Proxy& writer) = 0;

 protected:
  ~ReaderMachineListener() = default;
};

class ReaderMachine : public Machine, public ChangeSource {
 public:
  /// True if that change is to be delivered now. Otherwise it is a duplicate, or the machine has kept it for
  /// later.
  virtual bool accept(Proxy& from, const IncomingChange& change, Instant now) = 0;
  /// Whether that change would still be accepted.
  virtual bool wants(const Proxy& /*from*/, SequenceNumber /*number*/) const { return true; }
  /// A change that was kept and is now next in order. It is valid until the machine is next called with that
  /// proxy.
  virtual const IncomingChange* next_ready(Proxy& /*from*/) { return nullptr; }
  /// The history may have room again. True if anything was postponed.
  virtual bool resume() { return false; }
  /// That change cannot be completed from its fragments, and will not be requested.
  virtual void abandon(Proxy& /*from*/, SequenceNumber /*number*/) { count_lost(1); }
  /// Sees each submessage of a statically matched writer first, and starts anew if that writer has restarted.
  virtual void detect_restart(Proxy& /*from*/, const wire::Submessage& /*submessage*/, Instant /*now*/) {}
  /// The reader is closing, so its writers should hear what it has received.
  virtual void acknowledge_now() {}

  /// False unless the machine has proxies whose match has ended.
  bool has_departed() const { return has_departed_; }
  /// One of those for which `next_ready` has a change.
  virtual Proxy* next_departed() { return nullptr; }

  // The next four are for a host, whose program may be slow to take samples.

  /// Why the proxy of a writer that has left is still needed: it holds changes for which the history has no
  /// room, or the writer may come back and fill its gaps.
  enum class Retention : std::uint8_t { none, lacks_room, awaits_writer };
  /// Unless this returns `none`, the proxy outlives its `release`, with a copy of its peer and without a
  /// locator, until the listener is told that it is freed.
  RTPSKIT_HOST_VIRTUAL Retention retain(Proxy& /*departed*/, Instant /*now*/) { return Retention::none; }
  /// Frees one retained proxy that has nothing more to give. False if there is none.
  RTPSKIT_HOST_VIRTUAL bool free_one_retained() { return false; }

  /// That change is stored for a callback that is behind. Until `note_shown`, the writer's last change is not
  /// acknowledged: its stream goes on, but its wait for acknowledgement lasts as long as the callbacks.
  RTPSKIT_HOST_VIRTUAL void note_unshown(Proxy& /*from*/, SequenceNumber /*number*/) {}
  /// The callback has had that writer's changes up to `number`, or with a null writer all changes.
  RTPSKIT_HOST_VIRTUAL void note_shown(const Guid* /*writer*/, SequenceNumber /*number*/) {}

  /// Whether the machine requests what is missing.
  bool is_reliable() const { return is_reliable_; }
  /// Whether no change of that writer up to that number is still to come.
  virtual bool has_settled(const Proxy& /*from*/, SequenceNumber /*number*/) const { return true; }

  /// Changes that were written since the match and never arrived.
  std::uint64_t lost() const { return lost_; }
  void count_lost(std::uint64_t changes, LossCause cause = LossCause::best_effort) {
    // A jump of billions is a writer that restarted with higher numbers.
    if (changes == 0 || changes >= 0x80000000U) return;
    lost_ += changes;
    if (listener_ != nullptr) listener_->on_lost(cause, changes);
  }

  void set_id(EntityId id) { id_ = id; }
  void set_listener(ReaderMachineListener& listener) { listener_ = &listener; }
  /// Whether `writer_return_timeout` applies. It delays samples, which only a complete history is worth.
  void set_awaits_lost_writers(bool awaits) { awaits_lost_writers_ = awaits; }

  void add(Defragmenter& defragmenter) { defragmenter_ = &defragmenter; }
  Defragmenter* defragmenter() const { return defragmenter_; }
  /// For a writer that numbers its changes anew.
  void forget_fragments(const Proxy& writer) const {
    if (defragmenter() != nullptr) defragmenter()->forget(writer, SequenceNumber::largest());
  }
  /// A change is rejected at its first fragment, so it is settled before its writer's HEARTBEATs name it.
  void note_rejected_fragment() { has_rejected_fragments_ = true; }

  /// The reader has a filter, so a GAP may stand for irrelevant changes and not for lost ones.
  void expect_gaps() { expects_gaps_ = true; }
  bool expects_gaps(const Proxy& from) const { return expects_gaps_ && !from.peer->quirks->never_filters; }

 protected:
  explicit ReaderMachine(const ReaderContext& context, bool is_reliable = false)
      : Machine{context.proxies}, is_reliable_{is_reliable} {}
  ~ReaderMachine() = default;

  EntityId id() const { return id_; }
  ReaderMachineListener* listener() const { return listener_; }
  bool has_rejected_fragments() const { return has_rejected_fragments_; }
  bool awaits_lost_writers() const { return awaits_lost_writers_; }
  void set_has_departed(bool any) { has_departed_ = any; }

 private:
  std::uint64_t lost_ = 0;
  [[no_unique_address]] IfEnabled<Capability::fragmentation, Defragmenter*> defragmenter_{};
  [[no_unique_address]] IfEnabled<Capability::hosted, ReaderMachineListener*> listener_{};
  EntityId id_ = EntityId::unknown;
  bool is_reliable_;
  bool has_rejected_fragments_ = false;
  bool has_departed_ = false;
  [[no_unique_address]] IfAnyEnabled<feature_capabilities, bool> expects_gaps_{};
  [[no_unique_address]] IfEnabled<Capability::hosted, bool> awaits_lost_writers_{};
};

}  // namespace detail
}  // namespace rtpskit
