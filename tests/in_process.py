"""Runs a command without the cost of a process, and with less memory than -S would accept."""

import shlex
import tempfile
from contextlib import nullcontext
from importlib import import_module

import pytest

from mrtools.cli.job_builder import build_job
from mrtools.cli.options import parse_arguments
from mrtools.cli.stage_parser import parse_stages
from mrtools.errors import JobError
from mrtools.planner.inputs import PlannedInputs
from mrtools.planner.stage_planner import plan_stage


def import_command(name):
    return import_module(f"mrtools.cli.{name.removeprefix('mr-')}")


def prepare_command(name, arguments):
    """All that a command does before it reads an input, of which it finds none. Returns mr-run's job, or a plan."""
    config = parse_arguments(import_command(name).command, arguments)
    inputs = PlannedInputs([], lambda operands: [], tempfile.gettempdir)
    if name.endswith("run"):
        stages, config = parse_stages(config)
        return build_job(config, stages, inputs, "")
    return config.build_plan(*[inputs] * (2 if name.endswith("join") else 1))


def plan_arguments(arguments):
    """The physical stage for the arguments of mr-run, as typed."""
    (plan,) = prepare_command("mr-run", shlex.split(arguments)).plans
    return plan_stage(plan)


def run_filter(directory, random, name, arguments, *inputs):
    """The output's lines. Memory ranges from a few lines' worth, for spills and merge passes, to ample.

    Each input is bytes, or a list of lines.
    """
    paths = [directory / f"in{number}" for number in range(len(inputs))]
    for path, lines in zip(paths, inputs, strict=True):
        path.write_bytes(lines if isinstance(lines, bytes) else b"".join(line + b"\n" for line in lines))
    output = [] if "--output-dir" in arguments else ["-o", directory / "out"]
    module = import_command(name)
    config = parse_arguments(module.command, [*map(str, [*arguments, *output, "-T", directory, *paths])])
    size = sum(path.stat().st_size for path in paths)
    memory = max(4096, random.choice([size // 8, size // 2, 2 * size, 16 * size, 1 << 28, 1 << 28]))
    common = config.common._replace(memory=memory, worker_count=random.choice([1, 1, 2, 3]))
    module.run_command(config._replace(common=common))
    return read_lines(directory / "out") if output else None


def expect_missing_field(number):
    """A context in which a filter must fail, unless `number` is None."""
    return pytest.raises(JobError, match=f"no record.* has field {number}:") if number else nullcontext()


def read_lines(path):
    *lines, rest = path.read_bytes().split(b"\n")
    assert rest == b""
    return lines


def split_into_inputs(random, lines):
    """The lines as one input or several."""
    bounds = sorted(random.choices(range(len(lines) + 1), k=random.choice([0, 0, 1, 5, 40])))
    return [lines[start:stop] for start, stop in zip([0, *bounds], [*bounds, None], strict=True)]
