// A best-effort publisher without discovery, in a program that has no capability at all.

#include <rtpskit/rtpskit.hpp>
#include <rtpskit/transport/simulated.hpp>
#include "../simulator/wire_parser.hpp"
#include "catch.hpp"
#include "owned.hpp"

using namespace rtpskit;
using namespace std::chrono_literals;

static_assert(detail::capabilities == Capability::none);

struct Reading {
  std::array<std::uint8_t, 4> digits{};
};
BOOST_DESCRIBE_STRUCT(Reading, (), (digits))

namespace {

constexpr StaticPeer station{{{0, 0, 2}}, Locator::udp_v4({10, 9, 9, 2}, 7411)};
constexpr StaticPeer logger{{{0, 0, 3}}, Locator::udp_v4({10, 9, 9, 3}, 7411)};
constexpr EntityId reader_id = make_entity_id(7, EntityKind::reader_no_key);
constexpr std::uint16_t boot_count = 3;
constexpr std::uint64_t numbered_from = std::uint64_t{boot_count} << 32U;

struct Board {
  Board() {
    network.set_tap([this](const SimulatedDatagram& datagram) {
      simulator::WireParser parser{datagram.bytes};
      while (const simulator::Submessage* message = parser.next()) {
        const StaticPeer& peer = datagram.destination == station.locator ? station : logger;
        CHECK(datagram.destination == peer.locator);
        CHECK(message->id == simulator::Id::data);
        CHECK(EntityId{message->writer} == writer->guid().entity);
        // The sample's last byte ends its submessage.
        sent_ += (&peer == &station ? " station " : " logger ") +
                 std::to_string(message->number - numbered_from) + '=' +
                 std::to_string(datagram.bytes[message->offset + message->size - 1]);
      }
      CHECK(parser.problem().empty());
    });
  }

  void write(std::uint8_t value) { REQUIRE(writer->write({{0, 0, 0, value}})); }

  /// Returns who has been sent which number and value since the last call.
  std::string sent_within(Duration duration) {
    network.run_for(duration);
    return std::exchange(sent_, {}).erase(0, 1);
  }

  SimulatedNetwork network;
  Owned<StaticParticipant<Simulated>> node{Simulated{network}, StaticOptions{{{0, 0, 1}}, boot_count}};
  Owned<Writer<Reading, KeepLast<2, Fixed<Capacity{.matches = 2}>>, BestEffort, Simulated>> writer{
      node.object, "readings",
      WriterOptions{.type_name = "Reading", .entity_id = make_entity_id(1, EntityKind::writer_no_key)}};

 private:
  std::string sent_;
};

}  // namespace

TEST_CASE_METHOD(Board, "the smallest publisher sends each sample once to each reader, and nothing else") {
  write(10);
  REQUIRE(node->match(writer.object, station, {reader_id}));
  CHECK(writer->matched() == 1);
  write(20);
  CHECK(network.totals().datagrams == 1);
  CHECK(sent_within(1h) == "station 2=20");
  REQUIRE(node->match(writer.object, logger, {reader_id}));
  write(30);
  CHECK(sent_within(1h) == "station 3=30 logger 3=30");
  CHECK(writer->size() == 0);
}

TEST_CASE_METHOD(Board, "the smallest publisher sends its newest samples once a full socket has room") {
  REQUIRE(node->match(writer.object, station, {reader_id}));
  network.refuse_sends(node->transport().host(), 10ms);
  for (std::uint8_t value = 1; value <= 9; ++value) write(value);
  CHECK(sent_within(9ms).empty());
  CHECK(sent_within(1s).ends_with("station 8=8 station 9=9"));
  CHECK(writer->size() == 0);
}

TEST_CASE_METHOD(Board,
                 "the smallest publisher refuses what it cannot serve, and reuses the room of a match") {
  CHECK(node->match(writer.object, station, {reader_id, ReliabilityKind::reliable}).error() ==
        Error::incompatible_qos);
  constexpr EntityId other_id = make_entity_id(8, EntityKind::reader_no_key);
  for (const EntityId id : {reader_id, other_id}) REQUIRE(node->match(writer.object, station, {id}));
  CHECK(node->match(writer.object, logger, {reader_id}).error() == Error::too_many_matches);
  for (const EntityId id : {reader_id, other_id}) node->unmatch(writer.object, station, id);
  CHECK(writer->matched() == 0);
  REQUIRE(node->match(writer.object, logger, {reader_id}));
  write(5);
  CHECK(sent_within(1s) == "logger 1=5");
}

TEST_CASE_METHOD(Board, "the smallest publisher drops its input") {
  REQUIRE(node->match(writer.object, station, {reader_id}));
  network.inject(station.locator, node->transport().locators().self,
                 std::array<std::uint8_t, 4>{'R', 'T', 'P', 'S'});
  CHECK(sent_within(1s).empty());
  CHECK(node->traffic().malformed_datagrams == 0);
  write(1);
  CHECK(sent_within(0s) == "station 1=1");
}
