#pragma once

// The lines of the log that tell why a reader did not show a sample, and what to change.

#include <rtpskit/dispatch/endpoint.hpp>
#include <rtpskit/reliability/reader_machine.hpp>

namespace rtpskit::detail {

/// What a reader says about the samples that it does not show: the first of each cause, and each tenfold.
class ReaderLog {
 public:
  /// A reader that is best-effort or keeps the last samples has agreed to miss some, so it warns only once.
  void lost(const Endpoint& reader, LossCause cause, std::uint64_t samples, bool keeps_all) {
    std::uint64_t& count = lost_[static_cast<std::size_t>(cause)];
    const std::uint64_t before = std::exchange(count, count + samples);
    const bool is_intended =
        cause == LossCause::best_effort || (cause == LossCause::gone_at_writer && !keeps_all);
    reader.log_count(is_intended && before > 0 ? LogLevel::info : LogLevel::warning, before, count,
                     [&] { return std::string{"sample(s) lost "} + explanation(cause); });
  }

  /// `error` is the decoder's, or `none` for an inline QoS that is not understood.
  void malformed(const Endpoint& reader, std::uint32_t count, Error error) {
    const std::uint64_t bit = std::uint64_t{1} << (static_cast<unsigned>(error) % 64U);
    const bool is_new_cause = (std::exchange(decoding_errors_, decoding_errors_ | bit) & bit) == 0;
    reader.log_count(LogLevel::warning, is_new_cause ? 0 : count - 1, count, [&]() -> std::string {
      if (error == Error::none)
        return "sample(s) rejected: the writer uses an inline QoS that is unknown here";
      return "sample(s) rejected as not of type \"" + printable(reader.description().type_name) +
             "\": " + message(error) + "; give both ends the same fields, bounds and extensibility";
    });
  }

  static void too_large(const Endpoint& reader, std::uint32_t count, std::size_t limit, bool reassembles) {
    reader.log_count(LogLevel::warning, count - 1, count, [&] {
      return "sample(s) rejected as larger than " + std::to_string(limit) +
             (reassembles ? " bytes, or cut into too many fragments: raise"
                          : " bytes, or fragmented: add Fragmentation, or raise") +
             " max_sample_bytes or Capacity::sample_bytes";
    });
  }

  static void no_room(const Endpoint& reader, std::uint32_t count, Error error) {
    reader.log_count(LogLevel::warning, count - 1, count, [&] {
      return error == Error::too_many_instances ? "sample(s) rejected for lack of room for their keys: "
                                                  "unregister or dispose old ones, or raise "
                                                  "max_instances or Capacity::instances"
                                                : "sample(s) rejected for lack of room: take sooner, set "
                                                  "on_sample, or raise the history's limits";
    });
  }

  static void untracked(const Endpoint& reader) {
    reader.log_count(LogLevel::warning, 0, 1, [] {
      return "or more instances have no room, so on_instance_end is not told when their writers leave: raise "
             "max_instances or Capacity::instances";
    });
  }

  void replaced(const Endpoint& reader, std::uint64_t count) {
    if (count < next_replaced_) return;
    while (next_replaced_ <= count) next_replaced_ *= 10;
    reader.log_count(LogLevel::info, 0, count,
                     [] { return "sample(s) replaced before they were taken: take sooner, or keep more"; });
  }

  static void forgotten(const Endpoint& reader, std::uint32_t before, std::uint32_t count) {
    reader.log_count(LogLevel::info, before, count, [] {
      return "idle instance(s) forgotten to make room for new keys: unregister old ones, or set "
             "max_instances";
    });
  }

 private:
  static const char* explanation(LossCause cause) {
    switch (cause) {
      case LossCause::best_effort:
        return "on the way, and best effort retransmits nothing: use Reliable if each one matters";
      case LossCause::gone_at_writer:
        return "because their writer no longer had them: give it a longer history if each one matters";
      case LossCause::writer_left:
        return "because their writer left before it had retransmitted them: let it wait for acknowledgement";
      case LossCause::incomplete_set:
        break;
    }
    return "with a coherent set that was not whole or did not fit: keep all at both ends, with room for a "
           "set";
  }

  std::array<std::uint64_t, 4> lost_{};
  /// One bit for each error that has been logged.
  std::uint64_t decoding_errors_ = 0;
  std::uint64_t next_replaced_ = 1;
};

/// Takes the place of `ReaderLog` in firmware.
struct NoReaderLog {
  void lost(const auto&... /*arguments*/) {}
  void malformed(const auto&... /*arguments*/) {}
  void replaced(const auto&... /*arguments*/) {}
  static void untracked(const auto&... /*arguments*/) {}
  static void too_large(const auto&... /*arguments*/) {}
  static void no_room(const auto&... /*arguments*/) {}
  static void forgotten(const auto&... /*arguments*/) {}
};

}  // namespace rtpskit::detail
