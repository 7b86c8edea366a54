// Setting and reading device properties. range/properties.ts says how they are stored.
import { z } from "@hono/zod-openapi";
import { nameSchema } from "../../platform/http/schemas.ts";
import { MAX_PROPERTIES, MAX_PROPERTY_VALUE_LENGTH } from "../../platform/limits/audiences.ts";
import { dayNumber, dayOf } from "../calendar.ts";
import type { SpaceInfo } from "../directory.ts";
import { callRanges, readValues } from "../range/calls.ts";
import { RANGE_SPAN, type RangePart, splitByRange } from "../range/layout.ts";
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

interface WriteOptions {
  /** The day of each device's values, as `dayNumber` gives it. They then do not replace those of a later day. */
  days?: ArrayLike<number>;
  /** Otherwise the values replace any others, and belong to this day or to today. */
  day?: string;
  /** Sets `_other`, or leaves a property out, where the space has no room. */
  lenient?: boolean;
  receipt?: string;
}

function pairsOf({ offsets, positions }: RangePart, { indexes }: PropertyColumn, only: number, timing: Timing) {
  const { days, latest } = timing;
  const pairs = new Int32Array(2 * offsets.length);
  let filled = 0;
  for (let at = 0; at < offsets.length; at++) {
    const index = indexes ? indexes[positions[at]] : only;
    if (indexes && index === 0) continue;
    pairs[filled++] = offsets[at] & (RANGE_SPAN - 1);
    pairs[filled++] = settingOf(index, days ? Math.min(days[positions[at]], latest) : latest, !days);
  }
  return filled === pairs.length ? pairs : pairs.slice(0, filled);
}

interface Timing {
  days: ArrayLike<number> | undefined;
  /** No value belongs to a later day. One from a wrong clock would otherwise hold off the right ones. */
  latest: number;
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
  { days, day, lenient = false, receipt }: WriteOptions = {},
): Promise<boolean> {
  const parts = new Map(splitByRange(offsets).map((part) => [part.range, part]));
  if (columns.length === 0 || parts.size === 0) return true;
  const wanted = columns.map(({ name, values }) => ({ name, values }));
  const opened = await callSpace(env, space, (stub) => stub.openProperties(wanted, lenient));
  const today = dayOf(Date.now(), space.timeZone);
  const timing = { days, latest: dayNumber(day !== undefined && day < today ? day : today) };
  const atOnce = Math.ceil(CELLS_AT_ONCE / offsets.length);
  for (let first = 0; first < columns.length; first += atOnce) {
    const writesFor = (part: RangePart) =>
      columns.slice(first, first + atOnce).flatMap((column, at): PropertyWrite | [] => {
        const { generation, values } = opened[first + at];
        const pairs = pairsOf(part, column, values.length, timing);
        return generation === undefined || pairs.length === 0 ? [] : { generation, values, pairs };
      });
    await callRanges(env, space, parts.keys(), (stub, range) =>
      stub.writeProperties(writesFor(parts.get(range) as RangePart), receipt && `${receipt}.${first}`),
    );
  }
  return opened.every(({ generation }) => generation !== undefined);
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

/** Each property, with every value that it has been given. */
export const listProperties = (env: Env, space: SpaceInfo): Promise<PropertyValues[]> =>
  callSpace(env, space, (stub) => stub.listProperties());

/** Each device's value. If there is no such property, none has one. */
export async function readProperty(env: Env, space: SpaceInfo, name: string, offsets: Float64Array) {
  const generation = (await callSpace(env, space, (stub) => stub.viewCatalogue())).properties.get(name);
  if (generation === undefined) return Array<string | null>(offsets.length).fill(null);
  return readValues(env, space, generation, offsets);
}
