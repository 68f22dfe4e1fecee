#pragma once

#include <rtpskit/cdr/described_codec.hpp>
#include "support.hpp"

namespace fuzz {

/// Gives a value to any field that a described struct can have. Reals are never NaN, so that samples compare.
template <class T>
void randomize(Random& random, T& value, std::size_t depth = 0) {
  if constexpr (cdr::Described<T>) {
    boost::mp11::mp_for_each<typename cdr::detail::Description<T>::Members>(
        [&](auto member) { randomize(random, value.*member.pointer, depth); });
  } else if constexpr (std::same_as<T, bool>) {
    value = random.flip();
  } else if constexpr (std::integral<T>) {
    value = random.number<T>();
  } else if constexpr (std::floating_point<T>) {
    value = static_cast<T>(random.number<std::int64_t>()) / 3;
  } else if constexpr (std::is_enum_v<T>) {
    value =
        static_cast<T>(random.below(boost::mp11::mp_size<boost::describe::describe_enumerators<T>>::value));
  } else if constexpr (requires { value.c_str(); }) {
    (void)value.assign(random.text(random.below(std::min<std::size_t>(value.max_size(), 20) + 1)));
  } else if constexpr (std::same_as<T, std::vector<bool>>) {
    value.clear();
    while (random.below(4) != 0) value.push_back(random.flip());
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
    : public cdr::Output<ForeignWriter, native_order == ByteOrder::big ? ByteOrder::little : ByteOrder::big> {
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
    std::memcpy(&payload_[cdr::header_size + at], bytes, size);
  }
  void pad(std::size_t /*at*/, std::size_t /*size*/) {}
  void patch(std::size_t at, std::uint32_t length) {
    store(&payload_[cdr::header_size + at], boost::endian::endian_reverse(length), native_order);
  }

 private:
  ForeignWriter(Representation as, std::size_t size) : Output{as}, payload_(size) {}

  Bytes payload_;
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
