import fc from "fast-check";
import { expect, test } from "vitest";
import { readIdList, writeIdList } from "../../../src/spaces/tables/id-list.ts";
import { HEAD_LENGTH } from "../../../src/spaces/tables/layout.ts";

/** Each ID as "line:id". */
async function read(text: string | Uint8Array, idFormat = "device", pieceBytes = 1e6) {
  const bytes = typeof text === "string" ? new TextEncoder().encode(text) : text;
  async function* pieces() {
    for (let at = 0; at < bytes.length; at += pieceBytes) yield bytes.subarray(at, at + pieceBytes);
  }
  const batches = await Array.fromAsync(readIdList(pieces(), { idFormat }));
  return batches.flatMap(({ ids, lines }) => ids.map((id, at) => `${lines[at]}:${id}`));
}

test.each([
  ["a1\nb2\n", ["1:a1", "2:b2"]],
  ["\ufeffa1\r\n\r\n  b2 \t", ["1:a1", "3:b2"]],
  ["a1\rb2\r", ["1:a1", "2:b2"]],
  ['"a1";;\n;;\n\'b2,', ["1:a1", "3:b2"]],
  ["Lapsed users\n\nDevice ID\na1", ["4:a1"]],
  ["id\na1\nid\nb2", ["2:a1", "4:b2"]],
  ["id,offset,first_seen\na1,7,2027-01-02\n,,\nb2,8,\nid,offset,first_seen", ["2:a1", "4:b2"]],
  ['Report;\nnote;"user_id"\n"x;\ny";a1\n5" screen; b2\nnone', ["3:a1", "5:b2", "6:"]],
  ["a1,7\n1'000\nb2", ["1:a1,7", "2:1'000", "3:b2"]],
])("%j gives its IDs with their lines", async (text, ids) => {
  for (const pieceBytes of [1, 3, 1e6]) expect(await read(text, "device", pieceBytes)).toEqual(ids);
});

test("a quoted field, a line ending or a character may span the pieces of a long file", async () => {
  const rows = 90_000;
  const table = await read(`note,id\n${'"one\ntwo",x\n'.repeat(rows)}`, "device", 9973);
  expect(table.join()).toBe(Array.from({ length: rows }, (_, at) => `${2 + 2 * at}:x`).join());
  const list = await read("a\ufeffé\r\n".repeat(3 * rows), "text", 9973);
  expect(list.join()).toBe(Array.from({ length: 3 * rows }, (_, at) => `${1 + at}:a\ufeffé`).join());
});

test("a long note, or one that starts with a quotation, does not move the ID", async () => {
  const text = `"note, short",id\n"${"x,\n".repeat(10_000)}",a1\n"Big, big" sale,b2`;
  expect(await read(text)).toEqual(["2:a1", "10003:b2"]);
});

test("integers may end in .0, as a data frame writes them, and a pasted table may keep its fence", async () => {
  expect(await read("7.0\n7.5\n1,000", "offset")).toEqual(["1:7", "2:7.5", "3:1,000"]);
  expect(await read("```csv\nid,plan\n7.0,pro\n```\n", "offset")).toEqual(["3:7"]);
});

test("text IDs are taken as they are", async () => {
  expect(await read('id\n a,b \n"say ""x"""\né\n  \n', "text", 1)).toEqual(["2: a,b ", '3:say "x"', "4:é"]);
  expect(await read("id,offset\n'=x,1", "text")).toEqual(["2:=x"]);
  expect(await read('id,offset\n"a\rb",1\n"c\r\nd",2', "text")).toEqual(["2:a\rb", "4:c\r\nd"]);
});

test.each([
  ["name,id\nDoe, Ann,ann", "text", "line 2, the row has 3 cells"],
  ['{"ids": ["ann"]}', "text", "is JSON"],
  ['[\n  "ann"\n]', "text", "is JSON"],
  ["Title\nid\nann", "text", "line 2 may be a header"],
  ['id,note\na,"open\nb,c', "device", "on line 2, a quote"],
  ['id,note\na,"open\nb,plain\nc,"closed"', "device", "on line 2, a quote"],
  ['id,offset\na,1\n"EXPORT FAILED: this file is incomplete.\n', "text", "on line 3, a quote"],
  [new Uint8Array([0xff, 0xfe, 0x61, 0]), "text", "UTF-8"],
  [new Uint8Array([0x61, 0x0a, 0xe9, 0x0a]), "text", "UTF-8"],
  ["x".repeat(70_000), "device", "line 1 is longer"],
])("an unreadable file is refused with its cause (%#)", async (text, idFormat, cause) => {
  await expect(read(text, idFormat)).rejects.toThrow(cause);
});

const awkward = fc.constantFrom(
  "{",
  "id",
  "ID",
  "email",
  "|",
  ",",
  ";",
  '"',
  "'",
  "\\",
  "\n",
  "\r",
  " ",
  "\t",
  "\0",
  "\ufeff",
  "\ufffd",
  "é",
  "a",
);

test("whatever IDs are written are read back", async () => {
  const ids = fc.array(fc.string({ unit: awkward, minLength: 1, maxLength: 4 }), { maxLength: 14 });
  await fc.assert(
    fc.asyncProperty(ids, fc.integer({ min: 1, max: 30 }), async (all, pieceBytes) => {
      const found = await read(writeIdList(all, true), "text", pieceBytes);
      expect(found.map((each) => each.slice(each.indexOf(":") + 1))).toEqual(all);
    }),
    { numRuns: 500 },
  );
});

const outcome = (text, idFormat, pieceBytes) =>
  read(text, idFormat, pieceBytes).catch((error) => error.status ?? Promise.reject(error));
const anyText = fc.string({ unit: awkward, maxLength: 80, size: "max" });
const idFormats = fc.constantFrom("device", "text");

test("any short text is read or refused, the same when its characters are cut in half", async () => {
  await fc.assert(
    fc.asyncProperty(anyText, idFormats, async (text, idFormat) => {
      expect(await outcome(text, idFormat, 2)).toEqual(await outcome(text, idFormat, 1e6));
    }),
    { numRuns: 300 },
  );
});

// The pieces at the start of a file are joined before they are read, so only a cut beyond those reaches the reader.
test.each([
  ["table", "a,id\n", `${"x".repeat(5000)},y\n`],
  ["list", "id\n", `${"x".repeat(5000)}\n`],
])("any text at the end of a long %s is read or refused, the same wherever it is cut", async (_, header, row) => {
  const head = header + row.repeat(Math.ceil(HEAD_LENGTH / row.length));
  await fc.assert(
    fc.asyncProperty(anyText, idFormats, fc.nat(), async (end, idFormat, cut) => {
      const firstPiece = head.length + (cut % (end.length + 1));
      expect(await outcome(head + end, idFormat, firstPiece)).toEqual(await outcome(head + end, idFormat, 1e6));
    }),
    { numRuns: 100 },
  );
});
