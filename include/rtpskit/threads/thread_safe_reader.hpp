#pragma once

#include <rtpskit/endpoint/reader.hpp>
#include <rtpskit/threads/take_handover.hpp>

namespace rtpskit {

/// A `Reader` that any number of threads may take from; each sample goes to one of them. Make and destroy it
/// on its participant's thread, while no other uses it. The participant may close or end at any time.
template <class Sample, HistoryPolicy History, ReliabilityPolicy Reliability, TransportPolicy Transport,
          class... Features>
class ThreadSafeReader {
  using Shelf = detail::WithShelf<History>;

  static_assert(detail::can_be_thread_safe<History, Transport>());
  static_assert(History::fixed_samples > 0, "KeepNone keeps nothing to take: use another history");
  static_assert(std::is_trivially_destructible_v<Sample>,
                "taking a sample of this type would allocate: use BoundedString and BoundedSequence, or "
                "std::string_view and std::span, or a ThreadedReader");
  static_assert(!detail::OneOf<Subscriber, Features...> && !detail::OneOf<Lifespan, Features...>,
                "a Subscriber or a Lifespan must have a say in every take: use a Reader on the participant's "
                "thread");

 public:
  /// Room for the largest payload.
  using Buffer = std::array<std::uint8_t, detail::EndpointTraits<Sample, History>::sample_bytes>;

  template <detail::OneOf<History, Reliability, Features...>... Settings>
  ThreadSafeReader(ParticipantBase<Transport>& participant, std::string_view topic_name,
                   const ReaderOptions& options = {}, Settings&&... settings)
      : reader_{participant, topic_name, options, Shelf{detail::setting<History>(settings...)}, settings...},
        handover_{reader_.template feature<Shelf>()} {
    handover_.open(participant.transport(), participant.dispatcher());
  }

  // From any thread. None of these allocates, or waits for more than another thread's work in memory.

  /// Removes and returns the oldest that is selected, if there is one.
  std::optional<Received<Sample>> take(const Select& select = {}) {
    static_assert(!BorrowsPayload<Sample>,
                  "this sample type points into its payload, which taking frees: give take a Buffer");
    return take_with(select, &detail::Decoder<Sample>::restore);
  }

  /// For a sample with `std::span` or `std::string_view` fields, which then point into `buffer`.
  std::optional<Received<Sample>> take(Buffer& buffer, const Select& select = {}) {
    static_assert(BorrowsPayload<Sample>, "this sample type holds all its data, so take needs no Buffer");
    return take_with(select, [&](const detail::StoredSample& stored, Sample& sample) {
      if (detail::ReaderCache::is_notice(stored)) return detail::Decoder<Sample>::restore(stored, sample);
      detail::copy_bytes(stored.payload(), buffer.data());
      // It was decoded once when it arrived, so this cannot fail.
      (void)deserialize_in(stored.dialect, ByteView{buffer}.first(stored.size), sample);
    });
  }

  /// These two are as the loop last left them.
  std::size_t matched() const { return handover_.matched(); }
  Error error() const { return handover_.error(); }

  const Guid& guid() const { return reader_.guid(); }

  // From the participant's thread, as for a `Reader`.

  ReaderStatus status() const {
    ReaderStatus counts = reader_.status();
    counts.replaced += handover_.replaced();
    return counts;
  }

  explicit operator detail::Endpoint&() { return reader_; }

  template <class Function>
  void on_match(Function function) {
    reader_.on_match(std::move(function));
  }

  template <class Function>
  void on_mismatch(Function function) {
    reader_.on_mismatch(std::move(function));
  }

  template <class Feature>
  auto& feature() {
    return reader_.template feature<Feature>();
  }

 private:
  template <class Decode>
  std::optional<Received<Sample>> take_with(const Select& select, Decode decode) {
    std::optional<Received<Sample>> received;
    handover_.take(select, [&](detail::StoredSample& stored) {
      received = Received<Sample>{{}, detail::ReaderCache::show(stored)};
      decode(stored, received->sample);
    });
    return received;
  }

  Reader<Sample, History, Reliability, Transport, Features..., Shelf> reader_;
  detail::TakeHandover& handover_;
};

}  // namespace rtpskit
