#pragma once

// The writer of a `ThreadedParticipant`. A write runs on the caller's thread, in a plain `Writer`, under the
// lock.

#include <rtpskit/endpoint/writer.hpp>
#include <rtpskit/threads/threaded_endpoint.hpp>
#include <rtpskit/threads/write_calls.hpp>

namespace rtpskit {

namespace detail {

template <class Plain>
class WriterState final : public EndpointState<Plain> {
 public:
  explicit WriterState(std::shared_ptr<Runtime> runtime) : EndpointState<Plain>{std::move(runtime)} {}

 private:
  void interrupt() override {
    if (this->plain) this->runtime().participant->dispatcher().begin_close(this->endpoint());
  }
};

/// A threaded writer or ROS publisher. Other threads go on while a write waits for room or for the link.
template <class Sample, class Plain>
class BasicThreadedWriter : public ThreadedEndpoint<WriterState<Plain>>,
                            public WriteCalls<BasicThreadedWriter<Sample, Plain>, Sample> {
 public:
  /// As `Writer::wait_acknowledged`.
  Result<> wait_acknowledged(Duration timeout) {
    return unless_closed([&](auto& writer) { return writer.wait_acknowledged(timeout); });
  }

 protected:
  using BasicThreadedWriter::ThreadedEndpoint::ThreadedEndpoint;
  using typename BasicThreadedWriter::ThreadedEndpoint::Call;
  ~BasicThreadedWriter() = default;

 private:
  friend WriteCalls<BasicThreadedWriter, Sample>;

  template <ChangeKind Kind>
  Result<SequenceNumber> submit(const Sample& sample, std::optional<Timestamp> source_timestamp) {
    return unless_closed([&](auto& writer) { return submit_to<Kind>(writer, sample, source_timestamp); });
  }

  template <class Function>
  auto unless_closed(Function function) {
    const Call call{*this};
    return call->is_closed() ? Error::closed : function(call->dds());
  }
};

}  // namespace detail

/// A writer of a `ThreadedParticipant`, for any number of threads. By default it loses nothing.
template <class Sample, HistoryPolicy History = KeepAll<>, ReliabilityPolicy Reliability = Reliable,
          class... Features>
class ThreadedWriter final
    : public detail::BasicThreadedWriter<
          Sample, Writer<Sample, History, Reliability, detail::ThreadedUdp, Features...>> {
 public:
  /// The arguments are those of a `Writer`.
  template <detail::OneOf<History, Reliability, Features...>... Settings>
  ThreadedWriter(ThreadedParticipant& participant, std::string_view topic_name,
                 const WriterOptions& options = {}, Settings&&... settings)
      : ThreadedWriter::BasicThreadedWriter{participant.runtime()} {
    const typename ThreadedWriter::Call call{*this};
    call->open(*call->runtime().participant, topic_name, options, settings...);
  }
};

}  // namespace rtpskit
