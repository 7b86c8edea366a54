import { StoredObject } from "../platform/stored-object.ts";

export class Shard extends StoredObject {}
