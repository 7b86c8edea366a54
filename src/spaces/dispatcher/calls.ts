import { callObject } from "../../platform/objects/call.ts";
import { noteUse } from "../../platform/objects/idle.ts";
import type { SpaceInfo } from "../directory.ts";

export type DispatcherStub = ReturnType<Env["DISPATCHER"]["getByName"]>;

export function callDispatcher<Reply>(env: Env, space: SpaceInfo, call: (stub: DispatcherStub) => Promise<Reply>) {
  noteUse(space.key);
  return callObject(env.DISPATCHER, space.key, call);
}
