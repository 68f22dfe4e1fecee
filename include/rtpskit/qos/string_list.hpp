#pragma once

// The lists of partitions and of filter parameters, which are read in place from an announcement.

#include <rtpskit/wire/fields.hpp>
#include <span>
#include <string_view>

namespace rtpskit {

/// A view of a serialized sequence of strings.
class StringList {
 public:
  /// An empty list.
  StringList() = default;

  /// Checks the sequence, and leaves `in` after it.
  StringList(detail::wire::FieldReader& in, std::size_t max_string_size) : count_{in.u32()}, strings_{in} {
    for (std::uint32_t i = 0; i < count_ && in.ok(); ++i) in.require(in.string().size() <= max_string_size);
    if (!in.ok()) count_ = 0;
  }

  /// Serializes those strings as a sequence.
  static void write(detail::wire::FieldWriter& out, std::span<const std::string_view> strings) {
    out.u32(static_cast<std::uint32_t>(strings.size()));
    for (const std::string_view string : strings) out.string(string);
  }

  /// Serializes this list.
  void write(detail::wire::FieldWriter& out) const {
    out.u32(count_);
    for_each([&](std::string_view string) { out.string(string); });
  }

  /// How many strings there are.
  std::size_t size() const { return count_; }
  /// Whether there are none.
  bool empty() const { return count_ == 0; }

  /// Whether `holds(std::string_view)` is true of any string.
  template <class Predicate>
  bool any_of(Predicate holds) const {
    detail::wire::FieldReader strings = strings_;
    for (std::uint32_t i = 0; i < count_; ++i) {
      if (holds(strings.string())) return true;
    }
    return false;
  }

  /// Calls `visit(std::string_view)` for each string, in order.
  template <class Visit>
  void for_each(Visit visit) const {
    any_of([&](std::string_view string) { return visit(string), false; });
  }

 private:
  std::uint32_t count_ = 0;
  detail::wire::FieldReader strings_;
};

}  // namespace rtpskit
