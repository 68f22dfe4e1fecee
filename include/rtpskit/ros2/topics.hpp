#pragma once

// ROS publishers and subscriptions. Each is a `Writer` or `Reader` on the DDS topic of its ROS name, with the
// policies of a `Profile`.

#include <rtpskit/endpoint/reader.hpp>
#include <rtpskit/endpoint/writer.hpp>
#include <rtpskit/ros2/namespace.hpp>
#include <rtpskit/ros2/node_base.hpp>
#include <rtpskit/ros2/profiles.hpp>

namespace rtpskit::ros2 {

namespace detail {

/// One of the policies and features of the `Profile` `Qos`.
template <class Setting, class Qos>
concept SettingOf = boost::mp11::mp_contains<Qos, std::remove_cvref_t<Setting>>::value;

/// A `Writer` or `Reader` under a ROS name.
template <template <class...> class Role, class Options, class Message, class Qos, class Transport>
class TopicEndpoint {
 public:
  /// Opens the topic `name`, which is resolved relative to `node`, and copied. `settings` are values of the
  /// profile's policies and features.
  template <SettingOf<Qos>... Settings>
  TopicEndpoint(NodeBase<Transport>& node, std::string_view name, const Options& options = {},
                Settings&&... settings)
      : TopicEndpoint{ResolvedName{node.entry(), name, Channel::topic}, node, interface_of<Message>(),
                      options, settings...} {}

  /// Returns why it could not be set up, with a transport that does not throw.
  Error error() const { return endpoint_.error(); }
  /// Returns the number of matched subscriptions or publishers.
  std::size_t matched() const { return endpoint_.matched(); }

  /// Sets `function(const MatchEvent&)`, which is called when a match begins or ends.
  template <class Function>
  void on_match(Function function) {
    endpoint_.on_match(std::move(function));
  }

  /// Returns the `Writer` or `Reader`, for its other calls.
  auto& dds() { return endpoint_; }

 protected:
  /// @cond INTERNAL
  template <class... Settings>
  TopicEndpoint(ResolvedName&& place, NodeBase<Transport>& node, const Interface& type,
                const Options& options, Settings&... settings)
      : endpoint_{node.participant(), place.topic, options, place.announcing(type), settings...} {}
  /// @endcond

 private:
  typename boost::mp11::mp_apply<Role,
                                 boost::mp11::mp_push_front<boost::mp11::mp_rename<Qos, boost::mp11::mp_list>,
                                                            Message, Transport>>::type endpoint_;
};

template <class Message, class Transport, class History, class Reliability, class... Features>
struct Writing
    : std::type_identity<Writer<Message, History, Reliability, Transport, Membership, Features...>> {};

template <class Message, class Transport, class History, class Reliability, class... Features>
struct Reading
    : std::type_identity<Reader<Message, History, Reliability, Transport, Membership, Features...>> {};

}  // namespace detail

/// Publishes the messages of one ROS topic. Make one from a node and a name, and optionally `WriterOptions`
/// and the settings of its profile.
template <class Message, class Qos = DefaultQos<>, class Transport = Udp>
class Publisher final
    : public detail::TopicEndpoint<detail::Writing, WriterOptions, Message, Qos, Transport> {
 public:
  using Publisher::TopicEndpoint::TopicEndpoint;

  /// As `Writer::write`.
  Result<SequenceNumber> publish(const Message& message) { return this->dds().write(message); }

  /// As `Writer::wait_matched`, which blocks.
  Result<> wait_matched(Duration timeout, std::size_t count = 1) {
    return this->dds().wait_matched(timeout, count);
  }
  /// As `Writer::wait_acknowledged`, which blocks.
  Result<> wait_acknowledged(Duration timeout) { return this->dds().wait_acknowledged(timeout); }
};

/// Receives the messages of one ROS topic. Make one from a node and a name, and optionally `ReaderOptions`
/// and the settings of its profile.
template <class Message, class Qos = DefaultQos<>, class Transport = Udp>
class Subscription final
    : public detail::TopicEndpoint<detail::Reading, ReaderOptions, Message, Qos, Transport> {
 public:
  using Subscription::TopicEndpoint::TopicEndpoint;

  /// Sets `function(const Message&)` or `function(const Message&, const SampleInfo&)`, which gets every
  /// message.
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
