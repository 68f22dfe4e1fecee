"""What rtpskit-spy tells of each vendor's participants."""

import json
import re
import shutil
import subprocess

import pytest
from conftest import cannot_run
from harness.peer import DURABLE, Peer
from harness.spy import (VENDORS, Spy, endpoints_in, only_one, role,
                         start_puppet)

VENDOR_IDS = {"rtpskit": "0000", "cyclone": "0110", "fastdds": "010f"}

each_vendor = pytest.mark.parametrize("vendor", VENDORS)


def laid_out(graph):
    """As Graphviz reads it: nodes and edges, each with its drawn `text`."""
    if not shutil.which("dot"):
        cannot_run("cannot run dot, of Debian's package graphviz")
    result = subprocess.run(["dot", "-Tjson"], input=graph, text=True,
                            capture_output=True)
    assert (result.returncode, result.stderr) == (0, "")
    drawing = json.loads(result.stdout)
    nodes, edges = drawing.get("objects", []), drawing.get("edges", [])
    for part in nodes + edges:
        part["text"] = [step["text"] for step in part.get("_ldraw_", [])
                        if step["op"] == "T"]
    return nodes, edges


@each_vendor
def test_ls_shows_a_participant_with_its_topics_and_qos(network, vendor):
    peer = Peer(vendor, network.b, lease_ms=20_000)
    peer.writer(topic="poses", partition="lab", deadline_ms=60_000,
                strength=3, **DURABLE)
    peer.reader(topic="orders", string_key=True, best_effort=True)
    as_text, as_json = Spy(network.a, "ls"), Spy(network.a, "--json", "ls")

    # Either may see the other spy, but never itself.
    listed = as_json.json()["participants"]
    assert sum(one["name"] == "rtpskit-spy" for one in listed) <= 1
    seen = only_one(listed, lambda one: one["name"] != "rtpskit-spy")
    assert seen["vendor_id"] == VENDOR_IDS[vendor]
    assert (seen["lease"], seen["contact"]) == (20, "answering")
    assert seen["default_unicast"][0].startswith(network.b.address + ":")
    writer, reader = sorted(seen["endpoints"], key=lambda e: e["kind"])[::-1]
    assert (writer["topic"], writer["type"], writer["partitions"]) == (
        "poses", "interop::Numbered", ["lab"])
    assert writer["qos"].items() >= {
        "reliability": "reliable", "durability": "transient-local",
        "deadline": 60, "ownership": "exclusive", "ownership_strength": 3,
        "lifespan": None}.items()
    assert (reader["type"], reader["qos"]["reliability"]) == (
        "interop::Named", "best-effort")

    text = as_text.text()
    assert f"participant {seen['guid'][:24]}" in text and "lease 20 s" in text
    assert re.search(r"writer poses \[interop::Numbered\] reliable, "
                     r'transient-local.*"lab", deadline 60 s', text)
    assert "reader orders [interop::Named] best-effort, volatile" in text


@each_vendor
def test_watch_tells_who_comes_and_goes_and_why(network, vendor):
    spy = Spy(network.a, "watch", "--json")
    for number, reason in enumerate(["said farewell", "lease expired"], 1):
        peer = Peer(vendor, network.b, lease_ms=3000)
        peer.writer(topic=f"t{number}")
        writer = spy.wait(event="endpoint_discovered", topic=f"t{number}")
        peer.close() if number == 1 else peer.kill()
        spy.wait(event="participant_lost", guid=writer["participant"],
                 reason=reason)
    spy.interrupt()

    events = spy.events()
    assert [event["event"] for event in events] == 2 * [
        "participant_discovered", "endpoint_discovered",
        "endpoint_lost", "participant_lost"]
    guids = [event["guid"] for event in events]
    assert guids[:4] == guids[3::-1] and len(set(guids)) == 4
    assert events[2]["reason"] in ("withdrawn", "said farewell")
    assert events[6]["reason"] == "lease expired"


def test_watch_gives_the_reason_in_text_too(bare_network):
    spy = Spy(bare_network.a, "watch")
    peer = Peer("rtpskit", bare_network.b, lease_ms=3000)
    peer.reader(topic="orders")
    spy.wait_to_say("joined: orders")
    peer.kill()
    spy.wait_to_say("left, lease expired: unnamed")
    assert [re.sub(r"^\S+ (\w+) \S+ ([^:]+):.*", r"\1 \2", line)
            for line in spy.interrupt().splitlines()] == [
        "participant joined", "reader joined",
        "reader left, lease expired", "participant left, lease expired"]


# For each topic: what keeps the two apart, the writer and the reader.
APART = {
    "reliability": ({"best_effort": True}, {}),
    "durability": ({}, DURABLE),
    "deadline": ({"deadline_ms": 70_000}, {"deadline_ms": 60_000}),
    "liveliness": ({}, {"liveliness": "topic"}),
    "ownership": ({"strength": 1}, {}),
    "partition": ({"partition": "lab"}, {"partition": "yard"}),
    "type name": ({"string_key": True}, {}),
}


@pytest.mark.parametrize("writing, reading", [
    ("rtpskit", "cyclone"), ("cyclone", "fastdds"), ("fastdds", "rtpskit")])
def test_why_and_graph_agree_with_the_vendors(network, writing, reading):
    publisher, subscriber = Peer(writing, network.b), Peer(reading, network.b)
    topics = {policy: policy.replace(" ", "_") for policy in APART}
    refused = [subscriber.reader(topic=topics[policy], **requested)
               for policy, (_, requested) in APART.items()]
    for policy, (offered, _) in APART.items():
        publisher.writer(topic=topics[policy], **offered)
    publisher.writer(topic="fine", partition="lab/*", **DURABLE)
    subscriber.reader(topic="fine", partition="lab/1").wait("matched")
    fine, told, drawn, listed = (
        Spy(network.a, *command) for command in (
            ["why", "fine", "--json"], ["why", "reliability"],
            ["graph"], ["graph", "--json"]))

    verdict = fine.json()
    assert verdict["ok"] and [p["matches"] for p in verdict["pairs"]] == [True]
    assert ("reliability is best-effort at the writer but reliable at the "
            "reader\n    to mend it, make the writer reliable, or the reader "
            "best-effort") in told.text(status=1)
    assert {pair["topic"]: [one["policy"] for one in pair["obstacles"]]
            for pair in listed.json()["pairs"]} == {
        "fine": [], **{topics[policy]: [policy] for policy in APART}}
    assert not any(reader.events("matched") for reader in refused)

    nodes, edges = laid_out(drawn.text())
    assert (len(nodes), len(edges)) == (2 + 8, 2 * 8)
    assert {nodes[edge["tail"]]["text"][0]: edge["text"][0].split(": ")[1]
            for edge in edges if edge.get("color") == "red"} == {
        topic: policy for policy, topic in topics.items()}


def test_why_judges_every_pair_and_names_every_obstacle(bare_network):
    peer = Peer("cyclone", bare_network.b)
    peer.writer(**DURABLE)
    peer.writer(best_effort=True, partition="lab")
    peer.reader(**DURABLE)
    verdict = Spy(bare_network.a, "why", "samples", "--json").json(status=1)
    assert [[(one["policy"], one["writer"], one["reader"])
             for one in pair["obstacles"]] for pair in verdict["pairs"]] == [
        [], [("partition", '"lab"', "the default"),
             ("reliability", "best-effort", "reliable"),
             ("durability", "volatile", "transient-local")]]


def test_why_tells_the_path_of_each_pair(bare_network):
    here, there = bare_network.a, bare_network.b
    writer = Peer("rtpskit", here).writer()
    for vendor, host in ("rtpskit", here), ("rtpskit", there), ("cyclone", here):
        Peer(vendor, host).reader().wait("matched")
    writer.wait("matched", 3)
    near, far = (Spy(host, "why", "samples", "--json") for host in (here, there))
    told = Spy(here, "why", "samples")

    def paths(spy):
        return sorted((pair["path"], pair["path_cause"]) for pair in spy.json()["pairs"])

    by_udp = [("UDP", "only rtpskit shares memory with rtpskit"), ("UDP", "they are on different hosts")]
    assert paths(near) == [*by_udp, ("shared memory", "")]
    assert paths(far) == [*by_udp, ("unknown", "only a spy on their host can ask")]
    assert "  path: shared memory\n" in told.text()


def test_why_suggests_near_names(bare_network):
    peer = Peer("fastdds", bare_network.b)
    for topic in "rt/chatter", "poses", "battery":
        peer.writer(topic=topic)
    peer.reader(topic="Psoes")
    ros, far, lonely = (Spy(bare_network.a, "why", *more) for more in (
        ["chatter"], ["lidar", "--json"], ["Psoes"]))
    assert ros.text(status=1).splitlines()[:2] == [
        "Topic chatter has no writer and no reader.",
        "Near names: rt/chatter"]
    assert far.json(status=1)["near_topics"] == []
    assert "has no writer.\nNear names: poses\n" in lonely.text()


def test_another_spy_is_no_mismatch(bare_network):
    peer = Peer("cyclone", bare_network.b)
    writers = [peer.writer(), peer.writer(strength=1)]
    Spy(bare_network.a, "rate", "samples")
    for writer in writers:
        writer.wait("matched")
    assert Spy(bare_network.a, "why", "samples", "--json").json()["ok"]


@pytest.mark.parametrize("reach, flags, hint", [
    ("localhost", [], "--range subnet"),
    ("subnet", ["--domain=1"], "ports 7650 to 7899")])
def test_when_nobody_is_heard_it_says_what_to_check(
        bare_network, reach, flags, hint):
    Peer("cyclone", bare_network.b).writer()
    why, rate = (Spy(bare_network.a, command, "samples", *flags, reach=reach)
                 for command in ["why", "rate"])
    rate.wait_to_say("Topic samples has no writer")
    assert hint in why.text(status=1)


def test_a_neighbour_does_not_hide_that_the_range_is_narrow(bare_network):
    Peer("cyclone", bare_network.b).writer()
    Peer("fastdds", bare_network.a).reader()
    text = Spy(bare_network.a, "why", "samples", reach="localhost").text()
    assert "has no writer" in text and "--range subnet" in text
    assert "(Fast DDS, at 10.77.0.1)" in text


def test_alone_it_lists_nobody(bare_network):
    listing = Spy(bare_network.a, "ls", "--json", "--seconds=0.5").json()
    assert listing["participants"] == []
    assert listing["notes"][0].startswith("Nobody was heard in domain 0")


@each_vendor
def test_without_multicast_a_peer_is_enough(bare_network, vendor, monkeypatch):
    # By default Cyclone takes any port, where nobody could seek it.
    monkeypatch.setenv("CYCLONEDDS_URI", "<Discovery><ParticipantIndex>auto"
                       "</ParticipantIndex></Discovery>")
    for host in bare_network.hosts:
        host.drop("ip daddr 224.0.0.0/4")
    Peer(vendor, bare_network.b).writer(topic="far")
    blind = Spy(bare_network.a, "why", "far", "--seconds=1")
    assert "--peer HOST" in blind.text(status=1)
    spy = Spy(bare_network.a, "ls", "--json", "--peer", bare_network.b.address)
    assert [end["topic"] for end in endpoints_in(spy.json())] == ["far"]


@each_vendor
def test_one_behind_a_firewall_is_explained(bare_network, vendor):
    bare_network.b.drop()
    Peer(vendor, bare_network.b, lease_ms=3000).writer()
    watch = Spy(bare_network.a, "watch")
    why = Spy(bare_network.a, "why", "samples")
    assert re.search(r"at 10.77.0.2\) is heard but does not answer.*firewall",
                     why.text(status=1))
    watch.wait_to_say("is heard but does not answer")


def test_one_with_no_address_in_range_is_explained(bare_network):
    start_puppet(bare_network.b, address="192.0.2.1")
    listing, drawn = Spy(bare_network.a, "ls", "--json"), Spy(
        bare_network.a, "graph")
    seen = only_one(listing.json()["participants"],
                    lambda one: one["name"] == "puppet")
    assert seen["contact"] == "out_of_range"
    assert "no address in range (192.0.2.1:" in listing.json()["notes"][0]
    (node,), _ = laid_out(drawn.text())
    assert node["text"][-1] == "out of range"


def test_names_stay_text(bare_network):
    name = '\x1b[2J\r\n"];x->y[\\N&lt;<b>{}%s\x7f\x9b\u202eé'
    raw = name.encode() + b"\xff\\"
    shown = (r'\x1b[2J\x0d\x0a"];x->y[\x5cN&lt;<b>{}%s\x7f\xc2\x9b'
             r"\xe2\x80\xae\xc3\xa9\xff\x5c")
    start_puppet(bare_network.b, name=raw, writers=[role(raw, raw)],
                 readers=[role(raw, b"other" + raw)])
    commands = [["ls"], ["watch"], ["why", shown], ["why", name], ["graph"]]
    spies = {(*command, *form): Spy(bare_network.a, *command, *form)
             for command in commands for form in ([], ["--json"])}
    for command, spy in spies.items():
        if command[0] == "watch":
            spy.wait_to_say("other")
            spy.interrupt()
        spy.text(status=1 if command[0] == "why" else 0)
        assert re.fullmatch(rb"[ -~\n]*", spy.process.log.read_bytes())

    assert f'writer {shown} [{shown}] ' in spies["ls",].text()
    assert f"joined: {shown} (vendor 7f7f" in spies["watch",].text()
    assert f"type name is {shown} at" in spies["why", shown].text(1)
    assert f"Near names: {shown}" in spies["why", name].text(1)
    decoded = raw.decode(errors="replace")
    writer = only_one(endpoints_in(spies["ls", "--json"].json()),
                      lambda end: end["kind"] == "writer")
    assert (writer["topic"], writer["type"], writer["partitions"]) == (
        decoded, decoded, [decoded])
    assert spies["watch", "--json"].events(name=decoded)

    nodes, edges = laid_out(spies["graph",].text())
    assert [node["text"][0] for node in nodes] == [shown, shown]
    assert [edge["text"] for edge in edges] == [
        [], [f"not from {shown} at 10.77.0.2: partition, type name"]]


def test_graphviz_takes_the_longest_names(bare_network):
    start_puppet(
        bare_network.b, name=b"\xff" * 8000, readers=[role(b"t")],
        writers=[role(b"t", bytes([128 + n]) * 255) for n in range(20)])
    nodes, _ = laid_out(Spy(bare_network.a, "graph").text())
    assert nodes[1]["text"][-1] == "and 17 more"
