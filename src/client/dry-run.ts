// A dry run stores nothing, so the service cannot compare one part of a table with the parts before it. This does.
import { DRY_RUN_ROWS_REMEMBERED } from "../platform/limits/devices.ts";
import { idConflict, offsetConflict } from "../spaces/tables/import-table.ts";
import type { TableOptions } from "../spaces/tables/layout.ts";

export interface Pair {
  id: string;
  /** Undefined if the space is to choose, and NaN if the cell is not a number. */
  offset: number | undefined;
}

/** The rows that a dry run has accepted so far. */
export class AcceptedRows {
  /** Whether there were too many to remember. */
  isIncomplete = false;
  readonly #offsetById = new Map<string, number | undefined>();
  readonly #offsets = new Set<number | undefined>();

  constructor(private readonly idFormat: TableOptions["idFormat"]) {}

  add({ id, offset }: Pair): void {
    if (id === "" || this.has(id)) return;
    this.isIncomplete = this.#offsetById.size === DRY_RUN_ROWS_REMEMBERED;
    if (this.isIncomplete) return;
    this.#offsetById.set(this.#keyOf(id), offset);
    this.#offsets.add(offset);
  }

  has(id: string): boolean {
    return id !== "" && this.#offsetById.has(this.#keyOf(id));
  }

  offsetOf(id: string): number | undefined {
    return this.#offsetById.get(this.#keyOf(id));
  }

  /** Why each of the rows that contradict an accepted one would be rejected. `lookUp` asks the space for offsets. */
  async conflicts<Row extends Pair>(rows: Row[], lookUp: (ids: string[]) => Promise<(number | null)[]>) {
    const reasons = new Map<Row, string>();
    const unsure: Row[] = [];
    // In an `offset` space the service sees from one row alone whether its offset is its ID.
    for (const row of this.idFormat === "offset" ? [] : rows) {
      if (row.id === "" || row.offset === undefined || Number.isNaN(row.offset)) continue;
      const earlier = this.offsetOf(row.id);
      if (earlier === row.offset) continue;
      if (earlier !== undefined) reasons.set(row, idConflict(earlier));
      else if (this.has(row.id)) unsure.push(row);
      else if (this.#offsets.has(row.offset)) reasons.set(row, offsetConflict(row.offset));
    }
    // An earlier row without an offset would have given the ID one, unless it has one already.
    const found = unsure.length > 0 ? await lookUp(unsure.map(({ id }) => id)) : [];
    for (const [index, row] of unsure.entries()) if (found[index] === null) reasons.set(row, idConflict(-1));
    return reasons;
  }

  /** The same for every spelling of an ID. It is a new string, because a slice would keep its piece of the file alive. */
  #keyOf(id: string): string {
    if (this.idFormat === "offset") return String(Number(id));
    return JSON.stringify(this.idFormat === "device" ? id.toLowerCase().replaceAll("-", "") : id);
  }
}
