package charts

import (
	"fmt"
	"io/fs"
	"regexp"
	"strings"
)

// A page opened from a file cannot import others, so its modules are joined into
// one script, each in a scope of its own. Only these two forms are understood.
var (
	importLine = regexp.MustCompile(`(?m)^import (\{[\w, ]+\}) from "([\w./]+)";$`)
	exportWord = regexp.MustCompile(`(?m)^export ((?:async function|function|class|const) (\w+))`)
)

const (
	ownPrefix    = "./"
	sharedPrefix = "charts/"
)

type linker struct {
	own    fs.FS
	linked map[string]bool
	err    error
}

// link returns a module's text, after that of the imports not linked before.
func (l *linker) link(module string) string {
	if l.linked[module] {
		return ""
	}
	l.linked[module] = true
	files, prefix := l.own, ownPrefix
	if strings.HasPrefix(module, sharedPrefix) {
		files, prefix = shared, sharedPrefix
	}
	var before strings.Builder
	text := importLine.ReplaceAllStringFunc(l.read(files, "web/"+strings.TrimPrefix(module, prefix)), func(line string) string {
		match := importLine.FindStringSubmatch(line)
		imported := strings.Replace(match[2], ownPrefix, prefix, 1)
		before.WriteString(l.link(imported))
		return fmt.Sprintf("const %s = modules[%q];", match[1], imported)
	})
	var exports []string
	for _, match := range exportWord.FindAllStringSubmatch(text, -1) {
		exports = append(exports, match[2])
	}
	return fmt.Sprintf("%smodules[%q] = (() => {\n%s\nreturn { %s };\n})();\n",
		&before, module, exportWord.ReplaceAllString(text, "$1"), strings.Join(exports, ", "))
}

// read keeps the first error for later.
func (l *linker) read(files fs.FS, path string) string {
	text, err := fs.ReadFile(files, path)
	if l.err == nil {
		l.err = err
	}
	return strings.ReplaceAll(string(text), "\r\n", "\n") // as a browser does before it checks a digest
}
