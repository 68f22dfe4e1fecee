#pragma once

// Sends large changes as DATA_FRAG, one fragment to a datagram, and retransmits the fragments that a
// NACK_FRAG requests (RTPS 2.3 §8.4.14.1). It remembers served requests for a while, to know a NACK_FRAG that
// was sent before the retransmission arrived.

#include <rtpskit/reliability/change_sender.hpp>

namespace rtpskit::detail {

class FragmentSender final : public Fragmenter {
 public:
  struct Request : Link<> {
    const Proxy* reader = nullptr;
    SequenceNumber sequence_number;
    FragmentNumberSet fragments;
    /// The requested fragments before this one have been sent.
    FragmentNumber next;
    Instant served = never;
  };

  FragmentSender(const ChangeSender& sender, Pool& requests) : sender_{sender}, pool_{requests} {}
  FragmentSender(const FragmentSender&) = delete;
  FragmentSender& operator=(const FragmentSender&) = delete;

  bool send(MessageSink& sink, const Addressee& to, const CacheChange& change, FragmentCount& next) override {
    const EntityId writer = sender_.id();
    ChangeSender::InlineQosBuffer buffer;
    wire::FragmentRange range = range_of(sink, to, change, buffer);
    for (const wire::OutgoingData data = sender_.data_for(change, to, buffer); next < range.total();
         next = next + 1) {
      range.first = {next + std::uint64_t{1}};
      // A HEARTBEAT_FRAG lets the reader ask for what it lacks while the rest is still being sent.
      const bool announces = to.reliable && next > 0 && next % FragmentNumberSet::width == 0;
      if (announces && !send_heartbeat_frag(sink, to, data.sequence_number, {next})) return false;
      if (!send_fragment(sink, to, writer, data, range)) return false;
    }
    return true;
  }

  bool send_heartbeat_frag(MessageSink& sink, const Addressee& to, SequenceNumber change,
                           FragmentNumber last) override {
    return to.send(sink, sender_.id(), wire::HeartbeatFrag{change, last, ++heartbeat_count_});
  }

  /// Without room the NACK_FRAG is dropped, and the reader repeats it.
  bool on_nack_frag(const Proxy& reader, const wire::NackFrag& nack, Instant resolved) override {
    if (nack.missing.empty()) return false;
    for (Request* next = served_.front(); next != nullptr && next->served <= resolved;) {
      Request& old = *std::exchange(next, served_.next(*next));
      if (old.reader == &reader) pool_.destroy(&old);
    }
    FragmentNumberSet fresh = nack.missing;
    if (subtract(served_, reader, nack.sequence_number, fresh) >= max_requests_of_reader)
      pool_.destroy(oldest_of(served_, reader));
    if (subtract(requests_, reader, nack.sequence_number, fresh) >= max_requests_of_reader || fresh.empty())
      return false;
    auto* request = pool_.create<Request>(0);
    if (request == nullptr) {
      pool_.destroy(served_.front());
      request = pool_.create<Request>(0);
    }
    if (request == nullptr) return false;
    request->reader = &reader;
    request->sequence_number = nack.sequence_number;
    request->fragments = fresh;
    requests_.push_back(*request);
    return true;
  }

  SequenceNumber next_requested_change(const Proxy& reader) override {
    const Request* request = lowest_of(reader);
    return request != nullptr ? request->sequence_number : SequenceNumber{};
  }

  bool retransmit(MessageSink& sink, const Proxy& reader, const CacheChange* change, Instant now) override {
    Request* request = lowest_of(reader);
    if (change != nullptr) {
      const Addressee to = Addressee::of(reader);
      const FragmentNumberSet& wanted = request->fragments;
      ChangeSender::InlineQosBuffer buffer;
      wire::FragmentRange range = range_of(sink, to, *change, buffer);
      const wire::OutgoingData data = sender_.data_for(*change, to, buffer);
      // The request is from before the path's datagrams grew, and the change now fits one.
      const bool is_whole = is_hosted && range.total() == 1;
      if (is_whole && !to.send(sink, sender_.id(), data)) return false;
      for (range.first = wanted.lower_bound(request->next);
           !is_whole && range.first < wanted.end() && range.first.value <= range.total();
           range.first = wanted.after(range.first)) {
        if (!send_fragment(sink, to, sender_.id(), data, range)) return false;
        request->next = range.first + 1;
      }
    }
    request->served = now;
    served_.push_back(*request);
    return true;
  }

  void forget(const Proxy& reader) override {
    for (const List<Request>* list : {&requests_, &served_}) {
      while (Request* request = oldest_of(*list, reader)) pool_.destroy(request);
    }
  }

 private:
  /// Bounds what one reader can make the writer hold. So many requests cover 16,384 fragments.
  static constexpr std::size_t max_requests_of_reader = 64;
  static constexpr std::size_t overhead = wire::info_ts_size + wire::data_frag_size;

  wire::FragmentRange range_of(const MessageSink& sink, Addressee to, const CacheChange& change,
                               ChangeSender::InlineQosBuffer& scratch) const {
    // Shared fragments must be of one size, whoever expects inline QoS (RTPS 2.3 §8.4.14.1.1).
    to.expects_inline_qos = to.expects_inline_qos || sender_.shares_fragments();
    const wire::OutgoingData data = sender_.data_for(change, to, scratch);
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

  static Request* oldest_of(const List<Request>& list, const Proxy& reader) {
    return list.find_if([&](const Request& request) { return request.reader == &reader; });
  }

  Request* lowest_of(const Proxy& reader) const {
    Request* lowest = nullptr;
    for (Request& request : requests_) {
      if (request.reader == &reader &&
          (lowest == nullptr || request.sequence_number < lowest->sequence_number))
        lowest = &request;
    }
    return lowest;
  }

  /// Takes out of `fresh` what the list has of that change. Returns how many requests the reader has there.
  static std::size_t subtract(const List<Request>& list, const Proxy& reader, SequenceNumber change,
                              FragmentNumberSet& fresh) {
    std::size_t count = 0;
    for (const Request& earlier : list) {
      if (earlier.reader != &reader) continue;
      ++count;
      if (earlier.sequence_number != change) continue;
      const FragmentNumberSet& known = earlier.fragments;
      for (FragmentNumber number = known.lower_bound(fresh.base());
           number < std::min(known.end(), fresh.end()); number = known.after(number)) {
        fresh.erase(number);
      }
    }
    return count;
  }

  const ChangeSender& sender_;
  Pool& pool_;
  List<Request> requests_;
  /// The requests that have been served, the oldest first.
  List<Request> served_;
  std::uint32_t heartbeat_count_ = 0;
};

}  // namespace rtpskit::detail
