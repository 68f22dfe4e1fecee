// The samples of the manual's page on shared memory. They are compiled, and never run.

#include <iostream>
#include <rtpskit/rtpskit.hpp>
#include <rtpskit/transport/udp.hpp>

using namespace rtpskit;

struct Grid {
  std::uint64_t stamp;
  std::array<float, 512 * 512> cells;
};
BOOST_DESCRIBE_STRUCT(Grid, (), (stamp, cells))

struct Picture {
  std::uint64_t stamp;
  std::string encoding;
  std::vector<std::uint8_t> pixels;
};
BOOST_DESCRIBE_STRUCT(Picture, (), (stamp, encoding, pixels))

struct PictureView {
  std::uint64_t stamp;
  std::string_view encoding;
  std::span<const std::uint8_t> pixels;
};
BOOST_DESCRIBE_STRUCT(PictureView, (), (stamp, encoding, pixels))

void capture_into(std::span<std::uint8_t> pixels);

void lend(Writer<Grid, KeepLast<1>, Reliable, Udp>& grids,
          Writer<Picture, KeepLast<1>, Reliable, Udp>& pictures) {
  if (auto loan = grids.loan()) {
    loan->sample().stamp = 17;
    loan->sample().cells.fill(0.5F);
    if (const auto sent = grids.publish(*loan); !sent) std::cerr << message(sent.error()) << '\n';
  }

  if (auto loan = pictures.loan<&Picture::pixels>(640 * 480, {0, "mono8", {}})) {
    capture_into(loan->elements());
    loan->sample().stamp = 17;
    if (const auto sent = pictures.publish(*loan); !sent) std::cerr << message(sent.error()) << '\n';
  }
}
