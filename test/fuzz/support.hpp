#pragma once

#include <algorithm>
#include <random>
#include <rtpskit/cdr/codec.hpp>
#include <rtpskit/core/locator.hpp>
#include <rtpskit/core/time.hpp>
#include <stdexcept>
#include <string>
#include <vector>

/// A fuzz target is a struct with `static void run(ByteView input)`, which throws at a finding, and
/// `static Corpus corpus()`, the inputs to start from.
namespace fuzz {

using namespace rtpskit;
using namespace rtpskit::detail;
using Bytes = std::vector<std::uint8_t>;
using Corpus = std::vector<Bytes>;

inline void require(bool holds, const char* rule) {
  if (!holds) throw std::logic_error{rule};
}

inline Bytes copy_of(ByteView view) { return {view.begin(), view.end()}; }
inline void append(Bytes& to, ByteView more) { to.insert(to.end(), more.begin(), more.end()); }

inline std::string_view text_of(ByteView view) {
  return {reinterpret_cast<const char*>(view.data()), view.size()};
}

inline bool lies_within(ByteView part, ByteView whole) {
  return part.empty() ||
         (part.data() >= whole.data() && part.data() + part.size() <= whole.data() + whole.size());
}

template <class Sample>
Bytes payload_of(const Sample& sample, Representation as = Representation::xcdr1) {
  const Result<std::size_t> size = Codec<Sample>::size(sample, as);
  require(size && *size <= max_payload_size<Sample>,
          "a valid sample is refused, or is longer than its type allows");
  // Not zeros, so that a byte that is left out shows.
  Bytes payload(*size, 0xa5);
  Codec<Sample>::serialize(sample, as, payload);
  return payload;
}

template <class Sample>
Bytes key_payload_of(const Sample& sample, Representation as = Representation::xcdr1) {
  const Result<std::size_t> size = Codec<Sample>::key_size(sample, as);
  require(size && *size <= max_key_payload_size<Sample>,
          "a valid key is refused, or is longer than its type allows");
  Bytes payload(*size, 0xa5);
  Codec<Sample>::serialize_key(sample, as, payload);
  return payload;
}

/// Seeded values that favour the edges. The standard's distributions differ between platforms.
class Random {
 public:
  explicit Random(std::uint64_t seed) : engine_{seed} {}

  std::size_t below(std::size_t end) { return static_cast<std::size_t>(engine_() % end); }
  bool flip() { return below(2) == 0; }

  /// Small, beside a power of two, or anything.
  template <class Integer>
  Integer number() {
    const std::size_t kind = below(3);
    if (kind == 0) return static_cast<Integer>(below(5));
    if (kind == 1) return static_cast<Integer>(engine_());
    const std::uint64_t power = std::uint64_t{2} << below(8 * sizeof(Integer));
    return static_cast<Integer>(power + below(3) - 2);
  }

  std::uint64_t between(std::uint64_t least, std::uint64_t most) {
    return least + number<std::uint64_t>() % (most - least + 1);
  }

  template <class Enum>
  Enum up_to(Enum last) {
    return static_cast<Enum>(below(static_cast<std::size_t>(last) + 1));
  }

  void fill(ByteSpan bytes) {
    for (std::uint8_t& byte : bytes) byte = static_cast<std::uint8_t>(engine_());
  }

  Bytes bytes(std::size_t size) {
    Bytes result(size);
    fill(result);
    return result;
  }

  /// Any bytes but NUL.
  std::string text(std::size_t size) {
    std::string result(size, ' ');
    for (char& c : result) c = static_cast<char>(1 + below(255));
    return result;
  }

  GuidPrefix prefix() {
    GuidPrefix result;
    fill(result.bytes);
    return result;
  }

  /// Any that the wire has room for.
  Duration duration() {
    return below(8) == 0 ? infinite : Duration{between(0, std::uint64_t{0x7fffffff} * 1'000'000'000 - 1)};
  }

  Locator locator() {
    Locator result{flip() ? LocatorKind::udp_v4 : LocatorKind::udp_v6,
                   static_cast<std::uint16_t>(between(1, 0xffff))};
    fill(std::span{result.address}.last(result.kind == LocatorKind::udp_v4 ? 4 : 16));
    return result;
  }

  /// Cuts it short, or overwrites a few bytes or words.
  void damage(Bytes& input) {
    for (std::size_t left = 1 + below(3); left > 0 && input.size() >= 4; --left) {
      const std::size_t at = below(input.size() - 3);
      const std::size_t kind = below(8);
      if (kind == 0) {
        input.resize(at);
      } else if (kind < 4) {
        store(&input[at / 4 * 4], number<std::uint32_t>(), native_order);
      } else {
        input[at] = number<std::uint8_t>();
      }
    }
  }

 private:
  std::mt19937_64 engine_;
};

}  // namespace fuzz
