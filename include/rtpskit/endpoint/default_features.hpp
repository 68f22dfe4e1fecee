#pragma once

// The features that an endpoint gets without listing them: what a user of any other DDS would assume. This is
// the one file of the core that names features.

#include <boost/mp11/algorithm.hpp>
#include <boost/mp11/set.hpp>
#include <rtpskit/features/flow_control.hpp>
#include <rtpskit/features/fragmentation.hpp>
#include <rtpskit/features/history_rules.hpp>
#include <rtpskit/features/inline_qos.hpp>
#include <rtpskit/features/retention.hpp>
#include <rtpskit/features/sample_expiry.hpp>
#include <rtpskit/features/sample_transcoder.hpp>
#include <rtpskit/features/send_queue.hpp>
#include <rtpskit/features/transport_priority.hpp>
#include <rtpskit/xtypes/reflection.hpp>

namespace rtpskit::detail {

/// `List`, with `Added` at its end if `Condition` holds and they are not in it yet.
template <bool Condition, class List, class... Added>
using AddedIf = std::conditional_t<Condition, boost::mp11::mp_set_push_back<List, Added...>, List>;

template <class Sample>
inline constexpr TypeInformation stated_type_information = type_information_of(Topic<Sample>::type_ids);

/// What an endpoint announces as its type. On a host it is the one in its options, or else that of `Sample`.
template <class Sample>
RTPSKIT_INLINE inline TypeSource type_source_of(const xtypes::Type* given) {
  TypeSource source{given};
  if constexpr (is_hosted) {
    if constexpr (xtypes::detail::AnnouncesType<Sample>) source.reflect = &xtypes::detail::reflect<Sample>;
  }
  if constexpr (requires { Topic<Sample>::type_ids; }) source.stated = &stated_type_information<Sample>;
  return source;
}

template <class Traits, class List>
struct WithHistoryRules {
  using History = typename Traits::HistorySettings;
  static_assert(HasCallableRules<History, typename Traits::Sample>,
                "this history policy's optional members must be static or const, as `Duration max_age(const "
                "Sample&)` and `Admission admit(const Occupancy&, const Sample&, Duration)`");
  using type = AddedIf<HasHistoryRules<History, typename Traits::Sample>, List, HistoryRules>;
};

template <class Traits, class Machine, class... Listed>
class WriterFeatures {
  static constexpr bool is_on_heap = !Traits::Storage::is_fixed;
  /// Discovery's own writers are durable, and their writes wait for the loop.
  static constexpr bool delivers = is_hosted && !Traits::is_builtin;
  /// A fixed history up to this size bounds by itself what is in flight.
  static constexpr std::size_t small_history_bytes = 32 * 1024;
  static constexpr bool needs_flow_control =
      std::same_as<Machine, StatefulWriter> && !(std::same_as<Listed, FixedWindow> || ...) &&
      (is_on_heap || Traits::samples * Traits::sample_bytes > small_history_bytes);

  using Own = boost::mp11::mp_list<Listed...>;
  using WithFragments = AddedIf<is_on_heap && enabled<Capability::fragmentation>, Own, Fragmentation>;
  using WithInlineQos = AddedIf<is_on_heap && enabled<Capability::features>, WithFragments, InlineQos>;
  using WithWindow = AddedIf<needs_flow_control, WithInlineQos, FlowControl>;
  using WithDelivery = AddedIf<delivers, AddedIf<delivers && is_on_heap, WithWindow, ReaderRetention>,
                               SendQueue, TransportPriority>;

 public:
  using List = typename WithHistoryRules<Traits, WithDelivery>::type;
  /// The machine that the writer runs.
  using Protocol = std::conditional_t<std::same_as<Machine, StatefulWriter> &&
                                          boost::mp11::mp_contains<List, FlowControl>::value,
                                      BasicStatefulWriter<CongestionController>, Machine>;
};

template <class Traits, class... Listed>
class ReaderFeatures {
  static constexpr bool is_on_heap = !Traits::Storage::is_fixed;
  /// A reader on the heap obeys lifespans whether or not it lists the feature.
  static constexpr bool needs_expiry = is_on_heap && enabled<Capability::features> && !Traits::is_builtin &&
                                       !(std::same_as<Listed, Lifespan> || ...);

  using WithFragments = AddedIf<is_on_heap && enabled<Capability::fragmentation>,
                                boost::mp11::mp_list<Listed...>, Fragmentation>;

 public:
  using List =
      typename WithHistoryRules<Traits, AddedIf<needs_expiry, WithFragments, ImplicitLifespan>>::type;
};

}  // namespace rtpskit::detail
