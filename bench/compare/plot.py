"""One small bar chart for each work, drawn by gnuplot."""

import math
import subprocess
from pathlib import Path

from .cases import NAMES
from .results import Results, measures_of
from .tables import number
from .works import Work

COLUMNS = 4
COLOURS = {"rtpskit": 0x0072b2, "cyclone": 0xe69f00, "fastdds": 0x009e73, "iceoryx": 0xcc79a7,
           "zenoh": 0xd55e00, "udp": 0x999999, "ring": 0x999999}


def chart(results: Results, work: Work) -> str:
    measure = measures_of(work)[0]
    bars = [best for contender in NAMES if (best := results.best(work, measure, [contender]))]
    if not bars:
        return "set multiplot next\n"
    rows = "\n".join(f'"{NAMES[bar.case.writer]}" {bar.median} {bar.least} {bar.most} '
                     f'{COLOURS[bar.case.writer]} "{number(bar.median)}"' for bar in bars)
    return f"""
$bars << END
{rows}
END
set title "{work.name}" offset 0,-0.7
set xlabel "{measure.unit}: {'less' if measure.is_time else 'more'} is better" offset 0,0.7
plot [0:{1.3 * max(bar.most for bar in bars) or 1}] [{len(bars) - 0.5}:-0.5] \\
  $bars using 2:0:(0):2:($0-0.35):($0+0.35):5:ytic(1) with boxxyerror linecolor rgb variable, \\
  $bars using 2:0:3:4 with xerrorbars pointtype 0 linecolor "black", \\
  $bars using 4:0:(stringcolumn(6)) with labels left offset 0.7,0
"""


def plot(results: Results, file: Path) -> None:
    works = results.works
    columns = min(COLUMNS, len(works))
    rows = math.ceil(len(works) / columns)
    script = f"""
set encoding utf8
set terminal svg size {330 * columns},{160 * rows} font "sans-serif,11" noenhanced background "white"
set style fill solid noborder
set border 2
set ytics scale 0
set lmargin 13
unset xtics
unset key
set multiplot layout {rows},{columns}
{"".join(chart(results, work) for work in works)}
unset multiplot
"""
    file.write_bytes(subprocess.check_output(["gnuplot"], input=script.encode()))
