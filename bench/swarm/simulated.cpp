#include <sys/resource.h>
#include <ctime>
#include <network_flags.hpp>
#include "ring.hpp"

namespace {

using namespace std::chrono_literals;

double resident_bytes() {
  rusage usage{};
  ::getrusage(RUSAGE_SELF, &usage);
  return 1024 * static_cast<double>(usage.ru_maxrss);
}

int measure(std::size_t members, double loss) {
  const double resident_before = resident_bytes();
  swarm::Ring ring{members, loss};
  rtpskit::SimulatedNetwork& network = ring.network;
  const rtpskit::Instant start = network.now();
  const auto seconds_until = [&](auto holds) {
    if (!network.run_until(holds, 120s)) throw std::runtime_error{"it has not converged in two minutes"};
    return std::chrono::duration<double>{network.now() - start}.count();
  };
  const double matched = seconds_until([&] { return ring.is_matched(); });
  const double converged = seconds_until([&] { return ring.has_converged(); });
  network.run_for(3s);
  const auto pairs = static_cast<double>(members * (members - 1));
  fmt::print(
      "{} members: matched in {:.2f} s, all known in {:.2f} s, {} falsely lost\n"
      "each, for each peer: {:.1f} datagrams, {:.0f} bytes sent, {:.0f} bytes of memory, {:.0f} us of "
      "processor\n",
      members, matched, converged, ring.lost(), static_cast<double>(network.totals().datagrams) / pairs,
      static_cast<double>(network.totals().bytes) / pairs, (resident_bytes() - resident_before) / pairs,
      static_cast<double>(std::clock()) * 1e6 / CLOCKS_PER_SEC / pairs);
  (void)std::fflush(stdout);
  // Their farewells would take as long again.
  std::_Exit(ring.lost() == 0 ? 0 : 1);
}

}  // namespace

int main(int argc, char** argv) {
  CLI::App app{
      "Starts a simulated swarm in which each member shares topics with ten others, and reports what "
      "discovery\n"
      "costs until 3 s after it is complete. 1000 members need about 5 GB.",
      "rtpskit-swarm-simulated"};
  std::size_t members = 0;
  double loss = 0.05;
  app.add_option("N", members, "How many members")
      ->required()
      ->transform(rtpskit::tools::decimal())
      ->check(CLI::Range(11, 2000));
  app.add_option("--loss", loss, "The chance that a datagram is lost")
      ->capture_default_str()
      ->check(CLI::Range(0.0, 0.5));
  return rtpskit::tools::run_program(app, argc, argv, [&] { return measure(members, loss); });
}
