#pragma once

// Samples of a type that is known only at run time, to and from JSON. This needs nlohmann/json.

#include <rtpskit/xtypes/from_json.hpp>
#include <rtpskit/xtypes/to_json.hpp>
