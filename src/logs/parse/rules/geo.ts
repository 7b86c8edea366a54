import { MISSING } from "../records/column.ts";
import { ADDRESS_WORDS, readAddress } from "../values/addresses.ts";
import { perValue, type Step } from "./step.ts";

const address = new Int32Array(ADDRESS_WORDS);

/** Gives a country and a network operator to the records that lack them. Each distinct address is looked up once. */
export const locateClients: Step = (batch, geo) => {
  const { rows } = batch;
  const ip = batch.text.get("ip");
  if (!ip) return;
  for (const { field, find } of geo) {
    const { ids, values } = batch.column(field);
    const lacking = new Int32Array(rows);
    for (let row = 0; row < rows; row++) if (ids[row] === MISSING) lacking[row] = ip.ids[row];
    const found = perValue({ ids: lacking, values: ip.values }, rows, (start, end, id) =>
      readAddress(ip.values.bytes, start, end, address) ? values.internText(find(ip.values.text(id))) : MISSING,
    );
    for (let row = 0; row < rows; row++) ids[row] ||= found[lacking[row]];
  }
};
