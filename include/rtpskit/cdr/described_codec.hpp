#pragma once

// The `Codec` of described structs and of unions. It runs the type's `Field` over a `Sizer`, a `Writer` or a
// `Reader`, and derives the key functions from the fields that `Topic::key` names.

#include <algorithm>
#include <new>
#include <rtpskit/cdr/bitsets.hpp>
#include <rtpskit/cdr/codec.hpp>
#include <rtpskit/cdr/dialect.hpp>
#include <rtpskit/cdr/idl_types.hpp>
#include <rtpskit/cdr/key_hash_forms.hpp>
#include <rtpskit/cdr/mutable_unions.hpp>
#include <rtpskit/cdr/structs.hpp>
#include <rtpskit/cdr/unions.hpp>
#include <rtpskit/cdr/wide_strings.hpp>

namespace rtpskit {

namespace cdr::detail {

template <class Layout>
inline constexpr std::size_t longest_payload = payload_size(
    std::max(Layout::max_end(0, Representation::xcdr1), Layout::max_end(0, Representation::xcdr2)));

/// The limit on nesting. That of the outermost type applies to all types within it.
template <class Sample>
inline constexpr std::uint16_t max_depth = default_max_depth;
template <class Sample>
  requires requires { Topic<Sample>::max_depth; }
inline constexpr std::uint16_t max_depth<Sample>{Topic<Sample>::max_depth};

/// Applies the memory allowance of the outermost type, which covers all types within it.
template <class Sample>
void apply_memory_allowance([[maybe_unused]] auto& stream) {
  if constexpr (requires { Topic<Sample>::memory_allowance; })
    stream.memory().set_allowance(Topic<Sample>::memory_allowance);
}

/// The key half of a described struct's codec.
template <class Sample>
struct KeyCodec {};

template <HasKey Sample>
struct KeyCodec<Sample> {
 private:
  /// Peers choose between key and digest by the bounds in the IDL, which may lack one that a field of fixed
  /// capacity has.
  static constexpr bool unbounded = requires { requires Topic<Sample>::unbounded_key; };
  static constexpr std::size_t max_hashed =
      unbounded ? unlimited : KeyPart<Sample>::max_end(0, Representation::xcdr1);

 public:
  static constexpr std::size_t max_key_size = longest_payload<KeyPart<Sample>>;

  static KeyHash key_hash(const Sample& sample) {
    KeyHasher<max_hashed> out;
    KeyPart<Sample>::write(out, sample);
    return out.finish();
  }

  static Result<std::size_t> key_size(const Sample& sample, Representation as) {
    return size_in<KeyLayout::bare>(sample, as, {});
  }

  static void serialize_key(const Sample& sample, Representation as, ByteSpan payload) {
    serialize_in<KeyLayout::bare>(sample, as, payload, {});
  }

  /// Reads the key fields, and sets the others to their defaults.
  static Result<> deserialize_key(ByteView payload, Sample& target) {
    return deserialize_in<KeyLayout::bare, KeyLayout::xtypes>(payload, target, {});
  }

  /// Reads the key fields from a hash, and sets the others to their defaults.
  static Result<> key_from_hash(const KeyHash& hash, Sample& target)
    requires(max_hashed <= sizeof(KeyHash))
  {
    Reader in{hash.bytes, Representation::xcdr1, ByteOrder::big};
    return read_key<KeyLayout::bare>(in, target);
  }

  // The following serve `HasXTypesKey` and `HasKeyHashForms`.

  using KeyHashes = KeyHashForms<Sample, unbounded>;
  static constexpr bool has_xtypes_key =
      has_key_headers<Sample> || !has_bare_order<Sample, KeyLayout::xtypes>;
  static constexpr std::size_t max_xtypes_key_size = longest_payload<KeyPart<Sample, KeyLayout::xtypes>>;

  static Result<std::size_t> xtypes_key_size(const Sample& sample, Representation as, CdrDialect dialect) {
    return size_in<KeyLayout::xtypes>(sample, as, dialect);
  }

  static void serialize_xtypes_key(const Sample& sample, Representation as, ByteSpan payload,
                                   CdrDialect dialect) {
    serialize_in<KeyLayout::xtypes>(sample, as, payload, dialect);
  }

  static Result<> deserialize_xtypes_key(ByteView payload, Sample& target, CdrDialect dialect) {
    return deserialize_in<KeyLayout::xtypes, KeyLayout::bare>(payload, target, dialect);
  }

 private:
  template <KeyLayout Layout>
  static Result<std::size_t> size_in(const Sample& sample, Representation as, CdrDialect dialect) {
    Sizer out{as, max_depth<Sample>, dialect};
    KeyPart<Sample, Layout>::write(out, sample);
    return out.finish();
  }

  template <KeyLayout Layout>
  static void serialize_in(const Sample& sample, Representation as, ByteSpan payload, CdrDialect dialect) {
    Writer out{payload, as, Description<Sample>::extensibility, dialect};
    KeyPart<Sample, Layout>::write(out, sample);
    out.finish();
  }

  /// Reads a key in the `Expected` layout. If headers make the two layouts differ in length, it also accepts
  /// the `Other`, from a peer whose implementation was misjudged. Nothing in a payload shows the order of its
  /// fields.
  template <KeyLayout Expected, KeyLayout Other>
  static Result<> deserialize_in(ByteView payload, Sample& target, CdrDialect dialect) {
    Reader in{payload, Description<Sample>::extensibility, max_depth<Sample>, dialect};
    if constexpr (has_key_headers<Sample>) {
      Reader again = in;
      const Result<> expected = read_key<Expected>(in, target);
      const bool has_one_length = !holds<Sample, IsMutable> && in.representation() != Representation::xcdr2;
      if ((expected && in.remaining() < 4) || has_one_length) return expected;
      if (read_key<Other>(again, target) && again.remaining() < 4) return {};
      return expected ? Error::invalid_payload : expected.error();
    } else {
      return read_key<Expected>(in, target);
    }
  }

  template <KeyLayout Layout>
  static Result<> read_key(Reader& in, Sample& target) {
    if constexpr (std::is_nothrow_default_constructible_v<Sample>) {
      // The sample is reset in place, since a second one may not fit on the stack.
      target.~Sample();
      ::new (static_cast<void*>(&target)) Sample();
    } else {
      target = Sample();
    }
    KeyPart<Sample, Layout>::read(in, target);
    return in.finish();
  }
};

}  // namespace cdr::detail

/// XCDR1 and XCDR2 for a union, or for a struct with `BOOST_DESCRIBE_STRUCT` or `Topic::fields`. It takes
/// time linear in the payload, and allocates only to grow the target's own strings and vectors. After an
/// error, the target is valid but unspecified.
template <class Sample>
  requires cdr::Described<Sample> || cdr::IsUnion<Sample>
struct Codec<Sample> : cdr::detail::KeyCodec<Sample> {
  /// The size of the longest payload, or `unlimited`.
  static constexpr std::size_t max_size = cdr::detail::longest_payload<cdr::Field<Sample>>;
  /// A lower bound on the size of a payload.
  static constexpr std::size_t min_size = 4 + std::min(cdr::Field<Sample>::min_size(Representation::xcdr1),
                                                       cdr::Field<Sample>::min_size(Representation::xcdr2));
  /// Whether a decoded sample points into its payload.
  static constexpr bool borrows = cdr::detail::holds<Sample, cdr::detail::IsBorrowed>;

  /// `Topic::representation` if that is set. Otherwise it is XCDR2 for a type that contains anything
  /// appendable, mutable or optional, since Cyclone DDS refuses XCDR1 for those.
  static constexpr Representation default_representation = [] {
    if constexpr (requires { Topic<Sample>::representation; }) return Topic<Sample>::representation;
    return cdr::detail::holds<Sample, cdr::detail::PrefersXcdr2> ? Representation::xcdr2
                                                                 : Representation::xcdr1;
  }();
  /// @cond INTERNAL
  /// Tells this codec from a user's, whose bytes may not be those of the described fields.
  using DescribedSample = Sample;
  static constexpr bool falls_back_to_xcdr1 =
      default_representation == Representation::xcdr2 && !requires { Topic<Sample>::representation; };

  static constexpr bool differs_in(CdrDialect dialect, Representation as) {
    return cdr::detail::differs_in<Sample>(dialect, as);
  }
  /// @endcond

  /// Checks the sample, and returns the exact size of its payload.
  static Result<std::size_t> size(const Sample& sample, Representation as, CdrDialect dialect = {}) {
    cdr::Sizer out{as, cdr::detail::max_depth<Sample>, dialect};
    cdr::detail::apply_memory_allowance<Sample>(out);
    out.write(sample);
    check_key(out, sample);
    return out.finish();
  }

  /// Fills `payload`, which must have the length that `size` returned.
  static void serialize(const Sample& sample, Representation as, ByteSpan payload, CdrDialect dialect = {}) {
    cdr::Writer out{payload, as, cdr::Field<Sample>::extensibility, dialect};
    out.write(sample);
    out.finish();
  }

  /// Overwrites `target` with the sample in an untrusted payload.
  static Result<> deserialize(ByteView payload, Sample& target, CdrDialect dialect = {}) {
    cdr::Reader in{payload, cdr::Field<Sample>::extensibility, cdr::detail::max_depth<Sample>, dialect};
    cdr::detail::apply_memory_allowance<Sample>(in);
    cdr::Field<Sample>::read(in, target, /*is_last=*/true);
    check_key(in, target);
    return in.finish();
  }

  /// @cond INTERNAL
  /// Refuses a key that cannot be serialized. Its instance could be neither disposed nor named when it ends.
  static void check_key([[maybe_unused]] auto& stream, [[maybe_unused]] const Sample& sample) {
    if constexpr (cdr::detail::HasKey<Sample>) {
      if (cdr::detail::KeyPart<Sample>::holds_nul(sample)) stream.fail(Error::invalid_payload);
    }
  }
  /// @endcond
};

}  // namespace rtpskit
