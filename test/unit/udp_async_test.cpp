#include <boost/asio/bind_cancellation_slot.hpp>
#include <boost/asio/bind_executor.hpp>
#include <boost/asio/co_spawn.hpp>
#include <boost/asio/deferred.hpp>
#include <boost/asio/detached.hpp>
#include <boost/asio/use_awaitable.hpp>
#include <boost/asio/use_future.hpp>
#include <rtpskit/transport/udp.hpp>
#include "catch.hpp"
#include "udp_support.hpp"

using namespace rtpskit;
using namespace rtpskit::detail;
using namespace rtpskit::test;
using namespace std::chrono_literals;
namespace asio = boost::asio;

namespace {

/// Stands for an endpoint: it hands out numbers while it has stock.
struct Shelf {
  explicit Shelf(Udp& used) : transport{used} {}
  ~Shelf() { waiters.cancel_all(); }

  template <class Token>
  auto async_take(Token&& token) {
    auto attempt = [this, move_only = std::make_unique<int>()]() -> std::optional<Result<int>> {
      ++attempts;
      return stock > 0 ? std::optional{stock--} : std::nullopt;
    };
    return transport.async_retry<int>(waiters, std::move(attempt), std::forward<Token>(token));
  }

  void restock(int count) {
    stock = count;
    waiters.retry_all();
  }

  Udp& transport;
  WaitList waiters;
  int stock = 0;
  int attempts = 0;
};

constexpr int cancelled = -static_cast<int>(Error::cancelled);

struct Record {
  void operator()(Result<int> result) const {
    into->push_back(result ? *result : -static_cast<int>(result.error()));
  }
  std::vector<int>* into;
};

struct Shop {
  std::vector<int> results;
  Record record{&results};
  asio::io_context io;
  std::optional<Udp> transport{std::in_place, io, Range::localhost, UdpOptions{.ports = private_ports()}};
  Shelf shelf{*transport};
};

asio::awaitable<void> take_for_ever(Udp& transport, Record record, std::shared_ptr<int> /*frame*/) {
  Shelf shelf{transport};
  shelf.restock(2);
  for (;;) record(co_await shelf.async_take(asio::use_awaitable));
}

asio::awaitable<void> own_transport(asio::io_context& io, std::shared_ptr<int> /*frame*/) {
  UdpClient client{Udp{io, Range::localhost, {.ports = private_ports()}}};
  Shelf shelf{client.transport};
  std::ignore = co_await shelf.async_take(asio::use_awaitable);
}

}  // namespace

TEST_CASE_METHOD(Shop, "UDP operations complete in order, and never inline") {
  shelf.restock(1);
  for (int count = 0; count < 4; ++count) shelf.async_take(record);
  CHECK(shelf.attempts == 2);
  shelf.restock(2);
  shelf.waiters.cancel_all();
  CHECK(results.empty());
  io.run();
  CHECK(results == std::vector{1, 2, 1, cancelled});
}

TEST_CASE_METHOD(Shop, "a UDP operation completes on its handler's executor, which it keeps busy") {
  asio::io_context other;
  shelf.async_take(asio::bind_executor(other, record));
  other.poll();
  CHECK(!other.stopped());
  shelf.restock(1);
  io.run();
  CHECK(results.empty());
  other.run();
  CHECK(results == std::vector{1});
}

TEST_CASE_METHOD(Shop, "a deferred UDP operation tries nothing until it is started") {
  shelf.restock(1);
  auto later = shelf.async_take(asio::deferred);
  auto too_late = shelf.async_take(asio::deferred);
  CHECK(shelf.attempts == 0);
  std::move(later)(record);
  transport.reset();
  std::move(too_late)(record);
  io.run();
  CHECK(results == std::vector{1, -static_cast<int>(Error::closed)});
}

TEST_CASE_METHOD(Shop, "a UDP operation can be a future") {
  auto future = shelf.async_take(asio::use_future);
  shelf.restock(7);
  io.run();
  REQUIRE(future.wait_for(0s) == std::future_status::ready);
  CHECK(*future.get() == 7);
}

TEST_CASE_METHOD(Shop, "a UDP operation without a value completes too") {
  bool succeeded = false;
  transport->async_retry<void>(
      shelf.waiters, [] { return std::optional{Result<>{}}; },
      [&](Result<> result) { succeeded = static_cast<bool>(result); });
  io.run();
  CHECK(succeeded);
}

TEST_CASE_METHOD(Shop, "one UDP operation is cancelled alone, and only while it waits") {
  std::array<std::optional<asio::cancellation_signal>, 3> signals;
  for (auto& signal : signals)
    shelf.async_take(asio::bind_cancellation_slot(signal.emplace().slot(), record));
  signals[2].reset();
  signals[0]->emit(asio::cancellation_type::total);
  shelf.restock(2);
  signals[1]->emit(asio::cancellation_type::terminal);
  io.run();
  signals[0]->emit(asio::cancellation_type::terminal);
  CHECK(results == std::vector{cancelled, 2, 1});
}

#if __has_include(<boost/asio/cancel_after.hpp>)
TEST_CASE_METHOD(Shop, "a UDP operation takes a timeout from cancel_after") {
  shelf.async_take(asio::cancel_after(1ms, record));
  io.run();
  CHECK(results == std::vector{cancelled});
}
#endif

TEST_CASE_METHOD(Shop, "UDP operations are cancelled when the transport goes first") {
  shelf.async_take(record);
  transport.reset();
  CHECK(shelf.waiters.empty());
  io.run();
  CHECK(results == std::vector{cancelled});
}

TEST_CASE_METHOD(Shop, "a completion that throws leaves the others for the next run") {
  shelf.restock(2);
  shelf.async_take([](Result<int>) { throw std::runtime_error{"from a handler"}; });
  shelf.async_take(record);
  CHECK_THROWS(io.run());
  io.run();
  CHECK(results == std::vector{1});
}

TEST_CASE("a suspended coroutine is freed with its io_context") {
  const auto frame = std::make_shared<int>();
  std::vector<int> results;
  auto io = std::make_unique<asio::io_context>();
  std::optional<Udp> transport{std::in_place, *io, Range::localhost, UdpOptions{.ports = private_ports()}};
  asio::co_spawn(*io, take_for_ever(*transport, Record{&results}, frame), asio::detached);
  asio::co_spawn(*io, own_transport(*io, frame), asio::detached);
  io->poll();
  CHECK(frame.use_count() == 3);
  SECTION("before the transport") {}
  SECTION("after the transport") { transport.reset(); }
  io.reset();
  CHECK(frame.use_count() == 1);
  CHECK(results == std::vector{2, 1});
}

TEST_CASE("UDP completions run without an io_context") {
  std::vector<int> results;
  UdpClient client{Udp{Range::localhost, {.ports = private_ports()}}};
  Shelf shelf{client.transport};
  for (int count = 0; count < 3; ++count) shelf.async_take(Record{&results});
  shelf.restock(1);
  CHECK(results.empty());
  CHECK(client.transport.next_deadline() == long_ago);
  client.poll();
  CHECK(results == std::vector{1});
  shelf.restock(1);
  client.transport.wait_until(Udp::now() + 5s);
  CHECK(results == std::vector{1, 1});
}
