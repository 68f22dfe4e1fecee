#pragma once

// What a node on a host has unasked, since ROS's tools and launch files count on it.

#include <rtpskit/ros2/logging/rosout.hpp>
#include <rtpskit/ros2/namespace.hpp>
#include <rtpskit/ros2/parameters/parameter_service.hpp>
#include <rtpskit/ros2/time/sim_time.hpp>
#include <rtpskit/ros2/type_description/service.hpp>

namespace rtpskit::ros2::detail {

inline constexpr bool has_default_parts =
    enabled<Capability::hosted | Capability::heap | Capability::closing | Capability::status_callbacks>;

template <class Transport>
class DefaultParts {
 public:
  explicit DefaultParts(NodeBase<Transport>& node) : parameters_{node}, sim_time_{node} {
    const NodeArguments* arguments = node.entry().registry->arguments();
    if (arguments == nullptr || arguments->logs_to_rosout) rosout_.emplace(node);
    // Without hashes, nobody could name a type.
    if (has_type_hashes(node.entry().registry->distro())) type_descriptions_.emplace(node);
    if constexpr (enabled<Capability::async_calls>) {
      if (arguments == nullptr) return;
      LoopTimer& timer = unused_values_.emplace(node.entry(), [&entry = node.entry()] {
        if (entry.registry != nullptr) entry.registry->arguments()->log_unused(entry.full_name);
      });
      timer.expire_at(timer.now() + declaration_time);
    }
  }

  Error error() const {
    return first_error(parameters_.error(), sim_time_.error(), rosout_ ? rosout_->error() : Error::none,
                       type_descriptions_ ? type_descriptions_->error() : Error::none);
  }

 private:
  /// A value that no parameter has taken by then may have a misspelt name.
  static constexpr Duration declaration_time = std::chrono::seconds{3};

  ParameterService<Heap, Transport> parameters_;
  SimTime<Heap, Transport> sim_time_;
  std::optional<Rosout<Heap, Transport>> rosout_;
  std::optional<TypeDescriptionService<Heap, Transport>> type_descriptions_;
  std::optional<LoopTimer> unused_values_;
};

}  // namespace rtpskit::ros2::detail
