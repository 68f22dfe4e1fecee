// expect: need at least one field
#include <rtpskit/cdr/described_codec.hpp>

struct Empty {};
BOOST_DESCRIBE_STRUCT(Empty, (), ())
struct Sample {
  std::vector<Empty> items;
};
BOOST_DESCRIBE_STRUCT(Sample, (), (items))

auto size = rtpskit::Codec<Sample>::size({}, rtpskit::Representation::xcdr1);
auto deserialize = &rtpskit::Codec<Sample>::deserialize;
