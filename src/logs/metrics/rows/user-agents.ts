import Bowser from "bowser";
import { findBotMatch } from "isbot";
import type { KeyTable } from "../../../structures/key-table.ts";
import { KeyCache } from "./key-cache.ts";

const MAX_REMEMBERED = 20_000;

/** What a user agent says of itself. "" stands for what it does not say. */
export interface Agent {
  bot: string;
  browser: string;
  os: string;
}

const WORDS = /[a-z][\w.-]*[a-z\d]/gi;

/** The word that calls it a bot, as in `Googlebot`, or else the one in which isbot recognised it, as in `curl`. */
function botName(userAgent: string, match: string): string {
  const words = userAgent.replace(/https?:\/\/\S+|\S+@\S+/g, "").match(WORDS) ?? [];
  const matched = match.match(WORDS)?.[0].toLowerCase() ?? "";
  const own = words.filter((word) => !/^(mozilla|compatible)$/i.test(word));
  return (
    own.find((word) => /bot|crawl|spider/i.test(word)) ??
    own.find((word) => word.toLowerCase().includes(matched)) ??
    own[0] ??
    "unnamed"
  );
}

function readAgent(userAgent: string): Agent {
  const match = findBotMatch(userAgent);
  // A bot often claims a browser and a system too.
  if (match !== null) return { bot: botName(userAgent, match), browser: "", os: "" };
  const parser = Bowser.getParser(userAgent, true);
  return { bot: "", browser: parser.getBrowserName(), os: parser.getOSName() };
}

const remembered = new KeyCache<Agent>(MAX_REMEMBERED);

/** Reading one takes as long as hundreds of rows do, so `onRead` hears of each that was not remembered. */
export const agentOf = (userAgents: KeyTable, id: number, onRead: () => void): Agent =>
  remembered.get(userAgents, id, (userAgent) => {
    onRead();
    return readAgent(userAgent);
  });
