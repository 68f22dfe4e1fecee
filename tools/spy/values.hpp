#pragma once

#include <regex>
#include <rtpskit/xtypes/from_json.hpp>
#include <rtpskit/xtypes/to_json.hpp>
#include "console.hpp"

/// Reading the user's values, picking a field from a decoded sample, and showing values as text.
namespace rtpskit::spy {

/// It throws `std::invalid_argument`, with the place of the error.
inline Json parse_json(const std::string& text) {
  try {
    return Json::parse(text);
  } catch (const Json::exception& error) {
    // Its text starts with the exception's id, in brackets.
    const std::string_view cause = error.what();
    throw std::invalid_argument{fmt::format("JSON:{}", cause.substr(cause.find(' ')))};
  }
}

/// It throws `std::invalid_argument` for a value that the type cannot hold.
inline std::vector<std::uint8_t> payload_of(const xtypes::Type& type, const Json& value,
                                            Representation as = Representation::xcdr1) {
  std::vector<std::uint8_t> payload;
  if (const auto problem = xtypes::from_json(type, value, as, payload))
    throw std::invalid_argument{to_string(*problem)};
  return payload;
}

inline std::string no_field_note(const std::string& field, const xtypes::Type& type) {
  std::vector<std::string_view> names;
  for (const xtypes::Member& each : type.members) {
    if (each.type != nullptr) names.emplace_back(each.name);
  }
  return fmt::format("there is no field {}{}{}", field, names.empty() ? "" : "; the fields are ",
                     fmt::join(names, ", "));
}

struct NoSuchField : std::invalid_argument {
  using invalid_argument::invalid_argument;
};

/// Turns a path such as `points[2].x` into a JSON pointer. It throws if no sample of the type has that field.
inline Json::json_pointer pointer_to(const std::string& path, const xtypes::Type& root) {
  static const std::regex step{R"re(\.([\w$]+)|\[(\d{1,10})\]|\[(-?\d+)\]|\["(.*?)"\])re"};
  const auto refuse = [&](const std::string& cause) {
    throw std::invalid_argument{fmt::format("--field {}: {}", path, cause)};
  };
  Json::json_pointer pointer;
  const xtypes::Type* type = &xtypes::detail::without_aliases(root);
  std::size_t indexes = 0;
  std::smatch found;
  for (std::string rest = path.empty() ? "" : '.' + path; !rest.empty(); rest = found.suffix()) {
    if (!std::regex_search(rest, found, step, std::regex_constants::match_continuous))
      refuse("a path looks like pose.points[2].x");
    if (type->kind == xtypes::TypeKind::map) {
      // Only one of them has matched.
      pointer /= found.str(1) + found.str(2) + found.str(3) + found.str(4);
      type = &xtypes::detail::without_aliases(*type->element);
      continue;
    }
    if (!found[1].matched && !found[2].matched) refuse(fmt::format("there is no map before {}", found.str()));
    if (type->discriminator != nullptr && found.str(1) == xtypes::detail::discriminator_key) {
      pointer /= found.str(1);
      type = type->discriminator;
      continue;
    }
    if (found[2].matched) {
      if (type->element == nullptr)
        refuse(fmt::format("there is no array or sequence before {}", found.str()));
      pointer /= std::stoull(found[2]);
      if (++indexes < type->dimensions.size()) continue;
      indexes = 0;
      type = &xtypes::detail::without_aliases(*type->element);
      continue;
    }
    const auto member = std::ranges::find(type->members, found.str(1), &xtypes::Member::name);
    if (member == type->members.end() || member->type == nullptr)
      throw NoSuchField{fmt::format("--field {}: {}", path, no_field_note(found.str(1), *type))};
    pointer /= member->name;
    type = &xtypes::detail::without_aliases(*member->type);
  }
  return pointer;
}

inline bool has_field(const std::string& path, const xtypes::Type& root) try {
  pointer_to(path, root);
  return true;
} catch (const std::invalid_argument&) {
  return false;
}

/// One line of printable ASCII, as `{x: 1.5, name: "left"}`. A key has quotes unless it is an identifier,
/// since that of a map may be any text.
inline void append_text(const Json& value, std::string& text) {
  if (!value.is_structured()) {
    text += value.dump(-1, ' ', true, Json::error_handler_t::replace);
    return;
  }
  text += value.is_object() ? '{' : '[';
  for (auto item = value.begin(); item != value.end(); ++item) {
    if (item != value.begin()) text += ", ";
    if (value.is_object()) {
      const bool is_plain =
          xtypes::detail::is_idl_name(item.key(), false) || item.key() == xtypes::detail::discriminator_key;
      is_plain ? void(text += item.key()) : append_text(item.key(), text);
      text += ": ";
    }
    append_text(*item, text);
  }
  text += value.is_object() ? '}' : ']';
}

inline std::string value_text(const Json& value) {
  std::string text;
  append_text(value, text);
  return text;
}

}  // namespace rtpskit::spy
