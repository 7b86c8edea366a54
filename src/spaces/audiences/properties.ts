// Setting and reading device properties. range/properties.ts says how they are stored.
import { z } from "@hono/zod-openapi";
import { nameSchema } from "../../platform/http/schemas.ts";
import { MAX_PROPERTIES, MAX_PROPERTY_VALUE_LENGTH } from "../../platform/limits/audiences.ts";
import { DAY_MS } from "../../platform/units.ts";
import { dayNumber, dayOf } from "../calendar.ts";
import type { SpaceInfo } from "../directory.ts";
import { callRanges } from "../range/calls.ts";
import { RANGE_SPAN, splitByRange } from "../range/layout.ts";
import { type PropertyWrite, settingOf } from "../range/properties.ts";
import { callSpace } from "../space/calls.ts";
import type { PropertyValues } from "../space/catalogue.ts";

/** Devices times properties that go to the Ranges at once, at 8 bytes each. */
const CELLS_AT_ONCE = 400_000;

export type GivenValue = string | number | boolean | null;

export const valueSchema = z.union(
  [z.string().max(MAX_PROPERTY_VALUE_LENGTH), z.number(), z.boolean(), z.null()],
  `use text of up to ${MAX_PROPERTY_VALUE_LENGTH} characters, a number, true, false or null`,
);

/** Values are text, so that 3 in JSON and 3 in a table are one value. Empty text is no value. */
export const textOf = (value: GivenValue) => (value === null || value === "" ? null : String(value));

export const byProperty = <Value extends z.ZodType>(value: Value) =>
  z
    .record(nameSchema, value, {
      error: ({ code }) =>
        code === "invalid_key"
          ? "name a property with 1 to 64 letters, digits, dots, dashes and underscores"
          : 'use an object such as {"platform": "ios"}',
    })
    .refine((all) => Object.keys(all).length <= MAX_PROPERTIES, `use at most ${MAX_PROPERTIES} properties`);

export const propertiesSchema = byProperty(valueSchema).describe("Each device gets these values. null removes one");

/** One property's values for a list of devices. */
export interface PropertyColumn extends PropertyValues {
  /** For each device, 1 more than the index of its value, or 0 to leave it as it is. Without it, all get the first or none. */
  indexes?: ArrayLike<number>;
}

/** When each device had its values: its day in the space, as `dayNumber` gives it, and its time. */
interface Times {
  days: Int32Array;
  timesMs: Float64Array;
}

interface WriteOptions {
  /** With these, a value does not replace that of a later day, nor a later one in this list. */
  timed?: Times;
  /** Otherwise the values replace any others, and belong to this day or to today. */
  day?: string;
  /** Sets `_other`, or leaves a property out, where the space has no room. */
  lenient?: boolean;
  receipt?: string;
}

/** Puts the positions of each day in the order of their times. Between days the order does not matter. */
function inOrderOfTime(positions: number[], { days, timesMs }: Times): number[] {
  if (positions.every((position, at) => at === 0 || timesMs[positions[at - 1]] <= timesMs[position])) return positions;
  // A typed array sorts many times faster without a comparator, so each key packs a time of day and a position.
  const keys = new Float64Array(positions.length);
  for (let at = 0; at < keys.length; at++) {
    const position = positions[at];
    keys[at] = Math.floor(timesMs[position] - (days[position] - 1) * DAY_MS) * days.length + position;
  }
  keys.sort();
  return positions.map((_, at) => keys[at] - Math.floor(keys[at] / days.length) * days.length);
}

/** The indexes of the values that some device with an offset has. The others must not use up the property's room. */
function usedIndexes({ values, indexes }: PropertyColumn, offsets: Float64Array): number[] {
  if (!indexes) return [...values.keys()];
  const isUsed = new Uint8Array(values.length + 1);
  for (let at = 0; at < offsets.length; at++) if (offsets[at] >= 0) isUsed[indexes[at]] = 1;
  return [...values.keys()].filter((index) => isUsed[index + 1]);
}

/** A column that the Space has made room for. */
interface OpenColumn {
  generation: number;
  values: string[];
  indexes: ArrayLike<number> | undefined;
  /** From what `indexes` has to 1 more than an index in `values`. */
  renumbered: Int32Array;
}

async function openColumns(env: Env, space: SpaceInfo, offsets: Float64Array, all: PropertyColumn[], lenient: boolean) {
  const used = all.map((column) => usedIndexes(column, offsets));
  const wanted = all.map(({ name, values }, at) => ({ name, values: used[at].map((index) => values[index]) }));
  // A column in which no device has a value makes no property.
  const needed = [...all.keys()].filter((at) => !all[at].indexes || used[at].length > 0);
  const asked = needed.map((at) => wanted[at]);
  const replies = asked.length > 0 ? await callSpace(env, space, (stub) => stub.openProperties(asked, lenient)) : [];
  const opened = replies.flatMap(({ generation, values }, place): OpenColumn | [] => {
    if (generation === undefined) return [];
    const at = needed[place];
    const numbers = new Map(Array.from(new Set(values), (value, index) => [value, index + 1]));
    const renumbered = new Int32Array(all[at].values.length + 1);
    for (const [index, value] of values.entries()) renumbered[used[at][index] + 1] = numbers.get(value) as number;
    return { generation, values: [...numbers.keys()], indexes: all[at].indexes, renumbered };
  });
  return { opened, isWhole: opened.length === needed.length };
}

/** Days are capped at `latest`, or a value that a wrong clock dated in the future would block every correct one. */
function pairsOf(column: OpenColumn, offsets: Float64Array, positions: number[], latest: number, days?: Int32Array) {
  const { values, indexes, renumbered } = column;
  const pairs = new Int32Array(2 * positions.length);
  let filled = 0;
  for (let at = 0; at < positions.length; at++) {
    const position = positions[at];
    const index = indexes ? renumbered[indexes[position]] : values.length;
    if (indexes && index === 0) continue;
    pairs[filled++] = offsets[position] & (RANGE_SPAN - 1);
    pairs[filled++] = settingOf(index, days ? Math.min(days[position], latest) : latest, !days);
  }
  return filled === pairs.length ? pairs : pairs.slice(0, filled);
}

/**
 * Gives devices their values, in order. It throws 422 and sets nothing if the space has no room for a property or a value.
 * Returns whether every property was set.
 */
export async function writeProperties(
  env: Env,
  space: SpaceInfo,
  offsets: Float64Array,
  columns: PropertyColumn[],
  { timed, day, lenient = false, receipt }: WriteOptions = {},
): Promise<boolean> {
  const parts = columns.length > 0 ? splitByRange(offsets) : [];
  if (parts.length === 0) return true;
  const byRange = new Map(
    parts.map(({ range, positions }) => [range, timed ? inOrderOfTime(positions, timed) : positions]),
  );
  const { opened, isWhole } = await openColumns(env, space, offsets, columns, lenient);
  const today = dayOf(Date.now(), space.timeZone);
  const latest = dayNumber(day !== undefined && day < today ? day : today);
  const atOnce = Math.ceil(CELLS_AT_ONCE / offsets.length);
  for (let first = 0; first < opened.length; first += atOnce) {
    const writesFor = (positions: number[]) =>
      opened.slice(first, first + atOnce).flatMap((column): PropertyWrite | [] => {
        const pairs = pairsOf(column, offsets, positions, latest, timed?.days);
        return pairs.length > 0 ? { generation: column.generation, values: column.values, pairs } : [];
      });
    await callRanges(env, space, byRange.keys(), (stub, range) =>
      stub.writeProperties(writesFor(byRange.get(range) as number[]), receipt && `${receipt}.${first}`),
    );
  }
  return isWhole;
}

/** Gives all the devices the same values. It does not mark them active. */
export async function setProperties(
  env: Env,
  space: SpaceInfo,
  offsets: Float64Array,
  properties: Record<string, GivenValue>,
  options: Pick<WriteOptions, "day" | "receipt"> = {},
): Promise<void> {
  const columns = Object.entries(properties).map(([name, value]) => ({ name, values: [textOf(value) ?? []].flat() }));
  await writeProperties(env, space, offsets, columns, options);
}

/** Every value that a property has been given. */
export const propertyValues = (env: Env, space: SpaceInfo, name: string): Promise<string[]> =>
  callSpace(env, space, (stub) => stub.propertyValues(name));
