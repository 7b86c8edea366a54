// Every dimension as a column of some decoded rows. Those that are not stored are worked out once for each distinct value.

import { SLOW_REQUEST_MS } from "../../../platform/limits/metrics.ts";
import type { KeyTable } from "../../../structures/key-table.ts";
import { Column, MISSING } from "../../parse/records/column.ts";
import { addHostColumn, type Decoded } from "./blocks.ts";
import {
  FIRST_ERROR_STATUS,
  FIRST_SERVER_ERROR_STATUS,
  LABEL_SETS,
  LABELS,
  type Label,
  labelsOf,
  statusCode,
} from "./labels.ts";
import { internNetwork } from "./networks.ts";
import { numberPairs } from "./pairs.ts";
import type { NumberName, Rows } from "./rows.ts";
import { type Agent, agentOf } from "./user-agents.ts";

/** About how many rows take as long to read as one user agent does. */
const AGENT_ROWS = 300;

type Derivation = (columns: Columns, chosen: Int32Array) => Column;

/** Interns the value that follows from a key. */
type Intern = (into: KeyTable, key: number) => number;

/** A column whose value follows from a number that each row has. `known` has room for every such number, and is all zeros. */
function mapped(keys: Int32Array | Float64Array, chosen: Int32Array, known: Int32Array, intern: Intern): Column {
  const column = new Column(keys.length);
  const { ids, values } = column;
  for (let index = 0; index < chosen.length; index++) {
    const key = keys[chosen[index]] | 0;
    known[key] ||= intern(values, key) + 1;
    ids[chosen[index]] = known[key] - 1;
  }
  return column;
}

/** For one column whose many keys have few texts between them. */
function byText(textOf: (key: number) => string): Intern {
  const ids = new Map<string, number>();
  return (into, key) => {
    const text = textOf(key);
    if (!ids.has(text)) ids.set(text, into.internText(text));
    return ids.get(text) as number;
  };
}

const ofLabel =
  (name: Label): Derivation =>
  ({ rows }, chosen) =>
    mapped(
      rows.labelSet,
      chosen,
      new Int32Array(LABEL_SETS),
      byText((labelSet) => labelsOf(labelSet)[name]),
    );

const ofNetwork: Derivation = (columns, chosen) => {
  const { ids, values } = columns.get("ip", chosen);
  return mapped(ids, chosen, new Int32Array(values.size), (into, id) => internNetwork(into, values, id));
};

const ofAgent =
  (name: keyof Agent): Derivation =>
  (columns, chosen) => {
    const { ids, values } = columns.get("user_agent", chosen);
    const textOf = (id: number) => (id === MISSING ? "" : columns.agent(values, id)[name]);
    return mapped(ids, chosen, new Int32Array(values.size), byText(textOf));
  };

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
  const { ids, intern } = numberPairs(ip, path);
  return mapped(ids, chosen, new Int32Array(ids.length + 1), (into, id) => (id === MISSING ? id : intern(into, id)));
};

const DERIVATIONS = new Map<string, Derivation>(
  Object.entries({
    ...Object.fromEntries(LABELS.map((name) => [name, ofLabel(name)])),
    network: ofNetwork,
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
  readonly #agents: Agent[] = [];
  readonly #onAgentRead = () => {
    this.work += AGENT_ROWS;
  };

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
      if (dimension === "host") addHostColumn(this.decoded, chosen);
      // A source's own dimension goes before a derived one of the same name.
      const derived = this.extras.includes(dimension) ? undefined : DERIVATIONS.get(dimension)?.(this, chosen);
      column = derived ?? this.rows.texts(dimension, chosen) ?? new Column(this.rows.count);
      this.#made.set(dimension, column);
    }
    return column;
  }

  /** What a value of the column of user agents says. Three dimensions come from it. */
  agent(userAgents: KeyTable, id: number): Agent {
    this.#agents[id] ??= agentOf(userAgents, id, this.#onAgentRead);
    return this.#agents[id];
  }
}
