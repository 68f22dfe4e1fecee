#pragma once

#include <fstream>
#include <rtpskit/transport/simulated/network.hpp>

namespace simulator {

/// Writes datagrams to a pcap file, as raw IPv4 without checksums.
class Capture {
 public:
  explicit Capture(const std::string& path) : file_{path, std::ios::binary} {
    if (!file_) throw std::runtime_error{"cannot write " + path};
    constexpr std::uint32_t with_nanoseconds = 0xa1b23c4d;
    constexpr std::uint32_t version = 0x0002'0004;
    constexpr std::uint32_t raw_ip = 101;
    put({with_nanoseconds, version, 0, 0, 0xffff, raw_ip});
  }

  void add(const rtpskit::SimulatedDatagram& datagram) {
    const auto time = static_cast<std::size_t>(datagram.time.time_since_epoch().count() % 1'000'000'000);
    const auto seconds = static_cast<std::size_t>(datagram.time.time_since_epoch() / std::chrono::seconds{1});
    const std::size_t udp_size = 8 + datagram.bytes.size();
    const std::size_t ip_size = 20 + udp_size;
    put({seconds, time, ip_size, ip_size});
    constexpr std::uint32_t ttl_and_udp = 0x4011'0000;
    put({0x4500'0000 | ip_size, 0, ttl_and_udp});
    put_bytes(datagram.source.ip_v4());
    put_bytes(datagram.destination.ip_v4());
    put({std::size_t{datagram.source.port} << 16U | datagram.destination.port, udp_size << 16U});
    put_bytes(datagram.bytes);
    // The run that is worth a capture may be one that crashes.
    if (!file_.flush()) throw std::runtime_error{"cannot write the capture"};
  }

 private:
  void put(std::initializer_list<std::size_t> words) {
    for (const std::size_t word : words) {
      for (const unsigned shift : {24U, 16U, 8U, 0U}) file_.put(static_cast<char>(word >> shift));
    }
  }

  void put_bytes(std::span<const std::uint8_t> bytes) {
    file_.write(reinterpret_cast<const char*>(bytes.data()), static_cast<std::streamsize>(bytes.size()));
  }

  std::ofstream file_;
};

}  // namespace simulator
