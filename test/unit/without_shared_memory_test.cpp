// A program that leaves the capability `shared_memory` out.

#include "shm_support.hpp"

using namespace rtpskit;
using namespace rtpskit::test;

static_assert(std::is_empty_v<detail::udp::SameHost> && std::is_empty_v<detail::OptionalBufferRef>);

TEST_CASE("without shared memory, a loan is copied and goes by UDP") {
  Node source;
  Node sink;
  FrameWriter<> writer{source, "frames"};
  FrameReader<> reader{sink, "frames"};
  const Shown shown{reader};
  REQUIRE(poll_until({&source, &sink}, [&] { return writer.matched() == 1; }));
  auto loan = writer.loan<&Frame::pixels>(large_frame, make_frame(1, 0));
  REQUIRE(loan);
  std::ranges::fill(loan->elements(), 1);
  REQUIRE(writer.publish(*loan));
  CHECK(poll_until({&source, &sink}, [&] { return shown.are_all_through(1); }));
  CHECK(mapped_bytes() == 0);
  CHECK_FALSE(detail::shm::ControlSocket::connect(sink.locator()));
}
