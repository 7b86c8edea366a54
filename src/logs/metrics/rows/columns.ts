// Every dimension as a column of some decoded rows. Those that are not stored are worked out once for each distinct value.

import ipaddr from "ipaddr.js";
import { SLOW_REQUEST_MS } from "../../../platform/limits/metrics.ts";
import { Column, MISSING } from "../../parse/records/column.ts";
import { addHostColumn, type Decoded } from "./blocks.ts";
import type { Rows } from "./delta.ts";
import { FIRST_ERROR_STATUS, FIRST_SERVER_ERROR_STATUS, labelsOf, statusOf } from "./labels.ts";
import { type Agent, agentOf } from "./user-agents.ts";

/** About how many rows take as long to read as one user agent does. */
const AGENT_ROWS = 300;

/** The client's /24 or /48. A name or a hash has none. */
function networkOf(address: string): string {
  if (/^\d+\.\d+\.\d+\.\d+$/.test(address)) return `${address.slice(0, address.lastIndexOf("."))}.0/24`;
  if (!ipaddr.IPv6.isValid(address)) return "";
  return `${new ipaddr.IPv6([...ipaddr.IPv6.parse(address).parts.slice(0, 3), 0, 0, 0, 0, 0])}/48`;
}

interface Derivation {
  /** The stored columns that it needs. */
  from: string[];
  derive(columns: Columns, chosen: Int32Array): Column;
}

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

const ofLabel = (name: keyof ReturnType<typeof labelsOf>): Derivation => ({
  from: [],
  derive: ({ rows }, chosen) => mapped(rows, chosen, rows.labelSet, (labelSet) => labelsOf(labelSet)[name]),
});

const ofText = (source: string, change: (value: string, columns: Columns) => string): Derivation => ({
  from: [source],
  derive(columns, chosen) {
    const { ids, values } = columns.get(source, chosen);
    const texts = values.texts();
    return mapped(columns.rows, chosen, ids, (id) => (id === MISSING ? "" : change(texts[id], columns)));
  },
});

const ofAgent = (name: keyof Agent) =>
  ofText("user_agent", (userAgent, columns) => agentOf(userAgent, () => columns.spend(AGENT_ROWS))[name]);

const pathWhere = (holds: (rows: Rows, row: number) => boolean): Derivation => ({
  from: ["path"],
  derive(columns, chosen) {
    const { ids, values } = columns.get("path", chosen);
    return Object.assign(new Column(0), {
      values,
      ids: ids.map((id, row) => (holds(columns.rows, row) ? id : MISSING)),
    });
  },
});

const pathFromStatus = (least: number) => pathWhere(({ labelSet }, row) => statusOf(labelSet[row]) >= least);

const DERIVATIONS = new Map<string, Derivation>(
  Object.entries({
    status: ofLabel("status"),
    method: ofLabel("method"),
    cache: ofLabel("cache"),
    network: ofText("ip", networkOf),
    bot: ofAgent("bot"),
    browser: ofAgent("browser"),
    os: ofAgent("os"),
    error_path: pathFromStatus(FIRST_ERROR_STATUS),
    server_error_path: pathFromStatus(FIRST_SERVER_ERROR_STATUS),
    slow_path: pathWhere(({ duration }, row) => duration[row] - 1 > SLOW_REQUEST_MS * 1000),
    ip_path: {
      from: ["ip", "path"],
      derive(columns, chosen) {
        const [ip, path] = ["ip", "path"].map((name) => columns.get(name, chosen));
        const [ips, paths] = [ip.values.texts(), path.values.texts()];
        const pairs = Float64Array.from(ip.ids, (id, row) =>
          id && path.ids[row] ? id * paths.length + path.ids[row] : 0,
        );
        return mapped(columns.rows, chosen, pairs, (pair) =>
          pair ? `${ips[Math.floor(pair / paths.length)]} ${paths[pair % paths.length]}` : "",
        );
      },
    },
  }),
);

/** A source's own dimension, among `extras`, goes before a derived one of the same name. */
const derivationOf = (dimension: string, extras: string[]) =>
  extras.includes(dimension) ? undefined : DERIVATIONS.get(dimension);

/** The stored columns that some dimensions need. */
export const storedColumnsOf = (dimensions: string[], extras: string[] = []) =>
  dimensions.flatMap((dimension) => derivationOf(dimension, extras)?.from ?? dimension);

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

  /** A derived column has values only for the rows that were `chosen` when it was first asked for. */
  get(dimension: string, chosen: Int32Array): Column {
    let column = this.#made.get(dimension);
    if (!column) {
      if (dimension === "host") addHostColumn(this.decoded);
      const derived = derivationOf(dimension, this.extras)?.derive(this, chosen);
      column = derived ?? this.rows.text.get(dimension) ?? new Column(this.rows.count);
      this.#made.set(dimension, column);
    }
    return column;
  }

  spend(rows: number): void {
    this.work += rows;
  }
}
