#pragma once

#include <initializer_list>
#include <optional>
#include <rtpskit/core/bounded.hpp>
#include <rtpskit/core/bytes.hpp>
#include <rtpskit/core/result.hpp>
#include <rtpskit/ros2/namespace.hpp>

// ROS names, and what DDS calls them. Nothing here allocates.

namespace rtpskit::ros2 {

/// The longest full name. ROS keeps 8 of DDS's 255 bytes for its prefixes.
inline constexpr std::size_t max_full_name_size = 247;

/// Room for any name, with its prefix and suffix.
using Name = BoundedString<max_full_name_size + 9>;

/// What a DDS topic carries.
enum class Channel : std::uint8_t {
  topic,    ///< The messages of a ROS topic.
  request,  ///< The requests of a service.
  reply,    ///< The replies of a service.
};

namespace detail {

/// As `substr`, which would link exception support and the allocator into firmware.
constexpr std::string_view slice(std::string_view text, std::size_t from, std::size_t to = unlimited) {
  from = std::min(from, text.size());
  return {text.data() + from, std::clamp(to, from, text.size()) - from};
}

/// Returns false if the pieces do not fit. None may be a part of `name`.
constexpr bool append(Name& name, std::initializer_list<std::string_view> pieces) {
  for (const std::string_view piece : pieces) {
    const std::size_t start = name.size();
    if (!name.resize(start + piece.size())) return false;
    std::char_traits<char>::copy(name.data() + start, piece.data(), piece.size());
  }
  return true;
}

/// Returns the two joined. What does not fit is cut off, and the rest is then too long for any ROS name.
constexpr Name concatenated(std::string_view first, std::string_view second) {
  Name name;
  append(name, {slice(first, 0, Name::max_size())});
  append(name, {slice(second, 0, Name::max_size() - name.size())});
  return name;
}

constexpr bool is_identifier(std::string_view text) {
  for (const char c : text) {
    const bool is_letter = (c >= 'a' && c <= 'z') || (c >= 'A' && c <= 'Z');
    if (!is_letter && c != '_' && (c < '0' || c > '9')) return false;
  }
  return !text.empty() && text.front() > '9';
}

/// Removes and returns what comes before the first `separator`, and removes that too.
constexpr std::string_view pop_part(std::string_view& text, char separator) {
  const std::string_view part = slice(text, 0, position_of(separator, text));
  text = slice(text, part.size() + 1);
  return part;
}

struct Affixes {
  std::string_view prefix;
  std::string_view suffix;
};

constexpr Affixes affixes_of(Channel channel) {
  if (channel == Channel::topic) return {"rt", ""};
  return channel == Channel::request ? Affixes{"rq", "Request"} : Affixes{"rr", "Reply"};
}

}  // namespace detail

/// Returns whether `name` is a valid absolute name of a node, topic or service, such as `/robot/cmd_vel`.
constexpr bool is_full_name(std::string_view name) {
  if (!name.starts_with('/') || name.ends_with('/') || name.size() > max_full_name_size) return false;
  for (name.remove_prefix(1); !name.empty();) {
    if (!detail::is_identifier(detail::pop_part(name, '/'))) return false;
  }
  return true;
}

namespace detail {

/// These two take a node's full name apart.
constexpr std::string_view base_name_of(std::string_view node) {
  std::size_t start = node.size();
  while (start > 0 && node[start - 1] != '/') --start;
  return detail::slice(node, start);
}

constexpr std::string_view namespace_of(std::string_view node) {
  const std::size_t with_slash = node.size() - base_name_of(node).size();
  return detail::slice(node, 0, with_slash > 1 ? with_slash - 1 : with_slash);
}

}  // namespace detail

/// Joins a node's namespace and name into `full`, or fails with `invalid_node_name`. As in ROS, the namespace
/// may be empty or lack its first slash.
constexpr Result<> full_node_name(std::string_view name, std::string_view space, Name& full) {
  using namespace std::string_view_literals;
  if (space.starts_with('/')) space.remove_prefix(1);
  (void)full.resize(0);
  const bool fits = detail::append(full, {"/"sv, space, space.empty() ? ""sv : "/"sv, name});
  return fits && detail::is_identifier(name) && is_full_name(full) ? Error::none : Error::invalid_node_name;
}

/// Sets `full` to the name that the node with the full name `node` means by `name`, or fails with
/// `invalid_ros_name`. `name` may be absolute, relative to the node's namespace or private (`~/x`), and may
/// hold `{node}`, `{ns}` or `{namespace}`.
constexpr Result<> expand(std::string_view name, std::string_view node, Name& full) {
  using detail::append;
  using namespace std::string_view_literals;
  const std::string_view space = detail::namespace_of(node);
  (void)full.resize(0);
  bool is_valid = !name.empty();

  if (name.starts_with('~')) {
    name.remove_prefix(1);
    is_valid = (name.empty() || name.starts_with('/')) && append(full, {node});
  } else if (!name.starts_with('/') && !name.starts_with("{ns}"sv) && !name.starts_with("{namespace}"sv)) {
    is_valid = is_valid && append(full, {space, space.size() == 1 ? ""sv : "/"sv});
  }
  while (is_valid && detail::has_char(name, '{')) {
    is_valid = append(full, {detail::pop_part(name, '{')}) && detail::has_char(name, '}');
    const std::string_view key = detail::pop_part(name, '}');
    const bool is_node = key == "node"sv;
    is_valid = is_valid && (is_node || key == "ns"sv || key == "namespace"sv) &&
               append(full, {is_node ? detail::base_name_of(node) : space});
  }
  return is_valid && append(full, {name}) && is_full_name(full) ? Error::none : Error::invalid_ros_name;
}

/// Turns a valid full name into its DDS topic: `/chatter` into `rt/chatter`.
constexpr void to_dds_topic(Name& name, Channel channel) {
  const auto [prefix, suffix] = detail::affixes_of(channel);
  Name topic;
  if (detail::append(topic, {prefix, name, suffix})) name = topic;
}

/// What a DDS topic is in ROS.
struct RosTopic {
  /// The full name of the topic or service.
  std::string_view name;
  /// What the DDS topic carries.
  Channel channel;
};

/// Returns what a DDS topic is in ROS, or nothing if ROS could not have made it. The result borrows the text.
constexpr std::optional<RosTopic> ros_topic_of(std::string_view dds_topic) {
  for (const Channel channel : {Channel::topic, Channel::request, Channel::reply}) {
    const auto [prefix, suffix] = detail::affixes_of(channel);
    if (!dds_topic.starts_with(prefix) || !dds_topic.ends_with(suffix)) continue;
    const std::string_view name = detail::slice(dds_topic, prefix.size(), dds_topic.size() - suffix.size());
    if (is_full_name(name)) return RosTopic{name, channel};
  }
  return std::nullopt;
}

/// Returns `std_msgs::msg::dds_::String_` for `std_msgs/msg/String`, or `invalid_ros_type`.
constexpr Result<Name> dds_type_of(std::string_view ros_type) {
  const std::string_view package = detail::pop_part(ros_type, '/');
  const std::string_view kind = detail::pop_part(ros_type, '/');
  Name name;
  if (detail::is_identifier(package) && detail::is_identifier(kind) && detail::is_identifier(ros_type) &&
      detail::append(name, {package, "::", kind, "::dds_::", ros_type, "_"}))
    return name;
  return Error::invalid_ros_type;
}

/// Returns `std_msgs/msg/String` for `std_msgs::msg::dds_::String_`, or `invalid_ros_type`.
constexpr Result<Name> ros_type_of(std::string_view dds_type) {
  std::array<std::string_view, 7> parts;
  std::string_view rest = dds_type;
  for (std::string_view& part : parts) part = detail::pop_part(rest, ':');
  Name name;
  if (!detail::append(name, {parts[0], "/", parts[2], "/", detail::slice(parts[6], 0, parts[6].size() - 1)}))
    return Error::invalid_ros_type;
  const Result<Name> again = dds_type_of(name);
  if (again && again->view() == dds_type) return name;
  return Error::invalid_ros_type;
}

namespace detail {

/// User data for a reader that only looks, and knows no type hash. ROS warns of an endpoint without any user
/// data. rtpskit's clients and services send such a reader all that they write, if it is best-effort.
inline constexpr std::string_view observer_user_data = "observer=1;";

/// The value for a key in user data of the form `key=value;key=value;`. Empty if there is none.
inline std::string_view user_data_value(ByteView user_data, std::string_view key) {
  std::string_view rest{reinterpret_cast<const char*>(user_data.data()), user_data.size()};
  while (!rest.empty()) {
    std::string_view pair = detail::pop_part(rest, ';');
    if (detail::pop_part(pair, '=') == key) return pair;
  }
  return {};
}

}  // namespace detail
}  // namespace rtpskit::ros2
