"""Prints the seconds that DuckDB takes for a filtered top list over a file of records, and over its own table of them."""
import statistics
import sys
import time

import duckdb

source = f"read_ndjson('{sys.argv[1]}')"
duckdb.execute(f"CREATE TABLE records AS SELECT * FROM {source}")


def timed(table):
    start = time.perf_counter()
    query = f"SELECT path, count(*) FROM {table} WHERE {sys.argv[2]} GROUP BY 1 ORDER BY 2 DESC LIMIT 10"
    top = duckdb.execute(query).fetchall()
    return time.perf_counter() - start, top[0][1]


print(*(statistics.median(timed(table)[0] for _ in range(5)) for table in [source, "records"]), timed("records")[1])
