#pragma once

#include <functional>
#include <rtpskit/ros2/client.hpp>
#include "../ros_service.hpp"
#include "../unlisted_node.hpp"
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

/// A client of a node's `~/get_type_description`.
class DescriptionClient final {
 public:
  static constexpr std::string_view request_type =
      "type_description_interfaces::srv::dds_::GetTypeDescription_Request_";
  static constexpr std::string_view response_type =
      "type_description_interfaces::srv::dds_::GetTypeDescription_Response_";

  /// It is called once, from the loop, and must not destroy the client.
  using Done = std::function<void(const Result<DescriptionResponse>&)>;

  /// `service` is a valid full name.
  DescriptionClient(ParticipantBase<Udp>& spy, std::string_view service)
      : node_{spy}, client_{node_, service, {request_interface, response_interface}} {}
  DescriptionClient(const DescriptionClient&) = delete;
  DescriptionClient& operator=(const DescriptionClient&) = delete;
  ~DescriptionClient() {
    // A call that is open when the spy ends is nothing to warn of.
    is_ending_ = true;
    client_.cancel();
  }

  void call(const DescriptionRequest& request, Duration timeout, const Done& done) {
    const auto started = client_.call_decoding<&ros2::detail::decode_message<DescriptionResponse>>(
        request, timeout, [this, done](const Result<DescriptionResponse>& response) {
          --open_calls_;
          if (!is_ending_) done(response);
        });
    if (!started) return done(started.error());
    ++open_calls_;
  }

  bool is_idle() const { return open_calls_ == 0; }

 private:
  static constexpr ros2::detail::Interface request_interface{.type_name = request_type, .hash_entry = {}};
  static constexpr ros2::detail::Interface response_interface{.type_name = response_type, .hash_entry = {}};
  static constexpr std::size_t max_reply_bytes = std::size_t{1} << 20U;

  std::size_t open_calls_ = 0;
  bool is_ending_ = false;
  UnlistedNode node_;
  ros2::detail::UntypedClient<Heap, unlimited, max_reply_bytes, Udp> client_;
};

}  // namespace rtpskit::spy
