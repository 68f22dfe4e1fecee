#pragma once

#include <list>
#include <rtpskit/ros2/client.hpp>
#include <rtpskit/transport/udp.hpp>
#include "../ros_service.hpp"
#include "ros_description.hpp"

namespace rtpskit::spy {

struct DescriptionRequest {
  std::string type_name;
  std::string type_hash;
  bool include_type_sources = false;
};
BOOST_DESCRIBE_STRUCT(DescriptionRequest, (), (type_name, type_hash, include_type_sources))

/// The sources and the further information that follow these fields are not read.
struct DescriptionResponse {
  bool successful = false;
  std::string failure_reason;
  RosTypeDescription type_description;
};
BOOST_DESCRIBE_STRUCT(DescriptionResponse, (), (successful, failure_reason, type_description))

/// A client of a node's `~/get_type_description`. Unlike a `ros2::Client` it belongs to no node, since the
/// spy is none.
class DescriptionClient final : ros2::detail::ClientCore {
 public:
  static constexpr std::string_view request_type =
      "type_description_interfaces::srv::dds_::GetTypeDescription_Request_";
  static constexpr std::string_view response_type =
      "type_description_interfaces::srv::dds_::GetTypeDescription_Response_";

  /// It is called once, from the loop, and must not destroy the client.
  using Done = std::function<void(const Result<DescriptionResponse>&)>;

  /// `service` is a valid full name.
  DescriptionClient(ParticipantBase<Udp>& spy, std::string_view service)
      : user_data_{"clientid",
                   {spy.guid().prefix, spy.dispatcher().new_entity_id(EntityKind::writer_group)},
                   ""},
        writer_{spy,
                dds_topic_of(service, ros2::Channel::request),
                {.type_name = request_type, .linger = {}},
                Feature{this, &user_data_}},
        reader_{spy,
                dds_topic_of(service, ros2::Channel::reply),
                {.type_name = response_type, .max_sample_bytes = max_reply_bytes},
                Feature{this, &user_data_}} {
    reader_.on_match([this](const MatchEvent& /*event*/) { writer_host().note_events(); });
    reader_.on_sample([this](const Reply& reply, const SampleInfo& /*info*/) {
      ros2::detail::CycloneHeader header;
      Result<DescriptionResponse> response{DescriptionResponse{}};
      if (!reply.open(reply_dialect_, header, *response)) response = Error::invalid_payload;
      finish(*answered_, response);
    });
  }
  DescriptionClient(const DescriptionClient&) = delete;
  DescriptionClient& operator=(const DescriptionClient&) = delete;
  ~DescriptionClient() = default;

  void call(DescriptionRequest request, Duration timeout, Done done) {
    OpenCall& call = open_.emplace_back();
    call.request = std::move(request);
    call.done = std::move(done);
    start(call, timeout);
  }

  bool is_idle() const { return open_.empty(); }

 private:
  using Reply = ros2::detail::Envelope<DescriptionResponse>;
  static constexpr std::size_t max_reply_bytes = std::size_t{1} << 20U;

  struct OpenCall : Call {
    DescriptionRequest request;
    Done done;
  };

  Result<SequenceNumber> write(const Call& call, const ros2::detail::Address& address) override {
    return writer_.write({address, &static_cast<const OpenCall&>(call).request});
  }

  void fail(Call& call, Error error) override { finish(call, error); }

  void finish(Call& call, const Result<DescriptionResponse>& outcome) {
    withdraw(call);
    static_cast<OpenCall&>(call).done(outcome);
    open_.remove_if([&](const OpenCall& each) { return &each == &call; });
  }

  std::list<OpenCall> open_;
  ros2::detail::PairUserData user_data_;
  Writer<ros2::detail::Envelope<DescriptionRequest>, KeepAll<>, Reliable, Udp, Feature> writer_;
  Reader<Reply, KeepNone<>, Reliable, Udp, Feature> reader_;
};

}  // namespace rtpskit::spy
