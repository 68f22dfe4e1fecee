#pragma once

// The sending end of a connection. It makes the ring, uses it once the receiver has answered that it has
// mapped it, and keeps each payload that it has passed by reference until the receiver returns that.

#include <sys/eventfd.h>
#include <rtpskit/transport/shm/control.hpp>
#include <rtpskit/transport/shm/pool.hpp>
#include <rtpskit/transport/shm/ring.hpp>

namespace rtpskit::detail::shm {

class Outbound {
 public:
  /// Connects to the participant at `destination`, as the one at `source`. `status` tells how that went.
  Outbound(const Locator& destination, const Locator& source, const UniqueId& own)
      : socket_{ControlSocket::connect(destination)},
        status_{socket_                 ? send_hello(source, own)
                : errno == ECONNREFUSED ? Status::no_listener
                                        : Status::no_resources} {}

  Outbound(const Outbound&) = delete;
  Outbound& operator=(const Outbound&) = delete;

  ~Outbound() {
    reclaim();
    for (const BufferRef& lent : slots_) {
      if (lent != nullptr) block_of(*lent).is_abandoned = true;
    }
  }

  const ControlSocket& socket() const { return socket_; }
  Status status() const { return status_; }
  bool is_open() const { return status_ == Status::connecting || status_ == Status::connected; }

  /// Another program may have the same port at an address that the receiver has not bound.
  bool reaches(const Locator& destination) const {
    return status_ == Status::connected && (bound_ == WireAddress{} || bound_ == wire_address(destination));
  }

  /// Reads the receiver's answers, and notices its end.
  void read_socket() {
    while (is_open()) {
      const ControlSocket::Received received = socket_.receive();
      if (received.has_ended) status_ = Status::ended;
      if (!received.message) return;
      status_ = status_after(*received.message);
      bound_ = received.message->address;
    }
  }

  /// Sends the receiver a segment, unless it has that. False if the system refuses.
  bool offer(const Segment& segment) {
    if (std::find(offered_.begin(), offered_.end(), segment.id) != offered_.end()) return true;
    if (!send_freed() ||
        !socket_.send({.kind = Message::Kind::segment, .value = segment.id}, std::array{segment.file()}))
      return false;
    offered_.push_back(segment.id);
    return true;
  }

  void note_freed(std::uint32_t segment) {
    if (std::erase(offered_, segment) != 0) freed_.push_back(segment);
    send_freed();
  }

  /// `buffer` is null, or is a block of a segment that has been offered. False if the receiver is too far
  /// behind.
  bool write(ByteView datagram, PayloadBuffer* buffer, Instant now) {
    if (buffer == nullptr) return ring().write(datagram, {}, now);
    reclaim();
    if (lent_bytes_ >= max_lent_bytes || (free_slots_.empty() && slots_.size() == RingMemory::slot_count))
      return false;
    if (free_slots_.empty()) {
      free_slots_.push_back(static_cast<std::uint32_t>(slots_.size()));
      slots_.emplace_back();
    }
    const Segment& segment = *block_of(*buffer).segment;
    const Reference reference{free_slots_.back(), segment.id,
                              static_cast<std::uint32_t>(segment.offset_of(buffer->bytes.data())),
                              static_cast<std::uint32_t>(buffer->bytes.size())};
    if (!ring().write(datagram, reference, now)) return false;
    free_slots_.pop_back();
    slots_[reference.slot] = buffer;
    lent_bytes_ += reference.size;
    return true;
  }

  /// Call it after writing.
  void wake_receiver() {
    if (ring().take_sleeper()) ::eventfd_write(wake_.get(), 1);
    ring().prefetch();
  }

  /// Lets go of the payloads that the receiver has returned.
  void reclaim() {
    if (lent_bytes_ == 0) return;
    ring().read_releases([this](Release release) {
      if (release.slot >= slots_.size() || slots_[release.slot] == nullptr) return;
      const BufferRef returned = std::move(slots_[release.slot]);
      if (release.is_abandoned != 0) block_of(*returned).is_abandoned = true;
      lent_bytes_ -= returned->bytes.size();
      free_slots_.push_back(release.slot);
    });
  }

 private:
  /// What one receiver may hold up. It keeps at most half of that, so the rest is what it has left unread.
  static constexpr std::size_t max_lent_bytes = std::size_t{128} << 20U;

  static Segment::Block& block_of(PayloadBuffer& buffer) { return static_cast<Segment::Block&>(buffer); }

  // NOLINTNEXTLINE(bugprone-unchecked-optional-access): it exists while the connection is open.
  RingWriter& ring() { return *ring_; }

  Status send_hello(const Locator& source, const UniqueId& own) {
    if (!socket_.is_of_own_user()) return Status::other_user;
    OwnMemory memory = create_memory(MemoryKind::ring, sizeof(RingMemory));
    mapping_ = std::move(memory.mapping);
    wake_ = Descriptor{::eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK)};
    auto* const shared = reinterpret_cast<RingMemory*>(mapping_.get());
    if (shared == nullptr || !wake_ || !RingWriter::populate_start(*shared)) return Status::no_resources;
    ring_.emplace(*shared);
    const Message hello{.value = source.port, .address = wire_address(source), .unique_id = own};
    if (socket_.send(hello, std::array{memory.file.get(), wake_.get()})) return Status::connecting;
    // A receiver that has no room answers and hangs up at once.
    return Status::no_resources;
  }

  /// A receiver that breaks a connection off gives the cause in a second answer.
  Status status_after(const Message& answer) const {
    if (answer.version != layout_version) return Status::other_layout;
    const bool is_expected = answer.status == Status::connected
                                 ? status_ == Status::connecting
                                 : answer.status >= Status::other_user && answer.status <= Status::malformed;
    return answer.kind == Message::Kind::answer && is_expected ? answer.status : Status::malformed;
  }

  bool send_freed() {
    while (!freed_.empty() && socket_.send({.kind = Message::Kind::segment_freed, .value = freed_.back()}))
      freed_.pop_back();
    return freed_.empty();
  }

  ControlSocket socket_;
  /// The receiver's epoll set watches this eventfd for edges, so nobody has to read it.
  Descriptor wake_;
  Mapping mapping_;
  std::optional<RingWriter> ring_;
  /// The payloads that the receiver has, by their slot.
  std::vector<BufferRef> slots_;
  std::vector<std::uint32_t> free_slots_;
  std::size_t lent_bytes_ = 0;
  /// The segments that the receiver has, and those of whose end its full socket has yet to be told.
  std::vector<std::uint32_t> offered_;
  std::vector<std::uint32_t> freed_;
  /// The address of the receiver's UDP socket, which is all zeros for any.
  WireAddress bound_{};
  Status status_;
};

}  // namespace rtpskit::detail::shm
