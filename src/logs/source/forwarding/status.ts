import { z } from "@hono/zod-openapi";
import { SECOND_MS } from "../../../platform/units.ts";
import type { LogSize } from "../batch-log/batch-index.ts";
import type { BatchLog } from "../batch-log/batch-log.ts";
import type { Cursor } from "./sink-store.ts";

export const cursorSchema = z
  .string()
  .regex(/^\d{1,15}$/, "use a cursor from an earlier reply")
  .transform(Number);

const sizeSchema = z.object({
  batches: z.int(),
  records: z.int(),
  bytes: z.int().describe("As NDJSON, before compression"),
  seconds: z.number().describe("Since the oldest of them arrived"),
});

export const sinkStatusSchema = z
  .object({
    name: z.string(),
    state: z.enum(["ok", "failing", "paused", "removed"]),
    cursor: z.string().describe("The last batch that was delivered"),
    lag: sizeSchema,
    deliveredRecords: z.int(),
    lostRecords: z.int().describe("Records whose batch someone else deleted from R2 before it was delivered"),
    failures: z.int(),
    lastDelivery: z.string().nullable(),
    lastError: z.object({ time: z.string(), message: z.string() }).nullable(),
    nextTry: z.string().nullable(),
  })
  .meta({ id: "SinkStatus" });

export const statusSchema = z.object({
  kept: sizeSchema.describe("Everything in the batch log"),
  backlog: sizeSchema.describe("What waits for the slowest sink"),
  maxBacklogBytes: z.int(),
  sinks: z.array(sinkStatusSchema),
});

export type SinkStatus = z.output<typeof sinkStatusSchema>;
export type Status = z.output<typeof statusSchema>;

const timeOf = (timeMs: number) => new Date(timeMs).toISOString();

function stateOf({ removedMs, failuresInRow }: Cursor, paused = false): SinkStatus["state"] {
  if (removedMs !== undefined) return "removed";
  if (paused) return "paused";
  return failuresInRow > 0 ? "failing" : "ok";
}

export function describeStatus(log: BatchLog, nowMs: number): Status {
  const [index, store] = [log.index(), log.sinks()];
  const withAge = ({ oldestMs = nowMs, ...sizes }: LogSize) => ({
    ...sizes,
    seconds: Math.max(0, nowMs - oldestMs) / SECOND_MS,
  });
  const names = new Set([...store.all.map(({ name }) => name), ...store.cursors.keys()]);
  const sinks = Array.from(names, (name) => {
    const cursor = store.cursor(name);
    const { after, deliveredRecords, lostRecords, failures, lastDeliveryMs, lastError, nextTryMs } = cursor;
    const state = stateOf(cursor, store.find(name)?.paused);
    return {
      name,
      state,
      cursor: String(after),
      lag: withAge(index.sizeAfter(after)),
      deliveredRecords,
      lostRecords,
      failures,
      lastDelivery: lastDeliveryMs ? timeOf(lastDeliveryMs) : null,
      lastError: lastError ? { time: timeOf(lastError.timeMs), message: lastError.message } : null,
      nextTry: state === "failing" && nextTryMs ? timeOf(nextTryMs) : null,
    };
  });
  return {
    kept: withAge(index.sizeAfter(0)),
    backlog: withAge(index.sizeAfter(store.slowest?.after ?? index.head)),
    maxBacklogBytes: store.maxBacklogBytes,
    sinks,
  };
}
