#pragma once

// From changes to samples: the part of a reader that depends on its sample type. It deserializes the
// payload, and finds the instance whichever way the writer's implementation hashes keys.

#include <memory>
#include <rtpskit/cdr/raw.hpp>
#include <rtpskit/core/callback.hpp>
#include <rtpskit/core/log.hpp>
#include <rtpskit/endpoint/digest_table.hpp>
#include <rtpskit/history/reader_cache.hpp>
#include <rtpskit/reliability/machine.hpp>

namespace rtpskit::detail {

/// A type with a long fixed array. A few copies of it could overflow a thread's stack, so none is ever put
/// there.
template <class Sample>
concept TooLargeForStack = is_hosted && sizeof(Sample) > 256 * 1024;

/// A type that owns no memory, so each change is decoded into a new one on the stack.
template <class Sample>
concept IsFreshEachTime = std::is_trivially_destructible_v<Sample> && !TooLargeForStack<Sample>;

/// A sample to decode into. One that owns memory is kept, so that a steady stream allocates nothing.
template <class Sample, bool MayAllocate>
struct Scratch : Lendable<Sample> {};

template <IsFreshEachTime Sample, bool MayAllocate>
struct Scratch<Sample, MayAllocate> {
  struct Loan {
    explicit Loan(Scratch& /*lender*/) {}
    Sample& operator*() { return sample; }
    Sample sample = make_default<Sample>();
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

/// The form of the key hashes that an implementation sends and expects with samples in that representation.
constexpr KeyHashForm key_hash_form_of(const VendorQuirks& quirks, bool is_xcdr2) {
  if (quirks.key_hash_form != KeyHashForm::as_samples) return quirks.key_hash_form;
  return is_xcdr2 ? KeyHashForm::xcdr2 : KeyHashForm::xcdr1;
}

/// What decoding has found out about a change, besides the sample itself.
struct Decoded {
  KeyHash hash;
  /// What its writer calls the instance, which a history remembers.
  std::optional<KeyHash> foreign_hash{};
  /// False if the change came with an MD5 digest of its key alone.
  bool is_key_known = true;
  /// False for a `KeyedRaw` sample that came without its key hash.
  bool is_instance_known = true;
  CdrDialect dialect{};
  /// Null if not even the key fields are known.
  const void* sample = nullptr;
  /// Set where the hash cannot give the key back. With an empty buffer it only measures.
  std::size_t (*serialize_key)(const void* sample, ByteSpan out) = nullptr;
  /// Gives the `foreign_hash` by which Fast DDS would end an instance that only others have written.
  KeyHash (*guess_foreign_hash)(const void* sample) = nullptr;
};

template <class Sample>
class Decoder {
 public:
  static constexpr bool stores_keys = Keyed<Sample> && !KeyFitsHash<Sample>;

  /// Vendors hash some keys differently, so the payload names the instance wherever there is one.
  template <bool KnowsDigests>
  static Result<> decode([[maybe_unused]] const Proxy& from, const IncomingChange& change, Sample& sample,
                         Decoded& decoded) {
    if (change.has_sample()) {
      if (HasDialects<Sample>) decoded.dialect = from.peer->quirks->cdr_dialect;
      if (const Result<> read = deserialize_in(decoded.dialect, change.payload, sample); !read) return read;
    } else if constexpr (!IsFreshEachTime<Sample>) {
      detail::reset(sample);
    }
    if (!change.payload.empty()) decoded.sample = &sample;
    if constexpr (Keyed<Sample>) {
      if constexpr (stores_keys) decoded.serialize_key = &serialize_key;
      if (change.payload.empty() || KeyTravelsAsHash<Sample>)
        return decode_hash<KnowsDigests>(from, change, sample, decoded);
      if (change.key_only) {
        if (const Result<> read = deserialize_key(from, change.payload, sample); !read) return read;
      }
      identify(from, change, sample, decoded);
    }
    return {};
  }

  /// Takes the place of `decode` for a sample that is read in place.
  static void describe(const Proxy& from, const IncomingChange& change, const Sample& sample,
                       Decoded& decoded) {
    decoded.sample = &sample;
    if constexpr (stores_keys) decoded.serialize_key = &serialize_key;
    if constexpr (Keyed<Sample>) identify(from, change, sample, decoded);
  }

  /// The codecs of discovery read a change of any kind by themselves. Their readers keep no instances.
  template <bool KnowsDigests>
  static Result<> decode(const Proxy& from, const IncomingChange& change, Sample& sample,
                         Decoded& /*decoded*/)
    requires(!KnowsDigests) && requires { &Codec<Sample>::deserialize_change; }
  {
    return Codec<Sample>::deserialize_change(change, *from.peer->quirks, sample);
  }

  /// For a reader without a history: notes the digest of a sample whose writer may end it by that alone, or
  /// gives such an end its key. False for the end of an instance of which it has had no sample.
  static bool resolve(DigestTable& digests, const Proxy& from, const IncomingChange& change, Sample& sample,
                      Decoded& decoded) {
    const KeyHash digest = decoded.foreign_hash.value_or(decoded.hash);
    if (!decoded.is_key_known) {
      if (!Codec<Sample>::deserialize_key(digests.find(digest), sample)) return false;
      decoded.hash = Codec<Sample>::key_hash(sample);
    } else if (change.has_sample() &&
               (decoded.foreign_hash || (stores_keys && from.peer->quirks->needs_key_hash_alone))) {
      digests.note(digest, [&](ByteSpan out) { return serialize_key(&sample, out); });
    }
    return true;
  }

  /// Deserializes a stored sample. That cannot fail, since it was decoded once when it arrived.
  static void restore(const StoredSample& stored, Sample& sample) {
    const bool is_notice = ReaderCache::is_notice(stored);
    if (!is_notice) (void)deserialize_in(stored.dialect, stored.payload(), sample);
    if (is_notice || KeyTravelsAsHash<Sample>) (void)restore_key(stored.instance->hash, sample);
    if constexpr (stores_keys) {
      if (is_notice) (void)Codec<Sample>::deserialize_key(stored.instance->key_payload(), sample);
    }
  }

 private:
  RTPSKIT_INLINE static void identify([[maybe_unused]] const Proxy& from, const IncomingChange& change,
                                      const Sample& sample, Decoded& decoded) {
    decoded.hash = Codec<Sample>::key_hash(sample);
    decoded.foreign_hash = change.key_hash;
    if constexpr (HasKeyHashForms<Sample>) note_foreign_hash(from, change, sample, decoded);
  }

  static Result<> deserialize_key([[maybe_unused]] const Proxy& from, ByteView payload, Sample& sample) {
    if constexpr (HasXTypesKey<Sample>) {
      if (!from.peer->quirks->has_bare_key_payloads)
        return Codec<Sample>::deserialize_xtypes_key(payload, sample, from.peer->quirks->cdr_dialect);
    }
    return Codec<Sample>::deserialize_key(payload, sample);
  }

  static KeyHashForm hash_form_of(const Proxy& from) {
    return key_hash_form_of(*from.peer->quirks, from.has_xcdr2);
  }

  /// Takes the instance from the key hash alone.
  template <bool KnowsDigests>
  static Result<> decode_hash([[maybe_unused]] const Proxy& from, const IncomingChange& change,
                              Sample& sample, Decoded& decoded) {
    if (!change.key_hash && !KeyTravelsAsHash<Sample>) return Error::invalid_payload;
    decoded.hash = change.key_hash.value_or(KeyHash{});
    decoded.is_instance_known = change.key_hash.has_value();
    decoded.is_key_known = !stores_keys;
    if constexpr (HasKeyHashForms<Sample>) {
      using Hashes = typename Codec<Sample>::KeyHashes;
      if (const KeyHashForm form = hash_form_of(from); Hashes::differs(form)) {
        decoded.foreign_hash = scrambled(decoded.hash, form);
        decoded.is_key_known = !Hashes::is_digest(form);
        if (!decoded.is_key_known) {
          // Only a reader that has noted it with a sample can tell which of our hashes that is.
          decoded.hash = *decoded.foreign_hash;
          return KnowsDigests ? Error::none : Error::unsupported_encoding;
        }
        if (const Result<> read = Hashes::read(form, decoded.hash, sample); !read) return read;
        decoded.hash = Codec<Sample>::key_hash(sample);
        decoded.sample = &sample;
        return {};
      }
    }
    return restore_key(decoded.hash, sample);
  }

  static void note_foreign_hash(const Proxy& from, const IncomingChange& change, const Sample& sample,
                                Decoded& decoded) {
    using enum KeyHashForm;
    using Hashes = typename Codec<Sample>::KeyHashes;
    constexpr KeyHashForm likeliest = Hashes::differs(fast_dds_3) ? fast_dds_3 : fast_dds_2;
    if constexpr (Hashes::differs(likeliest) && Hashes::is_digest(likeliest)) {
      decoded.guess_foreign_hash = [](const void* of) {
        return scrambled(Hashes::hash(likeliest, *static_cast<const Sample*>(of)), likeliest);
      };
    }
    const KeyHashForm form = hash_form_of(from);
    if (!Hashes::differs(form)) return;
    decoded.foreign_hash.reset();
    if (change.key_hash) {
      if (Hashes::is_digest(form) || *change.key_hash != Hashes::hash(form, sample))
        decoded.foreign_hash = scrambled(*change.key_hash, form);
    } else if (Hashes::is_digest(form) && from.peer->quirks->needs_key_hash_alone) {
      decoded.foreign_hash = scrambled(Hashes::hash(form, sample), form);
    }
  }

  /// A hash in one form may be that of another key in another form: with two fields out of order, it is that
  /// of the swapped key. So each form's hashes are looked up under bytes that no other form has.
  static KeyHash scrambled(KeyHash hash, KeyHashForm form) {
    std::uint8_t mask = form == KeyHashForm::fast_dds_2 ? 0x5a : 0xc3;
    for (std::uint8_t& byte : hash.bytes) byte ^= mask = static_cast<std::uint8_t>(mask * 5 + 1);
    return hash;
  }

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
