package charts

import (
	"strings"
	"testing"
	"testing/fstest"
)

func pageWith(main string, data any) Page {
	return Page{Title: "a <b>", Main: "main.js", Data: data, Files: fstest.MapFS{
		"web/body.html": {}, "web/style.css": {},
		"web/main.js": {Data: []byte(main)},
		"web/part.js": {Data: []byte("import { el } from \"charts/dom.js\";\r\nexport const part = el;\r\n")},
	}}
}

func TestModulesFollowTheirImportsOnce(t *testing.T) {
	page, err := pageWith("import { part } from \"./part.js\";\nimport { el } from \"charts/dom.js\";\n", nil).HTML("'none'")
	if err != nil {
		t.Fatal(err)
	}
	text, last := string(page), -1
	for _, module := range []string{"charts/dom.js", "./part.js", "./main.js"} {
		definition := `modules["` + module + `"] = `
		at := strings.Index(text, definition)
		if n := strings.Count(text, definition); n != 1 || at < last {
			t.Errorf("%s is defined %d times, at %d; its import is at %d", module, n, at, last)
		}
		last = at
	}
	if strings.Contains(text, "\nimport ") || strings.Contains(text, "\nexport ") {
		t.Error("an import or an export is left")
	}
}

func TestMissingModule(t *testing.T) {
	if _, err := pageWith("import { x } from \"./gone.js\";\n", nil).HTML("'none'"); err == nil || !strings.Contains(err.Error(), "gone.js") {
		t.Errorf("got %v, want an error that names the module", err)
	}
}

func TestDataStaysText(t *testing.T) {
	page, err := pageWith("", "</script><b>").HTML("'none'")
	if err != nil {
		t.Fatal(err)
	}
	if strings.Contains(string(page), "<b>") {
		t.Error("the title or the data became markup")
	}
}
