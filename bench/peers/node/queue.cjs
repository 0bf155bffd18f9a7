// The usual receiver that does not trust payloads. It queues each event with pg-boss and answers. A worker then
// reads the event's object from Stripe, stores it, and queues one signed callback for each purchase.
const { createHmac } = require("node:crypto");
const http = require("node:http");
const { setTimeout: sleep } = require("node:timers/promises");
const { Pool } = require("pg");
const PgBoss = require("pg-boss");
const Stripe = require("stripe");
const { poolConfig, secret, serve } = require("./serve.cjs");

const pool = new Pool(poolConfig);
const boss = new PgBoss({ db: within(pool) });
const agent = new http.Agent({ keepAlive: true });
const api = new URL(process.env.STRIPE_API_BASE);
const stripe = new Stripe(process.env.STRIPE_SECRET_KEY, {
  protocol: "http",
  host: api.hostname,
  port: api.port,
  httpAgent: agent,
  telemetry: false,
});

const schema = `
  CREATE TABLE events (id text PRIMARY KEY);
  CREATE TABLE objects (id text PRIMARY KEY, state jsonb NOT NULL);
  CREATE TABLE orders (id text PRIMARY KEY, reference text, amount bigint NOT NULL, currency text NOT NULL)`;

const paths = {
  "checkout.session": "/v1/checkout/sessions",
  charge: "/v1/charges",
  invoice: "/v1/invoices",
  invoice_payment: "/v1/invoice_payments",
  payment_intent: "/v1/payment_intents",
  subscription: "/v1/subscriptions",
};

// within lets pg-boss use a pool, or the connection that has a transaction.
function within(db) {
  return { executeSql: (text, values) => db.query(text, values) };
}

async function transaction(work) {
  const db = await pool.connect();
  try {
    await db.query("BEGIN");
    await work(db);
    await db.query("COMMIT");
  } catch (error) {
    await db.query("ROLLBACK");
    throw error;
  } finally {
    db.release();
  }
}

async function receive(body, signature) {
  const event = Stripe.webhooks.constructEvent(body, signature, secret);
  const { id, object } = event.data.object;
  await transaction(async (db) => {
    const { rowCount } = await db.query({
      name: "event",
      text: "INSERT INTO events VALUES ($1) ON CONFLICT DO NOTHING",
      values: [event.id],
    });
    if (rowCount === 1) await boss.send("event", { id, object }, { db: within(db) });
  });
}

const readEvery = 1000 / Number(process.env.STRIPE_RATE);
let nextRead = 0;

// read gets an object from Stripe, within the rate limit.
async function read({ id, object }) {
  const now = performance.now();
  const wait = nextRead - now;
  nextRead = Math.max(nextRead, now) + readEvery;
  if (wait >= 1) await sleep(wait);
  const query = object === "checkout.session" ? "?expand[]=line_items" : "";
  return stripe.rawRequest("GET", `${paths[object]}/${id}${query}`);
}

// orderOf returns the order that an object stands for, if any.
function orderOf(state) {
  const { id, currency } = state;
  if (state.object === "checkout.session" && state.payment_status === "paid") {
    return { id, reference: state.metadata.order_id, amount: state.amount_total, currency };
  }
  if (state.object === "invoice" && state.status === "paid" && state.billing_reason === "subscription_cycle") {
    return { id, reference: null, amount: state.amount_paid, currency };
  }
}

async function apply(job) {
  const state = await read(job.data);
  await pool.query({
    name: "object",
    text: "INSERT INTO objects VALUES ($1, $2) ON CONFLICT (id) DO UPDATE SET state = $2",
    values: [state.id, JSON.stringify(state)],
  });
  const order = orderOf(state);
  if (!order) return;
  await transaction(async (db) => {
    const { rowCount } = await db.query({
      name: "order",
      text: "INSERT INTO orders VALUES ($1, $2, $3, $4) ON CONFLICT DO NOTHING",
      values: [order.id, order.reference, order.amount, order.currency],
    });
    if (rowCount === 1) await boss.send("callback", order, { db: within(db) });
  });
}

const callbackKey = Buffer.from(process.env.CALLBACK_SECRET.replace("whsec_", ""), "base64");

// deliver sends an order to the shop's app, signed as Standard Webhooks.
function deliver(job) {
  const body = JSON.stringify({ type: "order.paid", data: job.data });
  const timestamp = Math.floor(Date.now() / 1000);
  const signature = createHmac("sha256", callbackKey).update(`${job.id}.${timestamp}.${body}`).digest("base64");
  const headers = { "webhook-id": job.id, "webhook-timestamp": timestamp, "webhook-signature": `v1,${signature}` };
  return new Promise((resolve, reject) => {
    const request = http.request(process.env.CALLBACK_URL, { method: "POST", agent, headers }, (response) => {
      response.resume();
      if (response.statusCode < 300) resolve();
      else reject(new Error(`the app answered ${response.statusCode}`));
    });
    request.on("error", reject).end(body);
  });
}

// work takes large batches on several workers, so that pg-boss's shortest polling interval does not set the pace.
async function work(queue, handle) {
  await boss.createQueue(queue);
  for (let worker = 0; worker < 4; worker++) {
    await boss.work(queue, { batchSize: 500, pollingIntervalSeconds: 0.5 }, (jobs) => Promise.all(jobs.map(handle)));
  }
}

async function main() {
  boss.on("error", console.error);
  await pool.query(schema);
  await boss.start();
  await work("callback", deliver);
  await work("event", apply);
  serve(receive);
}

main();
