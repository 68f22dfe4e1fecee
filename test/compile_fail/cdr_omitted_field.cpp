// expect: is not listed
#include <rtpskit/cdr/described_codec.hpp>

struct Sample {
  int a[3];
  std::string forgotten;
  std::vector<int> b;
};
BOOST_DESCRIBE_STRUCT(Sample, (), (a, b))

auto size = rtpskit::Codec<Sample>::size({}, rtpskit::Representation::xcdr1);
auto deserialize = &rtpskit::Codec<Sample>::deserialize;
