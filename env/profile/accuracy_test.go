package profile

import (
	"math"
	"slices"
	"testing"
)

func TestPredictorsBeatTheirBaselinesOnGavel(t *testing.T) {
	all := loadGavel(t).CrossValidate()
	if len(all) != 4 {
		t.Fatalf("got %+v", all)
	}
	for _, a := range all {
		t.Logf("%+v", a)
		if a.Error > 0.9*a.Baseline {
			t.Errorf("%s, with %s held out: error %.3f against the baseline's %.3f", a.Predicted, a.HeldOut, a.Error, a.Baseline)
		}
	}
}

// What CrossValidate reports is what a user gets from a table that never held the pairs.
func TestReportedErrorIsThatOfTheRealPredictor(t *testing.T) {
	full := loadGavel(t)
	var miss mean
	for _, hidden := range full.Models() {
		table := full.Table()
		table.PredictPairs = true
		table.Pairs = slices.DeleteFunc(table.Pairs, func(row Pair) bool { return row.A == hidden || row.B == hidden })
		p, err := New(table)
		if err != nil {
			t.Fatal(err)
		}
		for _, o := range full.observations() {
			if o.job.name == hidden || o.partner.name == hidden {
				got, _ := p.Pair(o.job.name, o.partner.name, full.types[o.gpuType].name, 1)
				miss.add(math.Abs(got-o.speed), 1)
			}
		}
	}
	if reported := full.CrossValidate()[0]; !near(reported.Error, miss.value()) {
		t.Errorf("reported %v, real %v", reported.Error, miss.value())
	}
}
