#pragma once

// IDL's discriminated union as a C++ type, and its encoding: the discriminator, followed by the selected
// member.

#include <algorithm>
#include <rtpskit/cdr/scalars.hpp>
#include <rtpskit/cdr/validation.hpp>
#include <string_view>
#include <variant>

namespace rtpskit {

/// A string literal as a template argument.
template <std::size_t Size>
struct CaseName {
  /// @cond INTERNAL
  constexpr CaseName(const char (&literal)[Size]) {  // NOLINT(modernize-avoid-c-arrays)
    std::copy_n(literal, Size, text.begin());
  }
  constexpr std::string_view view() const { return {text.data(), Size - 1}; }

  std::array<char, Size> text{};
  /// @endcond
};

/// A union's member, and the values of the discriminator that select it.
template <CaseName Name, class T, auto... Labels>
struct Case {
  /// @cond INTERNAL
  using Type = T;
  static constexpr std::string_view name = Name.view();
  static constexpr bool is_default = false;

  template <class Discriminator>
  static constexpr std::array<Discriminator, sizeof...(Labels)> labels() {
    return {static_cast<Discriminator>(Labels)...};
  }
  /// @endcond
};

/// The member that is selected by every value that is no label of another case.
template <CaseName Name, class T, auto... Labels>
struct DefaultCase : Case<Name, T, Labels...> {
  /// @cond INTERNAL
  static constexpr bool is_default = true;
  /// @endcond
};

/// IDL's union: a discriminator, and the one member that it selects, if any, stored in place. Derive from it
/// to give the type a name. It starts with its default case, or else with its lowest label.
template <class Discriminator, class... Cases>
class Union {
  static constexpr std::size_t none = sizeof...(Cases);

  static constexpr std::size_t first_of(const std::array<bool, none>& matches) {
    return static_cast<std::size_t>(std::find(matches.begin(), matches.end(), true) - matches.begin());
  }

  template <CaseName Name>
  static constexpr std::size_t index_of() {
    constexpr std::size_t index = first_of({(Cases::name == Name.view())...});
    static_assert(index != none, "the union has no member of this name");
    return index;
  }

  template <std::size_t Index>
  using CaseAt = boost::mp11::mp_at_c<boost::mp11::mp_list<Cases...>, Index>;

 public:
  /// @cond INTERNAL
  using UnionBase = Union;
  /// Returns the index of the selected case, or the number of cases if there is none.
  constexpr std::size_t case_index() const { return member_.index(); }
  /// @endcond

  /// Selects the default case, or else the lowest label.
  constexpr Union() {
    constexpr Discriminator first = initial();
    discriminator_ = first;
    member_.template emplace<selected_by(first)>();
  }

  /// Returns the value of the discriminator.
  constexpr Discriminator discriminator() const { return discriminator_; }

  /// Returns the member with that name, or null if it is not selected.
  template <CaseName Name>
  constexpr auto* get() {
    return std::get_if<index_of<Name>()>(&member_);
  }
  /// Returns the member with that name, or null if it is not selected.
  template <CaseName Name>
  constexpr const auto* get() const {
    return std::get_if<index_of<Name>()>(&member_);
  }

  /// Selects the member by its first label, gives it `value`, and returns it.
  template <CaseName Name>
  constexpr auto& set(typename CaseAt<index_of<Name>()>::Type value = {}) {
    constexpr Discriminator label = label_of<index_of<Name>()>();
    discriminator_ = label;
    return member_.template emplace<index_of<Name>()>(std::move(value));
  }

  /// Sets the discriminator. The member keeps its value if it stays selected, and a newly selected one has
  /// its default.
  constexpr void select(Discriminator discriminator) {
    discriminator_ = discriminator;
    const std::size_t index = selected_by(discriminator);
    if (index == member_.index()) return;
    boost::mp11::mp_for_each<boost::mp11::mp_iota_c<none + 1>>([&](auto each) {
      if (each == index) member_.template emplace<decltype(each)::value>();
    });
  }

  /// Calls `visitor` with the selected member, if there is one.
  constexpr void visit(const auto& visitor) { visit_member(member_, visitor); }
  /// Calls `visitor` with the selected member, if there is one.
  constexpr void visit(const auto& visitor) const { visit_member(member_, visitor); }

  /// Compares the discriminators and the selected members.
  friend constexpr bool operator==(const Union& a, const Union& b) {
    return a.discriminator_ == b.discriminator_ && a.member_ == b.member_;
  }

 private:
  static constexpr std::size_t default_index = first_of({Cases::is_default...});

  static constexpr std::size_t labelled(Discriminator value) {
    const auto has_value = [value](const auto& labels) {
      return std::find(labels.begin(), labels.end(), value) != labels.end();
    };
    return first_of({has_value(Cases::template labels<Discriminator>())...});
  }

  static constexpr std::size_t selected_by(Discriminator value) {
    const std::size_t index = labelled(value);
    return index == none ? default_index : index;
  }

  /// Returns the first enumerator or number that is not a label.
  static constexpr Discriminator unused_label() {
    if constexpr (boost::describe::has_describe_enumerators<Discriminator>::value) {
      constexpr auto values = []<template <class...> class List, class... Each>(List<Each...>) {
        return std::array<Discriminator, sizeof...(Each)>{Each::value...};
      }(boost::describe::describe_enumerators<Discriminator>{});
      return *std::find_if(values.begin(), values.end(),
                           [](Discriminator value) { return labelled(value) == none; });
    } else {
      int number = 0;
      while (labelled(static_cast<Discriminator>(number)) != none) ++number;
      return static_cast<Discriminator>(number);
    }
  }

  template <std::size_t Index>
  static constexpr Discriminator label_of() {
    constexpr auto labels = CaseAt<Index>::template labels<Discriminator>();
    if constexpr (labels.empty()) {
      static_assert(Index == default_index, "a union's case needs a label");
      return unused_label();
    } else {
      return labels[0];
    }
  }

  static constexpr Discriminator initial() {
    if constexpr (default_index != none) {
      return label_of<default_index>();
    } else {
      const auto lowest = [](const auto& labels) { return *std::min_element(labels.begin(), labels.end()); };
      return std::min({lowest(Cases::template labels<Discriminator>())...});
    }
  }

  static constexpr void visit_member(auto& member, const auto& visitor) {
    boost::mp11::mp_for_each<boost::mp11::mp_iota_c<none>>([&](auto each) {
      if (auto* value = std::get_if<decltype(each)::value>(&member)) visitor(*value);
    });
  }

  Discriminator discriminator_{};
  std::variant<typename Cases::Type..., std::monostate> member_{std::in_place_index<none>};
};

namespace cdr {

/// A type that derives from `Union`.
template <class T>
concept IsUnion = requires { typename T::UnionBase; } && !std::is_const_v<T>;

}  // namespace cdr

namespace cdr::detail {

template <class T, class Base = typename T::UnionBase>
struct UnionField;

template <class T, class Discriminator, class... Cases>
struct UnionField<T, Union<Discriminator, Cases...>> {
  using Parts = mp::mp_list<Discriminator, typename Cases::Type...>;

  static constexpr Extensibility extensibility = [] {
    if constexpr (requires { Topic<T>::extensibility; }) return Topic<T>::extensibility;
    return Extensibility::final;
  }();
  static_assert(extensibility != Extensibility::mutable_, "a mutable union needs cdr/mutable_unions.hpp");
  static constexpr bool appendable = extensibility == Extensibility::appendable;

  static constexpr std::size_t min_size(Representation as) { return Field<Discriminator>::min_size(as); }

  static constexpr std::size_t max_end(std::size_t offset, Representation as) {
    const std::size_t start =
        Field<Discriminator>::max_end(appendable ? end_of_delimiter(offset, as) : offset, as);
    const std::size_t end = std::max({Field<typename Cases::Type>::max_end(start, as)...});
    // Which case ends last depends on the offset. The end is rounded up, so that it repeats from one element
    // of a collection to the next.
    return end > unlimited - 8 ? unlimited : align_up(end, alignment_of(8, as));
  }

  static void write(auto& out, const T& value) {
    delimit(out, [&] {
      out.write(value.discriminator());
      value.visit([&](const auto& member) { out.write(member); });
    });
  }

  static void read(Reader& in, T& value, bool /*is_last*/ = false) {
    delimit(in, [&] {
      Discriminator discriminator = value.discriminator();
      in.read(discriminator);
      value.select(discriminator);
      value.visit([&](auto& member) { in.read(member); });
    });
  }

 private:
  static void delimit(auto& stream, const auto& body) {
    if constexpr (appendable) {
      stream.delimited(body);
    } else {
      body();
    }
  }
};

}  // namespace cdr::detail

namespace cdr {

/// @cond INTERNAL
template <IsUnion T>
struct Field<T> : detail::WithValidation<T, detail::UnionField<T>> {};
/// @endcond

}  // namespace cdr
}  // namespace rtpskit
