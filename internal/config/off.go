package config

import (
	"maps"
	"strings"
)

// Switch names a setting that stays in force when it goes missing. Only the value "off" ends it.
type Switch string

// The switches.
const (
	CallbackSwitch Switch = "PAIDONCE_CALLBACK_URL"
	MailSwitch     Switch = "PAIDONCE_SMTP_URL"
	AlertSwitch    Switch = "PAIDONCE_OWNER_EMAIL"
)

// Switches lists every switch.
var Switches = []Switch{CallbackSwitch, MailSwitch, AlertSwitch}

// Has reports whether a switch is set to an address.
func (c *Config) Has(s Switch) bool {
	switch s {
	case CallbackSwitch:
		return c.CallbackURL != nil
	case MailSwitch:
		return c.SMTP != nil
	default:
		return c.OwnerEmail != nil
	}
}

// takeOff returns the switches that are set to "off", and the settings without them.
func takeOff(vars Vars) (off []Switch, rest Vars) {
	rest = maps.Clone(vars)
	for _, s := range Switches {
		if strings.EqualFold(unquote(vars[string(s)]), "off") {
			off = append(off, s)
			delete(rest, string(s))
		}
	}
	return off, rest
}
