#pragma once

#include <rtpskit/discovery/endpoint_data.hpp>
#include <rtpskit/discovery/peer_table.hpp>
#include <rtpskit/discovery/topic_index.hpp>

namespace rtpskit::detail {

/// The remote endpoints that are remembered for local ones that come later.
class EndpointTable {
 public:
  EndpointTable(PeerTable& peers, const DiscoveryLimits& limits, Pool& memory, Buckets& buckets)
      : peers_{peers}, limits_{limits}, memory_{memory}, index_{buckets} {}

  const DiscoveryLimits& limits() const { return limits_; }
  KnownEndpoint* find(const Guid& guid) { return index_.find(guid); }
  static std::size_t size_of(const EndpointData& data) { return *Codec<EndpointData>::size(data, {}); }

  /// Whether the limits leave room for so much more.
  bool fits(const RemoteParticipant& participant, std::size_t endpoints, std::size_t bytes,
            bool is_needed) const {
    return index_.size() + endpoints <= share_of(limits_.endpoints, is_needed) &&
           participant.endpoint_count + endpoints <= share_of(limits_.endpoints_per_participant, is_needed) &&
           peers_.remembered_bytes + bytes <= share_of(limits_.remembered_bytes, is_needed);
  }

  /// Replaces what has that GUID. Null if memory has run out.
  const KnownEndpoint* put(RemoteParticipant& participant, const EndpointData& data, const Locator& locator) {
    erase(data.guid);
    const std::size_t size = size_of(data);
    auto* known = memory_.create<KnownEndpoint>(size);
    if (known == nullptr) return nullptr;
    Codec<EndpointData>::serialize(data, {}, {trailing_bytes(*known), size});
    known->participant = &participant;
    known->guid = data.guid;
    known->group = data.group;
    if (locator != participant.user) known->locator = locator;
    known->topic_hash = hash_of_topic(data.topic_name);
    by_topic_.insert(known->topic_hash, known->guid, *known);
    known->size = static_cast<std::uint32_t>(size);
    participant.endpoints.push_back(*known);
    ++participant.endpoint_count;
    peers_.remembered_bytes += size;
    index_.insert(*known);
    index_.rebalance();
    return known;
  }

  void erase(const Guid& guid) {
    if (KnownEndpoint* known = find(guid)) forget(*known);
  }

  /// Before the peers go.
  void clear() {
    index_.for_each([this](KnownEndpoint& known) { forget(known); });
  }

  /// `visit(known, data)` returns whether to go on. It may be shown a few of other topics.
  template <class Visit>
  void for_each_on(std::string_view topic, Visit visit) const {
    by_topic_.for_each_on(hash_of_topic(topic), [&](const KnownEndpoint& known) {
      EndpointData data;
      return !Codec<EndpointData>::deserialize(known.announcement(), data) || visit(known, data);
    });
  }

 private:
  void forget(KnownEndpoint& endpoint) {
    --endpoint.participant->endpoint_count;
    peers_.remembered_bytes -= endpoint.size;
    index_.erase(endpoint);
    by_topic_.erase(endpoint.topic_hash, endpoint.guid);
    memory_.destroy(&endpoint);
  }

  PeerTable& peers_;
  const DiscoveryLimits& limits_;
  Pool& memory_;
  HashIndex<KnownEndpoint> index_;
  TopicIndex<KnownEndpoint> by_topic_;
};

/// Takes its place where no remote endpoint is remembered.
struct NoEndpointTable {
  NoEndpointTable(PeerTable& /*peers*/, const DiscoveryLimits& limits, Pool& /*memory*/, Buckets& /*buckets*/)
      : limits_{limits} {}

  const DiscoveryLimits& limits() const { return limits_; }
  static KnownEndpoint* find(const Guid& /*guid*/) { return nullptr; }

 private:
  const DiscoveryLimits& limits_;
};

}  // namespace rtpskit::detail
