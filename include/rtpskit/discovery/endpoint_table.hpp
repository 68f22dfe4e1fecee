#pragma once

#include <rtpskit/discovery/endpoint_data.hpp>
#include <rtpskit/discovery/peer_table.hpp>

namespace rtpskit {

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

  /// `visit(known, data)` returns whether to go on. It may be shown a few of other topics. Linear in all.
  template <class Visit>
  void for_each_on(std::string_view topic, Visit visit) const {
    const std::uint32_t topic_hash = hash_of_topic(topic);
    for (const RemoteParticipant& participant : peers_.alive()) {
      for (const KnownEndpoint& known : participant.endpoints) {
        if (known.topic_hash != topic_hash) continue;
        EndpointData data;
        if (Codec<EndpointData>::deserialize(known.announcement(), data) && !visit(known, data)) return;
      }
    }
  }

 private:
  static std::uint32_t hash_of_topic(std::string_view name) {
    std::uint32_t hash = 0;
    for (const char c : name) hash = detail::mix(hash, static_cast<std::uint8_t>(c));
    return hash;
  }

  void forget(KnownEndpoint& endpoint) {
    --endpoint.participant->endpoint_count;
    peers_.remembered_bytes -= endpoint.size;
    index_.erase(endpoint);
    memory_.destroy(&endpoint);
  }

  PeerTable& peers_;
  const DiscoveryLimits& limits_;
  Pool& memory_;
  HashIndex<KnownEndpoint> index_;
};

}  // namespace rtpskit
