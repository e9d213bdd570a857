package trainer

import (
	"errors"
	"fmt"
	"io"
	"os"

	"github.com/schollz/progressbar/v3"
	"golang.org/x/term"
)

// A Point is one validation during training, and one row of the metrics file.
// Seconds, Updates and Steps count on from a resumed run.
type Point struct {
	Seconds        float64
	Updates, Steps int64
	// Dropped counts the gradients that came too late to use.
	Dropped int64
	// Loss is the mean since the point before.
	Loss float64
	// ValidCost is the network's cost on the validation episodes, BestCost the
	// lowest so far, and PackerCost the packer's.
	ValidCost, BestCost, PackerCost float64
}

const metricsHeader = "seconds,updates,steps,dropped,loss,valid_cost,best_cost,packer_cost"

// A monitor shows a run's progress and writes its metrics.
type monitor struct {
	metrics *os.File // nil for none
	board   board
	lines   io.Writer
	bar     *progressbar.ProgressBar // nil unless progress goes to a terminal
}

// barSteps is finer than the bar or its percentage can show.
const barSteps = 1000

func newMonitor(c *Config) (*monitor, error) {
	m := &monitor{lines: c.Progress}
	if file, isFile := c.Progress.(*os.File); isFile && term.IsTerminal(int(file.Fd())) {
		m.bar = progressbar.NewOptions(barSteps, progressbar.OptionSetWriter(file), progressbar.OptionSetWidth(20),
			progressbar.OptionSetDescription("training"), progressbar.OptionSetRenderBlankState(true), progressbar.OptionClearOnFinish())
	}
	if err := m.board.open(c.TensorBoard); err != nil || c.Metrics == "" {
		return m, err
	}
	mode := os.O_TRUNC
	if c.Resume {
		mode = os.O_APPEND
	}
	file, err := os.OpenFile(c.Metrics, os.O_WRONLY|os.O_CREATE|mode, 0o644)
	if err != nil {
		return nil, fmt.Errorf("metrics: %w", err)
	}
	m.metrics = file
	if info, err := file.Stat(); err != nil || info.Size() > 0 {
		return m, err
	}
	_, err = fmt.Fprintln(file, metricsHeader)
	return m, err
}

// show takes the share of the run that is done.
func (m *monitor) show(p Point, done float64) error {
	status := fmt.Sprintf("validation cost %.4f, best %.4f, packer %.4f", p.ValidCost, p.BestCost, p.PackerCost)
	if m.bar != nil {
		m.bar.Describe(status)
		_ = m.bar.Set(int(done * barSteps)) // a terminal that has gone is no reason to stop
	} else if m.lines != nil {
		fmt.Fprintf(m.lines, "%3.0f%%  %s\n", 100*done, status)
	}
	if err := m.board.show(p); err != nil || m.metrics == nil {
		return err
	}
	_, err := fmt.Fprintf(m.metrics, "%.2f,%d,%d,%d,%.5f,%.5f,%.5f,%.5f\n",
		p.Seconds, p.Updates, p.Steps, p.Dropped, p.Loss, p.ValidCost, p.BestCost, p.PackerCost)
	return err
}

func (m *monitor) close() error {
	if m.bar != nil {
		_ = m.bar.Finish()
	}
	if m.metrics == nil {
		return m.board.close()
	}
	return errors.Join(m.board.close(), m.metrics.Close())
}
