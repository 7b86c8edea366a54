// What a browser is sent: a notification whose `url` is a signed link, which counts the click and then redirects.
import { Buffer } from "node:buffer";
import { createHmac } from "node:crypto";
import type { SpaceInfo } from "../directory.ts";

/** 132 bits, in base64url. */
export const SIGNATURE_LENGTH = 22;

const encoder = new TextEncoder();

export interface Notification {
  title: string;
  body: string;
  url: string;
  icon?: string | undefined;
}

/** The part of a link that all the recipients of one message share. */
export type Link = {
  /** The reservation's key and its ID. */
  key: string;
  id: string;
  to: string;
};

/** Gives each device's signature. It covers the destination, so a link cannot be made to lead anywhere else. */
export function linkSigner({ secret }: SpaceInfo, { key, id, to }: Link): (offset: number) => string {
  const linkKey = createHmac("sha256", secret)
    .update(JSON.stringify(["click", key, id, to]))
    .digest();
  return (offset) =>
    createHmac("sha256", linkKey)
      .update(encoder.encode(String(offset)))
      .digest("base64url")
      .slice(0, SIGNATURE_LENGTH);
}

/** The JSON up to the end of its `url`, which comes last so that each device's part can be appended. */
function payloadStart({ title, body, icon }: Notification, url: string): string {
  return JSON.stringify({ title, body, icon, url }).slice(0, -2);
}

/** What a notification adds to a payload. */
export const contentBytes = (content: Notification) =>
  Buffer.byteLength(payloadStart(content, `${new URLSearchParams({ to: content.url })}`));

/** Gives each device's payload for one message. */
export function payloadWriter(space: SpaceInfo, serviceUrl: string, key: string, id: string, content: Notification) {
  const link: Link = { to: content.url, key, id };
  const sign = linkSigner(space, link);
  const start = payloadStart(content, `${serviceUrl}/push/${space.name}/click?${new URLSearchParams(link)}&device=`);
  return (offset: number): Uint8Array => encoder.encode(`${start}${offset}&signature=${sign(offset)}"}`);
}
