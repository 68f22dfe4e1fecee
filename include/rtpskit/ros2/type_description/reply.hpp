#pragma once

// The response of `type_description_interfaces/srv/GetTypeDescription`. It is written straight from the
// constant descriptions, so it needs no memory.

#include <rtpskit/ros2/body.hpp>
#include <rtpskit/ros2/namespace.hpp>
#include <rtpskit/ros2/type_description/description.hpp>

namespace rtpskit::ros2::detail {

/// Returns the type within `root`, at any depth, whose name is the next after `previous`, or null. Two
/// descriptions of one name count once. Linear in the fields of `root` with every nested type expanded.
inline const IndividualTypeDescription* next_referenced(const IndividualTypeDescription& root,
                                                        std::string_view previous) {
  const IndividualTypeDescription* next = nullptr;
  for (const FieldDescription& field : root.fields) {
    if (field.nested_type == nullptr) continue;
    for (const auto* each : {field.nested_type, next_referenced(*field.nested_type, previous)}) {
      if (each == nullptr) continue;
      const std::string_view name = each->type_name;
      if (name > previous && (next == nullptr || name < next->type_name)) next = each;
    }
  }
  return next;
}

/// Visits the types within `root` in the order of their names, which is the order that ROS hashes.
template <class Visit>
void for_each_referenced(const IndividualTypeDescription& root, Visit visit) {
  for (const auto* each = next_referenced(root, {}); each != nullptr;
       each = next_referenced(root, each->type_name))
    visit(*each);
}

/// A `Body` that has a description, or else the reason why there is none.
struct TypeDescriptionReply {
  static constexpr IndividualTypeDescription no_type{};

  std::string_view failure_reason{};
  const IndividualTypeDescription& root = no_type;
  bool has_sources = false;

  void operator()(Output& out) const {
    std::size_t referenced = 0;
    for_each_referenced(root, [&](const IndividualTypeDescription& /*each*/) { ++referenced; });

    out.write(failure_reason.empty(), failure_reason);
    write_type(out, root);
    out.length(referenced);
    for_each_referenced(root, [&](const IndividualTypeDescription& each) { write_type(out, each); });

    out.length(has_sources ? 1 + referenced : 0);
    if (has_sources) {
      write_source(out, root);
      for_each_referenced(root, [&](const IndividualTypeDescription& each) { write_source(out, each); });
    }
    // There is no `extra_information`.
    out.length(0);
  }

 private:
  static void write_type(Output& out, const IndividualTypeDescription& type) {
    out.write(std::string_view{type.type_name});
    out.length(type.fields.size());
    for (const FieldDescription& field : type.fields) {
      const IndividualTypeDescription& nested = field.nested_type != nullptr ? *field.nested_type : no_type;
      out.write(std::string_view{field.name}, field.type_id, std::uint64_t{field.capacity},
                std::uint64_t{field.string_capacity}, std::string_view{nested.type_name},
                std::string_view{field.default_value});
    }
  }

  /// No program keeps the text of its interface files, and `dynamic` is ROS's word for a type without any.
  static void write_source(Output& out, const IndividualTypeDescription& type) {
    out.write(std::string_view{type.type_name}, std::string_view{"dynamic"}, std::string_view{""});
  }
};

}  // namespace rtpskit::ros2::detail
