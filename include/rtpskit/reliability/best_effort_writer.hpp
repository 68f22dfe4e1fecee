#pragma once

// The best-effort StatefulWriter of RTPS 2.3 §8.4.9.1. It sends each change once to each reader, and keeps
// only how far it has come with each. On a host a token bucket spreads large bursts.

#include <rtpskit/reliability/active_proxies.hpp>
#include <rtpskit/reliability/writer_machine.hpp>

namespace rtpskit::detail {

/// The best-effort StatefulWriter of RTPS 2.3 §8.4.9.1.
class BestEffortWriter final : public WriterMachine {
 public:
  struct MatchedReader : Proxy {
    using Proxy::Proxy;
    SendCursor unsent;
    [[no_unique_address]] HostOnly<TokenBucket> bucket;
  };

  static constexpr std::size_t block_size = sizeof(MatchedReader);
  static constexpr std::size_t blocks_per_match = 1;

  explicit BestEffortWriter(const WriterContext& context) : WriterMachine{context} {}

  ProxyRange<MatchedReader> matched_readers() const { return ProxyRange<MatchedReader>{proxies()}; }

  /// T1.
  Proxy* match(const RemoteEndpoint& remote) override {
    auto* reader = add_proxy<MatchedReader>(remote);
    if (reader != nullptr) reader->unsent.next = start_for(remote);
    return reader;
  }

  /// T6.
  void release(Proxy& reader) override { pool().destroy(&proxy_cast<MatchedReader>(reader)); }

  /// T2 to T4.
  Instant produce(MessageSink& sink, Instant now) override {
    return visit_all(proxies(), [&](Proxy& proxy) {
      auto& reader = proxy_cast<MatchedReader>(proxy);
      if (may_need_small_fragments(reader))
        return send_paced_by_mtu(sink, reader, reader.unsent, reader.bucket, now);
      return send_paced(sink, reader, reader.unsent, reader.bucket, now);
    });
  }

  SequenceNumber first_unsent(const Proxy& reader) const RTPSKIT_HOST_OVERRIDE {
    return proxy_cast<MatchedReader>(reader).unsent.next;
  }

  SequenceNumber delivered_through() const override {
    SequenceNumber lowest = cache().last();
    for (const MatchedReader& reader : matched_readers()) lowest = std::min(lowest, reader.unsent.next - 1);
    return lowest;
  }

  /// With nothing to wait for, a change that is sent counts as acknowledged.
  ChangeForReaderStatus status_of(const Proxy& reader, SequenceNumber number, Instant /*now*/) const {
    return number < first_unsent(reader) ? ChangeForReaderStatus::acknowledged
                                         : ChangeForReaderStatus::unsent;
  }
};

}  // namespace rtpskit::detail
