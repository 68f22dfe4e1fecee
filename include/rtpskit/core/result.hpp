#pragma once

// Errors as values: `Error` names what went wrong, `message` explains it, and `Result` holds either a value
// or an error.

#include <cstdint>
#include <optional>
#include <utility>

namespace rtpskit {

/// Why a call failed. `message` gives the cause and the remedy of each.
enum class Error : std::uint8_t {
  none,                        ///< The call succeeded.
  history_full,                ///< The history has no room for another sample.
  too_many_instances,          ///< The history has no room for another instance.
  sample_too_large,            ///< The sample is larger than the endpoint can store or send.
  bound_exceeded,              ///< A string or sequence is longer than its bound.
  truncated_payload,           ///< The payload ends before its type does.
  invalid_payload,             ///< The payload holds a value that its type does not allow.
  unsupported_encoding,        ///< The type cannot be read from the payload's encoding.
  invalid_name,                ///< A topic, type or partition name is not valid.
  invalid_participant_name,    ///< A participant's name is too long, or holds a NUL.
  names_too_long,              ///< The names exceed `Capacity::name_bytes`.
  invalid_timing,              ///< A duration, period or lease is out of range.
  deadline_below_time_filter,  ///< The deadline is shorter than the time-based filter.
  invalid_limits,              ///< A limit or depth is zero, or the depth exceeds a limit.
  invalid_entity_id,           ///< The entity id is of another kind than the endpoint.
  entity_id_in_use,            ///< Another endpoint has that entity id.
  unsupported_durability,      ///< A writer offers transient or persistent durability.
  stateless_keep_all,          ///< A stateless reliable writer has a keep-all history.
  invalid_filter,              ///< The content filter is not valid.
  metadata_too_long,           ///< User, topic or group data does not fit.
  no_liveliness_protocol,      ///< The participant lacks the writer liveliness protocol.
  not_coherent,                ///< No coherent set is possible, or none has begun.
  coherent_set_unfinished,     ///< `end_coherent` must be called again.
  foreign_group,               ///< The group belongs to another participant.
  setting_of_other_role,       ///< A writer has a reader's setting, or the reverse.
  announcement_too_large,      ///< A discovery announcement does not fit.
  too_many_endpoints,          ///< The participant has no room for another endpoint.
  too_many_matches,            ///< The endpoint has no room for another match.
  incompatible_qos,            ///< The reader requests more than the writer offers.
  out_of_memory,               ///< An allocation failed.
  invalid_ros_name,            ///< A ROS topic or service name is not valid.
  invalid_node_name,           ///< A ROS node's name or namespace is not valid.
  invalid_ros_type,            ///< A ROS type name is not valid.
  graph_too_large,             ///< The names of the ROS nodes do not fit.
  reader_left,                 ///< A reader left without acknowledging everything.
  no_reader,                   ///< Samples were written that no reader received.
  samples_replaced,            ///< Keep-last replaced samples before they were sent.
  would_block,                 ///< The call would have to wait where it cannot.
  timed_out,                   ///< The time limit has passed.
  cancelled,                   ///< The operation was cancelled.
  closed,                      ///< The endpoint or its participant is closed.
  sample_discarded,            ///< The history policy does not want the sample.
  empty_loan,                  ///< The loan has been published or moved from.
  invalid_parameter_name,      ///< A ROS parameter's name is empty, or its node has it already.
  invalid_parameter_value,     ///< A ROS parameter's value has the wrong type, or is not allowed.
  parameter_not_set,           ///< A ROS parameter has no value.
  invalid_transition,          ///< A ROS goal or managed node cannot make that transition from its state.
  goal_rejected,               ///< The ROS action server has rejected the goal.
  unknown_goal,                ///< The ROS goal has ended, or its server does not know it.
  server_lost,                 ///< The ROS action server has gone before the goal ended.
};

/// Returns the cause of an error and, where there is one, the remedy.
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
    case Error::sample_discarded:
      return "the history policy has discarded the sample";
    case Error::empty_loan:
      return "the loan has been published or moved from";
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
    case Error::invalid_parameter_name:
      return "a parameter's name is empty, or its node has a parameter of that name already";
    case Error::invalid_parameter_value:
      return "the value is not of the parameter's type, or is not allowed";
    case Error::parameter_not_set:
      return "the node has no such parameter, or none was given to it with -p or --params-file";
    case Error::invalid_transition:
      return "that transition is not possible from the present state";
    case Error::goal_rejected:
      return "the action server has rejected the goal";
    case Error::unknown_goal:
      return "the goal has ended, or its server does not know it";
    case Error::server_lost:
      return "the action server has gone before the goal ended";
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
  /// Makes a successful result.
  constexpr Result(Value value) : value_{std::move(value)} {}
  /// Makes a failed result.
  constexpr Result(Error error) : error_{error} {}

  /// Returns whether there is a value.
  constexpr explicit operator bool() const { return value_.has_value(); }
  /// Returns the reason for the failure, or `Error::none`.
  constexpr Error error() const { return error_; }

  // NOLINTBEGIN(bugprone-unchecked-optional-access)
  /// Returns the value. As with `std::optional`, the caller first checks that there is one.
  constexpr Value& operator*() & { return *value_; }
  /// Returns the value, which must be present.
  constexpr const Value& operator*() const& { return *value_; }
  /// Moves out the value, which must be present.
  constexpr Value&& operator*() && { return *std::move(value_); }
  /// Gives access to the members of the value, which must be present.
  constexpr Value* operator->() { return &*value_; }
  /// Gives access to the members of the value, which must be present.
  constexpr const Value* operator->() const { return &*value_; }
  // NOLINTEND(bugprone-unchecked-optional-access)

 private:
  std::optional<Value> value_;
  Error error_ = Error::none;
};

/// The outcome of a call that returns no value: success, or the reason for its failure.
template <>
class [[nodiscard]] Result<void> {
 public:
  /// Makes a successful result.
  constexpr Result() = default;
  /// Makes a result that has failed, unless `error` is `Error::none`.
  constexpr Result(Error error) : error_{error} {}

  /// Returns whether the call succeeded.
  constexpr explicit operator bool() const { return error_ == Error::none; }
  /// Returns the reason for the failure, or `Error::none`.
  constexpr Error error() const { return error_; }

 private:
  Error error_ = Error::none;
};

}  // namespace rtpskit
