#pragma once

// Turns a writer's changes and its state into DATA, HEARTBEAT and GAP submessages. Every writer machine
// decides what to send and to whom, and leaves the submessages to this class. Features add to them through
// hooks.

#include <rtpskit/reliability/transcoder.hpp>
#include <rtpskit/wire/parameter_list.hpp>

namespace rtpskit::detail {

/// What all hooks together may add to the inline QoS of a DATA, with the key hash and the status.
inline constexpr std::size_t max_inline_qos_size = has_features ? 128 : 32;

/// How many fragments of a change have been sent.
using FragmentCount = IfEnabled<Capability::fragmentation, std::uint32_t>;

/// Where a feature adds to a writer's submessages, or withholds them. Each hook does nothing by default.
class WriterHooks {
 public:
  /// The specification's DDS_FILTER. False withholds the change, and the reader is sent a GAP. The answer for
  /// one reader and change must not vary.
  virtual bool is_relevant(const Proxy& /*reader*/, const CacheChange& /*change*/) { return true; }
  virtual void add_inline_qos(const CacheChange& /*change*/, wire::ParameterListWriter& /*list*/) {}

  WriterHooks* next_hooks = nullptr;

 protected:
  ~WriterHooks() = default;
};

/// A writer's place in its Group, whose sequence numbers its HEARTBEATs and GAPs carry (RTPS 2.3 §8.7.5).
class GroupMember {
 public:
  virtual void add_group_info(wire::Heartbeat& heartbeat) = 0;
  virtual void add_group_info(wire::Gap& gap) = 0;

 protected:
  ~GroupMember() = default;
};

/// Sends the changes that do not fit one datagram. `fragments/` has the one implementation; behind this
/// interface, only a program that composes `Fragmentation` links it.
class Fragmenter {
 public:
  /// Sends fragments from `sent` on, and counts them there. True when the last has gone.
  virtual bool send(MessageSink& sink, const Addressee& to, const CacheChange& change,
                    FragmentCount& sent) = 0;
  virtual bool send_heartbeat_frag(MessageSink& sink, const Addressee& to, SequenceNumber change,
                                   FragmentNumber last) = 0;
  /// Remembers a NACK_FRAG, except for fragments that were retransmitted after `resolved` and so may be in
  /// flight. False if none is left.
  virtual bool on_nack_frag(const Proxy& reader, const wire::NackFrag& nack, Instant resolved) = 0;
  /// The lowest change of which that reader has requested fragments, or 0.
  virtual SequenceNumber next_requested_change(const Proxy& reader) = 0;
  /// Serves that request, or drops it if `change` is null. True when it is finished.
  virtual bool retransmit(MessageSink& sink, const Proxy& reader, const CacheChange* change, Instant now) = 0;
  virtual void forget(const Proxy& reader) = 0;

 protected:
  ~Fragmenter() = default;
};

class ChangeSender {
 public:
  using InlineQosBuffer = std::array<std::uint8_t, max_inline_qos_size>;

  /// `always_sends_key_hash` is for a type whose key cannot be found in the payload.
  explicit ChangeSender(bool always_sends_key_hash) : always_sends_key_hash_{always_sends_key_hash} {}

  EntityId id() const { return id_; }
  void set_id(EntityId id) { id_ = id; }

  void add(WriterHooks& hooks) {
    hooks.next_hooks = hooks_;
    hooks_ = &hooks;
  }
  void add(GroupMember& member) { group_member_ = &member; }
  void add(Fragmenter& fragmenter) { fragmenter_ = &fragmenter; }
  void add(Transcoder& transcoder) { transcoder_ = &transcoder; }
  /// Borrows the parameters for readers that expect inline QoS. They have no sentinel.
  void set_qos_parameters(ByteView parameters) { qos_parameters_ = parameters; }
  Fragmenter* fragmenter() const { return fragmenter_; }
  Transcoder* transcoder() const { return transcoder_; }

  /// Whether a reader may put a sample together from fragments that were cut for different addressees.
  bool shares_fragments() const { return shares_fragments_; }
  void share_fragments() { shares_fragments_ = true; }

  /// The longest payload that can be sent in the datagrams of that sink.
  std::size_t max_payload_size(const MessageSink& sink, ChangeKind kind) const {
    // DATA_FRAG has 32 bits for the size, which is padded to four bytes.
    if (fragmenter() != nullptr) return FragmentNumber::largest().value - 3;
    const bool has_inline_qos = hooks() != nullptr || always_sends_key_hash_ || kind != ChangeKind::alive;
    return sink.capacity() - wire::stamped_data_size - (has_inline_qos ? max_inline_qos_size : 0);
  }

  bool is_relevant(const Proxy& reader, const CacheChange& change) const {
    for (WriterHooks* hook = hooks(); hook != nullptr; hook = hook->next_hooks) {
      if (!hook->is_relevant(reader, change)) return false;
    }
    return true;
  }

  /// Sends one DATA, which may carry a large payload by reference, or else DATA_FRAGs from `fragments` on.
  /// True when all of the change has gone.
  bool send_change(MessageSink& sink, const Addressee& to, const CacheChange& change,
                   FragmentCount& fragments) const {
    InlineQosBuffer buffer;
    wire::OutgoingData data = data_for(change, to, buffer);
    // Without these capabilities, the writer has refused any sample that does not fit.
    if ((has_writer_instances || has_features || enabled<Capability::fragmentation>)&&wire::size_of(data) >
        sink.capacity()) {
      if (has_payload_buffers && fragments == 0 && fragmenter() != nullptr) {
        const ByReference outcome =
            sink.send_by_reference(to.locator, to.peer.prefix, {{to.reader, id_}, data, change.buffer.get()});
        if (outcome != ByReference::unavailable) return outcome == ByReference::sent;
      }
      if (fragmenter() != nullptr) return fragmenter()->send(sink, to, change, fragments);
      // The sample matters more than the inline QoS that this reader would like with it.
      data = data_for(change, to, buffer, /*is_minimal=*/true);
    }
    if (transcoder() != nullptr && (wire::size_of(data) > sink.capacity() || lacks_payload(change, to, data)))
      return skip_change(sink, to, change.sequence_number);
    RTPSKIT_ASSERT(wire::size_of(data) <= sink.capacity());
    return to.send(sink, id_, data);
  }

  /// Fills in the count. A reader may ignore for ever a count that is not higher than the last, even after a
  /// new match, so the count belongs to the writer and not to a proxy.
  bool send_heartbeat(MessageSink& sink, const Addressee& to, wire::Heartbeat heartbeat) {
    heartbeat.count = heartbeat_count_ + 1;
    if (group_member_ != nullptr) group_member_->add_group_info(heartbeat);
    if (!to.send(sink, id_, heartbeat)) return false;
    ++heartbeat_count_;
    return true;
  }

  bool send_gap(MessageSink& sink, const Addressee& to, wire::Gap gap) const {
    if (group_member_ != nullptr) group_member_->add_group_info(gap);
    if (is_hosted && to.peer.quirks->ignores_gaps && is_builtin(id_)) fill_gap(sink, to, gap);
    return to.send(sink, id_, gap);
  }

  /// The content of the DATA for that addressee. Its inline QoS is in `buffer`. With `is_minimal`, it leaves
  /// out the inline QoS that the reader can do without.
  wire::OutgoingData data_for(const CacheChange& change, const Addressee& to, InlineQosBuffer& buffer,
                              bool is_minimal = false) const {
    wire::OutgoingData data{change.sequence_number,
                            {},
                            {},
                            change.payload(),
                            has_writer_instances && change.kind != ChangeKind::alive};
    if (has_timestamps && change.has_timestamp) data.source_timestamp = Timestamp{change.source_timestamp};
    if (transcoder() != nullptr) data.payload = transcoder()->payload_for(change, to);
    const bool has_qos = to.expects_inline_qos && !is_minimal;
    const bool has_key_hash = has_writer_instances &&
                              (data.key_only || always_sends_key_hash_ || has_qos ||
                               (transcoder() != nullptr && !is_minimal && transcoder()->needs_key_hash(to)));
    if (!has_key_hash && hooks() == nullptr && !(has_features && has_qos)) return data;

    wire::ParameterListWriter list{buffer};
    if (has_key_hash && has_key(id_) && !change.is_marker()) {
      const KeyHash hash = transcoder() != nullptr ? transcoder()->key_hash_for(change, to) : change.key();
      list.add(wire::ParameterId::key_hash).bytes(hash.bytes);
    }
    if (data.key_only) {
      list.add(wire::ParameterId::status_info)
          .bytes(std::array<std::uint8_t, 4>{0, 0, 0, static_cast<std::uint8_t>(change.kind)});
      if (to.peer.quirks->needs_key_hash_alone) data.payload = {};
    }
    for (WriterHooks* hook = hooks(); hook != nullptr; hook = hook->next_hooks)
      hook->add_inline_qos(change, list);
    if (has_features && has_qos) data.more_inline_qos = qos_parameters_;
    if (!list.empty() || !ByteView{data.more_inline_qos}.empty()) data.inline_qos = list.finish().written();
    return data;
  }

 private:
  WriterHooks* hooks() const { return hooks_; }

  static bool lacks_payload(const CacheChange& change, const Addressee& to, const wire::OutgoingData& data) {
    return data.payload.empty() && !change.is_marker() &&
           !(data.key_only && to.peer.quirks->needs_key_hash_alone);
  }

  /// For a change that cannot be encoded for that reader. Out of line, to keep its GAP off a board's stack.
  [[gnu::noinline]] bool skip_change(MessageSink& sink, const Addressee& to, SequenceNumber number) const {
    if (!send_gap(sink, to, wire::Gap{number, SequenceNumberSet{number + 1}})) return false;
    transcoder()->note_skipped();
    return true;
  }

  /// A reader that ignores GAPs waits for every number. So discovery sends it parameter lists that name no
  /// entity, which it counts and drops. User data has no payload that every reader would drop.
  void fill_gap(MessageSink& sink, const Addressee& to, const wire::Gap& gap) const {
    static constexpr std::array<std::uint8_t, 8> empty_list{0, 3, 0, 0, 1, 0, 0, 0};
    // So many fit the one buffer of such a reader. It requests the rest again.
    constexpr std::uint64_t most = 24;
    for (SequenceNumber number = gap.start; number < std::min(gap.list.base(), gap.start + most); ++number)
      to.send(sink, id_, wire::OutgoingData{number, {}, {}, empty_list});
  }

  [[no_unique_address]] IfEnabled<Capability::transcoding, Transcoder*> transcoder_{};
  [[no_unique_address]] IfAnyEnabled<feature_capabilities, WriterHooks*> hooks_{};
  [[no_unique_address]] IfEnabled<Capability::groups, GroupMember*> group_member_{};
  [[no_unique_address]] IfEnabled<Capability::fragmentation, Fragmenter*> fragmenter_{};
  [[no_unique_address]] IfAnyEnabled<feature_capabilities, ByteView> qos_parameters_{};
  EntityId id_ = EntityId::unknown;
  std::uint32_t heartbeat_count_ = 0;
  [[no_unique_address]] IfEnabled<Capability::keys, bool> always_sends_key_hash_;
  bool shares_fragments_ = false;
};

}  // namespace rtpskit::detail
