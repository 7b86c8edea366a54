/** A file that cannot be read. The message names the cause and the fix, and is written to follow a colon. */
export class TableError extends Error {
  override readonly name = "TableError";

  constructor(
    message: string,
    readonly status: 400 | 415 = 400,
  ) {
    super(message);
  }
}
