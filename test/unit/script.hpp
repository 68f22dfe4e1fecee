#pragma once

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

/// One participant without discovery, and a peer whose part the test plays. Every step returns what the
/// participant sent, on a network with no delay.
class Script {
  struct OwnTables {
    HeapSlots<Hashed*> buckets;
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
  BareParticipant node{network};
};
