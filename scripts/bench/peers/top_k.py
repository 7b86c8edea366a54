"""Prints the rows that DuckDB reads from a Logpush file while making four top lists a domain, and the seconds it takes."""
import sys
import time

import duckdb

lists = ", ".join(
    f"approx_top_k({field}, 100)"
    for field in ["ClientRequestURI", "ClientIP", "ClientRequestReferer", "ClientRequestUserAgent"]
)
query = f"SELECT count(*), sum(EdgeResponseBytes), {lists} FROM read_ndjson(?) GROUP BY ClientRequestHost"
start = time.perf_counter()
rows = duckdb.execute(query, [sys.argv[1]]).fetchall()
print(sum(row[0] for row in rows), time.perf_counter() - start)
