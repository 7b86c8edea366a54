import { callObject } from "../../platform/objects/call.ts";
import { noteUse } from "../../platform/objects/idle.ts";
import type { SpaceInfo } from "../directory.ts";

type SpaceStub = ReturnType<Env["SPACE"]["getByName"]>;

export function callSpace<Reply>(env: Env, space: Pick<SpaceInfo, "key">, call: (stub: SpaceStub) => Reply) {
  noteUse(space.key);
  return callObject(env.SPACE, space.key, call);
}
