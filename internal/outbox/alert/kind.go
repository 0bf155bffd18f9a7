package alert

// Kind is what an alert is about.
type Kind string

// The kinds of alert, and what each one's About holds.
const (
	FraudWarning       Kind = "fraud_warning"       // the warning's ID
	Source             Kind = "source"              // the name of another app
	SecondSubscription Kind = "second_subscription" // the newer subscription's ID
	PaidAfterEnd       Kind = "paid_after_end"      // the order's ID
	Dispute            Kind = "dispute"             // the dispute's ID
	DisputeLost        Kind = "dispute_lost"        // the dispute's ID
	Duplicate          Kind = "duplicate"           // the order's ID
	FulfilledTwice     Kind = "fulfilled_twice"     // the order's ID
	Unfulfilled        Kind = "unfulfilled"         // the order's ID
	Declaration        Kind = "declaration"         // the order's ID
	FileMissing        Kind = "file_missing"        // the name of the file, in lower case
	ProductsRefused    Kind = "products_refused"    // nothing
	Unmatched          Kind = "unmatched"           // the payment's ID
	RefundFailed       Kind = "refund_failed"       // the refund's ID
	Dead               Kind = "dead"                // the job's key
	Failing            Kind = "failing"             // the job's key
	Refused            Kind = "refused"             // the cause of refusing webhooks
	Erasure            Kind = "erasure"             // the digest of the address
	CatchUp            Kind = "catchup"             // what catch-up found wrong
	Endpoint           Kind = "endpoint"            // the cause of the trouble
	DiskFull           Kind = "disk_full"           // nothing
	DiskLow            Kind = "disk_low"            // nothing
	ReplicaBehind      Kind = "replica_behind"      // nothing
	SettingMissing     Kind = "setting_missing"     // the setting, and when it went missing
)

// kinds describes every kind, the most pressing first.
var kinds = []struct {
	kind  Kind
	title string
}{
	{DiskFull, "The disk is full"},
	{ReplicaBehind, "The replica is behind"},
	{DiskLow, "The disk is filling up"},
	{Dispute, "A payment is disputed"},
	{FraudWarning, "A payment may be fraud"},
	{Source, "Are these sales yours?"},
	{Duplicate, "A buyer paid twice"},
	{SecondSubscription, "A buyer subscribed twice"},
	{PaidAfterEnd, "A buyer paid for a subscription that has ended"},
	{FulfilledTwice, "One payment was fulfilled twice"},
	{SettingMissing, "A setting has gone missing"},
	{Dead, "Some work has stopped"},
	{Failing, "Some work keeps failing"},
	{Unfulfilled, "A paid order was never fulfilled"},
	{Declaration, "A buyer has not had all that they paid for"},
	{FileMissing, "A file that was bought is missing"},
	{ProductsRefused, "The Stripe key may not read products"},
	{RefundFailed, "A refund failed"},
	{DisputeLost, "A dispute was lost"},
	{Endpoint, "The webhook endpoint needs a look"},
	{CatchUp, "Events from Stripe went missing"},
	{Refused, "Webhooks were refused"},
	{Erasure, "An erasure is unfinished"},
	{Unmatched, "A payment has no order"},
}

// Kinds returns every kind, the most pressing first.
func Kinds() (all []Kind) {
	for _, k := range kinds {
		all = append(all, k.kind)
	}
	return all
}

// Title returns the kind as a headline for the owner.
func (k Kind) Title() string {
	for _, known := range kinds {
		if known.kind == k {
			return known.title
		}
	}
	return string(k)
}
