import { writeWithoutIds } from "./path-ids.ts";
import { PathPattern } from "./path-patterns.ts";
import type { Rules } from "./settings.ts";
import { internScratch, perValue, type Step, translate } from "./step.ts";

export function groupPaths({ paths = [], groupIds = false }: Rules): Step {
  const patterns = paths.map((path) => new PathPattern(typeof path === "string" ? path : path.match));
  const names = paths.map((path) => (typeof path === "string" ? path : path.as));
  return ({ text, rows }) => {
    const column = text.get("path");
    if (!column) return;
    const { values, ids } = column;
    const nameIds = new Int32Array(names.length);
    const groups = perValue(column, rows, (start, end, id) => {
      const { bytes } = values;
      for (let index = 0; index < patterns.length; index++) {
        if (!patterns[index].matches(bytes, start, end)) continue;
        nameIds[index] ||= values.internText(names[index]);
        return nameIds[index];
      }
      const length = groupIds ? writeWithoutIds(bytes, start, end) : 0;
      return length > 0 ? internScratch(values, length) : id;
    });
    translate(ids, ids, rows, groups);
  };
}
