#pragma once

#include <algorithm>
#include <array>
#include <cstddef>
#include <span>
#include <string_view>

namespace rtpskit {

/// IDL's `sequence<T, Bound>`, stored in place. Going past the bound is refused, never undefined.
template <class T, std::size_t Bound>
class BoundedSequence {
 public:
  using value_type = T;

  constexpr BoundedSequence() = default;

  /// More items than the bound do not compile.
  template <class... Rest>
    requires(sizeof...(Rest) < Bound && (std::is_convertible_v<Rest, T> && ...))
  constexpr BoundedSequence(const T& first, const Rest&... rest)
      : items_{first, static_cast<T>(rest)...}, size_{1 + sizeof...(Rest)} {}

  [[nodiscard]] constexpr bool push_back(const T& item) {
    if (size_ == Bound) return false;
    items_[size_++] = item;
    return true;
  }

  [[nodiscard]] constexpr bool resize(std::size_t size) {
    if (size > Bound) return false;
    for (std::size_t i = size_; i < size; ++i) items_[i] = T{};
    size_ = size;
    return true;
  }

  [[nodiscard]] constexpr bool assign(std::span<const T> items) {
    if (items.size() > Bound) return false;
    std::copy(items.begin(), items.end(), items_.begin());
    size_ = items.size();
    return true;
  }

  constexpr void clear() { size_ = 0; }

  static constexpr std::size_t max_size() { return Bound; }
  constexpr std::size_t size() const { return size_; }
  constexpr bool empty() const { return size_ == 0; }
  constexpr T* data() { return items_.data(); }
  constexpr const T* data() const { return items_.data(); }
  constexpr T* begin() { return data(); }
  constexpr const T* begin() const { return data(); }
  constexpr T* end() { return data() + size_; }
  constexpr const T* end() const { return data() + size_; }
  constexpr T& operator[](std::size_t index) { return items_[index]; }
  constexpr const T& operator[](std::size_t index) const { return items_[index]; }

  friend constexpr bool operator==(const BoundedSequence& a, const BoundedSequence& b) {
    return std::equal(a.begin(), a.end(), b.begin(), b.end());
  }

 private:
  std::array<T, Bound> items_{};
  std::size_t size_ = 0;
};

/// IDL's `string<Bound>`, stored in place. Going past the bound is refused, never cut short.
template <std::size_t Bound, class Char = char>
class BoundedString {
  using View = std::basic_string_view<Char>;

 public:
  using value_type = Char;

  constexpr BoundedString() = default;

  /// A literal longer than the bound does not compile.
  template <std::size_t Size>
  constexpr BoundedString(const Char (&literal)[Size]) {  // NOLINT(modernize-avoid-c-arrays)
    static_assert(Size - 1 <= Bound, "this text is longer than the string's bound");
    (void)assign(
        {literal, static_cast<std::size_t>(std::find(literal, literal + Size - 1, Char{}) - literal)});
  }

  [[nodiscard]] constexpr bool assign(View text) {
    if (text.size() > Bound) return false;
    std::copy(text.begin(), text.end(), chars_.begin());
    size_ = text.size();
    chars_[size_] = Char{};
    return true;
  }

  /// New characters are NUL.
  [[nodiscard]] constexpr bool resize(std::size_t size) {
    if (size > Bound) return false;
    std::fill(chars_.begin() + std::min(size_, size), chars_.begin() + size + 1, Char{});
    size_ = size;
    return true;
  }

  static constexpr std::size_t max_size() { return Bound; }
  constexpr std::size_t size() const { return size_; }
  constexpr bool empty() const { return size_ == 0; }
  constexpr Char* data() { return chars_.data(); }
  constexpr const Char* data() const { return chars_.data(); }
  constexpr const Char* c_str() const { return chars_.data(); }
  constexpr View view() const { return {data(), size_}; }
  constexpr operator View() const { return view(); }

  friend constexpr bool operator==(const BoundedString& a, View b) { return a.view() == b; }
  /// A template, so that a literal does not convert to it.
  template <std::size_t Other>
  friend constexpr bool operator==(const BoundedString& a, const BoundedString<Other, Char>& b) {
    return a.view() == b.view();
  }

 private:
  std::array<Char, Bound + 1> chars_{};
  std::size_t size_ = 0;
};

}  // namespace rtpskit
