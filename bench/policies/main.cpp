// What each reliability policy costs in memory at the writer and in bytes on the wire, on the simulated
// network. The same options give the same table.

#include <fmt/format.h>
#include <CLI/CLI.hpp>
#include <deque>
#include <rtpskit/features/multicast.hpp>
#include <rtpskit/rtpskit.hpp>
#include <rtpskit/transport/simulated.hpp>
#include "metered_storage.hpp"

namespace policies {

struct Sample {
  std::array<std::uint8_t, 256> bytes;
};
BOOST_DESCRIBE_STRUCT(Sample, (), (bytes))

namespace {

using namespace rtpskit;
using namespace rtpskit::detail;
using namespace std::chrono_literals;

constexpr std::uint32_t depth = 32;
constexpr std::size_t samples = 1000;
constexpr Duration write_period = 10ms;
constexpr Duration link_delay = 1ms;
constexpr Duration time_for_repairs = 500ms;
constexpr std::size_t udp_and_ip_headers = 28;

using Node = Participant<Simulated>;

/// The sequence numbers that one reader was shown.
using Seen = std::vector<bool>;

/// The endpoints of one policy, behind plain functions so that the trial is compiled once.
struct Contender {
  struct Source {
    std::shared_ptr<WriterCore> writer;
    std::function<Result<SequenceNumber>()> write;
  };

  std::string_view name;
  std::size_t writer_size;
  Source (*make_writer)(Node&);
  std::shared_ptr<ReaderCore> (*make_reader)(Node&, Seen&);
};

template <class Reliability, class... Features>
std::shared_ptr<ReaderCore> make_reader(Node& node, Seen& seen) {
  auto reader = std::make_shared<Reader<Sample, KeepNone<>, Reliability, Simulated, Features...>>(
      node, "trade", ReaderOptions{.type_name = "Sample"});
  reader->on_sample(
      [&seen](const Sample&, const SampleInfo& info) { seen.at(info.sequence_number.value - 1) = true; });
  return reader;
}

template <class Reliability, class... Features>
Contender contender(std::string_view name) {
  using MeteredWriter = Writer<Sample, KeepLast<depth, Metered>, Reliability, Simulated, Features...>;
  // All reliable policies have the same reader.
  using ReaderSide =
      std::conditional_t<std::is_same_v<typename Reliability::Reader, StatefulReader>, Reliable, Reliability>;
  const auto make_writer = [](Node& node) {
    auto writer = std::make_shared<MeteredWriter>(node, "trade", WriterOptions{.type_name = "Sample"});
    return Contender::Source{{writer, &static_cast<WriterCore&>(*writer)},
                             [writer] { return writer->write({}); }};
  };
  return {name, sizeof(detail::WriterBody<Sample, KeepLast<depth>, Reliability, Features...>), make_writer,
          make_reader<ReaderSide, Features...>};
}

struct Outcome {
  Account matches;
  Account history;
  std::size_t wire_bytes = 0;
  std::size_t delivered = 0;
};

/// The port does not tell: a multicast reader takes its repairs on the one for discovery.
bool is_user_traffic(const SimulatedDatagram& datagram) {
  wire::MessageReceiver receiver{datagram.bytes};
  while (const auto* submessage = receiver.next()) {
    if (!is_builtin(submessage->route.writer)) return true;
  }
  return false;
}

Outcome trial(const Contender& contender, std::size_t reader_count, double loss, std::uint64_t seed) {
  Outcome outcome;
  Account names;
  SimulatedNetwork network{seed};
  network.set_faults({.delay = link_delay});
  std::deque<Node> nodes;
  std::vector<Seen> seen(reader_count, Seen(samples));

  open_account = &names;
  const Contender::Source source = contender.make_writer(nodes.emplace_back(Simulated{network}));
  open_account = &outcome.matches;
  std::vector<std::shared_ptr<ReaderCore>> readers;
  readers.reserve(reader_count);
  for (Seen& by_one : seen)
    readers.push_back(contender.make_reader(nodes.emplace_back(Simulated{network}), by_one));
  network.run_for(1s);
  if (source.writer->matched() != reader_count) throw std::runtime_error{"a reader was not matched"};

  open_account = &outcome.history;
  network.set_faults({.loss = loss, .delay = link_delay});
  network.set_tap([&](const SimulatedDatagram& datagram) {
    if (is_user_traffic(datagram)) outcome.wire_bytes += datagram.bytes.size() + udp_and_ip_headers;
  });
  for (std::size_t i = 0; i < samples; ++i) {
    if (!source.write()) throw std::runtime_error{"a write was refused"};
    network.run_for(write_period);
  }
  network.run_for(time_for_repairs);
  network.set_tap(nullptr);
  if (outcome.wire_bytes < samples * sizeof(Sample)) throw std::runtime_error{"traffic went uncounted"};

  for (const Seen& by_one : seen)
    outcome.delivered += static_cast<std::size_t>(std::ranges::count(by_one, true));
  // A copy, since the writer still books to these accounts as it is destroyed.
  return Outcome{outcome};
}

void print_table(const std::vector<std::size_t>& reader_counts, double loss_percent, std::uint64_t seed) {
  // `ReliablePull` sends nothing by multicast, so it has no such row.
  const std::array contenders{
      contender<Reliable>("`Reliable`"),
      contender<Reliable, Multicast>("`Reliable`, `Multicast`"),
      contender<ReliablePull>("`ReliablePull`"),
      contender<StatelessReliable>("`StatelessReliable`"),
      contender<StatelessReliable, Multicast>("`StatelessReliable`, `Multicast`"),
      contender<StatelessReliablePull>("`StatelessReliablePull`"),
      contender<StatelessReliablePull, Multicast>("`StatelessReliablePull`, `Multicast`"),
      contender<BestEffort>("`BestEffort`"),
      contender<BestEffort, Multicast>("`BestEffort`, `Multicast`"),
      contender<StatelessBestEffort>("`StatelessBestEffort`"),
      contender<StatelessBestEffort, Multicast>("`StatelessBestEffort`, `Multicast`"),
  };
  fmt::print(
      "| Readers | Policy | Object | Matches, 0% / {0}% loss | History, 0% / {0}% "
      "| Wire per sample, 0% / {0}% | Delivered, 0% / {0}% |\n|--:|---|--:|--:|--:|--:|--:|\n",
      loss_percent);
  for (const std::size_t readers : reader_counts) {
    for (const Contender& each : contenders) {
      const Outcome clean = trial(each, readers, 0, seed);
      const Outcome lossy = trial(each, readers, loss_percent / 100, seed);
      // Rounded down, so that 100 means all.
      const auto percent = [&](const Outcome& of) {
        const std::size_t hundredths = of.delivered * 10'000 / (readers * samples);
        return static_cast<double>(hundredths) / 100;
      };
      fmt::print("| {} | {} | {} | {} / {} | {} / {} | {} / {} | {}% / {}% |\n", readers, each.name,
                 each.writer_size, clean.matches.peak, lossy.matches.peak, clean.history.peak,
                 lossy.history.peak, clean.wire_bytes / samples, lossy.wire_bytes / samples, percent(clean),
                 percent(lossy));
    }
  }
}

}  // namespace
}  // namespace policies

int main(int argc, char** argv) {
  std::vector<std::size_t> readers{1, 10, 100};
  double loss = 5;
  std::uint64_t seed = 1;
  CLI::App app{"Prints the bytes that each reliability policy costs at the writer and on the wire."};
  app.option_defaults()->always_capture_default();
  app.add_option("--readers", readers, "Numbers of readers, each on its own host")->check(CLI::Range(1, 500));
  app.add_option("--loss", loss, "Percent of datagrams lost in the second run")->check(CLI::Range(0.0, 50.0));
  app.add_option("--seed", seed, "Of the losses");
  CLI11_PARSE(app, argc, argv);
  try {
    policies::print_table(readers, loss, seed);
  } catch (const std::exception& error) {
    fmt::print(stderr, "rtpskit-policies: {}\n", error.what());
    return 1;
  }
}
