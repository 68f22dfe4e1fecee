#pragma once

#if __has_include(<boost/asio/cancel_after.hpp>)
#include <boost/asio/cancel_after.hpp>
#endif

#include <sys/wait.h>
#include <rtpskit/transport/udp.hpp>
#include "transport_client.hpp"

namespace rtpskit::test {

using UdpClient = FakeClient<Udp>;

inline boost::asio::ip::udp::endpoint asio_endpoint(const Locator& locator) {
  return {boost::asio::ip::address_v4{locator.ip_v4()}, locator.port};
}

/// The groups, and the probed ports that a first announcement reaches.
template <class Transport>
std::vector<Locator> first_announced_to(const Transport& transport) {
  const TransportLocators locators = transport.locators();
  std::vector<Locator> all{locators.announce_to.begin(), locators.announce_to.end()};
  for (const ProbedHost& host : transport.probed_hosts()) {
    for (std::size_t id = 0; id < host.swept_ids; ++id) {
      const auto port = static_cast<std::uint16_t>(host.port_of(id));
      if (!host.is_own || port != locators.metatraffic_unicast[0].port)
        all.push_back(host.first.with_port(port));
    }
  }
  return all;
}

/// A block of ports that no other test process has, above the usual domains and below the ephemeral ports.
/// Its first port stays bound as the claim on it.
inline PortMapping private_ports() {
  static const std::uint16_t base = [] {
    const int claim = ::socket(AF_INET, SOCK_DGRAM, 0);
    for (std::uint16_t port = 31000; port < 32700; port += 100) {
      const auto address = asio_endpoint(Locator::udp_v4(loopback_address, port));
      if (::bind(claim, address.data(), sizeof(sockaddr_in)) == 0) return port;
    }
    throw std::runtime_error{"no block of ports is free"};
  }();
  return {.port_base = base, .domain_gain = 100};
}

/// What a kernel grants a socket unless its limits were raised.
inline constexpr int stock_buffer_size = 212992;

/// `options`, with buffers no larger than a stock kernel's if `is_stock`.
inline UdpOptions on_kernel(bool is_stock, UdpOptions options) {
  for (int* size : {&options.receive_buffer_size, &options.send_buffer_size})
    *size = is_stock ? std::min(*size, stock_buffer_size) : *size;
  return options;
}

/// Keeps what is logged during its life.
struct UdpLog {
  UdpLog() {
    set_log_level(LogLevel::info);
    set_log_handler([this](LogLevel level, std::string_view line) { lines.emplace_back(level, line); });
  }
  UdpLog(const UdpLog&) = delete;
  UdpLog& operator=(const UdpLog&) = delete;

  ~UdpLog() {
    set_log_handler(nullptr);
    set_log_level(LogLevel::warning);
  }

  std::ptrdiff_t count(LogLevel level, std::string_view text) const {
    return std::count_if(lines.begin(), lines.end(), [&](const auto& line) {
      return line.first == level && line.second.find(text) != std::string::npos;
    });
  }

  std::vector<std::pair<LogLevel, std::string>> lines;
};

/// False if it takes more than five seconds.
template <class Predicate>
bool run_until(boost::asio::io_context& io, Predicate done) {
  const Instant end = Udp::now() + std::chrono::seconds{5};
  io.restart();
  while (!done() && io.run_one_until(end) != 0) {
  }
  return done();
}

/// Runs `body` in a child process, and returns whether it returned true there.
template <class Body>
bool holds_in_child(Body body) {
  const pid_t child = ::fork();
  if (child == 0) ::_exit(body() ? 0 : 1);
  int status = -1;
  return ::waitpid(child, &status, 0) == child && status == 0;
}

/// Distinct datagrams in consecutive slots, as the participant lays them out.
class Batch {
 public:
  void add(Locator destination, std::size_t size) {
    const std::size_t number = datagrams_.size();
    const ByteSpan slot{&memory_.at(number * Udp::max_datagram_size), size};
    for (std::size_t index = 0; index < size; ++index) {
      slot[index] = static_cast<std::uint8_t>(index == 1 ? number >> 8U : number + index);
    }
    datagrams_.push_back({destination, slot});
  }

  std::span<const OutgoingDatagram> datagrams() const { return datagrams_; }

  std::vector<Bytes> sent_to(std::optional<Locator> destination) const {
    std::vector<Bytes> chosen;
    for (const auto& [to, bytes] : datagrams_) {
      if (!destination || to == destination) chosen.emplace_back(bytes.begin(), bytes.end());
    }
    return chosen;
  }

  std::vector<Bytes> payloads() const { return sent_to(std::nullopt); }

 private:
  Bytes memory_ = Bytes(512 * Udp::max_datagram_size);
  std::vector<OutgoingDatagram> datagrams_;
};

}  // namespace rtpskit::test
