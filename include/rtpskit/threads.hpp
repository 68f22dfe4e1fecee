#pragma once

/// Endpoints on `Udp` that any thread may write to and take from.

#include <rtpskit/threads/thread_safe_reader.hpp>
#include <rtpskit/threads/thread_safe_writer.hpp>
