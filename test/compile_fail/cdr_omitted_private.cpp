// expect: is not listed
#include <rtpskit/cdr/described_codec.hpp>

class Sample {
  int a_ = 0;
  int forgotten_ = 0;
  BOOST_DESCRIBE_CLASS(Sample, (), (), (), (a_))
};

auto deserialize = &rtpskit::Codec<Sample>::deserialize;
