package main

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"strings"
	"text/tabwriter"

	"github.com/spf13/cobra"

	"github.com/roost/roost/env/profile"
	"github.com/roost/roost/internal/atomicfile"
)

func profileCommand() *cobra.Command {
	var (
		source profileFlags
		view   profileView
		out    string
		asJSON bool
	)
	cmd := &cobra.Command{
		Use:   "profile [FILE]",
		Short: "Show a table of speeds, and how well the predictors fit it",
		Example: `  roost profile
  roost profile gavel.json --gpus 4 --spread
  roost profile gavel.json --pairs v100`,
		Args: cobra.MaximumNArgs(1),
		RunE: func(cmd *cobra.Command, args []string) error {
			if len(args) > 0 {
				source.path = args[0]
			}
			p, err := source.load()
			if err != nil {
				return err
			}
			if err := view.fill(p); err != nil {
				return err
			}
			if out != "" {
				if err := saveProfile(p, out); err != nil {
					return err
				}
			}
			if asJSON {
				return json.NewEncoder(cmd.OutOrStdout()).Encode(view)
			}
			return view.print(cmd.OutOrStdout(), p.Types())
		},
	}
	source.register(cmd)
	flags := cmd.Flags()
	flags.IntVar(&view.GPUs, "gpus", 1, "size of the jobs to show")
	flags.BoolVar(&view.Spread, "spread", false, "show speeds with the GPUs on several nodes")
	flags.StringVar(&view.PairsOn, "pairs", "", "also show every pair on this GPU `type`")
	// Not --out, which a shared configuration file may point at a checkpoint.
	flags.StringVar(&out, "save-profile", "", "also write the profile to this `file`, in Roost's format")
	flags.BoolVar(&asJSON, "json", false, "print one JSON object")
	return cmd
}

func saveProfile(p *profile.Profile, path string) error {
	var text bytes.Buffer
	if err := p.Write(&text); err != nil {
		return err
	}
	return atomicfile.Write(path, text.Bytes())
}

// A profileView is what `roost profile` prints.
type profileView struct {
	Modelled bool               `json:"modelled"`
	GPUs     int                `json:"gpus"`
	Spread   bool               `json:"spread"`
	PairsOn  string             `json:"pairs_on,omitempty"`
	Models   []modelView        `json:"models"`
	Accuracy []profile.Accuracy `json:"accuracy"`
}

type modelView struct {
	Model     string             `json:"model"`
	Memory    float64            `json:"memory,omitempty"`
	Predicted bool               `json:"predicted"`
	Speeds    map[string]float64 `json:"steps_per_second"`
	// Beside is the model's relative speed with each partner.
	Beside map[string]float64 `json:"beside,omitempty"`
}

func (v *profileView) fill(p *profile.Profile) error {
	models, types := p.Models(), p.Types()
	switch {
	case v.GPUs < 1:
		return fmt.Errorf("--gpus: %d is below 1", v.GPUs)
	case v.Spread && v.GPUs == 1:
		return errors.New("--spread: it needs --gpus above 1")
	case v.PairsOn != "" && !p.KnowsType(v.PairsOn):
		return fmt.Errorf("--pairs: the profile has no type %q, only %s", v.PairsOn, strings.Join(types, ", "))
	}
	v.Modelled, v.Accuracy = p.Modelled(), p.CrossValidate()
	for _, name := range models {
		m := modelView{name, p.Memory(name), p.Predicted(name, v.GPUs), map[string]float64{}, map[string]float64{}}
		for _, gpuType := range types {
			m.Speeds[gpuType] = p.Speed(name, gpuType, v.GPUs, v.Spread)
		}
		if v.PairsOn != "" {
			for _, partner := range models {
				m.Beside[partner], _ = p.Pair(name, partner, v.PairsOn, v.GPUs)
			}
		}
		v.Models = append(v.Models, m)
	}
	return nil
}

func (v *profileView) print(out io.Writer, types []string) error {
	w := tabwriter.NewWriter(out, 0, 0, 2, ' ', 0)
	if v.Modelled {
		fmt.Fprint(w, "These figures are modelled, not measured.\n\n")
	}
	v.printSpeeds(w, types)
	if v.PairsOn != "" {
		v.printPairs(w)
	}
	v.printAccuracy(w)
	return w.Flush()
}

func (v *profileView) printSpeeds(w io.Writer, types []string) {
	where := "one GPU"
	if v.Spread {
		where = fmt.Sprintf("%d GPUs of several nodes", v.GPUs)
	} else if v.GPUs > 1 {
		where = fmt.Sprintf("%d GPUs of one node", v.GPUs)
	}
	fmt.Fprintf(w, "Steps per second on %s (~ predicted, - cannot run)\n\nmodel\t%s\tMiB\n", where, strings.Join(types, "\t"))
	for _, m := range v.Models {
		format := "%.4g"
		if m.Predicted {
			format = "~%.4g"
		}
		fmt.Fprint(w, m.Model)
		for _, gpuType := range types {
			fmt.Fprint(w, "\t", figureOrDash(format, m.Speeds[gpuType]))
		}
		fmt.Fprintf(w, "\t%s\n", figureOrDash("%.0f", m.Memory))
	}
}

func (v *profileView) printPairs(w io.Writer) {
	fmt.Fprintf(w, "\nEach row's speed beside each column on %s, relative to alone (- may not share)\n\n", v.PairsOn)
	for i := range v.Models {
		fmt.Fprintf(w, "\t%d", i+1)
	}
	for i, m := range v.Models {
		fmt.Fprintf(w, "\n%2d %s", i+1, m.Model)
		for _, partner := range v.Models {
			fmt.Fprint(w, "\t", figureOrDash("%.2f", m.Beside[partner.Model]))
		}
	}
	fmt.Fprintln(w)
}

func (v *profileView) printAccuracy(w io.Writer) {
	if len(v.Accuracy) == 0 {
		fmt.Fprintln(w, "\nThe table has too few pairs and gangs to test the predictors on.")
		return
	}
	fmt.Fprint(w, "\nMean absolute error of the predictors, on figures held out from their fit\n\npredicted\theld out\tsamples\terror\tbaseline\n")
	for _, a := range v.Accuracy {
		fmt.Fprintf(w, "%s\t%s\t%d\t%.3f\t%.3f\n", a.Predicted, a.HeldOut, a.Samples, a.Error, a.Baseline)
	}
	fmt.Fprintln(w, "\nThe baselines are one constant slowdown for each GPU type, and speed in step with GPUs.")
}

func figureOrDash(format string, figure float64) string {
	if figure == 0 {
		return "-"
	}
	return fmt.Sprintf(format, figure)
}
