#pragma once

#include <rtpskit/cdr/structs.hpp>

namespace rtpskit::cdr::detail {

template <class T>
concept HasKey = Described<T> && !mp::mp_empty<typename Description<T>::KeyMembers>::value;

/// The part of a field that belongs to the key: all of it, unless it is a struct.
template <class T>
struct KeyPart {
  // An instance outlives the payload that first named it.
  static_assert(!holds_borrowed<T>, "a key field cannot be borrowed: use a string or sequence that owns");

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

 private:
  /// A key's string may hold no NUL: a DHEADER and the string after it would pass for one such string.
  static bool holds_nul([[maybe_unused]] const T& value) {
    if constexpr (requires { value.c_str(); }) {
      return std::char_traits<char>::length(value.c_str()) != value.size();
    } else {
      return false;
    }
  }
};

template <class T, class Members>
struct StructKeyPart;

/// Cyclone DDS 0.10 writes and expects key fields one after another, with no DHEADER for an appendable
/// struct. XTypes has one, so `read` takes either.
template <class T, class... Members>
struct StructKeyPart<T, mp::mp_list<Members...>> {
  static constexpr std::size_t max_end(std::size_t offset, [[maybe_unused]] Representation as) {
    ((offset = KeyPart<typename Members::Type>::max_end(offset, as)), ...);
    return offset;
  }

  static void write([[maybe_unused]] auto& out, [[maybe_unused]] const T& value) {
    (KeyPart<typename Members::Type>::write(out, value.*Members::pointer), ...);
  }

  static void read(Reader& in, T& value, bool delimited) {
    const auto members = [&] {
      (KeyPart<typename Members::Type>::read(in, value.*Members::pointer, delimited), ...);
    };
    if (Field<T>::appendable && delimited) {
      in.delimited(members);
    } else {
      members();
    }
  }
};

/// A struct gives its own key fields, or all its fields if it has none.
template <Described T>
struct KeyPart<T>
    : StructKeyPart<
          T, mp::mp_if_c<HasKey<T>, typename Description<T>::KeyMembers, typename Description<T>::Members>> {
};

}  // namespace rtpskit::cdr::detail
