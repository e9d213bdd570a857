// Package dashboard is the page that shows a server's stream. The page holds no
// data of the cluster: like any client it reads that from the stream.
package dashboard

import (
	"embed"

	"github.com/roost/roost/internal/charts"
)

//go:embed web
var files embed.FS

// Settings are what the page must know before it connects.
type Settings struct {
	NeedsToken bool `json:"needs_token"`
	// Demo says that the jobs are drawn and the cluster simulated.
	Demo bool `json:"demo"`
}

// Page returns the dashboard as one HTML file.
func Page(settings Settings) ([]byte, error) {
	return charts.Page{Title: "Roost", Files: files, Main: "main.js", Data: settings}.HTML("'self'")
}
