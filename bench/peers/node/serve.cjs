// The settings and the HTTP front that the Node peers share.
const express = require("express");

exports.secret = process.env.STRIPE_WEBHOOK_SECRET;
exports.poolConfig = { connectionString: process.env.DATABASE_URL, max: 20 };

// serve answers 200 once receive(body, signature) has stored the event.
exports.serve = (receive) => {
  const app = express();
  app.disable("etag");
  app.disable("x-powered-by");
  app.post("/webhooks/stripe", express.raw({ type: "application/json" }), async (request, response) => {
    await receive(request.body, request.headers["stripe-signature"]);
    response.json({ received: true });
  });
  const [host, port] = process.env.ADDR.split(":");
  app.listen(Number(port), host, (error) => {
    if (error) throw error;
  });
};
