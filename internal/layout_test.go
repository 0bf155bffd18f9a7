// Package internal has no code. Its tests hold the rules of the layout beneath it.
package internal

import (
	"go/ast"
	"go/parser"
	"go/token"
	"io/fs"
	"maps"
	"os"
	"path"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"testing"
)

// layers lists the folders of internal/. A folder may import only itself and the folders before it.
var layers = []string{
	"config", "db", "money", "text", "clock", "web",
	"job", "stripe", "shop", "outbox", "ledger", "benefit", "inbox", "delivery", "billing", "owner", "ops",
	"api", "admin", "buyer", "parts", "cli", "demo",
}

// waysIn do not import each other. What two of them share belongs in a folder before them.
var waysIn = []string{"api", "admin", "buyer", "cli"}

// source is a Go file of the product. Tests are left out, since they may use any package.
type source struct {
	path   string // from the top of the repository
	syntax *ast.File
}

// layer returns the file's folder under internal/, or "" if it is outside.
func (s source) layer() string { return layerOf(s.path) }

func layerOf(name string) string {
	rest, inside := strings.CutPrefix(name, "internal/")
	if !inside {
		return ""
	}
	folder, _, _ := strings.Cut(rest, "/")
	return folder
}

// sources parses the files of the root package and of everything under internal/.
func sources(t *testing.T) (all []source) {
	t.Helper()
	repository := os.DirFS("..")
	err := fs.WalkDir(repository, ".", func(name string, entry fs.DirEntry, err error) error {
		if err != nil {
			return err
		}
		if entry.IsDir() && name != "." && !strings.HasPrefix(name+"/", "internal/") {
			return fs.SkipDir
		}
		if !strings.HasSuffix(name, ".go") || strings.HasSuffix(name, "_test.go") {
			return nil
		}
		syntax, err := parser.ParseFile(token.NewFileSet(), path.Join("..", name), nil, parser.SkipObjectResolution)
		all = append(all, source{name, syntax})
		return err
	})
	if err != nil {
		t.Fatal(err)
	}
	return all
}

func TestEveryFolderHasAPlace(t *testing.T) {
	entries, err := os.ReadDir(".")
	if err != nil {
		t.Fatal(err)
	}
	for _, entry := range entries {
		if entry.IsDir() && !slices.Contains(layers, entry.Name()) {
			t.Errorf("internal/%s is not in the list of layers. Move it beneath the folder that it belongs to, "+
				"or add it to the list in internal/layout_test.go after every folder that it imports.", entry.Name())
		}
	}
}

func TestImportsRunOneWay(t *testing.T) {
	for _, file := range sources(t) {
		for _, spec := range file.syntax.Imports {
			imported := strings.TrimPrefix(strings.Trim(spec.Path.Value, `"`), "paidonce/")
			from, to := file.layer(), layerOf(imported)
			switch {
			case from == "" || to == "" || from == to:
			case slices.Index(layers, to) > slices.Index(layers, from):
				t.Errorf("%s imports %s, but %s comes after %s. Move what they share down, or hand it in from parts.",
					file.path, imported, to, from)
			case slices.Contains(waysIn, from) && slices.Contains(waysIn, to):
				t.Errorf("%s imports %s, but the ways in do not import each other. Move what they share to owner.",
					file.path, imported)
			}
		}
	}
}

func TestOnlyProgramsImportParts(t *testing.T) {
	programs := []string{"", "cli", "demo"} // the root package has no layer
	for _, file := range sources(t) {
		for _, spec := range file.syntax.Imports {
			if spec.Path.Value == `"paidonce/internal/parts"` && !slices.Contains(programs, file.layer()) {
				t.Errorf("%s imports parts. Have parts hand it the few things that it uses.", file.path)
			}
		}
	}
}

var (
	// writeSQL finds the table of a statement that writes. The name is empty if it is not in the same string.
	writeSQL  = regexp.MustCompile(`\b(?:(?:INSERT(?: OR \w+)?|REPLACE)\s+INTO|UPDATE(?: OR \w+)?|DELETE\s+FROM)\s+(\w*)`)
	createSQL = regexp.MustCompile(`CREATE (?:VIRTUAL )?TABLE (\w+)`)
)

// tablesWritten returns the tables that the SQL in a file's strings writes.
func tablesWritten(file source) (tables []string) {
	for node := range ast.Preorder(file.syntax) {
		literal, ok := node.(*ast.BasicLit)
		if !ok || literal.Kind != token.STRING {
			continue
		}
		text, _ := strconv.Unquote(literal.Value) // the parser has accepted it
		for _, match := range writeSQL.FindAllStringSubmatch(text, -1) {
			if table := match[1]; table != "SET" { // an upsert says DO UPDATE SET
				tables = append(tables, table)
			}
		}
	}
	return tables
}

// tablesCreated returns the tables that the migrations create.
func tablesCreated(t *testing.T) (tables []string) {
	t.Helper()
	migrations := os.DirFS("../migrations")
	names, err := fs.Glob(migrations, "*.sql")
	if err != nil || len(names) == 0 {
		t.Fatalf("found no migrations: %v", err)
	}
	for _, name := range names {
		text, err := fs.ReadFile(migrations, name)
		if err != nil {
			t.Fatal(err)
		}
		for _, match := range createSQL.FindAllSubmatch(text, -1) {
			tables = append(tables, string(match[1]))
		}
	}
	return tables
}

func TestEachTableHasOneWriter(t *testing.T) {
	writers := map[string]map[string]bool{}
	for _, table := range tablesCreated(t) {
		writers[table] = map[string]bool{}
	}
	for _, file := range sources(t) {
		for _, table := range tablesWritten(file) {
			switch {
			case table == "sqlite_dbpage": // SQLite's own view of the file, which an erasure scrubs
			case writers[table] == nil:
				t.Errorf("%s writes the table %q, which no migration creates. Write a table's name out in its statement.",
					file.path, table)
			default:
				writers[table][path.Dir(file.path)] = true
			}
		}
	}
	if !writers["orders"]["internal/ledger"] {
		t.Error("The search for SQL is broken: it did not find that the ledger writes orders.")
	}
	for table, packages := range writers {
		if len(packages) > 1 {
			t.Errorf("The table %s is written by %v. Exactly one package writes a table, and the others call it.",
				table, slices.Sorted(maps.Keys(packages)))
		}
	}
}
