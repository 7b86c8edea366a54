// Which of a campaign's messages each recipient gets.
import { createHash } from "node:crypto";
import { mix } from "../../../structures/roaring/seeded-share.ts";

export interface WeightedMessage {
  id: string;
  weight: number;
}

/**
 * Each device's message, by weighted rendezvous hashing: every message draws a waiting time from the campaign's name,
 * its own ID and the offset, and the shortest wins. So the order of the messages does not matter, and a change to one
 * message moves devices only to or from that message. Changing this hash would move devices between messages.
 */
export function messagesByDevice(
  campaign: string,
  messages: readonly WeightedMessage[],
  offsets: Float64Array,
): string[] {
  const chosen = Array<string>(offsets.length).fill(messages[0].id);
  if (messages.length === 1) return chosen;
  const shortest = new Float64Array(offsets.length).fill(Number.POSITIVE_INFINITY);
  for (const { id, weight } of messages) {
    const seed = createHash("sha256").update(`${campaign}/${id}`).digest();
    const [lowSeed, highSeed] = [seed.readInt32BE(0), seed.readInt32BE(4)];
    for (let at = 0; at < offsets.length; at++) {
      const hash = mix(mix(offsets[at] ^ lowSeed) ^ (offsets[at] / 2 ** 32) ^ highSeed);
      const wait = -Math.log(((hash >>> 0) + 0.5) / 2 ** 32) / weight;
      if (wait >= shortest[at]) continue;
      shortest[at] = wait;
      chosen[at] = id;
    }
  }
  return chosen;
}

/** The messages of a reservation that release 0.2.0 stored, which go round its recipients in turn, by weight. */
export function messagesInTurn(messages: readonly WeightedMessage[], first: number, numbers: Float64Array): string[] {
  const turns = messages.flatMap(({ id, weight }) =>
    Array.from({ length: weight }, (_, turn) => ({ id, at: (turn + 0.5) / weight })),
  );
  turns.sort((a, b) => a.at - b.at);
  return Array.from(numbers, (number) => turns[(first + number) % turns.length].id);
}
