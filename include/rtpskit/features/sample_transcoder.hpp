#pragma once

// Re-encodes a writer's changes for a reader whose implementation needs another representation, CDR dialect,
// key payload or key hash. A change is decoded and encoded again as it is sent, and the last few results are
// cached.

#include <rtpskit/core/storage.hpp>
#include <rtpskit/endpoint/decoding.hpp>
#include <rtpskit/endpoint/writer_core.hpp>
#include <rtpskit/features/xcdr1_fallback.hpp>

namespace rtpskit::detail {

/// Whether that writer may send XCDR1 in place of XCDR2. That takes memory for a second payload, which
/// firmware sets aside only where a reader would otherwise misread a sample.
template <class Traits>
concept MayFallBack = is_hosted && FallsBackToXcdr1<typename Traits::Sample>;

template <class Traits>
concept TranscodesSamples = MayFallBack<Traits> || HasDialects<typename Traits::Sample>;

/// Decodes a change and encodes it again for a reader.
template <class Traits>
class SampleTranscoder final : Transcoder, WriterPart {
  static_assert(
      enabled<Capability::transcoding, Traits>,
      "other implementations need this type in another form: add `transcoding` to RTPSKIT_CAPABILITIES");
  using Sample = typename Traits::Sample;
  using SampleCodec = Codec<Sample>;
  using Lender = Scratch<Sample, !Traits::Storage::is_fixed>;

 public:
  SampleTranscoder(WriterHost host, Representation stored, const WriterOptions& options)
      : host_{host}, stored_{stored}, fallback_{MayFallBack<Traits> && !options.representation} {
    has_send_hooks = false;
    host.machine().sender().add(static_cast<Transcoder&>(*this));
    host.add(*this);
  }

 private:
  struct Form {
    SequenceNumber change;
    Representation as{};
    CdrDialect dialect{};
    friend bool operator==(const Form&, const Form&) = default;
  };

  /// A key's payload is no longer than that of a sample with this key, but for its padding.
  static constexpr std::size_t fixed_bytes = []() -> std::size_t {
    if constexpr (TranscodesSamples<Traits>) return Traits::sample_bytes + 4;
    if constexpr (HasXTypesKey<Sample>)
      return std::min(SampleCodec::max_xtypes_key_size, Traits::sample_bytes + 4);
    return 0;
  }();

  struct Encoded {
    Form form;
    std::size_t size = 0;
    SlotsIn<typename Traits::Storage, std::uint8_t, fixed_bytes> bytes;
  };

  struct HashPair {
    KeyHash ours;
    KeyHash theirs;
    KeyHashForm form = KeyHashForm::xcdr1;
  };

  void describe(EndpointData& data) const override { data.qos.falls_back_to_xcdr1 = fallback_.is_allowed(); }

  void on_match([[maybe_unused]] Proxy& reader, [[maybe_unused]] const EndpointData& remote,
                [[maybe_unused]] bool is_new) override {
    update_flags(nullptr);
    if constexpr (MayFallBack<Traits>) {
      if (is_new) fallback_.on_new_match(host_, reader, remote);
    }
  }

  void on_unmatch(Proxy& reader) override {
    update_flags(&reader);
    if constexpr (MayFallBack<Traits>) fallback_.on_unmatch(host_, reader);
  }

  void update_flags(const Proxy* leaving) {
    const auto& readers = host_.machine().proxies();
    const bool has_inline_qos =
        readers.find_if([](const Proxy& one) { return one.expects_inline_qos; }) != nullptr;
    alters_for_any = alters_for_group = false;
    for (const Proxy& reader : readers) {
      if (&reader == leaving) continue;
      const Addressee to = Addressee::of(reader);
      alters_for_any = alters_for_any || alters_samples_for(reader);
      if (reader.multicast && (alters_payloads(to) || (has_inline_qos && alters_key_hash(to))))
        alters_for_group = true;
    }
  }

  bool alters_samples_for(const Proxy& reader) const override {
    const Addressee to = Addressee::of(reader);
    return alters_payloads(to) || alters_key_hash(to) || needs_key_hash(to);
  }

  /// Fast DDS leaves bytes of earlier keys in the padding that it hashes, but takes a hash that it is sent.
  bool needs_key_hash(const Addressee& to) const override {
    return HasPaddedKey<Sample> && to.peer.quirks->needs_key_hash_alone;
  }

  ByteView payload_for(const CacheChange& change, const Addressee& to) override {
    const bool is_sample = change.kind == ChangeKind::alive;
    if (change.is_marker() || !(is_sample ? alters_payloads(to) : alters_key_payloads(to)))
      return change.payload();
    const Form form{change.sequence_number, representation_for(to), to.peer.quirks->cdr_dialect};
    auto found = std::ranges::find(recent_, form, &Encoded::form);
    if (found == recent_.end()) {
      found = recent_.begin() + (oldest_++ % recent_.size());
      found->form = form;
      typename Lender::Loan sample{scratch_};
      found->size = decode(change, *sample) ? encode(*sample, is_sample, *found) : 0;
    }
    return found->bytes.span().first(found->size);
  }

  KeyHash key_hash_for(const CacheChange& change, [[maybe_unused]] const Addressee& to) override {
    const KeyHash& ours = change.key();
    if constexpr (HasKeyHashForms<Sample>) {
      const KeyHashForm form = hash_form_for(to);
      if (!alters_key_hash(to)) return ours;
      if (hashed_.form == form && hashed_.ours == ours) return hashed_.theirs;
      typename Lender::Loan sample{scratch_};
      // A hash in another form than the reader's could end another instance. All zeros name none in Fast DDS.
      hashed_ = {ours, decode(change, *sample) ? SampleCodec::KeyHashes::hash(form, *sample) : KeyHash{},
                 form};
      return hashed_.theirs;
    }
    return ours;
  }

  void note_skipped() override {
    ++skipped_;
    host_.endpoint().log_count(LogLevel::warning, skipped_ - 1, skipped_, [] {
      return "change(s) not sent, being too large in the encoding that a reader needs: add Fragmentation, or "
             "raise Capacity::sample_bytes";
    });
  }

  Representation representation_for(const Addressee& to) const {
    return fallback_.representation_for(to, stored_);
  }

  KeyHashForm hash_form_for(const Addressee& to) const {
    return key_hash_form_of(*to.peer.quirks, representation_for(to) == Representation::xcdr2);
  }

  bool alters_payloads([[maybe_unused]] const Addressee& to) const {
    if constexpr (TranscodesSamples<Traits>)
      return representation_for(to) != stored_ ||
             SampleCodec::differs_in(to.peer.quirks->cdr_dialect, stored_);
    return false;
  }

  static bool alters_key_payloads(const Addressee& to) {
    const VendorQuirks& quirks = *to.peer.quirks;
    return HasXTypesKey<Sample> && !quirks.has_bare_key_payloads && !quirks.needs_key_hash_alone;
  }

  bool alters_key_hash([[maybe_unused]] const Addressee& to) const {
    if constexpr (HasKeyHashForms<Sample>) return SampleCodec::KeyHashes::differs(hash_form_for(to));
    return false;
  }

  static Result<> decode(const CacheChange& change, Sample& sample) {
    if constexpr (Keyed<Sample>) {
      if (change.kind != ChangeKind::alive) return SampleCodec::deserialize_key(change.payload(), sample);
    }
    return SampleCodec::deserialize(change.payload(), sample);
  }

  /// Encodes a sample or its key. Returns the size, or 0 if there is no room.
  static std::size_t encode([[maybe_unused]] const Sample& sample, [[maybe_unused]] bool is_whole,
                            Encoded& out) {
    [[maybe_unused]] const auto encode_by = [&](auto measure, auto serialize) -> std::size_t {
      const Result<std::size_t> size = measure(sample, out.form.as, out.form.dialect);
      if (!size || !out.bytes.grow_to(*size)) return 0;
      serialize(sample, out.form.as, out.bytes.span().first(*size), out.form.dialect);
      return *size;
    };
    if constexpr (TranscodesSamples<Traits>) {
      if (is_whole) return encode_by(&SampleCodec::size, &SampleCodec::serialize);
    }
    if constexpr (HasXTypesKey<Sample>)
      return encode_by(&SampleCodec::xtypes_key_size, &SampleCodec::serialize_xtypes_key);
    return 0;
  }

  WriterHost host_;
  /// The cache. The fragments of a large sample are sent over many polls, during which other readers may be
  /// at other samples.
  std::array<Encoded, TranscodesSamples<Traits> && !Traits::Storage::is_fixed ? 4 : 1> recent_;
  HashPair hashed_;
  std::uint32_t skipped_ = 0;
  std::uint8_t oldest_ = 0;
  Representation stored_;
  /// It is allowed if the user has chosen no representation, so that XCDR1 may replace the type's default.
  Xcdr1Fallback fallback_;
  [[no_unique_address]] Lender scratch_;
};

struct NoTranscoder {
  NoTranscoder(WriterHost /*host*/, Representation /*stored*/, const WriterOptions& /*options*/) {}
};

/// Most types are the same for every reader, and pay nothing.
template <class Traits, class Sample = typename Traits::Sample>
using TranscoderFor = std::conditional_t<TranscodesSamples<Traits> || HasXTypesKey<Sample> ||
                                             HasKeyHashForms<Sample> || HasPaddedKey<Sample>,
                                         SampleTranscoder<Traits>, NoTranscoder>;

}  // namespace rtpskit::detail
