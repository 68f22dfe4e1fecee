#pragma once

#include <cstdint>
#include <optional>
#include <utility>

namespace rtpskit {

enum class Error : std::uint8_t {
  none,
  history_full,
  too_many_instances,
  sample_too_large,
  bound_exceeded,
  truncated_payload,
  invalid_payload,
  unsupported_encoding,
  invalid_name,
  invalid_participant_name,
  names_too_long,
  invalid_timing,
  deadline_below_time_filter,
  invalid_limits,
  invalid_entity_id,
  entity_id_in_use,
  unsupported_durability,
  stateless_keep_all,
  invalid_filter,
  metadata_too_long,
  no_liveliness_protocol,
  not_coherent,
  coherent_set_unfinished,
  foreign_group,
  setting_of_other_role,
  announcement_too_large,
  too_many_endpoints,
  too_many_matches,
  incompatible_qos,
  out_of_memory,
  invalid_ros_name,
  invalid_node_name,
  invalid_ros_type,
  graph_too_large,
  reader_left,
  no_reader,
  samples_replaced,
  would_block,
  timed_out,
  cancelled,
  closed,
};

/// The cause and, where there is one, the cure.
constexpr const char* message(Error error) {
  switch (error) {
    case Error::none:
      return "no error";
    case Error::history_full:
      return "the history is full: if it is transient-local, raise its limits or use KeepLast; if it is "
             "volatile, a "
             "reader is slow or stalled, so write again later or raise max_blocking_time";
    case Error::too_many_instances:
      return "the history holds as many instances as it may: unregister one, or raise its limits";
    case Error::sample_too_large:
      return "the sample is larger than this endpoint can store or send";
    case Error::bound_exceeded:
      return "a string or sequence is longer than its bound";
    case Error::truncated_payload:
      return "the payload ends before its type does";
    case Error::invalid_payload:
      return "the payload holds a value that its type does not allow";
    case Error::unsupported_encoding:
      return "the payload's encoding is not one that this type can read";
    case Error::invalid_name:
      return "a topic or type name is empty, or it or a partition name is longer than 255 bytes or holds a "
             "NUL";
    case Error::invalid_participant_name:
      return "a participant's name is longer than 63 bytes or holds a NUL";
    case Error::names_too_long:
      return "the topic, type and partition names do not fit: raise Capacity::name_bytes";
    case Error::invalid_timing:
      return "a duration is negative, a period is zero, or the lease is not longer than the announcement "
             "period";
    case Error::deadline_below_time_filter:
      return "the time filter would make the reader miss its own deadline: shorten the filter";
    case Error::invalid_limits:
      return "a limit or depth is zero, or the depth is above a limit";
    case Error::invalid_entity_id:
      return "the entity id is of another kind than this endpoint: use make_entity_id";
    case Error::entity_id_in_use:
      return "another endpoint of this participant has that entity id";
    case Error::unsupported_durability:
      return "a writer cannot offer transient or persistent durability, since nothing stores its samples "
             "beyond its life: use transient-local";
    case Error::stateless_keep_all:
      return "a stateless reliable writer never learns that a sample has arrived, so it cannot keep all";
    case Error::invalid_filter:
      return "the content filter is not valid";
    case Error::metadata_too_long:
      return "the user, topic or group data does not fit: shorten it, or raise Capacity::metadata_bytes";
    case Error::no_liveliness_protocol:
      return "this participant has no liveliness protocol: set ParticipantCapacity::liveliness";
    case Error::not_coherent:
      return "a coherent set needs a publisher with coherent_access, and must begin before it ends";
    case Error::coherent_set_unfinished:
      return "end_coherent found a history full: call it again before writing";
    case Error::foreign_group:
      return "the publisher or subscriber belongs to another participant";
    case Error::setting_of_other_role:
      return "only a writer sets a lifespan, and only a reader a filter: the other end takes the feature "
             "without settings";
    case Error::invalid_ros_name:
      return "a ROS name is up to 247 letters, digits and underscores, in parts between single slashes, none "
             "of which begins with a digit; it may begin with / or ~/";
    case Error::invalid_node_name:
      return "a node's name and each part of its namespace are letters, digits and underscores, and do not "
             "begin with a digit; together they are up to 247";
    case Error::invalid_ros_type:
      return "a ROS type is named like std_msgs/msg/String";
    case Error::graph_too_large:
      return "the nodes' names do not fit: raise the context's NodeBytes";
    case Error::reader_left:
      return "a reader left before it had acknowledged everything";
    case Error::no_reader:
      return "samples were written that no reader got: wait for a match first, or use TransientLocal";
    case Error::samples_replaced:
      return "keep-last replaced samples that a reader's link could not carry: write less, or use KeepAll";
    case Error::would_block:
      return "this call waits, which a callback and this transport cannot: use the async_ form";
    case Error::timed_out:
      return "the time ran out";
    case Error::announcement_too_large:
      return "the discovery announcement does not fit: shorten the names or user data, or raise "
             "announcement_bytes";
    case Error::too_many_endpoints:
      return "the participant has as many endpoints as its configuration allows";
    case Error::too_many_matches:
      return "the endpoint has as many matches as it has room for: raise Capacity::matches";
    case Error::incompatible_qos:
      return "the reader requests more reliability or durability than the writer offers";
    case Error::out_of_memory:
      return "out of memory";
    case Error::cancelled:
      return "the operation was cancelled";
    case Error::closed:
      return "the endpoint or its participant is closed";
  }
  return "unknown error";
}

/// A value, or the reason that there is none.
template <class Value = void>
class [[nodiscard]] Result {
 public:
  constexpr Result(Value value) : value_{std::move(value)} {}
  constexpr Result(Error error) : error_{error} {}

  constexpr explicit operator bool() const { return value_.has_value(); }
  constexpr Error error() const { return error_; }

  // As with std::optional, the caller checks first.
  // NOLINTBEGIN(bugprone-unchecked-optional-access)
  constexpr Value& operator*() & { return *value_; }
  constexpr const Value& operator*() const& { return *value_; }
  constexpr Value&& operator*() && { return *std::move(value_); }
  constexpr Value* operator->() { return &*value_; }
  constexpr const Value* operator->() const { return &*value_; }
  // NOLINTEND(bugprone-unchecked-optional-access)

 private:
  std::optional<Value> value_;
  Error error_ = Error::none;
};

template <>
class [[nodiscard]] Result<void> {
 public:
  constexpr Result() = default;
  constexpr Result(Error error) : error_{error} {}

  constexpr explicit operator bool() const { return error_ == Error::none; }
  constexpr Error error() const { return error_; }

 private:
  Error error_ = Error::none;
};

}  // namespace rtpskit
