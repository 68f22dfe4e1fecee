#pragma once

// A snapshot of a domain: participants, endpoints, and the pairs that those form. Each entry owns a
// serialized copy of its announcement, and pairs are checked on demand by the rules of `qos/matching.hpp`.

#include <map>
#include <memory>
#include <rtpskit/discovery/endpoint_data.hpp>
#include <rtpskit/discovery/participant_data.hpp>
#include <rtpskit/discovery/type_checker.hpp>
#include <set>
#include <string>
#include <vector>

namespace rtpskit {

/// How far communication with a participant has come.
enum class Contact : std::uint8_t {
  /// It is the one whose graph this is.
  self,
  /// It has shown that it hears us.
  answering,
  /// It is heard, but may not hear us. Its endpoints are unknown.
  unanswering,
  /// It is heard, but none of its locators is in range. Its endpoints are unknown.
  out_of_range,
};

namespace detail {

/// Keeps alive the bytes that a description borrows. Copies share them.
class SharedAnnouncement {
 protected:
  template <class Data>
  explicit SharedAnnouncement(const Data& data) {
    auto bytes = std::make_shared<std::vector<std::uint8_t>>(*Codec<Data>::size(data, {}));
    Codec<Data>::serialize(data, {}, *bytes);
    bytes_ = std::move(bytes);
  }

  template <class Data>
  Data read() const {
    Data data;
    (void)Codec<Data>::deserialize(*bytes_, data);
    return data;
  }

  std::shared_ptr<const std::vector<std::uint8_t>> bytes_;
};

}  // namespace detail

/// A participant's announcement. It owns all that it shows, so copies may be kept.
class GraphParticipant : detail::SharedAnnouncement, public detail::ParticipantData {
 public:
  /// Copies an announcement.
  GraphParticipant(const detail::ParticipantData& data, Contact how, const Locator& at)
      : SharedAnnouncement{data},
        detail::ParticipantData{read<detail::ParticipantData>()},
        contact{how},
        locator{at} {}

  /// Compares the announcements, the contact and the locator.
  friend bool operator==(const GraphParticipant& one, const GraphParticipant& other) {
    return *one.bytes_ == *other.bytes_ && one.contact == other.contact && one.locator == other.locator;
  }

  /// Whether it hears us.
  Contact contact;
  /// The one of its locators that discovery uses. Invalid for `self` and `out_of_range`.
  Locator locator;
};

/// An endpoint's announcement. It owns all that it shows, so copies may be kept.
class GraphEndpoint : detail::SharedAnnouncement, public EndpointData {
 public:
  /// Copies an announcement.
  explicit GraphEndpoint(const EndpointData& data)
      : SharedAnnouncement{data}, EndpointData{read<EndpointData>()} {}

  /// False for a reader.
  bool is_writer() const { return rtpskit::is_writer(guid.entity); }

  /// Compares the announcements.
  friend bool operator==(const GraphEndpoint& one, const GraphEndpoint& other) {
    return *one.bytes_ == *other.bytes_;
  }
};

/// A writer and a reader of one topic name, and whether their announcements are compatible.
struct GraphPair {
  /// Compares the two. `of_reader` is given only for a writer of rtpskit.
  GraphPair(GraphEndpoint writing, GraphEndpoint reading,
            const detail::VendorQuirks& of_reader = quirks::none, std::optional<TypeConflict> of_types = {})
      : writer{std::move(writing)},
        reader{std::move(reading)},
        shares_partition{detail::share_a_partition(writer.partitions, reader.partitions)},
        type_conflict{std::move(of_types)} {
    const detail::PolicySet incompatible = detail::incompatible_policies(writer, reader);
    for (const QosPolicyId policy : detail::all_policies) {
      if (policy == QosPolicyId::data_representation && detail::falls_back_for(writer, reader, of_reader))
        continue;
      if ((incompatible & detail::bit_of(policy)) != 0) conflicts.push_back(policy);
    }
    if (type_conflict) conflicts.push_back(QosPolicyId::type_consistency);
  }

  /// Whether the reader gets the samples of the writer.
  bool matches() const { return shares_partition && conflicts.empty(); }

  /// The end that offers.
  GraphEndpoint writer;
  /// The end that requests.
  GraphEndpoint reader;
  /// Whether the two have a partition in common.
  bool shares_partition;
  /// The policies in which the two are incompatible.
  std::vector<QosPolicyId> conflicts;
  /// Where their types disagree. Types that differ must first be fetched, so this may be set a little later.
  std::optional<TypeConflict> type_conflict;
};

/// Participants, their endpoints and which of those match, as one participant knew them at one time.
class Graph {
 public:
  /// The endpoints of one topic name.
  struct TopicEndpoints {
    /// Keys of `endpoints()`.
    std::set<Guid> writers;
    /// Keys of `endpoints()`.
    std::set<Guid> readers;
  };

  /// All participants, by their prefix.
  const std::map<GuidPrefix, GraphParticipant>& participants() const { return participants_; }
  /// All endpoints but the built-in ones, by their GUID.
  const std::map<Guid, GraphEndpoint>& endpoints() const { return endpoints_; }
  /// The topics that have an endpoint, by name.
  const std::map<std::string, TopicEndpoints, std::less<>>& topics() const { return topics_; }

  /// Copies one participant's endpoints.
  std::vector<GraphEndpoint> endpoints_of(const GuidPrefix& participant) const {
    std::vector<GraphEndpoint> found;
    for (auto at = endpoints_.lower_bound({participant, EntityId::unknown});
         at != endpoints_.end() && at->first.prefix == participant; ++at)
      found.push_back(at->second);
    return found;
  }

  /// Every writer of that topic with every reader, whether they match or not.
  std::vector<GraphPair> pairs_on(std::string_view topic) const {
    std::vector<GraphPair> pairs;
    if (const auto found = topics_.find(topic); found != topics_.end()) {
      for (const Guid& writer : found->second.writers) {
        for (const Guid& reader : found->second.readers)
          pairs.push_back(pair_of(endpoints_.at(writer), endpoints_.at(reader)));
      }
    }
    return pairs;
  }

  /// The same for one endpoint, which need not be in the graph.
  std::vector<GraphPair> pairs_with(const GraphEndpoint& endpoint) const {
    std::vector<GraphPair> pairs;
    const auto found = topics_.find(endpoint.topic_name);
    if (found == topics_.end()) return pairs;
    if (endpoint.is_writer()) {
      for (const Guid& reader : found->second.readers)
        pairs.push_back(pair_of(endpoint, endpoints_.at(reader)));
    } else {
      for (const Guid& writer : found->second.writers)
        pairs.push_back(pair_of(endpoints_.at(writer), endpoint));
    }
    return pairs;
  }

  /// Adds a participant, or replaces the one with that GUID.
  void put(const GraphParticipant& participant) {
    participants_.insert_or_assign(participant.guid.prefix, participant);
  }

  /// Adds an endpoint, or replaces the one with that GUID.
  void put(GraphEndpoint endpoint) {
    const Guid guid = endpoint.guid;
    erase(guid);
    TopicEndpoints& topic = topics_[std::string{endpoint.topic_name}];
    (endpoint.is_writer() ? topic.writers : topic.readers).insert(guid);
    endpoints_.emplace(guid, std::move(endpoint));
  }

  /// Removes a participant and its endpoints.
  void erase(GuidPrefix participant) {
    for (const GraphEndpoint& endpoint : endpoints_of(participant)) erase(endpoint.guid);
    participants_.erase(participant);
  }

  /// Removes an endpoint, if the graph has it.
  void erase(const Guid& endpoint) {
    const auto node = endpoints_.extract(endpoint);
    if (node.empty()) return;
    std::erase_if(type_conflicts_, [&](const auto& each) {
      return each.first.first == node.key() || each.first.second == node.key();
    });
    const auto topic = topics_.find(node.mapped().topic_name);
    auto& [writers, readers] = topic->second;
    (node.mapped().is_writer() ? writers : readers).erase(node.key());
    if (writers.empty() && readers.empty()) topics_.erase(topic);
  }

  /// @cond INTERNAL
  /// Compares the type of that endpoint with those of its counterparts. False if a verdict may yet change.
  bool check_types(const GraphEndpoint& endpoint, detail::TypeChecker& checker) {
    const ByteView own = endpoint.type_information;
    if (own.empty()) return true;
    const TopicEndpoints& topic = topics_.find(endpoint.topic_name)->second;
    bool is_settled = true;
    for (const Guid& guid : endpoint.is_writer() ? topic.readers : topic.writers) {
      const GraphEndpoint& other = endpoints_.at(guid);
      if (std::ranges::equal(own, ByteView{other.type_information})) continue;
      const GraphEndpoint& writer = endpoint.is_writer() ? endpoint : other;
      const GraphEndpoint& reader = endpoint.is_writer() ? other : endpoint;
      const auto [state, conflict] = checker.check(writer, reader);
      if (conflict != nullptr) type_conflicts_[{writer.guid, reader.guid}] = conflict;
      is_settled = is_settled && state == detail::TypeVerdict::State::settled;
    }
    return is_settled;
  }
  /// @endcond

 private:
  GraphPair pair_of(const GraphEndpoint& writer, const GraphEndpoint& reader) const {
    const auto types = type_conflicts_.find({writer.guid, reader.guid});
    return {writer, reader, fallback_quirks(writer, reader),
            types != type_conflicts_.end() ? std::optional{*types->second} : std::nullopt};
  }

  /// Those of the reader, if the writer may fall back for it.
  const detail::VendorQuirks& fallback_quirks(const GraphEndpoint& writer,
                                              const GraphEndpoint& reader) const {
    const auto writing = participants_.find(writer.guid.prefix);
    const auto reading = participants_.find(reader.guid.prefix);
    if (writing == participants_.end() || reading == participants_.end() || !writing->second.is_rtpskit)
      return quirks::none;
    const auto needs_xcdr2 = [&](const Guid& other) {
      return other.prefix == reader.guid.prefix && detail::prevents_fallback(writer, endpoints_.at(other));
    };
    const auto topic = topics_.find(reader.topic_name);
    if (topic != topics_.end() && std::ranges::any_of(topic->second.readers, needs_xcdr2))
      return quirks::none;
    return detail::quirks_of(reading->second);
  }

  std::map<GuidPrefix, GraphParticipant> participants_;
  std::map<Guid, GraphEndpoint> endpoints_;
  std::map<std::string, TopicEndpoints, std::less<>> topics_;
  /// By the writer and the reader.
  std::map<std::pair<Guid, Guid>, std::shared_ptr<const TypeConflict>> type_conflicts_;
};

}  // namespace rtpskit
