// What goes wrong between the processes of one host: other users, crashes, stalls, slow readers and limits.

#include <sched.h>
#include <sys/mount.h>
#include <sys/ptrace.h>
#include <random>
#include "shm_support.hpp"

using namespace rtpskit;
using namespace rtpskit::test;
using namespace std::chrono_literals;
namespace shm = rtpskit::detail::shm;

/// For a child: writes that many large frames to one reader, and returns what its transport has counted.
std::optional<SharedMemoryCounters> publish_frames(std::uint32_t count) {
  Node node;
  FrameWriter<> writer{node, "frames", {.max_blocking_time = 10s}};
  if (!writer.wait_matched(10s)) return std::nullopt;
  poll_for({&node}, 200ms);
  for (std::uint32_t number = 1; number <= count; ++number) {
    if (!writer.write(make_frame(number))) return std::nullopt;
  }
  return writer.wait_acknowledged(10s) ? std::optional{node.shared()} : std::nullopt;
}

/// A reader in this process, for `publish_frames` in another.
struct Sink {
  Node node;
  FrameReader<> reader{node, "frames"};
  Shown shown{reader};
};

TEST_CASE("another user's participant gets no shared memory, and its samples come by UDP") {
  Sink sink;
  Child other{[] {
    // Only root can become another user. In a user namespace with no ids, nobody can be told from anyone.
    if (::setuid(4321) != 0 && ::unshare(CLONE_NEWUSER) != 0) return false;
    const auto counters = publish_frames(5);
    return counters && counters->sent + counters->received == 0 && counters->udp_fallbacks == 1;
  }};
  CHECK(other.succeeds({&sink.node}));
  CHECK(sink.shown.are_all_through(5));
  CHECK(sink.node.shared().received + sink.node.shared().sent == 0);
}

TEST_CASE("a container with its own /dev/shm still shares memory") {
  Sink sink;
  Child container{[] {
    const std::string user = std::to_string(::geteuid());
    if (::unshare(CLONE_NEWNS) != 0) {
      if (::unshare(CLONE_NEWUSER | CLONE_NEWNS) != 0) return false;
      std::ofstream{"/proc/self/uid_map"} << user + ' ' + user + " 1";
    }
    if (::mount(nullptr, "/", nullptr, MS_REC | MS_PRIVATE, nullptr) != 0 ||
        ::mount("tmpfs", "/dev/shm", "tmpfs", MS_RDONLY, nullptr) != 0)
      return false;
    const auto counters = publish_frames(5);
    return counters && counters->sent_by_reference == 5;
  }};
  CHECK(container.succeeds({&sink.node}));
  CHECK(sink.shown.are_all_through(5));
}

TEST_CASE("a ring is whole after each instruction of its writer") {
  const shm::OwnMemory own = shm::create_memory(shm::MemoryKind::ring, sizeof(shm::RingMemory));
  REQUIRE(own.mapping != nullptr);
  auto& memory = *reinterpret_cast<shm::RingMemory*>(own.mapping.get());
  // Ten fill a chunk, so the third that is traced begins one that has been used before.
  constexpr std::uint8_t untraced = 18;
  constexpr std::uint8_t all = untraced + 4;
  Child writer{[&] {
    shm::RingWriter ring{memory};
    std::array<std::uint8_t, 1472> datagram{};
    for (std::uint8_t number = 0; number < all; ++number) {
      if (number == untraced && (::ptrace(PTRACE_TRACEME, 0, nullptr, nullptr) != 0 || ::raise(SIGSTOP) != 0))
        return false;
      std::memset(datagram.data(), number + 1, datagram.size());
      ring.write(datagram, {}, {});
    }
    return true;
  }};
  shm::RingReader reader{memory};
  std::uint8_t read = 0;
  std::size_t steps = 0;
  bool is_sound = true;
  for (int status = 0; read < all && ::waitpid(writer.id(), &status, 0) == writer.id() && WIFSTOPPED(status);
       ++steps) {
    shm::RingReader::Record record;
    auto outcome = reader.read(record);
    for (; outcome == shm::RingReader::Outcome::record; outcome = reader.read(record))
      is_sound = is_sound && std::ranges::count(record.datagram(), ++read) == 1472;
    is_sound = is_sound && outcome == shm::RingReader::Outcome::empty;
    if (read < all) ::ptrace(PTRACE_SINGLESTEP, writer.id(), nullptr, nullptr);
  }
  CHECK(is_sound);
  CHECK(read == all);
  CHECK(steps > 100);
}

TEST_CASE("processes that are killed at any moment harm nobody, and leave nothing behind") {
  const UdpLog log;
  const std::ptrdiff_t names = count_files("/dev/shm");
  Node source;
  Node sink;
  FrameWriter<KeepLast<4>> writer{source, "frames", {.max_blocking_time = {}}};
  FrameReader<> bystander{sink, "frames"};
  FrameReader<> from_victims{sink, "answers"};
  const Shown shown{bystander};
  const Shown answers{from_victims};
  connect(source, writer, sink, bystander);
  // A process that has forked keeps one pipe, to its latest child.
  REQUIRE(Child{[] { return true; }}.succeeds({&source, &sink}));
  const std::ptrdiff_t descriptors = count_files("/proc/self/fd");

  const auto hold_loans_and_answer = [] {
    Node node{{}, {.lease = 2s}};
    FrameReader<> reader{node, "frames"};
    FrameWriter<KeepLast<4>> answering{node, "answers", {.max_blocking_time = {}}};
    std::deque<Loan<FrameView>> loans;
    return poll_until({&node}, [&] {
      if (auto loan = reader.loan())
        (void)answering.write(make_frame(loans.emplace_back(*std::move(loan)).sample.number));
      if (loans.size() > 3) loans.pop_front();
      return false;
    });
  };
  std::uint32_t written = 0;
  const auto go_on = [&] {
    if (shown.numbers.size() == written) REQUIRE(writer.write(make_frame(++written)));
  };
  std::mt19937 random{1};  // NOLINT(cert-msc32-c,cert-msc51-cpp): a failure must be repeatable.
  for (int victim = 0; victim < 60; ++victim) {
    const Child child{hold_loans_and_answer};
    // Every other one is killed while it sets up, and the rest in full flow, which shows that restarts match.
    const std::size_t awaited = answers.numbers.size() + (victim % 2 == 0 ? 0 : 3);
    REQUIRE(poll_until({&source, &sink}, [&] { return go_on(), answers.numbers.size() >= awaited; }));
    const Instant end = Udp::now() + std::chrono::microseconds{random() % (victim % 2 == 0 ? 30'000 : 2000)};
    poll_until({&source, &sink}, [&] { return go_on(), Udp::now() >= end; });
  }
  REQUIRE(poll_until({&source, &sink}, [&] { return shown.numbers.size() == written; }));
  CHECK(shown.are_all_through(written));
  CHECK(answers.damaged == 0);
  CHECK(source.shared().pool_fallbacks + source.shared().udp_fallbacks + sink.shared().udp_fallbacks == 0);
  CHECK(count_files("/dev/shm") == names);

  // Only a pool of which nobody holds any part goes back to the system.
  CHECK(poll_until({&source, &sink}, [] {
    std::this_thread::sleep_for(10ms);
    return mapped_bytes("rtpskit-pool") == 0;
  }));
  CHECK(mapped_bytes("rtpskit-ring") == 4 * sizeof(shm::RingMemory));
  CHECK(count_files("/proc/self/fd") <= descriptors);
}

TEST_CASE("a killed reader does not hold a keep-all writer up for its lease") {
  Node source;
  Sink bystander;
  FrameWriter<> writer{source, "frames", {.max_blocking_time = {}}};
  Child doomed{[] {
    Node node{{}, {.lease = 60s}};
    const FrameReader<> reader{node, "frames"};
    return poll_until({&node}, [] { return false; });
  }};
  REQUIRE(poll_until({&source, &bystander.node}, [&] { return writer.matched() == 2; }));
  poll_for({&source, &bystander.node}, 500ms);
  doomed.kill();
  std::uint32_t written = 0;
  CHECK(poll_until({&source, &bystander.node}, [&] {
    if (written < 50 && writer.write(make_frame(written + 1))) ++written;
    return bystander.shown.are_all_through(50);
  }));
  CHECK(writer.matched() == 1);
}

TEST_CASE("a participant that closes has said farewell, though its connections end first") {
  Sink sink;
  std::vector<LossReason> reasons;
  sink.node.participant.on_participant_lost(
      [&](const auto& /*who*/, LossReason reason) { reasons.push_back(reason); });
  Child source{[] { return publish_frames(3).has_value(); }};
  REQUIRE(source.succeeds({&sink.node}));
  REQUIRE(poll_until({&sink.node}, [&] { return !reasons.empty(); }));
  CHECK(reasons == std::vector{LossReason::said_farewell});
}

TEST_CASE("participants that end leave no mapping and no descriptor") {
  private_ports();
  const std::ptrdiff_t descriptors = count_files("/proc/self/fd");
  {
    Sink sink;
    Child source{[] { return publish_frames(3).has_value(); }};
    REQUIRE(source.succeeds({&sink.node}));
    REQUIRE(sink.node.shared().received >= 3);
  }
  CHECK(mapped_bytes() == 0);
  CHECK(count_files("/proc/self/fd") == descriptors);
}

TEST_CASE("a loan's bytes never change while its writer goes on") {
  enum class Then : std::uint8_t { reader_stays, reader_ends, writer_ends };
  const Then then = GENERATE(Then::reader_stays, Then::reader_ends, Then::writer_ends);
  std::optional<Node> source{std::in_place};
  std::optional<Node> slow{std::in_place};
  Sink quick;
  std::optional<FrameWriter<KeepLast<1>>> writer{std::in_place, *source, "frames"};
  std::optional<FrameReader<KeepLast<2>>> reader{std::in_place, *slow, "frames"};
  connect(*source, *writer, *slow, *reader);
  connect(*source, *writer, quick.node, quick.reader);
  REQUIRE(poll_until({&*source, &*slow, &quick.node}, [&] { return writer->matched() == 2; }));
  REQUIRE(writer->write(make_frame(1)));
  REQUIRE(poll_until({&*source, &*slow, &quick.node}, [&] { return reader->size() == 1; }));
  const auto held = reader->loan();
  REQUIRE(place_of(held->sample.pixels.data()).is_in_pool());
  CHECK_FALSE(place_of(held->sample.pixels.data()).is_writable);

  if (then == Then::reader_ends) {
    reader.reset();
    slow.reset();
  }
  for (std::uint32_t number = 2; number <= 100; ++number) {
    REQUIRE(writer->write(make_frame(number)));
    REQUIRE(poll_until({&*source, &quick.node, slow ? &*slow : &quick.node},
                       [&] { return quick.shown.numbers.size() == number; }));
  }
  if (then == Then::writer_ends) {
    writer.reset();
    source.reset();
    poll_for({&*slow}, 20ms);
  }
  CHECK(quick.shown.are_all_through(100));
  CHECK((held->sample.number == 1 && is_whole(held->sample)));
  CHECK(mapped_bytes("rtpskit-pool") < 100 * large_frame);
}

TEST_CASE("a forked child's copy of a loan keeps its bytes after the parent has returned its own") {
  Node source;
  Node sink;
  FrameWriter<KeepLast<1>> writer{source, "frames"};
  FrameReader<KeepLast<2>> reader{sink, "frames"};
  connect(source, writer, sink, reader);
  const auto next_loan = [&](std::uint32_t number) {
    REQUIRE(writer.write(make_frame(number)));
    REQUIRE(poll_until({&source, &sink}, [&] { return reader.size() > 0; }));
    return reader.loan();
  };
  auto loan = next_loan(1);
  Child saver{[&] { return ::raise(SIGSTOP) == 0 && is_whole(loan->sample); }};
  REQUIRE(::waitpid(saver.id(), nullptr, WUNTRACED) == saver.id());
  for (std::uint32_t number = 2; number <= 30; ++number) {
    loan.reset();
    loan = next_loan(number);
  }
  ::kill(saver.id(), SIGCONT);
  CHECK(saver.succeeds({&source, &sink}));
}

TEST_CASE("a child that is forked in a callback keeps the sample's bytes") {
  Node source;
  Node sink;
  FrameWriter<KeepLast<1>> writer{source, "frames"};
  FrameReader<> reader{sink, "frames"};
  std::optional<Child> saver;
  std::uint32_t last = 0;
  reader.on_sample([&](const FrameView& frame, const SampleInfo& /*info*/) {
    last = frame.number;
    if (!saver) saver.emplace([&] { return ::raise(SIGSTOP) == 0 && is_whole(frame); });
  });
  connect(source, writer, sink, reader);
  for (std::uint32_t number = 1; number <= 30; ++number) {
    REQUIRE(writer.write(make_frame(number)));
    REQUIRE(poll_until({&source, &sink}, [&] { return last == number; }));
  }
  REQUIRE(::waitpid(saver->id(), nullptr, WUNTRACED) == saver->id());
  ::kill(saver->id(), SIGCONT);
  CHECK(saver->succeeds({&source, &sink}));
}

TEST_CASE("readers that end with samples in hand cost the pool only those") {
  Node source;
  FrameWriter<KeepLast<100, TransientLocal>> writer{source, "frames"};
  for (std::uint32_t number = 1; number <= 12; ++number) {
    Node sink;
    FrameReader<KeepLast<1>> reader{sink, "frames"};
    connect(source, writer, sink, reader);
    REQUIRE(writer.write(make_frame(number, 4000)));
    REQUIRE(poll_until({&source, &sink}, [&] { return reader.size() == 1 && writer.is_acknowledged(); }));
  }
  CHECK(source.shared().sent_by_reference >= 12);
  CHECK(mapped_bytes("rtpskit-pool") <= std::size_t{256} << 10U);
}

TEST_CASE("one huge sample in a reader's history holds up no other topic") {
  constexpr std::size_t huge = std::size_t{130} << 20U;
  Node source;
  Node sink;
  FrameWriter<KeepLast<1>> huge_writer{source, "huge", {.max_sample_bytes = huge + 100}};
  FrameReader<KeepLast<1>> huge_reader{sink, "huge", {.max_sample_bytes = huge + 100}};
  FrameWriter<> writer{source, "frames"};
  FrameReader<> reader{sink, "frames"};
  connect(source, huge_writer, sink, huge_reader);
  connect(source, writer, sink, reader);
  REQUIRE(huge_writer.write(make_frame(1, huge)));
  REQUIRE(poll_until({&source, &sink}, [&] { return huge_reader.size() == 1; }));
  REQUIRE(writer.write(make_frame(1)));
  CHECK(poll_until({&source, &sink}, [&] { return reader.size() == 1; }));
}

TEST_CASE("a ring is not used for the same port at an address that its receiver has not bound") {
  Node source;
  Sink sink;
  FrameWriter<> writer{source, "frames"};
  connect(source, writer, sink.node, sink.reader);
  CHECK_FALSE(source.reaches_by_memory(Locator::udp_v4({127, 0, 0, 2}, sink.node.locator().port)));
}

TEST_CASE("a connection that came while there was no descriptor for it is counted, and accepted later") {
  private_ports();
  Child limited{[] {
    set_log_level(LogLevel::error);
    Node node;
    const shm::ControlSocket asking = shm::ControlSocket::connect(node.locator());
    rlimit usual{};
    ::getrlimit(RLIMIT_NOFILE, &usual);
    // The child has no gap among its descriptors.
    const rlimit none{static_cast<rlim_t>(asking.handle()), usual.rlim_max};
    return asking.send({.kind = shm::Message::Kind::query}) && ::setrlimit(RLIMIT_NOFILE, &none) == 0 &&
           poll_until({&node}, [&] { return node.shared().udp_fallbacks == 1; }) &&
           ::setrlimit(RLIMIT_NOFILE, &usual) == 0 &&
           poll_until({&node}, [&] { return asking.receive().message.has_value(); });
  }};
  Node idle;
  CHECK(limited.succeeds({&idle}));
}

TEST_CASE("a reader that hoards samples makes its own copies, and leaves the pool to others") {
  Node source{[](UdpOptions& options) { options.shared_pool_size = std::size_t{112} << 20U; }};
  Node sink;
  FrameWriter<KeepLast<1>> writer{source, "frames"};
  FrameReader<> reader{sink, "frames", {.limits = {.max_bytes = std::size_t{200} << 20U}}};
  connect(source, writer, sink, reader);
  for (std::uint32_t number = 1; number <= 32; ++number) {
    REQUIRE(writer.write(make_frame(number, 4'000'000)));
    REQUIRE(poll_until({&source, &sink}, [&] { return reader.size() == number; }));
  }
  CHECK(source.shared().sent_by_reference == 32);
  CHECK(source.shared().pool_fallbacks == 0);
  const Shown shown{reader};
  CHECK(poll_until({&sink}, [&] { return shown.are_all_through(32); }));
}

TEST_CASE("samples for which the pool has no room come in fragments, and are counted") {
  const UdpLog log;
  Node source{[](UdpOptions& options) { options.shared_pool_size = 4 * large_frame; }};
  Node sink;
  FrameWriter<KeepAll<TransientLocal>> filling{source, "frames"};
  FrameWriter<> other{source, "other"};
  FrameReader<> reader{sink, "frames"};
  FrameReader<> other_reader{sink, "other"};
  const Shown shown{reader};
  const Shown other_shown{other_reader};
  connect(source, filling, sink, reader);
  connect(source, other, sink, other_reader);
  for (std::uint32_t number = 1; number <= 8; ++number) {
    REQUIRE(filling.write(make_frame(number)));
    auto loan = other.loan<&Frame::pixels>(large_frame, {number, {}, {}});
    REQUIRE(loan);
    std::ranges::fill(loan->elements(), number);
    REQUIRE(other.publish(*loan));
    REQUIRE(poll_until({&source, &sink},
                       [&] { return shown.are_all_through(number) && other_shown.are_all_through(number); }));
  }
  CHECK(source.shared().sent_by_reference >= 3);
  CHECK(source.shared().pool_fallbacks >= 5);
  CHECK(log.count(LogLevel::warning, "shared_pool_size") >= 1);
}

TEST_CASE("a process that the system refuses memory falls back, and gets no signal") {
  // The first limit refuses even a ring, and the second only the pool.
  const rlim_t most = GENERATE(rlim_t{4096}, rlim_t{sizeof(shm::RingMemory)});
  Sink sink;
  Child limited{[&] {
    set_log_level(LogLevel::error);
    const rlimit limit{most, most};
    Node node;
    FrameWriter<> writer{node, "frames", {.max_blocking_time = 10s}};
    if (::setrlimit(RLIMIT_FSIZE, &limit) != 0 || !writer.wait_matched(10s)) return false;
    poll_for({&node}, 200ms);
    return writer.write(make_frame(1, 2 * sizeof(shm::RingMemory))) && writer.wait_acknowledged(20s) &&
           (most == 4096 ? node.shared().udp_fallbacks == 1 && node.shared().sent == 0
                         : node.shared().pool_fallbacks > 0 && node.shared().sent > 1000);
  }};
  CHECK(limited.succeeds({&sink.node}));
  CHECK(sink.shown.are_all_through(1));
}

TEST_CASE("a process that stalls for two seconds keeps its memory, and holds up no other reader") {
  Node source;
  Sink quick;
  FrameWriter<KeepLast<2>> writer{source, "frames"};
  Child stalling{[] {
    Node node;
    FrameReader<KeepLast<2>> reader{node, "frames"};
    std::optional<Loan<FrameView>> held;
    while (!held || !place_of(held->sample.pixels.data()).is_in_pool()) {
      held.reset();
      if (!poll_until({&node}, [&] { return (held = reader.loan()).has_value(); })) return false;
    }
    std::this_thread::sleep_for(2s);
    const std::uint64_t before = node.shared().received;
    return is_whole(held->sample) && poll_until({&node}, [&] {
             const auto newest = reader.loan();
             return newest && is_whole(newest->sample) && newest->sample.number > held->sample.number + 100 &&
                    place_of(newest->sample.pixels.data()).is_in_pool() && node.shared().received > before;
           });
  }};
  connect(source, writer, quick.node, quick.reader);
  std::uint32_t written = 0;
  CHECK(poll_until({&source, &quick.node}, [&] {
    if (quick.shown.numbers.size() == written) REQUIRE(writer.write(make_frame(++written)));
    return stalling.has_ended() && quick.shown.numbers.size() + 1 >= written;
  }));
  CHECK(stalling.succeeds({&source, &quick.node}));
  CHECK(poll_until({&source, &quick.node}, [&] { return quick.shown.are_all_through(written); }));
  CHECK(source.shared().pool_fallbacks + source.shared().udp_fallbacks == 0);
}

TEST_CASE("a receiver that reads nothing holds up bounded memory, and what it misses is counted") {
  const UdpLog log;
  Node source;
  Node sink;
  FrameWriter<KeepLast<1>, BestEffort> writer{source, "frames"};
  FrameReader<KeepAll<>, BestEffort> reader{sink, "frames"};
  const Shown shown{reader};
  connect(source, writer, sink, reader);
  const auto [count, size] = GENERATE(std::pair{40U, 4'000'000U}, std::pair{5000U, 1300U});
  for (std::uint32_t number = 1; number <= count; ++number) {
    REQUIRE(writer.write(make_frame(number, size)));
    poll_until({&source}, [&] { return writer.is_acknowledged(); });
  }
  REQUIRE(source.shared().overflows > 0);
  CHECK(log.count(LogLevel::warning, "dropped in shared memory") >= 1);
  // On a busy machine the callbacks fall behind too, and the reader drops and counts some more.
  CHECK(poll_until({&sink}, [&, all = count] {
    return shown.numbers.size() + source.shared().overflows + sink.participant.traffic().backlog_overflows ==
           all;
  }));
  CHECK((shown.damaged == 0 && std::ranges::is_sorted(shown.numbers)));
  REQUIRE(writer.write(make_frame(0, size)));
  CHECK(poll_until({&source, &sink}, [&] { return shown.numbers.back() == 0; }));
}
