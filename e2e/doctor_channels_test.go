package e2e

import (
	"os"
	"path/filepath"
	"testing"

	"paidonce/internal/config"
)

func TestDoctorNamesASettingThatWentMissing(t *testing.T) {
	t.Parallel()
	s := newTestShop(t, setup{Callbacks: true, Mail: true})
	for _, setting := range config.Switches {
		name := string(setting)
		value := s.Vars[name]
		delete(s.Vars, name)
		wantText(t, s.Run("doctor").Stdout, name+" has been in use")
		s.Restart()
		s.Vars[name] = value
		wantText(t, s.Run("doctor").Stdout, "last started without "+name)
		s.Restart()
	}
}

func TestDoctorKnowsTheChannelsOfAReleasedDatabase(t *testing.T) {
	t.Parallel()
	s := stoppedShop(t, setup{})
	old := gunzipFile(filepath.Join("testdata", "e296e43", "payloads.db.gz"))
	if err := os.WriteFile(s.Vars["PAIDONCE_DB"], old, 0o600); err != nil {
		t.Fatal(err)
	}
	wantText(t, s.Run("doctor").Stdout, "PAIDONCE_CALLBACK_URL has been in use")
}
