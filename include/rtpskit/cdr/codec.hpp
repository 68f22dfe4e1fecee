#pragma once

// The interface between sample types and endpoints. `Codec<Sample>` serializes a sample, and the concepts
// here tell an endpoint which optional parts a codec has, such as a key.

#include <concepts>
#include <rtpskit/core/bytes.hpp>
#include <rtpskit/core/cdr_dialect.hpp>
#include <rtpskit/core/guid.hpp>
#include <rtpskit/core/representation.hpp>
#include <rtpskit/core/result.hpp>

namespace rtpskit {

/// Specialize this to give a sample type its `type_name` and, optionally, its `key`.
template <class Sample>
struct Topic {};

/// Converts samples to serialized payloads, including the encapsulation header, and back. Described structs
/// get their codec from cdr/described_codec.hpp. Specialize this to supply your own.
template <class Sample>
struct Codec {};

/// A type with a codec. `size` checks the sample and returns the exact length, every byte of which
/// `serialize` then fills. `deserialize` overwrites all of its target, and trusts nothing in the payload.
///
/// Two members are optional. `static constexpr std::size_t max_size` is the size of the longest payload,
/// which sizes fixed storage. `static constexpr Representation default_representation` replaces XCDR1.
template <class Sample>
concept Serializable =
    requires(const Sample& sample, Sample& target, Representation as, ByteSpan out, ByteView payload) {
      { Codec<Sample>::size(sample, as) } -> std::same_as<Result<std::size_t>>;
      Codec<Sample>::serialize(sample, as, out);
      { Codec<Sample>::deserialize(payload, target) } -> std::same_as<Result<>>;
    };

/// A type whose codec has `static constexpr bool borrows = true`. A decoded sample points into the payload,
/// and so is valid only as long as that is.
template <class Sample>
concept BorrowsPayload = requires { requires Codec<Sample>::borrows; };

/// The size of a type's longest payload, or `unlimited`.
template <class Sample>
inline constexpr std::size_t max_payload_size = unlimited;
/// @cond INTERNAL
template <class Sample>
  requires requires { Codec<Sample>::max_size; }
inline constexpr std::size_t max_payload_size<Sample> = Codec<Sample>::max_size;
/// @endcond

namespace detail {

/// A type whose codec has a key. The `*_key` functions are those of `Serializable`, for a payload of only the
/// key fields.
///
/// Two members are optional. `static constexpr std::size_t max_key_size` is the size of the longest such
/// payload. `static Result<> key_from_hash(const KeyHash&, Sample&)` exists where the hash is the key itself,
/// and not a digest.
template <class Sample>
concept Keyed = Serializable<Sample> && requires(const Sample& sample, Sample& target, Representation as,
                                                 ByteSpan out, ByteView payload) {
  { Codec<Sample>::key_hash(sample) } -> std::same_as<KeyHash>;
  { Codec<Sample>::key_size(sample, as) } -> std::same_as<Result<std::size_t>>;
  Codec<Sample>::serialize_key(sample, as, out);
  { Codec<Sample>::deserialize_key(payload, target) } -> std::same_as<Result<>>;
};

/// A codec whose payloads depend on the peer. `size`, `serialize` and `deserialize` take a `CdrDialect` as a
/// last argument, and `static constexpr bool differs_in(CdrDialect, Representation)` is false where the
/// standard payload serves a peer of that dialect.
template <class Sample>
concept HasDialects = Codec<Sample>::differs_in(CdrDialect::fast_cdr, Representation::xcdr1) ||
                      Codec<Sample>::differs_in(CdrDialect::fast_cdr, Representation::xcdr2) ||
                      Codec<Sample>::differs_in(CdrDialect::cyclone, Representation::xcdr1);

template <class Sample>
concept KeyFitsHash = Keyed<Sample> && requires(const KeyHash& hash, Sample& target) {
  { Codec<Sample>::key_from_hash(hash, target) } -> std::same_as<Result<>>;
};

/// A described struct whose key payload in XTypes differs from the bare one of `serialize_key`: it has
/// DHEADERs or member headers, or its fields are in another order. The `*_xtypes_key*` functions handle that
/// form.
template <class Sample>
concept HasXTypesKey = Codec<Sample>::has_xtypes_key;

/// A described struct for whose key some implementation computes another hash than `key_hash` does.
template <class Sample>
concept HasKeyHashForms = Codec<Sample>::KeyHashes::any_differs;

/// A described struct whose key has padding after a field of varying length.
template <class Sample>
concept HasPaddedKey = Codec<Sample>::KeyHashes::has_varying_padding;

/// A described type whose default is XCDR2 only because some peers refuse XCDR1 for it.
template <class Sample>
concept FallsBackToXcdr1 = Codec<Sample>::falls_back_to_xcdr1;

/// The size of the shortest payload.
template <class Sample>
inline constexpr std::size_t min_payload_size = 0;
template <class Sample>
  requires requires { Codec<Sample>::min_size; }
inline constexpr std::size_t min_payload_size<Sample> = Codec<Sample>::min_size;

template <class Sample>
inline constexpr std::size_t max_key_payload_size = max_payload_size<Sample>;
template <class Sample>
  requires requires { Codec<Sample>::max_key_size; }
inline constexpr std::size_t max_key_payload_size<Sample> = Codec<Sample>::max_key_size;

template <class Sample>
inline constexpr Representation default_representation = Representation::xcdr1;
template <class Sample>
  requires requires { Codec<Sample>::default_representation; }
inline constexpr Representation default_representation<Sample> = Codec<Sample>::default_representation;

}  // namespace detail

/// Decodes a payload of any codec, as a writer of that dialect meant it.
template <class Sample>
Result<> deserialize_in([[maybe_unused]] CdrDialect dialect, ByteView payload, Sample& target) {
  if constexpr (detail::HasDialects<Sample>) {
    return Codec<Sample>::deserialize(payload, target, dialect);
  } else {
    return Codec<Sample>::deserialize(payload, target);
  }
}

/// Returns the instance to which a sample belongs. A topic without a key has only one.
template <class Sample>
KeyHash instance_of([[maybe_unused]] const Sample& sample) {
  if constexpr (detail::Keyed<Sample>) return Codec<Sample>::key_hash(sample);
  return {};
}

}  // namespace rtpskit
