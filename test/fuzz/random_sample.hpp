#pragma once

#include <rtpskit/cdr/described_codec.hpp>
#include "support.hpp"

namespace fuzz {

/// The bits that a bitmask's values may have.
template <class T>
inline constexpr std::uint64_t flags_of = ~std::uint64_t{0};

template <class T>
T random_enumerator(Random& random) {
  if constexpr (boost::describe::has_describe_enumerators<T>::value) {
    return [&]<template <class...> class List, class... Each>(List<Each...>) {
      return std::array{Each::value...}[random.below(sizeof...(Each))];
    }(boost::describe::describe_enumerators<T>{});
  } else {
    return static_cast<T>(random.number<std::uint64_t>() & flags_of<T>);
  }
}

template <class String>
void randomize_text(Random& random, String& text) {
  (void)text.resize(random.below(std::min<std::size_t>(text.max_size(), 20) + 1));
  using Char = typename String::value_type;
  for (Char& unit : std::span{text.data(), text.size()})
    unit = static_cast<Char>(1 + random.below(sizeof(Char) == 1 ? 0xff : 0xffff));
}

template <class T, auto... Pointers, unsigned... Positions, unsigned... Widths>
void randomize_bitset(Random& random, T& value,
                      Bitfields<Bitfield<Pointers, Positions, Widths>...> /*fields*/) {
  const auto bits = random.number<std::uint64_t>();
  (cdr::detail::PackedBitfield<Bitfield<Pointers, Positions, Widths>>::assign(value, bits), ...);
}

/// Gives a value to any field that a described struct can have. Reals are never NaN, so that samples compare.
template <class T>
void randomize(Random& random, T& value, std::size_t depth = 0) {
  if constexpr (cdr::Described<T>) {
    boost::mp11::mp_for_each<typename cdr::detail::Description<T>::Members>(
        [&](auto member) { randomize(random, value.*member.pointer, depth); });
  } else if constexpr (cdr::detail::Bitset<T>) {
    randomize_bitset(random, value, typename Topic<T>::bitfields{});
  } else if constexpr (cdr::detail::MapType<T>) {
    value.clear();
    for (std::size_t left = random.below(std::min<std::size_t>(value.max_size(), 4 - depth) + 1); left > 0;
         --left) {
      typename T::key_type key{};
      randomize(random, key);
      randomize(random, value[key], depth + 1);
    }
  } else if constexpr (cdr::detail::LongDouble<T>) {
    // Every host's long double, and both forms on the wire, hold this exactly.
    value = static_cast<long double>(random.number<std::int32_t>()) / 1024;
  } else if constexpr (cdr::IsUnion<T>) {
    auto discriminator = value.discriminator();
    randomize(random, discriminator);
    value.select(discriminator);
    value.visit([&](auto& member) { randomize(random, member, depth); });
  } else if constexpr (cdr::detail::IsOptional<T>::value) {
    value.reset();
    if (random.below(3) != 0) randomize(random, value.emplace(), depth);
  } else if constexpr (requires { value.operator->(); }) {
    randomize(random, value.emplace(), depth);
  } else if constexpr (std::same_as<T, bool>) {
    value = random.flip();
  } else if constexpr (std::integral<T>) {
    value = random.number<T>();
  } else if constexpr (std::floating_point<T>) {
    value = static_cast<T>(random.number<std::int64_t>()) / 3;
  } else if constexpr (std::is_enum_v<T>) {
    value = random_enumerator<T>(random);
  } else if constexpr (requires { value.c_str(); }) {
    randomize_text(random, value);
  } else if constexpr (std::derived_from<T, std::vector<bool>>) {
    value.clear();
    while (value.size() < value.max_size() && random.below(4) != 0) value.push_back(random.flip());
  } else {
    // Sequences get shorter with depth, which ends a recursive type.
    if constexpr (requires { value.resize(0); })
      (void)value.resize(random.below(std::min<std::size_t>(value.max_size(), 4 - depth++) + 1));
    for (auto& element : value) randomize(random, element, depth);
  }
}

template <class Sample>
Sample random_sample(Random& random) {
  Sample sample{};
  randomize(random, sample);
  return sample;
}

/// Writes in the byte order that `cdr::Writer` does not use.
class ForeignWriter
    : public cdr::detail::Output<ForeignWriter,
                                 native_order == ByteOrder::big ? ByteOrder::little : ByteOrder::big> {
 public:
  /// `native` is the same sample's payload from `cdr::Writer`, which has the right length and options.
  template <class Sample>
  static Bytes payload_of(const Sample& sample, Representation as, const Bytes& native) {
    ForeignWriter out{as, native.size()};
    std::copy_n(native.begin(), cdr::header_size, out.payload_.begin());
    out.payload_[1] ^= 1U;
    out.write(sample);
    return std::move(out.payload_);
  }

  void put(std::size_t at, const void* bytes, std::size_t size) {
    std::memcpy(payload_.data() + origin_ + at, bytes, size);
  }
  void pad(std::size_t /*at*/, std::size_t /*size*/) {}
  void patch(std::size_t at, std::uint32_t length) {
    store(&payload_[origin_ + at], boost::endian::endian_reverse(length), native_order);
  }
  void move_origin(int by) { origin_ += static_cast<std::size_t>(by); }

 private:
  ForeignWriter(Representation as, std::size_t size) : Output{as}, payload_(size) {}

  Bytes payload_;
  std::size_t origin_ = cdr::header_size;
};

/// In XCDR1 and XCDR2, each in both byte orders.
template <class Sample>
Corpus payloads_of(const Sample& sample) {
  Corpus payloads;
  for (const Representation as : {Representation::xcdr1, Representation::xcdr2}) {
    const Bytes native = payload_of(sample, as);
    payloads.insert(payloads.end(), {native, ForeignWriter::payload_of(sample, as, native)});
  }
  return payloads;
}

}  // namespace fuzz
