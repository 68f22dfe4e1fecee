#pragma once

// A `Publisher` and a `Subscription` behind the lock of a threaded participant.

#include <rtpskit/ros2/threaded/node.hpp>
#include <rtpskit/ros2/topics.hpp>
#include <rtpskit/threads/threaded_reader.hpp>
#include <rtpskit/threads/threaded_writer.hpp>

namespace rtpskit::ros2 {

/// A `Publisher` of a `ThreadedNode`. It has every call of a `ThreadedWriter`.
template <class Message, class Qos = DefaultQos<>>
class ThreadedPublisher final
    : public rtpskit::detail::BasicThreadedWriter<Message, Publisher<Message, Qos, detail::ThreadedUdp>> {
 public:
  /// `settings` are values of the profile's policies and features.
  template <class... Settings>
  ThreadedPublisher(ThreadedNode& node, std::string_view name, const WriterOptions& options = {},
                    Settings&&... settings)
      : ThreadedPublisher::BasicThreadedWriter{node.runtime()} {
    const typename ThreadedPublisher::Call call{*this};
    call->open(node.plain(), name, options, settings...);
  }

  /// As `write`.
  Result<SequenceNumber> publish(const Message& message) { return this->write(message); }
};

/// A `Subscription` of a `ThreadedNode`. It has every call of a `ThreadedReader`.
template <class Message, class Qos = DefaultQos<>>
class ThreadedSubscription;

/// The members of a `ThreadedSubscription`, which include every call of a `ThreadedReader`.
template <class Message, class History, class... Policies>
class ThreadedSubscription<Message, Profile<History, Policies...>> final
    : public rtpskit::detail::BasicThreadedReader<
          Message, Subscription<Message,
                                Profile<rtpskit::detail::WithBacklog<History>, Policies...,
                                        rtpskit::detail::Notification>,
                                detail::ThreadedUdp>> {
 public:
  /// `settings` are values of the profile's policies and features.
  template <rtpskit::detail::OneOf<History, Policies...>... Settings>
  ThreadedSubscription(ThreadedNode& node, std::string_view name, const ReaderOptions& options = {},
                       Settings&&... settings)
      : ThreadedSubscription::BasicThreadedReader{node.runtime()} {
    const typename ThreadedSubscription::Call call{*this};
    call->template open_with<History>(std::tie(node.plain(), name, options), settings...);
  }

  /// As `on_sample`.
  template <class Function>
  void on_message(Function function) {
    this->on_sample(std::move(function));
  }
};

}  // namespace rtpskit::ros2
