/** The pages of a route whose reply has the cursor of the next. */
export async function* pages<Page extends { cursor: string | null }>(
  read: (cursor?: string) => Promise<Page>,
  first?: string,
) {
  for (let cursor: string | null | undefined = first; cursor !== null; ) {
    const page: Page = await read(cursor);
    yield page;
    ({ cursor } = page);
  }
}
