#pragma once

// Serializes the key fields of a described struct, for key hashes and for the payloads of disposals.
// `KeyPart` walks the key as `Field` walks the whole sample, in each of the layouts that implementations use.

#include <rtpskit/cdr/structs.hpp>
#include <rtpskit/cdr/unions.hpp>

namespace rtpskit::cdr::detail {

template <class T>
concept HasKey = Described<T> && !mp::mp_empty<typename Description<T>::KeyMembers>::value;

template <class T>
using IsUnionType = mp::mp_bool<IsUnion<T>>;

template <class T>
using IsKeyedStruct = mp::mp_bool<HasKey<T>>;

template <class T>
concept MapType = requires { typename T::mapped_type; };
template <class T>
using IsMap = mp::mp_bool<MapType<T>>;

/// The ways in which implementations lay out a key. Only `xtypes` has DHEADERs and member headers for
/// structs.
enum class KeyLayout : std::uint8_t {
  /// The key fields in the order of their ids.
  bare,
  /// The sample without its other fields (XTypes 1.3 §7.4.4).
  xtypes,
  /// The key fields in the order of definition.
  by_definition,
  /// As `by_definition`, but a nested struct contributes `all_fields`, as in the hash of Fast DDS 2.
  whole_fields,
  /// As `bare`, but an array or sequence contributes `all_fields`, as in the hash of Fast DDS 3.
  whole_elements,
  /// Every field, whether or not it is a key.
  all_fields,
};

/// The part of a field that belongs to the key: all of it, unless it is a struct, or a collection that
/// key_collections.hpp handles.
template <class T, KeyLayout Layout = KeyLayout::bare>
struct KeyPart {
  /// True if the part may be a field that is not a key, to which the rules below do not apply.
  static constexpr bool is_any = Layout == KeyLayout::all_fields || Layout == KeyLayout::whole_elements;
  // An instance outlives the payload that first named it.
  static_assert(is_any || !holds<T, IsBorrowed>,
                "a key field cannot be borrowed: use a string or sequence that owns");
  static_assert(is_any || !holds<T, IsOptional>, "a key field cannot be optional, nor hold anything that is");
  static_assert(is_any || !holds<T, IsMap>, "a key field cannot be a map, nor hold one");
  // The struct's other fields would count as key too, and split one instance into many.
  static_assert(is_any || !(holds<T, IsKeyedStruct> || holds<T, IsMutable>),
                "an external member of a key cannot hold a mutable struct, or one with a key");
  static_assert(is_any || !holds<T, IsUnionType>, "a key field cannot be a union, nor hold one");

  /// The members that this part visits at every depth, and the types of those that are not structs.
  using Visited = mp::mp_list<>;
  using Leaves = mp::mp_list<T>;

  static constexpr std::size_t max_end(std::size_t offset, Representation as) {
    return Field<T>::max_end(offset, as);
  }

  static void write(auto& out, const T& value) {
    if (holds_nul(value)) out.fail(Error::invalid_payload);
    out.write(value);
  }

  static void read(Reader& in, T& value) {
    in.read(value);
    if (holds_nul(value)) in.fail(Error::invalid_payload);
  }

  /// A key's string must not contain a NUL, or a DHEADER and the string after it could be mistaken for one
  /// such string.
  static bool holds_nul([[maybe_unused]] const T& value) {
    if constexpr (requires {
                    { value.c_str() } -> std::same_as<const char*>;
                  }) {
      return std::char_traits<char>::length(value.c_str()) != value.size();
    } else {
      return false;
    }
  }
};

/// Returns the length code of a key's EMHEADER. Cyclone DDS 11 compares keys as bytes, so a disposal reaches
/// its instance only with the code that Cyclone DDS would choose. That is the one that takes the fewest
/// bytes, except that a struct always has its own length.
template <class T>
constexpr std::uint32_t key_length_code() {
  constexpr std::uint32_t own_length = 4;
  constexpr std::uint32_t first_word_counts_bytes = 5;
  using Parts = typename Field<T>::Parts;
  if constexpr (requires { Field<T>::scalar_size; }) {
    return static_cast<std::uint32_t>(std::countr_zero(Field<T>::scalar_size));
  } else if constexpr (Described<T> || mp::mp_empty<Parts>::value) {
    // Some forms of wide string count code units, and not bytes.
    constexpr bool is_byte_string = requires(const T& text) { requires sizeof(*text.c_str()) == 1; };
    return !Described<T> && (is_byte_string || std::same_as<T, std::u16string>) ? first_word_counts_bytes
                                                                                : own_length;
  } else if constexpr (!Primitive<mp::mp_front<Parts>>) {
    return first_word_counts_bytes;
  } else if constexpr (constexpr std::size_t size =
                           Field<mp::mp_front<Parts>>::min_size(Representation::xcdr2);
                       size == 2 || size == 16 || requires { Field<T>::count; }) {
    return own_length;
  } else {
    // Codes 6 and 7 count elements of 4 and 8 bytes.
    return first_word_counts_bytes + size / 4;
  }
}

template <class T, KeyLayout Layout, class Members>
struct StructKeyPart;

template <class T, KeyLayout Layout, class... Members>
struct StructKeyPart<T, Layout, mp::mp_list<Members...>> {
 private:
  template <class Value>
  using PartOf = KeyPart<Value, Layout == KeyLayout::whole_fields ? KeyLayout::all_fields : Layout>;
  template <class M>
  using Part = PartOf<typename M::Type>;

  static constexpr bool has_dheader = Layout == KeyLayout::xtypes && IsExtensible<T>::value;
  static constexpr bool has_member_headers = Layout == KeyLayout::xtypes && IsMutable<T>::value;

 public:
  using Visited =
      mp::mp_append<mp::mp_list<>, mp::mp_push_front<typename Part<Members>::Visited, Members>...>;
  using Leaves = mp::mp_append<mp::mp_list<>, typename Part<Members>::Leaves...>;

  static constexpr std::size_t max_end(std::size_t offset, [[maybe_unused]] Representation as) {
    if constexpr (has_member_headers) {
      // As in `max_end_of_member`, a header takes at most 4 words.
      ((offset = end_of(end_of_numbers(offset, 4, 4, as), Part<Members>::max_end(0, as), 1)), ...);
      return end_of_numbers(offset, 1, 4, as);
    } else {
      if (has_dheader) offset = end_of_delimiter(offset, as);
      ((offset = Part<Members>::max_end(offset, as)), ...);
      return offset;
    }
  }

  static void write([[maybe_unused]] auto& out, [[maybe_unused]] const T& value) {
    if constexpr (has_member_headers) {
      out.delimited([&] { (write_with_header<Members>(out, value.*Members::pointer), ...); });
      if (out.representation() == Representation::xcdr1) write_list_end(out);
    } else if constexpr (has_dheader) {
      out.delimited([&] { (Part<Members>::write(out, value.*Members::pointer), ...); });
    } else {
      (Part<Members>::write(out, value.*Members::pointer), ...);
    }
  }

  static bool holds_nul([[maybe_unused]] const T& value) {
    return (Part<Members>::holds_nul(value.*Members::pointer) || ...);
  }

  static void read([[maybe_unused]] Reader& in, [[maybe_unused]] T& value) {
    if constexpr (has_member_headers) {
      const auto seen = read_listed<T, Members...>(
          in, value, [&]<class Value>(Value& field) { PartOf<Value>::read(in, field); });
      if (std::find(seen.begin(), seen.end(), false) != seen.end()) in.fail(Error::invalid_payload);
    } else if constexpr (has_dheader) {
      in.delimited([&] { (Part<Members>::read(in, value.*Members::pointer), ...); });
    } else {
      (Part<Members>::read(in, value.*Members::pointer), ...);
    }
  }

 private:
  template <class M>
  static void write_with_header(auto& out, const typename M::Type& field) {
    constexpr bool must_understand = mp::mp_contains<typename Description<T>::MustUnderstand, M>::value;
    constexpr std::uint32_t code = key_length_code<typename M::Type>();
    const auto body = [&] { Part<M>::write(out, field); };
    if (out.representation() == Representation::xcdr1) {
      return write_parameter(out, member_id<T, M>, must_understand, fits_short_header<typename M::Type>(),
                             [&] {
                               body();
                               out.align(4);
                             });
    }
    out.number(member_id<T, M> | code << 28U | (must_understand ? emheader_must_understand : 0));
    code == 4 ? out.delimited(body) : body();
  }
};

template <class T>
struct ByMemberId {
  template <class A, class B>
  using fn = mp::mp_bool<(member_id<T, A> < member_id<T, B>)>;
};

/// Returns a struct's key fields, or all its fields if it has no key.
template <class T, KeyLayout Layout>
constexpr auto key_members() {
  using Members = mp::mp_if_c<HasKey<T> && Layout != KeyLayout::all_fields,
                              typename Description<T>::KeyMembers, typename Description<T>::Members>;
  if constexpr ((Layout != KeyLayout::bare && Layout != KeyLayout::whole_elements) ||
                mp::mp_empty<typename Description<T>::GivenIds>::value) {
    return Members{};
  } else {
    return mp::mp_sort_q<Members, ByMemberId<T>>{};
  }
}

template <Described T, KeyLayout Layout>
struct KeyPart<T, Layout> : StructKeyPart<T, Layout, decltype(key_members<T, Layout>())> {};

/// Whether that layout has the same fields as the bare one, in the same order.
template <class T, KeyLayout Layout>
inline constexpr bool has_bare_order =
    std::same_as<typename KeyPart<T, Layout>::Visited, typename KeyPart<T>::Visited>;

template <class M>
using IsExtensibleMember = IsExtensible<typename M::Type>;

/// Whether the key has a DHEADER or member headers that the bare layout lacks.
template <class T>
inline constexpr bool has_key_headers =
    IsExtensible<T>::value || mp::mp_any_of<typename KeyPart<T>::Visited, IsExtensibleMember>::value;

}  // namespace rtpskit::cdr::detail
