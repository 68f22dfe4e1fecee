#pragma once

#include <rtpskit/ros2/body.hpp>
#include "values.hpp"

/// JSON as the fields that the library's untyped clients write and read.
namespace rtpskit::spy {

/// The fields of a request or goal, for a `Body`.
class JsonFields {
 public:
  /// It throws `std::invalid_argument` for a value that the type cannot hold.
  JsonFields(const xtypes::Type& type, const Json& value) : payload_{payload_of(type, value)} {
    // JSON is encoded in little-endian, and a client states the host's byte order.
    if constexpr (std::endian::native != std::endian::little)
      throw std::runtime_error{"call and goal need a little-endian host"};
  }

  void operator()(ros2::detail::Output& out) const { ros2::detail::SerializedFields{payload_}(out); }

 private:
  std::vector<std::uint8_t> payload_;
};

/// Decodes what is left in `in`, which must stand at a multiple of eight bytes. For fields that are not of
/// that type it says so, with `noun` as their name.
inline std::optional<Json> decode_fields(const xtypes::Type& type, cdr::Reader in, std::string_view noun) {
  const unsigned id = cdr::detail::encapsulation_id(in.representation(), Extensibility::final);
  std::vector<std::uint8_t> payload{
      0, static_cast<std::uint8_t>(id | (in.order() == ByteOrder::little ? 1U : 0U)), 0, 0};
  const ByteView fields = in.bytes(in.remaining());
  payload.insert(payload.end(), fields.begin(), fields.end());
  Json value;
  const auto problem = xtypes::to_json(type, payload, value, {unlimited});
  if (!problem) return std::optional<Json>{std::in_place, std::move(value)};
  print_note(fmt::format("The {} is not of its type: {}.", noun, to_string(*problem)));
  return std::nullopt;
}

}  // namespace rtpskit::spy
