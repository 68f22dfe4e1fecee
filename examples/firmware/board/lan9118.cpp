#include "lan9118.hpp"
#include <lwip/etharp.h>
#include <cstdint>

extern "C" volatile std::uint32_t lan9118[];  // NOLINT(modernize-avoid-c-arrays): the linker places it.

namespace ethernet {
namespace {

// The names are the data sheet's.
enum Register : std::uint8_t {
  rx_data = 0x00,
  tx_data = 0x20,
  rx_status = 0x40,
  irq_cfg = 0x54,
  int_sts = 0x58,
  int_en = 0x5c,
  tx_cfg = 0x70,
  rx_fifo_inf = 0x7c,
  tx_fifo_inf = 0x80,
  mac_csr_cmd = 0xa4,
  mac_csr_data = 0xa8,
};
enum MacRegister : std::uint8_t { mac_cr = 1, addrh = 2, addrl = 3 };

constexpr std::uint32_t csr_busy = 1U << 31U;
constexpr std::uint32_t csr_read = 1U << 30U;
constexpr std::uint32_t rx_status_level = 1U << 3U;
constexpr std::uint32_t rx_error = 1U << 15U;
constexpr std::uint32_t crc_size = 4;

volatile std::uint32_t& at(Register offset) { return lan9118[offset / 4]; }

void mac_command(std::uint32_t command) {
  at(mac_csr_cmd) = csr_busy | command;
  while ((at(mac_csr_cmd) & csr_busy) != 0) {
  }
}

std::uint32_t read_mac(MacRegister which) {
  mac_command(csr_read | which);
  return at(mac_csr_data);
}

err_t output(netif* /*interface*/, pbuf* frame) {
  constexpr std::uint32_t first_and_last_segment = 3U << 12U;
  constexpr std::uint32_t commands_and_padding = 12;
  while ((at(tx_fifo_inf) & 0xffffU) < frame->tot_len + commands_and_padding) {
  }
  at(tx_data) = first_and_last_segment | frame->tot_len;
  at(tx_data) = frame->tot_len;

  std::uint32_t word = 0;
  std::uint32_t bits = 0;
  for (const pbuf* piece = frame; piece != nullptr; piece = piece->next) {
    for (std::size_t i = 0; i < piece->len; ++i) {
      word |= std::uint32_t{static_cast<const std::uint8_t*>(piece->payload)[i]} << bits;
      bits += 8;
      if (bits < 32) continue;
      at(tx_data) = word;
      word = bits = 0;
    }
  }
  if (bits > 0) at(tx_data) = word;
  return ERR_OK;
}

}  // namespace

err_t start(netif* interface) {
  const std::uint64_t address = read_mac(addrl) | std::uint64_t{read_mac(addrh)} << 32U;
  for (unsigned i = 0; i < ETH_HWADDR_LEN; ++i) interface->hwaddr[i] = static_cast<u8_t>(address >> (8 * i));
  interface->hwaddr_len = ETH_HWADDR_LEN;
  interface->mtu = 1500;
  interface->flags = NETIF_FLAG_BROADCAST | NETIF_FLAG_ETHARP | NETIF_FLAG_IGMP | NETIF_FLAG_LINK_UP;
  interface->output = etharp_output;
  interface->linkoutput = output;

  constexpr std::uint32_t enabled_push_pull_active_high = 0x111;
  constexpr std::uint32_t on_and_status_may_overrun = 0x6;
  constexpr std::uint32_t receive_transmit_all_multicast = 0x8'000c;
  at(irq_cfg) = enabled_push_pull_active_high;
  at(int_en) = rx_status_level;
  at(tx_cfg) = on_and_status_may_overrun;
  at(mac_csr_data) = receive_transmit_all_multicast;
  mac_command(mac_cr);
  return ERR_OK;
}

bool input(netif& interface) {
  at(int_sts) = rx_status_level;
  if ((at(rx_fifo_inf) >> 16U & 0xffU) == 0) return false;

  const std::uint32_t status = at(rx_status);
  const std::uint32_t size = status >> 16U & 0x3fffU;
  const std::uint32_t words = (size + 3) / 4;
  const bool is_usable = (status & rx_error) == 0 && size > crc_size && size <= PBUF_POOL_BUFSIZE;
  pbuf* frame = is_usable ? pbuf_alloc(PBUF_RAW, static_cast<u16_t>(size - crc_size), PBUF_POOL) : nullptr;
  for (std::uint32_t i = 0; i < words; ++i) {
    const std::uint32_t word = at(rx_data);
    if (frame != nullptr) static_cast<std::uint32_t*>(frame->payload)[i] = word;
  }
  if (frame != nullptr && interface.input(frame, &interface) != ERR_OK) pbuf_free(frame);
  return true;
}

}  // namespace ethernet
