#pragma once

// The interface between a participant and its transport, which supplies time, locators, datagrams and a loop.
// The participant calls the members that `TransportPolicy` lists, and the transport calls back through
// `TransportClient`.

#include <array>
#include <concepts>
#include <optional>
#include <rtpskit/core/bytes.hpp>
#include <rtpskit/core/capabilities.hpp>
#include <rtpskit/core/guid.hpp>
#include <rtpskit/core/locator.hpp>
#include <rtpskit/core/optional_members.hpp>
#include <rtpskit/core/payload_buffer.hpp>
#include <rtpskit/core/time.hpp>
#include <span>
#include <tuple>

namespace rtpskit {

namespace detail {

/// A datagram that a participant gives its transport. The bytes are borrowed.
struct OutgoingDatagram {
  Locator destination;
  ByteView bytes;
  /// The payload of the one DATA in it that has none. Only a transport with `payload_sharing` is given one.
  [[no_unique_address]] BufferPointer buffer{};
  /// The Differentiated Services codepoint for its IP header, from 0 to 63. A transport may ignore it.
  [[no_unique_address]] IfEnabled<Capability::hosted, std::uint8_t> dscp{};

  /// `auto [destination, bytes]` names the two members that every transport needs.
  template <std::size_t Index>
  auto& get() & {
    return std::get<Index>(std::tie(destination, bytes));
  }
  template <std::size_t Index>
  auto& get() const& {
    return std::get<Index>(std::tie(destination, bytes));
  }
  template <std::size_t Index>
  auto&& get() && {
    return std::move(get<Index>());
  }
};

/// A datagram that a transport gives its participant.
struct IncomingDatagram {
  Locator source;
  ByteView bytes;  ///< Borrowed until `receive` returns.
  bool multicast = false;
  /// When the datagram reached this host, or `never` if the transport cannot tell. It may have waited in a
  /// socket since.
  Instant arrived = never;
  /// As in `OutgoingDatagram`.
  [[no_unique_address]] BufferPointer buffer{};
};

/// Where a participant listens, and where it announces itself. The spans borrow from the transport.
struct TransportLocators {
  std::span<const Locator> metatraffic_unicast;
  std::span<const Locator> metatraffic_multicast;
  std::span<const Locator> default_unicast;
  std::span<const Locator> default_multicast;
  /// The discovery groups, and any other locators that get every SPDP announcement.
  std::span<const Locator> announce_to;
  /// This participant's own port for user data, through which its endpoints reach each other.
  Locator self;
};

/// A host to whose well-known ports the participant sends SPDP announcements by unicast.
struct ProbedHost {
  /// The metatraffic locator of participant id 0. `step` is the distance to the port of the next id.
  Locator first;
  std::uint16_t step = 0;
  /// The number of participant ids. The first `swept_ids` are tried even if lower ones seem to be unused.
  std::uint16_t ids = 0;
  std::uint16_t swept_ids = 0;
  /// True for the host of this participant.
  bool is_own = false;
  /// True if multicast reaches the host, so that probing only has to find participants that use none.
  bool has_multicast = false;

  std::size_t port_of(std::size_t id) const { return first.port + id * step; }

  std::optional<std::size_t> id_at(std::uint16_t port) const {
    const std::size_t id = port > first.port && step > 0 ? (std::size_t{port} - first.port) / step : 0;
    return id < ids && port_of(id) == port ? std::optional{id} : std::nullopt;
  }
};

/// The participant, as its transport sees it. `receive` and `poll` may run the user's callbacks, which may
/// send or throw. If a callback has destroyed the participant, `poll` destroys the transport as it returns.
class TransportClient {
 public:
  /// Processes a datagram. The transport may call it only from within its own `receive`.
  virtual void receive(const IncomingDatagram& datagram) = 0;

  /// Calls the transport's `receive`, runs what is due, sends, and calls `wake_at` with the next deadline.
  virtual Instant poll() = 0;

  /// Says that the results of `locators` and `select` have changed. The transport may call it only from
  /// within its own `receive`.
  virtual void on_new_locators() {}

  /// Says that the transport's loop is ending, and will not poll again. The client may destroy the transport
  /// in this call.
  RTPSKIT_HOST_VIRTUAL void on_loop_end() {}

  /// Says that the transport with that `unique_id` is gone, as the system has reported, and that all that it
  /// sent by shared memory has been received. The transport may call it only from within its own `receive`.
  RTPSKIT_HOST_VIRTUAL void on_peer_ended(const UniqueId& /*unique_id*/) {}

 protected:
  ~TransportClient() = default;
};

template <class T>
concept TransportTime = requires(T& transport) {
  { transport.now() } -> std::same_as<Instant>;
  // The result is empty on a board that has no wall clock.
  { transport.wall_time() } -> std::same_as<std::optional<Timestamp>>;
};

template <class T>
concept TransportAddressing = requires(T& transport, std::span<const Locator> announced, Locator source) {
  { transport.domain() } -> std::same_as<std::uint32_t>;
  // The last bytes of the GUID prefix, which must differ for every participant and after every restart.
  { transport.unique_id() } -> std::same_as<detail::UniqueId>;
  { transport.locators() } -> std::same_as<TransportLocators>;
  // Chooses among the unicast locators that a peer announced from `source`. The result is empty if none is in
  // range.
  { transport.select(announced, source) } -> std::same_as<std::optional<Locator>>;
};

template <class T>
concept TransportDatagrams = requires(T& transport, std::span<const OutgoingDatagram> batch) {
  // The participant holds `max_batch` buffers of `max_datagram_size` bytes.
  { T::max_datagram_size } -> std::convertible_to<std::size_t>;
  { T::max_batch } -> std::convertible_to<std::size_t>;
  // The largest datagram that the links carry without IP fragmentation, and at most `max_datagram_size`.
  { transport.datagram_size() } -> std::same_as<std::size_t>;
  // Never blocks. Returns how many datagrams from the front it has sent, or dropped and counted. If that is
  // not all of them, the transport polls its client when it can take more.
  { transport.send(batch) } -> std::same_as<std::size_t>;
  // Never blocks. Hands a bounded number of waiting datagrams to the client; true if more may be waiting.
  { transport.receive() } -> std::same_as<bool>;
};

template <class T>
concept TransportLoop = requires(T& transport, TransportClient& client, Instant deadline) {
  // From `attach` to `detach`, a transport that has a loop polls the client when datagrams wait.
  transport.attach(client);
  transport.detach();
  // Asks for a poll no later than `deadline`, but never from within this call. It replaces the previous
  // request.
  transport.wake_at(deadline);
};

/// Optional: the transport can multicast user data. `default_multicast` still stays empty, or peers would
/// multicast to readers that never asked for it.
template <class T>
concept TransportUserMulticast = requires(T& transport, const T& unchanged) {
  // The one group and port to which user data is sent. The result is empty where there is no multicast.
  { unchanged.user_multicast() } -> std::same_as<std::optional<Locator>>;
  // Starts to receive from that group too. It may be called repeatedly, and from within `receive`.
  transport.join_user_multicast();
};

/// Optional: the transport can reach peers and endpoints that announce only multicast locators.
template <class T>
concept TransportGroups = requires(const T& transport, const Locator& group) {
  // Whether that multicast locator, which a peer has announced, is in range.
  { transport.may_multicast(group) } -> std::same_as<bool>;
};

/// Returns whether `group` is a multicast locator that an application may choose for itself. The groups of
/// other protocols are excluded, since hosts that run no DDS listen to them: 224/8 and the scope-relative
/// 239.255.255/24 (RFC 5771 and 2365), and IPv6's permanent groups (RFC 4291 §2.7).
constexpr bool is_application_group(const Locator& group) {
  if (!group.is_multicast() || group.port == 0) return false;
  if (enabled<Capability::ipv6> && group.kind != LocatorKind::udp_v4) return (group.address[1] & 0x10U) != 0;
  const auto ip = group.ip_v4();
  const bool is_scope_relative = ip[0] == 239 && ip[1] == 255 && ip[2] == 255;
  return ip[0] != 224 && !is_scope_relative;
}

/// Optional: the transport names hosts to probe by unicast, for where multicast does not reach.
template <class T>
concept TransportProbing = requires(const T& transport) {
  { transport.probed_hosts() } -> std::same_as<std::span<const ProbedHost>>;
};

/// Optional: a call outside the loop, such as a write or a destructor, can read ACKNACKs and wait for them.
template <class T>
concept TransportWaiting = requires(T& transport, Instant limit) {
  // As `receive`, but it tries every socket, retries what waits to be sent, and completes no `async_*` call.
  // The client may call it from within its own `receive`, whose datagram stays valid.
  { transport.receive_now() } -> std::same_as<bool>;
  // Blocks until a datagram waits, a refused `send` is worth trying again, or `limit` has come. It may return
  // early.
  transport.wait_for_input(limit);
  // Whether datagrams that `send` took have yet to leave this process.
  { transport.has_backlog() } -> std::same_as<bool>;
};

/// Optional: the transport's loop also runs the user's own handlers.
template <class T>
concept TransportHandlers = requires(const T& transport) {
  // Whether the transport polls its client by itself.
  { transport.has_loop() } -> std::same_as<bool>;
  // Whether the caller is inside a handler of that loop, so that a poll can follow when the handler returns.
  { transport.is_in_handler() } -> std::same_as<bool>;
};

}  // namespace detail

/// A source of time and a carrier of datagrams. `TransportUserMulticast`, `TransportGroups`,
/// `TransportProbing`, `TransportWaiting` and `TransportHandlers` are optional, and so are these members:
///
/// - `async_retry<Value>(WaitList&, attempt, token)` makes the endpoints' `async_*` calls work. `attempt()`
///   returns `std::optional<Result<Value>>`, empty for "not yet". It is tried at once if nobody else waits,
///   and otherwise whenever its `Waiter` is retried. The token completes with the `Result<Value>`.
/// - `completions()` returns a copyable object with the same `async_retry`, which may outlive the transport.
/// - `coarse_now()` is a cheaper `now()` that may be a few milliseconds behind.
/// - `shares_thread_with(const GuidPrefix&)` says that the calling thread also runs that participant, which
///   therefore cannot answer while the caller waits.
/// - `has_own_thread`, a constant, says that another thread goes on with this participant while a call waits.
/// - `is_inherited()` says that this process got the transport by `fork` and has not sent or received since.
///   Its participant then ends without sending anything, since it lives on in the other process.
/// - `payload_sharing()` returns a pointer through which large payloads are passed by reference, or null.
/// - `max_received_size`, where it skips longer datagrams, lets a reader that could not work fail to compile.
/// - `static void raise(Error, std::string_view subject)` is told when a participant or an endpoint cannot
///   be set up, so that it can throw. Without it, the error stays in that object's `error()`.
template <class T>
concept TransportPolicy =
    std::move_constructible<T> && detail::TransportTime<T> && detail::TransportAddressing<T> &&
    detail::TransportDatagrams<T> && detail::TransportLoop<T>;

}  // namespace rtpskit

/// @cond INTERNAL
template <>
struct std::tuple_size<rtpskit::detail::OutgoingDatagram> : std::integral_constant<std::size_t, 2> {};
template <std::size_t Index>
struct std::tuple_element<Index, rtpskit::detail::OutgoingDatagram>
    : std::tuple_element<Index, std::tuple<rtpskit::Locator, rtpskit::ByteView>> {};
/// @endcond
