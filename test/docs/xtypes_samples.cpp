// The samples of the manual's page on types on the wire. They are compiled, and never run.

#include <iostream>
#include <rtpskit/graph.hpp>
#include <rtpskit/rtpskit.hpp>
#include <rtpskit/transport/udp.hpp>
#include <rtpskit/xtypes.hpp>
#include <rtpskit/xtypes/json.hpp>

using namespace rtpskit;

struct Pose {
  double x, y;
};
BOOST_DESCRIBE_STRUCT(Pose, (), (x, y))

template <>
struct rtpskit::Topic<Pose> {
  static constexpr auto type_name = "swarm::Pose";
  static constexpr bool announces_type = false;  // In its Topic.
  // clang-format off
  static constexpr auto type_ids = "f1fa0413693f17171633962dcd81a2f2c6e6285a68c8f6cd7c4203c46cb2";  // In its Topic.
  // clang-format on
};

struct ByName : HeapConfig {
  static constexpr bool type_lookup = false;
};

void fetch_and_announce(boost::asio::io_context& io) {
  Participant node{Udp{io, Range::localhost}};

  for (const Graph graph = graph_of(node); const auto& [guid, endpoint] : graph.endpoints()) {
    const xtypes::FoundType found = xtypes::type_lookup_of(node).find(endpoint);
    if (found.type) std::cout << xtypes::to_idl(*found.type);
  }

  Writer<Raw<>, KeepLast<1>, Reliable, Udp> poses{
      node, "poses", {.type_name = "swarm::Pose", .type = &xtypes::type_of<Pose>()}};
}

void convert(const xtypes::Type& type, Raw<>& sample) {
  xtypes::Json pose;
  if (const auto problem = xtypes::to_json(type, sample.bytes, pose)) std::cerr << to_string(*problem);
  pose["x"] = 1.5;
  if (const auto problem = xtypes::from_json(type, pose, Representation::xcdr1, sample.bytes))
    std::cerr << to_string(*problem);
}
