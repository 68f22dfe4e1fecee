#pragma once

// The client of a ROS action, whatever its types: three service clients and a subscription around its open
// goals. It needs no subscription to the statuses, since the result says how a goal has ended.

#include <rtpskit/ros2/actions/open_goals.hpp>
#include <rtpskit/ros2/namespace.hpp>
#include <rtpskit/ros2/untyped_topics.hpp>

namespace rtpskit::ros2::detail {

/// Reads the status that begins a reply of `get_result`. ROS answers for a goal that it does not know with a
/// status that is no end, which gives `unknown_goal`.
inline Result<GoalStatus> read_final_status(cdr::Reader& in) {
  const GoalStatus status{in.number<std::uint8_t>()};
  if (status > GoalStatus::aborted) in.fail(Error::invalid_payload);
  if (!has_ended(status)) return Error::unknown_goal;
  return status;
}

/// An action client whose caller writes and reads the fields itself. `Sizes` is an `ActionSizes`.
template <class Sizes, class Storage, class Transport, class... Features>
class UntypedActionClient : public OpenGoals {
 public:
  /// `function(const GoalId&, cdr::Reader&)` gets the feedback on the open goals.
  template <class Function>
  UntypedActionClient(NodeBase<Transport>& node, const ActionName& name, const ActionInterface& type,
                      Function function)
      : OpenGoals{{pool_, send_goal_, get_result_, cancel_goal_}, seed_for(node.participant())},
        feedback_{node, name.feedback(), type.feedback,
                  [this, function](cdr::Reader& in, const SampleInfo& /*info*/) {
                    GoalId id;
                    in.read(id);
                    if (find(id) != nullptr) function(id, in);
                  }},
        get_result_{node, name.get_result(), type.get_result},
        cancel_goal_{node, name.cancel_goal(), service_interface_from<standard::CancelGoal>},
        send_goal_{node, name.send_goal(), type.send_goal} {
    send_goal_.reader().on_match([this](const MatchEvent& event) {
      send_goal_.note_match();
      on_goal_writer_match(event);
    });
    get_result_.reader().on_match([this](const MatchEvent& event) {
      get_result_.note_match();
      if (!event.matched) on_result_writer_lost(event.remote.prefix);
    });
  }

  UntypedActionClient(const UntypedActionClient&) = delete;
  UntypedActionClient& operator=(const UntypedActionClient&) = delete;
  ~UntypedActionClient() { drop_goals(send_goal_.writer()); }

  Error error() const {
    return first_error(feedback_.error(), get_result_.error(), cancel_goal_.error(), send_goal_.error());
  }

  /// Returns whether a server's three services and its feedback are matched.
  bool is_available() const {
    return send_goal_.is_available() && get_result_.is_available() && cancel_goal_.is_available() &&
           feedback_.matched() > 0;
  }

  auto& goal_client() { return send_goal_; }
  const Endpoint& feedback_reader() { return feedback_.dds(); }

 private:
  /// A board may restart under its old GUID, so the time counts too.
  static std::uint64_t seed_for(ParticipantBase<Transport>& participant) {
    Dispatcher& dispatcher = participant.dispatcher();
    std::array<std::uint8_t, sizeof(Guid) + sizeof(std::int64_t)> bytes{};
    wire::FieldWriter{bytes}.guid(
        {participant.guid().prefix, dispatcher.new_entity_id(EntityKind::writer_group)});
    const Duration time =
        dispatcher.wall_time().value_or(Timestamp{}).time_since_epoch() + dispatcher.now().time_since_epoch();
    store(bytes.data() + sizeof(Guid), static_cast<std::uint64_t>(time.count()), native_order);
    return digest_of(bytes);
  }

  template <std::size_t RequestBytes, std::size_t ResponseBytes>
  using Client = UntypedClient<StandardStorage<Storage>, RequestBytes, ResponseBytes, Transport, Features...>;
  using FeedbackQos = Profile<KeepNone<StandardStorage<Storage, Sizes::feedback>>, Reliable, Features...>;
  /// A server lists the goals that it cancels, and this client names one at a time.
  static constexpr std::size_t cancel_response = Sizes::fixed(8 + Sizes::goal_info);

  PoolIn<Storage, OpenGoal, Storage::capacity.samples> pool_;
  // Peers learn of endpoints in this order, so a server that can answer a goal has seen the rest.
  UntypedSubscription<FeedbackQos, Transport> feedback_;
  Client<Sizes::result_request, Sizes::result_response> get_result_;
  Client<Sizes::cancel_request, cancel_response> cancel_goal_;
  Client<Sizes::goal_request, Sizes::goal_response> send_goal_;
};

}  // namespace rtpskit::ros2::detail
