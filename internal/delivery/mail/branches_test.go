package mail

import (
	"os"
	"path/filepath"
	"strings"
	"testing"
)

func loadOne(t *testing.T, name, source string) error {
	folder := t.TempDir()
	if err := os.WriteFile(filepath.Join(folder, name), []byte("Hello "+source), 0o600); err != nil {
		t.Fatal(err)
	}
	_, err := loadTemplates(folder)
	return err
}

func TestAMistakeIsFoundInEveryBranch(t *testing.T) {
	for _, source := range []string{
		`{{if eq .Order.Metadata.gift "yes"}}{{.Order.Oops}}{{end}}`,
		`{{if .Shop}}{{else if .Test}}{{else}}{{.Oops}}{{end}}`,
		`{{with .Order.Metadata.gift}}{{.Oops}}{{end}}`,
		`{{with $shop := .Shop}}{{else}}{{$shop.Oops}}{{end}}`,
		`{{range .Order.Items}}{{if gt .Quantity 99}}{{$.Order.Total.Oops}}{{end}}{{end}}`,
		`{{range .Order.Items}}{{if .Quantity}}{{continue}}{{end}}{{.Oops}}{{end}}`,
		`{{range .Order.Lines}}{{else}}{{.Oops}}{{end}}`,
		`{{range $key, $value := .Order.Metadata}}{{if eq $key "x"}}{{$value.Oops}}{{end}}{{end}}`,
		`{{if and .Order.Metadata.gift .Oops}}{{end}}`,
		`{{if .Order.Metadata.gift}}{{(index .Order.Items 3).Oops}}{{end}}`,
		`{{if .Order.Metadata.gift}}{{template "Oops" .}}{{end}}`,
		`{{define "part"}}{{.Oops}}{{end}}{{if .Order.Metadata.gift}}{{template "part" .Order}}{{end}}`,
	} {
		for _, name := range []string{"receipt.txt", "order.html"} {
			err := loadOne(t, name, source)
			if err == nil || !strings.Contains(err.Error(), "Oops") || !strings.Contains(err.Error(), name) {
				t.Errorf("%s with %s gives %v", name, source, err)
			}
		}
	}
}

func TestAGuardedTemplateIsNoMistake(t *testing.T) {
	for _, source := range []string{
		`{{if gt (len .Order.Items) 2}}{{(index .Order.Items 2).Description}}{{end}}`,
		`{{if gt (len .Order.Name) 20}}{{slice .Order.Name 0 20}}{{end}}`,
		`{{with .Order.Trial}}{{.End}}{{else with .Order.Name}}{{.}}{{else}}{{.Shop}}{{end}}`,
		`{{with $gift := index .Order.Metadata "gift"}}{{$gift}} {{len .}}{{end}}`,
		`{{with and .Test .Order}}{{.Number}}{{end}} {{or .Order.Name "there" | printf "%s"}}`,
		`{{range $i, $item := .Order.Items}}{{if $i}}{{break}}{{end}}{{$item.Amount.Decimal}}{{else}}none{{end}}`,
		`{{define "trim"}}{{if gt (len .) 3}}{{template "trim" slice . 1}}{{end}}{{end}}{{template "trim" .Shop}}`,
	} {
		if err := loadOne(t, "receipt.txt", source); err != nil {
			t.Errorf("%s gives %v", source, err)
		}
	}
}
