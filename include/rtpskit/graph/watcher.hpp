#pragma once

// Makes a `Graph` from what discovery on the heap knows: once, or as a stream of events. The watcher queues
// what discovery tells it, and applies one change for each callback, so the graph is always as the events
// have told.

#include <deque>
#include <optional>
#include <rtpskit/discovery/simple_discovery.hpp>
#include <rtpskit/graph/graph.hpp>

namespace rtpskit {

namespace detail {

inline GraphParticipant graph_participant(const RemoteParticipant& peer) {
  using enum Contact;
  const Contact contact = peer.state == PeerState::confirmed ? answering : unanswering;
  return {peer.data(), peer.is_reachable() ? contact : out_of_range, peer.metatraffic};
}

}  // namespace detail

/// Returns a copy of all that the participant knows, itself included, in time linear in that. It needs
/// `HeapConfig`.
template <class AnyParticipant>
Graph graph_of(AnyParticipant& participant) {
  static_assert(AnyParticipant::Discovery::remembers,
                "a participant with fixed storage remembers no graph: use HeapConfig, or its on_* calls");
  Graph graph;
  if (participant.dispatcher().is_closed()) return graph;
  graph.put(GraphParticipant{participant.discovery().own_data(), Contact::self, {}});
  for (const detail::Endpoint& local : participant.dispatcher().endpoints()) {
    if (!detail::is_builtin(local.guid().entity)) graph.put(GraphEndpoint{local.description()});
  }
  for (const detail::RemoteParticipant& peer : participant.discovery().peers().alive()) {
    graph.put(detail::graph_participant(peer));
    for (const detail::KnownEndpoint& known : detail::KnownParticipant::of(peer).endpoints) {
      EndpointData data;
      if (Codec<EndpointData>::deserialize(known.announcement(), data)) graph.put(GraphEndpoint{data});
    }
  }
  if (detail::TypeChecker* checker = participant.discovery().type_checker()) {
    for (const auto& [guid, endpoint] : graph.endpoints()) {
      if (endpoint.is_writer()) graph.check_types(endpoint, *checker);
    }
  }
  return graph;
}

/// What has happened to a participant, an endpoint or a pair.
enum class GraphChange : std::uint8_t {
  /// It is new.
  discovered,
  /// It was known, and something about it differs.
  changed,
  /// It is gone.
  lost,
};

/// A change to a participant in the graph.
struct ParticipantEvent {
  /// What has happened.
  GraphChange change;
  /// The participant as it is now, or as it was last.
  GraphParticipant participant;
  /// Set if it is `lost`.
  std::optional<LossReason> reason{};
};

/// A change to an endpoint in the graph.
struct EndpointEvent {
  /// What has happened.
  GraphChange change;
  /// The endpoint as it is now, or as it was last.
  GraphEndpoint endpoint;
  /// Set if it is lost with its participant, and empty if it was withdrawn.
  std::optional<LossReason> reason{};
};

/// A pair is `discovered` with the later of its ends, whether it matches or not. It has `changed` when what
/// keeps it apart has.
struct PairEvent {
  /// What has happened.
  GraphChange change;
  /// The pair as it is now, or as it was last.
  GraphPair pair;
};

/// Keeps a `Graph` up to date, and reports each change. The first events report all that was known before.
/// Callbacks run within the participant's `poll`, and may destroy the watcher.
class GraphWatcher final : detail::DiscoveryObserver {
 public:
  /// Starts to watch a participant with `HeapConfig`. Either may outlive the other.
  template <class AnyParticipant>
  explicit GraphWatcher(AnyParticipant& participant) : types_{participant.discovery().type_checker()} {
    const Graph known = graph_of(participant);
    for (const auto& [prefix, info] : known.participants()) pending_.push_back({info});
    for (const auto& [guid, info] : known.endpoints()) pending_.push_back({{}, info});
    participant.discovery().add(*this);
  }

  /// A watcher cannot be copied or moved.
  GraphWatcher(const GraphWatcher&) = delete;
  /// A watcher cannot be assigned.
  GraphWatcher& operator=(const GraphWatcher&) = delete;
  /// Stops watching.
  ~GraphWatcher() = default;

  /// Returns the graph as the events so far describe it. It is empty until the participant's next poll.
  const Graph& graph() const { return graph_; }

  /// Sets `function(const ParticipantEvent&)`. A participant comes before its endpoints, and goes after them.
  template <class Function>
  void on_participant(Function function) {
    on_participant_.assign<true>(std::move(function));
  }

  /// Sets `function(const EndpointEvent&)`. An endpoint comes before its pairs, and goes after them.
  template <class Function>
  void on_endpoint(Function function) {
    on_endpoint_.assign<true>(std::move(function));
  }

  /// Sets `function(const PairEvent&)`. Pairs can be many, so they are computed only while this is set.
  template <class Function>
  void on_pair(Function function) {
    on_pair_.assign<true>(std::move(function));
  }

 private:
  /// One of: a participant, an endpoint, or the GUID of either that has gone.
  struct Update {
    std::optional<GraphParticipant> participant{};
    std::optional<GraphEndpoint> endpoint{};
    Guid gone{};
    std::optional<LossReason> reason{};
    bool has_ended_pairs = false;
  };

  void note_participant(const detail::RemoteParticipant& peer) override {
    pending_.push_back({detail::graph_participant(peer)});
  }
  void note_own(const detail::ParticipantData& own) override {
    pending_.push_back({GraphParticipant{own, Contact::self, {}}});
  }
  void note_endpoint(const EndpointData& endpoint) override {
    pending_.push_back({{}, GraphEndpoint{endpoint}});
  }
  void note_gone(const Guid& guid, std::optional<LossReason> reason) override {
    pending_.push_back({{}, {}, guid, reason});
  }
  void note_types() override { has_new_types_ = true; }

  bool report_one() override {
    if (!pair_events_.empty()) {
      const PairEvent event = std::move(pair_events_.front());
      pair_events_.pop_front();
      on_pair_(event);
      return true;
    }
    if (std::exchange(has_new_types_, false)) {
      for (const Guid& guid : std::exchange(unsettled_, {})) check_types_again(graph_.endpoints().at(guid));
      return true;
    }
    if (pending_.empty()) return false;
    const Update change = std::move(pending_.front());
    pending_.pop_front();
    if (change.participant) {
      update(*change.participant);
    } else if (change.endpoint) {
      update(*change.endpoint);
    } else if (change.gone.entity == EntityId::participant) {
      remove_participant(change);
    } else {
      remove_endpoint(change);
    }
    return true;
  }

  // Each of these four ends with the user's code, if it runs any.

  void update(const GraphParticipant& participant) {
    const auto known = graph_.participants().find(participant.guid.prefix);
    const bool is_new = known == graph_.participants().end();
    if (!is_new && known->second == participant) return;
    graph_.put(participant);
    on_participant_({is_new ? GraphChange::discovered : GraphChange::changed, participant});
  }

  void update(const GraphEndpoint& endpoint) {
    const auto known = graph_.endpoints().find(endpoint.guid);
    const bool is_new = known == graph_.endpoints().end();
    if (!is_new && known->second == endpoint) return;
    if (!is_new && known->second.topic_name != endpoint.topic_name) {
      // A restarted participant has given the GUID to another endpoint.
      pending_.push_front({{}, endpoint});
      return pending_.push_front({{}, {}, endpoint.guid});
    }
    const auto before = on_pair_ && !is_new ? graph_.pairs_with(known->second) : std::vector<GraphPair>{};
    graph_.put(endpoint);
    check_types(endpoint);
    if (on_pair_) note_pairs(endpoint, before);
    on_endpoint_({is_new ? GraphChange::discovered : GraphChange::changed, endpoint});
  }

  void remove_participant(const Update& change) {
    const auto known = graph_.participants().find(change.gone.prefix);
    if (known == graph_.participants().end()) return;
    if (const auto endpoints = graph_.endpoints_of(change.gone.prefix); !endpoints.empty()) {
      pending_.push_front(change);
      for (const GraphEndpoint& each : endpoints) pending_.push_front({{}, {}, each.guid, change.reason});
      return;
    }
    const ParticipantEvent event{GraphChange::lost, known->second, change.reason};
    graph_.erase(change.gone.prefix);
    on_participant_(event);
  }

  void remove_endpoint(const Update& change) {
    const auto known = graph_.endpoints().find(change.gone);
    if (known == graph_.endpoints().end()) return;
    if (on_pair_ && !change.has_ended_pairs) {
      for (GraphPair& pair : graph_.pairs_with(known->second))
        pair_events_.push_back({GraphChange::lost, std::move(pair)});
      return pending_.push_front({{}, {}, change.gone, change.reason, true});
    }
    const EndpointEvent event{GraphChange::lost, known->second, change.reason};
    graph_.erase(change.gone);
    unsettled_.erase(change.gone);
    on_endpoint_(event);
  }

  void check_types(const GraphEndpoint& endpoint) {
    if (types_ != nullptr && !graph_.check_types(endpoint, *types_)) unsettled_.insert(endpoint.guid);
  }

  void check_types_again(const GraphEndpoint& endpoint) {
    const auto before = on_pair_ ? graph_.pairs_with(endpoint) : std::vector<GraphPair>{};
    check_types(endpoint);
    if (on_pair_) note_pairs(endpoint, before);
  }

  /// `before` is empty, or has the same partners in the same order.
  void note_pairs(const GraphEndpoint& endpoint, const std::vector<GraphPair>& before) {
    const std::vector<GraphPair> pairs = graph_.pairs_with(endpoint);
    for (std::size_t i = 0; i < pairs.size(); ++i) {
      if (before.empty()) {
        pair_events_.push_back({GraphChange::discovered, pairs[i]});
      } else if (before[i].shares_partition != pairs[i].shares_partition ||
                 before[i].conflicts != pairs[i].conflicts) {
        pair_events_.push_back({GraphChange::changed, pairs[i]});
      }
    }
  }

  Graph graph_;
  /// The participant's, which exists whenever `report_one` is called. It may be null.
  detail::TypeChecker* types_;
  /// The endpoints of which some pair awaits a type.
  std::set<Guid> unsettled_;
  bool has_new_types_ = false;
  std::deque<Update> pending_;
  std::deque<PairEvent> pair_events_;
  detail::Callback<const ParticipantEvent&> on_participant_;
  detail::Callback<const EndpointEvent&> on_endpoint_;
  detail::Callback<const PairEvent&> on_pair_;
};

}  // namespace rtpskit
