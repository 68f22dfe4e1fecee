"""The figures of all trials, and their medians."""

import statistics
from collections.abc import Collection
from dataclasses import asdict, dataclass, field

from .cases import PEERS, Case
from .trial import Figures
from .works import MOST_CONTROL_P99_US, MOST_SENT_TWICE_ON_SLOW_LINK, Work


@dataclass(frozen=True)
class Measure:
    key: str
    unit: str
    scale: float = 1

    @property
    def is_time(self) -> bool:
        return self.key.endswith("_us")


SENT_TWICE = Measure("sent_twice", "%", 100)


def measures_of(work: Work) -> list[Measure]:
    if work.kind == "round trip":
        return [Measure("rtt_p50_us", "µs, median"), Measure("rtt_p99_us", "µs, p99")]
    if work.kind == "fairness":
        return [Measure("control_p99_us", "ms, p99", 1e-3), Measure("mb_per_s", "MB/s")]
    return [Measure("samples_per_s", "M samples/s", 1e-6) if work.size < 100 else Measure("mb_per_s", "MB/s")]


@dataclass(frozen=True)
class Summary:
    case: Case
    median: float
    least: float
    most: float


@dataclass
class Results:
    trials: dict[Case, list[Figures]] = field(default_factory=dict)
    faults: list[tuple[Case, str]] = field(default_factory=list)

    def add(self, case: Case, figures: Figures) -> None:
        self.trials.setdefault(case, []).append(figures)
        self.faults += [(case, f"{figures[key]} samples {key}")
                        for key in ("lost", "corrupt", "unanswered") if figures.get(key)]
        shared = figures.get("shared_memory")
        if shared is not None and (shared < 0.5 if case.work.link.one_host else shared > 0):
            self.faults.append((case, f"the wrong path: {shared:.2%} came through shared memory"))

    @property
    def works(self) -> list[Work]:
        return list(dict.fromkeys(case.work for case in self.trials))

    def summary(self, case: Case, measure: Measure) -> Summary | None:
        values = [figures[measure.key] * measure.scale
                  for figures in self.trials.get(case, []) if measure.key in figures]
        return Summary(case, statistics.median(values), min(values), max(values)) if values else None

    def best(self, work: Work, measure: Measure, contenders: Collection[str]) -> Summary | None:
        """Of these, each with itself and in any configuration."""
        found = [summary for case in self.trials
                 if case.work == work and not case.is_mixed and case.writer in contenders
                 and (summary := self.summary(case, measure))]
        found.sort(key=lambda summary: summary.median, reverse=not measure.is_time)
        return found[0] if found else None

    def verdict(self, work: Work, measure: Measure) -> tuple[str, bool] | None:
        """What rtpskit reached of its goal, and whether that is enough."""
        ours = self.best(work, measure, ["rtpskit"])
        if ours and work.kind == "fairness" and measure.is_time:
            limit = MOST_CONTROL_P99_US * measure.scale
            return f"under {limit:g} ms", ours.median < limit
        # A spinning round trip's p99 is the scheduler's doing.
        if not ours or not work.goal or (work.spin and measure != measures_of(work)[0]):
            return None
        goal = work.goal
        if work.link.mbit:
            share = ours.median * 8 / work.link.mbit
            twice = self.trials[ours.case]
            few_repeats = statistics.median(one["sent_twice"] for one in twice) < MOST_SENT_TWICE_ON_SLOW_LINK
            return (f"{share:.0%} of {goal.reference}; needs {goal.ratio:.0%}, and under "
                    f"{MOST_SENT_TWICE_ON_SLOW_LINK:.0%} sent twice"), share >= goal.ratio and few_repeats
        references = {"bare UDP": ["udp"], "the bare ring": ["ring"]}.get(goal.reference, list(PEERS))
        reference = self.best(work, measure, references)
        if not reference or not reference.median:
            return None
        ratio = ours.median / reference.median
        bound, met = ("at most", ratio <= goal.ratio) if measure.is_time else ("needs", ratio >= goal.ratio)
        return f"{ratio:.2f}x {goal.reference}; {bound} {goal.ratio:g}x", met

    def as_json(self) -> dict[str, object]:
        return {
            "cases": [{**asdict(case), "trials": trials,
                       "medians": {key: statistics.median(one[key] for one in trials) for key in trials[0]}}
                      for case, trials in self.trials.items()],
            "faults": [{"work": case.work.name, "ends": case.ends, "fault": fault}
                       for case, fault in self.faults],
        }
