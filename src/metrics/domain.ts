import { StoredObject } from "../platform/stored-object.ts";

export class Domain extends StoredObject {}
