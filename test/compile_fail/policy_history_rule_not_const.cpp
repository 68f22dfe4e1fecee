// expect: optional members must be static or const
#include <rtpskit/rtpskit.hpp>
#include <rtpskit/transport/simulated.hpp>

using namespace rtpskit;

struct Tick {
  std::uint32_t number;
};
BOOST_DESCRIBE_STRUCT(Tick, (), (number))

struct KeepBriefly : KeepAll<> {
  Duration max_age(const Tick& /*tick*/) { return age; }
  Duration age{};
};

static_assert(sizeof(Reader<Tick, KeepBriefly, Reliable, Simulated>) > 0);
