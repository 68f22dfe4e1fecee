"""Which path rtpskit-perf uses, within one host and between two."""

import json

import pytest
from harness.peer import program


def measure(source, sink, modes, *flags):
    common = ["--range=subnet", "--check", *flags]
    other = source.start("perf", program("perf"), modes[0], "--seconds=30", *common)
    measuring = sink.start("perf", program("perf"), modes[1], "--seconds=0.5", *common)
    assert measuring.wait() == 0
    other.kill()
    return json.loads(measuring.lines[-1])


@pytest.mark.parametrize("flags", [["--size=64", "--unbatched"], ["--size=1048576", "--loan", "--fill"]])
def test_only_one_host_shares_memory(bare_network, flags):
    here, there = bare_network.a, bare_network.b
    for sink, more, is_shared in (here, [], True), (there, [], False), (here, ["--no-shared-memory"], False):
        result = measure(here, sink, ("pub", "sub"), *flags, *more)
        assert result["samples"] > 0 and result["lost"] == result["corrupt"] == 0
        assert (result["shared_memory"] > 0) == is_shared


def test_loans_make_round_trips(bare_network):
    result = measure(bare_network.a, bare_network.a, ("pong", "ping"), "--size=4194304", "--loan")
    assert result["round_trips"] > 0 and result["unanswered"] == 0 and result["shared_memory"] > 0
