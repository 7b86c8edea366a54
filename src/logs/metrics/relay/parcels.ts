// The two ways in which parcels are packed: a chunk's for many domains, and a domain's from many chunks.

import { RELAY_ROW_BYTES } from "../../../platform/limits/metrics.ts";
import type { Receipt } from "../../../platform/storage/journal.ts";
import { VarintReader, VarintWriter } from "../../../structures/varint.ts";

const VERSION = 1;

export interface Addressed {
  domain: string;
  delta: Uint8Array;
}

/** One domain's delta on its way through a Relay. Of one domain's parcels, a later one has a higher `sequence`. */
export interface Parcel extends Required<Receipt> {
  sequence: number;
  delta: Uint8Array;
}

/** A chunk's deltas for the domains from `first` to `last`, in the order of their names. */
export interface Sack {
  first: string;
  last: string;
  bytes: Uint8Array;
}

export function packSacks(shares: Addressed[]): Sack[] {
  const sorted = shares.toSorted((a, b) => (a.domain < b.domain ? -1 : 1));
  const writer = new VarintWriter();
  const sacks: Sack[] = [];
  let first = "";
  for (const [index, { domain, delta }] of sorted.entries()) {
    if (writer.length === 0) {
      first = domain;
      writer.uint(VERSION);
    }
    writer.text(domain);
    writer.block(delta);
    if (writer.length >= RELAY_ROW_BYTES || index === sorted.length - 1)
      sacks.push({ first, last: domain, bytes: writer.take() });
  }
  return sacks;
}

export function unpackSack(bytes: Uint8Array): Addressed[] {
  const reader = new VarintReader(bytes);
  reader.version("sack of deltas", VERSION);
  const shares: Addressed[] = [];
  while (reader.position < bytes.length) shares.push({ domain: reader.text(), delta: reader.block() });
  return shares;
}

export type Label = Omit<Parcel, "delta">;

/** What a Relay sends to one Domain. The deltas share a buffer, since a call copies each array's whole buffer. */
export interface Delivery {
  parcels: Label[];
  deltas: Uint8Array;
}

export class DeliveryWriter {
  readonly #parcels: Delivery["parcels"] = [];
  readonly #writer: VarintWriter;

  constructor(expectedBytes: number) {
    this.#writer = new VarintWriter(expectedBytes);
  }

  add(label: Label, delta: Uint8Array): void {
    this.#parcels.push(label);
    this.#writer.block(delta);
  }

  finish(): Delivery {
    return { parcels: this.#parcels, deltas: this.#writer.take() };
  }
}

export function unpackDelivery({ parcels, deltas }: Delivery): Parcel[] {
  const reader = new VarintReader(deltas);
  return parcels.map(({ sequence, name, firstTriedMs }) => ({ sequence, name, firstTriedMs, delta: reader.block() }));
}
