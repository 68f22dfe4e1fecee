#pragma once

// The server of a ROS service, whatever its types. A request stays in the reader until its client's reply
// reader is matched and the history has room for the reply, so no reply is lost. Each reply is addressed to
// its client's participant, and kept until that has acknowledged it.

#include <rtpskit/ros2/exchange.hpp>
#include <rtpskit/ros2/namespace.hpp>

namespace rtpskit::ros2 {

/// Identifies a request. Keep a copy to answer the request later.
struct RequestId {
  /// Returns the participant that has sent the request.
  GuidPrefix client() const { return address.participant; }
  /// @cond INTERNAL
  detail::Address address;
  /// @endcond
};

/// The requests and replies that a `Service` has had to drop.
struct ServiceStatus {
  /// Requests that were not of this type, or too large.
  std::uint32_t rejected_requests = 0;
  /// Responses that a handler returned, and that were too large or past a bound.
  std::uint32_t failed_replies = 0;
  /// Replies that gave up their room after their client had left or was lost.
  std::uint32_t displaced_replies = 0;
};

namespace detail {

/// An amount of unacknowledged replies.
struct Backlog {
  std::size_t replies = 0;
  std::size_t bytes = 0;

  void add(const CacheChange& reply) {
    ++replies;
    bytes += reply.size;
  }
  bool is_below(const Backlog& limit) const { return replies < limit.replies && bytes < limit.bytes; }
};

/// A request waits while a backlog is at its limit. No client's participant may take all of the room, so that
/// a dead one holds up no other.
struct BacklogLimits {
  Backlog of_client{1024, default_max_sample_bytes};
  Backlog of_all{4 * of_client.replies, 4 * of_client.bytes};

  /// The size of a reply is unknown when its request is admitted, so the history has room beyond the limit.
  constexpr std::size_t history_bytes() const { return of_all.bytes + 2 * default_max_sample_bytes; }
};

/// Keeps replies until they are acknowledged.
template <class Where>
struct ReplyHistory : KeepAll<Where> {
  static constexpr BacklogLimits limits = [] {
    BacklogLimits chosen;
    if constexpr (Where::is_fixed) {
      chosen.of_all.replies = Where::capacity.samples;
      chosen.of_client.replies = std::max<std::size_t>(Where::capacity.samples, 2) - 1;
    }
    return chosen;
  }();
  static constexpr std::size_t max_bytes = limits.history_bytes();
};

class ServiceCore : public Exchange {
 public:
  /// A deferred reply has no room set aside, so it may fail with `history_full`.
  Result<> reply(const RequestId& id, Body response) {
    const Error failure = write(id.address, response);
    if (failure != Error::history_full) return failure;
    free_settled_replies();
    return write(id.address, response);
  }

  /// For the outcome of a reply that will not be tried again.
  void count_failure(Result<> sent) {
    if (sent) return;
    count_and_log(writer_host().endpoint(), status_.failed_replies,
                  [&] { return "replies could not be sent: " + to_string(sent.error()); });
  }

 protected:
  explicit ServiceCore(const BacklogLimits& limits) : Exchange{"clientid"}, limits_{limits} {}
  ~ServiceCore() = default;

  virtual Error write(const Address& address, Body body) = 0;

  ServiceStatus status_;

 private:
  friend class IncomingRequest;

  /// Frees the replies that no matched client lacks. The writer alone would keep every reply after the first
  /// that one client lacks. Linear in the replies times the clients.
  void free_settled_replies() {
    for_each_reply([this](CacheChange& reply) {
      const std::optional<SequenceNumber> acknowledged = acknowledged_by(address_of(reply).participant);
      if (acknowledged && *acknowledged < reply.sequence_number) return;
      writer_host().cache().remove(reply);
      if (acknowledged) return;
      count_and_log(writer_host().endpoint(), status_.displaced_replies,
                    [] { return std::string{"replies were given up, since their client has gone"}; });
    });
  }

  /// Visits the replies in the history. `visit` may remove the one that it is given.
  template <class Visit>
  void for_each_reply(Visit visit) const {
    const WriterCache& cache = writer_host().cache();
    for (SequenceNumber next = cache.first(); CacheChange* reply = cache.find_from(next);) {
      next = reply->sequence_number + 1;
      visit(*reply);
    }
  }

  /// Returns the highest sequence number that all readers of that participant have acknowledged, or nothing
  /// if none is matched.
  std::optional<SequenceNumber> acknowledged_by(const GuidPrefix& client) const {
    const WriterMachine& machine = writer_host().machine();
    std::optional<SequenceNumber> least;
    for (const Proxy& reader : machine.proxies()) {
      if (reader.established && reader.peer->prefix == client && !is_observer(reader))
        least = std::min(machine.acknowledged_by(reader), least.value_or(SequenceNumber::largest()));
    }
    return least;
  }

  /// Removes the replies that a departing client has acknowledged. Another reader's backlog may have kept
  /// them, and they must not count as displaced later.
  void on_reader_leaving(const Proxy& reader) final {
    if constexpr (is_hosted) {
      const GuidPrefix& client = reader.peer->prefix;
      const SequenceNumber acknowledged = acknowledged_by(client).value_or(SequenceNumber{});
      for_each_reply([&](CacheChange& reply) {
        if (reply.sequence_number <= acknowledged && address_of(reply).participant == client)
          writer_host().cache().remove(reply);
      });
    }
  }

  bool has_room_for(const GuidPrefix& client) const {
    // While all replies together are within one client's share, there is no need to count.
    const WriterCache& cache = writer_host().cache();
    if (cache.size() < limits_.of_client.replies &&
        cache.has_room_for(0, limits_.history_bytes() - limits_.of_client.bytes))
      return true;
    Backlog of_client;
    Backlog of_all;
    for_each_reply([&](const CacheChange& reply) {
      of_all.add(reply);
      if (address_of(reply).participant == client) of_client.add(reply);
    });
    return of_client.is_below(limits_.of_client) && of_all.is_below(limits_.of_all);
  }

  /// Requests acknowledgements several times in a client's share, so that a client with many open calls does
  /// not stall at its limit.
  void ask_before_limit() {
    constexpr std::size_t least_replies = 64;
    const std::size_t replies = std::max(limits_.of_client.replies / 8, least_replies);
    const WriterCache& cache = writer_host().cache();
    if (cache.size() < replies || cache.last() - asked_through_ < replies) return;
    asked_through_ = cache.last();
    writer_host().machine().request_acknowledgement();
    writer_host().wake();
  }

  /// Returns whether a reply to that client fits. If not, it requests the acknowledgements that would free
  /// room.
  bool make_room_for(const GuidPrefix& client) {
    if constexpr (is_hosted) ask_before_limit();
    if (has_room_for(client)) return true;
    free_settled_replies();
    if (has_room_for(client)) return true;
    awaits_room_ = true;
    // The request is offered again each time that the writer has sent, so requesting an ACKNACK every time
    // would never end.
    if (const SequenceNumber last = writer_host().cache().last();
        std::exchange(asked_through_, last) != last) {
      writer_host().machine().request_acknowledgement();
      writer_host().wake();
    }
    return false;
  }

  /// Returns the entity id of the reply reader that a request names, or 0 if it names its own writer or
  /// nothing.
  std::uint64_t note_for(const Proxy& writer, const SampleIdentity& related) const final {
    const bool names_reader = related.guid.prefix == writer.peer->prefix && is_reader(related.guid.entity);
    return names_reader ? static_cast<std::uint32_t>(related.guid.entity) : 0;
  }

  /// A request waits in the reader, unacknowledged or held, until its reply could arrive.
  Staging stage(const Proxy& writer, const IncomingChange& change) final {
    const auto reader = static_cast<EntityId>(std::uint64_t{change.note});
    if (!can_reach_pair_of(writer, reader) || !make_room_for(writer.peer->prefix)) return Staging::no_room;
    const Guid client{writer.peer->prefix, reader != EntityId::unknown ? reader : writer.entity};
    reply_address_ = {dialect_of(writer), client.prefix, {}, {client, change.sequence_number}};
    request_cdr_dialect_ = cdr_dialect_of(*writer.peer);
    return Staging::passed;
  }

  /// The reader is destroyed before the writer sends for the last time, so it is resumed from `report_one`,
  /// which no longer runs then.
  Instant run_timers(Instant /*now*/) final {
    if (awaits_room_) writer_host().note_events();
    return never;
  }

  bool report_one() final {
    if (std::exchange(awaits_room_, false)) reader_host().resume_machine();
    return false;
  }

  const BacklogLimits& limits_;
  /// The address for the reply to the request that is being delivered.
  Address reply_address_;
  [[no_unique_address]] HostDialect request_cdr_dialect_{};
  SequenceNumber asked_through_;
  bool awaits_room_ = false;
};

/// For one of several functions of the user's that run in a row. The loop throws its exception later, so that
/// the others still run. `watch` is on an open endpoint.
template <class Call>
void guard_callback(const Dispatcher::Watch& watch, Call call) {
  ReaderHost{static_cast<ReaderCore&>(*watch.endpoint)}.dispatcher()->gate().guard(call);
}

/// A request while its handler runs. The handler may destroy the service.
class IncomingRequest {
 public:
  IncomingRequest(ServiceCore& service, ByteView payload)
      : id{service.reply_address_},
        fields{open_envelope(payload, id.address.dialect, service.request_cdr_dialect_, id.address.header)},
        service_{service},
        watch_{service.watch()} {}

  /// Call it once the fields have been read. It counts a request that is malformed.
  bool is_valid() {
    if (fields.ok()) return true;
    count_and_log(service_.reader_host().endpoint(), service_.status_.rejected_requests, [] {
      return std::string{"requests were rejected, since they are not of this service's type"};
    });
    return false;
  }

  bool has_service() const { return watch_.endpoint != nullptr; }

  const Dispatcher::Watch& watch() const { return watch_; }

  /// Sends the reply, or counts and returns the failure.
  Error answer(Body response) {
    if (!has_service()) return Error::closed;
    const Result<> sent = service_.reply(id, response);
    service_.count_failure(sent);
    return sent.error();
  }

  RequestId id;
  cdr::Reader fields;

 private:
  ServiceCore& service_;
  Dispatcher::Watch watch_;
};

/// A service whose handler reads and writes the fields itself. The sizes are those of the longest payloads.
template <class Storage, std::size_t RequestBytes, std::size_t ResponseBytes, class Transport,
          class... Features>
class UntypedService final : public ServiceCore {
  // A match may be the one that a waiting request needs.
  RTPSKIT_REQUIRE(status_callbacks, Storage);
  using History = ReplyHistory<Storage>;

 public:
  UntypedService(NodeBase<Transport>& node, std::string_view name, const ServiceInterface& type)
      : ServiceCore{History::limits}, ends_{node, name, type, *this} {
    ends_.writer.on_match([this](const MatchEvent&) { reader_host().resume_machine(); });
  }

  Error error() const { return ends_.error(); }
  Endpoint& writer() { return ends_.writer; }
  auto& reader() { return ends_.reader; }

  ServiceStatus status() const {
    ServiceStatus all = status_;
    all.rejected_requests += ends_.reader.status().too_large;
    return all;
  }

  /// Sets `function(IncomingRequest&)`. Requests wait until there is one.
  template <class Function>
  void on_request(Function function) {
    on_request_.template assign<!Storage::is_fixed>(std::move(function));
    listen();
  }

  void on_request(std::nullptr_t) {
    ends_.reader.on_sample(nullptr);
    on_request_.template assign<false>(nullptr);
  }

 private:
  void listen() {
    ends_.reader.on_sample([this](const typename decltype(ends_)::Taken& envelope, const SampleInfo&) {
      IncomingRequest request{*this, envelope.payload};
      on_request_(request);
    });
  }

  Error write(const Address& address, Body body) override {
    return ends_.writer.write({address, body}).error();
  }

  Callback<IncomingRequest&> on_request_;
  EndpointPair<ResponseBytes, RequestBytes, Channel::reply, History, Transport, Features...> ends_;
};

/// A standard service, whose requests and replies have up to `Bytes` bytes with fixed storage.
template <class Storage, std::size_t Bytes, class Transport, class... Features>
using StandardService = UntypedService<StandardStorage<Storage>, Bytes, Bytes, Transport, Features...>;

}  // namespace detail
}  // namespace rtpskit::ros2
