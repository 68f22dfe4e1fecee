#pragma once

#include <rtpskit/endpoint/reader.hpp>
#include <rtpskit/ros2/context.hpp>
#include <rtpskit/ros2/namespace.hpp>
#include <rtpskit/ros2/profiles.hpp>

namespace rtpskit::ros2 {

namespace detail {

/// A `Writer` or `Reader` under a ROS name.
template <template <class...> class Role, class Options, class Message, class Qos, class Transport>
class TopicEndpoint;

template <template <class...> class Role, class Options, class Message, class... Policies, class Transport>
class TopicEndpoint<Role, Options, Message, Profile<Policies...>, Transport> {
 public:
  /// `settings` are values of the profile's policies and features.
  template <rtpskit::detail::OneOf<Policies...>... Settings>
  TopicEndpoint(Node<Transport>& node, std::string_view name, const Options& options = {},
                Settings&&... settings)
      : TopicEndpoint{Placement{node.entry(), name, Channel::topic}, node, options, settings...} {}

  /// Why it could not be set up, with a transport that does not throw.
  Error error() const { return endpoint_.error(); }
  std::size_t matched() const { return endpoint_.matched(); }

  /// `function(const MatchEvent&)`.
  template <class Function>
  void on_match(Function function) {
    endpoint_.on_match(std::move(function));
  }

  /// The `Writer` or `Reader`, for all else.
  auto& dds() { return endpoint_; }

 private:
  template <class... Settings>
  TopicEndpoint(Placement&& place, Node<Transport>& node, const Options& options, Settings&... settings)
      : endpoint_{node.participant(), place.topic, options,
                  place.announcing(hash_entry_for<Message>(node.entry())), settings...} {}

  typename Role<Message, Transport, Policies...>::type endpoint_;
};

template <class Message, class Transport, class History, class Reliability, class... Features>
struct Writing
    : std::type_identity<Writer<Message, History, Reliability, Transport, Membership, Features...>> {};

template <class Message, class Transport, class History, class Reliability, class... Features>
struct Reading
    : std::type_identity<Reader<Message, History, Reliability, Transport, Membership, Features...>> {};

}  // namespace detail

template <class Message, class Qos = DefaultQos<>, class Transport = Udp>
class Publisher final
    : public detail::TopicEndpoint<detail::Writing, WriterOptions, Message, Qos, Transport> {
 public:
  using Publisher::TopicEndpoint::TopicEndpoint;

  /// As `Writer::write`.
  Result<SequenceNumber> publish(const Message& message) { return this->dds().write(message); }

  /// These block, as those of `Writer` do.
  Result<> wait_matched(Duration timeout, std::size_t count = 1) {
    return this->dds().wait_matched(timeout, count);
  }
  Result<> wait_acknowledged(Duration timeout) { return this->dds().wait_acknowledged(timeout); }
};

template <class Message, class Qos = DefaultQos<>, class Transport = Udp>
class Subscription final
    : public detail::TopicEndpoint<detail::Reading, ReaderOptions, Message, Qos, Transport> {
 public:
  using Subscription::TopicEndpoint::TopicEndpoint;

  /// `function(const Message&)`, or `function(const Message&, const SampleInfo&)`.
  template <class Function>
  void on_message(Function function) {
    if constexpr (std::is_invocable_v<Function&, const Message&>) {
      this->dds().on_sample([function = std::move(function)](
                                const Message& message, const SampleInfo&) mutable { function(message); });
    } else {
      this->dds().on_sample(std::move(function));
    }
  }

  /// As `Reader::take`, where there is no callback.
  std::optional<Received<Message>> take() { return this->dds().take(); }
};

}  // namespace rtpskit::ros2
