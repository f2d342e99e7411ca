"""The options of mr-run."""

from typing import NamedTuple

from mrtools.cli.format_options import FormatConfig
from mrtools.cli.options import CommonConfig, LimitConfig, PartsConfig, check_exclusive, check_required
from mrtools.errors import UsageError


class RunCommandConfig(NamedTuple):
    common: CommonConfig
    format: FormatConfig
    parts: PartsConfig
    limits: LimitConfig
    mapper: str | None
    combiner: str | None
    reducer: str | None
    job_path: str | None
    job_args: str | None
    params: tuple[tuple[str, str], ...]
    side_files: tuple[str, ...]
    is_map_only: bool
    key: tuple[str, ...]
    aggregates: tuple[str, ...]
    is_one_group: bool
    top: int | None
    round_digits: int | None
    is_running: bool
    pivot: str | None
    na: tuple[str, ...]
    conditions: tuple[str, ...]
    split_bytes: int | None
    max_attempts: int
    timeout: float | None
    speculates: bool
    cache_directory: str | None
    stats_path: str | None
    report_path: str | None
    shows_progress: bool | None
    is_dry_run: bool
    uses_debugger: bool
    last_step: int | None
    spark_master: str | None
    spark_settings: tuple[str, ...]

    @property
    def output_name(self) -> str | None:
        """-o or --output-dir, as typed."""
        return self.common.output or self.parts.output_directory

    def validate_options(self) -> None:
        self.parts.validate_options(self.common)
        self.limits.validate_options(self.parts)
        check_exclusive({"-k": self.key, "--all": self.is_one_group})
        check_exclusive({"--top": self.top, "--running": self.is_running, "--pivot": self.pivot})
        if self.limits.limit is not None or self.limits.is_unique:
            stages = {"-a": self.aggregates, "-r": self.reducer, "-f": self.job_path, "--map-only": self.is_map_only}
            for name in (name for name, value in stages.items() if value):
                raise UsageError(
                    f"{'-u' if self.limits.is_unique else '--limit'} and {name} cannot be used together; "
                    "rank results with --top, or pipe the output into mr-shuffle"
                )
        engine_options = {"--spark": self.spark_master, "--cache": self.cache_directory, "--timeout": self.timeout}
        for name, option in (*engine_options.items(), ("--speculate", self.speculates)):
            check_exclusive({"--pdb": self.uses_debugger, name: option})
        for name, value in (
            ("-c", self.combiner),
            ("-r", self.reducer),
            ("-f", self.job_path),
            ("--map-only", self.is_map_only),
        ):
            check_exclusive({"-a": self.aggregates, name: value})
        grouping = {"--all": self.is_one_group, "--top": self.top is not None, "--round": self.round_digits is not None}
        for name, is_given in (
            *grouping.items(),
            ("--na", bool(self.na)),
            ("--running", self.is_running),
            ("--pivot", bool(self.pivot)),
        ):
            check_required(name, is_given, "-a; with -r, put it inside the reducer's quotes", self.aggregates)
        if self.conditions and (self.mapper or self.job_path):
            raise UsageError(
                "--where cannot be used with -m or -f; give it to the mapper, as in -m 'mr-map --where ...'"
            )
        check_required("--job-args", self.job_args, "-f", self.job_path)
        check_required("--spark-conf", self.spark_settings, "--spark", self.spark_master)
        if any(command is not None and not command.strip() for command in (self.mapper, self.combiner, self.reducer)):
            raise UsageError("a command is empty; is a shell variable unset?")
