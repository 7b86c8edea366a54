export interface Sample {
  name: string;
  labels: Record<string, string>;
  value: number;
}

/** The samples of a Prometheus scrape. A line that is not one, or a series that comes twice, is an error. */
export function parseScrape(text: string): Sample[] {
  const seen = new Set<string>();
  return text
    .split("\n")
    .filter((line) => line !== "" && !line.startsWith("#"))
    .map((line) => {
      const [, series, name, labels = "", value] =
        /^((\w+)(?:\{((?:\w+="(?:[^"\\]|\\[\\"n])*",?)*)\})?) (\S+)$/s.exec(line) ?? [];
      if (!series || seen.has(series)) throw new Error(`Malformed or repeated: ${line}`);
      seen.add(series);
      const pairs = [...labels.matchAll(/(\w+)="((?:[^"\\]|\\.)*)"/gs)];
      const unescaped = pairs.map(([, label, text]) => [
        label,
        text.replace(/\\(.)/g, (_, next) => (next === "n" ? "\n" : next)),
      ]);
      return { name, labels: Object.fromEntries(unescaped), value: Number(value) };
    });
}

/** The samples called `edgetally_NAME` that have all of `labels`. */
export function select(samples: Sample[], name: string, labels = {}): Sample[] {
  const fits = (sample: Sample) => Object.entries(labels).every(([label, value]) => sample.labels[label] === value);
  return samples.filter((sample) => sample.name === `edgetally_${name}` && fits(sample));
}

export const sumOf = (samples: Sample[], name: string, labels = {}) =>
  select(samples, name, labels).reduce((sum, { value }) => sum + value, 0);
