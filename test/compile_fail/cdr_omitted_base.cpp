// expect: is not listed
#include <rtpskit/cdr/described_codec.hpp>

struct Base {
  int a;
};
struct Sample : Base {
  int b;
};
BOOST_DESCRIBE_STRUCT(Sample, (), (b))

auto size = rtpskit::Codec<Sample>::size({}, rtpskit::Representation::xcdr1);
auto deserialize = &rtpskit::Codec<Sample>::deserialize;
