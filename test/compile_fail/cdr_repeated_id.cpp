// expect: member ids must differ
#include <rtpskit/cdr/described_codec.hpp>

struct Sample {
  std::int32_t first, second;
};
BOOST_DESCRIBE_STRUCT(Sample, (), (first, second))

template <>
struct rtpskit::Topic<Sample> {
  static constexpr auto extensibility = Extensibility::mutable_;
  using ids = Ids<Id<&Sample::second, 0>>;
};

auto size = rtpskit::Codec<Sample>::size({}, rtpskit::Representation::xcdr2);
