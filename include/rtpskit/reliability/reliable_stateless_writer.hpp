#pragma once

#include <rtpskit/reliability/repairing_writer.hpp>

namespace rtpskit::detail {

/// Announces its history to each locator every period, for ever, and repeats what anyone requests while it
/// has it (RTPS 2.3 §8.4.8.2). It hears no acknowledgements, so it neither paces itself nor knows who has
/// what.
class ReliableStatelessWriter : public RepairingWriter {
  struct ReaderLocator : Link<> {
    Locator locator;
    /// The first change that any reader there may have.
    SequenceNumber start;
    SendCursor unsent;
    std::uint32_t readers = 0;
    // These stay set once a reader has asked for them.
    bool has_reliable = false;
    bool has_best_effort = false;
    bool expects_inline_qos = false;
    bool heartbeat_due = false;
    /// A pre-emptive ACKNACK has been answered in this period.
    bool was_prompted = false;

    Addressee addressee() const {
      static constexpr Peer anyone;
      return {locator, anyone, EntityId::unknown, has_reliable, expects_inline_qos};
    }
  };

  struct ReaderProxy : Proxy {
    using Proxy::Proxy;
    ReaderLocator* place = nullptr;
    /// A volatile reader must not be given what its neighbours have had.
    SequenceNumber start;
  };

  /// It lasts only until it is served.
  struct Request : Link<> {
    const ReaderProxy* reader = nullptr;
    Repair repair;
  };

 public:
  static constexpr std::size_t block_size =
      std::max({sizeof(ReaderLocator), sizeof(ReaderProxy), sizeof(Request)});
  static constexpr std::size_t blocks_per_match = 3;
  static constexpr bool retains_history = true;

  /// An unregistered instance is forgotten after between this many periods and twice as many.
  static constexpr std::uint32_t linger = 50;

  explicit ReliableStatelessWriter(const WriterContext& context, Mode mode = Mode::push)
      : RepairingWriter{context, mode} {
    share_fragments();
  }

  Proxy* match(const RemoteEndpoint& remote) final {
    // Readers that took the last block could never be served.
    auto* spare = pool().create<Request>(0);
    auto* reader = spare != nullptr ? add_proxy<ReaderProxy>(remote) : nullptr;
    ReaderLocator* place = reader != nullptr ? place_for(remote) : nullptr;
    pool().destroy(spare);
    if (place == nullptr) {
      pool().destroy(reader);
      return nullptr;
    }
    reader->place = place;
    ++place->readers;
    (remote.reliable ? place->has_reliable : place->has_best_effort) = true;
    place->expects_inline_qos = place->expects_inline_qos || remote.expects_inline_qos;
    place->heartbeat_due = true;
    // The others there get the history too, and drop it if they have it.
    const SequenceNumber start = start_for(remote);
    place->start = std::min(place->start, start);
    // A shared stream would apply the GAP to the neighbours too, and skips old changes by itself.
    reader->start = remote.peer->quirks->shares_stream_between_readers ? SequenceNumber{1} : start;
    if (start < place->unsent.next && !remote.reliable) place->unsent = {start};
    return reader;
  }

  void release(Proxy& proxy) final {
    if (partial_sender() != nullptr) partial_sender()->forget(proxy);
    pool().destroy(request_of(proxy));
    auto& reader = static_cast<ReaderProxy&>(proxy);
    if (--reader.place->readers == 0) pool().destroy(reader.place);
    pool().destroy(&reader);
  }

  void on_control(Proxy& from, const wire::Submessage& submessage, Instant now) final {
    auto& reader = static_cast<ReaderProxy&>(from);
    const auto* acknack = submessage.as<wire::AckNack>();
    // A reader that never sets Final answers an empty HEARTBEAT with what looks like another.
    if (acknack != nullptr && acknack->is_preemptive() && !std::exchange(reader.place->was_prompted, true))
      reader.place->heartbeat_due = true;
    if (!reader.reliable || (acknack != nullptr && acknack->missing.empty())) return;

    Request* request = request_of(reader);
    if (request == nullptr) request = pool().create<Request>(0);
    // Without room it is dropped, and the reader repeats it.
    if (request == nullptr) return;
    request->reader = &reader;
    requests_.push_back(*request);
    if (acknack != nullptr)
      note_requests(request->repair, reader, acknack->missing, reader.place->unsent.next, now);
    if (const auto* nack = submessage.as<wire::NackFrag>())
      note_requests(request->repair, reader, *nack, reader.place->unsent, now, now);
    if (request->repair.due == never) pool().destroy(request);
  }

  Instant produce(MessageSink& sink, Instant now) final {
    if (next_heartbeat_ <= now) start_heartbeat_round(now);
    Instant deadline = places_.empty() && settled_ == cache().last() ? never : next_heartbeat_;
    for (Request* next = requests_.front(); next != nullptr;) {
      Request& request = *std::exchange(next, requests_.next(*next));
      if (request.repair.due > now) {
        deadline = std::min(deadline, request.repair.due);
      } else if (!answer(sink, request, now)) {
        return more_to_send;
      }
    }
    for (ReaderLocator& place : places_) {
      if (!advance(sink, place)) return more_to_send;
    }
    return deadline;
  }

  SequenceNumber delivered_through() const final { return places_.empty() ? cache().last() : settled_; }

  wire::Heartbeat range_for(Proxy& reader) final {
    return range_at(*static_cast<ReaderProxy&>(reader).place);
  }

 private:
  ReaderLocator* place_for(const RemoteEndpoint& remote) {
    for (ReaderLocator& place : places_) {
      if (place.locator == locator_of(remote)) return &place;
    }
    auto* place = pool().create<ReaderLocator>(0);
    if (place == nullptr) return nullptr;
    place->locator = locator_of(remote);
    place->start = cache().last() + 1;
    place->unsent = {place->start};
    places_.push_back(*place);
    return place;
  }

  /// It names the whole history, since any reader there takes it for its own, even one that is matched
  /// elsewhere or not yet. A volatile one is told by a GAP what to skip.
  wire::Heartbeat range_at(const ReaderLocator& place) const {
    return {std::min(cache().first(), place.unsent.next), place.unsent.next - 1, 0, true};
  }

  Request* request_of(const Proxy& reader) const {
    return requests_.find_if([&](const Request& request) { return request.reader == &reader; });
  }

  void start_heartbeat_round(Instant now) {
    next_heartbeat_ = after(now, timing().heartbeat_period);
    for (Proxy& reader : proxies()) {
      // Those at one place move together, since they are one participant.
      ReaderLocator& place = *static_cast<ReaderProxy&>(reader).place;
      place.locator = locator_of(reader);
      place.heartbeat_due = true;
      place.was_prompted = false;
    }
    if (places_.empty()) settled_ = settling_ = cache().last();
    if (++rounds_ % linger == 0) settled_ = std::exchange(settling_, cache().last());
  }

  /// A HEARTBEAT follows only if the reader may lack more than it could name, or the two could answer each
  /// other for ever.
  bool answer(MessageSink& sink, Request& request, Instant now) {
    const ReaderProxy& reader = *request.reader;
    if (!reader.departed) {
      if (!serve(sink, {reader, std::max(reader.start, reader.place->start)}, request.repair, now))
        return false;
      const SequenceNumber reach = request.repair.requested.base() + SequenceNumberSet::width;
      if (reach < reader.place->unsent.next && std::exchange(last_reach_, reach) != reach)
        send_heartbeat(sink, Addressee::of(reader), range_at(*reader.place));
    }
    pool().destroy(&request);
    return true;
  }

  bool advance(MessageSink& sink, ReaderLocator& place) {
    if (place.unsent.next <= cache().last()) {
      place.heartbeat_due = true;
      if (mode() == Mode::pull && !place.has_best_effort) place.unsent.skip_to(cache().last() + 1);
      if (!send_best_effort(sink, place.addressee(), nullptr, place.unsent)) return false;
    }
    if (place.heartbeat_due && place.has_reliable &&
        !send_heartbeat(sink, place.addressee(), range_at(place)))
      return false;
    place.heartbeat_due = false;
    return true;
  }

  List<ReaderLocator> places_;
  List<Request> requests_;
  Instant next_heartbeat_ = long_ago;
  /// Readers have had time enough to request everything up to `settled_`.
  SequenceNumber settled_;
  SequenceNumber settling_;
  SequenceNumber last_reach_;
  std::uint32_t rounds_ = 0;
};

}  // namespace rtpskit::detail
