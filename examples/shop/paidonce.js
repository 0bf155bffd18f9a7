// The calls that the shop makes to paidonce. The defaults are those of `paidonce dev`.

const baseURL = process.env.PAIDONCE_URL ?? "http://localhost:3000";
const apiKey = process.env.PAIDONCE_API_KEY ?? "paidonce-dev-api-key";

/**
 * These are the fields of an order that the shop uses. docs/openapi.yaml has them all.
 *
 * @typedef {object} Order
 * @property {string} id
 * @property {string} status
 * @property {{description: string | null, quantity: number}[]} items
 * @property {{credits: {amount: number, unit: string}[]}} benefits
 */

/** An answer that is not 2xx. Its code says what went wrong, such as "insufficient_balance". */
export class PaidonceError extends Error {
  /** @param {{code: string, message: string}} problem */
  constructor(problem) {
    super(problem.message);
    this.code = problem.code;
  }
}

/**
 * @template T
 * @param {string} path
 * @param {RequestInit} [options]
 * @returns {Promise<T>}
 */
async function call(path, options) {
  const response = await fetch(new URL(`/api/${path}`, baseURL), {
    ...options,
    headers: { Authorization: `Bearer ${apiKey}`, "Content-Type": "application/json" },
    signal: AbortSignal.timeout(60_000),
  });
  const answer = await response.json();
  if (!response.ok) {
    throw new PaidonceError(answer.error);
  }
  return answer;
}

/** @type {<T>(path: string, query: Record<string, string>) => Promise<T>} */
const get = (path, query) => call(`${path}?${new URLSearchParams(query)}`);

/** @type {<T>(path: string, body: object) => Promise<T>} */
const post = (path, body) => call(path, { method: "POST", body: JSON.stringify(body) });

/**
 * Says whether a user may use a plan now, and if not, why.
 *
 * @param {string} user
 * @param {string} plan
 * @returns {Promise<{active: boolean, reason: string | null}>}
 */
export function access(user, plan) {
  return get("access", { client_reference_id: user, plan });
}

/** @param {string} user */
export async function credits(user) {
  /** @type {{data: {unit: string, balance: number}[]}} */
  const balances = await get("balances", { client_reference_id: user });
  return balances.data.find((balance) => balance.unit === "credits")?.balance ?? 0;
}

/**
 * Lists a user's orders, newest first.
 *
 * @param {string} user
 * @param {Record<string, string>} filter
 */
export async function orders(user, filter) {
  /** @type {{data: Order[]}} */
  const list = await get("orders", { client_reference_id: user, ...filter });
  return list.data;
}

/**
 * Starts a checkout. The same reference gives the same one again, and its url is null once it has been completed.
 *
 * @param {string} user
 * @param {string} reference
 * @param {string} plan
 * @param {string} shopURL
 * @returns {Promise<{id: string, url: string | null}>}
 */
export function checkout(user, reference, plan, shopURL) {
  return post("checkout_sessions", {
    client_reference_id: user,
    reference,
    items: [{ plan }],
    success_url: `${shopURL}/thanks?session={CHECKOUT_SESSION_ID}`,
    cancel_url: shopURL,
  });
}

/**
 * Takes credits from a user. The same reference takes them only once.
 *
 * @param {string} user
 * @param {string} reference
 * @param {number} amount
 * @returns {Promise<{id: string, balance: number}>}
 */
export function spend(user, reference, amount) {
  return post("spends", { client_reference_id: user, reference, amount });
}

/**
 * Opens Stripe's customer portal, where a subscriber can cancel or change their card.
 *
 * @param {string} user
 * @param {string} returnURL
 * @returns {Promise<{url: string}>}
 */
export function portal(user, returnURL) {
  return post("portal_sessions", { client_reference_id: user, return_url: returnURL });
}
