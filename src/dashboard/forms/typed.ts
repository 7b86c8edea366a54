// Reads what was typed into a field.
import { useEffect, useState } from "preact/hooks";

const PAUSE_MS = 300;

/** `text` as it was when typing last paused. */
export function useSettled(text: string, pauseMs = PAUSE_MS): string {
  const [settled, setSettled] = useState(text);
  useEffect(() => {
    const timer = setTimeout(() => setSettled(text), pauseMs);
    return () => clearTimeout(timer);
  }, [text]);
  return settled;
}

export const readList = (text: string) => text.split(/[\s,]+/).filter(Boolean);

export function readJson(label: string, text: string): unknown {
  try {
    return JSON.parse(text);
  } catch (error) {
    throw new Error(`${label} is not valid JSON: ${(error as Error).message}`);
  }
}

/** An empty field is an empty object. */
export function readObject(label: string, text: string): Record<string, unknown> {
  const value = readJson(label, text.trim() || "{}");
  if (value?.constructor !== Object) throw new Error(`${label} must be one JSON object, in braces.`);
  return value as Record<string, unknown>;
}

export const writeObject = (value: object) => JSON.stringify(value, null, 2).replace(/^\{\}$/, "");
