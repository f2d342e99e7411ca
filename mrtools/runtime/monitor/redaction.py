"""Keeps the values of -D, --spark-conf and --job-args out of statistics and diagnostics."""

import re
import shlex
from collections.abc import Iterator, Sequence
from functools import cached_property
from itertools import pairwise
from typing import NamedTuple

from mrtools.errors import redact_url
from mrtools.operators import shell

MASK = "***"
# A shorter value is masked only after its name: elsewhere, "1" is more likely to be an exit status or a line number.
_MIN_BARE_VALUE_LENGTH = 4
_DEFINITION_OPTION = r"-[A-Za-z]*?D|--(?:define|spark-conf|jobconf|cmdenv)"
_SHELL_WORD = r"""(?s)(?:\$'(?:[^'\\]|\\.)*'|'[^']*'|"(?:[^"\\]|\\.)*"|\\.|[^\s|&;<>()])+"""
_QUOTE_CHARACTERS = "'\"\\$"
_QUOTES = r"""['"\\$]*+"""
# Environment variables and the credential options of the user's programs.
_ASSIGNMENT = r"""((?i:secret|password|token|access\.key)[\w.-]*=|\b[A-Z][A-Z0-9_]+=)('[^']*'|"[^"]*"|[^\s`'"]+)"""


class Definition(NamedTuple):
    name: str
    """A parameter, a Spark property or an option in --job-args; empty for an operand in --job-args."""
    value: str


class Redactor:
    def __init__(self, arguments: Sequence[str]) -> None:
        """`arguments` is the command line whose values are to be hidden."""
        self._arguments = arguments

    @cached_property
    def _definitions(self) -> list[Definition]:
        """Longest value first, so that a prefix of a value does not leave its tail unmasked."""
        definitions = dict.fromkeys(each for each in _find_definitions(self._arguments) if each.value)
        return sorted(definitions, key=lambda definition: -len(definition.value))

    def redact_message(self, text: str) -> str:
        """Mask each value that follows its name, however it is quoted, and redact URLs."""
        for name, value in self._definitions:
            separator = rf"{_QUOTES}[=\s]*" if name.startswith("-") else f"{_QUOTES}="
            prefix = _build_pattern(name) + separator if name else r"(?<![^\s'\"])"
            if pattern := _build_pattern(value):
                text = re.sub(rf"({prefix}{_QUOTES}){pattern}(?!\w)", rf"\1{MASK}", text)
        return redact_url(text)

    def redact_command(self, text: str) -> str:
        """Like `redact_message`, and also mask the values of environment variables."""
        if re.match(r"\w+://", text):  # The whole text is one URL, whose query may contain spaces.
            text = redact_url(text.replace(" ", "\0")).replace("\0", " ")
        return re.sub(_ASSIGNMENT, rf"\1{MASK}", self.redact_message(text))

    def redact_error(self, text: str) -> str:
        """Like `redact_command`, and also mask bare values, which user code may have put in its error message."""
        for _, value in self._definitions:
            if len(value) >= _MIN_BARE_VALUE_LENGTH:
                text = re.sub(rf"(?<![^\W_]){re.escape(value)}(?![^\W_])", MASK, text)
        return re.sub(_ASSIGNMENT, rf"\1{MASK}", self.redact_message(text))

    def parameterize_command(self, command: str) -> tuple[str, list[str]]:
        """Replace each value in the shell command by a variable reference. Also return the variables' names."""
        variables: dict[Definition, str] = {}
        return self._replace_values(command, variables), list(variables.values())

    def _replace_values(self, command: str, variables: dict[Definition, str]) -> str:
        previous = ""

        def replace_word(match: re.Match[str]) -> str:
            nonlocal previous
            word = "".join(shell.split_words(match[0]))
            option, previous = previous, word
            for definition in self._definitions:
                prefix = word.removesuffix(definition.value)
                if prefix != word and _is_value_prefix(prefix, option, definition.name):
                    if definition not in variables:
                        variable = f"D_{_to_identifier(definition.name.lstrip('-'))}"
                        variables[definition] = variable + f"_{len(variables)}" * (variable in variables.values())
                    return f'{shlex.quote(prefix) if prefix else ""}"${{{variables[definition]}?}}"'
            if word != match[0] and (nested := self._replace_values(word, variables)) != word:
                return shlex.quote(nested)
            return match[0]

        return re.sub(_SHELL_WORD, replace_word, command)


def _to_identifier(name: str) -> str:
    return re.sub("[^A-Za-z0-9]", "_", name)


def _is_value_prefix(prefix: str, option: str, name: str) -> bool:
    """Whether a word that starts with `prefix`, and follows the word `option`, continues with the value of `name`."""
    if not prefix:
        return name in ("", option)
    names = f"{re.escape(name)}|{_to_identifier(name)}"
    return prefix == name or bool(re.fullmatch(f"(?:(?:{_DEFINITION_OPTION})=?)?(?:{names})=", prefix))


def _build_pattern(text: str) -> str:
    """Return a regular expression that matches `text` under any shell quoting."""
    characters = (character for character in text if character not in _QUOTE_CHARACTERS)
    return _QUOTES.join(
        re.escape(character) if character.isprintable() else rf"(?:{re.escape(character)}|\w{{1,3}})"
        for character in characters
    )


def _find_definitions(words: Sequence[str], in_job_args: bool = False) -> Iterator[Definition]:
    for previous, word in pairwise(["", *words]):
        option = "" if re.fullmatch(_DEFINITION_OPTION, previous) else f"(?:{_DEFINITION_OPTION})=?"
        if match := re.fullmatch(rf"(?s){option}([^=]+)=(.*)", word):
            yield Definition(match[1], match[2])
        elif previous == "--job-args" or word.startswith("--job-args="):
            yield from _find_definitions(shell.split_words(word.removeprefix("--job-args=")), in_job_args=True)
        elif in_job_args:
            if match := re.fullmatch(r"(?s)(--[^=]+)=(.*)|(-[A-Za-z])(.+)", word):
                yield Definition(match[1] or match[3], match[2] or match[4] or "")
            elif not re.match("--?[A-Za-z]", word):
                yield Definition(previous if re.fullmatch(r"--[^=]+|-[A-Za-z]", previous) else "", word)
        elif len(nested := shell.split_words(word)) > 1:
            yield from _find_definitions(nested)
