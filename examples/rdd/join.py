"""Sales by country, from two CSV files: join.py SALES CITIES OUTPUT [MASTER]."""

import sys
from decimal import Decimal
from operator import add

from mrtools.rdd import SparkContext


def sum_by_country(sales, cities):
    costs = sales.filter(lambda row: row["cost"]).map(lambda row: (row["city"], Decimal(row["cost"])))
    countries = cities.map(lambda row: (row["city"], row["country"]))
    return countries.join(costs).values().reduceByKey(add).sortByKey()


def main(sales_path, cities_path, output_path, master="local[*]"):
    with SparkContext(master) as sc:
        totals = sum_by_country(sc.readTable(sales_path), sc.readTable(cities_path))
        totals.saveAsTable(output_path, names=["country", "cost"])


if __name__ == "__main__":
    main(*sys.argv[1:])
