#pragma once

// The write calls of all writers that threads share.

#include <rtpskit/cdr/codec.hpp>
#include <rtpskit/core/change.hpp>

namespace rtpskit::detail {

/// Gives `Derived` the write calls of `Writer`. Each goes to `Derived::submit<kind>(sample,
/// source_timestamp)`.
template <class Derived, class Sample>
class WriteCalls {
 public:
  /// As `Writer::write`, from any thread.
  Result<SequenceNumber> write(const Sample& sample, std::optional<Timestamp> source_timestamp = {}) {
    return pass_on<ChangeKind::alive>(sample, source_timestamp);
  }

  /// As `Writer::dispose`, from any thread.
  Result<SequenceNumber> dispose(const Sample& key, std::optional<Timestamp> source_timestamp = {}) {
    return pass_on<ChangeKind::disposed>(key, source_timestamp);
  }

  /// As `Writer::unregister`, from any thread.
  Result<SequenceNumber> unregister(const Sample& key, std::optional<Timestamp> source_timestamp = {}) {
    return pass_on<ChangeKind::unregistered>(key, source_timestamp);
  }

  /// As `Writer::dispose_and_unregister`, from any thread.
  Result<SequenceNumber> dispose_and_unregister(const Sample& key,
                                                std::optional<Timestamp> source_timestamp = {}) {
    return pass_on<ChangeKind::disposed_and_unregistered>(key, source_timestamp);
  }

 private:
  template <ChangeKind Kind>
  Result<SequenceNumber> pass_on(const Sample& sample, std::optional<Timestamp> source_timestamp) {
    static_assert(Kind == ChangeKind::alive || Keyed<Sample>,
                  "only a topic with a key has instances: give Topic<Sample> a key");
    return static_cast<Derived&>(*this).template submit<Kind>(sample, source_timestamp);
  }
};

/// Calls the function of `writer` that makes a change of that `Kind`.
template <ChangeKind Kind, class AnyWriter, class Sample>
Result<SequenceNumber> submit_to(AnyWriter& writer, const Sample& sample,
                                 std::optional<Timestamp> timestamp) {
  if constexpr (Kind == ChangeKind::alive) {
    return writer.write(sample, timestamp);
  } else if constexpr (Kind == ChangeKind::disposed) {
    return writer.dispose(sample, timestamp);
  } else if constexpr (Kind == ChangeKind::unregistered) {
    return writer.unregister(sample, timestamp);
  } else {
    return writer.dispose_and_unregister(sample, timestamp);
  }
}

}  // namespace rtpskit::detail
