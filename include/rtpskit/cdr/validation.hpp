#pragma once

// Restricts the values of a struct or union, as IDL's `@range` does, through `static bool is_valid(const T&)`
// in `Topic<T>`. A sample that holds an invalid value is neither written nor read.

#include <rtpskit/cdr/codec.hpp>
#include <rtpskit/cdr/reader.hpp>

namespace rtpskit::cdr {

/// Returns whether `holds` is true of a number, of each element of an array, or of the value of an optional
/// field or a union's `get`. It is true where there is no value.
template <class Value, class Predicate>
constexpr bool holds_for_each(const Value& value, Predicate holds) {
  if constexpr (std::is_arithmetic_v<Value> || detail::LongDouble<Value>) {
    return holds(value);
  } else if constexpr (requires { value.begin(); }) {
    bool all = true;
    for (const auto& element : value) all = all && holds_for_each(element, holds);
    return all;
  } else {
    return !value || holds_for_each(*value, holds);
  }
}

namespace detail {

template <class T, class Layout>
struct ValidatedField : Layout {
  static void write(auto& out, const T& value) {
    if (!Topic<T>::is_valid(value)) out.fail(Error::invalid_payload);
    Layout::write(out, value);
  }

  static void read(Reader& in, T& value, bool is_last = false) {
    Layout::read(in, value, is_last);
    if (in.ok() && !Topic<T>::is_valid(value)) in.fail(Error::invalid_payload);
  }
};

template <class T>
concept HasValidation = requires { Topic<T>::is_valid; };

template <class T, class Layout>
using WithValidation = std::conditional_t<HasValidation<T>, ValidatedField<T, Layout>, Layout>;

}  // namespace detail
}  // namespace rtpskit::cdr
