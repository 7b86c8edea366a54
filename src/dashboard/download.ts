/** Has the browser save some text as a file. A plain link could not send the token. */
export function saveCsv(name: string, parts: string[]): void {
  const href = URL.createObjectURL(new Blob(parts, { type: "text/csv" }));
  Object.assign(document.createElement("a"), { href, download: name }).click();
  URL.revokeObjectURL(href);
}
