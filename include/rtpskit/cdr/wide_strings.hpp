#pragma once

// Encodes wide strings. Implementations disagree on the size of a code unit and on what the length counts, so
// the C++ type chooses the form.

#include <rtpskit/cdr/collections.hpp>

namespace rtpskit {

/// A UTF-16 string whose length on the wire counts code units of `UnitSize` bytes, whereas XTypes counts
/// bytes.
template <std::size_t UnitSize, class String>
struct CountedWString : String {
  /// @cond INTERNAL
  using String::String;
  /// @endcond
  /// Makes an empty string.
  CountedWString() = default;
  /// Takes the text of a plain string.
  CountedWString(String text) : String(std::move(text)) {}
};

/// A wide string as ROS 2 sends it: with 4 bytes for each code unit, but as in XTypes on Cyclone DDS 11.
template <class String = std::u16string>
using RosWString = CountedWString<4, String>;
/// A wide string as Fast CDR 2 sends it, with 2 bytes for each code unit.
template <class String = std::u16string>
using FastCdr2WString = CountedWString<2, String>;

namespace cdr::detail {

/// A wide string in any of the forms. None of them has a terminating NUL.
template <class String, std::size_t Bound, std::size_t UnitSize, bool CountsBytes>
struct WideStringField {
  using Parts = mp::mp_list<>;
  using Char = typename String::value_type;
  static constexpr std::size_t length_per_unit = CountsBytes ? UnitSize : 1;

  static constexpr std::size_t min_size(Representation /*as*/) { return 4; }
  static constexpr std::size_t max_end(std::size_t offset, Representation as) {
    return end_of(end_of_numbers(offset, 1, 4, as), Bound, UnitSize);
  }

  static void write(auto& out, const String& text) {
    out.number(static_cast<std::uint32_t>(text.size() * length_per_unit));
    if constexpr (sizeof(Char) == UnitSize) {
      out.template numbers<UnitSize>(text.data(), text.size());
    } else {
      for (std::size_t i = 0; i < text.size(); ++i) out.number(std::uint32_t{text.data()[i]});
    }
  }

  static void read(Reader& in, String& text) {
    const std::size_t length = in.length(UnitSize / length_per_unit);
    if (length % length_per_unit != 0) return in.fail(Error::invalid_payload);
    if (length / length_per_unit > Bound) return in.fail(Error::bound_exceeded);
    (void)text.resize(length / length_per_unit);
    if constexpr (sizeof(Char) == UnitSize) {
      in.numbers<UnitSize>(text.data(), text.size());
    } else {
      for (Char& unit : std::span{text.data(), text.size()}) {
        const auto wide = in.number<std::uint32_t>();
        if (wide > 0xffff) in.fail(Error::invalid_payload);
        unit = static_cast<Char>(wide);
      }
    }
    if constexpr (Bound == unlimited) limit_spare_capacity(in, text);
  }
};

/// From Lyrical on, `rmw_cyclonedds` has the form of XTypes, while `rmw_fastrtps` keeps the earlier one.
/// Lyrical is the first distribution with Cyclone DDS 11, so the peer's dialect tells the form.
template <class String, std::size_t Bound>
struct RosWideStringField : WideStringField<String, Bound, 4, false> {
  using Earlier = WideStringField<String, Bound, 4, false>;
  using XTypes = WideStringField<String, Bound, 2, true>;
  static constexpr bool differs_in_cyclone = true;

  static void write(auto& out, const String& text) {
    out.dialect() == CdrDialect::cyclone ? XTypes::write(out, text) : Earlier::write(out, text);
  }

  static void read(Reader& in, String& text) {
    in.dialect() == CdrDialect::cyclone ? XTypes::read(in, text) : Earlier::read(in, text);
  }
};

template <std::size_t UnitSize, class String, std::size_t Bound>
using CountedWideStringField = std::conditional_t<UnitSize == 4, RosWideStringField<String, Bound>,
                                                  WideStringField<String, Bound, UnitSize, false>>;

template <class Char>
concept WideChar = std::same_as<Char, char16_t> || std::same_as<Char, char32_t>;

}  // namespace cdr::detail

namespace cdr {

/// @cond INTERNAL
/// Code units of two bytes are encoded as in XTypes, and those of four as in Fast CDR 1.
template <detail::WideChar Char>
struct Field<std::basic_string<Char>>
    : detail::WideStringField<std::basic_string<Char>, unlimited, sizeof(Char), sizeof(Char) == 2> {};

template <std::size_t Bound, detail::WideChar Char>
struct Field<BoundedString<Bound, Char>>
    : detail::WideStringField<BoundedString<Bound, Char>, Bound, sizeof(Char), sizeof(Char) == 2> {};

template <std::size_t UnitSize>
struct Field<CountedWString<UnitSize, std::u16string>>
    : detail::CountedWideStringField<UnitSize, std::u16string, unlimited> {};

template <std::size_t UnitSize, std::size_t Bound>
struct Field<CountedWString<UnitSize, BoundedString<Bound, char16_t>>>
    : detail::CountedWideStringField<UnitSize, BoundedString<Bound, char16_t>, Bound> {};
/// @endcond

}  // namespace cdr
}  // namespace rtpskit
