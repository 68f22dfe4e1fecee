#pragma once

// The transport for firmware: UDP on lwIP's raw API. lwIP's receive callback only queues a datagram's pbuf,
// and `poll` later hands it to the participant. Outgoing datagrams are lent to lwIP without a copy. Traffic
// is confined to the subnet of one interface.

#include <lwip/igmp.h>
#include <lwip/netif.h>
#include <lwip/timeouts.h>
#include <lwip/udp.h>
#include <rtpskit/core/optional_members.hpp>
#include <rtpskit/transport/ipv4.hpp>
#include <rtpskit/transport/port_mapping.hpp>
#include <rtpskit/transport/transport.hpp>
#include <utility>

namespace rtpskit {

/// What a board supplies. These members are optional:
///
/// - `std::optional<Timestamp> wall_time()` stamps samples.
/// - `bool input()` gives lwIP one waiting frame, and is false if there was none. Frames then stay in the
///   Ethernet controller until the participant is ready for them, and no pbuf of theirs is held between
///   polls.
/// - `void wake()` makes the loop poll soon, even if it is only about to sleep. It must not block.
template <class T>
concept LwipBoard = requires(T& board) {
  { board.now() } -> std::same_as<Instant>;
  // The nonce goes into the GUID prefix. It may be random or a counter, but must differ in every call and
  // after every reset.
  { board.nonce() } -> std::same_as<std::uint32_t>;
};

/// What a board must also supply under an RTOS. One lock guards both lwIP and the participant: the one that
/// `LOCK_TCPIP_CORE` takes.
template <class T>
concept LwipRtosBoard = requires(T& board) {
  board.lock();
  board.unlock();
  board.wake();
};

/// The sizes of the buffer and the queue of an `Lwip` transport.
struct LwipCapacity {
  /// The size of the one outgoing buffer. A sample that does not fit needs `Fragmentation`. The default is
  /// the UDP payload of the 576-byte packet that every IPv4 host accepts.
  std::size_t send_bytes = 548;
  /// The longest datagram that is accepted; longer ones are dropped and counted. It reserves no memory. The
  /// default fills an Ethernet frame.
  std::size_t receive_bytes = 1472;
  /// The number of datagrams that may wait for a poll, each in the pbufs in which it arrived.
  std::size_t waiting = 4;
};

/// The run-time settings of an `Lwip` transport.
struct LwipOptions {
  std::uint32_t domain = 0;  ///< The DDS domain id.
  PortMapping ports{};       ///< How the domain id gives the UDP ports.
};

/// Counts of the datagrams that an `Lwip` transport dropped, by cause.
struct LwipCounters {
  /// The source or destination was outside the interface's subnet.
  std::uint32_t out_of_range = 0;
  /// The datagram was longer than `LwipCapacity::receive_bytes`.
  std::uint32_t too_large = 0;
  /// The datagram arrived while `LwipCapacity::waiting` others were queued.
  std::uint32_t overrun = 0;
  /// lwIP had no pbuf to send the datagram, or to join one that arrived as a chain.
  std::uint32_t no_memory = 0;
  /// lwIP or the driver refused to send the datagram.
  std::uint32_t send_failed = 0;
};

/// UDP over IPv4 on lwIP's raw API, for one participant in each domain. It reaches the subnet of one
/// interface, which must have an address when the participant is made. With the capability `address_changes`,
/// the address may change later. The board and the interface must outlive the transport.
template <LwipBoard Board, LwipCapacity Room = LwipCapacity{}>
class Lwip {
  static_assert(LWIP_UDP && LWIP_IPV4, "set LWIP_UDP and LWIP_IPV4 in lwipopts.h");
  static_assert(NO_SYS || LWIP_TCPIP_CORE_LOCKING,
                "with NO_SYS=0, set LWIP_TCPIP_CORE_LOCKING in lwipopts.h");
  static_assert(NO_SYS || LwipRtosBoard<Board>, "with NO_SYS=0, give the board lock(), unlock() and wake()");
  static_assert(Room.send_bytes >= 256 && Room.send_bytes <= 65'507,
                "make LwipCapacity::send_bytes at least 256 and at most 65507");
  static_assert(Room.receive_bytes >= 512,
                "peers' announcements take hundreds of bytes: make LwipCapacity::receive_bytes at least 512");
  static_assert(Room.waiting > 0 && Room.waiting < 256, "make LwipCapacity::waiting between 1 and 255");

  static_assert(
      detail::has_timestamps || !requires(Board& board) { board.wall_time(); },
      "this board has a wall clock: add `timestamps` to RTPSKIT_CAPABILITIES");

  static constexpr bool receives = detail::enabled<Capability::receiving>;
  static constexpr bool sends_to_self = detail::enabled<Capability::receiving | Capability::local_matches>;

 public:
  /// @cond INTERNAL
  static constexpr std::size_t max_datagram_size = Room.send_bytes;
  static constexpr std::size_t max_batch = 1;
  static constexpr std::size_t max_received_size = Room.receive_bytes;
  /// @endcond

  /// Prepares a transport on `interface`. The ports are opened when a participant takes it.
  Lwip(Board& board, netif& interface, const LwipOptions& options = {})
      : board_{board},
        interface_{interface},
        domain_{options.domain},
        // One port serves discovery and user data, which saves a pcb.
        own_{locator(*netif_ip4_addr(&interface), options.ports.metatraffic_unicast(domain_, 0).value_or(0))},
        group_{Locator::udp_v4(detail::default_multicast_group,
                               options.ports.metatraffic_multicast(domain_).value_or(0))} {}

  /// The transport may be moved only until a participant takes it, since lwIP then holds a pointer to it.
  Lwip(Lwip&&) noexcept = default;

  /// Returns why the participant is off the network, or `ERR_OK`. `ERR_CONN`: the interface had no address.
  /// `ERR_VAL`: the domain has no ports. `ERR_USE`: a port is taken. `ERR_MEM`: raise `MEMP_NUM_UDP_PCB` or
  /// `MEMP_NUM_IGMP_GROUP`.
  err_t error() const { return error_; }
  /// Returns the counts of dropped datagrams.
  const LwipCounters& counters() const { return counters_; }

  /// Runs the participant and, with `NO_SYS=1`, lwIP's timers. It takes the lock itself, and never sleeps.
  /// Call it again at the time that it returns, when a frame arrives, and after `wake()` or a write.
  Instant poll() {
    return locked([this] {
      Instant deadline = client_ != nullptr ? client_->poll() : never;
#if NO_SYS && LWIP_TIMERS
      sys_check_timeouts();
      if (const u32_t idle = sys_timeouts_sleeptime(); idle != SYS_TIMEOUTS_SLEEPTIME_INFINITE)
        deadline = std::min(deadline, now() + std::chrono::milliseconds{idle});
#endif
      return has_input() ? now() : deadline;
    });
  }

  /// Calls `function()` under the board's lock, for a task that writes or takes. Callbacks hold it already.
  template <class Function>
  decltype(auto) locked(Function function) {
    const Lock lock{board_};
    return function();
  }

  /// @cond INTERNAL
  // The participant calls the rest. See `TransportPolicy`.

  Instant now() { return board_.now(); }

  std::optional<Timestamp> wall_time() {
    if constexpr (requires { board_.wall_time(); }) return board_.wall_time();
    return std::nullopt;
  }

  std::uint32_t domain() const { return domain_; }

  /// The id includes the address, which tells boards on a subnet apart even if their nonces are boot
  /// counters.
  detail::UniqueId unique_id() {
    detail::UniqueId id{};
    detail::copy_bytes(own_.ip_v4(), id.data());
    detail::store(&id[4], own_.port, detail::ByteOrder::big);
    detail::store(&id[6], board_.nonce(), detail::ByteOrder::big);
    return id;
  }

  detail::TransportLocators locators() const {
    return {{&own_, 1}, {&group_, 1}, {&own_, 1}, {}, {&group_, 1}, own_};
  }

  std::optional<Locator> select(std::span<const Locator> announced, Locator source) const {
    const Locator* chosen = nullptr;
    for (const Locator& candidate : announced) {
      if (is_neighbour(candidate) &&
          (chosen == nullptr || detail::same_bytes(candidate.address, source.address)))
        chosen = &candidate;
    }
    return chosen != nullptr ? std::optional{*chosen} : std::nullopt;
  }

  static bool may_multicast(const Locator& group) {
    return group.kind == LocatorKind::udp_v4 && detail::is_application_group(group);
  }

  std::size_t datagram_size() const {
    constexpr std::size_t headers = 28;  // Those of IPv4 and UDP.
    return interface_.mtu > headers ? std::min(max_datagram_size, interface_.mtu - headers)
                                    : max_datagram_size;
  }

  std::size_t send(std::span<const detail::OutgoingDatagram> batch) {
    LWIP_ASSERT_CORE_LOCKED();
    std::size_t done = 0;
    for (const detail::OutgoingDatagram& datagram : batch) {
      if (!sends_to_self || datagram.destination != own_) {
        send_to_link(datagram);
      } else if (to_self_ == nullptr) {
        to_self_ = copy(datagram.bytes, PBUF_RAW);
        wake();
      } else {
        break;
      }
      ++done;
    }
    return done;
  }

  bool receive() {
    LWIP_ASSERT_CORE_LOCKED();
    if constexpr (detail::enabled<Capability::address_changes>) follow_address();
    if constexpr (receives) {
      for (int round = 0; round < datagrams_per_poll; ++round) {
        if (!receive_next()) return false;
      }
    }
    return receives;
  }

  void attach(detail::TransportClient& client) {
    error_ = open();
    if (error_ != ERR_OK) remove_pcbs();
    client_ = &client;
  }

  void detach() {
#if LWIP_IGMP
    const ip_addr_t group = address(group_);
    if (std::exchange(has_joined_, false)) igmp_leavegroup_netif(&interface_, ip_2_ip4(&group));
#endif
    remove_pcbs();
    while (waiting_ > 0) pbuf_free(pop().bytes);
    if (to_self_ != nullptr) pbuf_free(take_own_datagram());
    client_ = nullptr;
  }

  void wake_at(Instant deadline) {
    LWIP_ASSERT_CORE_LOCKED();
    if (deadline < std::exchange(deadline_, deadline)) wake();
  }
  /// @endcond

 private:
  /// A poll reads at most this many datagrams from the link, so that a flood cannot starve timers and output.
  static constexpr int datagrams_per_poll = 16;

  /// A datagram that waits for a poll.
  struct Arrival {
    pbuf* bytes;
    Ipv4Address source;
    std::uint16_t port;
    bool multicast;
  };

  struct Lock {
    explicit Lock(Board& locked) : board{locked} {
      if constexpr (LwipRtosBoard<Board>) board.lock();
    }
    Lock(const Lock&) = delete;
    Lock& operator=(const Lock&) = delete;
    ~Lock() {
      if constexpr (LwipRtosBoard<Board>) board.unlock();
    }
    Board& board;
  };

  /// Frees a pbuf even if a callback throws.
  struct Held {
    explicit Held(pbuf* held) : bytes{held} {}
    Held(const Held&) = delete;
    Held& operator=(const Held&) = delete;
    ~Held() { pbuf_free(bytes); }
    pbuf* bytes;
  };

  static Locator locator(const ip4_addr_t& ip, std::uint16_t port) {
    return Locator::udp_v4({ip4_addr1(&ip), ip4_addr2(&ip), ip4_addr3(&ip), ip4_addr4(&ip)}, port);
  }

  RTPSKIT_INLINE static ip_addr_t address(const Locator& locator) {
    const Ipv4Address ip = locator.ip_v4();
    return IPADDR4_INIT_BYTES(ip[0], ip[1], ip[2], ip[3]);
  }

  /// Returns whether the locator is the unicast address of another host on the subnet.
  bool is_neighbour(const Locator& locator) const {
    const ip_addr_t ip = address(locator);
    const u32_t other = ip4_addr_get_u32(ip_2_ip4(&ip));
    const u32_t mask = ip4_addr_get_u32(netif_ip4_netmask(&interface_));
    const u32_t own = ip4_addr_get_u32(netif_ip4_addr(&interface_));
    return locator.kind == LocatorKind::udp_v4 && locator.port != 0 && other != own &&
           ((other ^ own) & mask) == 0 && (other & ~mask) != 0 && (other & ~mask) != ~mask;
  }

  /// Tells the participant if the interface has a new address. DHCP clears the address before it sets
  /// another, so an empty one is ignored.
  void follow_address() {
    const Locator present = locator(*netif_ip4_addr(&interface_), own_.port);
    if (present == own_ || present.ip_v4() == Ipv4Address{} || client_ == nullptr) return;
    own_ = present;
    client_->on_new_locators();
  }

  bool has_input() const { return receives && (waiting_ > 0 || to_self_ != nullptr); }

  /// Delivers the next datagram from the link, and any from this participant. Returns false if none waited.
  bool receive_next() {
    bool had_frame = false;
    if constexpr (requires { board_.input(); }) had_frame = waiting_ == 0 && board_.input();
    if (!had_frame && !has_input()) return false;
    if (waiting_ > 0) deliver(pop());
    if (to_self_ != nullptr) deliver({take_own_datagram(), own_.ip_v4(), own_.port, false});
    return true;
  }

  pbuf* take_own_datagram() { return std::exchange(to_self_, nullptr); }

  void remove_pcbs() {
    if (unicast_ != nullptr) udp_remove(std::exchange(unicast_, nullptr));
    if (multicast_ != nullptr) udp_remove(std::exchange(multicast_, nullptr));
  }

  void wake() {
    if constexpr (requires { board_.wake(); }) board_.wake();
  }

  err_t open() {
    if (ip4_addr_isany_val(*netif_ip4_addr(&interface_))) return ERR_CONN;
    if (own_.port == 0 || group_.port == 0) return ERR_VAL;
    err_t error = listen(unicast_, own_.port);
    if constexpr (receives) {
      if (error == ERR_OK) error = listen(multicast_, group_.port);
#if LWIP_IGMP
      const ip_addr_t group = address(group_);
      if (error == ERR_OK) error = igmp_joingroup_netif(&interface_, ip_2_ip4(&group));
      has_joined_ = error == ERR_OK;
#endif
    }
    return error;
  }

  err_t listen(udp_pcb*& pcb, std::uint16_t port) {
    pcb = udp_new();
    if (pcb == nullptr) return ERR_MEM;
    // A TTL of 1 keeps every datagram on the subnet.
    pcb->ttl = 1;
#if LWIP_MULTICAST_TX_OPTIONS
    udp_set_multicast_ttl(pcb, 1);
#endif
    udp_bind_netif(pcb, &interface_);
    if constexpr (receives) udp_recv(pcb, on_datagram, this);
    return udp_bind(pcb, IP4_ADDR_ANY, port);
  }

  /// lwIP's receive callback. It only queues the datagram, since lwIP may call it from within a send, or on a
  /// thread of its own.
  static void on_datagram(void* transport, udp_pcb* /*pcb*/, pbuf* bytes, const ip_addr_t* from, u16_t port) {
    Lwip& self = *static_cast<Lwip*>(transport);
    const Locator source = locator(*ip_2_ip4(from), port);
    if (!self.is_neighbour(source)) {
      ++self.counters_.out_of_range;
    } else if (bytes->tot_len > Room.receive_bytes) {
      ++self.counters_.too_large;
    } else if (self.waiting_ == Room.waiting) {
      ++self.counters_.overrun;
    } else {
      self.queue_[(self.oldest_ + self.waiting_++) % Room.waiting] = {
          bytes, source.ip_v4(), port, ip4_addr_ismulticast(ip4_current_dest_addr())};
      return self.wake();
    }
    pbuf_free(bytes);
  }

  Arrival pop() {
    --waiting_;
    return queue_[std::exchange(oldest_, static_cast<std::uint8_t>((oldest_ + 1U) % Room.waiting))];
  }

  /// Hands a datagram to the participant. One pbuf is read in place, and a chain is first joined in lwIP's
  /// memory.
  void deliver(const Arrival& arrival) {
    const Held held{pbuf_coalesce(arrival.bytes, PBUF_RAW)};
    if (held.bytes->len != held.bytes->tot_len) {
      ++counters_.no_memory;
      return;
    }
    client_->receive({Locator::udp_v4(arrival.source, arrival.port),
                      {static_cast<const std::uint8_t*>(held.bytes->payload), held.bytes->len},
                      arrival.multicast});
  }

  pbuf* counted(pbuf* made) {
    if (made == nullptr) ++counters_.no_memory;
    return made;
  }

  pbuf* copy(ByteView bytes, pbuf_layer layer) {
    pbuf* made = counted(pbuf_alloc(layer, static_cast<u16_t>(bytes.size()), PBUF_RAM));
    if (made != nullptr) pbuf_take(made, bytes.data(), made->len);
    return made;
  }

  /// Returns a pbuf that refers to the bytes, as lwIP's sockets do, or a copy if the driver needs a single
  /// pbuf. By lwIP's rules, whoever keeps a `PBUF_REF` beyond the call must copy it.
  pbuf* lend(ByteView bytes) {
    if constexpr (LWIP_NETIF_TX_SINGLE_PBUF != 0) return copy(bytes, PBUF_TRANSPORT);
    return counted(pbuf_alloc_reference(const_cast<std::uint8_t*>(bytes.data()),
                                        static_cast<u16_t>(bytes.size()), PBUF_REF));
  }

  void send_to_link(const detail::OutgoingDatagram& datagram) {
    if (!may_multicast(datagram.destination) && !is_neighbour(datagram.destination)) {
      ++counters_.out_of_range;
    } else if (pbuf* bytes = lend(datagram.bytes)) {
      const ip_addr_t to = address(datagram.destination);
      if (unicast_ == nullptr ||
          udp_sendto_if(unicast_, bytes, &to, datagram.destination.port, &interface_) != ERR_OK)
        ++counters_.send_failed;
      pbuf_free(bytes);
    }
  }

  Board& board_;
  netif& interface_;
  std::uint32_t domain_;
  Locator own_;
  Locator group_;
  detail::TransportClient* client_ = nullptr;
  udp_pcb* unicast_ = nullptr;
  [[no_unique_address]] detail::IfEnabled<Capability::receiving, udp_pcb*> multicast_ = nullptr;
  Instant deadline_ = never;
  std::array<Arrival, receives ? Room.waiting : 0> queue_{};
  /// A datagram from this participant to itself. It is not in the queue, so that local traffic and the link
  /// cannot crowd each other out.
  [[no_unique_address]] detail::IfEnabled<Capability::receiving | Capability::local_matches, pbuf*> to_self_ =
      nullptr;
  LwipCounters counters_;
  std::uint8_t oldest_ = 0;
  std::uint8_t waiting_ = 0;
  err_t error_ = ERR_OK;
  [[no_unique_address]] detail::IfEnabled<Capability::receiving, bool> has_joined_ = false;
};

}  // namespace rtpskit
