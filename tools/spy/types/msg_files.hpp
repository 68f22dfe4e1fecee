#pragma once

// Reads the fields in ROS's `.msg`, `.srv` and `.action` files. Constants and default values take no bytes in
// a sample, so they are passed over.

#include <boost/algorithm/string/split.hpp>
#include <filesystem>
#include <fstream>
#include <regex>
#include "ros_description.hpp"

namespace rtpskit::spy {

class MsgFiles {
 public:
  /// Each of `files` is a `PACKAGE/KIND/NAME.KIND`, and the first of a name counts. `prefixes` lists
  /// installations of ROS, as `AMENT_PREFIX_PATH` does.
  MsgFiles(const std::vector<std::filesystem::path>& files, const std::string& prefixes) {
    for (const Path& file : files)
      files_.emplace(
          file.parent_path().parent_path().filename() / file.parent_path().filename() / file.filename(),
          file);
    boost::split(prefixes_, prefixes, [](char c) { return c == ':'; });
    std::erase(prefixes_, "");
  }

  /// For a name such as `std_msgs/msg/Header` or `std_srvs/srv/Trigger_Request`. It throws `UnusableRosType`.
  std::shared_ptr<const xtypes::Type> type_named(const std::string& name) const {
    return RosTypeBuilder::build(name, [this](const std::string& each) { return fields_of(each); });
  }

 private:
  using Path = std::filesystem::path;

  /// A message that is one of the sections of a file, between lines of `---`.
  struct Section {
    std::string_view kind;
    std::string_view suffix;
    std::size_t index;
  };
  static constexpr std::array<Section, 6> sections{{{"msg", "", 0},
                                                    {"srv", "_Request", 0},
                                                    {"srv", "_Response", 1},
                                                    {"action", "_Goal", 0},
                                                    {"action", "_Result", 1},
                                                    {"action", "_Feedback", 2}}};
  static constexpr std::string_view uuid_type = "unique_identifier_msgs/msg/UUID";

  /// The builder has checked the name, so it leads nowhere else.
  std::vector<RosField> fields_of(const std::string& name) const {
    const auto id_of = [](std::string_view type) {
      return ros_primitive_with(&RosPrimitive::name, type)->type_id;
    };
    // Every action uses this type, and a workspace does not have its file.
    if (name == uuid_type)
      return {{"uuid", {static_cast<std::uint8_t>(id_of("uint8") + RosFieldType::array), 16}}};
    const std::string kind = Path{name}.parent_path().filename();
    const auto stem_before = [&](std::string_view suffix) {
      return name.ends_with(suffix) ? name.substr(0, name.size() - suffix.size()) : "";
    };
    if (kind == "action") {
      // ROS derives these from an action. They are the ones on the wire that hold the user's fields.
      const auto nested = [](const char* field, std::string type) {
        return RosField{field, {.type_id = RosFieldType::nested, .nested_type_name = std::move(type)}};
      };
      const RosField goal_id = nested("goal_id", std::string{uuid_type});
      if (const std::string action = stem_before("_SendGoal_Request"); !action.empty())
        return {goal_id, nested("goal", action + "_Goal")};
      if (const std::string action = stem_before("_GetResult_Response"); !action.empty())
        return {{"status", {id_of("int8")}}, nested("result", action + "_Result")};
      if (const std::string action = stem_before("_FeedbackMessage"); !action.empty())
        return {goal_id, nested("feedback", action + "_Feedback")};
    }
    for (const Section& section : sections) {
      if (const std::string stem = stem_before(section.suffix); section.kind == kind && !stem.empty())
        return fields_in(file_for(fmt::format("{}.{}", stem, kind)), section, name);
    }
    throw UnusableRosType{"no .msg, .srv or .action file defines " + name};
  }

  Path file_for(const std::string& name) const {
    if (const auto given = files_.find(name); given != files_.end()) return given->second;
    for (const std::string& prefix : prefixes_) {
      Path installed = Path{prefix} / "share" / name;
      if (std::error_code unreadable; std::filesystem::is_regular_file(installed, unreadable))
        return installed;
    }
    throw UnusableRosType{"neither --types nor AMENT_PREFIX_PATH has " + name};
  }

  static std::vector<RosField> fields_in(const Path& path, const Section& section,
                                         const std::string& type_name) {
    std::ifstream file{path};
    std::vector<RosField> fields;
    std::string line;
    std::size_t separators = 0;
    for (std::size_t number = 1; std::getline(file, line); ++number) {
      line = line.substr(0, line.find('#'));
      std::string type;
      std::string name;
      std::string next;
      std::istringstream{line} >> type >> name >> next;
      const bool is_separator = type == "---" && section.kind != "msg";
      if (is_separator) ++separators;
      if (is_separator || separators != section.index) continue;
      if (type.empty() || name.find('=') != std::string::npos || next.starts_with('=')) continue;
      const std::optional<RosFieldType> parsed = parse_type(type, type_name.substr(0, type_name.find('/')));
      if (!parsed || !xtypes::detail::is_idl_name(name, false)) {
        throw UnusableRosType{printable(fmt::format("{}:{}: expected a type and a name, not \"{}\"",
                                                    path.string(), number, line.substr(0, 100)))};
      }
      fields.push_back({name, *parsed});
    }
    if (!file.eof()) throw UnusableRosType{"cannot read " + printable(path.string())};
    const auto is_alike = [&](const Section& each) { return each.kind == section.kind; };
    if (const auto wanted = static_cast<std::size_t>(std::ranges::count_if(sections, is_alike));
        separators + 1 != wanted) {
      throw UnusableRosType{printable(fmt::format("{}: expected {} sections with --- between them, not {}",
                                                  path.string(), wanted, separators + 1))};
    }
    return fields;
  }

  /// Such as `float64[3]`, `string<=8[<=2]` or `std_msgs/Header`. A message without a package is of its
  /// user's.
  static std::optional<RosFieldType> parse_type(const std::string& text, const std::string& own_package) {
    using enum RosFieldType::Id;
    static const std::regex form{
        R"((?:(?:(\w+)/(?:msg/)?)?([A-Z]\w*)|(w?string)<=(\d{1,10})|([a-z0-9]+))(\[(?:(<=)?(\d{1,10}))?\])?)"};
    enum : std::size_t {
      package = 1,
      message,
      string_kind,
      string_bound,
      primitive,
      brackets,
      is_bound,
      size
    };
    std::smatch parts;
    if (text.size() > max_ros_name_size || !std::regex_match(text, parts, form)) return std::nullopt;
    RosFieldType type;
    if (parts[message].matched) {
      type = {
          .type_id = nested,
          .nested_type_name = fmt::format(
              "{}/msg/{}", parts[package].matched ? parts.str(package) : own_package, parts.str(message))};
    } else if (parts[string_kind].matched) {
      type = {.type_id = parts[string_kind] == "string" ? bounded_string : bounded_wstring,
              .string_capacity = std::stoull(parts[string_bound])};
    } else if (parts[primitive] == "wstring") {
      type.type_id = wstring;
    } else if (const RosPrimitive* known = ros_primitive_with(&RosPrimitive::name, parts.str(primitive))) {
      type.type_id = known->type_id;
    } else {
      return std::nullopt;
    }
    if (parts[size].matched) {
      type.capacity = std::stoull(parts[size]);
      type.type_id += parts[is_bound].matched ? bounded_sequence : array;
    } else if (parts[brackets].matched) {
      type.type_id += unbounded_sequence;
    }
    return type;
  }

  /// By their path from the package on, as `std_msgs/msg/Header.msg`.
  std::map<std::string, Path> files_;
  std::vector<std::string> prefixes_;
};

}  // namespace rtpskit::spy
