// The usual hand-written receiver: the event's ID and the order go into
// PostgreSQL in one transaction, and Stripe is answered after the commit.
// The argument picks how that transaction is written.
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

// transaction leaves room for the shop's own code between statements, at four round trips.
async function transaction(eventID, order) {
  const db = await pool.connect();
  try {
    await db.query("BEGIN");
    const { rowCount } = await db.query({
      name: "event",
      text: "INSERT INTO events VALUES ($1) ON CONFLICT DO NOTHING",
      values: [eventID],
    });
    if (rowCount === 1) {
      await db.query({
        name: "order",
        text: "INSERT INTO orders VALUES ($1, $2, $3, $4, $5) ON CONFLICT DO NOTHING",
        values: order,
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

// statement does the same in one round trip.
function statement(eventID, order) {
  return pool.query({
    name: "both",
    text: `WITH event AS (INSERT INTO events VALUES ($1) ON CONFLICT DO NOTHING RETURNING id)
      INSERT INTO orders SELECT $2, $3, $4, $5, $6 FROM event ON CONFLICT DO NOTHING`,
    values: [eventID, ...order],
  });
}

const record = { transaction, statement }[process.argv[2]];

async function receive(body, signature) {
  const event = Stripe.webhooks.constructEvent(body, signature, secret);
  if (event.type !== "payment_intent.succeeded") return;
  const { id, metadata, amount, currency, receipt_email } = event.data.object;
  await record(event.id, [id, metadata.order_id, amount, currency, receipt_email]);
}

pool.query(schema).then(() => serve(receive));
