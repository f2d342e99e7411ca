"""Parses mr-run's -m, -c and -r. A plain call of one of our commands becomes operators that the workers run."""

from __future__ import annotations  # NamedTuple would evaluate them, and so load the lazy imports.

import os
from collections.abc import Iterator
from contextlib import contextmanager
from typing import NamedTuple

import click

from mrtools.cli.format_options import FormatConfig
from mrtools.cli.options import parse_arguments
from mrtools.cli.run_config import RunCommandConfig
from mrtools.errors import UsageError
from mrtools.planner.inputs import TableConfig
from mrtools.planner.logical import COMBINER, MAPPER, REDUCER
from mrtools.planner.step import StageConfig
lazy from mrtools.cli.combine import CombineCommandConfig
lazy from mrtools.cli.combine import command as combine_command
lazy from mrtools.cli.map import MapCommandConfig
lazy from mrtools.cli.map import command as map_command
lazy from mrtools.cli.reduce import ReduceCommandConfig
lazy from mrtools.cli.reduce import command as reduce_command
lazy from mrtools.operators import shell

# The commands that can take each role inside the workers. Hadoop jobs often name the reducer as combiner too.
_EMBEDDABLE = {MAPPER: ("mr-map",), COMBINER: ("mr-combine", "mr-reduce"), REDUCER: ("mr-reduce",)}


class ParsedStage(NamedTuple):
    command: str
    name: str = ""
    config: MapCommandConfig | CombineCommandConfig | ReduceCommandConfig | None = None
    """None for a program."""

    def build_stage(self, table: TableConfig) -> StageConfig:
        """This loads the user's Python, if the stage has any. `table` is how a mapper reads its input."""
        if self.config is None:
            return StageConfig.from_program(self.command)
        with prefix_usage_errors(self.name):
            stage = self.config.build_stage(table) if self.name == "mr-map" else self.config.build_stage()  # type: ignore[call-arg]
        return stage._replace(command=self.command)


def parse_stages(config: RunCommandConfig) -> tuple[dict[str, ParsedStage], RunCommandConfig]:
    """The stages by role, and `config` with their output options and -D added."""
    commands = {MAPPER: config.mapper, COMBINER: config.combiner, REDUCER: config.reducer}
    mapper_name, *_ = _split_own_command(config.mapper) or ["mr-map"]
    if mapper_name == "mr-combine" and not (config.combiner or config.is_map_only):
        commands |= {MAPPER: None, COMBINER: config.mapper}
    elif mapper_name != "mr-map":
        raise UsageError(f"{mapper_name} cannot be a mapper, which sees only a split of the input; see -c, -k and -r")
    stages = {}
    for role, command in commands.items():
        words = _split_own_command(command)
        if command and words and words[0] in _EMBEDDABLE[role]:
            with prefix_usage_errors(words[0]):
                stage_config = _parse_stage(role, words[1:], config)
                config = _merge_stage_options(config, stage_config)
            # -H has its own place in the commands that messages show.
            options = config.format._replace(has_header=False).format_arguments() * (role == MAPPER)
            stages[role] = ParsedStage(command + options, words[0], stage_config)
        elif command:
            stages[role] = ParsedStage(command)
    return stages, config


def _split_own_command(command: str | None) -> list[str] | None:
    words = shell.parse_simple_command(command) if command else None
    if words and (name := os.path.basename(words[0])) in ("mr-map", "mr-combine", "mr-shuffle", "mr-reduce"):
        return [name, *words[1:]]
    return None


def _parse_stage(
    role: str, arguments: list[str], run_config: RunCommandConfig
) -> MapCommandConfig | CombineCommandConfig | ReduceCommandConfig:
    command = map_command if role == MAPPER else combine_command if role == COMBINER else reduce_command
    config: MapCommandConfig | CombineCommandConfig | ReduceCommandConfig = parse_arguments(command, arguments)
    common, is_last = config.common, role == REDUCER or run_config.is_map_only
    flushes = role == COMBINER and isinstance(config, CombineCommandConfig) and config.flush_seconds
    has_output_options = common.header or common.output_format or common.omits_header or common.keeps_formulas
    if set(common.inputs) - {"-"} or common.output or flushes or (has_output_options and not is_last):
        raise UsageError(
            "inputs, -o, --to, --header and --every do not belong inside a stage; give the first four to mr-run"
        )
    if role == MAPPER:
        return config._replace(format=config.format.merge_options(run_config.format))
    if isinstance(config, ReduceCommandConfig) and config.delay_seconds is not None:
        raise UsageError("--late is for a live stream, and a job's reducer gets sorted records; leave it out")
    if config.format._replace(timezone=None, time_format=None) != FormatConfig():
        options = config.format.format_arguments().strip()
        raise UsageError(f"{options} describes the job's input, and this stage reads records; give it to mr-run")
    return config


def _merge_stage_options(
    config: RunCommandConfig, stage: MapCommandConfig | CombineCommandConfig | ReduceCommandConfig
) -> RunCommandConfig:
    outer, inner = config.common, stage.common
    for name, first, second in (
        ("--header", outer.header, inner.header),
        ("--to", outer.output_format, inner.output_format),
    ):
        if first and second:
            raise UsageError(f"{name} is given twice")
    for name, value in dict(stage.job.params).items():
        if dict(config.params).get(name, value) != value:
            raise UsageError(f"-D {name} has two values, but all stages share their parameters; rename one")
    common = outer._replace(
        header=outer.header or inner.header,
        output_format=outer.output_format or inner.output_format,
        omits_header=outer.omits_header or inner.omits_header,
        keeps_formulas=outer.keeps_formulas or inner.keeps_formulas,
    )
    if not isinstance(stage, MapCommandConfig):
        times = FormatConfig(timezone=stage.format.timezone, time_format=stage.format.time_format)
        config = config._replace(format=times.merge_options(config.format))
    return config._replace(common=common, params=(*config.params, *stage.job.params))


@contextmanager
def prefix_usage_errors(name: str) -> Iterator[None]:
    try:
        yield
    except click.ClickException as error:
        raise UsageError(f"{name}: {error.format_message()}") from None
    except click.exceptions.Exit:
        raise UsageError(f"{name}: --help and --version are no stage") from None
    except UsageError as error:
        raise UsageError(f"{name}: {error}") from None
