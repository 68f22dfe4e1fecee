#pragma once

#include "owned.hpp"
#include "personality.hpp"
#include "samples.hpp"

template <class Number>
std::string members(const NumberSet<Number>& set) {
  std::string text;
  for (Number number = set.first(); number < set.end(); number = set.after(number)) {
    text += (text.empty() ? ": " : " ") + std::to_string(number.value);
  }
  return text;
}

/// A submessage in the notation of the scripts. `?` marks one that asks for an answer.
inline std::string notation(const wire::Submessage& submessage) {
  if (const auto* data = submessage.as<wire::Data>())
    return "DATA(" + to_string(data->change.sequence_number) + ")";
  if (const auto* part = submessage.as<wire::DataFrag>()) {
    return "FRAG(" + to_string(part->change.sequence_number) + "." + std::to_string(part->range.first.value) +
           ")";
  }
  if (const auto* beat = submessage.as<wire::Heartbeat>()) {
    return "HB(" + to_string(beat->first) + ".." + to_string(beat->last) + (beat->final ? ")" : ")?");
  }
  if (const auto* gap = submessage.as<wire::Gap>()) {
    return "GAP(" + to_string(gap->start) + "<" + to_string(gap->list.base()) + members(gap->list) + ")" +
           (gap->group ? "[" + to_string(gap->group->start) + ".." + to_string(gap->group->end) + "]" : "");
  }
  if (const auto* ack = submessage.as<wire::AckNack>()) {
    return "ACK(" + to_string(ack->missing.base()) + members(ack->missing) + (ack->final ? ")" : ")?");
  }
  if (const auto* nack = submessage.as<wire::NackFrag>()) {
    return "NACKFRAG(" + to_string(nack->sequence_number) + members(nack->missing) + ")";
  }
  const auto& fragments = *submessage.as<wire::HeartbeatFrag>();
  return "HBFRAG(" + to_string(fragments.sequence_number) + "." + std::to_string(fragments.last.value) + ")";
}

template <class Number = SequenceNumber>
NumberSet<Number> set_of(std::uint64_t base, std::initializer_list<std::uint64_t> numbers = {}) {
  NumberSet<Number> set{{base}};
  for (const std::uint64_t number : numbers) REQUIRE(set.insert({number}));
  return set;
}

/// The row that discovery would choose.
inline const VendorQuirks& quirks_of(const Personality& as) {
  return as.is_rtpskit ? quirks::own : quirks::of(as.vendor, as.version, as.product_version);
}

/// In a program without the heap, it takes the place of that storage.
using RoomyStorage = Fixed<Capacity{.samples = 700, .reordered = 100}>;

template <class History, bool IsAvailable = enabled<Capability::heap> || History::Storage::is_fixed>
struct InAvailableStorage : std::type_identity<History> {};
template <class... Options>
struct InAvailableStorage<KeepAll<Options...>, false>
    : std::type_identity<KeepAll<Options..., RoomyStorage>> {};
template <std::uint32_t Depth, class... Options>
struct InAvailableStorage<KeepLast<Depth, Options...>, false>
    : std::type_identity<KeepLast<Depth, Options..., RoomyStorage>> {};

/// One participant without discovery, and a peer whose part the test plays. Every step returns what the
/// participant sent, on a network with no delay.
class Script {
  struct OwnTables {
    BucketsIn<std::conditional_t<enabled<Capability::heap>, Heap, Fixed<>>, 0> buckets;
    std::array<Schedule::Level, Schedule::all_levels> levels;
  };

  struct BareParticipant : OwnTables, detail::ParticipantCore<Simulated> {
    explicit BareParticipant(SimulatedNetwork& network)
        : ParticipantCore{Simulated{network}, buckets, levels} {}
  };

 public:
  struct Other {
    bool reliable = true;
    bool durable = false;
    Personality as = personality::rtpskit;
    std::uint32_t key = 1;
    bool expects_inline_qos = false;
    const EndpointData* description = nullptr;
  };

  Script() {
    network.set_faults({.delay = 0s});
    network.set_tap([this](const SimulatedDatagram& datagram) {
      ++datagrams;
      wire::MessageReceiver receiver{datagram.bytes};
      while (const wire::Submessage* submessage = receiver.next()) {
        sent_ += (sent_.empty() ? "" : " ") + notation(*submessage);
        last = *submessage;
        keep_inline_qos(datagram.bytes, *submessage);
      }
      if (receiver.error() != wire::MessageError::none) sent_ += " MALFORMED";
    });
  }

  Script(const Script&) = delete;
  Script& operator=(const Script&) = delete;

  /// These two make an endpoint that lasts as long as the script, in any configuration.
  template <class History = KeepAll<>, class Reliability = Reliable>
  auto& add_writer(const WriterOptions& options = {}) {
    return add<CountWriter<typename InAvailableStorage<History>::type, Reliability>>(options);
  }
  template <class History = KeepAll<>, class Reliability = Reliable>
  auto& add_reader(const ReaderOptions& options = {}) {
    return add<CountReader<typename InAvailableStorage<History>::type, Reliability>>(options);
  }

  /// Later steps speak for this endpoint of the peer.
  std::string match(Endpoint& local, const Other& other) {
    const bool writes = is_writer(local.guid().entity);
    remote_ = make_entity_id(other.key, writes ? EntityKind::reader_with_key : EntityKind::writer_with_key);
    route_ = writes ? wire::Route{remote_, local.guid().entity} : wire::Route{local.guid().entity, remote_};
    as_ = other.as;
    peer_.quirks = &quirks_of(as_);
    const EndpointData undescribed;
    node.dispatcher().match(
        local, {&peer_, &locator_, remote_, other.reliable, other.durable, other.expects_inline_qos},
        other.description != nullptr ? other.description : &undescribed);
    return advance();
  }
  std::string match(Endpoint& local) { return match(local, {}); }

  Guid remote() const { return {peer_.prefix, remote_}; }

  /// What discovery would find out about the path to the peer.
  void set_path_mtu(PathMtu mtu) { peer_.mtu = mtu; }

  std::string unmatch() {
    node.dispatcher().unmatch_all({peer_.prefix, remote_});
    return advance();
  }

  std::string advance(Duration duration = 0s) {
    network.run_for(duration);
    return std::exchange(sent_, {});
  }

  template <class... Parts>
  std::string receive(const Parts&... parts) {
    std::vector<std::uint8_t> buffer(65000);
    wire::MessageBuilder message{buffer, peer_.prefix};
    message.add(route_, parts...);
    network.inject(locator_, node.transport().locators().self, message.bytes());
    return advance();
  }

  std::string ack(std::uint64_t base, std::initializer_list<std::uint64_t> missing = {}) {
    return receive(
        wire::AckNack{set_of(base, missing), ++count, missing.size() == 0 && !as_.never_sets_final});
  }

  std::string heartbeat(std::uint64_t first, std::uint64_t last_number, bool final = false) {
    return receive(wire::Heartbeat{{first}, {last_number}, ++count, final});
  }

  std::string gap(std::uint64_t start, std::uint64_t base, std::initializer_list<std::uint64_t> more = {}) {
    return receive(wire::Gap{{start}, set_of(base, more)});
  }

  /// These two have a set of 256 bits, which the smallest configuration can only receive.
  std::string widest_ack(std::uint64_t base, std::initializer_list<std::uint64_t> missing) {
    return receive_fields(acknack_id, [&](wire::FieldWriter& out) {
      write_widest_set(out, base, missing);
      out.u32(++count);
    });
  }

  std::string widest_gap(std::uint64_t start, std::uint64_t base, std::initializer_list<std::uint64_t> more) {
    return receive_fields(gap_id, [&](wire::FieldWriter& out) {
      out.sequence_number({start});
      write_widest_set(out, base, more);
    });
  }

  /// A `Count` whose value is the low half of its number.
  std::string data(std::uint64_t number, std::uint32_t key = 0) {
    return receive(
        wire::OutgoingData{{number}, {}, {}, serialized(Count{key, static_cast<std::uint32_t>(number)})});
  }

  std::string fragment(std::uint64_t number, ByteView payload, std::uint32_t index,
                       std::uint16_t size = 1000) {
    const wire::FragmentRange range{{index}, 1, size, static_cast<std::uint32_t>(payload.size())};
    const ByteView rest = payload.subspan(static_cast<std::size_t>(range.offset()));
    return receive(wire::OutgoingData{{number}, {}, {}, rest.first(std::min<std::size_t>(size, rest.size()))},
                   range);
  }

 private:
  static constexpr std::uint8_t acknack_id = 6;
  static constexpr std::uint8_t gap_id = 8;

  template <class AnyEndpoint, class Options>
  AnyEndpoint& add(const Options& options) {
    const auto endpoint = std::make_shared<Owned<AnyEndpoint>>(node, "t", options);
    endpoints_.push_back(endpoint);
    return endpoint->object;
  }

  static void write_widest_set(wire::FieldWriter& out, std::uint64_t base,
                               std::initializer_list<std::uint64_t> numbers) {
    std::array<std::uint32_t, 8> words{};
    for (const std::uint64_t number : numbers)
      words.at((number - base) / 32) |= 0x80000000U >> (number - base) % 32;
    out.sequence_number({base});
    out.u32(256);
    for (const std::uint32_t word : words) out.u32(word);
  }

  /// A message with one submessage, whose length of 0 stands for the rest of the message.
  template <class Write>
  std::string receive_fields(std::uint8_t id, Write write_fields) {
    std::array<std::uint8_t, 100> buffer{};
    wire::FieldWriter out{buffer};
    out.bytes(std::array<std::uint8_t, 8>{'R', 'T', 'P', 'S', 2, 3, 0, 0});
    out.bytes(peer_.prefix.bytes);
    out.bytes(std::array<std::uint8_t, 4>{id, native_order == ByteOrder::little, 0, 0});
    out.entity_id(route_.reader);
    out.entity_id(route_.writer);
    write_fields(out);
    network.inject(locator_, node.transport().locators().self, out.written());
    return advance();
  }

  /// It ends where the payload begins, and begins after the fixed fields that hold the writer's id.
  void keep_inline_qos(ByteView datagram, const wire::Submessage& submessage) {
    const auto* whole = submessage.as<wire::Data>();
    const auto* part = submessage.as<wire::DataFrag>();
    const ByteView payload = whole != nullptr  ? whole->change.payload
                             : part != nullptr ? part->change.payload
                                               : ByteView{};
    if (payload.empty()) return;
    std::array<std::uint8_t, 4> id{};
    wire::FieldWriter{id}.entity_id(submessage.route.writer);
    const ByteView before{datagram.data(), payload.data()};
    const std::uint8_t* start = &*std::ranges::find_end(before, id).begin() + (whole != nullptr ? 12 : 24);
    last_inline_qos.assign(std::min(start, payload.data()), payload.data());
  }

  // These outlive the participant, which sends as it closes.
  std::string sent_;
  Personality as_;
  Peer peer_{{{0, 0, 9, 9}}};
  Locator locator_ = Locator::udp_v4({10, 9, 9, 9}, 7411);
  EntityId remote_ = EntityId::unknown;
  wire::Route route_;

 public:
  std::uint32_t count = 0;
  std::size_t datagrams = 0;
  /// Its payload is no longer valid.
  wire::Submessage last;
  std::vector<std::uint8_t> last_inline_qos;
  SimulatedNetwork network;

 private:
  Owned<BareParticipant> owned_node_{network};
  std::vector<std::shared_ptr<void>> endpoints_;

 public:
  BareParticipant& node = owned_node_.object;
};
