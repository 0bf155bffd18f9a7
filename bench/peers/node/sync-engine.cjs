// Stripe Sync Engine, set up as its README shows. This is CommonJS because the
// package's ES module build cannot find its own migrations.
const { StripeSync, runMigrations } = require("@supabase/stripe-sync-engine");
const { poolConfig, secret, serve } = require("./serve.cjs");

const sync = new StripeSync({
  poolConfig,
  stripeWebhookSecret: secret,
  // The constructor wants a key, but a succeeded PaymentIntent is never fetched again.
  stripeSecretKey: "unused",
  backfillRelatedEntities: false,
});

runMigrations({ databaseUrl: poolConfig.connectionString, schema: "stripe", logger: console }).then(() =>
  serve((body, signature) => sync.processWebhook(body, signature)),
);
