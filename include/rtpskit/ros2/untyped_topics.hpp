#pragma once

// The publishers and subscriptions of ROS's standard topics, whose owners write and read the fields
// themselves.

#include <rtpskit/ros2/body.hpp>
#include <rtpskit/ros2/namespace.hpp>
#include <rtpskit/ros2/topics.hpp>

namespace rtpskit::ros2::detail {

/// Who subscribes to a topic. If every node may, as to `/parameter_events`, a match on it does not keep a
/// peer in a full peer table.
enum class Audience : std::uint8_t { partners, every_node };

template <class Qos, class Transport>
class UntypedPublisher final : public TopicEndpoint<Writing, WriterOptions, UntypedMessage, Qos, Transport> {
 public:
  /// No write waits, since the caller has not asked to publish, or is in the middle of a change of state.
  UntypedPublisher(NodeBase<Transport>& node, std::string_view name, const Interface& type,
                   Audience audience = Audience::partners)
      : UntypedPublisher::TopicEndpoint{with(ResolvedName{node.entry(), name, Channel::topic}, audience),
                                        node,
                                        type,
                                        {.type_name = type.type_name, .max_blocking_time = {}}} {}

  /// A volatile message for which there is no reader is not written, so that it does not count as lost.
  Result<> publish(Body message) {
    const WriterHost writer{this->dds()};
    if (!writer.cache().is_durable() && writer.machine().proxies().empty()) return this->error();
    return this->dds().write({message}).error();
  }

  /// For a message whose sender can do nothing about a failure.
  void publish_or_log(Body message) {
    const Error error = publish(message).error();
    if (error == Error::none || error == Error::closed) return;
    ++failures_;
    this->dds().log_count(LogLevel::warning, failures_ - 1, failures_,
                          [&] { return "messages could not be published: " + to_string(error); });
  }

 private:
  static ResolvedName with(ResolvedName place, Audience audience) {
    place.membership.is_incidental = audience == Audience::every_node;
    return place;
  }

  std::uint32_t failures_ = 0;
};

template <class Qos, class Transport>
class UntypedSubscription final
    : public TopicEndpoint<Reading, ReaderOptions, UntypedMessage, Qos, Transport> {
 public:
  /// `function(cdr::Reader&, const SampleInfo&)` gets the fields of each message.
  template <class Function>
  UntypedSubscription(NodeBase<Transport>& node, std::string_view name, const Interface& type,
                      Function function)
      : UntypedSubscription::TopicEndpoint{
            ResolvedName{node.entry(), name, Channel::topic}, node, type, {.type_name = type.type_name}} {
    this->dds().on_sample([this, function](const UntypedMessage& message, const SampleInfo& info) {
      cdr::Reader in = fields_of(message.payload, dialect_of(info.writer));
      function(in, info);
    });
  }

 private:
  /// A writer that has just left may have samples to show. Linear in the writers.
  HostDialect dialect_of([[maybe_unused]] const Guid& writer) {
    if constexpr (is_hosted) {
      Endpoint& reader = this->dds();
      const auto is_it = [&](const Proxy& each) { return each.guid() == writer; };
      const Proxy* proxy = reader.machine().proxies().find_if(is_it);
      if (proxy == nullptr) proxy = reader.ended_matches().find_if(is_it);
      if (proxy != nullptr) return cdr_dialect_of(*proxy->peer);
    }
    return {};
  }
};

}  // namespace rtpskit::ros2::detail
