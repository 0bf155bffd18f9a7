package config

import (
	"fmt"
	"path/filepath"
	"strings"
	"time"

	_ "time/tzdata" // so that TZ works on a machine without zone files, such as the image
)

// useZone makes TZ the zone of the whole process, also if it comes from .env. By
// itself Go takes a zone that it does not know for UTC, and a misspelt name would
// then put sales on the wrong days without a word.
func useZone(setting string) error {
	name := strings.TrimPrefix(unquote(setting), ":")
	if name == "" || filepath.IsAbs(name) {
		return nil // the machine's own zone, or a file that Go reads by itself
	}
	zone, err := time.LoadLocation(name)
	if err != nil {
		return fmt.Errorf("TZ names no time zone: %.60q. Give a name such as Europe/Berlin, America/New_York or UTC", name)
	}
	if time.Local.String() != name {
		time.Local = zone
	}
	return nil
}
