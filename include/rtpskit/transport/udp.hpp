#pragma once

#include <rtpskit/transport/setup_error.hpp>
#include <rtpskit/transport/udp/retry.hpp>

namespace rtpskit {

namespace detail::udp {

class Doorbell;

}  // namespace detail::udp

/// UDP over IPv4 or IPv6, on Boost.Asio. Its callbacks and completions never run at the same time, however
/// many threads run the executor. Like any of Asio's objects, it and all that is built on it must not be used
/// from two threads at once.
///
/// The constructors open the sockets. They throw `std::invalid_argument` for bad options and
/// `std::system_error` for what the system lacks or refuses. Each names the cause and the cure.
class Udp {
 public:
  static constexpr std::size_t max_datagram_size = detail::udp::max_datagram_size;
  static constexpr std::size_t max_batch = detail::udp::max_batch;

  Udp(const boost::asio::any_io_executor& executor, Range range, const UdpOptions& options = {})
      : loop_{detail::udp::Loop::open(executor, range, options)}, domain_{options.domain} {}

  Udp(boost::asio::io_context& context, Range range, const UdpOptions& options = {})
      : Udp{context.get_executor(), range, options} {}

  /// For your own loop: call the participant's `poll`, then `wait_until` or wait on `native_handles`.
  explicit Udp(Range range, const UdpOptions& options = {})
      : Udp{boost::asio::any_io_executor{}, range, options} {}

  Udp(Udp&&) noexcept = default;
  Udp& operator=(Udp&&) = delete;

  ~Udp() {
    if (loop_) loop_->close();
  }

  const UdpCounters& counters() const { return loop_->sockets().counters(); }
  /// The number of ids, such as 120, if all were taken and the system chose its ports.
  std::uint32_t participant_id() const { return loop_->sockets().locators().participant_id(); }

  /// What the system granted of `UdpOptions::receive_buffer_size`.
  std::size_t receive_buffer_size() const { return loop_->sockets().receive_buffer_size(); }

  /// What the host lacks without being unusable, such as a capped receive buffer: the cause and the cure of
  /// each, until the next poll. Each is also logged when it arises.
  std::span<const std::string> warnings() const { return loop_->sockets().warnings(); }

  /// Whether slow links hold the participant back just now.
  bool send_blocked() const { return loop_->sockets().sender().blocked(); }

  /// Blocks until there is a reason to poll, a signal arrives, or `limit` has passed.
  void wait_until(Instant limit) { loop_->wait_until(limit); }

  /// To wait by yourself: poll when one of these is readable, and at `next_deadline()`. Ask for both just
  /// before each wait: the first reader that wants multicast adds a handle, and so does the first thread-safe
  /// endpoint.
  std::span<const int> native_handles() const { return loop_->sockets().handles(); }
  Instant next_deadline() const { return loop_->next_deadline(); }

  // The rest is the transport policy.

  static Instant now() { return detail::udp::now(); }
  static Instant coarse_now() { return detail::udp::coarse_now(); }
  static std::optional<Timestamp> wall_time() { return std::chrono::system_clock::now(); }
  std::uint32_t domain() const { return domain_; }
  std::array<std::uint8_t, 10> unique_id() const { return loop_->process_entry().unique_id(); }
  detail::TransportLocators locators() const { return loop_->sockets().locators().list(); }
  std::span<const detail::ProbedHost> probed_hosts() const {
    return loop_->sockets().locators().probed_hosts();
  }

  std::optional<Locator> select(std::span<const Locator> announced, Locator source) const {
    return loop_->sockets().reach().select(announced, source);
  }

  bool may_multicast(const Locator& group) const { return loop_->sockets().reach().may_multicast(group); }
  std::optional<Locator> user_multicast() const { return loop_->sockets().locators().user_group(); }

  /// Throws `std::system_error` if the system refuses, and may then be called again.
  void join_user_multicast() { loop_->join_user_multicast(); }

  std::size_t datagram_size() const {
    const detail::udp::Reach& reach = loop_->sockets().reach();
    // The least that every host reassembles (RFC 791 and 8200), and the headers.
    const auto [least, headers] =
        reach.kind() == LocatorKind::udp_v4 ? std::pair{576U, 28U} : std::pair{1280U, 48U};
    return std::max<std::size_t>(reach.mtu(), least) - headers;
  }

  std::size_t send(std::span<const detail::OutgoingDatagram> batch) { return loop_->send(batch); }
  bool receive() { return loop_->receive(); }
  void attach(detail::TransportClient& client) { loop_->attach(client); }
  void detach() { loop_->detach(); }
  void wake_at(Instant deadline) { loop_->wake_at(deadline); }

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

 private:
  friend detail::udp::Doorbell;

  std::shared_ptr<detail::udp::Loop> loop_;
  std::uint32_t domain_;
};

static_assert(TransportPolicy<Udp> && detail::TransportUserMulticast<Udp> && detail::TransportGroups<Udp> &&
              detail::TransportProbing<Udp> && detail::TransportWaiting<Udp> &&
              detail::TransportHandlers<Udp>);

}  // namespace rtpskit
