// A hand-written store of credits. One statement checks the balance, takes from it
// and records the spend, or finds the answer that a repeat got the first time.
const express = require("express");
const { Pool } = require("pg");
const { poolConfig } = require("./serve.cjs");

const pool = new Pool(poolConfig);

const schema = `
  CREATE TABLE balances (
    customer text,
    unit text,
    balance bigint NOT NULL,
    PRIMARY KEY (customer, unit)
  );
  CREATE TABLE spends (
    id bigint GENERATED ALWAYS AS IDENTITY,
    reference text PRIMARY KEY,
    customer text NOT NULL,
    unit text NOT NULL,
    amount bigint NOT NULL,
    balance bigint NOT NULL,
    created timestamptz NOT NULL DEFAULT now()
  )`;

const spend = `
  WITH earlier AS (SELECT id, balance FROM spends WHERE reference = $1),
  taken AS (
    UPDATE balances SET balance = balance - $4
    WHERE customer = $2 AND unit = $3 AND balance >= $4 AND NOT EXISTS (SELECT FROM earlier)
    RETURNING balance
  ),
  made AS (
    INSERT INTO spends (reference, customer, unit, amount, balance)
    SELECT $1, $2, $3, $4, balance FROM taken RETURNING id, balance
  )
  SELECT * FROM made UNION ALL SELECT * FROM earlier`;

const app = express();
app.disable("etag");
app.disable("x-powered-by");
app.post("/api/spends", express.json(), async (request, response) => {
  const { reference, customer, unit, amount } = request.body;
  const { rows } = await pool.query({ name: "spend", text: spend, values: [reference, customer, unit, amount] });
  if (rows.length === 0) return response.status(402).json({ error: "insufficient_balance" });
  response.json(rows[0]);
});

const [host, port] = process.env.ADDR.split(":");
pool.query(schema).then(() =>
  app.listen(Number(port), host, (error) => {
    if (error) throw error;
  }),
);
