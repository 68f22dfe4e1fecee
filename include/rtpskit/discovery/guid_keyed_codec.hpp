#pragma once

// What the codecs of SPDP's and SEDP's data share. Both are parameter lists (RTPS 2.3 §9.6.2.2), and the key
// of both is a GUID, which is its own key hash (§9.6.3.8).

#include <rtpskit/cdr/codec.hpp>
#include <rtpskit/core/change.hpp>
#include <rtpskit/core/vendor_quirks.hpp>
#include <rtpskit/qos/matching.hpp>
#include <rtpskit/wire/parameter_list.hpp>

namespace rtpskit::detail {

inline KeyHash key_hash_of(const Guid& guid) {
  KeyHash hash;
  wire::FieldWriter{hash.bytes}.guid(guid);
  return hash;
}

inline Guid guid_in(const KeyHash& hash) { return wire::FieldReader{hash.bytes, ByteOrder::big}.guid(); }

/// The hash of data whose key is its `guid`.
template <class Data>
struct GuidKey {
  using Builtin = void;

  static KeyHash key_hash(const Data& data) { return key_hash_of(data.guid); }

  static Result<> key_from_hash(const KeyHash& hash, Data& data) {
    data.guid = guid_in(hash);
    return {};
  }
};

/// Walks a parameter list, and picks up its GUID on the way. As in Fast DDS, a key hash among the parameters
/// can stand for the GUID.
class KeyedParameters {
 public:
  KeyedParameters(ByteView payload, wire::ParameterId guid_id, Guid& guid)
      : list{payload}, guid_{guid}, guid_id_{guid_id} {}

  /// As the list's own `next`.
  bool next() {
    if (!list.next()) return false;
    const bool is_key = list.id() == guid_id_ || (list.id() == wire::ParameterId::key_hash && !has_guid_);
    if (is_key && list.value().rest().size() >= sizeof(Guid)) {
      guid_ = list.value().guid();
      has_guid_ = true;
    }
    return true;
  }

  /// Nothing but the GUID has to be readable.
  Result<> read_key_alone() {
    while (next()) {
    }
    if (has_guid_) return {};
    return list.error() != Error::none ? list.error() : Error::invalid_payload;
  }

  wire::ParameterListReader list;

 private:
  Guid& guid_;
  wire::ParameterId guid_id_;
  bool has_guid_ = false;
};

/// `Parameters` has the id of the GUID's parameter as `guid_id`, and `write(data, list)`,
/// `read(parameters, data, unit)` and `is_complete(data)` for the rest.
template <class Data, class Parameters>
struct GuidKeyedCodec : GuidKey<Data> {
  static Result<std::size_t> size(const Data& data, Representation /*as*/) { return write(data, {}, false); }
  static void serialize(const Data& data, Representation /*as*/, ByteSpan out) { write(data, out, false); }
  static Result<> deserialize(ByteView payload, Data& data) {
    // In place, since a temporary would double the largest stack frame of a board.
    new (&data) Data;
    KeyedParameters parameters{payload, Parameters::guid_id, data.guid};
    return read(parameters, wire::FractionUnit::binary, data);
  }

  /// Reads an announcement as the implementation that sent it means it, or the GUID of a disposal. `data`
  /// must have its default values. The inline key hash gives the GUID if no parameter does.
  static Result<> deserialize_change(const IncomingChange& change, const VendorQuirks& sender, Data& data) {
    using enum wire::FractionUnit;
    if (change.key_hash) data.guid = guid_in(*change.key_hash);
    if (change.payload.empty()) return change.key_hash ? Error::none : Error::invalid_payload;
    KeyedParameters parameters{change.payload, Parameters::guid_id, data.guid};
    if (change.key_only) return parameters.read_key_alone();
    const bool counts_nanoseconds = enabled<Capability::other_vendors> && sender.counts_nanoseconds;
    return read(parameters, counts_nanoseconds ? nanoseconds : binary, data);
  }

  static Result<std::size_t> key_size(const Data& data, Representation /*as*/) {
    return write(data, {}, true);
  }
  static void serialize_key(const Data& data, Representation /*as*/, ByteSpan out) { write(data, out, true); }

  static Result<> deserialize_key(ByteView payload, Data& data) {
    return KeyedParameters{payload, Parameters::guid_id, data.guid}.read_key_alone();
  }

 private:
  static Result<> read(KeyedParameters& parameters, wire::FractionUnit unit, Data& data) {
    Parameters::read(parameters, data, unit);
    const Error error = parameters.list.error();
    return error == Error::none && !Parameters::is_complete(data) ? Error::invalid_payload : error;
  }

  static std::size_t write(const Data& data, ByteSpan out, bool key_only) {
    wire::ParameterListWriter list{out};
    list.encapsulate();
    list.add(Parameters::guid_id).guid(data.guid);
    if (!key_only) Parameters::write(data, list);
    return list.finish().size();
  }
};

inline std::string_view read_name(wire::FieldReader& value) {
  const std::string_view name = value.string();
  value.require(name.size() <= max_name_size);
  return name;
}

/// Whether the program can look at announcements, through a callback or the graph. If not, what plays no part
/// in matching is left unread.
inline constexpr bool shows_announcements =
    enabled<Capability::status_callbacks> || enabled<Capability::heap>;

}  // namespace rtpskit::detail
