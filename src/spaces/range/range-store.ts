import { Problem } from "../../platform/http/problem.ts";
import type { Transaction } from "../../platform/objects/stored-object.ts";
import type { BlobStore } from "../../platform/storage/blob-store.ts";
import type { Journal } from "../../platform/storage/journal.ts";
import { MB } from "../../platform/units.ts";
import type { Roaring } from "../../structures/roaring/roaring.ts";
import { BitmapStore, splitByRow } from "./bitmap-store.ts";
import { type BitmapChange, decodeChanges, encodeChanges, offsetsAt } from "./changes.ts";
import {
  countWithout,
  type Evaluate,
  evaluate,
  type PlannedAudience,
  type ReadSnapshot,
  type RowSource,
} from "./expression.ts";
import { FirstSeen } from "./first-seen.ts";
import { ASSIGNED, ERASED, OF_CAMPAIGN, propertyBitmap } from "./layout.ts";
import { Properties, type PropertyWrite } from "./properties.ts";
import { type Breakdown, cellsIn, type Report, rowCounter } from "./reports.ts";
import { isGarbage, type Sweep } from "./sweep.ts";
import { Tally } from "./tally.ts";

/** A fold may rewrite 8 MB for each bitmap, so it waits until there is about as much to write. */
const FOLD_AT_BYTES = 8 * MB;
const FOLD_AT_ENTRIES = 2000;
/** A decoded change takes ten times its size in the journal, and an import of many days and events makes very many. */
const CHANGES_AT_ONCE = 10_000;

export const tooSlow = () =>
  new Problem(503, "This query took so long that the sets it read may be gone. Send it again.");

/** A Range's bitmaps, with the journal that small writes wait in. Open a new one after a failed transaction. */
export class RangeStore {
  /** Call `fold` before reading a bitmap that the journal may change, and write inside `transaction`. */
  readonly bitmaps: BitmapStore;
  readonly #properties: Properties;
  #firstSeen: FirstSeen | undefined;

  constructor(
    readonly index: number,
    private readonly blobs: BlobStore,
    private readonly journal: Journal,
    readonly transaction: Transaction,
    private readonly readOfCampaign: (bitmap: string, row: number) => Roaring,
  ) {
    this.bitmaps = new BitmapStore(blobs);
    this.#properties = new Properties(index, blobs, this.bitmaps);
  }

  /** It is opened on first use, so that a write to a cold Range reads no state. */
  get firstSeen(): FirstSeen {
    this.#firstSeen ??= new FirstSeen(this.blobs, this.bitmaps);
    return this.#firstSeen;
  }

  /** Journals an entry, of which `changes` is the decoded form, unless its receipt is known. */
  append(entry: Uint8Array, changes: BitmapChange<Uint32Array>[], receipt?: string): void {
    if (this.#isKnown(receipt)) return;
    this.journal.append(entry, receipt === undefined ? undefined : { name: receipt });
    const depth = this.journal.depth();
    // Erasures are folded at once, so that `areAssigned` can trust a yes from the stored bitmaps without a fold.
    const revokes = changes.some(({ bitmaps, remove }) => bitmaps.includes(remove ? ASSIGNED : ERASED));
    if (revokes || depth.bytes >= FOLD_AT_BYTES || depth.entries >= FOLD_AT_ENTRIES) this.fold();
  }

  /** Sets properties, unless the receipt is known. They wait in a queue of their own, so the journal has only the receipt. */
  writeProperties(writes: PropertyWrite[], receipt?: string): void {
    if (this.#isKnown(receipt)) return;
    this.transaction(() => {
      for (const write of writes) this.#properties.write(write);
      if (receipt !== undefined) this.append(encodeChanges([]), [], receipt);
    });
  }

  /** The properties, of which this one is up to date. */
  applied(generation: number): Properties {
    this.transaction(() => this.#properties.apply(generation));
    return this.#properties;
  }

  /** Turns the journal into bitmaps. It costs nothing when the journal is empty. */
  fold(): void {
    if (this.journal.depth().entries === 0) return;
    const apply = (entries: Uint8Array[]) => {
      const changes: BitmapChange<Uint32Array>[] = [];
      for (const entry of entries) {
        for (const change of decodeChanges(entry)) changes.push(change);
        if (changes.length >= CHANGES_AT_ONCE) this.#apply(changes.splice(0));
      }
      this.#apply(changes);
    };
    this.transaction(() => this.journal.fold(apply));
  }

  /** Starts a query: checks that its generations are still here, folds, and lists the rows that hold anything. */
  rowsFor({ expiresMs }: ReadSnapshot): number[] {
    if (Date.now() >= expiresMs) throw tooSlow();
    this.fold();
    return this.bitmaps.rows();
  }

  /** Evaluates expressions in one of `rowsFor`, without the erased. Each result is the caller's to change. */
  evaluator(snapshot: ReadSnapshot, row: number): Evaluate {
    const source = this.#source(snapshot, row);
    const erased = source.read(ERASED);
    return (expression) => evaluate(expression, source).andNot(erased);
  }

  audienceRow(audience: PlannedAudience, row: number): Roaring {
    return this.evaluator(audience, row)(audience.expression);
  }

  /** The size of `audienceRow`. */
  countRow(audience: PlannedAudience, row: number): number {
    return countWithout(audience.expression, ERASED, this.#source(audience, row));
  }

  /** A report's counts for each value of the property, or under `null` for devices that have none. */
  report(snapshot: ReadSnapshot, report: Report, { within, by }: Breakdown): Tally["groups"] {
    const rows = this.rowsFor(snapshot);
    const tally = new Tally(cellsIn(report), by === undefined ? [] : this.applied(by).values(by));
    const countRow = rowCounter(report, tally);
    for (const row of rows) {
      const evaluate = this.evaluator(snapshot, row);
      const audience = within === undefined ? undefined : evaluate(within).expand();
      if (audience?.isEmpty) continue;
      if (by !== undefined) tally.groupBy(this.#properties.numbers(by, row));
      countRow(audience ? (expression) => evaluate(expression).and(audience) : evaluate);
    }
    return tally.groups;
  }

  /** Adds members to a bitmap without the journal. If it refuses an unassigned one, it returns that and adds nothing. */
  load(bitmap: string, added: Roaring, unassigned: "assign" | "refuse"): number | undefined {
    this.fold();
    const { bitmaps } = this;
    const rows = splitByRow(added);
    for (const [row, members] of unassigned === "refuse" ? rows : []) {
      const refused = members.clone().andNot(bitmaps.read(ASSIGNED, row)).andNot(bitmaps.read(ERASED, row)).select(0);
      if (refused !== undefined) return refused;
    }
    this.transaction(() => {
      for (const [row, members] of rows) {
        for (const name of unassigned === "assign" ? [bitmap, ASSIGNED] : [bitmap]) {
          if (bitmaps.write(name, row, bitmaps.read(name, row).or(members))) this.firstSeen.noteChange(name, [row]);
        }
      }
    });
    return undefined;
  }

  replace(bitmap: string, replacement: Roaring): void {
    this.fold();
    this.transaction(() => {
      this.bitmaps.drop(bitmap);
      for (const [row, members] of splitByRow(replacement)) this.bitmaps.write(bitmap, row, members);
    });
  }

  drop(bitmap: string): void {
    this.fold();
    this.bitmaps.drop(bitmap);
  }

  /** Takes the members of the bitmap `removed` out of `bitmap`, and drops `removed`. */
  subtract(bitmap: string, removed: string): void {
    this.fold();
    const { bitmaps } = this;
    this.transaction(() => {
      for (const row of bitmaps.rows()) {
        const leaving = bitmaps.read(removed, row);
        if (leaving.size === 0) continue;
        bitmaps.write(bitmap, row, bitmaps.read(bitmap, row).andNot(leaving));
        bitmaps.dropRow(removed, row);
      }
    });
  }

  /** Drops the generations that no query can reach any more, and the days that have expired. Lists the properties left. */
  sweep(sweep: Sweep): number[] {
    this.fold();
    this.transaction(() => {
      this.firstSeen.expireDaysBefore(sweep.oldestDay, sweep.dayGenerations);
      const { bitmaps } = this;
      const garbage = isGarbage(sweep);
      for (const row of bitmaps.rows()) {
        for (const name of bitmaps.names("", row).filter(garbage)) bitmaps.dropRow(name, row);
      }
      for (const generation of this.#properties.generations()) {
        if (garbage(propertyBitmap(generation, 0))) this.#properties.drop(generation);
      }
    });
    return this.#properties.generations();
  }

  #source({ dayGenerations }: ReadSnapshot, row: number): RowSource {
    return {
      keptUnion: (names) => this.bitmaps.keptUnion(names, row),
      read: (name) => (name.startsWith(OF_CAMPAIGN) ? this.readOfCampaign(name, row) : this.bitmaps.read(name, row)),
      newOnDays: (from, to) => {
        this.transaction(() => this.firstSeen.refresh(row, dayGenerations));
        return this.firstSeen.days(row, from, to);
      },
      having: (property, values) => this.applied(property).having(property, row, values),
    };
  }

  #isKnown(receipt: string | undefined): boolean {
    return receipt !== undefined && this.journal.notesOf({ name: receipt }).length > 0;
  }

  #apply(changes: BitmapChange<Uint32Array>[]): void {
    const uses = changes.flatMap((change) => change.bitmaps.map((name) => ({ name, ...change })));
    for (const [name, own] of Map.groupBy(uses, (use) => use.name)) {
      const edits = own.values().map(({ offsets, remove }) => ({ offsets: offsetsAt(offsets, this.index), remove }));
      this.firstSeen.noteChange(name, this.bitmaps.edit(name, edits));
      // Activity expires, but a property would otherwise stay on disk for good.
      if (name === ERASED) for (const { offsets } of own) this.#properties.clear(offsets);
    }
  }
}
