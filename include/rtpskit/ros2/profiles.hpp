#pragma once

#include <rtpskit/features/lifespan.hpp>
#include <rtpskit/reliability/reliability_policy.hpp>

namespace rtpskit::ros2 {

/// A history policy, a reliability policy and any features, under one name.
template <class History, class Reliability, class... Features>
struct Profile {};

/// A lifespan of ten seconds.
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

// ROS's standard profiles.

template <detail::StoragePolicy Storage = Heap, class... Features>
using DefaultQos = Profile<KeepLast<10, Storage>, Reliable, Features...>;
template <detail::StoragePolicy Storage = Heap, class... Features>
using SensorDataQos = Profile<KeepLast<5, Storage>, BestEffort, Features...>;
template <detail::StoragePolicy Storage = Heap, class... Features>
using ClockQos = Profile<KeepLast<1, Storage>, BestEffort, Features...>;
template <detail::StoragePolicy Storage = Heap, class... Features>
using ParameterEventsQos = Profile<KeepLast<1000, Storage>, Reliable, Features...>;
template <detail::StoragePolicy Storage = Heap, class... Features>
using RosoutQos = Profile<KeepLast<1000, TransientLocal, Storage>, Reliable, RosoutLifespan, Features...>;
/// For an action's status, a map or a robot's description: late subscriptions get the last message.
template <detail::StoragePolicy Storage = Heap, class... Features>
using LatchedQos = Profile<KeepLast<1, TransientLocal, Storage>, Reliable, Features...>;

}  // namespace rtpskit::ros2
