#pragma once

// IDL's bounded sequences and strings, for sample types that must not allocate. Each keeps its elements in an
// array inside the object, with a count of those in use.

#include <algorithm>
#include <array>
#include <compare>
#include <cstddef>
#include <iosfwd>
#include <span>
#include <string_view>

#ifdef __cpp_exceptions
#include <stdexcept>
#endif

namespace rtpskit {

/// IDL's `sequence<T, Bound>`, stored in place. Going past the bound is refused, never undefined.
template <class T, std::size_t Bound>
class BoundedSequence {
 public:
  /// The type of the elements.
  using value_type = T;

  /// Makes an empty sequence.
  constexpr BoundedSequence() = default;

  /// Makes a sequence of the given items. More items than the bound do not compile.
  template <class... Rest>
    requires(sizeof...(Rest) < Bound && (std::is_convertible_v<Rest, T> && ...))
  constexpr BoundedSequence(const T& first, const Rest&... rest)
      : items_{first, static_cast<T>(rest)...}, size_{1 + sizeof...(Rest)} {}

  /// Appends `item`. Returns false, and changes nothing, if the sequence is full.
  [[nodiscard]] constexpr bool push_back(const T& item) {
    if (size_ == Bound) return false;
    items_[size_++] = item;
    return true;
  }

  /// Sets the size, value-initializing new elements. Returns false, and changes nothing, above the bound.
  [[nodiscard]] constexpr bool resize(std::size_t size) {
    if (size > Bound) return false;
    for (std::size_t i = size_; i < size; ++i) items_[i] = T{};
    size_ = size;
    return true;
  }

  /// Replaces the contents. Returns false, and changes nothing, if `items` exceeds the bound.
  [[nodiscard]] constexpr bool assign(std::span<const T> items) {
    if (items.size() > Bound) return false;
    std::copy(items.begin(), items.end(), items_.begin());
    size_ = items.size();
    return true;
  }

  /// Removes all elements.
  constexpr void clear() { size_ = 0; }

  /// Returns the bound.
  static constexpr std::size_t max_size() { return Bound; }
  /// Returns the number of elements.
  constexpr std::size_t size() const { return size_; }
  /// Returns whether there are no elements.
  constexpr bool empty() const { return size_ == 0; }
  /// Returns the address of the first element.
  constexpr T* data() { return items_.data(); }
  /// Returns the address of the first element.
  constexpr const T* data() const { return items_.data(); }
  /// Returns an iterator to the first element.
  constexpr T* begin() { return data(); }
  /// Returns an iterator to the first element.
  constexpr const T* begin() const { return data(); }
  /// Returns an iterator past the last element.
  constexpr T* end() { return data() + size_; }
  /// Returns an iterator past the last element.
  constexpr const T* end() const { return data() + size_; }
  /// Returns the element at `index`, which must be below `size()`.
  constexpr T& operator[](std::size_t index) { return items_[index]; }
  /// Returns the element at `index`, which must be below `size()`.
  constexpr const T& operator[](std::size_t index) const { return items_[index]; }

  /// Compares the elements that are in use.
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
  /// The type of the characters.
  using value_type = Char;

  /// Makes an empty string.
  constexpr BoundedString() = default;

  /// Copies a literal. One that is longer than the bound does not compile.
  template <std::size_t Size>
  constexpr BoundedString(const Char (&literal)[Size]) {  // NOLINT(modernize-avoid-c-arrays)
    static_assert(Size - 1 <= Bound, "this text is longer than the string's bound");
    (void)assign(
        {literal, static_cast<std::size_t>(std::find(literal, literal + Size - 1, Char{}) - literal)});
  }

  /// Copies a string with a lower bound, which always fits.
  template <std::size_t Lower>
    requires(Lower < Bound)
  constexpr BoundedString(const BoundedString<Lower, Char>& text) {
    (void)assign(text.view());
  }

#ifdef __cpp_exceptions
  /// Copies a `std::string`, a view, a C string or a string with a higher bound. It throws
  /// `std::length_error` above the bound, as `std::string` does above its `max_size()`. Without exceptions,
  /// use `assign`.
  template <class Text>
    requires(!std::is_array_v<Text> && !std::is_null_pointer_v<Text> &&
             !std::is_base_of_v<BoundedString, Text> && std::is_convertible_v<const Text&, View>)
  constexpr BoundedString(const Text& text) {
    if (!assign(text)) throw std::length_error{"this text is longer than the string's bound"};
  }
#endif

  /// Replaces the text. Returns false, and changes nothing, if `text` exceeds the bound.
  [[nodiscard]] constexpr bool assign(View text) {
    if (text.size() > Bound) return false;
    std::copy(text.begin(), text.end(), chars_.begin());
    size_ = text.size();
    chars_[size_] = Char{};
    return true;
  }

  /// Sets the length, filling with NUL characters. Returns false, and changes nothing, above the bound.
  [[nodiscard]] constexpr bool resize(std::size_t size) {
    if (size > Bound) return false;
    std::fill(chars_.begin() + std::min(size_, size), chars_.begin() + size + 1, Char{});
    size_ = size;
    return true;
  }

  /// Returns the bound, which does not count the terminator.
  static constexpr std::size_t max_size() { return Bound; }
  /// Returns the number of characters.
  constexpr std::size_t size() const { return size_; }
  /// Returns whether there are no characters.
  constexpr bool empty() const { return size_ == 0; }
  /// Returns the address of the first character.
  constexpr Char* data() { return chars_.data(); }
  /// Returns the address of the first character.
  constexpr const Char* data() const { return chars_.data(); }
  /// Returns the text with a terminating NUL.
  constexpr const Char* c_str() const { return chars_.data(); }
  /// Returns a view of the text.
  constexpr View view() const { return {data(), size_}; }
  /// Converts to a view of the text.
  constexpr operator View() const { return view(); }

  /// Compares the text with a view or a literal.
  friend constexpr bool operator==(const BoundedString& a, View b) { return a.view() == b; }
  /// Compares two bounded strings. It is a template so that a literal does not convert to its argument.
  template <std::size_t Other>
  friend constexpr bool operator==(const BoundedString& a, const BoundedString<Other, Char>& b) {
    return a.view() == b.view();
  }
  /// Orders the text against a view or a literal, as `std::string` does.
  friend constexpr auto operator<=>(const BoundedString& a, View b) { return a.view() <=> b; }
  /// Orders two bounded strings.
  template <std::size_t Other>
  friend constexpr auto operator<=>(const BoundedString& a, const BoundedString<Other, Char>& b) {
    return a.view() <=> b.view();
  }

  /// Prints the text.
  template <class Traits>
  friend std::basic_ostream<Char, Traits>& operator<<(std::basic_ostream<Char, Traits>& out,
                                                      const BoundedString& text) {
    return out << text.view();
  }

 private:
  std::array<Char, Bound + 1> chars_{};
  std::size_t size_ = 0;
};

}  // namespace rtpskit

/// @cond INTERNAL
/// A bounded string has the hash of a `std::string` with the same text.
template <std::size_t Bound, class Char>
struct std::hash<rtpskit::BoundedString<Bound, Char>> : std::hash<std::basic_string_view<Char>> {};
/// @endcond
