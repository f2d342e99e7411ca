"""Static analysis of what a task depends on besides its input. It over-approximates: an omission is a wrong result."""

import ast
import glob
import os
import re
import shutil
import sys
import warnings
from collections.abc import Iterable, Iterator
from contextlib import suppress
from importlib.machinery import PathFinder
from itertools import pairwise

import mrtools
from mrtools.operators import shell

PACKAGE_DIRECTORY = os.path.dirname(mrtools.__file__) + os.sep
# Dependencies that mrtools imports lazily: a result does not depend on which of them a worker has loaded.
_LIBRARIES = ("click", "isal", "jinja2", "markupsafe", "msgspec", "numpy", "pyarrow", "tqdm", "xxhash")
_NON_USER_MODULES = {*_LIBRARIES, "mrtools", "__main__", "__mp_main__", "__job__"}
# The interpreter and the C library read these, so `os.environ` does not see it.
_RUNTIME_VARIABLES = r"LANG|LANGUAGE|LC_\w+|TZ|TZDIR|PYTHON\w+"
# These differ between the sessions of a shell, make or a scheduler. mr-run(1) lists them.
_SESSION_VARIABLES = (
    r"_|SHLVL|PWD|OLDPWD|TMPDIR|COLUMNS|LINES|TERM|TERM_\w+|COLORTERM|DISPLAY|WINDOWID|STY|TMUX|TMUX_PANE|GPG_TTY"
    r"|SSH_\w+|XDG_SESSION_\w+|DBUS_SESSION_BUS_ADDRESS|INVOCATION_ID|JOURNAL_STREAM|SYSTEMD_EXEC_PID"
    r"|MAKEFLAGS|MFLAGS|MAKELEVEL|MAKE_TERMOUT|MAKE_TERMERR|MRTOOLS_ACCESS_LOG"
)
_MAX_SCRIPT_BYTES = 4 << 20
_SCRIPT_SUFFIX = r"\.(sh|bash|zsh|awk|sed|pl|pm|rb|js|mjs|lua|php|R|jq|sql)$"
_SYSTEM_DIRECTORIES = ("/dev/", "/proc/", "/sys/")
_PATH_TEXT = r"""(?:\$\(dirname "?\$0"?\)|[^\s'"`;|&<>()])+"""
_PATH_WORD = rf"""(?:"{_PATH_TEXT}"|'{_PATH_TEXT}'|{_PATH_TEXT})+"""
# The target of a redirection, and the operands of tee.
_OUTPUT_PATHS = (
    rf"(?:(?<!\S)[\d&]?>|(?<![\\<>])>>)[ \t]*(?>{_PATH_WORD})(?!\()"
    rf"|(?:^|(?<=[;|&({{])|\b(?:exec|then|else|do)[ \t])[ \t]*tee(?:[ \t]+(?>{_PATH_WORD}))+"
)


def get_program_variables() -> dict[str, str]:
    return {name: value for name, value in sorted(os.environ.items()) if not re.fullmatch(_SESSION_VARIABLES, name)}


def get_stage_variables(command: str, is_program: bool) -> dict[str, str | None]:
    """The variables that `command` names or the runtime reads and, for a program, all but the session's."""
    names = re.findall(r"""(?:\$\{?|(?:ENVIRON|environ|getenv|environ\.get)[\[(]\\?["'])([A-Za-z_]\w*)""", command)
    names += get_program_variables() if is_program else filter(re.compile(_RUNTIME_VARIABLES).fullmatch, os.environ)
    return {name: os.environ.get(name) for name in sorted(names)}


def find_named_paths(command: str, is_program: bool, launch_directory: str = ".") -> set[str]:
    """The files and directories that `command` names, and what its scripts import or name."""
    words = shell.split_words(_remove_output_paths(command) if is_program else command)
    names = set()
    for word in words:
        expanded = os.path.expanduser(os.path.expandvars(word))
        # In an inner command, a program's text or -fNAME, only what looks like a file's name.
        inner = [name for name in re.split(r"""^-\w|[\s'"`=,:;|&<>()]""", expanded) if re.search("[./]", name)]
        names.update(inner)
        if is_program:
            names |= {word, expanded, expanded.partition("=")[2], shutil.which(expanded) or ""}
        if re.search(r"[*?[]", word) and not re.search(rf"""(['"]){re.escape(word)}\1""", command):
            names |= set(glob.glob(expanded))
    files = set(filter(os.path.isfile, names))
    directories = {name for name in names if is_program and _is_data_directory(name, launch_directory)}
    modules = [name for flag, name in pairwise(words) if flag == "-m"]
    if is_program:
        files = _add_script_paths(files)
    files = add_imported_files(files | set(_find_module_files(modules, ".")))
    return files | directories | find_literal_paths(files, is_audited=not is_program)


def _add_script_paths(files: set[str]) -> set[str]:
    """These files, any of which may be a script, and the files that their words name, through further scripts."""
    found, pending = set(files), list(files)
    while pending:
        script = pending.pop()
        text = _remove_output_paths(_read_script(script, is_named=script in files))
        paths = {os.path.normpath(path) for path in _find_word_paths(text, os.path.dirname(script))} - found
        found |= paths
        pending += paths
    return found


def _read_script(path: str, is_named: bool) -> str:
    """Nothing for Python, which is parsed instead, for a binary, or for data that only a script names."""
    with suppress(OSError), open(path, "rb") as file:
        head = file.read(256)
        is_script = is_named or head.startswith(b"#!") or re.search(_SCRIPT_SUFFIX, path)
        if is_script and b"\0" not in head and not _is_python(path, head):
            return os.fsdecode(head + file.read(_MAX_SCRIPT_BYTES)).replace("\0", " ")
    return ""


def _find_word_paths(text: str, directory: str) -> Iterator[str]:
    """The files that words and quoted strings name, from the working directory or from the script's `directory`."""
    words = {*re.findall(r"""[^\s'"`=,:;|&<>(){}\\]+""", text)}
    words.update(*(re.findall(rf"(?={quote}([^{quote}\n]{{1,255}}){quote})", text) for quote in "'\""))
    for word in words:
        expanded = os.path.expanduser(os.path.expandvars(word))
        # As in "$(dirname "$0")/table" and "$here/table".
        relative = re.sub(r"^(\$\w+)?/", "", expanded)
        paths = {expanded, relative, os.path.join(directory, relative)}
        if re.fullmatch(r"[\w./-]*\*[\w.*-]*", expanded) and re.search(r"\w[./]|[./]\w", expanded):
            paths.update(glob.glob(expanded))
        yield from (path for path in paths if os.path.isfile(path) and not path.startswith(_SYSTEM_DIRECTORIES))


def _is_python(path: str, head: bytes) -> bool:
    return path.endswith(".py") or bool(re.match(rb"#!.*python", head))


def _is_data_directory(name: str, launch_directory: str) -> bool:
    """Not the working directory, its ancestors or the system's temporary directories, which change in every run."""
    if not os.path.isdir(name):
        return False
    path = os.path.realpath(name)
    if path in map(os.path.realpath, ("/dev", "/proc", "/sys", "/tmp", "/var/tmp", os.environ.get("TMPDIR", "/tmp"))):
        return False
    return all(os.path.commonpath([path, os.path.realpath(each)]) != path for each in (".", launch_directory))


def find_literal_paths(scripts: Iterable[str], is_audited: bool) -> set[str]:
    """The files that string literals name, which covers native code such as Arrow's readers, and other interpreters.

    Left out are a step's inputs, files opened for writing and, if `is_audited`, all that `open` is called on.
    """
    paths: set[str] = set()
    for script in scripts:
        nodes = list(_walk_script(script))
        excluded: set[ast.AST] = set()
        for node in nodes:
            match node:
                case ast.keyword("inputs", value):
                    excluded.update(ast.walk(value))
                case ast.Call(ast.Name("open"), [path, *rest]):
                    mode = rest[0].value if rest and isinstance(rest[0], ast.Constant) else "r"
                    if is_audited or "r" not in str(mode):
                        excluded.add(path)
        for node in nodes:
            if isinstance(node, ast.Constant) and isinstance(node.value, str) and node not in excluded:
                beside_script = os.path.join(os.path.dirname(script), node.value)
                paths.update(filter(os.path.isfile, (node.value, beside_script)))
    return {path for path in paths if not path.startswith(_SYSTEM_DIRECTORIES)}


def _remove_output_paths(text: str) -> str:
    """A file that `text` only writes is an output. One that it also names elsewhere remains a dependency."""
    return re.sub(_OUTPUT_PATHS, " ", text, flags=re.MULTILINE)


def add_imported_files(files: Iterable[str]) -> set[str]:
    """These files and the modules they import, wherever in their text, from beside them or from PYTHONPATH."""
    found: set[str] = set()
    pending = list(files)
    while pending:
        if (path := pending.pop()) not in found:
            found.add(path)
            pending += _find_module_files(_list_imports(path), os.path.dirname(os.path.realpath(path)))
    return found


def _walk_script(path: str) -> Iterator[ast.AST]:
    """No nodes unless the file is Python source."""
    with suppress(OSError, SyntaxError, ValueError, RecursionError), open(path, "rb") as file:
        if not _is_python(path, file.readline(256)):
            return
        file.seek(0)
        with warnings.catch_warnings(action="ignore"):
            tree = ast.parse(file.read(_MAX_SCRIPT_BYTES))
        yield from ast.walk(tree)


def _list_imports(path: str) -> Iterator[str]:
    for node in _walk_script(path):
        if isinstance(node, ast.Import):
            yield from (alias.name for alias in node.names)
        elif isinstance(node, ast.ImportFrom) and node.module:
            yield node.module


def _find_module_files(names: Iterable[str], directory: str) -> Iterator[str]:
    """A package counts as all of its sources."""
    directories = [directory, *filter(None, os.environ.get("PYTHONPATH", "").split(os.pathsep))]
    for top_level in {name.partition(".")[0] for name in names} - _NON_USER_MODULES:
        for stem in (os.path.join(each, top_level) for each in directories if top_level.isidentifier()):
            yield from filter(os.path.isfile, [f"{stem}.py"])
            for package, _, entries in os.walk(stem):
                yield from (os.path.join(package, entry) for entry in entries if entry.endswith(".py"))


def is_library(module: str, path: str) -> bool:
    """Whether a module is Python's or a dependency of ours. A user's may have a standard name, so `path` decides."""
    top_level = module.partition(".")[0]
    is_standard = top_level in sys.stdlib_module_names and path.startswith((os.path.dirname(os.__file__), "<frozen"))
    return is_standard or top_level in _LIBRARIES


def get_loaded_modules() -> dict[str, str]:
    """The file of each module in this process that is neither Python's nor ours, by the module's name."""
    files = {}
    for name, module in list(sys.modules.items()):
        top_level, attributes = (
            name.partition(".")[0],
            getattr(module, "__dict__", {}),
        )  # A lazy module would load on getattr.
        file = getattr(attributes.get("__loader__"), "archive", None) or attributes.get("__file__")
        if isinstance(file, str) and top_level not in _NON_USER_MODULES and not is_library(name, file):
            files[name] = file
    return files


def find_module_origin(package: str) -> str | None:
    """The file that importing `package` would now load, which changes if a new file shadows it."""
    spec = PathFinder.find_spec(package)
    return spec.origin if spec else None
