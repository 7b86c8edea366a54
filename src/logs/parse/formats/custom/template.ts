import type { Format, Layout } from "../format.ts";

/** A log format that cannot be used. The message names the cause and the fix. */
export class LogFormatError extends Error {}

export type Form = Pick<Layout, "pattern" | "kinds">;

/** A server's log format in a form that is the same for every server. Each `*-config.ts` file makes one. */
export interface Template extends Pick<Format, "statusIsOptional" | "hasLocalTime" | "hashEncoded"> {
  /** In nginx's syntax, with every name in braces and in lower case. */
  pattern: string;
  /** Set if the server leaves a part out of some lines: every form of a line, in the order in which they are tried. */
  forms?: Form[];
  /** Whether a backslash in a value starts an escape. */
  escapes: boolean;
  /** An example of each time variable that the format makes up itself. */
  timeExamples: Record<string, string>;
  /** The server's own lookups, which come before the usual ones. */
  fields?: Format["fields"];
  /** The variable that a name with a percent sign means, if it is not one of Apache's. */
  variableOf?: (name: string) => string;
}

export const variable = (name: string) => `\${${name}}`;

/** A header's or a cookie's name as the part of a variable's. */
export const asVariableName = (name: string) => name.toLowerCase().replace(/\W/g, "_");

const ESCAPES: Record<string, string> = { t: "\t", r: "\r", n: "\n" };

/** nginx, Apache and YAML know the same few escapes in their configuration, and leave any other as it is. */
export const unescapeConfig = (text: string) =>
  text.replace(/\\(["'\\trn])/g, (_, letter) => ESCAPES[letter] ?? letter);
