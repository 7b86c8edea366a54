import { splitPattern } from "../../readers/layout.ts";
import { LogFormatError, type Template, unescapeConfig, variable } from "./template.ts";

const TOKEN = /\s*(?:#[^\n]*|(;)|"((?:[^"\\]|\\.)*)"|'((?:[^'\\]|\\.)*)'|([^\s;"'][^\s;]*))/gsy;

interface Word {
  text: string;
  quote: '"' | "'" | undefined;
}

/** The words up to the first semicolon, and whatever follows that is not a comment. */
function statementOf(config: string): { words: Word[]; isEnded: boolean; rest: string } {
  const words: Word[] = [];
  let isEnded = false;
  let at = 0;
  for (const [whole, semicolon, doubleQuoted, singleQuoted, bare] of config.matchAll(TOKEN)) {
    const text = doubleQuoted ?? singleQuoted ?? bare;
    if (text !== undefined && isEnded) break;
    if (text !== undefined) words.push({ text, quote: bare ? undefined : doubleQuoted === undefined ? "'" : '"' });
    isEnded ||= semicolon !== undefined;
    at += whole.length;
  }
  return { words, isEnded, rest: config.slice(at).trim() };
}

/** The format's text and its `escape=`, from the whole directive, any tail of it, or the format alone. */
function readDirective(config: string): { format: string; escaping?: string } {
  const { words, isEnded, rest } = statementOf(config);
  const take = (pattern: RegExp) =>
    !words[0]?.quote && pattern.test(words[0]?.text ?? "") ? words.shift() : undefined;
  const isDirective = take(/^log_format$/) !== undefined;
  const isQuotedName = isDirective && words.length > 1 && words[0].quote && /^\w[\w.-]*$/.test(words[0].text);
  if (isQuotedName) words.shift();
  else take(/^[\w.-]+$/);
  const escaping = take(/^escape=/)?.text.slice("escape=".length);
  const format = words.map(({ text }) => text).join("");
  if (isDirective || escaping !== undefined) {
    if (/^["']/.test(rest)) throw new LogFormatError("a quote is never closed: copy the whole directive");
    if (rest)
      throw new LogFormatError("there is more after the semicolon: give one log_format, and each other a source");
    return { format, escaping };
  }
  // `"$request" "$status"` on one line is a format with quotes in it, not two strings to join.
  const areStrings = isEnded || words.length === 1 || config.includes("\n") || words.some(({ quote }) => quote === "'");
  if (!rest && areStrings && words.every(({ quote }) => quote)) return { format };
  if (/^'/.test(rest) && words.every(({ quote }) => quote))
    throw new LogFormatError("a quote is never closed: copy the whole directive");
  return { format: config };
}

export function nginxTemplate(config: string): Template {
  const { format, escaping = "default" } = readDirective(config.replace(/\\\r?\n/g, "\n"));
  if (!["default", "json", "none"].includes(escaping)) {
    throw new LogFormatError(`nginx has no escape=${escaping}: use default, json or none`);
  }
  const { names, literals } = splitPattern(unescapeConfig(format));
  const pattern = literals.map((literal, index) => (index > 0 ? variable(names[index - 1]) : "") + literal).join("");
  return { pattern, escapes: escaping !== "none", timeExamples: {} };
}
