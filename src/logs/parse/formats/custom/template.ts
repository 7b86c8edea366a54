/** A log format that cannot be used. The message names the cause and the fix. */
export class LogFormatError extends Error {}

/** A server's log format in a form that is the same for every server. Each `*-config.ts` file makes one. */
export interface Template {
  /** In nginx's syntax, with every name in braces and in lower case. */
  pattern: string;
  /** Whether a backslash in a value starts an escape. */
  escapes: boolean;
  /** An example of each time variable that the format makes up itself. */
  timeExamples: Record<string, string>;
}

export const variable = (name: string) => `\${${name}}`;

const ESCAPES: Record<string, string> = { t: "\t", r: "\r", n: "\n" };

/** Both servers know the same few escapes in their configuration, and leave any other as it is. */
export const unescapeConfig = (text: string) =>
  text.replace(/\\(["'\\trn])/g, (_, letter) => ESCAPES[letter] ?? letter);
