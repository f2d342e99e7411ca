"""MapReduce as Unix filters. A job file uses `Step`, `Result` and `context`; see mrtools(7).

`run_job` runs one from Python, and `mrtools.rdd` has Spark's RDD interface.
"""

from mrtools.context import Result, Step, context
lazy from mrtools.api.library_job import run_job
lazy from mrtools.errors import JobError

__all__ = ["JobError", "Result", "Step", "context", "run_job"]
__version__ = "0.2.0"
