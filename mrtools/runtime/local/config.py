"""The local engine's configuration."""

from typing import NamedTuple

lazy from mrtools.runtime.local.jobserver import Jobserver


class LocalConfig(NamedTuple):
    worker_count: int
    max_attempts: int = 1
    timeout: float | None = None
    """The seconds without progress after which an attempt fails."""
    speculates: bool = False
    """Whether to start a second attempt of a straggler."""
    jobserver: Jobserver | None = None
