"""An IDL file as the parser gets it: preprocessed, with the place of each line, and its comments."""

from __future__ import annotations

import os
import re
import subprocess
from dataclasses import dataclass
from pathlib import Path

from .model import InputError, Place, read_text

LITERAL = r""""(?:\\.|[^"\\\n])*"|'(?:\\.|[^'\\\n])*\'"""
COMMENT = re.compile(rf"{LITERAL}|(//[^\n]*|/\*.*?\*/)", re.DOTALL)
MARKER = re.compile(r'# (\d+) "(.*)"((?: \d)*)')


@dataclass(frozen=True)
class Line:
    text: str
    place: Place
    unit: Path  # The file whose header gets what is declared here.


def preprocess(file: Path, options: list[str]) -> str:
    done = subprocess.run(
        ["cpp", "-x", "c", "-undef", "-nostdinc", "-w", *options, f"-I{file.parent}", file],
        capture_output=True,
        encoding="utf-8",
        errors="surrogateescape",
        env={**os.environ, "LC_ALL": "C"},
    )
    if done.returncode == 0:
        return done.stdout
    found = re.search(r"^(.+?):(\d+):(?:\d+:)? (?:fatal )?error: (.*)", done.stderr, re.MULTILINE)
    if not found:
        raise InputError(Place(file), done.stderr.strip())
    cause = re.sub("(.*): No such file or directory", r"cannot find \1; name its folder with -I", found[3])
    raise InputError(Place(Path(found[1]), int(found[2])), cause)


class Source:
    """`lines` is the text to parse. A file is included once, with guards or without."""

    def __init__(self, file: Path, options: list[str]) -> None:
        self.lines: list[Line] = []
        self.includes: dict[Path, list[Path]] = {file: []}
        self.files = {file}
        self._braces = 0
        units: list[Path | None] = [file]
        place = Place(file, 1)
        for text in preprocess(file, options).split("\n"):
            if marker := MARKER.fullmatch(text):
                place = Place(Path(os.path.abspath(re.sub(r"\\(.)", r"\1", marker[2]))), int(marker[1]))
                if "1" in marker[3] and not marker[2].startswith("<"):
                    units.append(self._enter(place.file.resolve(), units[-1]))
                elif "2" in marker[3] and len(units) > 1:
                    units.pop()
                continue
            if units[-1] and text.strip():
                self._add(text, place, units[-1])
            place = Place(place.file, place.line + 1)

    def _enter(self, file: Path, parent: Path | None) -> Path | None:
        self.files.add(file)
        # Within a module, an included file is only text.
        if parent is None or self._braces > 0:
            return parent
        self.includes[parent].append(file)
        if file in self.includes:
            return None
        self.includes[file] = []
        return file

    def _add(self, text: str, place: Place, unit: Path) -> None:
        if re.match(r"\s*#\s*pragma\s+DCPS_DATA_KEY", text):
            raise InputError(place, "#pragma DCPS_DATA_KEY is not supported; mark the field with @key")
        if text.lstrip().startswith("#") and not re.match(r"\s*#\s*pragma\s+keylist", text):
            return
        self.lines.append(Line(text, place, unit))
        code = re.sub(LITERAL, "", text)
        self._braces += code.count("{") - code.count("}")


class Comments:
    """The comments of one file, which the parser drops. Each is handed out once."""

    def __init__(self, file: Path) -> None:
        text = read_text(file) if file.is_file() else ""
        self._text: dict[int, str] = {}
        self._line, self._counted = 1, 0
        self._code = ["", *COMMENT.sub(self._remove, text).split("\n")]
        # XTypes lets an annotation follow its subject as a comment. One that is alone on its line was just
        # commented out, unless its argument has no parentheses.
        self.annotations = [
            (line, found[1].lower())
            for line, comment in self._text.items()
            if comment.startswith("//@")
            for found in re.finditer(r"//@([\w-]+)(?!\w|\W*false)( +\w+\s*$)?", comment, re.IGNORECASE)
            if found[2] or self._code[line].strip()
        ]
        self.like_keys = {
            line
            for line, comment in self._text.items()
            if re.fullmatch(r"/[/*]\s*@key\s*(\*/|//.*)?", comment, re.IGNORECASE)
        }

    def _remove(self, found: re.Match[str]) -> str:
        if not found[1]:
            return found[0]
        self._line += found.string.count("\n", self._counted, found.start())
        self._counted = found.start()
        for line, text in enumerate(found[1].split("\n"), start=self._line):
            self._text[line] = text
        return "\n" * found[1].count("\n")

    def take(self, line: int) -> list[str]:
        """Those just above a declaration and its annotations, and the one beside it."""
        first = min(line, len(self._code))
        while first > 1 and self._belongs_below(first - 1):
            first -= 1
        texts = [self._text.pop(each) for each in range(first, line + 1) if each in self._text]
        return [re.sub(r"^\s*(//@.*|//+[!<]*|/\*+[!<]*|\*+(?!/))? ?|\s*\*+/$", "", text) for text in texts]

    def _belongs_below(self, line: int) -> bool:
        code = self._code[line].strip()
        return bool(re.fullmatch(r"(@\w+\s*(\(.*\))?\s*)+", code)) if code else line in self._text
