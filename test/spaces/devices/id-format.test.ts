import fc from "fast-check";
import { expect, test } from "vitest";
import { formatId, parseIds } from "../../../src/spaces/devices/id-format.ts";

const stringOf = (characters: string, options = {}) => fc.string({ unit: fc.constantFrom(...characters), ...options });

test("a device ID is accepted exactly when a plain pattern says so", () => {
  const pattern = /^[a-z0-9]?([0-9a-f]{32}|[0-9a-f]{8}(-[0-9a-f]{4}){3}-[0-9a-f]{12})$/i;
  const uuid = fc.uuid().chain((id) => fc.constantFrom(id, id.toUpperCase(), id.replaceAll("-", "")));
  const typo = fc.tuple(fc.nat(37), fc.nat(1), stringOf("0fFgZ- \u0130\u0661\u00e1", { maxLength: 1 }));
  const id = fc
    .tuple(fc.constantFrom("", "h", "Z", "7"), uuid, typo)
    .map(([type, digits, [at, cut, put]]) => [...(type + digits)].toSpliced(at, cut, put).join(""));
  fc.assert(
    fc.property(fc.array(id), (ids) => {
      const { packed } = parseIds({ idFormat: "device" }, ids);
      const spelt = ids.map((_, index) => !packed.isEmpty(index) && formatId({ idFormat: "device" }, packed.at(index)));
      expect(spelt).toEqual(ids.map((each) => pattern.test(each) && each.replaceAll("-", "").toLowerCase()));
    }),
    { numRuns: 500 },
  );
});

test("a text ID comes back as it was, or is refused", () => {
  fc.assert(
    fc.property(fc.array(fc.string({ unit: "binary", maxLength: 60, size: "max" })), (ids) => {
      const { packed } = parseIds({ idFormat: "text" }, ids);
      const spelt = ids.map((_, index) => formatId({ idFormat: "text" }, packed.at(index)));
      expect(spelt).toEqual(ids.map((id) => (Buffer.byteLength(id) <= 128 ? id : "")));
    }),
  );
});
