// A shop that sells a subscription and credits. It has no Stripe SDK and no database: it asks paidonce what each user has.

import { randomUUID } from "node:crypto";
import { fileURLToPath } from "node:url";
import cookieSession from "cookie-session";
import express from "express";
import * as paidonce from "./paidonce.js";

// These are the lookup keys of two prices at Stripe, or in prices.json.
const PRO = "pro_monthly";
const CREDIT_PACK = "credit_pack";

const CREDITS_PER_REPORT = 10;

/** A subscription that has no access for one of these reasons still exists. Its owner should mend it, not buy another. */
const MENDABLE = ["past_due", "unpaid", "paused", "collection_paused", "disputed"];

/** What a buyer is told when paidonce refuses a request with one of these codes. */
const REFUSALS = new Map([
  ["insufficient_balance", { status: 402, title: "You have too few credits", text: "Buy a credit pack first." }],
  ["already_paid", { status: 409, title: "You have already bought this", text: "You have not been charged again." }],
  ["no_customer", { status: 404, title: "You have no subscription", text: "There is nothing to manage yet." }],
]);

const app = express();
app.set("view engine", "ejs");
app.set("views", fileURLToPath(new URL("views", import.meta.url)));
app.use(express.urlencoded());
app.use(cookieSession({ secret: process.env.SESSION_SECRET ?? randomUUID(), sameSite: "lax" }));

app.get("/", async (request, response) => {
  // A random ID in a signed cookie stands in for your app's own sign-in.
  const user = request.session?.user ?? randomUUID();
  request.session = { user };
  const [subscription, credits, orders] = await Promise.all([
    subscriptionOf(user),
    paidonce.credits(user),
    paidonce.orders(user, { limit: "10" }),
  ]);
  response.set("Cache-Control", "no-store");
  response.render("home", {
    subscription,
    credits,
    orders,
    formID: randomUUID(),
    PRO,
    CREDIT_PACK,
    CREDITS_PER_REPORT,
  });
});

// The routes below are for someone who has been to the home page.
app.use((request, response, next) => {
  if (!request.session?.user) {
    return response.redirect(303, "/");
  }
  response.locals.user = request.session.user;
  next();
});

// Each form carries an ID that was chosen when its page was made. paidonce acts once for each reference,
// so a double click or a reload neither charges nor spends twice.
app.post(["/buy", "/report"], (request, response, next) => {
  const formID = request.body?.formID;
  if (typeof formID !== "string" || !/^[\w-]{1,64}$/.test(formID)) {
    return response.redirect(303, "/");
  }
  response.locals.reference = `${response.locals.user}:${formID}`;
  next();
});

app.post("/buy", async (request, response) => {
  const { user, reference } = response.locals;
  const { plan } = request.body;
  const subscription = await subscriptionOf(user);
  const forSale = subscription.exists ? [CREDIT_PACK] : [CREDIT_PACK, PRO];
  if (!forSale.includes(plan)) {
    return response.redirect(303, "/");
  }
  const session = await paidonce.checkout(user, `${reference}:${plan}`, plan, shopURL());
  response.redirect(303, session.url ?? `/thanks?session=${session.id}`);
});

app.get("/thanks", async (request, response) => {
  const { session } = request.query;
  if (typeof session !== "string" || !/^cs_\w{1,200}$/.test(session)) {
    return response.redirect(303, "/");
  }
  // The buyer can be back before Stripe has told paidonce, so this waits a little for the payment.
  const [order] = await paidonce.orders(response.locals.user, { checkout_session: session, wait: "3s" });
  response.render("thanks", { order });
});

app.post("/report", async (_request, response) => {
  const { user, reference } = response.locals;
  const { balance } = await paidonce.spend(user, reference, CREDITS_PER_REPORT);
  response.render("notice", { title: "Here is your report", text: `You have ${balance} credits left.` });
});

app.get("/pro", async (_request, response) => {
  const { active } = await paidonce.access(response.locals.user, PRO);
  if (!active) {
    return response.status(403).render("notice", { title: "This page is for Pro", text: "Subscribe to see it." });
  }
  response.render("notice", { title: "Welcome to Pro", text: "Only subscribers can see this page." });
});

app.post("/portal", async (_request, response) => {
  const { url } = await paidonce.portal(response.locals.user, shopURL());
  response.redirect(303, url);
});

/** @type {express.ErrorRequestHandler} */
const explainError = (error, _request, response, _next) => {
  const refusal = error instanceof paidonce.PaidonceError && REFUSALS.get(error.code);
  if (refusal) {
    return response.status(refusal.status).render("notice", refusal);
  }
  console.error(error);
  response.status(error.status ?? 500).render("notice", { title: "That did not work", text: "Please try again." });
};
app.use(explainError);

const server = app.listen(Number(process.env.PORT ?? 4000), "127.0.0.1", (error) => {
  if (error) {
    throw error;
  }
  console.log(`Listening at ${shopURL()}`);
});

/** Returns the address that Stripe sends buyers back to. */
function shopURL() {
  const { port } = /** @type {import("node:net").AddressInfo} */ (server.address());
  return process.env.SHOP_URL ?? `http://127.0.0.1:${port}`;
}

/** @param {string} user */
async function subscriptionOf(user) {
  const { active, reason } = await paidonce.access(user, PRO);
  return { active, exists: active || MENDABLE.includes(reason ?? "") };
}
