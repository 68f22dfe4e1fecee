"""Compares rtpskit with its rivals, between two network namespaces and within one."""

import argparse
import json
import os
import platform
import re
import shutil
import sys
import time
from contextlib import ExitStack
from pathlib import Path

from harness.network import Network, Unavailable

from .cases import NAMES, Case, cases_of
from .ordinary import Ordinary, Pair, pairs_of
from .plot import plot
from .programs import PROGRAMS as ORDINARY_PROGRAMS
from .programs import Program
from .results import SENT_TWICE, Results, measures_of
from .swarm import MIXED, PROGRAMS, Swarm, swarm_table
from .tables import markdown, number
from .trial import PROGRAMS as TRIAL_PROGRAMS
from .trial import Failed, Figures, Testbed
from .works import WORKS

BUILD = Path("build-bench")


def parse_arguments() -> tuple[argparse.Namespace, list[Case], list[str], dict[Program, list[Pair]]]:
    """Also returns the cases, the contenders of the swarm, and who runs each ordinary program."""
    names = "\n".join(f"  {name}" for name in [*(work.name for work in WORKS), "swarm",
                                               *(program.name for program in ORDINARY_PROGRAMS)])
    parser = argparse.ArgumentParser("bench/run", description=__doc__, epilog=f"works:\n{names}",
                                     formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--only", metavar="REGEX", default="", help="the works whose name has this")
    parser.add_argument("--contenders", default=",".join(NAMES), help="default: %(default)s")
    parser.add_argument("--ends", metavar="REGEX", default="",
                        help="the cases whose ends have this, such as 'rtpskit to.*default'")
    parser.add_argument("--no-mixed", action="store_true", help="never pair rtpskit with a peer")
    parser.add_argument("--runs", type=int, default=3,
                        help="of each case; an ordinary program has one (default: %(default)s)")
    parser.add_argument("--seconds", type=float, default=1,
                        help="measured in a run; more on the slow link (default: %(default)s)")
    parser.add_argument("--members", type=int, default=50, help="of the swarm (default: %(default)s)")
    parser.add_argument("--idle-seconds", type=float, default=16,
                        help="for which the swarm's idle traffic is counted (default: %(default)s)")
    parser.add_argument("--output", type=Path, default=BUILD / "results",
                        help="folder for results.md, .json and .svg (default: %(default)s)")
    arguments = parser.parse_args()
    contenders = set(arguments.contenders.split(","))
    if unknown := contenders - NAMES.keys():
        parser.error(f"there is no contender {min(unknown)!r}")
    if "zenoh" in contenders and not (BUILD / "bench" / TRIAL_PROGRAMS["zenoh"]).exists():
        print("Zenoh is not built, and is left out", file=sys.stderr)
        contenders.remove("zenoh")
    if arguments.runs < 1 or not 0.01 <= arguments.seconds <= 3600:
        parser.error("--runs must be at least 1, and --seconds from 0.01 to 3600")
    if not 2 <= arguments.members <= 1000 or not 0.1 <= arguments.idle_seconds <= 3600:
        parser.error("--members must be from 2 to 1000, and --idle-seconds from 0.1 to 3600")
    swarms = [contender for contender in PROGRAMS if contender in contenders]
    if len(swarms) == len(PROGRAMS) and not arguments.no_mixed:
        swarms.append(MIXED)
    try:
        swarms = [contender for contender in swarms if re.search(arguments.only, "swarm")
                  and re.search(arguments.ends, NAMES.get(contender, contender))]
        cases = [case for work in WORKS if re.search(arguments.only, work.name)
                 for case in cases_of(work, contenders, not arguments.no_mixed)
                 if re.search(arguments.ends, case.ends)]
        pairs = [pair for pair in pairs_of(contenders, not arguments.no_mixed)
                 if re.search(arguments.ends, pair.ends)]
        programs = {program: pairs for program in ORDINARY_PROGRAMS
                    if pairs and re.search(arguments.only, program.name)}
    except re.error as error:
        parser.error(f"bad expression: {error}")
    if not cases and not swarms and not programs:
        parser.error("nothing is selected; --help lists the works")
    return arguments, cases, swarms, programs


def measure(testbed: Testbed, cases: list[Case], runs: int, results: Results) -> None:
    """Goes through all cases in each round, so that a noisy minute spoils one run of each at most."""
    started = time.monotonic()
    for count, case in enumerate(cases * runs, 1):
        try:
            figures = testbed.run(case)
            results.add(case, figures)
            outcome = "; ".join(f"{number(figures[one.key] * one.scale)} {one.unit}"
                                for one in measures_of(case.work))
            if SENT_TWICE.key in figures:
                outcome += f"; {figures[SENT_TWICE.key]:.1%} sent twice"
        except Failed as error:
            results.faults.append((case, str(error)))
            outcome = f"FAILED: {error}"
        print(f"[{count}/{len(cases) * runs}, {time.monotonic() - started:.0f} s] "
              f"{case.work.name} | {case.ends} | {outcome}", file=sys.stderr)


def measure_swarms(swarm: Swarm, contenders: list[str], runs: int, trials: dict[str, list[Figures]],
                   faults: list[str]) -> None:
    for contender in contenders * runs:
        try:
            figures = swarm.run(contender)
            trials.setdefault(contender, []).append(figures)
            outcome = "; ".join(f"{number(value)} {key}" for key, value in figures.items())
        except Failed as error:
            faults.append(f"- Fault in the swarm, {contender}: {error}\n")
            outcome = f"FAILED: {error}"
        print(f"swarm | {contender} | {outcome}", file=sys.stderr)


def main() -> None:
    arguments, cases, swarms, programs = parse_arguments()
    # The user's own DDS settings must not reach the peers.
    for variable in list(os.environ):
        if variable.startswith(("CYCLONEDDS_", "FASTRTPS_", "FASTDDS_", "ROS_")):
            del os.environ[variable]
    logs = BUILD / "logs"
    shutil.rmtree(logs, ignore_errors=True)
    logs.mkdir()
    arguments.output.mkdir(parents=True, exist_ok=True)

    results = Results()
    swarm_trials: dict[str, list[Figures]] = {}
    swarm_faults: list[str] = []
    ordinary = Ordinary(BUILD / "bench", logs)
    with ExitStack() as cleanup:
        try:
            network = Network(logs, cleanup)
            # First, while the link is as it was made.
            swarm = Swarm(network, BUILD / "bench", arguments.members, arguments.idle_seconds)
            measure_swarms(swarm, swarms, arguments.runs, swarm_trials, swarm_faults)
            measure(Testbed(network, BUILD / "bench", arguments.seconds), cases, arguments.runs, results)
            for program, pairs in programs.items():
                ordinary.measure(program, pairs)
        except (Unavailable, OSError) as error:
            sys.exit(f"cannot make the network: {error}")
        except KeyboardInterrupt:
            print("interrupted; these are the results so far", file=sys.stderr)

    text = markdown(results)
    if swarm_trials:
        text += f"\n{swarm_table(arguments.members, swarm_trials)}\n"
    text += "".join(swarm_faults) + ordinary.markdown()
    print(text)
    (arguments.output / "results.md").write_text(text)
    setting = {"runs": arguments.runs, "seconds": arguments.seconds, "system": platform.platform(),
               "swarm": {"members": arguments.members, "trials": swarm_trials},
               "ordinary": ordinary.as_json()}
    (arguments.output / "results.json").write_text(json.dumps(setting | results.as_json(), indent=1) + "\n")
    if results.trials:
        plot(results, arguments.output / "results.svg")
    print(f"Results are in {arguments.output}, and the programs' output in {logs}.", file=sys.stderr)
    sys.exit(1 if results.faults or swarm_faults or ordinary.faults else 0)


if __name__ == "__main__":
    main()
