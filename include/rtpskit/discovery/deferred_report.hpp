#pragma once

#include <rtpskit/cdr/codec.hpp>
#include <rtpskit/core/callback.hpp>
#include <rtpskit/dispatch/work_queue.hpp>
#include <vector>

// Discovery goes on inside a call of the user's, such as `wait_matched`, where no callback may run.

namespace rtpskit::detail {

/// Has the next poll call `report` with a copy of an announcement, which only borrows its names. Only on a
/// host.
template <class Data, class Report>
void defer_report(WorkQueue& work_queue, const Data& data, Report report) {
  std::vector<std::uint8_t> bytes(*Codec<Data>::size(data, {}));
  Codec<Data>::serialize(data, {}, bytes);
  work_queue.defer_discovery_report([bytes = std::move(bytes), report] {
    Data copy;
    if (Codec<Data>::deserialize(bytes, copy)) report(copy);
  });
}

/// Tells one of the participant's callbacks: at once if that is allowed, and otherwise in the next poll.
template <class Data>
void report_discovery(WorkQueue& work_queue, Callback<const Data&>& callback, const Data& data) {
  if (work_queue.may_report_discovery()) return callback(data);
  if constexpr (is_hosted) {
    if (callback) defer_report(work_queue, data, [&callback](const Data& copy) { callback(copy); });
  }
}

}  // namespace rtpskit::detail
