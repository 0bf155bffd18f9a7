package e2e

import (
	"context"
	"encoding/csv"
	"fmt"
	"net/http"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"paidonce/internal/db"
	sim "paidonce/internal/demo/stripesim"
	"paidonce/internal/inbox/fees"
	"paidonce/internal/inbox/rebuild"
	"paidonce/internal/ledger"
	"paidonce/internal/ops/doctor"
	"paidonce/internal/stripe"
)

const oneDay = 24 * time.Hour

// entriesOf returns the entries of a Stripe object's sale, oldest first.
func (s *testShop) entriesOf(id string) []ledger.Entry {
	entries := get[db.List[ledger.Entry]](s, "/api/entries?order="+id).Data
	slices.Reverse(entries)
	return entries
}

// wantEntries expects a sale's entries apart from fees, each as "day kind amount tax". Days count from start.
func (s *testShop) wantEntries(id string, start time.Time, want ...string) {
	s.T.Helper()
	var have []string
	for _, e := range s.entriesOf(id) {
		text := fmt.Sprintf("%d %s %d %d", e.At.UTC().Sub(start.Truncate(time.Second))/oneDay, e.Kind, e.Total.Amount, e.AmountTax)
		if e.OutsideStripe {
			text += " outside"
		}
		if e.Kind != ledger.FeeEntry {
			have = append(have, text)
		}
	}
	if !slices.Equal(have, want) {
		s.T.Errorf("entries are %q, want %q", have, want)
	}
}

// goBack sets Stripe's clock some days before now, and returns that time.
func (s *testShop) goBack(days time.Duration) time.Time {
	s.Sim.SetNow(time.Now().Add(-days*oneDay - time.Hour))
	return s.Sim.Now()
}

func TestAnInvoiceCountsWhenItIsPaid(t *testing.T) {
	inEveryOrder(t, func(s *testShop) (sim.Events, func()) {
		start := s.goBack(35)
		invoice := s.Sim.Invoice(sim.Invoice{Items: []sim.Item{{Name: "Work", Amount: 50000}}}).Invoice
		s.Sim.Advance(35 * oneDay)
		paid := s.Sim.PayInvoice(invoice, sim.Succeeds)
		return paid.Events.Only("invoice.paid", "invoice_payment.paid", "payment_intent.succeeded"), func() {
			s.wantEntries(invoice, start, "35 sale 50000 0")
			wantEqual(s.T, "paid_at", int64(s.OrderOf(invoice).PaidAt), paid.Events[0].Created)
		}
	})
}

func TestPartPaymentsCountEachOnItsDay(t *testing.T) {
	inEveryOrder(t, func(s *testShop) (sim.Events, func()) {
		start := s.goBack(20)
		invoice := s.Sim.Invoice(sim.Invoice{Items: []sim.Item{{Amount: 10000}}, Extras: sim.Extras{TaxPercent: 10}}).Invoice
		s.Sim.Advance(oneDay)
		events := s.Sim.PayPart(invoice, 4000).Events
		s.Sim.Advance(10 * oneDay)
		events = append(events, s.Sim.PayPart(invoice, 7000).Events...)
		return events.Only("invoice.paid", "invoice_payment.paid"), func() {
			s.wantEntries(invoice, start, "1 sale 4000 0", "11 sale 7000 1000")
		}
	})
}

func TestADelayedPaymentCountsWhenItSettles(t *testing.T) {
	inEveryOrder(t, func(s *testShop) (sim.Events, func()) {
		start := s.goBack(9)
		r := s.Sim.Checkout(sim.Checkout{Outcome: sim.Processing})
		s.Sim.Advance(4 * oneDay)
		events := append(r.Events, s.Sim.Settle(r.PaymentIntent).Events...)
		return events.Only("checkout.session.completed", "checkout.session.async_payment_succeeded", "payment_intent.succeeded"),
			func() { s.wantEntries(r.Session, start, "4 sale 2000 0") }
	})
}

func TestACaptureCountsWhenItIsMade(t *testing.T) {
	for name, capture := range map[string]func(*sim.Stripe, string, int64) sim.Result{
		"basil": (*sim.Stripe).Capture, "before basil": (*sim.Stripe).CaptureBeforeBasil,
	} {
		t.Run(name, func(t *testing.T) {
			inEveryOrder(t, func(s *testShop) (sim.Events, func()) {
				start := s.goBack(9)
				r := s.sale(sim.Payment{Amount: 10000, Outcome: sim.Authorised})
				s.Sim.Advance(3 * oneDay)
				events := append(r.Events, capture(s.Sim, r.PaymentIntent, 6000).Events...)
				return events.Only("charge.succeeded", "charge.captured", "payment_intent.succeeded", "refund.created"), func() {
					s.wantEntries(r.PaymentIntent, start, "3 sale 6000 0")
					s.wantLines(r.PaymentIntent, "Purchase: $100.00", "Not charged: -$40.00")
				}
			})
		})
	}
}

func TestARefundAndItsFailureAreTwoEntries(t *testing.T) {
	inEveryOrder(t, func(s *testShop) (sim.Events, func()) {
		start := s.goBack(9)
		r := s.Sim.Checkout(sim.Checkout{Extras: sim.Extras{TaxPercent: 10}})
		s.Sim.Advance(oneDay)
		refund := s.Sim.Refund(r.PaymentIntent, 1100)
		s.Sim.Advance(oneDay)
		events := slices.Concat(r.Events, refund.Events, s.Sim.FailRefund(refund.Refund).Events)
		return events.Only("checkout.session.completed", "refund.created", "charge.refunded", "refund.failed"), func() {
			s.wantEntries(r.Session, start, "0 sale 2200 200", "1 refund -1100 -100", "2 refund_failed 1100 100")
		}
	})
}

func TestRefundsKnownOnlyByTheirTotalKeepTheirDaysAndShareAllTheTax(t *testing.T) {
	inEveryOrder(t, func(s *testShop) (sim.Events, func()) {
		start := s.goBack(9)
		r := s.Sim.Checkout(sim.Checkout{Items: []sim.Item{{Amount: 1000}}, Extras: sim.Extras{TaxPercent: 10}})
		events := r.Events
		for _, amount := range []int64{367, 367, 366} {
			s.Sim.Advance(oneDay)
			events = append(events, s.Sim.Refund(r.PaymentIntent, amount).Events...)
		}
		return events.Only("checkout.session.completed", "charge.refunded"), func() {
			s.wantEntries(r.Session, start, "0 sale 1100 100", "1 refund -367 -33", "2 refund -367 -34", "3 refund -366 -33")
		}
	})
}

func TestAnInquiryMovesMoneyOnlyAsAChargeback(t *testing.T) {
	inEveryOrder(t, func(s *testShop) (sim.Events, func()) {
		start := s.goBack(9)
		r := s.sale(sim.Payment{})
		s.Sim.Advance(oneDay)
		inquiry := s.Sim.Inquiry(r.PaymentIntent)
		events := append(r.Events, inquiry.Events...)
		for _, status := range []sim.DisputeStatus{sim.NeedsResponse, sim.Won} {
			s.Sim.Advance(2 * oneDay)
			events = append(events, s.Sim.UpdateDispute(inquiry.Dispute, status).Events...)
		}
		return events.Only("payment_intent.succeeded", "charge.dispute.created", "charge.dispute.closed"), func() {
			s.wantEntries(r.PaymentIntent, start, "0 sale 2000 0", "3 dispute -2000 0", "5 dispute_won 2000 0")
		}
	})
}

func TestACreditNoteCountsOnce(t *testing.T) {
	inEveryOrder(t, func(s *testShop) (sim.Events, func()) {
		start := s.goBack(9)
		invoice := s.Sim.Invoice(sim.Invoice{Items: []sim.Item{{Amount: 30000}}}).Invoice
		s.Play(s.Sim.PayInvoice(invoice, sim.Succeeds))
		s.Sim.Advance(oneDay)
		credit := s.Sim.Credit(invoice, sim.CreditNote{Refund: 10000, OutOfBand: 5000})
		return credit.Events.Only("credit_note.created", "refund.created", "charge.refunded"), func() {
			s.wantEntries(invoice, start, "0 sale 30000 0", "1 refund -10000 0", "1 refund -5000 0 outside")
		}
	})
}

func TestAnotherAppsSaleMakesNoEntry(t *testing.T) {
	eachKeyMode(t, func(t *testing.T, key bool) {
		s := webhooksOnly(t, setup{Key: key})
		r := s.Play(s.Sim.Pay(sim.Payment{Metadata: sim.WooCommerce("https://shop.example.com", "1001")}))
		s.Play(s.Sim.Refund(r.PaymentIntent, 100))
		s.Play(s.Sim.Subscribe(sim.Subscription{Items: s.monthly(""), Application: "ca_123"}))
		if entries := get[db.List[ledger.Entry]](s, "/api/entries").Data; len(entries) > 0 {
			t.Errorf("the entries are %+v", entries)
		}
	})
}

func TestARebuildDatesOldSalesWhosePayloadsAreGone(t *testing.T) {
	eachKeyMode(t, func(t *testing.T, key bool) {
		s := webhooksOnly(t, setup{Key: key})
		start := s.goBack(20)
		r := s.Play(s.sale(sim.Payment{Outcome: sim.Processing}))
		s.Sim.Advance(4 * oneDay)
		s.Play(s.Sim.Settle(r.PaymentIntent))
		s.Sim.Advance(oneDay)
		dispute := s.Play(s.Sim.Dispute(r.PaymentIntent)).Dispute
		s.Sim.Advance(5 * oneDay)
		s.Play(s.Sim.UpdateDispute(dispute, sim.Won))

		s.exec(`DELETE FROM payloads`, `DELETE FROM entries`,
			`UPDATE sales SET facts = json_remove(facts, '$.intents[0].when', '$.charges[0].when', '$.disputes[0].when')`)
		s.rebuild(false)
		s.wantEntries(r.PaymentIntent, start, "4 sale 2000 0", "5 dispute -2000 0", "10 dispute_won 2000 0")
	})
}

func TestAnEntryKeepsItsIDAsMoreBecomesKnown(t *testing.T) {
	t.Parallel()
	s := newTestShop(t, setup{})
	for _, r := range []sim.Result{s.Sim.Checkout(sim.Checkout{}), s.Sim.Checkout(sim.Checkout{Items: s.monthly("")})} {
		var seen []ledger.EntryID
		for _, e := range append(r.Events, s.Sim.Refund(r.PaymentIntent, 500).Events...) {
			s.Play(sim.Result{Events: sim.Events{e}})
			for _, entry := range s.entriesOf(r.PaymentIntent) {
				seen = append(seen, entry.ID)
			}
		}
		slices.Sort(seen)
		if seen = slices.Compact(seen); len(seen) != 2 {
			t.Errorf("a sale and its refund went by the IDs %v", seen)
		}
	}
}

func TestEntriesArePagedAndFiltered(t *testing.T) {
	t.Parallel()
	s := newTestShop(t, setup{})
	start := s.goBack(3)
	for range 3 {
		s.Play(s.Sim.Refund(s.Play(s.sale(sim.Payment{})).PaymentIntent, 100))
		s.Sim.Advance(oneDay)
	}
	var all []ledger.EntryID
	for query, more := "", true; more; query = "&starting_after=" + string(all[len(all)-1]) {
		page := get[db.List[ledger.Entry]](s, "/api/entries?limit=1"+query)
		all, more = append(all, page.Data[0].ID), page.HasMore
	}
	slices.Sort(all)
	wantEqual(t, "the number of entries", len(slices.Compact(all)), 6)

	second := fmt.Sprint(start.Add(oneDay).Unix())
	wantEqual(t, "one second's entries", len(get[db.List[ledger.Entry]](s, "/api/entries?from="+second+"&to="+second).Data), 2)
	for _, query := range []string{"from=2026", "to=31/01/2026", "from=2026-02-02&to=2026-02-01", "starting_after=ent_x"} {
		status, _ := s.Call(http.MethodGet, "/api/entries?"+query, "")
		wantEqual(t, "the answer to "+query, status, http.StatusBadRequest)
	}
}

// sheet runs an export, and returns each row by its columns' names.
func (s *testShop) sheet(args ...string) (rows []map[string]string) {
	s.T.Helper()
	out := s.Run(append([]string{"export"}, args...)...)
	records, err := csv.NewReader(strings.NewReader(strings.TrimPrefix(out.Stdout, "\ufeff"))).ReadAll()
	if err != nil || out.Code != 0 {
		s.T.Fatalf("export: %v %s", err, out.Stderr)
	}
	for _, record := range records[1:] {
		row := map[string]string{}
		for i, column := range records[0] {
			row[column] = record[i]
		}
		rows = append(rows, row)
	}
	return rows
}

func TestDaysAreThoseOfTheServersZone(t *testing.T) {
	t.Parallel()
	s := newTestShop(t, setup{})
	s.Sim.SetNow(time.Date(2025, 12, 31, 20, 0, 0, 0, time.UTC))
	sale := s.Play(s.sale(sim.Payment{}))
	december := s.sheet("--entries", "--to", "2025-12-31")
	s.Sim.Advance(10 * oneDay)
	s.Play(s.Sim.Refund(sale.PaymentIntent, 0))
	if later := s.sheet("--entries", "--to", "2025-12-31"); fmt.Sprint(later) != fmt.Sprint(december) {
		t.Errorf("a refund in January changed December from %v to %v", december, later)
	}

	// The zone comes from .env, which Go does not read by itself.
	dotenv := filepath.Join(filepath.Dir(s.Config.DB), ".env")
	inZone := func(zone string) { must(0, os.WriteFile(dotenv, []byte("TZ="+zone), 0o600)) }
	inZone("Asia/Kathmandu")
	wantEqual(t, "December's entries", len(s.sheet("--entries", "--to", "2025-12-31")), 0)
	entry := s.sheet("--entries", "--from", "2026-01-01", "--to", "2026-01-01")[0]
	wantEqual(t, "the sale's time", entry["at"], "2026-01-01 01:45:00")
	order := s.sheet("--from", "2026-01-01")[0]
	wantEqual(t, "the order's times", order["created"]+" "+order["created_utc"], "2026-01-01 01:45:00 2025-12-31 20:00:00")

	kathmandu := must(time.LoadLocation("Asia/Kathmandu"))
	days := must(ledger.NetSales(s.Read(), time.Date(2025, 12, 1, 0, 0, 0, 0, kathmandu)))
	wantEqual(t, "the chart's first day", days[0].Date.Format(time.DateOnly), "2026-01-01")

	inZone("Europe/Berlinn")
	wantText(t, s.Run("export").Stderr, "TZ names no time zone")
}

func TestHomeChartsOnlyMoneyThatMoved(t *testing.T) {
	t.Parallel()
	s := newTestShop(t, setup{})
	s.Play(s.sale(sim.Payment{Amount: 1250, Currency: "kwd"}))
	s.Play(s.sale(sim.Payment{Currency: "eur", Outcome: sim.Declined}))
	s.goBack(40)
	old := s.Play(s.sale(sim.Payment{Amount: 700}))
	s.Sim.SetNow(time.Now().Add(3 * oneDay)) // a clock that is wrong
	s.Play(s.Sim.Refund(old.PaymentIntent, 0))

	home := s.adminOwner().open("/admin", "<b>KWD 1.250</b> </span>", "<b>-$7.00</b> USD", `class="loss"`).html
	wantEqual(t, "the number of charts", strings.Count(home, "<figure"), 2)
	s.adminOwner().open("/admin/entries.csv", "refund,ord_"+old.PaymentIntent+",USD,-7.00")
}

func (s *testShop) feeReads() (reads int) {
	for _, r := range s.Sim.Requests() {
		if r.Path == fees.Path {
			reads++
		}
	}
	return reads
}

// readFees looks for the missing fees once, and returns how many reads that took.
func (s *testShop) readFees() int {
	s.T.Helper()
	before := s.feeReads()
	if err := s.Fees().ReadMissing(context.Background()); err != nil {
		s.T.Fatalf("read fees: %v", err)
	}
	return s.feeReads() - before
}

func TestFeesAreReadInBulkAndOnlyWhileMissing(t *testing.T) {
	t.Parallel()
	s := webhooksOnly(t, setup{Key: true})
	s.Sim.SetFault(nil)
	s.Sim.SettleIn("eur", 0.9)
	var payments sim.Events
	for i := range 120 {
		payments = append(payments, s.Payment(fmt.Sprint("bulk-", i)))
	}
	s.DeliverAtOnce(payments...)
	disputed := s.Play(s.sale(sim.Payment{}))
	s.Play(s.Sim.UpdateDispute(s.Play(s.Sim.Dispute(disputed.PaymentIntent)).Dispute, sim.Won))
	s.Play(s.Sim.FailRefund(s.Play(s.Sim.Refund(disputed.PaymentIntent, 500)).Refund))
	s.Sim.SetLateFees(true)
	late := s.Play(s.sale(sim.Payment{}))

	wantEqual(t, "the reads for 125 balance transactions", s.readFees(), 2)
	wantEqual(t, "the entries of a payment whose fee is late", len(s.entriesOf(late.PaymentIntent)), 1)
	s.Play(s.Sim.PostFee(late.PaymentIntent))
	s.readFees()
	wantEqual(t, "the reads while nothing is missing", s.readFees(), 0)

	var charged, booked int64
	for _, transaction := range s.Sim.BalanceTransactions() {
		charged += transaction.Fee
	}
	for _, day := range must(ledger.NetSales(s.Read(), time.Time{})) {
		if day.Fees.Currency == "eur" {
			booked -= day.Fees.Amount
		}
	}
	wantEqual(t, "the fees in euros", booked, charged)
	wantEqual(t, "the number of charts", strings.Count(s.adminOwner().open("/admin", "fees in that time: €").html, "<figure"), 1)

	fresh := s.dump("entries", "entry_totals")
	s.exec(`DELETE FROM entries`)
	s.rebuild(false)
	s.wantRows(fresh, "entries", "entry_totals")
}

func TestAnImportIsDatedByItsBalanceTransactions(t *testing.T) {
	t.Parallel()
	s := webhooksOnly(t, setup{Key: true})
	s.Sim.SetFault(nil)
	start := s.goBack(60)
	r := s.sale(sim.Payment{Outcome: sim.Processing})
	s.Sim.Advance(3 * oneDay)
	s.Sim.Settle(r.PaymentIntent)
	s.Sim.Advance(oneDay)
	refund := s.Sim.Refund(r.PaymentIntent, 500).Refund
	s.Sim.Advance(9 * oneDay)
	s.Sim.FailRefund(refund)

	s.Run("import")
	s.readFees()
	s.wantEntries(r.PaymentIntent, start, "3 sale 2000 0", "4 refund -500 0", "13 refund_failed 500 0")
	wantEqual(t, "paid_at", s.OrderOf(r.PaymentIntent).PaidAt, s.entriesOf(r.PaymentIntent)[0].At)
}

func TestAFeeThatNeverComesIsGivenUp(t *testing.T) {
	t.Parallel()
	s := webhooksOnly(t, setup{Key: true})
	s.Sim.SetFault(nil)
	s.Sim.SetLateFees(true)
	s.goBack(1)
	s.Play(s.sale(sim.Payment{}))
	wantEqual(t, "the reads of a last try", s.readFees(), 2)
	wantEqual(t, "the reads after it", s.readFees(), 0)
}

func TestAKeyThatMayNotReadFeesLosesOnlyFees(t *testing.T) {
	t.Parallel()
	s := newTestShop(t, setup{Key: true})
	s.Sim.SetFault(func(r sim.Request) sim.Fault {
		if r.Path == fees.Path {
			return sim.Forbidden
		}
		return sim.NoFault
	})
	sale := s.Play(s.sale(sim.Payment{}))
	s.wantPaidOnce(s.OrderOf(sale.PaymentIntent))
	if !slices.ContainsFunc(s.examine().Findings, func(f doctor.Finding) bool {
		return f.Level == doctor.Note && strings.Contains(f.Text, "fees")
	}) {
		t.Error("doctor does not mention the fees")
	}

	// The server looks by itself as it starts.
	s.Sim.SetFault(nil)
	s.Restart()
	s.WaitFor("the fee", func() bool { return len(s.entriesOf(sale.PaymentIntent)) == 2 })
	fee := s.entriesOf(sale.PaymentIntent)[1]
	if fee.Total.Amount != -sim.Fee(2000) || fee.Order != ledger.OrderID("ord_"+stripe.ID(sale.PaymentIntent)) {
		t.Errorf("the fee is %+v", fee)
	}
}

func TestAnUpgradeGivesOldOrdersTheirEntries(t *testing.T) {
	eachKeyMode(t, func(t *testing.T, key bool) {
		s := upgrade(t, key)
		s.WaitFor("the rebuild", func() bool { return must(rebuild.Read(s.Read())).Phase == rebuild.Done })
		for _, o := range s.Orders() {
			if !o.Status.WasPaid() {
				continue
			}
			sums := map[ledger.EntryKind]int64{}
			for _, e := range must(ledger.Entries(s.Read(), ledger.EntryFilter{Order: o.ID}, db.Page{})).Data {
				sums[e.Kind] += e.Total.Amount
			}
			refunded := -sums[ledger.RefundEntry] - sums[ledger.RefundFailedEntry]
			if sums[ledger.SaleEntry] != o.Total.Amount || refunded != o.AmountRefunded || o.PaidAt == 0 {
				t.Errorf("the entries of %+v come to %v", o, sums)
			}
			// An erased buyer's payloads are gone, and with them what the release did not store.
			if o.AmountTax == nil && o.Email != "" {
				t.Errorf("the tax of %s is not known", o.ID)
			}
		}
	})
}
