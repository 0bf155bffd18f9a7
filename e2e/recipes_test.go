package e2e

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"paidonce/e2e/shoptest"
)

// codeBlocks returns the text of a page's code blocks in one language, joined together.
func codeBlocks(page, language string) (code string) {
	for _, block := range regexp.MustCompile("(?s)```"+language+"\n(.*?)```").FindAllStringSubmatch(page, -1) {
		code += block[1]
	}
	return code
}

// The page's own text is run, with only the server's address changed. It must print what its comments say.
func TestRecipesPrintWhatTheyPromise(t *testing.T) {
	t.Parallel()
	needPrograms(t, "bash", "curl", "jq")
	sections := strings.Split(string(must(os.ReadFile("../docs/recipes.md"))), "\n## ")
	setUp, recipes := codeBlocks(sections[1], "sh"), sections[2:len(sections)-1]
	wantEqual(t, "recipes", len(recipes), 4)
	for _, recipe := range recipes {
		title, _, _ := strings.Cut(recipe, "\n")
		t.Run(title, func(t *testing.T) {
			t.Parallel()
			s := stoppedShop(t, setup{})
			delete(s.Vars, "PAIDONCE_API_KEY") // the page uses dev's own
			address := strings.TrimPrefix(s.ServeProcess(s.Command("dev")), "http://")
			script := strings.ReplaceAll(setUp+codeBlocks(recipe, "sh"), "localhost:3000", address)
			var promised string
			for _, comment := range regexp.MustCompile(`(?m)^# → (.*\n)`).FindAllStringSubmatch(script, -1) {
				promised += comment[1]
			}

			bash := exec.Command("bash", "-eu", "-c", script)
			bash.Dir = t.TempDir()
			path := filepath.Dir(shoptest.Binary()) + string(os.PathListSeparator) + os.Getenv("PATH")
			bash.Env = []string{"PATH=" + path, "PAIDONCE_ADDR=" + address}
			printed, err := bash.CombinedOutput()
			if err != nil || string(printed) != promised {
				t.Errorf("it printed (%v):\n%s\nand the page promises:\n%s", err, printed, promised)
			}
		})
	}
}

func TestReadmeCallbackTakesAPaidOrder(t *testing.T) {
	t.Parallel()
	needPrograms(t, "node")
	// The README's lines go where they would in an app: after its start, and before it listens.
	program := `
		import express from "express";
		import { appendFile } from "node:fs/promises";
		const app = express();
		const deliverOnce = (id, order) => appendFile(process.env.DELIVERED, id + " " + order.id);
	` + codeBlocks(string(must(os.ReadFile("../README.md"))), "js") + `
		const server = app.listen(0, "127.0.0.1", () => console.log("Listening at http://127.0.0.1:" + server.address().port));
	`
	file := filepath.Join(t.TempDir(), "delivered")
	command := []string{"node", "--input-type=module", "--eval", program}
	d := startDevFor(t, startExample(t, command, "DELIVERED="+file, "PAIDONCE_CALLBACK_SECRET="+exampleSecret))
	d.do("decline", "mug")
	order := d.do("pay", "mug").Order
	want := fmt.Sprintf("msg_%s_paid %s", order.PaymentIntent, order.ID)
	wantEqual(t, "what was delivered", string(must(os.ReadFile(file))), want)
}
