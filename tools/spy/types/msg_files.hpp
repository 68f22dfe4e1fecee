#pragma once

// Finds ROS's `.msg` files, and reads the fields in them. Constants and default values take no bytes in a
// sample, so they are passed over.

#include <boost/algorithm/string/split.hpp>
#include <filesystem>
#include <fstream>
#include <regex>
#include "ros_description.hpp"

namespace rtpskit::spy {

class MsgFiles {
 public:
  /// Each of `paths` is a `.msg` file, or a folder with packages at any depth; one that has no such file is a
  /// `std::invalid_argument`. `prefixes` lists installations of ROS, as `AMENT_PREFIX_PATH` does.
  MsgFiles(const std::vector<std::string>& paths, const std::string& prefixes) {
    for (const std::string& path : paths) {
      if (add_all_in(path) == 0)
        throw std::invalid_argument{fmt::format("--types {}: no PACKAGE/msg/NAME.msg is there", path)};
    }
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

  std::size_t add_all_in(const std::string& given) {
    namespace fs = std::filesystem;
    std::error_code error;
    const Path path = fs::absolute(given, error).lexically_normal();
    // A package's other messages come with any one, which may use them.
    const bool is_msg_file = path.extension() == ".msg" && fs::is_regular_file(path, error);
    std::set<Path> found;
    for (fs::recursive_directory_iterator at{is_msg_file ? path.parent_path() : path,
                                             fs::directory_options::skip_permission_denied, error};
         !error && at != fs::end(at); at.increment(error)) {
      if (at->path().extension() == ".msg" && at->path().parent_path().filename() == "msg")
        found.insert(at->path());
    }
    if (error) throw std::invalid_argument{fmt::format("--types {}: {}", given, error.message())};
    for (const Path& file : found) {
      const Path package = file.parent_path().parent_path().filename();
      files_.emplace(package / "msg" / file.stem(), file);
    }
    return found.size();
  }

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
