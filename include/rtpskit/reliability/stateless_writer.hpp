#pragma once

#include <rtpskit/reliability/writer_machine.hpp>

namespace rtpskit {

/// Sends each change once to each locator, however many readers listen there (RTPS 2.3 §8.4.8.1).
class StatelessWriter final : public WriterMachine {
  struct ReaderLocator : Link<> {
    Locator locator;
    Peer anyone;  ///< Only its vendor is known.
    SendCursor unsent;
    std::uint32_t readers = 0;
  };

  struct ReaderProxy : Proxy {
    using Proxy::Proxy;
    ReaderLocator* reached_by = nullptr;
  };

 public:
  static constexpr std::size_t block_size = std::max(sizeof(ReaderLocator), sizeof(ReaderProxy));
  static constexpr std::size_t blocks_per_match = 2;

  explicit StatelessWriter(const WriterContext& context) : WriterMachine{context} {}

  Proxy* match(const RemoteEndpoint& remote) override {
    auto* reader = add_proxy<ReaderProxy>(remote);
    if (reader == nullptr) return nullptr;
    reader->reached_by = locator_for(remote);
    if (reader->reached_by == nullptr) {
      pool().destroy(reader);
      return nullptr;
    }
    ++reader->reached_by->readers;
    // The others at that locator get the history again, and drop it unless they too are stateless.
    if (start_for(remote) < reader->reached_by->unsent.next) reader->reached_by->unsent = {start_for(remote)};
    return reader;
  }

  void release(Proxy& proxy) override {
    auto& reader = static_cast<ReaderProxy&>(proxy);
    if (--reader.reached_by->readers == 0) pool().destroy(reader.reached_by);
    pool().destroy(&reader);
  }

  Instant produce(MessageSink& sink, Instant /*now*/) override {
    for (ReaderLocator& place : locators_) {
      if (!send_best_effort(sink, {place.locator, place.anyone, EntityId::unknown}, nullptr, place.unsent)) {
        return more_to_send;
      }
    }
    return never;
  }

  SequenceNumber delivered_through() const override {
    SequenceNumber lowest = cache().last();
    for (const ReaderLocator& place : locators_) lowest = std::min(lowest, place.unsent.next - 1);
    return lowest;
  }

  /// Sends the whole history to any locator, and remembers nothing of it. False if the sink ran out of room.
  bool send_history(MessageSink& sink, const Locator& locator, const Peer& peer) const {
    SendCursor cursor;
    return send_best_effort(sink, {locator, peer, EntityId::unknown}, nullptr, cursor);
  }

 private:
  ReaderLocator* locator_for(const RemoteEndpoint& remote) {
    for (ReaderLocator& place : locators_) {
      if (place.locator == *remote.locator) return &place;
    }
    auto* place = pool().create<ReaderLocator>(0);
    if (place == nullptr) return nullptr;
    place->locator = *remote.locator;
    place->anyone.vendor = remote.peer->vendor;
    place->unsent = {start_for(remote)};
    locators_.push_back(*place);
    return place;
  }

  List<ReaderLocator> locators_;
};

}  // namespace rtpskit
