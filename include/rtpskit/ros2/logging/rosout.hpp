#pragma once

// Publishes the lines of a node's loggers on `/rosout`.

#include <rtpskit/ros2/logging/record.hpp>
#include <rtpskit/ros2/namespace.hpp>
#include <rtpskit/ros2/standard_types.hpp>
#include <rtpskit/ros2/time/time.hpp>
#include <rtpskit/ros2/untyped_topics.hpp>

namespace rtpskit::ros2 {

/// Publishes what a node's `Logger`s log, with `RosoutQos`. A node with default parts has one already.
///
/// With fixed storage it is one writer. Of the `Capacity`, `samples` counts the lines that are kept, and
/// `matches` subscriptions. `sample_bytes` is 256 by default, and a line is cut to fit.
template <detail::StoragePolicy Storage = Heap, class Transport = Udp>
class Rosout final : detail::LogSink {
  static constexpr std::size_t max_bytes = detail::sample_bytes_or<Storage, 256>;
  static constexpr std::uint32_t depth = Storage::is_fixed ? Storage::capacity.samples : 1000;

 public:
  /// Publishes the lines of the loggers of `owner` from now on.
  explicit Rosout(NodeBase<Transport>& owner)
      : LogSink{owner.entry()},
        publisher_{owner, "/rosout", detail::interface_from<detail::standard::Log>, audience} {}

  /// Returns why it could not be set up, with a transport that does not throw.
  Error error() const { return publisher_.error(); }

 private:
  /// The writer of a topic that every node has does not linger for its first readers. On the heap this one
  /// must, since a node that fails at its start logs why.
  static constexpr auto audience =
      Storage::is_fixed ? detail::Audience::every_node : detail::Audience::partners;

  void publish(const detail::LogRecord& record) override {
    // The encapsulation, the three numbers, and the lengths and padding of the four strings.
    constexpr std::size_t other_bytes = 4 + 16 + 4 * 8;
    std::size_t room = std::max(max_bytes, other_bytes) - other_bytes;
    const auto fitted = [&room](std::string_view text) {
      // A ROS string ends at a NUL.
      text = detail::slice(text, 0, std::min(room, detail::position_of('\0', text)));
      room -= text.size();
      return text;
    };
    const std::string_view logger = fitted(record.logger);
    const std::string_view message = fitted(record.message);
    const std::string_view file = fitted(record.where.file_name());
    const std::string_view function = fitted(record.where.function_name());
    publisher_.publish_or_log([&](detail::Output& out) {
      out.write(Time::of(record.time), static_cast<std::uint8_t>(record.severity), logger, message, file,
                function, std::uint32_t{record.where.line()});
    });
  }

  using History = KeepLast<depth, TransientLocal, detail::StandardStorage<Storage, max_bytes>>;
  detail::UntypedPublisher<Profile<History, Reliable, detail::RosoutLifespan>, Transport> publisher_;
};

}  // namespace rtpskit::ros2
