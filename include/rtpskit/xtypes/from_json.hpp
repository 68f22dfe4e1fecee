#pragma once

// Encodes JSON as a payload, by a type that is known only at run time (XTypes 1.3 §7.4.3). A value that is
// null or left out is zero, empty, or the first enumerator.

#include <cmath>
#include <rtpskit/cdr/long_double.hpp>
#include <rtpskit/cdr/members.hpp>
#include <rtpskit/cdr/wide_strings.hpp>
#include <rtpskit/xtypes/byte_writer.hpp>
#include <rtpskit/xtypes/json_value.hpp>

namespace rtpskit::xtypes {

namespace detail {

class JsonEncoder {
 public:
  JsonEncoder(Representation as, CdrDialect dialect) : out_{as, dialect} {}

  void write(const Type& given, const Json& value) {
    using enum TypeKind;
    const Type& type = without_aliases(given);
    if (depth_ == max_value_depth) problem_.set("it is nested too deeply");
    // An empty struct takes no bytes, so the size alone would not bound the time.
    if (out_.offset() > max_size || ++values_ > spare_values + values_per_byte * out_.offset())
      problem_.set("the sample is too large");
    if (problem_) return;
    ++depth_;
    // clang-format off
    switch (type.kind) {
      case structure: write_struct(type, value); break;
      case union_: write_union(type, value); break;
      case string8: case string16: write_string(type, value); break;
      case sequence: case array: write_collection(type, value); break;
      case map: write_map(type, value); break;
      case bitset: write_bitset(type, value); break;
      case float128: write_long_double(type, value); break;
      default: write_bits(type, bits_of(type, value));
    }
    // clang-format on
    --depth_;
  }

  std::optional<Problem> finish(const Type& type, Bytes& payload) {
    if (!problem_) payload = out_.take_payload(without_aliases(type).extensibility);
    return problem_.take();
  }

 private:
  static constexpr std::size_t spare_values = std::size_t{1} << 16U;
  static constexpr std::size_t values_per_byte = 8;
  /// A type from the network may have arrays of any size, which `{}` would fill.
  static constexpr std::size_t max_size = std::size_t{64} << 20U;
  static inline const Json absent;

  /// As JSON in ASCII, so that it stays text in a message.
  static std::string quoted(const Json& value) {
    if (value.is_structured()) return value.is_array() ? "an array" : "an object";
    const std::string text = value.dump(-1, ' ', true, Json::error_handler_t::replace);
    return text.size() <= 60 ? text : text.substr(0, 60) + "...";
  }

  static std::string names_in(const Type& type) {
    std::string names;
    for (const Member& member : type.members) names += (names.empty() ? "" : ", ") + member.name;
    return names;
  }

  std::uint64_t refuse(const Json& value, const std::string& wanted) {
    problem_.set("expected " + wanted + ", not " + quoted(value));
    return 0;
  }

  // Scalars and strings.

  std::uint64_t bits_of(const Type& type, const Json& value) {
    using enum TypeKind;
    if (type.kind == enumeration) return enumerator_bits(type, value);
    if (value.is_null()) return 0;
    if (type.kind == boolean)
      return value.is_boolean() ? static_cast<std::uint64_t>(value.get<bool>())
                                : refuse(value, "true or false");
    if (is_floating(type)) return float_bits(type, value);
    if ((type.kind == char8 || type.kind == char16) && value.is_string()) {
      const auto& text = value.get_ref<const std::string&>();
      return text.size() == 1 ? static_cast<std::uint8_t>(text[0])
                              : refuse(value, "one ASCII character, or a number");
    }
    return integer_bits(type, value, bits_in(type, -1));
  }

  std::uint64_t enumerator_bits(const Type& type, const Json& value) {
    for (const Member& enumerator : type.members) {
      if (value.is_null() || value == enumerator.name || value == enumerator.value)
        return bits_in(type, enumerator.value);
    }
    return refuse(value, "one of " + names_in(type));
  }

  /// `mask` has the bits that there is room for.
  std::uint64_t integer_bits(const Type& type, const Json& value, std::uint64_t mask) {
    const std::uint64_t highest = mask >> (is_signed(type) ? 1U : 0U);
    const std::int64_t lowest = is_signed(type) ? -static_cast<std::int64_t>(highest) - 1 : 0;
    if (value.is_number_integer()) {
      const auto number = value.get<std::int64_t>();
      const bool is_negative = !value.is_number_unsigned() && number < 0;
      if (is_negative ? number >= lowest : value.get<std::uint64_t>() <= highest)
        return static_cast<std::uint64_t>(number) & mask;
    }
    return refuse(value, "an integer from " + std::to_string(lowest) + " to " + std::to_string(highest));
  }

  std::uint64_t float_bits(const Type& type, const Json& value) {
    double number = HUGE_VAL;
    if (value.is_number()) {
      number = value.get<double>();
    } else if (value == "NaN" || value == "-Infinity") {
      number = value == "NaN" ? std::numeric_limits<double>::quiet_NaN() : -HUGE_VAL;
    } else if (value != "Infinity") {
      return refuse(value, "a number");
    }
    if (type.kind != TypeKind::float32) return std::bit_cast<std::uint64_t>(number);
    const auto narrow = static_cast<float>(number);
    if (std::isinf(narrow) && !std::isinf(number)) return refuse(value, "a number that fits a float");
    return std::bit_cast<std::uint32_t>(narrow);
  }

  void write_bits(const Type& type, std::uint64_t bits) {
    // clang-format off
    switch (scalar_size(type)) {
      case 1: return out_.number(static_cast<std::uint8_t>(bits));
      case 2: return out_.number(static_cast<std::uint16_t>(bits));
      case 4: return out_.number(static_cast<std::uint32_t>(bits));
      default: return out_.number(bits);
    }
    // clang-format on
  }

  void write_long_double(const Type& type, const Json& value) {
    if (out_.dialect() == CdrDialect::fast_cdr) problem_.set(long_double_of_fast_cdr);
    out_.write(static_cast<long double>(std::bit_cast<double>(bits_of(type, value))));
  }

  void write_bitset(const Type& type, const Json& object) {
    if (!has_known_keys(type, object)) return;
    std::uint64_t bits = 0;
    for (const Member& field : type.members) {
      const Json& value = value_at(object, field.name);
      const bool is_integer = value.is_number() && field.type->kind != TypeKind::boolean;
      const std::uint64_t own =
          is_integer ? integer_bits(*field.type, value, mask_of(field)) : bits_of(*field.type, value);
      bits |= (own & mask_of(field)) << static_cast<unsigned>(field.value);
      if (problem_) return problem_.note_within(field);
    }
    write_bits(type, bits);
  }

  void check_bound(const Type& type, std::size_t length) {
    if (type.bound != 0 && length > type.bound)
      problem_.set("its length is " + std::to_string(length) + ", and its bound " +
                   std::to_string(type.bound));
  }

  void write_string(const Type& type, const Json& value) {
    if (!value.is_string() && !value.is_null()) refuse(value, "a string");
    const std::string text = value.is_string() ? value.get<std::string>() : "";
    const auto write_checked = [&](const auto& units) {
      check_bound(type, units.size());
      out_.write(units);
    };
    type.kind == TypeKind::string8 ? write_checked(text)
                                   : write_checked(boost::locale::conv::utf_to_utf<char16_t>(text));
  }

  // Collections.

  void write_collection(const Type& type, const Json& value) {
    Shape shape = shape_of(type);
    in_collection(out_, shape.element, [&] {
      if (type.kind == TypeKind::sequence) {
        check_bound(type, value.size());
        shape.dimensions = {static_cast<std::uint32_t>(value.size())};
        out_.write(shape.dimensions.front());
      }
      write_items(shape.element, shape.dimensions, value);
    });
  }

  void write_items(const Type& element, std::span<const std::uint32_t> dimensions, const Json& items) {
    const std::size_t count = dimensions.front();
    if (!items.is_null() && !items.is_array()) refuse(items, "an array");
    if (items.is_array() && items.size() != count)
      problem_.set("expected " + std::to_string(count) + " elements, not " + std::to_string(items.size()));
    for (std::size_t index = 0; index < count && !problem_; ++index) {
      const Json& item = items.is_null() ? absent : items[index];
      dimensions.size() == 1 ? write(element, item) : write_items(element, dimensions.subspan(1), item);
      problem_.note_within(index);
    }
  }

  void write_map(const Type& type, const Json& object) {
    if (!object.is_null() && !object.is_object()) refuse(object, "an object");
    check_bound(type, object.size());
    in_map(out_, type, [&] {
      out_.write(static_cast<std::uint32_t>(object.size()));
      if (!object.is_object()) return;
      std::size_t index = 0;
      for (const auto& [name, value] : object.get_ref<const Json::object_t&>()) {
        // A name that is not JSON is passed as a string, so that the message can quote it.
        write(*type.key, has_textual_keys(type) || !Json::accept(name) ? Json(name) : Json::parse(name));
        write(*type.element, value);
        if (problem_) return problem_.note_within(index);
        ++index;
      }
    });
  }

  // Structs and unions.

  bool has_known_keys(const Type& type, const Json& object) {
    if (!object.is_null() && !object.is_object()) refuse(object, "an object");
    if (!object.is_object()) return !problem_;
    for (const auto& [key, value] : object.get_ref<const Json::object_t&>()) {
      const bool is_known = std::ranges::find(type.members, key, &Member::name) != type.members.end() ||
                            (type.kind == TypeKind::union_ && key == discriminator_key);
      if (!is_known) problem_.set("there is no field " + quoted(key) + "; the fields are " + names_in(type));
    }
    return !problem_;
  }

  static const Json& value_at(const Json& object, std::string_view key) {
    const auto found = object.find(key);
    return found != object.end() ? *found : absent;
  }

  void write_struct(const Type& type, const Json& object) {
    if (!has_known_keys(type, object)) return;
    const bool is_mutable = type.extensibility == Extensibility::mutable_;
    const auto body = [&] {
      for (const Member& member : type.members) {
        if (problem_) return;
        const Json& value = value_at(object, member.name);
        is_mutable ? write_with_id(member, value) : write_in_place(member, value);
        problem_.note_within(member);
      }
    };
    write_members(type, body);
  }

  void write_members(const Type& type, const auto& body) {
    type.extensibility == Extensibility::final ? body() : out_.delimited(body);
    if (type.extensibility == Extensibility::mutable_ && out_.representation() == Representation::xcdr1)
      cdr::detail::write_list_end(out_);
  }

  void write_in_place(const Member& member, const Json& value) {
    if (!member.is_optional) return write(*member.type, value);
    const auto body = [&] {
      if (!value.is_null()) write(*member.type, value);
    };
    if (out_.representation() == Representation::xcdr1)
      return cdr::detail::write_parameter(out_, member.id, false, value.is_null() || is_scalar(member), body);
    out_.write(!value.is_null());
    body();
  }

  void write_with_id(const Member& member, const Json& value) {
    if (member.is_optional && value.is_null()) return;
    write_after_header(member, [&] { write(*member.type, value); });
  }

  void write_after_header(const Member& member, const auto& body) {
    if (out_.representation() == Representation::xcdr2)
      return out_.member(member.id | (member.must_understand ? cdr::detail::emheader_must_understand : 0),
                         body);
    cdr::detail::write_parameter(out_, member.id, member.must_understand, is_scalar(member), [&] {
      body();
      if (out_.dialect() != CdrDialect::fast_cdr) out_.align(4);
    });
  }

  /// Any other value may be too long for XCDR1's short header.
  static bool is_scalar(const Member& member) { return scalar_size(without_aliases(*member.type)) != 0; }

  void write_union(const Type& type, const Json& object) {
    if (!has_known_keys(type, object)) return;
    const Member* named = nullptr;
    for (const Member& member : type.members) {
      if (!object.contains(member.name)) continue;
      if (named != nullptr)
        return problem_.set("a union holds " + named->name + " or " + member.name + ", not both");
      named = &member;
    }
    const Type& discriminator = without_aliases(*type.discriminator);
    const Json& given = value_at(object, discriminator_key);
    const std::uint64_t bits =
        given.is_null() && named != nullptr ? label_of(type, *named) : bits_of(discriminator, given);
    const Member* selected = selected_case(type, bits);
    if (named != nullptr && named != selected)
      return problem_.set("the discriminator does not select " + named->name);
    const auto write_part = [&](const Member& member, const auto& body) {
      type.extensibility == Extensibility::mutable_ ? write_after_header(member, body) : body();
    };
    write_members(type, [&] {
      write_part({.name{}, .type = &discriminator, .id = discriminator_id, .must_understand = true},
                 [&] { write_bits(discriminator, bits); });
      if (selected == nullptr || problem_) return;
      write_part(*selected, [&] { write(*selected->type, value_at(object, selected->name)); });
      problem_.note_within(*selected);
    });
  }

  /// A default case without a label gets the first enumerator or number that selects it.
  static std::uint64_t label_of(const Type& type, const Member& member) {
    const Type& discriminator = without_aliases(*type.discriminator);
    if (!member.labels.empty()) return bits_in(discriminator, member.labels.front());
    std::size_t candidates = discriminator.kind == TypeKind::enumeration ? discriminator.members.size() : 1;
    if (discriminator.kind != TypeKind::enumeration) {
      for (const Member& other : type.members) candidates += other.labels.size();
    }
    for (std::size_t index = 0; index < candidates; ++index) {
      const std::uint64_t bits = bits_in(discriminator, discriminator.kind == TypeKind::enumeration
                                                            ? discriminator.members[index].value
                                                            : static_cast<std::int64_t>(index));
      if (selected_case(type, bits) == &member) return bits;
    }
    return 0;
  }

  ByteWriter out_;
  std::size_t depth_ = 0;
  std::size_t values_ = 0;
  FirstProblem problem_;
};

}  // namespace detail

/// Encodes a sample into `payload`, with its encapsulation header. Returns what is wrong, if anything is, and
/// then leaves `payload` alone. `dialect` is that of its reader.
inline std::optional<Problem> from_json(const Type& type, const Json& sample, Representation as,
                                        std::vector<std::uint8_t>& payload, CdrDialect dialect = {}) {
  if (as != Representation::xcdr1 && as != Representation::xcdr2)
    return Problem{{}, message(Error::unsupported_encoding)};
  detail::JsonEncoder encoder{as, dialect};
  encoder.write(type, sample);
  return encoder.finish(type, payload);
}

}  // namespace rtpskit::xtypes
