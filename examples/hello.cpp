#include <iostream>
#include <rtpskit/rtpskit.hpp>
#include <rtpskit/transport/udp.hpp>
using namespace rtpskit;

struct Pose { std::uint32_t robot; double x, y; };
BOOST_DESCRIBE_STRUCT(Pose, (), (robot, x, y))
template <> struct rtpskit::Topic<Pose> {
  static constexpr auto type_name = "swarm::Pose";
  using key = Key<&Pose::robot>;
};

int main() {
  boost::asio::io_context io;
  Participant robot{Udp{io, Range::localhost}};  // These two could as well be two programs.
  Participant station{Udp{io, Range::localhost}};
  Writer<Pose, KeepLast<8, TransientLocal>, Reliable, Udp> writer{robot, "poses"};
  Reader<Pose, KeepLast<1, TransientLocal>, Reliable, Udp> reader{station, "poses"};
  reader.on_sample([&](const Pose& pose, const SampleInfo&) {
    std::cout << "robot " << pose.robot << " is at " << pose.x << ", " << pose.y << '\n';
    io.stop();
  });
  if (auto written = writer.write({7, 1.0, 2.0}); !written) std::cerr << written.error() << '\n';
  io.run();
}
