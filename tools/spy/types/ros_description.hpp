#pragma once

// ROS's description of a message type (REP 2016), and how it becomes an `xtypes::Type`. A node's service
// gives such descriptions, and so do `.msg` files.

#include <fmt/format.h>
#include <boost/describe.hpp>
#include <deque>
#include <functional>
#include <memory>
#include <rtpskit/core/text.hpp>
#include <rtpskit/ros2/names.hpp>
#include <rtpskit/xtypes/type_assembler.hpp>

namespace rtpskit::spy {

/// These four are the messages of `type_description_interfaces`.
struct RosFieldType {
  /// The id of an element, plus one of the last three if there are several.
  enum Id : std::uint8_t {
    nested = 1,
    string = 17,
    wstring = 18,
    bounded_string = 21,
    bounded_wstring = 22,
    array = 48,
    bounded_sequence = 96,
    unbounded_sequence = 144,
  };

  std::uint8_t type_id = 0;
  std::uint64_t capacity = 0;
  std::uint64_t string_capacity = 0;
  std::string nested_type_name{};
};
BOOST_DESCRIBE_STRUCT(RosFieldType, (), (type_id, capacity, string_capacity, nested_type_name))

struct RosField {
  std::string name;
  RosFieldType type;
  std::string default_value{};
};
BOOST_DESCRIBE_STRUCT(RosField, (), (name, type, default_value))

struct RosIndividualType {
  std::string type_name;
  std::vector<RosField> fields;
};
BOOST_DESCRIBE_STRUCT(RosIndividualType, (), (type_name, fields))

struct RosTypeDescription {
  RosIndividualType type_description;
  std::vector<RosIndividualType> referenced_type_descriptions;
};
BOOST_DESCRIBE_STRUCT(RosTypeDescription, (), (type_description, referenced_type_descriptions))

struct RosPrimitive {
  /// In a `.msg` file.
  std::string_view name;
  std::uint8_t type_id;
  xtypes::TypeKind kind;
};

/// Where several rows have a name, an id or a kind, the first counts. IDL's `char` has the id 13 and no name
/// in a
/// `.msg` file, and is also how Cyclone DDS announces `int8`.
inline constexpr auto ros_primitives = [] {
  using enum xtypes::TypeKind;
  return std::to_array<RosPrimitive>({
      {"int8", 2, int8},
      {"uint8", 3, uint8},
      {"char", 3, uint8},
      {"int16", 4, int16},
      {"uint16", 5, uint16},
      {"int32", 6, int32},
      {"uint32", 7, uint32},
      {"int64", 8, int64},
      {"uint64", 9, uint64},
      {"float32", 10, float32},
      {"float64", 11, float64},
      {"int8", 13, char8},
      {"bool", 15, boolean},
      {"byte", 16, byte},
      {"string", RosFieldType::string, string8},
  });
}();

/// Null if there is none.
template <class Value>
const RosPrimitive* ros_primitive_with(Value RosPrimitive::*column,
                                       const std::type_identity_t<Value>& value) {
  const auto* const found = std::ranges::find(ros_primitives, value, column);
  return found != ros_primitives.end() ? found : nullptr;
}

/// Of a field, and of a type as a `.msg` file spells it. XTypes has the same limit.
inline constexpr std::size_t max_ros_name_size = 256;

/// Why a ROS type cannot be had, as printable text.
struct UnusableRosType : std::runtime_error {
  using runtime_error::runtime_error;
};

/// Holds untrusted descriptions to the limits of types from the lookup service.
class RosTypeBuilder {
 public:
  /// Returns the fields of a type such as `std_msgs/msg/Header`, or throws `UnusableRosType`.
  using FieldsOf = std::function<std::vector<RosField>(const std::string& type_name)>;

  /// It throws `UnusableRosType`. The structs have their DDS names.
  static std::shared_ptr<const xtypes::Type> build(const std::string& type_name, FieldsOf fields_of) {
    RosTypeBuilder builder{std::move(fields_of)};
    const Type& root = *builder.struct_named(type_name, 1).type;
    return {builder.types_, &root};
  }

  static std::shared_ptr<const xtypes::Type> build(const std::string& type_name,
                                                   const RosTypeDescription& description) {
    return build(type_name, [&](const std::string& name) {
      if (name == description.type_description.type_name) return description.type_description.fields;
      const std::vector<RosIndividualType>& others = description.referenced_type_descriptions;
      const auto found = std::ranges::find(others, name, &RosIndividualType::type_name);
      if (found == others.end()) throw UnusableRosType{"the description lacks " + name};
      return found->fields;
    });
  }

 private:
  using Type = xtypes::Type;
  using Kind = xtypes::TypeKind;
  using Limits = xtypes::detail::TypeAssembler;

  struct Built {
    /// Null while its fields are being built.
    const Type* type = nullptr;
    /// The levels of structs in it, itself included.
    std::size_t height = 0;
  };

  explicit RosTypeBuilder(FieldsOf fields_of) : fields_of_{std::move(fields_of)} {}

  const Type* add(Type type) { return &types_->emplace_back(std::move(type)); }

  Built struct_named(const std::string& name, std::size_t depth) {
    const Result<ros2::Name> dds_name = ros2::dds_type_of(name);
    if (!dds_name) throw UnusableRosType{printable(name.substr(0, 100)) + " is not the name of a ROS type"};
    const auto [known, is_new] = structs_.try_emplace(name);
    if (!is_new && known->second.type == nullptr) throw UnusableRosType{name + " holds itself"};
    if (depth + std::max<std::size_t>(known->second.height, 1) > Limits::max_depth + 1)
      throw UnusableRosType{name + " is nested too deeply"};
    if (!is_new) return known->second;

    std::vector<RosField> fields = fields_of_(name);
    // ROS sends a byte for a message without fields.
    if (fields.empty())
      fields.push_back({"structure_needs_at_least_one_member",
                        {ros_primitive_with(&RosPrimitive::name, "uint8")->type_id}});
    members_ += fields.size();
    if (members_ > Limits::max_members) throw UnusableRosType{name + " has too many fields"};
    Type type{Kind::structure, std::string{dds_name->view()}};
    std::set<std::string_view> names;
    std::size_t below = 0;
    for (const RosField& field : fields) {
      const std::string place = fmt::format("field {} of {}", printable(field.name.substr(0, 100)), name);
      if (field.name.size() > max_ros_name_size || !xtypes::detail::is_idl_name(field.name, false) ||
          !names.insert(field.name).second)
        throw UnusableRosType{place + " has a bad or repeated name"};
      const Built member = type_of(field.type, depth);
      if (member.type == nullptr) throw UnusableRosType{place + " has an unsupported type or size"};
      below = std::max(below, member.height);
      type.members.push_back({field.name, member.type, static_cast<std::uint32_t>(type.members.size())});
    }
    return known->second = {add(std::move(type)), below + 1};
  }

  Built type_of(const RosFieldType& field, std::size_t depth) {
    using enum RosFieldType::Id;
    if (std::max(field.capacity, field.string_capacity) > std::numeric_limits<std::uint32_t>::max())
      return {};
    const auto id = static_cast<std::uint8_t>(field.type_id % array);
    const int collection = field.type_id - id;
    const Built element = id == nested
                              ? struct_named(field.nested_type_name, depth + 1)
                              : Built{plain_type(id, static_cast<std::uint32_t>(field.string_capacity))};
    if (collection == 0 || element.type == nullptr) return element;
    if (collection > unbounded_sequence || (collection != unbounded_sequence && field.capacity == 0))
      return {};
    Type type{.kind = collection == array ? Kind::array : Kind::sequence, .element = element.type};
    if (collection == array) type.dimensions = {static_cast<std::uint32_t>(field.capacity)};
    if (collection == bounded_sequence) type.bound = static_cast<std::uint32_t>(field.capacity);
    return {add(std::move(type)), element.height};
  }

  /// Null for an id that is unknown, or has no certain form on the wire.
  const Type* plain_type(std::uint8_t id, std::uint32_t bound) {
    using enum RosFieldType::Id;
    if (id == bounded_string) return add({.kind = Kind::string8, .bound = bound});
    // ROS gives each unit of a wide string four bytes, where XTypes gives it two.
    if (id == wstring || id == bounded_wstring)
      return add(
          {.kind = Kind::sequence, .bound = id == wstring ? 0 : bound, .element = add({Kind::uint32})});
    const RosPrimitive* primitive = ros_primitive_with(&RosPrimitive::type_id, id);
    return primitive != nullptr ? add({primitive->kind}) : nullptr;
  }

  FieldsOf fields_of_;
  std::shared_ptr<std::deque<Type>> types_ = std::make_shared<std::deque<Type>>();
  std::map<std::string, Built> structs_;
  std::size_t members_ = 0;
};

}  // namespace rtpskit::spy
