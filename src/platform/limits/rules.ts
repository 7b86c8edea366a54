/** The formats in a source's `logFormat`. */
export const MAX_LOG_FORMATS = 8;
/** The characters in one format of a `logFormat`. */
export const MAX_LOG_FORMAT_LENGTH = 16_384;
/** The variables in one format of a `logFormat`. */
export const MAX_LOG_FORMAT_VARIABLES = 256;
/** The characters in a path pattern, or in the name of a field, query parameter or cookie. */
export const MAX_RULE_TEXT_LENGTH = 256;
/** The places in which one mapped field, dimension or device ID is looked for. */
export const MAX_ALTERNATIVES = 8;
/** A source's path patterns. */
export const MAX_PATH_PATTERNS = 200;
/** A source's extra dimensions. */
export const MAX_SOURCE_DIMENSIONS = 8;
/** Device properties that one source's rules may set. */
export const MAX_SOURCE_PROPERTIES = 8;
/** A source's trusted proxies, each an address or a network. */
export const MAX_TRUSTED_PROXIES = 256;
/** The requests that one sampled record may stand for. */
export const MAX_SAMPLE_WEIGHT = 100_000;
