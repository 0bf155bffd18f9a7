// Takes paidonce's callbacks: it verifies each, drops repeats, and records each paid order once.
// server.js serves it with Express, and app/paidonce/route.js as a Next.js route.

import Database from "libsql";
import { Webhook, WebhookVerificationError } from "standardwebhooks";

/** @typedef {{id: string, type: string, data: {id: string, email: string | null}}} Message */

const secret = process.env.PAIDONCE_CALLBACK_SECRET;
if (!secret) {
  throw new Error("Set PAIDONCE_CALLBACK_SECRET to the value that paidonce has.");
}
const webhook = new Webhook(secret);

// This SQLite file stands in for your app's own database.
const db = new Database(process.env.APP_DB ?? "app.db");
db.exec(`
  CREATE TABLE IF NOT EXISTS messages (id TEXT PRIMARY KEY);
  CREATE TABLE IF NOT EXISTS purchases (order_id TEXT NOT NULL, email TEXT);
`);

// The message's ID and your work are stored in one transaction. If the work fails, the ID is not kept either,
// so paidonce's next attempt is not mistaken for a repeat.
const handleOnce = db.transaction((/** @type {Message} */ message) => {
  const inserted = db.prepare("INSERT INTO messages (id) VALUES (?) ON CONFLICT DO NOTHING").run(message.id);
  if (inserted.changes === 0) {
    return;
  }
  if (message.type === "order.paid") {
    // Your own work goes here.
    db.prepare("INSERT INTO purchases (order_id, email) VALUES (?, ?)").run(message.data.id, message.data.email);
  }
});

/**
 * Handles one callback, and returns the HTTP status to answer with. Answer 500 if it throws, and paidonce tries again.
 *
 * @param {Buffer} body The bytes as they arrived. The signature does not match JSON that was parsed and written again.
 * @param {Record<string, string>} headers
 * @returns {number}
 */
export function receive(body, headers) {
  let message;
  try {
    message = /** @type {Message} */ (webhook.verify(body, headers));
  } catch (error) {
    if (error instanceof WebhookVerificationError) {
      return 401;
    }
    throw error;
  }
  handleOnce(message);
  return 204;
}
