import { inspect } from "../../test/harness/inspector.ts";
import { seconds } from "../../test/harness/load.ts";
import { freePort } from "../../test/harness/programs.ts";
import { Service } from "../../test/harness/service.ts";

/** What each `*.bench.ts` file's `run` is given. */
export interface BenchOptions {
  /** Multiplies every size, for a quick check that a suite works. */
  scale: number;
  /** Print where the Worker's time goes. It slows the Worker, so the figures of such a run mean little. */
  profile: boolean;
  /** Different on each run, so that nothing is tuned to one input. */
  seed: number;
}

export const median = (values: number[]) => values.toSorted((a, b) => a - b)[values.length >> 1];

/** The Worker as deployed, on fresh data. Its `seconds` also prints a profile when one is asked for. */
export async function benchService({ profile }: Pick<BenchOptions, "profile">, cores = 1) {
  const inspectorPort = profile ? await freePort() : undefined;
  const service = await Service.start({ harness: false, cores, inspectorPort });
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

export async function onFreshService<Result>(
  work: (url: string, service: Service) => Promise<Result>,
): Promise<Result> {
  const { service } = await benchService({ profile: false });
  return work(service.url, service).finally(() => service.stop());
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
