import { callObject } from "../../platform/objects/call.ts";
import type { SpaceInfo } from "../directory.ts";

type SpaceStub = ReturnType<Env["SPACE"]["getByName"]>;

export function callSpace<Reply>(env: Env, space: Pick<SpaceInfo, "key">, call: (stub: SpaceStub) => Reply) {
  return callObject(env.SPACE, space.key, call);
}
