// expect: cannot apply this policy's max_age or its admit by sample
// expect: cannot apply this policy's max_age or its admit by sample
#include <rtpskit/policies.hpp>
#include <rtpskit/threads.hpp>

using namespace rtpskit;

struct Count {
  std::uint32_t value;
};
BOOST_DESCRIBE_STRUCT(Count, (), (value))

struct Aging : KeepLast<2, Fixed<>> {
  static Duration max_age(const Count& /*sample*/) { return std::chrono::seconds{1}; }
};

struct Choosing : KeepLast<2, Fixed<>> {
  using KeepLast::admit;
  static policies::Admission admit(const policies::Occupancy& /*history*/, const Count& /*sample*/,
                                   Duration /*oldest_age*/) {
    return policies::Admission::refuse;
  }
};

static_assert(sizeof(ThreadSafeWriter<Count, Aging, Reliable, Udp>) > 0);
static_assert(sizeof(RealTimeReader<Count, Choosing, Reliable>) > 0);
