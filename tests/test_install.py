"""The wheel, the sdist and a git URL install, and work outside the checkout with only their declared dependencies.

`make test-install` runs this. It fetches packages, and needs git, readelf, man, zsh and fish.
"""

import os
import pty
import select
import subprocess
import sys
import sysconfig
import venv
from pathlib import Path

import pytest

from buildsupport import compiler

ROOT = Path(__file__).parents[1]
COMMANDS = ["mr-map", "mr-combine", "mr-shuffle", "mr-reduce", "mr-join", "mr-run"]
IDLE_TIMEOUT_SECONDS = 30

# How each shell starts without the user's files, and the set-up that the README gives for it.
SHELLS = {
    "bash": ("bash --norc -i", "for f in $env/share/bash-completion/completions/mr-*; do . $f; done"),
    "zsh": ("zsh -f -i", "fpath+=($env/share/zsh/site-functions); autoload compinit; compinit -u -D"),
    "fish": ("fish --no-config -i", "set -a fish_complete_path $env/share/fish/vendor_completions.d"),
}


# With the checkout's cache, a build compiles only the kernels that differ from the checkout's.
BUILD_ENV = {"MRTOOLS_BUILD_CACHE": str(ROOT / "build/kernels"), **os.environ, "PYTHONPATH": ""}


def run_pip(prefix, *arguments, **variables):
    command = [prefix / "bin/pip", "install", "-q", *arguments]
    return subprocess.run(command, env=BUILD_ENV | variables, capture_output=True, text=True, check=False)


@pytest.fixture(scope="module")
def dist_directory(tmp_path_factory):
    """The sdist, and the wheel that is built from it."""
    directory = tmp_path_factory.mktemp("dist")
    subprocess.run([sys.executable, "-m", "build", "--outdir", directory, ROOT], env=BUILD_ENV, check=True)
    return directory


@pytest.fixture(scope="module")
def prefix(dist_directory, tmp_path_factory):
    """A virtual environment in which the wheel was installed with no compiler available."""
    prefix = tmp_path_factory.mktemp("env")
    venv.create(prefix, with_pip=True)
    result = run_pip(prefix, *dist_directory.glob("*.whl"), PATH=str(prefix / "bin"), CC="no-such-compiler")
    assert result.returncode == 0, result.stderr
    return prefix


@pytest.fixture
def env(prefix, tmp_path):
    return {"PATH": f"{prefix}/bin:/usr/bin:/bin", "HOME": str(tmp_path), "TERM": "dumb", "env": str(prefix)}


@pytest.mark.parametrize(
    "command",
    [
        "mr-map | mr-combine | mr-shuffle | mr-reduce",
        "mr-run -m mr-map -r mr-reduce -o counts.zst --report run.html --progress 2> bar && mr-shuffle counts.zst",
        """printf '{"w":"a"}\\n{"w":"b"}\\n{"w":"b"}\\n' | mr-run -m 'mr-map --json -k w' -r mr-reduce""",
        "mr-run -m 'mr-map | cat' -r 'mr-reduce -e \"len([*values])\"' | gzip | mr-join --how anti - /dev/null",
    ],
)
def test_commands(bash, command):
    assert bash(command, "b a b\n").ok() == b"a\t1\nb\t2\n"


def test_wheel_needs_no_build_tool_or_numpy(bash):
    names = {line.partition("==")[0] for line in bash("pip freeze").out.decode().lower().splitlines()}
    assert "click" in names
    assert not names & {"cython", "numpy", "stringzilla"}


def test_kernels_need_only_libc_and_have_no_rpath(bash):
    dynamic_section = bash("readelf -d $env/lib/python*/site-packages/mrtools/kernels/*.so").ok().decode()
    libraries = {line.split()[-1] for line in dynamic_section.splitlines() if "(NEEDED)" in line}
    assert "[libc.so.6]" in libraries
    assert libraries <= {"[libc.so.6]", "[libm.so.6]", "[libpthread.so.0]"}
    assert "PATH)" not in dynamic_section


@pytest.mark.parametrize("source", ["sdist", "git"])
def test_source_install(bash, prefix, dist_directory, tmp_path, source):
    (requirement,) = dist_directory.glob("*.tar.gz")
    if source == "git":
        commit = "git init -q && git add . && git -c user.name=test -c user.email=test@localhost commit -qm test"
        bash(f"mkdir repo && cd repo && tar -xf {requirement} --strip-components=1 && rm PKG-INFO && {commit}").ok()
        requirement = f"git+file://{tmp_path}/repo"
    result = run_pip(prefix, "--no-deps", "--no-cache-dir", "--target", tmp_path / "target", requirement)
    assert result.returncode == 0, result.stderr
    script = "export PYTHONPATH=target; mr-shuffle; python -c 'import mrtools.kernels.sort as s; print(s.__file__)'"
    expected = f"a\nb\n{tmp_path}/target/mrtools/kernels/sort{compiler.EXTENSION_SUFFIX}\n"
    assert bash(script, "b\na\n").ok().decode() == expected


def test_missing_compiler_error_names_package(prefix, dist_directory, tmp_path):
    options = ["--no-deps", "--no-cache-dir", "--target", tmp_path]
    result = run_pip(prefix, *options, *dist_directory.glob("*.tar.gz"), CC="no-such-compiler")
    assert result.returncode == 1
    assert "needs a C compiler" in result.stderr
    assert "apt install gcc" in result.stderr
    assert "Traceback" not in result.stderr


def test_missing_python_header_error_names_package(tmp_path, monkeypatch):
    monkeypatch.setattr(sysconfig, "get_path", lambda name: str(tmp_path))
    monkeypatch.setattr(sys, "argv", ["compiler", str(tmp_path)])
    with pytest.raises(SystemExit, match=r"needs Python\.h.*apt install python3-dev"):
        compiler.main()


@pytest.mark.parametrize("name", [*COMMANDS, "mrtools"])
def test_manual(bash, name):
    assert bash(f"man {name}").ok().startswith(f"{name.upper()}(".encode())


@pytest.mark.parametrize("shell", SHELLS)
def test_first_tab_completes(shell, env, tmp_path):
    start, setup = SHELLS[shell]
    (tmp_path / "unmistakable.tsv").touch()
    keys = {f"{name} --vers\t\n": f"{name} (mrtools)" for name in COMMANDS}
    keys["mr-reduce --all -a count --header n unmis\t\n"] = "n\r\n0\r\n"
    terminal, child_terminal = pty.openpty()
    streams = dict.fromkeys(["stdin", "stdout", "stderr"], child_terminal)
    with subprocess.Popen(["setsid", "--ctty", *start.split()], env=env, cwd=tmp_path, **streams) as process:
        try:
            for typed, expected in {f"{setup}; expr 1000 + 234\n": "1234", **keys}.items():
                os.write(terminal, typed.encode())
                screen = b""
                while expected.encode() not in screen:
                    assert select.select([terminal], [], [], IDLE_TIMEOUT_SECONDS)[0], screen
                    screen += os.read(terminal, 4096)
        finally:
            process.kill()
            os.close(terminal)
            os.close(child_terminal)
