package mail

import (
	"fmt"
	"io"
	"reflect"
	"strings"
	"text/template"
	"text/template/parse"
)

// checkBranches runs every line of some templates, whatever their conditions say.
//
// Go reports a misspelt field only when its line is executed, and no sample can
// satisfy a condition such as {{if eq .Order.Metadata.gift "yes"}}. So this
// parses a copy of the templates, rewrites it to take both sides of every
// branch, and executes the templates that are named. Every list of the data
// must have an entry, and every pointer must be set.
func checkBranches(sources map[string]string, names []string, d data) error {
	all := template.New("").Option("missingkey=zero").Funcs(forcingFuncs)
	for name, source := range sources {
		if _, err := all.New(name).Parse(source); err != nil {
			return err
		}
	}
	for _, t := range all.Templates() {
		if t.Tree != nil {
			force(t.Root)
		}
	}
	for _, name := range names {
		err := all.ExecuteTemplate(io.Discard, name, d)
		// A template that calls itself has just lost the condition that ended it.
		if err != nil && !strings.Contains(err.Error(), "exceeded maximum template depth") {
			return err
		}
	}
	return nil
}

// force rewrites a list of nodes so that all of it is executed, and returns its nodes.
func force(list *parse.ListNode) []parse.Node {
	if list == nil {
		return nil
	}
	var nodes []parse.Node
	for _, node := range list.Nodes {
		switch n := node.(type) {
		case *parse.IfNode:
			nodes = append(nodes, regardless(n.Pipe, force(n.List)), regardless(n.Pipe, force(n.ElseList)))
		case *parse.WithNode:
			// A range over one value sets the dot as "with" does, but also if the value is empty.
			force(n.List)
			pipe := n.Pipe.CopyPipe()
			pipe.Cmds = append(pipe.Cmds, &parse.CommandNode{Args: []parse.Node{parse.NewIdentifier("_listOf")}})
			once := &parse.RangeNode{BranchNode: parse.BranchNode{NodeType: parse.NodeRange, Pipe: pipe, List: n.List}}
			nodes = append(nodes, once, regardless(n.Pipe, force(n.ElseList)))
		case *parse.RangeNode:
			force(n.List)
			nodes = append(nodes, n, regardless(n.Pipe, force(n.ElseList)))
		case *parse.BreakNode, *parse.ContinueNode:
		default:
			nodes = append(nodes, node)
		}
	}
	list.Nodes = nodes
	return nodes
}

// regardless returns a node that evaluates a condition and then executes nodes, whatever the result.
func regardless(condition *parse.PipeNode, nodes []parse.Node) parse.Node {
	list := &parse.ListNode{Nodes: nodes}
	return &parse.IfNode{BranchNode: parse.BranchNode{NodeType: parse.NodeIf, Pipe: condition, List: list, ElseList: list}}
}

// forcingFuncs replace the built-in functions that would skip an argument, and
// those that would fail once the condition that guards them is gone.
var forcingFuncs = template.FuncMap{
	"_listOf": func(v any) []any { return []any{v} },
	"and":     func(values ...any) any { return values[len(values)-1] },
	"or":      func(values ...any) any { return values[len(values)-1] },
	"slice":   func(v any, _ ...any) any { return v },
	"index":   anyElement,
}

// anyElement stands in for index. It returns a value of the right type, whatever the keys are.
func anyElement(v reflect.Value, keys ...any) (reflect.Value, error) {
	for range keys {
		switch kind := v.Kind(); {
		case kind == reflect.String:
			v = reflect.ValueOf(byte(0))
		case kind == reflect.Slice && v.Len() > 0:
			v = v.Index(0)
		case kind == reflect.Slice || kind == reflect.Map:
			v = reflect.Zero(v.Type().Elem())
		default:
			return v, fmt.Errorf("can't index a value of the kind %s", kind)
		}
	}
	return v, nil
}
