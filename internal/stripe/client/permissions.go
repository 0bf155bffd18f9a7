package client

import (
	"net/url"
	"strings"
)

// Permission is one line of a restricted key.
type Permission struct {
	ID       string // as Stripe names it in a 403 and in the Dashboard's links; Write includes Read
	Resource string // as the Dashboard names it
	For      string
	Paths    []string // of the API, that it opens
}

// Writes reports whether the permission allows writes as well as reads.
func (p Permission) Writes() bool { return strings.HasSuffix(p.ID, "_write") }

// Permissions is the one list of all that paidonce uses. KeyLink and the docs derive from it, and a test holds every
// request against it.
var Permissions = []Permission{
	{"rak_event_read", "Events", "Catch-up and polling", []string{"/v1/events"}},
	{"rak_webhook_write", "Webhook Endpoints", "Creating the endpoint", []string{"/v1/webhook_endpoints"}},
	{"rak_checkout_session_write", "Checkout Sessions", "Orders and checkouts", []string{"/v1/checkout/sessions"}},
	{"rak_payment_intent_write", "Payment Intents", "Orders, payments and captures", []string{"/v1/payment_intents"}},
	{"rak_charge_write", "Charges and Refunds", "Orders and refunds", []string{"/v1/charges", "/v1/refunds"}},
	{"rak_invoice_read", "Invoices", "Orders", []string{"/v1/invoices", "/v1/invoice_payments"}},
	{"rak_subscription_read", "Subscriptions", "Access", []string{"/v1/subscriptions", "/v1/subscription_items"}},
	{"rak_dispute_read", "Payment Disputes", "Disputes", []string{"/v1/disputes"}},
	{"rak_credit_note_read", "Credit Notes", "Credit notes", []string{"/v1/credit_notes"}},
	{"rak_plan_read", "Prices", "Plans by lookup key", []string{"/v1/prices"}},
	{"rak_product_read", "Products", "Products' names, and what they give", []string{"/v1/products"}},
	{"rak_customer_read", "Customers", "Imported subscribers' addresses", nil}, // They are only expanded.
	{"rak_balance_read", "Balance", "Stripe's fees", []string{"/v1/balance_transactions"}},
	{"rak_customer_portal_write", "Customer Portal", "Portal sessions", []string{"/v1/billing_portal/sessions"}},
}

// KeyLink returns the Dashboard's page for a new restricted key, with every one of Permissions filled in.
func KeyLink(live bool) string {
	page := "https://dashboard.stripe.com/test/apikeys/create"
	if live {
		page = "https://dashboard.stripe.com/apikeys/create"
	}
	query := url.Values{}
	for _, p := range Permissions {
		query.Add("permissions[]", p.ID)
	}
	// The name comes last, so that a full stop which is copied with the link spoils no permission.
	return page + "?" + query.Encode() + "&name=paidonce"
}

// PermissionFix tells the owner what to do about a missing permission. It ends with KeyLink.
func PermissionFix(live bool) string {
	return "Add the permission to the key in the Dashboard, " +
		"or set STRIPE_SECRET_KEY to a new key with all that paidonce uses: " + KeyLink(live)
}
