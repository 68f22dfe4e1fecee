#include <boost/asio/co_spawn.hpp>
#include <boost/asio/use_awaitable.hpp>
#include <rtpskit/transport/udp.hpp>
#include "samples.hpp"
#include "udp_support.hpp"

namespace asio = boost::asio;

namespace {

using UdpWriter = Writer<Count, KeepAll<>, Reliable, Udp>;
using UdpReader = Reader<Count, KeepAll<>, Reliable, Udp>;

UdpOptions options(bool tuned, bool is_stock) {
  return test::on_kernel(is_stock, {.ports = test::private_ports(), .tuned = tuned});
}

asio::awaitable<void> produce(Participant<Udp>& node, UdpWriter& writer, std::uint32_t count) {
  for (std::uint32_t value = 1; value <= count; ++value) {
    const auto written = co_await writer.async_write({0, value}, asio::use_awaitable);
    REQUIRE(written);
  }
  const auto acknowledged = co_await writer.async_wait_acknowledged(asio::use_awaitable);
  REQUIRE(acknowledged);
  node.close();
}

asio::awaitable<void> consume(UdpReader& reader, Values& values) {
  while (const auto received = co_await reader.async_take(asio::use_awaitable))
    values.push_back(received->sample.value);
}

void rethrow(const std::exception_ptr& error) {
  if (error) std::rethrow_exception(error);
}

}  // namespace

TEST_CASE("coroutines stream between two participants of one process, and the loop ends when both close") {
  const bool tuned = GENERATE(true, false);
  const bool is_stock = GENERATE(false, true);
  asio::io_context io;
  Participant sender{Udp{io, Range::localhost, options(tuned, is_stock)}};
  Participant receiver{Udp{io, Range::localhost, options(tuned, is_stock)}};
  UdpWriter writer{sender, "t", {.limits = {.max_samples = 100}}};
  UdpReader reader{receiver, "t", {.limits = {.max_samples = 50}}};
  Values values;
  writer.on_match([&](const MatchEvent&) { asio::co_spawn(io, produce(sender, writer, 5000), rethrow); });
  asio::co_spawn(io, consume(reader, values), rethrow);
  receiver.on_participant_lost([&](const ParticipantInfo& info, LossReason reason) {
    if (info.guid == sender.guid() && reason == LossReason::said_farewell) receiver.close();
  });
  io.run_for(60s);
  CHECK(io.stopped());
  CHECK(values == from_to(1, 5000));
}

TEST_CASE("a participant runs from the user's own loop") {
  const bool tuned = GENERATE(true, false);
  Participant node{Udp{Range::localhost, options(tuned, GENERATE(false, true))}};
  UdpWriter writer{node, "t"};
  UdpReader reader{node, "t"};
  write_all(writer, from_to(1, 3000));
  const Instant give_up = Udp::now() + 60s;
  for (Instant deadline = node.poll(); reader.size() < 3000 && Udp::now() < give_up; deadline = node.poll()) {
    node.transport().wait_until(deadline);
  }
  CHECK(take_all(reader) == from_to(1, 3000));
}

TEST_CASE("what is written just before a participant closes still arrives") {
  const bool is_stock = GENERATE(false, true);
  asio::io_context io;
  Participant receiver{Udp{io, Range::localhost, options(true, is_stock)}};
  UdpReader reader{receiver, "t"};
  {
    Participant sender{Udp{io, Range::localhost, options(true, is_stock)}};
    UdpWriter writer{sender, "t"};
    while (writer.matched() == 0) REQUIRE(io.run_one_for(60s) == 1);
    write_all(writer, from_to(1, 500));
  }
  while (reader.matched() == 1) REQUIRE(io.run_one_for(60s) == 1);
  CHECK(take_all(reader) == from_to(1, 500));
}
