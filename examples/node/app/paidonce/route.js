// Serves the callback at /paidonce in a Next.js app. Leave this path out of any middleware that asks for a sign-in.

/** @param {Request} request */
export async function POST(request) {
  // `next build` loads every route, and should need neither the secret nor the database. So the import waits until here.
  const { receive } = await import("../../callback.js");
  const body = Buffer.from(await request.arrayBuffer());
  const status = receive(body, Object.fromEntries(request.headers));
  return new Response(null, { status });
}
