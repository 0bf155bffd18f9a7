package config

import "strings"

// Toggle is a setting that the owner can switch on or off, or leave to paidonce.
type Toggle int

// The values of a Toggle.
const (
	Auto Toggle = iota
	On
	Off
)

func (p *parser) toggle(name string) Toggle {
	switch strings.ToLower(p.text(name, "auto")) {
	case "on", "true", "yes", "1":
		return On
	case "off", "false", "no", "0":
		return Off
	case "auto":
	default:
		p.wrong(name, "must be on, off or auto.")
	}
	return Auto
}
