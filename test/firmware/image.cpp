// The images whose link maps give the size report. They are linked for Cortex-M4 without lwIP itself, and not
// run. Macros choose among them: see sizes.py.

#include <rtpskit/core/forever.hpp>
#include <rtpskit/features.hpp>
#include <rtpskit/rtpskit.hpp>
#include <rtpskit/transport/lwip.hpp>

#ifndef PARTICIPANTS
#define PARTICIPANTS 4
#endif
#ifndef WRITER_FEATURE
#define WRITER_FEATURE
#endif
#ifndef READER_FEATURE
#define READER_FEATURE
#endif
#ifndef WITH_LIVELINESS
#define WITH_LIVELINESS false
#endif

using namespace rtpskit;
using namespace std::string_view_literals;

/// Each is 64 bytes when serialized.
struct Reading {
  std::uint32_t count;
  std::array<float, 14> values;
};
BOOST_DESCRIBE_STRUCT(Reading, (), (count, values))

struct Command {
  std::int32_t mode;
  std::array<std::int16_t, 28> targets;
};
BOOST_DESCRIBE_STRUCT(Command, (), (mode, targets))

#ifdef WITH_KEYS
template <>
struct rtpskit::Topic<Reading> {
  using key = Key<&Reading::count>;
};
template <>
struct rtpskit::Topic<Command> {
  using key = Key<&Command::mode>;
};
#endif

#ifdef WITH_TYPE_IDS
/// Only their size matters here.
template <>
struct rtpskit::Topic<Reading> {
  static constexpr auto type_ids = "f10000000000000000000000000001f20000000000000000000000000001";
};
template <>
struct rtpskit::Topic<Command> {
  static constexpr auto type_ids = "f10000000000000000000000000002f20000000000000000000000000002";
};
#endif

struct Further {
  std::uint16_t first, second;
  std::array<std::uint8_t, 56> rest;
};
BOOST_DESCRIBE_STRUCT(Further, (), (first, second, rest))

// The board's, and so left out.
extern netif ethernet;
std::int64_t board_time();
std::uint32_t board_nonce();
void board_sleep(std::int64_t until);
void board_use(const void* sample);

namespace {

struct Board {
  static Instant now() { return Instant{Duration{board_time()}}; }
  static std::uint32_t nonce() { return board_nonce(); }
} board;

using Network = Lwip<Board, LwipCapacity{.send_bytes = 256}>;
using History = KeepLast<4, Fixed<Capacity{.instances = 1, .matches = 2, .reordered = 1, .name_bytes = 32}>>;

#ifdef STATIC_PUBLISHER
constexpr StaticPeer station{{{0, 0, 2}}, Locator::udp_v4({192, 0, 2, 2}, 7411)};
Forever<StaticParticipant<Network>> node{Network{board, ethernet}, StaticOptions{{{0, 0, 1}}}};
Forever<Writer<Reading, KeepLast<1, Fixed<Capacity{.matches = 1, .name_bytes = 32}>>, BestEffort, Network>>
    readings{
        *node, "readings"sv,
        WriterOptions{.type_name = "Reading", .entity_id = make_entity_id(1, EntityKind::writer_no_key)}};
#else
#if defined(FURTHER_WRITER) || defined(FURTHER_READER)
constexpr std::size_t of_each_role = 2;
#else
constexpr std::size_t of_each_role = 1;
#endif
constexpr ParticipantCapacity room{.participants = PARTICIPANTS,
                                   .writers = of_each_role,
                                   .readers = of_each_role,
                                   .announcement_bytes = 168,
                                   .liveliness = WITH_LIVELINESS};
Forever<Participant<Network, FixedConfig<room>>> node{Network{board, ethernet}};
#ifdef IN_GROUPS
Forever<Publisher> publisher{*node};
Forever<Subscriber> subscriber{*node};
#define WRITER_SETTING , *publisher
#define READER_SETTING , *subscriber
#else
#define WRITER_SETTING
#define READER_SETTING
#endif
Forever<Writer<Reading, History, Reliable, Network WRITER_FEATURE>> readings{
    *node, "readings"sv, WriterOptions{.type_name = "Reading"} WRITER_SETTING};
Forever<Reader<Command, History, Reliable, Network READER_FEATURE>> commands{
    *node, "commands"sv, ReaderOptions{.type_name = "Command"} READER_SETTING};
#endif

#ifdef FURTHER_WRITER
Forever<Writer<Further, History, Reliable, Network>> further{*node, "further"sv,
                                                             WriterOptions{.type_name = "Further"}};
#endif
#ifdef FURTHER_READER
Forever<Reader<Further, History, Reliable, Network>> further{*node, "further"sv,
                                                             ReaderOptions{.type_name = "Further"}};
#endif

}  // namespace

int main() {
#ifdef STATIC_PUBLISHER
  (void)node->match(*readings, station, {make_entity_id(1, EntityKind::reader_no_key)});
#endif
  while (true) {
    (void)readings->write({board_nonce(), {}});
#ifndef STATIC_PUBLISHER
    if (const auto command = commands->take()) board_use(&*command);
#endif
#ifdef FURTHER_WRITER
    (void)further->write({});
#endif
#ifdef FURTHER_READER
    if (const auto sample = further->take()) board_use(&*sample);
#endif
    board_sleep(node->transport().poll().time_since_epoch().count());
  }
}
