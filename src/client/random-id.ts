/** 128 random bits in hex. Browsers withhold `crypto.randomUUID` from a page that came over plain HTTP. */
export const randomId = () =>
  Array.from(crypto.getRandomValues(new Uint8Array(16)), (byte) => byte.toString(16).padStart(2, "0")).join("");
