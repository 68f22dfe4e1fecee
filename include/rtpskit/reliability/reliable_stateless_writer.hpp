#pragma once

// The reliable StatelessWriter of RTPS 2.3 §8.4.8.2. T1 to T12 below are that section's transitions.
//
// It pushes each change once to each locator, and announces its history there in every heartbeat period, for
// ever. It retransmits what any reader requests for as long as it has that. It keeps no acknowledgements, so
// it neither paces itself nor knows who has what.

#include <rtpskit/reliability/retransmission.hpp>

namespace rtpskit::detail {

/// The reliable StatelessWriter of RTPS 2.3 §8.4.8.2.
class ReliableStatelessWriter final : public WriterMachine {
  /// RTPS 2.3 §8.4.7.3.
  struct ReaderLocator : Link<> {
    Locator locator;
    /// The first change that any reader there may have.
    SequenceNumber start;
    SendCursor unsent;
    std::uint32_t readers = 0;
    // These three stay set once a reader there has needed them.
    bool has_reliable = false;
    bool has_best_effort = false;
    bool expects_inline_qos = false;
    bool heartbeat_due = false;
    /// A pre-emptive ACKNACK from there has been answered in this heartbeat period.
    bool has_answered_preemptive = false;

    Addressee addressee() const {
      static constexpr Peer anyone;
      return {locator, anyone, EntityId::unknown, has_reliable, expects_inline_qos};
    }
  };

  /// The router needs a proxy for each reader, but this one holds no state of the stream.
  struct MatchedReader : Proxy {
    using Proxy::Proxy;
    ReaderLocator* at = nullptr;
    /// A volatile reader must not be given what others at its locator have had.
    SequenceNumber start;
  };

  /// One reader's NACK, which lasts only until it is served.
  struct Request : Link<> {
    const MatchedReader* reader = nullptr;
    RequestedChanges changes;
  };

 public:
  static constexpr std::size_t block_size =
      std::max({sizeof(ReaderLocator), sizeof(MatchedReader), sizeof(Request)});
  static constexpr std::size_t blocks_per_match = 3;
  static constexpr bool retains_history = true;
  /// Readers are taken to have a change after between this many heartbeat periods and twice as many. Only
  /// then is an unregistered instance forgotten.
  static constexpr std::uint32_t linger = 50;

  explicit ReliableStatelessWriter(const WriterContext& context)
      : WriterMachine{context}, timing_{context.timing}, pull_mode_{!context.push_mode} {
    sender().share_fragments();
  }

  /// T1.
  Proxy* match(const RemoteEndpoint& remote) override {
    // If readers took the last block, no request could ever be served.
    auto* spare = pool().create<Request>(0);
    auto* reader = spare != nullptr ? add_proxy<MatchedReader>(remote) : nullptr;
    ReaderLocator* at = reader != nullptr ? reader_locator_add(remote) : nullptr;
    pool().destroy(spare);
    if (at == nullptr) {
      pool().destroy(reader);
      return nullptr;
    }
    reader->at = at;
    ++at->readers;
    (remote.reliable ? at->has_reliable : at->has_best_effort) = true;
    at->expects_inline_qos = at->expects_inline_qos || remote.expects_inline_qos;
    at->heartbeat_due = true;
    // The other readers there get the history too, and drop it if they have it.
    const SequenceNumber start = start_for(remote);
    at->start = std::min(at->start, start);
    // A shared stream would apply this reader's GAP to its neighbours too, and skips old changes by itself.
    reader->start = remote.peer->quirks->shares_stream_between_readers ? SequenceNumber{1} : start;
    if (start < at->unsent.next && !remote.reliable) at->unsent = {start};
    return reader;
  }

  /// T12.
  void release(Proxy& proxy) override {
    if (Fragmenter* fragmenter = sender().fragmenter()) fragmenter->forget(proxy);
    pool().destroy(request_of(proxy));
    auto& reader = proxy_cast<MatchedReader>(proxy);
    RTPSKIT_ASSERT(reader.at->readers > 0);
    if (--reader.at->readers == 0) pool().destroy(reader.at);
    pool().destroy(&reader);
  }

  /// T6 to T8.
  void on_control(Proxy& from, const wire::Submessage& submessage, Instant now) override {
    auto& reader = proxy_cast<MatchedReader>(from);
    const auto* acknack = submessage.as<wire::AckNack>();
    // A reader that never sets the Final flag answers an empty HEARTBEAT with what looks like another
    // pre-emptive ACKNACK, so only one is answered in each period.
    if (acknack != nullptr && acknack->is_preemptive() &&
        !std::exchange(reader.at->has_answered_preemptive, true))
      reader.at->heartbeat_due = true;
    if (!reader.reliable || (acknack != nullptr && acknack->missing.empty())) return;

    Request* request = request_of(reader);
    if (request == nullptr) request = pool().create<Request>(0);
    // Without room the NACK is dropped, and the reader repeats it.
    if (request == nullptr) return;
    request->reader = &reader;
    requests_.push_back(*request);
    const Retransmitter retransmitter{*this, timing_, reader};
    if (acknack != nullptr)
      retransmitter.requested_changes_set(request->changes, acknack->missing, reader.at->unsent.next, now);
    if constexpr (enabled<Capability::fragmentation>) {
      if (const auto* nack = submessage.as<wire::NackFrag>())
        retransmitter.requested_fragments_set(request->changes, *nack, reader.at->unsent, now, now);
    }
    if (!request->changes.timer.is_pending()) pool().destroy(request);
  }

  Instant produce(MessageSink& sink, Instant now) override {
    if (next_heartbeat_ <= now) on_heartbeat_period(now);
    Instant deadline = locators_.empty() && delivered_ == cache().last() ? never : next_heartbeat_;
    for (Request* next = requests_.front(); next != nullptr;) {
      Request& request = *std::exchange(next, requests_.next(*next));
      if (!request.changes.timer.is_due(now)) {
        deadline = std::min(deadline, request.changes.timer.due());
      } else if (!retransmit(sink, request, now)) {
        return more_to_send;
      }
    }
    for (ReaderLocator& at : locators_) {
      if (!push(sink, at)) return more_to_send;
    }
    return deadline;
  }

  SequenceNumber delivered_through() const override {
    return locators_.empty() ? cache().last() : delivered_;
  }

  wire::Heartbeat heartbeat_for(Proxy& reader) override {
    return heartbeat_at(*proxy_cast<MatchedReader>(reader).at);
  }

 private:
  /// Finds or makes the reader's locator. Null when there is no room.
  ReaderLocator* reader_locator_add(const RemoteEndpoint& remote) {
    for (ReaderLocator& at : locators_) {
      if (at.locator == locator_of(remote)) return &at;
    }
    auto* at = pool().create<ReaderLocator>(0);
    if (at == nullptr) return nullptr;
    at->locator = locator_of(remote);
    at->start = at->unsent.next = cache().last() + 1;
    locators_.push_back(*at);
    return at;
  }

  /// The HEARTBEAT names the whole history, since every reader at the locator takes it for its own, even one
  /// that is matched at another locator or not yet. A volatile reader is told by a GAP what to skip.
  wire::Heartbeat heartbeat_at(const ReaderLocator& at) const {
    return {std::min(cache().first(), at.unsent.next), at.unsent.next - 1, 0, true};
  }

  Request* request_of(const Proxy& reader) const {
    return requests_.find_if([&](const Request& request) { return request.reader == &reader; });
  }

  /// T5.
  void on_heartbeat_period(Instant now) {
    next_heartbeat_ = after(now, timing_.heartbeat_period);
    for (const MatchedReader& reader : ProxyRange<MatchedReader>{proxies()}) {
      // Readers at one unicast locator are of one participant, and so move together.
      reader.at->locator = locator_of(reader);
      reader.at->heartbeat_due = true;
      reader.at->has_answered_preemptive = false;
    }
    if (locators_.empty()) delivered_ = lingering_ = cache().last();
    if (++periods_ % linger == 0) delivered_ = std::exchange(lingering_, cache().last());
  }

  /// T9 to T11. A HEARTBEAT follows only if the reader may lack more than its ACKNACK could name. Otherwise
  /// the two could answer each other for ever.
  bool retransmit(MessageSink& sink, Request& request, Instant now) {
    const MatchedReader& reader = *request.reader;
    if (!reader.departed) {
      Retransmitter retransmitter{*this, timing_, reader, std::max(reader.start, reader.at->start)};
      if (!retransmitter.retransmit(sink, request.changes, now)) return false;
      const SequenceNumber end = request.changes.numbers.base() + SequenceNumberSet::width;
      if (end < reader.at->unsent.next && std::exchange(last_request_end_, end) != end)
        sender().send_heartbeat(sink, Addressee::of(reader), heartbeat_at(*reader.at));
    }
    pool().destroy(&request);
    return true;
  }

  /// T2 to T4.
  bool push(MessageSink& sink, ReaderLocator& at) {
    SendCursor& unsent = at.unsent;
    if (unsent.next <= cache().last()) {
      at.heartbeat_due = true;
      if (pull_mode_ && !at.has_best_effort) unsent.skip_to(cache().last() + 1);
      while (const CacheChange* change = cache().find_from(unsent.next)) {
        unsent.skip_to(change->sequence_number);
        if (!send_to_all_at(sink, at.addressee(), *change, unsent)) return false;
        unsent.skip_to(unsent.next + 1);
      }
      unsent.skip_to(cache().last() + 1);
    }
    if (at.heartbeat_due && at.has_reliable &&
        !sender().send_heartbeat(sink, at.addressee(), heartbeat_at(at)))
      return false;
    at.heartbeat_due = false;
    return true;
  }

  WriterTiming timing_;
  List<ReaderLocator> locators_;
  List<Request> requests_;
  Instant next_heartbeat_ = long_ago;
  /// Readers have had time enough to request every change up to `delivered_`. Those up to `lingering_` are
  /// next.
  SequenceNumber delivered_;
  SequenceNumber lingering_;
  /// Where the set of the last ACKNACK ended that was followed by a HEARTBEAT.
  SequenceNumber last_request_end_;
  std::uint32_t periods_ = 0;
  [[no_unique_address]] IfEnabled<Capability::pull_mode, bool> pull_mode_;
};

}  // namespace rtpskit::detail
