#pragma once

#include <rtpskit/cdr/codec.hpp>
#include <rtpskit/core/change.hpp>
#include <rtpskit/core/vendor_quirks.hpp>
#include <rtpskit/qos/matching.hpp>
#include <rtpskit/wire/parameter_list.hpp>

namespace rtpskit::detail {

/// The hash of data whose key is its `guid`.
template <class Data>
struct GuidKey {
  using Builtin = void;

  static KeyHash key_hash(const Data& data) {
    KeyHash hash;
    wire::FieldWriter{hash.bytes}.guid(data.guid);
    return hash;
  }

  static Result<> key_from_hash(const KeyHash& hash, Data& data) {
    data.guid = wire::FieldReader{hash.bytes, ByteOrder::big}.guid();
    return {};
  }
};

/// The codec of discovery data: a parameter list, keyed by its `guid`. `Parameters` has the id of that
/// parameter as `guid_id`, and `write(data, list)`, `read(list, data, unit)` and `is_complete(data)` for the
/// rest.
template <class Data, class Parameters>
struct GuidKeyedCodec : GuidKey<Data> {
  static Result<std::size_t> size(const Data& data, Representation /*as*/) { return write(data, {}, false); }
  static void serialize(const Data& data, Representation /*as*/, ByteSpan out) { write(data, out, false); }
  static Result<> deserialize(ByteView payload, Data& data) {
    return read(payload, {}, wire::FractionUnit::binary, data);
  }

  /// Reads an announcement as the implementation that sent it means it.
  static Result<> deserialize_change(const IncomingChange& change, const VendorQuirks& sender, Data& data) {
    using enum wire::FractionUnit;
    return read(change.payload, change.key_hash, sender.counts_nanoseconds ? nanoseconds : binary, data);
  }

  static Result<std::size_t> key_size(const Data& data, Representation /*as*/) {
    return write(data, {}, true);
  }
  static void serialize_key(const Data& data, Representation /*as*/, ByteSpan out) { write(data, out, true); }

  /// Nothing but the GUID has to be readable. As in Fast DDS, a key hash among the parameters can stand for
  /// it.
  static Result<> deserialize_key(ByteView payload, Data& data) {
    bool is_found = false;
    wire::ParameterListReader list{payload};
    while (list.next()) {
      const bool is_key =
          list.id() == Parameters::guid_id || (list.id() == wire::ParameterId::key_hash && !is_found);
      if (!is_key || list.value().rest().size() < sizeof(Guid)) continue;
      data.guid = list.value().guid();
      is_found = true;
    }
    return is_found ? Error::none : list.error() != Error::none ? list.error() : Error::invalid_payload;
  }

 private:
  static Result<> read(ByteView payload, const std::optional<KeyHash>& hash, wire::FractionUnit unit,
                       Data& data) {
    // In place, since a temporary would double the largest stack frame of a board.
    new (&data) Data;
    // The GUID is read first, since an endpoint's defaults depend on its role.
    if (!deserialize_key(payload, data) && hash) (void)GuidKey<Data>::key_from_hash(*hash, data);
    wire::ParameterListReader list{payload};
    Parameters::read(list, data, unit);
    return list.error() == Error::none && !Parameters::is_complete(data) ? Error::invalid_payload
                                                                         : list.error();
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

}  // namespace rtpskit::detail
