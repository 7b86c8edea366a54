import { Buffer } from "node:buffer";
import { createECDH } from "node:crypto";
import { expect, test } from "vitest";
import { encrypt } from "../../../src/spaces/sender/encryption.ts";
import { vapidKeys } from "../../../src/spaces/sender/vapid.ts";

const bytes = (text: string) => Buffer.from(text, "base64url");
const browser = {
  p256dh: bytes("BCVxsr7N_eNgVRqvHtD0zTZsEc6-VV-JvLexhqUzORcxaOzi6-AYWXvTBHm4bjyPjs7Vd8pZGH6SRpkNtoIAiw4"),
  auth: bytes("BTBZMqHH6r4Tts7J_aSIgg"),
};
const plaintext = Buffer.from("When I grow up, I want to be a watermelon");

test("the worked example of RFC 8291, section 5", () => {
  const pair = createECDH("prime256v1");
  pair.setPrivateKey(bytes("yfWPiYE-n46HLnH0KqZOF1fJJU3MYrct3AELtAQ-oRw"));
  const own = { pair, publicKey: pair.getPublicKey() };
  expect(Buffer.from(encrypt(plaintext, browser, own, bytes("DGv6ra1nlYgDCS1FRnbzlw"))).toString("base64url")).toBe(
    "DGv6ra1nlYgDCS1FRnbzlwAAEABBBP4z9KsN6nGRTbVYI_c7VJSPQTBtkgcy27mlmlMoZIIgDll6e3vCYLocInmYWAmS6TlzAC8wEqKK6PBru3jl7A_" +
      "yl95bQpu6cVPTpK4Mqgkf1CXztLVBSt2Ks3oZwbuwXPXLWyouBWLVWGNWQexSgSxsj_Qulcy4a-fN",
  );
});

test("each message has its own salt and key", () => {
  const [first, second] = [encrypt(plaintext, browser), encrypt(plaintext, browser)];
  expect(first.subarray(0, 16)).not.toEqual(second.subarray(0, 16));
  expect(first.subarray(21, 86)).not.toEqual(second.subarray(21, 86));
});

test("a private key keeps its leading zeros", () => {
  const key = Buffer.alloc(32, 7).fill(0, 0, 2);
  expect(vapidKeys(key).privateKey).toBe(key.toString("base64url"));
});
