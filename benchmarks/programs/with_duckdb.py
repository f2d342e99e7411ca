"""Write a query's result as bare records (tsv) or as CSV with a header (csv): OUTPUT FORMAT QUERY."""

import sys

import duckdb

DIALECTS = {"tsv": "DELIMITER '\t', HEADER false, QUOTE '', ESCAPE ''", "csv": "HEADER true"}

output, output_format, query = sys.argv[1:]
duckdb.execute("SET enable_progress_bar = false")
duckdb.execute(f"COPY ({query}) TO '{output}' (FORMAT csv, {DIALECTS[output_format]})")
