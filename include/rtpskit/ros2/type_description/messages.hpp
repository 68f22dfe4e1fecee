#pragma once

// The request and the response of `type_description_interfaces/srv/GetTypeDescription`, as its server has
// them. The response is written straight from the constant descriptions, so it needs no memory.

#include <rtpskit/cdr/described_codec.hpp>
#include <rtpskit/ros2/namespace.hpp>
#include <rtpskit/ros2/standard_types.hpp>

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

/// The fields `type_description` and `type_sources` of the response.
struct DescriptionAndSources {
  static constexpr IndividualTypeDescription empty{};
  const IndividualTypeDescription* root = &empty;
  bool has_sources = false;
};

struct GetTypeDescription {
  struct Request {
    std::string_view type_name;
    std::string_view type_hash;
    bool include_type_sources = true;
  };
  struct Response {
    bool successful = false;
    std::string_view failure_reason{};
    DescriptionAndSources described{};
    /// The length of a sequence that is always empty.
    std::uint32_t extra_information = 0;
  };
};
BOOST_DESCRIBE_STRUCT(GetTypeDescription::Request, (), (type_name, type_hash, include_type_sources))
BOOST_DESCRIBE_STRUCT(GetTypeDescription::Response, (),
                      (successful, failure_reason, described, extra_information))

}  // namespace rtpskit::ros2::detail

/// @cond INTERNAL
template <>
struct rtpskit::Topic<rtpskit::ros2::detail::GetTypeDescription>
    : ros2::detail::standard::GetTypeDescription {};
template <>
struct rtpskit::Topic<rtpskit::ros2::detail::GetTypeDescription::Request>
    : ros2::detail::standard::GetTypeDescription::Request {};
template <>
struct rtpskit::Topic<rtpskit::ros2::detail::GetTypeDescription::Response>
    : ros2::detail::standard::GetTypeDescription::Response {};

template <>
struct rtpskit::cdr::Field<rtpskit::ros2::detail::DescriptionAndSources> {
  using Parts = boost::mp11::mp_list<>;
  using Value = ros2::detail::DescriptionAndSources;
  using Description = ros2::IndividualTypeDescription;

  static constexpr std::size_t min_size(Representation /*as*/) { return 16; }
  static constexpr std::size_t max_end(std::size_t /*offset*/, Representation /*as*/) { return unlimited; }

  static void write(auto& out, const Value& value) {
    const Description& root = *value.root;
    std::uint32_t referenced = 0;
    ros2::detail::for_each_referenced(root, [&](const Description& /*each*/) { ++referenced; });
    write_type(out, root);
    out.write(referenced);
    ros2::detail::for_each_referenced(root, [&](const Description& each) { write_type(out, each); });

    out.write(value.has_sources ? referenced + 1 : std::uint32_t{0});
    if (!value.has_sources) return;
    // No program keeps the text of its interface files, and `dynamic` is ROS's word for a type without any.
    const auto write_source = [&](const Description& each) {
      out.write(std::string_view{each.type_name}, std::string_view{"dynamic"}, std::string_view{""});
    };
    write_source(root);
    ros2::detail::for_each_referenced(root, write_source);
  }

  /// A server never reads its responses.
  static void read(Reader& in, Value& /*value*/) { in.fail(Error::unsupported_encoding); }

 private:
  static void write_type(auto& out, const Description& type) {
    out.write(std::string_view{type.type_name}, static_cast<std::uint32_t>(type.fields.size()));
    for (const ros2::FieldDescription& field : type.fields) {
      out.write(std::string_view{field.name}, field.type_id, std::uint64_t{field.capacity},
                std::uint64_t{field.string_capacity},
                std::string_view{field.nested_type != nullptr ? field.nested_type->type_name : ""},
                std::string_view{field.default_value});
    }
  }
};
/// @endcond
