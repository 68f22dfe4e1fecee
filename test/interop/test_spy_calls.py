"""The spy as a client of services, actions and parameters, and what `ls` and `why` say of those."""

import signal

import pytest
from harness.ros import StandIn
from harness.ros_node import FibonacciClient, FibonacciServer, Node, Server
from harness.spy import Spy, only_one
from test_ros2 import CLIENT, each_vendor
from test_ros2_node import ABORTED, CANCELED, NODE, SLOW, start_node
from test_spy_ros_types import put

CANCEL_REJECTED = 1


@pytest.fixture
def types(tmp_path):
    put(tmp_path, "example_interfaces/srv/AddTwoInts.srv", "int64 a\nint64 b\n---\nint64 sum\n")
    put(tmp_path, "example_interfaces/action/Fibonacci.action",
        "int32 order\n---\nint32[] sequence\n---\nint32[] so_far\n")
    return f"--types={tmp_path}"


def events_of(spy):
    return [(one["event"], one.get("value")) for one in spy.events()]


@each_vendor
def test_a_service_is_called_in_its_dialect_and_a_bad_request_is_not_sent(bare_network, types, vendor):
    server = StandIn(vendor, bare_network.b, "serve")
    misspelt = Spy(bare_network.a, "call", "/add_two_ints", '{"a": 1, "c": 2}', types)
    untyped = Spy(bare_network.a, "call", "/add_two_ints", '{"a": 1}')
    assert misspelt.text(status=2) + untyped.text(status=1) == ""
    assert 'there is no field "c"; the fields are a, b' in misspelt.said()
    assert "neither --types nor AMENT_PREFIX_PATH has example_interfaces/srv/AddTwoInts.srv" in untyped.said()
    assert Spy(bare_network.a, "call", "add_two_ints", '{"a": 44, "b": -2}', types).text() == "{sum: 42}"
    server.wait("request")
    assert len(server.said("request")) == 1


def test_a_call_without_a_server_names_the_cause(bare_network, types):
    StandIn("cyclone", bare_network.b, "open-answers", "announce old")
    start_node(bare_network)
    causes = {
        ("call", "/add_two_ints", types): "the server has no reader of rq/add_two_intsRequest",
        ("call", "/fibonacci"): "An action has that name: use `goal`.",
        ("goal", "/fibonaci"): "Action /fibonaci has no server.\nNear names: /fibonacci\n",
        ("param", "list", "/peers/old"): "Node /peers/old has no parameter services.",
        ("param", "list", "/old"): f"There is no node /old.\nThe nodes are: {NODE}, /peers/old\n",
    }
    for spy, cause in [(Spy(bare_network.b, *words), cause) for words, cause in causes.items()]:
        assert spy.text(status=1) == ""
        assert cause in spy.said()


def test_a_call_ends_when_its_time_is_up_or_its_server_goes(bare_network, tmp_path):
    put(tmp_path, "lifecycle_msgs/srv/GetState.srv", "---\nuint8 id\nstring label")
    node = Node("cyclone", bare_network.b)
    server = Server(node, "/state", "GetState")
    words = ["call", "/state", f"--types={tmp_path}"]
    patient = Spy(bare_network.a, *words, "--seconds=100")
    server.take()
    hasty = Spy(bare_network.a, *words, "--seconds=3")
    assert hasty.text(status=1) == ""
    assert "/state has not answered: the time is up" in hasty.said()
    node.do("quit")
    assert patient.text(status=1) == ""
    assert "/state has not answered: its server has gone" in patient.said()


@pytest.mark.parametrize("distro", ["jazzy", "lyrical"])
def test_our_node_describes_its_services_and_its_action(bare_network, monkeypatch, distro):
    monkeypatch.setenv("ROS_DISTRO", distro)
    start_node(bare_network)
    state = Spy(bare_network.b, "call", f"{NODE}/get_state", "--json")
    reached = Spy(bare_network.b, "goal", "/fibonacci", '{"order": 4}', "--json")
    too_high = Spy(bare_network.b, "goal", "/fibonacci", '{"order": 47}')
    assert state.json()["value"] == {"current_state": {"id": 3, "label": "active"}}
    reached.text()
    assert ("feedback", {"sequence": [0, 1, 1]}) in events_of(reached)
    assert events_of(reached)[-1] == ("succeeded", {"sequence": [0, 1, 1, 2, 3]})
    assert too_high.text(status=1).split()[1] == "rejected"


@each_vendor
def test_ctrl_c_cancels_the_goal_and_waits_for_its_end(bare_network, types, vendor):
    server = FibonacciServer(Node(vendor, bare_network.b))
    spy = Spy(bare_network.a, "goal", "/fibonacci", '{"order": 9}', types, "--json")
    goal, result = server.accept(9)
    server.feedback.wait_matched()
    server.feedback.write({"goal_id": b"?" * 16, "numbers": [7]})
    server.feedback.write({"goal_id": goal, "numbers": [0, 1]})
    assert spy.wait(event="feedback")["goal_id"] == goal.hex()
    spy.signal(signal.SIGINT)
    cancel = server.cancel_goal.take()
    assert cancel.fields["goal_info"]["goal_id"] == goal
    cancel.answer()
    result.answer(status=CANCELED, numbers=[0, 1, 1])
    spy.text(status=1)
    assert events_of(spy) == [
        ("accepted", None), ("feedback", {"so_far": [0, 1]}), ("canceled", {"sequence": [0, 1, 1]})]


@pytest.mark.parametrize("ending", ["aborts", "quits", "goes on"])
def test_a_goal_that_does_not_succeed_gives_status_1(bare_network, types, ending):
    node = Node("fastdds", bare_network.b)
    server = FibonacciServer(node)
    spy = Spy(bare_network.a, "goal", "/fibonacci", '{"order": 9}', types)
    _, result = server.accept(9)
    if ending == "aborts":
        result.answer(status=ABORTED, numbers=[5])
    elif ending == "quits":
        node.do("quit")
    else:
        spy.signal(signal.SIGTERM)
        server.cancel_goal.take().answer(return_code=CANCEL_REJECTED)
    spy.text(status=1)
    assert {"aborts": " aborted: {sequence: [5]}\n",
            "quits": "The goal has no result: the action server has gone",
            "goes on": "The server refuses to cancel the goal.\nThe goal has not ended within 3 s."
            }[ending] in spy.said()


def test_the_parameters_of_our_node_are_listed_read_and_set(bare_network):
    start_node(bare_network, period_ms=SLOW)

    def param(*words):
        return Spy(bare_network.b, "param", words[0], NODE, *words[1:])
    assert param("list").text().split() == ["autostart", "max_order", "period_ms", "use_sim_time"]
    assert param("set", "max_order", "7").text() == "7"
    for words, status, cause in [
        (["set", "max_order", "47"], 1, f"Node {NODE} refuses to set max_order: "),
        (["set", "max_order", "7.5"], 2, "expected an integer"),
        (["set", "max_order", "null"], 2, "cannot be null"),
        (["get", "speed"], 1, "has no value for a parameter speed"),
    ]:
        spy = param(*words)
        assert spy.text(status) == ""
        assert cause in spy.said()
    assert param("get", "max_order", "--json").json() == {
        "node": NODE, "name": "max_order", "type": "integer", "value": 7}


@each_vendor
def test_a_value_takes_its_declared_type_and_a_node_s_text_stays_text(bare_network, vendor):
    node = Node(vendor, bare_network.b)
    get, put_one, names, describe = (Server(node, f"/other/{name}", kind) for name, kind in [
        ("get_parameters", "GetParameters"), ("set_parameters_atomically", "SetParametersAtomically"),
        ("list_parameters", "ListParameters"), ("describe_parameters", "DescribeParameters")])

    def param(*words):
        return Spy(bare_network.a, "param", words[0], "/other", *words[1:])

    for declared, text, sent in [
        ([{"type": 2}], "-7", {"type": 2, "integer_value": -7}),
        ([{"type": 3}], '"-Infinity"', {"type": 3, "double_value": float("-inf")}),
        ([{"type": 3}], "2", {"type": 3, "double_value": 2.0}),
        ([{"type": 4}], "true", {"type": 4, "string_value": "true"}),
        ([{"type": 5}], "[3, 255]", {"type": 5, "byte_array_value": [3, 255]}),
        ([], "[1, 2.5]", {"type": 8, "double_array_value": [1.0, 2.5]}),
    ]:
        spy = param("set", "p", text)
        describe.take().answer(descriptors=declared)
        request = put_one.take()
        assert request.fields["parameters"][0]["value"].items() >= sent.items()
        request.answer(result={"successful": False, "reason": "no\x1b[2J"})
        spy.text(status=1)
        assert r"refuses to set p: no\x1b[2J" in spy.said()
    spy = param("list")
    names.take().answer(names=["b\n", "a"])
    assert spy.text() == "a\nb\\x0a"
    spy = param("get", "p")
    get.take().answer(values=[{"type": 9, "string_array_value": ["\x1b"]}])
    assert spy.text() == r'["\u001b"]'


def test_ls_and_why_take_an_action_for_one_thing(bare_network):
    start_node(bare_network)
    for vendor in ("cyclone", "fastdds"):
        FibonacciClient(Node(vendor, bare_network.b)).send_goal.wait_matched()
    short, long, listing, why = (Spy(bare_network.a, *words) for words in (
        ["ls"], ["ls", "--all"], ["ls", "--json"], ["why", "/fibonacci"]))
    ours = only_one(short.text().split("participant "), lambda text: NODE in text)
    assert f"  node {NODE}\n    serves action /fibonacci [example_interfaces/action/Fibonacci]\n" in ours
    assert f"    serves {NODE}/get_state [" in ours
    assert "    serves 7 standard services\n" in ours
    assert "  and 22 endpoints of actions and standard services" in ours
    assert "_action" not in ours and "get_parameters" not in ours
    assert f"    serves {NODE}/get_parameters [" in long.text()
    assert "  reader rq/fibonacci/_action/send_goalRequest [" in long.text()
    node, = only_one(listing.json()["participants"], lambda one: one["nodes"])["nodes"]
    assert node["actions"] == [
        {"name": "/fibonacci", "type": "example_interfaces/action/Fibonacci", "role": "server"}]
    assert why.text().endswith("2 clients, 1 server; 2 of 2 pairs can talk.")


def test_why_explains_a_client_without_a_server(bare_network):
    StandIn("cyclone", bare_network.b, "serve")
    StandIn("fastdds", bare_network.b, *CLIENT).wait("can request")
    FibonacciClient(Node("cyclone", bare_network.b))
    dialects, as_json, alone = (Spy(bare_network.a, "why", *words) for words in (
        ["/add_two_ints"], ["/add_two_ints", "--json"], ["/fibonacci"]))
    assert dialects.text(status=1).splitlines()[3:] == [
        "  on rq/add_two_intsRequest, service dialect is rmw_fastrtps's at the client's writer "
        "but rmw_cyclonedds's at the server's reader",
        "    to mend it, run the client and the server with the same RMW_IMPLEMENTATION",
        "1 client, 1 server; 0 of 1 pair can talk."]
    verdict = as_json.json(status=1)
    assert verdict["kind"] == "service"
    assert [pair["matches"] for pair in verdict["client_server_pairs"]] == [False]
    assert "Action /fibonacci has no server." in alone.text(status=1)


def test_why_finds_the_reader_that_makes_a_service_unavailable_to_fast_dds(bare_network):
    StandIn("fastdds", bare_network.b, "serve")
    client = StandIn("fastdds", bare_network.b, *CLIENT)
    client.wait("available")
    Node("fastdds", bare_network.b).do(
        "reader rq/add_two_intsRequest example_interfaces::srv::dds_::AddTwoInts_Request_ Empty volatile")
    client.wait("unavailable")
    text = Spy(bare_network.a, "why", "/add_two_ints").text(status=1)
    assert "the client matches 2 readers of rq/add_two_intsRequest but 1 writer of the replies" in text
    assert "the server has no writer of rr/add_two_intsReply" in text
