"""Finds ROS packages, and the interface files in them."""

from __future__ import annotations

import os
from dataclasses import dataclass
from pathlib import Path
from typing import Iterator
from xml.etree import ElementTree

from .model import InputError, Place

KINDS = ("msg", "srv", "action")


@dataclass(frozen=True)
class Package:
    name: str
    folder: Path

    def files(self, kind: str) -> dict[str, Path]:
        """By type name. An installed package has each twice, and the one that people wrote is taken."""
        return {
            file.stem: file
            for suffix in ("idl", kind)
            for file in sorted((self.folder / kind).rglob(f"*.{suffix}"))
        }


def package_at(folder: Path) -> Package:
    manifest = folder / "package.xml"
    if not manifest.is_file():
        return Package(folder.name, folder)
    try:
        return Package((ElementTree.parse(manifest).findtext("name") or folder.name).strip(), folder)
    except ElementTree.ParseError as error:
        raise InputError(Place(manifest, error.position[0]), str(error)) from None


def package_of(file: Path) -> Package | None:
    """None for IDL that is not ROS's, which only a package.xml tells."""
    for folder in file.parents:
        if folder.name in KINDS and (file.suffix != ".idl" or (folder.parent / "package.xml").is_file()):
            return package_at(folder.parent)
    if file.suffix != ".idl":
        raise InputError(Place(file), f"its package is unknown; put it in PACKAGE/{file.suffix[1:]}/")
    return None


def packages_in(root: Path) -> Iterator[Package]:
    """Like colcon, it passes over hidden folders and those marked to be ignored."""
    if root.name in KINDS:
        yield package_at(root.parent)
        return
    seen = set()
    for folder, folders, files in os.walk(root, followlinks=True):
        is_new = os.path.realpath(folder) not in seen
        seen.add(os.path.realpath(folder))
        is_package = any(kind in folders for kind in KINDS)
        is_ignored = "COLCON_IGNORE" in files and folder != str(root)
        if is_new and is_package and not is_ignored:
            yield package_at(Path(folder))
        is_end = not is_new or is_ignored or "package.xml" in files
        folders[:] = [] if is_end else sorted(name for name in folders if not name.startswith("."))


def loose_idl_in(root: Path) -> Iterator[Path]:
    """The IDL files below a folder, but for those in ROS packages and in hidden folders."""
    for folder, folders, files in os.walk(root):
        is_package = "package.xml" in files and folder != str(root)
        folders[:] = [] if is_package else sorted(name for name in folders if not name.startswith("."))
        if not is_package:
            yield from (Path(folder, name) for name in sorted(files) if name.endswith(".idl"))


def actions_in(root: Path) -> Iterator[Path]:
    """The action files below a folder, in a package or not, but for those that `packages_in` passes over."""
    for folder, folders, files in os.walk(root):
        is_ignored = "COLCON_IGNORE" in files and folder != str(root)
        folders[:] = [] if is_ignored else sorted(name for name in folders if not name.startswith("."))
        if not is_ignored:
            yield from (Path(folder, name) for name in sorted(files) if name.endswith(".action"))
