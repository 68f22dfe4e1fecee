#pragma once

#include <rtpskit/ros2/parameters/parameter_client.hpp>
#include "awaiting.hpp"
#include "parameter_values.hpp"

namespace rtpskit::spy {

/// Lists, prints and sets the parameters of one ROS node. Each command returns whether it has succeeded.
class Param {
 public:
  explicit Param(Session& session)
      : session_{session}, node_name_{session.request.ros_name}, name_{session.request.parameter} {}

  bool list() {
    std::optional<Result<std::vector<std::string>>> names;
    if (!connect() || !await(client_->list(reply_timeout(session_), keeping(names)), names)) return false;
    std::ranges::sort(**names);
    if (session_.request.json) {
      print_json({{"node", node_name_}, {"names", **names}});
    } else {
      for (const std::string& name : **names) print_line(printable(name));
    }
    return true;
  }

  bool get() {
    std::optional<Result<ros2::ParameterValue>> value;
    if (!connect() || !await(client_->get(name_, reply_timeout(session_), keeping(value)), value))
      return false;
    if (*value) {
      print(**value);
    } else {
      print_note(fmt::format("Node {} has no value for a parameter {}.", node_name_, printable(name_)));
    }
    return static_cast<bool>(*value);
  }

  /// ROS refuses `1` for a double, so the declared type is asked for first.
  bool set() {
    std::optional<Result<ros2::ParameterDescription>> declared;
    if (!connect() || !await(client_->describe(name_, reply_timeout(session_), keeping(declared)), declared))
      return false;
    const bool has_type = *declared && !(*declared)->dynamic_typing;
    const ros2::ParameterValue value = parameter_value_of(
        session_.request.sample, has_type ? (*declared)->type : ros2::ParameterType::not_set);
    std::optional<Result<ros2::SetResult>> answer;
    if (!await(client_->set(name_, value, reply_timeout(session_), keeping(answer)), answer)) return false;
    const auto& [successful, reason] = **answer;
    if (successful) {
      print(value);
    } else {
      print_note(fmt::format("Node {} refuses to set {}: {}", node_name_, printable(name_),
                             reason.empty() ? "it gives no reason" : printable(reason)));
    }
    return successful;
  }

 private:
  template <class Value>
  static std::function<void(const Result<Value>&)> keeping(std::optional<Result<Value>>& outcome) {
    return [&outcome](const Result<Value>& result) { outcome.emplace(result); };
  }

  bool connect() {
    const auto service =
        await_server(session_, node_name_ + "/get_parameters", ClientsAndServers::Kind::service,
                     [this](const Graph& graph) { return absence_notes(graph); });
    if (!service) return false;
    client_.emplace(node_, node_name_);
    return await_match(session_, *service, [this] { return client_->is_available(); });
  }

  Notes absence_notes(const Graph& graph) const {
    std::set<std::string> names;
    for (const auto& [prefix, participant] : graph.participants()) {
      for (const ros2::NodeInfo& node : session_.nodes.of(prefix)) names.insert(printable(node.full_name));
    }
    if (names.contains(node_name_)) return {fmt::format("Node {} has no parameter services.", node_name_)};
    Notes notes{fmt::format("There is no node {}.", node_name_)};
    if (!names.empty()) notes.push_back(fmt::format("The nodes are: {}", fmt::join(names, ", ")));
    return notes;
  }

  /// After true, `outcome` has a value or `parameter_not_set`.
  template <class Value>
  bool await(const Result<>& started, const std::optional<Result<Value>>& outcome) {
    if (!started) throw std::runtime_error{to_string(started.error())};
    if (!await_reply(session_, node_name_, outcome, [this] { return client_->is_available(); })) {
      client_->cancel();
      return false;
    }
    if (!*outcome && outcome->error() != Error::parameter_not_set)
      throw std::runtime_error{to_string(outcome->error())};
    return true;
  }

  void print(const ros2::ParameterValue& value) const {
    if (!session_.request.json) return print_line(value_text(parameter_json(value)));
    print_json({{"node", node_name_},
                {"name", name_},
                {"type", parameter_type_name(ros2::detail::type_of(value))},
                {"value", parameter_json(value)}});
  }

  Session& session_;
  const std::string& node_name_;
  const std::string& name_;
  UnlistedNode node_{session_.node};
  std::optional<ros2::ParameterClient<>> client_;
};

inline int param(Session& session) {
  Param command{session};
  const std::string& verb = session.request.verb;
  return (verb == "list" ? command.list() : verb == "get" ? command.get() : command.set()) ? 0 : 1;
}

}  // namespace rtpskit::spy
