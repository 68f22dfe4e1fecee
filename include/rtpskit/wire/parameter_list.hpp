#pragma once

// Reads and writes parameter lists (RTPS 2.3 §9.4.2.11), the format of inline QoS and of discovery's
// payloads. Each parameter is an id, a length and a value padded to 4 bytes, and a sentinel ends the list.

#include <optional>
#include <rtpskit/core/result.hpp>
#include <rtpskit/wire/fields.hpp>

namespace rtpskit::detail::wire {

/// The parameter ids of RTPS 2.3 §9.6.2.2.2 and §9.6.3, and those of extensions that rtpskit reads.
enum class ParameterId : std::uint16_t {
  pad = 0x0000,
  sentinel = 0x0001,
  participant_lease_duration = 0x0002,
  time_based_filter = 0x0004,
  topic_name = 0x0005,
  ownership_strength = 0x0006,
  type_name = 0x0007,
  domain_id = 0x000f,
  protocol_version = 0x0015,
  vendor_id = 0x0016,
  reliability = 0x001a,
  liveliness = 0x001b,
  durability = 0x001d,
  ownership = 0x001f,
  presentation = 0x0021,
  deadline = 0x0023,
  destination_order = 0x0025,
  latency_budget = 0x0027,
  partition = 0x0029,
  lifespan = 0x002b,
  user_data = 0x002c,
  group_data = 0x002d,
  topic_data = 0x002e,
  unicast_locator = 0x002f,
  multicast_locator = 0x0030,
  default_unicast_locator = 0x0031,
  metatraffic_unicast_locator = 0x0032,
  metatraffic_multicast_locator = 0x0033,
  content_filter_property = 0x0035,
  history = 0x0040,
  expects_inline_qos = 0x0043,
  default_multicast_locator = 0x0048,
  participant_guid = 0x0050,
  group_guid = 0x0052,
  group_entity_id = 0x0053,
  coherent_set = 0x0056,
  builtin_endpoint_set = 0x0058,
  property_list = 0x0059,
  endpoint_guid = 0x005a,
  entity_name = 0x0062,
  group_coherent_set = 0x0063,
  group_sequence_number = 0x0064,
  writer_group_info = 0x0065,
  key_hash = 0x0070,
  status_info = 0x0071,
  data_representation = 0x0073,
  type_consistency_enforcement = 0x0074,
  type_information = 0x0075,
  builtin_endpoint_qos = 0x0077,
  related_sample_identity = 0x0083,
  /// XTypes 1.3 lets this id end a list too, with or without the must-understand bit.
  list_end = 0x3f02,
  domain_tag = 0x4014,
  /// Fast DDS and Connext send this parameter. Its first byte is the major version of the product.
  product_version = 0x8000,
  /// Fast DDS and Connext used this id before DDS-RPC defined `related_sample_identity`.
  early_related_sample_identity = 0x800f,
  opendds_participant_flags = 0xb005,
};

/// Returns whether a receiver that does not know this parameter must drop the sample. In a vendor-specific id
/// (bit 0x8000) the must-understand bit (0x4000) is ignored, since it addresses only that vendor.
constexpr bool must_understand(ParameterId id) { return (static_cast<unsigned>(id) & 0xc000U) == 0x4000U; }

/// Iterates over a parameter list. If the caller finds a value invalid, the whole list is invalid.
class ParameterListReader {
 public:
  explicit ParameterListReader(const FieldReader& list) : list_{list} {}

  /// Reads a payload whose encapsulation must be PL_CDR_BE (2) or PL_CDR_LE (3).
  explicit ParameterListReader(ByteView payload) : list_{payload, ByteOrder::big} {
    const std::uint32_t encapsulation = list_.u32() >> 16U;
    if ((encapsulation | 1U) != 3) {
      fault_ = list_.ok() ? Error::unsupported_encoding : Error::truncated_payload;
      list_.require(false);
    } else if (encapsulation == 3) {
      list_.set_order(ByteOrder::little);
    }
  }

  /// Moves to the next parameter. Returns false at the sentinel, or once the list is invalid.
  bool next() {
    list_.require(value_.ok());
    id_ = ParameterId{list_.u16()};
    const std::uint16_t length = list_.u16();
    if (id_ == ParameterId::sentinel ||
        (static_cast<unsigned>(id_) & 0xbfffU) == static_cast<unsigned>(ParameterId::list_end))
      return false;
    value_ = list_.split(length);
    // A length that leaves out the padding is rounded up, as Fast DDS does.
    list_.skip(align_up(length, 4) - length);
    return list_.ok();
  }

  ParameterId id() const { return id_; }
  FieldReader& value() { return value_; }

  /// Skips a parameter that the caller does not know. The list is invalid if it must be understood.
  void skip() { value_.require(!must_understand(id_)); }

  /// Returns a reader of what follows the current parameter.
  const FieldReader& rest() const { return list_; }
  Error error() const { return list_.ok() ? Error::none : fault_; }

 private:
  FieldReader list_;
  FieldReader value_;
  ParameterId id_ = ParameterId::pad;
  Error fault_ = Error::invalid_payload;
};

/// Writes a parameter list, and fills in the length and padding of each value when the next begins.
class ParameterListWriter {
 public:
  /// Without a buffer, the writer only measures the list.
  explicit ParameterListWriter(ByteSpan buffer = {}) : fields_{buffer} {}

  /// Writes the encapsulation header of a PL_CDR payload. Call it before any `add`.
  void encapsulate() {
    fields_.bytes(std::array<std::uint8_t, 4>{0, native_order == ByteOrder::little ? 3 : 2});
  }

  /// Starts a parameter, whose value is whatever is written until the next `add` or `finish`.
  FieldWriter& add(ParameterId id) {
    close_value();
    fields_.u16(static_cast<std::uint16_t>(id));
    fields_.u16(0);
    value_start_ = fields_.size();
    return fields_;
  }

  bool empty() const { return value_start_ == 0; }

  /// Writes the sentinel. The list is complete if the result `fits()`.
  const FieldWriter& finish() { return add(ParameterId::sentinel); }

 private:
  void close_value() {
    if (empty()) return;
    fields_.pad();
    fields_.u16_at(value_start_ - 2, static_cast<std::uint16_t>(fields_.size() - value_start_));
  }

  FieldWriter fields_;
  std::size_t value_start_ = 0;
};

}  // namespace rtpskit::detail::wire
