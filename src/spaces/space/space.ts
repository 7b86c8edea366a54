import { callRanges } from "../range/calls.ts";
import { Catalogue, type Target } from "./catalogue.ts";
import { OffsetSpace } from "./offset-space.ts";

/** Adds the catalogue of sets, events and days to a space. Every method may be called again after a lost reply. */
export class Space extends OffsetSpace {
  enlistRange(range: number): void {
    this.#change((catalogue) => catalogue.enlistRange(range));
  }

  /** Throws 404 for a set or event that does not exist. */
  viewCatalogue(sets: string[] = [], events: string[] = []) {
    return this.#catalogue().view(sets, events);
  }

  listCatalogue(kind: "set" | "event") {
    return this.#catalogue().list(kind);
  }

  openDays(days: string[], event?: string) {
    return this.#change((catalogue) => catalogue.openDays(days, event));
  }

  noteShortDays(days: string[]): void {
    this.#change((catalogue) => catalogue.noteShortDays(days));
  }

  openSet(name: string, mayCreate: boolean) {
    return this.#change((catalogue) => catalogue.openSet(name, mayCreate));
  }

  stageGeneration(target?: Target): number {
    return this.#change((catalogue) => catalogue.stage(target));
  }

  noteUploadRunning(generation: number): void {
    this.#change((catalogue) => catalogue.noteUploadRunning(generation));
  }

  cancelSilentUploads(name: string): void {
    this.#change((catalogue) => catalogue.cancelSilentUploads(name));
  }

  unstageGeneration(generation: number): void {
    this.#change((catalogue) => catalogue.unstage(generation));
  }

  commitUpload(target: Target, generation: number): void {
    this.#change((catalogue) => catalogue.commit(target, generation));
  }

  deleteFromCatalogue(kind: "set" | "event", name: string): void {
    this.#change((catalogue) => catalogue.delete(kind, name));
  }

  /** Has the Ranges drop what no query can reach any more. If one fails, the sweep stays due. */
  async sweepRanges(oldestDay: string): Promise<void> {
    const startMs = Date.now();
    const due = this.#catalogue(startMs).dueSweep(oldestDay);
    if (!due) return;
    await callRanges(this.env, { key: this.objectName }, due.ranges, (range) => range.sweep(due.sweep));
    this.transaction(() => this.#catalogue(startMs).noteSwept(oldestDay));
  }

  #catalogue(nowMs = Date.now()): Catalogue {
    return new Catalogue(this.blobs(), nowMs);
  }

  #change<Result>(work: (catalogue: Catalogue) => Result): Result {
    const catalogue = this.#catalogue();
    return this.transaction(() => work(catalogue));
  }
}
