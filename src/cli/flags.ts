// The service's advice names its own parameters, which are flags on the command line.

const SWITCHES = /\b(allowPlaceholders|ignoreIds)=true|"(replaceKeys)": true/g;
const OPTIONS = /\b(column|timeColumn|eventColumn|ignore|properties|dateOrder)=(\w?)/g;

const flagOf = (name: string) => `--${name.replace(/[A-Z]/, (letter) => `-${letter.toLowerCase()}`)}`;

/** Turns `timeColumn=when` into `--time-column when`, and `ignoreIds=true` into `--ignore-ids`. */
export const withFlags = (advice: string) =>
  advice
    .replace(SWITCHES, (_, parameter, field) => flagOf(parameter ?? field))
    .replace(OPTIONS, (_, name, valueStart) => `${flagOf(name)} ${valueStart}`.trimEnd());

/** For `catch`: throws the error again, with flags in its message. */
export function rethrowWithFlags(error: unknown): never {
  if (error instanceof Error) error.message = withFlags(error.message);
  throw error;
}
