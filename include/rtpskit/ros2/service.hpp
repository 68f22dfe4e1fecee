#pragma once

// The server of a ROS service. A request stays in the reader until its client's reply reader is matched and
// the history has room for the reply, so no reply is lost. Each reply is addressed to its client's
// participant, and kept until that has acknowledged it.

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
 protected:
  explicit ServiceCore(const BacklogLimits& limits) : Exchange{"clientid"}, limits_{limits} {}
  ~ServiceCore() = default;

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

  ServiceStatus status_;
  /// The address for the reply to the request that is being delivered.
  Address reply_address_;

 private:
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
  SequenceNumber asked_through_;
  bool awaits_room_ = false;
};

/// Calls a handler of any of the forms that `Service::on_request` takes.
template <class Function, class Request, class Response>
void call_handler(Function& function, const Request& request, [[maybe_unused]] const RequestId& id,
                  [[maybe_unused]] std::optional<Response>& response) {
  if constexpr (!std::is_invocable_v<Function&, const Request&, const RequestId&>) {
    response = function(request);
  } else if constexpr (std::is_invocable_r_v<std::optional<Response>, Function&, const Request&,
                                             const RequestId&>) {
    response = function(request, id);
  } else {
    static_assert(rtpskit::detail::OneOf<decltype(function(request, id)), void, Result<>>,
                  "a handler returns its Response, an optional one, what reply returned, or nothing");
    (void)function(request, id);
  }
}

}  // namespace detail

/// Answers the clients of one service, each in its vendor's dialect. `Type` has the members `Request` and
/// `Response`.
///
/// Of a fixed `Capacity`, `samples` counts unacknowledged replies and `matches` clients.
template <class Type, detail::StoragePolicy Storage = Heap, class Transport = Udp, class... Features>
class Service final : detail::ServiceCore {
  // A match may be the one that a waiting request needs.
  RTPSKIT_REQUIRE(status_callbacks, Type);
  using History = detail::ReplyHistory<Storage>;

 public:
  /// The type that clients send.
  using Request = typename Type::Request;
  /// The type that the service answers with.
  using Response = typename Type::Response;

  /// Offers the service `name`, which is resolved relative to `node`, and copied.
  Service(Node<Transport>& node, std::string_view name)
      : ServiceCore{History::limits}, ends_{node, name, *this} {
    ends_.writer.on_match([this](const MatchEvent&) { reader_host().resume_machine(); });
  }

  /// Returns why it could not be set up, with a transport that does not throw.
  Error error() const { return ends_.error(); }

  /// @cond INTERNAL
  /// For the threaded service, which closes the writer first.
  detail::Endpoint& reply_writer() { return ends_.writer; }
  /// @endcond

  /// Returns the counts of dropped requests and replies.
  ServiceStatus status() const {
    ServiceStatus all = status_;
    all.rejected_requests += ends_.reader.status().too_large;
    return all;
  }

  /// Sets the handler. `function(const Request&)` returns the `Response`. `function(const Request&, const
  /// RequestId&)` may do so too, or return nothing or an empty `std::optional` and call `reply`, then or
  /// later. Requests wait until there is a function.
  template <class Function>
  void on_request(Function function) {
    on_request_.template assign<!Storage::is_fixed>(
        [function = std::move(function)](const Request& request, const RequestId& id,
                                         std::optional<Response>& response) mutable {
          detail::call_handler(function, request, id, response);
        });
    ends_.reader.on_sample(
        [this](const detail::Envelope<Request>& envelope, const SampleInfo&) { serve(envelope); });
  }

  /// Removes the handler, so that requests wait again.
  void on_request(std::nullptr_t) {
    ends_.reader.on_sample(nullptr);
    on_request_.template assign<false>(nullptr);
  }

  /// Sends a reply, to that client's participant only. A deferred reply has no room set aside, so it may fail
  /// with `history_full`, and can then be tried again.
  Result<> reply(const RequestId& id, const Response& response) {
    const detail::Envelope<Response> envelope{id.address, &response};
    const Error failure = ends_.writer.write(envelope).error();
    if (failure != Error::history_full) return failure;
    free_settled_replies();
    return ends_.writer.write(envelope).error();
  }

 private:
  void serve(const detail::Envelope<Request>& envelope) {
    RequestId id{reply_address_};
    Request request{};
    if (!envelope.open(id.address.dialect, id.address.header, request)) {
      return detail::count_and_log(ends_.reader, status_.rejected_requests, [] {
        return std::string{"requests were rejected, since they are not of this service's type"};
      });
    }
    std::optional<Response> response;
    // The handler may destroy this service.
    const detail::Dispatcher::Watch watch{*reader_host().dispatcher(), &ends_.reader};
    on_request_(request, id, response);
    if (!response || watch.endpoint == nullptr) return;
    if (const Result<> sent = reply(id, *response); !sent) {
      detail::count_and_log(ends_.writer, status_.failed_replies,
                            [&] { return "replies could not be sent: " + to_string(sent.error()); });
    }
  }

  detail::Callback<const Request&, const RequestId&, std::optional<Response>&> on_request_;
  detail::EndpointPair<Response, Request, Channel::reply, History, Transport, Features...> ends_;
};

}  // namespace rtpskit::ros2
