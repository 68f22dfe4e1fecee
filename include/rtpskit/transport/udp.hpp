#pragma once

// The transport for hosts: UDP sockets, driven by Boost.Asio or by the user's own loop. `Udp` is a handle to
// a `udp::Loop`, which waits for sockets and timers, and owns the `udp::Sockets` that send and receive.

#include <rtpskit/transport/setup_error.hpp>
#include <rtpskit/transport/udp/retry.hpp>

namespace rtpskit {

namespace detail::udp {

class LoopWaker;

}  // namespace detail::udp

/// UDP over IPv4 or IPv6, on Boost.Asio, with shared memory to the rtpskit participants of its host. Its
/// callbacks and completion handlers never run at the same time, however many threads run the executor. Like
/// Asio's own objects, the transport and all that is built on it must not be used from two threads at once.
///
/// The constructors open the sockets. They throw `std::invalid_argument` for bad options and
/// `std::system_error` for what the system lacks or refuses. Each exception names the cause and the remedy.
class Udp {
 public:
  /// @cond INTERNAL
  static constexpr std::size_t max_datagram_size = detail::udp::max_datagram_size;
  static constexpr std::size_t max_batch = detail::udp::max_batch;
  /// @endcond

  /// Opens a transport that `executor` runs.
  Udp(const boost::asio::any_io_executor& executor, Range range, const UdpOptions& options = {})
      : loop_{detail::udp::Loop::open(executor, range, options)}, domain_{options.domain} {}

  /// Opens a transport that `context` runs.
  Udp(boost::asio::io_context& context, Range range, const UdpOptions& options = {})
      : Udp{context.get_executor(), range, options} {}

  /// Opens a transport for your own loop: call the participant's `poll`, then `wait_until`, or wait on
  /// `native_handles`.
  explicit Udp(Range range, const UdpOptions& options = {})
      : Udp{boost::asio::any_io_executor{}, range, options} {}

  /// Takes over the sockets of another transport.
  Udp(Udp&&) noexcept = default;
  /// A transport cannot be assigned.
  Udp& operator=(Udp&&) = delete;

  /// Closes the sockets.
  ~Udp() {
    if (loop_) loop_->close();
  }

  /// Returns the counts of dropped and delayed datagrams.
  const UdpCounters& counters() const { return loop_->sockets().counters(); }
  /// Returns the participant id that gave the ports. If all ids were taken and the system chose the ports, it
  /// returns the number of ids, such as 120.
  std::uint32_t participant_id() const { return loop_->sockets().locators().participant_id(); }

  /// Returns how much of `UdpOptions::receive_buffer_size` the system granted.
  std::size_t receive_buffer_size() const { return loop_->sockets().receive_buffer_size(); }

  /// Returns the host's shortcomings that do not make it unusable, such as a capped receive buffer, each with
  /// its cause and remedy. The span is valid until the next poll. Each warning is also logged when it arises.
  std::span<const std::string> warnings() const { return loop_->sockets().warnings(); }

  /// Returns whether slow links are holding back the participant's output.
  bool send_blocked() const { return loop_->sockets().sender().blocked(); }

  /// Blocks until there is a reason to poll, a signal arrives, or `limit` has passed.
  void wait_until(Instant limit) { loop_->wait_until(limit); }

  /// Returns the descriptors for a wait of your own: poll when one is readable, and at `next_deadline()`. Ask
  /// for both just before each wait, since the first reader that wants multicast adds a handle, and so does
  /// the first thread-safe endpoint.
  std::span<const int> native_handles() const { return loop_->handles(); }
  /// Returns the latest time for the next poll.
  Instant next_deadline() const { return loop_->next_deadline(); }

  /// @cond INTERNAL
  // The participant calls the rest. See `TransportPolicy`.

  static Instant now() { return detail::udp::now(); }
  static Instant coarse_now() { return detail::udp::coarse_now(); }
  static std::optional<Timestamp> wall_time() { return std::chrono::system_clock::now(); }
  std::uint32_t domain() const { return domain_; }
  detail::UniqueId unique_id() const { return loop_->process_entry().unique_id(); }
  detail::TransportLocators locators() const { return loop_->sockets().locators().list(); }
  std::span<const detail::ProbedHost> probed_hosts() const {
    return loop_->sockets().locators().probed_hosts();
  }

  std::optional<Locator> select(std::span<const Locator> announced, Locator source) const {
    return loop_->sockets().filter().select(announced, source);
  }

  bool may_multicast(const Locator& group) const { return loop_->sockets().filter().may_multicast(group); }
  std::optional<Locator> user_multicast() const { return loop_->sockets().locators().user_group(); }

  /// Throws `std::system_error` if the system refuses, and may then be called again.
  void join_user_multicast() { loop_->join_user_multicast(); }

  std::size_t datagram_size() const {
    const detail::udp::AddressFilter& filter = loop_->sockets().filter();
    const std::size_t ip_and_udp_headers = filter.kind() == LocatorKind::udp_v4 ? 28 : 48;
    return std::max(filter.mtu(), filter.least_mtu()) - ip_and_udp_headers;
  }

  std::size_t send(std::span<const detail::OutgoingDatagram> batch) { return loop_->send(batch); }
  bool receive() { return loop_->receive(); }
  void attach(detail::TransportClient& client) { loop_->attach(client); }
  void detach() { loop_->detach(); }
  void wake_at(Instant deadline) { loop_->wake_at(deadline); }

  detail::PayloadSharing* payload_sharing() const { return loop_->sockets().same_host().payload_sharing(); }

  bool receive_now() { return loop_->receive_now(); }
  void wait_for_input(Instant limit) { loop_->wait_for_input(limit); }
  bool has_backlog() const { return loop_->sockets().sender().has_backlog(); }
  bool has_loop() const { return loop_->has_executor(); }
  bool is_in_handler() const { return loop_->is_in_handler(); }
  bool shares_thread_with(const GuidPrefix& prefix) const {
    return loop_->process_entry().shares_thread_with(prefix);
  }
  bool is_inherited() const { return loop_->process_entry().is_inherited(); }
  detail::udp::Completions completions() const { return detail::udp::Completions{loop_}; }

  /// Completes with `void(Result<Value>)` on the handler's executor, never from within this call. Any type of
  /// per-operation cancellation gives `Error::cancelled`, unless the operation has already succeeded.
  template <class Value, class Attempt, class Token>
  auto async_retry(detail::WaitList& list, Attempt attempt, Token&& token) {
    return completions().async_retry<Value>(list, std::move(attempt), std::forward<Token>(token));
  }

  [[noreturn]] static void raise(Error error, std::string_view subject) { throw SetupError{error, subject}; }
  /// @endcond

 private:
  /// @cond INTERNAL
  friend detail::udp::LoopWaker;
  /// @endcond

  std::shared_ptr<detail::udp::Loop> loop_;
  std::uint32_t domain_;
};

static_assert(TransportPolicy<Udp> && detail::TransportUserMulticast<Udp> && detail::TransportGroups<Udp> &&
              detail::TransportProbing<Udp> && detail::TransportWaiting<Udp> &&
              detail::TransportHandlers<Udp>);

}  // namespace rtpskit
