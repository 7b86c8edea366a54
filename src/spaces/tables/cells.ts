// What the cells of an ID table mean, as databases and spreadsheets spell them.

const PADDING = /^[\s"',;|]+|(?<![\s"',;|])[\s"',;|]+$/g;

export const cellAt = (cells: string[], index: number | undefined) =>
  index === undefined ? "" : (cells[index]?.trim() ?? "");
export const isBlank = (text: string) => text.trim() === "";
export const isMissing = (cell: string) => /^(|null|\\N)$/i.test(cell);
export const isNumber = (cell: string) => /^\d+$/.test(plainDigits(cell.trim()));

/** A quick test that a character is not padding. It passes every digit and ASCII letter. */
const isNotPadding = (code: number) => code >= 0x30 && code <= 0x7a && code !== 0x3b;

/** Whether the text starts and ends with something that is certainly not padding. */
export const isBare = (text: string) =>
  text !== "" && isNotPadding(text.charCodeAt(0)) && isNotPadding(text.charCodeAt(text.length - 1));

/** A device ID or an integer, without what spreadsheets and data frames put round it. */
export function bareId(text: string): string {
  return isBare(text) ? text : text.replace(PADDING, "");
}

/** The digits of a whole number that may have thousands separators or a zero fraction. Anything else comes back as it is. */
export function plainDigits(cell: string, delimiter?: string): string {
  if (/^\d+$/.test(cell)) return cell;
  // An exponent is read only where every digit is there: a spreadsheet writes 12345678 as 1.2E+07.
  const [, digit, decimals = "", exponent] = /^(\d)(?:[.,](\d+))?e\+?(\d\d?)$/i.exec(cell) ?? [];
  if (digit && decimals.length >= Number(exponent) && /^0*$/.test(decimals.slice(Number(exponent)))) {
    return digit + decimals.slice(0, Number(exponent));
  }
  const fraction = /^\+?(\d+(?:([., '\u00a0\u202f])\d{3}(?:\2\d{3})*)?)(?:[.,]00?)?$/.exec(cell);
  if (!fraction) return cell;
  // In 1.000 the dot may be a decimal mark, and so may the comma where semicolons part the cells.
  const mayBeDecimal = /^\d+[.,]\d{3}$/.test(cell) && fraction[2] === (delimiter === ";" ? "," : ".");
  return mayBeDecimal ? cell : fraction[1].replace(/\D/g, "");
}

/** How a spreadsheet labels the row of sums under a table. */
export const isTotalLabel = (cell: string) => /^((Grand )?Total|(GRAND )?TOTAL)$/.test(cell);

// A spreadsheet runs a cell that starts like this. A signed number is harmless, and phone numbers are common IDs.
const FORMULA = /^'*(?![+-]\d+$)[=+\-@\t\r]/;

/**
 * A text ID as a CSV cell. One that a spreadsheet would run gets a leading apostrophe, which `unescapeFormula` takes
 * off.
 */
export function toCell(id: string): string {
  if (isTotalLabel(id)) return `"${id}"`;
  return quoteCell(FORMULA.test(id) ? `'${id}` : id);
}

export function quoteCell(cell: string): string {
  return /[",;|\t\r\n]|^\s|\s$/.test(cell) ? `"${cell.replaceAll('"', '""')}"` : cell;
}

export function unescapeFormula(cell: string): string {
  return cell.startsWith("'") && FORMULA.test(cell) ? cell.slice(1) : cell;
}
