// The real Worker and objects, with a clock, faults and a look inside added for tests. Never deployed.
import { DurableObject } from "cloudflare:workers";
import * as product from "../../src/index.ts";
import { callCounts, faultCounts, faultyEnv, placements, setFaults } from "./faults.ts";
import { invocation, meterRow, readMeter, startMeter } from "./meter.ts";

const realNow = Date.now.bind(Date);
let clockOffsetMs = 0;
/** While set, the clock stands still and alarms run only when a test runs them. */
let frozenMs: number | undefined;
const now = () => frozenMs ?? realNow() + clockOffsetMs;
globalThis.Date = new Proxy(Date, {
  construct: (real, args, target) => Reflect.construct(real, args.length > 0 ? args : [now()], target),
  get: (real, property) => (property === "now" ? now : real[property]),
});

/** Alarms set since this process started, in the injected clock's time, by "BINDING name". */
const alarms = new Map<string, number>();
const rowsWritten: Record<string, number> = {};
/** Objects that have woken since this process started, as "BINDING name". */
const objects = new Set<string>();

/** The names of the methods that a class and its ancestors define. */
function methodsOf(prototype): string[] {
  if (prototype === DurableObject.prototype) return [];
  const own = Object.entries(Object.getOwnPropertyDescriptors(prototype));
  const methods = own.filter(([name, { value }]) => name !== "constructor" && typeof value === "function");
  return [...methods.map(([name]) => name), ...methodsOf(Object.getPrototypeOf(prototype))];
}

function observed(binding: string, Base) {
  class Metered extends Base {}
  for (const method of methodsOf(Base.prototype)) {
    Metered.prototype[method] = function (...args) {
      return invocation(`${binding}.${method}`, () => Base.prototype[method].apply(this, args));
    };
  }
  return class extends Metered {
    constructor(ctx, env) {
      const { storage } = ctx;
      const { sql } = storage;
      let key: string;
      const [exec, setAlarm, getAlarm] = [
        sql.exec.bind(sql),
        storage.setAlarm.bind(storage),
        storage.getAlarm.bind(storage),
      ];
      sql.exec = (...args) => {
        meterRow(binding, args);
        const cursor = exec(...args);
        rowsWritten[binding] = (rowsWritten[binding] ?? 0) + cursor.rowsWritten;
        return cursor;
      };
      storage.getAlarm = async () => alarms.get(key) ?? (frozenMs === undefined && !clockOffsetMs ? getAlarm() : null);
      storage.setAlarm = async (timeMs) => {
        alarms.set(key, Number(timeMs));
        rowsWritten[binding] = (rowsWritten[binding] ?? 0) + 1;
        if (frozenMs === undefined) await setAlarm(Math.max(1, Number(timeMs) - clockOffsetMs));
      };
      const deleteAll = storage.deleteAll.bind(storage);
      storage.deleteAll = () => {
        alarms.delete(key);
        return deleteAll();
      };
      super(ctx, faultyEnv(env));
      // A frozen clock must not move on while work that an alarm has started is under way.
      this.background = [];
      ctx.waitUntil = (work) => frozenMs !== undefined && this.background.push(work);
      key = `${binding} ${this.objectName}`;
      objects.add(key);
    }

    alarm() {
      alarms.delete(`${binding} ${this.objectName}`);
      return super.alarm();
    }

    async testAlarm() {
      await this.ctx.storage.deleteAlarm();
      await this.alarm();
      await Promise.all(this.background.splice(0));
    }

    testSql(query: string, values: unknown[]) {
      return this.ctx.storage.sql.exec(query, ...values).toArray();
    }

    /** Until it is reset, a Shard or Range takes its database to be this large. */
    testDatabaseBytes(bytes: number) {
      this.pretendedBytes = bytes;
    }

    databaseBytes() {
      return this.pretendedBytes ?? super.databaseBytes();
    }

    testReset() {
      this.ctx.abort("Reset by a test");
    }
  };
}

export const Registry = observed("REGISTRY", product.Registry);
export const Source = observed("SOURCE", product.Source);
export const Partition = observed("PARTITION", product.Partition);
export const Relay = observed("RELAY", product.Relay);
export const Domain = observed("DOMAIN", product.Domain);
export const Space = observed("SPACE", product.Space);
export const Shard = observed("SHARD", product.Shard);
export const Range = observed("RANGE", product.Range);
export const Dispatcher = observed("DISPATCHER", product.Dispatcher);
export const Sender = observed("SENDER", product.Sender);

const MAX_ALARM_RUNS = 100_000;

const controls = {
  faults: (_, { faults, seed }) => setFaults(faults, seed),
  clock(_, { timeMs, frozen }) {
    frozenMs = frozen ? timeMs : undefined;
    clockOffsetMs = timeMs - realNow();
  },
  /** Runs the alarms due by `untilMs`, earliest first. A frozen clock moves to each, and then to `untilMs`. */
  async alarms(env, { untilMs = now() }) {
    for (let runs = 0; runs < MAX_ALARM_RUNS; runs++) {
      const [key, timeMs] = [...alarms].reduce((a, b) => (b[1] < a[1] ? b : a), ["", Number.POSITIVE_INFINITY]);
      if (frozenMs !== undefined) frozenMs = Math.max(frozenMs, Math.min(timeMs, untilMs));
      if (timeMs > untilMs) return runs;
      const [binding] = key.split(" ", 1);
      await env[binding].getByName(key.slice(binding.length + 1)).testAlarm();
    }
    throw new Error("The alarms never came to rest.");
  },
  object: (env, { binding, name, method, args }) => env[binding].getByName(name)[method](...args),
  counts: () => ({
    calls: callCounts,
    faults: faultCounts,
    rowsWritten,
    objects: [...objects],
    placements: [...placements],
  }),
  hold(_, { bytes }) {
    globalThis.heldByTest = new Uint8Array(bytes);
  },
  startMeter,
  readMeter,
};

export default {
  async fetch(request: Request, env: Env, ctx: ExecutionContext) {
    const control = /\/__harness\/(\w+)$/.exec(request.url)?.[1];
    if (!control) return invocation("Worker", () => product.default.fetch(request, faultyEnv(env), ctx));
    try {
      return Response.json({ result: await controls[control](env, await request.json()) });
    } catch (error) {
      return Response.json({ error: String(error) });
    }
  },
  scheduled: (controller, env, ctx) =>
    invocation("Cron", () => product.default.scheduled(controller, faultyEnv(env), ctx)),
};
