#pragma once

// The types of payloads in which implementations differ.

#include "xtypes.hpp"

namespace ours {

struct Blob {
  std::vector<std::uint8_t> octets;
  bool operator==(const Blob&) const = default;
};
BOOST_DESCRIBE_STRUCT(Blob, (), (octets))

/// A later, appendable `Blob`.
struct FlaggedBlob {
  std::vector<std::uint8_t> octets;
  std::uint8_t flags = 7;
  bool operator==(const FlaggedBlob&) const = default;
};
BOOST_DESCRIBE_STRUCT(FlaggedBlob, (), (octets, flags))

}  // namespace ours

namespace rtpskit {

template <>
struct Topic<ours::FlaggedBlob> : ours::Appendable {};

}  // namespace rtpskit
