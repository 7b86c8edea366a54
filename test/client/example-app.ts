// A user's Worker, which reports its requests through the middleware.
import { Hono } from "hono";
import { edgetally } from "../../src/client/middleware.ts";

const app = new Hono();
app.use(edgetally(({ env }) => ({ url: env.URL, token: env.TOKEN, maxDelayMs: 300, maxRecords: 8 })));
app.get("/ok", (c) => c.text("ok"));
app.get("/broken", () => {
  throw new Error("broken");
});
app.onError((_, c) => c.text("sorry", 500));
export default app;
