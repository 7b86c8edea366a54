import { splitPattern } from "../../readers/layout.ts";

/** Where a JSON format puts its variables. */
export interface JsonKeys {
  /** The key, with dots for nesting, whose whole value each variable is. */
  keys: Map<string, string>;
  /** The keys of variables that are only a part of a value. */
  mixed: Map<string, string>;
}

const STRING_OR_VARIABLE = /"(?:[^"\\]|\\.)*"?|\$\{\w+\}/g;

/** Undefined unless the pattern is a JSON object. Such lines are read by key, since shippers reorder and add members. */
export function jsonKeysOf(pattern: string): JsonKeys | undefined {
  if (!pattern.startsWith("{")) return undefined;
  let document: object;
  try {
    document = JSON.parse(pattern.replace(STRING_OR_VARIABLE, (text) => (text[0] === "$" ? `"${text}"` : text)));
  } catch {
    return undefined;
  }
  const places: JsonKeys = { keys: new Map(), mixed: new Map() };
  const pending = Object.entries(document);
  for (const [key, value] of pending) {
    if (typeof value === "string") {
      const { names, literals } = splitPattern(value);
      // Times are read with or without their brackets.
      const isWhole =
        names.length === 1 && literals.join("") === (names[0].startsWith("time") && literals[0] ? "[]" : "");
      const found = isWhole ? places.keys : places.mixed;
      for (const name of names) if (!found.has(name)) found.set(name, key);
    } else if (Array.isArray(value)) {
      pending.push([key, value[0]]);
    } else {
      for (const [inner, member] of Object.entries(value ?? {})) pending.push([`${key}.${inner}`, member]);
    }
  }
  return places;
}
