#pragma once

// ROS 2's nodes, topics and services on a participant with its own thread. Any thread may make, use and
// destroy them.

#include <rtpskit/ros2.hpp>
#include <rtpskit/ros2/threaded_client.hpp>
#include <rtpskit/ros2/threaded_service.hpp>
#include <rtpskit/ros2/threaded_topics.hpp>
#include <rtpskit/threads.hpp>
