#pragma once

// The client of a ROS service, whatever its types. A call waits in a list until a server is matched in both
// directions. Its request is then written once in each dialect that a server has, and the first reply that
// names it ends the call.

#include <rtpskit/ros2/async_request.hpp>
#include <rtpskit/ros2/exchange.hpp>
#include <rtpskit/ros2/namespace.hpp>

namespace rtpskit::ros2::detail {

/// The end of a call. Where it has failed, `fields` has the error.
struct Reply {
  static Reply failure(Error error) {
    Reply reply{cdr::Reader{{}, Representation::xcdr1, native_order}};
    reply.fields.fail(error);
    return reply;
  }

  cdr::Reader fields;
  /// The participant that has answered.
  GuidPrefix server{};
  /// False if no server can have had the request.
  bool was_sent = false;
};

/// Returns what `Decode(cdr::Reader&)` makes of a reply, or why there is none.
template <auto Decode>
std::invoke_result_t<decltype(Decode), cdr::Reader&> outcome_of(Reply& reply) {
  if (!reply.fields.ok()) return reply.fields.finish().error();
  auto outcome = Decode(reply.fields);
  if (!reply.fields.ok()) outcome = Error::invalid_payload;
  return outcome;
}

class ClientCore : public Exchange {
 public:
  /// Counts the client's calls from 1, and is a call's number in the Cyclone dialect. The other dialect uses
  /// the request's sequence number.
  using CallId = std::uint64_t;

  /// Returns whether a server is matched in both directions: any, or else one of that participant. Linear in
  /// the matched writers times the matched readers.
  bool is_available(const GuidPrefix& server = {}) const {
    return reader_host().machine().proxies().find_if([&](const Proxy& writer) {
      // A ROS server drops a reply that has waited 100 ms for its client's reader to be matched.
      return is_addressed(writer, server) && has_matched_us(writer) && can_reach_pair_of(writer);
    }) != nullptr;
  }

  /// Sends the request from the loop, to every server or else to those of one participant. Unless it returns
  /// an error, `function(Reply&)` is called once.
  template <bool MayAllocate, class Function>
  Result<CallId> call(Body request, Duration timeout, Function function, const GuidPrefix& server = {}) {
    const Result<Call*> call = open(request, timeout, server);
    if (!call) return call.error();
    (*call)->done.template assign<MayAllocate>(std::move(function));
    return (*call)->number;
  }

  /// Ends the open calls, and gives each function `cancelled` before it returns. A function may call again,
  /// or destroy the client.
  void cancel() {
    Cancellation running;
    cancellations_.push_back(running);
    const auto was_open = [last = last_number_](const Call& call) { return call.number <= last; };
    while (Call* call = running.linked() ? calls_.find_if(was_open) : nullptr) fail(*call, Error::cancelled);
  }

  /// Ends a call, if it is open, and does not call its function.
  void abandon(CallId number) {
    if (Call* call = calls_.find_if([&](const Call& each) { return each.number == number; })) release(*call);
  }

  /// Ends the call that is first to time out, if any has a timeout, and does not call its function.
  void abandon_earliest() {
    if (Call* call = calls_.front(); call != nullptr && call->deadline != never) release(*call);
  }

  /// Ends all calls without calling their functions, and leaves their requests to the writer, which lingers.
  void forget_calls() {
    while (Call* call = calls_.front()) pool_.destroy(call);
  }

  /// Ends an unsent call from the loop, as its timeout would.
  void fail_soon(CallId number, Error error) { fail_soon(*find_unsent(number), error); }

  /// Sends an open call at once if its server is available, for a caller that may not return to the loop. An
  /// error is left to the loop.
  void send_now(CallId number) {
    Call* call = find_unsent(number);
    if (call == nullptr || !is_available(call->server)) return;
    const Dispatcher::NonBlocking scope{*writer_host().dispatcher()};
    if (const Error error = send(*call); error != Error::none) fail_soon(*call, error);
  }

  /// Returns whether that call still waits for a server.
  bool is_unsent(CallId number) const { return find_unsent(number) != nullptr; }

  /// A server's writer has been matched or lost.
  void note_match() { writer_host().note_events(); }

 protected:
  /// An open call. Its serialized request follows it in memory.
  struct Call : Link<struct ByDeadline>, Link<struct Unsent> {
    Instant deadline;
    CallId number = 0;
    /// The request's sequence number in each dialect, or zero where none was written.
    std::array<SequenceNumber, 2> changes{};
    GuidPrefix server;
    Error error_at_deadline = Error::timed_out;
    std::size_t request_size = 0;
    Callback<Reply&> done;
  };

  ClientCore(Pool& pool, std::size_t max_request_size)
      : Exchange{"serviceid"}, pool_{pool}, max_request_size_{max_request_size} {}
  ~ClientCore() {
    while (!cancellations_.empty()) cancellations_.pop_front();
  }

  virtual Result<SequenceNumber> write(const Address& address, Body body) = 0;

  /// Ends the call that `stage` has found for this reply.
  void take(ByteView payload, const GuidPrefix& server) {
    CycloneHeader header;
    Reply reply{open_envelope(payload, reply_dialect_, reply_cdr_dialect_, header), server};
    finish(*answered_, reply.fields.ok() ? reply : Reply::failure(Error::invalid_payload));
  }

  /// Ends the open calls, and logs that. The destructor calls it, while the writer still exists.
  void drop_calls() {
    std::uint64_t dropped = 0;
    for (; !calls_.empty(); ++dropped) release(*calls_.front());
    writer_host().endpoint().log_count(LogLevel::warning, 0, dropped, [] {
      return std::string{"open calls ended with their client, and their functions were not called"};
    });
  }

 private:
  static bool is_addressed(const Proxy& remote, const GuidPrefix& server) {
    return server == GuidPrefix{} || server == remote.peer->prefix;
  }

  Result<Call*> open(Body request, Duration timeout, const GuidPrefix& server) {
    const Error error = first_error(writer_host().endpoint().error(), reader_host().endpoint().error());
    const Result<std::size_t> size = error != Error::none ? error : request.payload_size();
    if (!size) return size.error();
    if (*size > max_request_size_) return Error::sample_too_large;
    auto* call = pool_.create<Call>(*size);
    if (call == nullptr) return Error::history_full;
    // The request is sent later, and may borrow memory that the caller reuses.
    request.serialize({trailing_bytes(*call), *size});
    call->request_size = *size;
    call->server = server;
    call->deadline = after(writer_host().dispatcher()->now(), std::max(timeout, Duration::zero()));
    call->number = ++last_number_;

    Call* earlier = calls_.back();
    while (earlier != nullptr && earlier->deadline > call->deadline) earlier = calls_.previous(*earlier);
    calls_.insert(earlier != nullptr ? calls_.next(*earlier) : calls_.front(), *call);
    unsent_.push_back(*call);
    writer_host().note_events();
    writer_host().wake();
    return call;
  }

  Call* find_unsent(CallId number) const {
    return unsent_.find_if([&](const Call& call) { return call.number == number; });
  }

  void fail(Call& call, Error error) { finish(call, Reply::failure(error)); }

  /// For where no function of the user's may run.
  void fail_soon(Call& call, Error error) {
    call.deadline = long_ago;
    call.error_at_deadline = error;
    List<Call, ByDeadline>::remove(call);
    calls_.insert(calls_.front(), call);
    writer_host().note_events();
  }

  /// The function may call again, or destroy this client, so the call goes first.
  void finish(Call& call, Reply reply) {
    Callback<Reply&> done;
    done.take(call.done);
    reply.was_sent = call.changes != decltype(call.changes){};
    release(call);
    done(reply);
  }

  /// Frees a call, and removes its requests from the history, so that they are not retransmitted.
  void release(Call& call) {
    auto& writer = static_cast<WriterCore&>(writer_host().endpoint());
    for (const SequenceNumber change : call.changes) {
      if (change.value != 0) writer.remove_change(change);
    }
    pool_.destroy(&call);
  }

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

  /// Returns the open call that a reply answers, or null.
  Call* answered_by(const Proxy& writer, const IncomingChange& change) const {
    const Dialect dialect = dialect_of(writer);
    std::uint64_t number = change.note;
    if (dialect == Dialect::cyclone) {
      cdr::Reader in{change.payload};
      number = in.number<std::uint64_t>() == own_id() ? in.number<std::uint64_t>() : 0;
    }
    return number == 0 ? nullptr : calls_.find_if([&](const Call& call) {
      const SequenceNumber sent = call.changes[static_cast<std::size_t>(dialect)];
      return sent.value != 0 && number == (dialect == Dialect::cyclone ? call.number : sent.value);
    });
  }

  Staging stage(const Proxy& writer, const IncomingChange& change) final {
    reply_dialect_ = dialect_of(writer);
    reply_cdr_dialect_ = cdr_dialect_of(*writer.peer);
    answered_ = answered_by(writer, change);
    return answered_ != nullptr ? Staging::passed : Staging::taken;
  }

  void on_too_large(const Proxy& writer, const IncomingChange& change) final {
    if (Call* call = answered_by(writer, change)) fail_soon(*call, Error::sample_too_large);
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
      if constexpr (is_hosted) note_timeout(*first);
      fail(*first, first->error_at_deadline);
      return true;
    }
    Call* call = unsent_.empty() || !is_available() ? nullptr : next_to_send();
    if (call == nullptr) return false;
    if (const Error error = send_from(call); error != Error::none) fail(*call, error);
    return true;
  }

  /// `timed_out` alone does not tell a wrong name from a slow server.
  void note_timeout(const Call& call) {
    if (call.error_at_deadline != Error::timed_out || !call.done || !is_unsent(call.number)) return;
    count_and_log(writer_host().endpoint(), *unserved_calls_, [] {
      return std::string{"calls have timed out, since no server of that name and type was found"};
    });
  }

  /// Returns the oldest unsent call whose server is available, given that some server is.
  Call* next_to_send() const {
    return unsent_.find_if(
        [this](const Call& call) { return call.server == GuidPrefix{} || is_available(call.server); });
  }

  /// Sends `call`. On a host the other unsent calls follow it in the same datagrams, up to one that is
  /// overdue. After an error, `call` is the one that failed.
  Error send_from(Call*& call) {
    if constexpr (is_hosted) {
      if (unsent_.front() == unsent_.back()) return send(*call);
      Dispatcher& dispatcher = *writer_host().dispatcher();
      const Dispatcher::NonBlocking scope{dispatcher};
      const WriteBatch batch{dispatcher};
      for (std::size_t count = 0; count < max_calls_in_batch; ++count) {
        if (const Error error = send(*call); error != Error::none) return error;
        call = next_to_send();
        if (call == nullptr || call->deadline <= dispatcher.recent_time()) break;
      }
      return Error::none;
    }
    return send(*call);
  }

  /// Writes the request once in each dialect that one of its servers has.
  Error send(Call& call) {
    List<Call, Unsent>::remove(call);
    for (const Dialect dialect : {Dialect::fast_dds, Dialect::cyclone}) {
      const auto speaks_it = [&](const Proxy& reader) {
        return dialect_of(reader) == dialect && !is_observer(reader) && is_addressed(reader, call.server);
      };
      if (writer_host().machine().proxies().find_if(speaks_it) == nullptr) continue;
      const Result<SequenceNumber> written =
          write({dialect, call.server, {own_id(), call.number}, {reader_host().endpoint().guid(), {}}},
                SerializedFields{{trailing_bytes(call), call.request_size}});
      if (!written) return written.error();
      call.changes[static_cast<std::size_t>(dialect)] = *written;
    }
    return Error::none;
  }

  /// Keeps one step of the poll short.
  static constexpr std::size_t max_calls_in_batch = 512;

  /// A `cancel` that is running. It leaves the list if a function destroys the client.
  struct Cancellation : Link<> {};

  Pool& pool_;
  std::size_t max_request_size_;
  List<Call, ByDeadline> calls_;
  List<Call, Unsent> unsent_;
  List<Cancellation> cancellations_;
  CallId last_number_ = 0;
  [[no_unique_address]] HostOnly<std::uint32_t> unserved_calls_;
  /// The open call that the reply being delivered answers, or null.
  Call* answered_ = nullptr;
  Dialect reply_dialect_ = Dialect::fast_dds;
  [[no_unique_address]] HostDialect reply_cdr_dialect_{};
};

/// Room for each open call's request in both dialects.
template <class Where>
struct RequestHistory : KeepAll<Where> {
  static constexpr std::size_t fixed_samples = 2 * Where::capacity.samples;
  static constexpr std::size_t max_bytes = default_max_sample_bytes;
};

/// A client whose caller writes and reads the fields itself. The sizes are those of the longest payloads.
template <class Storage, std::size_t RequestBytes, std::size_t ResponseBytes, class Transport,
          class... Features>
class UntypedClient final : public ClientCore {
  // A match may be the one that a waiting call needs.
  RTPSKIT_REQUIRE(status_callbacks, Storage);
  static constexpr std::size_t max_request_size = std::min(RequestBytes, default_max_sample_bytes);

 public:
  UntypedClient(NodeBase<Transport>& node, std::string_view name, const ServiceInterface& type)
      : ClientCore{pool_, max_request_size},
        completions_{node.participant().transport()},
        ends_{node, name, type, *this} {
    ends_.reader.on_match([this](const MatchEvent&) { note_match(); });
    ends_.reader.on_sample([this](const typename decltype(ends_)::Taken& envelope, const SampleInfo& info) {
      take(envelope.payload, info.writer.prefix);
    });
  }

  UntypedClient(const UntypedClient&) = delete;
  UntypedClient& operator=(const UntypedClient&) = delete;
  ~UntypedClient() { drop_calls(); }

  Error error() const { return ends_.error(); }
  Endpoint& writer() { return ends_.writer; }
  auto& reader() { return ends_.reader; }
  Completions<Transport>& completions() { return *completions_; }

  /// As `call`, for a function that takes the `Result` which `Decode(cdr::Reader&)` makes of the reply.
  template <auto Decode, bool MayAllocate = !Storage::is_fixed, class Function>
  Result<CallId> call_decoding(Body request, Duration timeout, Function function) {
    return call<MayAllocate>(request, timeout, [function = std::move(function)](Reply& reply) mutable {
      (void)function(outcome_of<Decode>(reply));
    });
  }

  /// The same, with a completion token. `Decode` returns a `Result<Value>`.
  template <class Value, auto Decode, class Token>
  auto async_call(Body request, Duration timeout, Token&& token) {
    const auto start = [this, timeout](Body copy, Completer<Value> done) {
      return call_decoding<Decode, true>(copy, timeout, std::move(done));
    };
    return async_request<Value>(
        completions(), watch(), request, start, [this](CallId id) { abandon(id); },
        std::forward<Token>(token));
  }

 private:
  Result<SequenceNumber> write(const Address& address, Body body) override {
    return ends_.writer.write({address, body});
  }

  [[no_unique_address]] OnlyWith<Capability::async_calls, Completions<Transport>> completions_;
  PoolIn<Storage, Call, Storage::capacity.samples, RequestBytes == unlimited ? 0 : RequestBytes> pool_;
  EndpointPair<RequestBytes, ResponseBytes, Channel::request, RequestHistory<Storage>, Transport, Features...>
      ends_;
};

}  // namespace rtpskit::ros2::detail
