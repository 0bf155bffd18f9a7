// The usual hand-written receiver: the event's ID and the order go into
// PostgreSQL in one transaction, and Stripe is answered after the commit.
const { Pool } = require("pg");
const Stripe = require("stripe");
const { poolConfig, secret, serve } = require("./serve.cjs");

const pool = new Pool(poolConfig);

const schema = `
  CREATE TABLE events (id text PRIMARY KEY);
  CREATE TABLE orders (
    payment_intent text PRIMARY KEY,
    reference text NOT NULL,
    amount bigint NOT NULL,
    currency text NOT NULL,
    email text
  )`;

async function receive(body, signature) {
  const event = Stripe.webhooks.constructEvent(body, signature, secret);
  const db = await pool.connect();
  try {
    await db.query("BEGIN");
    const { rowCount } = await db.query({
      name: "event",
      text: "INSERT INTO events VALUES ($1) ON CONFLICT DO NOTHING",
      values: [event.id],
    });
    if (rowCount === 1 && event.type === "payment_intent.succeeded") {
      const payment = event.data.object;
      await db.query({
        name: "order",
        text: "INSERT INTO orders VALUES ($1, $2, $3, $4, $5) ON CONFLICT DO NOTHING",
        values: [payment.id, payment.metadata.order_id, payment.amount, payment.currency, payment.receipt_email],
      });
    }
    await db.query("COMMIT");
  } catch (error) {
    await db.query("ROLLBACK");
    throw error;
  } finally {
    db.release();
  }
}

pool.query(schema).then(() => serve(receive));
