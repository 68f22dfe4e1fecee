#pragma once

#include <rtpskit/cdr/described_codec.hpp>
#include <rtpskit/dispatch/endpoint.hpp>
#include <rtpskit/ros2/graph_message.hpp>
#include <rtpskit/ros2/names.hpp>
#include <rtpskit/ros2/namespace.hpp>

// A participant's own nodes and their endpoints. Any of the three may be destroyed first.

namespace rtpskit::ros2::detail {

class Roster;
struct RosterNode;

struct RosterEndpoint : Link<> {
  /// Null unless it is listed.
  RosterNode* node = nullptr;
  EntityId id = EntityId::unknown;
};

struct RosterNode : Link<> {
  /// Null unless it is listed.
  Roster* roster = nullptr;
  Name full_name;
  List<RosterEndpoint> endpoints;
};

class Roster {
 public:
  Roster(const Roster&) = delete;
  Roster& operator=(const Roster&) = delete;

  Distro distro() const { return distro_; }

  Result<> add(RosterNode& node) {
    nodes_.push_back(node);
    if (!has_room_for(0)) {
      node.unlink();
      return Error::graph_too_large;
    }
    node.roster = this;
    publish();
    return {};
  }

  /// Ask `has_room_for` its Gid first.
  static void add(RosterNode& node, RosterEndpoint& endpoint) {
    node.endpoints.push_back(endpoint);
    endpoint.node = &node;
    node.roster->publish();
  }

  static void remove(RosterNode& node) {
    while (RosterEndpoint* endpoint = node.endpoints.pop_front()) endpoint->node = nullptr;
    node.unlink();
    if (node.roster != nullptr) std::exchange(node.roster, nullptr)->publish();
  }

  static void remove(RosterEndpoint& endpoint) {
    const RosterNode* node = std::exchange(endpoint.node, nullptr);
    endpoint.unlink();
    if (node != nullptr && node->roster != nullptr) node->roster->publish();
  }

  bool has_room_for(std::size_t bytes) const { return payload_size() + bytes <= max_bytes_; }

  std::size_t payload_size() const {
    cdr::Sizer out{Representation::xcdr1};
    write(out);
    return cdr::payload_size(out.offset());
  }

  /// The graph message.
  void write(auto& out) const {
    write_gid(out, EntityId::participant);
    out.number(static_cast<std::uint32_t>(nodes_.count_if([](const RosterNode&) { return true; })));
    for (const RosterNode& node : nodes_) {
      out.write(namespace_of(node.full_name), base_name_of(node.full_name));
      for (const bool writers : {false, true}) {
        const auto belongs = [writers](const RosterEndpoint& each) { return is_writer(each.id) == writers; };
        out.number(static_cast<std::uint32_t>(node.endpoints.count_if(belongs)));
        for (const RosterEndpoint& endpoint : node.endpoints) {
          if (belongs(endpoint)) write_gid(out, endpoint.id);
        }
      }
    }
  }

 protected:
  Roster(const GuidPrefix& prefix, Distro distro, std::size_t max_bytes)
      : prefix_{prefix}, max_bytes_{max_bytes}, distro_{distro} {}
  ~Roster() {
    while (RosterNode* node = nodes_.pop_front()) node->roster = nullptr;
  }

  virtual void publish() = 0;

 private:
  void write_gid(auto& out, EntityId id) const {
    std::array<std::uint8_t, gid_size(Distro::humble)> gid{};
    wire::FieldWriter{gid}.guid({prefix_, id});
    out.template numbers<1>(gid.data(), gid_size(distro_));
  }

  List<RosterNode> nodes_;
  GuidPrefix prefix_;
  std::size_t max_bytes_;
  Distro distro_;
};

/// The sample of the graph topic's writer, which is only ever written.
struct RosterView {
  const Roster* roster = nullptr;
};

}  // namespace rtpskit::ros2::detail

template <>
struct rtpskit::Codec<rtpskit::ros2::detail::RosterView> {
  using View = ros2::detail::RosterView;

  static Result<std::size_t> size(const View& view, Representation /*as*/) {
    return view.roster->payload_size();
  }

  static void serialize(const View& view, Representation /*as*/, ByteSpan payload) {
    cdr::Writer out{payload, Representation::xcdr1};
    view.roster->write(out);
    out.finish();
  }

  static Result<> deserialize(ByteView /*payload*/, View& /*view*/) { return Error::unsupported_encoding; }
};
