#pragma once

// The ROS 2 distributions, and how they differ on the wire.

#include <array>
#include <cstdint>
#include <optional>
#include <string_view>

namespace rtpskit::ros2 {

/// The distribution of the other nodes. They cannot read a graph message of the wrong layout.
enum class Distro : std::uint8_t {
  humble,   ///< Humble Hawksbill, which has longer Gids and no type hashes.
  iron,     ///< Iron Irwini.
  jazzy,    ///< Jazzy Jalisco.
  kilted,   ///< Kilted Kaiju.
  lyrical,  ///< Lyrical Luth, which adds the hash of a whole service.
  rolling,  ///< Rolling Ridley, which is taken to be like the latest of the others.
};

/// The name of each `Distro`, as in `ROS_DISTRO`.
inline constexpr std::array<std::string_view, 6> distro_names{"humble", "iron",    "jazzy",
                                                              "kilted", "lyrical", "rolling"};

/// Returns the distribution with that name, if there is one.
constexpr std::optional<Distro> distro_named(std::string_view name) {
  for (std::size_t i = 0; i < distro_names.size(); ++i) {
    if (distro_names[i] == name) return static_cast<Distro>(i);
  }
  return std::nullopt;
}

namespace detail {

/// What a context on the heap assumes without ROS_DISTRO. All from Iron on read its graph message, and
/// `GraphGuard` keeps that from Humble nodes.
inline constexpr Distro assumed_distro = Distro::jazzy;

/// Returns the size of a Gid, which is a GUID that Humble follows with eight zeros.
constexpr std::size_t gid_size(Distro distro) { return distro == Distro::humble ? 24 : 16; }
constexpr bool has_type_hashes(Distro distro) { return distro != Distro::humble; }
constexpr bool has_service_hashes(Distro distro) { return distro >= Distro::lyrical; }

}  // namespace detail
}  // namespace rtpskit::ros2
