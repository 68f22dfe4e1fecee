#pragma once

// Turns the features that an endpoint lists, and the settings that its constructor is given, into the parts
// that it holds. It also adds up the room that those parts need behind each proxy and each change.

#include <boost/mp11/algorithm.hpp>
#include <boost/mp11/set.hpp>
#include <rtpskit/dispatch/participant_base.hpp>
#include <rtpskit/endpoint/default_features.hpp>
#include <tuple>

namespace rtpskit::detail {

/// What a part is made from: its endpoint's host, and the real types of what that is made of. Most parts keep
/// only the host.
template <class RoleHost, class Transport, class History, class Protocol>
struct HostOn : RoleHost {
  ParticipantBase<Transport>& participant;
  const History& history;
  Protocol& protocol;
};

template <class Wanted, class... Candidates>
concept OneOf = (std::same_as<std::remove_cvref_t<Wanted>, std::remove_cvref_t<Candidates>> || ...);

/// The argument of that type, or a default.
template <class Wanted, class... Given>
decltype(auto) setting(Given&... given) {
  if constexpr (OneOf<Wanted, Given...>) {
    return std::get<boost::mp11::mp_find<boost::mp11::mp_list<std::remove_cv_t<Given>...>, Wanted>::value>(
        std::tie(given...));
  } else {
    static_assert(std::is_default_constructible_v<Wanted>,
                  "this feature has no defaults: pass it after the options");
    return Wanted{};
  }
}

template <class Part>
inline constexpr std::size_t bytes_per_match = 0;
template <class Part>
  requires requires { typename Part::PerMatch; }
inline constexpr std::size_t bytes_per_match<Part> =
    align_up(sizeof(typename Part::PerMatch), Pool::alignment);

template <class Part>
inline constexpr std::size_t bytes_per_change = 0;
template <class Part>
  requires requires { typename Part::PerChange; }
inline constexpr std::size_t bytes_per_change<Part> =
    align_up(sizeof(typename Part::PerChange), Pool::alignment);

template <class Part>
inline constexpr std::size_t markers_of = 0;
template <class Part>
  requires requires { Part::max_markers; }
inline constexpr std::size_t markers_of<Part> = Part::max_markers;

template <class Part>
inline constexpr std::size_t spares_of = 0;
template <class Part>
  requires requires { Part::spare_changes; }
inline constexpr std::size_t spares_of<Part> = Part::spare_changes;

/// A member, so that the bases and names of parts never meet.
template <class Part>
struct Holder {
  template <class... Arguments>
  explicit Holder(Arguments&&... arguments) : part{std::forward<Arguments>(arguments)...} {}
  [[no_unique_address]] Part part;
};

template <class Role, class Features>
struct Parts;

template <class Role, class... Features>
struct Parts<Role, boost::mp11::mp_list<Features...>> : Holder<typename Role::template Part<Features>>... {
  static constexpr std::size_t match_bytes =
      (0 + ... + bytes_per_match<typename Role::template Part<Features>>);
  static constexpr std::size_t change_bytes =
      (0 + ... + bytes_per_change<typename Role::template Part<Features>>);

  static constexpr std::size_t markers = (0 + ... + markers_of<typename Role::template Part<Features>>);

  static constexpr std::size_t spare_changes = (0 + ... + spares_of<typename Role::template Part<Features>>);

  template <class Host, class Options, class... Given>
  Parts([[maybe_unused]] Host host, [[maybe_unused]] const Options& options, [[maybe_unused]] Given&... given)
      : Holder<typename Role::template Part<Features>>{host, options, setting<Features>(given...)}... {}

  template <class Feature>
  auto& get() {
    static_assert(OneOf<Feature, Features...>,
                  "this endpoint lacks that feature: add it to its template arguments");
    return static_cast<Holder<typename Role::template Part<Feature>>&>(*this).part;
  }
};

template <class Traits>
struct WriterRole {
  template <class Feature>
  using Part = typename Feature::template InWriter<Traits>;
};

template <class Traits>
struct ReaderRole {
  template <class Feature>
  using Part = typename Feature::template InReader<Traits>;
};

/// What a writer's parts are told of it at compile time.
template <class Traits, class Machine>
struct WriterTraits : Traits {
  using Protocol = Machine;
};

template <class Traits, class Features>
using WriterParts =
    Parts<WriterRole<WriterTraits<Traits, typename Features::Protocol>>, typename Features::List>;

template <class Traits, class... Listed>
using ReaderParts = Parts<ReaderRole<Traits>, typename ReaderFeatures<Traits, Listed...>::List>;

}  // namespace rtpskit::detail
