//go:build linux

// Bench measures the real paidonce binary on loopback. It runs on Linux.
//
//	go run ./bench            paidonce side by side with its peers, without a key
//	go run ./bench renewals   renewal day with a key, and a buyer's wait meanwhile
//	go run ./bench purchases  whole Checkout purchases with a key and no rate limit
//	go run ./bench limits     paidonce's memory, idle CPU, callback delay and use of Stripe
//	go run ./bench scale      paidonce with a small database and with a large one
//	go run ./bench spends     spends of credits beside Express and PostgreSQL, and a balance after a million
//
// Databases go under TMPDIR, which must be on a disk for fsync to cost anything.
package main

import (
	"context"
	"flag"
	"fmt"
	"log"
	"maps"
	"os"
	"os/signal"
	"slices"
	"strconv"
	"strings"
	"syscall"
)

// A scenario declares its flags and returns what to run once they are parsed.
type scenario func(*flag.FlagSet) func(context.Context, *workspace) error

var scenarios = map[string]scenario{
	"compare":   compareScenario,
	"limits":    limitsScenario,
	"purchases": purchasesScenario,
	"renewals":  renewalsScenario,
	"scale":     scaleScenario,
	"spends":    spendsScenario,
}

func main() {
	log.SetFlags(0)
	if err := run(os.Args[1:]); err != nil {
		log.Fatal("bench: ", err)
	}
}

func run(args []string) error {
	name := "compare"
	if len(args) > 0 && !strings.HasPrefix(args[0], "-") {
		name, args = args[0], args[1:]
	}
	declare, ok := scenarios[name]
	if !ok {
		return fmt.Errorf("no scenario %q: choose from %s", name, strings.Join(slices.Sorted(maps.Keys(scenarios)), ", "))
	}
	flags := flag.NewFlagSet("bench "+name, flag.ExitOnError)
	binary := flags.String("binary", "", "measure the paidonce binary at this `path` instead of building one")
	flags.BoolVar(&randomIDs, "random-ids", false, "make Stripe's IDs random throughout, and not begin with the time as real ones do")
	measure := declare(flags)
	if err := flags.Parse(args); err != nil {
		return err
	}
	if flags.NArg() > 0 {
		return fmt.Errorf("unexpected argument %q: the scenario goes before the flags", flags.Arg(0))
	}

	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	defer stop()
	w, err := newWorkspace(*binary)
	if err != nil {
		return err
	}
	defer w.close()
	return measure(ctx, w)
}

// countFlag declares a flag that takes a number from 1 to most.
func countFlag(flags *flag.FlagSet, name string, value, most int, usage string) *int {
	flags.Func(name, fmt.Sprintf("`number` of %s (default %d)", usage, value), func(s string) (err error) {
		if value, err = strconv.Atoi(s); err != nil || value < 1 || value > most {
			return fmt.Errorf("want a number from 1 to %d", most)
		}
		return nil
	})
	return &value
}

// onlyFlag declares -only, which narrows names to those given.
func onlyFlag(flags *flag.FlagSet, names []string) (chosen func(name string) bool) {
	only, all := names, strings.Join(names, ", ")
	flags.Func("only", "run only these comma-separated `names`: "+all, func(s string) error {
		only = strings.Split(strings.ToLower(strings.ReplaceAll(s, " ", "")), ",")
		for _, name := range only {
			if !slices.Contains(names, name) {
				return fmt.Errorf("%q is not one of %s", name, all)
			}
		}
		return nil
	})
	return func(name string) bool { return slices.Contains(only, name) }
}
