"""Reads the files and folders that were named, and all that they use."""

from __future__ import annotations

import os
import re
from functools import cached_property
from pathlib import Path

from . import recursion, ros_implicit
from .idl_source import Source
from .model import (
    Catalog,
    Declaration,
    InputError,
    Member,
    Name,
    Named,
    Owned,
    Place,
    Service,
    Struct,
    Unit,
    innermost,
)
from .report import Report
from .ros_descriptions import describe
from .ros_packages import KINDS, Package, actions_in, loose_idl_in, package_at, package_of, packages_in


class Inputs:
    def __init__(self, folders: list[Path], macros: list[str], extensibility: str) -> None:
        self.units: dict[Path, Unit] = {}
        self.dependencies: set[Path] = set()
        self.report = Report()
        self._folders = [folder.resolve() for folder in folders]
        self._macros = [f"-D{macro}" for macro in macros]
        self._extensibility = extensibility
        self._packages: dict[str, Package] = {}
        self._ros: dict[Name, Unit] = {}
        self._pending: list[tuple[Struct, Package]] = []

    def read(self, paths: list[Path]) -> Catalog:
        for path in paths:
            # Links stay, since a file's package is where the link is.
            self._read_path(Path(os.path.abspath(path)))
        messages = []
        while self._pending:
            struct, package = self._pending.pop()
            messages.append(struct)
            for member in struct.members:
                self._find_message(member, package)
        catalog = Catalog(self.units.values())
        self._describe(messages, catalog)
        recursion.move_external_members(catalog)
        return catalog

    def _describe(self, messages: list[Struct], catalog: Catalog) -> None:
        descriptions = catalog.ros_descriptions
        descriptions |= {struct.name: [describe(each) for each in struct.members] for struct in messages}
        for name in self._ros:
            if name[1] != "msg":
                derive = ros_implicit.of_service if name[1] == "srv" else ros_implicit.of_action
                descriptions |= derive(name)
                descriptions |= {
                    each: fields for each, fields in ros_implicit.STANDARD.items() if each not in descriptions
                }

    def _read_path(self, path: Path) -> None:
        if path.is_dir():
            self._read_folder(path)
        elif not path.is_file():
            raise InputError(Place(path), "there is no such file")
        elif path.suffix not in (".idl", ".msg", ".srv", ".action"):
            raise InputError(Place(path), "expected an .idl, .msg, .srv or .action file, or a folder of them")
        elif package := package_of(path):
            kind = path.suffix[1:] if path.suffix != ".idl" else path.relative_to(package.folder).parts[0]
            self._read_ros(path, package, kind)
        else:
            self._read_idl(path.resolve())

    def _read_folder(self, folder: Path) -> None:
        found = [
            (file, package, kind)
            for package in packages_in(folder)
            for kind in ([folder.name] if folder.name in KINDS else KINDS)
            for file in package.files(kind).values()
        ]
        is_ros = any(file.suffix != ".idl" or package_of(file) for file, _, _ in found)
        loose = [] if is_ros else list(loose_idl_in(folder))
        taken = {file.resolve() for file, _, _ in found}
        for file in actions_in(folder):
            if file.resolve() not in taken:
                cause = "it is left out; an action must be in PACKAGE/action/, under a name of its own"
                self.report.warn(Place(file), cause)
        if not found and not loose:
            raise InputError(Place(folder), "it holds no IDL files and no ROS interfaces")
        for file, package, kind in found:
            # A new file or package changes its folder's time.
            self.dependencies.update(each for each in file.parents if each.is_relative_to(folder))
            if file.suffix == ".idl" and not package_of(file):
                self._read_idl(file.resolve())
            else:
                self._read_ros(file, package, kind)
        for file in loose:
            self.dependencies.update(each for each in file.parents if each.is_relative_to(folder))
            self._read_idl(file.resolve(), folder.resolve())

    def _read_ros(self, file: Path, package: Package, kind: str) -> None:
        # Here, so that IDL needs no rosidl.
        from . import ros_files

        name = (package.name, kind, file.stem)
        if name in self._ros and self._ros[name].source.samefile(file):
            return
        structs = ros_files.read(file, name)
        declarations: list[Declaration] = [*structs]
        if kind != "msg":
            declarations.append(Service(name, Place(file, 1), []))
        snake_case = re.sub(r"(?<=[a-z0-9])(?=[A-Z])|(?<=.)(?=[A-Z][a-z])", "_", file.stem).lower()
        self._ros[name] = self.units[file] = Unit(file, Path(*name[:2], snake_case + ".hpp"), declarations)
        self._packages.setdefault(package.name, package)
        self._pending += [(struct, package) for struct in structs]
        self.dependencies.add(file)

    @cached_property
    def _searched(self) -> list[Package]:
        return [package for folder in self._folders for package in packages_in(folder)]

    def _find_message(self, member: Member, user: Package) -> None:
        used = innermost(member.type)
        if not isinstance(used, Named) or used.name in self._ros:
            return
        beside = package_at(user.folder.parent / used.name[0])
        for package in [*self._packages.values(), *self._searched, beside]:
            if (package.name, "msg") == used.name[:-1] and (file := package.files("msg").get(used.name[-1])):
                return self._read_ros(file, package, "msg")
        raise InputError(
            member.place, f"cannot find {'/'.join(used.name)}; name a folder that holds its package with -I"
        )

    def _read_idl(self, file: Path, named_folder: Path | None = None) -> None:
        """A folder that was named as an input counts as the last -I."""
        # Here, so that ROS interfaces need no Lark.
        from . import idl

        folders = [*self._folders, *([named_folder] if named_folder else [])]
        with self.report.catching():
            source = Source(file, [*(f"-I{folder}" for folder in folders), *self._macros])
            declarations = idl.read(source, self._extensibility, self.report)
            self._add_units(source, declarations, [*folders, file.parent])

    def _add_units(self, source: Source, declarations: Owned, roots: list[Path]) -> None:
        self.dependencies |= source.files
        units = []
        for path, includes in source.includes.items():
            root = next((each for each in roots if path.is_relative_to(each)), path.parent)
            unit = Unit(
                path,
                path.relative_to(root).with_suffix(".hpp"),
                [declaration for owner, declaration in declarations if owner == path],
                includes,
            )
            if self.units.get(path, unit).declarations != unit.declarations:
                raise InputError(Place(path), "its meaning depends on which file includes it")
            units.append(unit)
        # All or none, since the later steps expect every name that a unit uses to be declared.
        for unit in units:
            self.units.setdefault(unit.source, unit)
