/** Writes one JSON line, which Workers Logs indexes by field. Never pass a secret or a user's log text. */
export function logFailure(event: string, error: unknown, fields: Record<string, string | number> = {}): void {
  const cause = error instanceof Error ? (error.stack ?? error.message) : String(error);
  console.error(JSON.stringify({ level: "error", event, ...fields, cause }));
}
