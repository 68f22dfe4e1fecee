#pragma once

// Sample types that hold their payload as it is, for bridges, recorders and other programs that do not know a
// topic's type.

#include <algorithm>
#include <rtpskit/cdr/codec.hpp>
#include <rtpskit/core/bounded.hpp>
#include <vector>

namespace rtpskit {

/// A sample that is already serialized, encapsulation header included. `Bytes` is a vector of octets, or a
/// `BoundedSequence` of them. The endpoint's options give the type name.
template <class Bytes = std::vector<std::uint8_t>>
struct Raw {
  Bytes bytes;  ///< The serialized payload.
};

/// As `Raw`, for a topic with a key. The key hash travels beside the payload. It is zero if the sender
/// omitted it, and a reader's history then does not treat one such sample as a newer value of another.
template <class Bytes = std::vector<std::uint8_t>>
struct KeyedRaw : Raw<Bytes> {
  KeyHash key_hash;  ///< The instance of the sample.
};

namespace detail {

template <class Bytes>
inline constexpr std::size_t raw_bound = unlimited;
template <std::size_t Bound>
inline constexpr std::size_t raw_bound<BoundedSequence<std::uint8_t, Bound>> = Bound;

template <class Sample>
concept KeyTravelsAsHash = KeyFitsHash<Sample> && Codec<Sample>::key_travels_as_hash;

}  // namespace detail

/// @cond INTERNAL
template <class Bytes>
struct Codec<Raw<Bytes>> {
  static constexpr std::size_t max_size = detail::raw_bound<Bytes>;

  static Result<std::size_t> size(const Raw<Bytes>& sample, Representation /*as*/) {
    constexpr std::size_t encapsulation_header = 4;
    if (sample.bytes.size() < encapsulation_header) return Error::truncated_payload;
    // Fast DDS 3 counts padding in the header without sending it. It is added here, or Cyclone DDS would cut
    // off that many bytes of the sample.
    const std::size_t padded = sample.bytes.size() + (sample.bytes[3] & 3U);
    return padded % 4 == 0 ? padded : sample.bytes.size();
  }

  static void serialize(const Raw<Bytes>& sample, Representation /*as*/, ByteSpan out) {
    std::fill(std::ranges::copy(sample.bytes, out.begin()).out, out.end(), std::uint8_t{0});
  }

  static Result<> deserialize(ByteView payload, Raw<Bytes>& sample) {
    if constexpr (max_size == unlimited) {
      sample.bytes.assign(payload.begin(), payload.end());
    } else if (!sample.bytes.assign(payload)) {
      return Error::bound_exceeded;
    }
    return {};
  }
};

template <class Bytes>
struct Codec<KeyedRaw<Bytes>> : Codec<Raw<Bytes>> {
  /// The key cannot be found in the payload, so every DATA carries the hash.
  static constexpr bool key_travels_as_hash = true;
  static constexpr std::size_t max_key_size = 0;

  static KeyHash key_hash(const KeyedRaw<Bytes>& sample) { return sample.key_hash; }
  static Result<std::size_t> key_size(const KeyedRaw<Bytes>& /*sample*/, Representation /*as*/) {
    return std::size_t{0};
  }
  static void serialize_key(const KeyedRaw<Bytes>& /*sample*/, Representation /*as*/, ByteSpan /*out*/) {}
  static Result<> deserialize_key(ByteView /*payload*/, KeyedRaw<Bytes>& /*sample*/) { return {}; }
  static Result<> key_from_hash(const KeyHash& hash, KeyedRaw<Bytes>& sample) {
    sample.key_hash = hash;
    return {};
  }
};
/// @endcond

}  // namespace rtpskit
