#pragma once

#include <sys/prctl.h>
#include <csignal>
#include <filesystem>
#include <fstream>
#include <functional>
#include <rtpskit/rtpskit.hpp>
#include <sstream>
#include "catch.hpp"
#include "udp_support.hpp"

namespace rtpskit::test {

struct Frame {
  std::uint32_t number = 0;
  std::string source;
  std::vector<std::uint8_t> pixels;
};
BOOST_DESCRIBE_STRUCT(Frame, (), (number, source, pixels))

struct FrameView {
  std::uint32_t number = 0;
  std::string_view source;
  ByteView pixels;
};
BOOST_DESCRIBE_STRUCT(FrameView, (), (number, source, pixels))

/// It has padding in the middle and at the end.
struct Grid {
  std::uint32_t id = 0;
  std::array<double, 2000> cells{};
  std::uint8_t last = 0;
};
BOOST_DESCRIBE_STRUCT(Grid, (), (id, cells, last))

}  // namespace rtpskit::test

template <>
struct rtpskit::Topic<rtpskit::test::Frame> {
  static constexpr auto type_name = "Frame";
};
template <>
struct rtpskit::Topic<rtpskit::test::FrameView> {
  static constexpr auto type_name = "Frame";
};
template <>
struct rtpskit::Topic<rtpskit::test::Grid> {
  static constexpr auto type_name = "Grid";
  using key = Key<&test::Grid::id>;
};

namespace rtpskit::test {

inline constexpr std::size_t large_frame = 300'000;

template <class History = KeepAll<>, class Reliability = Reliable>
using FrameWriter = Writer<Frame, History, Reliability, Udp>;
template <class History = KeepAll<>, class Reliability = Reliable>
using FrameReader = Reader<FrameView, History, Reliability, Udp>;

inline Frame make_frame(std::uint32_t number, std::size_t size = large_frame) {
  return {number, "camera", std::vector<std::uint8_t>(size, static_cast<std::uint8_t>(number))};
}

inline bool is_whole(const FrameView& frame) {
  const ByteView pixels = frame.pixels;
  return !pixels.empty() && pixels[0] == static_cast<std::uint8_t>(frame.number) &&
         std::memcmp(pixels.data(), pixels.data() + 1, pixels.size() - 1) == 0;
}

/// The numbers that a reader's callback has been shown.
struct Shown {
  template <class AnyReader>
  explicit Shown(AnyReader& reader) {
    reader.on_sample([this](const FrameView& frame, const SampleInfo& /*info*/) {
      numbers.push_back(frame.number);
      if (!is_whole(frame)) ++damaged;
    });
  }

  /// Whether they are 1 to `last`, in order and whole.
  bool are_all_through(std::uint32_t last) const {
    std::uint32_t expected = 0;
    return damaged == 0 && numbers.size() == last &&
           std::ranges::all_of(numbers, [&](std::uint32_t number) { return number == ++expected; });
  }

  std::vector<std::uint32_t> numbers;
  std::size_t damaged = 0;
};

/// A participant on loopback that the test polls itself.
struct Node {
  explicit Node(const std::function<void(UdpOptions&)>& change = {}, const ParticipantOptions& options = {})
      : participant{open(change), options} {}

  static Udp open(const std::function<void(UdpOptions&)>& change = {}) {
    UdpOptions options{.ports = private_ports()};
    if (change) change(options);
    return Udp{Range::localhost, options};
  }

  operator ParticipantBase<Udp>&() { return participant; }
  const SharedMemoryCounters& shared() { return participant.transport().counters().shared_memory; }
  Locator locator() { return participant.transport().locators().self; }

  bool reaches_by_memory(const Locator& other) {
    detail::PayloadSharing* sharing = participant.transport().payload_sharing();
    return sharing != nullptr && sharing->is_connected(other);
  }

  Participant<Udp> participant;
};

/// False if it takes more than 20 seconds.
inline bool poll_until(std::initializer_list<Node*> nodes, const std::function<bool()>& done) {
  using namespace std::chrono_literals;
  for (const Instant end = Udp::now() + 20s; Udp::now() < end;) {
    Instant next = Udp::now() + 200us;
    for (Node* node : nodes) next = std::min(next, node->participant.poll());
    if (done()) return true;
    (*nodes.begin())->participant.transport().wait_until(next);
  }
  return false;
}

inline void poll_for(std::initializer_list<Node*> nodes, Duration time) {
  const Instant end = Udp::now() + time;
  poll_until(nodes, [&] { return Udp::now() >= end; });
}

template <class AnyWriter, class AnyReader>
void connect(Node& from, AnyWriter& writer, Node& to, AnyReader& reader) {
  REQUIRE(poll_until({&from, &to}, [&] {
    return writer.matched() > 0 && reader.matched() > 0 && from.reaches_by_memory(to.locator()) &&
           to.reaches_by_memory(from.locator());
  }));
}

/// A byte of shared memory, whichever process maps it where.
struct Place {
  std::string file;
  std::uint64_t inode = 0;
  std::uint64_t offset = 0;
  bool is_writable = false;

  bool is_in_pool() const { return file == "/memfd:rtpskit-pool"; }
  bool is_same_byte(const Place& other) const {
    return is_in_pool() && inode == other.inode && offset == other.offset;
  }
};

/// Calls `visit(start, end, place)` for each mapping of this process.
inline void for_each_mapping(const std::function<void(std::uintptr_t, std::uintptr_t, const Place&)>& visit) {
  std::ifstream maps{"/proc/self/maps"};
  for (std::string line; std::getline(maps, line);) {
    std::uintptr_t start = 0;
    std::uintptr_t end = 0;
    char dash = 0;
    std::string rights;
    std::string device;
    Place place;
    std::istringstream{line} >> std::hex >> start >> dash >> end >> rights >> place.offset >> device >>
        std::dec >> place.inode >> place.file;
    place.is_writable = rights[1] == 'w';
    visit(start, end, place);
  }
}

inline Place place_of(const void* byte) {
  const auto address = reinterpret_cast<std::uintptr_t>(byte);
  Place found;
  for_each_mapping([&](std::uintptr_t start, std::uintptr_t end, const Place& place) {
    if (address < start || address >= end) return;
    found = place;
    found.offset += address - start;
  });
  return found;
}

/// The bytes of the mappings whose name has that in it.
inline std::size_t mapped_bytes(std::string_view name = "memfd:rtpskit") {
  std::size_t bytes = 0;
  for_each_mapping([&](std::uintptr_t start, std::uintptr_t end, const Place& place) {
    if (place.file.find(name) != std::string::npos) bytes += end - start;
  });
  return bytes;
}

inline std::ptrdiff_t count_files(const char* folder) {
  return std::distance(std::filesystem::directory_iterator{folder}, {});
}

/// Runs `body` in a child process, which ends with this object or after a minute.
class Child {
 public:
  explicit Child(const std::function<bool()>& body) : id_{(private_ports(), ::fork())} {
    if (id_ != 0) return;
    // Catch2's handlers would report a crash as the end of the whole run.
    for (const int fatal : {SIGSEGV, SIGABRT, SIGTERM}) (void)std::signal(fatal, SIG_DFL);
    ::prctl(PR_SET_PDEATHSIG, SIGKILL);
    ::alarm(60);
    // The parent's participants are the parent's alone.
    for (int handle = 3; handle < 1024; ++handle) ::close(handle);
    try {
      ::_exit(body() ? 0 : 1);
    } catch (...) {
      ::_exit(2);
    }
  }
  Child(const Child&) = delete;
  Child& operator=(const Child&) = delete;
  ~Child() { kill(); }

  pid_t id() const { return id_; }

  void kill() {
    if (status_) return;
    ::kill(id_, SIGKILL);
    ::waitpid(id_, &status_.emplace(), 0);
  }

  bool has_ended() {
    if (int status = 0; !status_ && ::waitpid(id_, &status, WNOHANG) == id_) status_ = status;
    return status_.has_value();
  }

  /// Polls those until it has ended. True if `body` returned true.
  bool succeeds(std::initializer_list<Node*> nodes) {
    return poll_until(nodes, [this] { return has_ended(); }) && status_ == 0;
  }

 private:
  pid_t id_;
  std::optional<int> status_;
};

}  // namespace rtpskit::test
