// expect: unsupported field type
#include <rtpskit/cdr/described_codec.hpp>

struct Sample {
  int* pointer;
};
BOOST_DESCRIBE_STRUCT(Sample, (), (pointer))

auto size = rtpskit::Codec<Sample>::size({}, rtpskit::Representation::xcdr1);
auto deserialize = &rtpskit::Codec<Sample>::deserialize;
