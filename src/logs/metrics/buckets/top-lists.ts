import { SpaceSaving } from "../../../structures/sketches/space-saving.ts";
import { VarintReader, VarintWriter } from "../../../structures/varint.ts";

const VERSION = 1;

/** The sketches of some requests, by name. */
export class TopLists {
  readonly sketches = new Map<string, SpaceSaving>();

  /** The sketch of this name. The other arguments are for making it, if there is none yet. */
  sketch(name: string, slots: number, expectedKeys?: number): SpaceSaving {
    if (!this.sketches.has(name)) this.sketches.set(name, new SpaceSaving(slots, expectedKeys));
    return this.sketches.get(name) as SpaceSaving;
  }

  /** See `SpaceSaving.encode`. */
  encode(evicts = true): Uint8Array {
    const blocks = Array.from(this.sketches, ([name, sketch]) => ({ name, block: sketch.encode(evicts) }));
    const writer = new VarintWriter(blocks.reduce((sum, { block }) => sum + block.length + 128, 16));
    writer.uint(VERSION);
    writer.uint(blocks.length);
    for (const { name, block } of blocks) {
      writer.text(name);
      writer.block(block);
    }
    return writer.bytes.subarray(0, writer.length);
  }

  /** Adds in those sketches that are `wanted` of what `encode` gave. The others are not even decoded. */
  merge(encoded: Uint8Array | undefined, wanted: (name: string) => boolean = () => true): this {
    if (!encoded) return this;
    const reader = new VarintReader(encoded);
    reader.version("set of top lists", VERSION);
    for (let left = reader.uint(); left > 0; left--) {
      const name = reader.text();
      const block = reader.block();
      if (wanted(name)) this.sketches.set(name, SpaceSaving.decode(block, this.sketches.get(name)));
    }
    return this;
  }
}
