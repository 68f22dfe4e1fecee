// Runs seeds of the whole-system simulation. See docs/simulator.md.

#include <fmt/format.h>
#include <sys/mman.h>
#include <sys/wait.h>
#include <unistd.h>
#include <CLI/CLI.hpp>
#include <atomic>
#include <cstring>
#include <span>
#include "simulation.hpp"

namespace {

struct Flags {
  std::string program;
  std::uint64_t first = 1;
  std::uint64_t count = 1;
  std::size_t jobs = 1;
  std::uint64_t max_failures = 1;
  bool traces = false;
  std::string capture_path;
};

constexpr std::size_t most_jobs = 256;
/// Far more than the largest seed takes, unoptimized and under sanitizers.
constexpr unsigned seconds_per_seed = 300;

/// Shared by the workers. They are processes, so that a crash or a hang still names its seed.
struct Board {
  struct Worker {
    pid_t process = 0;
    std::uint64_t seed = 0;
    simulator::Totals totals;
  };

  std::atomic<std::uint64_t> begun = 0;
  std::atomic<std::uint64_t> passed = 0;
  std::atomic<std::uint64_t> failed = 0;
  std::array<Worker, most_jobs> workers;
};

void fail(const Flags& flags, Board& board, std::uint64_t seed, const std::string& failure) {
  ++board.failed;
  fmt::print("seed {0} failed: {1}\n  replay: {2} --seed {0} --trace --pcap seed-{0}.pcap\n", seed, failure,
             flags.program);
  std::fflush(stdout);
}

void work(const Flags& flags, Board& board, Board::Worker& worker) {
  for (std::uint64_t index = 0; board.failed < flags.max_failures && (index = board.begun++) < flags.count;) {
    worker.seed = flags.first + index;
    if (flags.count > 1) alarm(seconds_per_seed);
    const std::string failure =
        simulator::simulate(worker.seed, flags.traces, flags.capture_path, worker.totals);
    if (failure.empty()) {
      ++board.passed;
    } else {
      fail(flags, board, worker.seed, failure);
    }
  }
}

void supervise(const Flags& flags, Board& board) {
  const std::span workers = std::span{board.workers}.first(flags.jobs);
  for (Board::Worker& worker : workers) {
    const pid_t process = fork();
    if (process < 0) throw std::system_error{errno, std::generic_category(), "fork"};
    if (process == 0) {
      work(flags, board, worker);
      std::exit(0);
    }
    worker.process = process;
  }
  for (int status = 0; true;) {
    const pid_t process = wait(&status);
    if (process < 0) return;
    if (status == 0) continue;
    const std::string cause = WIFSIGNALED(status) ? strsignal(WTERMSIG(status)) : "it was ended by an error";
    fail(flags, board, std::ranges::find(workers, process, &Board::Worker::process)->seed, cause);
  }
}

int run(const Flags& flags) {
  void* shared = mmap(nullptr, sizeof(Board), PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0);
  if (shared == MAP_FAILED) throw std::system_error{errno, std::generic_category(), "mmap"};
  Board& board = *new (shared) Board;
  // One seed stays in this process, for the debugger, and its trace must outlast a crash.
  if (flags.count == 1) {
    std::setvbuf(stdout, nullptr, _IOLBF, BUFSIZ);
    work(flags, board, board.workers[0]);
  } else {
    supervise(flags, board);
  }
  simulator::Totals sum;
  for (const Board::Worker& worker : board.workers) {
    sum.participants += worker.totals.participants;
    sum.endpoints += worker.totals.endpoints;
    sum.deliveries += worker.totals.deliveries;
    sum.datagrams += worker.totals.datagrams;
  }
  fmt::print("{} seeds passed, {} failed: {} participants, {} endpoints, {} samples shown, {} datagrams\n",
             board.passed.load(), board.failed.load(), sum.participants, sum.endpoints, sum.deliveries,
             sum.datagrams);
  return board.passed == flags.count ? 0 : 1;
}

}  // namespace

int main(int argc, char** argv) try {
  Flags flags;
  flags.program = argv[0];
  CLI::App app{"Runs participants on a faulty simulated network, and checks what they promise."};
  app.option_defaults()->always_capture_default();
  app.add_option("--seed", flags.first, "The first seed")->check(CLI::NonNegativeNumber);
  CLI::Option* count = app.add_option("--count", flags.count, "How many seeds")->check(CLI::PositiveNumber);
  app.add_option("--jobs", flags.jobs, "How many at once")->check(CLI::Range(std::size_t{1}, most_jobs));
  app.add_option("--max-failures", flags.max_failures, "Stops after so many")->check(CLI::PositiveNumber);
  app.add_flag("--trace", flags.traces, "Prints every event and submessage")->excludes(count);
  app.add_option("--pcap", flags.capture_path, "Writes every datagram that is sent to this file")
      ->excludes(count);
  CLI11_PARSE(app, argc, argv);
  return run(flags);
} catch (const std::exception& error) {
  fmt::print(stderr, "{}\n", error.what());
  return 2;
}
