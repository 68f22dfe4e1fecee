#pragma once

// Copies samples that must outlive the datagram that they were decoded from.

#include <memory>
#include <rtpskit/cdr/codec.hpp>
#include <vector>

namespace rtpskit::detail {

/// Copies a decoded sample for another thread. Its views, if it has any, point into bytes that the copy owns.
template <class Sample>
std::shared_ptr<const Sample> owned_copy(const Sample& sample) {
  if constexpr (BorrowsPayload<Sample>) {
    constexpr Representation representation = default_representation<Sample>;
    const auto copy = std::make_shared<std::pair<Sample, std::vector<std::uint8_t>>>();
    copy->second.resize(*Codec<Sample>::size(sample, representation));
    Codec<Sample>::serialize(sample, representation, copy->second);
    (void)Codec<Sample>::deserialize(copy->second, copy->first);
    return {copy, &copy->first};
  } else {
    return std::make_shared<const Sample>(sample);
  }
}

}  // namespace rtpskit::detail
