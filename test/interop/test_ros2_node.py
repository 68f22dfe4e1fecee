"""Actions, parameters, lifecycle, logs, time and ROS's command line, against the stand-ins.

Our node is examples/ros2/fibonacci.cpp, and our clients are ros2/caller.cpp.
"""

import hashlib
import itertools
import json
import os
import re
import signal
import subprocess

import pytest
from harness.pairing import OTHERS
from harness.peer import program
from harness.ros import Talkative
from harness.ros_node import Client, FibonacciClient, FibonacciServer, Node, Server
from test_ros2 import PARAMETER_SERVICES, network  # noqa: F401

NODE = "/fibonacci_server"
FIBONACCI = [0, 1, 1, 2, 3, 5, 8, 13, 21, 34, 55]

# From action_msgs.
UNKNOWN, EXECUTING, CANCELING, SUCCEEDED, CANCELED, ABORTED = 0, 2, 3, 4, 5, 6
CANCEL_ACCEPTED, UNKNOWN_GOAL, GOAL_ENDED = 0, 2, 3

# A goal of order 46 then takes longer than a test waits for anything.
SLOW = 1000


@pytest.fixture(params=OTHERS)
def vendor(request):
    return request.param


@pytest.fixture
def hosts(network):  # noqa: F811
    return network


@pytest.fixture
def peer(hosts, vendor):
    return Node(vendor, hosts.b)


def start_node(hosts, *arguments, period_ms=20):
    return Talkative(hosts.a.start(
        "fibonacci", "env", "ROS_AUTOMATIC_DISCOVERY_RANGE=SUBNET", program("fibonacci"),
        "--ros-args", "-p", f"period_ms:={period_ms}", *arguments))


class Console(Talkative):
    def __init__(self, hosts):
        super().__init__(hosts.a.start("caller", program("ros_caller"), "console", "/fibonacci", "/other"))
        self._heard = 0

    def do(self, command):
        self.process.send(command)

    def outcome(self):
        """The next line that ends a command."""
        def outcomes():
            return [line for line in self.said("") if not line.startswith(("accepted", "feedback"))]
        self._heard += 1
        return self.process.until(lambda: outcomes()[self._heard - 1:], "outcome")[0]


def integer(name, number):
    return {"name": name, "value": {"type": 2, "integer_value": number}}


def integers_in(parameters):
    return [(each["name"], each["value"]["integer_value"]) for each in parameters]


@pytest.mark.parametrize("loss", [0, 10])
def test_our_server_takes_a_goal_to_its_result(hosts, peer, loss):
    hosts.lose(loss)
    ours = start_node(hosts)
    client = FibonacciClient(peer)
    assert client.send(47) is None
    goal = client.send(10)
    assert client.get_result(goal_id=goal) == {"status": SUCCEEDED, "numbers": FIBONACCI}
    client.wait_for_status(goal, SUCCEEDED)
    client.feedback.wait(lambda message: message["numbers"] == FIBONACCI)
    assert client.feedback.samples() == [{"goal_id": goal, "numbers": FIBONACCI[:n]} for n in range(3, 12)]
    ours.wait_to_log("A goal of order 10 has ended: succeeded")


def test_our_server_cancels_goals_and_aborts_the_rest_on_ctrl_c(hosts, peer):
    ours = start_node(hosts, period_ms=SLOW)
    client = FibonacciClient(peer)
    first, second = client.send(46), client.send(46)
    client.wait_for_status(second, EXECUTING)
    open_call = client.get_result.start(goal_id=second)
    answer = client.cancel_goal(goal_info={"goal_id": first})
    assert answer["return_code"] == CANCEL_ACCEPTED
    assert [each["goal_id"] for each in answer["goals_canceling"]] == [first]
    result = client.get_result(goal_id=first)
    assert (result["status"], result["numbers"][:2]) == (CANCELED, [0, 1])
    assert client.cancel_goal(goal_info={"goal_id": first})["return_code"] == GOAL_ENDED
    assert client.cancel_goal(goal_info={"goal_id": b"?" * 16})["return_code"] == UNKNOWN_GOAL
    os.kill(ours.process.pid, signal.SIGINT)
    assert client.get_result.finish(open_call) == {"status": ABORTED, "numbers": []}
    assert ours.process.wait() == 0


def test_a_cancel_that_races_our_result_agrees_with_it(hosts, peer):
    ours = start_node(hosts, period_ms=15)
    client = FibonacciClient(peer)
    outcomes = []
    # A goal of order 1 mostly ends before its cancellation comes, and a later one mostly does not.
    for order in [1, 2, 3, 4, 46] * 4:
        goal = client.send(order)
        call = client.get_result.start(goal_id=goal)
        code = client.cancel_goal(goal_info={"goal_id": goal})["return_code"]
        outcomes.append((code, client.get_result.finish(call)["status"]))
    assert set(outcomes) <= {(CANCEL_ACCEPTED, CANCELED), (GOAL_ENDED, SUCCEEDED)}
    assert ours.process.terminate() == 0
    assert re.findall(r"has ended: (\w+)", ours.process.log.read_text()) == [
        "canceled" if status == CANCELED else "succeeded" for _, status in outcomes]


def test_a_goal_outlives_its_killed_client_and_another_gets_the_result(hosts, vendor, peer):
    ours = start_node(hosts, "-p", "use_sim_time:=true")
    doomed = FibonacciClient(peer)
    goal = doomed.send(10)
    doomed.get_result.start(goal_id=goal)
    # The reply to this shows that the server holds the request before it.
    assert doomed.get_result(goal_id=b"?" * 16)["status"] == UNKNOWN
    peer.process.kill()

    heir = Node(vendor, hosts.b)
    client = FibonacciClient(heir)
    client.wait_for_status(goal, EXECUTING)
    seconds = itertools.count(1)
    heir.publisher("/clock", "Clock").repeat(
        lambda: {"sec": next(seconds)}, lambda: "ended: succeeded" in ours.process.log.read_text())
    assert client.get_result(goal_id=goal) == {"status": SUCCEEDED, "numbers": FIBONACCI}


def test_our_restarted_server_tells_that_a_goal_is_unknown_and_takes_the_next(hosts, peer):
    first = start_node(hosts, period_ms=SLOW)
    client = FibonacciClient(peer)
    goal = client.send(46)
    first.process.kill()
    for service in (client.send_goal, client.get_result):
        service.wait_matched(0)
    start_node(hosts)
    assert client.get_result(goal_id=goal) == {"status": UNKNOWN, "numbers": []}
    assert client.get_result(goal_id=client.send(3)) == {"status": SUCCEEDED, "numbers": FIBONACCI[:4]}


@pytest.mark.parametrize("loss", [0, 10])
def test_our_client_reports_each_end_of_a_goal(hosts, peer, loss):
    hosts.lose(loss)
    ours = Console(hosts)
    ours.do("goal 99")
    server = FibonacciServer(peer)
    server.send_goal.take().answer(accepted=False)
    assert ours.outcome() == "failed the action server has rejected the goal"

    ours.do("goal 3")
    goal, result = server.accept(3)
    server.feedback.wait_matched()
    server.feedback.write({"goal_id": b"?" * 16, "numbers": [7]})
    server.feedback.repeat(lambda: {"goal_id": goal, "numbers": [0, 1, 1]}, lambda: ours.said("feedback"))
    result.answer(status=SUCCEEDED, numbers=[0, 1, 1, 2])
    assert ours.outcome() == "result succeeded 0 1 1 2"
    assert set(ours.said("feedback")) == {"feedback 0 1 1"}

    ours.do("goal 4")
    server.accept(4)[1].answer(status=ABORTED)
    assert ours.outcome() == "result aborted"

    # The cancellation wins, loses, and is accepted too late to matter.
    for code, status, name in [(CANCEL_ACCEPTED, CANCELED, "canceled"), (GOAL_ENDED, SUCCEEDED, "succeeded"),
                               (CANCEL_ACCEPTED, SUCCEEDED, "succeeded")]:
        ours.do("goal 5")
        goal, result = server.accept(5)
        ours.do("cancel")
        cancel = server.cancel_goal.take()
        assert cancel.fields == {"goal_info": {"goal_id": goal, "stamp": {"sec": 0, "nanosec": 0}}}
        if code == CANCEL_ACCEPTED:
            cancel.answer(return_code=code, goals_canceling=[{"goal_id": goal}])
        result.answer(status=status, numbers=[0, 1])
        assert ours.outcome() == f"result {name} 0 1"
        if code != CANCEL_ACCEPTED:
            cancel.answer(return_code=code)


def test_our_client_reports_a_killed_server_and_uses_its_successor(hosts, vendor, peer):
    ours = Console(hosts)
    ours.do("goal 5")
    FibonacciServer(peer).accept(5)
    peer.process.kill()
    successor = FibonacciServer(Node(vendor, hosts.b))
    assert ours.outcome() == "failed the action server has gone before the goal ended"
    ours.do("goal 2")
    successor.accept(2)[1].answer(status=SUCCEEDED, numbers=[0, 1, 1])
    assert ours.outcome() == "result succeeded 0 1 1"


def test_a_peer_reads_and_sets_our_parameters_and_hears_of_changes(hosts, peer):
    start_node(hosts)
    events = peer.subscription("/parameter_events", "ParameterEvent")
    listing, get, get_types, describe, set_each, set_all = (
        Client(peer, f"{NODE}/{name}", name.title().replace("_", "")) for name in PARAMETER_SERVICES)

    assert sorted(listing()["names"]) == ["autostart", "max_order", "period_ms", "use_sim_time"]
    assert get_types(names=["autostart", "max_order", "missing"]) == {"types": [1, 2, 0]}
    assert describe(names=["max_order"])["descriptors"] == [{
        "name": "max_order", "type": 2, "description": "The highest order that a goal may ask for",
        "additional_constraints": "", "read_only": False, "dynamic_typing": False, "floating_point_range": [],
        "integer_range": [{"from_value": 1, "to_value": 46, "step": 0}]}]

    text = {"name": "max_order", "value": {"type": 4, "string_value": "9"}}
    results = set_each(parameters=[integer("max_order", 47), text, integer("period_ms", 5),
                                   integer("max_order", 9)])["results"]
    assert [each["successful"] for each in results] == [False, False, False, True]
    for result, cause in zip(results, ["range", "must be an integer", "read-only"]):
        assert cause in result["reason"]
    assert not set_all(parameters=[integer("max_order", 8), integer("missing", 1)])["result"]["successful"]
    assert [each["integer_value"] for each in get(names=["max_order", "period_ms"])["values"]] == [9, 20]
    assert set_all(parameters=[integer("max_order", 7)])["result"]["successful"]

    events.wait(lambda event: ("max_order", 7) in integers_in(event["changed_parameters"]))
    assert [(event["node"], integers_in(event["changed_parameters"])) for event in events.samples()
            if event["changed_parameters"]] == [(NODE, [("max_order", 9)]), (NODE, [("max_order", 7)])]


def test_our_client_reads_and_sets_parameters_of_every_type(hosts, peer):
    ours = Console(hosts)
    listing, get, describe, set_all = (
        Server(peer, f"/other/{name}", name.title().replace("_", "")) for name in [
            "list_parameters", "get_parameters", "describe_parameters", "set_parameters_atomically"])

    ours.do("list")
    listing.take().answer(names=["a", "b.c"], prefixes=["b"])
    assert ours.outcome() == "names a b.c"
    ours.do("describe a")
    describe.take().answer(descriptors=[{
        "name": "a", "type": 2, "description": "even", "read_only": True,
        "integer_range": [{"from_value": -2, "to_value": 8, "step": 2}]}])
    assert ours.outcome() == "descriptor 2 1 -2 8 2 even"
    ours.do("set a 3")
    set_all.take().answer(result={"successful": False, "reason": "odd"})
    assert ours.outcome() == "refused odd"
    ours.do("get missing")
    get.take().answer(values=[])
    assert ours.outcome().startswith("failed the node has no such parameter")

    values = {"bool": True, "integer": -2**63, "double": 0.1, "string": "é", "byte_array": [0, 255],
              "bool_array": [False, True], "integer_array": [1, -1], "double_array": [2.5],
              "string_array": ["", "x"]}
    for number, (kind, value) in enumerate(values.items(), 1):
        sent = {"type": number, f"{kind}_value": value}
        ours.do("copy a b")
        request = get.take()
        assert request.fields == {"names": ["a"]}
        request.answer(values=[sent])
        request = set_all.take()
        copy, = request.fields["parameters"]
        assert (copy["name"], {field: held for field, held in copy["value"].items() if held}) == ("b", sent)
        request.answer(result={"successful": True})
        assert ours.outcome() == "set"


def test_a_peer_manages_our_node(hosts, peer):
    start_node(hosts, "-p", "autostart:=false", period_ms=SLOW)
    events = peer.subscription(f"{NODE}/transition_event", "TransitionEvent")
    get_state = Client(peer, f"{NODE}/get_state", "GetState")
    states = Client(peer, f"{NODE}/get_available_states", "GetAvailableStates")
    transitions = Client(peer, f"{NODE}/get_available_transitions", "GetAvailableTransitions")
    graph = Client(peer, f"{NODE}/get_transition_graph", "GetAvailableTransitions")
    change = Client(peer, f"{NODE}/change_state", "ChangeState")
    action = FibonacciClient(peer)

    assert get_state() == {"current_state": {"id": 1, "label": "unconfigured"}}
    assert len(states()["available_states"]) == 11
    assert len(graph()["available_transitions"]) == 25
    assert [each["transition"] for each in transitions()["available_transitions"]] == [
        {"id": 1, "label": "configure"}, {"id": 5, "label": "shutdown"}]
    assert action.send(1) is None
    assert not change(transition={"label": "activate"})["success"]
    assert change(transition={"id": 1})["success"]
    assert change(transition={"label": "activate"})["success"]
    goal = action.send(46)
    assert change(transition={"label": "deactivate"})["success"]
    assert action.get_result(goal_id=goal)["status"] == ABORTED

    events.wait(lambda event: event["description"]["transition"]["id"] == 40)
    assert [event["description"]["goal_state"]["label"] for event in events.samples()] == [
        "configuring", "inactive", "activating", "active", "deactivating", "inactive"]


def test_the_timer_and_the_stamps_follow_a_simulation(hosts, peer):
    start_node(hosts, "-p", "use_sim_time:=true")
    clock = peer.publisher("/clock", "Clock")
    client = FibonacciClient(peer)
    goal = b"simulated goal 1"
    assert client.send_goal(goal_id=goal, order=10) == {"accepted": True, "stamp": {"sec": 0, "nanosec": 0}}
    # A timer skips the periods that it has missed, so each new time is one step, however often it is sent.
    for second in (1, 2, 3):
        clock.repeat(lambda: {"sec": second}, lambda: len(client.feedback.samples()) >= second)
    assert client.send_goal(goal_id=b"simulated goal 2", order=1)["stamp"] == {"sec": 3, "nanosec": 0}
    client.cancel_goal(goal_info={"goal_id": goal})
    client.wait_for_status(goal, CANCELING)
    call = client.get_result.start(goal_id=goal)
    clock.repeat(lambda: {"sec": 4}, client.get_result.replies.samples)
    assert client.get_result.finish(call) == {"status": CANCELED, "numbers": FIBONACCI[:5]}


def test_the_command_line_names_the_node_and_sets_parameters_and_the_log_level(hosts, peer, tmp_path):
    file = tmp_path / "parameters.yaml"
    file.write_text("/lab/counter:\n  ros__parameters:\n    max_order: 5\n")
    ours = start_node(hosts, "-r", "__node:=counter", "-r", "__ns:=/lab", "-r", "fibonacci:=~/count",
                      "--params-file", str(file), "--log-level", "lab.counter:=debug")
    assert " /lab counter" in peer.wait("node")
    client = FibonacciClient(peer, "/lab/counter/count")
    assert client.send(6) is None
    assert client.get_result(goal_id=client.send(5))["status"] == SUCCEEDED
    rosout = peer.subscription("/rosout", "Log")
    assert client.send(7) is None
    last = rosout.wait(lambda line: line["msg"].endswith("order 7"))
    assert (last["name"], last["level"]) == ("lab.counter", 30)
    assert last["file"].endswith("fibonacci.cpp") and last["line"] > 0
    stamp = "{sec}.{nanosec:09}".format(**last["stamp"])
    log = ours.process.log.read_text()
    assert f"[WARN] [{stamp}] [lab.counter]: Rejecting a goal of order 7\n" in log
    assert re.search(r"\[DEBUG\] \S+ \[lab.counter\]: Starting a goal of order 5\n", log)


def test_a_bad_command_line_ends_the_node_with_its_cause(bare_network, tmp_path):
    file = tmp_path / "parameters.yaml"
    file.write_text("/**:\n  ros__parameters:\n    max_order: 47\n")
    for words, cause in [(["--params-file", str(file)], "parameters.yaml:3"), (["-p"], "-p needs a value")]:
        result = subprocess.run([*bare_network.a.enter, program("fibonacci"), "--ros-args", *words],
                                capture_output=True, text=True, timeout=40)
        assert result.returncode == 1
        assert cause in result.stderr


def test_each_announced_type_hash_is_that_of_the_description_that_we_serve(hosts, peer):
    start_node(hosts)
    describe = Client(peer, f"{NODE}/get_type_description", "GetTypeDescription")
    assert not describe(type_hash="RIHS01_" + "0" * 64)["successful"]
    for topic in ["rt/rosout", "rt/fibonacci/_action/feedback", "rt/fibonacci/_action/status",
                  "rq/fibonacci/_action/send_goalRequest", "rr/fibonacci/_action/get_resultReply",
                  f"rt{NODE}/transition_event"]:
        announced = re.search(r"typehash=(\w+)", peer.wait_for_endpoint(topic))[1]
        reply = describe(type_hash=announced)
        described = {part: reply[part] for part in ("type_description", "referenced_type_descriptions")}
        for each in [reply["type_description"], *reply["referenced_type_descriptions"]]:
            for field in each["fields"]:
                del field["default_value"]
        assert "RIHS01_" + hashlib.sha256(json.dumps(described).encode()).hexdigest() == announced, topic
