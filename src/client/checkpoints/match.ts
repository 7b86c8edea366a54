// A log is known by its content, so it is still known once it has been renamed or compressed, or has grown.
import type { LogDigest } from "./log-digest.ts";

export const VERSION = 1;

export interface State {
  version: number;
  sentBytes: number;
  /** The SHA-256 of those bytes. */
  hash: string;
  /** The ends of parts that may have arrived. Cutting there again gives them the same keys. */
  cuts: number[];
  /** As `LogDigest` makes them. Release 0.2.0 wrote none. */
  marks?: string;
  /** Set when a new log starts like one that has ended, so that the service does not take its parts for retries. */
  keyPrefix?: string;
}

export interface Match {
  name: string;
  state: State;
  /** Whether all of the log was sent, or was under way as the start of a longer log. */
  isCovered: boolean;
  /** How much of the log needs no sending. */
  knownBytes: number;
}

export const furthestCut = ({ sentBytes, cuts }: State) => Math.max(sentBytes, ...cuts);
export const isShorterCopy = (match?: Match) =>
  Boolean(match?.isCovered && match.knownBytes < furthestCut(match.state));

/** Reads `pieces` once, and finds the longest log already sent of which they are a continuation or a shorter copy. */
export async function findMatch(
  pieces: AsyncIterable<Uint8Array>,
  candidates: Pick<Match, "name" | "state">[],
  digest: LogDigest,
  mayBeCopyOf = (_name: string) => true,
): Promise<Match | undefined> {
  const continued = new Map<string, State>();
  const hasPassed = (state: State) => furthestCut(state) < digest.length;

  function compare(): void {
    for (const { name, state } of candidates) {
      if (state.sentBytes === digest.length && state.hash === digest.hash) continued.set(name, state);
      if (digest.agreesWith(state.marks ?? "") || !continued.has(name)) continue;
      // It differs within the parts that were under way, so their cuts are not its own.
      if (state.sentBytes === 0) continued.delete(name);
      else continued.set(name, { ...state, cuts: [], marks: "" });
    }
    candidates = candidates.filter(({ state }) => digest.agreesWith(state.marks ?? "") && !hasPassed(state));
  }

  compare();
  let hasEnded = true;
  for await (let piece of pieces) {
    while (piece.length > 0) {
      const ahead = candidates.map(({ state }) => state.sentBytes - digest.length).filter((bytes) => bytes > 0);
      const length = Math.min(piece.length, ...ahead);
      digest.update(piece.subarray(0, length));
      piece = piece.subarray(length);
      compare();
    }
    hasEnded = candidates.length > 0;
    if (!hasEnded) break;
  }

  const [furthest] = [...continued].sort(([, a], [, b]) => b.sentBytes - a.sentBytes);
  if (furthest && hasEnded && furthest[1].sentBytes === digest.length) {
    const [name, state] = furthest;
    return {
      name,
      state: { ...state, marks: state.marks || digest.marks },
      isCovered: true,
      knownBytes: digest.length,
    };
  }
  const longer = candidates.find(
    ({ name, state }) =>
      state.marks &&
      digest.length < furthestCut(state) &&
      (digest.length < state.sentBytes || continued.has(name)) &&
      mayBeCopyOf(name),
  );
  if (longer) return { ...longer, isCovered: true, knownBytes: digest.length };
  return furthest && { name: furthest[0], state: furthest[1], isCovered: false, knownBytes: furthest[1].sentBytes };
}
