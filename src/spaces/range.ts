import { StoredObject } from "../platform/stored-object.ts";

export class BitmapRange extends StoredObject {}
