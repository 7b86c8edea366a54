// Runs in the Worker, and measures what production limits and local workerd does not. It is idle until started.
import { AsyncLocalStorage } from "node:async_hooks";
import { Buffer } from "node:buffer";

type Peaks = Record<"rowBytes" | "callBytes" | "subrequests" | "kvOperations", { value: number; where: string }>;

let peaks: Peaks | undefined;
/** A request to the Worker, a call to an object or an alarm: each has its own allowance of subrequests. */
const invocations = new AsyncLocalStorage<{ name: string; subrequests: number; kvOperations: number }>();

export function startMeter(): void {
  const none = { value: 0, where: "" };
  peaks = { rowBytes: none, callBytes: none, subrequests: none, kvOperations: none };
}

export function readMeter(): Peaks | undefined {
  const read = peaks;
  peaks = undefined;
  return read;
}

function note(what: keyof Peaks, value: number, where: string): void {
  if (peaks && value > peaks[what].value) peaks[what] = { value, where };
}

/** About what `value` takes when serialized. A typed array takes its whole buffer along. */
function sentBytes(value: unknown, seen = new Set<unknown>()): number {
  if (typeof value === "string") return Buffer.byteLength(value) + 4;
  if (typeof value !== "object" || value === null) return 9;
  if (ArrayBuffer.isView(value)) return sentBytes(value.buffer, seen);
  if (seen.has(value)) return 4;
  seen.add(value);
  if (value instanceof ArrayBuffer) return value.byteLength;
  const members = Symbol.iterator in value ? [...value] : Object.entries(value).flat();
  return members.reduce((sum, member) => sum + sentBytes(member, seen), 4);
}

/** An object's calls to its own methods belong to the invocation that made them. */
export function invocation<Result>(name: string, run: () => Result): Result {
  if (!peaks || invocations.getStore()) return run();
  return invocations.run({ name, subrequests: 0, kvOperations: 0 }, run);
}

/** The values bound to one statement, which bound the row that it writes. */
export function meterRow(binding: string, [, ...values]: unknown[]): void {
  if (!peaks) return;
  const bytes = values.reduce((sum, value) => sum + (value?.byteLength ?? sentBytes(value)), 0);
  note("rowBytes", bytes, binding);
}

export async function meterCall(method: string, args: unknown[], run: () => Promise<unknown>) {
  if (!peaks) return run();
  const caller = invocations.getStore();
  if (caller) note("subrequests", ++caller.subrequests, caller.name);
  if (caller && method.startsWith("SUMMARIES")) note("kvOperations", ++caller.kvOperations, caller.name);
  if (/^(BUCKET|SUMMARIES)/.test(method)) return run();
  note("callBytes", sentBytes(args), method);
  const reply = await invocations.run(undefined, run);
  note("callBytes", sentBytes(reply), `${method}'s reply`);
  return reply;
}
