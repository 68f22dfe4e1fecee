#include <rtpskit/transport/simulated.hpp>
#include "catch.hpp"
#include "transport_client.hpp"

using namespace rtpskit;
using namespace rtpskit::detail;
using namespace std::chrono_literals;
using test::Bytes;
using Client = test::FakeClient<Simulated>;

namespace {

struct TwoHosts {
  SimulatedNetwork network;
  Client a{Simulated{network}};
  Client b{Simulated{network}};
};

/// The order in which the numbers 0 to 199 arrive.
Bytes arrivals(std::uint64_t seed, const Faults& faults) {
  SimulatedNetwork network{seed};
  Client a{Simulated{network}};
  Client b{Simulated{network}};
  network.set_faults(faults);
  for (std::uint8_t number = 0; number < 200; ++number) a.send(b.user(), {number});
  network.run_for(1s);
  Bytes order;
  for (const auto& one : b.received) order.push_back(one.bytes[0]);
  return order;
}

}  // namespace

TEST_CASE_METHOD(TwoHosts, "a simulated datagram arrives after the delay") {
  CHECK(a.metatraffic() == Locator::udp_v4({10, 0, 0, 1}, 7410));
  CHECK(b.user() == Locator::udp_v4({10, 0, 0, 2}, 7411));
  network.set_faults({.delay = 5ms});
  const Instant start = network.now();
  a.send(b.user(), {1, 2});
  CHECK(!network.run_until([&] { return !b.received.empty(); }, 4ms));
  CHECK(network.now() == start + 4ms);
  REQUIRE(network.run_until([&] { return !b.received.empty(); }, 1s));
  CHECK(network.now() == start + 5ms);
  CHECK(b.received[0].bytes == Bytes{1, 2});
  CHECK(b.received[0].source == a.user());
}

TEST_CASE_METHOD(TwoHosts, "simulated multicast reaches the domain's members only") {
  Client other_domain{Simulated{network, {.domain = 1}}};
  Client deaf{Simulated{network, {.multicast = false, .peers = {b.transport.host()}, .probed_ids = 1}}};
  a.send(a.transport.locators().announce_to[0], {1});
  CHECK(deaf.transport.locators().announce_to.empty());
  REQUIRE(deaf.transport.probed_hosts().size() == 1);
  deaf.send(deaf.transport.probed_hosts()[0].first, {2});
  network.run_for(1s);
  REQUIRE(b.payloads() == std::vector<Bytes>{{1}, {2}});
  CHECK(b.received[0].multicast);
  CHECK(!b.received[1].multicast);
  CHECK(other_domain.received.empty());
  CHECK(deaf.received.empty());
}

TEST_CASE_METHOD(TwoHosts, "simulated user multicast reaches those who have joined, and counts once") {
  Client late{Simulated{network}};
  Client other_domain{Simulated{network, {.domain = 1}}};
  Client deaf{Simulated{network, {.multicast = false}}};
  const Locator group = Locator::udp_v4(default_multicast_group, 7401);
  CHECK(a.transport.user_multicast() == group);
  CHECK(!deaf.transport.user_multicast());
  for (Client* client : {&a, &b, &b, &other_domain, &deaf}) client->transport.join_user_multicast();
  CHECK(b.transport.locators().default_multicast.empty());
  late.on_receive = [&](const IncomingDatagram&) { late.transport.join_user_multicast(); };

  a.send(group, {1, 1});
  a.send(late.user(), {2});
  network.run_for(1s);
  a.send(group, {3, 3});
  network.run_for(1s);
  REQUIRE(b.payloads() == std::vector<Bytes>{{1, 1}, {3, 3}});
  CHECK(b.received[0].multicast);
  CHECK(a.payloads() == b.payloads());
  CHECK(late.payloads() == std::vector<Bytes>{{2}, {3, 3}});
  CHECK(other_domain.received.empty());
  CHECK(deaf.received.empty());

  CHECK(network.totals().datagrams == 3);
  CHECK(network.totals().bytes == 5);
  CHECK(network.totals().multicast_datagrams == 2);
  CHECK(network.totals().multicast_bytes == 4);
  network.reset_totals();
  CHECK(network.totals().bytes == 0);
}

TEST_CASE("simulated faults follow from the seed") {
  const Faults all{.loss = 0.2, .jitter = 1ms, .duplication = 0.1, .reordering = 0.1};
  CHECK(arrivals(7, all) == arrivals(7, all));
  CHECK(arrivals(7, all) != arrivals(8, all));
  CHECK(std::ranges::is_sorted(arrivals(7, {})));
  CHECK(!std::ranges::is_sorted(arrivals(7, {.jitter = 1ms})));
  CHECK(!std::ranges::is_sorted(arrivals(7, {.reordering = 0.1})));
  CHECK(arrivals(7, {.duplication = 1}).size() == 400);
  const std::size_t survivors = arrivals(7, {.loss = 0.25}).size();
  CHECK((survivors > 125 && survivors < 175));
  CHECK_THROWS_AS(arrivals(7, {.loss = 10}), std::invalid_argument);
}

TEST_CASE("simulated losses can come in bursts") {
  const auto longest_loss = [](const Bytes& order) {
    int longest = 0;
    for (std::size_t i = 1; i < order.size(); ++i) longest = std::max(longest, order[i] - order[i - 1] - 1);
    return longest;
  };
  CHECK(longest_loss(arrivals(7, {.loss = 0.05})) < 4);
  CHECK(longest_loss(arrivals(7, {.loss = 0.05, .burst = 0.9})) > 8);
  CHECK(arrivals(7, {.burst = 1}).size() == 200);
}

TEST_CASE_METHOD(TwoHosts, "a simulated socket that fills takes part of a batch, and the host is polled") {
  network.set_faults({.refusal = 0.1});
  const Bytes bytes{1};
  const std::vector<OutgoingDatagram> batch(200, {b.user(), bytes});
  const std::size_t taken = a.transport.send(batch);
  CHECK((taken > 0 && taken < batch.size()));
  network.run_for(1s);
  CHECK(b.received.size() == taken);
  CHECK(a.polls == 1);
}

TEST_CASE_METHOD(TwoHosts, "the arrival tap sees each copy where it arrives") {
  std::vector<Ipv4Address> hosts;
  network.set_arrival_tap([&](Ipv4Address host, const SimulatedDatagram&) { hosts.push_back(host); });
  network.set_faults({.duplication = 1});
  network.partition_one_way(b.transport.host(), a.transport.host());
  a.send(b.user(), {1});
  b.send(a.user(), {2});
  network.run_for(1s);
  CHECK(hosts == std::vector{b.transport.host(), b.transport.host()});
}

TEST_CASE_METHOD(TwoHosts, "a simulated host reaches itself whatever the faults") {
  network.set_faults({.loss = 1, .duplication = 1});
  a.send(a.transport.locators().self, {1});
  network.run_for(1ms);
  CHECK(a.received.size() == 1);
}

TEST_CASE_METHOD(TwoHosts, "simulated partitions cut one way or both") {
  const auto exchange = [&](std::uint8_t mark) {
    a.send(b.user(), {mark});
    b.send(a.user(), {mark});
    network.run_for(1ms);
  };
  network.partition_one_way(a.transport.host(), b.transport.host());
  exchange(1);
  network.partition(a.transport.host(), b.transport.host());
  exchange(2);
  network.heal(b.transport.host(), a.transport.host());
  exchange(3);
  CHECK(a.payloads() == std::vector<Bytes>{{1}, {3}});
  CHECK(b.payloads() == std::vector<Bytes>{{3}});
}

TEST_CASE_METHOD(TwoHosts, "a simulated wake-up replaces the earlier one") {
  a.wake_at(network.now() + 1s);
  a.wake_at(network.now() + 2s);
  network.run_for(1999ms);
  CHECK(a.polls == 0);
  network.run_for(1ms);
  CHECK(a.polls == 1);
  a.wake_at(long_ago);
  CHECK(a.polls == 1);
  network.run_for(0s);
  CHECK(a.polls == 2);
}

TEST_CASE_METHOD(TwoHosts, "a killed host is silent, and reboots on its old ports") {
  network.kill(a.transport.host());
  Client rebooted{Simulated{network, {.address = a.transport.host()}}};
  Client neighbour{Simulated{network, {.address = a.transport.host()}}};
  a.wake_at(long_ago);
  a.send(b.user(), {1});
  b.send(a.user(), {2});
  network.run_for(1s);
  CHECK(a.polls == 0);
  CHECK(b.received.empty());
  CHECK(rebooted.payloads() == std::vector<Bytes>{{2}});
  CHECK(rebooted.transport.unique_id() != a.transport.unique_id());
  CHECK(neighbour.user().port == 7413);
}

TEST_CASE_METHOD(TwoHosts, "a paused host catches up when it resumes") {
  network.pause(b.transport.host());
  for (int count = 0; count < 40; ++count) a.send(b.user(), {1});
  network.run_for(1s);
  CHECK(b.polls == 0);
  network.resume(b.transport.host());
  network.run_for(0s);
  CHECK(b.received.size() == 40);
}

TEST_CASE_METHOD(TwoHosts, "a host that refused to send is polled when it can") {
  network.refuse_sends(a.transport.host(), 10ms);
  CHECK(a.send(b.user(), {1}) == 0);
  a.wake_at(never);
  network.run_for(9ms);
  CHECK(a.polls == 0);
  network.run_for(1s);
  CHECK(a.polls == 1);
  CHECK(a.send(b.user(), {1}) == 1);
}

TEST_CASE_METHOD(TwoHosts, "the tap sees, the filter drops, and injection passes both") {
  std::vector<Locator> seen;
  network.set_tap([&](const SimulatedDatagram& datagram) { seen.push_back(datagram.destination); });
  network.set_filter([](const SimulatedDatagram& datagram) { return datagram.bytes[0] != 1; });
  a.send(b.user(), {1});
  a.send(b.metatraffic(), {2});
  network.inject(Locator::udp_v4({10, 9, 9, 9}, 1), b.user(), Bytes{1, 1});
  network.run_for(1s);
  CHECK(seen == std::vector{b.user(), b.metatraffic()});
  CHECK(b.payloads() == std::vector<Bytes>{{2}, {1, 1}});
}

TEST_CASE_METHOD(TwoHosts, "a simulated wall clock steps alone, or is absent") {
  network.step_wall_clock(a.transport.host(), -1h);
  CHECK(a.transport.wall_time().value_or(Timestamp{}) + 1h == b.transport.wall_time());
  CHECK(a.transport.now() == b.transport.now());
  CHECK(!Simulated(network, {.wall_clock = false}).wall_time());
}

TEST_CASE_METHOD(TwoHosts, "the simulation goes on after a callback throws") {
  b.on_receive = [](const IncomingDatagram&) { throw std::runtime_error{"from a callback"}; };
  a.send(b.user(), {1});
  a.send(b.user(), {2});
  CHECK_THROWS(network.run_for(1s));
  b.on_receive = nullptr;
  network.run_for(1s);
  CHECK(b.payloads() == std::vector<Bytes>{{1}, {2}});
}

TEST_CASE_METHOD(TwoHosts, "simulated operations complete in turn, from the run") {
  WaitList list;
  int stock = 1;
  std::vector<int> results;
  const auto take = [&] {
    a.transport.async_retry<int>(
        list,
        [&]() -> std::optional<Result<int>> { return stock > 0 ? std::optional{stock--} : std::nullopt; },
        [&](Result<int> result) { results.push_back(result ? *result : -1); });
  };
  for (int count = 0; count < 4; ++count) take();
  stock = 2;
  list.retry_all();
  list.cancel_all();
  CHECK(results.empty());
  network.run_for(0s);
  CHECK(results == std::vector{1, 2, 1, -1});
  take();  // Still waiting when everything is destroyed.
}

TEST_CASE("simulated set-up errors name their cause") {
  SimulatedNetwork network;
  CHECK_THROWS_AS(Simulated(network, {.domain = 233}), std::invalid_argument);
  CHECK_THROWS_WITH(Simulated::raise(Error::out_of_memory, "po\nses"), "po?ses: out of memory");
}

TEST_CASE("a simulated socket drops what its buffer has no room for, and leaves the other socket alone") {
  SimulatedNetwork network;
  Client a{Simulated{network}};
  Client b{Simulated{network, {.receive_buffer_size = 2000}}};
  for (std::uint8_t number = 1; number <= 3; ++number) a.send(b.user(), {number});
  a.send(b.metatraffic(), {4});
  b.transport.sleep_for(1s);
  CHECK(b.received.empty());
  a.send(b.user(), {5});
  network.run_for(1s);
  CHECK(b.payloads() == std::vector<Bytes>{{1}, {2}, {4}, {5}});
}

TEST_CASE("a simulated transport can read in the order of the UDP transport") {
  SimulatedNetwork network;
  Client a{Simulated{network}};
  Client b{Simulated{network, {.reads_like_udp = true}}};
  a.send(b.metatraffic(), {1});
  a.send(b.user(), {2});
  b.transport.sleep_for(1ms);
  network.run_for(0s);
  CHECK(b.payloads() == std::vector<Bytes>{{2}, {1}});

  const Duration sleep = GENERATE(9ms, 10ms);
  std::vector<std::size_t> read_at_poll;
  b.on_poll = [&] { read_at_poll.push_back(b.received.size() - 2); };
  a.send(b.user(), {3});
  b.wake_at(network.now());
  b.transport.sleep_for(sleep);
  network.run_for(0s);
  CHECK(read_at_poll == (sleep < 10ms ? std::vector<std::size_t>{0, 1} : std::vector<std::size_t>{1}));
}

TEST_CASE("a simulated host is up while a transport is open there") {
  SimulatedNetwork network;
  const Ipv4Address host{10, 0, 0, 1};
  CHECK(!network.is_up(host));
  std::optional<Simulated> transport{std::in_place, network};
  CHECK(network.is_up(host));
  transport.reset();
  CHECK(!network.is_up(host));
}
