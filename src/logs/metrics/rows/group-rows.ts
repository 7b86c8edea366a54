/** The rows of each group, in their order. `groupOf[row]` lies below `groupCount`. One array backs them all, in turn. */
export function groupRows(groupOf: Int32Array, groupCount: number): Int32Array[] {
  const next = new Int32Array(groupCount + 1);
  for (let row = 0; row < groupOf.length; row++) next[groupOf[row] + 1]++;
  for (let group = 0; group < groupCount; group++) next[group + 1] += next[group];
  const order = new Int32Array(groupOf.length);
  const groups = Array.from({ length: groupCount }, (_, group) => order.subarray(next[group], next[group + 1]));
  for (let row = 0; row < groupOf.length; row++) order[next[groupOf[row]]++] = row;
  return groups;
}
