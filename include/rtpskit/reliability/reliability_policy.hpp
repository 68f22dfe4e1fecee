#pragma once

#include <concepts>
#include <rtpskit/qos/qos.hpp>
#include <rtpskit/reliability/best_effort_readers.hpp>
#include <rtpskit/reliability/best_effort_writer.hpp>
#include <rtpskit/reliability/reliable_reader.hpp>
#include <rtpskit/reliability/reliable_writer.hpp>
#include <rtpskit/reliability/stateless_writer.hpp>

namespace rtpskit {

/// Its pool has `blocks_per_match` blocks of `block_size` bytes for each match.
template <class M>
concept IsWriterMachine =
    std::derived_from<M, WriterMachine> && std::constructible_from<M, WriterContext> && requires {
      { M::block_size } -> std::convertible_to<std::size_t>;
      { M::blocks_per_match } -> std::convertible_to<std::size_t>;
    };

/// Its pool has one block of `block_size` bytes for each match. If it `reorders`, it gets room to hold
/// changes.
template <class M>
concept IsReaderMachine =
    std::derived_from<M, ReaderMachine> && std::constructible_from<M, ReaderContext> && requires {
      { M::block_size } -> std::convertible_to<std::size_t>;
      { M::reorders } -> std::convertible_to<bool>;
    };

/// The protocol machines, and the reliability that they announce.
template <class R>
concept ReliabilityPolicy = IsWriterMachine<typename R::Writer> && IsReaderMachine<typename R::Reader> &&
                            requires(Qos& qos) { R::describe(qos); };

/// Every sample that the writer still holds, once and in order.
struct Reliable {
  using Writer = ReliableWriter;
  using Reader = ReliableReader;
  static constexpr void describe(Qos& qos) { qos.reliability = ReliabilityKind::reliable; }
};

/// The samples that arrive, once and in order. Nothing is repeated.
struct BestEffort {
  using Writer = BestEffortWriter;
  using Reader = BestEffortReader;
  static constexpr void describe(Qos& qos) { qos.reliability = ReliabilityKind::best_effort; }
};

/// The samples that arrive, as they arrive. A writer sends one copy to each locator, not to each reader.
struct StatelessBestEffort {
  using Writer = StatelessWriter;
  using Reader = StatelessReader;
  static constexpr void describe(Qos& qos) { qos.reliability = ReliabilityKind::best_effort; }
};

}  // namespace rtpskit
