#pragma once

// Who is in the domain, and which of their endpoints match: as a snapshot, and as events. It uses the heap.

#include <rtpskit/graph/graph.hpp>
#include <rtpskit/graph/watcher.hpp>
