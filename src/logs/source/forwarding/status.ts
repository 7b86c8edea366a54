import { z } from "@hono/zod-openapi";
import { SECOND_MS } from "../../../platform/units.ts";
import type { BatchIndex, Stretch } from "../batch-log/batch-index.ts";
import type { Cursor, Cursors } from "./cursors.ts";

const stretchSchema = z.object({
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
    lag: stretchSchema,
    deliveredRecords: z.int(),
    lostRecords: z.int().describe("Records whose batch someone else deleted from R2 before it was delivered"),
    failures: z.int(),
    lastDelivery: z.string().nullable(),
    lastError: z.object({ time: z.string(), message: z.string() }).nullable(),
    nextTry: z.string().nullable(),
  })
  .meta({ id: "SinkStatus" });

export const statusSchema = z.object({
  kept: stretchSchema.describe("Everything in the batch log"),
  backlog: stretchSchema.describe("What waits for the slowest sink"),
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

export function describeStatus(index: BatchIndex, cursors: Cursors, nowMs: number): Status {
  const aged = ({ oldestMs = nowMs, ...sizes }: Stretch) => ({
    ...sizes,
    seconds: Math.max(0, nowMs - oldestMs) / SECOND_MS,
  });
  const names = new Set([...cursors.sinks.map(({ name }) => name), ...cursors.all.keys()]);
  const sinks = Array.from(names, (name) => {
    const cursor = cursors.of(name);
    const { after, deliveredRecords, lostRecords, failures, lastDeliveryMs, lastError, nextTryMs } = cursor;
    const state = stateOf(cursor, cursors.sink(name)?.paused);
    return {
      name,
      state,
      cursor: String(after),
      lag: aged(index.measureAfter(after)),
      deliveredRecords,
      lostRecords,
      failures,
      lastDelivery: lastDeliveryMs ? timeOf(lastDeliveryMs) : null,
      lastError: lastError ? { time: timeOf(lastError.timeMs), message: lastError.message } : null,
      nextTry: state === "failing" && nextTryMs ? timeOf(nextTryMs) : null,
    };
  });
  return {
    kept: aged(index.measureAfter(0)),
    backlog: aged(index.measureAfter(cursors.slowest?.after ?? index.head)),
    maxBacklogBytes: cursors.maxBacklogBytes,
    sinks,
  };
}
