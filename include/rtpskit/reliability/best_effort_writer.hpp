#pragma once

#include <rtpskit/reliability/active_proxies.hpp>
#include <rtpskit/reliability/writer_machine.hpp>

namespace rtpskit::detail {

/// Sends each change once to each reader (RTPS 2.3 §8.4.9.1).
class BestEffortWriter final : public WriterMachine {
  struct ReaderProxy : Proxy {
    using Proxy::Proxy;
    SendCursor unsent;
    [[no_unique_address]] HostOnly<BestEffortPacer> pacer;
  };

 public:
  static constexpr std::size_t block_size = sizeof(ReaderProxy);
  static constexpr std::size_t blocks_per_match = 1;

  explicit BestEffortWriter(const WriterContext& context) : WriterMachine{context} {}

  Proxy* match(const RemoteEndpoint& remote) override {
    auto* reader = add_proxy<ReaderProxy>(remote);
    if (reader != nullptr) reader->unsent = {start_for(remote)};
    return reader;
  }

  void release(Proxy& proxy) override { pool().destroy(&static_cast<ReaderProxy&>(proxy)); }

  Instant produce(MessageSink& sink, Instant now) override {
    return ActiveProxies::visit_all(proxies(), [&](Proxy& proxy) {
      auto& reader = static_cast<ReaderProxy&>(proxy);
      return send_paced(sink, reader, reader.unsent, reader.pacer, now);
    });
  }

  SequenceNumber first_unsent(const Proxy& reader) const override {
    return static_cast<const ReaderProxy&>(reader).unsent.next;
  }

  SequenceNumber delivered_through() const override {
    SequenceNumber lowest = cache().last();
    for (const Proxy& reader : proxies()) {
      lowest = std::min(lowest, static_cast<const ReaderProxy&>(reader).unsent.next - 1);
    }
    return lowest;
  }

  SendCursor* shared_cursor(Proxy& reader) override { return &static_cast<ReaderProxy&>(reader).unsent; }

  /// With nothing to wait for, a change that is sent counts as acknowledged.
  static ChangeForReaderStatus status_of(const Proxy& reader, SequenceNumber number, Instant /*now*/) {
    return number < static_cast<const ReaderProxy&>(reader).unsent.next ? ChangeForReaderStatus::acknowledged
                                                                        : ChangeForReaderStatus::unsent;
  }
};

}  // namespace rtpskit::detail
