import { KeyTable } from "../../../structures/key-table.ts";

/** Remembers a result for each value of a column, from batch to batch. Finding one takes a fraction of the time of spelling it. */
export class KeyCache<Result> {
  #keys = new KeyTable();
  #results: Result[] = [];

  /** When it has `maxKeys`, it starts afresh. */
  constructor(private readonly maxKeys: number) {}

  get(values: KeyTable, id: number, compute: (text: string) => Result): Result {
    if (this.#keys.size >= this.maxKeys) [this.#keys, this.#results] = [new KeyTable(), []];
    const key = this.#keys.internFrom(values, id);
    this.#results[key] ??= compute(values.text(id));
    return this.#results[key];
  }
}
