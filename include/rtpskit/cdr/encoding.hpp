#pragma once

// The rules that all CDR streams share (XTypes 1.3 §7.4): encapsulation ids, alignment, limits on nesting and
// memory, and `Field`, the trait that says how a type is encoded.

#include <algorithm>
#include <boost/mp11/algorithm.hpp>
#include <boost/mp11/set.hpp>
#include <concepts>
#include <cstring>
#include <rtpskit/cdr/namespace.hpp>
#include <rtpskit/core/cdr_dialect.hpp>
#include <rtpskit/core/representation.hpp>
#include <rtpskit/core/result.hpp>
#include <type_traits>

namespace rtpskit {

/// How later versions of a type may differ from this one.
enum class Extensibility : std::uint8_t {
  final,       ///< They may not differ.
  appendable,  ///< They may add fields at the end.
  mutable_,    ///< They may add, remove and reorder fields.
};

struct X87LongDouble;

namespace cdr {

/// The size of the encapsulation header: a big-endian id and two option bytes. Alignment counts from its end.
inline constexpr std::size_t header_size = 4;

/// How deeply sequences of non-primitives may nest, so that a recursive type cannot exhaust the stack.
/// `Topic<T>::max_depth` replaces it.
inline constexpr std::uint16_t default_max_depth = 100;

namespace detail {

/// Counts how deeply a stream is within nested sequences.
class Nesting {
 public:
  explicit Nesting(std::uint16_t max_depth = default_max_depth) : max_depth_{max_depth} {}

  /// Runs `body` one level deeper, or fails `stream` at the limit.
  template <class Body>
  void descend(auto& stream, const Body& body) {
    if (depth_ == max_depth_) return stream.fail(Error::sample_too_large);
    ++depth_;
    body();
    --depth_;
  }

  bool is_outermost() const { return depth_ == 0; }

 private:
  std::uint16_t depth_ = 0;
  std::uint16_t max_depth_;
};

}  // namespace detail

/// The memory that the vectors of one sample may take in any case. There is a limit because an element can
/// be far larger in memory than on the wire. `Topic<T>::memory_allowance` replaces it.
inline constexpr std::uint64_t memory_allowance = std::uint64_t{16} << 20U;
/// The further memory that those vectors may take for each byte of the payload.
inline constexpr std::uint64_t memory_per_byte = 32;

namespace detail {

/// Counts the memory of a sample's vectors. Writers count as readers do, so that they send no sample that
/// readers would refuse.
class MemoryBudget {
 public:
  /// Replaces the default allowance. Call it before `spend`.
  void set_allowance(std::uint64_t bytes) {
    spent_ = std::int64_t{memory_allowance} - static_cast<std::int64_t>(std::min(bytes, largest_allowance));
  }

  void spend(std::size_t count, std::size_t element_size) {
    spent_ += static_cast<std::int64_t>(std::uint64_t{count} * element_size);
  }

  bool suffices_for(std::size_t field_bytes) const {
    return spent_ <= std::int64_t{memory_allowance} ||
           spent_ <= static_cast<std::int64_t>(memory_allowance + memory_per_byte * field_bytes);
  }

 private:
  static constexpr std::uint64_t largest_allowance = std::uint64_t{1} << 62U;

  /// The count starts below zero if the allowance is above the default.
  std::int64_t spent_ = 0;
};

/// Returns the second byte of the encapsulation header, without its lowest bit, which is set for
/// little-endian.
constexpr std::uint8_t encapsulation_id(Representation as, Extensibility extensibility) {
  // CDR is 0 and PL_CDR 2; CDR2 is 6, D_CDR2 8 and PL_CDR2 10.
  const auto kind = static_cast<unsigned>(extensibility);
  return static_cast<std::uint8_t>(as == Representation::xcdr1 ? kind & 2U : 6 + 2 * kind);
}

/// Returns the alignment of a number: its size, up to 8 in XCDR1 and 4 in XCDR2.
constexpr std::size_t alignment_of(std::size_t size, Representation as) {
  return size == 8 && as == Representation::xcdr2 ? 4 : size;
}

/// A primitive in which every bit pattern is a value, so that a run of them can be copied without checks.
template <class T>
concept Number = std::same_as<T, std::byte> || std::same_as<T, float> || std::same_as<T, double> ||
                 (std::integral<T> && sizeof(T) <= 8 && !std::is_const_v<T> && !std::same_as<T, bool> &&
                  !std::same_as<T, wchar_t>);

/// The forms of IDL's `long double`, which cdr/long_double.hpp encodes.
template <class T>
concept LongDouble = std::same_as<T, long double> || std::same_as<T, X87LongDouble>;

/// The element types whose arrays and sequences have no DHEADER in XCDR2. Enums are not among them.
template <class T>
concept Primitive = Number<T> || std::same_as<T, bool> || LongDouble<T>;

/// The unsigned integer of a given size. Numbers are written and read as these, so that types of one size
/// share code.
template <std::size_t Size>
using Bits =
    std::conditional_t<Size == 1, std::uint8_t,
                       std::conditional_t<Size == 2, std::uint16_t,
                                          std::conditional_t<Size == 4, std::uint32_t, std::uint64_t>>>;

}  // namespace detail

/// How one kind of field is encoded. A further kind is a specialization with these members:
///
/// - `Parts`: the types directly within it.
/// - `min_size`: a lower bound on its bytes, with which a sequence's length is checked.
/// - `max_end`: the furthest that it can end if it starts at `offset`, or `unlimited`.
/// - `write`: for every stream of cdr/writer.hpp. A value that cannot be sent calls `out.fail`.
/// - `read`: overwrites `value`, or calls `in.fail`.
/// - `borrows`, optional: true if `read` leaves `value` pointing into the payload.
///
/// `max_end` must not fall as `offset` rises, and must end at a fixed distance from its widest alignment.
template <class T>
struct Field {
  static_assert(
      !std::is_same_v<T, T>,
      "unsupported field type: use a number, bool, enum, string, sequence, array, optional, union or "
      "described struct; a map needs cdr/maps.hpp, and a long double cdr/long_double.hpp");

  /// @cond INTERNAL
  // These members exist so that the message above is the compiler's only one.
  using Parts = boost::mp11::mp_list<>;
  static constexpr std::size_t min_size(Representation /*as*/) { return 1; }
  static constexpr std::size_t max_end(std::size_t /*offset*/, Representation /*as*/) { return unlimited; }
  static void write(auto& /*out*/, const T& /*value*/) {}
  static void read(auto& /*in*/, T& /*value*/) {}
  /// @endcond
};

}  // namespace cdr

namespace cdr::detail {

namespace mp = boost::mp11;

template <class Seen, class T>
struct Closure;

/// The set `Seen`, with `T` and every type within it added. It terminates for recursive types too.
template <class Seen, class T>
using Reachable =
    typename mp::mp_if<mp::mp_set_contains<Seen, T>, mp::mp_identity<Seen>, Closure<Seen, T>>::type;

template <class Seen, class T>
struct Closure {
  using type = mp::mp_fold<typename Field<T>::Parts, mp::mp_push_back<Seen, T>, Reachable>;
};

/// Whether `T`, or any type within it, passes `Test`.
template <class T, template <class> class Test>
inline constexpr bool holds = mp::mp_any_of<Reachable<mp::mp_list<>, T>, Test>::value;

}  // namespace cdr::detail

namespace cdr {

/// Returns the end of `count` units of `size` bytes that start at `offset`. It saturates at `unlimited`.
constexpr std::size_t end_of(std::size_t offset, std::size_t count, std::size_t size) {
  return size != 0 && count >= (unlimited - offset) / size ? unlimited : offset + count * size;
}

/// As `end_of`, for numbers, which are aligned first.
constexpr std::size_t end_of_numbers(std::size_t offset, std::size_t count, std::size_t size,
                                     Representation as) {
  if (count == 0) return offset;
  return offset > unlimited - size ? unlimited
                                   : end_of(align_up(offset, detail::alignment_of(size, as)), count, size);
}

/// Returns the end of a DHEADER that starts at `offset`. XCDR1 has none.
constexpr std::size_t end_of_delimiter(std::size_t offset, Representation as) {
  return end_of_numbers(offset, as == Representation::xcdr2 ? 1 : 0, 4, as);
}

/// Returns the size of a payload whose fields end at `offset`.
constexpr std::size_t payload_size(std::size_t offset) {
  return offset > unlimited - 2 * header_size ? unlimited : header_size + align_up(offset, 4);
}

}  // namespace cdr
}  // namespace rtpskit
