// A push service over TLS that takes every message, in a process of its own. It answers any message with its count.
import { readFileSync } from "node:fs";
import { createServer } from "node:https";

const [key, cert] = process.argv.slice(2).map((file) => readFileSync(file));
let taken = 0;
const server = createServer({ key, cert, keepAliveTimeout: 0 }, (request, response) => {
  request.resume().on("end", () => {
    taken++;
    response.writeHead(201).end();
  });
}).listen(0, "127.0.0.1", () => process.send(server.address().port));
process.on("message", () => process.send(taken)).on("disconnect", () => process.exit());
