#pragma once

// Encodes described structs in the three kinds of extensibility (XTypes 1.3 §7.4.3). A field that the
// sender's version of the type lacks gets its default value.

#include <algorithm>
#include <rtpskit/cdr/collections.hpp>
#include <rtpskit/cdr/members.hpp>
#include <rtpskit/cdr/validation.hpp>

namespace rtpskit::cdr {

namespace detail {

template <class T>
void copy_field(const T& from, T& to) {
  if constexpr (std::is_array_v<T>) {
    for (std::size_t i = 0; i < std::extent_v<T>; ++i) copy_field(from[i], to[i]);
  } else {
    to = from;
  }
}

/// Returns a default sample. It is static, since with a temporary a peer with an older version of a large
/// type could overflow the stack.
template <class T>
const T& defaults() {
  static const T value{};
  return value;
}

/// Resets a field that the payload lacks.
template <class M, class T>
void set_absent(T& value) {
  if constexpr (IsOptional<typename M::Type>::value) {
    (value.*M::pointer).reset();
  } else {
    copy_field(defaults<T>().*M::pointer, value.*M::pointer);
  }
}

/// A final or appendable struct, whose fields follow each other in order.
template <class T, class Members = typename Description<T>::Members>
struct StructField;

template <class T, class... Members>
struct StructField<T, mp::mp_list<Members...>> {
  using Parts = mp::mp_list<typename Members::Type...>;
  static constexpr Extensibility extensibility = Description<T>::extensibility;
  static constexpr bool appendable = extensibility == Extensibility::appendable;
  /// Tells this encoding from one that the user has specialized.
  static constexpr bool writes_members = true;

  static constexpr std::size_t min_size(Representation as) {
    if (appendable && as == Representation::xcdr2) return 4;
    return (std::size_t{0} + ... + Field<typename Members::Type>::min_size(as));
  }

  static constexpr std::size_t max_end(std::size_t offset, Representation as) {
    if (appendable) offset = end_of_delimiter(offset, as);
    ((offset = Field<typename Members::Type>::max_end(offset, as)), ...);
    return offset;
  }

  static void write(auto& out, const T& value) {
    if constexpr (appendable) {
      out.delimited([&] { write_members(out, value); });
    } else {
      write_members(out, value);
    }
  }

  /// `read_field` explains `is_last`.
  static void read([[maybe_unused]] Reader& in, [[maybe_unused]] T& value,
                   [[maybe_unused]] bool is_last = false) {
    if constexpr (appendable) {
      [[maybe_unused]] const bool may_end = is_last || in.representation() == Representation::xcdr2;
      in.delimited([&] { (read_or_default<Members>(in, value, may_end), ...); });
    } else {
      (read_field(in, value.*Members::pointer, is_last && comes_last<Members>), ...);
    }
  }

 private:
  template <class M>
  static constexpr bool comes_last = mp::mp_find<mp::mp_list<Members...>, M>::value + 1 == sizeof...(Members);

  static void write_members([[maybe_unused]] auto& out, [[maybe_unused]] const T& value) {
    (write_field<Members>(out, value.*Members::pointer), ...);
  }

  template <class M>
  [[gnu::always_inline]] static void write_field(auto& out, const typename M::Type& field) {
    if constexpr (IsOptional<typename M::Type>::value) {
      Field<typename M::Type>::write(out, field, member_id<T, M>);
    } else if constexpr (requires { out.write_member(M{}, field); }) {
      // This stream writes something else in the place of that member.
      out.write_member(M{}, field);
    } else {
      Field<typename M::Type>::write(out, field);
    }
  }

  template <class M>
  static void read_or_default(Reader& in, T& value, bool may_end) {
    // Fast DDS does not count its final padding in the header. So in XCDR1, up to 3 bytes that are too few
    // for this field are taken as padding.
    constexpr std::size_t least =
        std::clamp<std::size_t>(Field<typename M::Type>::min_size(Representation::xcdr1), 1, 4);
    if (may_end && in.remaining() < (in.representation() == Representation::xcdr1 ? least : 1)) {
      in.bytes(in.remaining());
      set_absent<M>(value);
    } else {
      read_field(in, value.*M::pointer, may_end && comes_last<M>);
    }
  }
};

/// A mutable struct. Each field has a header with its id, so fields may come in any order, or not at all.
template <class T, class Members = typename Description<T>::Members>
struct MutableField;

template <class T, class... Members>
struct MutableField<T, mp::mp_list<Members...>> {
  using Parts = mp::mp_list<typename Members::Type...>;
  static constexpr Extensibility extensibility = Extensibility::mutable_;

  static constexpr std::size_t min_size(Representation /*as*/) { return 4; }

  static constexpr std::size_t max_end(std::size_t offset, Representation as) {
    ((offset = max_end_of_member<Present<typename Members::Type>>(offset, as)), ...);
    // The last word is the DHEADER in XCDR2, or the end of the list in XCDR1.
    return end_of_numbers(offset, 1, 4, as);
  }

  static void write(auto& out, const T& value) {
    out.delimited([&] { (write_if_present<Members>(out, value.*Members::pointer), ...); });
    if (out.representation() == Representation::xcdr1) write_list_end(out);
  }

  static void read(Reader& in, T& value, bool /*is_last*/ = false) {
    [[maybe_unused]] const auto seen = read_listed<T, Members...>(
        in, value, [&](auto& field) { read_field(in, make_present(field), /*is_last=*/true); });
    [[maybe_unused]] std::size_t index = 0;
    ((seen[index++] ? void() : on_absent<Members>(in, value)), ...);
  }

 private:
  template <class M>
  static constexpr bool is_key = mp::mp_contains<typename Description<T>::KeyMembers, M>::value;

  /// XTypes flags every key too, but Connext refuses a sample with a flag that the type did not ask for.
  template <class M>
  static constexpr bool must_understand = mp::mp_contains<typename Description<T>::MustUnderstand, M>::value;

  template <class M>
  static void on_absent(Reader& in, T& value) {
    if constexpr (is_key<M>) in.fail(Error::invalid_payload);
    set_absent<M>(value);
  }

  template <class M>
  static void write_if_present(auto& out, const typename M::Type& field) {
    if constexpr (IsOptional<typename M::Type>::value) {
      if (field) write_member(out, member_id<T, M>, must_understand<M>, *field);
    } else {
      write_member(out, member_id<T, M>, must_understand<M>, field);
    }
  }
};

// These are named concepts, since clang 16 can mistake one requires-expression in an alias for another.
template <class T>
concept ExtensibleType = Field<T>::extensibility != Extensibility::final;
template <class T>
concept MutableType = Field<T>::extensibility == Extensibility::mutable_;
template <class T>
concept BorrowingType = Field<T>::borrows;

template <class T>
using IsExtensible = mp::mp_bool<ExtensibleType<T>>;

template <class T>
using IsMutable = mp::mp_bool<MutableType<T>>;

template <class T>
using PrefersXcdr2 = mp::mp_or<IsExtensible<T>, IsOptional<T>>;

template <class T>
using IsBorrowed = mp::mp_bool<BorrowingType<T>>;

}  // namespace detail

/// @cond INTERNAL
template <Described T>
struct Field<T> : detail::WithValidation<
                      T, std::conditional_t<detail::Description<T>::extensibility == Extensibility::mutable_,
                                            detail::MutableField<T>, detail::StructField<T>>> {};
/// @endcond

}  // namespace rtpskit::cdr
