// expect: a key field cannot be borrowed
#include <rtpskit/cdr/described_codec.hpp>

struct Sample {
  std::string_view name;
};
BOOST_DESCRIBE_STRUCT(Sample, (), (name))
template <>
struct rtpskit::Topic<Sample> {
  using key = Key<&Sample::name>;
};

auto hash = rtpskit::Codec<Sample>::key_hash({});
