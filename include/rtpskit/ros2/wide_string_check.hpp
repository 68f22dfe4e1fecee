#pragma once

// Logs a peer with which an endpoint cannot exchange wide strings. Lyrical's `rmw_cyclonedds` has another
// form of them. A topic's codec converts them, but services and actions keep their messages serialized.

#include <rtpskit/endpoint/composition.hpp>
#include <rtpskit/ros2/namespace.hpp>
#include <rtpskit/ros2/type_description/known_types.hpp>

namespace rtpskit::ros2::detail {

/// Returns whether a type has a `wstring`, at any depth.
inline bool has_wide_string(const IndividualTypeDescription& type) {
  return std::ranges::any_of(type.fields, [](const FieldDescription& field) {
    const int element = field.type_id % array_ids;
    return element == wstring_id || element == bounded_wstring_id ||
           (field.nested_type != nullptr && has_wide_string(*field.nested_type));
  });
}

/// `Part` is `WriterPart` or `ReaderPart`.
template <class Part>
class WideStringCheck final : Part {
 public:
  /// `unconverted` is the endpoint's type, or null if its codec converts or the type is unknown.
  template <class AnyHost>
  WideStringCheck(AnyHost host, const KnownType* unconverted) : endpoint_{host.endpoint()} {
    if (unconverted == nullptr || unconverted->description == nullptr) return;
    if (has_wide_string(*unconverted->description)) host.add(*this);
  }

 private:
  void on_match(Proxy& remote, const EndpointData& /*data*/, bool is_new) override {
    if (!is_new || remote.peer->quirks->cdr_dialect != CdrDialect::cyclone) return;
    ++matches_;
    endpoint_.log_count(LogLevel::warning, matches_ - 1, matches_, [] {
      return std::string{
          "match(es) with Cyclone DDS 11, whose wide strings have another form: "
          "services and actions can exchange only empty ones with it"};
    });
  }

  const Endpoint& endpoint_;
  std::uint32_t matches_ = 0;
};

}  // namespace rtpskit::ros2::detail
