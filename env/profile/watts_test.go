package profile_test

import (
	"strings"
	"testing"

	"github.com/roost/roost/env/profile"
)

func TestWattsAreTheTablesOrElseModelled(t *testing.T) {
	const table = "roost_profile: 1\nspeeds: [{model: m, gpu_type: v100, gpus: 1, steps_per_second: 4}]\ngpu_watts: "
	p, err := profile.Read(strings.NewReader(table + "{V100: 212}"))
	if err != nil {
		t.Fatal(err)
	}
	for name, want := range map[string]float64{"Tesla V100-SXM2-16GB": 212, "NVIDIA A100-SXM4-80GB": 400, "NVIDIA L40S": 350, "l4": 72, "mi250": 300} {
		if watts, modelled := p.Watts(name); watts != want || modelled != (want != 212) {
			t.Errorf("%s: got %v W, modelled %v", name, watts, modelled)
		}
	}
	for watts, want := range map[string]string{"{v100: 0}": "not between", "{k80: 1}": "in no row", "{v100: 1, V100: 2}": "twice", "{v100: 250 W}": "line 3"} {
		if _, err := profile.Read(strings.NewReader(table + watts)); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%s: got %v, want %q", watts, err, want)
		}
	}
}
