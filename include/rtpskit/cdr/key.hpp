#pragma once

#include <rtpskit/cdr/structs.hpp>
#include <rtpskit/cdr/unions.hpp>

namespace rtpskit::cdr::detail {

template <class T>
concept HasKey = Described<T> && !mp::mp_empty<typename Description<T>::KeyMembers>::value;

template <class T>
using IsUnionType = mp::mp_bool<IsUnion<T>>;

template <class T>
using IsKeyedStruct = mp::mp_bool<HasKey<T>>;

/// The part of a field that belongs to the key: all of it, unless it is a struct.
template <class T>
struct KeyPart {
  // An instance outlives the payload that first named it.
  static_assert(!holds<T, IsBorrowed>, "a key field cannot be borrowed: use a string or sequence that owns");
  static_assert(!holds<T, IsOptional>, "a key field cannot be optional, nor hold anything that is");
  static_assert(!holds<T, IsMutable>, "a key's array or sequence cannot hold a mutable struct");
  // Its other fields would count too, and split one instance into many.
  static_assert(!holds<T, IsKeyedStruct>, "a key's array or sequence cannot hold a struct with a key");
  static_assert(!holds<T, IsUnionType>, "a key field cannot be a union, nor hold one");

  static constexpr std::size_t max_end(std::size_t offset, Representation as) {
    return Field<T>::max_end(offset, as);
  }

  static void write(auto& out, const T& value) {
    if (holds_nul(value)) out.fail(Error::invalid_payload);
    out.write(value);
  }

  static void read(Reader& in, T& value, bool /*delimited*/) {
    in.read(value);
    if (holds_nul(value)) in.fail(Error::invalid_payload);
  }

  /// A key's string may hold no NUL: a DHEADER and the string after it would pass for one such string.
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

template <class T, class Members>
struct StructKeyPart;

/// Cyclone DDS 0.10 writes and expects key fields one after another, with no DHEADER or member
/// headers. XTypes has them, so `read` takes either.
template <class T, class... Members>
struct StructKeyPart<T, mp::mp_list<Members...>> {
  static constexpr std::size_t max_end(std::size_t offset, [[maybe_unused]] Representation as) {
    ((offset = KeyPart<typename Members::Type>::max_end(offset, as)), ...);
    return offset;
  }

  static void write([[maybe_unused]] auto& out, [[maybe_unused]] const T& value) {
    (KeyPart<typename Members::Type>::write(out, value.*Members::pointer), ...);
  }

  static bool holds_nul([[maybe_unused]] const T& value) {
    return (KeyPart<typename Members::Type>::holds_nul(value.*Members::pointer) || ...);
  }

  static void read(Reader& in, T& value, bool delimited) {
    const auto members = [&] {
      (KeyPart<typename Members::Type>::read(in, value.*Members::pointer, delimited), ...);
    };
    if constexpr (IsMutable<T>::value) {
      if (!delimited) return members();
      const auto seen = read_listed<T, Members...>(
          in, value, [&]<class Value>(Value& field) { KeyPart<Value>::read(in, field, true); });
      if (std::find(seen.begin(), seen.end(), false) != seen.end()) in.fail(Error::invalid_payload);
    } else if (IsExtensible<T>::value && delimited) {
      in.delimited(members);
    } else {
      members();
    }
  }
};

template <class T>
struct ByMemberId {
  template <class A, class B>
  using fn = mp::mp_bool<(member_id<T, A> < member_id<T, B>)>;
};

/// A struct gives its own key fields, or all its fields if it has none, in the order of their ids.
template <class T>
constexpr auto key_members() {
  using Members =
      mp::mp_if_c<HasKey<T>, typename Description<T>::KeyMembers, typename Description<T>::Members>;
  if constexpr (mp::mp_empty<typename Description<T>::GivenIds>::value) {
    return Members{};
  } else {
    return mp::mp_sort_q<Members, ByMemberId<T>>{};
  }
}

template <Described T>
struct KeyPart<T> : StructKeyPart<T, decltype(key_members<T>())> {};

}  // namespace rtpskit::cdr::detail
