"""rtpskit-spy as a program: its arguments, its signals and its pipes."""

import os
import re
import signal
import subprocess

import pytest
from harness.peer import Peer, program, wait_matched
from harness.process import PATIENCE
from harness.spy import Spy

COMMANDS = [["ls"], ["watch"], ["why", "t"], ["echo", "t"], ["rate", "t"],
            ["graph"], ["type", "t"], ["pub", "t", "{}"], ["top"], ["call", "s"], ["goal", "a"],
            ["param", "list", "n"]]
WITH_FILES = [["record"], ["play"]]


def run(host, *arguments, **options):
    return subprocess.run(
        [*host.enter, program("spy"), *arguments], text=True, timeout=PATIENCE,
        **{"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, **options})


def test_every_command_has_help_with_all_flags(bare_network):
    for command in [[], *COMMANDS, *WITH_FILES]:
        result = run(bare_network.a, *command[:1], "--help")
        assert result.returncode == 0
        assert " ".join(["Usage: rtpskit-spy", *command[:1]]) in result.stdout
        for flag in "--domain", "--range", "--peer", "--seconds", "--json":
            assert flag in result.stdout


def test_it_tells_its_version(bare_network):
    assert re.fullmatch(r"rtpskit-spy \d+\.\d+\.\d+\n", run(bare_network.a, "--version").stdout)


def test_a_bad_argument_is_named_and_gives_status_2(bare_network):
    for arguments, cause in [
        ([], "a command is needed"),
        (["list"], "no command list"),
        (["\x1b[2J"], r"no command \x1b[2J"),
        (["ls", "extra"], "extra"),
        (["ls", "watch"], "watch"),
        (["ls", "--bogus"], "--bogus"),
        (["why"], "TOPIC"),
        (["rate", ""], "TOPIC"),
        (["echo", "t" * 256], "255 bytes"),
        (["echo", "t", "--count=0"], "--count"),
        (["echo", "t", "--hex", "--field=x"], "--field"),
        (["pub", "t"], "JSON"),
        (["pub", "t", '{"x": 1,\n y\x1b}'], "line 2, column 2"),
        (["pub", "t", "{}", "--rate=0"], "--rate"),
        (["call"], "SERVICE"),
        (["call", "/a//b\x07"], r"/a//b\x07 is no ROS name"),
        (["goal", "a", "{order: 3}"], "line 1, column 2"),
        (["param"], "list, get or set"),
        (["param", "get", "n"], "NAME"),
        (["param", "set", "n", "p"], "VALUE"),
        (["record", "t"], "--output"),
        (["record", "-o", "/nowhere/f"], "TOPIC or --all"),
        (["record", "t", "--all", "-o", "/nowhere/f"], "--all"),
        (["record", "t", "", "-o", "/nowhere/f"], "TOPIC"),
        (["record", "t", "-o", "/nowhere/f", "--buffer=0"], "--buffer"),
        (["record", "t", "-o", "/nowhere/f", "--buffer=-1"], "--buffer"),
        (["record", "t", "-o", "/nowhere/f", "--split=0"], "--split"),
        (["record", "t", "-o", "/nowhere/f", "--split-seconds=nan"], "--split-seconds"),
        (["record", "t", "-o", "/nowhere/f", "--split=1MB", "--keep=0"], "--keep"),
        (["record", "t", "-o", "/nowhere/f", "--keep=2"], "--keep requires --split"),
        (["play"], "FILE"),
        (["echo", "t", "--types=/nowhere"], "--types /nowhere: No such file"),
        (["echo", "t", f"--types={os.path.dirname(__file__)}/harness"], "no PACKAGE/msg/NAME.msg"),
        (["echo", "t", f"--types={__file__}"], "no .idl file"),
        (["echo", "t", "--gen-option=-DX"], "--types"),
        (["ls", "--domain=233"], "--domain"),
        (["--domain=-1", "ls"], "--domain"),
        (["ls", "--range=world"], "--range"),
        (["ls", "--peer=no such\x07host"], r"no such\x07host"),
        *((["watch", f"--seconds={bad}"], "--seconds")
          for bad in ["0", "-1", "nan", "inf", "1e30", "soon"]),
    ]:
        result = run(bare_network.a, *arguments)
        assert (result.returncode, result.stdout) == (2, ""), arguments
        assert cause in result.stderr
        assert re.fullmatch(r"[ -~\n]*", result.stderr)


def test_flags_go_before_or_after_the_command(bare_network):
    result = run(bare_network.a, "--domain", "7", "--peer", "127.0.0.1",
                 "why", "--seconds", "0.1", "ls", "--json")
    assert '"topic":"ls"' in result.stdout
    assert "domain 7, range localhost" in result.stderr


def test_every_command_says_farewell_on_ctrl_c(bare_network):
    witness = Spy(bare_network.b, "watch", "--json")
    for number, command in enumerate(COMMANDS, 1):
        spy = Spy(bare_network.a, *command, "--seconds=1000")
        witness.wait(number, event="participant_discovered")
        spy.signal(signal.SIGINT)
        spy.text(status=1 if command[0] in ("why", "type", "pub", "call", "goal", "param") else 0)
        witness.wait(number, event="participant_lost", reason="said farewell")


@pytest.mark.parametrize("ending", ["closed", "full"])
def test_it_ends_in_order_whatever_becomes_of_its_pipe(bare_network, ending):
    peer = Peer("rtpskit", bare_network.b)
    writer = peer.writer()
    spy = subprocess.Popen(
        [*bare_network.a.enter, program("spy"), "echo", "samples",
         "--range=subnet", "--seconds=100"], stdout=subprocess.PIPE)
    try:
        wait_matched(writer)
        if ending == "closed":
            spy.stdout.close()
        # In hex it is more than a pipe holds.
        writer.write(size=50_000)
        if ending == "full":
            os.read(spy.stdout.fileno(), 1)
            spy.send_signal(signal.SIGINT)
        assert spy.wait(PATIENCE) == 0
    finally:
        spy.kill()
    peer.wait("participant_lost", reason="said farewell")


def test_a_closed_pipe_for_notes_is_no_crash(bare_network):
    with subprocess.Popen(
            [*bare_network.a.enter, program("spy"), "watch", "--seconds=30"],
            stdout=subprocess.PIPE, stderr=subprocess.STDOUT) as spy:
        while not spy.stdout.readline().startswith(b"domain 0"):
            assert spy.poll() is None
        spy.stdout.close()
        assert spy.wait(PATIENCE) == 0


def test_output_that_cannot_be_written_is_an_error(bare_network):
    with open("/dev/full", "w") as full:
        result = run(bare_network.a, "graph", "--seconds=0.1", stdout=full)
    assert result.returncode == 1
    assert "No space left" in result.stderr
