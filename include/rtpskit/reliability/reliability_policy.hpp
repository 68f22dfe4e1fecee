#pragma once

#include <concepts>
#include <rtpskit/qos/qos.hpp>
#include <rtpskit/reliability/best_effort_readers.hpp>
#include <rtpskit/reliability/best_effort_writer.hpp>
#include <rtpskit/reliability/reliable_stateless_writer.hpp>
#include <rtpskit/reliability/stateful_reader.hpp>
#include <rtpskit/reliability/stateful_writer.hpp>
#include <rtpskit/reliability/stateless_writer.hpp>

namespace rtpskit {

namespace detail {

/// An abstract machine passes, so that the compiler goes on to name the functions that it lacks.
template <class M, class Context>
concept MadeFrom = std::is_abstract_v<M> || std::constructible_from<M, Context>;

/// Its pool has `blocks_per_match` blocks of `block_size` bytes for each match.
template <class M>
concept IsWriterMachine = std::derived_from<M, WriterMachine> && MadeFrom<M, WriterContext> && requires {
  { M::block_size } -> std::convertible_to<std::size_t>;
  { M::blocks_per_match } -> std::convertible_to<std::size_t>;
};

/// Its pool has one block of `block_size` bytes for each match. If it `reorders`, it gets room to hold
/// changes.
template <class M>
concept IsReaderMachine = std::convertible_to<M&, ReaderMachine&> && MadeFrom<M, ReaderContext> && requires {
  { M::block_size } -> std::convertible_to<std::size_t>;
  { M::reorders } -> std::convertible_to<bool>;
};

}  // namespace detail

/// The protocol machines, and the reliability that they announce.
template <class R>
concept ReliabilityPolicy =
    detail::IsWriterMachine<typename R::Writer> && detail::IsReaderMachine<typename R::Reader> &&
    requires(const R policy, Qos& qos) { policy.describe(qos); };

namespace detail {

/// The policy that is these two machines.
template <class WriterSide, class ReaderSide, ReliabilityKind Kind>
struct Machines {
  using Writer = WriterSide;
  using Reader = ReaderSide;
  static constexpr void describe(Qos& qos) { qos.reliability = Kind; }
};

}  // namespace detail

/// Every sample that the writer still holds, once and in order.
struct Reliable
    : detail::Machines<detail::StatefulWriter, detail::StatefulReader, ReliabilityKind::reliable> {};

/// The same, but the writer only announces samples, and readers request them.
struct ReliablePull : detail::Machines<detail::Pulled<detail::StatefulWriter>, detail::StatefulReader,
                                       ReliabilityKind::reliable> {};

/// The writer repeats what it still holds, but does not know who has what. A reliable reader needs its state,
/// so that is the ordinary one.
struct StatelessReliable
    : detail::Machines<detail::ReliableStatelessWriter, detail::StatefulReader, ReliabilityKind::reliable> {};
struct StatelessReliablePull : detail::Machines<detail::Pulled<detail::ReliableStatelessWriter>,
                                                detail::StatefulReader, ReliabilityKind::reliable> {};

/// The samples that arrive, once and in order. Nothing is repeated.
struct BestEffort
    : detail::Machines<detail::BestEffortWriter, detail::BestEffortReader, ReliabilityKind::best_effort> {};

/// The samples that arrive, as they arrive. A writer sends one copy to each locator, not to each reader.
struct StatelessBestEffort
    : detail::Machines<detail::StatelessWriter, detail::StatelessReader, ReliabilityKind::best_effort> {};

/// The same, but a reader drops the copies and latecomers of the last `Writers` writers that it heard.
template <std::size_t Writers = 8>
struct HybridBestEffort
    : detail::Machines<detail::StatelessWriter, detail::AgeingReader<Writers>, ReliabilityKind::best_effort> {
};

/// `Reliable` or `BestEffort`, as chosen when the endpoint is made.
struct RuntimeReliability {
  ReliabilityKind kind = ReliabilityKind::reliable;

  /// Only best-effort readers match if that is what it announces, and to those it is a best-effort writer.
  using Writer = detail::StatefulWriter;

  class Reader {
   public:
    static constexpr std::size_t block_size =
        std::max(detail::StatefulReader::block_size, detail::BestEffortReader::block_size);
    static constexpr bool reorders = true;

    explicit Reader(const detail::ReaderContext& context)
        : reliable_{context}, best_effort_{context}, is_reliable_{context.reliable} {}

    operator detail::ReaderMachine&() {
      return is_reliable_ ? static_cast<detail::ReaderMachine&>(reliable_) : best_effort_;
    }

    ChangeFromWriterStatus status_of(const detail::Proxy& writer, SequenceNumber number) const {
      return is_reliable_ ? reliable_.status_of(writer, number) : ChangeFromWriterStatus::unknown;
    }

   private:
    detail::StatefulReader reliable_;
    detail::BestEffortReader best_effort_;
    bool is_reliable_;
  };

  constexpr void describe(Qos& qos) const { qos.reliability = kind; }
};

}  // namespace rtpskit
