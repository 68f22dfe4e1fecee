// The limit: full datagrams with no protocol, so no repair and no flow control.

#include <arpa/inet.h>
#include <netinet/udp.h>
#include <sys/socket.h>
#include <array>
#include <system_error>
#include <thread>
#include "rival.hpp"

namespace perf {
namespace {

constexpr std::uint16_t port = 7399;
constexpr std::size_t datagram_size = 1472;
constexpr std::size_t segments = 65507 / datagram_size;
constexpr std::size_t buffer_size = 65536;
constexpr unsigned batch_size = 8;

int checked(int result, const char* what) {
  if (result < 0) throw std::system_error{errno, std::generic_category(), what};
  return result;
}

template <class Value>
void set_option(int socket, int level, int name, Value value) {
  checked(::setsockopt(socket, level, name, &value, sizeof value), "setsockopt");
}

int open_socket(const RivalSettings& settings) {
  const int socket = checked(::socket(AF_INET, SOCK_DGRAM, 0), "socket");
  const auto attach = [&](auto call, const std::string& host) {
    const sockaddr_in address{AF_INET, htons(port), {::inet_addr(host.c_str())}, {}};
    checked(call(socket, reinterpret_cast<const sockaddr*>(&address), sizeof address), host.c_str());
  };
  attach(::bind, settings.address);
  attach(::connect, settings.peer);
  set_option(socket, SOL_SOCKET, SO_RCVBUF, 4 << 20);
  set_option(socket, SOL_SOCKET, SO_SNDBUF, 4 << 20);
  set_option(socket, SOL_SOCKET, SO_RCVTIMEO, timeval{0, 100'000});
  return socket;
}

class Batch {
 public:
  explicit Batch(std::size_t length) {
    for (std::size_t index = 0; index < batch_size; ++index) {
      vectors_[index] = {&bytes_[index * buffer_size], length};
      messages[index].msg_hdr.msg_iov = &vectors_[index];
      messages[index].msg_hdr.msg_iovlen = 1;
    }
  }

  std::array<mmsghdr, batch_size> messages{};

 private:
  std::vector<std::uint8_t> bytes_ = std::vector<std::uint8_t>(batch_size * buffer_size, 0xee);
  std::array<iovec, batch_size> vectors_{};
};

bool is_before(Clock::time_point end) { return !interrupted && Clock::now() < end; }

void publish(int socket, const Window& window) {
  set_option(socket, SOL_UDP, UDP_SEGMENT, int{datagram_size});
  Batch batch{segments * datagram_size};
  while (is_before(window.end)) {
    if (::sendmmsg(socket, batch.messages.data(), batch_size, 0) < 0 && errno != ECONNREFUSED &&
        errno != EINTR)
      checked(-1, "sendmmsg");
  }
}

void publish_unbatched(int socket, const Window& window, std::size_t size) {
  const std::vector<std::uint8_t> sample(size, 0xee);
  while (is_before(window.end)) {
    if (::send(socket, sample.data(), size, 0) < 0 && errno != ECONNREFUSED && errno != EINTR)
      checked(-1, "send");
  }
}

/// The bytes count as samples of the given size, packed with no header.
void subscribe(int socket, const Window& window, std::size_t size) {
  set_option(socket, SOL_UDP, UDP_GRO, 1);
  Batch batch{buffer_size};
  const auto receive_until = [&](Clock::time_point end) {
    double bytes = 0;
    while (is_before(end)) {
      const int count = ::recvmmsg(socket, batch.messages.data(), batch_size, MSG_WAITFORONE, nullptr);
      for (int index = 0; index < count; ++index)
        bytes += batch.messages[static_cast<std::size_t>(index)].msg_len;
    }
    return bytes;
  };
  receive_until(window.start);
  const auto start = Clock::now();
  const double bytes = receive_until(window.end);
  const double rate = bytes / Seconds{Clock::now() - start}.count();
  say(fmt::format(R"({{"samples_per_s": {:.1f}, "mb_per_s": {:.6f}}})", rate / static_cast<double>(size),
                  rate / 1e6));
}

/// False if nothing came before `end`.
bool receive(int socket, std::span<std::uint8_t> sample, bool spin, Clock::time_point end) {
  while (::recv(socket, sample.data(), sample.size(), spin ? MSG_DONTWAIT : 0) < 0) {
    if (!is_before(end)) return false;
  }
  return true;
}

void ping(int socket, const Window& window, const RivalSettings& settings) {
  std::vector<std::uint8_t> sample(settings.size);
  Latencies round_trips;
  while (is_before(window.end)) {
    const auto asked = Clock::now();
    ::send(socket, sample.data(), sample.size(), 0);
    if (receive(socket, sample, settings.spin, asked + 1s) && window.contains(asked))
      round_trips.add(Clock::now() - asked);
  }
  say(fmt::format(R"({{"round_trips": {}, {}}})", round_trips.size(), round_trips.report("rtt")));
}

void pong(int socket, const Window& window, const RivalSettings& settings) {
  std::vector<std::uint8_t> sample(settings.size);
  while (receive(socket, sample, settings.spin, window.end)) ::send(socket, sample.data(), sample.size(), 0);
}

}  // namespace

void run_rival(const RivalSettings& settings) {
  if (settings.peer.empty()) throw std::invalid_argument{"--peer is required"};
  const int socket = open_socket(settings);
  const Window window = begin_run(settings, [] { std::this_thread::sleep_for(1ms); });
  if (settings.mode == "pub" && settings.unbatched) publish_unbatched(socket, window, settings.size);
  if (settings.mode == "pub" && !settings.unbatched) publish(socket, window);
  if (settings.mode == "sub") subscribe(socket, window, settings.size);
  if (settings.mode == "ping") ping(socket, window, settings);
  if (settings.mode == "pong") pong(socket, window, settings);
}

}  // namespace perf
