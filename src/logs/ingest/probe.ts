const MAX_PROBE_BYTES = 100;
/** What Logpush sends to check a destination, in both forms that it is known to take, and an empty OTLP request. */
const PROBE = /^\s*\{\s*("content"\s*:\s*"tests?"\s*(,\s*"filename"\s*:\s*"test\.txt"\s*)?)?\}\s*$/;

/** The body, or nothing if it is only a shipper's probe. */
export async function* withoutProbe(body: AsyncGenerator<Uint8Array>): AsyncGenerator<Uint8Array> {
  let isFirst = true;
  for await (const piece of body) {
    const isProbe = isFirst && piece.length <= MAX_PROBE_BYTES && PROBE.test(new TextDecoder().decode(piece));
    isFirst = false;
    if (!isProbe) yield piece;
  }
}
