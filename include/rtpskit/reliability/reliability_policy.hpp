#pragma once

// The reliability policies. Each names the machine that a writer runs, the one that a reader runs, and the
// RELIABILITY QoS that they announce.

#include <concepts>
#include <rtpskit/qos/qos.hpp>
#include <rtpskit/reliability/best_effort_reader.hpp>
#include <rtpskit/reliability/best_effort_writer.hpp>
#include <rtpskit/reliability/reliable_stateless_writer.hpp>
#include <rtpskit/reliability/stateful_reader.hpp>
#include <rtpskit/reliability/stateful_writer.hpp>
#include <rtpskit/reliability/stateless_reader.hpp>
#include <rtpskit/reliability/stateless_writer.hpp>

namespace rtpskit {
namespace detail {

/// An abstract machine passes, so that the compiler goes on to name the functions that it lacks.
template <class M, class Context>
concept MadeFrom = std::is_abstract_v<M> || std::constructible_from<M, Context>;

/// The machine's pool has `blocks_per_match` blocks of `block_size` bytes for each match.
template <class M>
concept IsWriterMachine = std::derived_from<M, WriterMachine> && MadeFrom<M, WriterContext> && requires {
  { M::block_size } -> std::convertible_to<std::size_t>;
  { M::blocks_per_match } -> std::convertible_to<std::size_t>;
};

/// The machine's pool has one block of `block_size` bytes for each match. If it `reorders`, it gets room to
/// hold changes.
template <class M>
concept IsReaderMachine = std::convertible_to<M&, ReaderMachine&> && MadeFrom<M, ReaderContext> && requires {
  { M::block_size } -> std::convertible_to<std::size_t>;
  { M::reorders } -> std::convertible_to<bool>;
};

/// The policy that is these two machines.
template <class WriterSide, class ReaderSide, ReliabilityKind Kind, bool PushMode = true>
struct Machines {
  /// The machine that a writer runs.
  using Writer = WriterSide;
  /// The machine that a reader runs.
  using Reader = ReaderSide;
  /// False if a writer only announces new changes, for its readers to request.
  static constexpr bool push_mode = PushMode;
  /// Sets the reliability that is announced.
  static constexpr void describe(Qos& qos) { qos.reliability = Kind; }
};

template <class Reliability>
inline constexpr bool is_push_mode = !requires { requires !Reliability::push_mode; };

/// Holds both readers of `RuntimeReliability`, and stands for the one that is chosen.
class EitherReader {
 public:
  static constexpr std::size_t block_size =
      std::max(StatefulReader::block_size, BestEffortReader::block_size);
  static constexpr bool reorders = true;

  explicit EitherReader(const ReaderContext& context)
      : reliable_{context}, best_effort_{context}, is_reliable_{context.reliable} {}

  operator ReaderMachine&() { return is_reliable_ ? static_cast<ReaderMachine&>(reliable_) : best_effort_; }

  ChangeFromWriterStatus status_of(const Proxy& writer, SequenceNumber number) const {
    return is_reliable_ ? reliable_.status_of(writer, number) : ChangeFromWriterStatus::unknown;
  }

 private:
  StatefulReader reliable_;
  BestEffortReader best_effort_;
  bool is_reliable_;
};

}  // namespace detail

/// A writer's machine, a reader's machine, and the reliability that they announce.
template <class R>
concept ReliabilityPolicy =
    detail::IsWriterMachine<typename R::Writer> && detail::IsReaderMachine<typename R::Reader> &&
    requires(const R policy, Qos& qos) { policy.describe(qos); };

/// A reader gets every sample that the writer still holds, once and in order.
struct Reliable
    : detail::Machines<detail::StatefulWriter, detail::StatefulReader, ReliabilityKind::reliable> {};

/// As `Reliable`, but the writer only announces samples, and readers request them.
struct ReliablePull
    : detail::Machines<detail::StatefulWriter, detail::StatefulReader, ReliabilityKind::reliable, false> {};

/// The writer retransmits what it still holds, but does not know who has what. A reliable reader needs its
/// state, so the reader is that of `Reliable`.
struct StatelessReliable
    : detail::Machines<detail::ReliableStatelessWriter, detail::StatefulReader, ReliabilityKind::reliable> {};

/// As `StatelessReliable`, but the writer only announces samples, and readers request them.
struct StatelessReliablePull : detail::Machines<detail::ReliableStatelessWriter, detail::StatefulReader,
                                                ReliabilityKind::reliable, false> {};

/// A reader gets the samples that arrive, once and in order. Nothing is retransmitted.
struct BestEffort
    : detail::Machines<detail::BestEffortWriter, detail::BestEffortReader, ReliabilityKind::best_effort> {};

/// A reader gets the samples that arrive, as they arrive. A writer sends one copy to each locator, not to
/// each reader.
struct StatelessBestEffort
    : detail::Machines<detail::StatelessWriter, detail::StatelessReader, ReliabilityKind::best_effort> {};

/// As `StatelessBestEffort`, but a reader drops the duplicates and late samples of the last `Writers` writers
/// that it has heard.
template <std::size_t Writers = 8>
struct HybridBestEffort
    : detail::Machines<detail::StatelessWriter, detail::HybridReader<Writers>, ReliabilityKind::best_effort> {
};

/// `Reliable` or `BestEffort`, as chosen when the endpoint is made.
struct RuntimeReliability {
  /// Which of the two it is.
  ReliabilityKind kind = ReliabilityKind::reliable;

  /// @cond INTERNAL
  /// If it announces best effort, only best-effort readers match, and to those it is a best-effort writer.
  using Writer = detail::StatefulWriter;
  using Reader = detail::EitherReader;
  constexpr void describe(Qos& qos) const { qos.reliability = kind; }
  /// @endcond
};

}  // namespace rtpskit
