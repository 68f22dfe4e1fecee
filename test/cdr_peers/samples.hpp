#pragma once

// Seeded samples, and their payloads as vectors.

#include <random>
#include <rtpskit/cdr/described_codec.hpp>
#include "../unit/catch.hpp"

namespace samples {

using Bytes = std::vector<std::uint8_t>;
using rtpskit::Codec;
using rtpskit::Representation;

inline constexpr auto xcdr1 = Representation::xcdr1;
inline constexpr auto xcdr2 = Representation::xcdr2;

inline Bytes hex(std::string_view digits) {
  Bytes bytes;
  for (std::size_t i = 0; i < digits.size(); ++i) {
    if (digits[i] == ' ') continue;
    bytes.push_back(static_cast<std::uint8_t>(std::stoul(std::string{digits.substr(i++, 2)}, nullptr, 16)));
  }
  return bytes;
}

class Random {
 public:
  explicit Random(unsigned seed) : engine_{seed} {}

  template <class T>
  T make() {
    T value{};
    fill(value);
    return value;
  }

  std::size_t below(std::size_t limit) { return static_cast<std::size_t>(engine_() % limit); }

 private:
  template <class T>
  void fill(T& value) {
    namespace describe = boost::describe;
    if constexpr (std::is_enum_v<T>) {
      value = static_cast<T>(below(boost::mp11::mp_size<describe::describe_enumerators<T>>::value));
    } else if constexpr (std::is_same_v<T, bool>) {
      value = below(2) == 1;
    } else if constexpr (std::is_floating_point_v<T>) {
      value = static_cast<T>(make<std::int32_t>()) / 7;
    } else if constexpr (std::is_integral_v<T>) {
      value = static_cast<T>(engine_());
    } else if constexpr (describe::has_describe_members<T>::value) {
      boost::mp11::mp_for_each<describe::describe_members<T, describe::mod_public | describe::mod_inherited>>(
          [&](auto member) { this->fill(value.*member.pointer); });
    } else {
      for (auto& element : value) fill(element);
    }
  }

  template <class T>
  void fill(std::vector<T>& sequence) {
    for (std::size_t left = below(5); left > 0; --left) sequence.push_back(make<T>());
  }

  template <class T, std::size_t Bound>
  void fill(rtpskit::BoundedSequence<T, Bound>& sequence) {
    REQUIRE(sequence.resize(below(Bound + 1)));
    for (T& element : sequence) fill(element);
  }

  void fill(std::string& value) { value = text(24); }

  template <std::size_t Bound>
  void fill(rtpskit::BoundedString<Bound>& value) {
    REQUIRE(value.assign(text(Bound)));
  }

  std::string text(std::size_t longest) {
    std::string letters(below(longest + 1), ' ');
    for (char& letter : letters) letter = static_cast<char>('a' + below(26));
    return letters;
  }

  std::mt19937_64 engine_;
};

/// Starts from dirty memory, so that a byte which is left unwritten shows.
inline Bytes buffer_for(const rtpskit::Result<std::size_t>& size) {
  REQUIRE(size.error() == rtpskit::Error::none);
  return Bytes(*size, 0xa5);
}

template <class T>
Bytes payload_of(const T& sample, Representation as) {
  Bytes payload = buffer_for(Codec<T>::size(sample, as));
  Codec<T>::serialize(sample, as, payload);
  return payload;
}

template <class T>
Bytes key_payload_of(const T& sample, Representation as) {
  Bytes payload = buffer_for(Codec<T>::key_size(sample, as));
  Codec<T>::serialize_key(sample, as, payload);
  return payload;
}

template <class T>
T sample_from(const Bytes& payload) {
  T sample{};
  REQUIRE(Codec<T>::deserialize(payload, sample).error() == rtpskit::Error::none);
  return sample;
}

template <class T>
T key_from(const Bytes& payload) {
  T sample{};
  REQUIRE(Codec<T>::deserialize_key(payload, sample).error() == rtpskit::Error::none);
  return sample;
}

template <class T>
Bytes hash_of(const T& sample) {
  const rtpskit::KeyHash hash = Codec<T>::key_hash(sample);
  return {hash.bytes.begin(), hash.bytes.end()};
}

/// Adds the final padding, and its count, to a payload that lacks them.
inline Bytes padded(Bytes payload) {
  while (payload.size() % 4 != 0) {
    payload.push_back(0);
    ++payload[3];
  }
  return payload;
}

}  // namespace samples
