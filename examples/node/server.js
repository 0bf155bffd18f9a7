// Serves the callback at /paidonce with Express.

import express from "express";
import { receive } from "./callback.js";

const app = express();

// Put this route before any express.json(), which would consume the bytes that were signed.
app.post("/paidonce", express.raw({ type: "application/json", limit: "1mb" }), (request, response) => {
  const headers = /** @type {Record<string, string>} */ (request.headers);
  response.sendStatus(receive(request.body ?? Buffer.alloc(0), headers));
});

const server = app.listen(Number(process.env.PORT ?? 4000), "127.0.0.1", (error) => {
  if (error) {
    throw error;
  }
  const { port } = /** @type {import("node:net").AddressInfo} */ (server.address());
  console.log(`Listening at http://127.0.0.1:${port}`);
});
