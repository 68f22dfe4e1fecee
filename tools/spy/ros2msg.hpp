#pragma once

#include <fmt/format.h>
#include <regex>
#include "types/ros_description.hpp"

namespace rtpskit::spy {

/// Prints a type in MCAP's encoding `ros2msg`: its `.msg` text, and then that of each type that it uses.
class Ros2MsgPrinter {
 public:
  /// Empty if a `.msg` file cannot describe the type's payloads.
  static std::optional<std::string> print(const xtypes::Type& root) {
    Ros2MsgPrinter printer{xtypes::detail::without_aliases(root)};
    std::string text;
    for (std::size_t index = 0; index < printer.structs_.size(); ++index) {
      const xtypes::Type& type = *printer.structs_[index];
      if (type.kind != Kind::structure || type.extensibility != Extensibility::final) return std::nullopt;
      if (index > 0) text += fmt::format("{:=>80}\nMSG: {}\n", "", name_of(type));
      for (const xtypes::Member& member : type.members) {
        const std::string spelling = printer.spelling_of(xtypes::detail::without_aliases(*member.type));
        if (spelling.empty() || member.is_optional) return std::nullopt;
        text += fmt::format("{} {}\n", spelling, member.name);
      }
    }
    return text;
  }

 private:
  using Kind = xtypes::TypeKind;

  explicit Ros2MsgPrinter(const xtypes::Type& root) : structs_{&root} {}

  /// `std_msgs/Header` for `std_msgs::msg::dds_::Header_` or `std_msgs::msg::Header`, and otherwise empty.
  static std::string name_of(const xtypes::Type& type) {
    static const std::regex form{R"((\w+)::(?:msg|srv|action)::(?:dds_::(\w+)_|(\w+)))"};
    return std::regex_replace(type.name, form, "$1/$2$3", std::regex_constants::format_no_copy);
  }

  /// Empty where there is none.
  std::string spelling_of(const xtypes::Type& type) {
    if (type.kind != Kind::array && type.kind != Kind::sequence) return element_spelling_of(type);
    const std::string element = element_spelling_of(xtypes::detail::without_aliases(*type.element));
    if (element.empty() || type.dimensions.size() > 1) return "";
    if (type.kind == Kind::array) return fmt::format("{}[{}]", element, type.dimensions.front());
    return type.bound != 0 ? fmt::format("{}[<={}]", element, type.bound) : element + "[]";
  }

  std::string element_spelling_of(const xtypes::Type& type) {
    if (type.kind == Kind::structure) {
      if (std::ranges::count(structs_, &type) == 0) structs_.push_back(&type);
      return name_of(type);
    }
    if (type.kind == Kind::string8 && type.bound != 0) return fmt::format("string<={}", type.bound);
    const RosPrimitive* primitive = ros_primitive_with(&RosPrimitive::kind, type.kind);
    return primitive != nullptr ? std::string{primitive->name} : "";
  }

  std::vector<const xtypes::Type*> structs_;
};

}  // namespace rtpskit::spy
