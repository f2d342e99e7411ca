"""mr-run."""

from mrtools.cli.options import (
    LIMIT_OPTIONS,
    PARAMS_OPTION,
    PARTS_OPTIONS,
    SORT_KEY_OPTION,
    WHERE_OPTION,
    make_command,
    make_flag,
    make_integer_option,
    make_option,
    make_path_option,
    parse_seconds,
)
from mrtools.cli.reducing import ALL_OPTION, NA_OPTION, RESULT_OPTIONS, ROUND_OPTION, TOP_OPTION
from mrtools.cli.run_config import RunCommandConfig
from mrtools.config import parse_size
lazy from mrtools.cli.launch import launch_job

command = make_command(
    "mr-run",
    "Run mapper | mr-shuffle | reducer in parallel, with the same output.",
    """
  mr-run -k city -a count,sum:cost -o report.csv sales.csv
  mr-run -m mr-map -r mr-reduce books/
  mr-run -m "mr-map -d ' ' -k 7 -v 10" -r 'mr-reduce -a count,sum --na -' -o bytes.tsv logs/
  mr-run -m ./mapper.py -r ./reducer.py -p 8 --output-dir out/ books/
  mr-run -f pagerank.py --spark spark://master:7077 --output-dir s3://bucket/ranks s3://bucket/links/
""",
    [
        make_option("-m", "--mapper", metavar="COMMAND", help="The mapper, as typed in a pipe (default: none)."),
        make_option("-c", "--combiner", metavar="COMMAND", help="The combiner; built-in aggregates need none."),
        make_option("-r", "--reducer", metavar="COMMAND", help="The reducer (default: print the shuffled records)."),
        make_path_option("-f", "--job", "job_path", metavar="JOB.py", help="Run a job file or an mrjob job."),
        make_option("--job-args", metavar="ARGS", help="An mrjob job's own options, as one word."),
        PARAMS_OPTION,
        make_path_option(
            "--file", "side_files", metavar="PATH[#NAME]", multiple=True, help="Let tasks open this by its bare name."
        ),
        make_flag("--map-only", "is_map_only", help="Skip the shuffle, and keep the input's order."),
        SORT_KEY_OPTION,
        make_option(
            "-a",
            "--aggregates",
            multiple=True,
            metavar="LIST",
            help="Group by -k, as mr-reduce -a does: count,sum:cost.",
        ),
        ALL_OPTION,
        TOP_OPTION,
        ROUND_OPTION,
        *RESULT_OPTIONS,
        NA_OPTION,
        *LIMIT_OPTIONS,
        WHERE_OPTION,
        *PARTS_OPTIONS,
        make_option("--split-size", "split_bytes", type=parse_size, metavar="SIZE", help="Input for each map task."),
        make_integer_option(
            "--attempts", "max_attempts", default=3, help="Try a failed task up to N times (default 3)."
        ),
        make_option(
            "--timeout", type=parse_seconds, metavar="SECONDS", help="End an attempt that makes no progress this long."
        ),
        make_flag("--speculate", "speculates", help="Run a second copy of a straggler."),
        make_path_option(
            "--cache", "cache_directory", metavar="DIR", help="Keep finished map tasks here, for the next run."
        ),
        make_path_option("--stats", "stats_path", help="Write statistics as JSON."),
        make_path_option("--report", "report_path", help="Keep an HTML report of the run here."),
        make_option(
            "--progress/--no-progress",
            "shows_progress",
            default=None,
            help="Show a progress bar (default: on a terminal).",
        ),
        make_flag("--dry-run", "is_dry_run", help="Print the plan and run nothing."),
        make_flag("--pdb", "uses_debugger", help="Run the tasks in this process, and debug an exception with pdb."),
        make_integer_option("--stop-after", "last_step", metavar="STEP", help="Print the output of this step, from 1."),
        make_option(
            "--spark", "spark_master", metavar="MASTER", help="Run on Spark: local[*], spark://HOST:PORT, yarn."
        ),
        make_option(
            "--spark-conf", "spark_settings", multiple=True, metavar="NAME=VALUE", help="Set a Spark property."
        ),
    ],
    RunCommandConfig,
)


def run_command(config: RunCommandConfig) -> None:
    launch_job(config)
