const KEYS_PER_DELETE = 1000;

/** Every object under `prefix`, in key order. A page may be short before the last one, so only the cursor is trusted. */
export async function listAll(bucket: R2Bucket, prefix: string): Promise<R2Object[]> {
  const objects: R2Object[] = [];
  let cursor: string | undefined;
  do {
    const page = await bucket.list({ prefix, cursor, include: ["customMetadata"] } as R2ListOptions);
    objects.push(...page.objects);
    cursor = page.truncated ? page.cursor : undefined;
  } while (cursor);
  return objects;
}

export async function deleteKeys(bucket: R2Bucket, keys: readonly string[]): Promise<void> {
  for (let start = 0; start < keys.length; start += KEYS_PER_DELETE) {
    await bucket.delete(keys.slice(start, start + KEYS_PER_DELETE));
  }
}

/** Deletes a page at a time, because the list of all the keys may not fit in memory. */
export async function deletePrefix(bucket: R2Bucket, prefix: string): Promise<void> {
  for (let more = true; more; ) {
    const { objects, truncated } = await bucket.list({ prefix });
    const keys = objects.map(({ key }) => key);
    await deleteKeys(bucket, keys);
    more = truncated;
  }
}
