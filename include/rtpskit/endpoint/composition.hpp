#pragma once

#include <boost/mp11/algorithm.hpp>
#include <boost/mp11/set.hpp>
#include <rtpskit/dispatch/participant_base.hpp>
#include <rtpskit/endpoint/default_features.hpp>
#include <rtpskit/endpoint/retention.hpp>
#include <rtpskit/endpoint/sample_expiry.hpp>
#include <rtpskit/endpoint/send_queue.hpp>
#include <tuple>

namespace rtpskit::detail {

/// What a part is made from. Most keep only the host.
template <class RoleHost, class Transport>
struct HostOn : RoleHost {
  ParticipantBase<Transport>& participant;
};

/// How the features and settings that are given to an endpoint become its parts.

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
  Part part;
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

template <class Traits, class Listed, class... Defaults>
using WithDefaults =
    std::conditional_t<Traits::Storage::is_fixed, Listed, boost::mp11::mp_set_push_back<Listed, Defaults...>>;

/// A small fixed history bounds by itself what is on its way.
template <class Traits, class Protocol, class Listed>
using WithFlowControl =
    std::conditional_t<std::derived_from<Protocol, StatefulWriter> &&
                           !boost::mp11::mp_contains<Listed, FixedWindow>::value &&
                           (!Traits::Storage::is_fixed || Traits::samples * Traits::sample_bytes > 32 * 1024),
                       boost::mp11::mp_set_push_back<Listed, FlowControl>, Listed>;

/// Discovery's own writers need neither: their histories are durable, and their writes wait for the loop.
template <class Traits, class Listed>
using WithDelivery = std::conditional_t<
    !is_hosted || Traits::is_builtin, Listed,
    boost::mp11::mp_set_push_back<WithDefaults<Traits, Listed, ReaderRetention>, SendQueue>>;

template <class Traits, class Protocol, class... Features>
using WriterParts =
    Parts<WriterRole<Traits>,
          WithDelivery<Traits, WithFlowControl<Traits, Protocol,
                                               WithDefaults<Traits, boost::mp11::mp_list<Features...>,
                                                            Fragmentation, InlineQos>>>>;

/// A reader on the heap obeys lifespans whether or not it lists the feature.
template <class Traits, class Listed>
using WithExpiry = std::conditional_t<Traits::is_builtin || boost::mp11::mp_contains<Listed, Lifespan>::value,
                                      Listed, WithDefaults<Traits, Listed, ImplicitLifespan>>;

template <class Traits, class... Features>
using ReaderParts =
    Parts<ReaderRole<Traits>,
          WithExpiry<Traits, WithDefaults<Traits, boost::mp11::mp_list<Features...>, Fragmentation>>>;

}  // namespace rtpskit::detail
