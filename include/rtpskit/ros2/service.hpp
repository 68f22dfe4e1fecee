#pragma once

#include <rtpskit/ros2/exchange.hpp>

namespace rtpskit::ros2 {

/// Keep it to answer a request later.
struct RequestId {
  GuidPrefix client() const { return address.participant; }
  detail::Address address;
};

struct ServiceStatus {
  /// Requests that were not of this type, or too large.
  std::uint32_t rejected_requests = 0;
  /// Responses that a handler returned, and that were too large or past a bound.
  std::uint32_t failed_replies = 0;
  /// How often a reply took the room of one that its client had not acknowledged.
  std::uint32_t displaced_replies = 0;
};

namespace detail {

/// Keeps replies until they are acknowledged. When it is full the oldest gives way, so that a dead client
/// holds up no other.
template <class Where>
struct ReplyHistory : KeepAll<Where> {
  static constexpr Admission admit(const Occupancy& history) {
    return history.full ? Admission::replace_oldest : Admission::accept;
  }
};

class ServiceCore : public Exchange {
 protected:
  ServiceCore() : Exchange{"clientid"} {}
  ~ServiceCore() = default;

  /// The client whose unacknowledged reply would give way to one of that size.
  std::optional<GuidPrefix> loser_to_reply_of(std::size_t size) const {
    const CacheChange* oldest = writer_host().cache().displaced_by({}, size);
    if (oldest == nullptr) return std::nullopt;
    const GuidPrefix& client = address_of(*oldest).participant;
    WriterMachine& machine = writer_host().machine();
    const auto lacks_it = [&](const Proxy& reader) {
      return reader.established && reader.peer->prefix == client &&
             machine.acknowledged_by(reader) < oldest->sequence_number;
    };
    return machine.proxies().find_if(lacks_it) != nullptr ? std::optional{client} : std::nullopt;
  }

  /// For the request that has just been passed.
  Address reply_address_;

 private:
  /// A request names its client's reader, or its own writer, or nothing.
  std::uint64_t note_for(const Proxy& writer, const SampleIdentity& related) const final {
    const bool names_reader = related.guid.prefix == writer.peer->prefix && is_reader(related.guid.entity);
    return names_reader ? static_cast<std::uint32_t>(related.guid.entity) : 0;
  }

  /// A request waits in the reader, unacknowledged or held, until its reply could arrive.
  Staging stage(const Proxy& writer, const IncomingChange& change) final {
    const auto reader = static_cast<EntityId>(change.note);
    if (!can_reach_pair_of(writer, reader)) return Staging::no_room;
    // Waiting for its own client's acknowledgement holds up no other, even if that is dead.
    if (loser_to_reply_of(0) == writer.peer->prefix) {
      awaits_room_ = true;
      return Staging::no_room;
    }
    const Guid client{writer.peer->prefix, reader != EntityId::unknown ? reader : writer.entity};
    reply_address_ = {dialect_of(writer), client.prefix, {}, {client, change.sequence_number}};
    return Staging::passed;
  }

  /// The reader is destroyed before the writer's last turn, so it is resumed from a report.
  Instant on_turn(Instant /*now*/) final {
    if (awaits_room_) writer_host().has_news();
    return never;
  }

  bool report_one() final {
    if (std::exchange(awaits_room_, false)) reader_host().resume_machine();
    return false;
  }

  bool awaits_room_ = false;
};

}  // namespace detail

/// Answers the clients of one service, each in its vendor's dialect. `Type` has the members `Request` and
/// `Response`.
///
/// Of a fixed `Capacity`, `samples` counts unacknowledged replies and `matches` clients.
template <class Type, StoragePolicy Storage = Heap, class Transport = Udp, class... Features>
class Service final : detail::ServiceCore {
 public:
  using Request = typename Type::Request;
  using Response = typename Type::Response;

  Service(Node<Transport>& node, std::string_view name) : ends_{node, name, *this} {
    ends_.writer.on_match([this](const MatchEvent&) { reader_host().resume_machine(); });
  }

  /// Why it could not be set up, with a transport that does not throw.
  Error error() const { return ends_.error(); }

  ServiceStatus status() const {
    ServiceStatus all = status_;
    all.rejected_requests += ends_.reader.status().too_large;
    return all;
  }

  /// `function(const Request&)` returns the `Response`. Or `function(const Request&, const RequestId&)` calls
  /// `reply`, then or later. Requests wait until there is one.
  template <class Function>
  void on_request(Function function) {
    on_request_.template assign<!Storage::is_fixed>(
        [function = std::move(function)](const Request& request, [[maybe_unused]] const RequestId& id,
                                         [[maybe_unused]] std::optional<Response>& response) mutable {
          if constexpr (std::is_invocable_v<Function&, const Request&, const RequestId&>) {
            function(request, id);
          } else {
            response = function(request);
          }
        });
    ends_.reader.on_sample(
        [this](const detail::Envelope<Request>& envelope, const SampleInfo&) { serve(envelope); });
  }

  void on_request(std::nullptr_t) {
    ends_.reader.on_sample(nullptr);
    on_request_.template assign<false>(nullptr);
  }

  /// Only that client's participant is sent it.
  Result<> reply(const RequestId& id, const Response& response) {
    const detail::Envelope<Response> envelope{id.address, &response};
    const auto size = Codec<detail::Envelope<Response>>::size(envelope, Representation::xcdr1);
    const bool displaces = size && loser_to_reply_of(*size);
    const Error failure = ends_.writer.write(envelope).error();
    if (displaces && failure == Error::none) ++status_.displaced_replies;
    return failure;
  }

 private:
  void serve(const detail::Envelope<Request>& envelope) {
    RequestId id{reply_address_};
    Request request{};
    if (!envelope.open(id.address.dialect, id.address.header, request)) {
      ++status_.rejected_requests;
      return;
    }
    std::optional<Response> response;
    // The handler may destroy this service.
    const Dispatcher::Watch watch{*reader_host().dispatcher(), &ends_.reader};
    on_request_(request, id, response);
    if (response && watch.endpoint != nullptr && !reply(id, *response)) ++status_.failed_replies;
  }

  ServiceStatus status_;
  Callback<const Request&, const RequestId&, std::optional<Response>&> on_request_;
  detail::EndpointPair<Response, Request, Channel::reply, detail::ReplyHistory<Storage>, Transport,
                       Features...>
      ends_;
};

}  // namespace rtpskit::ros2
