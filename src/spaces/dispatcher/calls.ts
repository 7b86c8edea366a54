import { callObject } from "../../platform/objects/call.ts";
import type { SpaceInfo } from "../directory.ts";

export type DispatcherStub = ReturnType<Env["DISPATCHER"]["getByName"]>;

export function callDispatcher<Reply>(env: Env, space: SpaceInfo, call: (stub: DispatcherStub) => Promise<Reply>) {
  return callObject(env.DISPATCHER, space.key, call);
}
