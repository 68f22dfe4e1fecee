#pragma once

// The endpoints through which ROS's tools reach a node's parameters.

#include <rtpskit/ros2/namespace.hpp>
#include <rtpskit/ros2/parameters/parameter_server.hpp>
#include <rtpskit/ros2/standard_types.hpp>
#include <rtpskit/ros2/time/time.hpp>
#include <rtpskit/ros2/untyped_topics.hpp>

namespace rtpskit::ros2 {

/// Offers a node's `Parameter`s through ROS's six services, and publishes their changes on
/// `/parameter_events`. A node with default parts has one already.
///
/// With fixed storage it is seven writers and six readers. Of the `Capacity`, `samples` counts the
/// unacknowledged replies of each service, `matches` the clients of each, and `name_bytes` the node's full
/// name. `sample_bytes` is for the longest request or reply, and is 512 by default, or what fits a datagram.
template <detail::StoragePolicy Storage = Heap, class Transport = Udp, class... Features>
class ParameterService final : detail::ParameterServer {
  static constexpr std::size_t max_bytes =
      detail::sample_bytes_or<Storage, detail::sendable_bytes<512, Transport, Features...>>;

 public:
  /// Offers the parameters of `owner`, those that are declared later included.
  explicit ParameterService(NodeBase<Transport>& owner)
      : ParameterServer{owner.entry()},
        clock_{owner},
        events_{owner, "/parameter_events", detail::interface_from<detail::standard::ParameterEvent>,
                detail::Audience::every_node},
        get_{owner, "~/get_parameters", type<detail::standard::GetParameters>},
        get_types_{owner, "~/get_parameter_types", type<detail::standard::GetParameterTypes>},
        set_{owner, "~/set_parameters", type<detail::standard::SetParameters>},
        set_atomically_{owner, "~/set_parameters_atomically",
                        type<detail::standard::SetParametersAtomically>},
        describe_{owner, "~/describe_parameters", type<detail::standard::DescribeParameters>},
        list_{owner, "~/list_parameters", type<detail::standard::ListParameters>} {
    using Request = detail::IncomingRequest;
    get_.on_request([this](Request& request) { get(request); });
    get_types_.on_request([this](Request& request) { get_types(request); });
    set_.on_request([this](Request& request) { set(request, Results{}); });
    set_atomically_.on_request([this](Request& request) { set_atomically(request); });
    describe_.on_request([this](Request& request) { describe(request); });
    list_.on_request([this](Request& request) { list(request); });
  }

  /// Returns why it could not be set up, with a transport that does not throw.
  Error error() const {
    return detail::first_error(events_.error(), get_.error(), get_types_.error(), set_.error(),
                               set_atomically_.error(), describe_.error(), list_.error());
  }

  /// Returns the counts of all six services. A reply that does not fit counts as failed, and an empty one is
  /// sent in its place.
  ServiceStatus status() const {
    ServiceStatus all;
    for (const auto* service : {&get_, &get_types_, &set_, &set_atomically_, &describe_, &list_}) {
      const ServiceStatus own = service->status();
      all.rejected_requests += own.rejected_requests;
      all.failed_replies += own.failed_replies;
      all.displaced_replies += own.displaced_replies;
    }
    return all;
  }

 private:
  template <class Facts>
  static constexpr const detail::ServiceInterface& type = detail::service_interface_from<Facts>;

  /// No `rcl_interfaces/msg/Parameter` is shorter than this.
  static constexpr std::size_t min_parameter_bytes = 44;
  using Results =
      std::conditional_t<Storage::is_fixed,
                         BoundedSequence<SetResult, Storage::is_fixed ? max_bytes / min_parameter_bytes : 1>,
                         std::vector<SetResult>>;

  void publish(Change change, detail::Body parameters) override {
    const Time stamp = clock_.stamp();
    events_.publish_or_log([&](detail::Output& out) {
      out.write(stamp, node != nullptr ? node->full_name.view() : "");
      for (const Change each : {Change::added, Change::changed, Change::deleted})
        each == change ? parameters.write(out) : out.length(0);
    });
  }

  static constexpr std::uint32_t depth = Storage::is_fixed ? Storage::capacity.samples : 1000;
  using EventQos =
      Profile<KeepLast<depth, detail::StandardStorage<Storage, max_bytes>>, Reliable, Features...>;

  Clock clock_;
  detail::UntypedPublisher<EventQos, Transport> events_;
  detail::StandardService<Storage, max_bytes, Transport, Features...> get_, get_types_, set_, set_atomically_,
      describe_, list_;
};

}  // namespace rtpskit::ros2
