// A backup file is a series of pages. The service and the CLI both import this file, and what it writes is a stored format.
// A page is a line with the SHA-256 and the length of the rest, a line of JSON, and then its parts' bytes end to end.
import { Buffer } from "node:buffer";
import { digest } from "../digest.ts";

export type Part = [key: string, bytes: Uint8Array];

const CHECKSUM_LENGTH = 43;
const LENGTH_DIGITS = 10;
export const PREFIX_BYTES = CHECKSUM_LENGTH + LENGTH_DIGITS + 2;

export function encodePage(head: object, parts: Part[] = []): Uint8Array<ArrayBuffer> {
  const json = JSON.stringify({ ...head, parts: parts.map(([key, bytes]) => [key, bytes.length]) });
  const pieces = [Buffer.from(`${json}\n`), ...parts.map(([, bytes]) => bytes)];
  const length = pieces.reduce((sum, piece) => sum + piece.length, 0);
  const prefix = `${digest(...pieces)} ${String(length).padStart(LENGTH_DIGITS, "0")}\n`;
  return Buffer.concat([Buffer.from(prefix), ...pieces]);
}

/** The length of the whole page that starts with these bytes, if one does. */
export function pageLength(prefix: Uint8Array): number | undefined {
  const length = /^[\w-]{43} (\d{10})\n$/.exec(new TextDecoder().decode(prefix.subarray(0, PREFIX_BYTES)))?.[1];
  return length === undefined ? undefined : PREFIX_BYTES + Number(length);
}

/** Undefined if the page is damaged. The parts are views of `page`. */
export function decodePage<Head>(page: Uint8Array): { head: Head; parts: Part[] } | undefined {
  const checksum = new TextDecoder().decode(page.subarray(0, CHECKSUM_LENGTH));
  if (pageLength(page) !== page.length || digest(page.subarray(PREFIX_BYTES)) !== checksum) return undefined;
  let end = page.indexOf(0x0a, PREFIX_BYTES) + 1;
  const { parts, ...head } = JSON.parse(new TextDecoder().decode(page.subarray(PREFIX_BYTES, end)));
  const take = ([key, length]: [string, number]): Part => {
    end += length;
    return [key, new Uint8Array(page.buffer, page.byteOffset + end - length, length)];
  };
  return { head, parts: parts.map(take) };
}
