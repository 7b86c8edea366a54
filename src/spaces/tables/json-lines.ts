// NDJSON as a table: each line is a row, and each key a column.

/** Objects that are nested deeper than this are passed over, as lists are. */
const MAX_DEPTH = 3;
/** Analytics services nest a row's own columns under this key. */
const WRAPPER = "properties";

const isObject = (value: unknown): value is Record<string, unknown> =>
  typeof value === "object" && value !== null && !Array.isArray(value);

/** `value` is undefined for a list, which no cell can hold. */
type Visit = (name: string, value: string | number | boolean | undefined) => void;

function visitMembers(object: Record<string, unknown>, prefix: string, depth: number, visit: Visit): void {
  for (const key in object) {
    const value = object[key];
    if (value === null) continue;
    if (typeof value !== "object") visit(prefix + key, value as string | number | boolean);
    else if (!isObject(value) || depth === MAX_DEPTH) visit(prefix + key, undefined);
    else if (depth > 1 || key !== WRAPPER) visitMembers(value, `${prefix}${key}.`, depth + 1, visit);
    else {
      const unwrap: Visit = (name, inner) => visit(Object.hasOwn(object, name) ? `${WRAPPER}.${name}` : name, inner);
      visitMembers(value, "", depth + 1, unwrap);
    }
  }
}

/** Visits a line's values, with dots in the names of nested ones. Returns false if the line is not a JSON object. */
export function readJsonLine(line: string, visit: Visit): boolean {
  let parsed: unknown;
  try {
    parsed = JSON.parse(line);
  } catch {
    return false;
  }
  if (!isObject(parsed)) return false;
  visitMembers(parsed, "", 1, visit);
  return true;
}
