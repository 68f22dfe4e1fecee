"""The types that ROS derives from a service or an action. They are hashed, but no file declares them."""

from __future__ import annotations

from .model import ROS_PARTS, Name, RosField
from .ros_descriptions import ARRAY, BOUNDED_SEQUENCE, NESTED, TYPE_IDS, Descriptions

TIME = ("builtin_interfaces", "msg", "Time")
UUID = ("unique_identifier_msgs", "msg", "UUID")
EVENT_INFO = ("service_msgs", "msg", "ServiceEventInfo")


def plain(name: str, primitive: str) -> RosField:
    return RosField(name, TYPE_IDS[primitive])


def nested(name: str, type_name: Name) -> RosField:
    return RosField(name, NESTED, nested=type_name)


# They are the same from Iron on, so their packages need not be among the inputs.
STANDARD: Descriptions = {
    TIME: [plain("sec", "int32"), plain("nanosec", "uint32")],
    UUID: [RosField("uuid", ARRAY + TYPE_IDS["uint8"], 16)],
    EVENT_INFO: [
        plain("event_type", "uint8"),
        nested("stamp", TIME),
        RosField("client_gid", ARRAY + TYPE_IDS["uint8"], 16),
        plain("sequence_number", "int64"),
    ],
}


def part_of(name: Name, part: str) -> Name:
    return (*name[:-1], f"{name[-1]}_{part}")


def of_service(name: Name) -> Descriptions:
    """The service as a whole, and the message of its introspection topic."""
    request, response, event = (part_of(name, part) for part in ("Request", "Response", "Event"))
    return {
        name: [
            nested("request_message", request),
            nested("response_message", response),
            nested("event_message", event),
        ],
        event: [
            nested("info", EVENT_INFO),
            RosField("request", BOUNDED_SEQUENCE + NESTED, 1, nested=request),
            RosField("response", BOUNDED_SEQUENCE + NESTED, 1, nested=response),
        ],
    }


def of_action(name: Name) -> Descriptions:
    """The action as a whole, its two services, and the message of its feedback topic."""
    goal, result, feedback = (nested(part.lower(), part_of(name, part)) for part in ROS_PARTS["action"])
    goal_id = nested("goal_id", UUID)
    return {
        name: [
            goal,
            result,
            feedback,
            nested("send_goal_service", part_of(name, "SendGoal")),
            nested("get_result_service", part_of(name, "GetResult")),
            nested("feedback_message", part_of(name, "FeedbackMessage")),
        ],
        **of_service(part_of(name, "SendGoal")),
        part_of(name, "SendGoal_Request"): [goal_id, goal],
        part_of(name, "SendGoal_Response"): [plain("accepted", "boolean"), nested("stamp", TIME)],
        **of_service(part_of(name, "GetResult")),
        part_of(name, "GetResult_Request"): [goal_id],
        part_of(name, "GetResult_Response"): [plain("status", "int8"), result],
        part_of(name, "FeedbackMessage"): [goal_id, feedback],
    }
