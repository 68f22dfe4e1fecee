#pragma once

// Protects nodes of another distribution than the context's. The graph message changed its layout after
// Humble but not its name, and the newer layout can crash a Humble node, so such a node is not sent it. Later
// nodes read Humble's layout as an empty list, which is only logged.

#include <rtpskit/discovery/peer_table.hpp>
#include <rtpskit/endpoint/composition.hpp>
#include <rtpskit/ros2/distro.hpp>
#include <rtpskit/ros2/names.hpp>
#include <rtpskit/ros2/namespace.hpp>

namespace rtpskit::ros2::detail {

/// The feature of the graph topic's writer that does so. It needs the peer's user data, which only discovery
/// on the heap keeps.
struct GraphGuard {
  Distro distro = Distro::humble;

  template <class Traits>
  class InWriter final : WriterPart, WriterHooks {
   public:
    /// True for a reader that the message could crash.
    using PerMatch = bool;

    InWriter(WriterHost host, const WriterOptions& /*options*/, const GraphGuard& settings)
        : endpoint_{host.endpoint()}, is_withheld_{host.machine()}, distro_{settings.distro} {
      host.add(*this);
      host.machine().sender().add(static_cast<WriterHooks&>(*this));
    }

   private:
    /// Whether a peer is a ROS node of another implementation. A plain DDS program, such as a bridge, does
    /// not show which layout it reads.
    static bool is_foreign_ros_node(const Peer& peer) {
      if (peer.quirks->reads_every_graph_layout) return false;
      const ByteView user_data = static_cast<const RemoteParticipant&>(peer).data().user_data;
      return !user_data_value(user_data, "enclave").empty();
    }

    void on_match(Proxy& reader, const EndpointData& remote, bool is_new) override {
      if (!is_new) return;
      // From Iron on, every reader of a ROS node announces a type hash.
      const bool is_humble = user_data_value(remote.user_data, "typehash").empty();
      const bool differs = is_humble == has_type_hashes(distro_) && is_foreign_ros_node(*reader.peer);
      is_withheld_.emplace(reader, differs && is_humble);
      if (!differs) return;
      ++mismatched_readers_;
      endpoint_.log_count(LogLevel::warning, mismatched_readers_ - 1, mismatched_readers_, [&] {
        return std::string{"participants cannot list our nodes, since they run "} +
               (is_humble ? "Humble" : "Iron or later") + " and this context has Distro::" +
               std::string{distro_names[static_cast<std::size_t>(distro_)]};
      });
    }

    bool is_relevant(const Proxy& reader, const CacheChange& /*change*/) override {
      return !is_withheld_[reader];
    }

    const Endpoint& endpoint_;
    Annex<PerMatch> is_withheld_;
    std::uint32_t mismatched_readers_ = 0;
    Distro distro_;
  };
};

}  // namespace rtpskit::ros2::detail
