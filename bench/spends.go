//go:build linux

package main

import (
	"bytes"
	"cmp"
	"context"
	"database/sql"
	"errors"
	"flag"
	"fmt"
	"log"
	"math/rand/v2"
	"net/http"
	"os"
	"runtime"
	"syscall"

	"github.com/go-json-experiment/json"
)

const (
	spenders     = 1000
	creditsEach  = 10_000_000
	warmUpSpends = 3000
	balanceReads = 2000
)

var spent = metric{"spends a second", 0, true}

// A bank is a server on which each spender has creditsEach.
type bank struct {
	*server
	balance func(spender int) (int, error)
}

var banks = []struct {
	contender
	open func(context.Context, *workspace) (bank, error)
}{
	{contender{name: "paidonce", role: subject}, openPaidonceBank},
	{contender{name: "express", role: peer}, openExpressBank},
}

// spendsScenario has the servers take turns at spends, and then times a balance with a long history.
func spendsScenario(flags *flag.FlagSet) func(context.Context, *workspace) error {
	rounds := countFlag(flags, "rounds", 3, 100, "turns for each server")
	spends := countFlag(flags, "spends", 15_000, maxEvents, "spends timed in each turn")
	history := countFlag(flags, "history", 1_000_000, creditsEach-1, "spends before a balance is timed")

	return func(ctx context.Context, w *workspace) error {
		results := make([]result, len(banks))
		for round := range *rounds {
			for turn := range banks {
				i := (round + turn) % len(banks)
				b := banks[i]
				f, err := timeSpends(ctx, w, b.open, *spends)
				if errors.Is(err, errNotInstalled) {
					log.Printf("SKIPPED %s: %v", b.name, err)
				} else if err != nil {
					return fmt.Errorf("%s: %w", b.name, err)
				} else {
					log.Printf("round %d  %-12s %6.0f spends/s  p99 %.1f ms", round+1, b.name, f[spent], f[p99])
				}
				results[i] = result{b.contender, append(results[i].turns, f)}
			}
		}
		reads, err := timeBalance(ctx, w, *history)
		if err != nil {
			return fmt.Errorf("time a balance: %w", err)
		}
		fmt.Printf("\nRounds: %d, of %d spends by %d buyers over %d connections, on %d cores. Figures are medians.\n\n",
			*rounds, *spends, spenders, connections, runtime.NumCPU())
		return printTable(os.Stdout, rowsOf(results, []metric{spent, p50, p99}), fmt.Sprintf(
			"\nEvery balance was right afterwards, and repeats took nothing.\n"+
				"GET /api/balances after %d spends by that buyer: p50 %.3f ms, p99 %.3f ms.\n",
			*history, percentileMS(reads.latencies, 50), percentileMS(reads.latencies, 99)))
	}
}

func timeSpends(ctx context.Context, w *workspace, open func(context.Context, *workspace) (bank, error), n int) (figures, error) {
	syscall.Sync() // The last turn's writes must not slow this one's.
	b, err := open(ctx, w)
	if err != nil {
		return nil, err
	}
	defer b.close()

	taken := make([]int, spenders)
	requests := make([]request, warmUpSpends+n)
	for i := range requests {
		spender, amount := rand.N(spenders), 1+rand.N(5)
		taken[spender] += amount
		requests[i] = apiRequest(http.MethodPost, "/api/spends", fmt.Sprintf(
			`{"customer":%q,"reference":"job-%s","unit":"credits","amount":%d}`, spenderID(spender), randomID(16), amount))
	}
	warmUp := requests[:warmUpSpends]
	if err := b.acknowledge(ctx, warmUp); err != nil {
		return nil, b.explain(fmt.Errorf("warm up: %w", err))
	}
	l, err := fire(ctx, b.addr, requests[warmUpSpends:], connections)
	if err := cmp.Or(err, l.firstFailure); err != nil {
		return nil, b.explain(err)
	}
	if err := b.acknowledge(ctx, warmUp); err != nil {
		return nil, b.explain(fmt.Errorf("repeat: %w", err))
	}
	for spender, amount := range taken {
		if err := b.wantBalance(spender, creditsEach-amount); err != nil {
			return nil, err
		}
	}
	return figures{
		spent: float64(n) / l.took.Seconds(),
		p50:   percentileMS(l.latencies, 50),
		p99:   percentileMS(l.latencies, 99),
	}, nil
}

func (b bank) wantBalance(spender, want int) error {
	got, err := b.balance(spender)
	if err == nil && got != want {
		return fmt.Errorf("%s has a balance of %d, want %d", spenderID(spender), got, want)
	}
	return err
}

func spenderID(n int) string { return fmt.Sprintf("cus_Sample%d", n) }

func balancePath(spender int) string { return "/api/balances?customer=" + spenderID(spender) }

func apiRequest(method, path, body string) request {
	return request{fmt.Appendf(nil, "%s %s HTTP/1.1\r\n"+
		"Host: localhost\r\n"+
		"Authorization: Bearer %s\r\n"+
		"Content-Type: application/json\r\n"+
		"Content-Length: %d\r\n\r\n%s", method, path, apiKey, len(body), body)}
}

// openPaidonceBank has each spender buy their credits.
func openPaidonceBank(ctx context.Context, w *workspace) (bank, error) {
	s, err := startPaidonce(ctx, w)
	if err != nil {
		return bank{}, err
	}
	declared := fmt.Appendf(nil, `"paidonce_credits": "%d", "order_id"`, creditsEach)
	purchases := make([]request, spenders)
	for i := range purchases {
		sale := newSale(newReference())
		sale["customer"] = fmt.Sprintf("%q", spenderID(i))
		purchases[i] = newRequest(bytes.Replace(render(sale), []byte(`"order_id"`), declared, 1))
	}
	if _, _, err := s.deliver(ctx, purchases, connections); err != nil {
		defer s.close()
		return bank{}, s.explain(err)
	}
	return bank{s, func(spender int) (int, error) {
		_, body, err := s.get(ctx, client, balancePath(spender))
		if err != nil {
			return 0, err
		}
		var list struct {
			Data []struct {
				Balance int `json:"balance"`
			} `json:"data"`
		}
		if err := json.Unmarshal(body, &list); err != nil || len(list.Data) != 1 {
			return 0, fmt.Errorf("GET %s answered %.300s", balancePath(spender), body)
		}
		return list.Data[0].Balance, nil
	}}, nil
}

func openExpressBank(ctx context.Context, w *workspace) (bank, error) {
	s, err := startNode(ctx, w, "spends", nil, "spends.cjs")
	if err != nil {
		return bank{}, err
	}
	_, err = w.postgres.psql(peerDatabase, fmt.Sprintf(
		"INSERT INTO balances SELECT 'cus_Sample' || n, 'credits', %d FROM generate_series(0, %d) n", creditsEach, spenders-1))
	if err != nil {
		s.close()
		return bank{}, err
	}
	var balances map[string]int // read at once, since each query starts a program
	return bank{s, func(spender int) (int, error) {
		if balances == nil {
			all, err := w.postgres.psql(peerDatabase, "SELECT json_object_agg(customer, balance) FROM balances")
			if err := cmp.Or(err, json.Unmarshal([]byte(all), &balances)); err != nil {
				return 0, err
			}
		}
		return balances[spenderID(spender)], nil
	}}, nil
}

// timeBalance reads, one request at a time, the balance of a buyer who has spent one credit many times.
func timeBalance(ctx context.Context, w *workspace, spends int) (load, error) {
	b, err := openPaidonceBank(ctx, w)
	if err != nil {
		return load{}, err
	}
	defer b.close()
	b.stop()
	if err := insertSpends(ctx, b.useSQLite(), spenderID(0), spends); err != nil {
		return load{}, fmt.Errorf("insert spends: %w", err)
	}
	running := b.process
	if err := b.runPaidonce(ctx, w); err != nil {
		b.process = running // for close
		return load{}, err
	}
	if err := b.wantBalance(0, creditsEach-spends); err != nil {
		return load{}, err
	}
	reads := make([]request, balanceReads)
	for i := range reads {
		reads[i] = apiRequest(http.MethodGet, balancePath(0), "")
	}
	l, err := fire(ctx, b.addr, reads, 1)
	return l, cmp.Or(err, l.firstFailure)
}

// insertSpends writes the rows of many spends of one credit, which would take minutes through the API.
func insertSpends(ctx context.Context, path, customer string, spends int) error {
	db, err := sql.Open("sqlite", "file:"+path+"?_pragma=synchronous(off)")
	if err != nil {
		return err
	}
	defer db.Close()
	// Amounts are stored in hundredths.
	_, err = db.ExecContext(ctx, `
		WITH RECURSIVE numbers (n) AS (SELECT 1 UNION ALL SELECT n + 1 FROM numbers WHERE n < ?2)
		INSERT INTO spends (reference, digest, unit, amount, balance, created, note, spent_as)
			SELECT printf('job-%016d', n), n, unit, 100, remaining - 100 * n, unixepoch(), '', 1
			FROM lots CROSS JOIN numbers WHERE customer = ?1;
		INSERT INTO draws (spend, lot, amount)
			SELECT spends.seq, lots.seq, 100 FROM lots CROSS JOIN spends WHERE customer = ?1;
		UPDATE lots SET remaining = remaining - 100 * ?2, spent_as = 1 WHERE customer = ?1`, customer, spends)
	return err
}
