#pragma once

#include <rtpskit/cdr/reader.hpp>
#include <rtpskit/ros2/distro.hpp>
#include <rtpskit/wire/fields.hpp>

// rmw_dds_common's ParticipantEntitiesInfo: a participant's Gid, then for each of its nodes the namespace,
// the name, and the Gids of its readers and of its writers.

namespace rtpskit::ros2 {

inline constexpr std::string_view graph_topic = "ros_discovery_info";
inline constexpr std::string_view graph_type = "rmw_dds_common::msg::dds_::ParticipantEntitiesInfo_";
inline constexpr std::string_view graph_user_data =
    "typehash=RIHS01_91a0593bacdcc50ea9bdcf849a938b128412cc1ea821245c663bcd26f83c295e;";

/// Walks the nodes of such a message, of either Gid size. What it shows is borrowed from the payload.
class GraphMessageReader {
 public:
  struct NodeEntities {
    std::string_view space;
    std::string_view name;
    std::array<ByteView, 2> gids;
  };

  explicit GraphMessageReader(ByteView payload) : in_{payload} {
    participant_ = detail::wire::FieldReader{in_.bytes(sizeof(Guid)), detail::native_order}.guid();
    left_ = in_.number<std::uint32_t>();
    // Where the short layout counts its nodes the long one has zeros, and then goes on.
    if (left_ == 0 && in_.remaining() >= 8) {
      gid_size_ = gid_size(Distro::humble);
      (void)in_.number<std::uint32_t>();
      left_ = in_.number<std::uint32_t>();
    }
  }

  const Guid& participant() const { return participant_; }

  /// False after the last, and at a fault.
  bool next(NodeEntities& node) {
    if (left_ == 0) return false;
    --left_;
    node.space = in_.string();
    node.name = in_.string();
    if (std::max(node.space.size(), node.name.size()) > 256) in_.fail(Error::bound_exceeded);
    for (ByteView& gids : node.gids) gids = in_.bytes(in_.length(gid_size_) * gid_size_);
    return in_.ok();
  }

  /// Whether all the rest can be read.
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
        visit(detail::wire::FieldReader{gids.subspan(at), detail::native_order}.guid());
    }
  }

 private:
  cdr::Reader in_;
  Guid participant_;
  std::size_t gid_size_ = sizeof(Guid);
  std::uint32_t left_ = 0;
};

}  // namespace rtpskit::ros2
