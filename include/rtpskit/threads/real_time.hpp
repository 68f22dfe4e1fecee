#pragma once

// Endpoints for real-time threads on a `ThreadedParticipant`. They wrap the thread-safe endpoints, so their
// real-time calls neither allocate nor take the participant's lock.

#include <rtpskit/threads/thread_safe_reader.hpp>
#include <rtpskit/threads/thread_safe_writer.hpp>
#include <rtpskit/threads/threaded_endpoint.hpp>

namespace rtpskit {

namespace detail {

template <class ThreadSafe>
class RealTimeState final : public EndpointState<ThreadSafe> {
 public:
  explicit RealTimeState(std::shared_ptr<Runtime> runtime) : EndpointState<ThreadSafe>{std::move(runtime)} {}
};

/// A thread-safe endpoint on a threaded participant. Its real-time calls bypass the participant's lock.
template <class ThreadSafe>
class RealTimeEndpoint : public ThreadedEndpoint<RealTimeState<ThreadSafe>> {
 public:
  /// Returns the number of matched endpoints, as of the last poll.
  std::size_t matched() const { return unlocked().matched(); }
  /// Returns `Error::closed` once the participant has closed, and otherwise `Error::none`.
  Error error() const { return unlocked().error(); }

  /// Close the participant instead. Without its lock, nothing could keep a real-time call out of the endpoint
  /// while it ends.
  void close() = delete;

 protected:
  template <class... Arguments>
  explicit RealTimeEndpoint(ThreadedParticipant& participant, Arguments&... arguments)
      : RealTimeEndpoint::ThreadedEndpoint{participant.runtime()} {
    const typename RealTimeEndpoint::Call call{*this};
    call->open(*call->runtime().participant, arguments...);
  }
  ~RealTimeEndpoint() = default;

  ThreadSafe& unlocked() const { return *this->state_->plain; }
};

}  // namespace detail

/// A `ThreadSafeWriter` on a `ThreadedParticipant`. Its writes, `is_acknowledged`, `matched` and `error` are
/// real-time calls. Its other calls are those of a `ThreadedWriter`.
template <class Sample, HistoryPolicy History, ReliabilityPolicy Reliability, class... Features>
class RealTimeWriter final
    : public detail::RealTimeEndpoint<
          ThreadSafeWriter<Sample, History, Reliability, detail::ThreadedUdp, Features...>>,
      public detail::WriteCalls<RealTimeWriter<Sample, History, Reliability, Features...>, Sample> {
 public:
  /// The arguments are those of a `Writer`.
  template <detail::OneOf<History, Reliability, Features...>... Settings>
  RealTimeWriter(ThreadedParticipant& participant, std::string_view topic_name,
                 const WriterOptions& options = {}, Settings&&... settings)
      : RealTimeWriter::RealTimeEndpoint{participant, topic_name, options, settings...} {}

  /// As `ThreadSafeWriter::is_acknowledged`.
  bool is_acknowledged(std::optional<SequenceNumber> number = {}) const {
    return this->unlocked().is_acknowledged(number);
  }

 private:
  friend detail::WriteCalls<RealTimeWriter, Sample>;

  template <ChangeKind Kind>
  Result<SequenceNumber> submit(const Sample& sample, std::optional<Timestamp> source_timestamp) {
    return detail::submit_to<Kind>(this->unlocked(), sample, source_timestamp);
  }
};

/// A `ThreadSafeReader` on a `ThreadedParticipant`. Its `take`, `matched` and `error` are real-time calls.
template <class Sample, HistoryPolicy History, ReliabilityPolicy Reliability, class... Features>
class RealTimeReader final
    : public detail::RealTimeEndpoint<
          ThreadSafeReader<Sample, History, Reliability, detail::ThreadedUdp, Features...>> {
 public:
  /// Room for the largest payload.
  using Buffer =
      typename ThreadSafeReader<Sample, History, Reliability, detail::ThreadedUdp, Features...>::Buffer;

  /// The arguments are those of a `Reader`.
  template <detail::OneOf<History, Reliability, Features...>... Settings>
  RealTimeReader(ThreadedParticipant& participant, std::string_view topic_name,
                 const ReaderOptions& options = {}, Settings&&... settings)
      : RealTimeReader::RealTimeEndpoint{participant, topic_name, options, settings...} {}

  /// Removes and returns the oldest selected sample, if there is one.
  std::optional<Received<Sample>> take(const Select& select = {}) { return this->unlocked().take(select); }

  /// As `take`, for a sample with `std::span` or `std::string_view` fields, which then point into `buffer`.
  std::optional<Received<Sample>> take(Buffer& buffer, const Select& select = {}) {
    return this->unlocked().take(buffer, select);
  }
};

}  // namespace rtpskit
