#pragma once

#include <lwip/tcpip.h>
#include <condition_variable>
#include <functional>
#include <mutex>
#include <rtpskit/transport/lwip.hpp>
#include <vector>

namespace rtpskit::test {

using Packet = std::vector<std::uint8_t>;

inline constexpr Ipv4Address board_address{192, 0, 2, 9};
inline constexpr Ipv4Address neighbour{192, 0, 2, 1};
inline constexpr std::size_t ip_and_udp = 28;

/// A task's notification: a signal that is kept until the task sleeps.
class Alarm {
 public:
  void wake() {
    const std::scoped_lock lock{mutex_};
    is_set_ = true;
    changed_.notify_one();
  }

  /// True if it was woken.
  bool sleep_until(Instant deadline) {
    std::unique_lock lock{mutex_};
    changed_.wait_until(lock, std::min(deadline, now() + std::chrono::hours{1}), [this] { return is_set_; });
    return std::exchange(is_set_, false);
  }

  static Instant now() { return std::chrono::steady_clock::now(); }

 private:
  std::mutex mutex_;
  std::condition_variable changed_;
  bool is_set_ = false;
};

/// An interface that carries bare IP packets, and the hooks that an RTOS gives the transport.
struct RtosBoard : Alarm {
  RtosBoard() {
    static std::once_flag started;
    std::call_once(started, tcpip_init, nullptr, nullptr);
    // lwIP starts its timers before it has a lock.
    port_take_violations();

    const std::scoped_lock core{*this};
    const ip4_addr_t address = IPADDR4_INIT_BYTES(192, 0, 2, 9);
    const ip4_addr_t mask = IPADDR4_INIT_BYTES(255, 255, 255, 0);
    netif_add(&interface, &address, &mask, nullptr, this, start, tcpip_input);
    netif_set_up(&interface);
  }

  RtosBoard(const RtosBoard&) = delete;
  RtosBoard& operator=(const RtosBoard&) = delete;

  ~RtosBoard() {
    // Packets on their way to lwIP's thread point at the interface.
    Alarm drained;
    tcpip_callback([](void* alarm) { static_cast<Alarm*>(alarm)->wake(); }, &drained);
    drained.sleep_until(never);
    const std::scoped_lock core{*this};
    netif_remove(&interface);
  }

  static void lock() { LOCK_TCPIP_CORE(); }
  static void unlock() { UNLOCK_TCPIP_CORE(); }
  std::uint32_t nonce() { return ++nonces; }

  static err_t start(netif* interface) {
    interface->mtu = 1500;
    interface->flags = NETIF_FLAG_BROADCAST | NETIF_FLAG_IGMP | NETIF_FLAG_LINK_UP;
    interface->output = [](netif* from, pbuf* bytes, const ip4_addr_t* /*to*/) -> err_t {
      Packet packet(bytes->tot_len);
      pbuf_copy_partial(bytes, packet.data(), bytes->tot_len, 0);
      static_cast<RtosBoard*>(from->state)->on_output(packet);
      return ERR_OK;
    };
    return ERR_OK;
  }

  netif interface {};
  std::function<void(const Packet&)> on_output = [](const Packet& /*packet*/) {};
  std::uint32_t nonces = 0;
};

/// As a driver would hand it over. Null if the pool is empty.
inline pbuf* udp_packet(const Locator& from, const Locator& to, ByteView payload) {
  Packet packet{0x45, 0, 0, 0, 0, 0, 0, 0, 1, IP_PROTO_UDP, 0, 0};
  packet.resize(ip_and_udp);
  const auto put = [&](std::size_t at, std::size_t value) {
    packet[at] = static_cast<std::uint8_t>(value >> 8U);
    packet[at + 1] = static_cast<std::uint8_t>(value);
  };
  put(2, ip_and_udp + payload.size());
  std::ranges::copy(from.ip_v4(), &packet[12]);
  std::ranges::copy(to.ip_v4(), &packet[16]);
  put(20, from.port);
  put(22, to.port);
  put(24, 8 + payload.size());
  packet.insert(packet.end(), payload.begin(), payload.end());
  pbuf* bytes = pbuf_alloc(PBUF_RAW, static_cast<u16_t>(packet.size()), PBUF_POOL);
  if (bytes != nullptr) pbuf_take(bytes, packet.data(), bytes->tot_len);
  return bytes;
}

inline bool is_udp(const Packet& packet) { return packet[9] == IP_PROTO_UDP; }

inline Locator destination(const Packet& packet) {
  return Locator::udp_v4({packet[16], packet[17], packet[18], packet[19]},
                         static_cast<std::uint16_t>(packet[22] << 8U | packet[23]));
}

}  // namespace rtpskit::test
