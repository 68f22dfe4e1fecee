// expect: no sample of this type is that small
#include <rtpskit/rtpskit.hpp>
#include <rtpskit/transport/simulated.hpp>

using namespace rtpskit;

struct Wide {
  double value;
};
BOOST_DESCRIBE_STRUCT(Wide, (), (value))

static_assert(sizeof(Reader<Wide, KeepLast<1, Fixed<Capacity{.sample_bytes = 8}>>, Reliable, Simulated>) > 0);
