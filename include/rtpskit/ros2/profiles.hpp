#pragma once

// ROS's standard QoS profiles, as combinations of policies and features.

#include <rtpskit/features/lifespan.hpp>
#include <rtpskit/reliability/reliability_policy.hpp>
#include <rtpskit/ros2/namespace.hpp>

namespace rtpskit::ros2 {

/// A history policy, a reliability policy and any features, under one name.
template <class History, class Reliability, class... Features>
struct Profile {};

namespace detail {

/// The lifespan that ROS gives the messages of `/rosout`.
struct RosoutLifespan {
  template <class Traits>
  struct InWriter {
    using PerChange = typename Lifespan::InWriter<Traits>::PerChange;
    InWriter(detail::WriterHost host, const WriterOptions& options, RosoutLifespan /*settings*/)
        : lifespan{host, options, Lifespan{std::chrono::seconds{10}}} {}
    Lifespan::InWriter<Traits> lifespan;
  };

  /// As in ROS, it is the writer that lets them expire.
  template <class Traits>
  struct InReader {
    InReader(detail::ReaderHost /*host*/, const ReaderOptions& /*options*/, RosoutLifespan /*settings*/) {}
  };
};

}  // namespace detail

/// ROS's default: reliable, with the last 10 messages.
template <detail::StoragePolicy Storage = Heap, class... Features>
using DefaultQos = Profile<KeepLast<10, Storage>, Reliable, Features...>;
/// For sensors: best-effort, with the last 5 messages.
template <detail::StoragePolicy Storage = Heap, class... Features>
using SensorDataQos = Profile<KeepLast<5, Storage>, BestEffort, Features...>;
/// For `/clock`: best-effort, with the last message.
template <detail::StoragePolicy Storage = Heap, class... Features>
using ClockQos = Profile<KeepLast<1, Storage>, BestEffort, Features...>;
/// For `/parameter_events`: reliable, with the last 1,000 messages.
template <detail::StoragePolicy Storage = Heap, class... Features>
using ParameterEventsQos = Profile<KeepLast<1000, Storage>, Reliable, Features...>;
/// For `/rosout`: reliable and transient-local, with the last 1,000 messages, each for ten seconds.
template <detail::StoragePolicy Storage = Heap, class... Features>
using RosoutQos =
    Profile<KeepLast<1000, TransientLocal, Storage>, Reliable, detail::RosoutLifespan, Features...>;
/// For an action's status, a map or a robot's description: late subscriptions get the last message.
template <detail::StoragePolicy Storage = Heap, class... Features>
using LatchedQos = Profile<KeepLast<1, TransientLocal, Storage>, Reliable, Features...>;

}  // namespace rtpskit::ros2
