#pragma once

// Three ways to find out, without reflection, that a struct has more fields than its description lists: by
// counting initializers, by its size, and by a structured binding. An unlisted field would silently not be
// sent.

#include <boost/mp11/integral.hpp>
#include <boost/mp11/list.hpp>
#include <boost/preprocessor/repetition/enum_params.hpp>
#include <boost/preprocessor/repetition/repeat_from_to.hpp>
#include <rtpskit/cdr/namespace.hpp>
#include <type_traits>
#include <utility>

namespace rtpskit::cdr::detail {

/// Converts to the type of any one field. It refuses empty types, so that a tag base class does not count as
/// a field.
template <std::size_t>
struct AnyField {
  template <class T>
    requires(!std::is_empty_v<T>)
  operator T() const;
};

template <class T, std::size_t... Index>
constexpr bool takes_initializers(std::index_sequence<Index...> /*indices*/) {
  return requires { T{AnyField<Index>{}...}; };
}

/// A C array takes one initializer for each element.
template <class T>
constexpr std::size_t initializers() {
  if constexpr (std::is_array_v<T>) return std::extent_v<T> * initializers<std::remove_extent_t<T>>();
  return 1;
}

template <class... Parts>
constexpr std::size_t initializers_of(boost::mp11::mp_list<Parts...> /*parts*/) {
  return (std::size_t{0} + ... + initializers<Parts>());
}

/// Trying more initializers than this would be too slow to compile.
inline constexpr std::size_t max_tried_initializers = 256;

/// Returns the largest size that `T` could have with only these bases and fields, in any order and with any
/// `alignas`.
template <class T, class... Parts>
constexpr std::size_t largest_size(boost::mp11::mp_list<Parts...> /*parts*/, std::size_t bases) {
  const bool lacks_virtuals = std::is_aggregate_v<T> || std::is_standard_layout_v<T>;
  const std::size_t hidden = lacks_virtuals ? 0 : (1 + bases) * align_up(sizeof(void*), alignof(T));
  const std::size_t sum = (hidden + ... + align_up(sizeof(Parts), alignof(T)));
  return sum > 0 ? sum : alignof(T);
}

/// Fails to compile unless `T` has exactly that many fields. A structured binding of the wrong length is a
/// hard error, so the function's name serves as the message. Counts above Boost.Describe's limit are not
/// checked.
template <class T, class Count>
constexpr auto every_field_is_listed_unless_topic_omits_fields(Count /*count*/) {
  return true;
}

#define RTPSKIT_BIND_FIELDS(z, count, unused)                                                             \
  template <class T>                                                                                      \
  constexpr auto every_field_is_listed_unless_topic_omits_fields(boost::mp11::mp_size_t<count>) {         \
    (void)[](T & sample) {                                                                                \
      [[maybe_unused]] auto& [BOOST_PP_ENUM_PARAMS_Z(z, count, f)] = sample; /* A field is not listed. */ \
    };                                                                                                    \
    return true;                                                                                          \
  }
BOOST_PP_REPEAT_FROM_TO(1, 53, RTPSKIT_BIND_FIELDS, ~)
#undef RTPSKIT_BIND_FIELDS

}  // namespace rtpskit::cdr::detail
