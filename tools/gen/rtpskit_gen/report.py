"""Collects the errors and warnings of a run, so that one run tells of all."""

from __future__ import annotations

from contextlib import contextmanager
from typing import Iterator

from .model import InputError, Place


class AlreadyReported(Exception):
    """What is being read depends on something that had an error. A second message would only mislead."""


class Report:
    def __init__(self) -> None:
        self._errors: list[InputError] = []
        self._warnings: list[str] = []

    @property
    def has_errors(self) -> bool:
        return bool(self._errors)

    def add(self, error: InputError) -> None:
        self._errors.append(error)

    def warn(self, place: Place, cause: str) -> None:
        self._warnings.append(f"{place}: warning: {cause}")

    @contextmanager
    def catching(self) -> Iterator[None]:
        """An error ends the block, and not the run."""
        try:
            yield
        except InputError as error:
            self.add(error)
        except AlreadyReported:
            assert self._errors

    def messages(self) -> list[str]:
        """The errors by file and line, then the warnings. A file that is included twice counts once."""
        errors = sorted(self._errors, key=lambda error: (error.place.file, error.place.line))
        return list(dict.fromkeys([*map(str, errors), *self._warnings]))
