// Follows everything that a selection names, now or later. Each log gets a Follower, and the watcher itself sends the
// rotated and compressed files that are selected. Checkpoints make it harmless if both come to one file.
import { setMaxListeners } from "node:events";
import { realpath } from "node:fs/promises";
import { resolve } from "node:path";
import { setTimeout as sleep } from "node:timers/promises";
import { EdgetallyError } from "../../client/index.ts";
import { Input } from "../files/input.ts";
import { hashOf, readState, writeState } from "../files/state-files.ts";
import { warn } from "../output.ts";
import { FinishedFiles, retryTimeMs } from "./finished-files.ts";
import { checkFollowable, Follower, type FollowOptions, POLL_MS, UnfollowableError } from "./follower.ts";
import { LogCheck } from "./log-check.ts";
import {
  type FoundFile,
  filesNamedBy,
  fingerprintOf,
  isCompressedName,
  isDatedName,
  isNamedBy,
  possibleLogsOf,
  usualNaming,
  withoutCompression,
} from "./rotated-files.ts";
import { depthAdvice, type Selection } from "./selection.ts";
import { FINISHED_AFTER_MS, type Sender } from "./sender.ts";

const VERSION = 1;

interface State {
  version: number;
  /** The hash of the destination, once the service has said which it is. */
  destination?: string;
  /** The fingerprints of the rotated files that were there when the watching began. */
  earlier: string[];
  /** The signatures of the selected files that need no more reading. */
  done: string[];
}

interface Log {
  follower: Follower;
  isRunning: boolean;
  /** The signatures of its files when it was last started. It starts again when they change. */
  signatures: string;
  warning?: string;
}

export class Watcher {
  readonly #stateName: string;
  #state: State | undefined;
  readonly #logs = new Map<string, Log>();
  readonly #tasks = new Set<Promise<void>>();
  readonly #idleAfterMs: number;
  #failure: { error: unknown } | undefined;
  #skippedBytes = 0;

  /** `address` names the service, domain and source as far as they are known without asking. A dry run has none. */
  constructor(
    private readonly selection: Selection,
    private readonly address: string | undefined,
    private readonly options: FollowOptions = {},
  ) {
    const { paths, patterns } = selection;
    this.#stateName = `watch-${hashOf(JSON.stringify([address, paths.map((path) => resolve(path)), patterns]))}`;
    this.#state = options.fromStart ? undefined : readState<State>(this.#stateName, VERSION);
    this.#idleAfterMs = options.idleAfterMs ?? FINISHED_AFTER_MS;
  }

  /** What earlier runs had sent of the files that were there at the start. */
  get skippedBytes(): number {
    return [...this.#logs.values()].reduce((sum, log) => sum + (log.follower.skippedBytes ?? 0), this.#skippedBytes);
  }

  /** Checks the names, and notes what is there. It needs no service, so a rotation during a first outage is not missed. */
  async begin(): Promise<void> {
    const { paths, patterns } = this.selection;
    // Between two steps of a rotation there is no file at a path, so only a first run insists on one.
    if (!this.#state) for (const path of paths) await Input.check(path);
    const refusals = [];
    for (const path of patterns.length > 0 ? [] : paths) {
      refusals.push(await Input.using(path, checkFollowable).catch((error) => error));
    }
    if (refusals.length > 0 && refusals.every((error) => error instanceof UnfollowableError)) throw refusals[0];
    const files = await this.selection.list();
    for (const given of this.selection.unmatched(files)) warn(`Nothing matches ${given} yet.${depthAdvice(given)}`);
    if (this.#state) return;
    const { logs, finished } = this.#group(files);
    const targets = await Promise.all(Array.from(logs.keys(), (path) => realpath(path).catch(() => path)));
    const earlier = [];
    const unselected = finished.filter(({ path }) => !this.selection.includes(path));
    for (const { path } of [...unselected, ...(await filesNamedBy(targets.map(usualNaming)))]) {
      earlier.push(await Input.ifReadable(path, fingerprintOf));
    }
    this.#save({ version: VERSION, earlier: earlier.filter((each) => each !== undefined), done: [] });
  }

  /** Until the sender's signal aborts. */
  async run(sender: Sender): Promise<never> {
    const { signal, destination = "" } = sender.options;
    // Every follower waits on it.
    setMaxListeners(0, signal);
    if (this.#state?.destination && this.#state.destination !== hashOf(destination)) {
      this.#state = undefined;
      await this.begin();
    }
    const state = { ...(this.#state as State), destination: hashOf(destination) };
    this.#save(state);
    const check = new LogCheck(sender);
    const files = new FinishedFiles(state.done, signal, this.options.onLoss ?? warn);
    let isSendingFinished = false;
    for (let isFirst = true; ; isFirst = false) {
      const startMs = Date.now();
      const { logs, finished } = this.#group(await this.selection.list());
      const options = { ...this.options, earlier: state.earlier, fromStart: isFirst && this.options.fromStart };
      this.#forgetAllBut(logs);
      for (const [path, own] of logs) this.#startIfChanged(sender, check, path, own, options);
      const unread = isSendingFinished ? [] : files.unread(finished);
      if (unread.length > 0) {
        isSendingFinished = true;
        const isAtStart = isFirst;
        this.#background(async () => {
          for (const file of unread) {
            await files.read(file, (input) => this.#sendFinished(sender, check, input, isAtStart));
          }
          this.#save({ ...state, done: files.done });
          isSendingFinished = false;
        });
      }
      await sleep(Math.max(this.options.pollMs ?? POLL_MS, retryTimeMs(startMs) - Date.now()), undefined, { signal });
      if (this.#failure) throw this.#failure.error;
    }
  }

  /** Resolves once the work under way has ended, which it does soon after the signal aborts. */
  async settled(): Promise<void> {
    await Promise.all(this.#tasks);
  }

  #save(state: State): void {
    this.#state = state;
    if (this.address) writeState(this.#stateName, state);
  }

  #background(work: () => Promise<void>): void {
    const task = work()
      .catch((error) => {
        this.#failure ??= { error };
      })
      .finally(() => this.#tasks.delete(task));
    this.#tasks.add(task);
  }

  /** Divides files into logs, each with its live and rotated files, and the files that are sent just once. */
  #group(files: FoundFile[]): { logs: Map<string, FoundFile[]>; finished: FoundFile[] } {
    const { selection } = this;
    const present = new Set([...files.map(({ path }) => path), ...this.#logs.keys()]);
    const learnt = [...this.#logs].flatMap(([log, { follower }]) =>
      follower.namings.map((naming) => ({ log, naming })),
    );
    const logs = new Map<string, FoundFile[]>();
    const finished: FoundFile[] = [];
    const addTo = (log: string, ...own: FoundFile[]) => logs.set(log, [...(logs.get(log) ?? []), ...own]);
    for (const path of selection.paths.map((path) => resolve(path))) {
      if (!isCompressedName(path) && !possibleLogsOf(path).some((log) => selection.includes(log))) addTo(path);
    }
    for (const file of files) {
      const { path, modifiedMs } = file;
      const isSelected = selection.includes(path);
      // `*.log` does not match `access-DATE.log.gz`, which may have been written and compressed while nobody looked.
      const wasSelected = isDatedName(path) && selection.includes(withoutCompression(path));
      // A server may write straight to `access.log-DATE`, and then there is no `access.log`.
      const mayBeLive = (isSelected || wasSelected) && !/\.\d{1,3}(\.gz|\.zst)?$/.test(path);
      const log =
        possibleLogsOf(path).find(
          (log) => selection.includes(log) && (present.has(log) || selection.nameOf(log) || !mayBeLive),
        ) ??
        // Two files may each have been rotated to a name like the other's, and only one can be the log.
        learnt.find(({ log, naming }) => log.length < path.length && isNamedBy(path, naming))?.log;
      // Files named by date come in thousands, and an old one is not rotated, so it needs no follower.
      const isOld = isDatedName(path) && modifiedMs < Date.now() - this.#idleAfterMs && !selection.nameOf(path);
      if (log) addTo(log, file);
      if (isSelected && (log || isOld || isCompressedName(path))) finished.push(file);
      else if (isSelected) addTo(path, file);
      else if (wasSelected && !log) finished.push(file);
    }
    return { logs, finished };
  }

  #forgetAllBut(logs: Map<string, unknown>): void {
    for (const [path, { isRunning, follower }] of this.#logs) {
      if (isRunning || logs.has(path)) continue;
      this.#skippedBytes += follower.skippedBytes ?? 0;
      this.#logs.delete(path);
    }
  }

  #startIfChanged(sender: Sender, check: LogCheck, path: string, files: FoundFile[], options: FollowOptions): void {
    const signatures = files.map(({ signature }) => signature).join();
    const known = this.#logs.get(path);
    if (known && (known.isRunning || known.signatures === signatures)) return;
    const name = this.selection.nameOf(path);
    const idleAfterMs = name ? undefined : this.#idleAfterMs;
    const follower = known?.follower ?? new Follower(sender, name ?? path, { ...options, idleAfterMs });
    const log = Object.assign(known ?? { follower }, { isRunning: true, signatures }) as Log;
    this.#logs.set(path, log);
    this.#background(async () => {
      try {
        if (name || follower.hasBegun || (await holdsLog(check, files))) await follower.run();
      } catch (error) {
        // One file that cannot be read must not stop the others.
        if (error instanceof EdgetallyError || sender.options.signal.aborted) throw error;
        if (log.warning !== (error as Error).message) warn((error as Error).message);
        log.warning = (error as Error).message;
      }
      log.isRunning = false;
    });
  }

  async #sendFinished(sender: Sender, check: LogCheck, input: Input, isAtStart: boolean): Promise<boolean> {
    const isEarlier = !this.selection.includes(input.name) && this.#state?.earlier.includes(await fingerprintOf(input));
    if (isEarlier && !(await sender.checkpointOf(input))) return false;
    if (!this.selection.nameOf(input.name) && !(await check.passes(input))) return false;
    const checkpoint = await sender.checkpointFor(input, { fromStart: isAtStart && this.options.fromStart });
    if (isAtStart) this.#skippedBytes += checkpoint.knownBytes;
    return sender.sendRest(input, checkpoint).finally(checkpoint.close);
  }
}

/** Whether the newest of a log's files that is not empty is an access log. */
async function holdsLog(check: LogCheck, files: FoundFile[]): Promise<boolean> {
  const newest = files.findLast(({ sizeBytes }) => sizeBytes > 0);
  if (!newest) return false;
  return Input.using(newest.path, (input) => check.passes(input)).catch((error) =>
    Input.isMissing(error) ? false : Promise.reject(error),
  );
}
