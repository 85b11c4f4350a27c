"""What a command line starts, seen through shells and launchers such as `env`."""

from __future__ import annotations

import re
import shlex
from dataclasses import dataclass, replace
from typing import Iterator, Sequence

_SHELLS = re.compile(r"(ba|da|a|z)?sh")
_SCRIPT_FLAG = re.compile(r"-[a-z]*c[a-z]*")
_FLAG_OR_VALUE = re.compile(r"-.*|\d+|pipefail|errexit|nounset")  # As in `nice -n 10` and `bash -o pipefail`.
_LAUNCHERS = ("exec", "env", "tini", "dumb-init", "nice", "nohup", "stdbuf", "sudo")
_KEYWORDS = ("if", "then", "elif", "else", "fi", "while", "until", "do", "done", "{", "}", "!")
_ASSIGNMENT = re.compile(r"[A-Za-z_]\w*=.*", re.DOTALL)
_COMMENT = re.compile(r"(?m)(^|\s)#[^\n\"']*$|^[ \t]*#.*")
_SUBSTITUTION = re.compile(r"\$\(([^()]*)\)|`([^`]*)`")
_KUBERNETES_VARIABLE = re.compile(r"[A-Z_][A-Z0-9_]*")
_REDIRECTION = re.compile(r"\d?>&[\d-]|&>")
_OPERATORS = ";&|()\n"


@dataclass(frozen=True)
class Command:
    words: Sequence[str]
    in_background: bool = False

    @property
    def name(self) -> str:
        """The program's file name."""
        return self.words[0].rpartition("/")[2]


def commands(words: Sequence[str]) -> list[Command]:
    """Every command that may run, in order. A script in a file, or one that cannot be read, is one command."""
    while words and (words[0] in _KEYWORDS or _ASSIGNMENT.fullmatch(words[0])):
        words = words[1:]
    if not words:
        return []
    command, rest = Command(words), words[1:]
    if command.name == "snap" and list(rest[:1]) == ["run"]:
        return commands(rest[1:])
    if command.name in _LAUNCHERS:
        return commands(_after_flags(rest))
    if not _SHELLS.fullmatch(command.name):
        return [command]
    operands = _after_flags(rest)
    has_script = any(map(_SCRIPT_FLAG.fullmatch, rest[: len(rest) - len(operands)]))
    if not operands:
        return [command]
    return list(_in_script(operands[0])) if has_script else [Command(operands)]


def _after_flags(words: Sequence[str]) -> Sequence[str]:
    first = next((index for index, word in enumerate(words) if not _FLAG_OR_VALUE.fullmatch(word)), len(words))
    return words[first:]


def _in_script(script: str) -> Iterator[Command]:
    script = _REDIRECTION.sub(">", _COMMENT.sub("", script.replace("\\\n", " ")))
    for match in _SUBSTITUTION.finditer(script):
        inner = match[1] or match[2] or ""
        yield from () if _KUBERNETES_VARIABLE.fullmatch(inner) else _in_script(inner)
    lexer = shlex.shlex(_SUBSTITUTION.sub("$_", script), posix=True, punctuation_chars=_OPERATORS)
    lexer.whitespace, lexer.whitespace_split, lexer.commenters = " \t\r", True, ""
    try:
        tokens = list(lexer)
    except ValueError:
        yield Command(["a script that cannot be read"])
        return
    found: list[Command] = []
    words: list[str] = []
    for token in (*tokens, ";"):
        if not token or token.strip(_OPERATORS):
            words.append(token)
            continue
        found, words = found + commands(words), []
        if found and "&" in token.replace("&&", ""):
            found[-1] = replace(found[-1], in_background=True)
    yield from found
