#pragma once

// Plain types, whose bytes in memory are their CDR. A sequence of them is copied in one piece, and a large
// one is written and read in place. A plain type holds only numbers, so that every bit pattern is a value.

#include <array>
#include <rtpskit/cdr/description.hpp>
#include <rtpskit/cdr/validation.hpp>

namespace rtpskit::cdr::detail {

/// `only_numbers` says that a type may be plain. `bytes` is then its size without any padding, and `widest`
/// the size of its widest number.
///
/// `is_in_place(value, start, offset, as)` says that each number in `value` is as far from `start` as CDR
/// puts it, if that begins at `offset`. It advances `offset`. C++ has no constant offsets of members, but the
/// optimizer reduces the call to one.
template <class T>
struct Plain {
  static constexpr bool only_numbers = false;
  static constexpr std::size_t bytes = 0;
  static constexpr std::size_t widest = 1;
};

template <Number T>
struct Plain<T> {
  static constexpr bool only_numbers = true;
  static constexpr std::size_t bytes = sizeof(T);
  static constexpr std::size_t widest = sizeof(T);

  static bool is_in_place(const T& value, const void* start, std::size_t& offset, Representation as) {
    offset = align_up(offset, alignment_of(sizeof(T), as)) + sizeof(T);
    return reinterpret_cast<std::uintptr_t>(&value + 1) - reinterpret_cast<std::uintptr_t>(start) == offset;
  }
};

template <class Element, std::size_t Size>
struct PlainArray {
  static constexpr bool only_numbers = Plain<Element>::only_numbers;
  static constexpr std::size_t bytes = Size * Plain<Element>::bytes;
  static constexpr std::size_t widest = Plain<Element>::widest;

  /// From the second element on, all are aligned alike. In XCDR2, an array of structs has a DHEADER.
  static bool is_in_place(const auto& array, const void* start, std::size_t& offset, Representation as) {
    bool holds = true;
    for (std::size_t index = 0; index < std::min<std::size_t>(Size, 2); ++index)
      holds = holds && Plain<Element>::is_in_place(array[index], start, offset, as);
    if (Size > 2) offset += (Size - 2) * sizeof(Element);
    return holds && (as == Representation::xcdr1 || !Described<Element>);
  }
};

template <class Element, std::size_t Size>
struct Plain<std::array<Element, Size>> : PlainArray<Element, Size> {};
template <class Element, std::size_t Size>
struct Plain<Element[Size]> : PlainArray<Element, Size> {};  // NOLINT(modernize-avoid-c-arrays)

template <class T, class Members = typename Description<T>::Members>
struct PlainStruct;

template <class T, class... Members>
struct PlainStruct<T, mp::mp_list<Members...>> {
  static constexpr bool only_numbers = sizeof...(Members) > 0 &&
                                       (Plain<typename Members::Type>::only_numbers && ...);
  static constexpr std::size_t bytes = (std::size_t{0} + ... + Plain<typename Members::Type>::bytes);
  static constexpr std::size_t widest = std::max({std::size_t{1}, Plain<typename Members::Type>::widest...});

  static bool is_in_place(const T& value, const void* start, std::size_t& offset, Representation as) {
    return (Plain<typename Members::Type>::is_in_place(value.*Members::pointer, start, offset, as) && ...);
  }
};

template <class T>
concept MayBePlainStruct = Described<T> && std::is_trivially_copyable_v<T> && alignof(T) <= 8 &&
                           Description<T>::extensibility == Extensibility::final && !HasValidation<T> &&
                           !requires { requires Topic<T>::omits_fields; } && Field<T>::writes_members;

template <MayBePlainStruct T>
struct Plain<T> : PlainStruct<T> {};

/// A struct of numbers without padding, so that a run of them can be one copy.
template <class T>
concept DenseStruct = MayBePlainStruct<T> && Plain<T>::only_numbers && Plain<T>::bytes == sizeof(T) &&
                      sizeof(T) % Plain<T>::widest == 0;

/// Whether a run of that type that begins at `offset` of a stream has the bytes that it has in memory, if the
/// byte order is the native one.
template <DenseStruct T>
bool is_one_run(const T& first, std::size_t offset, Representation as) {
  std::size_t end = 0;
  return offset % alignment_of(Plain<T>::widest, as) == 0 && Plain<T>::is_in_place(first, &first, end, as);
}

}  // namespace rtpskit::cdr::detail
