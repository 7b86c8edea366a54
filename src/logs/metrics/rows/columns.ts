// Every dimension as a column of some decoded rows. Those that are not stored are worked out once for each distinct value.

import ipaddr from "ipaddr.js";
import { SLOW_REQUEST_MS } from "../../../platform/limits/metrics.ts";
import { Column, MISSING } from "../../parse/records/column.ts";
import { addHostColumn, type Decoded } from "./blocks.ts";
import { FIRST_ERROR_STATUS, FIRST_SERVER_ERROR_STATUS, LABELS, type Label, labelsOf, statusCode } from "./labels.ts";
import type { NumberName, Rows } from "./rows.ts";
import { type Agent, agentOf } from "./user-agents.ts";

/** About how many rows take as long to read as one user agent does. */
const AGENT_ROWS = 300;

/** The client's /24 or /48. A name or a hash has none. */
function networkOf(address: string): string {
  if (/^\d+\.\d+\.\d+\.\d+$/.test(address)) return `${address.slice(0, address.lastIndexOf("."))}.0/24`;
  if (!ipaddr.IPv6.isValid(address)) return "";
  return `${new ipaddr.IPv6([...ipaddr.IPv6.parse(address).parts.slice(0, 3), 0, 0, 0, 0, 0])}/48`;
}

type Derivation = (columns: Columns, chosen: Int32Array) => Column;

/** A column whose value follows from a number that each row has. */
function mapped(
  { count }: Rows,
  chosen: Int32Array,
  keys: Int32Array | Float64Array,
  textOf: (key: number) => string,
): Column {
  const column = new Column(count);
  const known = new Map<number, number>();
  for (let index = 0; index < chosen.length; index++) {
    const key = keys[chosen[index]];
    let id = known.get(key);
    if (id === undefined) {
      id = column.values.internText(textOf(key));
      known.set(key, id);
    }
    column.ids[chosen[index]] = id;
  }
  return column;
}

const ofLabel =
  (name: Label): Derivation =>
  ({ rows }, chosen) =>
    mapped(rows, chosen, rows.labelSet, (labelSet) => labelsOf(labelSet)[name]);

const ofText =
  (source: string, change: (value: string, columns: Columns) => string): Derivation =>
  (columns, chosen) => {
    const { ids, values } = columns.get(source, chosen);
    const texts = values.texts();
    return mapped(columns.rows, chosen, ids, (id) => (id === MISSING ? "" : change(texts[id], columns)));
  };

const ofAgent = (name: keyof Agent) =>
  ofText("user_agent", (userAgent, columns) => agentOf(userAgent, () => columns.spend(AGENT_ROWS))[name]);

/** The paths of the rows in which a number is `least` or more. */
const pathFrom =
  (name: NumberName, least: number): Derivation =>
  (columns, chosen) => {
    const { ids: paths, values } = columns.get("path", chosen);
    const [numbers, ids] = [columns.rows[name], new Int32Array(paths.length)];
    for (let row = 0; row < ids.length; row++) if (numbers[row] >= least) ids[row] = paths[row];
    return Object.assign(new Column(0), { values, ids });
  };

const ipAndPath: Derivation = (columns, chosen) => {
  const [ip, path] = ["ip", "path"].map((name) => columns.get(name, chosen));
  const [ips, paths] = [ip.values.texts(), path.values.texts()];
  const pairs = Float64Array.from(ip.ids, (id, row) => (id && path.ids[row] ? id * paths.length + path.ids[row] : 0));
  return mapped(columns.rows, chosen, pairs, (pair) =>
    pair ? `${ips[Math.floor(pair / paths.length)]} ${paths[pair % paths.length]}` : "",
  );
};

const DERIVATIONS = new Map<string, Derivation>(
  Object.entries({
    ...Object.fromEntries(LABELS.map((name) => [name, ofLabel(name)])),
    network: ofText("ip", networkOf),
    bot: ofAgent("bot"),
    browser: ofAgent("browser"),
    os: ofAgent("os"),
    error_path: pathFrom("labelSet", statusCode(FIRST_ERROR_STATUS)),
    server_error_path: pathFrom("labelSet", statusCode(FIRST_SERVER_ERROR_STATUS)),
    // A stored duration is one more than its microseconds.
    slow_path: pathFrom("duration", SLOW_REQUEST_MS * 1000 + 2),
    ip_path: ipAndPath,
  }),
);

export class Columns {
  readonly rows: Rows;
  /** What deriving has cost beyond the rows themselves, in rows. */
  work = 0;
  readonly #made = new Map<string, Column>();

  constructor(
    private readonly decoded: Decoded<unknown>,
    private readonly extras: string[],
  ) {
    this.rows = decoded.rows;
  }

  /** A column is sure to have values only for the rows that were `chosen` when it was first asked for. */
  get(dimension: string, chosen: Int32Array): Column {
    let column = this.#made.get(dimension);
    if (!column) {
      if (dimension === "host") addHostColumn(this.decoded);
      // A source's own dimension goes before a derived one of the same name.
      const derived = this.extras.includes(dimension) ? undefined : DERIVATIONS.get(dimension)?.(this, chosen);
      column = derived ?? this.rows.texts(dimension, chosen) ?? new Column(this.rows.count);
      this.#made.set(dimension, column);
    }
    return column;
  }

  spend(rows: number): void {
    this.work += rows;
  }
}
