#pragma once

// Finds the ROS description of a message. A generated one states it. For a struct written by hand it is made
// at compile time from what Boost.Describe knows. That describes the same bytes, but C++ cannot tell a `byte`
// from a `uint8`, or a fixed capacity from a bound, and knows no defaults.

#include <rtpskit/cdr/described_codec.hpp>
#include <rtpskit/ros2/names.hpp>
#include <rtpskit/ros2/type_description/description.hpp>

namespace rtpskit::ros2::detail {

/// From `type_description_interfaces/msg/FieldType`. The id of an array or sequence is that of its element
/// plus one of the last three.
enum FieldTypeId : std::uint8_t {
  not_set_id = 0,
  nested_type_id = 1,
  int8_id = 2,
  float_id = 10,
  double_id = 11,
  char_id = 13,
  boolean_id = 15,
  string_id = 17,
  wstring_id = 18,
  bounded_string_id = 21,
  bounded_wstring_id = 22,
  array_ids = 48,
  bounded_sequence_ids = 96,
  unbounded_sequence_ids = 144,
};

template <class Facts>
concept StatesDescription = requires { Facts::ros_description; };

/// The ROS form of a C++ field type. `Message` is the struct that it is or collects, if any.
template <class Message = void>
struct FieldType {
  using Nested = Message;
  unsigned type_id = not_set_id;
  std::size_t capacity = 0;
  std::size_t string_capacity = 0;
};

template <class T>
constexpr auto field_type_of();

// These are chosen by the base of a type's `cdr::Field`, so that they say what the codec does.

constexpr FieldType<> field_type_by(const void* /*field*/) { return {}; }

template <std::size_t Bound>
constexpr FieldType<> field_type_by(const cdr::detail::StringField<Bound>* /*field*/) {
  return Bound == unlimited ? FieldType<>{string_id} : FieldType<>{bounded_string_id, 0, Bound};
}

template <class String, std::size_t Bound>
constexpr FieldType<> field_type_by(const cdr::detail::RosWideStringField<String, Bound>* /*field*/) {
  return Bound == unlimited ? FieldType<>{wstring_id} : FieldType<>{bounded_wstring_id, 0, Bound};
}

template <class Element>
constexpr auto collection_of(FieldTypeId ids, std::size_t capacity) {
  auto type = field_type_of<std::remove_cv_t<Element>>();
  // ROS has no collections of collections.
  type.type_id = type.type_id == not_set_id || type.type_id >= array_ids ? 0U : type.type_id + ids;
  type.capacity = capacity;
  return type;
}

template <class Sequence, std::size_t Bound, bool OnHeap>
constexpr auto field_type_by(const cdr::detail::SequenceField<Sequence, Bound, OnHeap>* /*field*/) {
  using Element = typename Sequence::value_type;
  return Bound == unlimited ? collection_of<Element>(unbounded_sequence_ids, 0)
                            : collection_of<Element>(bounded_sequence_ids, Bound);
}

template <class Array>
constexpr auto field_type_by(const cdr::detail::ArrayField<Array>* /*field*/) {
  using Flat = cdr::detail::Flat<Array>;
  return collection_of<typename Flat::Element>(array_ids, Flat::count);
}

template <class T>
constexpr auto field_type_of() {
  if constexpr (std::same_as<T, bool>) {
    return FieldType<>{boolean_id};
  } else if constexpr (std::same_as<T, char>) {
    return FieldType<>{char_id};
  } else if constexpr (std::same_as<T, float> || std::same_as<T, double>) {
    return FieldType<>{sizeof(T) == 4 ? float_id : double_id};
  } else if constexpr (std::is_integral_v<T>) {
    // The ids go up by size, each signed type before its unsigned one.
    constexpr auto rank = static_cast<unsigned>(std::countr_zero(sizeof(T)));
    return FieldType<>{int8_id + 2 * rank + (std::is_signed_v<T> ? 0 : 1)};
  } else if constexpr (std::is_enum_v<T>) {
    // ROS has no enums, so this is the integer that it travels as.
    using Bits = cdr::detail::Bits<cdr::detail::enum_size<T>>;
    constexpr bool is_signed = std::is_signed_v<std::underlying_type_t<T>>;
    return field_type_of<std::conditional_t<is_signed, std::make_signed_t<Bits>, Bits>>();
  } else if constexpr (cdr::Described<T>) {
    return FieldType<T>{nested_type_id};
  } else {
    return field_type_by(static_cast<const cdr::Field<T>*>(nullptr));
  }
}

template <class T>
using DescribedFields = boost::mp11::mp_rename<
    boost::describe::describe_members<T, boost::describe::mod_any_access | boost::describe::mod_inherited>,
    boost::mp11::mp_list>;

template <class Descriptor>
inline constexpr auto field_type_in =
    field_type_of<typename cdr::detail::Member<Descriptor::pointer>::Type>();

template <class Descriptor>
using NestedIn = typename decltype(field_type_in<Descriptor>)::Nested;

/// A final struct with a ROS name, whose bytes are those of the fields that Boost.Describe names.
template <class T>
concept NamedRosStruct =
    std::same_as<typename Codec<T>::DescribedSample, T> && boost::describe::has_describe_members<T>::value &&
    !cdr::ListsFields<T> && std::is_base_of_v<cdr::detail::StructField<T>, cdr::Field<T>> &&
    cdr::Field<T>::extensibility == Extensibility::final &&
    requires { requires bool{ros_type_of(Topic<T>::type_name)}; };

/// Returns whether ROS can describe `T` and all within it. `Outer` are the structs that hold it, since no ROS
/// type holds itself.
template <class T, class... Outer>
constexpr bool is_describable() {
  if constexpr (std::is_void_v<T> || StatesDescription<Topic<T>>) {
    return true;
  } else if constexpr ((std::same_as<T, Outer> || ...) || !NamedRosStruct<T>) {
    return false;
  } else {
    return []<class... Each>(boost::mp11::mp_list<Each...> /*fields*/) {
      return ((field_type_in<Each>.type_id != not_set_id && is_describable<NestedIn<Each>, T, Outer...>()) &&
              ...);
    }(DescribedFields<T>{});
  }
}

/// Returns a copy of `Text` that takes no more room than it needs.
template <const Name& Text>
constexpr auto compact() {
  std::array<char, Text.size() + 1> copy{};
  std::ranges::copy(Text.view(), copy.begin());
  return copy;
}

template <class T, class Fields = DescribedFields<T>>
struct Reflected;

/// Returns the description of a message, or null if ROS has no way to describe it.
template <class T>
constexpr const IndividualTypeDescription* description_of() {
  if constexpr (std::is_void_v<T>) {
    return nullptr;
  } else if constexpr (StatesDescription<Topic<T>>) {
    return &Topic<T>::ros_description;
  } else if constexpr (is_describable<T>()) {
    return &Reflected<T>::ros_description;
  }
  return nullptr;
}

template <class T, class... Each>
struct Reflected<T, boost::mp11::mp_list<Each...>> {
  static constexpr Name ros_name = *ros_type_of(Topic<T>::type_name);
  static constexpr auto name = compact<ros_name>();
  static constexpr std::array<FieldDescription, sizeof...(Each)> ros_fields{FieldDescription{
      Each::name, static_cast<std::uint8_t>(field_type_in<Each>.type_id),
      static_cast<std::uint32_t>(field_type_in<Each>.capacity),
      static_cast<std::uint32_t>(field_type_in<Each>.string_capacity), description_of<NestedIn<Each>>()}...};
  static constexpr IndividualTypeDescription ros_description{name.data(), ros_fields};
};

}  // namespace rtpskit::ros2::detail
