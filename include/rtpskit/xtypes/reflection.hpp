#pragma once

// Makes the `Type` of a C++ sample type, from what Boost.Describe and `Topic` say about it.

#include <boost/core/type_name.hpp>
#include <cctype>
#include <map>
#include <memory>
#include <rtpskit/cdr/described_codec.hpp>
#include <rtpskit/cdr/idl_types.hpp>
#include <rtpskit/xtypes/type.hpp>
#include <set>

namespace rtpskit {

template <class T>
class External;

namespace cdr::detail {
template <class Map, std::size_t Bound>
struct MapField;
}

}  // namespace rtpskit

namespace rtpskit::xtypes {

namespace detail {

namespace mp = boost::mp11;

template <class T>
concept HidesType = !Topic<T>::announces_type;

/// A sample type whose bytes are those of its description, and which does not ask to be matched by name.
template <class T>
concept AnnouncesType = std::same_as<typename Codec<T>::DescribedSample, T> && !HidesType<T>;

template <class T>
concept HasIdlTypes = requires { typename Topic<T>::idl_types; };

/// `@external` belongs to a member, and not to its type.
template <class T>
struct WithoutExternal : std::type_identity<T> {};
template <class T>
struct WithoutExternal<External<T>> : std::type_identity<T> {};
template <class T>
struct WithoutExternal<IdlExternal<T>> : std::type_identity<T> {};

template <class T>
inline constexpr bool is_external = !std::same_as<typename WithoutExternal<T>::type, T>;

template <class T>
constexpr TypeKind primitive_kind() {
  using enum TypeKind;
  // XTypes has no kind for the format of the x87.
  if (cdr::detail::LongDouble<T>) return std::same_as<T, long double> ? float128 : none;
  if (std::same_as<T, bool>) return boolean;
  if (std::same_as<T, char>) return char8;
  if (std::same_as<T, char16_t>) return char16;
  if (std::is_floating_point_v<T>) return sizeof(T) == 4 ? float32 : float64;
  constexpr std::size_t rank = std::countr_zero(sizeof(T)) % 4;
  return std::is_signed_v<T> ? std::array{int8, int16, int32, int64}[rank]
                             : std::array{byte, uint16, uint32, uint64}[rank];
}

/// Owns the types of one sample type. Each `fill` is for one kind of field, and is chosen by the kind's
/// `cdr::Field`, so that the type says what the codec does. A field of any other kind, such as a user's own,
/// gets `TypeKind::none`.
class Reflection {
 public:
  template <class T>
  const Type& type_of() {
    if constexpr (is_external<T>) {
      return type_of<typename WithoutExternal<T>::type>();
    } else {
      static constexpr char tag = 0;
      // The type is entered before it is filled, since it may hold itself.
      const auto [known, is_new] = types_.try_emplace(&tag);
      if (is_new) fill<T>(known->second);
      return known->second;
    }
  }

 private:
  /// Stands for an enum as the element of a collection.
  template <class T>
  struct Element {};

  template <class T>
  const Type* element_of() {
    if constexpr (std::is_enum_v<T>) {
      if (primitive_size(type_of<T>().kind) != 0) return &type_of<Element<T>>();
    }
    return &type_of<T>();
  }

  /// XCDR2 has a DHEADER before enums, but not before numbers. So one that is announced as a number elsewhere
  /// is a bitmask here.
  template <class T>
  static void fill_declared(Type& type, const Element<T>* /*element*/) {
    type = {.kind = TypeKind::bitmask, .name = name_of<T>(), .bound = 8 * cdr::detail::enum_size<T>};
    if constexpr (requires { Topic<T>::bit_bound; }) type.bound = Topic<T>::bit_bound;
    type.members.push_back({.name = unnamed_member(0)});
  }

  template <class T>
  void fill(Type& type) {
    if constexpr (requires { fill_declared(type, static_cast<const T*>(nullptr)); }) {
      fill_declared(type, static_cast<const T*>(nullptr));
    } else if constexpr (cdr::detail::Primitive<T>) {
      type.kind = primitive_kind<T>();
    } else if constexpr (std::is_enum_v<T>) {
      if constexpr (has_field<T, cdr::detail::ScalarField<cdr::detail::enum_size<T>>>) fill_enum<T>(type);
    } else if constexpr (cdr::IsUnion<T>) {
      if constexpr (has_field<T, cdr::detail::UnionField<T>> ||
                    has_field<T, cdr::detail::MutableUnionField<T>>)
        fill_union<T>(type, static_cast<const typename T::UnionBase*>(nullptr));
    } else if constexpr (cdr::detail::Bitset<T>) {
      fill_bitset<T>(type, typename Topic<T>::bitfields{});
    } else if constexpr (cdr::Described<T>) {
      if constexpr (has_field<T, cdr::detail::StructField<T>> || has_field<T, cdr::detail::MutableField<T>>)
        fill_struct<T>(type, typename cdr::detail::Description<T>::Members{});
    } else if constexpr (requires { fill_field<T>(type, cdr::Field<T>{}); }) {
      fill_field<T>(type, cdr::Field<T>{});
    }
  }

  template <class T, class Layout>
  static constexpr bool has_field = std::is_base_of_v<Layout, cdr::Field<T>>;

  template <CaseName Name, class T>
  void fill_declared(Type& type, const IdlTypedef<Name, T>* /*declared*/) {
    type = {.kind = TypeKind::alias, .name = std::string{Name.view()}};
    type.element = &type_of<T>();
  }

  template <std::uint32_t Bound>
  static void fill_declared(Type& type, const IdlString<Bound>* /*declared*/) {
    type = {.kind = TypeKind::string8, .bound = Bound};
  }

  template <class T, std::uint32_t Bound>
  void fill_declared(Type& type, const IdlSequence<T, Bound>* /*declared*/) {
    type = {.kind = TypeKind::sequence, .bound = Bound};
    type.element = element_of<T>();
  }

  template <class T, std::uint32_t... Dimensions>
  void fill_declared(Type& type, const IdlArray<T, Dimensions...>* /*declared*/) {
    type = {.kind = TypeKind::array, .dimensions = {Dimensions...}};
    type.element = element_of<T>();
  }

  static std::uint32_t bound_of(std::size_t bound) {
    return bound == unlimited ? 0 : static_cast<std::uint32_t>(bound);
  }

  // A user's `Field` may derive from one of these, and write something else. So each checks that it is `T`'s
  // own.

  template <std::convertible_to<std::string_view> T, std::size_t Bound>
  static void fill_field(Type& type, const cdr::detail::StringField<Bound>& /*field*/) {
    type = {.kind = TypeKind::string8, .bound = bound_of(Bound)};
  }

  /// Only one form is the `wstring` of XTypes.
  template <class T, std::size_t Bound>
  static void fill_field(Type& type, const cdr::detail::WideStringField<T, Bound, 2, true>& /*field*/) {
    type = {.kind = TypeKind::string16, .bound = bound_of(Bound)};
  }

  template <class Sequence, std::size_t Bound, bool OnHeap>
  void fill_field(Type& type, const cdr::detail::SequenceField<Sequence, Bound, OnHeap>& /*field*/) {
    type = {.kind = TypeKind::sequence, .bound = bound_of(Bound)};
    type.element = element_of<typename Sequence::value_type>();
  }

  template <class Map, std::size_t Bound>
  void fill_field(Type& type, const cdr::detail::MapField<Map, Bound>& /*field*/) {
    type = {.kind = TypeKind::map, .bound = bound_of(Bound)};
    type.key = element_of<typename Map::key_type>();
    type.element = element_of<typename Map::mapped_type>();
  }

  template <class Array>
  void fill_field(Type& type, const cdr::detail::ArrayField<Array>& /*field*/) {
    type.kind = TypeKind::array;
    add_dimensions<Array>(type);
    type.element = element_of<typename cdr::detail::Flat<Array>::Element>();
  }

  template <class Array>
  static void add_dimensions(Type& type) {
    using cdr::detail::Flat;
    if constexpr (!std::same_as<Array, typename Flat<Array>::Element>) {
      using Row = std::remove_reference_t<decltype(std::declval<Array&>()[0])>;
      type.dimensions.push_back(static_cast<std::uint32_t>(Flat<Array>::count / Flat<Row>::count));
      add_dimensions<Row>(type);
    }
  }

  /// One whose values are unknown becomes the integer that it travels as.
  template <class T>
  static void fill_enum(Type& type) {
    constexpr bool is_enum = boost::describe::has_describe_enumerators<T>::value;
    constexpr bool has_flags = requires { Topic<T>::flag_positions; };
    if constexpr (is_enum ? cdr::detail::enum_size<T> > 4 : !has_flags) {
      using Bits = cdr::detail::Bits<cdr::detail::enum_size<T>>;
      type.kind = std::is_signed_v<std::underlying_type_t<T>> ? primitive_kind<std::make_signed_t<Bits>>()
                                                              : primitive_kind<Bits>();
    } else {
      type = {.kind = is_enum ? TypeKind::enumeration : TypeKind::bitmask, .name = name_of<T>(), .bound = 32};
      if constexpr (requires { Topic<T>::bit_bound; }) type.bound = Topic<T>::bit_bound;
      if constexpr (requires { Topic<T>::extensibility; }) type.extensibility = Topic<T>::extensibility;
      if constexpr (is_enum) {
        mp::mp_for_each<boost::describe::describe_enumerators<T>>([&](auto each) {
          type.members.push_back({.name = each.name, .value = static_cast<std::int32_t>(each.value)});
        });
      } else {
        for (const int position : Topic<T>::flag_positions)
          type.members.push_back({.name{}, .value = position});
      }
      apply_idl<T>(type);
      // C++ lets two enumerators have one value, and IDL does not.
      std::set<std::int32_t> values;
      std::erase_if(type.members, [&](const Member& member) { return !values.insert(member.value).second; });
    }
  }

  template <class T, auto... Pointers, unsigned... Positions, unsigned... Widths>
  void fill_bitset(Type& type, Bitfields<Bitfield<Pointers, Positions, Widths>...> /*fields*/) {
    type = {.kind = TypeKind::bitset, .name = name_of<T>(), .bound = std::max({0U, (Positions + Widths)...})};
    type.members = {Member{.name = described_name<T, cdr::detail::Member<Pointers>>(Positions),
                           .type = &type_of<typename cdr::detail::Member<Pointers>::Type>(),
                           .id = Positions,
                           .value = Positions,
                           .width = Widths}...};
    apply_idl<T>(type);
    std::ranges::sort(type.members, {}, &Member::value);
    if (type.bound != 0 && scalar_size(type) == cdr::detail::enum_size<T>) return;
    // A type object has no size but the end of its last bitfield, so padding beyond that needs one.
    type.members.push_back({.name = "padding_" + std::to_string(type.bound),
                            .type = &type_of<std::uint64_t>(),
                            .id = type.bound,
                            .value = static_cast<std::int32_t>(type.bound),
                            .width = static_cast<std::uint8_t>(Topic<T>::bit_bound - type.bound)});
    type.bound = Topic<T>::bit_bound;
  }

  template <class T, class Discriminator, class... Cases>
  void fill_union(Type& type, const Union<Discriminator, Cases...>* /*base*/) {
    type = {.kind = TypeKind::union_, .name = name_of<T>(), .extensibility = cdr::Field<T>::extensibility};
    type.discriminator = &type_of<Discriminator>();
    (add_case<Cases, Discriminator>(type), ...);
    apply_idl<T>(type);
    if constexpr (HasIdlTypes<T>) type.discriminator = set_types(type, typename Topic<T>::idl_types{});
  }

  template <class Case, class Discriminator>
  void add_case(Type& type) {
    const std::uint32_t first_id = type.extensibility == Extensibility::mutable_ ? discriminator_id + 1 : 0;
    Member member{.name = std::string{Case::name},
                  .type = &type_of<typename Case::Type>(),
                  .id = first_id + static_cast<std::uint32_t>(type.members.size()),
                  .is_default = Case::is_default,
                  .is_external = is_external<typename Case::Type>};
    for (const Discriminator label : Case::template labels<Discriminator>())
      member.labels.push_back(static_cast<std::int32_t>(label));  // NOLINT(bugprone-signed-char-misuse)
    type.members.push_back(std::move(member));
  }

  template <class T, class... Members>
  void fill_struct(Type& type, mp::mp_list<Members...> /*members*/) {
    type = {.kind = TypeKind::structure, .name = name_of<T>(), .extensibility = cdr::Field<T>::extensibility};
    // IDL has no second base, so the members of several count as the struct's own.
    using Bases = mp::mp_remove_if<decltype(cdr::detail::direct_bases<T>()), std::is_empty>;
    if constexpr (requires { typename Topic<T>::idl_base; }) {
      type.base = &type_of<typename Topic<T>::idl_base>();
    } else if constexpr (mp::mp_size<Bases>::value == 1 && !cdr::ListsFields<T>) {
      type.base = &type_of<mp::mp_front<Bases>>();
    }
    (add_field<T, Members>(type), ...);
    if (type.base != nullptr && !is_prefix_of(*type.base, type)) type.base = nullptr;
    apply_idl<T>(type);
    if constexpr (HasIdlTypes<T>) set_types(type, typename Topic<T>::idl_types{});
  }

  /// A derived struct's `Topic` can give an inherited field another id or make it a key, and IDL cannot.
  static bool is_prefix_of(const Type& base, const Type& derived) {
    const auto agree = [](const Member& one, const Member& other) {
      return std::tie(one.id, one.is_key, one.must_understand) ==
             std::tie(other.id, other.is_key, other.must_understand);
    };
    return base.kind == TypeKind::structure && base.extensibility == derived.extensibility &&
           std::ranges::mismatch(base.members, derived.members, agree).in1 == base.members.end();
  }

  /// Applies what `Topic` says of the IDL, where C++ differs. Its lists end with the last member.
  template <class T>
  static void apply_idl([[maybe_unused]] Type& type) {
    if constexpr (requires { Topic<T>::is_nested; }) type.is_nested = Topic<T>::is_nested;
    if constexpr (requires { Topic<T>::hashes_ids; }) type.hashes_ids = Topic<T>::hashes_ids;
    if constexpr (requires { Topic<T>::idl_names; }) {
      auto member = type.members.end() - std::ssize(Topic<T>::idl_names);
      for (const char* name : Topic<T>::idl_names) (member++)->name = name;
    }
    if constexpr (requires { Topic<T>::case_ids; }) {
      auto member = type.members.begin();
      for (const std::uint32_t id : Topic<T>::case_ids) (member++)->id = id;
    }
  }

  /// Gives the last members those types, and returns the first type.
  template <class... Declared>
  const Type* set_types(Type& type, IdlTypes<Declared...> /*declared*/) {
    const std::array types{&type_of<Declared>()...};
    const std::array are_external{is_external<Declared>...};
    for (std::size_t i = 1; i <= std::min(types.size(), type.members.size()); ++i) {
      Member& member = type.members[type.members.size() - i];
      member.type = types[types.size() - i];
      member.is_external = are_external[types.size() - i];
    }
    return types.front();
  }

  template <class T, class M>
  void add_field(Type& type) {
    using Description = cdr::detail::Description<T>;
    type.members.push_back(
        {.name = field_name<T, M>(type.members.size()),
         .type = &type_of<cdr::detail::Present<typename M::Type>>(),
         .id = cdr::detail::member_id<T, M>,
         .is_key = mp::mp_contains<typename Description::KeyMembers, M>::value,
         .is_optional = cdr::detail::IsOptional<typename M::Type>::value,
         .must_understand = mp::mp_contains<typename Description::MustUnderstand, M>::value,
         .is_external = is_external<cdr::detail::Present<typename M::Type>>});
  }

  template <class T, class M>
  static std::string field_name([[maybe_unused]] std::size_t index) {
    if constexpr (requires { Topic<T>::field_names; }) {
      return Topic<T>::field_names[index];
    } else {
      return described_name<T, M>(cdr::detail::member_id<T, M>);
    }
  }

  /// A field is described in `T`, or in the base that has it. A name that must be made up has the `id`, which
  /// stays the same when the type evolves.
  template <class T, class M>
  static std::string described_name(std::uint32_t id) {
    std::string name = unnamed_member(id);
    const auto look_in = [&]<class Class>(const Class* /*tag*/) {
      if constexpr (boost::describe::has_describe_members<Class>::value) {
        using Descriptors = boost::describe::describe_members<Class, boost::describe::mod_any_access>;
        mp::mp_for_each<Descriptors>([&]<class Descriptor>(Descriptor each) {
          if (std::same_as<cdr::detail::DescribedMember<Descriptor>, M>) name = each.name;
        });
      }
    };
    look_in(static_cast<const T*>(nullptr));
    look_in(owner_of(M::pointer));
    return name;
  }

  template <class Value, class Class>
  static const Class* owner_of(Value Class::* /*pointer*/) {
    return nullptr;
  }

  /// Without a `type_name`, it is the C++ name.
  template <class T>
  static std::string name_of() {
    if constexpr (requires { Topic<T>::type_name; }) {
      return as_idl_name(std::string{Topic<T>::type_name});
    } else {
      return as_idl_name(boost::core::type_name<T>());
    }
  }

  /// Puts underscores for all that IDL does not allow, since a peer may refuse such a type.
  static std::string as_idl_name(std::string name) {
    if (name.starts_with("::")) name.erase(0, 2);
    name.resize(std::min(name.size(), max_type_name_size));
    if (is_idl_name(name, true)) return name;
    const auto is_foreign = [](unsigned char letter) { return letter > 127 || std::isalnum(letter) == 0; };
    std::ranges::replace_if(name, is_foreign, '_');
    return is_idl_name(name, false) ? name : '_' + name.substr(0, max_type_name_size - 1);
  }

  std::map<const void*, Type> types_;
};

/// Makes the type anew.
template <class Sample>
std::shared_ptr<const Type> reflect() {
  const auto reflection = std::make_shared<Reflection>();
  return {reflection, &reflection->type_of<Sample>()};
}

}  // namespace detail

/// Returns the type of a described struct or of a union. It is made at the first call, and never ends.
template <class Sample>
  requires cdr::Described<Sample> || cdr::IsUnion<Sample>
const Type& type_of() {
  static auto* const reflection = new detail::Reflection;
  static const Type& type = reflection->type_of<Sample>();
  return type;
}

}  // namespace rtpskit::xtypes
