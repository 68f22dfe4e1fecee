#pragma once

#include <rtpskit/cdr/key_hash_forms.hpp>
#include <rtpskit/xtypes/json.hpp>

namespace rtpskit::spy {

/// Finds the key hash (XTypes 1.3 §7.6.8) of a payload whose type is known only at run time. Cyclone DDS
/// sends none, but a writer's history needs it to tell instances apart, and Fast DDS to dispose of one.
class KeyHasher {
 public:
  /// The type outlives this. `dialect` is that of the payloads.
  explicit KeyHasher(const xtypes::Type& type, CdrDialect dialect = {})
      : start_{xtypes::detail::without_aliases(type)}, dialect_{dialect} {
    key_ = &key_holder_of(start_, true);
    // The members after the last key need not be decoded.
    while (start_.extensibility != Extensibility::mutable_ && !start_.members.empty() &&
           !start_.members.back().is_key)
      start_.members.pop_back();
    is_digest_ = max_end(*key_, 0) > sizeof(KeyHash);
  }
  KeyHasher(const KeyHasher&) = delete;
  KeyHasher& operator=(const KeyHasher&) = delete;
  ~KeyHasher() = default;

  /// Empty if the payload is not of the type, or the type has no key or one that cannot be hashed.
  std::optional<KeyHash> of_sample(ByteView payload) const { return hash(start_, payload); }

  /// For a payload that has only the key fields, with no headers among them.
  std::optional<KeyHash> of_bare_key(ByteView payload) const {
    if (payload.size() < cdr::header_size) return std::nullopt;
    // Its encapsulation may name the extensibility of the whole type.
    const Representation as = (payload[1] & ~1U) <= 2 ? Representation::xcdr1 : Representation::xcdr2;
    std::vector<std::uint8_t> plain{payload.begin(), payload.end()};
    plain[1] = static_cast<std::uint8_t>(cdr::detail::encapsulation_id(as, Extensibility::final) |
                                         (payload[1] & 1U));
    return hash(*key_, plain);
  }

 private:
  using Type = xtypes::Type;
  using Kind = xtypes::TypeKind;
  using Hasher = cdr::detail::AnyKeyHasher<true>;
  static constexpr std::size_t too_long = sizeof(KeyHash) + 1;

  /// A final struct of the key members, in the order of their ids. Of a nested struct without a key, all are.
  const Type& key_holder_of(const Type& given, bool is_root) {
    const Type& type = xtypes::detail::without_aliases(given);
    if (type.kind != Kind::structure) return type;
    const auto [place, is_new] = holders_.try_emplace(&type, Type{Kind::structure});
    Type& holder = place->second;
    if (!is_new) return holder;
    const bool takes_all = !is_root && std::ranges::none_of(type.members, &xtypes::Member::is_key);
    for (const xtypes::Member& member : type.members) {
      if (takes_all || member.is_key)
        holder.members.push_back({member.name, &key_holder_of(*member.type, false), member.id});
    }
    std::ranges::sort(holder.members, {}, &xtypes::Member::id);
    return holder;
  }

  /// Where the longest value would end in XCDR2, as far as that decides between the key and its digest.
  static std::size_t max_end(const Type& given, std::size_t offset) {
    const Type& type = xtypes::detail::without_aliases(given);
    if (const std::size_t size = xtypes::detail::scalar_size(type))
      return rtpskit::detail::align_up(offset, std::min<std::size_t>(size, 4)) + size;
    if (type.kind == Kind::structure && !type.members.empty()) {
      for (const xtypes::Member& member : type.members) {
        if (offset < too_long) offset = max_end(*member.type, offset);
      }
      return offset;
    }
    const std::size_t most = std::min<std::size_t>(type.bound != 0 ? type.bound : too_long, too_long);
    const std::size_t after_length = rtpskit::detail::align_up(offset, 4) + 4;
    if (type.kind == Kind::string8) return after_length + most + 1;
    if (type.element == nullptr || type.kind == Kind::map) return too_long;
    std::size_t count = type.kind == Kind::array ? 1 : most;
    for (const std::uint32_t dimension : type.dimensions)
      count = std::min(count * std::min<std::size_t>(dimension, too_long), too_long);
    if (type.kind == Kind::sequence) offset = after_length;
    for (; count > 0 && offset < too_long; --count) offset = max_end(*type.element, offset);
    return offset;
  }

  std::optional<KeyHash> hash(const Type& layout, ByteView payload) const {
    xtypes::Json sample;
    Hasher out{Representation::xcdr2, {}};
    if (key_->members.empty() || xtypes::to_json(layout, payload, sample, {.dialect = dialect_}) ||
        !write(out, *key_, sample))
      return std::nullopt;
    return out.finish(is_digest_);
  }

  /// False for a union, a map, a wide string, a collection of anything but primitives, or an absent member.
  static bool write(Hasher& out, const Type& type, const xtypes::Json& value) {
    if (type.kind == Kind::structure) {
      return std::ranges::all_of(type.members, [&](const xtypes::Member& member) {
        return value.contains(member.name) && write(out, *member.type, value[member.name]);
      });
    }
    if (type.kind == Kind::string8) {
      out.write(value.get<std::string>());
      return true;
    }
    if (type.kind == Kind::map) return false;
    if (type.element == nullptr) return write_scalar(out, type, value);
    const Type& element = xtypes::detail::without_aliases(*type.element);
    if (type.kind == Kind::sequence) out.number(static_cast<std::uint32_t>(value.size()));
    return xtypes::detail::primitive_size(element.kind) != 0 && write_scalar(out, element, value);
  }

  /// `value` may be nested arrays of them. False for a `long double`, whose last digits JSON has lost.
  static bool write_scalar(Hasher& out, const Type& type, const xtypes::Json& value) {
    if (value.is_array())
      return std::ranges::all_of(value,
                                 [&](const xtypes::Json& item) { return write_scalar(out, type, item); });
    const std::size_t size = xtypes::detail::scalar_size(type);
    std::vector<std::uint8_t> encoded;
    if (size == 0 || type.kind == Kind::float128 ||
        xtypes::from_json(type, value, Representation::xcdr2, encoded))
      return false;
    const std::span<std::uint8_t> number = std::span{encoded}.subspan(cdr::header_size, size);
    if ((encoded[1] & 1U) != 0) std::ranges::reverse(number);
    out.align(std::min<std::size_t>(size, 4));
    out.numbers<1>(number.data(), size);
    return true;
  }

  /// The type, up to its last key member.
  Type start_;
  CdrDialect dialect_;
  std::map<const Type*, Type> holders_;
  const Type* key_ = nullptr;
  bool is_digest_ = false;
};

}  // namespace rtpskit::spy
