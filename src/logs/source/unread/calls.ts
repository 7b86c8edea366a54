import { Buffer } from "node:buffer";
import { gunzipSync } from "node:zlib";
import type { Access } from "../../../platform/auth/access.ts";
import { gzip } from "../../../platform/http/compression.ts";
import { callObject } from "../../../platform/objects/call.ts";
import { NEWLINE } from "../../../structures/bytes/ascii.ts";
import type { Chunk } from "../../parse/chunks/chunker.ts";
import type { ParsedChunk } from "../../parse/parsed-chunk.ts";
import { unreadKeptMs } from "../settings.ts";

/** What a replay needs in order to treat the lines as their first attempt would have. */
export interface UnreadOrigin {
  /** The name under which the lines are counted, however often they are replayed. */
  name: string;
  /** The key of the chunk's idempotency record, if the lines are a whole chunk that may also be sent again. */
  key?: string;
  arrivedMs: number;
  /** The W3C `#Fields` header in force at the first line. */
  header?: string;
  domain?: string;
  /** The zone that the request gave, if it overrode the source's. */
  timeZone?: string;
  /** What the sender's token could write to. A replay can write to no more. */
  grant: Access["grant"];
}

interface ChunkLines {
  chunk: Chunk;
  linesBefore: number;
  read: ParsedChunk;
}

function* unreadLines({ chunk: { bytes }, linesBefore, read }: ChunkLines): Generator<Uint8Array> {
  const wanted = new Set([...read.unread.lines, ...read.unread.headers]);
  for (let start = 0, line = linesBefore + 1; start < read.length; line++) {
    const end = bytes.indexOf(NEWLINE, start) + 1;
    if (wanted.has(line)) yield bytes.subarray(start, end);
    start = end;
  }
}

/** Stores the lines of a chunk that could not be read, if the source keeps such lines. Returns how many are kept. */
export async function keepUnread(
  env: Env,
  source: string,
  origin: UnreadOrigin,
  lines: ChunkLines,
  wasUnread: boolean,
): Promise<number> {
  const { name, arrivedMs, grant } = origin;
  if (arrivedMs + (await unreadKeptMs(env, source)) <= Date.now()) return 0;
  const { unread, rejections } = lines.read;
  const head = JSON.stringify({ ...origin, grant: { scopes: [], domains: grant.domains, spaces: grant.spaces } });
  const packed = new Uint8Array(gzip(Buffer.concat([Buffer.from(`${head}\n`), ...unreadLines(lines)])));
  const { reason } = rejections.listed.find(({ line }) => line === unread.lines[0]) ?? rejections.listed[0];
  const causes = rejections.causes.all.filter(({ line }) => unread.lines.includes(line));
  const batch = { name, arrivedMs, lines: unread.lines.length, reason, causes, packed };
  return (await callObject(env.SOURCE, source, (stub) => stub.keepUnread(batch, wasUnread))) ? batch.lines : 0;
}

/** A kept batch, unless it has gone. */
export async function readUnread(env: Env, source: string, sequence: number) {
  const packed = await callObject(env.SOURCE, source, (stub) => stub.readUnread(sequence));
  if (!packed) return undefined;
  const bytes = gunzipSync(packed);
  const headEnd = bytes.indexOf(NEWLINE);
  const origin: UnreadOrigin = JSON.parse(bytes.toString("utf8", 0, headEnd));
  return { origin, text: bytes.subarray(headEnd + 1) };
}
