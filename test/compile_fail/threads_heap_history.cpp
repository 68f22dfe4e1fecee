// expect: a thread-safe endpoint never allocates, so its history must state its room
#include <rtpskit/rtpskit.hpp>
#include <rtpskit/threads.hpp>

using namespace rtpskit;

struct Count {
  std::uint32_t value;
};
BOOST_DESCRIBE_STRUCT(Count, (), (value))

void use(ThreadSafeWriter<Count, KeepAll<>, Reliable, Udp>& writer) { (void)writer.write({1}); }
