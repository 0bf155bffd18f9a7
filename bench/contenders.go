//go:build linux

package main

import (
	"cmp"
	"context"
	"fmt"
	"log"
	"os/exec"
	"path/filepath"
)

type role int

const (
	subject role = iota // paidonce itself
	peer                // what ratios are taken against
	ceiling             // stores nothing, so it is shown but not compared
)

// A contender is one way to receive Stripe's webhooks.
type contender struct {
	name  string
	role  role
	start starter
}

type starter func(context.Context, *workspace) (*server, error)

var contenders = []contender{
	{"paidonce", subject, func(ctx context.Context, w *workspace) (*server, error) { return startPaidonce(ctx, w) }},
	{"express", peer, nodePeer("orders", "express.cjs", "transaction")},
	{"express-cte", peer, nodePeer("orders", "express.cjs", "statement")},
	{"sync-engine", peer, nodePeer("stripe.payment_intents", "sync-engine.cjs")},
	{"go-sqlite", peer, goPeer("gosqlite", "orders")},
	{"ceiling", ceiling, goPeer("verifyonly", "")},
}

// goPeer runs a command under peers/, which keeps its orders in a SQLite table if one is named.
func goPeer(command, table string) starter {
	return func(ctx context.Context, w *workspace) (*server, error) {
		binary, err := w.build(ctx, module+"/bench/peers/"+command)
		if err != nil {
			return nil, err
		}
		s, err := newServer(w)
		if err != nil {
			return nil, err
		}
		env := []string{"ADDR=" + s.addr}
		if table != "" {
			path := s.useSQLite()
			env = append(env, "DATABASE_PATH="+path)
			s.finished = func() error { return s.wantOrders(sqliteValue[int](path, "SELECT count(*) FROM "+table)) }
		}
		return s, s.start(ctx, exec.Command(binary), env...)
	}
}

// peerDatabase is the name of a Node peer's database.
const peerDatabase = "shop"

// nodePeer runs a script under peers/node, which keeps its orders in a PostgreSQL table.
func nodePeer(table, script string, args ...string) starter {
	return func(ctx context.Context, w *workspace) (*server, error) {
		return startNode(ctx, w, table, nil, script, args...)
	}
}

// startQueuePeer runs the peer that reads from Stripe and makes its orders after the answer.
func startQueuePeer(ctx context.Context, w *workspace, env []string) (*server, error) {
	s, err := startNode(ctx, w, "orders", env, "queue.cjs")
	if err != nil {
		return nil, err
	}
	allOrders := s.finished
	s.deferred = true
	s.finished = func() error {
		jobs, err := w.postgres.number(peerDatabase,
			"SELECT count(*) FROM pgboss.job WHERE name IN ('event', 'callback') AND state <> 'completed'")
		if err == nil && jobs > 0 {
			return fmt.Errorf("%d jobs are not completed", jobs)
		}
		return cmp.Or(err, allOrders())
	}
	return s, nil
}

func startNode(ctx context.Context, w *workspace, table string, env []string, script string, args ...string) (*server, error) {
	if err := w.prepareNode(ctx); err != nil {
		return nil, err
	}
	s, err := newServer(w)
	if err != nil {
		return nil, err
	}
	pg := w.postgres
	if err := pg.exec("CREATE DATABASE " + peerDatabase); err != nil {
		return nil, err
	}
	s.finished = func() error { return s.wantOrders(pg.number(peerDatabase, "SELECT count(*) FROM "+table)) }
	s.diskBytes = func() (int, error) { return pg.number(peerDatabase, "SELECT pg_database_size(current_database())") }
	// Dropping it also keeps vacuum and checkpoints out of the next server's turn.
	s.dropDatabase = func() {
		if err := pg.exec("DROP DATABASE " + peerDatabase + " WITH (FORCE)"); err != nil && ctx.Err() == nil {
			log.Print("warning: ", err)
		}
	}
	cmd := exec.Command("node", append([]string{filepath.Join(w.nodeDir, script)}, args...)...)
	return s, s.start(ctx, cmd, append(env, "ADDR="+s.addr, "DATABASE_URL="+pg.url(peerDatabase), "NODE_ENV=production")...)
}
