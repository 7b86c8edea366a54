import { KB } from "../units.ts";
import { type BlobStore, type KeyRange, withPrefix } from "./blob-store.ts";

const BLOB_BYTES = 16 * KB;

/** Proof that a write was stored, by which its retry is recognised. */
export interface Receipt {
  /** Names the write on every try. One line of text, without tabs. */
  name: string;
  /** When the write was first tried, if every try knows it. It spares searching older receipts. */
  firstTriedMs?: number;
  /** One line that is stored with the name, such as which part of the write was stored. */
  note?: string;
}

export const receiptLine = ({ name, note }: Receipt) => (note ? `${name}\t${note}` : name);

/**
 * Receipts as lines, many to a blob, under the newest first try among them. They cost almost no row writes that way, and
 * a snapshot of the blobs holds them together with the state that they describe.
 */
export class PackedReceipts {
  constructor(
    private readonly blobs: BlobStore,
    private readonly prefix: string,
  ) {}

  /** The note of each stored receipt with this name, or "" where it has none. */
  notesOf({ name, firstTriedMs = 0 }: Receipt): string[] {
    const notes: string[] = [];
    for (const [, bytes] of this.blobs.entries(this.since(firstTriedMs))) {
      const lines = new TextDecoder().decode(bytes);
      for (let at = lines.indexOf(`\n${name}`); at >= 0; at = lines.indexOf(`\n${name}`, at + 1)) {
        const [found, note = ""] = lines.slice(at + 1, lines.indexOf("\n", at + 1)).split("\t");
        if (found === name) notes.push(note);
      }
    }
    return notes;
  }

  /** `newestMs` is the latest first try among the receipts that `lines` spell. */
  add(lines: string[], newestMs: number): void {
    const [lastKey] = this.blobs.keys(withPrefix(this.prefix), { descending: true, limit: 1 });
    let text = `\n${lines.join("\n")}\n`;
    let timeMs = newestMs;
    if (lastKey !== undefined) {
      const last = this.blobs.get(lastKey) as Uint8Array;
      timeMs = Math.max(newestMs, Number(lastKey.slice(this.prefix.length)) + 1);
      if (last.length < BLOB_BYTES) {
        text = new TextDecoder().decode(last) + text.slice(1);
        this.blobs.delete(lastKey);
      }
    }
    this.blobs.put(this.since(timeMs).from, new TextEncoder().encode(text));
  }

  dropBefore(timeMs: number): void {
    this.blobs.deleteRange({ from: this.prefix, to: this.since(timeMs).from });
  }

  /** The blobs that may hold a receipt first tried at `timeMs` or later. */
  since(timeMs: number): KeyRange {
    return { from: this.prefix + String(timeMs).padStart(15, "0"), to: withPrefix(this.prefix).to };
  }
}
