// Package style_test holds the rules of style that the linter has no check for.
package style_test

import (
	"go/ast"
	"go/parser"
	"go/token"
	"io/fs"
	"os"
	"path"
	"strings"
	"testing"
)

// sideEffects finds each if or switch whose header begins with a statement that is
// no declaration, such as an assignment to an outer variable. A reader takes it for part of the test.
func sideEffects(t *testing.T, name string, source []byte) (found []token.Position) {
	files := token.NewFileSet()
	file, err := parser.ParseFile(files, name, source, parser.SkipObjectResolution)
	if err != nil {
		t.Fatal(err)
	}
	for node := range ast.Preorder(file) {
		var first ast.Stmt
		switch node := node.(type) {
		case *ast.IfStmt:
			first = node.Init
		case *ast.SwitchStmt:
			first = node.Init
		}
		if assignment, ok := first.(*ast.AssignStmt); first != nil && (!ok || assignment.Tok != token.DEFINE) {
			found = append(found, files.Position(first.Pos()))
		}
	}
	return found
}

func TestSideEffectsAreFound(t *testing.T) {
	for header, want := range map[string]int{
		"if ok": 0, "if err := f(); err != nil": 0, "switch x := f(); x": 0,
		"if m[k] = true; ok": 1, "if n++; ok": 1, "if f(); ok": 1, "if a {} else if x += 1; ok": 1, "switch x = f(); x": 1,
	} {
		if got := sideEffects(t, "", []byte("package p; func _() { "+header+" {} }")); len(got) != want {
			t.Errorf("%s: found %d, want %d", header, len(got), want)
		}
	}
}

func TestHeadersOnlyDeclare(t *testing.T) {
	repository := os.DirFS("../..")
	err := fs.WalkDir(repository, ".", func(name string, entry fs.DirEntry, err error) error {
		switch {
		case err != nil:
			return err
		case entry.IsDir() && name != "." && strings.HasPrefix(entry.Name(), "."):
			return fs.SkipDir // installed tools, as the go command also assumes
		case entry.IsDir() || path.Ext(name) != ".go":
			return nil
		}
		source, err := fs.ReadFile(repository, name)
		if err != nil {
			return err
		}
		for _, place := range sideEffects(t, name, source) {
			t.Errorf("%s: move this statement out of the header, to a line of its own", place)
		}
		return nil
	})
	if err != nil {
		t.Fatal(err)
	}
}
