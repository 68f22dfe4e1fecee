#pragma once

#include <algorithm>
#include <rtpskit/cdr/collections.hpp>
#include <rtpskit/cdr/description.hpp>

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

template <class T, class Members = typename Description<T>::Members>
struct StructField;

template <class T, class... Members>
struct StructField<T, mp::mp_list<Members...>> {
  using Parts = mp::mp_list<typename Members::Type...>;
  static constexpr bool appendable = Description<T>::extensibility == Extensibility::appendable;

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

  /// XCDR1 marks no struct's end but the `outermost` one's, which is the payload's.
  static void read([[maybe_unused]] Reader& in, [[maybe_unused]] T& value,
                   [[maybe_unused]] bool outermost = false) {
    if constexpr (appendable) {
      [[maybe_unused]] const bool may_end = outermost || in.representation() == Representation::xcdr2;
      in.delimited([&] { (read_or_default<Members>(in, value, may_end), ...); });
    } else {
      (Field<typename Members::Type>::read(in, value.*Members::pointer), ...);
    }
  }

 private:
  static void write_members([[maybe_unused]] auto& out, [[maybe_unused]] const T& value) {
    (Field<typename Members::Type>::write(out, value.*Members::pointer), ...);
  }

  template <class M>
  static void read_or_default(Reader& in, T& value, bool may_end) {
    // Fast DDS does not count its final padding, so in XCDR1 up to 3 bytes that cannot be this field are
    // that.
    constexpr std::size_t least =
        std::clamp<std::size_t>(Field<typename M::Type>::min_size(Representation::xcdr1), 1, 4);
    if (may_end && in.remaining() < (in.representation() == Representation::xcdr1 ? least : 1)) {
      in.bytes(in.remaining());
      copy_field(defaults().*M::pointer, value.*M::pointer);
    } else {
      in.read(value.*M::pointer);
    }
  }

  /// Not a temporary, or a peer with an older version could overflow the stack with a large type.
  static const T& defaults() {
    static const T value{};
    return value;
  }
};

template <class Seen, class T>
struct Reach;

/// `Seen`, with `T` and every type within it added. It ends on recursive types too.
template <class Seen, class T>
using Reachable =
    typename mp::mp_if<mp::mp_set_contains<Seen, T>, mp::mp_identity<Seen>, Reach<Seen, T>>::type;

template <class Seen, class T>
struct Reach {
  using type = mp::mp_fold<typename Field<T>::Parts, mp::mp_push_back<Seen, T>, Reachable>;
};

template <class T>
using IsAppendable = mp::mp_bool<requires { requires Field<T>::appendable; }>;

template <class T>
inline constexpr bool holds_appendable = mp::mp_any_of<Reachable<mp::mp_list<>, T>, IsAppendable>::value;

template <class T>
using IsBorrowed = mp::mp_bool<requires { requires Field<T>::borrows; }>;

template <class T>
inline constexpr bool holds_borrowed = mp::mp_any_of<Reachable<mp::mp_list<>, T>, IsBorrowed>::value;

}  // namespace detail

template <Described T>
struct Field<T> : detail::StructField<T> {};

}  // namespace rtpskit::cdr
