"""Looking never disturbs: the spy and the listener among nodes that apply the rules of ROS's rmw layers."""

import re
import struct

from harness.peer import program
from harness.process import poll_until
from harness.ros import StandIn, example
from harness.spy import Spy, start_puppet
from test_ros2 import CLIENT, each_vendor

REQUESTS = "rq/add_two_intsRequest"
REPLIES = "rr/add_two_intsReply"


def our_endpoints(node, topic):
    """The user data of each that the node has discovered. rtpskit's GUIDs begin with its vendor id, zero."""
    lines = (line.split(" ", 3) for line in node.said("endpoint 0000"))
    return [user_data for _, _, name, user_data in lines if name == topic]


def wait_for_ours(node, topic):
    return node.process.until(lambda: our_endpoints(node, topic), f"our endpoint on {topic}")


def has_shown(spy, *numbers):
    ending = struct.pack(f"<{len(numbers)}q", *numbers).hex()
    return any(event["payload"].endswith(ending) for event in spy.events(event="sample"))


def call_until_shown(client, spy, a, b, *numbers):
    """The spy's reader may match after the first calls."""
    def is_shown():
        client.do(f"call {a} {b}")
        return has_shown(spy, *numbers)
    poll_until(is_shown, f"a sample with {numbers}")


@each_vendor
def test_a_service_stays_available_while_the_spy_echoes_it(bare_network, vendor):
    StandIn(vendor, bare_network.b, "serve")
    early = StandIn(vendor, bare_network.b, *CLIENT)
    early.wait("available")
    spy = Spy(bare_network.a, "echo", "/add_two_ints", "--json")
    call_until_shown(early, spy, 40, 2, 42)
    if vendor == "cyclone":
        call_until_shown(early, spy, 7, 8, 7, 8)
    late = StandIn(vendor, bare_network.b, *CLIENT)
    wait_for_ours(late, REPLIES)
    late.wait("available")
    assert early.said("unavailable") + late.said("unavailable") == []
    assert ("Requests to /add_two_ints are not read" in spy.said()) == (vendor == "fastdds")


@each_vendor
def test_the_spy_is_not_taken_for_the_half_of_a_server_that_is_yet_to_be_discovered(bare_network, vendor):
    server = StandIn(vendor, bare_network.b, "open-answers")
    client = StandIn(vendor, bare_network.b, *CLIENT)
    Spy(bare_network.a, "rate", "/add_two_ints")
    wait_for_ours(client, REPLIES)
    if vendor == "cyclone":
        client.wait("can request")
    # Two samples from the server's participant show that the client has had time to judge.
    client.do("listen")
    for _ in range(2):
        server.repeat("talk x", client, "heard")
    assert client.said("available") == []
    server.do("serve")
    client.wait("available")


def test_requests_are_read_only_while_no_node_would_count_the_reader(bare_network):
    example("add_server", bare_network.a)
    pairing = StandIn("cyclone", bare_network.b, *CLIENT)
    spy = Spy(bare_network.a, "echo", "/add_two_ints", "--json")
    call_until_shown(pairing, spy, 1, 2, 1, 2)
    counting = StandIn("fastdds", bare_network.b, *CLIENT)
    spy.wait_to_say("unavailable to the nodes of RTPSParticipant (Fast DDS")
    counting.wait("available")
    call_until_shown(counting, spy, 40, 2, 42)
    counting.do("quit")
    call_until_shown(pairing, spy, 3, 4, 3, 4)


def test_our_client_writes_nothing_more_for_the_spy(bare_network):
    StandIn("cyclone", bare_network.b, "serve")
    bare_network.a.start("caller", program("ros_caller"), "add")
    spy = Spy(bare_network.a, "echo", REQUESTS, "--json")
    # Only a request in Cyclone's dialect has this size: its encapsulation, its header and two numbers.
    assert spy.wait(event="sample")["size"] == 4 + 16 + 16


def test_a_server_without_an_id_stays_available_to_a_client_that_pairs_by_ids(bare_network):
    server = StandIn("cyclone", bare_network.b, "serve unpaired")
    client = StandIn("cyclone", bare_network.b, *CLIENT)
    client.wait("available")
    spy = Spy(bare_network.a, "echo", "/add_two_ints", "--json")
    spy.wait_to_say("Requests to /add_two_ints are not read")
    call_until_shown(client, spy, 40, 2, 42)
    late = StandIn("cyclone", bare_network.b, *CLIENT)
    wait_for_ours(late, REPLIES)
    late.wait("available")
    assert our_endpoints(late, REQUESTS) == []
    server.wait("request")


def test_the_spy_s_readers_of_a_service_are_best_effort_and_go_with_it(bare_network):
    watch = Spy(bare_network.a, "watch", "--json")
    node = StandIn("cyclone", bare_network.b, "serve", *CLIENT)
    Spy(bare_network.a, "echo", "/add_two_ints", "--reliable")

    def ours(event):
        return {one["topic"]: one["qos"]["reliability"] for one in watch.events(event=event)
                if one["guid"].startswith("0000") and one["ros_name"]}
    poll_until(lambda: len(ours("endpoint_discovered")) == 2, "both readers")
    assert ours("endpoint_discovered") == {REQUESTS: "best-effort", REPLIES: "best-effort"}
    node.do("quit")
    poll_until(lambda: len(ours("endpoint_lost")) == 2, "both withdrawals")


def test_no_reader_that_looks_makes_a_node_warn_of_its_type_hash(bare_network):
    """rmw_cyclonedds warns of an endpoint without user data, or with a `typehash` that it cannot parse."""
    node = StandIn("cyclone", bare_network.b, "talk x", "serve", *CLIENT)
    example("listener", bare_network.a)
    for topic in ("/chatter", "/add_two_ints"):
        Spy(bare_network.a, "echo", topic)
    # The listener has a graph writer and a subscription, and each program has a graph reader.
    for topic, count in {"ros_discovery_info": 4, "rt/chatter": 2, REQUESTS: 1, REPLIES: 1}.items():
        poll_until(lambda: len(our_endpoints(node, topic)) >= count, f"{count} endpoints on {topic}")
        for user_data in our_endpoints(node, topic):
            assert re.fullmatch(r"(typehash=RIHS01_[0-9a-f]{64};|(?!typehash)\w+=\w+;)+", user_data), topic


def test_only_rtpskit_is_called_so_among_those_without_a_vendor_id(bare_network):
    example("talker", bare_network.a)
    start_puppet(bare_network.b, vendor="0000")
    listing = Spy(bare_network.a, "ls", "--json").json()
    assert {one["vendor"]: [node["name"] for node in one["nodes"]] for one in listing["participants"]} == {
        "rtpskit": ["/talker"], "unregistered": []}
