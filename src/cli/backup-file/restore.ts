import { type FileHandle, open, stat } from "node:fs/promises";
import { formatCount, plural } from "../../client/format.ts";
import { type Client, EdgetallyError, type Reply } from "../../client/index.ts";
import { type ConnectionOptions, connect } from "../connection.ts";
import { progress, report, say, UsageError, warn } from "../output.ts";
import { type Contents, describeItem, type Item, nextItem, readPage, type Scan, scanFile } from "./file.ts";

interface RestoreOptions extends ConnectionOptions {
  space?: string;
  as?: string;
  capacity?: number;
  skip?: string[];
  hold: boolean;
  overwrite?: boolean;
  dryRun?: boolean;
}

type Outcome = NonNullable<Reply<"POST /v1/restores/{restore}/finish">["outcome"]>;

const KINDS = ["spaces", "settings", "geo", "domains", "sources", "tokens"];

async function openFile(path: string): Promise<FileHandle> {
  const found = await stat(path).catch(() => undefined);
  if (found?.isFile()) return open(path);
  if (found || path === "-")
    throw new UsageError(`${path} is not a file. A backup file is read twice, so save it to one.`);
  const draft = await stat(`${path}.partial`).catch(() => undefined);
  throw new UsageError(`There is no file ${path}.${draft ? " Its backup did not finish: run that again." : ""}`);
}

/** The items to restore, and the new name of the one space among them. */
function choose({ items, space: only }: Contents, options: RestoreOptions): { items: Item[]; as?: string } {
  const { skip = [], as } = options;
  const kinds = [...new Set([...KINDS, ...items.map(({ kind }) => kind)])];
  const unknown = skip.find((kind) => !kinds.includes(kind));
  if (unknown !== undefined) throw new UsageError(`--skip takes ${kinds.join(", ")}, and not ${unknown}.`);
  const wanted = items.filter(({ kind }) => !skip.includes(kind));
  const space = options.space?.toLowerCase();
  if (space === undefined) return { items: wanted, as };
  if (only !== undefined) return { items: wanted, as: as ?? (space === items[0].name ? undefined : space) };
  const spaces = wanted.filter(({ kind }) => kind === "spaces");
  const chosen = spaces.filter(({ name }) => name === space);
  if (chosen.length > 0) return { items: chosen, as };
  const listed = spaces.map(({ name }) => name).join(", ") || "none";
  throw new UsageError(`The backup file has no space ${space}. It has ${listed}. To give one a new name, add --as.`);
}

/** The service says what is in the way, and this says which flag gets past it. */
function withAdvice(error: unknown): never {
  const conflicts = (error instanceof EdgetallyError && (error.problem.conflicts as string[])) || [];
  const others = conflicts.filter((kind) => kind !== "spaces");
  const advice = [
    conflicts.includes("spaces") &&
      "A space is never overwritten. Give it a new name with --space and --as, or add --skip spaces.",
    others.length > 0 &&
      `Add --overwrite to replace the ${others.join(", ")}, or --skip ${others.join(",")} to keep them.`,
  ];
  (error as Error).message = [(error as Error).message, ...advice].filter(Boolean).join(" ");
  throw error;
}

async function restoreItem(client: Client, file: FileHandle, scan: Scan, restore: string, item: Item, sent: number) {
  const params = { restore };
  const index = scan.contents.items.indexOf(item);
  const [start, end] = scan.starts.slice(index);
  const draw = progress(describeItem(item));
  for (let position = start, page = 0; position < end; page++) {
    const upload = await readPage(file, position);
    if (typeof upload === "string") throw new UsageError("The backup file has changed since it was checked.");
    if (page >= sent) await client.call("POST /v1/restores/{restore}/pages", { params, upload });
    position += upload.length;
    draw("sending", position - start, end - start);
  }
  for (;;) {
    const { outcome, progress = "" } = await client.call("POST /v1/restores/{restore}/finish", { params, body: item });
    if (outcome) return outcome;
    draw(progress);
  }
}

function describeOutcome(item: Item & Outcome): string {
  const { kind, count, capacity, caughtUp, held } = item;
  if (kind === "domains" || kind === "tokens") return plural(count ?? 0, kind.slice(0, -1));
  const notes = [
    capacity !== undefined && `with a capacity of ${formatCount(capacity)}`,
    caughtUp && "with the opt-outs, erasures and rests that the old space has now",
    held && "held",
  ];
  return [describeItem(item), ...notes].filter(Boolean).join(", ");
}

function explain(restored: (Item & Outcome)[], time: string, url: string): void {
  const spaces = restored.filter(({ kind }) => kind === "spaces");
  if (spaces.length > 0) say("Campaigns come back paused.");
  if (restored.some(({ kind }) => kind === "tokens")) say(`Tokens that were revoked after ${time} work again.`);
  for (const { name, serviceUrl } of spaces) {
    if (!serviceUrl || serviceUrl === new URL(url).origin) continue;
    warn(
      `Clicks on the pushes of ${name} lead to ${serviceUrl}. If that is the old service, PUT /push a new serviceUrl.`,
    );
  }
  const held = spaces.filter(({ held }) => held);
  if (held.length === 0) return;
  const restsEnd = held
    .flatMap(({ restsEnd }) => restsEnd ?? [])
    .sort()
    .at(-1);
  warn(
    `A held space hands nobody out, because it cannot know who opted out, was erased or was messaged after ${time}.`,
    "Repeat those opt-outs, erasures and suppressions from your own records.",
    ...(restsEnd ? [`The rests of those who were messaged may last until ${restsEnd}.`] : []),
    `Then lift the hold: DELETE /v1/spaces/${held.length === 1 ? held[0].name : "{space}"}/restore-hold`,
  );
}

async function restoreFile(file: FileHandle, path: string, options: RestoreOptions): Promise<void> {
  const { capacity, hold, overwrite, dryRun } = options;
  const client = connect(options);
  const { size } = await file.stat();
  const draw = progress(path);
  const scan = await scanFile(file, path, (bytes) => draw("checking", bytes, size));
  if (scan.fault) {
    const item = nextItem(scan);
    const place = `after ${plural(scan.end, "byte")}, ${item ? `in ${describeItem(item)}` : "where it should end"}`;
    throw new UsageError(
      `${path} ${scan.fault} ${place}. Nothing was changed. Copy it again, or use another backup file.`,
    );
  }
  const { id, release, time } = scan.contents;
  const { items, as } = choose(scan.contents, options);
  if (items.length === 0) throw new UsageError(`There is nothing to restore from ${path}.`);
  const body = { file: id, release, items, as, capacity, hold, overwrite, dryRun };
  const begun = await client.call("POST /v1/restores", { body }).catch((error) => {
    if (error.status === 409) error.message += " Nothing was changed.";
    return withAdvice(error);
  });
  const renamed = (item: Item): Item => ({
    kind: item.kind,
    name: (item.kind === "spaces" && as?.toLowerCase()) || item.name,
  });
  if (dryRun) {
    return report(options, { file: path, time, items: items.map(renamed) }, ({ items }) =>
      say(`${path} is whole. It would restore, as of ${time}:`, ...items.map((item) => `  ${describeItem(item)}`)),
    );
  }
  if (begun.items.some(({ pages, outcome }) => pages > 0 || outcome))
    warn("Going on with an earlier restore of this backup file.");
  const restored: (Item & Outcome)[] = [];
  for (const [index, item] of items.entries()) {
    try {
      const { pages, outcome } = begun.items[index];
      restored.push({
        ...renamed(item),
        ...(outcome ?? (await restoreItem(client, file, scan, begun.id, item, pages))),
      });
    } catch (error) {
      const place = `The restore stopped at ${describeItem(item)}, after ${index} of ${plural(items.length, "item")}.`;
      (error as Error).message += ` ${place} Run it again to go on from there, or with --skip ${item.kind} to go past.`;
      withAdvice(error);
    }
  }
  // All is restored by now, and progress that is not forgotten expires.
  await client.call("DELETE /v1/restores/{restore}", { params: { restore: begun.id } }).catch(() => {});
  report(options, { file: path, time, items: restored }, () => {
    say(`Restored, as of ${time}:`, ...restored.map((item) => `  ${describeOutcome(item)}`));
    explain(restored, time, client.url);
  });
}

export async function restore(path: string, options: RestoreOptions): Promise<void> {
  const file = await openFile(path);
  try {
    await restoreFile(file, path, options);
  } finally {
    await file.close();
  }
}
