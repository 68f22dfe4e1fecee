#pragma once

#include <map>
#include <set>
#include "script.hpp"

using Bytes = std::vector<std::uint8_t>;

/// The parameters of an announcement as raw bytes, so that a test can send what our codecs would not.
struct Parameters {
  struct Parameter {
    std::uint16_t id = 0;
    Bytes value;
  };

  Parameters() = default;
  explicit Parameters(ByteView payload) {
    for (wire::ParameterListReader reader{payload}; reader.next();) {
      const ByteView value = reader.value().rest();
      list.push_back({static_cast<std::uint16_t>(reader.id()), {value.begin(), value.end()}});
    }
  }

  /// `write` gets a `wire::FieldWriter`.
  template <class Id, class Write>
  Parameters& add(Id id, Write write) {
    Bytes value(4096);
    wire::FieldWriter fields{value};
    write(fields);
    fields.pad();
    value.resize(fields.size());
    list.push_back({static_cast<std::uint16_t>(id), value});
    return *this;
  }

  template <class Id>
  Parameters& add_words(Id id, const std::vector<std::uint32_t>& words) {
    return add(id, [&](wire::FieldWriter& out) {
      for (const std::uint32_t word : words) out.u32(word);
    });
  }

  Parameters& add_locator(wire::ParameterId id, const Locator& locator) {
    return add(id, [&](wire::FieldWriter& out) { out.locator(locator); });
  }

  template <class Id>
  Parameters& remove(Id id) {
    std::erase_if(list, [&](const Parameter& one) { return one.id == static_cast<std::uint16_t>(id); });
    return *this;
  }

  template <class Id>
  std::optional<wire::FieldReader> find(Id id) const {
    const auto found = std::ranges::find(list, static_cast<std::uint16_t>(id), &Parameter::id);
    return found != list.end() ? std::optional{wire::FieldReader{found->value, native_order}} : std::nullopt;
  }

  Bytes payload() const {
    Bytes bytes(65000);
    wire::ParameterListWriter writer{bytes};
    writer.encapsulate();
    for (const Parameter& one : list) writer.add(wire::ParameterId{one.id}).bytes(one.value);
    bytes.resize(writer.finish().size());
    return bytes;
  }

  std::vector<Parameter> list;
};

/// A participant of another implementation, whose part the test plays through real discovery. By itself it
/// answers HEARTBEATs, repairs its announcements and records what it accepts, as its personality does. It
/// takes the network's tap.
class ScriptedParticipant {
  using Id = wire::ParameterId;

 public:
  static constexpr Locator discovery_group = Locator::udp_v4({239, 255, 0, 1}, 7400);

  /// A submessage that was sent to any locator at all. Its views are no longer valid.
  struct Sent {
    Locator to;
    wire::Submessage submessage;
    Bytes payload;
  };

  ScriptedParticipant(SimulatedNetwork& network, const Personality& as) : network_{network}, as_{as} {
    announcement.add(Id::protocol_version, [&](wire::FieldWriter& out) { out.version(as.version); })
        .add(Id::vendor_id, [&](wire::FieldWriter& out) { out.vendor_id(as.vendor); })
        .add(Id::participant_guid,
             [&](wire::FieldWriter& out) {
               out.guid({prefix, EntityId::participant});
             })
        .add_words(Id::participant_lease_duration, {100, 0})
        .add_words(Id::builtin_endpoint_set, {0x3f})
        .add_locator(Id::metatraffic_unicast_locator, metatraffic)
        .add_locator(Id::default_unicast_locator,
                     as.has_dummy_default_locator ? Locator::udp_v4({127, 0, 0, 1}, 12345) : user);
    if (as.product_version != 0)
      announcement.add(0x8000, [&](wire::FieldWriter& out) { out.u8(as.product_version); });
    if (as.is_rtpskit) {
      announcement.add(Id::property_list, [](wire::FieldWriter& out) {
        out.u32(1);
        out.string("rtpskit");
        out.string("");
      });
    }
    network.set_tap([this](const SimulatedDatagram& datagram) { receive(datagram); });
  }
  ScriptedParticipant(const ScriptedParticipant&) = delete;
  ScriptedParticipant& operator=(const ScriptedParticipant&) = delete;
  ~ScriptedParticipant() { network_.set_tap({}); }

  /// Sends its `announcement` to `announce_to`, and lets discovery run.
  void announce(std::uint64_t number = 1) {
    send(announce_to, {EntityId::spdp_reader, EntityId::spdp_writer},
         wire::OutgoingData{{number}, timestamp, {}, announcement.payload()});
    network_.run_for(10ms);
    for (const bool writes : {true, false}) send_sedp_heartbeat(writes);
    network_.run_for(10ms);
  }

  /// What it would announce for a new reliable, volatile endpoint.
  Parameters endpoint(EntityKind kind, std::string_view topic,
                      std::string_view type = Topic<Count>::type_name) {
    const Guid guid{prefix, make_entity_id(++endpoints_, kind)};
    Parameters described;
    described.add(Id::endpoint_guid, [&](wire::FieldWriter& out) { out.guid(guid); })
        .add(Id::topic_name, [&](wire::FieldWriter& out) { out.string(topic); })
        .add(Id::type_name, [&](wire::FieldWriter& out) { out.string(type); })
        .add_words(Id::reliability, {2, 0, 0});
    if (as_.has_dummy_default_locator || as_.needs_endpoint_locator)
      described.add_locator(Id::unicast_locator, user);
    return described;
  }

  /// The two words of a duration, as it writes them.
  std::vector<std::uint32_t> duration(Duration span) const {
    const auto nanoseconds = static_cast<std::uint64_t>((span % 1s).count());
    return {static_cast<std::uint32_t>(span / 1s),
            static_cast<std::uint32_t>(as_.has_nanosecond_fractions ? nanoseconds
                                                                    : (nanoseconds << 32U) / 1'000'000'000)};
  }

  /// Announces the endpoint by SEDP, and lets discovery run.
  EntityId announce(const Parameters& described) {
    const EntityId id = described.find(Id::endpoint_guid).value_or(wire::FieldReader{}).guid().entity;
    announced_[is_writer(id)].push_back(described.payload());
    send_announcement(is_writer(id), {announced_[is_writer(id)].size()});
    send_sedp_heartbeat(is_writer(id));
    network_.run_for(10ms);
    return id;
  }

  /// Writes a `Count`, and lets it arrive.
  void write(EntityId writer, std::uint64_t number, std::uint32_t value) {
    send(their_user, {EntityId::unknown, writer},
         wire::OutgoingData{{number}, timestamp, {}, serialized(Count{0, value})});
    network_.run_for(1ms);
  }

  void heartbeat(EntityId writer, std::uint64_t first, std::uint64_t last) {
    send(their_user, {EntityId::unknown, writer}, wire::Heartbeat{{first}, {last}, ++counts_[writer]});
    network_.run_for(1ms);
  }

  template <class... Parts>
  void send(const Locator& to, wire::Route route, const Parts&... parts) {
    Bytes buffer(65000);
    wire::MessageBuilder message{buffer, prefix};
    message.add(route, parts...);
    wire::FieldWriter header{ByteSpan{buffer}.subspan(4)};
    header.version(as_.version);
    header.vendor_id(as_.vendor);
    network_.inject(source, to, message.bytes());
  }

  /// It forgets the other, as when that one's lease has expired.
  void forget() {
    their_metatraffic = their_user = {};
    discovered.clear();
    received_.clear();
    acknowledged_.clear();
  }

  /// It keeps only its GUID and its locators, and numbers from 1 again.
  void reboot() {
    forget();
    counts_.clear();
    announced_.clear();
    endpoints_ = 0;
  }

  GuidPrefix prefix{{1, 2, 3, 4}};
  Locator metatraffic = Locator::udp_v4({10, 9, 9, 9}, 7410);
  Locator user = metatraffic.with_port(7411);
  Locator source = metatraffic;
  Locator announce_to = discovery_group;
  std::vector<Locator> listens_at{metatraffic, user, discovery_group};
  Parameters announcement;
  std::optional<Timestamp> timestamp;

  /// Invalid until it has accepted the other's announcement.
  Locator their_metatraffic;
  Locator their_user;
  /// The other's endpoints that it has accepted.
  std::map<EntityId, Parameters> discovered;
  /// The values of the `Count` samples that it has accepted, without copies.
  Values values;
  std::vector<Sent> sent;

 private:
  static wire::Route sedp_route(bool of_writers) {
    using enum EntityId;
    return of_writers ? wire::Route{sedp_publications_reader, sedp_publications_writer}
                      : wire::Route{sedp_subscriptions_reader, sedp_subscriptions_writer};
  }

  void send_announcement(bool of_writer, SequenceNumber number) {
    send(their_metatraffic, sedp_route(of_writer),
         wire::OutgoingData{number, {}, {}, announced_[of_writer].at(number.value - 1)});
  }

  void on_sedp_acknack(bool of_writers, const wire::AckNack& acknack) {
    const SequenceNumberSet& missing = acknack.missing;
    for (SequenceNumber number = missing.first(); number < missing.end(); number = missing.after(number)) {
      if (number.value <= announced_[of_writers].size()) send_announcement(of_writers, number);
    }
    acknowledged_[of_writers] = std::max<std::uint64_t>(missing.base().value, 1) - 1;
    if (acknack.is_preemptive()) send_sedp_heartbeat(of_writers);
  }

  void send_sedp_heartbeat(bool of_writers) {
    const wire::Route route = sedp_route(of_writers);
    if (their_metatraffic.kind != LocatorKind::invalid)
      send(their_metatraffic, route,
           wire::Heartbeat{{1}, {announced_[of_writers].size()}, ++counts_[route.writer]});
  }

  void receive(const SimulatedDatagram& datagram) {
    const bool is_heard = std::ranges::find(listens_at, datagram.destination) != listens_at.end();
    wire::MessageReceiver receiver{datagram.bytes};
    while (const wire::Submessage* submessage = receiver.next()) {
      const auto* data = submessage->as<wire::Data>();
      const ByteView payload = data != nullptr ? data->change.payload : ByteView{};
      sent.push_back({datagram.destination, *submessage, {payload.begin(), payload.end()}});
      const EntityId writer = submessage->route.writer;
      if (!is_heard) continue;
      if (data != nullptr && writer == EntityId::spdp_writer) {
        on_participant(submessage->route, Parameters{payload});
      } else if (is_builtin(writer) ? their_metatraffic.kind != LocatorKind::invalid
                                    : discovered.contains(writer)) {
        if (data != nullptr) on_data(data->change);
        if (const auto* beat = submessage->as<wire::Heartbeat>()) on_heartbeat(submessage->route, *beat);
      }
      const auto* acknack = submessage->as<wire::AckNack>();
      for (const bool of_writers : {true, false}) {
        if (acknack != nullptr && submessage->route == sedp_route(of_writers) &&
            their_metatraffic.kind != LocatorKind::invalid)
          on_sedp_acknack(of_writers, *acknack);
      }
    }
  }

  void on_participant(wire::Route route, const Parameters& participant) {
    const auto is_known = [&](const auto& one) { return as_.accepts_participant_parameter(one.id); };
    auto discovery = participant.find(Id::metatraffic_unicast_locator);
    auto data = participant.find(Id::default_unicast_locator);
    if (!discovery || !data || (as_.needs_spdp_reader_id && route.reader != EntityId::spdp_reader) ||
        !std::ranges::all_of(participant.list, is_known))
      return;
    their_metatraffic = discovery->locator();
    their_user = data->locator();
    // It has no timer, so each announcement stands in for one.
    for (const bool of_writers : {true, false}) {
      if (acknowledged_[of_writers] < announced_[of_writers].size()) send_sedp_heartbeat(of_writers);
    }
  }

  void on_data(const IncomingChange& change) {
    if (!received_[change.writer.entity].insert(change.sequence_number.value).second ||
        change.kind != ChangeKind::alive)
      return;
    if (is_builtin(change.writer.entity)) {
      const Parameters described{change.payload};
      auto guid = described.find(Id::endpoint_guid);
      if (guid && (!as_.needs_endpoint_locator || described.find(Id::unicast_locator)))
        discovered[guid->guid().entity] = described;
    } else if (Count sample; Codec<Count>::deserialize(change.payload, sample)) {
      values.push_back(sample.value);
    }
  }

  void on_heartbeat(wire::Route route, const wire::Heartbeat& beat) {
    if (as_.ignores_empty_heartbeat && beat.last < beat.first) return;
    const std::set<std::uint64_t>& received = received_[route.writer];
    SequenceNumber base = beat.first;
    while (received.contains(base.value)) ++base;
    SequenceNumberSet missing{base};
    for (SequenceNumber number = base; number <= beat.last && missing.can_hold(number); ++number) {
      if (!received.contains(number.value)) missing.insert(number);
    }
    if (beat.final && missing.empty()) return;
    send(is_builtin(route.writer) ? their_metatraffic : their_user, route,
         wire::AckNack{missing, ++counts_[route.reader], missing.empty() && !as_.never_sets_final});
  }

  SimulatedNetwork& network_;
  Personality as_;
  std::map<EntityId, std::set<std::uint64_t>> received_;
  std::map<EntityId, std::uint32_t> counts_;
  std::map<bool, std::vector<Bytes>> announced_;
  std::map<bool, std::uint64_t> acknowledged_;
  std::uint32_t endpoints_ = 0;
};

/// A participant with default settings, and a scripted one that it has met.
struct Meeting {
  explicit Meeting(const Personality& as) : other{network, as} { other.announce(); }

  SimulatedNetwork network;
  ScriptedParticipant other;
  Node node{Simulated{network}};
};
