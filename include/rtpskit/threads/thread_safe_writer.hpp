#pragma once

#include <rtpskit/endpoint/writer.hpp>
#include <rtpskit/threads/write_calls.hpp>
#include <rtpskit/threads/write_handover.hpp>

namespace rtpskit {

/// A `Writer` that any number of threads may write to. Make and destroy it on its participant's thread, while
/// no other uses it. The participant may close or end at any time.
template <class Sample, HistoryPolicy History, ReliabilityPolicy Reliability, TransportPolicy Transport,
          class... Features>
class ThreadSafeWriter
    : public detail::WriteCalls<ThreadSafeWriter<Sample, History, Reliability, Transport, Features...>,
                                Sample> {
  using Ledger = detail::WithLedger<History>;

  static_assert(detail::can_be_thread_safe<History, Transport>());
  static_assert(!detail::OneOf<Publisher, Features...> &&
                    !(detail::Keyed<Sample> && detail::OneOf<Deadline, Features...>),
                "a Publisher, or a Deadline on a topic with a key, could refuse a write that was already "
                "accepted: use a Writer on the participant's thread");

 public:
  template <detail::OneOf<History, Reliability, Features...>... Settings>
  ThreadSafeWriter(ParticipantBase<Transport>& participant, std::string_view topic_name,
                   const WriterOptions& options = {}, Settings&&... settings)
      : completions_{participant.transport()},
        representation_{options.representation.value_or(detail::default_representation<Sample>)},
        writer_{participant, topic_name, options, Ledger{detail::setting<History>(settings...)}, settings...},
        handover_{writer_.template feature<Ledger>()} {
    handover_.open(participant.transport(), participant.dispatcher(),
                   detail::EndpointTraits<Sample, History>::max_sample_bytes(options.max_sample_bytes));
  }

  // From any thread, like `write` and the ends of instances, whose changes the loop sends. None of them
  // allocates, or waits for more than another thread's work in memory.

  /// These three are as the loop last left them.
  bool is_acknowledged(std::optional<SequenceNumber> number = {}) const {
    static_assert(!Reliability::Writer::retains_history,
                  "a stateless reliable writer hears no acknowledgements");
    return handover_.is_delivered(number);
  }
  std::size_t matched() const { return handover_.matched(); }
  Error error() const { return handover_.error(); }

  const Guid& guid() const { return writer_.guid(); }

  // From the participant's thread, as for a `Writer`.

  WriterStatus status() const { return writer_.status(); }

  template <class Token>
  auto async_wait_acknowledged(Duration timeout, Token&& token) {
    handover_.copy_accepted();
    detail::WriterCore& core = writer_;
    return detail::async_wait<void>(
        completions_, core.dispatcher(), core.waiting_for_room(), timeout,
        [this, &core, start = core.ask_for_acknowledgement()] {
          return is_acknowledged() ? core.acknowledgement(start) : std::nullopt;
        },
        std::forward<Token>(token), core);
  }

  template <class Token>
  auto async_wait_acknowledged(Token&& token) {
    return async_wait_acknowledged(infinite, std::forward<Token>(token));
  }

  explicit operator detail::Endpoint&() { return writer_; }

  template <class Function>
  void on_match(Function function) {
    writer_.on_match(std::move(function));
  }

  template <class Function>
  void on_mismatch(Function function) {
    writer_.on_mismatch(std::move(function));
  }

  template <class Feature>
  auto& feature() {
    return writer_.template feature<Feature>();
  }

 private:
  friend detail::WriteCalls<ThreadSafeWriter, Sample>;

  template <ChangeKind Kind>
  Result<SequenceNumber> submit(const Sample& sample, std::optional<Timestamp> source_timestamp) {
    const detail::WriteHandover::Change change{Kind, instance_of(sample),
                                               source_timestamp ? source_timestamp : Transport::wall_time()};
    if constexpr (Kind == ChangeKind::alive) {
      return handover_.accept(change, Codec<Sample>::size(sample, representation_), [&](ByteSpan payload) {
        Codec<Sample>::serialize(sample, representation_, payload);
      });
    } else {
      return handover_.accept(
          change, Codec<Sample>::key_size(sample, representation_),
          [&](ByteSpan payload) { Codec<Sample>::serialize_key(sample, representation_, payload); });
    }
  }

  detail::Completions<Transport> completions_;
  Representation representation_;
  Writer<Sample, History, Reliability, Transport, Features..., Ledger> writer_;
  detail::WriteHandover& handover_;
};

}  // namespace rtpskit
