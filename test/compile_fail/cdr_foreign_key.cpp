// expect: a key must be one of
#include <rtpskit/cdr/described_codec.hpp>

struct Other {
  int id;
};
struct Sample {
  int id;
};
BOOST_DESCRIBE_STRUCT(Sample, (), (id))
template <>
struct rtpskit::Topic<Sample> {
  using key = Key<&Other::id>;
};

auto size = rtpskit::Codec<Sample>::size({}, rtpskit::Representation::xcdr1);
auto deserialize = &rtpskit::Codec<Sample>::deserialize;
