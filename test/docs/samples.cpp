// The manual's samples, with what they take for granted. They are compiled, and never run.

#include <boost/asio/awaitable.hpp>
#include <boost/asio/use_awaitable.hpp>
#include <iostream>
#include <rtpskit/features.hpp>
#include <rtpskit/graph.hpp>
#include <rtpskit/policies.hpp>
#include <rtpskit/rtpskit.hpp>
#include <rtpskit/threads.hpp>
#include <rtpskit/transport/simulated.hpp>
#include <rtpskit/transport/udp.hpp>
#include <thread>

using namespace rtpskit;
using namespace std::chrono_literals;

struct Pose {
  std::uint32_t robot;
  double x, y;
};
BOOST_DESCRIBE_STRUCT(Pose, (), (robot, x, y))

template <>
struct rtpskit::Topic<Pose> {
  static constexpr auto type_name = "swarm::Pose";
  using key = Key<&Pose::robot>;
};

struct Image {
  std::uint32_t camera;
  std::string_view format;
  std::span<const std::uint8_t> pixels;
};
BOOST_DESCRIBE_STRUCT(Image, (), (camera, format, pixels))

struct Settings {
  double gain;
};
BOOST_DESCRIBE_STRUCT(Settings, (), (gain))

template <>
struct rtpskit::Topic<Settings> {
  static constexpr auto type_name = "swarm::Settings";
  static constexpr auto extensibility = Extensibility::appendable;
};

struct Celsius {
  double degrees;
};

template <>
struct rtpskit::Codec<Celsius> {
  static constexpr std::size_t max_size = 8;

  static auto put(auto out, const Celsius& sample) {
    out.write(static_cast<std::int32_t>(sample.degrees * 1000));
    return out.finish();
  }
  static Result<std::size_t> size(const Celsius& sample, Representation as) {
    return put(cdr::Sizer{as}, sample);
  }
  static void serialize(const Celsius& sample, Representation as, ByteSpan out) {
    put(cdr::Writer{out, as}, sample);
  }

  static Result<> deserialize(ByteView payload, Celsius& target) {
    cdr::Reader in{payload};
    std::int32_t millidegrees = 0;
    in.read(millidegrees);
    target.degrees = millidegrees / 1000.0;
    return in.finish();
  }
};

namespace types {

struct Reading : rtpskit::Union<std::int16_t, Case<"count", std::uint8_t, 3, 1>, Case<"level", double, 2>> {};
static_assert(Serializable<Image> && Serializable<Settings> && Serializable<Celsius>);

void record(Participant<Udp>& node) {
  Reader<Raw<>, KeepAll<>, Reliable, Udp> recorder{node, "status", {.type_name = "swarm::Status"}};
}

}  // namespace types

using Plan = Pose;
struct Joint {
  double angle;
};
BOOST_DESCRIBE_STRUCT(Joint, (), (angle))

using Reading = Pose;
using MyTransport = Udp;
void use(const Pose&);
void apply(const Joint&);
void report(Error);

void participants(boost::asio::io_context& io) {
  Participant node{Udp{io, Range::subnet, {.domain = 3}}, {.name = "rover", .lease = 2s}};
}

void own_loop(const std::atomic<bool>& running) {
  Participant node{Udp{Range::localhost}};
  while (running) node.transport().wait_until(node.poll());
}

void limits(Udp transport) {
  Participant node{std::move(transport), {.limits = {.participants = 100, .lease = 1min}}};
}

void fixed_storage(Udp transport) {
  using Config = FixedConfig<ParticipantCapacity{.participants = 4, .writers = 1, .readers = 1}>;
  Participant<MyTransport, Config> node{std::move(transport)};
}

Result<> no_discovery(Udp transport, std::uint16_t boots) {
  constexpr EntityId sensor_id = make_entity_id(1, EntityKind::writer_with_key);
  constexpr EntityId display_id = make_entity_id(2, EntityKind::reader_with_key);
  static constexpr StaticPeer station{GuidPrefix{{0, 0, 2}}, Locator::udp_v4({192, 168, 1, 2}, 7411)};

  StaticParticipant node{std::move(transport), {.prefix = {{0, 0, 1}}, .boot_count = boots}};
  Writer<Reading, KeepLast<1>, BestEffort, MyTransport> writer{node, "readings", {.entity_id = sensor_id}};
  const Result<> matched = node.match(writer, station, {display_id});
  return matched;
}

void endpoints(Participant<Udp>& node) {
  Writer<Pose, KeepAll<>, Reliable, Udp> writer{
      node, "poses", {.partitions = {"lab"}, .timing = {.heartbeat_period = 20ms}}};
}

boost::asio::awaitable<void> taking(Reader<Pose, KeepAll<>, Reliable, Udp>& reader) {
  while (auto received = co_await reader.async_take(boost::asio::use_awaitable)) use(received->sample);
}

void features(Participant<Udp>& node) {
  Writer<Pose, KeepLast<1>, Reliable, Udp, Deadline, Ownership> writer{
      node, "poses", {}, Deadline{100ms}, Ownership{5}};
  writer.feature<Deadline>().on_missed(
      [](const DeadlineMissed& missed) { std::cerr << missed.instance << " is late\n"; });

  Reader<Pose, KeepLast<1>, Reliable, Udp, ContentFilter, TimeFilter> near{
      node, "poses", {}, ContentFilter{"x BETWEEN %0 AND %1", {"0", "10"}}, TimeFilter{1s}};
}

void groups(Participant<Udp>& node, const Pose& pose, const Plan& plan, Result<>& result) {
  Publisher publisher{node, {AccessScope::group, /* coherent */ true, /* ordered */ true}};
  Writer<Pose, KeepAll<>, Reliable, Udp, Publisher> poses{node, "poses", {}, publisher};
  Writer<Plan, KeepAll<>, Reliable, Udp, Publisher> plans{node, "plans", {}, publisher};

  if (publisher.begin_coherent() && poses.write(pose) && plans.write(plan)) result = publisher.end_coherent();
}

void run_time(Participant<Udp>& node, std::string_view topic, std::string_view type, HistoryKind kind,
              std::uint32_t depth, ReliabilityKind reliability) {
  Reader<Raw<>, RuntimeHistory, RuntimeReliability, Udp> any{node,
                                                             topic,
                                                             {.type_name = type},
                                                             RuntimeHistory{.kind = kind, .depth = depth},
                                                             RuntimeReliability{reliability}};
}

bool filters(const Pose& pose) {
  Filter<Pose> filter;
  const std::array<std::string_view, 1> parameters{"7"};
  if (auto error = filter.compile("robot = %0 AND x > 0", parameters)) {
    std::printf("at byte %zu: %s\n", error->position, message(error->problem));
  }
  const bool wanted = filter.matches(pose);
  return wanted;
}

void graphs(Participant<Udp>& node) {
  const Graph graph = graph_of(node);
  for (const GraphPair& pair : graph.pairs_on("poses")) {
    std::cout << pair.writer.guid << (pair.matches() ? " feeds " : " cannot feed ") << pair.reader.guid
              << '\n';
  }

  GraphWatcher watcher{node};
  watcher.on_participant([](const ParticipantEvent& event) {
    if (event.reason) std::cout << printable(event.participant.name) << " is lost: " << *event.reason << '\n';
  });
}

void threads(boost::asio::io_context& io, const Joint& joint) {
  using Newest = KeepLast<1, Fixed<>>;
  Participant node{Udp{io, Range::localhost}};
  ThreadSafeWriter<Joint, Newest, BestEffort, Udp> state{node, "state"};
  ThreadSafeReader<Joint, Newest, BestEffort, Udp> command{node, "command"};
  std::thread loop{[&] { io.run(); }};

  if (const auto received = command.take()) apply(received->sample);
  if (const auto written = state.write(joint); !written) report(written.error());

  boost::asio::post(io, [&] { node.close(); });
  loop.join();
}

void transports() {
  boost::asio::io_context io;
  Participant node{Udp{io, Range::subnet, {.domain = 3, .peers = {"base.example"}}}};
  io.run();

  for (const std::string& warning : node.transport().warnings()) std::cerr << warning << '\n';
}

void simulation() {
  SimulatedNetwork network{/* seed */ 42};
  const Ipv4Address robot{10, 0, 0, 7};
  Participant one{Simulated{network}};
  Participant other{Simulated{network, {.address = robot}}};
  network.set_faults({.loss = 0.1, .jitter = 2ms});
  network.run_for(5s);
  network.kill(robot);
}

int delivery(Participant<Udp>& node, Writer<Pose, KeepAll<>, Reliable, Udp>& writer,
             const std::vector<Pose>& poses) {
  {
    const auto batch = node.batch();
    for (const Pose& pose : poses) (void)writer.write(pose);
  }

  const Pose& pose = poses.front();
  if (!writer.wait_matched(5s) || !writer.write(pose)) return 1;
  if (const Result<> delivered = writer.wait_acknowledged(5s); !delivered)
    std::cerr << delivered.error() << '\n';

  set_log_level(LogLevel::info);
  set_log_handler([](LogLevel level, std::string_view line) { std::clog << level << ' ' << line << '\n'; });
  return 0;
}

namespace own_policies {

using namespace rtpskit;
using namespace rtpskit::policies;

struct Frame {
  bool is_key_frame;
};
BOOST_DESCRIBE_STRUCT(Frame, (), (is_key_frame))

struct Alarm {
  bool is_critical;
};
BOOST_DESCRIBE_STRUCT(Alarm, (), (is_critical))

struct KeepSinceKeyFrame : KeepAll<TransientLocal> {
  using KeepAll::admit;
  static Admission admit(const Occupancy& history, const Frame& frame, Duration /*oldest_age*/) {
    return frame.is_key_frame && history.samples > 0 ? Admission::replace_oldest : admit(history);
  }
};

struct KeepRecentAlarms : KeepAll<TransientLocal> {
  static Duration max_age(const Alarm& alarm) { return alarm.is_critical ? infinite : Duration{1min}; }
};

// An optional member with a wrong signature would be passed over in silence.
static_assert(detail::HasHistoryRules<KeepSinceKeyFrame, Frame> && HistoryPolicy<KeepSinceKeyFrame>);
static_assert(detail::HasHistoryRules<KeepRecentAlarms, Alarm>);

void histories(Participant<Udp>& node) {
  Writer<Alarm, KeepRecentAlarms, Reliable, Udp> alarms{node, "alarms"};
}

}  // namespace own_policies
