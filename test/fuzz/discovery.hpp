#pragma once

#include <deque>
#include <rtpskit/discovery/endpoint_data.hpp>
#include <rtpskit/discovery/participant_data.hpp>
#include <rtpskit/discovery/wlp.hpp>
#include <rtpskit/text.hpp>
#include <tuple>
#include "support.hpp"

namespace fuzz {

// What of each announcement must survive the wire.

/// The longest finite durations are rounded up to infinity.
inline Duration rounded(Duration length) {
  return length < std::chrono::seconds{wire::infinite_seconds} ? length : infinite;
}

inline std::vector<std::string_view> strings_of(const StringList& list) {
  std::vector<std::string_view> strings;
  list.for_each([&](std::string_view string) { strings.push_back(string); });
  return strings;
}

inline std::vector<Locator> locators_of(const LocatorView& view) {
  std::vector<Locator> locators;
  view.for_each([&](const Locator& locator) { locators.push_back(locator); });
  return locators;
}

inline auto fields_of(const ParticipantMessage& message) { return message.guid; }

inline auto fields_of(const ParticipantData& info) {
  return std::tuple{info.guid,
                    info.version,
                    info.vendor,
                    info.is_rtpskit,
                    info.domain,
                    rounded(info.lease),
                    info.builtin_endpoints,
                    text_of(info.user_data),
                    info.name,
                    locators_of(info.metatraffic_unicast),
                    locators_of(info.metatraffic_multicast),
                    locators_of(info.default_unicast),
                    locators_of(info.default_multicast)};
}

inline auto fields_of(const EndpointData& data) {
  Qos qos = data.qos;
  for (Duration* length :
       {&qos.deadline, &qos.latency_budget, &qos.liveliness_lease, &qos.lifespan, &qos.minimum_separation})
    *length = rounded(*length);
  // Other representations are read but never written.
  const bool second = qos.representations.contains(Representation::xcdr2);
  const bool first = qos.representations.contains(Representation::xcdr1) || !second;
  qos.representations = {};
  const auto& [expression, parameters] = data.content_filter;
  return std::tuple{data.guid,
                    data.topic_name,
                    data.type_name,
                    strings_of(data.partitions),
                    qos,
                    first,
                    second,
                    locators_of(data.unicast_locators),
                    locators_of(data.multicast_locators),
                    data.group,
                    data.expects_inline_qos,
                    expression,
                    strings_of(expression.empty() ? StringList{} : parameters),
                    text_of(data.user_data),
                    text_of(data.topic_data),
                    text_of(data.group_data)};
}

/// Whether the whole, its key payload and its key hash each decode to what was encoded.
template <class Data>
bool announcement_survives(const Data& data) {
  const Bytes whole = payload_of(data);
  const Bytes key = key_payload_of(data);
  Data copy;
  Data from_key;
  Data from_hash;
  return Codec<Data>::deserialize(whole, copy) && fields_of(copy) == fields_of(data) &&
         Codec<Data>::deserialize_key(key, from_key) && from_key.guid == data.guid &&
         Codec<Data>::key_from_hash(Codec<Data>::key_hash(data), from_hash) && from_hash.guid == data.guid;
}

/// Valid discovery data, and the memory that it borrows.
class RandomAnnouncements {
 public:
  explicit RandomAnnouncements(Random& random) : random_{random} {
    make_participant();
    make_endpoint();
    message.guid = {random.prefix(),
                    random.flip() ? ParticipantMessage::automatic : ParticipantMessage::manual};
  }

  ParticipantData participant;
  EndpointData endpoint;
  ParticipantMessage message;

 private:
  ByteView keep(ByteView bytes) { return kept_.emplace_back(copy_of(bytes)); }
  ByteView octets() { return keep(random_.bytes(random_.flip() ? 0 : random_.below(12))); }

  std::string_view name() {
    return text_of(
        keep(bytes_of(random_.text(random_.below(16) == 0 ? max_name_size : 1 + random_.below(12)))));
  }

  StringList names() {
    std::vector<std::string_view> strings(random_.below(4));
    for (std::string_view& string : strings) string = random_.below(4) == 0 ? "" : name();
    std::array<std::uint8_t, 1024> buffer{};
    wire::FieldWriter out{buffer};
    StringList::write(out, strings);
    wire::FieldReader in{keep(out.written()), native_order};
    return {in, max_name_size};
  }

  LocatorView locators() {
    std::vector<Locator>& list = locators_.emplace_back(random_.below(random_.below(8) == 0 ? 12 : 3));
    for (Locator& locator : list) locator = random_.locator();
    return LocatorView{list};
  }

  void make_participant() {
    ParticipantData& info = participant;
    info.guid = {random_.prefix(), EntityId::participant};
    info.version = {2, random_.number<std::uint8_t>()};
    info.vendor = VendorId{random_.number<std::uint16_t>()};
    if (random_.flip()) info.domain = random_.number<std::uint32_t>();
    // rtpskit always knows its domain.
    info.is_rtpskit = info.domain && random_.flip();
    info.lease = random_.duration();
    info.builtin_endpoints = random_.number<std::uint32_t>();
    info.user_data = octets();
    if (random_.flip()) info.name = name();
    for (LocatorView* list : {&info.metatraffic_unicast, &info.metatraffic_multicast, &info.default_unicast,
                              &info.default_multicast})
      *list = locators();
  }

  Qos qos(bool writes) {
    Qos qos;
    if (random_.below(4) == 0) return qos;
    for (Duration* length : {&qos.deadline, &qos.latency_budget, &qos.liveliness_lease, &qos.lifespan,
                             &qos.minimum_separation}) {
      if (random_.flip()) *length = random_.duration();
    }
    qos.depth = random_.number<std::uint32_t>();
    qos.history = random_.up_to(HistoryKind::keep_all);
    if (random_.flip()) qos.reliability = ReliabilityKind::reliable;
    qos.durability = random_.up_to(DurabilityKind::persistent);
    qos.liveliness = random_.up_to(LivelinessKind::manual_by_topic);
    qos.ownership = random_.up_to(OwnershipKind::exclusive);
    qos.destination_order = random_.up_to(DestinationOrderKind::by_source_timestamp);
    qos.access_scope = random_.up_to(AccessScope::group);
    qos.coherent_access = random_.flip();
    qos.ordered_access = random_.flip();
    if (random_.flip()) qos.representations = Representation::xcdr2;
    if (random_.flip() && !writes) qos.representations.insert(Representation::xcdr1);
    qos.ownership_strength = random_.number<std::int32_t>();
    return qos;
  }

  void make_endpoint() {
    constexpr std::array kinds{EntityKind::writer_with_key, EntityKind::writer_no_key,
                               EntityKind::reader_with_key, EntityKind::reader_no_key};
    EndpointData& data = endpoint;
    const EntityKind kind = kinds[random_.below(kinds.size())];
    data.guid = {random_.prefix(), make_entity_id(random_.number<std::uint32_t>(), kind)};
    data.topic_name = name();
    data.type_name = name();
    data.partitions = names();
    data.qos = qos(is_writer(data.guid.entity));
    data.unicast_locators = locators();
    data.multicast_locators = locators();
    if (random_.flip()) data.group = EntityId{random_.number<std::uint32_t>()};
    data.expects_inline_qos = random_.flip();
    if (random_.flip()) data.content_filter = {name(), names()};
    for (ByteView* metadata : {&data.user_data, &data.topic_data, &data.group_data}) *metadata = octets();
  }

  Random& random_;
  std::deque<Bytes> kept_;
  std::deque<std::vector<Locator>> locators_;
};

/// The input is a payload, read as each kind of discovery data. What is accepted can be announced again
/// unchanged, matched and printed.
struct Discovery {
  static void run(ByteView input) {
    decode<ParticipantMessage>(input);
    if (const auto data = decode<ParticipantData>(input))
      require_printable(printable(ParticipantInfo{*data}.name));
    if (const auto data = decode<EndpointData>(input)) match(*data);
  }

  static Corpus corpus() {
    Corpus corpus;
    Random random{1};
    for (int i = 0; i < 24; ++i) {
      const RandomAnnouncements made{random};
      corpus.insert(corpus.end(), {payload_of(made.participant), payload_of(made.endpoint),
                                   payload_of(made.message), key_payload_of(made.endpoint)});
    }
    return corpus;
  }

 private:
  template <class Data>
  static std::optional<Data> decode(ByteView input) {
    Data data;
    (void)Codec<Data>::deserialize_key(input, data);
    if (!Codec<Data>::deserialize(input, data)) return std::nullopt;
    require(announcement_survives(data), "an announcement changes when it is sent again");
    return data;
  }

  static void require_printable(std::string_view text) {
    require(std::ranges::none_of(bytes_of(text), [](std::uint8_t c) { return c < ' ' || c == 0x7f; }),
            "a control character reaches the terminal");
  }

  static void match(const EndpointData& remote) {
    remote.partitions.for_each([&](std::string_view name) {
      require(partition_names_match(name, remote.type_name) == partition_names_match(remote.type_name, name),
              "partitions match in one direction only");
    });
    EndpointData local;
    local.topic_name = remote.topic_name;
    local.type_name = "Local";
    (void)are_related(local, remote);
    for (const QosPolicyId policy : all_policies) {
      require(is_compatible(policy, remote, remote), "an endpoint's offer does not meet its own request");
      if (!is_compatible(policy, local, remote))
        require_printable(to_string(Mismatch{policy, local, remote}));
      if (!is_compatible(policy, remote, local))
        require_printable(to_string(Mismatch{policy, remote, local}));
    }
  }
};

}  // namespace fuzz
