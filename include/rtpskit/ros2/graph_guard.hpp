#pragma once

// Protects and logs nodes of another distribution than the context's. The graph message changed its layout
// after Humble but not its name, and the newer layout can crash a Humble node, so such a node is not sent it.
// Later nodes read Humble's layout as an empty list. No node announces its distribution, so the later ones
// are told apart by the version of their DDS.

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

    /// The distributions from Iron on that come with one version of DDS.
    struct Shipping {
      const VendorQuirks* dds;
      Distro first;
      Distro last;
      const char* text;
    };

    /// Logs a peer whose DDS the context's distribution does not come with.
    void check_version(const Peer& peer) {
      static constexpr std::array<Shipping, 4> versions{{
          {&quirks::cyclone_dds_0_10, Distro::iron, Distro::kilted,
           "Cyclone DDS 0.10, as Iron to Kilted do,"},
          {&quirks::cyclone_dds, Distro::lyrical, Distro::rolling,
           "Cyclone DDS 11, as Lyrical and later do,"},
          {&quirks::fast_dds_2, Distro::iron, Distro::jazzy, "Fast DDS 2, as Iron and Jazzy do,"},
          {&quirks::fast_dds, Distro::kilted, Distro::rolling, "Fast DDS 3, as Kilted and later do,"},
      }};
      const auto found = std::ranges::find(versions, peer.quirks, &Shipping::dds);
      if (found == versions.end() || (distro_ >= found->first && distro_ <= found->last)) return;
      log(other_versions_, "participants seem to be of another distribution, since they run ", found->text);
    }

    void log(std::uint32_t& counter, const char* problem, const char* cause) {
      ++counter;
      endpoint_.log_count(LogLevel::warning, counter - 1, counter, [&] {
        return std::string{problem} + cause + " and this context has Distro::" +
               std::string{distro_names[static_cast<std::size_t>(distro_)]};
      });
    }

    void on_match(Proxy& reader, const EndpointData& remote, bool is_new) override {
      if (!is_new) return;
      // From Iron on, every reader of a ROS node announces a type hash.
      const bool is_humble = user_data_value(remote.user_data, "typehash").empty();
      const bool is_ros = is_foreign_ros_node(*reader.peer);
      const bool differs = is_ros && is_humble == has_type_hashes(distro_);
      is_withheld_.emplace(reader, differs && is_humble);
      if (differs) {
        log(mismatched_readers_, "participants cannot list our nodes, since they run ",
            is_humble ? "Humble" : "Iron or later");
      } else if (is_ros && !is_humble) {
        check_version(*reader.peer);
      }
    }

    bool is_relevant(const Proxy& reader, const CacheChange& /*change*/) override {
      return !is_withheld_[reader];
    }

    const Endpoint& endpoint_;
    Annex<PerMatch> is_withheld_;
    std::uint32_t mismatched_readers_ = 0;
    std::uint32_t other_versions_ = 0;
    Distro distro_;
  };
};

}  // namespace rtpskit::ros2::detail
