// expect: a threaded reader's samples wait in its history
#include <rtpskit/threads.hpp>

using namespace rtpskit;

struct Count {
  std::uint32_t value;
};
BOOST_DESCRIBE_STRUCT(Count, (), (value))

void use(ThreadedParticipant& node) { const ThreadedReader<Count, KeepNone<>> reader{node, "counts"}; }
