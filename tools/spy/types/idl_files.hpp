#pragma once

// The types of the user's `.idl` files, from the JSON that `rtpskit-gen --json` prints.

#include <deque>
#include <rtpskit/xtypes/type.hpp>
#include "generator.hpp"

namespace rtpskit::spy {

class IdlFiles {
 public:
  /// `arguments` are the generator's; without any it is not run. A fault in the IDL is printed with its
  /// place, and is a `std::invalid_argument`.
  explicit IdlFiles(std::vector<std::string> arguments) {
    if (arguments.empty()) return;
    arguments.emplace_back("--json");
    const std::optional<std::string> output = run_generator(std::move(arguments));
    if (!output) {
      throw std::invalid_argument{fmt::format(
          "--types: {} has not accepted the IDL; --gen-option passes it an option", generator_name)};
    }
    try {
      // Its objects are searched by name, which the ordered kind does in linear time.
      read_all(nlohmann::json::parse(*output).at("types"));
    } catch (const std::exception& error) {
      throw std::runtime_error{
          fmt::format("{} may be of another version than the spy: {}", generator_path(), error.what())};
    }
  }

  bool empty() const { return types_->named.empty(); }

  /// Null unless a struct or union has that name, with its modules.
  std::shared_ptr<const xtypes::Type> type_named(std::string_view name) const {
    const auto found = types_->named.find(std::string{name.substr(name.starts_with("::") ? 2 : 0)});
    if (found == types_->named.end()) return nullptr;
    const Kind kind = xtypes::detail::without_aliases(found->second).kind;
    if (kind != Kind::structure && kind != Kind::union_) return nullptr;
    return {types_, &found->second};
  }

 private:
  using Type = xtypes::Type;
  using Kind = xtypes::TypeKind;
  using Object = nlohmann::json;

  struct Types {
    std::map<std::string, Type> named;
    std::deque<Type> anonymous;
  };

  void read_all(const Object& definitions) {
    // A type may use one that comes later, or itself.
    for (const auto& each : definitions.items()) types_->named[each.key()].name = each.key();
    for (auto& [name, type] : types_->named) read(definitions.at(name), type);
  }

  void read(const Object& given, Type& type) {
    type.kind = given.at("kind").get<Kind>();
    type.extensibility = given.value("extensibility", Extensibility::final);
    type.is_nested = given.value("is_nested", false);
    type.hashes_ids = given.value("hashes_ids", false);
    type.bound = given.value("bound", 0U);
    type.dimensions = given.value("dimensions", type.dimensions);
    type.element = type_at(given, "element");
    type.key = type_at(given, "key");
    type.discriminator = type_at(given, "discriminator");
    type.base = type_at(given, "base");
    for (const Object& each : given.value("members", Object::array()))
      type.members.push_back(member_of(each));
  }

  xtypes::Member member_of(const Object& given) {
    xtypes::Member member{given.at("name").get<std::string>(), type_at(given, "type")};
    member.id = given.value("id", 0U);
    member.value = given.value("value", 0);
    member.labels = given.value("labels", member.labels);
    member.is_key = given.value("is_key", false);
    member.is_optional = given.value("is_optional", false);
    member.must_understand = given.value("must_understand", false);
    member.is_default = given.value("is_default", false);
    member.is_external = given.value("is_external", false);
    member.width = given.value("width", member.width);
    return member;
  }

  /// Null if the object has no such member.
  const Type* type_at(const Object& owner, const char* member) {
    const auto given = owner.find(member);
    if (given == owner.end()) return nullptr;
    if (given->is_string()) return &types_->named.at(given->get<std::string>());
    Type& type = types_->anonymous.emplace_back();
    read(*given, type);
    return &type;
  }

  std::shared_ptr<Types> types_ = std::make_shared<Types>();
};

}  // namespace rtpskit::spy
