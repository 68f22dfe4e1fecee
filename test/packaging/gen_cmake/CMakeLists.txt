cmake_minimum_required(VERSION 3.20)
project(consumer CXX)

find_package(rtpskit 0.1 REQUIRED)
add_executable(robot main.cpp)
target_link_libraries(robot PRIVATE rtpskit::rtpskit)
rtpskit_generate(robot types.hpp FILES robot.idl interfaces OPTIONS --extensibility appendable)
