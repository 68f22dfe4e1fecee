#pragma once

// Lists the ROS nodes of a domain. A reader of `ros_discovery_info` keeps the nodes of each participant's
// last graph message, and reports how each new message differs from that.

#include <rtpskit/endpoint/reader.hpp>
#include <rtpskit/ros2/context.hpp>
#include <rtpskit/ros2/namespace.hpp>

namespace rtpskit::ros2 {

/// A node of any participant. It is valid until the next poll, or until its watcher is destroyed.
struct NodeInfo {
  /// The participant that the node runs in.
  GuidPrefix participant;
  /// The node's namespace and name, unchecked: print it with `printable`.
  std::string_view full_name;
  /// The entity ids of its writers and readers.
  std::span<const EntityId> endpoints;

  /// Returns whether that writer or reader is this node's. Linear in its endpoints.
  bool owns(const Guid& endpoint) const {
    return endpoint.prefix == participant && std::ranges::count(endpoints, endpoint.entity) > 0;
  }
};

/// What a `NodeWatcher` could not use.
struct NodeWatcherStatus {
  /// Graph messages that were malformed or too large, or spoke for another participant than their sender.
  std::uint32_t rejected_messages = 0;
  /// How often a node was left out for lack of room.
  std::uint32_t refused_nodes = 0;
};

namespace detail {

/// The part of a graph reader that knows each writer's nodes.
class NodeTable : ReaderPart {
 public:
  /// A node. Its entity ids follow it in memory, and then its name.
  struct Entry : Link<struct OfWriter>, Link<struct Unreported> {
    NodeInfo info;
    bool is_reported = false;
    bool is_gone = false;
  };
  using PerMatch = List<Entry, OfWriter>;

  /// Bounds the time that one message takes.
  static constexpr std::size_t max_nodes_of_participant = 1024;

  NodeTable(ReaderHost host, Pool& pool) : host_{host}, pool_{pool}, nodes_{host.machine()} {
    host.add(*this);
    // Each graph message replaces the one before, so one that is skipped is no loss.
    host.machine().expect_gaps();
  }
  NodeTable(const NodeTable&) = delete;
  NodeTable& operator=(const NodeTable&) = delete;

  template <class Visit>
  void for_each(Visit visit) const {
    for (const Proxy& writer : host_.machine().proxies()) {
      for (const Entry& entry : nodes_[writer]) visit(entry.info);
    }
  }

  NodeWatcherStatus status;
  Callback<const NodeInfo&> on_discovered;
  Callback<const NodeInfo&> on_lost;

 protected:
  ~NodeTable() = default;

  /// Call it while the pool exists, after the reader has closed.
  void clear() {
    while (Entry* entry = unreported_.front()) pool_.destroy(entry);
    pool_.destroy(last_lost_);
  }

 private:
  using NodeEntities = GraphMessageReader::NodeEntities;

  void on_match(Proxy& writer, const EndpointData& /*remote*/, bool is_new) override {
    if (is_new) nodes_.emplace(writer);
  }

  void on_release(Proxy& writer) override {
    withdraw(nodes_[writer]);
    std::destroy_at(&nodes_[writer]);
  }

  Staging stage(Proxy& writer, const IncomingChange& change) override {
    if (!change.has_sample()) return Staging::taken;
    GraphMessageReader message{change.payload};
    if (!message.is_whole() || message.participant().prefix != writer.peer->prefix) {
      ++status.rejected_messages;
      return Staging::taken;
    }
    PerMatch earlier;
    while (Entry* entry = nodes_[writer].front()) earlier.push_back(*entry);
    const std::uint32_t refused_before = status.refused_nodes;
    std::size_t count = 0;
    for (NodeEntities node; message.next(node);) {
      Entry* entry = ++count <= max_nodes_of_participant ? renew(earlier, message, node) : nullptr;
      if (entry == nullptr) {
        ++status.refused_nodes;
        continue;
      }
      nodes_[writer].push_back(*entry);
      if (!entry->is_reported) unreported_.push_back(*entry);
    }
    // Withdrawn nodes keep their room until they are reported. The message is then offered again.
    const bool is_worth_retrying = status.refused_nodes != refused_before && !earlier.empty();
    withdraw(earlier);
    if (!is_worth_retrying) return Staging::taken;
    status.refused_nodes = refused_before;
    return Staging::no_room;
  }

  /// Returns a new entry for that node, which replaces the one in `earlier`. Without room it returns the old
  /// entry, or null.
  Entry* renew(const PerMatch& earlier, const GraphMessageReader& message, const NodeEntities& node) {
    const std::string_view slash = node.space.ends_with('/') ? "" : "/";
    const std::size_t name_size = node.space.size() + slash.size() + node.name.size();
    Entry* const old = earlier.find_if([&](const Entry& known) {
      const std::string_view name = known.info.full_name;
      return name.size() == name_size && name.starts_with(node.space) && name.ends_with(node.name) &&
             name[name_size - node.name.size() - 1] == '/';
    });
    std::size_t count = 0;
    message.for_each_endpoint(node, [&](const Guid&) { ++count; });
    auto* entry = pool_.create<Entry>(count * sizeof(EntityId) + name_size);
    if (entry == nullptr) {
      if (old != nullptr) ++status.refused_nodes;
      return old;
    }
    auto* const ids = reinterpret_cast<EntityId*>(trailing_bytes(*entry));
    EntityId* end = ids;
    message.for_each_endpoint(node, [&](const Guid& guid) { *end++ = guid.entity; });
    auto* const name = reinterpret_cast<std::uint8_t*>(end);
    copy_bytes(bytes_of(node.name), copy_bytes(bytes_of(slash), copy_bytes(bytes_of(node.space), name)));
    entry->info = {
        message.participant().prefix, {reinterpret_cast<const char*>(name), name_size}, {ids, count}};
    entry->is_reported = old != nullptr && old->is_reported;
    pool_.destroy(old);
    return entry;
  }

  void withdraw(PerMatch& entries) {
    while (Entry* entry = entries.pop_front()) {
      entry->is_gone = true;
      if (entry->is_reported) {
        unreported_.push_back(*entry);
      } else {
        pool_.destroy(entry);
      }
    }
    host_.note_events();
  }

  bool report_one() override {
    pool_.destroy(std::exchange(last_lost_, nullptr));
    Entry* entry = unreported_.pop_front();
    if (entry == nullptr) {
      host_.resume_machine();
      return false;
    }
    entry->is_reported = true;
    if (entry->is_gone) last_lost_ = entry;
    (entry->is_gone ? on_lost : on_discovered)(entry->info);
    return true;
  }

  ReaderHost host_;
  Pool& pool_;
  Annex<PerMatch> nodes_;
  List<Entry, Unreported> unreported_;
  /// The node that was last reported lost. It is freed at the next report, since a callback may be reading
  /// it.
  Entry* last_lost_ = nullptr;
};

struct NodeTracking {
  template <class Traits>
  class InReader final : public NodeTable {
   public:
    InReader(ReaderHost host, const ReaderOptions& /*options*/, NodeTracking /*settings*/)
        : NodeTable{host, entries_} {}
    InReader(const InReader&) = delete;
    InReader& operator=(const InReader&) = delete;
    ~InReader() { clear(); }

   private:
    /// One more, for an entry that is being renewed.
    PoolIn<typename Traits::Storage, Entry, Traits::capacity.samples + 1, Traits::capacity.metadata_bytes>
        entries_;
  };
};

}  // namespace detail

/// Keeps track of the nodes in the domain, of any distribution, including those of its own participant. That
/// participant need not be a `Context`'s.
///
/// Of a fixed `Capacity`, `samples` counts nodes, `matches` participants, `sample_bytes` bounds a graph
/// message, and `metadata_bytes` a node's name with four bytes for each of its endpoints.
template <class Transport = Udp, detail::StoragePolicy Storage = Heap, class... Features>
class NodeWatcher final {
  static constexpr Capacity room = [] {
    Capacity chosen = Storage::capacity;
    chosen.name_bytes = detail::graph_topic.size() + detail::graph_type.size();
    // A writer keeps only its last message, so none is worth holding back.
    chosen.reordered = 0;
    return chosen;
  }();
  using History = KeepNone<TransientLocal, std::conditional_t<Storage::is_fixed, Fixed<room>, Heap>>;

 public:
  // From Iron on, nodes warn of a reader without user data. The graph message's type hash would not fit the
  // announcements of a default `FixedConfig`, so fixed storage announces an observer.

  /// Starts to watch from a plain DDS participant.
  explicit NodeWatcher(ParticipantBase<Transport>& participant)
      : NodeWatcher{participant, Storage::is_fixed ? detail::observer_user_data : detail::graph_user_data} {}

  /// Starts to watch from a context.
  template <class Config, std::size_t NodeBytes>
  explicit NodeWatcher(Context<Transport, Config, NodeBytes>& context)
      : NodeWatcher{context.participant(),
                    detail::has_type_hashes(context.distro()) ? detail::graph_user_data : ""} {}

  /// Returns why it could not be set up, with a transport that does not throw.
  Error error() const { return reader_.error(); }

  /// Returns the counts of rejected messages and refused nodes.
  NodeWatcherStatus status() const {
    NodeWatcherStatus all = table_.status;
    all.rejected_messages += reader_.status().too_large;
    return all;
  }

  /// Sets `function(const NodeInfo&)`, which is called for each new node. The node may have no endpoints yet.
  template <class Function>
  void on_node_discovered(Function function) {
    table_.on_discovered.assign<!Storage::is_fixed>(std::move(function));
  }

  /// Sets `function(const NodeInfo&)`, which is called when a node is withdrawn or its participant is lost.
  template <class Function>
  void on_node_lost(Function function) {
    table_.on_lost.assign<!Storage::is_fixed>(std::move(function));
  }

  /// Calls `visit(const NodeInfo&)` for each node. It must not poll.
  template <class Visit>
  void for_each_node(Visit visit) const {
    table_.for_each(visit);
  }

  /// The node that has that writer or reader, such as `SampleInfo::writer`. Linear in all endpoints.
  std::optional<NodeInfo> node_of(const Guid& endpoint) const {
    std::optional<NodeInfo> owner;
    for_each_node([&](const NodeInfo& node) {
      if (node.owns(endpoint)) owner = node;
    });
    return owner;
  }

 private:
  NodeWatcher(ParticipantBase<Transport>& participant, std::string_view user_data)
      : reader_{participant,
                detail::graph_topic,
                {.type_name = detail::graph_type, .max_sample_bytes = std::size_t{1} << 20U},
                detail::Membership{.user_data = user_data, .name = detail::graph_topic}} {}

  /// The table takes each change before it is decoded.
  Reader<detail::OwnGraphMessage, History, Reliable, Transport, detail::Membership, detail::NodeTracking,
         Features...>
      reader_;
  detail::NodeTable& table_ = reader_.template feature<detail::NodeTracking>();
};

}  // namespace rtpskit::ros2
