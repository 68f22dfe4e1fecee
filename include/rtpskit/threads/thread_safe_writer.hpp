#pragma once

// A writer for a participant that one thread runs, to which other threads write. It is a `Writer` with a
// `SharedWriterHistory`.

#include <rtpskit/endpoint/writer.hpp>
#include <rtpskit/threads/shared_writer_history.hpp>
#include <rtpskit/threads/write_calls.hpp>

namespace rtpskit {

/// A `Writer` that any number of threads may write to. Make and destroy it on its participant's thread, while
/// no other thread uses it. The participant may close or end at any time.
template <class Sample, HistoryPolicy History, ReliabilityPolicy Reliability, TransportPolicy Transport,
          class... Features>
class ThreadSafeWriter
    : public detail::WriteCalls<ThreadSafeWriter<Sample, History, Reliability, Transport, Features...>,
                                Sample> {
  using Shared = detail::WithSharedWriterHistory<History>;

  static_assert(detail::can_be_thread_safe<Sample, History, Transport>());
  static_assert(!detail::OneOf<Publisher, Features...> &&
                    !(detail::Keyed<Sample> && detail::OneOf<Deadline, Features...>),
                "a Publisher, or a Deadline on a topic with a key, could refuse a write that was already "
                "accepted: use a Writer on the participant's thread");

 public:
  /// The arguments are those of a `Writer`.
  template <detail::OneOf<History, Reliability, Features...>... Settings>
  ThreadSafeWriter(ParticipantBase<Transport>& participant, std::string_view topic_name,
                   const WriterOptions& options = {}, Settings&&... settings)
      : completions_{participant.transport()},
        representation_{options.representation.value_or(detail::default_representation<Sample>)},
        writer_{participant, topic_name, options, Shared{detail::setting<History>(settings...)}, settings...},
        shared_{writer_.template feature<Shared>()} {
    shared_.open(participant.transport(), participant.dispatcher(),
                 detail::EndpointTraits<Sample, History>::max_sample_bytes(options.max_sample_bytes));
  }

  // Any thread may call the following, and `write`, `dispose` and `unregister`, whose changes the loop sends.
  // None of them allocates, or waits for more than another thread's work in memory.

  /// Returns whether the changes up to `number`, or by default all, were acknowledged as of the last poll.
  bool is_acknowledged(std::optional<SequenceNumber> number = {}) const {
    static_assert(!Reliability::Writer::retains_history,
                  "a stateless reliable writer hears no acknowledgements");
    return shared_.is_delivered(number);
  }
  /// Returns the number of matched readers, as of the last poll.
  std::size_t matched() const { return shared_.matched(); }
  /// Returns `Error::closed` once the participant has closed, and otherwise `Error::none`.
  Error error() const { return shared_.error(); }

  /// Returns the writer's GUID.
  const Guid& guid() const { return writer_.guid(); }

  // Only the participant's thread may call the following.

  /// As `Writer::status`.
  WriterStatus status() const { return writer_.status(); }

  /// As `Writer::async_wait_acknowledged`. It includes the writes of all threads.
  template <class Token>
  auto async_wait_acknowledged(Duration timeout, Token&& token) {
    shared_.copy_accepted();
    detail::WriterCore& core = writer_;
    return detail::async_wait<void>(
        completions_, core.dispatcher(), core.waiting_for_room(), timeout,
        [this, &core, start = core.ask_for_acknowledgement()] {
          return is_acknowledged() ? core.acknowledgement(start) : std::nullopt;
        },
        std::forward<Token>(token), core);
  }

  /// The same, without a time limit.
  template <class Token>
  auto async_wait_acknowledged(Token&& token) {
    return async_wait_acknowledged(infinite, std::forward<Token>(token));
  }

  /// @cond INTERNAL
  explicit operator detail::Endpoint&() { return writer_; }
  /// @endcond

  /// As `Writer::on_match`.
  template <class Function>
  void on_match(Function function) {
    writer_.on_match(std::move(function));
  }

  /// As `Writer::on_mismatch`.
  template <class Function>
  void on_mismatch(Function function) {
    writer_.on_mismatch(std::move(function));
  }

  /// As `Writer::feature`.
  template <class Feature>
  auto& feature() {
    return writer_.template feature<Feature>();
  }

 private:
  friend detail::WriteCalls<ThreadSafeWriter, Sample>;

  template <ChangeKind Kind>
  Result<SequenceNumber> submit(const Sample& sample, std::optional<Timestamp> source_timestamp) {
    const detail::SharedWriterHistory::Change change{
        Kind, instance_of(sample), source_timestamp ? source_timestamp : Transport::wall_time()};
    if constexpr (Kind == ChangeKind::alive) {
      return shared_.accept(change, Codec<Sample>::size(sample, representation_), [&](ByteSpan payload) {
        Codec<Sample>::serialize(sample, representation_, payload);
      });
    } else {
      return shared_.accept(change, Codec<Sample>::key_size(sample, representation_), [&](ByteSpan payload) {
        Codec<Sample>::serialize_key(sample, representation_, payload);
      });
    }
  }

  detail::Completions<Transport> completions_;
  Representation representation_;
  Writer<Sample, History, Reliability, Transport, Features..., Shared> writer_;
  detail::SharedWriterHistory& shared_;
};

}  // namespace rtpskit
