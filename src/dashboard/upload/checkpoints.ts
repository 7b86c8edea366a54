// The checkpoints of the logs that this browser has sent. They hold hashes, and nothing of the lines.
import { sha256 } from "@noble/hashes/sha2.js";
import { bytesToHex, utf8ToBytes } from "@noble/hashes/utils.js";
import { firstRecordOf } from "../../client/checkpoints/first-record.ts";
import { LogDigest, type Sha256 } from "../../client/checkpoints/log-digest.ts";
import { findMatch, furthestCut, isShorterCopy, type State, VERSION } from "../../client/checkpoints/match.ts";
import { Progress } from "../../client/checkpoints/progress.ts";
import { randomId } from "../../client/random-id.ts";
import type { LogContent } from "./content.ts";

const STORAGE_KEY = "edgetally.sent";
/** A checkpoint takes up to about 25 KB, and a browser stores 5 MB. */
const KEPT = 100;

interface Stored {
  name: string;
  /** A hash of the destination and the log's first record. */
  opening: string;
  /** The answer to the question for a domain, if that was asked. An empty one chose none. */
  domain?: string;
  state: State;
}

const readAll = (): Stored[] => JSON.parse(localStorage.getItem(STORAGE_KEY) ?? "[]");

function write(stored: Stored): void {
  const others = readAll().filter(({ name }) => name !== stored.name);
  localStorage.setItem(STORAGE_KEY, JSON.stringify([stored, ...others].slice(0, KEPT)));
}

const ENCODINGS = { hex: bytesToHex, base64: (bytes: Uint8Array) => btoa(String.fromCharCode(...bytes)) };

function newDigest(): LogDigest {
  const running = sha256.create();
  const hash: Sha256 = {
    update(bytes) {
      running.update(bytes);
      return hash;
    },
    copy: () => ({ digest: (encoding) => ENCODINGS[encoding](running.clone().digest()) }),
  };
  return new LogDigest(hash);
}

export interface Checkpoint {
  progress: Progress;
  /** It is stored with the progress, because a part that was under way counts once only if it has the same domain again. */
  domain?: string;
}

/** Finds the log's checkpoint, or starts one. Each `destination` has its own. */
export async function openCheckpoint(log: LogContent, destination: string, fromStart?: boolean): Promise<Checkpoint> {
  const first = await firstRecordOf(log.pieces());
  if (!first) return { progress: new Progress(newDigest) };
  const [whole, short] = [first.whole, first.short].map((text) => bytesToHex(sha256(utf8ToBytes(destination + text))));
  const candidates = readAll().filter(
    ({ opening, state }) => state.version === VERSION && [whole, short].includes(opening),
  );
  const storedAs = (name?: string) => candidates.find((each) => each.name === name);
  const mayBeCopyOf = (name: string) => first.isSettled || storedAs(name)?.opening === whole;
  const found = await findMatch(log.pieces(), candidates, newDigest(), mayBeCopyOf);
  // Only a file of lines can go on from where a shorter one ended.
  const match = !fromStart && (log.hasLines || found?.isCovered) ? found : undefined;
  // Sending a shorter copy again must not undo the progress of the whole.
  const name = found && !isShorterCopy(found) ? found.name : randomId();
  const opening = first.isSettled ? whole : short;
  const checkpoint: Checkpoint = {
    progress: new Progress(newDigest, match, (state) => write({ name, opening, domain: checkpoint.domain, state })),
    domain: match && furthestCut(match.state) > 0 ? storedAs(match.name)?.domain : undefined,
  };
  return checkpoint;
}
