package doctor

import (
	"paidonce/internal/config"
	"paidonce/internal/db"
	"paidonce/internal/outbox"
	"slices"
)

// checkChannels finds the settings that this database has run with, and that are now neither set nor off.
func checkChannels(q db.Querier, c *config.Config) (findings []Finding, err error) {
	channels, err := outbox.ReadChannels(q)
	if err != nil {
		return nil, err
	}
	for _, setting := range config.Switches {
		switch {
		case c.Has(setting) && channels[setting] == outbox.ChannelMissing:
			findings = append(findings, Settings.problem(
				"The server was last started without "+string(setting)+", so what needs it is kept and not sent.",
				"Restart the server with these settings."))
		case !c.Has(setting) && channels.Owes(setting) && !slices.Contains(c.Off, setting):
			findings = append(findings, Settings.problem(
				string(setting)+" has been in use and is not set here. Without it, deliveries are kept and not sent.",
				outbox.MissingFix))
		}
	}
	return findings, nil
}
