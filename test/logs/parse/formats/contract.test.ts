import { describe, expect, test } from "vitest";
import { FORMATS } from "../../../../src/logs/parse/formats/built-in.ts";
import { seededRandom } from "../../../harness/random.ts";
import { readLog } from "../read.ts";
import { PREFIXES, SAMPLES } from "./samples.ts";

test("every format has a sample", () => {
  expect(SAMPLES.map(({ format }) => format)).toEqual(expect.arrayContaining(FORMATS.map(({ name }) => name)));
});

test("formats may change from line to line", async () => {
  const { records } = await readLog([...SAMPLES, ...SAMPLES].map(({ header = "", line }) => header + line).join("\n"));
  expect(records).toEqual([...SAMPLES, ...SAMPLES].map(({ record }) => record));
});

test("formats and prefixes may come in any order", async () => {
  const random = seededRandom(1);
  const pick = (list) => list[Math.floor(random() * list.length)];
  const headerless = SAMPLES.filter(({ header }) => !header);
  const samples = Array.from({ length: 5000 }, () => pick(headerless));
  // A line often has the format or the prefix of the one before, which is what the parser tries first.
  const repeated = samples.flatMap((sample) => [sample, sample]);
  let prefix = "";
  const lines = repeated.map(({ line }) => {
    if (random() < 0.5) prefix = random() < 0.3 ? "" : pick(Object.values(PREFIXES));
    return prefix + line;
  });
  expect((await readLog(`\n#\n${lines.join("\n")}`)).records).toEqual(repeated.map(({ record }) => record));
});

describe.each(SAMPLES)("$format", ({ format, header = "", line, record }) => {
  const headerLines = header.split("\n").length - 1;
  // A connection has no path.
  const field = record.path ? "path" : "upstream";

  test("is recognised, and reads the same when named", async () => {
    for (const settings of [{}, { format }]) {
      const read = await readLog(`${header}${line}\n${line}\n`, settings);
      expect([read.format, read.records, read.errors]).toEqual([format, [record, record], []]);
    }
  });

  test("reads the same with a BOM, CRLF, blank lines, no final newline, and a byte at a time", async () => {
    const body = `\ufeff${header}${line}\n\n  \n${line}`.replaceAll("\n", "\r\n");
    const { records, errors } = await readLog(body, {}, 1);
    expect([records, errors]).toEqual([[record, record], []]);
  });

  test("reads the same with carriage returns alone for line ends", async () => {
    expect((await readLog(`${header}${line}\n${line}\n`.replaceAll("\n", "\r"))).records).toEqual([record, record]);
  });

  test("repairs bytes that are not UTF-8", async () => {
    const body = Buffer.from(header + line.replace(record[field], "/a/\xff"), "latin1");
    expect((await readLog(body)).records).toEqual([{ ...record, [field]: "/a/\ufffd" }]);
  });

  test("reports a bad line by number, and keeps the rest", async () => {
    const { records, errors } = await readLog(`Access log\n${header}${line}\n${line.slice(0, 30)}\n${line}\n`);
    expect(records).toEqual([record, record]);
    expect(errors.map(({ line }) => line)).toEqual([1, headerLines + 3]);
  });

  test("reads the same in terminal colours", async () => {
    expect((await readLog(`${header}\x1b[1;32m\x1b[K${line}\x1b[m\r\n`)).records).toEqual([record]);
  });

  test("reads the same behind each prefix, whether it is recognised or named", async () => {
    for (const [name, prefix] of Object.entries(PREFIXES)) {
      const body = `${header}${line}\n${line}`.replace(/^/gm, prefix);
      for (const settings of [{}, { format }]) {
        const { records, errors } = await readLog(body, settings);
        expect([records, errors], name).toEqual([[record, record], []]);
      }
    }
  });

  test.skipIf(record.status === 0)("names a status that is not one", async () => {
    const { records, errors } = await readLog(header + line.replace("404", "4040"));
    expect([records, errors]).toEqual([[], [{ line: headerLines + 1, reason: expect.stringContaining('"4040"') }]]);
  });

  test("reads the same inside a shipper's wrapper", async () => {
    const wrapped = (header + line).split("\n").map((message) => JSON.stringify({ host: "shipper", message }));
    expect((await readLog(wrapped.join("\n"))).records).toEqual([record]);
  });

  test("survives damage, which spoils no other line and lets no query through", async () => {
    const random = seededRandom(line.length);
    const damage = '"\\{}[],: \t\r\0%-\xff|/#\x1b';
    const damaged = Array.from({ length: 800 }, () => {
      const [at, cut] = [Math.floor(random() * line.length), Math.floor(random() ** 4 * 200)];
      return line.slice(0, at) + damage[Math.floor(random() * damage.length)] + line.slice(at + cut);
    });
    const marker = line.replace(record[field], "/marker");
    const { records } = await readLog(Buffer.from(`${header}${marker}\n${damaged.join(`\n${marker}\n`)}`, "latin1"));
    const markers = records.filter((each) => each[field] === "/marker").map((each) => JSON.stringify(each));
    expect(markers).toHaveLength(damaged.length);
    expect([...new Set(markers)].map((each) => JSON.parse(each))).toEqual([{ ...record, [field]: "/marker" }]);
    expect(records.filter(({ path, referer }) => `${path}${referer}`.includes("?"))).toEqual([]);
  });
});
