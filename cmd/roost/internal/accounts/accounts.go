// Package accounts reads the file that gives accounts their weights and quotas.
package accounts

import (
	"errors"
	"fmt"
	"strings"

	"github.com/roost/roost/env"
	"github.com/roost/roost/internal/table"
	"github.com/roost/roost/internal/textfile"
)

// The names of each column. "share" is what sacctmgr calls a weight.
var (
	nameTitles   = []string{"account", "team", "project", "namespace"}
	weightTitles = []string{"weight", "share", "shares"}
	quotaTitles  = []string{"quota", "gpu_quota", "max_gpus"}
)

// The range of a weight is that of [env.FairShare], checked here so that an error has its line.
const leastWeight, mostWeight = 1e-9, 1e9

// Load reads a table with the column account, and weight or quota or both. Every
// account in it gets a weight, which is 1 where its cell is empty. The notes say what was passed over.
func Load(path string) (shares *env.FairShare, notes []string, err error) {
	t, err := open(path)
	if err != nil {
		return nil, nil, err
	}
	var columns [3]table.Column
	for i, titles := range [][]string{nameTitles, weightTitles, quotaTitles} {
		columns[i], err = t.Column(titles...)
		if err != nil {
			return nil, nil, err
		}
	}
	shares, err = readRows(t, columns[0], columns[1], columns[2])
	if err != nil {
		return nil, nil, err
	}
	if len(shares.Weights) == 0 {
		return nil, nil, fmt.Errorf("%s: the table has no accounts", path)
	}
	t.NoteIgnored("only account, weight and quota are read", columns[:]...)
	for _, note := range t.Notes {
		notes = append(notes, path+": "+note)
	}
	return shares, notes, nil
}

func open(path string) (*table.Table, error) {
	text, err := textfile.Open(path)
	if err != nil {
		return nil, fmt.Errorf("accounts: %w", err)
	}
	defer text.Close()
	file, err := table.Read(text, path, table.Locale{NoFlag: true})
	if err != nil {
		return nil, err
	}
	header, err := file.Find(func(line table.Line) bool {
		return line.Has(nameTitles...) && (line.Has(weightTitles...) || line.Has(quotaTitles...))
	})
	if errors.Is(err, table.ErrNoHeader) {
		err = fmt.Errorf("%s: not a table of accounts: no header has the column account, with weight or quota", path)
	}
	if err != nil {
		return nil, err
	}
	return file.Below(header)
}

func readRows(t *table.Table, name, weight, quota table.Column) (*env.FairShare, error) {
	shares := &env.FairShare{Weights: map[string]float64{}, Quotas: map[string]int{}}
	lines := map[string]int{}
	for r := range t.Rows() {
		account := r.Label(name)
		if first, repeated := lines[account]; repeated {
			r.Fail(name, fmt.Errorf("the account %.60q is repeated from line %d", account, first))
		} else if account == "" {
			r.Fail(name, errors.New("the row names no account"))
		}
		lines[account], shares.Weights[account] = r.Line, 1
		if !r.Missing(weight) {
			w := r.Number(weight)
			if w < leastWeight || w > mostWeight {
				r.Fail(weight, fmt.Errorf("%v is not between %g and %g", w, leastWeight, mostWeight))
			}
			shares.Weights[account] = w
		}
		if !r.Missing(quota) && !strings.EqualFold(r.Cell(quota), "unlimited") {
			gpus := r.Int(quota)
			if gpus < 0 || gpus > env.MaxGPUs {
				r.Fail(quota, fmt.Errorf("%d is not between 0 and %d GPUs; leave it empty for no quota", gpus, env.MaxGPUs))
			}
			shares.Quotas[account] = gpus
		}
		if r.Err() != nil {
			return nil, r.Err()
		}
	}
	return shares, nil
}
