"""Find k clusters among points, given as tab-separated coordinates. Prints each cluster's number and centre.

mr-run -f kmeans.py -D k=3 data/points.tsv
"""

from itertools import islice
from math import dist
from zlib import crc32

from mrtools import Step, context

MAX_ITERATIONS = 100

Point = tuple[float, ...]


def hash_point(line: str):
    yield crc32(line.encode()), line


def assign_cluster(line: str):
    point = [float(field) for field in line.split("\t")]
    centres = context.params["centres"]
    yield min(range(len(centres)), key=lambda number: dist(point, centres[number])), *point


def steps():
    points = yield Step(mapper=hash_point, key="1")
    centres = [point for _, point in islice(points.records(value=Point), int(context.params.get("k", 3)))]
    means = f"mean:2-{len(centres[0]) + 1}"
    for _ in range(MAX_ITERATIONS):
        result = yield Step(inputs=context.inputs, mapper=assign_cluster, reducer=means, params={"centres": centres})
        previous, centres = centres, [centre for _, centre in result.records(value=Point)]
        if centres == previous:
            break
