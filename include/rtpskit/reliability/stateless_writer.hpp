#pragma once

#include <rtpskit/reliability/writer_machine.hpp>

namespace rtpskit::detail {

/// Sends each change once to each locator, however many readers listen there (RTPS 2.3 §8.4.8.1). It goes
/// round the locators with one cursor, so a reader costs only the record of where it is. A match is linear in
/// the readers.
class StatelessWriter final : public WriterMachine {
  struct ReaderProxy : Proxy {
    using Proxy::Proxy;
    /// It stands for all readers at its locator.
    bool leads = false;
    bool wants_history = false;
    bool any_expects_inline_qos = false;
  };

 public:
  static constexpr std::size_t block_size = sizeof(ReaderProxy);
  static constexpr std::size_t blocks_per_match = 1;

  explicit StatelessWriter(const WriterContext& context) : WriterMachine{context} {}

  Proxy* match(const RemoteEndpoint& remote) override {
    if (proxies().empty()) sent_ = round_end_ = cache().last();
    auto* reader = add_proxy<ReaderProxy>(remote);
    if (reader == nullptr) return nullptr;
    reader->wants_history = remote.durable;
    join_or_lead(*reader);
    return reader;
  }

  void unmatch(Proxy& proxy) override {
    auto& leaving = static_cast<ReaderProxy&>(proxy);
    ReaderProxy* heir = nullptr;
    if (std::exchange(leaving.leads, false)) {
      for (Proxy& other : proxies()) {
        if (&other != &leaving && locator_of(other) == locator_of(leaving))
          heir = &join_or_lead(static_cast<ReaderProxy&>(other));
      }
    }
    if (heir != nullptr) {
      // It takes over the place in the round too, or its locator would have two turns.
      if (turn_ == heir) begin_turn(proxies().next(*heir));
      move_before(leaving, *heir);
      heir->wants_history = leaving.wants_history;
      if (turn_ == &leaving) turn_ = heir;
    }
    if (turn_ == &leaving) begin_turn(proxies().next(leaving));
  }

  void release(Proxy& proxy) override { pool().destroy(&static_cast<ReaderProxy&>(proxy)); }

  Instant produce(MessageSink& sink, Instant /*now*/) override {
    if (!std::exchange(in_round_, true)) {
      round_end_ = cache().last();
      begin_turn(proxies().front());
    }
    for (; turn_ != nullptr; begin_turn(proxies().next(*turn_))) {
      if (turn_->leads && !send_turn(sink)) return more_to_send;
    }
    in_round_ = false;
    sent_ = round_end_;
    return sent_ < cache().last() || std::exchange(has_newcomer_, false) ? more_to_send : never;
  }

  SequenceNumber delivered_through() const override { return sent_; }

  SequenceNumber first_unsent(const Proxy& /*reader*/) const override { return sent_ + 1; }

 private:
  /// Returns the leader. The others at a locator get a newcomer's history too, and drop it unless they are
  /// stateless.
  ReaderProxy& join_or_lead(ReaderProxy& reader) {
    Proxy* found = proxies().find_if([&](const Proxy& other) {
      return static_cast<const ReaderProxy&>(other).leads && locator_of(other) == locator_of(reader);
    });
    auto& leader = found != nullptr ? static_cast<ReaderProxy&>(*found) : reader;
    leader.leads = true;
    leader.wants_history = leader.wants_history || reader.wants_history;
    if (&leader != &reader) reader.wants_history = false;
    leader.any_expects_inline_qos = leader.any_expects_inline_qos || reader.expects_inline_qos;
    has_newcomer_ = in_round_;
    return leader;
  }

  void begin_turn(Proxy* reader) {
    turn_ = static_cast<ReaderProxy*>(reader);
    if (turn_ != nullptr)
      cursor_ = {std::exchange(turn_->wants_history, false) ? cache().first() : sent_ + 1};
  }

  bool send_turn(MessageSink& sink) {
    const Peer anyone;
    const Addressee to{locator_of(*turn_), anyone, EntityId::unknown, false, turn_->any_expects_inline_qos};
    for (const CacheChange* change;
         (change = cache().find_from(cursor_.next)) != nullptr && change->sequence_number <= round_end_;) {
      cursor_.skip_to(change->sequence_number);
      if (!send_to_all_at(sink, to, *change, cursor_)) return false;
      cursor_.skip_to(cursor_.next + 1);
    }
    return true;
  }

  /// Everything up to `sent_` has gone everywhere. The present round takes that to `round_end_`.
  SequenceNumber sent_;
  SequenceNumber round_end_;
  ReaderProxy* turn_ = nullptr;
  SendCursor cursor_;
  bool in_round_ = false;
  /// One came in the middle of this round, perhaps after its locator's turn.
  bool has_newcomer_ = false;
};

}  // namespace rtpskit::detail
