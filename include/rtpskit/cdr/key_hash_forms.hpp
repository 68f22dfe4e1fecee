#pragma once

// Computes the key hashes of other implementations, and finds at compile time the types for which those
// differ from ours. A disposal may carry only a hash, so both ends must agree on it.

#include <rtpskit/cdr/key_collections.hpp>
#include <rtpskit/core/key_hash_form.hpp>
#include <tuple>

namespace rtpskit::cdr::detail {

/// Hashes key fields in either representation. Unless `MayDigest`, it links no MD5.
template <bool MayDigest>
class AnyKeyHasher : public Output<AnyKeyHasher<MayDigest>, ByteOrder::big> {
  using Base = Output<AnyKeyHasher, ByteOrder::big>;

 public:
  AnyKeyHasher(Representation as, CdrDialect dialect) : Base{as, dialect} {}

  /// A DHEADER cannot be filled in after it has been digested, so `body` runs twice, first to measure it.
  template <class Body>
  void delimited(const Body& body) {
    if (this->representation() == Representation::xcdr2) {
      const AnyKeyHasher before = *this;
      this->number(std::uint32_t{0});
      const std::size_t start = this->offset();
      body();
      const auto size = static_cast<std::uint32_t>(this->offset() - start);
      *this = before;
      this->number(size);
    }
    body();
  }

  KeyHash finish([[maybe_unused]] bool is_digest) {
    if constexpr (MayDigest) {
      if (is_digest) return {md5_.finish()};
    }
    return first_;
  }

 private:
  friend Base;
  void put(std::size_t at, const void* bytes, std::size_t size) {
    if constexpr (MayDigest) md5_.update({static_cast<const std::uint8_t*>(bytes), size});
    if (size <= sizeof first_ && at <= sizeof first_ - size)
      std::memcpy(first_.bytes.data() + at, bytes, size);
  }
  void pad(std::size_t at, std::size_t size) {
    const std::uint64_t zeros = 0;
    put(at, &zeros, size);
  }
  void patch(std::size_t /*at*/, std::uint32_t /*length*/) {}
  void move_origin(int /*by*/) {}

  KeyHash first_;
  [[no_unique_address]] std::conditional_t<MayDigest, Md5, std::tuple<>> md5_;
};

template <class T>
concept WideScalar = LongDouble<T> || Field<T>::scalar_size == 8;
template <class T>
using IsWideScalar = mp::mp_bool<WideScalar<T>>;
template <class T>
using IsPrimitive = mp::mp_bool<Primitive<T>>;

template <class T>
inline constexpr bool has_fixed_size =
    Field<T>::min_size(Representation::xcdr1) == Field<T>::max_end(0, Representation::xcdr1);

template <class... Leaves>
constexpr bool varies_before_last(mp::mp_list<Leaves...> /*leaves*/) {
  [[maybe_unused]] std::size_t after = sizeof...(Leaves);
  return ((--after > 0 && !has_fixed_size<Leaves>) || ...);
}

/// Returns false if this row of fields may have other bytes in XCDR2 than in XCDR1.
template <class... Leaves>
constexpr bool encode_alike(mp::mp_list<Leaves...> /*leaves*/) {
  // The offset is `unlimited` from the first field whose size varies.
  std::size_t offset = 0;
  [[maybe_unused]] const auto is_alike = [&]<class Leaf>(mp::mp_identity<Leaf>) {
    constexpr bool has_dheader = !mp::mp_all_of<typename Field<Leaf>::Parts, IsPrimitive>::value;
    constexpr bool is_fixed = has_fixed_size<Leaf>;
    const bool is_aligned = is_fixed && offset != unlimited && align_up(offset, 4) % 8 == 0;
    offset = is_fixed ? Field<Leaf>::max_end(offset, Representation::xcdr1) : unlimited;
    return !has_dheader && (is_aligned || !holds<Leaf, IsWideScalar>);
  };
  return (is_alike(mp::mp_identity<Leaves>{}) && ...);
}

/// The hash of `T` in each `KeyHashForm` but `as_samples`. `IsUnbounded` says that the IDL lacks a bound that
/// `T` has.
template <class T, bool IsUnbounded>
class KeyHashForms {
  using enum KeyHashForm;
  using Bare = KeyPart<T>;
  using Whole = KeyPart<T, KeyLayout::whole_fields>;
  using WholeElements = KeyPart<T, KeyLayout::whole_elements>;
  static constexpr bool collects_key_parts = !has_bare_order<T, KeyLayout::whole_elements>;

  /// Fast DDS 3 counts the DHEADER of a nested struct that has no key, though it does not hash it.
  template <class... Members>
  static constexpr std::size_t counted_dheaders(mp::mp_list<Members...> /*members*/) {
    return (std::size_t{0} + ... + (IsExtensibleMember<Members>::value && !HasKey<typename Members::Type>));
  }

  /// Returns the size by which that form decides between the key itself and its MD5.
  static constexpr std::size_t decisive_size(KeyHashForm form) {
    const std::size_t in_xcdr2 = Bare::max_end(0, Representation::xcdr2);
    if (form == xcdr1) return Bare::max_end(0, Representation::xcdr1);
    if (form == xcdr2) return in_xcdr2;
    if (form == fast_dds_2) return Whole::max_end(0, Representation::xcdr1);
    if (collects_key_parts) {
      return std::max(WholeElements::max_end(0, Representation::xcdr1),
                      WholeElements::max_end(0, Representation::xcdr2));
    }
    const std::size_t aligned = KeyPart<T, KeyLayout::by_definition>::max_end(0, Representation::xcdr1);
    return end_of(std::max(aligned, in_xcdr2), counted_dheaders(typename Bare::Visited{}), 4);
  }

  /// Returns a mask with the bit of each form for which `holds_for(form)`, so that the tests cost nothing at
  /// run time.
  static constexpr unsigned forms_where(auto holds_for) {
    unsigned bits = 0;
    for (const KeyHashForm form : {xcdr1, xcdr2, fast_dds_2, fast_dds_3})
      bits |= holds_for(form) ? bit(form) : 0;
    return bits;
  }
  static constexpr unsigned bit(KeyHashForm form) { return 1U << static_cast<unsigned>(form); }

  static constexpr unsigned digests =
      forms_where([](KeyHashForm form) { return IsUnbounded || decisive_size(form) > sizeof(KeyHash); });

  static constexpr unsigned differing = forms_where([](KeyHashForm form) {
    const bool has_same_bytes =
        form == xcdr1 || (form == fast_dds_2 ? has_bare_order<T, KeyLayout::whole_fields>
                                             : encode_alike(typename Bare::Leaves{}));
    return !has_same_bytes || ((digests & bit(form)) != 0) != ((digests & bit(xcdr1)) != 0);
  });

  static constexpr Representation representation_of(KeyHashForm form) {
    return form == xcdr2 || form == fast_dds_3 ? Representation::xcdr2 : Representation::xcdr1;
  }
  static constexpr CdrDialect dialect_of(KeyHashForm form) {
    return form == xcdr2 ? CdrDialect::standard : CdrDialect::fast_cdr;
  }

 public:
  static constexpr bool any_differs = differing != 0;
  static constexpr bool has_varying_padding =
      varies_before_last(typename Bare::Leaves{}) ||
      varies_before_last(typename KeyPart<T, KeyLayout::by_definition>::Leaves{});

  /// Returns false if that form's hash equals ours for every key.
  static constexpr bool differs(KeyHashForm form) { return (differing & bit(form)) != 0; }
  static constexpr bool is_digest(KeyHashForm form) { return (digests & bit(form)) != 0; }

  /// Returns the hash in a form that `differs`.
  static KeyHash hash(KeyHashForm form, const T& sample) {
    AnyKeyHasher<(digests & differing) != 0> out{representation_of(form), dialect_of(form)};
    if constexpr (differs(fast_dds_2)) {
      if (form == fast_dds_2) {
        Whole::write(out, sample);
        return out.finish(is_digest(form));
      }
    }
    if constexpr (collects_key_parts) {
      if (form == fast_dds_3) {
        WholeElements::write(out, sample);
        return out.finish(is_digest(form));
      }
    }
    Bare::write(out, sample);
    return out.finish(is_digest(form));
  }

  /// Overwrites the key fields from a hash, whose form `differs` and is not a digest.
  static Result<> read(KeyHashForm form, const KeyHash& hash, T& target) {
    std::array<std::uint8_t, header_size + sizeof hash> payload{
        0, encapsulation_id(representation_of(form), Extensibility::final)};
    std::ranges::copy(hash.bytes, payload.begin() + header_size);
    Reader in{payload, Extensibility::final, default_max_depth, dialect_of(form)};
    if constexpr (differs(fast_dds_2) && !is_digest(fast_dds_2)) {
      if (form == fast_dds_2) {
        Whole::read(in, target);
        return in.finish();
      }
    }
    if constexpr (collects_key_parts && !is_digest(fast_dds_3)) {
      if (form == fast_dds_3) {
        WholeElements::read(in, target);
        return in.finish();
      }
    }
    Bare::read(in, target);
    return in.finish();
  }
};

}  // namespace rtpskit::cdr::detail
