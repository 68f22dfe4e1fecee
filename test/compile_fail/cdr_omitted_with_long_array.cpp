// expect: decomposes into 3 elements
#include <rtpskit/cdr/described_codec.hpp>

// The forgotten field lies where padding could, so the struct's size does not show it.
struct Sample {
  double a[360];
  short b;
  short forgotten;
};
BOOST_DESCRIBE_STRUCT(Sample, (), (a, b))

auto deserialize = &rtpskit::Codec<Sample>::deserialize;
