// Package charts holds what the dashboard and the reports share: the style, the
// charts, and the way in which a page becomes one file that needs no network.
package charts

import (
	"crypto/sha256"
	"embed"
	"encoding/base64"
	"encoding/json"
	"fmt"
	"html"
	"io/fs"
)

//go:embed web uplot/LICENSE uplot/*.js uplot/*.css
var shared embed.FS

// A Page is the source of one HTML file.
type Page struct {
	Title string
	// Files has a folder "web" with body.html, style.css and JavaScript modules.
	// These import each other as "./NAME.js", and this package's as "charts/NAME.js".
	Files fs.FS
	// Main names the module that runs, such as "main.js".
	Main string
	// Data reaches the modules as JSON, through pageData in charts/dom.js.
	Data any
}

const layout = `<!doctype html>
<html lang="en">
<head>
<meta charset="utf-8">
<meta http-equiv="Content-Security-Policy" content="%s">
<meta name="viewport" content="width=device-width, initial-scale=1">
<title>%s</title>
<link rel="icon" href="data:image/svg+xml,%%3Csvg xmlns='http://www.w3.org/2000/svg' viewBox='0 0 16 16' fill='%%233b76d1'%%3E%%3Cpath d='M1 1h6v6H1zM1 9h6v6H1zM9 9h6v6H9z'/%%3E%%3C/svg%%3E">
<style>%s</style>
</head>
<body>
<noscript>This page is drawn by JavaScript, which is turned off.</noscript>
%s
<script type="application/json" id="data">%s</script>
<script type="module">%s</script>
</body>
</html>
`

// HTML returns the file. Its Content-Security-Policy lets only its own script
// and style run, and turns no string into markup. Connect is the policy's
// connect-src, such as "'none'".
func (p Page) HTML(connect string) ([]byte, error) {
	data, err := json.Marshal(p.Data) // escapes "<", so no name can end the element
	if err != nil {
		return nil, err
	}
	l := linker{own: p.Files, linked: map[string]bool{}}
	body := l.read(p.Files, "web/body.html")
	style := l.read(shared, "uplot/uPlot.min.css") + "\n" + l.read(shared, "web/style.css") + l.read(p.Files, "web/style.css")
	script := "/* uPlot:\n" + l.read(shared, "uplot/LICENSE") + "*/\n" + l.read(shared, "uplot/uPlot.iife.min.js") +
		"\nconst modules = {};\n" + l.link(ownPrefix+p.Main)
	if l.err != nil {
		return nil, l.err
	}
	policy := fmt.Sprintf("default-src 'none'; script-src %s; style-src %s; img-src data:; connect-src %s; "+
		"base-uri 'none'; form-action 'none'; require-trusted-types-for 'script'", digest(script), digest(style), connect)
	return fmt.Appendf(nil, layout, policy, html.EscapeString(p.Title), style, body, data, script), nil
}

func digest(text string) string {
	sum := sha256.Sum256([]byte(text))
	return "'sha256-" + base64.StdEncoding.EncodeToString(sum[:]) + "'"
}
