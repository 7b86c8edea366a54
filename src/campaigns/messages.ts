export interface WeightedMessage {
  id: string;
  weight: number;
}

/** Message IDs in an order that, repeated, gives every run of recipients each message in proportion to its weight. */
export function messageCycle(messages: readonly WeightedMessage[]): string[] {
  const turns = messages.flatMap(({ id, weight }) =>
    Array.from({ length: weight }, (_, turn) => ({ id, at: (turn + 0.5) / weight })),
  );
  return turns.sort((a, b) => a.at - b.at).map(({ id }) => id);
}
