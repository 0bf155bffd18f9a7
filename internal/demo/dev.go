package demo

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"maps"
	"math/rand/v2"
	"net"
	"net/http"
	"net/url"
	"slices"
	"strings"
	"text/tabwriter"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"
	"github.com/spf13/cobra"

	"paidonce/internal/api"
	"paidonce/internal/config"
	"paidonce/internal/demo/stripesim"
	"paidonce/internal/text"
	"paidonce/internal/web"
)

// devAPIKey is the API key of a dev server that only this machine can reach, unless another is set.
const devAPIKey = "paidonce-dev-api-key"

// devSettings are the only settings that dev reads. It must never reach a real Stripe account, mail server or database.
var devSettings = []string{"PAIDONCE_ADDR", "PAIDONCE_API_KEY", "PAIDONCE_CALLBACK_URL", "PAIDONCE_CALLBACK_SECRET"}

// DevCommand returns the dev command.
func DevCommand(start Start, log *slog.Logger) *cobra.Command {
	cmd := &cobra.Command{
		Use:   "dev [ACTION ID]",
		Short: "Test your own app against a simulated Stripe",
		Long: "Runs the real server with a simulated Stripe, a temporary database and a mail server that sends nothing.\n" +
			"It reads only these settings: " + strings.Join(devSettings, ", ") + ".\n\n" +
			"With an action, it makes something happen on the dev server that is running:\n" + describeActions(),
		Example: "  paidonce dev --prices prices.json\n  paidonce dev pay cs_test_123\n  paidonce dev advance 30d",
		Args: func(_ *cobra.Command, args []string) error {
			if len(args) == 0 {
				return nil
			}
			if _, err := findAction(args[0]); err != nil {
				return err
			}
			if len(args) != 2 {
				return errors.New("give an action and one ID")
			}
			return nil
		},
	}
	prices := cmd.Flags().String("prices", "", "a JSON `file` with your prices, as Stripe lists them")
	var request actionRequest
	cmd.Flags().StringVar(&request.Email, "email", "", "for pay and decline: the address that the buyer types in")
	cmd.Flags().Int64Var(&request.Amount, "amount", 0, "for refund: the amount in minor units, instead of all that remains")
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		vars, err := loadDevSettings()
		if err != nil {
			return err
		}
		if len(args) == 0 {
			return serveDev(cmd.Context(), cmd.OutOrStdout(), start, log, vars, *prices)
		}
		request.ID = args[1]
		return askDevServer(cmd.Context(), cmd.OutOrStdout(), vars, args[0], request)
	}
	return cmd
}

func loadDevSettings() (config.Vars, error) {
	vars, err := config.LoadVars()
	if err != nil {
		return nil, err
	}
	maps.DeleteFunc(vars, func(name, _ string) bool { return !slices.Contains(devSettings, name) })
	c, err := config.Parse(vars)
	if err != nil || c.APIKey != "" {
		return vars, err
	}
	host, _, _ := net.SplitHostPort(c.Addr)
	if host != "localhost" && !net.ParseIP(host).IsLoopback() {
		return nil, errors.New("other machines can reach PAIDONCE_ADDR, so set PAIDONCE_API_KEY to a key of your own")
	}
	vars["PAIDONCE_API_KEY"] = devAPIKey
	return vars, nil
}

func serveDev(ctx context.Context, out io.Writer, start Start, log *slog.Logger, own config.Vars, pricesFile string) (err error) {
	prices, err := loadPrices(pricesFile)
	if err != nil {
		return err
	}
	d := &devServer{ready: make(chan struct{})}
	defer func() { err = errors.Join(err, d.close()) }()
	// Each run has new IDs. Otherwise an app that remembers the last run would drop its messages as repeats.
	vars, err := d.open(stripesim.Options{Seed: rand.Uint64(), Clock: d.now, Disorder: disorder})
	if err != nil {
		return err
	}
	for i, p := range prices {
		prices[i].ID = d.stripe.AddPrice(p)
	}
	maps.Copy(vars, own)
	vars["PAIDONCE_SHOP_NAME"] = "Dev Shop"
	c, err := config.Parse(vars)
	if err != nil {
		return err
	}
	if _, port, _ := net.SplitHostPort(c.Addr); port != "0" {
		c.PublicURL = web.LocalURL(c.Addr) // for the links in mail
	}

	d.server, err = start(c, log, d.now, web.Route{Pattern: "/dev/", Handler: api.Authorize(c.APIKey, d)})
	if err != nil {
		return err
	}
	d.stripe.AutoDeliver(d.webhookURL())
	close(d.ready)
	log.Info("listening", "url", d.server.URL)
	if _, err := io.WriteString(out, d.welcome(prices)); err != nil {
		return err
	}
	<-ctx.Done()
	return nil
}

// disorder delivers events as Stripe does: in any order, and some of them twice.
func disorder(events stripesim.Events) stripesim.Events {
	for _, e := range events {
		if rand.N(3) == 0 {
			events = append(events, e)
		}
	}
	rand.Shuffle(len(events), func(i, j int) { events[i], events[j] = events[j], events[i] })
	return events
}

func (d *devServer) welcome(prices []stripesim.Price) string {
	c := d.server.Config
	key, callbacks := "the value of PAIDONCE_API_KEY", "off (set PAIDONCE_CALLBACK_URL and PAIDONCE_CALLBACK_SECRET)"
	if c.APIKey == devAPIKey {
		key = devAPIKey
	}
	if c.CallbackURL != nil {
		callbacks = "on, to " + c.CallbackURL.Host // the rest of a URL can hold a token
	}
	var page strings.Builder
	fmt.Fprintf(&page, `
paidonce is running against a simulated Stripe. No money moves and no mail leaves this machine.

  API        %[1]s/api
  API key    %[2]s
  Admin      %[1]s/admin
  Password   %[3]s
  Mails      %[1]s/admin/mails
  Callbacks  %[4]s

Prices:

`, d.server.URL, key, string(c.AdminPassword), callbacks)
	table := tabwriter.NewWriter(&page, 0, 0, 2, ' ', 0)
	for _, p := range prices {
		fmt.Fprintf(table, "  %s\t%s\t%s\n", cmp.Or(p.LookupKey, p.ID), p.Name, describePrice(p))
	}
	table.Flush()
	fmt.Fprintf(&page, "\nIn another terminal, try: paidonce dev pay %s\nCtrl-C stops it and deletes its data.\n\n",
		cmp.Or(prices[0].LookupKey, prices[0].ID))
	return page.String()
}

// askDevServer has the running dev server take an action, and prints its answer.
func askDevServer(ctx context.Context, out io.Writer, vars config.Vars, action string, request actionRequest) error {
	c, err := config.Parse(vars)
	if err != nil {
		return err
	}
	body, err := json.Marshal(request)
	if err != nil {
		return err
	}
	address := web.LocalURL(c.Addr)
	r, err := http.NewRequestWithContext(ctx, http.MethodPost, address+"/dev/"+url.PathEscape(action), bytes.NewReader(body))
	if err != nil {
		return err
	}
	r.Header.Set("Authorization", "Bearer "+string(c.APIKey))
	response, err := http.DefaultClient.Do(r)
	if err != nil {
		return fmt.Errorf("the dev server at %s %s. Start it with `paidonce dev`", address, text.Trouble(err))
	}
	defer response.Body.Close()

	var answer struct {
		Error struct {
			Code    string `json:"code"`
			Message string `json:"message"`
		} `json:"error"`
	}
	body, err = io.ReadAll(response.Body)
	switch {
	case err != nil:
		return err
	case json.Unmarshal(body, &answer) != nil || answer.Error.Code == "not_found":
		return fmt.Errorf("what is running at %s is not `paidonce dev`", address)
	case response.StatusCode != http.StatusOK:
		return errors.New(answer.Error.Message)
	}
	pretty := jsontext.Value(body)
	if err := pretty.Indent(jsontext.WithIndent("  ")); err != nil {
		return err
	}
	_, err = fmt.Fprintf(out, "%s\n", pretty)
	return err
}
