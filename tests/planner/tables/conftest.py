import shlex

import pytest

from mrtools.cli.options import parse_arguments
from tests.in_process import import_command


@pytest.fixture
def run_command(tmp_path, monkeypatch):
    """Runs a command line in this process, in `tmp_path`, and returns the file that it writes."""
    monkeypatch.chdir(tmp_path)

    def run_in_process(line, output="out", memory=None):
        name, *arguments = shlex.split(line)
        module = import_command(name)
        config = parse_arguments(module.command, [*arguments, "-o", output, "-T", str(tmp_path)])
        module.run_command(config._replace(common=config.common._replace(memory=memory)))
        return (tmp_path / output).read_bytes()

    return run_in_process
