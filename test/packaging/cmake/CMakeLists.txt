cmake_minimum_required(VERSION 3.16)
project(consumer CXX)

find_package(rtpskit 0.1 REQUIRED)

# No standard is set here: the target must bring C++20.
add_executable(hello hello.cpp)
target_link_libraries(hello PRIVATE rtpskit::rtpskit)
