#pragma once

// ROS 2's nodes, with their topics, services, actions, parameters, logs and time, on any transport. Two parts
// have headers of their own: the environment variables bring UDP (ros2/environment.hpp), and the command line
// needs yaml-cpp (ros2/arguments.hpp).

#include <rtpskit/ros2/actions/action_client.hpp>
#include <rtpskit/ros2/actions/action_server.hpp>
#include <rtpskit/ros2/client.hpp>
#include <rtpskit/ros2/lifecycle/lifecycle.hpp>
#include <rtpskit/ros2/logging/logger.hpp>
#include <rtpskit/ros2/node.hpp>
#include <rtpskit/ros2/node_watcher.hpp>
#include <rtpskit/ros2/parameters/parameter_client.hpp>
#include <rtpskit/ros2/service.hpp>
#include <rtpskit/ros2/topics.hpp>
#include <rtpskit/rtpskit.hpp>
