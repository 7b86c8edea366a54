// A pattern or a directory also matches files that are no access logs, such as `error.log`.
import { EdgetallyError } from "../../client/index.ts";
import { isAllBad } from "../../client/logs.ts";
import { canCut, NEWLINE } from "../../client/parts.ts";
import { adviceIfUnreadable } from "../../platform/signatures.ts";
import { KB } from "../../platform/units.ts";
import type { Input } from "../files/input.ts";
import { hashOf } from "../files/state-files.ts";
import { warn } from "../output.ts";
import { FINISHED_AFTER_MS, type Sender } from "./sender.ts";

const SAMPLE_BYTES = 64 * KB;

/** Tells logs from other files by a dry run of their first lines. */
export class LogCheck {
  /** By file name, the hash of the sample that was last refused. */
  readonly #refused = new Map<string, string>();

  constructor(private readonly sender: Sender) {}

  get hasRefused(): boolean {
    return this.#refused.size > 0;
  }

  async passes(input: Input): Promise<boolean> {
    const head = await input.head(SAMPLE_BYTES);
    // The start of a JSON document cannot be read alone.
    if (head.length === SAMPLE_BYTES && !canCut(head) && !adviceIfUnreadable(head)) return true;
    const hasLine = head.includes(NEWLINE);
    const sample = hasLine && canCut(head) ? head.subarray(0, head.lastIndexOf(NEWLINE) + 1) : head;
    if (this.#refused.get(input.name) === hashOf(sample)) return false;
    const { query, signal } = this.sender.options;
    try {
      const { accepted, dropped } = await this.sender.client.sendLog(sample, { ...query, dryRun: true, signal });
      return accepted + dropped > 0;
    } catch (error) {
      if (!isAllBad(error) && !(error instanceof EdgetallyError && error.status === 415)) throw error;
      // Its first line may be half written.
      if (!hasLine && !head.includes(0) && (await input.hasGrownWithin(FINISHED_AFTER_MS))) return false;
      if (!this.#refused.has(input.name)) warn(`${input.name} is left alone. ${error.message}`);
      this.#refused.set(input.name, hashOf(sample));
      return false;
    }
  }
}
