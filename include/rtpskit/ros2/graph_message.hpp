#pragma once

#include <rtpskit/cdr/reader.hpp>
#include <rtpskit/ros2/distro.hpp>
#include <rtpskit/ros2/namespace.hpp>
#include <rtpskit/wire/fields.hpp>

// rmw_dds_common's ParticipantEntitiesInfo: a participant's Gid, then for each of its nodes the namespace,
// the name, and the Gids of its readers and of its writers.

namespace rtpskit::ros2::detail {

inline constexpr std::string_view graph_topic = "ros_discovery_info";
inline constexpr std::string_view graph_type = "rmw_dds_common::msg::dds_::ParticipantEntitiesInfo_";
inline constexpr std::string_view graph_user_data =
    "typehash=RIHS01_91a0593bacdcc50ea9bdcf849a938b128412cc1ea821245c663bcd26f83c295e;";

/// Iterates over the nodes of a graph message, of either Gid size. The names and Gids are borrowed from the
/// payload.
class GraphMessageReader {
 public:
  struct NodeEntities {
    std::string_view space;
    std::string_view name;
    std::array<ByteView, 2> gids;
  };

  explicit GraphMessageReader(ByteView payload) : in_{payload} {
    participant_ = wire::FieldReader{in_.bytes(sizeof(Guid)), native_order}.guid();
    left_ = in_.number<std::uint32_t>();
    // Where the layout with short Gids has the number of nodes, Humble's has the zeros that end a Gid.
    if (left_ == 0 && in_.remaining() >= 8) {
      gid_size_ = gid_size(Distro::humble);
      (void)in_.number<std::uint32_t>();
      left_ = in_.number<std::uint32_t>();
    }
  }

  const Guid& participant() const { return participant_; }

  /// Reads the next node. Returns false after the last, and if the message is malformed.
  bool next(NodeEntities& node) {
    if (left_ == 0) return false;
    --left_;
    node.space = in_.string();
    node.name = in_.string();
    if (std::max(node.space.size(), node.name.size()) > 256) in_.fail(Error::bound_exceeded);
    for (ByteView& gids : node.gids) gids = in_.bytes(in_.length(gid_size_) * gid_size_);
    return in_.ok();
  }

  /// Whether the remaining nodes are well formed.
  bool is_whole() const {
    GraphMessageReader rest = *this;
    for (NodeEntities node; rest.next(node);) {
    }
    return rest.in_.ok();
  }

  template <class Visit>
  void for_each_endpoint(const NodeEntities& node, Visit visit) const {
    for (const ByteView gids : node.gids) {
      for (std::size_t at = 0; at < gids.size(); at += gid_size_)
        visit(wire::FieldReader{gids.subspan(at), native_order}.guid());
    }
  }

 private:
  cdr::Reader in_;
  Guid participant_;
  std::size_t gid_size_ = sizeof(Guid);
  std::uint32_t left_ = 0;
};

}  // namespace rtpskit::ros2::detail
