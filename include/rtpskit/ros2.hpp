#pragma once

// ROS 2's nodes, topics and services, on any transport. The environment variables, which bring UDP with them,
// are in ros2/environment.hpp.

#include <rtpskit/ros2/client.hpp>
#include <rtpskit/ros2/context.hpp>
#include <rtpskit/ros2/node_watcher.hpp>
#include <rtpskit/ros2/service.hpp>
#include <rtpskit/ros2/topics.hpp>
#include <rtpskit/rtpskit.hpp>
