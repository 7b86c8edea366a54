/** A body as it might arrive, `size` bytes at a time. */
export async function* inPieces(body: string | Uint8Array, size: number) {
  const bytes = Buffer.from(body);
  for (let start = 0; start < bytes.length; start += size) yield bytes.subarray(start, start + size);
}
