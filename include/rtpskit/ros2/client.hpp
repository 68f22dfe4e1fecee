#pragma once

// The client of a ROS service. A call waits in a list until a server is matched in both directions. Its
// request is then written once in each dialect that a server has, and the first reply that names it ends the
// call.

#include <rtpskit/ros2/exchange.hpp>
#include <rtpskit/ros2/namespace.hpp>

namespace rtpskit::ros2 {

namespace detail {

/// The part of a client that does not depend on the service's type.
class ClientCore : public Exchange {
 public:
  /// Returns whether a server is matched in both directions. Linear in the matched writers times the matched
  /// readers.
  bool is_available() const {
    return reader_host().machine().proxies().find_if(
               [this](const Proxy& writer) { return can_reach_pair_of(writer); }) != nullptr;
  }

  /// Ends the open calls, and gives each function `cancelled` before it returns. A function may call again,
  /// or destroy the client.
  void cancel() {
    Cancellation running;
    cancellations_.push_back(running);
    const auto was_open = [last = last_number_](const Call& call) { return call.number <= last; };
    while (Call* call = running.linked() ? calls_.find_if(was_open) : nullptr) fail(*call, Error::cancelled);
  }

 protected:
  struct Call : Link<struct ByDeadline>, Link<struct Unsent> {
    Instant deadline;
    /// The call's number in the Cyclone dialect. The other dialect uses the request's sequence number.
    std::uint64_t number = 0;
    /// The request's sequence number in each dialect, or zero where none was written.
    std::array<SequenceNumber, 2> changes{};
  };

  ClientCore() : Exchange{"serviceid"} {}
  ~ClientCore() {
    while (!cancellations_.empty()) cancellations_.pop_front();
  }

  virtual Result<SequenceNumber> write(const Call& call, const Address& address) = 0;
  /// Frees the call, and runs the user's function.
  virtual void fail(Call& call, Error error) = 0;

  void start(Call& call, Duration timeout) {
    call.deadline = after(writer_host().dispatcher()->now(), std::max(timeout, Duration::zero()));
    call.number = ++last_number_;
    Call* earlier = calls_.back();
    while (earlier != nullptr && earlier->deadline > call.deadline) earlier = calls_.previous(*earlier);
    calls_.insert(earlier != nullptr ? calls_.next(*earlier) : calls_.front(), call);
    unsent_.push_back(call);
    writer_host().note_events();
    writer_host().wake();
  }

  /// Removes a call's requests from the history, so that they are not retransmitted.
  void withdraw(const Call& call) {
    auto& writer = static_cast<WriterCore&>(writer_host().endpoint());
    for (const SequenceNumber change : call.changes) {
      if (change.value != 0) writer.remove_change(change);
    }
  }

  /// The open call that the reply being delivered answers, or null.
  Call* answered_ = nullptr;
  Dialect reply_dialect_ = Dialect::fast_dds;
  List<Call, ByDeadline> calls_;

 private:
  std::uint64_t own_id() const {
    std::array<std::uint8_t, sizeof(Guid)> guid{};
    wire::FieldWriter{guid}.guid(writer_host().endpoint().guid());
    return digest_of(guid);
  }

  /// Returns the sequence number of the request that a reply answers, or 0 if it is another client's. Other
  /// vendors' servers send every reply to every client.
  std::uint64_t note_for(const Proxy& /*writer*/, const SampleIdentity& related) const final {
    const bool is_ours =
        related.guid == reader_host().endpoint().guid() || related.guid == writer_host().endpoint().guid();
    return is_ours ? related.number.value : 0;
  }

  Staging stage(const Proxy& writer, const IncomingChange& change) final {
    reply_dialect_ = dialect_of(writer);
    std::uint64_t number = change.note;
    if (reply_dialect_ == Dialect::cyclone) {
      cdr::Reader in{change.payload};
      number = in.number<std::uint64_t>() == own_id() ? in.number<std::uint64_t>() : 0;
    }
    answered_ = number == 0 ? nullptr : calls_.find_if([&](const Call& call) {
      const SequenceNumber sent = call.changes[static_cast<std::size_t>(reply_dialect_)];
      return sent.value != 0 && number == (reply_dialect_ == Dialect::cyclone ? call.number : sent.value);
    });
    return answered_ != nullptr ? Staging::passed : Staging::taken;
  }

  Instant run_timers(Instant now) final {
    const Instant deadline = calls_.empty() ? never : calls_.front()->deadline;
    if (deadline > now) return deadline;
    writer_host().note_events();
    return never;
  }

  bool report_one() final {
    if (Call* first = calls_.front();
        first != nullptr && first->deadline <= writer_host().dispatcher()->now()) {
      writer_host().wake();
      fail(*first, Error::timed_out);
      return true;
    }
    if (unsent_.empty() || !is_available()) return false;
    Call* call = unsent_.pop_front();
    if (const Error error = send_from(call); error != Error::none) fail(*call, error);
    return true;
  }

  /// Sends `call`. On a host the other unsent calls follow it in the same datagrams, up to one that is
  /// overdue. After an error, `call` is the one that failed.
  Error send_from(Call*& call) {
    if constexpr (is_hosted) {
      if (unsent_.empty()) return send(*call);
      Dispatcher& dispatcher = *writer_host().dispatcher();
      const Dispatcher::NonBlocking scope{dispatcher};
      const WriteBatch batch{dispatcher};
      for (std::size_t count = 1; count < max_calls_in_batch; ++count) {
        if (unsent_.empty() || unsent_.front()->deadline <= dispatcher.recent_time()) break;
        if (const Error error = send(*call); error != Error::none) return error;
        call = unsent_.pop_front();
      }
      return send(*call);
    }
    return send(*call);
  }

  /// Writes the request once in each dialect that a matched server has.
  Error send(Call& call) {
    for (const Dialect dialect : {Dialect::fast_dds, Dialect::cyclone}) {
      const auto speaks_it = [&](const Proxy& reader) {
        return dialect_of(reader) == dialect && !is_observer(reader);
      };
      if (writer_host().machine().proxies().find_if(speaks_it) == nullptr) continue;
      const Result<SequenceNumber> written =
          write(call, {dialect, {}, {own_id(), call.number}, {reader_host().endpoint().guid(), {}}});
      if (!written) return written.error();
      call.changes[static_cast<std::size_t>(dialect)] = *written;
    }
    return Error::none;
  }

  /// Keeps one step of the poll short.
  static constexpr std::size_t max_calls_in_batch = 512;

  /// A `cancel` that is running. It leaves the list if a function destroys the client.
  struct Cancellation : Link<> {};

  List<Cancellation> cancellations_;
  List<Call, Unsent> unsent_;
  std::uint64_t last_number_ = 0;
};

/// Room for each open call's request in both dialects.
template <class Where>
struct RequestHistory : KeepAll<Where> {
  static constexpr std::size_t fixed_samples = 2 * Where::capacity.samples;
  static constexpr std::size_t max_bytes = default_max_sample_bytes;
};

}  // namespace detail

/// Calls one service. As in ROS, every server gets the request and the first reply counts; each gets it in
/// its vendor's dialect. `Type` has the members `Request` and `Response`.
///
/// Of a fixed `Capacity`, `samples` counts open calls and `matches` servers.
template <class Type, detail::StoragePolicy Storage = Heap, class Transport = Udp, class... Features>
class Client final : detail::ClientCore {
  // A match may be the one that a waiting call needs.
  RTPSKIT_REQUIRE(status_callbacks, Type);

 public:
  /// The type that the client sends.
  using Request = typename Type::Request;
  /// The type that a server answers with.
  using Response = typename Type::Response;

  /// Makes a client of the service `name`, which is resolved relative to `node`, and copied.
  Client(Node<Transport>& node, std::string_view name) : ends_{node, name, *this} {
    ends_.reader.on_match([this](const MatchEvent&) { writer_host().note_events(); });
    ends_.reader.on_sample(
        [this](const detail::Envelope<Response>& envelope, const SampleInfo&) { take(envelope); });
  }

  Client(const Client&) = delete;
  Client& operator=(const Client&) = delete;

  /// Ends the open calls, and logs that. Their functions are not called, since what they refer to may be gone
  /// already: call `cancel` first to have them called.
  ~Client() {
    std::uint64_t dropped = 0;
    for (; !calls_.empty(); ++dropped) release(*calls_.front());
    ends_.writer.log_count(LogLevel::warning, 0, dropped, [] {
      return std::string{"open calls ended with their client, and their functions were not called"};
    });
  }

  /// Returns why the client could not be set up, with a transport that does not throw.
  Error error() const { return ends_.error(); }

  /// Returns whether a server is matched in both directions. Linear in the matched writers times the matched
  /// readers.
  bool is_available() const { return ClientCore::is_available(); }

  /// Ends the open calls, and gives each function `cancelled` before it returns. A function may call again,
  /// or destroy the client.
  void cancel() { ClientCore::cancel(); }

  /// @cond INTERNAL
  /// For the threaded client, which closes the writer first.
  detail::Endpoint& request_writer() { return ends_.writer; }
  /// @endcond

  /// Sends the request from the loop, as soon as a server is available. Unless it returns an error,
  /// `function(const Result<Response>&)` is called once: with the response, with `timed_out`, or with why the
  /// request could not be sent or the reply not be read.
  template <class Function>
  Result<> call(Request request, Duration timeout, Function function) {
    if (error() != Error::none) return error();
    const Result<std::size_t> size = Codec<Request>::size(request, Representation::xcdr1);
    if (!size) return size.error();
    const std::size_t copy_size = BorrowsPayload<Request> ? *size : 0;
    if (Storage::is_fixed && copy_size > max_copy_size) return Error::sample_too_large;
    auto* made = pool_.template create<OpenCall>(copy_size, std::move(request));
    if (made == nullptr) return Error::history_full;
    if constexpr (BorrowsPayload<Request>) {
      // The request is sent later, so its views must point into a copy.
      const ByteSpan copy{detail::trailing_bytes(*made), copy_size};
      Codec<Request>::serialize(made->request, Representation::xcdr1, copy);
      (void)Codec<Request>::deserialize(copy, made->request);
    }
    made->done.template assign<!Storage::is_fixed>(std::move(function));
    start(*made, timeout);
    return {};
  }

 private:
  static constexpr std::size_t max_copy_size = BorrowsPayload<Request> ? Storage::capacity.sample_bytes : 0;

  struct OpenCall : Call {
    explicit OpenCall(Request&& body) : request{std::move(body)} {}
    Request request;
    detail::Callback<const Result<Response>&> done;
  };

  Result<SequenceNumber> write(const Call& call, const detail::Address& address) override {
    return ends_.writer.write({address, &static_cast<const OpenCall&>(call).request});
  }

  void fail(Call& call, Error error) override { finish(call, error); }

  void take(const detail::Envelope<Response>& envelope) {
    detail::CycloneHeader header;
    Result<Response> response{Response{}};
    if (!envelope.open(reply_dialect_, header, *response)) response = Error::invalid_payload;
    finish(*answered_, response);
  }

  /// The function may call again, or destroy this client, so the call goes first.
  void finish(Call& call, const Result<Response>& outcome) {
    detail::Callback<const Result<Response>&> done;
    done.take(static_cast<OpenCall&>(call).done);
    release(call);
    done(outcome);
  }

  void release(Call& call) {
    withdraw(call);
    pool_.destroy(&static_cast<OpenCall&>(call));
  }

  detail::PoolIn<Storage, OpenCall, Storage::capacity.samples, max_copy_size> pool_;
  detail::EndpointPair<Request, Response, Channel::request, detail::RequestHistory<Storage>, Transport,
                       Features...>
      ends_;
};

}  // namespace rtpskit::ros2
