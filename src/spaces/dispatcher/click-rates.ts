// What the clicks of an A/B test say.

/** The normal distribution has 95% of its weight within this many standard deviations. */
const Z = 1.959964;

/** The click rate, and Wilson's 95% interval for it, which holds for few clicks and for none. */
export function clickRateOf({ sends, clicks }: { sends: number; clicks: number }) {
  if (sends === 0) return { clickRate: null, low: 0, high: 1 };
  const centre = (clicks + Z ** 2 / 2) / (sends + Z ** 2);
  const margin = (Z / (sends + Z ** 2)) * Math.sqrt((clicks * (sends - clicks)) / sends + Z ** 2 / 4);
  return {
    clickRate: clicks / sends,
    low: clicks === 0 ? 0 : centre - margin,
    high: clicks === sends ? 1 : centre + margin,
  };
}

/** A message wins if its interval lies above that of every other. */
export function isWinner<Message extends { low: number; high: number }>(message: Message, all: Message[]): boolean {
  return all.length > 1 && all.every((other) => other === message || message.low > other.high);
}
