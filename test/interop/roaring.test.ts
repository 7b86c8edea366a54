import { execFileSync } from "node:child_process";
import { expect, test } from "vitest";
import { serviceForFile } from "../harness/hooks.ts";
import { makeSpace } from "../spaces/space-client.ts";

const service = serviceForFile();

const python = (code: string, input?: Uint8Array) =>
  execFileSync("python", ["-c", `import sys\nfrom pyroaring import BitMap, BitMap64\n${code}`], {
    input,
    maxBuffer: 1e8,
  });
const CLASSES = { 32: "BitMap", 64: "BitMap64" };
const readBack = (bytes: Uint8Array, width: number) =>
  JSON.parse(python(`print(list(${CLASSES[width]}.deserialize(sys.stdin.buffer.read())))`, bytes).toString());

const range = (from: number, to: number, step = 1) =>
  Array.from({ length: Math.ceil((to - from) / step) }, (_, at) => from + at * step);
/** Arrays, a full array, bitmaps and runs, in several rows and Ranges. */
const mixed = [
  ...range(0, 900, 9),
  ...range(65_536, 73_728, 2),
  ...range(2 ** 22, 2 ** 22 + 30_000, 3),
  ...range(2 ** 26 - 9000, 2 ** 26 + 9000),
  2 ** 32 - 1,
];

test.each([
  ["one run and a member past 2^32", 64, [...range(0, 40), 4294967299]],
  ["one run", 32, range(0, 40)],
  ["no runs", 32, [3, 70_000, 2 ** 31]],
  ["nothing", 32, []],
  ["nothing", 64, []],
  ["every kind of container", 32, mixed],
  ["every kind of container", 64, [...mixed, ...mixed.map((value) => value + 2 ** 32)]],
])("pyroaring and the service read each other's %s, in %i bits", async (_, width, values) => {
  const space = await makeSpace(service, { idFormat: "offset", capacity: 9e9 });
  await space.ok("PUT", "/sets/ours?allowEmpty=true", values.join("\n"));
  expect(readBack(await space.bytes(`/sets/ours?format=roaring${width}`), width)).toEqual(values);

  for (const optimise of ["", "b.run_optimize()"]) {
    const code = `b = ${CLASSES[width]}(map(int, sys.stdin.read().split()), optimize=False)\n${optimise}\nsys.stdout.buffer.write(b.serialize())`;
    await space.ok(
      "PUT",
      `/sets/theirs?format=roaring${width}&allowEmpty=true`,
      python(code, Buffer.from(values.join(" "))),
    );
    expect((await space.ok("GET", "/sets/theirs")).split("\n").slice(0, -1).map(Number)).toEqual(values);
  }
});
