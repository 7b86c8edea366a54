import { StoredObject } from "../platform/stored-object.ts";

export class OffsetSpace extends StoredObject {}
