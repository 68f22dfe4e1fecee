"""ROS's topics, services and actions on a stand-in's endpoints. See ros2/endpoints.hpp."""

import os
from collections.abc import Callable
from typing import Any

from .cdr import Codec
from .network import Host
from .process import poll_until
from .ros import StandIn

Fields = dict[str, Any]

# A ROS type, and the structs of ros2/ros.idl that have its fields.
STRUCTS = {
    "rosgraph_msgs/msg/Clock": "Time",
    "rcl_interfaces/msg/Log": "Log",
    "rcl_interfaces/msg/ParameterEvent": "ParameterEvent",
    "rcl_interfaces/srv/GetParameters": "NameList ValueList",
    "rcl_interfaces/srv/GetParameterTypes": "NameList TypeList",
    "rcl_interfaces/srv/DescribeParameters": "NameList DescriptorList",
    "rcl_interfaces/srv/ListParameters": "ListRequest ListResponse",
    "rcl_interfaces/srv/SetParameters": "ParameterList SetResults",
    "rcl_interfaces/srv/SetParametersAtomically": "ParameterList AtomicResult",
    "lifecycle_msgs/msg/TransitionEvent": "TransitionEvent",
    "lifecycle_msgs/srv/ChangeState": "ChangeRequest ChangeResponse",
    "lifecycle_msgs/srv/GetState": "Empty CurrentState",
    "lifecycle_msgs/srv/GetAvailableStates": "Empty States",
    "lifecycle_msgs/srv/GetAvailableTransitions": "Empty Transitions",
    "type_description_interfaces/srv/GetTypeDescription": "TypeRequest TypeResponse",
    "action_msgs/msg/GoalStatusArray": "GoalStatusArray",
    "action_msgs/srv/CancelGoal": "CancelRequest CancelResponse",
    "example_interfaces/action/Fibonacci_SendGoal": "GoalRequest GoalResponse",
    "example_interfaces/action/Fibonacci_GetResult": "ResultRequest ResultResponse",
    "example_interfaces/action/Fibonacci_FeedbackMessage": "Feedback",
}
FULL_NAMES = {full.rpartition("/")[2]: full for full in STRUCTS}
TRANSIENT_LOCAL = {"Log", "GoalStatusArray"}


class Node(StandIn):
    def __init__(self, vendor: str, host: Host) -> None:
        super().__init__(vendor, host)
        self.is_cyclone = vendor == "cyclone"
        self.codec = Codec(self.is_cyclone)

    def publisher(self, topic: str, kind: str) -> "Endpoint":
        return Endpoint(self, "writer", f"rt{topic}", kind)

    def subscription(self, topic: str, kind: str) -> "Endpoint":
        return Endpoint(self, "reader", f"rt{topic}", kind)


class Endpoint:
    """`kind` is the last part of a name in STRUCTS. `part` is for a service: _Request or _Response."""

    def __init__(self, node: Node, role: str, topic: str, kind: str, part: str = "",
                 user_data: str = "") -> None:
        self.node = node
        self.topic = topic
        package, folder, _ = FULL_NAMES[kind].split("/")
        self._struct = STRUCTS[FULL_NAMES[kind]].split()[part == "_Response"]
        durability = "transient_local" if kind in TRANSIENT_LOCAL else "volatile"
        type_name = f"{package}::{folder}::dds_::{kind}{part}_"
        node.do(f"{role} {topic} {type_name} {self._struct} {durability} {user_data}")

    def wait_matched(self, count: int = 1) -> None:
        start = f"matched {self.topic} "
        self.node.process.until(lambda: self.node.said(start)[-1:] == [f"{start}{count}"], f"{start}{count}")

    def write(self, fields: Fields, related: str = "") -> None:
        self.node.do(f"write {self.topic} {self.node.codec.encode(self._struct, fields).hex()} {related}")

    def repeat(self, fields: Callable[[], Fields], has_arrived: Callable[[], object]) -> None:
        """What a volatile writer sends before the reader's own match reaches nobody."""
        poll_until(lambda: has_arrived() or self.write(fields()), f"an effect of {self.topic}")

    def received(self) -> list[tuple[Fields, list[str]]]:
        """Each sample, with the words that Fast DDS prints after it."""
        return [(self.node.codec.decode(self._struct, bytes.fromhex(payload)), identity)
                for _, _, payload, *identity in map(str.split, self.node.said(f"sample {self.topic} "))]

    def samples(self) -> list[Fields]:
        return [fields for fields, _ in self.received()]

    def wait(self, is_wanted: Callable[[Fields], object] = bool) -> Fields:
        return self.node.process.until(lambda: next(filter(is_wanted, self.samples()), None),
                                       f"such sample on {self.topic}")


class Service:
    """The two endpoints of a client or a server."""

    def __init__(self, node: Node, name: str, kind: str, is_client: bool) -> None:
        self.node = node
        key = "clientid" if is_client else "serviceid"
        user_data = f"{key}={os.urandom(16).hex('.')};" if node.is_cyclone else ""
        roles = ["writer", "reader"] if is_client else ["reader", "writer"]
        self.requests = Endpoint(node, roles[0], f"rq{name}Request", kind, "_Request", user_data)
        self.replies = Endpoint(node, roles[1], f"rr{name}Reply", kind, "_Response", user_data)

    def wait_matched(self, count: int = 1) -> None:
        self.requests.wait_matched(count)
        self.replies.wait_matched(count)


def _without_header(fields: Fields) -> Fields:
    return {name: value for name, value in fields.items() if name not in ("client", "number")}


class Client(Service):
    def __init__(self, node: Node, name: str, kind: str) -> None:
        super().__init__(node, name, kind, is_client=True)
        self._id = int.from_bytes(os.urandom(8), "little")
        self._calls = 0

    def start(self, **request: Any) -> int:
        """Waits for a server, sends the request, and returns its number."""
        self.wait_matched()
        self._calls += 1
        if self.node.is_cyclone:
            self.requests.write({"client": self._id, "number": self._calls, **request})
        else:
            self.requests.write(request, self._reader_guid())
        return self._calls

    def finish(self, number: int) -> Fields:
        def reply() -> Fields | None:
            for fields, identity in self.replies.received():
                if (identity[1:] == [self._reader_guid(), str(number)] if identity
                        else (fields["client"], fields["number"]) == (self._id, number)):
                    return _without_header(fields)
            return None
        return self.node.process.until(reply, f"reply {number} on {self.replies.topic}")

    def __call__(self, **request: Any) -> Fields:
        return self.finish(self.start(**request))

    def _reader_guid(self) -> str:
        return self.node.wait(f"opened {self.replies.topic} ").split()[2]


class Request:
    def __init__(self, server: "Server", fields: Fields, identity: list[str]) -> None:
        self.fields = _without_header(fields)
        self._server = server
        self._header = {name: fields[name] for name in fields.keys() - self.fields.keys()}
        self._related = f"{identity[1]} {identity[0]}" if identity else ""

    def answer(self, **reply: Any) -> None:
        self._server.wait_matched()
        self._server.replies.write({**self._header, **reply}, self._related)


class Server(Service):
    """The test answers each request itself, and so decides the order of events."""

    def __init__(self, node: Node, name: str, kind: str) -> None:
        super().__init__(node, name, kind, is_client=False)
        self._taken = 0

    def take(self) -> Request:
        found = self.node.process.until(lambda: self.requests.received()[self._taken:],
                                        f"request on {self.requests.topic}")
        self._taken += 1
        return Request(self, *found[0])


class FibonacciClient:
    def __init__(self, node: Node, name: str = "/fibonacci") -> None:
        self.feedback = node.subscription(f"{name}/_action/feedback", "Fibonacci_FeedbackMessage")
        self.status = node.subscription(f"{name}/_action/status", "GoalStatusArray")
        self.get_result = Client(node, f"{name}/_action/get_result", "Fibonacci_GetResult")
        self.cancel_goal = Client(node, f"{name}/_action/cancel_goal", "CancelGoal")
        self.send_goal = Client(node, f"{name}/_action/send_goal", "Fibonacci_SendGoal")

    def send(self, order: int) -> bytes | None:
        """Returns the goal's id, unless it is rejected."""
        goal = os.urandom(16)
        return goal if self.send_goal(goal_id=goal, order=order)["accepted"] else None

    def wait_for_status(self, goal: bytes, status: int) -> None:
        self.status.wait(lambda message: any((each["goal_info"]["goal_id"], each["status"]) == (goal, status)
                                             for each in message["status_list"]))


class FibonacciServer:
    def __init__(self, node: Node, name: str = "/fibonacci") -> None:
        self.get_result = Server(node, f"{name}/_action/get_result", "Fibonacci_GetResult")
        self.feedback = node.publisher(f"{name}/_action/feedback", "Fibonacci_FeedbackMessage")
        self.cancel_goal = Server(node, f"{name}/_action/cancel_goal", "CancelGoal")
        self.send_goal = Server(node, f"{name}/_action/send_goal", "Fibonacci_SendGoal")

    def accept(self, order: int) -> tuple[bytes, Request]:
        """Accepts the next goal, and returns its id and the request for its result."""
        goal = self.send_goal.take()
        assert goal.fields["order"] == order
        goal.answer(accepted=True)
        result = self.get_result.take()
        assert result.fields["goal_id"] == goal.fields["goal_id"]
        return goal.fields["goal_id"], result
