// expect: a key field cannot be optional
#include <rtpskit/cdr/described_codec.hpp>

struct Sample {
  std::optional<std::int32_t> id;
};
BOOST_DESCRIBE_STRUCT(Sample, (), (id))

template <>
struct rtpskit::Topic<Sample> {
  using key = Key<&Sample::id>;
};

auto hash = rtpskit::Codec<Sample>::key_hash({});
