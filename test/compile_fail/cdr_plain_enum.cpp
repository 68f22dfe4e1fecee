// expect: give this enum an underlying type
#include <rtpskit/cdr/described_codec.hpp>

enum Plain { one };
struct Sample {
  Plain value;
};
BOOST_DESCRIBE_STRUCT(Sample, (), (value))

auto size = rtpskit::Codec<Sample>::size({}, rtpskit::Representation::xcdr1);
auto deserialize = &rtpskit::Codec<Sample>::deserialize;
