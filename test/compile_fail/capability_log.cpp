// expect: add `hosted` to RTPSKIT_CAPABILITIES
#define RTPSKIT_CAPABILITIES peer
#include <rtpskit/core/log.hpp>

void silence() { rtpskit::set_log_level(rtpskit::LogLevel::off); }
