#pragma once

// Payloads in the dialect of a peer.

#include "samples.hpp"

namespace samples {

using rtpskit::CdrDialect;

inline constexpr auto standard = CdrDialect::standard;
inline constexpr auto fast_cdr = CdrDialect::fast_cdr;
inline constexpr auto cyclone = CdrDialect::cyclone;

template <class T>
Bytes payload_in(CdrDialect dialect, const T& sample, Representation as) {
  Bytes payload = buffer_for(Codec<T>::size(sample, as, dialect));
  Codec<T>::serialize(sample, as, payload, dialect);
  return payload;
}

template <class T>
T sample_in(CdrDialect dialect, const Bytes& payload) {
  T sample{};
  REQUIRE(rtpskit::deserialize_in(dialect, payload, sample).error() == rtpskit::Error::none);
  return sample;
}

/// The peer of `dialect` has read `little` as `sample`.
template <class T>
void check_form(CdrDialect dialect, const T& sample, Representation as, std::string_view little) {
  if (std::endian::native == std::endian::little) CHECK(payload_in(dialect, sample, as) == hex(little));
  CHECK((sample_in<T>(dialect, hex(little)) == sample));
}

}  // namespace samples
