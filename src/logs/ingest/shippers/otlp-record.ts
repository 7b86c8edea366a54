import { MAX_RESOURCE_BYTES } from "../../../platform/limits/shippers.ts";

/** Values nested deeper are left out. */
export const MAX_VALUE_DEPTH = 8;

// The parts of OTLP's messages that are read, as its JSON encoding names them.
export interface AnyValue {
  stringValue?: string;
  boolValue?: boolean;
  intValue?: number | string;
  doubleValue?: number;
  arrayValue?: { values?: AnyValue[] };
  kvlistValue?: { values?: KeyValue[] };
}

export interface KeyValue {
  key?: string;
  value?: AnyValue;
}

export interface Resource {
  attributes?: KeyValue[];
}

export interface OtlpRecord extends Resource {
  timeUnixNano?: string | number;
  observedTimeUnixNano?: string | number;
  body?: AnyValue;
  traceId?: string;
  spanId?: string;
}

/** A resource or a record of a request, in order. Those of one `ResourceLogs` have the same group. */
export interface OtlpItem {
  isResource: boolean;
  group: number;
  /** Throws if the item is damaged. Left out if it is too long. */
  decode?: () => OtlpRecord;
}

function plain(value: AnyValue | undefined, depth: number): unknown {
  if (!value || depth > MAX_VALUE_DEPTH) return undefined;
  if (value.arrayValue) return (value.arrayValue.values ?? []).map((each) => plain(each, depth + 1));
  if (value.kvlistValue) return objectOf(value.kvlistValue.values, depth + 1);
  return value.stringValue ?? value.intValue ?? value.doubleValue ?? value.boolValue;
}

function objectOf(attributes: KeyValue[] | undefined, depth = 0, into: Record<string, unknown> = {}) {
  // Assigning that one name would set the object's prototype.
  for (const { key = "", value } of attributes ?? []) if (key !== "__proto__") into[key] = plain(value, depth);
  return into;
}

/** A resource's attributes, up to a limit in bytes, because every record's line repeats them. */
export function resourceOf({ attributes }: Resource): Record<string, unknown> {
  let room = MAX_RESOURCE_BYTES;
  const fitting = Object.entries(objectOf(attributes)).filter((entry) => {
    const { length } = JSON.stringify(entry);
    if (length > room) return false;
    room -= length;
    return true;
  });
  return Object.fromEntries(fitting);
}

const unlessZero = (given: string | number | undefined) => (/[^0]/.test(String(given ?? "")) ? given : undefined);

/** A record as one line of JSON: its attributes, and its body as further members or as a wrapped line. */
export function lineOf(record: OtlpRecord, resource: Record<string, unknown> | undefined): string {
  const line: Record<string, unknown> = {
    timestamp: unlessZero(record.timeUnixNano) ?? unlessZero(record.observedTimeUnixNano),
    traceId: unlessZero(record.traceId),
    spanId: unlessZero(record.spanId),
    resource,
  };
  objectOf(record.body?.kvlistValue?.values, 0, line);
  objectOf(record.attributes, 0, line);
  if (record.body?.stringValue) line.message = record.body.stringValue;
  return JSON.stringify(line);
}
