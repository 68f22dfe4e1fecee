#pragma once

// `Writer`, the DataWriter of DDS. It is a thin, typed handle that serializes. `WriterBody` owns the storage
// and the machine, and `WriterCore` does the rest, once for all types.

#include <rtpskit/dispatch/participant_base.hpp>
#include <rtpskit/endpoint/writer_body.hpp>
#include <rtpskit/loans/writer_loan.hpp>
#include <vector>

namespace rtpskit {

/// Publishes samples of one topic. It is announced when made and withdrawn when destroyed, and like its
/// participant is used from one thread. On a host, it first lingers until its reliable readers have
/// everything.
template <class Sample, HistoryPolicy History, ReliabilityPolicy Reliability, TransportPolicy Transport,
          class... Features>
class Writer final {
  using Traits = detail::EndpointTraits<Sample, History>;
  static constexpr bool may_allocate = !Traits::Storage::is_fixed;
  static constexpr bool hears_acknowledgements = !Reliability::Writer::retains_history;

  static_assert(Traits::sample_bytes + detail::datagram_overhead <= Transport::max_datagram_size ||
                    detail::OneOf<Fragmentation, Features...>,
                "this writer's largest sample does not fit one datagram: add the Fragmentation feature, or "
                "lower Capacity::sample_bytes");
  static constexpr bool has_flow_control = detail::OneOf<FlowControl, Features...>;
  static constexpr bool has_fixed_window = detail::OneOf<FixedWindow, Features...>;
  static_assert(
      !(has_flow_control || has_fixed_window) ||
          std::derived_from<typename Reliability::Writer, detail::StatefulWriter>,
      "FlowControl and FixedWindow need acknowledgements: use Reliable or ReliablePull, or leave them out");
  static_assert(!(has_flow_control && has_fixed_window),
                "FixedWindow takes the place of FlowControl: leave one of them out");
  static_assert(Traits::samples > 0, "a writer needs a history that keeps samples: use KeepLast or KeepAll");
  static_assert(detail::fixed_qos<History>().durability <= DurabilityKind::transient_local,
                "a writer cannot offer Transient or Persistent, since nothing stores its samples beyond its "
                "life: use TransientLocal");
  static_assert(hears_acknowledgements || detail::fixed_qos<History>().history != HistoryKind::keep_all,
                "a stateless reliable writer never learns that a sample has arrived, so it cannot keep all: "
                "use KeepLast, or Reliable");

 public:
  /// The type of its options.
  using Options = WriterOptions;

  /// What its participant runs.
  using Body = detail::WriterBody<Sample, History, Reliability, Features...>;

  /// `settings` are values of any of its policies and features, in any order. The others get their defaults.
  template <detail::OneOf<History, Reliability, Features...>... Settings>
  Writer(ParticipantBase<Transport>& participant, std::string_view topic_name,
         const WriterOptions& options = {}, Settings&&... settings)
      : completions_{participant.transport()}, body_{participant, topic_name, options, settings...} {}

  Writer(const Writer&) = delete;
  Writer& operator=(const Writer&) = delete;
  ~Writer() = default;

  /// Serializes the sample into the history, sends it, and returns its number. It runs no callback. Outside
  /// the loop it may wait for the link or for room, for up to `max_blocking_time`. After an error, such as
  /// `history_full`, nothing has changed. The timestamp defaults to the wall clock.
  Result<SequenceNumber> write(const Sample& sample, detail::TimestampArgument source_timestamp = {}) {
    Body& body = core();
    const auto change =
        body.reserve(ChangeKind::alive, detail::has_writer_instances ? instance_of(sample) : KeyHash{},
                     Codec<Sample>::size(sample, body.representation), &sample);
    if (!change) return change.error();
    Codec<Sample>::serialize(sample, body.representation, (*change)->payload());
    return body.commit(**change, &sample, detail::timestamp_in(source_timestamp));
  }

  /// Lends room for a plain sample, to be filled in place and given to `publish`. Its fields are zero, or
  /// what an earlier loan of this writer has left there.
  Result<WriterLoan<Sample>> loan() {
    static_assert(detail::is_hosted && may_allocate,
                  "a writer's loans need a host, and Heap storage: use write");
    return detail::LoanAccess::lend<Sample>(core(), body_->representation);
  }

  /// Lends room for a sample whose sequence `Member` has `count` elements, which are to be filled in place.
  /// `rest` gives the other fields, which can still be changed until `publish`.
  template <auto Member>
  Result<WriterLoan<Sample, Member>> loan(std::size_t count, Sample rest = {}) {
    static_assert(detail::is_hosted && may_allocate,
                  "a writer's loans need a host, and Heap storage: use write");
    return detail::LoanAccess::lend<Member>(core(), body_->representation, std::move(rest), count);
  }

  /// As `write`, for a loan, whose bytes become the change's. The loan is then empty, and what pointed into
  /// it must not be used. After an error it is unchanged, and can be published again.
  template <auto... Member>
  Result<SequenceNumber> publish(WriterLoan<Sample, Member...>& loaned,
                                 detail::TimestampArgument source_timestamp = {}) {
    return detail::LoanAccess::publish<detail::HasHistoryRules<History, Sample>>(
        loaned, core(), body_->representation, detail::timestamp_in(source_timestamp));
  }

  /// Tells readers that the instance with this key no longer exists. Only the key fields matter.
  Result<SequenceNumber> dispose(const Sample& key, detail::TimestampArgument source_timestamp = {}) {
    return end_instance(key, ChangeKind::disposed, source_timestamp);
  }

  /// Tells readers that this writer is done with the instance, and forgets it once they know.
  Result<SequenceNumber> unregister(const Sample& key, detail::TimestampArgument source_timestamp = {}) {
    return end_instance(key, ChangeKind::unregistered, source_timestamp);
  }

  /// Does both in one change.
  Result<SequenceNumber> dispose_and_unregister(const Sample& key,
                                                detail::TimestampArgument source_timestamp = {}) {
    return end_instance(key, ChangeKind::disposed_and_unregistered, source_timestamp);
  }

  /// Writes as soon as there is room, and completes with `Result<SequenceNumber>`. Waiting writes keep their
  /// order. What the sample's views point to is copied before this returns.
  template <class Token>
  auto async_write(Sample sample, Token&& token) {
    RTPSKIT_REQUIRE(async_calls, Token);
    return (*completions_)
        ->template async_retry<SequenceNumber>(body_->waiting_for_room(), attempt_to_write(std::move(sample)),
                                               std::forward<Token>(token));
  }

  /// Whether every matched reader has that change and all before it, by default every change: reliable
  /// readers have acknowledged it, and it was sent to the others. Linear in the readers.
  bool is_acknowledged(std::optional<SequenceNumber> number = {}) const {
    static_assert(hears_acknowledgements, "a stateless reliable writer hears no acknowledgements");
    return body_->is_delivered(number.value_or(last()));
  }

  /// Completes with `Result<>` once everything is acknowledged, waiting writes included, or with `timed_out`.
  /// It gives `reader_left`, `no_reader` or `samples_replaced` if a sample has missed a reader.
  template <class Token>
  auto async_wait_acknowledged(Duration timeout, Token&& token) {
    RTPSKIT_REQUIRE(async_calls, Token);
    static_assert(hears_acknowledgements, "a stateless reliable writer hears no acknowledgements");
    Body& body = core();
    return detail::async_wait<void>(
        *completions_, body.dispatcher(), body.waiting_for_room(), timeout,
        [&body, start = body.ask_for_acknowledgement()] {
          return body.waiting_for_room().empty() ? body.acknowledgement(start) : std::nullopt;
        },
        std::forward<Token>(token), body);
  }

  /// The same, without a time limit.
  template <class Token>
  auto async_wait_acknowledged(Token&& token) {
    return async_wait_acknowledged(infinite, std::forward<Token>(token));
  }

  /// The same, but it blocks. Like `wait_matched`, it runs the protocol meanwhile, but no callback.
  Result<> wait_acknowledged(Duration timeout) {
    static_assert(hears_acknowledgements, "a stateless reliable writer hears no acknowledgements");
    return body_->wait_acknowledged(timeout);
  }

  /// Blocks until it has that many readers.
  Result<> wait_matched(Duration timeout, std::size_t count = 1) {
    return body_->wait_matched(timeout, count);
  }

  /// Empty unless that reader is matched.
  std::optional<ChangeForReaderStatus> status_for(const Guid& reader, SequenceNumber number) const {
    static_assert(
        requires(const detail::Proxy& proxy) { body_->protocol.status_of(proxy, number, Instant{}); },
        "only a stateful writer knows what each reader has");
    detail::Dispatcher* dispatcher = body_->dispatcher();
    const detail::Proxy* proxy = dispatcher != nullptr ? dispatcher->router().find(core(), reader) : nullptr;
    if (proxy == nullptr) return std::nullopt;
    return body_->protocol.status_of(*proxy, number, dispatcher->now());
  }

  /// `function(const MatchEvent&)`. A reliable reader counts once it has answered, so whatever is written
  /// from then on reaches it.
  template <class Function>
  void on_match(Function function) {
    RTPSKIT_REQUIRE(status_callbacks, Function);
    body_->match_callback().template assign<may_allocate>(std::move(function));
  }

  /// `function(const Mismatch&)`, once for each reader that is kept away by its type or QoS.
  template <class Function>
  void on_mismatch(Function function) {
    RTPSKIT_REQUIRE(status_callbacks, Function);
    body_->mismatch_callback().template assign<may_allocate>(std::move(function));
  }

  /// Returns the part of one of its features, through which that feature's own calls are made.
  template <class Feature>
  auto& feature() {
    return body_->features.template get<Feature>();
  }

  // `Endpoint` and `WriterCore` describe these.
  /// Returns the writer's GUID.
  const Guid& guid() const { return body_->guid(); }
  /// Returns why it could not be set up, `Error::closed` once its participant has closed, or `Error::none`.
  Error error() const { return body_->error(); }
  /// Returns the number of matched readers.
  std::size_t matched() const { return body_->matched(); }
  /// Returns what the writer announces. The names are borrowed from it.
  EndpointData description() const { return body_->description(); }
  /// Returns the writer's counters.
  WriterStatus status() const { return body_->status(); }
  /// Returns how many changes the history holds.
  std::size_t size() const { return body_->size(); }
  /// Returns the lowest number in the history, or `last() + 1` if that is empty.
  SequenceNumber first() const { return body_->first(); }
  /// Returns the highest number that was written, which may have left the history.
  SequenceNumber last() const { return body_->last(); }
  /// Returns that change, or null unless the history holds it. It is valid until the next call on this
  /// writer, or the next poll.
  const detail::CacheChange* get_change(SequenceNumber number) const { return body_->get_change(number); }
  /// Removes a change, for which readers that lack it get a GAP. Returns false unless the history held it.
  bool remove_change(SequenceNumber number) { return body_->remove_change(number); }

  /// @cond INTERNAL
  std::string log_prefix() const { return body_->log_prefix(); }
  template <class MakeText>
  void log_count(LogLevel level, std::uint64_t before, std::uint64_t after, MakeText make_text) const {
    body_->log_count(level, before, after, make_text);
  }

  /// For calls that take any endpoint, or any writer.
  operator detail::WriterCore&() { return core(); }
  operator const detail::WriterCore&() const { return core(); }
  /// @endcond

 private:
  friend auto& machine_of(const Writer& writer) { return writer.body_->protocol; }

  Body& core() const { return *body_.operator->(); }

  Result<SequenceNumber> end_instance(const Sample& key, ChangeKind kind,
                                      detail::TimestampArgument source_timestamp) {
    static_assert(detail::Keyed<Sample>, "only a topic with a key has instances: give Topic<Sample> a key");
    const auto change =
        body_->reserve(kind, instance_of(key), Codec<Sample>::key_size(key, body_->representation));
    if (!change) return change.error();
    Codec<Sample>::serialize_key(key, body_->representation, (*change)->payload());
    return body_->commit(**change, nullptr, detail::timestamp_in(source_timestamp));
  }

  auto attempt_to_write(Sample&& sample) {
    return [this, sample = std::move(sample)] { return body_->attempt([&] { return write(sample); }); };
  }

  /// The caller may reuse the memory behind the sample's views, so they are made to point into a serialized
  /// copy.
  auto attempt_to_write(Sample&& sample)
    requires BorrowsPayload<Sample>
  {
    const Result<std::size_t> size = Codec<Sample>::size(sample, body_->representation);
    std::vector<std::uint8_t> payload(size ? *size : 0);
    if (size) Codec<Sample>::serialize(sample, body_->representation, payload);
    return
        [this, sample = std::move(sample), payload = std::move(payload), refusal = size.error()]() mutable {
          return body_->attempt([&]() -> Result<SequenceNumber> {
            const Error error =
                refusal != Error::none ? refusal : Codec<Sample>::deserialize(payload, sample).error();
            return error != Error::none ? error : write(sample);
          });
        };
  }

  [[no_unique_address]] detail::OnlyWith<Capability::async_calls, detail::Completions<Transport>>
      completions_;
  detail::WriterBodyHolder<Body> body_;
};

}  // namespace rtpskit
