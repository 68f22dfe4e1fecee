#pragma once

// Finds the type hash of ROS 2 (REP 2011) in an endpoint's user data, where it takes part in matching.

#include <rtpskit/core/bytes.hpp>
#include <string_view>

namespace rtpskit::detail {

/// The length of a ROS type hash: `RIHS01_` and 64 hexadecimal digits.
inline constexpr std::size_t type_hash_size = 71;

/// From Iron on, a ROS 2 endpoint has `typehash=RIHS01_...;` among the entries of its user data. This gives
/// that hash, or nothing. Another version of the hash counts as none, since it cannot be compared.
[[gnu::noinline]] inline std::string_view type_hash_in(ByteView user_data) {
  constexpr std::string_view key = "typehash=";
  constexpr std::string_view start = "typehash=RIHS01_";
  const auto* const text = reinterpret_cast<const char*>(user_data.data());
  for (std::size_t at = 0; at + key.size() + type_hash_size <= user_data.size(); ++at) {
    if ((at == 0 || text[at - 1] == ';') && std::string_view{text + at, start.size()} == start)
      return {text + at + key.size(), type_hash_size};
  }
  return {};
}

}  // namespace rtpskit::detail
