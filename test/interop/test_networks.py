"""Discovery where the network is not one plain link, or does not stay as it was."""

import os
import signal
import time

import pytest
from harness.network import LINK
from harness.pairing import OTHERS, US
from harness.peer import Peer, wait_matched, write_until_received
from harness.process import poll_until
from harness.spy import Spy

ALL = [US, *OTHERS]
GROUPS = {US: "ff05::77", "cyclone": "ff02::ffff:efff:1", "fastdds": "ff1e::ffff:efff:1"}
LEASE = {"lease_ms": 4000}


class Talk:
    """A reliable stream from each of two participants to the other."""

    def __init__(self, one, other, **qos):
        self.peers = one, other
        self.pairs = [(source.writer(topic=topic, depth=100, **qos), sink.reader(topic=topic, **qos))
                      for source, sink, topic in ((one, other, "there"), (other, one, "back"))]

    def check(self):
        """It flows both ways, with nothing lost or doubled."""
        for writer, reader in self.pairs:
            write_until_received(writer, reader)
            writer.write(10)
            reader.wait_for_counter(writer.written)
            assert reader.counters()[-10:] == list(range(writer.written - 9, writer.written + 1))
        return self

    def losses(self):
        return [event["reason"] for peer in self.peers for event in peer.events("participant_lost")]


def sent_frames(host, link):
    return next(int(line.split()[10]) for line in host.run("cat", "/proc/net/dev").splitlines()
                if line.split()[0] == f"{link}:")


@pytest.mark.parametrize("knowing", ["we", "they"])
@pytest.mark.parametrize("vendor", OTHERS)
def test_without_multicast_one_side_knowing_the_other_is_enough(network, vendor, knowing):
    for host in network.hosts:
        host.drop("meta pkttype multicast")
    # The one that knows starts first, so its first probes find nobody.
    if knowing == "we":
        ours = Peer(US, network.a, peer=network.b.address)
        time.sleep(1)
        theirs = Peer(vendor, network.b, peer="none")
    else:
        theirs = Peer(vendor, network.b, peer=network.a.address, **LEASE)
        time.sleep(1)
        ours = Peer(US, network.a, **LEASE)
    talk = Talk(ours, theirs).check()
    time.sleep(5)
    assert not talk.check().losses()


@pytest.mark.parametrize("first", ["we", "they"])
@pytest.mark.parametrize("vendor, options", [
    ("cyclone", {}), ("cyclone", {"peer": "localhost"}), ("fastdds", {}), ("fastdds", {"peer": "none"})],
    ids=["cyclone-default", "cyclone-ros-localhost", "fastdds-default", "fastdds-ros-localhost"])
def test_localhost_range_with_a_peer_that_names_no_interface(bare_network, vendor, options, first):
    """ROS 2 keeps to its host by turning multicast off and seeking localhost. Cyclone still sends from the
    host's real address, and by default it has none of the formula's ports."""
    a = bare_network.a
    # Whatever has no vendor id is ours.
    a.run("nft", f"""
        add chain ip link out {{ type filter hook postrouting priority 0; }}
        add rule ip link out oifname {LINK} meta l4proto udp @th,112,16 0 counter name dropped""")
    ours = Peer(US, a, loopback=True) if first == "we" else None
    theirs = [Peer(vendor, a, **options) for _ in range(2)]
    ours = ours or Peer(US, a, loopback=True)
    # The second is not reached by chance, as it would be by unicast to the port that they share.
    wait_matched(ours.writer(), theirs[1].reader())
    assert not Talk(ours, theirs[0]).check().losses()
    assert a.dropped() == 0, "a datagram of ours left the host"


def test_localhost_range_with_a_peer_that_ignores_loopback(bare_network):
    """Cyclone DDS 11 ignores announcements that arrive on an interface which it does not use."""
    a = bare_network.a
    ours = Peer(US, a, loopback=True)
    a.run("nft", "add rule ip link in ip daddr { 127.0.0.1, 239.255.0.1 } udp dport != 7410-7411 drop")
    Talk(ours, Peer("cyclone", a)).check()


def test_localhost_range_with_a_peer_that_none_of_our_announcements_finds(bare_network):
    """Cyclone DDS 11 is such a one, when another process takes the unicast to the port that they share."""
    a = bare_network.a
    ours = Peer(US, a, loopback=True)
    # Whatever has no vendor id is ours.
    a.run("nft", "add rule ip link in udp dport 7400 @th,112,16 0 drop")
    Talk(ours, Peer("cyclone", a)).check()


@pytest.mark.parametrize("vendor", OTHERS)
def test_localhost_range_with_a_peer_on_an_address_that_came_later(bare_network, vendor):
    ours = Peer(US, bare_network.a, loopback=True)
    bare_network.a.move("10.77.0.11")
    Talk(ours, Peer(vendor, bare_network.a)).check()


@pytest.mark.parametrize("traffic, group", [
    ("data", "239.255.0.1"), ("data", "239.1.2.3"), ("all", "239.1.2.3")])
def test_a_peer_with_only_multicast_locators(network, traffic, group):
    Talk(Peer(US, network.a), Peer("fastdds", network.b, only_multicast=traffic, group=group)).check()


def test_a_multicast_locator_out_of_range_is_explained(bare_network):
    a = bare_network.a
    Peer("fastdds", a, only_multicast="data", group="239.255.0.1").reader(best_effort=True)
    wait_matched(Peer(US, a, loopback=True).writer(), Peer(US, a).writer())
    wide, narrow = (Spy(a, "why", "samples", reach=name) for name in ("subnet", "localhost"))
    for text in wide.text(status=1), narrow.text(status=1):
        assert "but 239.255.0.1:7401 at the reader" in text
        assert "1 of 2 pairs can talk" in text
    assert "no locator in range (239.255.0.1:7401)" in narrow.text(status=1)
    assert "no locator in range" not in wide.text(status=1)


def test_a_container_that_announces_the_ports_that_its_host_forwards(bare_network):
    host, container = bare_network.hosts
    host.run("ip", "-batch", "-", stdin=f"""
        link add docker0 type bridge
        link add veth0 master docker0 up type veth peer name eth0 netns {container.pid}
        address add 172.17.0.1/16 dev docker0
        link set docker0 up""")
    container.run("ip", "-batch", "-", stdin=f"""
        address flush dev {LINK}
        address add 172.17.0.2/16 dev eth0
        link set eth0 up
        route replace default via 172.17.0.1""")
    poll_until(lambda: host.is_up("docker0") and container.is_up("eth0"), "the bridge")
    # Nothing reaches the container but through the published ports.
    host.run("nft", f"""
        add chain ip link publish {{ type nat hook output priority -100; }}
        add rule ip link publish ip daddr {host.address} udp dport 7450-7451 dnat to 172.17.0.2
        add chain ip link out {{ type filter hook postrouting priority 0; }}
        add rule ip link out oifname docker0 meta l4proto udp ct status ! dnat drop""")
    ours = Peer(US, host)
    Talk(ours, Peer("fastdds", container, peer=host.address, published_at=host.address)).check()


@pytest.mark.parametrize("addresses", ["unique-local", "link-local"])
@pytest.mark.parametrize("vendor", ALL)
def test_ipv6(bare_network, capture, vendor, addresses):
    for number, host in enumerate(bare_network.hosts, 1):
        if addresses == "unique-local":
            host.run("ip", "address", "add", f"fd77::{number}/64", "dev", LINK, "nodad")
    # We start before the link-local address can be used.
    ours = Peer(US, bare_network.a, ipv6=True, group=GROUPS[vendor])
    poll_until(lambda: "tentative" not in bare_network.b.run("ip", "address"), "usable addresses")
    talk = Talk(ours, Peer(vendor, bare_network.b, ipv6=True, group=GROUPS[vendor])).check()
    writer, reader = talk.pairs[0]
    writer.write(size=100_000)
    reader.wait_for_counter(writer.written)

    # For the same check of IPv4.
    plain = Peer(US, bare_network.a)
    wait_matched(plain.writer(), plain.reader())
    plain.close()
    for peer in talk.peers:
        peer.close()
    capture.stop()
    from_us = "ipv6 && udp.payload[6:2] == 00:00"
    assert set(capture.values(f"{from_us} && ipv6.dst == ff00::/8", "ipv6.dst")) == {GROUPS[vendor]}
    assert set(capture.values(f"{from_us} && ipv6.dst == ff00::/8", "ipv6.hlim")) == {"1"}
    assert set(capture.values("ip.dst == 239.255.0.1", "ip.ttl")) == {"1"}
    assert max(map(int, capture.values(from_us, "ipv6.plen"))) <= 1460
    assert not capture.values(f"{from_us} && (_ws.malformed || !rtps)", "frame.number")


def test_ipv6_hosts_that_share_only_link_local_addresses(bare_network):
    bare_network.a.run("ip", "address", "add", "fd77::1/64", "dev", LINK, "nodad")
    Talk(*(Peer(US, host, ipv6=True) for host in bare_network.hosts)).check()


@pytest.mark.parametrize("others", [1, 9])
def test_the_shared_subnet_need_not_be_the_first_of_an_interface(bare_network, others):
    for number, host in enumerate(bare_network.hosts, 1):
        host.run("ip", "address", "flush", "dev", LINK)
        for address in [*(f"10.{number}.{other}.1" for other in range(others)), host.address]:
            host.run("ip", "address", "add", f"{address}/24", "dev", LINK)
    Talk(*(Peer(US, host) for host in bare_network.hosts)).check()


@pytest.mark.parametrize("vendor", ALL)
def test_scenario_21_our_address_changes(bare_network, vendor):
    talk = Talk(Peer(US, bare_network.a), Peer(vendor, bare_network.b)).check()
    bare_network.a.move("10.77.0.11")
    talk.check()
    assert not talk.peers[0].events("participant_lost")


@pytest.mark.parametrize("vendor", OTHERS)
def test_our_address_changes_while_only_the_peer_remembers(bare_network, vendor):
    ours = Peer(US, bare_network.a, lease_ms=300_000)
    talk = Talk(ours, Peer(vendor, bare_network.b, lease_ms=2000)).check()
    bare_network.cut()
    talk.peers[0].wait("participant_lost")
    bare_network.a.move("10.77.0.11")
    time.sleep(1)
    bare_network.mend()
    talk.check()


@pytest.mark.parametrize("vendor", OTHERS)
def test_a_link_that_nobody_uses_can_go_unnoticed(bare_network, vendor):
    bare_network.a.run("ip", "-batch", "-", stdin="""
        link add vpn0 type veth peer name far
        address add 10.88.0.1/24 dev vpn0
        link set vpn0 up
        link set far up""")
    poll_until(lambda: bare_network.a.is_up("vpn0"), "the link")
    talk = Talk(Peer(US, bare_network.a), Peer(vendor, bare_network.b)).check()
    bare_network.a.run("ip", "link", "delete", "vpn0")
    time.sleep(3)
    assert not talk.check().losses()


@pytest.mark.parametrize("vendor", OTHERS)
def test_a_peer_that_moves_is_followed_or_reported_lost(bare_network, vendor):
    ours = Peer(US, bare_network.a, **LEASE)
    talk = Talk(ours, Peer(vendor, bare_network.b, **LEASE)).check()
    bare_network.b.move("10.77.0.22")
    if vendor == "cyclone":
        # It goes on sending from the address that it no longer has.
        assert ours.wait("participant_lost")["reason"] == "lease expired"
        talk.pairs[0][0].wait("unmatched")
        talk.pairs[1][1].wait("unmatched")
    else:
        talk.check()


@pytest.mark.parametrize("vendor", ALL)
def test_an_interface_that_appears_is_used(bare_network, vendor):
    bare_network.a.run("ip", "link", "delete", LINK)
    ours = Peer(US, bare_network.a)
    bare_network.add_link("net1", "10.78.0")
    Talk(ours, Peer(vendor, bare_network.b)).check()


@pytest.mark.parametrize("failure", ["vanishes", "goes silent"])
@pytest.mark.parametrize("vendor", [US, "fastdds"])
def test_of_two_links_one_is_used_until_it_fails(bare_network, vendor, failure):
    bare_network.add_link("net1", "10.78.0")
    a = bare_network.a
    talk = Talk(Peer(US, a, **LEASE), Peer(vendor, bare_network.b, **LEASE)).check()
    writer, reader = talk.pairs[0]
    before = {link: sent_frames(a, link) for link in (LINK, "net1")}
    for _ in range(200):
        writer.write(size=1300)
        reader.wait_for_counter(writer.written)
    spare, used = sorted((sent_frames(a, link) - count, link) for link, count in before.items())
    assert spare[0] < 100 < 200 <= used[0]

    if failure == "vanishes":
        a.run("ip", "link", "delete", used[1])
    else:
        for host in bare_network.hosts:
            host.run("nft", f"add rule ip link in iifname {used[1]} drop")
    assert not talk.check().losses()


@pytest.mark.parametrize("bridge", ["172.17.0.1", "172.17.0.2"])
@pytest.mark.parametrize("vendor", ALL)
def test_scenario_22_a_container_bridge_on_both_hosts(bare_network, monkeypatch, vendor, bridge):
    for host, address in zip(bare_network.hosts, ("172.17.0.1", bridge)):
        host.run("ip", "-batch", "-", stdin=f"""
            link add docker0 type veth peer name container
            address add {address}/16 dev docker0
            link set docker0 up
            link set container up""")
        poll_until(lambda: host.is_up("docker0"), "the bridge")
    # Cyclone uses one interface unless it is told otherwise.
    monkeypatch.setenv("CYCLONEDDS_URI", "<General><Interfaces><NetworkInterface name='docker0'/>"
                       f"<NetworkInterface name='{LINK}'/></Interfaces></General>")
    Talk(Peer(US, bare_network.a), Peer(vendor, bare_network.b)).check()


@pytest.mark.parametrize("vendor", OTHERS)
def test_a_peer_that_stalls_is_reported_lost_and_comes_back(network, vendor):
    ours = Peer(US, network.a, **LEASE)
    theirs = Peer(vendor, network.b, **LEASE)
    talk = Talk(ours, theirs).check()
    os.kill(theirs.process.pid, signal.SIGSTOP)
    talk.pairs[1][1].wait("unmatched")
    os.kill(theirs.process.pid, signal.SIGCONT)
    talk.check()


@pytest.mark.parametrize("ending", ["kill", "close"])
@pytest.mark.parametrize("vendor, options", [
    ("cyclone", {}), ("fastdds", {}), ("fastdds", {"fixed_guid": True})], ids=str)
def test_a_peer_that_restarts_within_its_lease_is_served(network, vendor, options, ending):
    ours = Peer(US, network.a)
    writer, reader = ours.writer(topic="there", depth=100), ours.reader(topic="back")
    for life, size in enumerate((100, 200), 1):
        theirs = Peer(vendor, network.b, lease_ms=15_000, **options)
        far_reader, far_writer = theirs.reader(topic="there"), theirs.writer(topic="back")
        wait_matched(writer, reader, times=life)
        wait_matched(far_reader, far_writer)
        write_until_received(writer, far_reader)
        # The second life's numbers are lower than the first's.
        far_writer.write(10 // life, size=size)
        reader.wait("received", size=size, last=10 // life)
        getattr(theirs, ending)()


@pytest.mark.parametrize("deaf", ["ab", "b"])
@pytest.mark.parametrize("vendor", ALL)
def test_a_match_ends_when_only_multicast_gets_through(network, vendor, deaf):
    ours = Peer(US, network.a, lease_ms=2000)
    talk = Talk(ours, Peer(vendor, network.b, lease_ms=2000)).check()
    for name in deaf:
        getattr(network, name).drop("meta pkttype host")
    assert ours.wait("participant_lost")["reason"] == "stopped answering"
    talk.pairs[1][1].wait("unmatched")
    network.mend()
    talk.check()


@pytest.mark.parametrize("vendor", ALL)
def test_a_participant_past_the_last_id_of_its_host(bare_network, vendor):
    holder = bare_network.a.start("holder", "python3", "-c", """if True:
        import socket, sys
        held = [socket.socket(type=socket.SOCK_DGRAM) for _ in range(240)]
        for port, one in enumerate(held, 7410):
            one.bind(("", port))
        print("held", flush=True)
        sys.stdin.read()""")
    holder.until(lambda: holder.lines, "ports")
    ours = Peer(US, bare_network.a)
    Talk(ours, Peer(vendor, bare_network.b)).check()


def test_a_mixed_swarm_converges(network):
    peers = [Peer(vendor, network.a if vendor == US else network.b) for vendor in ALL * 3]
    peers.append(Peer(US, network.b))
    endpoints = [endpoint for peer in peers for endpoint in (peer.writer(), peer.reader())]
    for endpoint in endpoints:
        endpoint.wait("matched", current=len(peers))
