"""Our ROS examples, against programs that use Cyclone DDS and Fast DDS as their rmw layers do."""

import re
import struct
import subprocess

import pytest
from harness.board import Board
from harness.network import Host
from harness.pairing import OTHERS
from harness.peer import program
from harness.ros import StandIn, Talkative, example
from harness.ros_node import Client, Node
from harness.spy import Spy, endpoints_in, role, start_puppet
from test_firmware import lan  # noqa: F401

STRING_HASH = "typehash=RIHS01_df668c740482bbd48fb39d76a70dfd4bd59db1288021743503259e948f6b1a18;"
PARAMETER_SERVICES = ["list_parameters", "get_parameters", "get_parameter_types", "describe_parameters",
                      "set_parameters", "set_parameters_atomically"]
CLIENT = ["open-requests", "open-replies"]

each_vendor = pytest.mark.parametrize("vendor", OTHERS)


@pytest.fixture
def network(network, monkeypatch):
    """The capture can end only once the programs have."""
    started = []
    start = Host.start

    def note(*arguments):
        started.append(start(*arguments))
        return started[-1]
    monkeypatch.setattr(Host, "start", note)
    yield network
    for process in started:
        process.kill()


@each_vendor
@pytest.mark.parametrize("distro", ["humble", "jazzy"])
def test_the_talker_is_heard_and_listed(network, vendor, distro):
    peer = StandIn(vendor, network.b, "listen", distro=distro)
    talker = example("talker", network.a, "--namespace=a/b", "--name=speaker", distro=distro)
    _, writer, _, user_data = peer.wait_for_endpoint("rt/a/b/chatter").split(" ")
    assert user_data == ("" if distro == "humble" else STRING_HASH)
    node = peer.process.until(lambda: [line for line in peer.said("node") if writer in line], "a node")[0]
    gid = r"(\w{32})" + ("00" * 8 if distro == "humble" else "")
    participant = re.fullmatch(f"node {gid} /a/b speaker( [rw]{gid})+", node)[1]
    assert peer.wait(f"participant {participant}").endswith(" enclave=/;")
    listed = {(kind, peer.wait(f"endpoint {guid}").split(" ")[2])
              for kind, guid in re.findall(f" ([rw]){gid}", node)}
    services = PARAMETER_SERVICES + ([] if distro == "humble" else ["get_type_description"])
    assert listed == {("w", "rt/a/b/chatter"), ("w", "rt/parameter_events"), ("w", "rt/rosout"),
                      *(("r", f"rq/a/b/speaker/{name}Request") for name in services),
                      *(("w", f"rr/a/b/speaker/{name}Reply") for name in services)}
    assert talker.process.terminate() == 0

    example("talker", network.a, distro=distro)
    assert re.fullmatch(r"heard Hello World: \d+", peer.wait("heard"))


@each_vendor
def test_a_humble_node_is_not_sent_the_graph_message_that_could_crash_it(network, vendor):
    peer = StandIn(vendor, network.b, "listen", distro="humble")
    wrong = example("talker", network.a, "--name=wrong", distro="jazzy")
    wrong.wait_to_log("since they run Humble and this context has Distro::jazzy")
    peer.wait("heard", 2)
    assert peer.said("node") == []
    example("talker", network.a, "--name=right", distro="humble")
    assert " right" in peer.wait("node")


@each_vendor
def test_a_later_node_is_reported_to_a_humble_context(network, vendor):
    StandIn(vendor, network.b, "listen", distro="jazzy")
    talker = example("talker", network.a, distro="humble")
    talker.wait_to_log("since they run Iron or later and this context has Distro::humble")


@each_vendor
@pytest.mark.parametrize("distro, ending", [("humble", "quits"), ("jazzy", "dies")])
def test_the_listener_hears_and_notices_a_lost_node(network, vendor, distro, ending):
    listener = example("listener", network.a, distro=distro)
    peer = StandIn(vendor, network.b, "talk first", "announce mouth", distro=distro)
    peer.repeat("talk hi\x1b[2J", listener, r"I heard: [hi\x1b[2J]")
    listener.wait_to_log("/peers/mouth is here")
    assert "gone" not in listener.process.log.read_text()
    peer.do("quit") if ending == "quits" else peer.process.kill()
    listener.wait_to_log("/peers/mouth is gone")


def test_the_first_node_follows_the_environment(network):
    variables = ["env", "ROS_DOMAIN_ID=7", "ROS_AUTOMATIC_DISCOVERY_RANGE=SUBNET"]
    network.a.start("parrot", *variables, program("first_node"))
    example("talker", network.b, "--domain=7")
    echo = Spy(network.b, "echo", "/parrot/shouts", "--domain=7", "--count=1", "--json")
    assert re.search(rb"Hello World: \d+!", bytes.fromhex(echo.json()["payload"]))


def test_one_server_answers_clients_of_every_vendor_and_each_sees_only_its_own(network):
    network.lose(10)
    example("add_server", network.a)
    clients = [StandIn(vendor, network.b, *CLIENT) for vendor in OTHERS * 2]
    ours = example("add_client", network.b, "--timeout=40", "--", "-2", "44")
    for client in clients:
        client.wait("available")
    for number in range(1, 6):
        for base, client in enumerate(clients):
            client.do(f"call {base * 100} {number}")
    for base, client in enumerate(clients):
        client.wait("reply", 5)
        assert client.said("reply") == [f"reply {number} {base * 100 + number}" for number in range(1, 6)]
    assert [client.said("other") for client in clients] == [[]] * 4
    assert ours.wait("Result") == "Result of add_two_ints: 42"


@each_vendor
def test_two_clients_get_their_own_sums_from_a_foreign_server(network, vendor):
    clients = [example("add_client", network.a, str(a), "1", "--timeout=40") for a in (10, 20)]
    server = StandIn(vendor, network.b, "serve")
    assert [client.wait("Result")[-2:] for client in clients] == ["11", "21"]
    assert [client.process.wait() for client in clients] == [0, 0]
    server.wait("request", 2)
    assert sorted(server.said("request")) == ["request 10 1", "request 20 1"]


def test_a_client_sends_servers_of_both_vendors_only_what_they_can_read(network):
    servers = [StandIn(vendor, network.b, "serve") for vendor in OTHERS]
    client = Talkative(network.a.start("caller", program("ros_caller"), "add"))
    for server in servers:
        server.wait("request", 20)
    client.wait("sum", 20)
    for server in servers:
        numbers = [re.fullmatch(r"request (\d+) 1000", line)[1] for line in server.said("request")]
        assert len(set(numbers)) == len(numbers)
    sums = client.said("sum")
    assert sums == [f"sum {number} {number + 1000}" for number in range(1, len(sums) + 1)]


def test_fragments_keep_their_related_identity_both_ways(network):
    ours = Talkative(network.a.start("caller", program("ros_caller"), "echo"))
    peer = StandIn("fastdds", network.b)
    peer.repeat("echo 20000", peer, "echoed 20000")
    ours.wait("echoed", 3)


@each_vendor
def test_scenario_24_the_reply_waits_for_its_reader(network, vendor):
    server = example("add_server", network.a)
    early = StandIn(vendor, network.b, "open-requests")
    early.wait("can request")
    early.do("call 1 2")
    # Another client's whole exchange gives the request time to arrive, and shows that it blocks nobody.
    assert example("add_client", network.b, "3", "4").wait("Result").endswith(" 7")
    server.wait("Incoming")
    assert server.said("Incoming") == ["Incoming request: 3 + 4"]
    early.do("open-replies")
    assert early.wait("reply") == "reply 1 3"


def test_a_call_without_a_server_times_out(bare_network):
    client = example("add_client", bare_network.a, "1", "2", "--timeout=1")
    assert client.process.wait() == 1
    assert "no reply: the time ran out" in client.process.log.read_text()


@pytest.mark.parametrize("number", [str(2**63), str(-2**63 - 1), "9" * 20])
def test_a_summand_past_64_bits_is_refused(bare_network, number):
    client = example("add_client", bare_network.a, "--", "0", number)
    assert client.process.wait() == 2
    assert f"{number} is not a whole number from" in client.process.log.read_text()


def test_a_bad_argument_gives_status_2_and_stays_text(bare_network):
    for words, cause in [
        ([], "--distro"),
        (["--distro=foxy\x1b"], r"foxy\x1b"),
        (["--distro=jazzy", "--name=a/b"], "a node's name"),
        (["--distro=jazzy", "--peer=no such\x07host"], r"no such\x07host"),
        (["--distro=jazzy", "--interface=eth\n9"], r"eth\x0a9"),
        (["--distro=jazzy", "--group=10.0.0.1"], "10.0.0.1"),
        (["ROS_DOMAIN_ID=x", "ROS_DISTRO=jazzy"], "ROS_DOMAIN_ID"),
        (["ROS_AUTOMATIC_DISCOVERY_RANGE=SUBNTE", "ROS_DISTRO=jazzy"], 'RANGE is "SUBNTE"'),
    ]:
        flags = [word for word in words if word.startswith("-")]
        command = ["env", *(word for word in words if word not in flags), program("talker"), *flags]
        result = subprocess.run([*bare_network.a.enter, *command], capture_output=True, text=True, timeout=40)
        assert (result.returncode, result.stdout) == (2, ""), words
        assert cause in result.stderr
        assert re.fullmatch(r"[ -~\n]*", result.stderr)


def test_the_spy_shows_nodes_and_takes_ros_names(bare_network):
    watch = Spy(bare_network.a, "watch", "--json")
    server = StandIn("cyclone", bare_network.b, "serve", "talk x", "announce old", distro="humble")
    StandIn("fastdds", bare_network.b, "listen", "announce new\x1b")
    watch.wait(event="node_discovered", name="/peers/old")
    watch.wait(event="node_discovered", name="/peers/new\x1b")
    text, listing, why, service, graph = (Spy(bare_network.a, *words, "--seconds=5") for words in (
        ["ls"], ["ls", "--json"], ["why", "/chatter"], ["why", "/add_two_ints", "--json"], ["graph"]))
    assert ("  node /peers/old\n"
            "    serves /add_two_ints [example_interfaces/srv/AddTwoInts]\n"
            "    publishes /chatter [std_msgs/msg/String]\n") in text.text()
    assert "  node /peers/new\\x1b\n    subscribes to /chatter [std_msgs/msg/String]\n" in text.text()
    chatter = {each["guid"] for each in endpoints_in(listing.json()) if each["ros_name"] == "/chatter"}
    nodes = [node for participant in listing.json()["participants"] for node in participant["nodes"]]
    assert [len(chatter & set(node["endpoints"])) for node in nodes] == [1, 1]
    assert re.match(r"match\n  writer \S+ of node /peers/old in ", why.text())
    assert [each["topic"] for each in service.json()["readers"]] == ["rq/add_two_intsRequest"]
    assert r"\n/peers/old" in graph.text()
    server.do("quit")
    watch.wait(event="node_lost", name="/peers/old")


@each_vendor
def test_the_firmware_obeys_cmd_vel_and_stops_when_its_commander_is_lost(lan, vendor):  # noqa: F811
    base = Talkative(Board(lan, "../../../ros2-base.elf").process)
    pilot = StandIn(vendor, lan.b)
    # It has cmd_vel, the six parameter services and their events.
    assert re.fullmatch(r"node \w{32} / base( r\w{32}){7}( w\w{32}){7}", pilot.wait("node"))
    pilot.repeat("drive nan 0", base, "stop: the command is not a number")
    pilot.repeat("drive -9 0", base, "motors -2000 -2000")
    base.wait("stop: the commander is silent")
    pilot.repeat("drive 0.5 0", base, "motors 500 500")
    pilot.do("quit")
    base.wait("stop: the commander is lost")

    pilot = StandIn(vendor, lan.b)
    pilot.repeat("drive 0 10", base, "motors -1500 1500")
    pilot.process.kill()
    base.wait("stop: the commander is lost", 2)
    base.process.until(lambda: base.process.lines[-1] == "motors 0 0", "a stop")


@each_vendor
def test_a_peer_sets_the_firmwares_parameter(lan, vendor):  # noqa: F811
    base = Talkative(Board(lan, "../../../ros2-base.elf").process)
    pilot = Node(vendor, lan.b)
    set_each = Client(pilot, "/base/set_parameters", "SetParameters")
    for speed, is_taken in [(2001, False), (300, True)]:
        value = {"name": "top_speed", "value": {"type": 2, "integer_value": speed}}
        assert [each["successful"] for each in set_each(parameters=[value])["results"]] == [is_taken]
    assert Client(pilot, "/base/list_parameters", "ListParameters")()["names"] == ["top_speed"]
    pilot.repeat("drive 0.5 0", base, "motors 300 300")


def test_the_spy_shows_both_type_hashes_of_a_pair_that_differs(bare_network):
    def hashed(digit):
        entry = f"typehash=RIHS01_{digit * 64};".encode()
        return role(b"rt/drive", qos={0x2c: struct.pack("<I", len(entry)) + entry})
    start_puppet(bare_network.b, writers=[hashed("1")], readers=[hashed("2")])
    pair, = Spy(bare_network.a, "why", "/drive", "--json").json(status=1)["pairs"]
    assert [(one["policy"], one["writer"], one["reader"]) for one in pair["obstacles"]] == [
        ("type hash", "RIHS01_" + "1" * 64, "RIHS01_" + "2" * 64)]
