#pragma once

// A stand-in for a ROS 2 node: another vendor's DDS, used as that vendor's rmw uses it. It includes nothing
// of rtpskit.

#include <fmt/format.h>
#include <fmt/ranges.h>
#include <array>
#include <cstdint>
#include <functional>
#include <memory>
#include <stdexcept>
#include <string>
#include <vector>
#include "endpoints.hpp"

namespace stand_in {

struct Channel {
  const char* topic;
  const char* type;
};

inline constexpr Channel graph{"ros_discovery_info", "rmw_dds_common::msg::dds_::ParticipantEntitiesInfo_"};
inline constexpr Channel chatter{"rt/chatter", "std_msgs::msg::dds_::String_"};
inline constexpr Channel cmd_vel{"rt/cmd_vel", "geometry_msgs::msg::dds_::Twist_"};
inline constexpr Channel requests{"rq/add_two_intsRequest",
                                  "example_interfaces::srv::dds_::AddTwoInts_Request_"};
inline constexpr Channel replies{"rr/add_two_intsReply",
                                 "example_interfaces::srv::dds_::AddTwoInts_Response_"};

inline constexpr Channel type_requests{"rq/peers/driver/get_type_descriptionRequest",
                                       "type_description_interfaces::srv::dds_::GetTypeDescription_Request_"};
inline constexpr Channel type_replies{"rr/peers/driver/get_type_descriptionReply",
                                      "type_description_interfaces::srv::dds_::GetTypeDescription_Response_"};

/// What a node that describes its types announces for each. It knows only the one of `cmd_vel`.
inline const std::string type_hash = "RIHS01_" + std::string(64, '7');
inline constexpr const char* twist = "geometry_msgs/msg/Twist";
inline constexpr const char* vector3 = "geometry_msgs/msg/Vector3";
inline constexpr const char* unknown_type = "Type not currently in use\x1b[2J";
/// From type_description_interfaces/msg/FieldType.
inline constexpr std::uint8_t nested_id = 1;
inline constexpr std::uint8_t double_id = 11;

inline constexpr int lease_seconds = 4;

/// From Iron on, whose Gid has 16 bytes, the graph topic's endpoints announce their type hash.
inline std::string graph_user_data(std::size_t gid_size) {
  if (gid_size != sizeof(Guid)) return "";
  return "typehash=RIHS01_91a0593bacdcc50ea9bdcf849a938b128412cc1ea821245c663bcd26f83c295e;";
}

/// Each method up to `announce` is a command. Endpoints are made at their first use.
class Node {
 public:
  virtual ~Node() = default;

  virtual void talk(const std::string& text) = 0;
  virtual void listen() = 0;
  virtual void drive(double forward, double turn) = 0;
  /// Unless it `is_paired`, a server on Cyclone DDS announces no `serviceid`, like a plain DDS program.
  virtual void serve(bool is_paired) = 0;
  /// Half of a server, as a client knows it in the middle of discovery.
  virtual void open_answers() = 0;
  /// A client's two ends. `call` needs only the first.
  virtual void open_requests() = 0;
  virtual void open_replies() = 0;
  virtual void call(std::int64_t a, std::int64_t b) = 0;
  /// Serves `/their_echo`, and calls `/our_echo` with a text of that size. It is for the dialect whose
  /// fragments carry inline QoS.
  virtual void echo(std::size_t /*size*/) { throw std::logic_error{"only Fast DDS echoes"}; }
  /// Serves `get_type_description`, and has the topics that it opens later announce `type_hash`.
  virtual void describe() = 0;
  /// Publishes the graph message, with the node `/peers/NAME`.
  virtual void announce(const std::string& name) = 0;

  /// The endpoints that a test opens by name. The graph message does not list them.
  virtual Endpoints& endpoints() = 0;

  /// Handles and prints what has arrived.
  virtual void step() = 0;
  /// Whether its client could call, by its rmw's rule.
  virtual bool is_available() = 0;
  /// Whether its request writer has a reader.
  virtual bool can_request() = 0;
};

std::unique_ptr<Node> make_node(bool is_humble);

}  // namespace stand_in
