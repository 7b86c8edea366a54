"""Loads a CSV of events into a DuckDB table in memory, and prints each query's rows and seconds as JSON.

Devices and days are integers and the texts are enums. Each query reads the table once, and keeps a device's days as the
bits of one integer, so it needs no join.
"""
import json
import sys
import time

import duckdb

path, days, within, rounds = sys.argv[1], *map(int, sys.argv[2:])
duckdb.execute("CREATE TEMP TABLE raw AS FROM read_csv(?, names = ['device', 'day', 'event', 'platform'])", [path])
for column in ["event", "platform"]:
    duckdb.execute(f"CREATE TYPE {column}_name AS ENUM (SELECT DISTINCT {column} FROM raw)")
duckdb.execute("""CREATE TABLE events AS SELECT device::INTEGER AS device, day::TINYINT AS day,
    event::event_name AS event, platform::platform_name AS platform FROM raw; DROP TABLE raw""")

retained = ", ".join(f"sum((days >> (first + {n})) & 1)" for n in range(days))
did = ", ".join(f"bit_or((event = '{name}')::BIGINT << day) AS {name}" for name in ["open", "view", "buy"])
devices = f"(SELECT {did} FROM events GROUP BY device)"
# x | -x has the lowest bit of x and all above it: the first such day and every later one.
viewed = "(view & (open | -open))"
# A run that has reached `view` n days after its start has `within - n` days left.
after = lambda n: f"(view & (open << {n}))"
spread = lambda bits, most: " | ".join(f"({bits} << {n})" for n in range(most + 1))
bought = " | ".join(f"({spread(after(n), within - n)})" for n in range(within + 1))
queries = {
    "retention": f"""SELECT platform, first, {retained} FROM (SELECT min(day) AS first, bit_or(1::BIGINT << day) AS days,
        arg_max(platform, day::INTEGER) AS platform FROM events GROUP BY device) GROUP BY ALL""",
    "funnel": f"""SELECT countif(open != 0), countif({viewed} != 0), countif(buy & ({viewed} | -{viewed}) != 0)
        FROM {devices}""",
    "funnelWithin": f"""SELECT countif(open != 0), countif(view & ({spread("open", within)}) != 0),
        countif(buy & ({bought}) != 0) FROM {devices}""",
}
results = {name: {"seconds": []} for name in queries}
for _ in range(rounds):
    for name, query in queries.items():
        start = time.perf_counter()
        results[name]["rows"] = duckdb.execute(query).fetchall()
        results[name]["seconds"].append(time.perf_counter() - start)
print(json.dumps(results))
