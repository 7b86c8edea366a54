// The table that `activity/import` takes: an ID, a time, perhaps an event, and properties in the other columns.
import { MAX_PROPERTIES } from "../../platform/limits/audiences.ts";
import { isDate } from "./dates.ts";
import { type Column, isIgnored, type Layout, listed, namesIn, simplified, type TableOptions } from "./layout.ts";
import { TableError } from "./table-error.ts";

const TIME_NAME = /^(event|activity)?(time|timestamp|ts|date|day|datetime|dt)$|^(occurred|created|event)at$/;
const EVENT_NAME = /^event(name|type)?$/;
const NAME = /^[A-Za-z0-9][\w.-]{0,63}$/;
const ID_OWNERS =
  "account|advertising|anonymous|client|contact|customer|device|distinct|external|install|installation|member|person|player|pseudo|session|subscriber|user|visitor";
const OTHER_IDENTIFIERS =
  "(e ?mails?|ip)( ?address)?|phone( ?number)?|idfa|idfv|gaid|adid|(first|last|full|user) ?name";
/** Matches what `wordsOf` gives for a column whose values each name one person or device. */
const PERSONAL_NAME = RegExp(String.raw`((^|\b(${ID_OWNERS}) ?)(uu)?ids?|\b(${OTHER_IDENTIFIERS}))$`);
export const NAME_ADVICE = "use 1 to 64 letters, digits, spaces, dots, dashes and underscores";

export interface EventTableOptions {
  column?: string;
  timeColumn?: string;
  eventColumn?: string;
  /** Columns, separated by commas. */
  ignore?: string;
  properties?: string;
}

/** The name of an event or a property for what a file calls it, such as `Add to Cart` or `$pageview`, if it can have one. */
export function nameFor(text: string): string | undefined {
  const name = text.trim().replace(/^\$/, "").replace(/ +/g, "_");
  return NAME.test(name) ? name : undefined;
}

/** Each name or day once, in order. */
export const sortedNames = (names: (string | undefined)[]) =>
  [...new Set(names)].filter((name) => name !== undefined).sort();

/** `context.traits.emailAddress` gives `context traits email address`. */
const wordsOf = (name: string) =>
  (name.replace(/([a-z])([A-Z])/g, "$1 $2").match(/[a-z\d]+/gi) ?? []).join(" ").toLowerCase();

const exactly = (name: string) => ({ test: (other: string) => other === simplified(name) });
const isTime = (cell: string) => isDate(cell) || /^1\d{9}(\d{3}|\d{6})?$/.test(cell);

export function eventTable(idFormat: TableOptions["idFormat"], options: EventTableOptions): TableOptions {
  const { column, ignore, timeColumn, eventColumn } = options;
  const columns: Column[] = [
    { name: "time", spellings: timeColumn ? exactly(timeColumn) : TIME_NAME, fits: isTime, option: "timeColumn" },
    // Without a header it is the third column. Nothing in its cells tells it from a property.
    {
      name: "event",
      spellings: eventColumn ? exactly(eventColumn) : EVENT_NAME,
      fits: () => false,
      option: "eventColumn",
    },
  ];
  return { idFormat, columns, column, ignore, takesJson: true };
}

/** Which of the other columns are properties, and which are passed over. It throws if the file lacks one that it needs. */
export function propertyColumns({ header, indexes, others, isJson }: Layout, options: EventTableOptions) {
  const has = header.length > 0 ? `The columns are ${listed(header)}.` : "Start the file with a header: id,time,event.";
  if (indexes.time === undefined) {
    throw new TableError(`no column is named ${options.timeColumn ?? "time"}. ${has} Choose one with timeColumn=.`);
  }
  if (options.eventColumn && indexes.event === undefined) {
    throw new TableError(`no column is named ${options.eventColumn}. ${has}`);
  }
  const chosen = namesIn(options.properties);
  // A later line of JSON may still bring it.
  const absent = isJson ? undefined : chosen.find((name) => !others.some((other) => simplified(other.name) === name));
  if (absent) throw new TableError(`no column is named ${absent}. ${has}`);

  // Snowflake and Oracle write every name in capitals.
  const isInCapitals = header.every((name) => name === name.toUpperCase());
  const properties: Layout["others"] = [];
  const ignoredColumns: string[] = [];
  for (const { name: column, index, isList } of others) {
    const name = nameFor(isInCapitals ? column.toLowerCase() : column);
    // A property's values outlive an erasure, so a column that identifies people is taken only if `properties=` names it.
    const isWanted =
      options.properties === undefined
        ? header.length > 0 && !PERSONAL_NAME.test(wordsOf(column))
        : chosen.includes(simplified(column));
    if (!isWanted || isList || isIgnored({ name: column, index }, options.ignore)) {
      ignoredColumns.push(column);
    } else if (name === undefined || properties.some((other) => other.name === name)) {
      const fault = name ? "is there twice" : `cannot name a property: ${NAME_ADVICE}`;
      throw new TableError(`the column ${listed([column])} ${fault}. Rename it, or add ignore=${index + 1}.`);
    } else properties.push({ name, index });
  }
  // With a misspelt name, the column that was meant would be stored. But in NDJSON a key may come on any line, or on none.
  const isColumn = (given: string) => header.some((name, index) => isIgnored({ name, index }, given));
  const unknown = options.ignore?.split(",").find((given) => simplified(given) && !isColumn(given));
  if (unknown && properties.length > 0 && !isJson) {
    throw new TableError(`there is no column ${listed([unknown])} to ignore. ${has}`);
  }
  if (properties.length > MAX_PROPERTIES) {
    const count = `${properties.length} columns would be properties, and a space may have ${MAX_PROPERTIES}`;
    throw new TableError(`${count}. Choose some with properties=. ${has}`);
  }
  return { properties, ignoredColumns };
}
