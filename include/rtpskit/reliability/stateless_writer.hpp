#pragma once

// The best-effort StatelessWriter (RTPS 2.3 §8.4.7.2 and §8.4.8.1). It knows locators and not readers, and
// sends each change once to each locator, however many readers listen there.
//
// `LocatorWriter` is given its reader locators, as SPDP's writer is. `StatelessWriter` takes them from the
// readers that are matched with it. Either serves one locator at a time, so all locators share one cursor.

#include <rtpskit/reliability/writer_machine.hpp>

namespace rtpskit::detail {

/// A destination, and the changes that have yet to be sent there (RTPS 2.3 §8.4.7.3).
class ReaderLocator {
 public:
  ReaderLocator(const Addressee& to, const WriterCache& cache, SendCursor& cursor)
      : to_{to}, cache_{cache}, cursor_{cursor} {}

  const Addressee& addressee() const { return to_; }

  /// Makes every change in the history unsent again.
  void unsent_changes_reset() { cursor_ = {cache_.first()}; }

  /// Null if no change up to `last` is unsent. The change stays unsent until `mark_sent`.
  const CacheChange* next_unsent_change(SequenceNumber last) {
    const CacheChange* change = cache_.find_from(cursor_.next);
    if (change == nullptr || change->sequence_number > last) return nullptr;
    cursor_.skip_to(change->sequence_number);
    return change;
  }

  void mark_sent() { cursor_.skip_to(cursor_.next + 1); }

 private:
  Addressee to_;
  const WriterCache& cache_;
  SendCursor& cursor_;
};

/// A stateless writer whose owner names the reader locators. It matches no readers, and stores no locators.
class LocatorWriter : public WriterMachine {
 public:
  static constexpr std::size_t block_size = sizeof(Proxy);
  static constexpr std::size_t blocks_per_match = 1;

  explicit LocatorWriter(const WriterContext& context) : WriterMachine{context} {}

  /// It is valid until the next one is made.
  ReaderLocator reader_locator(const Addressee& to) { return {to, cache(), cursor_}; }

  /// Transition T4 of §8.4.8.1, for as long as there are unsent changes and the sink takes them.
  RTPSKIT_INLINE void send_unsent_changes(MessageSink& sink, ReaderLocator& destination) {
    while (const CacheChange* change = destination.next_unsent_change(cache().last())) {
      if (!sender().send_change(sink, destination.addressee(), *change, cursor_.fragments)) return;
      destination.mark_sent();
    }
  }

  Proxy* match(const RemoteEndpoint& /*remote*/) override { return nullptr; }
  void release(Proxy& /*proxy*/) override {}

  Instant produce(MessageSink& /*sink*/, Instant /*now*/) override {
    sent_ = cache().last();
    return never;
  }

  SequenceNumber delivered_through() const final { return sent_; }

 protected:
  /// Every change up to this has gone to every locator.
  SequenceNumber sent_;
  SendCursor cursor_;
};

/// A stateless writer whose reader locators are those of its matched readers. It serves them round robin, so
/// a reader costs only the record of where it is. A match is linear in the readers.
class StatelessWriter final : public LocatorWriter {
  struct ReaderProxy : Proxy {
    using Proxy::Proxy;
    /// This proxy stands for all readers at its locator.
    bool represents_locator = false;
    bool wants_history = false;
    bool any_expects_inline_qos = false;
  };

 public:
  static constexpr std::size_t block_size = sizeof(ReaderProxy);
  static constexpr std::size_t blocks_per_match = 1;

  explicit StatelessWriter(const WriterContext& context) : LocatorWriter{context} {}

  Proxy* match(const RemoteEndpoint& remote) override {
    if (proxies().empty()) sent_ = round_end_ = cache().last();
    auto* reader = add_proxy<ReaderProxy>(remote);
    if (reader == nullptr) return nullptr;
    reader->wants_history = remote.durable;
    join_locator(*reader);
    return reader;
  }

  void unmatch(Proxy& proxy) override {
    auto& leaving = static_cast<ReaderProxy&>(proxy);
    ReaderProxy* successor = nullptr;
    if (std::exchange(leaving.represents_locator, false)) {
      for (Proxy& other : proxies()) {
        if (&other != &leaving && locator_of(other) == locator_of(leaving))
          successor = &join_locator(static_cast<ReaderProxy&>(other));
      }
    }
    if (successor != nullptr) {
      // It takes over the place in the round too, or its locator would be served twice.
      if (current_ == successor) select(proxies().next(*successor));
      move_before(leaving, *successor);
      successor->wants_history = leaving.wants_history;
      if (current_ == &leaving) current_ = successor;
    }
    if (current_ == &leaving) select(proxies().next(leaving));
  }

  void release(Proxy& proxy) override { pool().destroy(&static_cast<ReaderProxy&>(proxy)); }

  Instant produce(MessageSink& sink, Instant /*now*/) override {
    if (!std::exchange(in_round_, true)) {
      round_end_ = cache().last();
      select(proxies().front());
    }
    for (; current_ != nullptr; select(proxies().next(*current_))) {
      if (current_->represents_locator && !send_to_current(sink)) return more_to_send;
    }
    in_round_ = false;
    sent_ = round_end_;
    return sent_ < cache().last() || std::exchange(has_newcomer_, false) ? more_to_send : never;
  }

  SequenceNumber first_unsent(const Proxy& /*reader*/) const RTPSKIT_HOST_OVERRIDE { return sent_ + 1; }

 private:
  /// Returns the representative. The others at a locator get a newcomer's history too, and drop it unless
  /// they are stateless.
  ReaderProxy& join_locator(ReaderProxy& reader) {
    Proxy* found = proxies().find_if([&](const Proxy& other) {
      return static_cast<const ReaderProxy&>(other).represents_locator &&
             locator_of(other) == locator_of(reader);
    });
    auto& representative = found != nullptr ? static_cast<ReaderProxy&>(*found) : reader;
    representative.represents_locator = true;
    representative.wants_history = representative.wants_history || reader.wants_history;
    if (&representative != &reader) reader.wants_history = false;
    representative.any_expects_inline_qos =
        representative.any_expects_inline_qos || reader.expects_inline_qos;
    has_newcomer_ = in_round_;
    return representative;
  }

  void select(Proxy* reader) {
    current_ = static_cast<ReaderProxy*>(reader);
    if (current_ != nullptr)
      cursor_ = {std::exchange(current_->wants_history, false) ? cache().first() : sent_ + 1};
  }

  bool send_to_current(MessageSink& sink) {
    const Peer anyone;
    ReaderLocator destination = reader_locator(
        {locator_of(*current_), anyone, EntityId::unknown, false, current_->any_expects_inline_qos});
    while (const CacheChange* change = destination.next_unsent_change(round_end_)) {
      if (!send_to_all_at(sink, destination.addressee(), *change, cursor_)) return false;
      destination.mark_sent();
    }
    return true;
  }

  /// The present round takes `sent_` to this.
  SequenceNumber round_end_;
  ReaderProxy* current_ = nullptr;
  bool in_round_ = false;
  /// A reader came in the middle of this round, perhaps after its locator was served.
  bool has_newcomer_ = false;
};

}  // namespace rtpskit::detail
