#pragma once

// Reads the fields in ROS's `.msg` files. Constants and default values take no bytes in a
// sample, so they are passed over.

#include <boost/algorithm/string/split.hpp>
#include <filesystem>
#include <fstream>
#include <regex>
#include "ros_description.hpp"

namespace rtpskit::spy {

class MsgFiles {
 public:
  /// Each of `files` is a `PACKAGE/msg/NAME.msg`, and the first of a name counts. `prefixes` lists
  /// installations of ROS, as `AMENT_PREFIX_PATH` does.
  MsgFiles(const std::vector<std::filesystem::path>& files, const std::string& prefixes) {
    for (const Path& file : files)
      files_.emplace(file.parent_path().parent_path().filename() / "msg" / file.stem(), file);
    boost::split(prefixes_, prefixes, [](char c) { return c == ':'; });
    std::erase(prefixes_, "");
  }

  /// For a name such as `std_msgs/msg/Header`. It throws `UnusableRosType`.
  std::shared_ptr<const xtypes::Type> type_named(const std::string& name) const {
    return RosTypeBuilder::build(name,
                                 [this](const std::string& each) { return fields_in(file_for(each), each); });
  }

 private:
  using Path = std::filesystem::path;

  /// The builder has checked the name, so it leads nowhere else.
  Path file_for(const std::string& name) const {
    if (const auto given = files_.find(name); given != files_.end()) return given->second;
    for (const std::string& prefix : prefixes_) {
      Path installed = Path{prefix} / "share" / (name + ".msg");
      if (std::error_code unreadable; std::filesystem::is_regular_file(installed, unreadable))
        return installed;
    }
    throw UnusableRosType{fmt::format("neither --types nor AMENT_PREFIX_PATH has {}.msg", name)};
  }

  static std::vector<RosField> fields_in(const Path& path, const std::string& type_name) {
    std::ifstream file{path};
    std::vector<RosField> fields;
    std::string line;
    for (std::size_t number = 1; std::getline(file, line); ++number) {
      line = line.substr(0, line.find('#'));
      std::string type;
      std::string name;
      std::string next;
      std::istringstream{line} >> type >> name >> next;
      if (type.empty() || name.find('=') != std::string::npos || next.starts_with('=')) continue;
      const std::optional<RosFieldType> parsed = parse_type(type, type_name.substr(0, type_name.find('/')));
      if (!parsed || !xtypes::detail::is_idl_name(name, false)) {
        throw UnusableRosType{printable(fmt::format("{}:{}: expected a type and a name, not \"{}\"",
                                                    path.string(), number, line.substr(0, 100)))};
      }
      fields.push_back({name, *parsed});
    }
    if (!file.eof()) throw UnusableRosType{"cannot read " + printable(path.string())};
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

  /// By the name of their type.
  std::map<std::string, Path> files_;
  std::vector<std::string> prefixes_;
};

}  // namespace rtpskit::spy
