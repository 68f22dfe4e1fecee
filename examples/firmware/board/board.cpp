#include "board.hpp"
#include <lwip/init.h>
#include <lwip/sys.h>
#include <netif/ethernet.h>
#include <algorithm>
#include <array>
#include <charconv>
#include "lan9118.hpp"

using namespace std::chrono_literals;

struct Timer {
  std::uint32_t control, value, reload, interrupt;
};

struct Uart {
  std::uint32_t data, state, control, interrupt, divider;
};

/// Survives a reset. This board has no random number generator, so QEMU's command line sets the seed.
struct Retained {
  std::uint32_t seed, nonces;
};

// The linker script places these.
extern "C" {
extern volatile Timer clock_timer, alarm_timer;
extern volatile Uart uart;
extern volatile Retained retained;
extern volatile std::uint32_t interrupt_enable, interrupt_clear, reset_control;
extern const std::uint32_t stack_bottom[], stack_top[];  // NOLINT(modernize-avoid-c-arrays)
void wait_for_interrupt();
}

namespace {

constexpr rtpskit::Duration tick = 40ns;
constexpr std::uint32_t timer_on = 1;
constexpr std::uint32_t timer_interrupts = 8;
constexpr std::uint32_t uart_alarm_and_ethernet = 1U << 0U | 1U << 9U | 1U << 13U;

std::uint64_t ticks = 0;
rtpskit::Duration asleep{};

}  // namespace

Board::Board() {
  constexpr std::uint32_t transmit_receive_interrupt = 0xb;
  uart.divider = 217;
  uart.control = transmit_receive_interrupt;
  clock_timer.reload = UINT32_MAX;
  clock_timer.value = UINT32_MAX;
  clock_timer.control = timer_on;
  interrupt_enable = uart_alarm_and_ethernet;

  lwip_init();
  const ip4_addr_t address = IPADDR4_INIT_BYTES(10, 77, 0, 9);
  const ip4_addr_t mask = IPADDR4_INIT_BYTES(255, 255, 255, 0);
  netif_add(&interface_, &address, &mask, nullptr, nullptr, ethernet::start, ethernet_input);
  netif_set_up(&interface_);
}

// The timer counts down and wraps in 171 s, which is longer than any sleep.
rtpskit::Instant Board::now() {
  ticks += ~clock_timer.value - static_cast<std::uint32_t>(ticks);
  return rtpskit::Instant{static_cast<std::int64_t>(ticks) * tick};
}

std::uint32_t Board::nonce() {
  retained.nonces = retained.nonces + 1;
  return retained.seed + retained.nonces;
}

bool Board::input() { return ethernet::input(interface_); }

void Board::sleep_until(rtpskit::Instant deadline) {
  const rtpskit::Instant start = now();
  if (deadline <= start) return;
  alarm_timer.reload =
      static_cast<std::uint32_t>(std::min<rtpskit::Duration>(deadline - start, 60s) / tick) + 1;
  alarm_timer.control = timer_on | timer_interrupts;
  // A line that is still high stays pending, so nothing that came since the poll is slept through.
  interrupt_clear = uart_alarm_and_ethernet;
  wait_for_interrupt();
  alarm_timer.control = 0;
  alarm_timer.interrupt = 1;
  uart.interrupt = 2;
  asleep += now() - start;
}

rtpskit::Duration Board::time_asleep() { return asleep; }

std::uint32_t Board::stack_used() {
  const std::uint32_t* deepest = stack_bottom;
  while (*deepest == 0xc5c5c5c5) ++deepest;
  return static_cast<std::uint32_t>(stack_top - deepest) * 4;
}

void Board::reset() {
  constexpr std::uint32_t system_reset_request = 0x05fa'0004;
  reset_control = system_reset_request;
  for (;;) wait_for_interrupt();
}

std::optional<char> Board::key() {
  return (uart.state & 2U) != 0 ? std::optional{static_cast<char>(uart.data)} : std::nullopt;
}

void Board::put(std::string_view text) {
  for (const char letter : text) {
    while ((uart.state & 1U) != 0) {
    }
    uart.data = static_cast<std::uint8_t>(letter);
  }
}

void Board::put(std::uint32_t number) {
  std::array<char, 10> digits{};
  put({digits.data(), std::to_chars(digits.data(), digits.data() + digits.size(), number).ptr});
}

// What lwIP needs.

u32_t sys_now() { return static_cast<u32_t>(Board::now().time_since_epoch() / 1ms); }

unsigned board_random() { return retained.seed ^ clock_timer.value; }

void board_panic(const char* why) {
  Board::print("panic: ", why);
  Board::reset();
}
