#pragma once

#include <rtpskit/reliability/reader_machine.hpp>

namespace rtpskit {

/// Delivers whatever arrives, copies and latecomers included (RTPS 2.3 §8.4.11.1).
class StatelessReader final : public ReaderMachine {
 public:
  static constexpr std::size_t block_size = sizeof(Proxy);
  static constexpr bool reorders = false;

  explicit StatelessReader(const ReaderContext& context) : ReaderMachine{context} {}

  Proxy* match(const RemoteEndpoint& remote) override { return add_proxy<Proxy>(remote); }
  void release(Proxy& proxy) override { pool().destroy(&proxy); }
  bool accept(Proxy* /*from*/, const IncomingChange& /*change*/, Instant /*now*/) override { return true; }
};

/// Sends nothing, and never goes backwards (RTPS 2.3 §8.4.12.1).
class BestEffortReader final : public ReaderMachine {
  struct WriterProxy : Proxy {
    using Proxy::Proxy;
    SequenceNumber highest;
  };

 public:
  static constexpr std::size_t block_size = sizeof(WriterProxy);
  static constexpr bool reorders = false;

  explicit BestEffortReader(const ReaderContext& context) : ReaderMachine{context} {}

  Proxy* match(const RemoteEndpoint& remote) override { return add_proxy<WriterProxy>(remote); }
  void release(Proxy& proxy) override { pool().destroy(&static_cast<WriterProxy&>(proxy)); }

  bool accept(Proxy* from, const IncomingChange& change, Instant /*now*/) override {
    return wants(from, change.sequence_number);
  }

  bool wants(const Proxy* from, SequenceNumber number) const override {
    return number > static_cast<const WriterProxy*>(from)->highest;
  }

  void settle(Proxy* from, SequenceNumber number) override {
    SequenceNumber& highest = static_cast<WriterProxy*>(from)->highest;
    // Nothing tells where the stream began, so losses count from the first arrival.
    if (highest.value != 0) count_lost(number - highest - 1);
    highest = number;
  }

  void abandon(Proxy* from, SequenceNumber number) override {
    if (!wants(from, number)) return;
    settle(from, number);
    count_lost(1);
  }
};

}  // namespace rtpskit
