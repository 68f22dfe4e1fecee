// expect: add `hosted` to RTPSKIT_CAPABILITIES
#define RTPSKIT_CAPABILITIES firmware
#include <rtpskit/threads/io_thread.hpp>
