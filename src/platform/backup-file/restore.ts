// How far each restore has come. The service keeps that, so that the same command goes on from any machine.
import { version } from "../../../package.json";
import { digest } from "../digest.ts";
import { isProblem, Problem } from "../http/problem.ts";
import { BACKUP_RESUME_MS, MAX_RESTORES } from "../limits/platform.ts";
import { RegistrySection } from "../registry/sections.ts";
import { deletePrefix } from "../storage/r2.ts";
import { findKind, type Item, type ItemKind, type Outcome, type PageHead, type Target } from "./items.ts";
import type { Part } from "./page.ts";

export interface RestoreOptions {
  file: string;
  as?: string | undefined;
  capacity?: number | undefined;
  hold: boolean;
  overwrite: boolean;
}

interface ItemProgress {
  pages: number;
  isLoaded?: boolean;
  /** What its kind returned last, until there is an outcome. */
  state?: unknown;
  outcome?: Outcome;
}

interface Progress extends RestoreOptions {
  /** Each start takes a new one, which stops an earlier start that is still running. */
  run: string;
  folder: string;
  untilMs: number;
  /** The items that have been begun, by `labelOf` each. */
  items: Record<string, ItemProgress | undefined>;
}

type Named = Pick<Item, "kind" | "name">;

const restores = new RegistrySection<Progress>("restores");

const labelOf = ({ kind, name }: Named) => `${kind}/${name}`;
const isNewer = (release: string) => release.localeCompare(version, "en", { numeric: true }) > 0;
const isLive = (progress?: Progress): progress is Progress => progress !== undefined && Date.now() < progress.untilMs;

async function forget(env: Env, key: string, { folder }: Progress): Promise<void> {
  await deletePrefix(env.BUCKET, `${folder}/`);
  await restores.delete(env, key);
}

export async function forgetExpiredRestores(env: Env): Promise<void> {
  for (const [key, progress] of await restores.all(env, 0)) if (!isLive(progress)) await forget(env, key, progress);
}

export class Restore {
  private constructor(
    private readonly env: Env,
    private readonly kinds: readonly ItemKind[],
    private readonly key: string,
    private progress: Progress,
  ) {}

  /** A new restore, or the one that an earlier start with the same backup file, name and capacity left unfinished. */
  static async find(env: Env, kinds: readonly ItemKind[], release: string, options: RestoreOptions) {
    if (isNewer(release)) {
      throw new Problem(422, `The backup file is from edgetally ${release}, and this is ${version}. Upgrade it first.`);
    }
    await forgetExpiredRestores(env);
    const key = digest(JSON.stringify([options.file, options.as, options.capacity]));
    const run = crypto.randomUUID();
    const { folder = `restores/${run}`, items = {} } = (await restores.all(env)).get(key) ?? {};
    return new Restore(env, kinds, key, { ...options, run, folder, untilMs: 0, items: { ...items } });
  }

  static async open(env: Env, kinds: readonly ItemKind[], id: string): Promise<Restore> {
    const [key, run] = id.split(".");
    const progress = (await restores.all(env, 0)).get(key);
    if (!isLive(progress)) throw new Problem(404, "This restore has ended or expired. Start it again.");
    if (progress.run !== run) throw new Problem(409, "A later restore of the same file has taken over.");
    return new Restore(env, kinds, key, progress);
  }

  get id(): string {
    return `${this.key}.${this.progress.run}`;
  }

  /** Says how far each item has come. It throws 409 if any would overwrite something, and stores nothing. */
  async check(items: Item[]) {
    const { items: begun, capacity } = this.progress;
    const spaces = items.filter(({ kind }) => kind === "spaces");
    if (this.progress.as !== undefined && spaces.length !== 1) {
      throw new Problem(400, "Only one space can be given another name. Choose which.");
    }
    if (capacity !== undefined && spaces.every((space) => capacity < (space.capacity ?? 0))) {
      const least = Math.min(...spaces.map((space) => space.capacity ?? 0));
      const cause = spaces.length === 0 ? "there is no space to restore" : `a space can only grow, from ${least}`;
      throw new Problem(400, `The capacity cannot be ${capacity}: ${cause}.`);
    }
    const conflicts = [];
    for (const item of items) {
      const label = labelOf(item);
      // What an earlier start restored may have been deleted since.
      if (begun[label]?.outcome && !(await this.#findConflict(item))) delete begun[label];
      if (!begun[label]) conflicts.push(...(await this.#refusals(item)));
    }
    if (conflicts.length > 0) throw refusal(conflicts);
    return items.map(labelOf).map((label) => ({ pages: begun[label]?.pages ?? 0, outcome: begun[label]?.outcome }));
  }

  async write(page: PageHead, parts: Part[]): Promise<void> {
    if (page.file !== this.progress.file) throw new Problem(409, "This page is from another backup file.");
    const begun = this.progress.items[labelOf(page)];
    const { pages, state } = begun ?? { pages: 0 };
    if (page.page < pages) return;
    if (page.page !== pages) throw new Problem(409, `Page ${pages} of ${labelOf(page)} must come next.`);
    if (!begun) {
      const conflicts = await this.#refusals(page);
      if (conflicts.length > 0) throw refusal(conflicts);
      // This is noted before the write. Otherwise a later start would mistake the written data for a conflict.
      await this.#note(page, { pages });
    }
    const next = await this.#kind(page).write(this.env, this.#target(page), page, parts, state);
    await this.#note(page, { pages: pages + 1, isLoaded: page.next === undefined, state: next });
  }

  /** Takes the next step for an item whose pages have all come. */
  async finish(item: Named): Promise<{ outcome: Outcome } | { progress: string }> {
    const begun = this.progress.items[labelOf(item)];
    if (begun?.outcome) return { outcome: begun.outcome };
    if (!begun?.isLoaded) throw new Problem(409, `Send every page of ${labelOf(item)} first.`);
    try {
      const step = await this.#kind(item).finish(this.env, this.#target(item), begun.state);
      await this.#note(item, "outcome" in step ? { pages: begun.pages, ...step } : { ...begun, state: step.state });
      return "outcome" in step ? step : { progress: step.progress };
    } catch (error) {
      if (isProblem(error) && error.status === 410) await this.#note(item, undefined);
      throw error;
    }
  }

  async save(): Promise<void> {
    // A request that a later start has overtaken must not take the restore back.
    if (this.progress.untilMs > 0) await Restore.open(this.env, this.kinds, this.id);
    this.progress = { ...this.progress, untilMs: Date.now() + BACKUP_RESUME_MS };
    if (await restores.put(this.env, this.key, this.progress, MAX_RESTORES)) return;
    throw new Problem(409, `${MAX_RESTORES} restores are unfinished. Finish one, or wait a day for them to expire.`);
  }

  end(): Promise<void> {
    return forget(this.env, this.key, this.progress);
  }

  #note(item: Named, noted: ItemProgress | undefined): Promise<void> {
    this.progress = { ...this.progress, items: { ...this.progress.items, [labelOf(item)]: noted } };
    return this.save();
  }

  #kind({ kind }: Named): ItemKind {
    return findKind(this.kinds, kind);
  }

  #target({ kind, name }: Named): Target {
    const { as, capacity, hold, overwrite, folder } = this.progress;
    return { name: (kind === "spaces" && as) || name, capacity, hold, overwrite, folder };
  }

  #findConflict(item: Named): Promise<string | undefined> {
    return this.#kind(item).findConflict(this.env, this.#target(item).name);
  }

  async #refusals(item: Named): Promise<Conflict[]> {
    if (this.progress.overwrite && !this.#kind(item).isNeverOverwritten) return [];
    const reason = await this.#findConflict(item);
    return reason ? [{ kind: item.kind, reason }] : [];
  }
}

type Conflict = { kind: string; reason: string };

function refusal(conflicts: Conflict[]): Problem {
  const shown = conflicts.slice(0, 10).map(({ reason }) => reason);
  const more = conflicts.length > shown.length ? ` There are ${conflicts.length - shown.length} more conflicts.` : "";
  return new Problem(409, shown.join(" ") + more, { conflicts: [...new Set(conflicts.map(({ kind }) => kind))] });
}
