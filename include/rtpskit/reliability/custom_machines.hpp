#pragma once

// The bases of the machines that users write. They own the proxies, so that a machine sees only its own type
// of state, and they turn the submessages into one call each. docs/writing-policies.md lists their members.

#include <rtpskit/reliability/reader_machine.hpp>
#include <rtpskit/reliability/writer_machine.hpp>

namespace rtpskit::detail {

/// `State` is what the machine keeps for each reader.
template <class State>
class WriterMachineOf : public WriterMachine {
 public:
  struct MatchedReader : Proxy, State {
    explicit MatchedReader(const RemoteEndpoint& remote) : Proxy{remote}, State{} {}
    /// How far `send_unsent` has come. A machine may set it back, to send changes again.
    SendCursor unsent;
  };

  static constexpr std::size_t block_size = sizeof(MatchedReader);
  static constexpr std::size_t blocks_per_match = 1;

  ProxyRange<MatchedReader> matched_readers() const { return ProxyRange<MatchedReader>{proxies()}; }

  /// The history keeps the changes from this one on for that reader.
  virtual SequenceNumber first_needed(const MatchedReader& reader) const { return reader.unsent.next; }
  virtual void on_match(MatchedReader& /*reader*/) {}
  virtual void on_unmatch(MatchedReader& /*reader*/) {}
  virtual void on_acknack(MatchedReader& /*reader*/, const wire::AckNack& /*acknack*/, Instant /*now*/) {}
  Instant produce(MessageSink& sink, Instant now) override = 0;

  SequenceNumber delivered_through() const final {
    SequenceNumber lowest = cache().last();
    for (const MatchedReader& reader : matched_readers())
      lowest = std::min(lowest, std::max(first_needed(reader), SequenceNumber{1}) - 1);
    return lowest;
  }

 protected:
  explicit WriterMachineOf(const WriterContext& context) : WriterMachine{context} {}
  ~WriterMachineOf() = default;

  // These three return false if the sink refused. `produce` then returns `more_to_send`.

  bool send_unsent(MessageSink& sink, MatchedReader& reader) const {
    return WriterMachine::send_unsent(sink, reader, reader.unsent);
  }

  bool send_heartbeat(MessageSink& sink, const MatchedReader& reader, const wire::Heartbeat& heartbeat) {
    return sender().send_heartbeat(sink, Addressee::of(reader), heartbeat);
  }

  bool send_gap(MessageSink& sink, const MatchedReader& reader, const wire::Gap& gap) const {
    return sender().send_gap(sink, Addressee::of(reader), gap);
  }

 private:
  Proxy* match(const RemoteEndpoint& remote) final {
    auto* reader = add_proxy<MatchedReader>(remote);
    if (reader == nullptr) return nullptr;
    reader->unsent.next = start_for(remote);
    on_match(*reader);
    return reader;
  }

  void unmatch(Proxy& reader) final { on_unmatch(proxy_cast<MatchedReader>(reader)); }
  void release(Proxy& reader) final { pool().destroy(&proxy_cast<MatchedReader>(reader)); }

  void on_control(Proxy& from, const wire::Submessage& submessage, Instant now) final {
    if (const auto* acknack = submessage.as<wire::AckNack>())
      on_acknack(proxy_cast<MatchedReader>(from), *acknack, now);
  }

  SequenceNumber first_unsent(const Proxy& reader) const RTPSKIT_HOST_OVERRIDE {
    return proxy_cast<MatchedReader>(reader).unsent.next;
  }

  SequenceNumber acknowledged_by(const Proxy& reader) const final {
    if (!reader.reliable) return cache().last();
    return std::clamp(first_needed(proxy_cast<MatchedReader>(reader)), SequenceNumber{1},
                      cache().last() + 1) -
           1;
  }
};

/// `State` is what the machine keeps for each writer.
template <class State>
class ReaderMachineOf : public ReaderMachine {
 public:
  struct MatchedWriter : Proxy, State {
    explicit MatchedWriter(const RemoteEndpoint& remote) : Proxy{remote}, State{} {}
  };

  static constexpr std::size_t block_size = sizeof(MatchedWriter);
  static constexpr bool reorders = false;

  ProxyRange<MatchedWriter> matched_writers() const { return ProxyRange<MatchedWriter>{proxies()}; }

  /// True delivers the change, and false drops it.
  virtual bool on_data(MatchedWriter& writer, const IncomingChange& change, Instant now) = 0;
  virtual void on_match(MatchedWriter& /*writer*/) {}
  virtual void on_unmatch(MatchedWriter& /*writer*/) {}
  virtual void on_heartbeat(MatchedWriter& /*writer*/, const wire::Heartbeat& /*heartbeat*/,
                            Instant /*now*/) {}
  virtual void on_gap(MatchedWriter& /*writer*/, const wire::Gap& /*gap*/, Instant /*now*/) {}

 protected:
  explicit ReaderMachineOf(const ReaderContext& context) : ReaderMachine{context} {}
  ~ReaderMachineOf() = default;

  /// Fills in the count. False if the sink refused; `produce` then returns `more_to_send`.
  bool send_acknack(MessageSink& sink, const MatchedWriter& writer, wire::AckNack acknack) {
    acknack.count = ++acknack_count_;
    return sink.send(*writer.locator, writer.peer->prefix, {id(), writer.entity}, acknack);
  }

 private:
  Proxy* match(const RemoteEndpoint& remote) final {
    auto* writer = add_proxy<MatchedWriter>(remote);
    if (writer != nullptr) on_match(*writer);
    return writer;
  }

  void unmatch(Proxy& writer) final { on_unmatch(proxy_cast<MatchedWriter>(writer)); }
  void release(Proxy& writer) final { pool().destroy(&proxy_cast<MatchedWriter>(writer)); }

  bool accept(Proxy& from, const IncomingChange& change, Instant now) final {
    return on_data(proxy_cast<MatchedWriter>(from), change, now);
  }

  void on_control(Proxy& from, const wire::Submessage& submessage, Instant now) final {
    auto& writer = proxy_cast<MatchedWriter>(from);
    if (const auto* heartbeat = submessage.as<wire::Heartbeat>()) on_heartbeat(writer, *heartbeat, now);
    if (const auto* gap = submessage.as<wire::Gap>()) on_gap(writer, *gap, now);
  }

  std::uint32_t acknack_count_ = 0;
};

}  // namespace rtpskit::detail
