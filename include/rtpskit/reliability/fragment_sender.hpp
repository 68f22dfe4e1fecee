#pragma once

#include <rtpskit/reliability/writer_machine.hpp>

namespace rtpskit {

/// Sends large changes as DATA_FRAG, one fragment to a datagram, and serves NACK_FRAG (RTPS 2.3 §8.4.14.1).
class FragmentSender final : public PartialSender {
 public:
  struct Request : Link<> {
    const Proxy* reader = nullptr;
    SequenceNumber sequence_number;
    FragmentNumberSet fragments;
  };

  explicit FragmentSender(Pool& requests) : pool_{requests} {}
  FragmentSender(const FragmentSender&) = delete;
  FragmentSender& operator=(const FragmentSender&) = delete;

  bool send(const WriterMachine& machine, MessageSink& sink, const Addressee& to, const CacheChange& change,
            std::uint32_t& next) override {
    const EntityId writer = machine.id();
    WriterMachine::InlineQosBuffer buffer;
    wire::FragmentRange range = range_of(machine, sink, to, change, buffer);
    for (const wire::OutgoingData data = machine.outgoing(change, to, buffer); next < range.total(); ++next) {
      range.first = {next + std::uint64_t{1}};
      if (to.reliable && next > 0 && next % FragmentNumberSet::width == 0) {
        // Lets the reader ask for what it lacks while the rest is still being sent.
        const wire::HeartbeatFrag heartbeat{data.sequence_number, {next}, ++heartbeat_count_};
        if (!to.send(sink, writer, heartbeat)) return false;
      }
      if (!send_fragment(sink, to, writer, data, range)) return false;
    }
    return true;
  }

  /// Without room the request is dropped, and the reader repeats it.
  void request(const Proxy& reader, const wire::NackFrag& nack) override {
    FragmentNumberSet fresh = nack.missing;
    std::size_t waiting = 0;
    for (const Request& earlier : requests_) {
      if (earlier.reader != &reader) continue;
      ++waiting;
      if (earlier.sequence_number != nack.sequence_number) continue;
      const FragmentNumberSet& known = earlier.fragments;
      for (FragmentNumber number = known.lower_bound(fresh.base());
           number < std::min(known.end(), fresh.end()); number = known.after(number)) {
        fresh.erase(number);
      }
    }
    Request* request =
        fresh.empty() || waiting >= max_requests_of_reader ? nullptr : pool_.create<Request>(0);
    if (request == nullptr) return;
    request->reader = &reader;
    request->sequence_number = nack.sequence_number;
    request->fragments = fresh;
    requests_.push_back(*request);
  }

  SequenceNumber requested_by(const Proxy& reader) override {
    const Request* request = oldest_of(reader);
    return request != nullptr ? request->sequence_number : SequenceNumber{};
  }

  bool serve(const WriterMachine& machine, MessageSink& sink, const Proxy& reader,
             const CacheChange* change) override {
    Request* request = oldest_of(reader);
    if (change != nullptr) {
      const Addressee to = Addressee::of(reader);
      FragmentNumberSet& wanted = request->fragments;
      WriterMachine::InlineQosBuffer buffer;
      wire::FragmentRange range = range_of(machine, sink, to, *change, buffer);
      const wire::OutgoingData data = machine.outgoing(*change, to, buffer);
      for (range.first = wanted.first(); range.first < wanted.end() && range.first.value <= range.total();
           range.first = wanted.after(range.first)) {
        if (!send_fragment(sink, to, machine.id(), data, range)) return false;
        wanted.erase(range.first);
      }
    }
    pool_.destroy(request);
    return true;
  }

  void forget(const Proxy& reader) override {
    while (Request* request = oldest_of(reader)) pool_.destroy(request);
  }

 private:
  static constexpr std::size_t max_requests_of_reader = 64;
  static constexpr std::size_t overhead = wire::info_ts_size + wire::data_frag_size;

  static wire::FragmentRange range_of(const WriterMachine& machine, const MessageSink& sink, Addressee to,
                                      const CacheChange& change, WriterMachine::InlineQosBuffer& scratch) {
    // Shared fragments must be of one size, whoever expects inline QoS (RTPS 2.3 §8.4.14.1.1).
    to.expects_inline_qos = to.expects_inline_qos || machine.shares_fragments();
    const wire::OutgoingData data = machine.outgoing(change, to, scratch);
    return {{1},
            1,
            static_cast<std::uint16_t>(sink.capacity() - overhead - data.inline_qos_size()),
            static_cast<std::uint32_t>(data.payload.size())};
  }

  static bool send_fragment(MessageSink& sink, const Addressee& to, EntityId writer, wire::OutgoingData data,
                            const wire::FragmentRange& range) {
    const ByteView rest = data.payload.subspan(static_cast<std::size_t>(range.offset()));
    data.payload = rest.first(std::min<std::size_t>(rest.size(), range.fragment_size));
    wire::MessageBuilder* message = sink.open(
        to.locator, to.peer.prefix, overhead + data.inline_qos_size() + align_up(data.payload.size(), 4));
    if (message != nullptr) message->add({to.reader, writer}, data, range);
    return message != nullptr;
  }

  Request* oldest_of(const Proxy& reader) const {
    return requests_.find_if([&](const Request& request) { return request.reader == &reader; });
  }

  Pool& pool_;
  List<Request> requests_;
  std::uint32_t heartbeat_count_ = 0;
};

}  // namespace rtpskit
