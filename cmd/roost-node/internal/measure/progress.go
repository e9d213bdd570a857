package measure

import (
	"bytes"
	"regexp"
	"strconv"
	"strings"
	"sync"
	"time"
)

// DefaultProgress finds the counter in "step 120", "global_step=120",
// "Iteration: 120", "'step': 120" and tqdm's "120/5000 [".
const DefaultProgress = `(?i)(?:\b|_)(?:step|iter|iteration)['"]?[ :=#\[]+(\d+(?:,\d{3})*)|(\d+)/\d+ \[`

const (
	// maxLine is where the rest of a line of output is dropped. It is longer than any progress line, and
	// bounds the memory for a program that never ends one.
	maxLine = 4096
	// keptLines is how much output an error quotes: the end of a Python traceback, with its cause.
	keptLines = 5
)

// A meter reads a command's output and works out its steps per second.
type meter struct {
	pattern *regexp.Regexp
	now     func() time.Time

	mu      sync.Mutex
	partial []byte
	tail    []string
	// counter was printed at the time marked, which is zero before any progress.
	counter float64
	marked  time.Time
	// steps took elapsed, between marks made since the time from.
	from    time.Time
	steps   float64
	elapsed time.Duration
}

// Write takes a carriage return for the end of a line too, as progress bars use it.
func (m *meter) Write(output []byte) (int, error) {
	m.mu.Lock()
	defer m.mu.Unlock()
	now := m.now()
	for _, c := range output {
		if c == '\n' || c == '\r' {
			m.line(string(bytes.TrimSpace(m.partial)), now)
			m.partial = m.partial[:0]
		} else if len(m.partial) < maxLine {
			m.partial = append(m.partial, c)
		}
	}
	return len(output), nil
}

func (m *meter) line(text string, now time.Time) {
	if text == "" {
		return
	}
	m.tail = append(m.tail[max(0, len(m.tail)-keptLines+1):], text)
	match := m.pattern.FindStringSubmatch(text)
	for i := 1; i < len(match); i++ {
		if counter, err := strconv.ParseUint(strings.ReplaceAll(match[i], ",", ""), 10, 63); err == nil {
			m.mark(float64(counter), now)
			return
		}
	}
}

func (m *meter) mark(counter float64, now time.Time) {
	switch {
	case m.marked.IsZero():
	case counter > m.counter:
		if !m.from.IsZero() && !m.marked.Before(m.from) {
			m.steps, m.elapsed = m.steps+counter-m.counter, m.elapsed+now.Sub(m.marked)
		}
	case counter == m.counter || counter > m.counter/2:
		return // a repeat, or another worker that lags a little
	}
	// A counter that falls has begun a new epoch, after an unknown number of steps.
	m.counter, m.marked = counter, now
}

// start begins the measurement.
func (m *meter) start() {
	m.mu.Lock()
	defer m.mu.Unlock()
	m.from = m.now()
}

func (m *meter) progressed() bool {
	m.mu.Lock()
	defer m.mu.Unlock()
	return !m.marked.IsZero()
}

// rate returns steps per second since start, and the time for which it holds.
func (m *meter) rate() (float64, time.Duration) {
	m.mu.Lock()
	defer m.mu.Unlock()
	if m.elapsed <= 0 {
		return 0, 0
	}
	return m.steps / m.elapsed.Seconds(), m.elapsed
}

// lastWords returns the end of the output, to follow an error.
func (m *meter) lastWords() string {
	m.mu.Lock()
	defer m.mu.Unlock()
	var quoted strings.Builder
	for _, line := range append(m.tail[:len(m.tail):len(m.tail)], string(m.partial)) {
		if line != "" {
			quoted.WriteString("\n    " + strconv.Quote(line[:min(len(line), 300)]))
		}
	}
	if quoted.Len() == 0 {
		return "; it printed nothing"
	}
	return "; its output ended with" + quoted.String()
}
