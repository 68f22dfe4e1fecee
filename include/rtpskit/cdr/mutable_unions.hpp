#pragma once

// Encodes mutable unions (XTypes 1.3 §7.4.3): the discriminator and the selected member, each after a header
// with its id, as in a mutable struct.

#include <numeric>
#include <rtpskit/cdr/members.hpp>
#include <rtpskit/cdr/unions.hpp>

namespace rtpskit::cdr {

namespace detail {

template <class T, class Base = typename T::UnionBase>
struct MutableUnionField;

template <class T, class Discriminator, class... Cases>
struct MutableUnionField<T, Union<Discriminator, Cases...>> {
  using Parts = mp::mp_list<Discriminator, typename Cases::Type...>;
  static constexpr Extensibility extensibility = Extensibility::mutable_;

  static constexpr std::size_t min_size(Representation /*as*/) { return 4; }

  static constexpr std::size_t max_end(std::size_t offset, Representation as) {
    const std::size_t start = max_end_of_member<Discriminator>(offset, as);
    // The last word is the DHEADER in XCDR2, or the end of the list in XCDR1.
    return end_of_numbers(std::max({max_end_of_member<typename Cases::Type>(start, as)...}), 1, 4, as);
  }

  static void write(auto& out, const T& value) {
    out.delimited([&] {
      write_member(out, ids[0], /*must_understand=*/true, value.discriminator());
      value.visit([&](const auto& member) { write_member(out, selected_id(value), false, member); });
    });
    if (out.representation() == Representation::xcdr1) write_list_end(out);
  }

  /// The discriminator must come first, since it decides what the next member means. A member with another id
  /// than that of the selected case is skipped, but the selected one must be there.
  static void read(Reader& in, T& value, bool /*is_last*/ = false) {
    bool has_discriminator = false;
    bool has_member = false;
    const auto read_known = [&](std::uint32_t id) {
      if (id == ids[0]) {
        if (std::exchange(has_discriminator, true)) in.fail(Error::invalid_payload);
        Discriminator discriminator = value.discriminator();
        in.read(discriminator);
        value.select(discriminator);
        return true;
      }
      if (!has_discriminator || !selects_member(value) || id != selected_id(value)) return false;
      if (std::exchange(has_member, true)) in.fail(Error::invalid_payload);
      value.visit([&](auto& member) { read_field(in, member, /*is_last=*/true); });
      return true;
    };
    in.parameters([&] { in.delimited([&] { read_members(in, read_known); }); });
    if (!has_discriminator || has_member != selects_member(value)) in.fail(Error::invalid_payload);
  }

 private:
  /// The id of the discriminator, which is 0, and then those of the cases.
  static constexpr auto ids = [] {
    std::array<std::uint32_t, 1 + sizeof...(Cases)> all{};
    if constexpr (requires { Topic<T>::case_ids; }) {
      static_assert(Topic<T>::case_ids.size() == sizeof...(Cases), "case_ids needs one id for each case");
      std::copy(Topic<T>::case_ids.begin(), Topic<T>::case_ids.end(), all.begin() + 1);
    } else {
      std::iota(all.begin(), all.end(), 0U);
    }
    return all;
  }();
  static_assert(are_valid_ids(ids), "case ids must differ, be above 0, and fit 28 bits");

  static bool selects_member(const T& value) { return value.case_index() < sizeof...(Cases); }
  static std::uint32_t selected_id(const T& value) { return ids[1 + value.case_index()]; }
};

}  // namespace detail

/// @cond INTERNAL
template <IsUnion T>
  requires(Topic<T>::extensibility == Extensibility::mutable_)
struct Field<T> : detail::WithValidation<T, detail::MutableUnionField<T>> {};
/// @endcond

}  // namespace rtpskit::cdr
