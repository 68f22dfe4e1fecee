#pragma once

// What both directions between a payload and JSON share. The JSON has the form of OMG's DDS-JSON 1.0.

#include <boost/locale/encoding_utf.hpp>
#include <nlohmann/json.hpp>
#include <optional>
#include <rtpskit/xtypes/type.hpp>

namespace rtpskit::xtypes {

/// A JSON value whose objects keep their members in order.
using Json = nlohmann::ordered_json;

namespace detail {

inline constexpr std::string_view discriminator_key = "$discriminator";

inline constexpr const char* long_double_of_fast_cdr = "Fast DDS has a long double in its host's own format";

/// How deeply the values of a sample may nest. Each level takes stack.
inline constexpr std::size_t max_value_depth = 256;

/// Whether a scalar's bits are a number that may be negative. An 8-bit integer may be announced as `char`.
inline bool is_signed(const Type& type) {
  using enum TypeKind;
  return type.kind == int8 || type.kind == int16 || type.kind == int32 || type.kind == int64 ||
         type.kind == char8 || type.kind == enumeration;
}

/// Keeps as many bits of a number as a scalar of that type has.
inline std::uint64_t bits_in(const Type& type, std::int64_t number) {
  const std::size_t unused = 64 - 8 * scalar_size(type);
  return static_cast<std::uint64_t>(number) << unused >> unused;
}

/// The case that those bits of the discriminator select, if any.
inline const Member* selected_case(const Type& type, std::uint64_t bits) {
  const Type& discriminator = without_aliases(*type.discriminator);
  const Member* fallback = nullptr;
  for (const Member& member : type.members) {
    const auto selects = [&](std::int32_t label) { return bits_in(discriminator, label) == bits; };
    if (std::ranges::any_of(member.labels, selects)) return &member;
    if (member.is_default) fallback = &member;
  }
  return fallback;
}

struct Shape {
  const Type& element;
  /// Empty for a sequence.
  std::vector<std::uint32_t> dimensions;
};

/// An array of arrays is one collection, with one DHEADER, even where an alias stands between them.
inline Shape shape_of(const Type& collection) {
  const Type& element = without_aliases(*collection.element);
  if (collection.kind != TypeKind::array || element.kind != TypeKind::array)
    return {element, collection.dimensions};
  Shape shape = shape_of(element);
  shape.dimensions.insert(shape.dimensions.begin(), collection.dimensions.begin(),
                          collection.dimensions.end());
  return shape;
}

/// Runs `body` after the DHEADER, if a collection of that element has one.
void in_collection(auto& stream, const Type& element, const auto& body) {
  const bool is_bare = primitive_size(element.kind) != 0 ||
                       (is_enumerated(element) && stream.dialect() == CdrDialect::fast_cdr);
  is_bare ? body() : stream.delimited(body);
}

/// The same for a map. cdr/maps.hpp has the rule.
void in_map(auto& stream, const Type& map, const auto& body) {
  const Type& value = without_aliases(*map.element);
  if (stream.dialect() == CdrDialect::fast_cdr || primitive_size(without_aliases(*map.key).kind) != 0)
    return in_collection(stream, value, body);
  stream.delimited(body);
}

/// A map is an object. A key that is a string or an enumerator is its name there, and any other is in JSON.
inline bool has_textual_keys(const Type& map) {
  const TypeKind kind = without_aliases(*map.key).kind;
  return kind == TypeKind::string8 || kind == TypeKind::string16 || kind == TypeKind::enumeration;
}

/// A bitfield's own bits, from position 0.
inline std::uint64_t mask_of(const Member& bitfield) { return ~std::uint64_t{0} >> (64U - bitfield.width); }

/// The first problem of a conversion. Its place is put together as the walk returns from it, so that a sample
/// without a problem does not pay for that.
class FirstProblem {
 public:
  explicit operator bool() const { return problem_.has_value(); }

  void set(std::string cause) {
    if (!problem_) problem_ = Problem{{}, std::move(cause)};
  }

  void note_within(const Member& member) {
    if (problem_) prepend(member.name);
  }

  void note_within(std::size_t index) {
    if (problem_) prepend('[' + std::to_string(index) + ']');
  }

  std::optional<Problem> take() { return std::move(problem_); }

 private:
  void prepend(const std::string& step) {
    std::string& place = problem_->place;
    place.insert(0, place.empty() || place.front() == '[' ? step : step + '.');
  }

  std::optional<Problem> problem_;
};

}  // namespace detail
}  // namespace rtpskit::xtypes
