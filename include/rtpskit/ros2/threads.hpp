#pragma once

// ROS 2's nodes and all that belongs to them, on a participant with its own thread. Any thread may make, use
// and destroy them.

#include <rtpskit/ros2.hpp>
#include <rtpskit/ros2/threaded/action_client.hpp>
#include <rtpskit/ros2/threaded/action_server.hpp>
#include <rtpskit/ros2/threaded/client.hpp>
#include <rtpskit/ros2/threaded/clock.hpp>
#include <rtpskit/ros2/threaded/lifecycle.hpp>
#include <rtpskit/ros2/threaded/logger.hpp>
#include <rtpskit/ros2/threaded/parameter.hpp>
#include <rtpskit/ros2/threaded/parameter_client.hpp>
#include <rtpskit/ros2/threaded/service.hpp>
#include <rtpskit/ros2/threaded/timer.hpp>
#include <rtpskit/ros2/threaded/topics.hpp>
#include <rtpskit/threads.hpp>
