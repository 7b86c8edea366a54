import { Agent, request } from "node:http";
import { inspect } from "../../test/harness/inspector.ts";
import { freePort } from "../../test/harness/programs.ts";
import { ADMIN_TOKEN, Service } from "../../test/harness/service.ts";

/** What each `*.bench.ts` file's `run` is given. */
export interface BenchOptions {
  /** Multiplies every size, for a quick check that a suite works. */
  scale: number;
  /** Print where the Worker's time goes. It slows the Worker, so the figures of such a run mean little. */
  profile: boolean;
  /** Different on each run, so that nothing is tuned to one input. */
  seed: number;
}

export async function seconds(work: () => unknown): Promise<number> {
  const startMs = performance.now();
  await work();
  return (performance.now() - startMs) / 1000;
}

export const median = (values: number[]) => values.toSorted((a, b) => a - b)[values.length >> 1];

/** The Worker as deployed, on fresh data. Its `seconds` also prints a profile when one is asked for. */
export async function benchService({ profile }: Pick<BenchOptions, "profile">) {
  const inspectorPort = profile ? await freePort() : undefined;
  const service = await Service.start({ harness: false, inspectorPort });
  async function profiled(work: () => unknown): Promise<number> {
    const inspector = await inspect(inspectorPort);
    let taken = 0;
    console.log(
      await inspector.profile(async () => {
        taken = await seconds(work);
      }),
    );
    inspector.close();
    return taken;
  }
  return { service, seconds: profile ? profiled : seconds };
}

const agent = new Agent({ keepAlive: true, timeout: 2000 });

/** One request that must succeed. `fetch` would spend a good part of the machine on the client's side. */
export function send(method: string, url: string, body?: string | Uint8Array, headers = {}): Promise<Buffer> {
  return new Promise((resolve, reject) => {
    const options = { method, agent, headers: { authorization: `Bearer ${ADMIN_TOKEN}`, ...headers } };
    const onReply = async (reply) => {
      const bytes = Buffer.concat(await reply.toArray());
      if (reply.statusCode < 300) resolve(bytes);
      else reject(new Error(`${method} ${url} gave ${reply.statusCode}: ${bytes}`));
    };
    const sent = request(url, options, onReply);
    // The server closes an idle connection, perhaps while this process was too busy making data to notice.
    sent.on("error", (error) => (sent.reusedSocket ? resolve(send(method, url, body, headers)) : reject(error)));
    sent.end(body);
  });
}

/** Calls `work` on every item, `width` at a time. */
export async function inParallel<Item>(items: Iterable<Item>, width: number, work: (item: Item) => Promise<unknown>) {
  const pending = items[Symbol.iterator]();
  const lane = async () => {
    for (let next = pending.next(); !next.done; next = pending.next()) await work(next.value);
  };
  await Promise.all(Array.from({ length: width }, lane));
}

/** Prints a Markdown table, ready for docs/benchmarks.md. */
export function printTable(rows: Record<string, string | number>[]): void {
  const columns = [...new Set(rows.flatMap(Object.keys))];
  const cell = (value) =>
    typeof value === "number" ? value.toLocaleString("en", { maximumSignificantDigits: 3 }) : (value ?? "");
  const line = (cells) => console.log(`| ${cells.join(" | ")} |`);
  line(columns);
  line(columns.map(() => "---"));
  for (const row of rows) line(columns.map((column) => cell(row[column])));
  console.log();
}
