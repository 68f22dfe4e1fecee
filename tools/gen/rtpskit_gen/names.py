"""Names that C++ accepts."""

from __future__ import annotations

import errno
import signal
from typing import Iterable

from .model import Name

KEYWORDS = """
    alignas alignof and and_eq asm auto bitand bitor bool break case catch char char8_t char16_t
    char32_t class co_await co_return co_yield compl concept const const_cast consteval constexpr
    constinit continue decltype default delete do double dynamic_cast else enum explicit export
    extern false float for friend goto if inline int long mutable namespace new noexcept not not_eq
    nullptr operator or or_eq private protected public register reinterpret_cast requires return
    short signed sizeof static static_assert static_cast struct switch template this thread_local
    throw true try typedef typeid typename typeof union unsigned using virtual void volatile wchar_t
    while xor xor_eq""".split()

# Of the compiler, and of the system headers that a program on this library includes.
MACROS = [
    *"""
    NULL EOF BUFSIZ NAN INFINITY HUGE_VAL NDEBUG BIG_ENDIAN LITTLE_ENDIAN BYTE_ORDER EXIT_SUCCESS
    EXIT_FAILURE RAND_MAX SEEK_SET SEEK_CUR SEEK_END CHAR_BIT SIZE_MAX PATH_MAX NAME_MAX LINE_MAX
    MAX_INPUT TIME_UTC CLOCK_REALTIME CLOCK_MONOTONIC M_PI M_E NO_DATA NO_ADDRESS NO_RECOVERY
    TRY_AGAIN HOST_NOT_FOUND ECHO errno linux unix i386 stdin stdout stderr""".split(),
    *(
        f"{kind}_{end}"
        for end in ("MIN", "MAX")
        for kind in (
            *(f"{sign}INT{bits}" for sign in ("", "U") for bits in ("", 8, 16, 32, 64)),
            "CHAR",
            "UCHAR",
            "SHRT",
            "USHRT",
            "LONG",
            "ULONG",
            "FLT",
            "DBL",
        )
    ),
    *errno.errorcode.values(),
    *signal.Signals.__members__,
]
RESERVED = frozenset([*KEYWORDS, *MACROS])

# A type or module of such a name would hide one that the header uses.
NAMESPACES = frozenset(["std", "boost", "rtpskit"])
# The C library's functions and types that are also likely names for an outermost module or type.
GLOBALS = frozenset(
    """
    abs access alarm bind clock connect div exit free index link listen log main pause pipe poll
    rand random read remove select send signal sleep socket stat sync system time timespec timeval
    tm wait write FILE""".split()
)


def scoped(name: Name) -> Name:
    """Such a name with underscores after it gets one more too, so that no two meet."""
    return tuple(
        part + "_"
        if part.rstrip("_") in RESERVED
        or part.rstrip("_") in NAMESPACES
        or (index == 0 and part.rstrip("_") in GLOBALS)
        else part
        for index, part in enumerate(name)
    )


def qualified(name: Name) -> str:
    return "::" + "::".join(scoped(name))


def members(names: Iterable[str], owner: str = "", inherited: Iterable[str] = ()) -> dict[str, str]:
    """The C++ name of each member of one type."""
    chosen = {name: name for name in names}
    taken = {owner, *inherited}
    for name in chosen:
        if name in RESERVED or name in taken:
            while chosen[name] in taken or chosen[name] in chosen:
                chosen[name] += "_"
            taken.add(chosen[name])
    return chosen
