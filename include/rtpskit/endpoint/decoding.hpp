#pragma once

#include <memory>
#include <rtpskit/cdr/raw.hpp>
#include <rtpskit/core/callback.hpp>
#include <rtpskit/core/log.hpp>
#include <rtpskit/history/reader_cache.hpp>

/// From changes to samples: the part of a reader that depends on its sample type.
namespace rtpskit::detail {

/// A type with a long fixed array. A few copies of it could overflow a thread's stack, so none is ever put
/// there.
template <class Sample>
concept TooLargeForStack = is_hosted && sizeof(Sample) > 256 * 1024;

/// A sample to decode into. One that owns memory is kept, so that a steady stream allocates nothing.
template <class Sample, bool MayAllocate>
struct Scratch : Lendable<Sample> {};

template <class Sample, bool MayAllocate>
  requires(std::is_trivially_destructible_v<Sample> && !TooLargeForStack<Sample>)
struct Scratch<Sample, MayAllocate> {
  struct Loan {
    explicit Loan(Scratch& /*lender*/) {}
    Sample& operator*() { return sample; }
    Sample sample{};
  };
};

/// Only a pointer is lent. The sample is on the heap, or with fixed storage inside the endpoint.
template <TooLargeForStack Sample, bool MayAllocate>
class Scratch<Sample, MayAllocate> {
  struct Deleter {
    void operator()([[maybe_unused]] Sample* sample) const {
      if constexpr (MayAllocate) std::default_delete<Sample>{}(sample);
    }
  };
  using Pointer = std::unique_ptr<Sample, Deleter>;

 public:
  class Loan {
   public:
    explicit Loan(Scratch& lender) : pointer_{lender.pointer_} {
      if (*pointer_ != nullptr) return;
      if (!MayAllocate)
        fail("a fixed reader has room to decode one very large sample: call no read in its callback");
      (*pointer_).reset(std::make_unique<Sample>().release());
    }
    Sample& operator*() { return **pointer_; }

   private:
    typename Lendable<Pointer>::Loan pointer_;
  };

  Scratch() {
    if constexpr (!MayAllocate) pointer_.replace(Pointer{own_.data()});
  }

 private:
  std::array<Sample, MayAllocate ? 0 : 1> own_{};
  Lendable<Pointer> pointer_;
};

/// A sample for the length of one call, with its default values.
template <class Sample, bool MayAllocate>
struct FreshSample {
  explicit FreshSample(Scratch<Sample, MayAllocate>& /*lender*/) {}
  Sample& operator*() { return sample; }
  Sample sample{};
};

template <class Sample>
void reset(Sample& sample) {
  if constexpr (TooLargeForStack<Sample>) {
    std::destroy_at(&sample);
    std::construct_at(&sample);
  } else {
    sample = Sample{};
  }
}

template <TooLargeForStack Sample, bool MayAllocate>
struct FreshSample<Sample, MayAllocate> : Scratch<Sample, MayAllocate>::Loan {
  explicit FreshSample(Scratch<Sample, MayAllocate>& lender) : Scratch<Sample, MayAllocate>::Loan{lender} {
    detail::reset(**this);
  }
};

struct Decoded {
  KeyHash hash;
  /// False for a `KeyedRaw` sample that came without its key hash.
  bool is_instance_known = true;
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
      detail::reset(sample);
    }
    if (!change.payload.empty()) decoded.sample = &sample;
    if constexpr (Keyed<Sample>) {
      if constexpr (stores_keys) decoded.serialize_key = &serialize_key;
      if (change.payload.empty() || KeyTravelsAsHash<Sample>) {
        if (!change.key_hash && !KeyTravelsAsHash<Sample>) return Error::invalid_payload;
        decoded.hash = change.key_hash.value_or(KeyHash{});
        decoded.is_instance_known = change.key_hash.has_value();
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
