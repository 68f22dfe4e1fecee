#pragma once

// Puts DATA_FRAGs together, and requests the missing ones by NACK_FRAG (RTPS 2.3 §8.4.14.1). A sample's
// memory is taken at its first fragment, whose size the caller has checked against the reader's limit. When
// room runs out, the least useful half-assembled sample gives way.

#include <rtpskit/reliability/reader_machine.hpp>

namespace rtpskit::detail {

class Reassembler final : public Defragmenter {
 public:
  /// A sample that is being put together. Its payload follows it in memory, and then one bit for each
  /// fragment that has arrived.
  struct Assembly : HeldChange {
    Proxy* writer = nullptr;
    Instant touched;
    wire::FragmentRange layout;
    std::uint32_t absent = 0;
    /// How many fragments HEARTBEAT_FRAGs have named, and how many of those were looked through for a
    /// request.
    std::uint32_t announced = 0;
    std::uint32_t examined = 0;

    std::uint8_t& byte_of(std::uint64_t index) {
      return trailing_bytes(*this)[layout.sample_size + index / 8];
    }
    bool has(std::uint64_t index) const {
      return (trailing_bytes(*this)[layout.sample_size + index / 8] >> (index % 8) & 1) != 0;
    }
  };

  /// The bitmap is enough for fragments of 32 bytes, or of 512 in a sample of megabytes. Smaller ones are
  /// refused, as they would only waste memory and time.
  static constexpr std::size_t bitmap_size(std::size_t sample_size) {
    return std::min(sample_size / 256, 1024 + sample_size / 4096) + 4;
  }

  /// There is room for one sample of the largest size, and the `spare` bytes. A writer may have that much
  /// more than its largest.
  Reassembler(Pool& pool, std::size_t max_sample_bytes, Allowance spare)
      : pool_{pool},
        room_{cost(max_sample_bytes) + std::min(spare.total, unlimited / 2)},
        spare_per_writer_{spare.per_writer} {}
  Reassembler(const Reassembler&) = delete;
  Reassembler& operator=(const Reassembler&) = delete;
  ~Reassembler() {
    free_completed();
    free_if([](const Assembly&) { return true; });
  }

  bool can_assemble(const wire::FragmentRange& range) const override {
    return range.total() <= 8 * bitmap_size(range.sample_size);
  }

  const IncomingChange* add(ReaderMachine& machine, Proxy& from, const wire::DataFrag& data,
                            Instant now) override {
    free_completed();
    const wire::FragmentRange& range = data.range;
    Assembly* assembly = find(data.change.writer, data.change.sequence_number);
    if (assembly != nullptr && is_cut_anew(*assembly, range, now)) free(*std::exchange(assembly, nullptr));
    if (assembly == nullptr) assembly = start(machine, from, data, now);
    if (assembly == nullptr || assembly->layout.sample_size != range.sample_size ||
        assembly->layout.fragment_size != range.fragment_size) {
      return nullptr;
    }
    const std::uint32_t absent = assembly->absent;
    copy(*assembly, data);
    // A copy of a fragment is no sign that the rest will come.
    if (assembly->absent == absent) return nullptr;
    assembly->touched = now;
    assemblies_.push_back(*assembly);
    if (assembly->absent > 0) return nullptr;
    assembly->unlink();
    completed_ = assembly;
    return &assembly->change;
  }

  void free_completed() override {
    if (completed_ != nullptr) free(*std::exchange(completed_, nullptr));
  }

  SequenceNumberSet without_partial(const Proxy& writer, const SequenceNumberSet& missing) const override {
    SequenceNumberSet whole = missing;
    for (SequenceNumber number = missing.first(); number < missing.end(); number = missing.after(number)) {
      if (has_part_of(writer, number)) whole.erase(number);
    }
    return whole;
  }

  bool has_part_of(const Proxy& writer, SequenceNumber number) const final {
    return find(writer.guid(), number) != nullptr;
  }

  void request_rest(MessageSink& sink, EntityId reader, const Proxy& writer,
                    const SequenceNumberSet& missing) override {
    std::size_t requests = max_requests;
    for (SequenceNumber number = missing.first(); number < missing.end(); number = missing.after(number)) {
      if (const Assembly* assembly = find(writer.guid(), number))
        request(sink, reader, *assembly, {1}, assembly->layout.total(), requests);
    }
  }

  void on_heartbeat_frag(const Proxy& writer, const wire::HeartbeatFrag& heartbeat) override {
    Assembly* assembly = find(writer.guid(), heartbeat.sequence_number);
    if (assembly == nullptr) return;
    assembly->announced = std::clamp(static_cast<std::uint32_t>(heartbeat.last.value), assembly->announced,
                                     assembly->layout.total());
  }

  void request_announced(MessageSink& sink, EntityId reader, const Proxy& writer) override {
    std::size_t requests = max_requests;
    for (Assembly& assembly : assemblies_) {
      if (assembly.writer != &writer) continue;
      const std::uint64_t examined = std::exchange(assembly.examined, assembly.announced);
      request(sink, reader, assembly, {examined + 1}, assembly.announced, requests);
    }
  }

  void forget(const Proxy& writer, SequenceNumber below) override {
    free_if([&](const Assembly& assembly) {
      return assembly.writer == &writer && assembly.change.sequence_number < below;
    });
  }

 private:
  /// Bounds the NACK_FRAGs that answer one HEARTBEAT, whatever size a fragment has claimed.
  static constexpr std::size_t max_requests = 64;
  /// Assemblies are searched linearly.
  static constexpr std::size_t max_assemblies = 512;
  /// The assemblies of one writer at a reliable reader: as many as one ACKNACK can name.
  static constexpr std::size_t max_reliable = 256;
  /// The same at a best-effort reader: a few, since fragments of neighbours overtake each other.
  static constexpr std::size_t max_best_effort = 4;
  /// Another writer's assembly gives way only after this, or two writers would displace each other for ever.
  static constexpr Duration stalled_after = std::chrono::seconds{1};
  /// A writer takes longer than this to find that its fragments are too large.
  static constexpr Duration resize_after = std::chrono::milliseconds{200};

  static std::size_t cost(std::size_t sample_size) {
    return sizeof(Assembly) + sample_size + bitmap_size(sample_size);
  }

  /// A writer cuts a sample anew when it finds that the path drops large datagrams. Any other fragment of
  /// another size is a stray one, as long as those of the present size still come.
  static bool is_cut_anew(const Assembly& assembly, const wire::FragmentRange& range, Instant now) {
    const wire::FragmentRange& layout = assembly.layout;
    if (range.fragment_size == layout.fragment_size || range.sample_size != layout.sample_size) return false;
    return (range.first.value == 1 && range.fragment_size < layout.fragment_size) ||
           now - assembly.touched >= resize_after;
  }

  /// Asks for what is missing from `from` to `last`, in as many NACK_FRAGs as `requests` has left.
  void request(MessageSink& sink, EntityId reader, const Assembly& assembly, FragmentNumber from,
               std::uint32_t last, std::size_t& requests) {
    const Proxy& writer = *assembly.writer;
    for (; requests > 0; --requests) {
      while (from.value <= last && assembly.has(from.value - 1)) ++from;
      if (from.value > last) return;
      wire::NackFrag nack{assembly.change.sequence_number, FragmentNumberSet{from}, ++count_};
      for (; from.value <= last && nack.missing.can_hold(from); ++from) {
        if (!assembly.has(from.value - 1)) nack.missing.insert(from);
      }
      if (!sink.send(*writer.locator, writer.peer->prefix, {reader, writer.entity}, nack)) return;
    }
  }

  /// The search begins at the newest assembly, which nearly always is the one.
  Assembly* find(const Guid& writer, SequenceNumber number) const {
    Assembly* assembly = assemblies_.back();
    while (assembly != nullptr &&
           (assembly->change.sequence_number != number || assembly->change.writer != writer)) {
      assembly = assemblies_.previous(*assembly);
    }
    return assembly;
  }

  Assembly* start(ReaderMachine& machine, Proxy& from, const wire::DataFrag& data, Instant now) {
    const wire::FragmentRange& range = data.range;
    const std::size_t bitmap = bitmap_size(range.sample_size);
    if (!machine.wants(from, data.change.sequence_number)) return nullptr;
    free_if([&](const Assembly& old) { return !machine.wants(*old.writer, old.change.sequence_number); });

    Assembly* assembly = nullptr;
    while (!has_room(machine, data) || (assembly = HeldChange::create<Assembly>(
                                            pool_, data.change, range.sample_size, bitmap)) == nullptr) {
      Assembly* victim = least_useful(machine, data, now);
      if (victim == nullptr) return nullptr;
      if (!machine.is_reliable()) machine.abandon(*victim->writer, victim->change.sequence_number);
      free(*victim);
    }
    room_ -= cost(range.sample_size);
    assembly->writer = &from;
    assembly->layout = range;
    assembly->absent = range.total();
    std::fill_n(&assembly->byte_of(0), (range.total() + 7) / 8, 0);
    return assembly;
  }

  bool has_room(const ReaderMachine& machine, const wire::DataFrag& data) const {
    std::size_t all = 0;
    std::size_t of_writer = 0;
    std::size_t largest = cost(data.range.sample_size);
    std::size_t others = 0;
    for (const Assembly& assembly : assemblies_) {
      ++all;
      if (assembly.change.writer != data.change.writer) continue;
      ++of_writer;
      others += std::min(largest, cost(assembly.layout.sample_size));
      largest = std::max(largest, cost(assembly.layout.sample_size));
    }
    return cost(data.range.sample_size) <= room_ && all < max_assemblies && others <= spare_per_writer_ &&
           of_writer < (machine.is_reliable() ? max_reliable : max_best_effort);
  }

  /// A reliable reader needs earlier changes most, since later ones wait for them. A best-effort one needs
  /// the later.
  Assembly* least_useful(const ReaderMachine& machine, const wire::DataFrag& data, Instant now) const {
    const IncomingChange& wanted = data.change;
    Assembly* victim = nullptr;
    SequenceNumber extreme = wanted.sequence_number;
    for (Assembly& assembly : assemblies_) {
      const SequenceNumber number = assembly.change.sequence_number;
      if (assembly.change.writer == wanted.writer &&
          (machine.is_reliable() ? number > extreme : number < extreme)) {
        victim = &assembly;
        extreme = number;
      }
    }
    if (victim != nullptr) return victim;

    // A writer that has nothing here goes before those that fill the room.
    const std::size_t wanted_cost = cost(data.range.sample_size);
    const bool has_none = count_of(wanted.writer) == 0;
    const bool lacks_bytes = has_none && wanted_cost > room_;
    const Assembly* previous = nullptr;
    return assemblies_.find_if([&](const Assembly& assembly) {
      const bool is_second = previous != nullptr && previous->change.writer == assembly.change.writer;
      previous = &assembly;
      return assembly.change.writer != wanted.writer &&
             (now - assembly.touched >= stalled_after || (has_none && is_second) ||
              (lacks_bytes && cost(assembly.layout.sample_size) / 2 > wanted_cost));
    });
  }

  std::size_t count_of(const Guid& writer) const {
    return assemblies_.count_if([&](const Assembly& assembly) { return assembly.change.writer == writer; });
  }

  static void copy(Assembly& assembly, const wire::DataFrag& data) {
    const wire::FragmentRange& range = data.range;
    copy_bytes(data.change.payload, trailing_bytes(assembly) + range.offset());
    for (std::uint64_t index = range.first.value - 1; index < range.first.value - 1 + range.count; ++index) {
      if (!assembly.has(index)) --assembly.absent;
      assembly.byte_of(index) |= static_cast<std::uint8_t>(1U << (index % 8));
    }
    // Senders may put the timestamp and the inline QoS on any one fragment.
    IncomingChange& whole = assembly.change;
    if (data.change.source_timestamp) whole.source_timestamp = data.change.source_timestamp;
    if constexpr (enabled<Capability::groups>) {
      const GroupInfo& group = *data.change.group;
      if (group.group_sequence_number.value != 0 || group.coherent_set.value != 0) *whole.group = group;
    }
    if (data.change.key_hash) whole.key_hash = data.change.key_hash;
    if (data.change.note != 0) whole.note = data.change.note;
    if (data.change.kind != ChangeKind::alive) whole.kind = data.change.kind;
    whole.not_understood = whole.not_understood || data.change.not_understood;
  }

  template <class Predicate>
  void free_if(Predicate is_useless) {
    for (Assembly* assembly = assemblies_.front(); assembly != nullptr;) {
      Assembly& current = *std::exchange(assembly, assemblies_.next(*assembly));
      if (is_useless(current)) free(current);
    }
  }

  void free(Assembly& assembly) {
    room_ += cost(assembly.layout.sample_size);
    pool_.destroy(&assembly);
  }

  Pool& pool_;
  std::size_t room_;
  std::size_t spare_per_writer_;
  /// The assembly that has waited longest for a fragment comes first.
  List<Assembly> assemblies_;
  Assembly* completed_ = nullptr;
  std::uint32_t count_ = 0;
};

}  // namespace rtpskit::detail
