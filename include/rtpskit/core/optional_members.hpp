#pragma once

// Members that exist only in a program that has some capability. Declare them `[[no_unique_address]]`, so
// that they take no room in any other.

#include <optional>
#include <rtpskit/core/capabilities.hpp>
#include <type_traits>
#include <utility>

namespace rtpskit::detail {

/// Reads as a zero, false or null `T`, and ignores what is assigned to it.
template <class T>
struct Constant {
  constexpr Constant() = default;
  constexpr Constant(const T& /*ignored*/) {}
  [[gnu::always_inline]] constexpr operator T() const { return T{}; }
  /// For a pointer. It is never reached, since the pointer tests as null.
  [[gnu::always_inline]] T operator->() const { __builtin_unreachable(); }
};

/// A flag, count or pointer that only `Needed` ever sets. Without that it is a constant, so each test of it,
/// and the code behind the test, is dropped.
template <Capability Needed, class T>
using IfEnabled = std::conditional_t<enabled<Needed>, T, Constant<T>>;

/// The same, for what any one of several capabilities may set.
template <Capability Users, class T>
using IfAnyEnabled = std::conditional_t<enabled_any<Users>, T, Constant<T>>;

/// Reads as an empty `std::optional`, and ignores what is assigned to it.
template <class T>
struct AlwaysEmpty {
  constexpr AlwaysEmpty() = default;
  constexpr AlwaysEmpty(const std::optional<T>& /*ignored*/) {}
  constexpr AlwaysEmpty& operator=(const T& /*ignored*/) { return *this; }
  [[gnu::always_inline]] constexpr operator std::optional<T>() const { return std::nullopt; }
  constexpr explicit operator bool() const { return false; }
  constexpr bool has_value() const { return false; }
  constexpr T value_or(T other) const { return other; }
  constexpr void reset() {}
  friend constexpr bool operator==(AlwaysEmpty, AlwaysEmpty) = default;
  /// These are never reached, since it tests as empty.
  T& emplace() { __builtin_trap(); }
  T& operator*() const { __builtin_trap(); }
  T* operator->() const { __builtin_trap(); }
};

/// An optional value that only some programs ever set.
template <bool Exists, class T>
using OptionalIf = std::conditional_t<Exists, std::optional<T>, AlwaysEmpty<T>>;

/// Takes the place of an option that needs a capability which the program leaves out. It reads as a zero or
/// empty `T`, and `Refusal<...>` makes any attempt to set it fail to compile. Two members of one type cannot
/// share an address, so each needs a `Distinct` value to take no room.
template <class T, template <class...> class Refusal, int Distinct = 0>
struct UnavailableOption {
  /// With a trivial constructor, clang 16 crashes on options that begin with such a member.
  constexpr UnavailableOption() {}  // NOLINT(modernize-use-equals-default)
  template <class First, class... Rest>
    requires(!std::is_same_v<std::remove_cvref_t<First>, UnavailableOption>)
  constexpr UnavailableOption(First&& /*first*/, Rest&&... /*rest*/) {
    (void)Refusal<First>{};
  }
  [[gnu::always_inline]] constexpr operator T() const { return T{}; }
};

/// State that only `Needed` uses. Reach it only under `if constexpr (enabled<Needed>)`: any other use does
/// not link in a program without that capability.
template <Capability Needed, class T, bool Exists = enabled<Needed>>
class OnlyWith {
 public:
  OnlyWith() = default;
  template <class... Arguments>
  explicit OnlyWith(Arguments&&... arguments) : value_{std::forward<Arguments>(arguments)...} {}

  T& operator*() { return value_; }
  const T& operator*() const { return value_; }
  T* operator->() { return &value_; }
  const T* operator->() const { return &value_; }

 private:
  T value_{};
};

template <Capability Needed, class T>
class OnlyWith<Needed, T, false> {
 public:
  OnlyWith() = default;
  template <class... Arguments>
  explicit OnlyWith(Arguments&&... /*arguments*/) {}

#ifdef __OPTIMIZE__
  T& operator*();
  const T& operator*() const;
  T* operator->();
  const T* operator->() const;
#else
  // An unoptimized program keeps functions that nothing can reach, and must link all the same.
  T& operator*() { __builtin_trap(); }
  const T& operator*() const { __builtin_trap(); }
  T* operator->() { __builtin_trap(); }
  const T* operator->() const { __builtin_trap(); }
#endif
};

/// The same, for a condition that is no single capability.
template <bool Exists, class T>
using OnlyIf = OnlyWith<Capability::none, T, Exists>;

template <class T>
using HostOnly = OnlyWith<Capability::hosted, T>;

}  // namespace rtpskit::detail
