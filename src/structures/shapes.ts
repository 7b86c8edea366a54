const specimens: object[] = [];

/**
 * Keeps a small instance of a class alive for good. When the last instance is collected, V8 drops the class's hidden
 * shape and with it all optimised code that touches one, so objects that live for one request would have their hot
 * loops compiled again after every collection. A field that may pass 2^30 must hold a fraction in the specimen.
 */
export function keepShape(specimen: object): void {
  specimens.push(specimen);
}
