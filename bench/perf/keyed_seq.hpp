#pragma once

#include <rtpskit/rtpskit.hpp>
#include <vector>

/// The sample of `ddsperf`.
struct KeyedSeq {
  std::uint32_t seq = 0;
  std::uint32_t keyval = 0;
  std::vector<std::uint8_t> baggage;
};
BOOST_DESCRIBE_STRUCT(KeyedSeq, (), (seq, keyval, baggage))

template <>
struct rtpskit::Topic<KeyedSeq> {
  static constexpr auto type_name = "KeyedSeq";
  using key = Key<&KeyedSeq::keyval>;
};

/// The same, for a reader that leaves the baggage where it is.
struct KeyedSeqView {
  std::uint32_t seq = 0;
  std::uint32_t keyval = 0;
  rtpskit::ByteView baggage;
};
BOOST_DESCRIBE_STRUCT(KeyedSeqView, (), (seq, keyval, baggage))

template <>
struct rtpskit::Topic<KeyedSeqView> {
  static constexpr auto type_name = "KeyedSeq";
  using key = Key<&KeyedSeqView::keyval>;
};
