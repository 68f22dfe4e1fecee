#pragma once

// A reader for a participant that one thread runs, from which other threads take. It is a `Reader` with a
// `SharedReaderHistory`.

#include <rtpskit/endpoint/reader.hpp>
#include <rtpskit/threads/shared_reader_history.hpp>

namespace rtpskit {

/// A `Reader` that any number of threads may take from; each sample goes to one of them. Make and destroy it
/// on its participant's thread, while no other thread uses it. The participant may close or end at any time.
template <class Sample, HistoryPolicy History, ReliabilityPolicy Reliability, TransportPolicy Transport,
          class... Features>
class ThreadSafeReader {
  using Shared = detail::WithSharedReaderHistory<History>;

  static_assert(detail::can_be_thread_safe<Sample, History, Transport>());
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

  /// The arguments are those of a `Reader`.
  template <detail::OneOf<History, Reliability, Features...>... Settings>
  ThreadSafeReader(ParticipantBase<Transport>& participant, std::string_view topic_name,
                   const ReaderOptions& options = {}, Settings&&... settings)
      : reader_{participant, topic_name, options, Shared{detail::setting<History>(settings...)}, settings...},
        shared_{reader_.template feature<Shared>()} {
    shared_.open(participant.transport(), participant.dispatcher());
  }

  // Any thread may call the following. None of them allocates, or waits for more than another thread's work
  // in memory.

  /// Removes and returns the oldest selected sample, if there is one.
  std::optional<Received<Sample>> take(const Select& select = {}) {
    static_assert(!BorrowsPayload<Sample>,
                  "this sample type points into its payload, which taking frees: give take a Buffer");
    return take_with(select, &detail::Decoder<Sample>::restore);
  }

  /// As `take`, for a sample with `std::span` or `std::string_view` fields, which then point into `buffer`.
  std::optional<Received<Sample>> take(Buffer& buffer, const Select& select = {}) {
    static_assert(BorrowsPayload<Sample>, "this sample type holds all its data, so take needs no Buffer");
    return take_with(select, [&](const detail::StoredSample& stored, Sample& sample) {
      if (detail::ReaderCache::is_notice(stored)) return detail::Decoder<Sample>::restore(stored, sample);
      detail::copy_bytes(stored.payload(), buffer.data());
      // The sample was decoded once when it arrived, so this cannot fail.
      (void)deserialize_in(stored.dialect, ByteView{buffer}.first(stored.size), sample);
    });
  }

  /// Returns the number of matched writers, as of the last poll.
  std::size_t matched() const { return shared_.matched(); }
  /// Returns `Error::closed` once the participant has closed, and otherwise `Error::none`.
  Error error() const { return shared_.error(); }

  /// Returns the reader's GUID.
  const Guid& guid() const { return reader_.guid(); }

  // Only the participant's thread may call the following.

  /// As `Reader::status`.
  ReaderStatus status() const {
    ReaderStatus counts = reader_.status();
    counts.replaced += shared_.replaced();
    return counts;
  }

  /// @cond INTERNAL
  explicit operator detail::Endpoint&() { return reader_; }
  /// @endcond

  /// As `Reader::on_match`.
  template <class Function>
  void on_match(Function function) {
    reader_.on_match(std::move(function));
  }

  /// As `Reader::on_mismatch`.
  template <class Function>
  void on_mismatch(Function function) {
    reader_.on_mismatch(std::move(function));
  }

  /// As `Reader::feature`.
  template <class Feature>
  auto& feature() {
    return reader_.template feature<Feature>();
  }

 private:
  template <class Decode>
  std::optional<Received<Sample>> take_with(const Select& select, Decode decode) {
    std::optional<Received<Sample>> received;
    shared_.take(select, [&](detail::StoredSample& stored) {
      received = Received<Sample>{{}, detail::ReaderCache::show(stored)};
      decode(stored, received->sample);
    });
    return received;
  }

  Reader<Sample, History, Reliability, Transport, Features..., Shared> reader_;
  detail::SharedReaderHistory& shared_;
};

}  // namespace rtpskit
