// The congestion layer alone, without a writer or a network.

#include <rtpskit/congestion/change_window.hpp>
#include <rtpskit/congestion/congestion_controller.hpp>
#include <rtpskit/congestion/token_bucket.hpp>
#include "script.hpp"

namespace {

constexpr Instant start{1h};

struct OwnPath {
  Path own_path;
  RttEstimator& rtt = own_path.rtt;
};

/// What is in flight to a reader of that implementation, once an RTT of 10 ms has been measured.
struct MeasuredPath : OwnPath, InFlightTracker {
  explicit MeasuredPath(const Personality& as = personality::rtpskit)
      : OwnPath{Path{quirks_of(as)}}, InFlightTracker{own_path} {
    request_at({1, 0}, start - 1s);
    resolve_by_position({1, 0}, Extent::complete, start - 990ms);
  }

  void request_at(StreamPosition position, Instant time) {
    on_sent(100);
    on_new_data(time);
    on_ack_request(position, time);
  }
};

/// A window that the writer keeps full, on a path whose minimum RTT is 10 ms.
struct BusyWindow {
  BusyWindow() { rtt.add_sample(10ms, true, now); }

  /// Returns the size after a round trip of that length, in which a run of so many bytes was lost.
  std::size_t round(Duration length, std::size_t lost = 0) {
    rtt.end_round();
    now += length;
    rtt.add_sample(length, true, now);
    if (lost > 0) window.on_loss(lost, false, false);
    window.on_window_limited();
    window.end_round(rtt, now);
    return window.size();
  }

  Instant now = start;
  RttEstimator rtt;
  CongestionWindow window{std::size_t{1} << 30U};
};

/// A controller, and the stream of 1,000-byte changes that a writer would tell it of.
struct ControlledStream {
  /// Sends all that is allowed, with the requests that the controller wants. Returns how many changes.
  std::size_t send_all(Instant now) {
    controller.begin_sending(state, 1400, now);
    std::size_t sent = 0;
    for (; controller.allowance(now) > 0; ++sent) {
      ++state.unsent.number;
      controller.on_sent(1000, now);
      controller.on_new_data(now);
      if (!controller.wants_ack(state, false)) continue;
      controller.on_ack_request(state.unsent, now);
      ++requests;
    }
    return sent;
  }

  void acknack(const SequenceNumberSet& missing, Instant now) {
    controller.on_acknack(missing, state, now);
    state.acknowledged = missing.base() - 1;
  }

  CongestionController controller{quirks::own, {}};
  StreamState state{{}, {1, 0}, true};
  std::size_t requests = 0;
};

}  // namespace

TEST_CASE("an RTT sample that is only an upper bound cannot raise the estimate") {
  RttEstimator rtt;
  rtt.add_sample(10ms, true, start);
  rtt.add_sample(50ms, false, start);
  CHECK(rtt.smoothed() == 10ms);
  rtt.add_sample(18ms, true, start);
  CHECK(rtt.smoothed() == 11ms);
  CHECK(rtt.min() == 10ms);
  CHECK(rtt.timeout() == 17ms);
}

TEST_CASE("the ACKNACK that ends an outage hardly moves the RTT") {
  RttEstimator rtt;
  rtt.add_sample(10ms, true, start);
  rtt.add_sample(60s, true, start);
  CHECK(rtt.smoothed() < 40ms);
}

TEST_CASE_METHOD(BusyWindow, "the window grows by half in slow start, and shrinks at a queue") {
  const std::size_t first = window.size();
  const std::size_t grown = round(10ms);
  CHECK(grown >= first * 3 / 2);
  const std::size_t shrunk = round(40ms);
  CHECK(shrunk < grown * 3 / 4);
  // The next round still shows the old queue.
  CHECK(round(40ms) == shrunk);
}

TEST_CASE_METHOD(BusyWindow, "a window that the writer does not fill keeps its size") {
  const std::size_t first = window.size();
  window.end_round(rtt, now);
  CHECK(window.size() == first);
}

TEST_CASE_METHOD(BusyWindow, "random loss does not shrink the window, and recurring overflows do") {
  std::size_t size = window.size();
  for (int i = 0; i < 3; ++i) {
    const std::size_t before = std::exchange(size, round(10ms, 1400));
    CHECK(size > before);
  }
  size = round(10ms, 20'000);
  CHECK(round(10ms, 20'000) <= size * 7 / 10);
}

TEST_CASE_METHOD(BusyWindow, "the window grows only slowly near the size at which a buffer overflowed") {
  const std::size_t overflowed = round(10ms, 20'000);
  round(10ms, 20'000);
  while (round(10ms) < overflowed * 3 / 4) {
  }
  const std::size_t near = window.size();
  const std::size_t grown = round(10ms);
  CHECK(grown > near);
  CHECK(grown < near + near / 50);
}

TEST_CASE_METHOD(BusyWindow, "a minimum RTT that has not recurred for 5 s is measured again") {
  while (round(30ms) > CongestionWindow::min_size && now < start + 10s) {
  }
  while (now < start + 6s) round(30ms);
  CHECK(rtt.min() == 30ms);
  CHECK(window.size() > CongestionWindow::min_size);
}

TEST_CASE_METHOD(BusyWindow, "ACK aggregation is not taken for a queue") {
  const std::size_t first = window.size();
  window.on_ack_aggregation();
  CHECK(round(100ms) > first);
}

TEST_CASE_METHOD(MeasuredPath, "an ACKNACK resolves the requests up to the position that it shows") {
  for (const std::uint64_t number : {2U, 3U, 4U}) request_at({number, 0}, start);
  CHECK(resolve_by_position({3, 0}, Extent::exact, start + 12ms));
  CHECK(bytes_in_flight() == 100);
  CHECK_FALSE(resolve_by_position({3, 0}, Extent::exact, start + 13ms));
}

TEST_CASE("an answer that comes seconds after the first of many HEARTBEATs sets no minimum RTT") {
  Path path{quirks::own};
  InFlightTracker tracker{path};
  for (const Duration time : {0s, 1s, 2s, 3s}) tracker.on_ack_request({1, 0}, start + time);
  CHECK(tracker.resolve_by_position({1, 0}, InFlightTracker::Extent::complete, start + 3010ms));
  CHECK(path.rtt.min() == infinite);
}

TEST_CASE_METHOD(MeasuredPath, "any ACKNACK resolves a request that is long overdue") {
  request_at({2, 0}, start);
  resolve_overdue(start + 100ms);
  CHECK(awaits_acknack());
  resolve_overdue(start + 300ms);
  CHECK_FALSE(awaits_acknack());
}

TEST_CASE_METHOD(MeasuredPath, "a retransmission is in flight until the request behind it is resolved") {
  on_retransmission({1});
  request_at({2, 0}, start);
  CHECK(is_retransmitting({1}));
  resolve_by_position({2, 0}, Extent::exact, start + 10ms);
  CHECK_FALSE(is_retransmitting({1}));
}

TEST_CASE("two answers at one instant count twice only from a reader that answers each HEARTBEAT") {
  const Personality as = GENERATE(personality::rtpskit, personality::connext);
  MeasuredPath path{as};
  for (const Duration time : {0ms, 1ms}) path.request_at({1, 0}, start + time);
  for (int answer = 0; answer < 2; ++answer) path.resolve_by_time({1, 0}, start + 11ms);
  CHECK(path.awaits_acknack() == !as.is_rtpskit);
}

TEST_CASE("an answer that was held back stands for every HEARTBEAT that is a round trip old") {
  const Personality as = GENERATE(personality::cyclone_11, personality::connext);
  MeasuredPath path{as};
  for (const Duration time : {0ms, 1ms}) path.request_at({1, 0}, start + time);
  path.resolve_by_time({1, 0}, start + 11ms);
  CHECK(path.awaits_acknack() == (as.vendor != VendorId::cyclone_dds));
}

TEST_CASE("an answer that a timer sends is timed from the first HEARTBEAT") {
  const Personality as = GENERATE(personality::fast_dds_3, personality::connext);
  MeasuredPath path{as};
  path.request_at({2, 0}, start);
  path.request_at({3, 0}, start + 3ms);
  path.resolve_by_position({3, 0}, InFlightTracker::Extent::complete, start + 10ms);
  CHECK(path.rtt.min() == (as.vendor == VendorId::fast_dds ? 10ms : 7ms));
}

TEST_CASE_METHOD(MeasuredPath, "the pacer spreads a window over most of its round trip") {
  Pacer pacer;
  Instant now = start;
  for (std::size_t sent = 0; sent < own_path.window.size(); sent += 1024) {
    now = std::max(now, pacer.next_send_time());
    pacer.on_sent(1024, rtt, own_path.window, own_path.quirks, now);
  }
  CHECK(now > start + 4ms);
  CHECK(now < start + 8ms);
}

TEST_CASE_METHOD(ControlledStream, "the controller allows one window, with four requests in it") {
  CHECK(send_all(start) == 66);
  // The very first change draws one more, which gives an early RTT sample.
  CHECK(requests == 5);
  CHECK(send_all(start + 1s) == 0);
  acknack(set_of(67), start + 1s);
  CHECK(send_all(start + 1s) > 0);
}

TEST_CASE_METHOD(ControlledStream, "a NACK for what was sent after the answered request shows no loss yet") {
  controller.on_interruption({100});
  send_all(start);
  acknack(set_of(5, {5, 17}), start + 1ms);
  CHECK_FALSE(controller.is_in_flight({5}));
  CHECK(controller.is_in_flight({60}));
}

TEST_CASE_METHOD(ControlledStream, "probes back off, up to a third of the heartbeat period") {
  send_all(start);
  acknack(set_of(67), start + 1ms);
  send_all(start + 1ms);
  const Duration first = controller.probe_time(state, 90ms) - (start + 1ms);
  controller.on_probe();
  CHECK(controller.probe_time(state, 90ms) - (start + 1ms) == 2 * first);
  for (int i = 0; i < 20; ++i) controller.on_probe();
  CHECK(controller.probe_time(state, 90ms) == start + 31ms);
  state.is_stalled = true;
  CHECK(controller.probe_time(state, 90ms) == never);
}

TEST_CASE_METHOD(ControlledStream, "nothing is sent far past a hole") {
  send_all(start);
  CHECK(controller.admits({10'000}, state.acknowledged));
  acknack(set_of(5, {5}), start + 1ms);
  CHECK(controller.admits({500}, state.acknowledged));
  CHECK_FALSE(controller.admits({600}, state.acknowledged));
}

TEST_CASE("an answer on one stream clears the path for another, unless its DSCP may have let it overtake") {
  struct Owner final : FlowOwner {
    void wake() override {}
  } owner;
  const std::int32_t priority = GENERATE(0, 46);
  Path path;
  CongestionController bulk{quirks::own, {&owner, 0}, &path};
  CongestionController control{quirks::own, {&owner, priority}, &path};
  bulk.on_sent(10'000, start);
  control.on_sent(100, start);
  control.on_new_data(start);
  control.on_ack_request({2, 0}, start);
  control.on_acknack(set_of(2), {{}, {2, 0}, true}, start + 1ms);
  CHECK(path.bytes_in_flight() == (priority == 0 ? 0 : 10'100));
  CHECK(control.in_flight().bytes_in_flight() == 0);
}

TEST_CASE("a window of changes opens again at each ACKNACK") {
  ChangeWindow window{quirks::own, {2}};
  for (int i = 0; i < 2; ++i) {
    CHECK(window.admits({}, {}));
    window.on_change_sent();
  }
  CHECK_FALSE(window.admits({}, {}));
  window.on_acknack();
  CHECK(window.admits({}, {}));
}

TEST_CASE("the token bucket allows a burst, and then waits until it is half full") {
  TokenBucket bucket;
  const std::size_t burst = bucket.allowance(start);
  CHECK(burst == 64 * 1024);
  bucket.on_sent(burst, start);
  CHECK(bucket.allowance(start) == 0);
  CHECK(bucket.allowance(bucket.half_full_at(start)) == burst / 2);
}
