#pragma once

// For programs with several threads: a participant that runs on its own, and real-time endpoints for one that
// runs on your loop.

#include <rtpskit/rtpskit.hpp>
#include <rtpskit/threads/real_time.hpp>
#include <rtpskit/threads/threaded_reader.hpp>
#include <rtpskit/threads/threaded_writer.hpp>
