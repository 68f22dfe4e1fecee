"""Stand-ins for ROS 2 nodes, and our ROS examples."""

from .network import Host
from .peer import program
from .process import Process, poll_until


class Talkative:
    """A program that prints one event a line."""

    def __init__(self, process: Process) -> None:
        self.process = process

    def said(self, start: str) -> list[str]:
        return [line for line in list(self.process.lines) if line.startswith(start)]

    def wait(self, start: str, times: int = 1) -> str:
        return self.process.until(lambda: self.said(start)[times - 1:], f"{start!r} number {times}")[0]

    def wait_to_log(self, text: str) -> None:
        poll_until(lambda: text in self.process.log.read_text(), repr(text))


class StandIn(Talkative):
    """See ros2/node.hpp."""

    def __init__(self, vendor: str, host: Host, *commands: str, distro: str = "jazzy") -> None:
        super().__init__(host.start(vendor, program(f"ros_{vendor}"), distro))
        self.do(*commands)

    def do(self, *commands: str) -> None:
        for command in commands:
            self.process.send(command)

    def wait_for_endpoint(self, topic: str) -> str:
        """The line with which it reported the first remote endpoint of that DDS topic."""
        return self.process.until(
            lambda: [line for line in self.said("endpoint") if f" {topic} " in line], topic)[0]

    def repeat(self, command: str, listener: Talkative, start: str) -> None:
        """What a volatile writer sends before the match reaches nobody."""
        before = len(listener.said(start))

        def has_arrived() -> bool:
            self.do(command)
            return len(listener.said(start)) > before
        poll_until(has_arrived, repr(start))


def example(name: str, host: Host, *arguments: str, distro: str = "jazzy") -> Talkative:
    return Talkative(host.start(name, program(name), "--range=subnet", f"--distro={distro}", *arguments))
