#pragma once

#include <rtpskit/cdr/described_codec.hpp>

struct Beat {
  std::uint32_t count = 0;
};
BOOST_DESCRIBE_STRUCT(Beat, (), (count))

template <>
struct rtpskit::Topic<Beat> {
  static constexpr auto type_name = "Beat";
};
