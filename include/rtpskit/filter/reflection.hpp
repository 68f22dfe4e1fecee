#pragma once

// Builds the `Type` of a sample at compile time, from what Boost.Describe and `Topic` say about it.

#include <boost/describe/enumerators.hpp>
#include <iterator>
#include <rtpskit/cdr/description.hpp>
#include <rtpskit/filter/type.hpp>

namespace rtpskit::detail::filter {

template <class T>
const Type& type_of();

namespace mp = boost::mp11;

template <class T>
concept Text = !cdr::Described<T> && requires(const T& text) {
  { text.data() } -> std::same_as<const char*>;
  requires requires { text.c_str(); } || std::same_as<T, std::string_view>;
};

/// A type whose elements can be indexed: they are contiguous, unlike a map's, or are the bits of a
/// `std::vector<bool>`.
template <class T>
concept Collection = std::is_array_v<T> || requires(const T& items) {
  items[items.size()];
  requires std::same_as<typename T::value_type, bool> || requires { items.data(); };
};

template <class T>
constexpr Kind kind_of() {
  if (std::same_as<T, char> || Text<T>) return Kind::text;
  if (std::same_as<T, bool>) return Kind::boolean;
  if (std::same_as<T, float>) return Kind::float32;
  if (std::same_as<T, double>) return Kind::float64;
  if (cdr::detail::Number<T>) return Kind::integer;
  return std::is_enum_v<T> ? Kind::enumeration : Kind::other;
}

template <class T>
constexpr Value value_of(const T& value) {
  if constexpr (std::same_as<T, char>) {
    return Value::of_text({&value, 1});
  } else if constexpr (std::is_class_v<T>) {
    return Value::of_text({value.data(), value.size()});
  } else if constexpr (std::is_floating_point_v<T>) {
    return Value::of_real(value);
  } else if constexpr (std::is_enum_v<T>) {
    return Value::of_integer(static_cast<std::underlying_type_t<T>>(value));
  } else {
    return Value::of_integer(value);
  }
}

template <class T>
Value load_value(const void* object) {
  return value_of(*static_cast<const T*>(object));
}

template <class T, auto Pointer>
const void* enter_field(const void* object, std::uint32_t /*index*/) {
  return &(static_cast<const T*>(object)->*Pointer);
}

template <class T>
struct ElementOf {
  using Type = typename T::value_type;
};
template <class T>
  requires std::is_array_v<T>
struct ElementOf<T> {
  using Type = std::remove_extent_t<T>;
};

template <class T>
const void* enter_element(const void* object, std::uint32_t index) {
  const T& items = *static_cast<const T*>(object);
  if (index >= std::size(items)) return nullptr;
  if constexpr (std::same_as<typename ElementOf<T>::Type, bool>) {
    // std::vector<bool> has no references to its elements.
    static constexpr std::array flags{false, true};
    return &flags[items[index] ? 1 : 0];
  } else {
    return &items[index];
  }
}

/// Returns Boost.Describe's descriptors of the members of `T`, followed by those of its bases.
template <class T, class... Bases>
constexpr auto named_members(mp::mp_list<Bases...> /*bases*/) {
  using Inherited =
      mp::mp_append<mp::mp_list<>, decltype(named_members<Bases>(cdr::detail::direct_bases<Bases>()))...>;
  if constexpr (boost::describe::has_describe_members<T>::value) {
    using Own = boost::describe::describe_members<T, boost::describe::mod_any_access>;
    return mp::mp_append<mp::mp_rename<Own, mp::mp_list>, Inherited>{};
  } else {
    return Inherited{};
  }
}

/// A field that `Topic::fields` leaves out never reaches a reader, so a writer must not filter by it.
template <class T>
struct IsSent {
  template <class Descriptor>
  using fn =
      mp::mp_bool<!cdr::ListsFields<T> || mp::mp_contains<decltype(cdr::detail::direct_members<T>()),
                                                          cdr::detail::DescribedMember<Descriptor>>::value>;
};

template <class T, class... Descriptors>
constexpr std::array<Part, sizeof...(Descriptors)> make_fields(mp::mp_list<Descriptors...> /*descriptors*/) {
  return {Part{Descriptors::name, &enter_field<T, Descriptors::pointer>,
               &type_of<std::remove_cv_t<typename cdr::detail::DescribedMember<Descriptors>::Type>>}...};
}

template <class T>
inline constexpr auto fields_of =
    make_fields<T>(mp::mp_copy_if_q<decltype(named_members<T>(cdr::detail::direct_bases<T>())), IsSent<T>>{});

/// A descriptor for a struct that is too wide for Boost.Describe.
template <class T, class Member>
struct ListedField : Member {
  static constexpr const char* name =
      Topic<T>::field_names[mp::mp_find<decltype(cdr::detail::direct_members<T>()), Member>::value];
};

template <class T>
  requires requires { Topic<T>::field_names; }
inline constexpr auto fields_of<T> = []<class... Members>(mp::mp_list<Members...>) {
  return make_fields<T>(mp::mp_list<ListedField<T, Members>...>{});
}(cdr::detail::direct_members<T>());

template <class T, template <class...> class List, class... Descriptors>
constexpr std::array<Enumerator, sizeof...(Descriptors)> make_enumerators(List<Descriptors...> /*list*/) {
  return {Enumerator{Descriptors::name, value_of(T{Descriptors::value})}...};
}

template <class T>
inline constexpr auto enumerators_of = make_enumerators<T>(boost::describe::describe_enumerators<T>{});

template <class T>
constexpr Type make_type() {
  Type type{.kind = kind_of<T>()};
  if constexpr (kind_of<T>() != Kind::other) {
    type.load = &load_value<T>;
    if constexpr (boost::describe::has_describe_enumerators<T>::value) type.enumerators = enumerators_of<T>;
  } else if constexpr (cdr::Described<T>) {
    type.fields = fields_of<T>;
  } else if constexpr (Collection<T>) {
    type.element = {"", &enter_element<T>, &type_of<std::remove_cv_t<typename ElementOf<T>::Type>>};
  }
  return type;
}

/// Returns the tables of `T`, which are constant and have one small accessor for each field. Every type has
/// them, although they may be empty.
template <class T>
const Type& type_of() {
  static constexpr Type type = make_type<T>();
  return type;
}

}  // namespace rtpskit::detail::filter
