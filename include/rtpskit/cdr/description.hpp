#pragma once

// Collects at compile time what Boost.Describe and `Topic<T>` say about a struct: its fields, key, member ids
// and extensibility.

#include <algorithm>
#include <boost/describe/bases.hpp>
#include <boost/describe/class.hpp>
#include <boost/describe/enum.hpp>
#include <boost/describe/members.hpp>
#include <boost/mp11/algorithm.hpp>
#include <boost/mp11/set.hpp>
#include <rtpskit/cdr/codec.hpp>
#include <rtpskit/cdr/encoding.hpp>
#include <rtpskit/cdr/field_count.hpp>
#include <utility>

namespace rtpskit {

/// `using key = Key<&T::a, &T::b>;` in `Topic<T>` marks the key fields. Their order here does not matter.
template <auto... Pointers>
struct Key {};

/// `using fields = Fields<&T::a, &T::b>;` in `Topic<T>` lists all fields in wire order, inherited ones too,
/// in place of Boost.Describe.
template <auto... Pointers>
struct Fields {};

/// `using ids = Ids<Id<&T::a, 10>, ...>;` in `Topic<T>` gives fields their member ids. Any other field has
/// the id after that of the field before it, and the first has 0.
template <class... Each>
struct Ids {};
/// Gives one field its member id, within `Ids`.
template <auto Pointer, std::uint32_t Value>
struct Id {};

namespace cdr {

/// A struct whose `Topic` lists its fields.
template <class T>
concept ListsFields = requires { typename Topic<T>::fields; };

/// A struct whose fields are known.
template <class T>
concept Described = std::is_class_v<T> && !std::is_const_v<T> &&
                    (ListsFields<T> || boost::describe::has_describe_members<T>::value);

}  // namespace cdr

namespace cdr::detail {

template <class Value, class Class>
std::type_identity<Value> pointee(Value Class::*);

template <auto Pointer>
struct Member {
  using Type = typename decltype(pointee(Pointer))::type;
  static constexpr auto pointer = Pointer;
};

template <template <auto...> class List, auto... Pointers>
mp::mp_list<Member<Pointers>...> members_in(List<Pointers...>);

template <class Descriptor>
using DescribedMember = Member<Descriptor::pointer>;
template <class Descriptor>
using DescribedBase = typename Descriptor::type;

template <class T>
constexpr auto direct_bases() {
  if constexpr (boost::describe::has_describe_bases<T>::value) {
    using Descriptors = boost::describe::describe_bases<T, boost::describe::mod_any_access>;
    return mp::mp_transform<DescribedBase, mp::mp_rename<Descriptors, mp::mp_list>>{};
  } else {
    return mp::mp_list<>{};
  }
}

template <class T>
constexpr auto direct_members() {
  if constexpr (ListsFields<T>) {
    return decltype(members_in(typename Topic<T>::fields{})){};
  } else if constexpr (Described<T>) {
    using Descriptors = boost::describe::describe_members<T, boost::describe::mod_any_access>;
    return mp::mp_transform<DescribedMember, mp::mp_rename<Descriptors, mp::mp_list>>{};
  } else {
    static_assert(std::is_empty_v<T>, "describe this base class too");
    return mp::mp_list<>{};
  }
}

template <class T>
constexpr auto direct_key() {
  if constexpr (requires { typename Topic<T>::key; }) {
    return decltype(members_in(typename Topic<T>::key{})){};
  } else {
    return mp::mp_list<>{};
  }
}

template <class T>
constexpr auto direct_must_understand() {
  if constexpr (requires { typename Topic<T>::must_understand; }) {
    return decltype(members_in(typename Topic<T>::must_understand{})){};
  } else {
    return mp::mp_list<>{};
  }
}

template <auto... Pointers, std::uint32_t... Values>
mp::mp_list<mp::mp_list<Member<Pointers>, std::integral_constant<std::uint32_t, Values>>...> ids_in(
    Ids<Id<Pointers, Values>...>);

/// Returns a map from the members of `T` to the ids that its `Topic` gives them.
template <class T>
constexpr auto direct_ids() {
  if constexpr (requires { typename Topic<T>::ids; }) {
    return decltype(ids_in(typename Topic<T>::ids{})){};
  } else {
    return mp::mp_list<>{};
  }
}

/// Returns whether a structured binding names exactly the struct's own fields. It does if they are public,
/// and no base class has any.
template <class T, class... Members>
constexpr bool is_decomposable() {
  constexpr bool has_own_fields_only =
      (std::same_as<decltype(Members::pointer), typename Members::Type T::*const> && ...) &&
      mp::mp_all_of<decltype(direct_bases<T>()), std::is_empty>::value;
  if constexpr (!has_own_fields_only || requires { std::tuple_size<T>::value; }) {
    return false;
  } else if constexpr (ListsFields<T> || !Described<T>) {
    return std::is_aggregate_v<T>;
  } else {
    using Public = boost::describe::describe_members<T, boost::describe::mod_public>;
    return mp::mp_size<Public>::value == sizeof...(Members);
  }
}

/// Returns whether the struct has a field that is not listed, by the most exact test that it allows. The last
/// test stops the compiler by itself.
template <class T, class... Members>
constexpr bool has_unlisted_field(mp::mp_list<Members...> /*members*/) {
  using Bases = decltype(direct_bases<T>());
  using Parts = mp::mp_push_back<Bases, typename Members::Type...>;
  if constexpr (!requires { requires Topic<T>::omits_fields; }) {
    if constexpr (std::is_aggregate_v<T> && initializers_of(Parts{}) <= max_tried_initializers) {
      return takes_initializers<T>(std::make_index_sequence<initializers_of(Parts{}) + 1>{});
    } else if constexpr (sizeof(T) > largest_size<T>(Parts{}, mp::mp_size<Bases>::value)) {
      return true;
    } else if constexpr (is_decomposable<T, Members...>()) {
      return !every_field_is_listed_unless_topic_omits_fields<T>(mp::mp_size_t<sizeof...(Members)>{});
    }
  }
  return false;
}

/// All that `Topic` and Boost.Describe say about a struct. As in IDL, a base's fields come first, and its
/// key, ids and extensibility are inherited.
template <class T, class Bases = decltype(direct_bases<T>())>
struct Description;

template <class T, class... Bases>
struct Description<T, mp::mp_list<Bases...>> {
  using Direct = decltype(direct_members<T>());
  using Members =
      mp::mp_if_c<ListsFields<T>, Direct, mp::mp_append<typename Description<Bases>::Members..., Direct>>;
  using Marked = mp::mp_append<typename Description<Bases>::Marked..., decltype(direct_key<T>())>;
  using MustUnderstand =
      mp::mp_append<typename Description<Bases>::MustUnderstand..., decltype(direct_must_understand<T>())>;
  using GivenIds = mp::mp_append<typename Description<Bases>::GivenIds..., decltype(direct_ids<T>())>;

  template <class M>
  using IsMarked = mp::mp_contains<Marked, M>;
  using KeyMembers = mp::mp_copy_if<Members, IsMarked>;

  static constexpr Extensibility extensibility = [] {
    if constexpr (requires { Topic<T>::extensibility; }) {
      return Topic<T>::extensibility;
    } else {
      return std::max({Extensibility::final, Description<Bases>::extensibility...});
    }
  }();

  static_assert(mp::mp_is_set<Members>::value, "a field is listed twice");
  static_assert(mp::mp_size<KeyMembers>::value == mp::mp_size<mp::mp_unique<Marked>>::value,
                "a key must be one of the struct's listed fields");
  static_assert(!has_unlisted_field<T>(Direct{}),
                "a field or base of this struct is not listed: list it, or set omits_fields in its Topic");
};

}  // namespace cdr::detail
}  // namespace rtpskit
