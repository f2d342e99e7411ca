"""The jobs in Polars: OUTPUT JOB SOURCE [ARGUMENT...]."""

import sys

import polars as pl


def scan_records(source, types, separator="\t"):
    schema = {f"c{number}": data_type for number, data_type in enumerate(types, 1)}
    return pl.scan_csv(source, separator=separator, has_header=False, quote_char=None, schema=schema)


def scan_lines(source):
    return scan_records(source, [pl.String], separator="\x01")


def count_words(source):
    words = scan_lines(source).select(pl.col("c1").str.split(" ")).explode("c1")
    return words.filter(pl.col("c1") != "").group_by("c1").len().sort("c1")


def sort_records(source, column_count):
    if int(column_count) > 3:  # Faster than splitting every field.
        key = pl.col("c1").str.splitn("\t", 2).struct[0]
        return scan_lines(source).sort(key, maintain_order=True)
    return scan_records(source, [pl.String] * int(column_count)).sort("c1", maintain_order=True)


def compute_stats(source, column_count, field, value_type):
    types = [pl.String] * int(column_count)
    types[int(field) - 1] = {"BIGINT": pl.Int64, "DOUBLE": pl.Float64}[value_type]
    value = pl.col(f"c{field}")
    groups = scan_records(source, types).group_by("c1")
    return groups.agg(n=pl.len(), sum=value.sum(), min=value.min(), max=value.max()).sort("c1")


def aggregate_filtered_sales(source):
    return pl.scan_csv(source).filter(pl.col("quantity") > 2).group_by("product").agg(pl.sum("amount")).sort("product")


def count_per_hour(source):
    hour = pl.col("time").str.to_datetime("%Y-%m-%dT%H:%M:%SZ").dt.truncate("1h")
    return pl.scan_csv(source).group_by(hour).len().sort("time").with_columns(pl.col("time").dt.strftime("%Y-%m-%dT%H"))


def sort_table(source, column):
    return pl.scan_csv(source, infer_schema=False).sort(column, maintain_order=True)


def find_top_rows(source):
    rank = pl.col("score").rank("ordinal", descending=True).over("product")
    return pl.scan_csv(source).filter(rank <= 3).sort("product", "score", descending=[False, True])


def find_latest_rows(source):
    return pl.scan_csv(source).filter(pl.col("time") == pl.col("time").max().over("id")).sort("id")


def pivot_counts(source):
    counts = pl.scan_csv(source).group_by("product", "city").len().collect()
    return counts.pivot("city", index="product", values="len", sort_columns=True).sort("product").lazy()


RECORD_JOBS = {
    "words": count_words,
    "sort": sort_records,
    "stats": compute_stats,
    "filtered-sum": aggregate_filtered_sales,
    "count-per-hour": count_per_hour,
}
CSV_JOBS = {
    "csv-sort": sort_table,
    "top-3-per-group": find_top_rows,
    "latest-row-per-id": find_latest_rows,
    "pivot": pivot_counts,
}

output, job, *arguments = sys.argv[1:]
if job in CSV_JOBS:
    CSV_JOBS[job](*arguments).sink_csv(output)
else:
    RECORD_JOBS[job](*arguments).sink_csv(output, separator="\t", include_header=False, quote_style="never")
