"""Preprocessed IDL to a syntax tree, by Lark and the grammar in idl.lark. It goes on after a syntax error."""

from __future__ import annotations

from dataclasses import dataclass, field
from functools import cache
from pathlib import Path
from typing import Any, Iterator, Protocol

from lark import Lark, Token, UnexpectedToken

from .idl_source import Line
from .model import InputError, Place
from .report import Report

MOST_SYNTAX_ERRORS = 100  # Each one costs another pass over the file.


class Node(Protocol):
    """A rule of the grammar. Its children are nodes, tokens, and None for what is in [] and absent."""

    data: str
    children: list[Any]
    meta: Any


@dataclass
class Syntax:
    lines: list[Line]
    definitions: list[Any] = field(default_factory=list)
    # The words of the statements that had errors. They may be names that the rest of the file uses.
    skipped: set[str] = field(default_factory=set)

    def line(self, part: Node | Token) -> Line:
        return self.lines[int(part.line or 1 if isinstance(part, Token) else part.meta.line) - 1]

    def place(self, part: Node | Token) -> Place:
        return self.line(part).place


@cache
def grammar() -> Lark:
    text = Path(__file__).with_name("idl.lark").read_text(encoding="utf-8")
    return Lark(
        text,
        parser="lalr",
        lexer="basic",
        start=["start", "stray"],
        propagate_positions=True,
        maybe_placeholders=True,
    )


def identifier(token: str) -> str:
    """A leading underscore is IDL's escape, and no part of the name (IDL 4.2 §7.2.3.2)."""
    return str(token[1:] if token.startswith("_") and token[1:2].isalpha() else token)


def parse(lines: list[Line], report: Report) -> Syntax:
    """A statement with an error is reported and left out."""
    syntax = Syntax(lines)
    tokens = list(split_closing_brackets(grammar().lex("\n".join(line.text for line in lines))))
    for _ in range(MOST_SYNTAX_ERRORS):
        parser: Any = grammar().parse_interactive("", start="start")
        index = 0
        try:
            for index, token in enumerate(tokens):
                if token.isidentifier() and token.type not in parser.choices():
                    token = Token.new_borrow_pos("NAME", token, token)
                parser.feed_token(token)
            index = len(tokens)
            syntax.definitions = parser.feed_eof().children
            return syntax
        except UnexpectedToken:
            if index == len(tokens):
                report.add(InputError(lines[-1].place, "the file ends within a definition"))
                return syntax
        line = syntax.line(tokens[index])
        column = (tokens[index].column or 1) - 1
        rest = line.text[column:].encode(errors="surrogateescape").decode("ascii", "backslashreplace")
        report.add(InputError(line.place, f"syntax error at '{rest.strip()[:40]}'"))
        statement = statement_at(tokens, index)
        syntax.skipped.update(map(identifier, tokens[statement]))
        del tokens[statement]
    return syntax


def split_closing_brackets(tokens: Iterator[Token]) -> Iterator[Token]:
    """`>>` is no shift where it ends two templates, as in `sequence<string<8>>`."""
    brackets: list[str] = []
    for token in tokens:
        if token == ">>" and brackets[-2:] == ["<", "<"]:
            del brackets[-2:]
            yield from [Token.new_borrow_pos("MORETHAN", ">", token)] * 2
            continue
        if token in ("<", "("):
            brackets.append(token)
        elif token in (">", ")"):
            del brackets[-1:]
        yield token


def statement_at(tokens: list[Token], index: int) -> slice:
    """The innermost statement around that token, with the blocks that it holds. It is never empty."""
    starts = [0]
    for at, token in enumerate(tokens[:index]):
        if token == "{":
            starts.append(at + 1)
        elif token == "}":
            starts.pop()
        elif token == ";" or token.type == "KEYLIST":
            starts[-1] = at + 1
    depth = 0
    for at in range(index, len(tokens)):
        depth += (tokens[at] == "{") - (tokens[at] == "}")
        if depth < 0 and len(starts) > 1 and at > starts[-1]:
            return slice(starts[-1], at)
        if depth <= 0 and tokens[at] == ";":
            return slice(starts[-1], at + 1)
    return slice(starts[-1], len(tokens))
