#pragma once

#include <lwip/netif.h>
#include <cstdint>
#include <optional>
#include <rtpskit/core/time.hpp>
#include <string_view>

/// QEMU's mps2-an386, with lwIP at 10.77.0.9/24. There is one.
class Board {
 public:
  Board();
  netif& interface() { return interface_; }

  // What the transport needs.
  static rtpskit::Instant now();
  static std::uint32_t nonce();
  bool input();

  /// Or until a frame or a key arrives. Call it only after a poll.
  static void sleep_until(rtpskit::Instant deadline);
  static rtpskit::Duration time_asleep();

  /// The deepest that the stack has been since the reset, in bytes.
  static std::uint32_t stack_used();
  [[noreturn]] static void reset();

  // The serial port.
  static std::optional<char> key();
  static void put(std::string_view text);
  static void put(std::uint32_t number);

  template <class... Parts>
  static void print(const Parts&... parts) {
    (put(parts), ...);
    put("\n");
  }

 private:
  netif interface_{};
};
