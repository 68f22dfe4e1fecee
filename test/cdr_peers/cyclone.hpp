#pragma once

// Samples in the types that idlc generates, and Cyclone DDS's serializer.

#include <cyclone_generated.h>
#include <cyclone_types.h>
#include <dds/ddsi/ddsi_cdrstream.h>
#include <dds/ddsrt/md5.h>
#include <boost/preprocessor/seq/for_each.hpp>
#include <boost/preprocessor/variadic/to_seq.hpp>
#include <cyclone_ours.hpp>
#include "samples.hpp"
#include "types.hpp"

namespace samples {

inline constexpr bool host_is_little = rtpskit::detail::native_order == rtpskit::detail::ByteOrder::little;

/// Fills Cyclone's C structs from ours, field by field.
struct ToCyclone {
#define COPY_FIELD(r, data, field) copy(from.field, to.field);
#define COPY_STRUCT(Name, ...)                                                                      \
  static void copy(const ours::Name& from, peer_##Name& to) {                                       \
    BOOST_PP_SEQ_FOR_EACH(COPY_FIELD, _, BOOST_PP_VARIADIC_TO_SEQ(__VA_ARGS__))                     \
  }                                                                                                 \
  static const dds_topic_descriptor_t& descriptor(const ours::Name&) { return peer_##Name##_desc; } \
  static peer_##Name counterpart(const ours::Name&) { return {}; }
  CONFORMANCE_STRUCTS(COPY_STRUCT)

  static void copy(const ours::Marker& from, peer_Marker& to) {
    copy(static_cast<const ours::Point&>(from), to.parent);
    copy(from.label, to.label);
  }

#include <cyclone_bridge.inc>

  template <class From, class To>
  static void copy(const std::optional<From>& from, To*& to) {
    if (!from) return;
    if constexpr (std::same_as<From, std::string> || requires { **from; }) {
      copy(*from, to);
    } else {
      to = static_cast<To*>(dds_alloc(sizeof(To)));
      copy(*from, *to);
    }
  }

  template <class From, class To>
  static void copy(const rtpskit::External<From>& from, To*& to) {
    if (!from) return;
    to = static_cast<To*>(dds_alloc(sizeof(To)));
    copy(*from, *to);
  }

  static void copy(const std::string& from, char*& to) { to = dds_string_dup(from.c_str()); }

  template <std::size_t Bound>
  static void copy(const rtpskit::BoundedString<Bound>& from, char (&to)[Bound + 1]) {
    std::memcpy(to, from.c_str(), from.size() + 1);
  }

  template <class From, class To>
  static void copy(const From& from, To& to) {
    if constexpr (std::is_enum_v<From> || std::same_as<From, char16_t>) {
      to = static_cast<To>(from);
    } else if constexpr (std::is_arithmetic_v<To>) {
      static_assert(std::same_as<From, To>);
      to = from;
    } else if constexpr (std::is_array_v<To>) {
      for (std::size_t i = 0; i < std::size(to); ++i) copy(from[i], to[i]);
    } else {
      to._length = to._maximum = static_cast<std::uint32_t>(from.size());
      to._buffer = static_cast<decltype(to._buffer)>(dds_alloc(from.size() * sizeof *to._buffer));
      to._release = true;
      for (std::size_t i = 0; i < from.size(); ++i) copy(from[i], to._buffer[i]);
    }
  }
};

/// One sample in Cyclone's hands.
class Cyclone {
 public:
  template <class T>
  explicit Cyclone(const T& sample)
      : descriptor_{ToCyclone::descriptor(sample)}, sample_{dds_alloc(descriptor_.m_size)} {
    ToCyclone::copy(sample, *static_cast<decltype(ToCyclone::counterpart(sample))*>(sample_));
    for (std::uint32_t i = 0; i < descriptor_.m_nkeys; ++i) {
      keys_.push_back({descriptor_.m_keys[i].m_offset, descriptor_.m_keys[i].m_idx});
    }
    type_.type.size = descriptor_.m_size;
    type_.type.align = descriptor_.m_align;
    type_.type.flagset = descriptor_.m_flagset;
    type_.type.keys = {descriptor_.m_nkeys, keys_.data()};
    type_.type.ops = {descriptor_.m_nops, const_cast<std::uint32_t*>(descriptor_.m_ops)};
  }

  Cyclone(const Cyclone&) = delete;
  Cyclone& operator=(const Cyclone&) = delete;
  ~Cyclone() { dds_sample_free(sample_, &descriptor_, DDS_FREE_ALL); }

  bool allows_xcdr1() const { return dds_stream_minimum_xcdr_version(descriptor_.m_ops) == 1; }

  std::vector<Representation> representations() const {
    return allows_xcdr1() ? std::vector{xcdr1, xcdr2} : std::vector{xcdr2};
  }

  Bytes payload(Representation as) const {
    Stream out{as};
    REQUIRE(dds_stream_write_sample(&out.big.x, sample_, &type_));
    return with_header(out.bytes(), as, host_is_little);
  }

  Bytes big_endian_payload(Representation as) const {
    Stream out{as};
    REQUIRE(dds_stream_write_sampleBE(&out.big, sample_, &type_));
    return with_header(out.bytes(), as, false);
  }

  Bytes key_payload(Representation as) const {
    Stream out{as};
    dds_stream_write_key(&out.big.x, static_cast<const char*>(sample_), &type_);
    return with_header(out.bytes(), as, host_is_little);
  }

  /// Whether idlc found that the key never exceeds 16 bytes in XCDR1.
  bool key_fits_hash() const { return (descriptor_.m_flagset & DDS_TOPIC_FIXED_KEY) != 0; }

  Bytes key_hash() const {
    Stream out{xcdr1};
    dds_stream_write_keyBE(&out.big, static_cast<const char*>(sample_), &type_);
    Bytes key = out.bytes();
    if (key_fits_hash()) {
      key.resize(16);
      return key;
    }
    Bytes digest(16);
    ddsrt_md5_state_t md5;
    ddsrt_md5_init(&md5);
    ddsrt_md5_append(&md5, key.data(), static_cast<unsigned>(key.size()));
    ddsrt_md5_finish(&md5, digest.data());
    return digest;
  }

  /// Validates and reads as Cyclone's receive path does.
  void read(const Bytes& payload, Representation as, bool just_key = false) {
    Bytes body{payload.begin() + 4, payload.end() - payload[3]};
    std::uint32_t size = 0;
    REQUIRE(dds_stream_normalize(body.data(), static_cast<std::uint32_t>(body.size()), false, version(as),
                                 &type_, just_key, &size));
    CHECK(size == body.size());
    dds_istream_t in;
    dds_istream_init(&in, size, body.data(), version(as));
    if (just_key) {
      dds_stream_read_key(&in, static_cast<char*>(sample_), &type_);
    } else {
      dds_stream_read_sample(&in, sample_, &type_);
    }
  }

 private:
  static std::uint32_t version(Representation as) { return as == xcdr1 ? 1 : 2; }

  struct Stream {
    explicit Stream(Representation as) { dds_ostreamBE_init(&big, 0, version(as)); }
    Stream(const Stream&) = delete;
    Stream& operator=(const Stream&) = delete;
    ~Stream() { dds_ostreamBE_fini(&big); }
    Bytes bytes() const { return {big.x.m_buffer, big.x.m_buffer + big.x.m_index}; }
    dds_ostreamBE_t big{};
  };

  Bytes with_header(const Bytes& body, Representation as, bool little) const {
    ddsi_sertype_extensibility extensibility = DDSI_SERTYPE_EXT_FINAL;
    REQUIRE(dds_stream_extensibility(descriptor_.m_ops, &extensibility));
    const std::uint16_t id = ddsi_sertype_get_native_enc_identifier(
        version(as), ddsi_sertype_extensibility_enc_format(extensibility));
    Bytes payload(4 + body.size());
    std::memcpy(payload.data(), &id, sizeof id);
    if (!little) payload[1] &= 0xfeU;
    std::copy(body.begin(), body.end(), payload.begin() + 4);
    return padded(payload);
  }

  const dds_topic_descriptor_t& descriptor_;
  void* sample_;
  std::vector<ddsi_sertype_default_desc_key_t> keys_;
  ddsi_sertype_default type_{};
};

}  // namespace samples
