import { EdgetallyError, type Transport, unreachable } from "./transport.ts";

/** The length of the whole rows that `text` starts with. A line end inside quotes does not end a row. */
function wholeRows(text: string): number {
  let length = 0;
  let offset = 0;
  for (const [index, run] of text.split('"').entries()) {
    const newline = index % 2 === 0 ? run.lastIndexOf("\n") : -1;
    if (newline >= 0) length = offset + newline + 1;
    offset += run.length + 1;
  }
  return length;
}

export async function* exportIds(client: Transport, space: string, wantsFull?: boolean): AsyncGenerator<string> {
  let full = wantsFull;
  let from = 0;
  let hasHeader = false;
  async function* download(): AsyncGenerator<string> {
    const response = await client.call("GET /v1/spaces/{space}/ids/export", {
      params: { space },
      query: { from, full },
    });
    const reader = (response.body as ReadableStream).pipeThrough(new TextDecoderStream()).getReader();
    const read = () => reader.read().catch((error) => Promise.reject(unreachable(client.url, error)));
    let rest = "";
    let repeatsHeader = hasHeader;
    try {
      for (let next = await read(); !next.done; next = await read()) {
        rest += next.value;
        const length = wholeRows(rest);
        if (length === 0) continue;
        // A resumed download must have the columns that the first had.
        full ??= rest.startsWith("id,offset,first_seen,");
        const rows = rest.slice(repeatsHeader ? rest.indexOf("\n") + 1 : 0, length);
        rest = rest.slice(length);
        [hasHeader, repeatsHeader] = [true, false];
        // Rows without an offset are repeated after a break. An import accepts repeated rows.
        const lastOffset = (full ? /,(\d+),[\d-]*,[a-z_ ]*\n$/ : /,(\d+),[\d-]*\n$/).exec(rows.slice(-80))?.[1];
        if (lastOffset) from = Number(lastOffset) + 1;
        if (rows) yield rows;
      }
    } finally {
      await reader.cancel().catch(() => {});
    }
    // The service ends an export that fails with a quote that it never closes.
    if (rest !== "") throw new EdgetallyError("The export broke off.", 503);
  }

  let rows: AsyncGenerator<string> | undefined;
  const nextRows = () => {
    rows ??= download();
    return rows.next().catch((error) => {
      rows = undefined;
      throw error;
    });
  };
  try {
    for (let next = await nextRows(); !next.done; next = await client.retrying(nextRows)) yield next.value;
  } finally {
    await rows?.return(undefined);
  }
}
