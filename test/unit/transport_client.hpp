#pragma once

#include <functional>
#include <rtpskit/transport/transport.hpp>
#include <utility>
#include <vector>

namespace rtpskit::test {

using namespace rtpskit::detail;

using Bytes = std::vector<std::uint8_t>;

/// Drives a transport as the participant does, and keeps what arrives.
template <class Transport>
struct FakeClient final : TransportClient {
  struct Received {
    Locator source;
    Bytes bytes;
    bool multicast;
    Instant time;
  };

  explicit FakeClient(Transport moved) : transport{std::move(moved)} { transport.attach(*this); }
  FakeClient(const FakeClient&) = delete;
  FakeClient& operator=(const FakeClient&) = delete;
  ~FakeClient() { transport.detach(); }

  void receive(const IncomingDatagram& datagram) override {
    received.push_back({datagram.source,
                        {datagram.bytes.begin(), datagram.bytes.end()},
                        datagram.multicast,
                        transport.now()});
    if (on_receive) on_receive(datagram);
  }

  Instant poll() override {
    ++polls;
    const bool more = transport.receive();
    if (transport.now() >= deadline) deadline = never;
    if (on_poll) on_poll();
    const Instant next = more ? transport.now() : deadline;
    transport.wake_at(next);
    return next;
  }

  void on_new_locators() override { ++moves; }

  void wake_at(Instant time) { transport.wake_at(deadline = time); }

  std::size_t send(Locator destination, const Bytes& bytes) {
    const OutgoingDatagram datagram{destination, bytes};
    return transport.send({&datagram, 1});
  }

  Locator user() { return transport.locators().default_unicast.front(); }
  Locator metatraffic() { return transport.locators().metatraffic_unicast.front(); }

  std::vector<Bytes> payloads() const {
    std::vector<Bytes> all;
    all.reserve(received.size());
    for (const Received& one : received) all.push_back(one.bytes);
    return all;
  }

  Transport transport;
  std::vector<Received> received;
  std::function<void(const IncomingDatagram&)> on_receive;
  std::function<void()> on_poll;
  Instant deadline = never;
  int polls = 0;
  int moves = 0;
};

}  // namespace rtpskit::test
