"""The centres of K clusters of lines "x<TAB>y": kmeans.py INPUT K [MASTER]."""

import sys
from math import dist

from mrtools.rdd import SparkContext

MAX_ROUNDS, TOLERANCE = 50, 1e-9


def add_weighted_points(first, second):
    return tuple(a + b for a, b in zip(first, second, strict=True))


def move_centres(points, centres):
    """Each centre moves to the mean of the points that are nearest to it."""
    shared = points.context.broadcast(centres)

    def assign_point(point):
        return min(shared.value, key=lambda centre: dist(centre, point)), (*point, 1)

    sums = points.map(assign_point).reduceByKey(add_weighted_points)
    means = sums.mapValues(lambda total: tuple(value / total[-1] for value in total[:-1])).collectAsMap()
    return [means.get(centre, centre) for centre in centres]


def find_centres(points, cluster_count):
    centres = [points.first()]
    while len(centres) < cluster_count:  # Each starts at the point that is farthest from those before it.
        centres.append(points.max(key=lambda point: min(dist(centre, point) for centre in centres)))
    for _ in range(MAX_ROUNDS):
        previous, centres = centres, move_centres(points, centres)
        if max(map(dist, previous, centres, strict=True)) < TOLERANCE:
            break
    return sorted(centres)


def main(path, cluster_count, master="local[*]"):
    with SparkContext(master) as sc:
        points = sc.textFile(path).map(lambda line: tuple(map(float, line.split("\t")))).cache()
        for centre in find_centres(points, int(cluster_count)):
            print(*(f"{value:.6f}" for value in centre), sep="\t")


if __name__ == "__main__":
    main(*sys.argv[1:])
