import { once } from "node:events";
import { setTimeout as sleep } from "node:timers/promises";
import WebSocket from "ws";
import { config } from "../../src/cli/project.ts";

/** V8's inspector for the Worker's isolate, which local objects share. Start the service with an `inspectorPort`. */
export async function inspect(port: number) {
  const socket = new WebSocket(`ws://127.0.0.1:${port}/core:user:${config.name}`, { maxPayload: 0 });
  await once(socket, "open");
  const waiting = new Map();
  let lastId = 0;
  socket.on("message", (text) => {
    const { id, result } = JSON.parse(text);
    waiting.get(id)?.(result);
    waiting.delete(id);
  });
  const send = (method: string, params = {}) =>
    new Promise((resolve) => {
      waiting.set(++lastId, resolve);
      socket.send(JSON.stringify({ id: lastId, method, params }));
    });

  /** Heap and array buffers in use, with whatever garbage has not been collected yet. */
  async function memoryBytes(): Promise<number> {
    const { usedSize, backingStorageSize } = await send("Runtime.getHeapUsage");
    return usedSize + backingStorageSize;
  }

  /**
   * What is left after a full collection. Nothing presses a local isolate to collect, as the limit does in production.
   * workerd never answers `collectGarbage`, but V8 collects before it gives a sampling profile. It frees array buffers
   * in the background, and the next collection waits for that. The isolate may run on after the first of these
   * messages, before the others have arrived, so the last two collections are the ones that count.
   */
  async function liveBytes(): Promise<number> {
    const [, , , , , bytes] = await Promise.all([
      send("HeapProfiler.startSampling", { samplingInterval: 2 ** 30 }),
      send("HeapProfiler.getSamplingProfile"),
      send("HeapProfiler.getSamplingProfile"),
      send("HeapProfiler.getSamplingProfile"),
      send("HeapProfiler.stopSampling"),
      memoryBytes(),
    ]);
    return bytes;
  }

  /**
   * The highest readings during `work`: `liveBytes`, and `withGarbageBytes` just before each collection. The inspector
   * answers only while the isolate waits for something, so what one synchronous step takes and drops is not in the first.
   */
  async function peakMemory(work: () => Promise<unknown>, everyMs = 100) {
    const peak = { liveBytes: 0, withGarbageBytes: 0, samples: 0 };
    let isWorking = true;
    const sample = async () => {
      const [withGarbage, live] = await Promise.all([memoryBytes(), liveBytes()]);
      peak.withGarbageBytes = Math.max(peak.withGarbageBytes, withGarbage);
      peak.liveBytes = Math.max(peak.liveBytes, live);
      peak.samples++;
    };
    const sampling = (async () => {
      while (isWorking) {
        const startMs = performance.now();
        await sample();
        // Collecting a large heap is slow, and must leave most of the time to the work.
        await sleep(Math.min(Math.max(everyMs, 2 * (performance.now() - startMs)), 10 * everyMs));
      }
    })();
    try {
      await work();
    } finally {
      isWorking = false;
      await sampling;
    }
    await sample();
    return peak;
  }

  /** The functions in which `work` spends its time, as lines of text. Native calls count towards their caller. */
  async function profile(work: () => Promise<unknown>, rows = 30): Promise<string> {
    await send("Profiler.enable");
    await send("Profiler.setSamplingInterval", { interval: 250 });
    await send("Profiler.start");
    await work();
    const { nodes, samples } = (await send("Profiler.stop")).profile;
    const names = new Map(
      nodes.map(({ id, callFrame }) => [id, `${callFrame.functionName}:${callFrame.lineNumber + 1}`]),
    );
    const parents = new Map(nodes.flatMap(({ id, children = [] }) => children.map((child) => [child, id])));
    const [own, withCallees] = [new Map<string, number>(), new Map<string, number>()];
    for (const id of samples) {
      const stack = [];
      for (let node = id; parents.has(node); node = parents.get(node)) stack.push(names.get(node));
      own.set(stack[0], (own.get(stack[0]) ?? 0) + 1);
      for (const name of new Set(stack)) withCallees.set(name, (withCallees.get(name) ?? 0) + 1);
    }
    const [left, right] = [own, withCallees].map((hits) =>
      [...hits]
        .sort((a, b) => b[1] - a[1])
        .map(([name, count]) => `${((100 * count) / samples.length).toFixed(1).padStart(5)}% ${name}`.padEnd(40)),
    );
    const lines = left.slice(0, rows).map((line, row) => line + right[row]);
    return [`${"  In itself".padEnd(40)}  With what it calls`, ...lines].join("\n");
  }

  return { memoryBytes, liveBytes, peakMemory, profile, close: () => socket.terminate() };
}
