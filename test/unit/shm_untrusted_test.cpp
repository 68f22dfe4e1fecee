// A participant, and a mock at the other end of its shared memory that breaks the rules.

#include "shm_support.hpp"

using namespace rtpskit;
using namespace rtpskit::test;
using namespace std::chrono_literals;
namespace shm = rtpskit::detail::shm;

/// Connects to a participant as a sender.
struct MockSender {
  explicit MockSender(Node& node) : target{node}, socket{shm::ControlSocket::connect(node.locator())} {}

  shm::Status hello(int ring_file, std::uint32_t version = shm::layout_version,
                    Ipv4Address source = loopback_address) {
    const shm::Message message{
        .value = 9, .version = version, .address = wire_address(Locator::udp_v4(source, 9))};
    REQUIRE(socket.send(message, std::array{ring_file, wake.get()}));
    return answer();
  }

  shm::Status answer() {
    std::optional<shm::Message> message;
    REQUIRE(poll_until({&target}, [&] { return (message = socket.receive().message).has_value(); }));
    return message.value_or(shm::Message{}).status;
  }

  shm::RingMemory& memory() const { return *reinterpret_cast<shm::RingMemory*>(ring.mapping.get()); }

  Node& target;
  shm::ControlSocket socket;
  shm::Descriptor wake{::eventfd(0, EFD_CLOEXEC)};
  shm::OwnMemory ring = shm::create_memory(shm::MemoryKind::ring, sizeof(shm::RingMemory));
};

shm::Descriptor memory_file(std::size_t size, int seals) {
  shm::Descriptor file{::memfd_create("mock", MFD_CLOEXEC | MFD_ALLOW_SEALING)};
  REQUIRE(::ftruncate(file.get(), static_cast<off_t>(size)) == 0);
  REQUIRE(::fcntl(file.get(), F_ADD_SEALS, seals) == 0);
  return file;
}

TEST_CASE("a ring is refused unless every access to it is safe") {
  const UdpLog log;
  Node node;
  constexpr int sealed = F_SEAL_SHRINK | F_SEAL_GROW;
  constexpr std::size_t size = sizeof(shm::RingMemory);
  CHECK(MockSender{node}.hello(memory_file(size, sealed).get()) == shm::Status::connected);
  CHECK(MockSender{node}.hello(memory_file(size, F_SEAL_GROW).get()) == shm::Status::no_resources);
  CHECK(MockSender{node}.hello(memory_file(size - 4096, sealed).get()) == shm::Status::no_resources);
  CHECK(MockSender{node}.hello(memory_file(0, sealed).get()) == shm::Status::no_resources);
  CHECK(MockSender{node}.hello(memory_file(size, sealed | F_SEAL_WRITE).get()) == shm::Status::no_resources);
  CHECK(MockSender{node}.hello(shm::Descriptor{::open("/dev/zero", O_RDWR)}.get()) ==
        shm::Status::no_resources);
  CHECK(MockSender{node}.hello(memory_file(size, sealed).get(), shm::layout_version, {192, 0, 2, 1}) ==
        shm::Status::malformed);
  CHECK(MockSender{node}.hello(memory_file(size, sealed).get(), shm::layout_version + 1) ==
        shm::Status::other_layout);
}

TEST_CASE("an invalid record or segment ends its connection, and no other") {
  const UdpLog log;
  Node source;
  Node sink;
  FrameWriter<> writer{source, "frames"};
  FrameReader<> reader{sink, "frames"};
  const Shown shown{reader};
  connect(source, writer, sink, reader);
  const auto offer = [](MockSender& mock, int file) {
    REQUIRE(mock.socket.send({.kind = shm::Message::Kind::segment, .value = 1}, std::array{file}));
  };
  const auto refer = [&](shm::Reference reference) {
    return [&offer, reference](MockSender& mock) {
      offer(mock, shm::create_memory(shm::MemoryKind::segment, 8192).file.get());
      shm::RingWriter{mock.memory()}.write(Bytes(20), reference, {});
    };
  };
  const auto store = [](std::uint32_t word) {
    return [word](MockSender& mock) { mock.memory().word_at(0) = word; };
  };
  const std::vector<std::function<void(MockSender&)>> misdeeds{
      store(1473),
      store(shm::RingMemory::is_link | shm::RingMemory::chunk_count),
      store(shm::RingMemory::is_link),  // It leads to itself.
      refer({.slot = 0, .segment = 2, .offset = 0, .size = 8}),
      refer({.slot = 0, .segment = 1, .offset = 8190, .size = 8}),
      refer({.slot = 0, .segment = 1, .offset = UINT32_MAX, .size = 8}),
      refer({.slot = shm::RingMemory::slot_count, .segment = 1, .offset = 0, .size = 8}),
      [&](MockSender& mock) { offer(mock, memory_file(8192, 0).get()); },
      // It is sealed, but all holes.
      [&](MockSender& mock) {
        offer(mock, memory_file(1U << 30U, shm::seals_of(shm::MemoryKind::segment)).get());
      },
      [](MockSender& mock) { mock.socket.send({}); },
  };
  std::uint32_t count = 0;
  for (const auto& misdeed : misdeeds) {
    CAPTURE(count);
    MockSender mock{sink};
    REQUIRE(mock.hello(mock.ring.file.get()) == shm::Status::connected);
    misdeed(mock);
    CHECK(mock.answer() >= shm::Status::no_resources);
    CHECK(sink.shared().udp_fallbacks == ++count);
    REQUIRE(writer.write(make_frame(count)));
    REQUIRE(poll_until({&source, &sink}, [&] { return shown.are_all_through(count); }));
  }
}

TEST_CASE("a sender uses UDP until its receiver has mapped the ring, and if that is of another version") {
  const UdpLog log;
  Node source;
  Node sink{[](UdpOptions& options) { options.shared_memory = false; }};
  const shm::ControlSocket listener = shm::ControlSocket::listen(sink.locator());
  FrameWriter<> writer{source, "frames"};
  FrameReader<> reader{sink, "frames"};
  const Shown shown{reader};
  const auto deliver = [&](std::uint32_t number) {
    REQUIRE(writer.write(make_frame(number)));
    REQUIRE(poll_until({&source, &sink}, [&] { return shown.are_all_through(number); }));
  };
  REQUIRE(poll_until({&source, &sink}, [&] { return writer.matched() == 1; }));
  const shm::ControlSocket mock = listener.accept();
  REQUIRE(mock.receive().message);
  deliver(1);
  mock.send({.kind = shm::Message::Kind::answer,
             .status = shm::Status::connected,
             .version = shm::layout_version + 1});
  REQUIRE(poll_until({&source}, [&] { return source.shared().udp_fallbacks == 1; }));
  deliver(2);
  CHECK(source.shared().sent == 0);
  CHECK(log.count(LogLevel::warning, "versions") == 1);
}

TEST_CASE("a receiver cannot change, shrink or punch a hole in the pool") {
  const shm::OwnMemory segment = shm::create_memory(shm::MemoryKind::segment, 8192);
  REQUIRE(segment.mapping != nullptr);
  CHECK(shm::map_foreign(shm::MemoryKind::segment, segment.file, 8192) != nullptr);
  CHECK(shm::map(segment.file, 8192, PROT_READ | PROT_WRITE) == nullptr);
  CHECK(::write(segment.file.get(), "x", 1) < 0);
  CHECK(::ftruncate(segment.file.get(), 0) < 0);
  CHECK(::fallocate(segment.file.get(), FALLOC_FL_PUNCH_HOLE | FALLOC_FL_KEEP_SIZE, 0, 4096) < 0);
}

TEST_CASE("a participant whose Unix socket is taken says so, and works by UDP") {
  const UdpLog log;
  const Locator locator = Node{}.locator();
  const shm::ControlSocket squatter = shm::ControlSocket::listen(locator);
  Node node;
  REQUIRE(node.locator() == locator);
  CHECK(log.count(LogLevel::warning, "shared memory is off") == 1);
  FrameWriter<> writer{node, "frames"};
  FrameReader<> reader{node, "frames"};
  const Shown shown{reader};
  REQUIRE(writer.write(make_frame(1)));
  CHECK(poll_until({&node}, [&] { return shown.are_all_through(1); }));
}
