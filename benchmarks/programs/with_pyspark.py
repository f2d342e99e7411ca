"""The jobs in idiomatic PySpark: MASTER JOB SOURCE OUTPUT."""

import operator
import shlex
import sys
from pathlib import Path

from pyspark import SparkConf, SparkContext


def count_words(lines):
    counts = lines.flatMap(str.split).map(lambda word: (word, 1)).reduceByKey(operator.add)
    return counts.sortByKey().map(lambda pair: f"{pair[0]}\t{pair[1]}")


def split_pairs(lines):
    return lines.map(lambda line: tuple(line.split("\t", 1)))


def sort_records(lines):
    return split_pairs(lines).sortByKey().map("\t".join)


def run_programs(lines):
    def apply_program(records, name):
        return records.pipe(shlex.join([sys.executable, str(Path(__file__).with_name(name))]), checkCode=True)

    grouped = split_pairs(apply_program(lines, "log_mapper.py")).repartitionAndSortWithinPartitions(2)
    return apply_program(grouped.map("\t".join), "sum_reducer.py")


master, job, source, output = sys.argv[1:]
settings = SparkConf().setMaster(master).setAppName(job).set("spark.ui.enabled", "false")
with SparkContext(conf=settings) as spark:
    result = {"words": count_words, "sort": sort_records, "pipe": run_programs}[job](spark.textFile(f"file://{source}"))
    result.saveAsTextFile(f"file://{output}")
