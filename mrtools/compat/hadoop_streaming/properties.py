"""The Hadoop properties that configure the shuffle there, and are only environment variables here."""

from collections.abc import Collection, Iterator, Mapping
from typing import Any

from mrtools.planner.step import StepConfig

REDUCER_COUNT_PROPERTIES = ("mapreduce.job.reduces", "mapred.reduce.tasks")
_PROPERTIES_BY_REPLACEMENT = {
    "-p": REDUCER_COUNT_PROPERTIES,
    "-k": (
        "stream.num.map.output.key.fields",
        "mapreduce.partition.keycomparator.options",
        "mapred.text.key.comparator.options",
    ),
    "--partition-by": (
        "mapreduce.partition.keypartitioner.options",
        "mapred.text.key.partitioner.options",
        "num.key.fields.for.partition",
    ),
    "tabs between fields": ("stream.map.output.field.separator",),
}


def describe_ignored_properties(
    params: Mapping[str, Any], config: StepConfig, applied: Collection[str] = ()
) -> Iterator[str]:
    """A warning for each such property in `params`, unless it is in `applied` or `config` has its replacement."""
    options = {
        "-p": config.partition_count or config.is_map_only,
        "-k": config.key,
        "--partition-by": config.partition_by or config.key,
    }
    for replacement, names in _PROPERTIES_BY_REPLACEMENT.items():
        for name in names:
            if name in params and name not in applied and not options.get(replacement):
                yield f"{name} is only a variable here, and does not change the shuffle; use {replacement}"
