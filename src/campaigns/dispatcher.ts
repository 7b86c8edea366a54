import { StoredObject } from "../platform/stored-object.ts";

export class Dispatcher extends StoredObject {}
