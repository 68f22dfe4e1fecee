#pragma once

// MD5, for the key hash of keys that may exceed 16 bytes. It is one small loop, which is unrolled
// unless the program is optimized for size.

#include <algorithm>
#include <array>
#include <bit>
#include <cstring>
#include <rtpskit/cdr/namespace.hpp>

namespace rtpskit::cdr::detail {

/// Streaming MD5 (RFC 1321), which RTPS prescribes for long keys. It is no defence against forgery.
class Md5 {
 public:
  /// Adds bytes to the message.
  void update(ByteView bytes) {
    while (!bytes.empty()) {
      const auto used = static_cast<std::size_t>(length_ % block_.size());
      const std::size_t count = std::min(bytes.size(), block_.size() - used);
      std::memcpy(block_.data() + used, bytes.data(), count);
      length_ += count;
      bytes = bytes.subspan(count);
      if (used + count == block_.size()) compress();
    }
  }

  /// Returns the digest. Call it once, last.
  std::array<std::uint8_t, 16> finish() {
    /// The last 8 bytes of the last block hold the length of the message.
    constexpr std::size_t length_offset = 56;
    const auto used = static_cast<std::size_t>(length_ % block_.size());
    block_[used] = 0x80;
    std::memset(block_.data() + used + 1, 0, block_.size() - used - 1);
    if (used >= length_offset) {
      compress();
      block_ = {};
    }
    store(block_.data() + length_offset, length_ * 8, ByteOrder::little);
    compress();
    std::array<std::uint8_t, 16> digest{};
    for (std::size_t i = 0; i < state_.size(); ++i) store(&digest[4 * i], state_[i], ByteOrder::little);
    return digest;
  }

 private:
  void compress() {
    auto [a, b, c, d] = state_;
#ifndef __OPTIMIZE_SIZE__
#pragma GCC unroll 64
#endif
    for (std::size_t step = 0; step < sines.size(); ++step) {
      const std::size_t round = step / 16;
      // Each step waits for `b` of the step before. So the functions of RFC 1321 are rearranged to leave as
      // little as possible for `late`, the part that depends on `b`.
      std::uint32_t early = a + sines[step];
      std::uint32_t late = 0;
      std::size_t word = 0;
      if (round == 0) {
        late = d ^ (b & (c ^ d));
        word = step;
      } else if (round == 1) {
        early += c & ~d;
        late = b & d;
        word = 5 * step + 1;
      } else if (round == 2) {
        late = b ^ (c ^ d);
        word = 3 * step + 5;
      } else {
        late = c ^ (b | ~d);
        word = 7 * step;
      }
      early += load<std::uint32_t>(&block_[4 * (word % 16)], ByteOrder::little);
      a = d;
      d = c;
      c = b;
      b += std::rotl(early + late, shifts[4 * round + step % 4]);
    }
    state_ = {state_[0] + a, state_[1] + b, state_[2] + c, state_[3] + d};
  }

  /// The rotations of the four rounds, from RFC 1321 §3.4.
  static constexpr std::array<std::uint8_t, 16> shifts{7, 12, 17, 22, 5, 9,  14, 20,
                                                       4, 11, 16, 23, 6, 10, 15, 21};
  /// The first 32 binary places of |sin(1)| to |sin(64)|.
  static constexpr std::array<std::uint32_t, 64> sines{
      0xd76aa478, 0xe8c7b756, 0x242070db, 0xc1bdceee, 0xf57c0faf, 0x4787c62a, 0xa8304613, 0xfd469501,
      0x698098d8, 0x8b44f7af, 0xffff5bb1, 0x895cd7be, 0x6b901122, 0xfd987193, 0xa679438e, 0x49b40821,
      0xf61e2562, 0xc040b340, 0x265e5a51, 0xe9b6c7aa, 0xd62f105d, 0x02441453, 0xd8a1e681, 0xe7d3fbc8,
      0x21e1cde6, 0xc33707d6, 0xf4d50d87, 0x455a14ed, 0xa9e3e905, 0xfcefa3f8, 0x676f02d9, 0x8d2a4c8a,
      0xfffa3942, 0x8771f681, 0x6d9d6122, 0xfde5380c, 0xa4beea44, 0x4bdecfa9, 0xf6bb4b60, 0xbebfbc70,
      0x289b7ec6, 0xeaa127fa, 0xd4ef3085, 0x04881d05, 0xd9d4d039, 0xe6db99e5, 0x1fa27cf8, 0xc4ac5665,
      0xf4292244, 0x432aff97, 0xab9423a7, 0xfc93a039, 0x655b59c3, 0x8f0ccc92, 0xffeff47d, 0x85845dd1,
      0x6fa87e4f, 0xfe2ce6e0, 0xa3014314, 0x4e0811a1, 0xf7537e82, 0xbd3af235, 0x2ad7d2bb, 0xeb86d391};

  std::array<std::uint32_t, 4> state_{0x67452301, 0xefcdab89, 0x98badcfe, 0x10325476};
  std::array<std::uint8_t, 64> block_{};
  std::uint64_t length_ = 0;
};

}  // namespace rtpskit::cdr::detail
