"""The results in Markdown."""

from collections.abc import Iterator
from dataclasses import replace

from .cases import NAMES, PEERS
from .results import SENT_TWICE, Results, Summary, measures_of
from .works import Work


def number(value: float) -> str:
    return f"{value:,.0f}" if value >= 100 else f"{value:.3g}"


def cell(summary: Summary | None) -> str:
    if summary is None:
        return ""
    spread = f" ({number(summary.least)}-{number(summary.most)})" if summary.least != summary.most else ""
    return number(summary.median) + spread


def share(summary: Summary | None) -> str:
    return f"{summary.median:.1f}%" if summary else ""


def table(heads: list[str], rows: list[list[str]]) -> str:
    lines = [heads, ["---"] * len(heads), *rows] if rows else []
    return "\n".join(f"| {' | '.join(line)} |" for line in lines)


def own_table(results: Results, works: list[Work]) -> str:
    rivals = {rival for work in works for rival in work.rivals}
    contenders = [name for name in NAMES if name == "rtpskit" or name in rivals]
    heads = ["Work", "Unit", *(NAMES[name] for name in contenders), "rtpskit sent twice", "Goal", "Met"]
    return table(heads, list(own_rows(results, works, contenders)))


def own_rows(results: Results, works: list[Work], contenders: list[str]) -> Iterator[list[str]]:
    for work in works:
        for measure in measures_of(work):
            row = [work.name, measure.unit]
            for contender in contenders:
                best = results.best(work, measure, [contender])
                which = f", {best.case.configuration}" if best and contender in PEERS else ""
                row.append(cell(best) + which)
            ours = results.best(work, SENT_TWICE, ["rtpskit"])
            verdict = results.verdict(work, measure)
            yield [*row, share(ours), *((verdict[0], "yes" if verdict[1] else "NO") if verdict else ("", ""))]


def mixed_rows(results: Results) -> Iterator[list[str]]:
    for work in results.works:
        measure = measures_of(work)[0]
        for case in results.trials:
            if case.work != work or not case.is_mixed:
                continue
            peer = case.writer if case.writer in PEERS else case.reader
            mixed = results.summary(case, measure)
            alone = results.summary(replace(case, writer=peer, reader=peer), measure)
            ratio = f"{mixed.median / alone.median:.2f}x" if mixed and alone and alone.median else ""
            yield [work.name, measure.unit, case.ends, cell(mixed), cell(alone), ratio,
                   share(results.summary(case, SENT_TWICE))]


def markdown(results: Results) -> str:
    parts = [
        *(own_table(results, [work for work in results.works if work.link.one_host == one_host])
          for one_host in (False, True)),
        table(["Work", "Unit", "Ends", "Rate", "That peer with itself", "Ratio", "rtpskit sent twice"],
              list(mixed_rows(results))),
        "\n".join(f"- Fault in {case.work.name}, {case.ends}: {fault}" for case, fault in results.faults),
    ]
    return "\n\n".join(filter(None, parts)) + "\n"
