#pragma once

// What nodes ask of ROS's command line. It is an interface, so that only a program that parses the command
// line needs the YAML library.

#include <rtpskit/ros2/logging/severity.hpp>
#include <rtpskit/ros2/names.hpp>
#include <rtpskit/ros2/namespace.hpp>
#include <string>
#include <vector>

namespace rtpskit::ros2::detail {

/// A parameter's value from the command line or a file.
struct ParameterOverride {
  /// A serialized `rcl_interfaces/msg/ParameterValue`, so that it takes the path of a value from the network.
  std::vector<std::uint8_t> payload;
  /// Where it was written, for error messages.
  std::string origin;
};

inline constexpr std::string_view root_enclave_entry = "enclave=/;";

class NodeArguments {
 public:
  /// Replaces the name and the namespace that a program gives its node, where a rule says so.
  virtual void remap_node(std::string_view& name, std::string_view& space) const = 0;
  /// Replaces a full name that the node with the full name `node` uses, where a rule says so.
  virtual Result<> remap(std::string_view node, Channel channel, Name& name) const = 0;
  /// Logs the values for that node which no parameter has taken, each once.
  virtual void log_unused(std::string_view node) const = 0;
  /// Null if none is given.
  virtual const ParameterOverride* parameter(std::string_view node, std::string_view name) const = 0;
  virtual Severity log_level(std::string_view logger) const = 0;

  /// The participant's user data.
  std::string enclave_entry{root_enclave_entry};
  bool logs_to_console = true;
  bool logs_to_rosout = true;

 protected:
  ~NodeArguments() = default;
};

/// `Arguments`, whose header a context does not include.
template <class T>
concept CommandLine = requires(const T& arguments) { arguments.for_nodes(); };

}  // namespace rtpskit::ros2::detail
