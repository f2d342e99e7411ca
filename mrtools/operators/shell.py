"""A partial shell parser: it recognizes simple commands and pipelines, and splits any command into words."""

import codecs
import os
import re
lazy import glob
lazy import shlex

_BLANKS = " \t\n"  # To the shell, a no-break space or a CR is part of a word.
_PLAIN_CHARACTERS = frozenset("ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789 +,-./:=_")
_QUOTED = r"""\$'(?:[^'\\]|\\.)*'|'[^']*'|"(?:[^"\\]|\\.)*"|\\."""
_TOKEN = rf"""(?P<word>(?:{_QUOTED}|(?!\$')[^{_BLANKS}'"\\|&;<>()`])+)|(?P<operator>\|\||&&|[^ \t])"""
# The escapes in $'...' that bash and Python decode identically.
_ESCAPE = r"""\\(?:[abfnrtv\\'"]|x(?!00)[0-9a-fA-F]{2}|(?!000)[0-3][0-7]{2})"""
_ASSIGNMENT = r"\w+="
_EXPANSION = r"""`|\$[\w{(\[@*#?!$-]"""


def find_operators(command: str) -> list[str]:
    return [operator for _, operator in _tokenize_command(command) if operator]


def split_words(command: str) -> list[str]:
    """Every word, after quote removal."""
    return [_remove_quotes(word) for word, _ in _tokenize_command(command) if word]


def find_first_programs(command: str) -> list[str]:
    """The programs of the command's first pipeline. Later ones may run in another directory, or not exist yet."""
    programs, is_stage_start = [], True
    for word, operator in _tokenize_command(command):
        if word.startswith("#") or operator not in ("", "|", "<", ">"):
            break
        if operator:
            is_stage_start = operator == "|"
        elif is_stage_start and not re.match(_ASSIGNMENT, word):
            programs.append(_remove_quotes(word))
            is_stage_start = False
    return programs


def parse_pipeline(command: str) -> list[list[str]] | None:
    """The words of each stage, without leading assignments; None if `command` has any operator other than `|`."""
    stages: list[list[str]] = [[]]
    for word, operator in _tokenize_command(command):
        if operator == "|":
            stages.append([])
        elif operator or word.startswith("#"):
            return None
        elif stages[-1] or not re.match(_ASSIGNMENT, word):
            stages[-1].append(_remove_quotes(word))
    return stages if all(stages) else None


def split_stages(command: str) -> list[str] | None:
    """The source text of each stage of a pipeline; None unless every `|` is certain to connect two programs."""
    stages = parse_pipeline(command)
    if not stages or re.search(r"\$[{(\[]|`", command) or any(stage[0] in ("!", "[[", "{") for stage in stages):
        return None
    offsets = [match.start() for match in re.finditer(_TOKEN, command, re.S) if match["operator"] == "|"]
    return [command[start + 1 : end] for start, end in zip([-1, *offsets], [*offsets, len(command)], strict=True)]


def parse_simple_command(command: str) -> list[str] | None:
    """The words of `command`; None if it has an operator, or a word that the shell would expand."""
    if _PLAIN_CHARACTERS.issuperset(command):  # Compiling the patterns takes milliseconds.
        return command.split() or None
    tokens = _tokenize_command(command)
    if not tokens or any(operator or _has_expansion(word) for word, operator in tokens):
        return None
    return split_words(command)


def replace_words(command: str, replacements: dict[str, str]) -> str:
    """Replace each word that is a key of `replacements`, and keep the remaining text unchanged."""

    def replace_token(match: re.Match[str]) -> str:
        replacement = replacements.get(_remove_quotes(match[0])) if match["word"] else None
        return shlex.quote(replacement) if replacement else match[0]

    return re.sub(_TOKEN, replace_token, command, flags=re.S)


def _tokenize_command(command: str) -> list[tuple[str, str]]:
    """(word, operator) pairs, in each of which one item is empty."""
    return re.findall(_TOKEN, _remove_line_continuations(command).strip(_BLANKS), re.S)


def _remove_line_continuations(command: str) -> str:
    """A backslash before a newline joins two lines, except in single quotes."""

    def join_lines(match: re.Match[str]) -> str:
        part = match[0]
        return part if part[0] in "$'" else re.sub(r"(\\.)|\\\n", lambda pair: pair[1] or "", part)

    return re.sub(_QUOTED, join_lines, command, flags=re.S)


def _has_expansion(word: str) -> bool:
    quoted = re.findall(_QUOTED, word, re.S)
    unquoted = re.sub(_QUOTED, lambda part: " " if part[0][0] in "'\\" else '"', word, flags=re.S)
    if '$"' in unquoted or any(part[0] == "$" and "\\" in re.sub(_ESCAPE, "", part) for part in quoted):
        return True
    double_quoted = (part for part in quoted if part[0] == '"')
    if any(re.search(_EXPANSION, re.sub(r"\\.", "", text)) for text in (unquoted, *double_quoted)):
        return True
    if word[0] in "~#" or re.match(_ASSIGNMENT + "~", word) or re.search(r"\{.*(,|\.\.).*\}", unquoted):
        return True
    return bool(re.search(r"[*?[]", unquoted) and glob.glob(_remove_quotes(word)))


def _remove_quotes(word: str) -> str:
    def decode_part(match: re.Match[str]) -> str:
        part = match[0]
        if part[0] == "$":
            escaped = os.fsencode(part[2:-1])
            return os.fsdecode(re.sub(_ESCAPE.encode(), lambda escape: codecs.escape_decode(escape[0])[0], escaped))
        if part[0] == '"':
            return re.sub(r'\\([$`"\\])', r"\1", part[1:-1])
        return part[1:-1] if part[0] == "'" else part[1:]

    return re.sub(_QUOTED, decode_part, word, flags=re.S)
