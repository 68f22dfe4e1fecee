"""Two hosts on one link, with no way out.

A host is a nameless network namespace, which lasts as long as the processes
in it. The kernel kills those when the test run dies, however it dies, so
nothing is ever left to clean up.
"""

import json
import os
import subprocess
from contextlib import ExitStack
from pathlib import Path

from .process import Process, poll_until

LINK = "net0"
DIE_WITH_PARENT = ["setpriv", "--pdeathsig", "KILL"]
# Tests stop programs by signal, so a program must not inherit an ignored one, such as SIGHUP under `nohup`.
DEFAULT_SIGNALS = ["env", "--default-signal"]
IS_ROOT = os.geteuid() == 0


class Unavailable(Exception):
    """This machine cannot make the network."""


class Host:
    def __init__(self, name: str, address: str, unshare: list[str],
                 logs: Path, cleanup: ExitStack) -> None:
        self.name = name
        self.address = address
        self._logs = logs
        self._cleanup = cleanup
        self._started = 0
        self.enter: list[str] = []
        holder = self.start(
            "namespace", *unshare, "sh", "-c", "echo made; exec cat")
        try:
            holder.until(lambda: holder.lines, "namespace")
        except AssertionError:
            raise Unavailable(holder.log.read_text().strip()) from None
        self.pid = holder.pid
        self.enter = ["nsenter", f"--target={self.pid}", "--net"]
        if not IS_ROOT:
            self.enter += ["--user", "--preserve-credentials"]

    def start(self, name: str, *command: str) -> Process:
        """Starts a program that ends with the network at the latest."""
        self._started += 1
        process = Process(
            [*self.enter, *DIE_WITH_PARENT, *DEFAULT_SIGNALS, *command],
            self._logs / f"{self.name}{self._started}-{name}.log")
        self._cleanup.callback(process.kill)
        return process

    def run(self, *command: str, stdin: str = "") -> str:
        result = subprocess.run([*self.enter, *command], input=stdin,
                                capture_output=True, text=True)
        if result.returncode != 0:
            raise OSError(f"{' '.join(command)}: {result.stderr.strip()}")
        return result.stdout

    def bring_up(self) -> None:
        self.run("ip", "-batch", "-", stdin=f"""
            link set lo up
            address add {self.address}/24 dev {LINK}
            link set {LINK} mtu 1500 up
            route add default dev {LINK}""")
        # With offload, a batch of datagrams would be one frame to the
        # filter and to the capture.
        for device in ("lo", LINK):
            self.run("ethtool", "-K", device, "tx-udp-segmentation", "off")
        # This priority comes before IP reassembly, so loss is per frame.
        self.run("nft", """
            add table ip link
            add counter ip link dropped
            add chain ip link in {
                type filter hook prerouting priority -450; }""")

    def is_up(self, link: str = LINK) -> bool:
        return "state UP" in self.run("ip", "link", "show", link)

    def move(self, address: str) -> None:
        """As DHCP does."""
        self.run("ip", "-batch", "-", stdin=f"""
            address delete {self.address}/24 dev {LINK}
            address add {address}/24 dev {LINK}
            route replace default dev {LINK}""")
        self.address = address

    def drop(self, condition: str = "") -> None:
        """From now on drops the arriving UDP frames that meet an nftables
        condition, and no others."""
        self.run("nft", f"""
            flush chain ip link in
            delete counter ip link dropped
            add counter ip link dropped
            add rule ip link in iifname {LINK} meta l4proto udp \
                {condition} counter name dropped drop""")

    def drop_nothing(self) -> None:
        self.run("nft", "flush chain ip link in")

    def dropped(self) -> int:
        """How many arriving frames were dropped since the last `drop`."""
        listing = self.run("nft", "--json", "list counter ip link dropped")
        return int(json.loads(listing)["nftables"][-1]["counter"]["packets"])


class Network:
    def __init__(self, logs: Path, cleanup: ExitStack) -> None:
        unshare = ["unshare", "--net"]
        as_root = [] if IS_ROOT else ["--user", "--map-root-user"]
        self.a = Host("a", "10.77.0.1", unshare + as_root, logs, cleanup)
        self.b = Host("b", "10.77.0.2", self.a.enter + unshare, logs, cleanup)
        self.hosts = (self.a, self.b)
        try:
            self.a.run("ip", "link", "add", LINK, "type", "veth",
                       "peer", "name", LINK, "netns", str(self.b.pid))
            for host in self.hosts:
                host.bring_up()
        except OSError as error:
            raise Unavailable(str(error)) from error
        for host in self.hosts:
            poll_until(host.is_up, "the link to come up")

    def add_link(self, name: str, network: str) -> None:
        """Another cable, on which A is `network`.1 and B `network`.2."""
        self.a.run("ip", "link", "add", name, "type", "veth",
                   "peer", "name", name, "netns", str(self.b.pid))
        for number, host in enumerate(self.hosts, 1):
            host.run("ip", "address", "add", f"{network}.{number}/24", "dev", name)
            host.run("ip", "link", "set", name, "up")
        for host in self.hosts:
            poll_until(lambda: host.is_up(name), "the link to come up")

    def lose(self, percent: int) -> None:
        for host in self.hosts:
            host.drop(f"numgen random mod 100 < {percent}")

    def cut(self) -> None:
        for host in self.hosts:
            host.drop()

    def mend(self) -> None:
        for host in self.hosts:
            host.drop_nothing()
