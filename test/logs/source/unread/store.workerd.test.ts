import { expect, test } from "vitest";
import { UnreadStore } from "../../../../src/logs/source/unread/store.ts";
import { withStorage } from "../../../harness/scratch-storage.ts";

test("past either cap the oldest batches make room, and their lines are counted", () =>
  withStorage((storage) => {
    const caps = { rows: 3, bytes: 100 };
    const keep = (name: string, bytes: number) =>
      new UnreadStore(storage, caps).keep({
        name,
        arrivedMs: 1,
        lines: 2,
        reason: name,
        causes: [],
        packed: new Uint8Array(bytes),
      });
    const kept = () => {
      const { batches, bytes, discarded } = new UnreadStore(storage, caps).page(0, 10);
      return [batches.map(({ reason }) => reason).join(""), bytes, discarded];
    };
    for (const name of "abcd") keep(name, 10);
    expect(kept()).toEqual(["bcd", 30, 2]);
    keep("e", 85);
    expect(kept()).toEqual(["de", 95, 6]);
    expect(new UnreadStore(storage, caps).read(1)).toBeUndefined();
  }));
