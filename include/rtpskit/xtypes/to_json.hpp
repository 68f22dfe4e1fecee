#pragma once

// Decodes an untrusted payload into JSON, by a type that is known only at run time (XTypes 1.3 §7.4.3).

#include <charconv>
#include <cmath>
#include <rtpskit/cdr/long_double.hpp>
#include <rtpskit/cdr/members.hpp>
#include <rtpskit/cdr/wide_strings.hpp>
#include <rtpskit/xtypes/json_value.hpp>
#include <set>

namespace rtpskit::xtypes {

/// How `to_json` reads and shows a payload.
struct JsonOptions {
  /// A longer array or sequence is cut there, and ends with a string such as `"... 90 more"`.
  std::size_t max_elements = unlimited;
  /// That of the payload's writer.
  CdrDialect dialect{};
};

namespace detail {

class JsonDecoder {
 public:
  JsonDecoder(const Type& type, ByteView payload, const JsonOptions& options)
      : in_{payload, without_aliases(type).extensibility, cdr::default_max_depth, options.dialect},
        max_elements_{options.max_elements},
        budget_{cdr::memory_allowance + memory_per_byte * payload.size()} {}

  /// `is_last` is as for `cdr::detail::read_field`.
  Json read(const Type& given, bool is_last) {
    const Type& type = without_aliases(given);
    if (depth_ == max_value_depth) fail("it is nested too deeply");
    if (!spend(sizeof(Json))) return {};
    ++depth_;
    Json value = read_unchecked(type, is_last);
    --depth_;
    is_ok();
    return value;
  }

  std::optional<Problem> finish() { return problem_.take(); }

 private:
  /// An empty struct takes no bytes, so a payload's size alone does not bound its JSON. A field of one byte
  /// takes about 100 there.
  static constexpr std::uint64_t memory_per_byte = 256;

  bool is_ok() {
    if (!in_.ok()) problem_.set(message(in_.finish().error()));
    return in_.ok();
  }

  void fail(const char* cause) {
    if (is_ok()) problem_.set(cause);
    in_.fail(Error::invalid_payload);
  }

  bool spend(std::size_t bytes) {
    if (bytes > budget_) fail("its JSON would be far larger than the payload");
    budget_ -= std::min<std::uint64_t>(bytes, budget_);
    return is_ok();
  }

  Json read_unchecked(const Type& type, bool is_last) {
    using enum TypeKind;
    // clang-format off
    switch (type.kind) {
      case structure: return read_struct(type, is_last);
      case union_: return read_union(type);
      case string8: return read_string(type);
      case string16: return read_wide_string(type);
      case sequence: case array: return read_collection(type);
      case map: return read_map(type);
      case bitset: return read_bitset(type);
      case float128: return read_long_double();
      default: return json_of(type, read_bits(type));
    }
    // clang-format on
  }

  // Scalars and strings.

  std::uint64_t read_bits(const Type& type) {
    // clang-format off
    switch (scalar_size(type)) {
      case 1: return in_.number<std::uint8_t>();
      case 2: return in_.number<std::uint16_t>();
      case 4: return in_.number<std::uint32_t>();
      default: return in_.number<std::uint64_t>();
    }
    // clang-format on
  }

  Json json_of(const Type& type, std::uint64_t bits) {
    using enum TypeKind;
    if (type.kind == boolean) return bits != 0;
    if (type.kind == float32)
      return json_of(shortest_double(std::bit_cast<float>(static_cast<std::uint32_t>(bits))));
    if (type.kind == float64) return json_of(std::bit_cast<double>(bits));
    if ((type.kind == char8 || type.kind == char16) && bits >= ' ' && bits <= '~')
      return std::string(1, static_cast<char>(bits));
    if (type.kind == enumeration) {
      for (const Member& enumerator : type.members) {
        if (bits_in(type, enumerator.value) == bits)
          return spend(enumerator.name.size()) ? enumerator.name : "";
      }
      fail("the number is not one of the enum's");
    }
    if (!is_signed(type)) return bits;
    const std::size_t unused = 64 - 8 * scalar_size(type);
    return static_cast<std::int64_t>(bits << unused) >> unused;
  }

  /// The double that prints as that float does: 0.1, and not 0.10000000149.
  static double shortest_double(float value) {
    std::array<char, 32> text{};
    double widened = value;
    std::from_chars(text.data(), std::to_chars(text.begin(), text.end(), value).ptr, widened);
    return widened;
  }

  static Json json_of(double value) {
    if (std::isnan(value)) return "NaN";
    if (std::isinf(value)) return value > 0 ? "Infinity" : "-Infinity";
    return value;
  }

  Json read_long_double() {
    if (in_.dialect() == CdrDialect::fast_cdr) fail(long_double_of_fast_cdr);
    long double value = 0;
    in_.read(value);
    if (std::isfinite(value) && std::fabs(value) > std::numeric_limits<double>::max())
      fail("the number is too large for JSON");
    return is_ok() ? json_of(static_cast<double>(value)) : Json{};
  }

  Json read_bitset(const Type& type) {
    const std::uint64_t bits = read_bits(type);
    Json object = Json::object();
    for (const Member& field : type.members) {
      if (!spend(sizeof(std::string) + sizeof(Json) + field.name.size())) break;
      const std::uint64_t own = bits >> static_cast<unsigned>(field.value) & mask_of(field);
      const std::uint64_t sign = is_signed(*field.type) ? std::uint64_t{1} << (field.width - 1U) : 0;
      object[field.name] =
          json_of(*field.type, bits_in(*field.type, static_cast<std::int64_t>((own ^ sign) - sign)));
    }
    return object;
  }

  void check_bound(const Type& type, std::size_t length) {
    if (type.bound != 0 && length > type.bound) in_.fail(Error::bound_exceeded);
  }

  Json read_string(const Type& type) {
    const std::string_view text = in_.string();
    check_bound(type, text.size());
    return text;
  }

  Json read_wide_string(const Type& type) {
    std::u16string text;
    in_.read(text);
    check_bound(type, text.size());
    return boost::locale::conv::utf_to_utf<char>(text);
  }

  // Collections.

  Json read_collection(const Type& type) {
    Shape shape = shape_of(type);
    Json items;
    in_collection(in_, shape.element, [&] {
      if (type.kind == TypeKind::sequence) {
        shape.dimensions = {in_.number<std::uint32_t>()};
        check_bound(type, shape.dimensions.front());
      }
      items = read_items(shape.element, shape.dimensions);
    });
    return items;
  }

  Json read_items(const Type& element, std::span<const std::uint32_t> dimensions) {
    const std::size_t count = dimensions.front();
    const std::size_t shown = std::min(count, max_elements_);
    const std::size_t size = dimensions.size() == 1 ? primitive_size(element.kind) : 0;
    Json items = Json::array();
    for (std::size_t index = 0; index < (size != 0 ? shown : count) && spend(sizeof(Json)); ++index) {
      Json item = dimensions.size() == 1 ? read(element, false) : read_items(element, dimensions.subspan(1));
      problem_.note_within(index);
      if (index < shown) items.push_back(std::move(item));
    }
    if (count == shown) return items;
    if (size != 0 && count - shown > in_.remaining() / size) in_.fail(Error::truncated_payload);
    const std::size_t alignment =
        cdr::detail::alignment_of(std::min<std::size_t>(size, 8), in_.representation());
    if (size != 0) in_.bytes((count - shown) * size, alignment);
    items.push_back("... " + std::to_string(count - shown) + " more");
    return items;
  }

  Json read_map(const Type& type) {
    std::vector<std::pair<std::string, Json>> entries;
    std::set<std::string> keys;
    in_map(in_, type, [&] {
      const std::size_t count = in_.number<std::uint32_t>();
      check_bound(type, count);
      for (std::size_t index = 0; index < count && spend(4 * sizeof(std::string)); ++index) {
        const Json key = read(*type.key, false);
        if (!is_ok()) return problem_.note_within(index);
        std::string name = has_textual_keys(type) ? key.get<std::string>()
                                                  : key.dump(-1, ' ', true, Json::error_handler_t::replace);
        if (!keys.insert(name).second) fail("a key comes twice");
        Json value = read(*type.element, false);
        problem_.note_within(index);
        if (index < max_elements_) entries.emplace_back(std::move(name), std::move(value));
      }
      if (count > max_elements_) entries.emplace_back("...", std::to_string(count - max_elements_) + " more");
    });
    return Json::object_t{std::move_iterator{entries.begin()}, std::move_iterator{entries.end()}};
  }

  // Structs and unions.

  void read_member(const Member& member, Json& object, bool is_last) {
    if (!spend(sizeof(std::string) + member.name.size())) return;
    Json value = read(*member.type, is_last);
    problem_.note_within(member);
    // The names of a type differ, so the object need not be searched.
    object.get_ref<Json::object_t&>().emplace_back(member.name, std::move(value));
  }

  Json read_struct(const Type& type, bool is_last) {
    Json object = Json::object();
    // The object's keys are constant, so it would copy all its values in order to grow.
    if (spend(type.members.size() * sizeof(Json)))
      object.get_ref<Json::object_t&>().reserve(type.members.size());
    if (type.extensibility == Extensibility::mutable_) {
      read_mutable(type, object);
    } else if (type.extensibility == Extensibility::appendable) {
      const bool may_end = is_last || in_.representation() == Representation::xcdr2;
      in_.delimited([&] { read_in_order(type, object, may_end); });
    } else {
      read_in_order(type, object, is_last);
    }
    return object;
  }

  /// The members that an earlier version of an appendable struct lacks are left out.
  void read_in_order(const Type& type, Json& object, bool is_last) {
    for (const Member& member : type.members) {
      const bool has_ended =
          is_last && type.extensibility == Extensibility::appendable && in_.remaining() == 0;
      if (has_ended || !is_ok()) return;
      member.is_optional ? read_optional(member, object)
                         : read_member(member, object, is_last && &member == &type.members.back());
    }
  }

  void read_optional(const Member& member, Json& object) {
    if (in_.representation() == Representation::xcdr2) {
      if (in_.number<std::uint8_t>() != 0) read_member(member, object, false);
      return;
    }
    in_.parameters([&] {
      const std::uint64_t size = cdr::detail::read_parameter_header(in_).size;
      if (size != 0) in_.confined(size, [&] { read_member(member, object, true); });
    });
  }

  void read_mutable(const Type& type, Json& object) {
    std::vector<bool> seen(type.members.size());
    const auto read_known = [&](std::uint32_t id) {
      const auto member = std::ranges::find(type.members, id, &Member::id);
      if (member == type.members.end()) return false;
      const auto index = static_cast<std::size_t>(member - type.members.begin());
      if (seen[index]) fail("a member comes twice");
      seen[index] = true;
      read_member(*member, object, true);
      return true;
    };
    in_.parameters([&] { in_.delimited([&] { cdr::detail::read_members(in_, read_known); }); });
  }

  Json read_union(const Type& type) {
    Json object = Json::object();
    const auto body = [&] {
      if (const Member* selected = read_discriminator(type, object)) read_member(*selected, object, false);
    };
    if (type.extensibility == Extensibility::mutable_) {
      read_mutable_union(type, object);
    } else {
      type.extensibility == Extensibility::appendable ? in_.delimited(body) : body();
    }
    return object;
  }

  /// Returns the case that it selects, if any.
  const Member* read_discriminator(const Type& type, Json& object) {
    const Type& discriminator = without_aliases(*type.discriminator);
    const std::uint64_t bits = read_bits(discriminator);
    object[discriminator_key] = json_of(discriminator, bits);
    return selected_case(type, bits);
  }

  void read_mutable_union(const Type& type, Json& object) {
    const Member* awaited = nullptr;
    const auto read_known = [&](std::uint32_t id) {
      if (id == discriminator_id && object.empty()) {
        awaited = read_discriminator(type, object);
        return true;
      }
      if (awaited == nullptr || id != awaited->id) return false;
      read_member(*std::exchange(awaited, nullptr), object, true);
      return true;
    };
    in_.parameters([&] { in_.delimited([&] { cdr::detail::read_members(in_, read_known); }); });
    if (object.empty() || awaited != nullptr) fail("the union lacks its discriminator or its member");
  }

  cdr::Reader in_;
  std::size_t max_elements_;
  std::uint64_t budget_;
  std::size_t depth_ = 0;
  FirstProblem problem_;
};

}  // namespace detail

/// Decodes a payload, with its encapsulation header, into `sample`. Returns what is wrong, if anything is.
inline std::optional<Problem> to_json(const Type& type, ByteView payload, Json& sample,
                                      const JsonOptions& options = {}) {
  detail::JsonDecoder decoder{type, payload, options};
  sample = decoder.read(type, true);
  return decoder.finish();
}

}  // namespace rtpskit::xtypes
