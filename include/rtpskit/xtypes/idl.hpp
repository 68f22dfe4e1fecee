#pragma once

// Prints a type as IDL 4.2, after all the types that it uses.

#include <boost/algorithm/string/case_conv.hpp>
#include <map>
#include <rtpskit/xtypes/spelling.hpp>

namespace rtpskit::xtypes {

namespace detail {

class IdlPrinter {
 public:
  static std::string print(const Type& type) {
    IdlPrinter printer;
    printer.reference_to(type);
    printer.enter({});
    return std::move(printer.text_);
  }

 private:
  using Path = std::vector<std::string>;
  enum class State : std::uint8_t { begun, declared, defined };

  // Names.

  static std::string escaped(const std::string& name) {
    // IDL 4.2 §7.2.4. A name collides with a keyword whatever its case.
    static constexpr std::string_view keywords =
        " abstract alias any attribute bitfield bitmask bitset boolean case char component connector const "
        "consumes context custom default double emits enum eventtype exception factory false finder fixed "
        "float "
        "getraises getter home import in inout int16 int32 int64 int8 interface local long manages map "
        "mirrorport module multiple native object octet oneway out port porttype primarykey private provides "
        "public publishes raises readonly sequence setraises setter short string struct supports switch true "
        "truncatable typedef typeid typename typeprefix uint16 uint32 uint64 uint8 union unsigned uses "
        "valuebase valuetype void wchar wstring ";
    const bool is_keyword = keywords.find(' ' + boost::to_lower_copy(name) + ' ') != std::string_view::npos;
    return is_keyword || name.starts_with('_') ? '_' + name : name;
  }

  static Path path_of(const std::string& name) {
    Path path;
    std::size_t start = 0;
    for (std::size_t end = 0; (end = name.find("::", start)) != std::string::npos; start = end + 2)
      path.push_back(escaped(name.substr(start, end - start)));
    path.push_back(escaped(name.substr(start)));
    return path;
  }

  static std::string absolute(const Path& path) {
    std::string name;
    for (const std::string& part : path) name += "::" + part;
    return name;
  }

  // Text.

  /// Closes and opens modules, until the text is within those.
  void enter(const Path& modules) {
    const auto common = static_cast<std::size_t>(std::ranges::mismatch(open_, modules).in1 - open_.begin());
    while (open_.size() > common) {
      open_.pop_back();
      add_line("};");
    }
    while (open_.size() < modules.size()) {
      add_line("module " + modules[open_.size()] + " {");
      open_.push_back(modules[open_.size()]);
    }
  }

  void add_line(const std::string& line) { text_ += std::string(2 * open_.size(), ' ') + line + '\n'; }

  void add(const Type& type, const std::vector<std::string>& lines) {
    Path modules = path_of(type.name);
    modules.pop_back();
    enter(modules);
    for (const std::string& line : lines) add_line(line);
  }

  // References. Each first adds the definitions that it needs.

  std::string reference_to(const Type& type) {
    if (!type.name.empty()) {
      define(type);
      return absolute(path_of(type.name));
    }
    const std::string bound = std::to_string(type.bound);
    if (type.kind == TypeKind::sequence)
      return "sequence<" + reference_to(*type.element) + (type.bound != 0 ? ", " + bound : "") + " >";
    if (type.kind == TypeKind::map) {
      const std::string key = reference_to(*type.key);
      return "map<" + key + ", " + reference_to(*type.element) + (type.bound != 0 ? ", " + bound : "") + " >";
    }
    if (type.kind != TypeKind::array)
      return keyword_of(type.kind) + (type.bound != 0 ? '<' + bound + '>' : "");
    // IDL spells an array only beside a name.
    const std::string name = "Array_" + std::to_string(++arrays_);
    const std::string line = "typedef " + declaration_of(type, name) + ';';
    enter({});
    add_line(line);
    return "::" + name;
  }

  std::string declaration_of(const Type& type, const std::string& name) {
    if (type.kind != TypeKind::array) return reference_to(type) + ' ' + name;
    std::string declaration = reference_to(*type.element) + ' ' + name;
    for (const std::uint32_t size : type.dimensions) declaration += '[' + std::to_string(size) + ']';
    return declaration;
  }

  // Definitions.

  void define(const Type& type) {
    const std::string name = path_of(type.name).back();
    const auto [known, is_new] = states_.try_emplace(&type, State::begun);
    if (is_new) {
      add(type, definition_of(type, name));
      known->second = State::defined;
    } else if (known->second == State::begun) {
      add(type, {(type.kind == TypeKind::union_ ? "union " : "struct ") + name + ';'});
      known->second = State::declared;
    }
  }

  std::vector<std::string> definition_of(const Type& type, const std::string& name) {
    if (type.kind == TypeKind::alias) return {"typedef " + declaration_of(*type.element, name) + ';'};
    if (type.kind == TypeKind::bitset) return bitset_definition(type, name);
    std::vector<std::string> lines{annotations_of(type) + head_of(type, name) + " {"};
    const std::span<const Member> members = own_members(type);
    const std::size_t inherited = type.members.size() - members.size();
    std::int64_t next = inherited > 0 ? std::int64_t{type.members[inherited - 1].id} + 1 : 0;
    if (type.kind == TypeKind::union_ && type.extensibility == Extensibility::mutable_)
      next = discriminator_id + 1;
    for (const Member& member : members) {
      const std::int64_t number = is_enumerated(type) ? member.value : std::int64_t{member.id};
      const std::string numbering = number != next ? numbering_of(type) + std::to_string(number) + ") " : "";
      if (is_enumerated(type)) {
        lines.push_back("  " + numbering + escaped(member.name) + (&member != &members.back() ? "," : ""));
      } else {
        lines.push_back("  " + labels_of(type, member) + numbering + annotations_of(member) +
                        declaration_of(*member.type, escaped(member.name)) + ';');
      }
      next = number + 1;
    }
    lines.emplace_back("};");
    return lines;
  }

  static std::vector<std::string> bitset_definition(const Type& type, const std::string& name) {
    std::vector<std::string> lines{"bitset " + name + " {"};
    std::int64_t next = 0;
    const auto pad_to = [&](std::int64_t position) {
      if (position > next) lines.push_back("  bitfield<" + std::to_string(position - next) + ">;");
    };
    for (const Member& field : type.members) {
      pad_to(field.value);
      lines.push_back("  bitfield<" + std::to_string(field.width) + ", " + keyword_of(field.type->kind) +
                      "> " + escaped(field.name) + ';');
      next = field.value + field.width;
    }
    pad_to(type.bound);
    lines.emplace_back("};");
    return lines;
  }

  std::string head_of(const Type& type, const std::string& name) {
    if (type.kind == TypeKind::structure)
      return "struct " + name + (type.base != nullptr ? " : " + reference_to(*type.base) : "");
    if (type.kind == TypeKind::union_)
      return "union " + name + " switch (" + reference_to(*type.discriminator) + ')';
    return (type.kind == TypeKind::bitmask ? "bitmask " : "enum ") + name;
  }

  static const char* numbering_of(const Type& type) {
    if (type.kind == TypeKind::bitmask) return "@position(";
    return type.kind == TypeKind::enumeration ? "@value(" : "@id(";
  }

  /// The extensibility is always stated, since generators differ in their default.
  static std::string annotations_of(const Type& type) {
    constexpr std::array extensibilities{"@final ", "@appendable ", "@mutable "};
    std::string text = extensibilities.at(static_cast<std::size_t>(type.extensibility));
    if (type.is_nested) text += "@nested ";
    if (is_enumerated(type) && type.bound != 32) text += "@bit_bound(" + std::to_string(type.bound) + ") ";
    return text;
  }

  static std::string annotations_of(const Member& member) {
    return std::string{member.is_key ? "@key " : ""} + (member.is_optional ? "@optional " : "") +
           (member.must_understand ? "@must_understand " : "") + (member.is_external ? "@external " : "");
  }

  static std::string labels_of(const Type& type, const Member& member) {
    std::string text;
    for (const std::int32_t label : member.labels)
      text += "case " + literal_of(without_aliases(*type.discriminator), label) + ": ";
    return member.is_default && type.kind == TypeKind::union_ ? text + "default: " : text;
  }

  static std::string literal_of(const Type& type, std::int32_t value) {
    const auto bits = static_cast<std::uint32_t>(value);
    if (type.kind == TypeKind::boolean) return value != 0 ? "TRUE" : "FALSE";
    if (type.kind == TypeKind::uint32) return std::to_string(bits);
    if (type.kind == TypeKind::char8)
      return "'\\" + std::to_string(bits / 64 % 4) + std::to_string(bits / 8 % 8) + std::to_string(bits % 8) +
             "'";
    const auto enumerator = std::ranges::find(type.members, value, &Member::value);
    if (type.kind != TypeKind::enumeration || enumerator == type.members.end()) return std::to_string(value);
    // An enumerator belongs to the module of its enum.
    Path path = path_of(type.name);
    path.back() = escaped(enumerator->name);
    return absolute(path);
  }

  std::string text_;
  Path open_;
  std::map<const Type*, State> states_;
  std::size_t arrays_ = 0;
};

}  // namespace detail

/// Returns IDL that defines the type, and all that it uses.
inline std::string to_idl(const Type& type) { return detail::IdlPrinter::print(type); }

}  // namespace rtpskit::xtypes
