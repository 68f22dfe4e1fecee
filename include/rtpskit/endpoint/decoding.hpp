#pragma once

#include <rtpskit/cdr/raw.hpp>
#include <rtpskit/core/callback.hpp>
#include <rtpskit/history/reader_cache.hpp>

/// From changes to samples: the part of a reader that depends on its sample type.
namespace rtpskit::detail {

/// A sample to decode into. One that owns memory is kept, so that a steady stream allocates nothing.
template <class Sample>
struct Scratch : Lendable<Sample> {};

template <class Sample>
  requires std::is_trivially_destructible_v<Sample>
struct Scratch<Sample> {
  struct Loan {
    explicit Loan(Scratch& /*lender*/) {}
    Sample& operator*() { return sample; }
    Sample sample{};
  };
};

struct Decoded {
  KeyHash hash;
  /// Null if not even the key fields are known.
  const void* sample = nullptr;
  /// Set where the hash cannot give the key back. With an empty buffer it only measures.
  std::size_t (*serialize_key)(const void* sample, ByteSpan out) = nullptr;
};

template <class Sample>
class Decoder {
 public:
  static constexpr bool stores_keys = Keyed<Sample> && !KeyFitsHash<Sample>;

  /// Vendors hash some keys differently, so the payload names the instance wherever there is one.
  static Result<> decode(const IncomingChange& change, Sample& sample, Decoded& decoded) {
    if (change.has_sample()) {
      if (const Result<> read = Codec<Sample>::deserialize(change.payload, sample); !read) return read;
    } else {
      sample = Sample{};
    }
    if (!change.payload.empty()) decoded.sample = &sample;
    if constexpr (Keyed<Sample>) {
      if constexpr (stores_keys) decoded.serialize_key = &serialize_key;
      if (change.payload.empty() || KeyTravelsAsHash<Sample>) {
        if (!change.key_hash && !KeyTravelsAsHash<Sample>) return Error::invalid_payload;
        decoded.hash = change.key_hash.value_or(KeyHash{});
        return restore_key(decoded.hash, sample);
      }
      if (change.key_only) {
        if (const Result<> read = Codec<Sample>::deserialize_key(change.payload, sample); !read) return read;
      }
      decoded.hash = Codec<Sample>::key_hash(sample);
    }
    return {};
  }

  /// It was decoded once when it arrived, so this cannot fail.
  static void restore(const StoredSample& stored, Sample& sample) {
    const bool is_notice = ReaderCache::is_notice(stored);
    if (!is_notice) (void)Codec<Sample>::deserialize(stored.payload(), sample);
    if (is_notice || KeyTravelsAsHash<Sample>) (void)restore_key(stored.instance->hash, sample);
    if constexpr (stores_keys) {
      if (is_notice) (void)Codec<Sample>::deserialize_key(stored.instance->key_payload(), sample);
    }
  }

 private:
  static Result<> restore_key([[maybe_unused]] const KeyHash& hash, [[maybe_unused]] Sample& sample) {
    if constexpr (KeyFitsHash<Sample>) return Codec<Sample>::key_from_hash(hash, sample);
    return {};
  }

  static std::size_t serialize_key(const void* source, ByteSpan out) {
    const auto& sample = *static_cast<const Sample*>(source);
    if (!out.empty()) Codec<Sample>::serialize_key(sample, default_representation<Sample>, out);
    const Result<std::size_t> size = Codec<Sample>::key_size(sample, default_representation<Sample>);
    return size ? *size : 0;
  }
};

}  // namespace rtpskit::detail
