#pragma once

// ROS's command line: what stands between `--ros-args` and `--`. A program that includes this header links
// yaml-cpp.

#include <strings.h>
#include <memory>
#include <rtpskit/ros2/arguments/parameter_overrides.hpp>
#include <rtpskit/ros2/namespace.hpp>
#include <span>

namespace rtpskit::ros2 {

namespace detail {

class ParsedArguments final : public NodeArguments {
 public:
  explicit ParsedArguments(std::span<const std::string> words) {
    bool is_for_ros = false;
    while (!words.empty()) {
      const std::string& word = words.front();
      words = words.subspan(1);
      if (word == "--ros-args" || (is_for_ros && word == "--")) {
        is_for_ros = word != "--";
      } else if (!is_for_ros) {
        if (remaining.empty() || !take_bare_rule(word)) keep(word);
      } else if (!take_switch(word)) {
        take_option(word, words.empty() ? nullptr : &words.front());
        words = words.subspan(1);
      }
    }
  }

  /// As in ROS, the first rule that applies counts, and a rule for the namespace sees the new name.
  void remap_node(std::string_view& name, std::string_view& space) const override {
    if (const RemapRule* rule = first_rule(Target::node_name, name)) name = rule->to;
    if (const RemapRule* rule = first_rule(Target::node_namespace, name)) space = rule->to;
  }

  Result<> remap(std::string_view node, Channel channel, Name& name) const override {
    const Target target = channel == Channel::topic ? Target::topics : Target::services;
    for (const RemapRule& rule : rules_) {
      Name from;
      if (rule.applies(target, base_name_of(node)) && expand(rule.from, node, from) && from == name)
        return expand(rule.to, node, name);
    }
    return {};
  }

  const ParameterOverride* parameter(std::string_view node, std::string_view name) const override {
    return parameters_.find(node, name);
  }

  void log_unused(std::string_view node) const override { parameters_.log_unused(node); }

  /// A logger without a level of its own has that of its nearest ancestor.
  Severity log_level(std::string_view logger) const override {
    for (;;) {
      if (const auto found = levels_.find(logger); found != levels_.end()) return found->second;
      const std::size_t dot = logger.rfind('.');
      logger = logger.substr(0, dot != std::string_view::npos ? dot : 0);
    }
  }

  std::vector<std::string> remaining;

 private:
  using Target = RemapRule::Target;

  const RemapRule* first_rule(Target target, std::string_view node_name) const {
    const auto found =
        std::ranges::find_if(rules_, [&](const auto& rule) { return rule.applies(target, node_name); });
    return found != rules_.end() ? &*found : nullptr;
  }

  void keep(const std::string& word) {
    remaining.push_back(word);
    if (word != "--params-file" && word.find(":=") == std::string::npos) return;
    log(LogLevel::warning,
        [&] { return printable(word) + " is left to the program, since it does not follow --ros-args"; });
  }

  /// ROS still obeys a remapping rule outside `--ros-args`. Returns false unless `word` is one.
  bool take_bare_rule(const std::string& word) {
    try {
      rules_.emplace_back(word);
    } catch (const std::invalid_argument&) {
      return false;
    }
    log(LogLevel::warning,
        [&] { return "the rule " + word + " is obeyed, but belongs after --ros-args -r"; });
    return true;
  }

  /// Returns false unless `word` is a flag without a value. The external library is what writes ROS's log
  /// files.
  bool take_switch(std::string_view word) {
    const bool is_on = word.starts_with("--enable-");
    if (!is_on && !word.starts_with("--disable-")) return false;
    const std::string_view subject = word.substr(word.find('-', 2) + 1);
    if (subject == "rosout-logs") logs_to_rosout = is_on;
    if (subject == "stdout-logs") logs_to_console = is_on;
    return subject == "rosout-logs" || subject == "stdout-logs" || subject == "external-lib-logs";
  }

  void take_option(const std::string& flag, const std::string* value) {
    constexpr std::array<std::string_view, 10> flags{
        "-r",          "--remap", "-p",        "--param",           "--params-file",
        "--log-level", "-e",      "--enclave", "--log-config-file", "--log-file-name"};
    if (std::ranges::count(flags, flag) == 0) {
      throw std::invalid_argument{
          '"' + printable(flag) +
          "\" is no ROS argument: a rule follows -r, a parameter follows -p, and -- ends "
          "the ROS arguments"};
    }
    if (value == nullptr) throw std::invalid_argument{flag + " needs a value"};
    if (flag == "--params-file") return parameters_.add_file(*value);
    try {
      if (flag == "-r" || flag == "--remap") rules_.emplace_back(*value);
      if (flag == "-p" || flag == "--param") parameters_.add_assignment(*value);
      if (flag == "--log-level") set_log_level(*value);
      if (flag == "-e" || flag == "--enclave") set_enclave(*value);
    } catch (const std::invalid_argument& error) {
      throw std::invalid_argument{flag + ' ' + printable(*value) + ": " + error.what()};
    }
  }

  void set_log_level(const std::string& text) {
    const std::size_t sign = text.find(":=");
    const std::string level = sign != std::string::npos ? text.substr(sign + 2) : text;
    const auto* const found = std::ranges::find_if(
        severity_names, [&](std::string_view name) { return ::strcasecmp(level.c_str(), name.data()) == 0; });
    if (found == severity_names.end())
      throw std::invalid_argument{"the level must be debug, info, warn, error or fatal"};
    levels_[sign != std::string::npos ? text.substr(0, sign) : ""] =
        static_cast<Severity>(10 * (1 + found - severity_names.begin()));
  }

  void set_enclave(const std::string& path) {
    if (path != "/" && !is_full_name(path))
      throw std::invalid_argument{"an enclave is named like /robot/arm"};
    enclave_entry = "enclave=" + path + ';';
  }

  std::vector<RemapRule> rules_;
  ParameterOverrides parameters_;
  /// The empty name is the root of all loggers.
  std::map<std::string, Severity, std::less<>> levels_{{"", Severity::info}};
};

}  // namespace detail

/// A program's command line, as `ros2 run` and launch files write it. Give it to a `Context`, whose nodes
/// then obey its remapping rules, parameter values and log levels.
class Arguments {
 public:
  /// Parses the arguments of `main`, and reads the files that they name. Throws `std::invalid_argument`,
  /// which names the argument or the file and line, and the cause.
  Arguments(int argc, const char* const* argv) : Arguments{std::vector<std::string>(argv, argv + argc)} {}

  /// The same, for words from elsewhere.
  explicit Arguments(const std::vector<std::string>& words)
      : parsed_{std::make_shared<const detail::ParsedArguments>(words)} {}

  /// Returns the words that are not ROS's, in their order. The first is the program's name.
  const std::vector<std::string>& remaining() const { return parsed_->remaining; }

  /// @cond INTERNAL
  std::shared_ptr<const detail::NodeArguments> for_nodes() const { return parsed_; }
  /// @endcond

 private:
  std::shared_ptr<const detail::ParsedArguments> parsed_;
};

}  // namespace rtpskit::ros2
