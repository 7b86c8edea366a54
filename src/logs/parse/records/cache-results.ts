/**
 * Vendors' words for a cache's result, by the word that nginx and Cloudflare use. The first that matches is taken.
 * Fastly adds suffixes, as in `HIT-STALE-CLUSTER`; Akamai, Squid and Azure write `TCP_MEM_HIT` and the like.
 */
const SPELLINGS: [result: string, spelling: RegExp][] = [
  ["", /^(unknown|(tag_)?none|n\/a)([-_]|$)/],
  ["error", /^((bg-)?error|(limit|capacity)exceeded$|(lambda|function)\w*error$|tcp_refresh_fail_err)/],
  // The cache made the reply itself, so it is neither a hit nor a miss.
  ["dynamic", /^(hit-synth|synth$|redirect$|(lambda|function)generatedresponse$|tcp_(denied|redirect))/],
  ["stale", /^(hit-stale|tcp_(stale_hit|refresh_fail_(hit|old)))/],
  ["revalidated", /^(refreshhit|tcp_(refresh_(hit|unmodified)|expired_hit))/],
  ["expired", /^tcp_(refresh_(miss|modified)|expired_miss)/],
  ["bypass", /^((hit-?)?pass(-|$)|pipe$|tcp_tunnel|ignored$|uncacheable$|(config_nocache|private_nostore)$)/],
  ["miss", /^(hit-?)?miss(-| |$)|_miss(_| |$)/],
  ["hit", /^(originshield)?hit(-| |$)|_hit(_| |$)/],
];

/** The usual word for a lower-case cache result, "" if it says that there is none, or else the result as it is. */
export function cacheResult(logged: string): string {
  // Each cache on the way adds its own result to an X-Cache header. If any had the object, the origin was spared.
  const results = logged
    .split(/, ?/)
    .map((each) => each.replace(/ from .*/, ""))
    .map((each) => SPELLINGS.find(([, spelling]) => spelling.test(each))?.[0] ?? each);
  return results.includes("hit") ? "hit" : results[results.length - 1];
}
